use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Incoming, Outgoing, parse_url, selector};
use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

/// The converter recurses, so it gets no page that is nested deeper.
const MAX_DEPTH: usize = 400;

/// Fetches a web page as Markdown.
#[derive(Deserialize, JsonSchema)]
pub struct WebScrape {
    url: String,
    /// Only the elements that this CSS selector matches.
    selector: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    url: String,
    title: String,
    content: String,
    content_length: usize,
    selector_matched: Option<bool>,
}

impl Tool for WebScrape {
    const NAME: &'static str = "web_scrape";
    const MAIN: Main = Main::Url;
    const CUT: usize = 20_000;
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Outgoing::get(parse_url(&self.url)?).effect(false)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let page = Outgoing::get(parse_url(&self.url)?).send(call).await?.successful()?;
        call.work(u64::MAX, move |_| self.convert(&page)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        Some(format!("{} ({})\n\n{}", output.title, output.url, output.content))
    }
}

impl WebScrape {
    fn convert(&self, page: &Incoming) -> Result<Output> {
        let mut content = page.text();
        let mut title = String::new();
        let mut selector_matched = None;
        ensure!(!content.contains('\0'), "{} is not text ({})", page.url, page.content_type());
        if page.content_type().contains("html") || page.content_type().is_empty() {
            let html = scraper::Html::parse_document(&content);
            ensure!(
                html.tree.nodes().all(|node| node.ancestors().nth(MAX_DEPTH).is_none()),
                "the page is nested more than {MAX_DEPTH} deep"
            );
            title = html
                .select(&selector("title")?)
                .flat_map(|title| title.text())
                .take(1)
                .collect::<String>()
                .trim()
                .into();
            if let Some(wanted) = self.selector.as_deref().filter(|wanted| !wanted.is_empty()) {
                content = html
                    .select(&selector(wanted)?)
                    .map(|element| format!("<div>{}</div>", element.html()))
                    .collect();
                selector_matched = Some(!content.is_empty());
            }
            content = htmd::HtmlToMarkdown::builder()
                .skip_tags(vec!["head", "script", "style", "noscript", "svg", "template"])
                .build()
                .convert(&content)?;
        }
        Ok(Output {
            url: page.url.to_string(),
            title,
            content_length: content.chars().count(),
            content,
            selector_matched,
        })
    }
}
