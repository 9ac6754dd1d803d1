//! Reads the protocol's content blocks as text and pictures.

use serde_json::Value;

use crate::llm::Image;

/// What providers take.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// What is not text is named, never spelled out in base64.
pub fn text<'a>(blocks: impl IntoIterator<Item = &'a Value>) -> String {
    let line = |block: &Value| {
        let block = block.get("resource").unwrap_or(block);
        let about = || {
            let facts = ["type", "name", "uri", "mimeType"].map(|key| block[key].as_str());
            format!("[{}]", facts.into_iter().flatten().collect::<Vec<_>>().join(" "))
        };
        block["text"].as_str().map_or_else(about, String::from)
    };
    blocks.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn images(blocks: &[Value]) -> Vec<Image> {
    let image = |block: &Value| {
        let block = block.get("resource").unwrap_or(block);
        let media_type = block["mimeType"].as_str().filter(|kind| PICTURES.contains(kind))?;
        let data = block["data"].as_str().or(block["blob"].as_str())?;
        Some(Image { media_type: media_type.into(), data: data.into() })
    };
    blocks.iter().filter_map(image).collect()
}
