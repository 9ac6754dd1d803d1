//! HTTP clients. None follows a redirect by itself, and TLS roots load only for `https`.

#![expect(clippy::disallowed_methods, reason = "the owner of HTTP clients")]

pub mod json;
pub mod lines;

use std::net::IpAddr;

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

pub fn prepare_tls() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider();
    drop(provider.clone().install_default());
    provider.into()
}

pub fn client_for(url: &Url) -> ClientBuilder {
    prepare_tls();
    let mut builder = Client::builder()
        .user_agent(concat!("ork/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(30));
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    // A proxy would reach its own loopback, not ours.
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(IpAddr::from(address).to_canonical()),
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            (name == "localhost" || name.ends_with(".localhost")).then_some([127, 0, 0, 1].into())
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    address(url).is_some_and(|address| address.is_loopback())
}

/// Whether the URL itself, with no lookup, names this machine or its network.
pub fn names_private_host(url: &Url) -> bool {
    address(url).is_some_and(is_private)
}

pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let carrier_grade = first == 100 && second & 0xc0 == 64;
            v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || first == 0
                || first >= 224
                || carrier_grade
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and the old compatible form carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] | [0, 0, 0, 0, 0, 0, ..] => {
                is_private(IpAddr::V4((v6.to_bits() as u32).into()))
            }
            _ => v6.is_unique_local() || v6.is_unicast_link_local() || v6.is_multicast(),
        },
    }
}

/// The innermost cause, which is the one that says what went wrong.
pub fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().map_or_else(String::new, ToString::to_string)
}

/// At most `limit` bytes of a body, and whether there was more.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

pub async fn read_json(response: reqwest::Response) -> anyhow::Result<serde_json::Value> {
    const LIMIT: usize = 32 << 20;
    let (body, has_more) =
        read_body(response, LIMIT).await.map_err(|error| anyhow::anyhow!(cause(&error)))?;
    anyhow::ensure!(!has_more, "it is larger than {} MiB", LIMIT >> 20);
    json::parse(&body)
}
