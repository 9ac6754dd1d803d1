use anyhow::{Context, Result, ensure};
use http::{Method, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Outgoing;
use crate::gate::{Access, Effect};
use crate::settings;
use crate::tools::{Call, Main, Tool};

/// The most that GitHub puts on a page.
const PAGE: usize = 100;

/// Reads and creates GitHub issues and pull requests.
#[derive(Deserialize, JsonSchema)]
pub struct Github {
    action: Action,
    owner: Option<String>,
    repo: Option<String>,
    title: Option<String>,
    body: Option<String>,
    base: Option<String>,
    head: Option<String>,
    number: Option<u64>,
    query: Option<String>,
    /// Default: 100.
    max_results: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    ListIssues,
    CreateIssue,
    CreatePr,
    GetPr,
    SearchRepos,
    GetRepo,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    success: bool,
    action: Action,
    total_count: u64,
    items: Vec<Item>,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    number: u64,
    title: String,
    body: String,
    state: String,
    url: String,
    created_at: String,
}

impl Github {
    fn request(&self, call: &Call, page: usize) -> Result<Outgoing> {
        let base = call.services.settings.orkeon.tools.git_hub.base_url.as_ref();
        let mut url = base.map_or_else(|| Url::parse("https://api.github.com"), |base| Ok(base.0.clone()))?;
        let needed = |name: &str, value: &Option<String>| {
            value
                .clone()
                .filter(|value| !["", ".", ".."].contains(&value.as_str()))
                .with_context(|| format!("this action needs {name}"))
        };
        let in_repo = |rest: &[&str]| {
            anyhow::Ok(
                [
                    vec!["repos".into(), needed("owner", &self.owner)?, needed("repo", &self.repo)?],
                    rest.iter().map(|part| part.to_string()).collect(),
                ]
                .concat(),
            )
        };
        let (path, body) = match self.action {
            Action::ListIssues => (in_repo(&["issues"])?, None),
            Action::GetRepo => (in_repo(&[])?, None),
            Action::GetPr => {
                (in_repo(&["pulls", &self.number.context("this action needs number")?.to_string()])?, None)
            }
            Action::SearchRepos => (vec!["search".into(), "repositories".into()], None),
            Action::CreateIssue => (in_repo(&["issues"])?, Some(json!({}))),
            Action::CreatePr => (
                in_repo(&["pulls"])?,
                Some(json!({ "head": needed("head", &self.head)?, "base": needed("base", &self.base)? })),
            ),
        };
        url.path_segments_mut().ok().context("the address has no path")?.pop_if_empty().extend(&path);
        if self.action == Action::SearchRepos {
            url.query_pairs_mut().append_pair("q", &needed("query", &self.query)?);
        }
        if matches!(self.action, Action::ListIssues | Action::SearchRepos) {
            url.query_pairs_mut().extend_pairs([("per_page", PAGE.to_string()), ("page", page.to_string())]);
        }
        let mut request = Outgoing::get(url);
        request.headers.insert(header::ACCEPT, "application/vnd.github+json".parse()?);
        if let Some(mut body) = body {
            (body["title"], body["body"]) =
                (needed("title", &self.title)?.into(), self.body.clone().unwrap_or_default().into());
            (request.method, request.body) = (Method::POST, Some(body.to_string().into()));
            request.headers.insert(header::CONTENT_TYPE, "application/json".parse()?);
        }
        Ok(request)
    }
}

fn token(call: &Call) -> Option<String> {
    let settings = &call.services.settings.orkeon.tools.git_hub;
    let variables =
        settings.token_variable.as_deref().map_or(vec!["GITHUB_TOKEN", "GH_TOKEN"], |named| vec![named]);
    settings
        .token
        .clone()
        .or_else(|| variables.into_iter().find_map(settings::variable))
        .map(|token| token.trim().into())
}

fn item(found: &Value) -> Item {
    let text = |keys: &[&str]| keys.iter().find_map(|key| found[key].as_str()).unwrap_or("").to_owned();
    let title = text(&["title", "full_name"]);
    let body = text(&["body", "description"]);
    let number = found["number"].as_u64().unwrap_or(0);
    Item {
        number,
        title,
        body,
        state: text(&["state", "visibility"]),
        url: text(&["html_url"]),
        created_at: text(&["created_at"]),
    }
}

impl Tool for Github {
    const NAME: &'static str = "github";
    const ACCESS: Access = Access::Execute;
    const MAIN: Main = Main::Text("action");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let request = self.request(call, 1)?;
        Ok(vec![Effect::Net { changes: request.body.is_some(), url: request.url, private: false }])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let token = token(call);
        let max = self.max_results.unwrap_or(PAGE).min(10 * PAGE);
        let mut items = Vec::new();
        let mut total = None;
        let mut has_more = true;
        let mut is_partial = false;
        for page in 1..=50 {
            let mut request = self.request(call, page)?;
            ensure!(
                token.is_some() || request.body.is_none(),
                "this action needs a token in GITHUB_TOKEN, or in the \
                 variable that Orkeon:Tools:GitHub:TokenVariable names"
            );
            request.headers.extend(
                token
                    .iter()
                    .flat_map(|token| format!("Bearer {token}").parse())
                    .map(|value: http::HeaderValue| (header::AUTHORIZATION, value)),
            );
            let sent: Vec<_> = token.iter().map(|token| (token.clone(), "***".into())).collect();
            let reply = super::secrets::scrub(request.send(call).await?, &sent).successful()?;
            let answer: Value =
                reply.json().with_context(|| format!("the reply of {} is not GitHub's", reply.url))?;
            let found = answer
                .as_array()
                .or(answer["items"].as_array())
                .map_or(std::slice::from_ref(&answer), Vec::as_slice);
            // GitHub lists pull requests among the issues.
            items.extend(
                found
                    .iter()
                    .filter(|found| self.action != Action::ListIssues || found.get("pull_request").is_none())
                    .map(item),
            );
            total = answer["total_count"].as_u64();
            // A search that GitHub gave up on.
            is_partial |= answer["incomplete_results"] == true;
            has_more = reply
                .headers
                .get(header::LINK)
                .is_some_and(|link| link.to_str().is_ok_and(|link| link.contains("rel=\"next\"")));
            if !has_more || items.len() >= max {
                break;
            }
        }
        let truncated = is_partial || has_more || items.len() > max;
        items.truncate(max);
        Ok(Output {
            success: true,
            action: self.action,
            total_count: total.unwrap_or(items.len() as u64),
            items,
            truncated,
        })
    }
}
