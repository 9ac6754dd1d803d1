//! One connection to PostgreSQL, made again whenever it is lost.
//!
//! The session holds an advisory lock on its process's number. The server drops that lock when the
//! process dies, and also when it stalls, because it ends a session that has been silent too long.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::broadcast;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Alarm;
use super::database::Row;
use super::schema::POSTGRES_MIGRATIONS;

const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub struct Postgres {
    config: Config,
    owner: i64,
    stall: Duration,
    news: broadcast::Sender<String>,
    alarm: Alarm,
    has_key: bool,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
}

struct Session {
    client: Client,
    statements: Mutex<HashMap<String, Statement>>,
    connection: tokio::task::AbortHandle,
}

impl Postgres {
    pub fn new(
        url: &str,
        owner: i64,
        stall: Duration,
        news: broadcast::Sender<String>,
        alarm: Alarm,
        has_key: bool,
    ) -> Result<Arc<Self>> {
        // The certificate is always verified, which is what these two modes ask for.
        let url = url
            .trim()
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config =
            url.parse().context("it must be a URL such as postgres://user@host/database")?;
        config.application_name("ork").connect_timeout(stall);
        Ok(Arc::new(Self { config, owner, stall, news, alarm, has_key, session: Default::default() }))
    }

    pub async fn query(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        loop {
            let session = self.session().await?;
            match session.query(sql, parameters).await {
                // Class 08 is a failed connection, and 57P a server that is ending the session.
                Err(error)
                    if error.code().is_some_and(|code| {
                        ["08", "57P"].iter().any(|class| code.code().starts_with(class))
                    }) =>
                {
                    session.connection.abort();
                    tokio::task::yield_now().await;
                }
                Err(_) if session.client.is_closed() => {}
                // The server has undone it, and let the other statement go on.
                Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => {}
                outcome => return outcome.context("PostgreSQL refused"),
            }
        }
    }

    pub async fn is_unlocked(&self, owner: i64) -> Result<bool> {
        let sql = "SELECT 1 WHERE pg_try_advisory_xact_lock_shared($1)";
        Ok(!self.query(sql, &[owner.into()]).await?.is_empty())
    }

    /// The first connection may fail. Later ones are tried until they hold.
    async fn session(&self) -> Result<Arc<Session>> {
        let mut current = self.session.lock().await;
        match &*current {
            Some(session) if !session.client.is_closed() => return Ok(session.clone()),
            Some(_) => (self.alarm)("the connection to PostgreSQL was lost; runs wait until it is back"),
            None => {
                let first =
                    self.connect().await.context("cannot use PostgreSQL (Orkeon:Runs:DatabaseUrl)")?;
                return Ok(current.insert(first).clone());
            }
        }
        let mut backoff = Duration::from_millis(50);
        let mut last_reason = String::new();
        loop {
            match self
                .connect()
                .await
                .map_err(|error| format!("cannot connect to PostgreSQL again: {error:#}"))
            {
                Ok(session) => return Ok(current.insert(session).clone()),
                // A restart is over by now. A changed password never will be.
                Err(reason) if backoff == MAX_BACKOFF && reason != last_reason => {
                    (self.alarm)(&reason);
                    last_reason = reason;
                }
                Err(_) => {}
            }
            tokio::time::sleep(backoff).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
        }
    }

