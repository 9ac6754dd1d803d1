use anyhow::{Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::{self, selector};
use super::{MAX_BODY_BYTES, Outgoing, parse_url};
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

fn text_of(element: scraper::ElementRef) -> String {
    let text: String = element.text().collect();
    text.split_whitespace().flat_map(|word| [" ", word]).skip(1).collect()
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
            let html = page::parse(&page.text())?;
            let wanted = selector(&self.css_selector)?;
            let describe = |(index, element): (usize, scraper::ElementRef)| Element {
                index,
                text: text_of(element),
                html: self.include_html.then(|| element.html()),
                attributes: self
                    .extract_attributes
                    .iter()
                    .filter_map(|name| Some((name.clone(), element.attr(name)?.into())))
                    .collect(),
            };
            let mut elements = Vec::new();
            let mut bytes = 0;
            for element in
                html.select(&wanted).take(self.max_elements.unwrap_or(100)).enumerate().map(describe)
            {
                // Each holds the text of all inside it.
                let texts =
                    [&element.text].into_iter().chain(&element.html).chain(element.attributes.values());
                bytes += texts.map(String::len).sum::<usize>();
                ensure!(
                    bytes <= 2 * MAX_BODY_BYTES,
                    "the elements hold more than {} MiB; select fewer",
                    MAX_BODY_BYTES >> 19
                );
                elements.push(element);
            }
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
