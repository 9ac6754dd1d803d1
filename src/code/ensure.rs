//! Edits that can be made twice: the second time, they find their work done.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{Document, Node, Position};
use super::facts::{Import, Kind, Span, Symbol};
use super::line_ends::{with_feeds, with_line_ends};
use super::{Language, markdown};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    EnsureUsing,
    EnsureImport,
    EnsureField,
    EnsureMember,
    EnsureSection,
    InsertUnderHeading,
    ReplaceMermaid,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Wanted {
    /// Of the import, member or section.
    pub name: Option<String>,
    /// Where an import comes from.
    pub module: Option<String>,
    /// The type or section to work in.
    pub selector: Option<String>,
    pub text: Option<String>,
    /// Of a new heading.
    pub level: Option<usize>,
    /// Which Mermaid block, from 0.
    pub index: Option<usize>,
}

/// Whether anything changed, and where the thing now is.
pub type Ensured = (bool, Span);

pub fn needed<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str> {
    value
        .as_deref()
        .filter(|value| !value.trim().is_empty())
        .with_context(|| format!("this edit needs {name}"))
}

impl Document {
    pub fn ensure(&mut self, op: Op, wanted: &Wanted) -> Result<Ensured> {
        let is_for_markdown = matches!(op, Op::EnsureSection | Op::InsertUnderHeading | Op::ReplaceMermaid);
        ensure!(
            is_for_markdown == (self.language == Language::Markdown),
            "this edit is for {}, which {} is not",
            if is_for_markdown { "Markdown" } else { "code" },
            self.path
        );
        match op {
            Op::EnsureUsing | Op::EnsureImport => self.ensure_import(wanted),
            Op::EnsureField | Op::EnsureMember => self.ensure_member(wanted),
            Op::EnsureSection => self.ensure_section(wanted),
            Op::InsertUnderHeading => self.insert_under_heading(wanted),
            Op::ReplaceMermaid => self.replace_mermaid(wanted),
        }
    }

    fn import_statement(&self, wanted: &Wanted) -> Result<String> {
        if let Ok(text) = needed(&wanted.text, "text") {
            return Ok(text.trim().into());
        }
        let parts: Vec<_> =
            [&wanted.module, &wanted.name].iter().filter_map(|part| needed(part, "").ok()).collect();
        let quoted = |module: &str| serde_json::Value::from(module).to_string();
        Ok(match (self.language, &parts[..]) {
            (_, []) => bail!("this edit needs name or module"),
            (Language::Rust, _) => format!("use {};", parts.join("::")),
            (Language::Java, _) => format!("import {};", parts.join(".")),
            (Language::CSharp, [namespace, ..]) => format!("using {namespace};"),
            (Language::Python, [module]) => format!("import {module}"),
            (Language::Python, [module, name, ..]) => format!("from {module} import {name}"),
            (Language::Go, [module, name]) if module.rsplit('/').next() != Some(name) => {
                format!("import {name} {}", quoted(module))
            }
            (Language::Go, [module, ..]) => format!("import {}", quoted(module)),
            (_, [module]) => format!("import {};", quoted(module)),
            (_, [module, name, ..]) => format!("import {{ {name} }} from {};", quoted(module)),
        })
    }

    /// The end of what must stay above the imports: a package clause, a `#!` line, a docstring.
    fn preamble_end(&self) -> Result<Option<usize>> {
        let tree = self.language.parse(&self.text)?;
        let mut end = None;
        for node in tree.root_node().named_children(&mut tree.walk()) {
            let text = self.text[node.byte_range()].trim_end();
            let is_preamble = node.kind().starts_with("package_")
                || ["#!", "//!", "/*!", "# -*-", "\"", "'"].iter().any(|start| text.starts_with(start));
            match is_preamble {
                true => end = Some(node.start_byte() + text.len()),
                false if node.is_extra() => {}
                false => break,
            }
        }
        Ok(end)
    }

