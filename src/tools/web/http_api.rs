use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{self, HeaderMap, HeaderName};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Outgoing, parse_url};
use crate::gate::{Access, Effect};
use crate::tools::{Call, Main, Tool};

/// With these, a request could reach another server than the one judged.
const RESERVED: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "connection", "upgrade", "proxy-authorization"];

/// Makes an HTTP request. Any status is a result.
#[derive(Deserialize, JsonSchema)]
pub struct HttpApi {
    url: String,
    /// Default: GET.
    method: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    body: Option<String>,
    /// Default: application/json.
    content_type: Option<String>,
    /// A body that is not text.
    body_base64: Option<String>,
    /// Give the reply's body as `body_base64`.
    #[serde(default)]
    binary: bool,
    /// False returns a redirect instead of following it.
    redirect: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    status_code: u16,
    status_description: String,
    is_success: bool,
    body: String,
    body_base64: Option<String>,
    /// After redirects.
    url: String,
    headers: IndexMap<String, String>,
    header_warnings: Vec<String>,
}

impl HttpApi {
    fn request(&self) -> Result<Outgoing> {
        let mut request =
            Outgoing { follows: self.redirect != Some(false), ..Outgoing::get(parse_url(&self.url)?) };
        request.method = self.method.as_deref().unwrap_or("GET").trim().to_uppercase().parse()?;
        request.headers = parse_headers(&self.headers)?;
        let raw = self.body_base64.as_ref().map(|coded| BASE64_STANDARD.decode(coded)).transpose()?;
        if raw.is_none()
            && self.body.as_ref().is_some_and(|body| !body.is_empty())
            && !request.headers.contains_key(header::CONTENT_TYPE)
        {
            request.headers.insert(
                header::CONTENT_TYPE,
                self.content_type.as_deref().unwrap_or("application/json").parse()?,
            );
        }
        request.body =
            raw.or(self.body.clone().map(String::into_bytes)).filter(|body| !body.is_empty()).map(Into::into);
        Ok(request)
    }
}

pub(super) fn parse_headers(given: &IndexMap<String, String>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in given.iter().filter(|(name, _)| !is_reserved(name)) {
        let header = || anyhow::Ok((name.parse::<HeaderName>()?, value.parse()?));
        let (name, value) = header().with_context(|| format!("the header {name:?} cannot be sent"))?;
        headers.append::<HeaderName>(name, value);
    }
    Ok(headers)
}

fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name.to_lowercase().as_str())
}

impl Tool for HttpApi {
    const NAME: &'static str = "http_api";
    const ACCESS: Access = Access::Execute;
    const MAIN: Main = Main::Url;
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![self.request()?.effect(false)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let reply = self.request()?.send(call).await?;
        let joined = |name| {
            reply
                .headers
                .get_all(name)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        Ok(Output {
            status_code: reply.status.as_u16(),
            status_description: reply.status.canonical_reason().unwrap_or("").into(),
            is_success: reply.status.is_success(),
            body: if self.binary { String::new() } else { reply.text() },
            body_base64: self.binary.then(|| BASE64_STANDARD.encode(&reply.body)),
            url: reply.url.to_string(),
            headers: reply.headers.keys().map(|name| (name.to_string(), joined(name))).collect(),
            header_warnings: self
                .headers
                .keys()
                .filter(|name| is_reserved(name))
                .map(|name| format!("{name} cannot be set, and was left out"))
                .collect(),
        })
    }
}
