//! Takes a command line apart into its simple commands. Syntax that is not known here makes the
//! line opaque, and an opaque line is asked about.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::misreading::misreading;
use super::programs;
use crate::mounts::normalise;

/// Linux passes no argument of more than 128 KiB to a program.
const MAX_LINE_BYTES: usize = 130_000;
/// The line, and the scripts in it that are handed to a shell.
const MAX_SCRIPTS: usize = 256;
/// The grammar takes quadratic time on some texts.
const MAX_TIME: Duration = Duration::from_secs(2);
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub text: String,
    pub commands: Vec<Simple>,
    /// The files that redirections write and read.
    pub writes: Vec<Word>,
    pub reads: Vec<Word>,
    /// Why the commands above may not be all that the line does.
    pub opaque: Option<String>,
    /// The limit that it is past. Deny rules have not seen it all, so it is refused.
    pub excess: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Simple {
    pub assignments: Vec<String>,
    /// Never empty.
    pub words: Vec<Word>,
    /// Found in the script given to a shell. Deny rules see it; allow rules judge the outer command.
    pub nested: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Without its quotes. An expansion stays as it was written.
    pub text: String,
    /// Part of it is known only at run time.
    pub dynamic: bool,
    /// The shell replaces it with file names.
    pub glob: bool,
    /// Where it stands in the line; empty in a nested script.
    pub span: Range<usize>,
}

impl Simple {
    pub fn text(&self) -> String {
        self.join(|word| word.into())
    }

    /// With each `..` worked out.
    pub fn text_with_plain_paths(&self) -> String {
        self.join(|word| {
            if !word.split('/').any(|part| part == "..") {
                return word.into();
            }
            let plain = normalise(&if word.starts_with('/') { word.into() } else { format!("/\0/{word}") });
            plain.strip_prefix("/\0/").map_or_else(
                || if word.starts_with('/') { plain.clone() } else { format!("..{plain}") },
                String::from,
            )
        })
    }

    fn join(&self, show: impl Fn(&str) -> String) -> String {
        self.assignments
            .iter()
            .cloned()
            .chain(self.words.iter().map(|word| show(&word.text)))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn is_dynamic(&self) -> bool {
        self.words.iter().any(|word| word.dynamic)
    }
}

/// Nodes that only hold other nodes.
const STRUCTURE: [&str; 21] = [
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "do_group",
    "case_statement",
    "case_item",
    "command_substitution",
    "process_substitution",
    "herestring_redirect",
    "heredoc_body",
    "variable_assignments",
    "string",
    "concatenation",
    "command_name",
];

/// Nodes that run nothing.
const INERT: [&str; 15] = [
    "comment",
    "word",
    "number",
    "raw_string",
    "string_content",
    "ansi_c_string",
    "simple_expansion",
    "variable_name",
    "special_variable_name",
    "heredoc_start",
    "heredoc_end",
    "heredoc_content",
    "file_descriptor",
    "brace_expression",
    "extglob_pattern",
];

pub fn parse(text: &str) -> Line {
    let mut line = Line { text: text.trim().into(), ..Line::default() };
    let source = line.text.clone();
    let grammar = &mut Grammar { scripts_left: MAX_SCRIPTS, until: processor_time() + MAX_TIME };
    Walk { source: &source, line: &mut line, grammar, depth: 0, nested: false }.script();
    if line.commands.is_empty() {
        line.opaque.get_or_insert("it holds no command".into());
    }
    line
}

/// Unlike the clock's, it does not pass while a busy machine keeps this thread waiting.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Parses the scripts of one line, within the limits that they share.
struct Grammar {
    scripts_left: usize,
    until: Duration,
}

impl Grammar {
    fn parse(&mut self, source: &str) -> Result<Tree, String> {
        if source.len() > MAX_LINE_BYTES {
            return Err(format!("is longer than {MAX_LINE_BYTES} bytes"));
        }
        self.scripts_left = self
            .scripts_left
            .checked_sub(1)
            .ok_or(format!("hands more than {MAX_SCRIPTS} scripts to shells"))?;
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the parser");
        let mut go_on = |_: &ParseState| {
            if processor_time() < self.until { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut go_on);
        // The grammar loses this dash. Words are spelled from the real text.
        let source = source.replace(" - <<", " _ <<");
        let mut read = |at, _| source.as_bytes().get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options)).ok_or("takes too long to read".into())
    }
}

struct Walk<'a> {
    source: &'a str,
    line: &'a mut Line,
    grammar: &'a mut Grammar,
    depth: usize,
    nested: bool,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

