//! Seeded properties and hard cases of the readers of a model's reply. `PROPTEST_CASES` runs more.

use ork::llm::{Dialect, Offers, Piece, Reader, Reply, ToolOffer, text_calls};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Value, contains, delta, json};

const DIALECTS: [Dialect; 3] = [Dialect::Chat, Dialect::Responses, Dialect::Anthropic];

/// The text, and each call's name and arguments.
type Said = (String, Vec<(String, Value)>);

fn read<'a>(dialect: Dialect, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, String> {
    let mut reader = Reader::new(dialect);
    let outcome = chunks.into_iter().try_for_each(|chunk| reader.feed(chunk)).and_then(|()| reader.end());
    let finish = outcome.and_then(|draft| {
        let texts = draft.pieces.iter().map(|piece| if let Piece::Text(text) = piece { &**text } else { "" });
        assert_eq!(texts.collect::<String>(), draft.text);
        draft.finish("Llm")
    });
    finish.map(|(reply, _)| reply).map_err(|failure| format!("{:?}: {}", failure.code, failure.message))
}

fn said(reply: Reply) -> Said {
    let calls = reply.message.tool_calls.into_iter().map(|call| (call.name, call.arguments));
    (reply.message.content, calls.collect())
}

fn framed(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn read_events(dialect: Dialect, events: &[Value]) -> Result<Reply, String> {
    read(dialect, [framed(events).as_bytes()])
}

fn stop(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

fn call_piece(name: &str, arguments: &str) -> Value {
    delta(json!({ "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] }))
}

fn pieces(text: &str, length: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(length).map(String::from_iter).collect()
}

/// The events in which a provider says this. The last one says that the reply is whole.
fn events(dialect: Dialect, (text, calls): &Said, length: usize) -> Vec<Value> {
    let mut events = Vec::new();
    if dialect == Dialect::Anthropic {
        events.push(json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }));
    }
    events.extend(pieces(text, length).into_iter().map(|text| match dialect {
        Dialect::Chat => delta(json!({ "content": text })),
        Dialect::Responses => json!({ "type": "response.output_text.delta", "delta": text }),
        Dialect::Anthropic => json!({ "type": "content_block_delta", "index": 0, "delta": { "text": text } }),
    }));
    let mut turns = Vec::new();
    for (index, (name, arguments)) in (1..).zip(calls) {
        let id = format!("c{index}");
        events.push(match dialect {
            Dialect::Chat => delta(json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name } }] })),
            Dialect::Responses => json!({ "type": "response.output_item.added", "output_index": index, "item": { "type": "function_call", "call_id": id, "name": name } }),
            Dialect::Anthropic => json!({ "type": "content_block_start", "index": index, "content_block": { "type": "tool_use", "id": id, "name": name, "input": {} } }),
        });
        turns.extend(pieces(&arguments.to_string(), length).into_iter().map(|more| match dialect {
            Dialect::Chat => delta(json!({ "tool_calls": [{ "index": index, "function": { "arguments": more } }] })),
            Dialect::Responses => json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": more }),
            Dialect::Anthropic => json!({ "type": "content_block_delta", "index": index, "delta": { "partial_json": more } }),
        }).enumerate());
    }
    // The calls' arguments come interleaved.
    turns.sort_by_key(|(turn, _)| *turn);
    events.extend(turns.into_iter().map(|(_, event)| event));
    events.push(match dialect {
        Dialect::Chat => stop("tool_calls"),
        Dialect::Responses => json!({ "type": "response.completed", "response": { "status": "completed" } }),
        Dialect::Anthropic => json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
    });
    events
}

fn split<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut cuts: Vec<_> =
        cuts.iter().map(|cut| cut.index(bytes.len() + 1)).chain([0, bytes.len()]).collect();
    cuts.sort();
    cuts.windows(2).map(|ends| &bytes[ends[0]..ends[1]]).collect()
}

