//! Tool calls written as text, for models that have no others. Calls are read from the model's
//! reply alone, never from a result, and a JSON example in an answer is not a call.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::message::{Message, Role, ToolCall};
use super::request::{Offers, Request};
use crate::net::json;

pub const PROFILES: [(&str, &str); 2] = [
    (
        "default",
        "You can use these tools:\n{{TOOLS}}\n\nTo call one, write its name and its arguments in this form, and then stop:\n\
         {{EXAMPLE}}\nThe result comes in the next message; never make one up. To change a file, call a tool: \
         showing code changes nothing. When you have what you need, answer in plain text with no call.",
    ),
    (
        "brief",
        "Tools:\n{{TOOLS}}\nCall one as <tool_call>{\"name\": \"…\", \
         \"arguments\": {…}}</tool_call>, or answer in plain text.",
    ),
];

/// Follows each result. With no question before it, a small model makes its last call again.
const NEXT: &str =
    "That call is done. What does its result tell you? Answer, unless you need a different call.";

static TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)<\|?tool_call\|?>|\[tool_calls?\]|<function_call>"));
static CLOSER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[\s`]*(<\|?/(tool|function)_call\|?>|\[/tool_calls?\])"));
static THOUGHT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)^<think>.*?(</think>|$)"));
static THOUGHT_OR_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?i)(?<thought><think>)|(?<tag>{})|{}", *TAG, *UNTAGGED)));
static UNTAGGED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)(```(json)?\s*)?[\[{][\s{]*"(name|function|tool_call)""#));
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)example|for instance|e\.g\.|looks? like|would|could|format|such as|sample|contains|says|you can",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns above are valid")
}

/// The same request with no native tools: they are described in the system prompt.
pub fn rewrite(request: &Request, template: &str) -> Request {
    let tools: Vec<_> = request.tools.list.iter().map(|tool| json!(tool).to_string()).collect();
    let mut messages: Vec<Message> = Vec::new();
    if !tools.is_empty() {
        let template = if template.contains("{{TOOLS}}") {
            template.into()
        } else {
            format!("{template}\n\n{}", PROFILES[1].1)
        };
        messages.push(Message::new(
            Role::System,
            template.replace("{{EXAMPLE}}", &example(&request.tools)).replace("{{TOOLS}}", &tools.join("\n")),
        ));
    }
    for message in &request.messages {
        let mut plain =
            Message { images: message.images.clone(), ..Message::new(message.role, &message.content) };
        for call in &message.tool_calls {
            plain.content += &format!(
                "\n<tool_call>{}</tool_call>",
                json!({ "name": call.name, "arguments": call.arguments })
            );
        }
        if message.role == Role::Tool {
            (plain.role, plain.content) = (
                Role::User,
                format!(
                    "Result of {}:\n{}\n\n{NEXT}",
                    message.name.as_deref().unwrap_or("the tool"),
                    message.content
                ),
            );
        }
        // Many local templates take only turns that alternate.
        match messages.last_mut().filter(|last| last.role == plain.role) {
            Some(last) if last.role == Role::System => {
                last.content = format!("{}\n\n{}", plain.content, last.content)
            }
            Some(last) => {
                last.content += &format!("\n\n{}", plain.content);
                last.images.extend(plain.images);
            }
            None => messages.push(Message { content: plain.content.trim_start().into(), ..plain }),
        }
    }
    Request {
        messages: messages.into_iter().map(Arc::new).collect(),
        tools: Arc::default(),
        options: request.options.clone(),
    }
}

/// Small models copy an example word for word, so it names a real tool and its real arguments.
fn example(offers: &Offers) -> String {
    let Some(tool) = offers.list.first() else { return String::new() };
    let required = tool.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let arguments: Value = required.map(|name| (name, "...")).collect();
    format!("<tool_call>{}</tool_call>", json!({ "name": tool.name, "arguments": arguments }))
}

#[derive(Debug, Default)]
pub struct Read {
    /// The reply without its calls.
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// A tagged call is cut short, or is not JSON.
    pub malformed: bool,
}

pub fn read(reply: &str, offers: &Offers) -> Read {
    // Each comma may be a value to parse.
    if memchr::memchr_iter(b',', reply.as_bytes()).nth(json::MAX_VALUES).is_some() {
        return Read { malformed: true, ..Read::default() };
    }
    let spoken = without_thoughts(reply);
    let read = read_tagged(&spoken).or_else(|| read_untagged(&spoken, offers));
    // A model that says nothing else may have left its call among its thoughts.
    let read = read.or_else(|| {
        read_tagged(reply)
            .filter(|_| spoken.trim().is_empty())
            .map(|read| Read { text: String::new(), ..read })
    });
    read.unwrap_or_else(|| Read { text: spoken.trim().into(), ..Read::default() })
}

