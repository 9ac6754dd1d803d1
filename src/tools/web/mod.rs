//! The web tools, and the one way in which they send. Each redirect is judged as a new request,
//! and the address that was judged is the one connected to.

pub mod a2a_agent;
pub mod github;
pub mod http_api;
mod page;
pub mod scrape_element;
mod secrets;
pub mod web_scrape;
pub mod web_search;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::header::{self, HeaderMap};
use http::{Method, StatusCode};
use parking_lot::Mutex;
pub use secrets::secret_handle;
use url::Url;

use super::Call;
use crate::gate::Effect;
use crate::net;

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 10;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Kept for their connections, by origin and the addresses that it was pinned to.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<(String, Vec<SocketAddr>), reqwest::Client>>);

/// A failure that may pass.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unavailable(String);

struct Outgoing {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
    follows: bool,
}

struct Incoming {
    url: Url,
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .with_context(|| format!("{:?} is not a URL", crate::words::brief(text, 80)))?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "only http and https addresses can be fetched, not {}:",
        url.scheme()
    );
    Ok(url)
}

impl Outgoing {
    fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None, follows: true }
    }

    fn effect(&self, resolves_privately: bool) -> Effect {
        let overrides = self.headers.keys().any(|name| name.as_str().contains("method"));
        let changes = ![Method::GET, Method::HEAD, Method::OPTIONS].contains(&self.method)
            || self.body.is_some()
            || overrides;
        Effect::Net {
            url: self.url.clone(),
            changes,
            private: resolves_privately || net::names_private_host(&self.url),
        }
    }

    async fn authorise(&self, call: &Call, resolves_privately: bool) -> Result<()> {
        Ok(call.authorise(self.effect(resolves_privately), format!("{} {}", self.method, self.url)).await?)
    }

    /// The first request has passed the gate already.
    async fn send(mut self, call: &Call) -> Result<Incoming> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(call).await?;
            let status = response.status;
            let location = response.headers.get(header::LOCATION);
            let Some(location) = location.filter(|_| status.is_redirection() && self.follows) else {
                return Ok(response);
            };
            let next = parse_url(self.url.join(&String::from_utf8_lossy(location.as_bytes()))?.as_str())?;
            if next.origin() != self.url.origin() {
                // Any other header may be a credential.
                let kept = [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT, header::RANGE];
                self.headers = kept
                    .into_iter()
                    .filter_map(|name| Some((name.clone(), self.headers.get(name)?.clone())))
                    .collect();
            }
            if (status == StatusCode::SEE_OTHER && self.method != Method::HEAD)
                || (status.as_u16() < 303 && self.method == Method::POST)
            {
                (self.method, self.body) = (Method::GET, None);
            }
            self.url = next;
            self.authorise(call, false).await?;
        }
        bail!("{} redirects more than {MAX_REDIRECTS} times", self.url)
    }

    async fn send_once(&self, call: &Call) -> Result<Incoming> {
        let host = self.url.host_str().unwrap_or("");
        let mut addresses = Vec::new();
        if self.url.domain().is_some() {
            // Behind a proxy the lookup may fail, and is then the proxy's.
            addresses.extend(tokio::net::lookup_host((host, 0)).await.into_iter().flatten());
            addresses.sort();
        }
        if !net::names_private_host(&self.url)
            && addresses.iter().any(|address| net::is_private(address.ip()))
        {
            self.authorise(call, true).await?;
        }
        let client = self.client(call, addresses)?;
        let (url, headers, sent_secrets) = secrets::fill(call, &self.url, &self.headers)?;
        let request = client.request(self.method.clone(), url).headers(headers).timeout(TIME_LIMIT);
        let failed = |error: reqwest::Error| {
            let cause = match error.is_timeout() && !error.is_connect() {
                true => format!("no whole reply came within {} s", TIME_LIMIT.as_secs()),
                false => net::cause(&error.without_url()),
            };
            Unavailable(format!("cannot fetch from {host}: {cause}"))
        };
        let response = self
            .body
            .iter()
            .fold(request, |request, body| request.body(body.clone()))
            .send()
            .await
            .map_err(failed)?;
        let status = response.status();
        let headers = response.headers().clone();
        let (body, has_more) = net::read_body(response, MAX_BODY_BYTES).await.map_err(failed)?;
        ensure!(!has_more, "the reply from {host} is larger than {} MiB", MAX_BODY_BYTES >> 20);
        Ok(secrets::scrub(Incoming { url: self.url.clone(), status, headers, body }, &sent_secrets))
    }

    fn client(&self, call: &Call, addresses: Vec<SocketAddr>) -> Result<reqwest::Client> {
        let mut clients = call.toolbox.clients.0.lock();
        let key = (self.url.origin().ascii_serialization(), addresses);
        if !clients.contains_key(&key) {
            let builder = net::client_for(&self.url);
            let domain = self.url.domain().filter(|_| !key.1.is_empty());
            let client = domain
                .into_iter()
                .fold(builder, |builder, domain| builder.resolve_to_addrs(domain, &key.1))
                .build()?;
            if clients.len() >= 64 {
                clients.clear();
            }
            clients.insert(key.clone(), client);
        }
        Ok(clients[&key].clone())
    }
}

impl Incoming {
    fn content_type(&self) -> &str {
        self.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("")
    }

    fn text(&self) -> String {
        static CHARSET: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
            regex::bytes::Regex::new(r#"(?i-u)(?:^[^<]*|<meta\s[^>]*)charset\s*=\s*["']?([\w.:-]+)"#)
                .expect("it is valid")
        });
        let named = |text: &[u8]| {
            text.windows(7).find(|word| word.eq_ignore_ascii_case(b"charset"))?;
            encoding_rs::Encoding::for_label(&CHARSET.captures(text)?[1])
        };
        // A page may name its encoding itself. One that could be read so far is not UTF-16, whatever it says.
        let in_page = || named(&self.body[..self.body.len().min(1024)]).map(|named| named.output_encoding());
        // Such a label may be stale, or only talked about, so it does not overrule good UTF-8.
        let may_name_it = || self.is_html() && str::from_utf8(&self.body).is_err();
        let encoding = named(self.content_type().as_bytes()).or_else(|| may_name_it().then(in_page)?);
        encoding.unwrap_or(encoding_rs::UTF_8).decode(&self.body).0.into_owned()
    }

    fn is_html(&self) -> bool {
        self.content_type().to_ascii_lowercase().contains("html") || self.content_type().is_empty()
    }

    fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        net::json::parse(&self.body)
    }

    fn is_unavailable(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 502..=504)
    }

    fn successful(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let why =
            format!("{} answered {}: {}", self.url, self.status, crate::words::brief(&self.text(), 300));
        if self.is_unavailable() { Err(Unavailable(why).into()) } else { bail!(why) }
    }
}
