use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Outgoing, parse_url, selector};
use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

/// Fetches the elements of a web page that a CSS selector matches.
#[derive(Deserialize, JsonSchema)]
pub struct ScrapeElement {
    url: String,
    css_selector: String,
    max_elements: Option<usize>,
    #[serde(default)]
    include_html: bool,
    /// The names of the attributes to return.
    #[serde(default)]
    extract_attributes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    url: String,
    css_selector: String,
    elements: Vec<Element>,
    element_count: usize,
    returned_count: usize,
}

#[derive(Serialize, JsonSchema)]
struct Element {
    index: usize,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<String>,
    attributes: IndexMap<String, String>,
}

impl Tool for ScrapeElement {
    const NAME: &'static str = "scrape_element";
    const MAIN: Main = Main::Url;
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        selector(&self.css_selector)?;
        Ok(vec![Outgoing::get(parse_url(&self.url)?).effect(false)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let page = Outgoing::get(parse_url(&self.url)?).send(call).await?.successful()?;
        let select = move |_: &Call| {
            let html = scraper::Html::parse_document(&page.text());
            let wanted = selector(&self.css_selector)?;
            let describe = |(index, element): (usize, scraper::ElementRef)| Element {
                index,
                text: element.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" "),
                html: self.include_html.then(|| element.html()),
                attributes: self
                    .extract_attributes
                    .iter()
                    .filter_map(|name| Some((name.clone(), element.attr(name)?.into())))
                    .collect(),
            };
            let elements: Vec<_> = html
                .select(&wanted)
                .take(self.max_elements.unwrap_or(100))
                .enumerate()
                .map(describe)
                .collect();
            let element_count = html.select(&wanted).count();
            let returned_count = elements.len();
            Ok(Output {
                url: page.url.to_string(),
                css_selector: self.css_selector,
                elements,
                element_count,
                returned_count,
            })
        };
        call.work(u64::MAX, select).await
    }
}