/// A `<think>` in a call's arguments, or in a code span, begins no thought.
fn without_thoughts(reply: &str) -> String {
    let mut spoken = String::new();
    let mut from = 0;
    while let Some(found) = THOUGHT_OR_CALL.captures_at(reply, from) {
        let Range { start, end } = found.get_match().range();
        let is_thought = found.name("thought").is_some() && !reply[..start].ends_with('`');
        let (kept, next) = match is_thought.then(|| THOUGHT.find(&reply[start..])).flatten() {
            Some(thought) => (start, start + thought.end()),
            None => {
                let call = calls_at(reply, if found.name("tag").is_some() { end } else { start }).1;
                (call.end.max(end), call.end.max(end))
            }
        };
        spoken += &reply[from..kept];
        from = next;
    }
    spoken + &reply[from..]
}

fn read_tagged(text: &str) -> Option<Read> {
    let mut read = Read::default();
    let mut from = 0;
    let ends_with_fence = text.trim_end().ends_with("```");
    // Those inside a call's arguments are not counted.
    let mut fences = 0;
    let fences_in = |part: Range<usize>| text[part].matches("```").count();
    while let Some(tag) = TAG.find_at(text, from) {
        fences += fences_in(from..tag.start());
        // In a code span, or a fence with prose after it, the tag is being talked about.
        let is_quoted = text[from..tag.start()].ends_with('`') || (fences % 2 == 1 && !ends_with_fence);
        if read.calls.is_empty() {
            read.text += &text[from..if is_quoted { tag.end() } else { tag.start() }];
        }
        if is_quoted {
            from = tag.end();
            continue;
        }
        let (calls, span) = calls_at(text, tag.end());
        let rest = &text[span.end..];
        read.malformed |= calls.is_empty() || rest.trim_start_matches(is_filler).starts_with('{');
        read.calls.extend(calls);
        from = span.end + CLOSER.find(rest).map_or(0, |closer| closer.end());
        let opening = text[span.clone()].find(['{', '[']).unwrap_or(0);
        fences += fences_in(span.start..span.start + opening) + fences_in(span.end..from);
        if read.malformed {
            break;
        }
    }
    // What follows a call was written without its result, so it is dropped.
    read.text = read.text.trim().into();
    (read.malformed || !read.calls.is_empty()).then_some(read)
}

/// With no tag, JSON is a call only if it names an offered tool, ends the reply and is not
/// introduced as an illustration.
fn read_untagged(text: &str, offers: &Offers) -> Option<Read> {
    let start = UNTAGGED.find(text)?.start();
    let (calls, span) = calls_at(text, start);
    let offered =
        calls.iter().all(|call| offers.list.iter().any(|tool| crate::names::means(&call.name, &tool.name)));
    let is_call = offered
        && !calls.is_empty()
        && text[span.end..].trim_matches(['`', ' ', '\n', '\r']).is_empty()
        && !EXAMPLE.is_match(&text[..start]);
    is_call.then(|| Read { text: text[..start].trim().into(), calls, malformed: false })
}

fn is_filler(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '`' | ',')
}

fn calls_at(text: &str, start: usize) -> (Vec<ToolCall>, Range<usize>) {
    let mut calls = Vec::new();
    let mut end = start;
    loop {
        let rest = text[end..].trim_start_matches(is_filler).trim_start_matches("json");
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let whole = values.next().and_then(Result::ok).map(|_| &rest.as_bytes()[..values.byte_offset()]);
        let found: Option<Vec<_>> = match whole.map(json::parse) {
            Some(Ok(Value::Array(items))) => items.iter().map(call_from).collect(),
            Some(Ok(value)) => call_from(&value).map(|call| vec![call]),
            _ => None,
        };
        let Some(found) = found else { return (calls, start..end) };
        calls.extend(found);
        end = text.len() - rest.len() + values.byte_offset();
    }
}

fn call_from(value: &Value) -> Option<ToolCall> {
    let call = value.get("tool_call").unwrap_or(value);
    let call = call.get("function").filter(|function| function.is_object()).unwrap_or(call);
    let arguments = call.get("arguments").or(call.get("parameters")).cloned();
    // An object with other keys and no arguments is data that happens to have a name.
    let arguments = arguments.or_else(|| (call.as_object()?.len() == 1).then(|| json!({})))?;
    Some(ToolCall { id: String::new(), name: call["name"].as_str()?.into(), arguments })
}

/// How much of a streaming reply is surely not the start of a call.
pub fn safe_length(text: &str) -> usize {
    text.find(['<', '[', '{', '`']).unwrap_or(text.len())
}
