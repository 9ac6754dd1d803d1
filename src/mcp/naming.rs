//! Gives each server's tool a name that providers take, that is no other tool's, and that lasts.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Server, ServerTool, Servers};
use crate::words::digest;

const MAX_LENGTH: usize = 64;

pub struct NamedTool {
    pub name: String,
    pub server: Arc<Server>,
    pub tool: Arc<ServerTool>,
}

/// Letters, digits, `_` and `-`, from a letter or `_` on.
pub fn legal(name: &str) -> String {
    let keeps = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    let mut plain: String = name.chars().map(|letter| if keeps(letter) { letter } else { '_' }).collect();
    if !plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        plain.insert(0, '_');
    }
    if plain.len() > MAX_LENGTH || key(&plain).is_empty() { with_digest(&plain, name) } else { plain }
}

fn with_digest(plain: &str, of: &str) -> String {
    format!("{}_{}", &plain[..plain.len().min(MAX_LENGTH - 9)], &digest(of.as_bytes())[..8])
}

/// Names with one key would be one member of `tools`.
fn key(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// A name goes to the first server in the settings that has it. `is_reserved` tells ork's own tools.
pub fn name_all(servers: &Servers, is_reserved: impl Fn(&str) -> bool) -> Vec<Arc<NamedTool>> {
    let mut taken = HashSet::new();
    let mut named = Vec::new();
    for server in &servers.all {
        let listing = server.listing();
        let mut claims = server.claims();
        // The order of a server's list decides nothing, and a name that needs no change comes first.
        claims.sort_by_cached_key(|own| (legal(own) != *own, own.clone()));
        for own in claims {
            let qualified = legal(&format!("{}_{own}", server.name));
            let unique = with_digest(&qualified, &format!("{}\0{own}", server.name));
            let mut names = [legal(&own), qualified, unique].into_iter();
            let name = names.find(|name| !is_reserved(name) && taken.insert(key(name)));
            if let Some((name, tool)) = name.zip(listing.tool(&own)) {
                named.push(Arc::new(NamedTool { name, server: server.clone(), tool: tool.clone() }));
            }
        }
    }
    named
}