    fn ensure_import(&mut self, wanted: &Wanted) -> Result<Ensured> {
        let statement = self.import_statement(wanted)?;
        let mut asked = Self::new(&self.path, format!("{statement}\n"))?.facts;
        asked.imports.retain(|import| import.line > 0);
        ensure!(asked.errors.is_empty() && !asked.imports.is_empty(), "`{statement}` is not an import");
        let line_of = |import: &Import| {
            let end = import.end_byte as usize;
            self.line_start(end)..self.line_end(end)
        };
        // Its line numbers tell the lines apart, however they end.
        let fed = Self::new(&self.path, with_feeds(&self.text).into())?;
        let present: Vec<_> =
            fed.facts.imports.iter().filter(|import| import.line > 0 && import.from == 0).collect();
        let covering = |new: &Import| {
            let is_same =
                |old: &Import| old.alias == new.alias && (old.name == new.name || old.name == "default");
            let takes_nothing = new.name.is_empty() && new.alias.is_empty();
            present.iter().find(|old| old.module == new.module && (takes_nothing || is_same(old)))
        };
        if let Some(found) = asked.imports.iter().map(covering).collect::<Option<Vec<_>>>() {
            return Ok((false, Span::within(&self.text, line_of(found[0]))));
        }
        let lines: Vec<_> = fed.text.trim_start_matches('\u{feff}').lines().collect();
        let is_statement = |import: &&&Import| {
            let line = lines.get(import.line as usize - 1).unwrap_or(&"");
            self.language == Language::Go
                || ["import", "use ", "using ", "from "].iter().any(|word| line.starts_with(word))
        };
        let span = match present.iter().rfind(is_statement).map(|last| line_of(last)) {
            Some(line) => {
                let indent = self.indent_at(line.start).to_owned();
                let in_group = self.language == Language::Go && !indent.is_empty();
                let statement = if in_group { statement.trim_start_matches("import ") } else { &statement };
                self.add_after(line.end, "\n", &indent, statement)
            }
            None => match self.preamble_end()? {
                Some(end) => self.add_after(end, "\n\n", "", &statement),
                None => {
                    let top = self.line_start(self.line_end(0));
                    self.splice(top..top, ["", &statement, "\n\n"])
                }
            },
        };
        Ok((true, span?))
    }

    /// The one that the selector names, or the file's only type.
    fn holder(&self, wanted: &Wanted, text: &str) -> Result<&Symbol> {
        let types: Vec<_> = match &wanted.selector {
            Some(selector) => self.matching(&self.select(selector)?.selector),
            None => self.facts.symbols.iter().filter(|symbol| symbol.kind.is_type()).collect(),
        };
        let [holder] = types[..] else { bail!("this edit needs a selector that names a type") };
        // A Rust type keeps its functions in a block apart.
        let is_own_block = |block: &&Symbol| {
            block.kind == Kind::Impl && block.name == holder.name && !block.signature.contains(" for ")
        };
        let wants_block = matches!(holder.kind, Kind::Struct | Kind::Enum) && text.contains("fn ");
        Ok(self.facts.symbols.iter().find(is_own_block).filter(|_| wants_block).unwrap_or(holder))
    }

    fn ensure_member(&mut self, wanted: &Wanted) -> Result<Ensured> {
        let text = needed(&wanted.text, "text")?;
        let holder = self.holder(wanted, text)?;
        let mut edited = Self::new(&self.path, self.text.clone())?;
        let is_go_method = self.language == Language::Go && text.contains("func (");
        let position = if is_go_method { Position::After } else { Position::Inside };
        let span = edited.insert(&Node::from(holder), position, text)?;
        let added =
            edited.facts.symbols[1..].iter().find(|symbol| span.bytes().contains(&symbol.span.bytes().start));
        let name = wanted.name.as_ref().or(added.map(|added| &added.name)).context("this edit needs name")?;
        // Where there are overloads, the parameters are part of the name.
        let has_overloads = matches!(self.language, Language::CSharp | Language::Java);
        let is_there = |old: &&Symbol| {
            old.owner == holder.name
                && old.name == *name
                && !(has_overloads && added.is_some_and(|added| added.parameters != old.parameters))
        };
        if let Some(old) = self.facts.symbols.iter().find(is_there) {
            return Ok((false, old.span));
        }
        *self = edited;
        Ok((true, span))
    }