/// Text made of all that means something to one of the readers.
fn tricky() -> impl Strategy<Value = String> {
    let words = [
        "a",
        " ",
        "é",
        "😀",
        "\n",
        "\r",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        ",",
        "`",
        "```",
        "data:",
        "[DONE]",
        "\u{feff}",
        "<think>",
        "</think>",
        "<tool_call>",
        "</tool_call>",
        "[TOOL_CALLS]",
        "{\"name\":\"read\"}",
        "\"error\"",
    ];
    prop::collection::vec(select(words.to_vec()), 0..8).prop_map(|words| words.concat())
}

fn calls() -> impl Strategy<Value = Vec<(String, Value)>> {
    let arguments =
        (tricky(), tricky(), any::<i32>()).prop_map(|(key, text, n)| json!({ "text": text, key: [n, {}] }));
    prop::collection::vec(("read|write", arguments), 1..4)
}

/// Values of any shape, under the names that the dialects look for.
fn noise() -> impl Strategy<Value = Value> {
    let words = "type index delta choices message content tool_calls function name arguments id call_id text item output \
        response usage output_index content_block partial_json thinking reasoning_details finish_reason stop_reason \
        tool_use function_call content_block_start content_block_delta message_delta response.completed \
        response.output_item.done input_tokens cache_read_input_tokens signature {} {";
    let word = || select(words.split(' ').collect::<Vec<_>>());
    let leaf = prop_oneof![
        word().prop_map(Value::from),
        select(vec![json!(null), json!(0), json!(-1), json!(u64::MAX), json!([])])
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn pointers(value: &Value, at: String) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(key, item)| pointers(item, format!("{at}/{key}"))).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| pointers(field, format!("{at}/{key}"))).collect()
        }
        _ => Vec::new(),
    };
    [vec![at], inner].concat()
}

fn read_text(reply: &str) -> Option<Said> {
    let offer = ToolOffer { name: "read".into(), description: String::new(), parameters: json!({}) };
    let read = text_calls::read(reply, &Offers::new(vec![offer]));
    let calls = read.calls.into_iter().map(|call| (call.name, call.arguments));
    (!read.malformed).then_some((read.text, calls.collect()))
}

fn written((name, arguments): &(String, Value)) -> String {
    json!({ "name": name, "arguments": arguments }).to_string()
}

const FORMS: [(&str, &str); 5] = [
    ("<tool_call>", "</tool_call>"),
    ("<tool_call>\n```json\n", "\n```\n</tool_call>\n"),
    ("<|tool_call|>", "\n"),
    ("[TOOL_CALLS][", "]"),
    ("<function_call> ", " </function_call> and "),
];

fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(150) }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_reply_is_read_back_however_it_is_framed_and_split(
        dialect in select(&DIALECTS[..]), reply in (tricky(), calls()), length in 1..12usize, cuts: Vec<Index>,
        newline in select(&["\n", "\r\n", "\r"][..]), opening in select(&["", "\u{feff}", ": hi\n\n"][..]),
        field in select(&["data:", "data: ", "event: x\nid: 1\ndata: ", ":\ndata:\ndata: "][..]), pretty: bool,
    ) {
        let event = |event: &Value| match pretty {
            true => format!("{field}{}\n\n", format!("{event:#}").replace('\n', "\ndata: ")),
            false => format!("{field}{event}\n\n"),
        };
        let body = opening.to_owned() + &events(dialect, &reply, length).iter().map(event).collect::<String>();
        let body = body.replace('\n', newline);
        prop_assert_eq!(read(dialect, split(body.as_bytes(), &cuts)).map(said), Ok(reply));
    }

    #[test]
    fn a_cut_stream_gives_no_call(dialect in select(&DIALECTS[..]), reply in (tricky(), calls()), cut: Index, near_end in 1..60usize) {
        let body = framed(&events(dialect, &reply, 9));
        let whole = body.trim_end().as_bytes();
        for end in [cut.index(whole.len()), whole.len() - near_end] {
            prop_assert!(read(dialect, [&whole[..end]]).is_err());
        }
    }

    #[test]
    fn arguments_that_the_token_limit_cut_give_no_call(calls in calls(), cut: Index, length in 1..9usize) {
        let text = calls[0].1.to_string();
        let mut events = vec![call_piece("read", "")];
        let kept = &text[..text.floor_char_boundary(cut.index(text.len()))];
        events.extend(pieces(kept, length).iter().map(|more| call_piece("", more)).chain([stop("length")]));
        prop_assert!(read_events(Dialect::Chat, &events).is_err_and(|why| why.contains("MaxTokens")));
    }

    #[test]
    fn calls_with_no_id_or_index_stay_apart(mut calls in calls(), resends: bool, bare: bool, length in 1..9usize) {
        calls.dedup();
        let mut events = Vec::new();
        if bare {
            events.push(call_piece("list", ""));
        }
        for (name, arguments) in &calls {
            let text = arguments.to_string();
            events.extend(pieces(&text, length).iter().map(|more| call_piece(name, more)));
            events.extend(resends.then(|| call_piece(name, &text)));
        }
        events.push(stop("stop"));
        let expected = bare.then(|| ("list".into(), json!({}))).into_iter().chain(calls).collect();
        prop_assert_eq!(read_events(Dialect::Chat, &events).map(said), Ok((String::new(), expected)));
    }

    #[test]
    fn a_damaged_stream_is_read_alike_in_any_split(
        dialect in select(&DIALECTS[..]), reply in (tricky(), calls()), cuts: Vec<Index>,
        changes in prop::collection::vec((any::<Index>(), noise()), 0..5), flips in prop::collection::vec((any::<Index>(), any::<u8>()), 0..2),
    ) {
        let mut events = json!(events(dialect, &reply, 20));
        for (place, value) in changes {
            let pointer = place.get(&pointers(&events, String::new())[1..]).clone();
            *events.pointer_mut(&pointer).unwrap() = value;
        }
        let mut body = framed(events.as_array().unwrap()).into_bytes();
        flips.into_iter().for_each(|(place, byte)| *place.get_mut(&mut body) = byte);
        prop_assert_eq!(read(dialect, split(&body, &cuts)).map(said), read(dialect, [&body[..]]).map(said));
    }

    #[test]
    fn calls_written_as_text_are_read_back(calls in calls(), (open, close) in select(&FORMS[..]), thinks: bool) {
        let thought = if thinks { "<think><tool_call>{\"name\":\"write\"}</think>\n" } else { "" };
        let text: String = calls.iter().map(|call| format!("{open}{}{close}", written(call))).collect();
        prop_assert_eq!(read_text(&format!("{thought}I look.\n{text}")), Some(("I look.".into(), calls)));
    }

    #[test]
    fn a_text_cut_inside_a_call_gives_none(calls in calls(), cut: Index, between in select(&["</tool_call><tool_call>", ", ", "\n"][..])) {
        let mut texts: Vec<_> = calls.iter().map(written).collect();
        let last = texts.last_mut().unwrap();
        last.truncate(last.floor_char_boundary(1 + cut.index(last.len() - 1)));
        prop_assert_eq!(read_text(&format!("<tool_call>{}", texts.join(between))), None);
    }

    #[test]
    fn any_text_is_read_and_only_a_whole_call_counts(parts in prop::collection::vec(tricky(), 0..4)) {
        let text = parts.concat();
        let found = read_text(&text).map_or(0, |(_, calls)| calls.len());
        let whole = text.matches("{\"name\":\"read\"}").count();
        prop_assert!(found <= whole);
    }
}

