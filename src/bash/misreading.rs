//! The grammar was made for editors, and ends some words and commands where bash does not.
//! A tree is trusted only if it shows none of the ways in which that happens. Random lines, held against
//! bash itself, find them (`tests/it/command_lines.rs`).

use tree_sitter::Node;

const OPERATORS: [char; 8] = [';', '&', '|', '<', '>', '(', ')', '\n'];
const KEYWORDS: [&str; 20] = [
    "!", "{", "}", "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "select", "then", "until", "while",
];
/// A line end would finish these.
const ONE_LINE: [&str; 7] = [
    "command",
    "file_redirect",
    "herestring_redirect",
    "variable_assignments",
    "redirected_statement",
    "negated_command",
    "test_command",
];

/// Why bash may read `source` otherwise than its tree says.
pub fn misreading(root: Node, source: &str) -> Option<String> {
    // The grammar takes these for spaces, and the shell for parts of a word.
    if source.contains(|c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{feff}') {
        return Some("it holds control characters".into());
    }
    // The shell joins the two halves of such a word, and the grammar does not.
    let splits_word =
        |at: usize| source[..at].strip_suffix([' ', '\t']).is_none_or(|before| before.ends_with('\\'));
    if source.match_indices("\\\n").any(|(at, _)| splits_word(at)) {
        return Some("a word goes on across a line end".into());
    }
    if root.has_error() {
        return Some("it does not parse".into());
    }
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let parts: Vec<_> = node.children(&mut node.walk()).collect();
        if !is_sound(node, &parts, source) {
            return Some(format!(
                "the shell may read `{}` otherwise",
                crate::words::brief(&source[node.byte_range()], 40)
            ));
        }
        pending.extend(parts);
    }
    None
}

fn is_sound(node: Node, parts: &[Node], source: &str) -> bool {
    let text = &source[node.byte_range()];
    let pairs = || parts.windows(2).map(|pair| (pair[0], pair[1]));
    match node.kind() {
        // Digits before `>` name a descriptor.
        "word" | "number" if text.parse::<u64>().is_ok() => {
            !(source[..node.start_byte()].ends_with([' ', '\t', '\n'])
                && source[node.end_byte()..].starts_with(['<', '>']))
        }
        "word" | "number" | "extglob_pattern" => is_one_word(text),
        "file_descriptor" => text.bytes().all(|byte| byte.is_ascii_digit()),
        "heredoc_redirect" => is_sound_here_document(parts, source).unwrap_or(false),
        "command_name" => !KEYWORDS.contains(&text),
        "variable_name" => {
            let is_argument = node.parent().is_some_and(|parent| parent.kind().ends_with("expansion"));
            text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && (is_argument || !text.starts_with(|c: char| c.is_ascii_digit()))
        }
        // It takes the end of one substitution and the start of the next for an empty one.
        "``" => false,
        // An operator can swallow what stands before it.
        kind if !node.is_named() => text == kind,
        // These are spelled from their text.
        "string" | "heredoc_body" => true,
        "concatenation" | "variable_assignment" | "simple_expansion" | "expansion" | "brace_expression" => {
            pairs().all(|(left, right)| left.end_byte() == right.start_byte())
        }
        kind => {
            let is_blank = |gap: &str| {
                let is_space = |c| c == ' ' || c == '\t' || (c == '\n' && !ONE_LINE.contains(&kind));
                gap.split("\\\n").all(|part| part.chars().all(is_space))
            };
            let stand_apart = |(left, right): (Node, Node)| match &source[left.end_byte()..right.start_byte()]
            {
                "" => may_touch(kind, left, right),
                gap => is_blank(gap),
            };
            let is_whole = kind != "program"
                || parts.first().zip(parts.last()).is_none_or(|(first, last)| {
                    is_blank(&source[..first.start_byte()]) && is_blank(&source[last.end_byte()..])
                });
            is_whole && pairs().all(stand_apart)
        }
    }
}

/// To the shell, parts that touch are one word, unless an operator stands between them.
fn may_touch(parent: &str, left: Node, right: Node) -> bool {
    // A command joins its own adjacent words.
    let is_word = |part: Node| part.kind() != "variable_assignment" && !part.kind().ends_with("redirect");
    (parent == "command" && is_word(left) && is_word(right))
        || [left.kind(), right.kind()].contains(&"`")
        || edge(left, |part| part.children(&mut part.walk()).last()).ends_with(OPERATORS)
        || edge(right, |part| part.child(0)).starts_with(OPERATORS)
}

/// The kind of the token at one end of `part`. A substitution is one token, as its brackets part no words.
fn edge<'t>(mut part: Node<'t>, inwards: impl Fn(Node<'t>) -> Option<Node<'t>>) -> &'t str {
    while let Some(inner) = inwards(part).filter(|_| !part.kind().ends_with("substitution")) {
        part = inner;
    }
    part.kind()
}

/// Its text starts on the next line, and ends at the first line that is the delimiter.
fn is_sound_here_document(parts: &[Node], source: &str) -> Option<bool> {
    let start = parts.iter().find(|part| part.kind() == "heredoc_start")?;
    let written = &source[start.byte_range()];
    let quoted = ['\'', '"'].iter().find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote));
    let delimiter = quoted.or(written.strip_prefix('\\')).unwrap_or(written);
    let is_plain =
        !delimiter.is_empty() && delimiter.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let line_end = start.end_byte() + source[start.end_byte()..].find('\n')?;
    let head: Vec<_> =
        parts.iter().filter(|part| !matches!(part.kind(), "heredoc_body" | "heredoc_end")).collect();
    let next_starts = head[1..].iter().map(|part| part.start_byte()).chain([line_end]);
    let is_one_line = head.iter().zip(next_starts).all(|(part, next)| {
        source.get(part.end_byte()..next).is_some_and(|gap| gap.trim_matches([' ', '\t']).is_empty())
    });
    let tabs: &[char] = if head.iter().any(|part| part.kind() == "<<-") { &['\t'] } else { &[] };
    let mut end = line_end;
    source[line_end + 1..].split('\n').find(|line| {
        end += line.len() + 1;
        line.trim_start_matches(tabs) == delimiter
    })?;
    let is_joined =
        written == delimiter && source[..end - delimiter.len()].trim_end_matches(tabs).ends_with("\\\n");
    let stands_alone = source[start.end_byte()..].starts_with([' ', '\t', '\n', '|', '&', '>']);
    Some(is_plain && stands_alone && is_one_line && !is_joined && parts.last()?.end_byte() == end)
}

fn is_one_word(text: &str) -> bool {
    let mut characters = text.chars();
    while let Some(next) = characters.next() {
        let is_sound = match next {
            '\\' => characters.next().is_some(),
            _ => !OPERATORS.contains(&next) && !matches!(next, ' ' | '\t' | '\'' | '"' | '`' | '$'),
        };
        if !is_sound {
            return false;
        }
    }
    true
}