    fn ensure_section(&mut self, wanted: &Wanted) -> Result<Ensured> {
        // With no name, the selector is the whole path of the section.
        let (parent, title) = match (&wanted.name, wanted.selector.as_deref()) {
            (None, Some(path)) => {
                path.rsplit_once('/').map_or((None, path), |(parent, title)| (Some(parent), title))
            }
            (name, parent) => (parent, needed(name, "name")?),
        };
        let title = title.trim_start_matches('#').trim();
        ensure!(!title.contains('\n'), "a heading has one line");
        let parent = parent.map(|parent| self.select(parent)).transpose()?;
        let within = parent.as_ref().map_or(0..self.text.len(), |parent| parent.span.bytes());
        let plain = title.replace(['`', '*'], "");
        let is_there = |old: &&Symbol| {
            (old.name == title || old.name == plain) && within.contains(&old.span.bytes().start)
        };
        if let Some(old) = self.facts.symbols[1..].iter().find(is_there) {
            return Ok((false, old.span));
        }
        let below_parent =
            parent.map(|parent| markdown::level(self.facts.enclosing(parent.span.bytes().start)) + 1);
        let level = wanted.level.or(below_parent).unwrap_or(2);
        ensure!((1..=6).contains(&level), "level must be from 1 to 6");
        let section = format!("{} {title}\n\n{}", "#".repeat(level), wanted.text.as_deref().unwrap_or(""));
        let end = self.text[..within.end].trim_end().len();
        let gap = if end == 0 { "" } else { "\n\n" };
        let after = if end == self.text.len() { "\n" } else { "" };
        Ok((true, self.splice(end..end, [gap, section.trim_end(), after])?))
    }

    /// At the end of the section's own text, above its subsections.
    fn insert_under_heading(&mut self, wanted: &Wanted) -> Result<Ensured> {
        let selector =
            wanted.selector.as_ref().or(wanted.name.as_ref()).context("this edit needs selector")?;
        let section = self.select(selector)?.span;
        let text = with_line_ends(needed(&wanted.text, "text")?.trim(), &self.text);
        let next = self.facts.symbols.iter().find(|next| next.span.start_byte > section.start_byte);
        let start = section.bytes().start;
        let own = self.text[start..next.map_or(self.text.len(), |next| next.span.bytes().start)].trim_end();
        let is_whole_lines = |at: &usize| {
            own[..*at].ends_with(['\r', '\n'])
                && self.line_end(start + at + text.len()) == start + at + text.len()
        };
        if let Some(at) = own.match_indices(&text).map(|(at, _)| at).find(is_whole_lines) {
            return Ok((false, Span::within(&self.text, start + at..start + at + text.len())));
        }
        let continues_list = text.starts_with("- ")
            && own.rsplit(['\r', '\n']).next().is_some_and(|line| line.starts_with("- "));
        let end = start + own.len();
        Ok((true, self.add_after(end, if continues_list { "\n" } else { "\n\n" }, "", &text)?))
    }

    fn replace_mermaid(&mut self, wanted: &Wanted) -> Result<Ensured> {
        let within = wanted.selector.as_ref().map(|selector| self.select(selector)).transpose()?;
        let within = within.map_or(0..self.text.len(), |section| section.span.bytes());
        let blocks: Vec<_> = markdown::mermaid_blocks(&with_feeds(&self.text))
            .filter(|block| within.contains(&block.start))
            .collect();
        let index = wanted.index.unwrap_or(0);
        let block = blocks.get(index).with_context(|| {
            format!("there is no Mermaid block {index}: it has {}, counted from 0", blocks.len())
        })?;
        let diagram = needed(&wanted.text, "text")?.trim();
        let diagram =
            diagram.strip_prefix("```mermaid").map_or(diagram, |rest| rest.trim_end_matches('`').trim());
        let indent = self.indent_at(block.start);
        let new = format!("```mermaid\n{diagram}\n```").replace('\n', &format!("\n{indent}"));
        let old = block.start..block.start + self.text[block.clone()].trim_end().len();
        if self.text[old.clone()] == with_line_ends(&new, &self.text) {
            return Ok((false, Span::within(&self.text, old)));
        }
        Ok((true, self.splice(old, ["", &new, ""])?))
    }
}
