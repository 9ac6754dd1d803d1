//! What one file says, with no knowledge of any other. A change here needs a new `store::VERSION`.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::Posting;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    File,
    #[serde(alias = "namespace")]
    Module,
    #[serde(alias = "record")]
    Class,
    Struct,
    Interface,
    Trait,
    Enum,
    Type,
    Impl,
    Function,
    Method,
    Constructor,
    Macro,
    Property,
    Field,
    Variant,
    Constant,
    Variable,
    Section,
}

impl Kind {
    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method | Self::Constructor | Self::Macro)
    }

    pub fn is_type(self) -> bool {
        matches!(self, Self::Class | Self::Struct | Self::Interface | Self::Trait | Self::Enum | Self::Type)
    }

    pub fn has_members(self) -> bool {
        self.is_type() || self == Self::Impl
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    #[serde(alias = "call")]
    Calls,
    #[serde(alias = "references")]
    Uses,
    #[serde(alias = "inherits")]
    Extends,
    Implements,
    #[serde(alias = "import")]
    Imports,
    Documents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StatementKind {
    If,
    #[serde(alias = "foreach", alias = "for_each")]
    For,
    While,
    #[serde(alias = "match")]
    Switch,
    #[serde(alias = "try_catch", alias = "TryCatch")]
    Try,
    #[serde(alias = "except")]
    Catch,
    #[serde(alias = "raise")]
    Throw,
    Return,
    Await,
}

/// Lines count from 1 and include the last; bytes count from 0 and exclude it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub start_line: u32,
    pub end_line: u32,
    pub start_byte: u32,
    pub end_byte: u32,
}

impl Span {
    pub fn of(node: tree_sitter::Node) -> Self {
        let start = node.start_position();
        let end = node.end_position();
        let last_row = if end.column == 0 && end.row > start.row { end.row - 1 } else { end.row };
        Self {
            start_line: start.row as u32 + 1,
            end_line: last_row as u32 + 1,
            start_byte: node.start_byte() as u32,
            end_byte: node.end_byte() as u32,
        }
    }

    /// It counts the lines from the start of the text.
    pub fn within(text: &str, bytes: Range<usize>) -> Self {
        let breaks = |part: &str| memchr::memchr_iter(b'\n', part.as_bytes()).count() as u32;
        let start_line = breaks(&text[..bytes.start]) + 1;
        let end_line = start_line + breaks(text[bytes.clone()].trim_end_matches('\n'));
        Self { start_line, end_line, start_byte: bytes.start as u32, end_byte: bytes.end as u32 }
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start_byte as usize..self.end_byte as usize
    }

    pub fn lines(&self) -> u32 {
        self.end_line + 1 - self.start_line
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    /// The names of what holds it, and its own: `Ns.Type.member`, or `Section/Sub`.
    pub path: String,
    /// What tells it from others of the same path: `(int)`, `#2`.
    pub suffix: String,
    /// The type that it is a member of.
    pub owner: String,
    pub kind: Kind,
    pub parent: u32,
    pub span: Span,
    /// Where the comments and attributes above it start.
    pub lead: u32,
    pub body: Option<Range<u32>>,
    pub signature: String,
    pub doc: String,
    /// Their types, or their names where they have none.
    pub parameters: Vec<String>,
    pub is_public: bool,
    pub is_default_export: bool,
    pub is_test: bool,
    /// Its cyclomatic complexity, less one.
    pub branches: u32,
    pub cognitive: u32,
    pub nesting: u32,
}

impl Symbol {
    pub fn selector(&self) -> String {
        format!("{}{}", self.path, self.suffix)
    }

    /// The first sentence of its comment.
    pub fn summary(&self) -> String {
        let paragraph = self.doc.split("\n\n").next().unwrap_or("").replace('\n', " ");
        crate::words::brief(paragraph.split_inclusive(". ").next().unwrap_or(""), 160)
    }
}

/// The qualifier of `call().name`, which has no name.
pub const UNKNOWN_RECEIVER: &str = "?";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reference {
    pub from: u32,
    /// A place in `names`, as is the qualifier: the `a` of `a.name`, or the `a::b` of `a::b::name`.
    pub name: u32,
    pub qualifier: u32,
    pub kind: EdgeKind,
    pub line: u32,
    pub in_loop: bool,
    /// The qualifier is a variable or a field, even if a module has the same name.
    pub on_value: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Import {
    pub from: u32,
    pub module: String,
    /// What is taken from the module: a name, `*`, or nothing for the module itself.
    pub name: String,
    /// What the file calls it.
    pub alias: String,
    /// 0 for the file's own package, which Go, Java and C# see without asking.
    pub line: u32,
    pub end_byte: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Statement {
    pub from: u32,
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    /// In the order in which they start. The first is the file.
    pub symbols: Vec<Symbol>,
    /// The first is empty.
    pub names: Vec<String>,
    /// In the order of `from`.
    pub references: Vec<Reference>,
    pub imports: Vec<Import>,
    pub statements: Vec<Statement>,
    pub namespaces: Vec<String>,
    pub postings: Vec<Posting>,
    /// The line of each syntax error.
    pub errors: Vec<u32>,
}

impl Facts {
    pub fn name(&self, index: u32) -> &str {
        &self.names[index as usize]
    }

    pub fn references_from(&self, symbol: u32) -> &[Reference] {
        let start = self.references.partition_point(|reference| reference.from < symbol);
        let end = self.references.partition_point(|reference| reference.from <= symbol);
        &self.references[start..end]
    }

    /// The places of a symbol and of all that it holds.
    pub fn subtree(&self, symbol: u32) -> Range<u32> {
        let later = &self.symbols[symbol as usize + 1..];
        symbol..symbol + 1 + later.iter().take_while(|inner| inner.parent >= symbol).count() as u32
    }

    /// The innermost symbol at a byte.
    pub fn enclosing(&self, byte: usize) -> &Symbol {
        let started = self.symbols.partition_point(|symbol| symbol.span.bytes().start <= byte);
        let mut symbol = &self.symbols[started.saturating_sub(1)];
        while symbol.kind != Kind::File && !symbol.span.bytes().contains(&byte) {
            symbol = &self.symbols[symbol.parent as usize];
        }
        symbol
    }

    /// Whether other files can name it with no type before it.
    pub fn is_top_level(&self, symbol: &Symbol) -> bool {
        symbol.owner.is_empty()
            && matches!(self.symbols[symbol.parent as usize].kind, Kind::File | Kind::Module)
    }
}

/// Gives each distinct name its place in `Facts::names`.
pub struct Names<'a>(IndexSet<&'a str, FxBuildHasher>);

impl Default for Names<'_> {
    fn default() -> Self {
        Self([""].into_iter().collect())
    }
}

impl<'a> Names<'a> {
    pub fn place(&mut self, name: &'a str) -> u32 {
        self.0.insert_full(name).0 as u32
    }

    pub fn into_list(self) -> Vec<String> {
        self.0.into_iter().map(String::from).collect()
    }
}
