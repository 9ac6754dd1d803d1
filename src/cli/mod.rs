//! The command line.

mod audit;
mod baseline;
mod check;
mod eject;
mod eval;
mod flags;
mod keys;
mod man;
mod mcp;
mod models;
mod new;
mod orca;
mod orphans;
mod print;
mod rules;
mod run;
mod runs;
mod scan;
mod serve;
mod session;
mod setup;
mod test;
mod trust;

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rustix::termios;
use tokio::signal::unix::{SignalKind, signal};

use crate::console::style::safe;
use crate::console::{Format, output};
use crate::repl::cancellable;
use crate::scripts::command::{BAD_INPUT, FAILED};
use flags::Flags;

/// Runs TypeScript slash commands and crews of agents in a sandbox, behind a permission gate.
///
/// With no arguments, starts the REPL. There, /help lists the commands and other text goes to the assistant.
#[derive(Parser)]
#[command(
    name = "ork",
    after_help = "Exit codes: 0 done, 1 bad input, 2 the run failed, 3 untrusted folder, 75 paused on a question, 130 cancelled."
)]
struct Cli {
    /// Runs one request or slash command, and exits. Piped input is added to a request
    #[arg(short, long, visible_alias = "prompt", value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    print: Option<String>,
    /// How -p prints
    #[arg(long, value_enum, default_value_t, requires = "print")]
    output: Format,
    /// Goes on with the last session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    continues: bool,
    /// Goes on with a saved session, or lists them
    #[arg(short, long, value_name = "NUMBER|ID", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a crew, by name or file, and prints its result
    Run(run::Run),
    /// Lists the runs of crews, and shows what each did
    Runs(runs::Runs),
    /// Serves the commands, tools and crews that you name, over MCP and A2A
    Serve(serve::Serve),
    /// Chooses a model, proves it with one call, and writes the settings
    Setup(setup::Setup),
    /// Downloads and lists local models, for embeddings and reranking
    #[command(subcommand)]
    Models(models::Models),
    /// Writes a working command, crew, tool or hook under .orkeon/, with its test
    New(new::New),
    /// Loads every script, and reports each problem at its line
    Check(check::Check),
    /// Runs *.test.ts files, with no model
    Test(test::Test),
    /// Runs a crew's cases several times, and reports pass rate, time, tokens and cost
    Eval(eval::Eval),
    /// Filters, exports and verifies the trail of verdicts
    Audit(audit::Audit),
    /// Explains the permission rules, and shows what they decided
    #[command(subcommand)]
    Rules(rules::Rules),
    /// Checks the MCP servers of the settings, and signs in to them
    #[command(subcommand)]
    Mcp(mcp::Mcp),
    /// Makes and rotates the key that encrypts what ork stores
    Keys(keys::Keys),
    /// Lists where files hold secrets or personal data, and exits with 2 if any does
    Scan(scan::Scan),
    /// Manages the folders whose own scripts may load
    #[command(subcommand)]
    Trust(trust::Trust),
    /// Writes the built-in commands and crews out, to be edited and used with --builtin-dir
    Eject { folder: PathBuf },
    /// Prints a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Writes the man pages to a folder
    Man { folder: PathBuf },
    /// Prints the licences of the embedded syntaxes and themes, for the release archive
    #[command(hide = true)]
    Acknowledgements,
}

/// An error that has an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Exit(u8, String);

/// As it was before ork touched it.
static TERMINAL: LazyLock<Option<termios::Termios>> = LazyLock::new(|| termios::tcgetattr(stdin()).ok());

fn restore_terminal() {
    let changed = |before: &&termios::Termios| {
        termios::tcgetattr(stdin()).is_ok_and(|now| now.local_modes != before.local_modes)
    };
    if let Some(before) = TERMINAL.as_ref().filter(changed) {
        let _ = termios::tcsetattr(stdin(), termios::OptionalActions::Now, before);
        drop(stderr().write_all(b"\x1b[?2004l\n"));
    }
}

