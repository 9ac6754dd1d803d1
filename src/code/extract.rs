//! Reduces a file to its facts, in one walk of its syntax tree. The walk does not recurse.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::declaration::{Site, children, last_name, prose, text_of};
use super::facts::{
    EdgeKind, Facts, Import, Kind, Names, Reference, Span, Statement, StatementKind, Symbol, UNKNOWN_RECEIVER,
};
use super::grammar::{Role, roles};
use super::{Language, imports, line_ends, markdown, selector};

/// Declarations that are nested until their path is this long are left out. A qualifier is cut to it.
const MAX_PATH_BYTES: usize = 1000;

pub fn facts(text: &str, language: Language) -> Result<Facts> {
    let fed = line_ends::with_feeds(text);
    let mut facts = read(&fed, language)?;
    if fed != text {
        line_ends::renumber(&mut facts, text);
    }
    Ok(facts)
}

fn read(text: &str, language: Language) -> Result<Facts> {
    let mut facts = Facts::default();
    facts.symbols.push(Symbol { span: Span::within(text, 0..text.len()), ..Symbol::default() });
    if language == Language::Markdown {
        markdown::read(text, &mut facts);
    } else {
        let tree = language.parse(text)?;
        let mut walk = Walk {
            text,
            language,
            facts: &mut facts,
            ancestors: Vec::new(),
            marked: Vec::new(),
            mentions: Vec::new(),
            lead: 0..0,
        };
        walk.run(tree.root_node());
        walk.finish();
    }
    facts.references.sort_by_key(|reference| reference.from);
    selector::tell_apart(&mut facts.symbols, language);
    Ok(facts)
}

/// What a node hands down to those inside it.
#[derive(Clone, Copy, Default)]
struct Scope {
    symbol: u32,
    nesting: u32,
    is_local: bool,
    in_loop: bool,
    in_tokens: bool,
    bases: Option<EdgeKind>,
}

struct Mention {
    bytes: Range<usize>,
    line: u32,
    kind: EdgeKind,
    scope: Scope,
}

struct Walk<'a, 'tree> {
    text: &'a str,
    language: Language,
    facts: &'a mut Facts,
    ancestors: Vec<Node<'tree>>,
    /// Names that lie ahead, by their first byte, and what they are. A declared name is no reference.
    marked: Vec<(usize, Option<EdgeKind>)>,
    mentions: Vec<Mention>,
    /// The latest run of comments and attributes.
    lead: Range<usize>,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

impl<'a, 'tree> Walk<'a, 'tree> {
    fn run(&mut self, root: Node<'tree>) {
        let roles = roles(self.language);
        let has_errors = root.has_error();
        let mut cursor = root.walk();
        let mut scopes = Vec::new();
        loop {
            let node = cursor.node();
            if has_errors && (node.is_error() || node.is_missing()) {
                self.facts.errors.push(node.start_position().row as u32 + 1);
            }
            let role = roles.get(node.kind_id() as usize).copied().unwrap_or(Role::Other);
            let inner = self.enter(node, role, scopes.last().copied().unwrap_or_default());
            if cursor.goto_first_child() {
                scopes.push(inner);
                self.ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                scopes.pop();
                self.ancestors.pop();
            }
        }
    }

    fn parent_kind(&self) -> &str {
        self.ancestors.last().map_or("", |parent| parent.kind())
    }

