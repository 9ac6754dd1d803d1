//! One server's life: connecting, following its lists, failing, and starting again.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use rmcp::ServiceError;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connect::{self, Client, Connection};
use super::listing::{self, Action, Listing};
use super::oauth::{self, NeedsLogin};
use crate::caller::{Caller, Kind};
use crate::console::Level;
use crate::services::Services;
use crate::settings::mcp::McpServer;
use crate::shell::server::Tail;
use crate::{disk, words};

const MAX_RESTARTS: u32 = 3;
/// A server that has run this long has its restarts back.
const STEADY: Duration = Duration::from_secs(300);
/// The least time between two readings of the lists, however often a server announces changes.
const RELIST_PAUSE: Duration = Duration::from_millis(20);

pub struct Server {
    pub name: &'static str,
    pub settings: &'static McpServer,
    pub(super) services: &'static Services,
    state: Mutex<State>,
    /// Held for as long as a connection lasts, so that the next starts when it is gone.
    turn: tokio::sync::Mutex<()>,
    changes: watch::Sender<u64>,
    remembered: OnceLock<Vec<String>>,
}

#[derive(Default)]
struct State {
    status: Status,
    /// It outlasts the connection, so that a call to one of its tools can start the server again.
    listing: Option<Arc<Listing>>,
    restarts: u32,
    /// Cancelled when the present connection is over.
    over: CancellationToken,
    stderr: Tail,
}

#[derive(Clone, Default)]
enum Status {
    #[default]
    Idle,
    Connecting,
    Connected(Arc<Client>),
    Failed(String),
    NeedsLogin,
}