impl Walk<'_> {
    fn give_up(&mut self, why: impl Into<String>) {
        self.line.opaque.get_or_insert(why.into());
    }

    fn text(&self, node: Node) -> &str {
        &self.source[node.byte_range()]
    }

    fn script(&mut self) {
        match self.grammar.parse(self.source) {
            Err(excess) => {
                self.give_up(format!("it {excess}"));
                self.line.excess.get_or_insert(excess);
            }
            Ok(tree) => {
                if let Some(why) = misreading(tree.root_node(), self.source) {
                    self.give_up(why);
                }
                self.visit(tree.root_node());
            }
        }
    }

    fn inner_script(&mut self, source: &str) {
        if self.line.excess.is_none() {
            let Self { line, grammar, depth, .. } = self;
            Walk { source, line, grammar, depth: *depth + 20, nested: true }.script();
        }
    }

    fn visit(&mut self, node: Node) {
        if self.depth > MAX_DEPTH && node.kind() != "list" {
            return self.give_up("it is nested too deeply");
        }
        self.depth += 1;
        match node.kind() {
            // A long chain of `&&` leans left, and is walked without recursion.
            "list" => {
                let mut pending = vec![node];
                while let Some(next) = pending.pop() {
                    if next.kind() == "list" {
                        pending.extend(children(next).into_iter().rev())
                    } else {
                        self.visit(next)
                    }
                }
            }
            "command" => self.command(node),
            "redirected_statement" => self.visit_children(node),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.here_document(node),
            "variable_assignment" | "for_statement" => {
                // A lower-case variable is the line's own. Any other may change what a program does.
                let names = [field(node, "name"), field(node, "variable")].concat();
                if let Some(name) = names.iter().find(|name| {
                    name.kind() != "variable_name" || !programs::is_harmless_variable(self.text(**name))
                }) {
                    self.give_up(format!("it sets {}", self.text(*name)));
                }
                self.visit_children(node);
            }
            "test_command"
                if self.text(node).starts_with("[ ")
                    && !self.text(node).contains(['`', '(', ';', '&', '|', '<', '>', '\n', '{'])
                    && !self.text(node).contains(" -v") =>
            {
                let words =
                    ["test"].into_iter().chain(self.text(node).trim_matches(['[', ']']).split_whitespace());
                let words = words
                    .map(|text| Word { text: text.into(), dynamic: text.contains('$'), ..Word::default() })
                    .collect();
                self.line.commands.push(Simple { assignments: Vec::new(), words, nested: self.nested });
            }
            "expansion"
                if self.text(node).chars().all(|c| c.is_ascii_alphanumeric() || "${}_".contains(c)) => {}
            "compound_statement" if self.text(node).starts_with("((") => self.unknown(node),
            // Backticks nest by backslashes, which the grammar does not follow.
            "command_substitution" if self.text(node).starts_with('`') && self.text(node).contains('\\') => {
                self.unknown(node)
            }
            "word" | "string_content" | "heredoc_content" if hides_command(self.text(node)) => {
                self.unknown(node)
            }
            kind if STRUCTURE.contains(&kind) => self.visit_children(node),
            kind if INERT.contains(&kind) => {}
            _ => self.unknown(node),
        }
        self.depth -= 1;
    }

    /// Deny rules still reach what can be found inside.
    fn unknown(&mut self, node: Node) {
        self.give_up(format!("it uses `{}`", crate::words::brief(self.text(node), 40)));
        self.visit_children(node);
    }

    fn visit_children(&mut self, node: Node) {
        children(node).into_iter().for_each(|child| self.visit(child));
    }

    fn command(&mut self, node: Node) {
        let mut command = Simple { nested: self.nested, ..Simple::default() };
        let mut end = None;
        // `==` and `$` are words to the shell, though they have no name in the grammar.
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                "variable_assignment" => {
                    let name = field(child, "name");
                    let value = field(child, "value");
                    let value = value.first().map(|value| self.word(*value).text).unwrap_or_default();
                    command
                        .assignments
                        .push(format!("{}={value}", name.first().map_or("", |name| self.text(*name))));
                    self.visit_children(child);
                }
                "file_redirect" | "herestring_redirect" => self.visit(child),
                _ => {
                    let word = self.word(child);
                    // The grammar splits some words that the shell does not.
                    let touches = end.replace(child.end_byte()) == Some(child.start_byte());
                    match command.words.last_mut().filter(|_| touches) {
                        Some(last) => {
                            *last = Word {
                                text: last.text.clone() + &word.text,
                                dynamic: true,
                                glob: true,
                                span: last.span.start..word.span.end,
                            }
                        }
                        None => command.words.push(word),
                    }
                    if child.is_named() {
                        self.visit(child);
                    }
                }
            }
        }
        let Some(program) = command.words.first() else { return self.give_up("a command has no program") };
        if program.dynamic || (program.glob && program.text != "[") {
            self.give_up(format!("the program {} is not known until it runs", program.text));
        }
        for script in programs::inner_scripts(&command) {
            match script {
                Some(source) => self.inner_script(&source),
                None => self.give_up(format!(
                    "the script that {} runs is not known until then",
                    command.words[0].text
                )),
            }
        }
        self.line.commands.push(command);
    }

    fn redirect(&mut self, node: Node) {
        let operator = node
            .children(&mut node.walk())
            .find(|child| !child.is_named())
            .map_or("", |operator| operator.kind());
        let mut targets: Vec<_> =
            field(node, "destination").into_iter().map(|target| self.word(target)).collect();
        // In `git >/dev/null push`, the grammar takes `push` for a second target.
        let stray = targets.split_off(targets.len().min(usize::from(!operator.ends_with('-'))));
        if !stray.is_empty() {
            self.give_up("arguments follow a redirection");
            self.line.commands.last_mut().into_iter().for_each(|command| command.words.extend(stray.clone()));
        }
        for target in targets {
            let is_descriptor =
                operator.ends_with('&') && (target.text == "-" || target.text.parse::<u8>().is_ok());
            match target.text.as_str() {
                _ if is_descriptor => {}
                // Bash expands this target twice.
                _ if operator.ends_with('&')
                    && !target.text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) =>
                {
                    self.unknown(node)
                }
                "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/stdin" => {}
                path if path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") => {
                    self.give_up("it opens a connection")
                }
                _ if operator == "<" => self.line.reads.push(target),
                _ => self.line.writes.push(target),
            }
        }
        self.visit_children(node);
    }

    fn here_document(&mut self, node: Node) {
        let parts = children(node);
        let quoted = parts
            .iter()
            .any(|part| part.kind() == "heredoc_start" && self.text(*part).contains(['\'', '"', '\\']));
        if !field(node, "argument").is_empty() {
            self.give_up("arguments follow a here-document");
        }
        for part in parts {
            match part.kind() {
                "heredoc_body" if quoted => {}
                // The grammar misses some substitutions here, so each is also parsed by itself.
                "heredoc_body" if hides_command(self.text(part)) => {
                    let source = format!(": \"{}\"", self.text(part).replace('"', "'"));
                    self.give_up("its here-document runs commands");
                    self.inner_script(&source);
                    self.visit(part);
                }
                _ => self.visit(part),
            }
        }
    }

    fn word(&self, node: Node) -> Word {
        let mut word = Word { span: if self.nested { 0..0 } else { node.byte_range() }, ..Word::default() };
        self.spell(node, &mut word);
        word
    }

    fn spell(&self, node: Node, word: &mut Word) {
        let text = self.text(node);
        let inner = text.get(1..text.len().saturating_sub(1)).unwrap_or("");
        match node.kind() {
            "command_name" | "concatenation" => {
                node.children(&mut node.walk()).for_each(|part| self.spell(part, word));
                // `{a,b}` becomes two words.
                let is_bare = |part: &Node| part.kind() == "word" && self.text(*part).contains('{');
                word.dynamic |=
                    children(node).iter().any(is_bare) && (text.contains(',') || text.contains(".."));
            }
            "raw_string" => word.text += inner,
            "string" => {
                word.dynamic |= children(node).iter().any(|part| part.kind() != "string_content");
                word.text += &unescape(inner, |c| "$`\"\\".contains(c));
            }
            "word" | "number" | "==" | "=~" => {
                word.glob |= text.contains(['*', '?', '[']);
                word.dynamic |= word.text.is_empty() && text.starts_with('~');
                word.text += &unescape(text, |_| true);
            }
            _ => {
                word.dynamic = true;
                word.text += text;
            }
        }
    }
}

fn hides_command(text: &str) -> bool {
    let bare = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    bare.contains('`') || bare.contains("$(") || bare.contains("$[")
}

fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match chars.next_if(|after| next == '\\' && (*after == '\n' || escapes(*after))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(next)),
        }
    }
    plain
}
