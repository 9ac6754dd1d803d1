use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::Outgoing;
use crate::gate::Effect;
use crate::settings::HttpUrl;
use crate::tools::{Call, Main, Tool};

/// Searches the web.
#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    query: String,
    max_results: Option<usize>,
    /// In place of the settings' own.
    #[serde(skip)]
    endpoint: Option<HttpUrl>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    results: Vec<Hit>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    title: String,
    pub url: String,
    pub content: Option<String>,
}

/// A search that another tool makes on a server of its own. The gate judges it as this tool's.
pub async fn search_at(call: &Call, endpoint: &HttpUrl, query: &str, max: usize) -> Result<Vec<Hit>> {
    let search = WebSearch { query: query.into(), max_results: Some(max), endpoint: Some(endpoint.clone()) };
    let input = serde_json::json!({ "query": query }).into();
    let call = Call { tool: call.toolbox.named(WebSearch::NAME)?, input, ..call.clone() };
    for effect in search.effects(&call)? {
        call.authorise(effect, query.into()).await?;
    }
    Ok(search.run(&call).await?.results)
}

impl WebSearch {
    fn request(&self, call: &Call) -> Result<Outgoing> {
        let endpoint = call.services.settings.orkeon.tools.web_search.endpoint.as_ref();
        let endpoint =
            self.endpoint.as_ref().or(endpoint).context(
                "no search server is set; give a SearxNG address as Orkeon:Tools:WebSearch:Endpoint",
            )?;
        let address = endpoint.with(if endpoint.0.path().ends_with("/search") { "" } else { "/search" });
        Ok(Outgoing::get(Url::parse_with_params(&address, [("q", self.query.as_str()), ("format", "json")])?))
    }
}

impl Tool for WebSearch {
    const NAME: &'static str = "web_search";
    const MAIN: Main = Main::Text("query");
    const CUT: usize = 12_000;
    type Output = Output;

    /// The user chose this server, so its being private is no cause for a question.
    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Net { url: self.request(call)?.url, changes: false, private: false }])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let reply = self.request(call)?.send(call).await?;
        ensure!(
            reply.status != 403,
            "the search server answered 403; SearxNG needs `json` among its search formats"
        );
        let foreign = "the search server's reply is not SearxNG's";
        let answer: Value = reply.successful()?.json().context(foreign)?;
        let found = answer["results"].as_array().context(foreign)?;
        let failed = &answer["unresponsive_engines"];
        ensure!(
            !found.is_empty() || failed.get(0).is_none(),
            "nothing was found, and some search engines failed: {}",
            crate::words::brief(&failed.to_string(), 300)
        );
        // Not every kind of result has an address or a title.
        let hit = |found: &Value| {
            let text = |key: &str| found[key].as_str().map(String::from);
            Some(Hit {
                title: text("title").unwrap_or_default(),
                url: text("url")?,
                content: text("content"),
            })
        };
        Ok(Output { results: found.iter().filter_map(hit).take(self.max_results.unwrap_or(10)).collect() })
    }
}