impl Server {
    pub(super) fn new(
        services: &'static Services,
        name: &'static str,
        settings: &'static McpServer,
        changes: watch::Sender<u64>,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            settings,
            services,
            changes,
            state: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            remembered: OnceLock::new(),
        })
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state.lock().status, Status::Idle | Status::Connecting)
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.state.lock().status, Status::Connected(_))
    }

    pub fn listing(&self) -> Arc<Listing> {
        self.state.lock().listing.clone().unwrap_or_default()
    }

    pub fn failure(&self) -> Option<String> {
        let name = self.name;
        match &self.state.lock().status {
            Status::Failed(why) => Some(format!("MCP server '{name}' {why}")),
            Status::NeedsLogin => Some(format!(
                "MCP server '{name}' wants you to sign in: run /mcp login {name}, or `ork mcp login {name}`"
            )),
            _ => None,
        }
    }

    pub fn state_name(&self) -> &'static str {
        match self.state.lock().status {
            Status::Idle | Status::Connecting => "connecting",
            Status::Connected(_) => "connected",
            Status::Failed(_) => "failed",
            Status::NeedsLogin => "needs login",
        }
    }

    /// The tools' own names. Until the server answers they are those of its last run, so that which
    /// of two servers keeps a name does not hang on which is quicker.
    pub(super) fn claims(&self) -> Vec<String> {
        let listing = self.state.lock().listing.clone();
        listing.map_or_else(|| self.remembered().clone(), |listing| listing.tool_names())
    }

    fn remembered(&self) -> &Vec<String> {
        let read = || serde_json::from_str(&disk::read_text(&self.names_file()).ok()?).ok();
        self.remembered.get_or_init(|| read().unwrap_or_default())
    }

    fn names_file(&self) -> PathBuf {
        let key = words::digest(self.name.as_bytes());
        self.services.settings.home.join(format!("mcp/{}.names.json", &key[..16]))
    }

    pub(super) fn start(self: &Arc<Self>) {
        if matches!(self.state.lock().status, Status::Idle) {
            self.launch();
        }
    }

    pub async fn reconnect(self: &Arc<Self>) -> Result<()> {
        self.state.lock().restarts = 0;
        self.launch();
        self.connected().await.map(drop)
    }

    pub async fn login(self: &Arc<Self>, caller: &Caller) -> Result<()> {
        // An attempt brings the challenge, which says where to sign in and for what.
        self.start();
        drop(self.connected().await);
        oauth::login(self, caller).await?;
        self.reconnect().await
    }

    pub fn logout(self: &Arc<Self>) -> Result<()> {
        oauth::logout(self)?;
        self.state.lock().over.cancel();
        self.change(|state| state.status = Status::Idle);
        Ok(())
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changes.send_modify(|version| *version += 1);
    }

    fn launch(self: &Arc<Self>) {
        let over = CancellationToken::new();
        self.change(|state| {
            std::mem::replace(&mut state.over, over.clone()).cancel();
            state.status = Status::Connecting;
            state.stderr = Tail::default();
        });
        self.services.chores.spawn(self.clone().live(over));
    }

    async fn live(self: Arc<Self>, over: CancellationToken) {
        let _turn = self.turn.lock().await;
        let mut connection = None;
        let ended = tokio::select! {
            biased;
            () = self.services.user.ended() => None,
            () = over.cancelled() => None,
            status = self.serve(&mut connection) => Some(status),
        };
        if let Some(status) = ended {
            self.change(|state| state.status = status);
            self.failure().inspect(|failure| self.services.user.notice(Level::Warn, failure));
        }
        over.cancel();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    /// Returns when the server has failed.
    async fn serve(&self, slot: &mut Option<Connection>) -> Status {
        let limit = self.settings.connect_timeout.0;
        let stderr = self.state.lock().stderr.clone();
        let opening = async {
            let client = slot.insert(connect::open(self, &stderr).await?).client.clone();
            self.publish(listing::read(self, &client).await?);
            anyhow::Ok(client)
        };
        let late = |_| Err(anyhow!("no answer within {} s", limit.as_secs_f64()));
        let (client, connection) = match (timeout(limit, opening).await.unwrap_or_else(late), slot) {
            (Ok(client), Some(connection)) => (client, connection),
            (Err(error), _) if error.is::<NeedsLogin>() => return Status::NeedsLogin,
            (Err(error), _) => return self.failed(format!("could not be connected: {error:#}")),
            (Ok(_), None) => unreachable!("the connection is kept before its lists are read"),
        };
        self.change(|state| state.status = Status::Connected(client.clone()));
        let since = Instant::now();
        let why = tokio::select! {
            why = connection.lost() => why,
            never = self.follow_lists(&client) => never,
        };
        if since.elapsed() > STEADY {
            self.state.lock().restarts = 0;
        }
        self.failed(why)
    }

    fn failed(&self, why: String) -> Status {
        match self.state.lock().stderr.text() {
            said if said.is_empty() => Status::Failed(why),
            said => Status::Failed(format!("{why}; its stderr ends with:\n{said}")),
        }
    }

    async fn follow_lists(&self, client: &Client) -> String {
        let handler = client.service();
        loop {
            handler.lists_changed.notified().await;
            self.relist(client).await;
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }

    /// A list that cannot be read stays as it was.
    async fn relist(&self, client: &Client) {
        let mut read_up_to = client.service().changes_read.lock().await;
        let announced = client.service().changes_announced();
        if *read_up_to == announced {
            return;
        }
        if let Ok(Ok(listing)) = timeout(self.settings.connect_timeout.0, listing::read(self, client)).await {
            self.publish(listing);
        }
        *read_up_to = announced;
    }

    fn publish(&self, listing: Listing) {
        let before = self.listing();
        for warning in listing.warnings.difference(&before.warnings) {
            self.services.user.notice(Level::Warn, &format!("MCP server '{}': {warning}", self.name));
        }
        let names = listing.tool_names();
        if names != self.claims() {
            // It is only a cache.
            drop(disk::replace(&self.names_file(), json!(names).to_string().as_bytes(), false));
        }
        self.change(|state| state.listing = Some(Arc::new(listing)));
    }

    async fn connected(&self) -> Result<(Arc<Client>, CancellationToken)> {
        drop(
            self.changes
                .subscribe()
                .wait_for(|_| !matches!(self.state.lock().status, Status::Connecting))
                .await,
        );
        let state = self.state.lock();
        if let Status::Connected(client) = &state.status {
            return Ok((client.clone(), state.over.clone()));
        }
        drop(state);
        Err(self.loss())
    }

    fn loss(&self) -> anyhow::Error {
        anyhow!(self.failure().unwrap_or_else(|| format!("MCP server '{}' was disconnected", self.name)))
    }

    /// Starts the server if it has not run, or again if it has died.
    async fn client(self: &Arc<Self>) -> Result<(Arc<Client>, CancellationToken)> {
        let status = self.state.lock().status.clone();
        match status {
            Status::Idle | Status::NeedsLogin => self.launch(),
            Status::Failed(_) if self.state.lock().restarts >= MAX_RESTARTS => bail!(
                "{}\nIt was started again {MAX_RESTARTS} times; /mcp reconnect {} tries once more",
                self.loss(),
                self.name
            ),
            Status::Failed(_) => {
                self.state.lock().restarts += 1;
                self.launch();
            }
            Status::Connecting | Status::Connected(_) => {}
        }
        self.connected().await
    }

    pub async fn prompts(self: &Arc<Self>) -> Result<Vec<listing::Prompt>> {
        self.client().await?;
        Ok(self.listing().prompts.clone())
    }

    /// Gives the protocol's result. A request is never sent twice: the first may have had its effect.
    pub async fn request(self: &Arc<Self>, caller: &Caller, action: Action, params: Value) -> Result<Value> {
        let step = caller.child(Kind::Step, self.name).start();
        let _end = step.end_on_drop();
        let limit = self.settings.call_timeout.0;
        let answer = async {
            let (client, over) = self.client().await?;
            client.service().serve_for(&step);
            let answer = tokio::select! {
                biased;
                answer = action.send(&client, params) => answer,
                () = over.cancelled() => return Err(self.loss()),
            };
            match answer {
                Ok(answer) => {
                    // The next call may be to a tool that this one added.
                    tokio::task::yield_now().await;
                    self.relist(&client).await;
                    Ok(answer)
                }
                Err(error) => Err(self.explain(error, &client, &over).await),
            }
        };
        tokio::select! {
            answer = answer => answer,
            () = step.ended() => Err(ork_runtime::Fault::cancelled().into()),
            () = step.expired(limit) => bail!(
                "MCP server '{0}' gave no answer within {1} s; the limit is MCP:Servers:{0}:CallTimeout",
                self.name,
                limit.as_secs_f64()
            ),
        }
    }

    async fn explain(
        &self,
        error: anyhow::Error,
        client: &Client,
        over: &CancellationToken,
    ) -> anyhow::Error {
        let name = self.name;
        let cause = error.downcast_ref::<ServiceError>();
        let is_closed = match cause {
            Some(ServiceError::McpError(data)) => return anyhow!("MCP server '{name}': {}", data.message),
            Some(cause) if cause.is_authorization_required() || cause.auth_challenge().is_some() => {
                let refusal = oauth::refused(self, cause.auth_challenge());
                if refusal.is::<NeedsLogin>() && !over.is_cancelled() {
                    over.cancel();
                    self.change(|state| state.status = Status::NeedsLogin);
                    return self.loss();
                }
                return refusal.context(format!("MCP server '{name}'"));
            }
            Some(ServiceError::TransportClosed)
                if !self.settings.is_stdio() && !client.is_transport_closed() =>
            {
                return anyhow!("MCP server '{name}' hung up before it answered");
            }
            Some(ServiceError::TransportSend(_) | ServiceError::TransportClosed) => {
                self.settings.is_stdio() || client.is_transport_closed()
            }
            _ => false,
        };
        if !is_closed {
            return anyhow!(
                "MCP server '{name}' failed: {}",
                words::brief(&error.root_cause().to_string(), 300)
            );
        }
        client.service().closed.cancel();
        over.cancelled().await;
        self.loss()
    }
}
