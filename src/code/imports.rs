//! Reads import statements, in each language's form.

use tree_sitter::Node;

use super::Language;
use super::declaration::{children, text_of};
use super::facts::Import;

/// `use a::{b::{…}}` is read to this depth.
const MAX_DEPTH: usize = 16;

pub fn import(module: &str, name: &str, alias: &str) -> Import {
    Import { module: module.into(), name: name.into(), alias: alias.into(), ..Import::default() }
}

fn field<'a>(text: &'a str, node: Node, name: &str) -> Option<&'a str> {
    node.child_by_field_name(name).map(|child| text_of(text, child).trim_matches(['"', '\'', '`']))
}

pub fn read(text: &str, language: Language, node: Node) -> Vec<Import> {
    let mut found = Vec::new();
    match language {
        Language::Rust => {
            node.child_by_field_name("argument").inspect(|tree| rust(text, *tree, "", 0, &mut found));
        }
        Language::Python => found = python(text, node),
        Language::Go => found.extend(go(text, node)),
        Language::Java | Language::CSharp => found.extend(dotted(text, language, node)),
        _ => found = script(text, node),
    }
    found
}

fn script(text: &str, statement: Node) -> Vec<Import> {
    let Some(module) = field(text, statement, "source") else { return Vec::new() };
    let mut found = Vec::new();
    let mut left = children(statement);
    while let Some(node) = left.pop() {
        match node.kind() {
            "import_clause" | "named_imports" | "export_clause" => left.extend(children(node)),
            "identifier" => found.push(import(module, "default", text_of(text, node))),
            "namespace_import" | "namespace_export" => {
                found.extend(node.named_child(0).map(|alias| import(module, "", text_of(text, alias))));
            }
            "import_specifier" | "export_specifier" => {
                let name = field(text, node, "name").unwrap_or("");
                found.push(import(module, name, field(text, node, "alias").unwrap_or(name)));
            }
            _ => {}
        }
    }
    if found.is_empty() {
        found.push(import(module, if statement.kind() == "export_statement" { "*" } else { "" }, ""));
    }
    found
}

/// `require("x")` or `import("x")`, with the names that its `parent` gives it.
pub fn required(text: &str, call: Node, parent: Option<&Node>) -> Vec<Import> {
    let argument = call.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0));
    let Some(argument) = argument.filter(|argument| argument.kind() == "string") else { return Vec::new() };
    let module = text_of(text, argument).trim_matches(['"', '\'']);
    let declarator = parent.filter(|parent| parent.kind() == "variable_declarator");
    match declarator.and_then(|declarator| declarator.child_by_field_name("name")) {
        Some(pattern) if pattern.kind() == "object_pattern" => {
            let taken = |part: Node| {
                let name = field(text, part, "key").unwrap_or(text_of(text, part));
                import(module, name, field(text, part, "value").unwrap_or(name))
            };
            children(pattern).into_iter().map(taken).collect()
        }
        alias => vec![import(module, "", alias.map_or("", |alias| text_of(text, alias)))],
    }
}

fn rust(text: &str, tree: Node, prefix: &str, depth: usize, found: &mut Vec<Import>) {
    let joined = |path: &str| format!("{prefix}::{path}").trim_matches(':').to_owned();
    match tree.kind() {
        _ if depth > MAX_DEPTH => {}
        "use_list" => children(tree).into_iter().for_each(|item| rust(text, item, prefix, depth + 1, found)),
        "scoped_use_list" => {
            let prefix = joined(field(text, tree, "path").unwrap_or(""));
            tree.child_by_field_name("list").inspect(|list| rust(text, *list, &prefix, depth + 1, found));
        }
        kind => {
            let renamed = field(text, tree, "path").filter(|_| kind == "use_as_clause");
            let path = joined(renamed.unwrap_or(text_of(text, tree)));
            let path = path.trim_end_matches("::self");
            let (module, name) = path.rsplit_once("::").unwrap_or((path, ""));
            let own_name = if name.is_empty() { module } else { name };
            found.push(import(module, name, field(text, tree, "alias").unwrap_or(own_name)));
        }
    }
}

fn python(text: &str, statement: Node) -> Vec<Import> {
    let is_future = statement.kind() == "future_import_statement";
    let source = field(text, statement, "module_name").or(is_future.then_some("__future__"));
    let taken = |item: Node| {
        let name = field(text, item, "name").unwrap_or(text_of(text, item));
        let alias = field(text, item, "alias").unwrap_or(name.rsplit('.').next().unwrap_or(name));
        source.map_or_else(|| import(name, "", alias), |module| import(module, name, alias))
    };
    let found: Vec<_> = statement.children_by_field_name("name", &mut statement.walk()).map(taken).collect();
    if found.is_empty() { source.map(|module| import(module, "*", "")).into_iter().collect() } else { found }
}

fn go(text: &str, spec: Node) -> Option<Import> {
    let module = field(text, spec, "path")?;
    Some(match field(text, spec, "name").or(module.rsplit('/').next())? {
        "." => import(module, "*", ""),
        alias => import(module, "", alias),
    })
}

fn dotted(text: &str, language: Language, statement: Node) -> Option<Import> {
    let mut parts = children(statement);
    let is_wildcard = parts.pop_if(|part| part.kind() == "asterisk").is_some();
    let path = text_of(text, parts.pop()?);
    let alias = field(text, statement, "name").filter(|alias| *alias != path);
    Some(match path.rsplit_once('.') {
        Some((module, name)) if !is_wildcard && (language == Language::Java || alias.is_some()) => {
            import(module, name, alias.unwrap_or(name))
        }
        _ => import(path, "*", ""),
    })
}