    fn enter(&mut self, node: Node<'tree>, role: Role, scope: Scope) -> Scope {
        match role {
            Role::Other => {}
            Role::Name => self.mention(node, scope),
            Role::Declares(kind) => return self.declare(node, kind, scope).unwrap_or(scope),
            Role::Closure if self.parent_kind() == "export_statement" => {
                return self.declare(node, Kind::Function, scope).unwrap_or(scope);
            }
            Role::Closure => return Scope { is_local: true, ..scope },
            Role::Call(field) => self.call(node, field, scope),
            Role::Bases(kind) => return Scope { bases: Some(kind), ..scope },
            Role::Arguments => return Scope { bases: None, ..scope },
            Role::Tokens => return Scope { in_tokens: true, ..scope },
            Role::Import | Role::Export => {
                self.import(node, imports::read(self.text, self.language, node), scope)
            }
            Role::Package => self.package(node),
            Role::Lead => self.extend_lead(node),
            Role::Statement(kind) => return self.statement(node, kind, scope),
            Role::Case => {
                let label = text_of(self.text, node).trim_start_matches("case ");
                let is_default = ["default", "_ ", "_:"].iter().any(|start| label.starts_with(start));
                self.branch(scope, u32::from(!is_default), 0);
            }
            // Rust's `||` also opens a closure, and its `&&` can be two borrows.
            Role::Branch
                if !node.is_named() && !matches!(self.parent_kind(), "binary_expression" | "let_chain") => {}
            Role::Branch => self.branch(scope, 1, 1),
            Role::Comprehension => {
                self.branch(scope, 1, 1);
                return Scope { in_loop: true, ..scope };
            }
        }
        scope
    }

    fn branch(&mut self, scope: Scope, branches: u32, cognitive: u32) {
        let symbol = &mut self.facts.symbols[scope.symbol as usize];
        symbol.branches += branches;
        symbol.cognitive = symbol.cognitive.saturating_add(cognitive);
        symbol.nesting = symbol.nesting.max(scope.nesting);
    }

    fn statement(&mut self, node: Node, kind: StatementKind, scope: Scope) -> Scope {
        use StatementKind::*;
        self.facts.statements.push(Statement { from: scope.symbol, kind, span: Span::of(node) });
        if kind == If && self.text[..node.start_byte()].trim_end().ends_with("else") {
            self.branch(scope, 1, 1);
            return scope;
        }
        if !matches!(kind, If | For | While | Switch | Catch) {
            return scope;
        }
        let is_loop = matches!(kind, For | While);
        let inner = Scope { nesting: scope.nesting + 1, in_loop: scope.in_loop || is_loop, ..scope };
        self.branch(inner, u32::from(kind != Switch), inner.nesting);
        Scope { is_local: scope.is_local || is_loop, ..inner }
    }

    fn follows_lead(&self, start: usize) -> bool {
        let gap = self.text.get(self.lead.end..start).filter(|_| !self.lead.is_empty());
        gap.is_some_and(|gap| gap.trim_start().is_empty() && gap.matches('\n').count() <= 1)
    }

    fn extend_lead(&mut self, node: Node) {
        let start = node.start_byte();
        let comment = text_of(self.text, node).trim_end();
        let before = self.text[..start].trim_end_matches([' ', '\t', '\u{feff}']);
        if self.follows_lead(start) {
            self.lead.end = start + comment.len();
        } else if comment.starts_with("//!") {
            self.facts.symbols[0].doc.extend([&prose(comment), "\n"]);
        } else if before.is_empty() || before.ends_with('\n') {
            self.lead = start..start + comment.len();
        }
    }

    fn package(&mut self, node: Node) {
        let name = node.child_by_field_name("name").or_else(|| children(node).pop());
        let name = name.map_or("", |name| text_of(self.text, name));
        if self.language != Language::Go {
            self.facts.namespaces.push(name.into());
        }
        self.facts.symbols[0].body = Some(node.end_byte() as u32..self.text.len() as u32);
    }

