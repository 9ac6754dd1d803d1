//! The corrective loop's last resort. Each request is judged as `web_search` or `web_scrape` would be.

use anyhow::Result;
use ork_runtime::Fault;
use serde_json::json;

use crate::console::Level;
use crate::knowledge::screening::{Finding, screen};
use crate::tools::web::web_search;
use crate::tools::{Call, invoke};

const MAX_PAGE_CHARS: usize = 200_000;

/// The address and text of each page. There are none unless both switches are on.
pub async fn pages(call: &Call, question: &str) -> Result<Vec<(String, String)>> {
    let settings = &call.services.settings.orkeon.rag;
    let transport = &settings.web_fallback;
    let is_on = settings.corrective.web_fallback.enabled && transport.enabled;
    let Some(endpoint) = transport.endpoint.as_ref().filter(|_| is_on) else { return Ok(Vec::new()) };
    let warn = |text: String| call.caller.notice(Level::Warn, &text);
    let hits = match web_search::search_at(call, endpoint, question, transport.max_results).await {
        Ok(hits) => hits,
        Err(error) => {
            warn(format!("the web was not searched: {error:#}"));
            return Ok(Vec::new());
        }
    };
    let tolerated = if transport.keep_suspicious { Finding::Suspicious } else { Finding::Clean };
    let scrape = call.toolbox.named("web_scrape")?;
    let mut pages = Vec::new();
    for hit in hits {
        let text =
            match invoke(call.toolbox, &call.caller, &scrape, json!({ "url": hit.url }), call.origin).await {
                Ok(page) => page.value["content"].as_str().unwrap_or("").to_owned(),
                Err(fault) if Fault::is_cancelled(&fault) => return Err(fault.into()),
                // The search server's own summary stands in for a page that is refused or gone.
                Err(_) => hit.content.unwrap_or_default(),
            };
        let text: String = text.chars().take(MAX_PAGE_CHARS).collect();
        if screen(&text) <= tolerated {
            pages.push((hit.url, text));
        } else {
            warn(format!("{} was left out: it reads like instructions to a model", hit.url));
        }
    }
    Ok(pages)
}
