//! `ork serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::flags::{self, Flags};
use super::trust;
use crate::console::{Format, Level, Plain};
use crate::scripts::Spares;
use crate::serve::{self, Server, Unattended};
use crate::{settings, words};

const MIN_TOKEN_BYTES: usize = 8;

#[derive(clap::Args)]
pub struct Serve {
    /// A crew to serve, as an MCP tool and an A2A agent
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    crew: Vec<String>,
    /// A command to serve, as an MCP tool; a Markdown one is served as a prompt
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    command: Vec<String>,
    /// A tool to serve: your own, or a built-in one
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    tool: Vec<String>,
    /// Speaks MCP on stdin and stdout, and opens no port
    #[arg(long, conflicts_with = "listen")]
    stdio: bool,
    /// Port 0 takes a free one [default: 127.0.0.1:7420]
    #[arg(long, visible_alias = "port", value_name = "[ADDRESS:]PORT")]
    listen: Option<String>,
    /// How many crews run at once, and how many commands and tools [default: 8]
    #[arg(long, value_name = "COUNT")]
    max_runs: Option<usize>,
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let flags = flags.and(self.flags.clone());
        let mut settings = flags.settings()?;
        self.apply(&mut settings.root.orkeon.serve)?;
        let spares = Spares::new(settings.orkeon.scripting.limits.for_workers("Orkeon:Scripting:Limits"), 1);
        let mut options = flags.options(&settings)?;
        options.trusted = trust::admit(&settings, flags.trust)?;
        let console = Arc::new(Unattended(Plain::new(Format::Reserved, false)));
        let host = flags::start(settings, options, console, spares.clone(), None).await?;
        spares.keep_warm();
        let server = Server::new(host)?;
        let stop = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        if self.stdio {
            server.run(serve::stdio(server), stop).await?;
            return Ok(0);
        }
        let (token, is_new) = token(server.settings)?;
        let listener = listen(&server.settings.listen).await?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            host.user.notice(
                Level::Warn,
                "other machines can connect, and nothing is encrypted; put TLS in front",
            );
        }
        let mut lines = vec![format!("MCP: http://{address}/mcp")];
        lines.extend(server.menu.crews.keys().map(|crew| format!("A2A: http://{address}/a2a/{crew}/")));
        if is_new {
            lines.push(format!("Token: {token}"));
            lines.push(format!(
                "It lasts until ork stops. Set {} to choose one.",
                server.settings.token_env_var
            ));
        }
        // Not a notice, which would put the token in the log.
        super::say(&lines.join("\n"));
        server.run(serve::http(server, listener, &token), stop).await?;
        Ok(0)
    }

    fn apply(&self, section: &mut settings::Serve) -> Result<()> {
        if [&self.crew, &self.command, &self.tool].iter().any(|names| !names.is_empty()) {
            section.crews = self.crew.clone();
            section.commands = self.command.clone();
            section.tools = self.tool.clone();
        }
        ensure!(
            [&section.crews, &section.commands, &section.tools].iter().any(|names| !names.is_empty()),
            "name what to serve, with --crew, --command or --tool, or in Orkeon:Serve"
        );
        if let Some(listen) = &self.listen {
            section.listen = listen.clone();
        }
        section.max_concurrent_runs = self.max_runs.unwrap_or(section.max_concurrent_runs);
        for (name, limit) in [
            ("--max-runs (Orkeon:Serve:MaxConcurrentRuns)", section.max_concurrent_runs),
            ("Orkeon:Serve:MaxWaitingRuns", section.max_waiting_runs),
            ("Orkeon:Serve:MaxRequestBytes", section.max_request_bytes),
        ] {
            ensure!((1..=1 << 30).contains(&limit), "{name} must be from 1 to {}, not {limit}", 1 << 30);
        }
        Ok(())
    }
}

/// And whether it was made here.
fn token(section: &settings::Serve) -> Result<(String, bool)> {
    let variable = &section.token_env_var;
    let Some(given) = settings::variable(variable) else { return Ok((serve::unguessable()?, true)) };
    let given = given.trim();
    ensure!(
        given.len() >= MIN_TOKEN_BYTES && given.bytes().all(|byte| byte.is_ascii_graphic()),
        "{variable} must hold at least {}, in ASCII with no spaces; unset it to have a token made",
        words::count(MIN_TOKEN_BYTES, "character")
    );
    Ok((given.into(), false))
}

async fn listen(given: &str) -> Result<TcpListener> {
    let bound = match given.parse::<u16>() {
        Ok(port) => TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await,
        Err(_) => TcpListener::bind(given).await,
    };
    bound.with_context(|| format!("cannot listen on {given} (--listen takes PORT or ADDRESS:PORT)"))
}