    fn declare(&mut self, node: Node<'tree>, kind: Kind, scope: Scope) -> Option<Scope> {
        let holder = &self.facts.symbols[scope.symbol as usize];
        let text = self.text;
        let language = self.language;
        let site =
            Site { text, language, node, ancestors: &self.ancestors, holder, is_local: scope.is_local };
        let (mut symbol, name_start) = site.read(kind).filter(|_| holder.path.len() < MAX_PATH_BYTES)?;
        let prefix = match holder.kind {
            Kind::File if self.facts.symbols[0].body.is_some() => {
                self.facts.namespaces.first().unwrap_or(&symbol.owner)
            }
            Kind::File => &symbol.owner,
            _ => &holder.path,
        };
        symbol.path =
            if prefix.is_empty() { symbol.name.clone() } else { format!("{prefix}.{}", symbol.name) };
        symbol.parent = scope.symbol;
        if self.follows_lead(symbol.span.bytes().start) {
            let lead = &text[self.lead.clone()];
            symbol.lead = self.lead.start as u32;
            symbol.is_test |= lead.lines().any(|line| line.contains("#[") && line.contains("test]"));
            if symbol.doc.is_empty() {
                symbol.doc = prose(lead);
            }
        }
        self.marked.push((name_start, (kind == Kind::Impl).then_some(EdgeKind::Uses)));
        self.mark_bases(node);
        match (kind, language) {
            (Kind::Module, Language::CSharp) => self.facts.namespaces.push(symbol.path.clone()),
            (Kind::Module, Language::Rust) if symbol.body.is_none() => {
                self.import(node, vec![imports::import("self", &symbol.name, &symbol.name)], scope);
            }
            _ => {}
        }
        let is_local = symbol.kind.is_callable() || symbol.kind == Kind::Property;
        self.facts.symbols.push(symbol);
        Some(Scope { symbol: self.facts.symbols.len() as u32 - 1, is_local, ..Scope::default() })
    }

    /// For the grammars that give bases no node of their own.
    fn mark_bases(&mut self, node: Node) {
        let listed = |field| node.child_by_field_name(field).map(children).unwrap_or_default();
        let (bases, kind) = match node.kind() {
            "impl_item" => (node.child_by_field_name("trait").into_iter().collect(), EdgeKind::Implements),
            "trait_item" => (listed("bounds"), EdgeKind::Extends),
            "class_definition" => (listed("superclasses"), EdgeKind::Extends),
            _ => return,
        };
        self.marked
            .extend(bases.into_iter().filter_map(last_name).map(|name| (name.start_byte(), Some(kind))));
    }

    fn call(&mut self, node: Node, field: &str, scope: Scope) {
        let Some(callee) = node.child_by_field_name(field) else { return };
        let is_script = self.language.family() == Language::TypeScript;
        if is_script && matches!(text_of(self.text, callee), "require" | "import") {
            self.import(node, imports::required(self.text, node, self.ancestors.last()), scope);
        } else if let Some(name) = last_name(callee).filter(|name| name.kind().ends_with("identifier")) {
            self.marked.push((name.start_byte(), Some(EdgeKind::Calls)));
        }
    }

    fn import(&mut self, node: Node, found: Vec<Import>, scope: Scope) {
        let in_module = self.facts.symbols[scope.symbol as usize].kind == Kind::Module;
        for mut import in found {
            // In a module that is written inline, `super` is this same file.
            if in_module && import.module.split("::").next() == Some("super") {
                import.module.replace_range(.."super".len(), "self");
            }
            let span = Span::of(node);
            let from = if self.language == Language::CSharp { 0 } else { scope.symbol };
            self.facts.imports.push(Import {
                from,
                line: span.start_line,
                end_byte: span.end_byte,
                ..import
            });
        }
    }

    fn mention(&mut self, node: Node, scope: Scope) {
        let bytes = node.byte_range();
        let after = self.text.get(bytes.end..).unwrap_or("");
        let marked = self.marked.iter().rposition(|(start, _)| *start == bytes.start);
        let kind = match marked.map(|place| self.marked.remove(place).1) {
            Some(Some(kind)) => kind,
            Some(None) => return,
            None if scope.in_tokens && (after.starts_with('(') || after.starts_with("!(")) => EdgeKind::Calls,
            None => scope.bases.filter(|_| !after.starts_with('.')).unwrap_or(EdgeKind::Uses),
        };
        // A mark that the walk has passed was on something that is no name.
        self.marked.pop_if(|(start, _)| *start < bytes.start);
        self.mentions.push(Mention { bytes, line: node.start_position().row as u32 + 1, kind, scope });
    }

