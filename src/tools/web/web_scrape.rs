use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::{self, selector};
use super::{Incoming, Outgoing, parse_url};
use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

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
        if page.is_html() {
            let html = page::parse(&content)?;
            page::check_markdown_size(&html)?;
            title = html
                .select(&selector("title")?)
                .flat_map(|title| title.text())
                .take(1)
                .collect::<String>()
                .trim()
                .into();
            if let Some(wanted) = self.selector.as_deref().filter(|wanted| !wanted.is_empty()) {
                let mut taken = std::collections::HashSet::new();
                content = html
                    .select(&selector(wanted)?)
                    .filter(|element| {
                        // An element inside another match is there already.
                        !element.ancestors().any(|outer| taken.contains(&outer.id()))
                            && taken.insert(element.id())
                    })
                    .map(|element| format!("<div>{}</div>", element.html()))
                    .collect();
                selector_matched = Some(!content.is_empty());
            }
            drop(html);
            // One long cell would otherwise pad all the others of its column.
            content = htmd::HtmlToMarkdown::builder()
                .options(htmd::options::Options { pad_table_cells: false, ..Default::default() })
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