#[test]
fn an_answer_about_thinking_is_whole() {
    let answer = "Some models write `<think>` first, and then answer.";
    assert_eq!(read_text(answer), Some((answer.into(), vec![])));
    let rejected =
        r#"So. <think>Maybe <tool_call>{"name":"write","arguments":{}}</tool_call>? No.</think>Done."#;
    assert_eq!(read_text(rejected), Some(("So. Done.".into(), vec![])));
}

/// At these sizes, work that grew with the square would take hours.
#[test]
fn long_replies_take_linear_time() {
    assert_eq!(read_text(&"`<tool_call>` ".repeat(100_000)).unwrap().1, []);
    let body = framed(&[call_piece("read", "{\"a\":\"")])
        + &framed(&[call_piece("read", &"}{".repeat(100))]).repeat(20_000);
    let body = body + &framed(&[call_piece("read", "\"}"), stop("stop")]);
    assert_eq!(
        said(read(Dialect::Chat, [body.as_bytes()]).unwrap()).1[0].1["a"].as_str().unwrap().len(),
        4_000_000
    );
}

#[test]
fn a_reply_past_a_limit_is_refused() {
    let endless = |dialect, piece: &str| read(dialect, std::iter::repeat(piece.as_bytes())).unwrap_err();
    let long = "x".repeat(1 << 16);
    contains(endless(Dialect::Chat, &long), "an event is larger than 32 MiB");
    contains(endless(Dialect::Chat, &format!("data: {long}\n")), "an event is larger than 32 MiB");
    contains(endless(Dialect::Chat, &format!("data:\n\n:{long}\n")), "longer than 256 MiB");
    contains(
        endless(Dialect::Chat, &framed(&[delta(json!({ "content": long }))])),
        "it is larger than 32 MiB",
    );
    let item = json!({ "type": "response.output_item.done", "item": vec![0; 1000] });
    contains(endless(Dialect::Responses, &framed(&[item])), "it is larger than 32 MiB");
    contains(
        endless(Dialect::Chat, &framed(&[call_piece("a", "{}"), call_piece("b", "{}")])),
        "more than 1024 tool calls",
    );
    contains(
        endless(Dialect::Chat, &format!("data: [{}0]\n\n", "0,".repeat(2_000_000))),
        "more than 2000000 values",
    );
    let far = json!({ "type": "content_block_start", "index": u64::MAX, "content_block": {} });
    contains(endless(Dialect::Anthropic, &framed(&[far])), "more than 10000 blocks");
    // It could be parsed here, but not again from inside a stored session.
    let deep = format!("{}1{}", "{\"a\":".repeat(126), "}".repeat(126));
    contains(
        read_events(Dialect::Chat, &[call_piece("a", &deep), stop("stop")]).unwrap_err(),
        "nested more than 100 deep",
    );
    assert_eq!(read_text(&format!("<tool_call>{{\"name\":\"read\",\"arguments\":{deep}}}")), None);
}

#[test]
fn json_in_an_answer_is_measured_before_it_is_parsed() {
    let dense = format!("[{}0]", "0,".repeat(2_000_000));
    assert!(ork::llm::json_in(&dense).unwrap_err().to_string().contains("2000000 values"));
}

