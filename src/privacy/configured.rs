//! Gathers the keys and tokens that the settings hold or name.

use url::Url;

use super::register;
use crate::settings::mcp::{McpServer, with_variables};
use crate::settings::{COLLECTOR_HEADERS, Settings, variable};

const SECRET_WORDS: [&str; 10] =
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "CREDENTIAL", "AUTH", "PAT"];

/// Read though no setting names them.
const USUAL_VARIABLES: [&str; 3] = ["GITHUB_TOKEN", "GH_TOKEN", "HF_TOKEN"];

const ORDINARY_HEADERS: [&str; 5] = ["accept", "content-type", "user-agent", "origin", "referer"];

/// Whether a variable's name says that it holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let is_secret =
        |part: &str| SECRET_WORDS.contains(&part.trim_end_matches('S')) || SECRET_WORDS.contains(&part);
    name != "SSH_AUTH_SOCK" && name.to_uppercase().split('_').any(is_secret)
}

pub fn register_all(settings: &Settings) {
    for name in settings.secret_variables().into_iter().chain(USUAL_VARIABLES) {
        match variable(name) {
            Some(list) if COLLECTOR_HEADERS.contains(&name) => {
                for (name, value) in list.split(',').filter_map(|header| header.split_once('=')) {
                    register_header(name.trim(), &decoded(value));
                }
            }
            Some(value) => register(&value),
            None => {}
        }
    }
    for llm in settings.llm.profiles.values().chain([&settings.llm]) {
        llm.api_key.iter().for_each(|key| register(key));
        llm.base_url.iter().for_each(|url| register_password(url.0.as_str()));
    }
    settings.orkeon.tools.git_hub.token.iter().for_each(|token| register(token));
    settings.orkeon.runs.database_url.iter().for_each(|url| register_database(url));
    settings.mcp.servers.values().for_each(register_server);
}

fn register_server(server: &McpServer) {
    // A value that cannot be filled in is reported when the server starts.
    let filled = |text: &String| with_variables(text).unwrap_or_default();
    server.headers.iter().for_each(|(name, value)| register_header(name, &filled(value)));
    server.oauth.client_secret.iter().for_each(|secret| register(&filled(secret)));
    server.url.iter().for_each(|url| register_password(url.0.as_str()));
    for (name, value) in &server.env {
        // Most variables are paths and options, which must stay readable.
        let is_path = value.starts_with(['/', '~', '.']);
        if is_secret_name(name) && !is_path {
            register(&filled(value));
        }
        let lent = value.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        lent.filter(|name| is_secret_name(name)).filter_map(variable).for_each(|secret| register(&secret));
        register_password(&filled(value));
    }
}

/// A scheme such as `Bearer` is no part of the secret.
fn register_header(name: &str, value: &str) {
    if !ORDINARY_HEADERS.contains(&name.to_lowercase().as_str()) {
        register(value.trim().split_once(' ').map_or(value, |(_, token)| token));
    }
}

fn register_database(address: &str) {
    let config = address.parse::<tokio_postgres::Config>();
    if let Some(password) = config.as_ref().ok().and_then(|config| config.get_password()) {
        register(&String::from_utf8_lossy(password));
    }
    register_password(address);
}

fn register_password(url: &str) {
    if let Some(password) = Url::parse(url).ok().as_ref().and_then(Url::password) {
        register(password);
        register(&decoded(password));
    }
}

/// Undoes percent-encoding alone.
fn decoded(text: &str) -> String {
    let pair = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
    url::form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value).collect()
}
