//! The tools that read and edit one declaration of a file. They parse the file afresh, and need no index.

use std::cell::LazyCell;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edit_batch::{self, Edit, NodeEdited};
use crate::code::document::{Document, Position};
use crate::code::ensure::{Op, Wanted};
use crate::code::facts::{Kind, Span};
use crate::code::source;
use crate::console::Detail;
use crate::gate::{Access, Effect};
use crate::privacy::CREDENTIALS;
use crate::privacy::masks::{self, Originals};
use crate::tools::{Call, Main, Tool};

const MAX_MEMBERS: usize = 5000;

/// `screen` has the text before it is parsed.
fn open(call: &Call, screen: impl FnOnce(String) -> String) -> Result<Document> {
    let file = call.file(0)?;
    // For the usual words about a missing file or a folder.
    file.open()?;
    let text = source::bytes(file)
        .and_then(source::decode)
        .with_context(|| format!("cannot parse {}", file.asked))?;
    Document::new(&file.shown, screen(text))
}

/// For a selector from `node_outline`, or from the index.
pub(super) fn real_selector(call: &Call, document: &Document, selector: &str) -> Result<String> {
    document.unblanked(selector, [call.guard(), CREDENTIALS])
}

/// Lists a file's declarations, or its headings, with their lines.
#[derive(Deserialize, JsonSchema)]
pub struct NodeOutline {
    path: String,
}

#[derive(Serialize, JsonSchema)]
struct Member {
    selector: String,
    kind: Kind,
    signature: String,
    #[serde(flatten)]
    range: Span,
}

#[derive(Serialize, JsonSchema)]
pub struct Outline {
    path: String,
    members: Vec<Member>,
    has_errors: bool,
    truncated: bool,
}

impl Tool for NodeOutline {
    const NAME: &'static str = "node_outline";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = super::CUT;
    type Output = Outline;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Outline> {
        // A signature is cut short, which would leave a part of a secret.
        let read = |call: &Call| open(call, |text| call.guard().blank(text));
        let Document { path, facts, .. } = call.work(u64::MAX, read).await?;
        let member = |symbol: &crate::code::facts::Symbol| Member {
            selector: symbol.selector(),
            kind: symbol.kind,
            signature: symbol.signature.clone(),
            range: symbol.span,
        };
        let mut members = facts.symbols[1..].iter().map(member).collect();
        let truncated = super::cut(&mut members, MAX_MEMBERS);
        Ok(Outline { path, members, has_errors: !facts.errors.is_empty(), truncated })
    }

    fn for_model(outline: &Outline) -> Option<String> {
        let line = |Member { selector, signature, range, .. }: &Member| {
            format!("{}-{} {selector}: {signature}\n", range.start_line, range.end_line)
        };
        Some(if outline.members.is_empty() {
            "It declares nothing.".into()
        } else {
            outline.members.iter().map(line).collect()
        })
    }
}

/// Reads one declaration or section, with the hash that node_replace needs.
#[derive(Deserialize, JsonSchema)]
pub struct NodeRead {
    path: String,
    /// `Type.member`, `Type.member(int)`, `Section/Sub` or `@ts:kind[0]/kind`.
    selector: String,
}

#[derive(Serialize, JsonSchema)]
pub struct NodeText {
    text: String,
    sha256: String,
    kind: String,
    path: String,
    selector: String,
    #[serde(flatten)]
    range: Span,
}

impl Tool for NodeRead {
    const NAME: &'static str = "node_read";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = super::CUT * 2;
    type Output = NodeText;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<NodeText> {
        let read = move |call: &Call| {
            if call.by_model() {
                call.toolbox.seen.note(call.file(0)?);
            }
            let document = open(call, |text| text)?;
            // Only an edit has its masks turned back before it runs.
            let originals = LazyCell::new(|| Originals::of(&document.text));
            let asked = masks::replace(&self.selector, |mask| {
                originals.get(mask).map(String::from).context("the selector has a mask from another file")
            })?;
            let real = real_selector(call, &document, &asked)?;
            let node = document.select(&real)?;
            // A heading may be cut short, which would leave a part of a secret.
            let has_hidden = real != self.selector || !call.guard().find(node.selector.as_bytes()).is_empty();
            Ok(NodeText {
                text: call.guard().mask_part(&document.text, node.span.bytes()),
                sha256: document.hash(node.span),
                kind: node.kind,
                path: document.path.clone(),
                selector: if has_hidden { self.selector } else { node.selector },
                range: node.span,
            })
        };
        call.work(u64::MAX, read).await
    }
}

/// Replaces a declaration or section, if it is still as it was read.
#[derive(Deserialize, JsonSchema)]
pub struct NodeReplace {
    path: String,
    selector: String,
    /// The sha256 that node_read gave.
    expected_hash: String,
    text: String,
}

/// Adds text before or after a declaration or section, or at the end of its body.
#[derive(Deserialize, JsonSchema)]
pub struct NodeInsert {
    path: String,
    selector: String,
    position: Position,
    text: String,
}

/// Adds an import, member or section unless it is there, or replaces a Mermaid block.
#[derive(Deserialize, JsonSchema)]
pub struct NodeEnsure {
    path: String,
    op: Op,
    #[serde(flatten)]
    wanted: Wanted,
}

/// Implements `Tool` for an input that is one edit of a batch.
macro_rules! one_edit {
    ($input:ty, $name:literal, $edit:expr) => {
        impl Tool for $input {
            const NAME: &'static str = $name;
            const ACCESS: Access = Access::Edit;
            const MAIN: Main = Main::Path("path");
            type Output = NodeEdited;

            fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
                Ok(vec![Effect::Write(call.locate(&self.path)?)])
            }

            fn preview(&self, call: &Call) -> Result<Option<Detail>> {
                edit_batch::preview(call, &[$edit(self)])
            }

            async fn run(self, call: &Call) -> Result<NodeEdited> {
                edit_batch::make_one::<Self>(call, $edit(&self)).await
            }
        }
    };
}

one_edit!(NodeReplace, "node_replace", |input: &NodeReplace| Edit::Replace {
    selector: input.selector.clone(),
    expected_hash: input.expected_hash.clone(),
    text: input.text.clone(),
});

one_edit!(NodeInsert, "node_insert", |input: &NodeInsert| Edit::Insert {
    selector: input.selector.clone(),
    position: input.position,
    text: input.text.clone(),
});

one_edit!(NodeEnsure, "node_ensure", |input: &NodeEnsure| Edit::Ensure(input.op, input.wanted.clone()));
