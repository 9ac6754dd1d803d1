//! The worker process. It gives up files and sockets, starts one engine, then takes frames from
//! its inbox one at a time, draining microtasks after each.

mod channel;
mod loader;
mod ops;
mod sandbox;
mod turn;
mod web;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::rc::Rc;

use anyhow::Context;
use deno_core::RuntimeOptions;

use crate::frame::{Frame, Kind};
use crate::{Fault, engine, syntax};
use channel::Channel;
use loader::Loader;
pub(crate) use ops::extension;
pub use sandbox::confine;
pub(crate) use sandbox::outgrows;
use turn::Engine;

/// The first argument of a worker process.
const FLAG: &str = "--worker";

/// Marks the part of a worker's stderr that is fit to show, unlike an engine's crash dump.
pub(crate) const LAST_WORDS: &str = "ork worker: ";

pub(crate) fn command(memory_bytes: u64) -> std::io::Result<Command> {
    // On Linux this still names the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("ork").args([FLAG, &memory_bytes.to_string(), &std::process::id().to_string()]);
    command.env_clear().current_dir("/");
    // The engine cannot look these up without files.
    command.envs(["LANG", "LC_ALL"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.env("TZ", time_zone().unwrap_or_else(|| "UTC".into()));
    Ok(command)
}

fn time_zone() -> Option<String> {
    std::env::var("TZ").ok().or_else(|| {
        let link = std::fs::read_link("/etc/localtime").ok()?;
        Some(link.to_str()?.rsplit_once("zoneinfo/")?.1.to_owned())
    })
}

/// Call first in `main`. It returns only if this process was not started as a worker.
pub fn main(image: &'static [u8]) {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|first| first != FLAG) {
        return;
    }
    std::panic::set_hook(Box::new(|panic| quit(panic)));
    let mut number = || args.next()?.to_str()?.parse().ok();
    let limits = number().zip(number()).context("only ork starts its workers");
    let Err(error) = limits.and_then(|(memory_bytes, host)| run(image, memory_bytes, host as u32));
    quit(&format!("{error:#}"));
}

fn quit(reason: &dyn std::fmt::Display) -> ! {
    drop(writeln!(std::io::stderr(), "{LAST_WORDS}{reason}"));
    // SAFETY: nothing is left to flush, and the engine's exit handlers race with its threads.
    unsafe { libc::_exit(1) }
}

fn run(image: &'static [u8], memory_bytes: u64, host: u32) -> anyhow::Result<std::convert::Infallible> {
    let memory = sandbox::MemoryCap::prepare();
    // Restrictions bind only this thread and its later children, so they come before the engine.
    sandbox::die_with(host)?;
    confine().context("cannot give up files and network")?;
    // Each worker tries for itself, so that a sandbox which does not hold is never trusted.
    let is_open = std::fs::File::open("/").is_ok()
        || (cfg!(target_os = "linux") && std::os::unix::net::UnixDatagram::unbound().is_ok());
    anyhow::ensure!(!is_open, "files or sockets are still within reach");
    // deno_core wants a reactor to post V8's idle-time tasks to. Nothing needs them run.
    let reactor = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let _entered = reactor.enter();

    let channel = Rc::new(Channel::from_stdin()?);
    let loader = Rc::new(Loader::new(channel.clone()));
    let options = RuntimeOptions { module_loader: Some(loader.clone()), ..Default::default() };
    let mut engine = Engine::new(engine::start(image, memory_bytes, options)?, channel.clone())?;
    memory.impose(memory_bytes)?;

    loop {
        let frame = channel.next();
        match frame.kind {
            Kind::Scan => channel.send(&Frame::answer(frame.id, scan(&frame.body))),
            Kind::Load => channel.send(&Frame::answer(frame.id, loader.link(&mut engine.runtime, &frame))),
            _ => engine.deliver(&frame)?,
        }
    }
}

fn scan(body: &str) -> Result<String, Fault> {
    let (url, source): (String, String) = serde_json::from_str(body)?;
    Ok(serde_json::to_string(&syntax::scan(&url, &source)?)?)
}
