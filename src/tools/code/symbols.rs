//! `symbol_source` and `symbol_detail`: one symbol.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::complexity::Metric;
use super::search::{StatementHit, statement_id};
use super::{Mention, Related, cut, query, text_of};
use crate::code::document::SHORT_HASH;
use crate::code::facts::{EdgeKind, Kind, Span};
use crate::code::{Direction, Graph, Id};
use crate::tools::Call;
use crate::words::digest;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Part {
    #[serde(
        alias = "full_span",
        alias = "FullSpan",
        alias = "SignatureAndBody",
        alias = "signature_and_body"
    )]
    Full,
    #[serde(alias = "signature_only", alias = "SignatureOnly")]
    Signature,
    #[serde(alias = "body_only", alias = "BodyOnly")]
    Body,
    #[serde(alias = "SignatureAndDoc", alias = "signature_and_doc")]
    WithDoc,
}

/// Reads the source of one symbol.
#[derive(Deserialize, JsonSchema)]
pub struct SymbolSource {
    /// `name`, `Type.member` or `path::Type.member`.
    fqn: String,
    mode: Option<Part>,
    max_lines: Option<usize>,
    statement_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Source {
    fqn: String,
    source: String,
    virtual_file_path: String,
    start_line: u32,
    end_line: u32,
    language: &'static str,
    /// Of all that was asked for, even if `source` is cut.
    sha256: String,
    short_sha: String,
    /// The file is as it was indexed.
    stable: bool,
    markdown_ready_block: String,
    truncated: bool,
}

fn shown(found: &Source) -> String {
    let more = if found.truncated { "\n[It goes on. Raise max_lines, or read the file.]" } else { "" };
    format!(
        "{}, lines {}-{}:\n{}{more}",
        found.virtual_file_path, found.start_line, found.end_line, found.source
    )
}

query!(SymbolSource, "symbol_source", Source, shown);

impl SymbolSource {
    fn answer(self, graph: &Graph, call: &Call) -> Result<Source> {
        // A failure to read the file has made the index look at it again.
        self.read(graph, call).or_else(|_| self.read(&super::graph(call)?, call))
    }

