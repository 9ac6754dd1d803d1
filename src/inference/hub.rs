//! Asks the model hub for one file, and collects what the hub says of it along the redirects.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Response, StatusCode, header};
use url::Url;

use crate::net;
use crate::settings::variable;

const PUBLIC_HUB: &str = "https://huggingface.co";
const MOST_REDIRECTS: usize = 10;
const MOST_RETRIES: u32 = 5;
const LONGEST_WAIT_SECONDS: u64 = 60;
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

pub struct Hub {
    url: Url,
    client: Client,
    token: Option<String>,
    model: String,
    /// The commit of the first answer, so that all files are of one version.
    commit: Option<String>,
}

/// What a whole file must be.
#[derive(Default)]
pub struct Promise {
    pub size: Option<u64>,
    /// In hex: SHA-256 for a large file, and Git's SHA-1 for a small one.
    pub hash: Option<String>,
}

fn client(url: &Url) -> Result<Client> {
    Ok(net::client_for(url).read_timeout(LONGEST_SILENCE).build()?)
}

fn header_of<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn hash_in(response: &Response, name: &str) -> Option<String> {
    let tag = header_of(response, name)?.trim_start_matches("W/").trim_matches('"');
    let is_hash = matches!(tag.len(), 40 | 64) && tag.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash.then(|| tag.to_ascii_lowercase())
}

impl Hub {
    pub fn new(model: &str) -> Result<Self> {
        let address = variable("HF_ENDPOINT").unwrap_or_else(|| PUBLIC_HUB.into());
        let url = Url::parse(&format!("{}/", address.trim().trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .with_context(|| format!("HF_ENDPOINT must be an address such as {PUBLIC_HUB}"))?;
        Ok(Self {
            client: client(&url)?,
            url,
            token: variable("HF_TOKEN"),
            model: model.into(),
            commit: None,
        })
    }

    /// Asks for the bytes after the first `skipped`. `None` if the model has no such file.
    pub async fn get(&mut self, file: &str, skipped: u64) -> Result<Option<(Response, Promise)>> {
        let revision = self.commit.clone().unwrap_or_else(|| "main".into());
        let mut url = self.url.join(&format!("{}/resolve/{revision}/{file}", self.model))?;
        let mut promise = Promise::default();
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_patiently(&url, skipped).await?;
            let status = response.status();
            // A storage server's tags look like hashes, but are not the file's.
            if url.origin() == self.url.origin() {
                self.commit = self.commit.take().or_else(|| hash_in(&response, "x-repo-commit"));
                let own_tag = hash_in(&response, "etag").filter(|_| status.is_success());
                promise.hash = promise.hash.or(hash_in(&response, "x-linked-etag")).or(own_tag);
                let size = header_of(&response, "x-linked-size").and_then(|size| size.parse().ok());
                promise.size = promise.size.or(size);
            }
            match status {
                StatusCode::OK | StatusCode::PARTIAL_CONTENT => return Ok(Some((response, promise))),
                StatusCode::RANGE_NOT_SATISFIABLE if skipped > 0 => return Ok(Some((response, promise))),
                // Taken for a missing file, this would leave a model without its pooling.
                StatusCode::NOT_FOUND if header_of(&response, "x-error-code") == Some("RevisionNotFound") => {
                    bail!("the hub has no revision {revision} of it; pull again")
                }
                StatusCode::NOT_FOUND => return Ok(None),
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(
                    "the hub answered {status}; check the name, and set HF_TOKEN for a private or gated model"
                ),
                _ => ensure!(status.is_redirection(), "the hub answered {status}; try again later"),
            }
            let next = url.join(header_of(&response, "location").context("a redirect led nowhere")?)?;
            ensure!(next.scheme() == "https" || url.scheme() == "http", "a redirect led away from https");
            url = next;
        }
        bail!("the hub redirected more than {MOST_REDIRECTS} times")
    }

    /// Asks again after the statuses for which the hub's own client does.
    async fn send_patiently(&self, url: &Url, skipped: u64) -> Result<Response> {
        for retry in 0..MOST_RETRIES {
            let response = self.send(url, skipped).await?;
            let asked = header_of(&response, "retry-after").and_then(|seconds| seconds.parse().ok());
            let seconds = asked.unwrap_or(1 << retry.min(3));
            if !matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504)
                || seconds > LONGEST_WAIT_SECONDS
            {
                return Ok(response);
            }
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
        self.send(url, skipped).await
    }

    async fn send(&self, url: &Url, skipped: u64) -> Result<Response> {
        let is_hub = url.origin() == self.url.origin();
        let client = if is_hub { self.client.clone() } else { client(url)? };
        let mut request = client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
        if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
            request = request.bearer_auth(token.trim());
        }
        if skipped > 0 {
            request = request.header(header::RANGE, format!("bytes={skipped}-"));
        }
        let host = url.host_str().unwrap_or_default();
        request.send().await.map_err(|error| anyhow!("cannot reach {host}: {}", net::cause(&error)))
    }
}
