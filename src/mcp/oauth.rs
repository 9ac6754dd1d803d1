//! Signs in to an HTTP server: the authorization code flow, with PKCE and a loopback redirect.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::extract::RawQuery;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore, OAuthClientConfig,
    StoredCredentials, WWWAuthenticateParams,
};
use tokio::net::TcpListener;
use url::Url;

use super::Server;
use super::tokens::TokenFile;
use crate::caller::Caller;
use crate::console::Level;
use crate::net;
use crate::settings::mcp::with_variables;
use crate::shell::server::open_in_browser;

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
#[error("the server wants the user to sign in")]
pub struct NeedsLogin;

pub fn url_of(server: &Server) -> Result<&'static Url> {
    let url = server.settings.url.as_ref().filter(|_| !server.settings.is_stdio());
    Ok(&url.with_context(|| format!("MCP:Servers:{} has no Url to reach over HTTP", server.name))?.0)
}

fn tokens(server: &Server) -> Result<TokenFile> {
    Ok(TokenFile::of(&server.services.settings, url_of(server)?))
}

fn has_own_authorization(server: &Server) -> bool {
    server.settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
}

/// The error for a 401 or a 403. It keeps the challenge for the next login.
pub fn refused(server: &Server, challenge: Option<&str>) -> anyhow::Error {
    if has_own_authorization(server) {
        return anyhow!("it refuses the token in Headers:Authorization");
    }
    let keep = |file: TokenFile| file.change(|saved| saved.challenge = challenge.map(String::from));
    tokens(server).and_then(keep).err().unwrap_or_else(|| NeedsLogin.into())
}

async fn manager(url: &Url) -> Result<AuthorizationManager> {
    // rmcp builds its own client, on the TLS provider that this installs.
    drop(net::client_for(url));
    Ok(match net::names_private_host(url) {
        true => AuthorizationManager::new_allowing_private_addresses(url.clone()).await?,
        false => AuthorizationManager::new(url.clone()).await?,
    })
}

fn given_secret(server: &Server) -> Result<Option<String>> {
    let secret = server.settings.oauth.client_secret.as_deref();
    secret.map(with_variables).transpose().context("OAuth:ClientSecret")
}

/// What sends and refreshes the saved tokens, if there are any.
pub async fn signed_in(server: &Server) -> Result<Option<AuthorizationManager>> {
    let url = url_of(server)?;
    let file = tokens(server)?;
    let saved = file.read();
    let Some(credentials) = saved.credentials.filter(|_| !has_own_authorization(server)) else {
        return Ok(None);
    };
    let mut manager = manager(url).await?;
    manager.set_credential_store(file);
    manager.set_metadata(manager.resolve_metadata_from_challenge(saved.challenge.as_deref()).await?.metadata);
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) = saved.client_secret.or(given_secret(server)?) {
        let client = OAuthClientConfig::new(credentials.client_id, url.as_str());
        manager.configure_client(client.with_client_secret(secret))?;
    }
    Ok(Some(manager))
}