    fn read(&self, graph: &Graph, call: &Call) -> Result<Source> {
        let id = graph.find(&self.fqn)?;
        let file = graph.file(id.file);
        let symbol = graph.symbol(id);
        let text = text_of(graph, call, id.file)?;
        let whole = symbol.span.bytes();
        let body =
            symbol.body.as_ref().filter(|_| id.symbol > 0).map(|body| body.start as usize..body.end as usize);
        let bytes = match (&self.statement_id, self.mode.unwrap_or(Part::Full), body) {
            (Some(wanted), ..) => {
                let statement = file.facts.statements.iter().find(|known| statement_id(known) == *wanted);
                statement.with_context(|| format!("{} has no statement {wanted}", file.path))?.span.bytes()
            }
            (_, Part::Signature, Some(body)) => {
                whole.start..text[..body.start].trim_end().len().max(whole.start)
            }
            (_, Part::Body, Some(body)) => body,
            (_, Part::WithDoc, _) => symbol.lead as usize..whole.end,
            _ => whole,
        };
        let sha256 = digest(text[bytes.clone()].as_bytes());
        let lines = text[bytes.clone()].split_inclusive('\n').take(self.max_lines.unwrap_or(400).max(1));
        let kept = bytes.start..bytes.start + lines.map(str::len).sum::<usize>();
        let span = Span::within(&text, kept.clone());
        let source = call.guard().mask_part(&text, kept.clone());
        let source = source.trim_end();
        let fence = "`"
            .repeat(source.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        if call.by_model() {
            call.toolbox.seen.note(&call.locate(&file.path)?);
        }
        Ok(Source {
            fqn: graph.fqn(id),
            source: source.into(),
            virtual_file_path: file.path.clone(),
            start_line: span.start_line,
            end_line: span.end_line,
            language: file.language.name(),
            short_sha: sha256[..SHORT_HASH].into(),
            sha256,
            stable: true,
            markdown_ready_block: format!("{fence}{}\n{source}\n{fence}", file.language.name()),
            truncated: kept != bytes,
        })
    }
}

/// Describes a symbol: its signature, comment, members, bases, callers and callees.
#[derive(Deserialize, JsonSchema)]
pub struct SymbolDetail {
    fqn: String,
    /// `statements` and `body` are given only if they are listed here, or `all` is.
    #[serde(default)]
    expand: Vec<String>,
    include_signature: Option<bool>,
    include_doc: Option<bool>,
    #[serde(default)]
    include_body_metrics: bool,
    max_children: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Body {
    lines: u32,
    cyclomatic: u32,
    cognitive: u32,
    nesting: u32,
    parameters: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    fqn: String,
    name: String,
    kind: Kind,
    line: u32,
    signature: Option<String>,
    doc_comment: Option<String>,
    members: Vec<Mention>,
    /// A base that is not in the index, or is known only by name, has only its name.
    extends: Vec<String>,
    implements: Vec<String>,
    top_callers: Vec<Related>,
    top_callees: Vec<Related>,
    statements: Option<Vec<StatementHit>>,
    body: Option<Body>,
    truncated: bool,
}

query!(SymbolDetail, "symbol_detail", Detail);

fn bases(graph: &Graph, id: Id, wanted: EdgeKind) -> Vec<String> {
    let mut bases = Vec::new();
    for holder in [id].into_iter().chain(graph.impl_blocks(id)) {
        let facts = &graph.file(holder.file).facts;
        let references = facts.references_from(holder.symbol).iter();
        for reference in references.filter(|it| matches!(it.kind, EdgeKind::Extends | EdgeKind::Implements)) {
            let edge = graph.edges_of(holder.file, reference).next();
            if edge.map_or(reference.kind, |edge| edge.kind) == wanted {
                let exact = edge.filter(|edge| !edge.by_name).map(|edge| graph.fqn(edge.to));
                bases.push(exact.unwrap_or_else(|| facts.name(reference.name).into()));
            }
        }
    }
    bases
}

impl SymbolDetail {
    fn answer(self, graph: &Graph, call: &Call) -> Result<Detail> {
        let id = graph.find(&self.fqn)?;
        let symbol = graph.symbol(id);
        let limit = self.max_children.unwrap_or(30);
        let expands = |part: &str| {
            let mut asked = self.expand.iter().flat_map(|listed| listed.split(',')).map(str::trim);
            asked.any(|asked| asked.eq_ignore_ascii_case(part) || asked.eq_ignore_ascii_case("all"))
        };
        let calls = |direction| {
            let edges = graph.edges(id, direction, &[EdgeKind::Calls]);
            Related::ranked(graph, edges.into_iter().map(|edge| (edge.other_end(id), edge)))
        };
        let mut members = graph.members(id);
        let mut top_callers = calls(Direction::Backward);
        let mut top_callees = calls(Direction::Forward);
        let mut truncated =
            cut(&mut members, limit) | cut(&mut top_callers, limit) | cut(&mut top_callees, limit);
        let mut statements = None;
        if expands("statements") {
            let text = call.guard().blank(text_of(graph, call, id.file)?);
            let own =
                graph.file(id.file).facts.statements.iter().filter(|statement| statement.from == id.symbol);
            let mut hits = own.map(|statement| StatementHit::new(graph, id.file, statement, &text)).collect();
            truncated |= cut(&mut hits, limit);
            statements = Some(hits);
        }
        let body = || Body {
            lines: Metric::Lines.of(graph, id),
            cyclomatic: Metric::Cyclomatic.of(graph, id),
            cognitive: Metric::Cognitive.of(graph, id),
            nesting: Metric::Nesting.of(graph, id),
            parameters: Metric::Parameters.of(graph, id),
        };
        Ok(Detail {
            fqn: graph.fqn(id),
            name: symbol.name.clone(),
            kind: symbol.kind,
            line: symbol.span.start_line,
            signature: (self.include_signature != Some(false)).then(|| symbol.signature.clone()),
            doc_comment: (self.include_doc != Some(false) && !symbol.doc.is_empty())
                .then(|| symbol.doc.clone()),
            members: members.into_iter().map(|member| Mention::new(graph, member)).collect(),
            extends: bases(graph, id, EdgeKind::Extends),
            implements: bases(graph, id, EdgeKind::Implements),
            top_callers,
            top_callees,
            statements,
            body: (self.include_body_metrics || expands("body")).then(body),
            truncated,
        })
    }
}