#[test]
fn each_way_of_ending_is_told_apart() {
    use Dialect::*;
    let ended = |response: Value| json!({ "type": "response.completed", "response": response });
    let failed = |code: &str| {
        ended(json!({ "instructions": "insufficient_quota", "error": { "code": code, "message": "m" } }))
    };
    let message = |part: Value| json!({ "type": "message", "content": [part] });
    let error = |kind: &str| json!({ "type": "error", "error": { "type": kind, "message": "m" } });
    for (dialect, event, expected) in [
        (Chat, stop("stop"), "whole"),
        (Chat, stop("eos"), "whole"),
        (Chat, stop("model_length"), "cut"),
        (Chat, stop("MAX_TOKENS"), "cut"),
        (Chat, stop("abort"), "BrokenStream"),
        (Chat, stop("content_filter: PROHIBITED_CONTENT"), "Refused"),
        (Chat, stop("MALFORMED_FUNCTION_CALL"), "BrokenStream"),
        (
            Chat,
            json!({ "choices": [{ "message": { "refusal": "No." } }] }),
            "Refused: the model refuses: No.",
        ),
        (Responses, ended(json!({ "output": [message(json!({ "refusal": "No." }))] })), "refuses: No."),
        (
            Responses,
            ended(json!({ "output": [message(json!({ "text": "a" })), message(json!({ "text": "b" }))] })),
            "whole ab",
        ),
        (Responses, ended(json!({ "status": "incomplete" })), "cut"),
        (
            Responses,
            ended(json!({ "incomplete_details": { "reason": "reasoning_deadline_exceeded" } })),
            "cut",
        ),
        (Responses, ended(json!({ "status": "cancelled" })), "BrokenStream"),
        (Responses, failed("server_error"), "Server"),
        (Responses, failed("rate_limit_exceeded"), "RateLimit"),
        (Responses, failed("image_too_large"), "InvalidRequest"),
        (Responses, failed("bio_policy"), "Refused"),
        (Anthropic, json!({ "type": "message", "stop_reason": "pause_turn" }), "cut"),
        (
            Anthropic,
            json!({ "type": "message", "stop_reason": "refusal", "stop_details": { "explanation": "Why." } }),
            "(refusal) Why.",
        ),
        (Anthropic, error("overloaded_error"), "Server"),
        (Anthropic, error("billing_error"), "Quota"),
        (Anthropic, error("permission_error"), "Auth"),
        (
            Anthropic,
            json!({ "error": { "message": "input length and `max_tokens` exceed context limit" } }),
            "ContextOverflow",
        ),
    ] {
        let told =
            |reply: Reply| format!("{} {}", if reply.cut { "cut" } else { "whole" }, reply.message.content);
        contains(read_events(dialect, &[event]).map_or_else(|why| why, told), expected);
    }
    contains(
        read(Chat, [&b"event: error\ndata: out of memory\n\n"[..]]).unwrap_err(),
        "Server: out of memory",
    );
    let after_done = framed(&[stop("stop")]) + "data: [DONE]\n\n" + &framed(&[call_piece("a", "{}")]);
    assert_eq!(said(read(Chat, [after_done.as_bytes()]).unwrap()).1, []);
}

#[test]
fn usage_is_counted_as_it_is_billed() {
    for (usage, tokens, cost) in [
        (json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115 }), Some(115), None),
        (
            json!({ "cost": 0.25, "is_byok": true, "cost_details": { "upstream_inference_cost": 5 } }),
            None,
            Some(5.25),
        ),
        (json!({ "cost": 5, "cost_details": { "upstream_inference_cost": 5 } }), None, Some(5.0)),
        (json!({ "prompt_tokens": u64::MAX, "completion_tokens": u64::MAX, "cost": -5 }), None, None),
    ] {
        let usage = read_events(Dialect::Chat, &[stop("stop"), json!({ "usage": usage })]).unwrap().usage;
        assert_eq!((usage.total(), usage.cost), (tokens, cost));
    }
}

#[test]
fn the_input_of_a_providers_own_tool_is_no_call() {
    let events = [
        json!({ "type": "content_block_start", "content_block": { "type": "server_tool_use" } }),
        json!({ "type": "content_block_delta", "delta": { "partial_json": "{}" } }),
        json!({ "type": "message_stop" }),
    ];
    assert_eq!(read_events(Dialect::Anthropic, &events).map(said), Ok(Said::default()));
}

#[test]
fn an_offered_schema_says_that_it_is_an_object() {
    let offer = ToolOffer { name: "read".into(), description: String::new(), parameters: json!({}) };
    assert_eq!(Offers::new(vec![offer]).list[0].parameters, json!({ "type": "object" }));
}
