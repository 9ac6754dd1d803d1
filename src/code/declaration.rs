//! Reads one declaration: its name, extent, signature and comment.

use tree_sitter::Node;

use super::Language;
use super::facts::{Kind, Span, Symbol};

const MAX_SIGNATURE_CHARS: usize = 300;
const MAX_DOC_BYTES: usize = 1000;

/// Nodes that belong to the declaration inside them, if it is the only one.
const WRAPPERS: [&str; 12] = [
    "export_statement",
    "ambient_declaration",
    "decorated_definition",
    "expression_statement",
    "lexical_declaration",
    "variable_declaration",
    "field_declaration",
    "event_field_declaration",
    "constant_declaration",
    "type_declaration",
    "const_declaration",
    "var_declaration",
];

pub struct Site<'a, 'tree> {
    pub text: &'a str,
    pub language: Language,
    pub node: Node<'tree>,
    /// The outermost first.
    pub ancestors: &'a [Node<'tree>],
    pub holder: &'a Symbol,
    /// Inside a function, where variables are not symbols.
    pub is_local: bool,
}

pub fn text_of<'a>(text: &'a str, node: Node) -> &'a str {
    text.get(node.byte_range()).unwrap_or("")
}

pub fn children<'tree>(node: Node<'tree>) -> Vec<Node<'tree>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The `c` of `a.b.c`, `a::c<T>` and `*c`.
pub fn last_name(mut node: Node) -> Option<Node> {
    while node.child_count() > 0 {
        node = match node.kind() {
            "member_expression" => node.child_by_field_name("property"),
            "field_expression" | "selector_expression" => node.child_by_field_name("field"),
            "attribute" => node.child_by_field_name("attribute"),
            "reference_type" | "parameter_declaration" => node.child_by_field_name("type"),
            "generic_function"
            | "generic_type"
            | "generic_name"
            | "pointer_type"
            | "parameter_list"
            | "await_expression"
            | "non_null_expression" => node.named_child(0),
            "scoped_identifier"
            | "scoped_type_identifier"
            | "qualified_name"
            | "qualified_type"
            | "member_access_expression"
            | "member_binding_expression"
            | "conditional_access_expression" => children(node).pop(),
            _ => None,
        }?;
    }
    Some(node)
}

fn is_function(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for word in text[..text.floor_char_boundary(max_chars * 4)].split_whitespace() {
        if !line.is_empty() && !line.ends_with('(') && !word.starts_with(')') {
            line.push(' ');
        }
        line += word;
    }
    line.truncate(line.floor_char_boundary(max_chars));
    line
}

/// A comment or docstring without its markers.
pub fn prose(comment: &str) -> String {
    let comment = &comment[..comment.floor_char_boundary(MAX_DOC_BYTES)];
    let mut prose = String::with_capacity(comment.len());
    for line in
        comment.lines().map(str::trim).filter(|line| !line.starts_with("#[") && !line.starts_with('@'))
    {
        let line = line.trim_end_matches("*/").trim_start_matches(['/', '*', '#', '!']).trim();
        prose += line.trim_start_matches("<summary>").trim_end_matches("</summary>").trim();
        prose.push('\n');
    }
    prose.trim().into()
}