    async fn connect(&self) -> Result<Arc<Session>> {
        let opened = tokio::time::timeout(self.stall * 2, self.open()).await;
        let session = Arc::new(opened.map_err(|_| anyhow!("it gave no answer in {:?}", self.stall * 2))??);
        let alive = Arc::downgrade(&session);
        let stall = self.stall;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(stall / 5).await;
                let Some(session) = alive.upgrade() else { return };
                if !matches!(tokio::time::timeout(stall, session.client.batch_execute("")).await, Ok(Ok(())))
                {
                    return session.connection.abort();
                }
            }
        });
        Ok(session)
    }

    async fn open(&self) -> Result<Session> {
        let mut config = self.config.clone();
        // On this machine, a server's own certificate is seldom one that can be verified.
        if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_local) {
            config.ssl_mode(SslMode::Disable);
        }
        crate::net::prepare_tls();
        let tls = match config.get_ssl_mode() {
            SslMode::Disable => MakeRustlsConnect::new(
                rustls::ClientConfig::builder_with_provider(crate::net::prepare_tls())
                    .with_safe_default_protocol_versions()?
                    .with_root_certificates(rustls::RootCertStore::empty())
                    .with_no_client_auth(),
            ),
            _ => {
                MakeRustlsConnect::with_native_certs()
                    .map_err(|errors| anyhow!("no root certificates: {errors:?}"))?
                    .0
            }
        };
        let (client, mut connection) = config.connect(tls).await?;
        let news = self.news.clone();
        let connection = tokio::spawn(async move {
            let mut messages = futures::stream::poll_fn(|context| connection.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notification) = message {
                    drop(news.send(notification.payload().into()));
                }
            }
        });
        let mut session =
            Session { client, statements: Mutex::default(), connection: connection.abort_handle() };
        let stall = self.stall.as_millis();
        let owner = self.owner;
        let setup = format!(
            "SET search_path = ork; SET idle_session_timeout = {stall}; SET tcp_user_timeout = {stall};
             SET default_transaction_isolation = 'read committed';
             SET idle_in_transaction_session_timeout = {stall}; LISTEN ork_runs; SELECT pg_advisory_lock({owner})"
        );
        session.client.batch_execute(&setup).await?;
        migrate(&mut session.client).await?;
        let is_encrypted = !session.query("SELECT 1 FROM keys WHERE complete = 1", &[]).await?.is_empty();
        ensure!(self.has_key || !is_encrypted, super::KEY_NEEDED);
        Ok(session)
    }
}

fn is_local(host: &tokio_postgres::config::Host) -> bool {
    match host {
        tokio_postgres::config::Host::Tcp(name) => {
            name == "localhost" || name.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
        }
        tokio_postgres::config::Host::Unix(_) => true,
    }
}

async fn migrate(client: &mut Client) -> Result<()> {
    let change = client.transaction().await?;
    // Locks of two numbers never meet the owners' locks, which have one.
    let exists = change
        .query_one("SELECT pg_advisory_xact_lock(7303787, 0)", &[])
        .await
        .and(change.query_one("SELECT to_regclass('ork.format') IS NOT NULL", &[]).await)?;
    let version = match exists.get(0) {
        true => change.query_one("SELECT version FROM format", &[]).await?.get::<_, i32>(0) as usize,
        false => 0,
    };
    ensure!(
        version <= POSTGRES_MIGRATIONS.len(),
        "it has format {version}, from a newer ork; upgrade ork to use it"
    );
    for (done, migration) in POSTGRES_MIGRATIONS.iter().enumerate().skip(version) {
        change.batch_execute(&format!("{migration}; UPDATE format SET version = {}", done + 1)).await?;
    }
    Ok(change.commit().await?)
}

impl Session {
    async fn query(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>, tokio_postgres::Error> {
        let known = self.statements.lock().get(sql).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => self.client.prepare(sql).await?,
        };
        self.statements.lock().entry(sql.into()).or_insert_with(|| statement.clone());
        let typed =
            parameters.iter().zip(statement.params()).map(|(value, kind)| -> Box<dyn ToSql + Send + Sync> {
                if *kind == Type::INT8 { Box::new(value.as_i64()) } else { Box::new(value.as_str()) }
            });
        let typed: Vec<_> = typed.collect();
        let typed: Vec<_> = typed.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
        let read = |row: tokio_postgres::Row| {
            let cell = |(place, column): (usize, &tokio_postgres::Column)| {
                let value = match *column.type_() {
                    Type::INT8 => row.get::<_, Option<i64>>(place).into(),
                    Type::TEXT => row.get::<_, Option<String>>(place).into(),
                    _ => Value::Null,
                };
                (column.name().to_owned(), value)
            };
            row.columns().iter().enumerate().map(cell).collect()
        };
        Ok(self.client.query(&statement, &typed).await?.into_iter().map(read).collect())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connection.abort();
    }
}
