use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::Effect;
use crate::llm::Image;
use crate::mounts::Located;
use crate::tools::{Call, Main, Tool};

/// The most that a script gets in one call.
const MAX_BYTES: usize = 64 << 20;

/// Reads a text file or an image.
#[derive(Deserialize, JsonSchema)]
pub struct FileRead {
    path: String,
    /// First line, from 1.
    offset: Option<u64>,
    /// How many lines.
    limit: Option<u64>,
    /// Bytes to skip in the first line.
    skip: Option<u64>,
    /// The most characters to return.
    max_length: Option<usize>,
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    content: String,
    /// The length limit cut it short.
    truncated: bool,
    has_more: bool,
    start_line: u64,
    end_line: u64,
    served_from_cache: bool,
    file_info: FileInfo,
    #[serde(skip)]
    next: String,
}

#[derive(Serialize, JsonSchema)]
pub struct FileInfo {
    size: u64,
    extension: String,
    last_modified: String,
    created: String,
    full_path: String,
}

impl FileInfo {
    pub fn of(file: &Located) -> Result<Self> {
        let found = file.real.metadata()?;
        let time = |time| jiff::Timestamp::try_from(time).unwrap_or_default().to_string();
        let extension =
            file.real.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        let last_modified = time(found.modified()?);
        let created = time(found.created().or(found.modified())?);
        Ok(Self { size: found.len(), extension, last_modified, created, full_path: file.shown.clone() })
    }

    pub fn once_it_holds(self, bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, last_modified: jiff::Timestamp::now().to_string(), ..self }
    }
}

impl Tool for FileRead {
    const NAME: &'static str = "file_read";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 32_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(super::size_of(call.file(0)?), move |call| self.read(call)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        Some(match (&output.content, output.has_more) {
            (content, true) => format!(
                "{content}\n[Lines {}-{}. Read again with {} for more.]",
                output.start_line, output.end_line, output.next
            ),
            (content, _) if content.is_empty() => format!(
                "[No text from line {}; the file has {} bytes.]",
                output.start_line, output.file_info.size
            ),
            (content, _) => content.clone(),
        })
    }
}

impl FileRead {
    fn read(self, call: &Call) -> Result<Output> {
        let file = call.file(0)?;
        let mut decoding = encoding_rs_io::DecodeReaderBytesBuilder::new();
        let named = self.encoding.as_deref().map(|label| super::encoding(Some(label))).transpose()?;
        let decoded = decoding.encoding(named).utf8_passthru(true).strip_bom(true).build(file.open()?);
        let mut reader = BufReader::new(call.guard().reader(decoded));
        if call.by_model() {
            call.toolbox.seen.note(file);
        }
        let start_line = self.offset.unwrap_or(1).max(1);
        let file_info = FileInfo::of(file)?;
        let mut output = Output {
            content: String::new(),
            truncated: false,
            has_more: false,
            start_line,
            end_line: start_line - 1,
            served_from_cache: false,
            file_info,
            next: String::new(),
        };
        let mut head = Vec::new();
        file.open()?.take(8192).read_to_end(&mut head)?;
        if let Some(format) = image_format(&head).filter(|_| call.by_model()) {
            output.content = attach_image(call, file, format)?;
            return Ok(output);
        }
        let is_wide = named.is_some() || encoding_rs::Encoding::for_bom(&head).is_some();
        ensure!(
            is_wide || memchr::memchr(0, &head).is_none(),
            "{} is a binary file of {} bytes",
            file.asked,
            output.file_info.size
        );
        for _ in 1..start_line {
            if reader.skip_until(b'\n')? == 0 || call.caller.has_ended() {
                break;
            }
        }
        let skip = std::io::copy(&mut reader.by_ref().take(self.skip.unwrap_or(0)), &mut std::io::sink())?;
        let for_model =
            call.by_model().then(|| call.tool.cut(&call.services.settings).saturating_sub(100).max(100));
        let max_chars = self.max_length.into_iter().chain(for_model).min();
        let max_bytes = max_chars.map_or(MAX_BYTES, |chars| chars.saturating_mul(4).min(MAX_BYTES));
        let mut bytes = Vec::new();
        let mut bounded = reader.by_ref().take(max_bytes as u64 + 1);
        for _ in 0..self.limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX) {
            if bounded.read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
        }
        if bytes.len() > MAX_BYTES {
            bail!(
                "{} is larger than {} MiB; read it in parts, with offset and limit",
                file.asked,
                MAX_BYTES >> 20
            );
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some((mut end, _)) = max_chars.and_then(|chars| text.char_indices().nth(chars)) {
            // The model goes on from a whole line where it can.
            end =
                text[..end].rfind('\n').filter(|_| for_model == max_chars).map_or(end, |newline| newline + 1);
            text.truncate(end);
            output.truncated = true;
        }
        output.has_more = output.truncated || !reader.fill_buf()?.is_empty();
        output.end_line += text.lines().count() as u64;
        output.next = match text.ends_with('\n') {
            true => format!("offset {}", output.end_line + 1),
            false => format!("offset {start_line} and skip {}", skip + text.len() as u64),
        };
        Ok(Output { content: text, ..output })
    }
}

fn image_format(head: &[u8]) -> Option<&'static str> {
    let signs: [(&[u8], _); 4] =
        [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF87a", "gif"), (b"GIF89a", "gif")];
    let is_webp = head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WEBP");
    signs
        .iter()
        .find(|(sign, _)| head.starts_with(sign))
        .map(|(_, format)| *format)
        .or(is_webp.then_some("webp"))
}

fn attach_image(call: &Call, file: &Located, format: &str) -> Result<String> {
    let limits = &call.services.settings.orkeon.multi_modal;
    let size = super::size_of(file);
    let is_listed = limits
        .supported_image_formats
        .iter()
        .any(|listed| listed.to_lowercase().replace("jpg", "jpeg").ends_with(format));
    ensure!(
        limits.enabled && is_listed,
        "{} is a {format} image, which Orkeon:MultiModal does not allow",
        file.asked
    );
    ensure!(
        size <= limits.max_image_size_bytes,
        "{} has {size} bytes, more than Orkeon:MultiModal:MaxImageSizeBytes",
        file.asked
    );
    call.extras
        .lock()
        .images
        .push(Image { media_type: format!("image/{format}"), data: BASE64_STANDARD.encode(file.read()?) });
    Ok(format!("[The image {} is attached.]", file.shown))
}