impl<'tree> Site<'_, 'tree> {
    fn field(&self, name: &str) -> Option<Node<'tree>> {
        self.node.child_by_field_name(name)
    }

    /// The function that a variable or a property is set to.
    fn function_value(&self) -> Option<Node<'tree>> {
        self.field("value").or_else(|| self.field("right")).filter(|value| is_function(*value))
    }

    fn name_node(&self) -> Option<Node<'tree>> {
        match self.node.kind() {
            "impl_item" => self.field("type").map(|target| last_name(target).unwrap_or(target)),
            "assignment" => self.field("left"),
            "assignment_expression" => self.field("left").and_then(last_name),
            "pair" => self.field("key"),
            "field_definition" => self.field("property"),
            _ => self.field("name"),
        }
    }

    /// `None` if it is not worth a symbol.
    fn refine(&self, kind: Kind, name: Node) -> Option<Kind> {
        let in_type = self.holder.kind.has_members();
        let kind = match (kind, self.node.kind()) {
            (_, "pair" | "assignment_expression") => {
                self.function_value().filter(|_| !self.is_local).map(|_| kind)?
            }
            (Kind::Variable | Kind::Field, _) if self.function_value().is_some() => Kind::Function,
            (Kind::Field, _) if !in_type && self.holder.kind != Kind::Variant => return None,
            (Kind::Variable | Kind::Constant, _) if self.is_local || name.kind() != "identifier" => {
                return None;
            }
            (Kind::Variable, _) if in_type => Kind::Field,
            (Kind::Variable, _) if !text_of(self.text, name).contains(char::is_lowercase) => Kind::Constant,
            (Kind::Type, "type_spec") => match self.field("type")?.kind() {
                "struct_type" => Kind::Struct,
                "interface_type" => Kind::Interface,
                _ => kind,
            },
            _ => kind,
        };
        Some(match kind {
            Kind::Method if text_of(self.text, name) == "constructor" => Kind::Constructor,
            Kind::Function if in_type => Kind::Method,
            _ => kind,
        })
    }

    fn outermost(&self) -> Node<'tree> {
        let mut outer = self.node;
        for &parent in self.ancestors.iter().rev() {
            let is_alone = || {
                parent.named_child_count() < 64
                    && children(parent).iter().filter(|child| child.kind_id() == outer.kind_id()).count() == 1
            };
            if !WRAPPERS.contains(&parent.kind()) || !is_alone() {
                break;
            }
            outer = parent;
        }
        outer
    }

    fn body(&self, definition: Node<'tree>) -> Option<Node<'tree>> {
        match definition.kind() {
            "type_spec" => self.field("type").filter(|shape| text_of(self.text, *shape).ends_with('}')),
            "type_alias_declaration" => self.field("value").filter(|shape| shape.kind() == "object_type"),
            "property_declaration" => self.field("accessors"),
            _ => definition.child_by_field_name("body"),
        }
    }

    fn parameters(&self, definition: Node) -> Vec<String> {
        let listed = definition.child_by_field_name("parameters").map(children).unwrap_or_default();
        let mut types = Vec::new();
        for parameter in listed.into_iter().chain(definition.child_by_field_name("parameter")) {
            let shown =
                ["type", "pattern", "name"].iter().find_map(|name| parameter.child_by_field_name(name));
            let shown = text_of(self.text, shown.unwrap_or(parameter)).trim_start_matches(':');
            let is_receiver = parameter.kind() == "self_parameter" || matches!(shown, "self" | "cls");
            if is_receiver || matches!(parameter.kind(), "attribute_item" | "keyword_separator") {
                continue;
            }
            // Go's `a, b int` is two.
            let count = match self.language {
                Language::Go => {
                    parameter.children_by_field_name("name", &mut parameter.walk()).count().max(1)
                }
                _ => 1,
            };
            types.extend(std::iter::repeat_n(one_line(shown, 80), count));
        }
        types
    }

    /// `head` is what comes before its name.
    fn is_public(&self, name: &str, head: &str) -> bool {
        let says = |word: &str| head.split_whitespace().any(|said| said == word);
        let is_inherited = matches!(self.holder.kind, Kind::Interface | Kind::Trait | Kind::Enum);
        match self.language {
            Language::Go => name.starts_with(char::is_uppercase),
            Language::Python => !name.starts_with('_'),
            _ if is_inherited => self.holder.is_public,
            Language::Rust => says("pub"),
            Language::CSharp | Language::Java => says("public"),
            _ if self.holder.kind.has_members() => {
                self.holder.is_public && !says("private") && !says("protected") && !name.starts_with('#')
            }
            _ => says("export") || head.contains("exports."),
        }
    }

    fn docstring(&self, body: Option<Node>) -> Option<String> {
        let first = body.filter(|_| self.language == Language::Python)?.named_child(0)?;
        let string = if first.kind() == "expression_statement" { first.named_child(0)? } else { first };
        let content = (string.kind() == "string").then(|| string.named_child(1))??;
        (content.kind() == "string_content").then(|| prose(text_of(self.text, content)))
    }

    /// The symbol, less its place among the others, and the byte at which its name starts.
    pub fn read(&self, kind: Kind) -> Option<(Symbol, usize)> {
        let is_nameless = is_function(self.node);
        let name_node = if is_nameless { self.node } else { self.name_node()? };
        let kind = self.refine(kind, name_node)?;
        let name =
            if is_nameless { "default" } else { text_of(self.text, name_node).trim_matches(['"', '\'']) };
        let outer = self.outermost();
        let definition = self.function_value().unwrap_or(self.node);
        let body = self.body(definition);
        let head = self.text.get(outer.start_byte()..name_node.start_byte())?;
        // Attributes and decorators on the lines above the name are no part of the signature.
        let signature_start = outer.start_byte() + head.rfind('\n').map_or(0, |at| at + 1);
        let signature = match body {
            Some(body) if self.node.kind() != "type_spec" => {
                self.text.get(signature_start..body.start_byte())?
            }
            _ => self.text.get(signature_start..outer.end_byte())?.lines().next()?,
        };
        let owner = match self.field("receiver").and_then(last_name) {
            Some(receiver) => text_of(self.text, receiver),
            None if self.holder.kind.has_members() || kind == Kind::Method => &self.holder.name,
            None => "",
        };
        let symbol = Symbol {
            name: one_line(name, 200),
            owner: owner.into(),
            kind,
            span: Span::of(outer),
            lead: outer.start_byte() as u32,
            body: body.map(|body| body.start_byte() as u32..body.end_byte() as u32),
            signature: one_line(signature.trim_end().trim_end_matches([':', '{', ';']), MAX_SIGNATURE_CHARS),
            doc: self.docstring(body).unwrap_or_default(),
            parameters: if kind.is_callable() { self.parameters(definition) } else { Vec::new() },
            is_public: self.is_public(name, head),
            is_default_export: head.starts_with("export default"),
            is_test: ["@Test", "[Fact", "[Theory", "[Test"].iter().any(|mark| head.contains(mark)),
            ..Symbol::default()
        };
        (!symbol.name.is_empty()).then(|| (symbol, name_node.start_byte()))
    }
}
