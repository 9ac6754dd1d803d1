//! Serves what the user has named, over MCP and A2A. A caller has a model's rights, never the user's.

mod a2a;
mod connections;
mod crews;
mod guard;
mod mcp;
mod menu;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::Router;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::console::{Answer, Console, Event, Level, Plain, Question};
use crate::host::Host;
use crate::settings;
pub use mcp::stdio;
use menu::Menu;

pub struct Server {
    host: &'static Host,
    pub settings: &'static settings::Serve,
    pub menu: Menu,
    calls: mcp::Calls,
    backlog: crews::Backlog,
    /// Nothing new starts.
    draining: CancellationToken,
    /// No crew runs here any more, so nobody should wait for one.
    drained: CancellationToken,
}

impl Server {
    pub fn new(host: &'static Host) -> Result<&'static Self> {
        let settings = &host.settings.orkeon.serve;
        // Whatever a caller has written to disk, the scripts stay as they are now.
        host.scripts.pin();
        let menu = Menu::new(host, settings)?;
        host.gate.cap_mode();
        Ok(Box::leak(Box::new(Self {
            host,
            settings,
            menu,
            calls: mcp::Calls::new(settings),
            backlog: crews::Backlog::default(),
            draining: CancellationToken::new(),
            drained: CancellationToken::new(),
        })))
    }

    /// Until `transport` ends or `stop` resolves. Work then has time to end, unless `stop` resolves again.
    pub async fn run(
        &'static self,
        transport: impl Future<Output = Result<()>>,
        mut stop: impl AsyncFnMut(),
    ) -> Result<()> {
        let answer = async {
            let ended = transport.await;
            self.draining.cancel();
            self.calls.finished().await;
            ended
        };
        let work = async {
            let worked = self.work().await;
            self.draining.cancel();
            self.drained.cancel();
            worked
        };
        let limit = async {
            self.draining.run_until_cancelled(stop()).await;
            self.draining.cancel();
            drop(tokio::time::timeout(self.settings.drain_timeout.0, stop()).await);
        };
        tokio::select! {
            (answered, worked) = async { tokio::join!(answer, work) } => answered.and(worked),
            () = limit => {
                let note = "stopped with work under way; its crews go on at the next start";
                self.host.user.notice(Level::Warn, note);
                Ok(())
            }
        }
    }
}

pub async fn http(server: &'static Server, listener: TcpListener, token: &str) -> Result<()> {
    crate::privacy::register(token);
    let guard = Arc::new(guard::Guard::new(server.settings, listener.local_addr()?, token));
    let routes = Router::new()
        .merge(mcp::routes(server))
        .merge(a2a::routes(server))
        .layer(axum::extract::DefaultBodyLimit::disable())
        .layer(axum::middleware::from_fn_with_state(guard, guard::check));
    connections::serve(server, listener, routes).await;
    Ok(())
}

pub fn unguessable() -> Result<String> {
    let random = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    Ok(BASE64_URL_SAFE_NO_PAD
        .encode(random.map_err(|_| anyhow!("the system gives no random bytes"))?.expose()))
}

/// A console that never asks, even on a terminal: nobody watches a server.
pub struct Unattended(pub Plain);

impl Console for Unattended {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        self.0.show(caller, event);
    }

    fn interactive(&self) -> bool {
        false
    }

    fn streams(&self) -> bool {
        false
    }

    fn ask<'a>(&'a self, _: &'a Caller, _: Question) -> BoxFuture<'a, Option<Answer>> {
        async { None }.boxed()
    }
}