    /// What stands before the name that starts at `start`.
    fn qualifier(&self, start: usize) -> &'a str {
        let before = &self.text[self.text.floor_char_boundary(start.saturating_sub(MAX_PATH_BYTES))..start];
        let before = before.trim_end_matches([' ', '\t']);
        let (before, is_path) = match (before.strip_suffix("::"), before.strip_suffix('.')) {
            (Some(before), _) => (before, true),
            (_, Some(before)) if !before.ends_with('.') => {
                (before.trim_end().trim_end_matches(['?', '!']), false)
            }
            _ => return "",
        };
        let rest =
            before.trim_end_matches(|character| is_in_name(character) || (is_path && character == ':'));
        // One colon is the end of `field:`, and no part of the path.
        let qualifier = &before[rest.len()..];
        let qualifier = qualifier
            .split("::")
            .next()
            .and_then(|first| first.rfind(':'))
            .map_or(qualifier, |at| &qualifier[at + 1..]);
        if qualifier.is_empty() { UNKNOWN_RECEIVER } else { qualifier }
    }

    fn is_on_value(&self, start: usize, qualifier: &str) -> bool {
        let Some(before) = self.text[..start].strip_suffix('.') else { return false };
        let is_field = |before: &str| before.ends_with("this.") || before.ends_with("self.");
        (self.language == Language::Rust && qualifier != "self")
            || before.strip_suffix(qualifier).is_some_and(is_field)
    }

    /// Keeps the mentions that may lead somewhere. Most names are local variables.
    fn finish(self) {
        let facts = &*self.facts;
        let declared = facts.symbols.iter().filter(|symbol| facts.is_top_level(symbol));
        let imported = facts.imports.iter().map(|import| import.alias.as_str());
        let known: FxHashSet<&str> = declared.map(|symbol| symbol.name.as_str()).chain(imported).collect();
        let import_lines: FxHashSet<u32> = facts.imports.iter().map(|import| import.line).collect();
        let mut names = Names::default();
        let mut seen = FxHashSet::default();
        let mut references = Vec::new();
        for Mention { bytes, line, kind, scope } in &self.mentions {
            let Some(name) = self.text.get(bytes.clone()) else { continue };
            let qualifier = self.qualifier(bytes.start);
            let may_lead_on = || {
                let is_imported_here = scope.symbol == 0 && import_lines.contains(line);
                !is_imported_here
                    && (name.starts_with(char::is_uppercase)
                        || matches!(qualifier, "this" | "self" | "Self")
                        || known.contains(if qualifier.is_empty() { name } else { qualifier }))
            };
            if *kind == EdgeKind::Uses && !may_lead_on() {
                continue;
            }
            let on_value = self.is_on_value(bytes.start, qualifier);
            let name = names.place(name);
            let qualifier = names.place(qualifier);
            if *kind != EdgeKind::Uses || seen.insert((scope.symbol, name, qualifier)) {
                let from = scope.symbol;
                let in_loop = scope.in_loop;
                references.push(Reference {
                    from,
                    name,
                    qualifier,
                    kind: *kind,
                    line: *line,
                    in_loop,
                    on_value,
                });
            }
        }
        self.facts.references = references;
        self.facts.names = names.into_list();
        let own = match self.language {
            Language::Go => vec![".".into()],
            Language::Java | Language::CSharp if self.facts.namespaces.is_empty() => vec![".".into()],
            _ => self.facts.namespaces.clone(),
        };
        self.facts.imports.extend(own.iter().map(|module| imports::import(module, "*", "")));
    }
}