pub async fn login(server: &Server, caller: &Caller) -> Result<()> {
    let url = url_of(server)?;
    ensure!(!has_own_authorization(server), "{} has an Authorization header; remove it first", server.name);
    let settings = &server.settings.oauth;
    let file = tokens(server)?;
    let saved = file.read();
    let port = u16::try_from(settings.callback_port).context("OAuth:CallbackPort is not a port")?;
    let listener =
        TcpListener::bind(("127.0.0.1", port)).await.with_context(|| format!("cannot listen on {port}"))?;
    let redirect = format!("http://{}/callback", listener.local_addr()?);

    let mut manager = manager(url).await?;
    let metadata = manager.resolve_metadata_from_challenge(saved.challenge.as_deref()).await?.metadata;
    let takes_document = metadata.additional_fields.get("client_id_metadata_document_supported");
    let takes_document = takes_document.is_some_and(|takes| *takes == true);
    manager.set_metadata(metadata);
    let scopes = scopes(server, &manager, saved.challenge.as_deref(), saved.credentials)?;
    let mut request = AuthorizationRequest::new(&redirect).with_scopes(&scopes);
    let mut registered_secret = None;
    match (&settings.client_id, &settings.client_metadata_url) {
        (Some(id), _) => {
            request.client_id = Some(id.clone());
            request.client_secret = given_secret(server)?;
        }
        (None, Some(document)) if takes_document => request.client_metadata_url = Some(document.clone()),
        _ => {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("ork", &redirect, &scopes).await.with_context(|| {
                format!("ork cannot register itself; set MCP:Servers:{}:OAuth:ClientId", server.name)
            })?;
            registered_secret = client.client_secret.clone();
            request.client_id = Some(client.client_id);
            request.client_secret = client.client_secret;
        }
    }
    // The old tokens stay in use until the new ones are there.
    let granted = rmcp::transport::auth::InMemoryCredentialStore::new();
    manager.set_credential_store(granted.clone());
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;

    let page = Url::parse(session.get_authorization_url())?;
    ensure!(
        page.scheme() == "https" || (page.scheme() == "http" && net::is_loopback(&page)),
        "the page to sign in at is not https: {page}"
    );
    caller.notice(Level::Info, &format!("Sign in to {} at {page}", server.name));
    open_in_browser(&page);
    let query = redirected(listener, &page).await?;
    session.handle_callback_url(&format!("{redirect}?{query}")).await?;
    let credentials = granted.load().await?;
    file.change(|saved| {
        saved.credentials = credentials;
        saved.client_secret = registered_secret;
    })
}

/// Those of the settings, or else those that the server names. Signing in for more keeps what was granted.
fn scopes(
    server: &Server,
    manager: &AuthorizationManager,
    challenge: Option<&str>,
    before: Option<StoredCredentials>,
) -> Result<Vec<String>> {
    let url = url_of(server)?;
    let wanted = challenge.and_then(|challenge| WWWAuthenticateParams::parse(challenge, url).scope);
    let mut scopes = server.settings.oauth.scopes.clone();
    scopes.extend(wanted.iter().flat_map(|wanted| wanted.split_whitespace()).map(String::from));
    if scopes.is_empty() {
        scopes = manager.select_scopes(None, &[]);
    }
    scopes.extend(before.into_iter().flat_map(|before| before.granted_scopes));
    scopes.sort();
    scopes.dedup();
    Ok(scopes)
}

fn parameter(query: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// The query that the browser comes back with. A request without this login's `state` is turned away.
async fn redirected(listener: TcpListener, page: &Url) -> Result<String> {
    let state = parameter(page.query().unwrap_or(""), "state");
    let (sender, mut queries) = tokio::sync::mpsc::channel(1);
    let callback = move |RawQuery(query): RawQuery| async move {
        match query.filter(|query| parameter(query, "state") == state) {
            Some(query) => {
                drop(sender.try_send(query));
                (http::StatusCode::OK, "You can close this page, and go back to ork.")
            }
            None => (http::StatusCode::BAD_REQUEST, "This is not the sign-in that ork waits for."),
        }
    };
    let site = axum::Router::new().route("/callback", axum::routing::get(callback));
    let query = tokio::select! {
        Some(query) = queries.recv() => query,
        stopped = axum::serve(listener, site).into_future() => bail!("the callback stopped: {stopped:?}"),
        () = tokio::time::sleep(PATIENCE) => bail!("nobody signed in within {} s", PATIENCE.as_secs()),
    };
    if let Some(error) = parameter(&query, "error") {
        bail!("the sign-in was refused: {}", parameter(&query, "error_description").unwrap_or(error));
    }
    Ok(query)
}

pub fn logout(server: &Server) -> Result<()> {
    tokens(server)?.change(|saved| *saved = Default::default())
}
