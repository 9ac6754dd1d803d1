//! Takes HTTP connections: a bounded number, each with a bounded time for its headers.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::Server;
use super::guard::rpc_error;
use crate::console::Level;

const MAX_HEAD_BYTES: usize = 64 << 10;
/// How many callers are being turned away at once. Further ones wait in the system's queue.
const REFUSALS: usize = 16;
/// A connection that is closed with a request unread is reset, and its caller may not see why.
const LINGER: Duration = Duration::from_millis(250);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Until the server drains, and the requests under way have been answered.
pub async fn serve(server: &'static Server, listener: TcpListener, routes: Router) {
    let open = TaskTracker::new();
    server.draining.run_until_cancelled(accept(server, listener, routes, &open)).await;
    open.close();
    open.wait().await;
}

async fn accept(server: &'static Server, listener: TcpListener, routes: Router, open: &TaskTracker) {
    // The other half is for the work that callers ask for: workers, files and models.
    let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 2);
    let limit = server.settings.max_connections.min(descriptors);
    let cause = match limit < server.settings.max_connections {
        true => "half of `ulimit -n`",
        false => "Orkeon:Serve:MaxConnections",
    };
    let busy: Arc<str> =
        refusal(&format!("{limit} connections are open already; the limit is {cause}")).into();
    let refusals = Arc::new(Semaphore::new(REFUSALS));
    let mut is_failing = false;
    loop {
        let connection = match listener.accept().await {
            Ok((connection, _)) => connection,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    server
                        .host
                        .user
                        .notice(Level::Warn, &format!("cannot take a connection for now: {error}"));
                }
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        is_failing = false;
        if open.len() < limit {
            open.spawn(answer(server, connection, routes.clone()));
            continue;
        }
        let turn = refusals.clone().acquire_owned().await;
        let busy = busy.clone();
        tokio::spawn(async move {
            drop(timeout(LINGER, turn_away(connection, &busy)).await);
            drop(turn);
        });
    }
}

async fn answer(server: &'static Server, connection: TcpStream, routes: Router) {
    drop(connection.set_nodelay(true));
    let serving = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(server.settings.header_timeout.0)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(connection), TowerToHyperService::new(routes));
    tokio::pin!(serving);
    if server.draining.run_until_cancelled(serving.as_mut()).await.is_none() {
        serving.as_mut().graceful_shutdown();
        drop(serving.await);
    }
}

fn refusal(why: &str) -> String {
    let body = rpc_error(a2a::error_code::INTERNAL_ERROR, why).to_string();
    format!(
        "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

async fn turn_away(mut connection: TcpStream, response: &str) -> std::io::Result<u64> {
    connection.write_all(response.as_bytes()).await?;
    connection.shutdown().await?;
    tokio::io::copy(&mut connection, &mut tokio::io::sink()).await
}
