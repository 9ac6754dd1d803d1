//! Swaps a script's `secret("NAME")` for the value, on the way to the hosts that the settings name
//! for it, and back again in the reply.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bstr::ByteSlice;
use http::{HeaderMap, HeaderValue};
use url::Url;

use super::Incoming;
use crate::gate::pattern::UrlPattern;
use crate::settings::{self, Settings};
use crate::tools::Call;

/// Each as it went out, and as the script knows it.
type Sent = Vec<(String, String)>;

fn handle(name: &str) -> String {
    format!("ork-secret-{name}-handle")
}

pub fn secret_handle(settings: &Settings, name: &str) -> Result<String> {
    let known = settings.secrets.keys().find(|known| known.eq_ignore_ascii_case(name));
    known.map(|name| handle(name)).with_context(|| {
        format!("no secret is named {name}; list its hosts in Secrets:{name}:Hosts in your settings")
    })
}

pub(super) fn fill(call: &Call, url: &Url, headers: &HeaderMap) -> Result<(Url, HeaderMap, Sent)> {
    let mut sent = Sent::new();
    let filled_url = Url::parse(&swap(call, url, url.as_str(), &mut sent)?)?;
    ensure!(filled_url.origin() == url.origin(), "a secret cannot be part of a host's name");
    let mut filled = headers.clone();
    for value in filled.values_mut() {
        let text = String::from_utf8_lossy(value.as_bytes()).into_owned();
        let basic = text
            .strip_prefix("Basic ")
            .and_then(|coded| Some((coded, String::from_utf8(BASE64_STANDARD.decode(coded).ok()?).ok()?)));
        let swapped = match basic {
            Some((coded, plain)) => {
                let real = BASE64_STANDARD.encode(swap(call, url, &plain, &mut sent)?);
                sent.push((real.clone(), coded.into()));
                format!("Basic {real}")
            }
            None => swap(call, url, &text, &mut sent)?,
        };
        *value =
            HeaderValue::from_bytes(swapped.as_bytes()).context("a secret's value cannot go in a header")?;
    }
    Ok((filled_url, filled, sent))
}

fn swap(call: &Call, url: &Url, text: &str, sent: &mut Sent) -> Result<String> {
    let mut text = text.to_owned();
    for (name, secret) in &call.services.settings.secrets {
        if !text.contains(&handle(name)) {
            continue;
        }
        ensure!(!call.by_model(), "only a script may send the secret {name}");
        let is_listed = secret.hosts.iter().any(|host| UrlPattern::new(host).matches(url));
        ensure!(
            is_listed,
            "the secret {name} is not sent to {}; its hosts are Secrets:{name}:Hosts",
            url.host_str().unwrap_or("")
        );
        ensure!(
            url.scheme() == "https" || crate::net::is_loopback(url),
            "the secret {name} is sent only over https"
        );
        let variable = secret.env_var.as_ref().unwrap_or(name);
        let value = settings::variable(variable)
            .with_context(|| format!("the variable {variable} holds no value for the secret {name}"))?;
        text = text.replace(&handle(name), value.trim());
        sent.push((value.trim().into(), handle(name)));
    }
    Ok(text)
}

pub(super) fn scrub(mut reply: Incoming, sent: &Sent) -> Incoming {
    for (value, handle) in sent {
        reply.body = reply.body.replace(value, handle);
        for header in reply.headers.values_mut() {
            *header = HeaderValue::from_bytes(&header.as_bytes().replace(value, handle))
                .unwrap_or(HeaderValue::from_static(""));
        }
    }
    reply
}