pub fn main() -> ! {
    let version: &str = format!("{} ({})", env!("CARGO_PKG_VERSION"), ork_runtime::ENGINE).leak();
    let cli = Cli::command()
        .version(version)
        .try_get_matches()
        .and_then(|matches| Cli::from_arg_matches(&matches))
        .unwrap_or_else(|error| {
            drop(error.print());
            if error.kind() == clap::error::ErrorKind::InvalidSubcommand {
                drop(writeln!(
                    stderr(),
                    "For a request or a slash command, give -p: ork -p 'Explain this', ork -p /doctor"
                ));
            }
            std::process::exit(if error.use_stderr() { BAD_INPUT.into() } else { 0 })
        });
    LazyLock::force(&TERMINAL);
    std::panic::set_hook(Box::new(|panic| {
        restore_terminal();
        // Libraries panic when the system refuses them a thread.
        if panic
            .payload_as_str()
            .is_some_and(|why| why.contains("Resource temporarily unavailable") || why.contains("WouldBlock"))
        {
            drop(writeln!(
                stderr(),
                "Error: cannot start a thread; raise `ulimit -u`, or end some processes"
            ));
            std::process::exit(FAILED.into());
        }
        drop(writeln!(stderr(), "ork has a bug: {panic}"));
        std::process::exit(101);
    }));
    raise_file_limit();
    // One thread, which lasts: workers die with the thread that spawned them.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime
        .map_err(Into::into)
        .and_then(|runtime| Box::leak(Box::new(runtime)).block_on(until_signalled(cli)));
    restore_terminal();
    let ended = ended.and_then(|code| match output::failure() {
        Some(why) if code == 0 => Err(Exit(FAILED, format!("cannot write the output: {why}")).into()),
        _ => Ok(code),
    });
    let code = ended.unwrap_or_else(|error| {
        drop(writeln!(stderr(), "Error: {}", safe(&crate::privacy::LOGS.mask(&format!("{error:#}")))));
        error.downcast_ref::<Exit>().map_or(BAD_INPUT, |exit| exit.0)
    });
    drop(std::io::stdout().flush());
    std::process::exit(code.into())
}

/// Each worker takes three descriptors, and macOS starts a process with 256.
fn raise_file_limit() {
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(u64::MAX).min(10_240)));
    let _ = rustix::process::setrlimit(rustix::process::Resource::Nofile, limit);
}

async fn until_signalled(cli: Cli) -> Result<u8> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // With a handler, a write past `ulimit -f` fails like any other. Programs would inherit SIG_IGN.
    let _too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let only_prints = cli.command.is_none();
    let drains = matches!(cli.command, Some(Command::Serve(_)));
    let ended = tokio::select! {
        ended = dispatch(cli) => ended,
        _ = terminate.recv(), if !drains => Ok(143),
        _ = hangup.recv() => Ok(129),
        () = output::unread(), if only_prints => Ok(141),
    };
    if let Some(host) = flags::HOST.get() {
        host.stop().await;
        drop(host.settings.label_state());
    }
    crate::telemetry::finish().await;
    ended
}

async fn dispatch(cli: Cli) -> Result<u8> {
    let Cli { print, output, continues, resume, flags, command } = cli;
    let which = session::Which { continues, resume };
    // A shell's start-up file may run that one, with nobody looking.
    if !matches!(command, Some(Command::Completions { .. })) {
        orphans::settle().await?;
    }
    match (command, print) {
        (None, Some(text)) => print::print(flags, which, text, output).await,
        (None, None) => session::repl(flags, which).await,
        (Some(_), Some(_)) => anyhow::bail!("-p cannot be given with a subcommand"),
        (Some(Command::Run(run)), _) => run.run(flags).await,
        (Some(Command::Runs(runs)), _) => runs.run(flags).await,
        (Some(Command::Serve(serve)), _) => serve.run(flags).await,
        (Some(Command::Setup(setup)), _) => setup.run(flags).await,
        (Some(Command::Models(models)), _) => models.run(flags).await,
        (Some(Command::New(new)), _) => new.run(),
        (Some(Command::Check(check)), _) => check.run(flags).await,
        (Some(Command::Test(test)), _) => test.run(flags).await,
        (Some(Command::Eval(eval)), _) => eval.run(flags).await,
        (Some(Command::Audit(audit)), _) => audit.run(flags).await,
        (Some(Command::Rules(rules)), _) => rules.run(flags).await,
        (Some(Command::Mcp(mcp)), _) => mcp.run(flags).await,
        (Some(Command::Keys(keys)), _) => keys.run(flags).await,
        (Some(Command::Scan(scan)), _) => scan.run(&flags),
        (Some(Command::Trust(trust)), _) => trust.run(),
        (Some(Command::Eject { folder }), _) => eject::eject(&folder),
        (Some(Command::Man { folder }), _) => man::write(Cli::command(), &folder),
        (Some(Command::Acknowledgements), _) => {
            say(&two_face::acknowledgement::listing().to_md());
            Ok(0)
        }
        (Some(Command::Completions { shell }), _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ork", &mut script);
            say(&String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}

/// A line on stdout. A reader that has gone is no error.
fn say(text: &str) {
    output::write(&format!("{}\n", safe(text)));
}

/// For questions that come before any console. `None` without a terminal.
async fn ask(question: &str) -> Option<String> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return None;
    }
    drop(write!(stderr(), "{} ", safe(question)));
    // On another thread, so that signals are heard meanwhile.
    let line = tokio::task::spawn_blocking(|| stdin().lines().next()?.ok()).await;
    Some(line.ok()??.trim().into())
}
