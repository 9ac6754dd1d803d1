//! The three dialects: the streams that they read, and the exact requests that they send.

use crate::support::*;

/// Runs one `act` with a tool that only records its input.
fn act(model: &Server, llm: Value) -> Ran {
    let project = Project::new().env("KEY", "sk-test");
    let mut llm = llm;
    (llm["BaseUrl"], llm["Model"], llm["ApiKeyEnvVar"], llm["MaxRetries"]) =
        (format!("{}/v1", model.url).into(), "m".into(), "KEY".into(), 0.into());
    let script = "const calls = []; let text = '';
        const tool = toolBuilder().name('file_read').description('Reads').withSchema({ type: 'object' }).access('read').execute((input) => (calls.push({ name: 'file_read', arguments: input }), 'R')).build();
        const tools = ['file_read', 'list_mounts', 'file_write'].map((name) => name === 'file_read' ? tool : toolBuilder().name(name).access('read').execute((input) => (calls.push({ name, arguments: input }), 'R')).build());
        const body = (_, ctx) => ctx.llm.act('Go', { system: 'S', tools: tools.slice(0, inputs.tools), maxIterations: inputs.steps, effort: 'high', cache: { systemPrompt: true }, onDelta: (more) => text += more });
        const agent = agentBuilder().name('a').role('r').goal('g').body(body).build();
        globalThis.result = await crewBuilder().withAgent(agent).build().run().then(() => ({ text, tool_calls: calls }), (error) => ({ error: error instanceof LlmError && calls.length === 0 }));";
    let inputs = llm
        .as_object_mut()
        .unwrap()
        .remove("inputs")
        .unwrap_or(json!({ "tools": 1, "steps": 2 }))
        .to_string();
    project
        .settings(json!({ "Llm": llm }))
        .write("x.ork.ts", script)
        .ork(&["run", "x.ork.ts", "--inputs", &inputs])
}

#[test]
fn the_stream_cases_pass_whole_and_byte_by_byte() {
    for case in cases("streams") {
        let given: Vec<Vec<u8>> =
            case["chunks"].as_array().unwrap().iter().map(|chunk| chunk.as_str().unwrap().into()).collect();
        for chunks in [given.clone(), given.concat().into_iter().map(|byte| vec![byte]).collect()] {
            let model = Server::new([Reply { chunks, ..Reply::events(&[]) }]);
            let ran =
                act(&model, json!({ "Provider": case["dialect"], "inputs": { "tools": 3, "steps": 1 } }));
            assert_eq!(ran.json()["result"], case["expect"], "{}: {ran}", case["name"]);
        }
    }
}

#[test]
fn chat_completions_sends_this() {
    let call = json!({ "index": 0, "id": "c1", "function": { "name": "file_read", "arguments": "{\"path\":\"a\"}" }, "extra_content": { "signature": "G" } });
    let model = Server::new([
        finished(vec![delta(json!({ "reasoning_content": "Hm" })), delta(json!({ "tool_calls": [call] }))]),
        text("ok"),
    ]);
    act(&model, json!({ "Provider": "deepseek", "MaxTokens": 99, "Thinking": { "Enabled": true } })).ok();
    let call = json!({ "id": "c1", "type": "function", "function": call["function"], "extra_content": call["extra_content"] });
    let expected = json!({
        "model": "m", "stream": true, "max_tokens": 99, "stream_options": { "include_usage": true }, "reasoning_effort": "high", "thinking": { "type": "enabled" },
        "tools": [{ "type": "function", "function": { "name": "file_read", "description": "Reads", "parameters": { "type": "object" } } }],
        "messages": [
            { "role": "system", "content": "S" }, { "role": "user", "content": "Go" },
            { "role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": "Hm" }, { "role": "tool", "content": "R", "tool_call_id": "c1" },
        ],
    });
    let seen = model.last();
    assert_eq!(
        (&seen.line[..], &seen.headers["authorization"][..], seen.body),
        ("POST /v1/chat/completions", "Bearer sk-test", expected)
    );
}

#[test]
fn responses_sends_this() {
    let reasoning = json!({ "type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "E" });
    let call = json!({ "type": "function_call", "id": "f1", "call_id": "c1", "name": "file_read", "arguments": "{\"path\":\"a\"}" });
    let done = |index: usize, item: &Value| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
    let end = json!({ "type": "response.completed", "response": { "status": "completed", "output": [reasoning, call] } });
    let model = Server::new([Reply::events(&[done(0, &reasoning), done(1, &call), end])]);
    act(&model, json!({ "Provider": "openai-responses", "MaxTokens": 99 })).ok();
    let expected = json!({
        "model": "m", "stream": true, "store": false, "instructions": "S", "max_output_tokens": 99, "reasoning": { "effort": "high" },
        "tools": [{ "type": "function", "name": "file_read", "description": "Reads", "parameters": { "type": "object" }, "strict": false }],
        "input": [{ "role": "user", "content": "Go" }, reasoning, call, { "type": "function_call_output", "call_id": "c1", "output": "R" }],
    });
    assert_eq!((&model.last().line[..], model.last().body), ("POST /v1/responses", expected));
}

#[test]
fn anthropic_messages_sends_this() {
    let start = |index: usize, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let more =
        |index: usize, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let stop = |index: usize| json!({ "type": "content_block_stop", "index": index });
    let model = Server::new([Reply::events(&[
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 1 } } }),
        start(0, json!({ "type": "thinking", "thinking": "" })),
        more(0, json!({ "type": "thinking_delta", "thinking": "Hm" })),
        more(0, json!({ "type": "signature_delta", "signature": "G" })),
        stop(0),
        start(1, json!({ "type": "tool_use", "id": "c1", "name": "file_read", "input": {} })),
        more(1, json!({ "type": "input_json_delta", "partial_json": "{\"path\":\"a\"}" })),
        stop(1),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
        json!({ "type": "message_stop" }),
    ])]);
    let ran =
        act(&model, json!({ "Provider": "anthropic", "Temperature": 0.2, "Thinking": { "Enabled": true } }));
    assert_eq!(ran.ok().err.matches("Temperature").count(), 1, "{ran}");
    let expected = json!({
        "model": "m", "stream": true, "max_tokens": 16384, "thinking": { "type": "adaptive", "display": "summarized" }, "output_config": { "effort": "high" },
        "system": [{ "type": "text", "text": "S", "cache_control": { "type": "ephemeral" } }],
        "tools": [{ "name": "file_read", "description": "Reads", "input_schema": { "type": "object" } }],
        "messages": [
            { "role": "user", "content": [{ "type": "text", "text": "Go" }] },
            { "role": "assistant", "content": [{ "type": "thinking", "thinking": "Hm", "signature": "G" }, { "type": "tool_use", "id": "c1", "name": "file_read", "input": { "path": "a" } }] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c1", "content": "R", "is_error": false }] },
        ],
    });
    let seen = model.last();
    assert_eq!(
        (&seen.line[..], &seen.headers["x-api-key"][..], seen.body),
        ("POST /v1/messages", "sk-test", expected)
    );
}

#[test]
fn calls_written_as_text_are_read_and_examples_are_not() {
    let call = r#"{"name": "file_read", "arguments": {"path": "a"}}"#;
    for (reply, is_call) in [
        (format!("Let me look. <tool_call>{call}</tool_call>"), true),
        (format!("[TOOL_CALL]{call}[/TOOL_CALL]"), true),
        (format!("<think>hm</think><|tool_call|>{call}"), true),
        (format!("```json\n{call}\n```"), true),
        (format!(r#"{{"tool_call": {call}}}"#), true),
        (format!("For example:\n```json\n{call}\n```"), false),
        (format!("{call} is how a call is written."), false),
        (r#"{"name": "Ada", "age": 36}"#.into(), false),
    ] {
        let model = Server::new([text(&reply), text("done")]);
        let result = act(&model, json!({ "NativeToolCalling": false })).json()["result"].take();
        assert_eq!(
            result["tool_calls"],
            if is_call { json!([serde_json::from_str::<Value>(call).unwrap()]) } else { json!([]) },
            "{reply}"
        );
        assert!(model.last().body["tools"].is_null());
        let expected = if is_call { "Result of file_read:\nR" } else { "Go" };
        assert_eq!(model.last().last().split("\n\n").next(), Some(expected));
    }
}

#[test]
fn a_server_with_no_tools_gets_them_as_text() {
    let model = Server::new([
        Reply::json(400, json!({ "error": { "message": "m does not support tools" } })),
        text("done"),
    ]);
    act(&model, json!({})).ok().says("NativeToolCalling");
    contains(&model.last().body["messages"][0], "<tool_call>");
}

#[test]
fn ids_are_made_unique_and_reasoning_stays_with_its_model() {
    let thought =
        || finished(vec![delta(json!({ "reasoning_content": "Private thought", "content": "ok" }))]);
    let model = Server::new([
        call("glob", json!({ "pattern": "a" })),
        call("glob", json!({ "pattern": "b" })),
        thought(),
    ]);
    let project = Project::with_model(&model);
    project.print("one").ok().prints("ok");
    project.ork(&["-c", "-p", "two"]).ok();
    let messages = model.last().body["messages"].take();
    assert_eq!(
        (&messages[2]["tool_calls"][0]["id"], &messages[4]["tool_calls"][0]["id"]),
        (&messages[3]["tool_call_id"], &messages[5]["tool_call_id"])
    );
    assert_ne!(messages[3]["tool_call_id"], messages[5]["tool_call_id"]);
    assert_eq!(messages[6]["reasoning_content"], "Private thought");
    project.piped(&["-c"], "/model other\nthree\n").ok();
    assert!(
        model.last().body["model"] == "other" && !model.last().body.to_string().contains("Private thought")
    );
}

/// The request that this call of `ctx.llm` makes.
fn sent(provider: &str, name: &str, expression: &str) -> Value {
    let model = Server::new([Reply::json(400, json!({}))]);
    let project = Project::new();
    project.settings(json!({ "Llm": { "Provider": provider, "BaseUrl": model.url, "Model": name } }));
    project.command("go", &format!("await ctx.llm.{expression};")).print("/go").says("answered 400");
    model.last().body
}

#[test]
fn json_is_asked_for_as_each_provider_demands() {
    let extract = "extract('Count', { type: 'object' }, { maxTokens: 5 })";
    let body = sent("openai-responses", "m", extract);
    contains(&body["input"], "JSON");
    assert_eq!(body["max_output_tokens"], 16);
    let json_mode = "complete('Count', { system: 'S', responseFormat: 'json_object' })";
    let messages = sent("deepseek", "m", json_mode)["messages"].take();
    assert_eq!(
        (messages[0]["content"].as_str().unwrap().contains("JSON"), &messages[1]["role"]),
        (true, &json!("user"))
    );
    let with = |schema: &Value| format!("complete('Count', {{ responseFormat: {{ schema: {schema} }} }})");
    let open = json!({ "type": "object", "properties": { "minimum": { "type": "integer", "minimum": 1 } } });
    let closed = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    for (schema, strict) in [(&open, false), (&closed, true)] {
        assert_eq!(sent("openai-responses", "m", &with(schema))["text"]["format"]["strict"], strict);
    }
    assert_eq!(
        sent("anthropic", "m", &with(&open))["output_config"]["format"]["schema"],
        json!({ "type": "object", "properties": { "minimum": { "type": "integer", "description": "{\"minimum\":1}" } }, "additionalProperties": false })
    );
    let map = sent(
        "anthropic",
        "m",
        &with(&json!({ "type": "object", "additionalProperties": { "type": "string" } })),
    );
    assert!(map["output_config"].is_null());
    contains(&map["system"], "fits this schema");
}

#[test]
fn each_generation_of_claude_gets_its_own_thinking() {
    for (model, effort, thinking, sent_effort) in [
        (
            "claude-haiku-4-5-20251001",
            "high",
            json!({ "type": "enabled", "budget_tokens": 8192 }),
            json!(null),
        ),
        ("claude-sonnet-4-6", "xhigh", json!(null), json!("high")),
        ("claude-opus-5", "none", json!({ "type": "disabled" }), json!(null)),
        ("claude-opus-5-5", "none", json!(null), json!("low")),
    ] {
        let body = sent("anthropic", model, &format!("complete('Go', {{ effort: '{effort}' }})"));
        assert_eq!(
            (&body["thinking"], &body["output_config"]["effort"]),
            (&thinking, &sent_effort),
            "{model}"
        );
    }
}

#[test]
fn a_history_from_another_model_is_one_that_each_vendor_takes() {
    let model = Server::new([call("functions.no such", json!({})), Reply::json(400, json!({}))]);
    let project = Project::with_model(&model);
    project.print("one").exits(2);
    let resumed = |provider: &str| {
        project.settings(json!({ "Llm": { "Provider": provider } })).ork(&["-c", "-p", "two"]).exits(2);
        model.last().body["messages"].take()
    };
    let mistral = resumed("mistral");
    assert_eq!([3, 4, 5].map(|at| mistral[at]["role"].as_str().unwrap()), ["tool", "assistant", "user"]);
    assert_eq!(mistral[2]["tool_calls"][0]["function"]["name"], "functions_no_such");
    contains(&resumed("gemini")[2]["tool_calls"][0]["extra_content"], "skip_thought_signature_validator");
    assert_eq!(resumed("moonshot")[2]["reasoning_content"], " ");
}

#[test]
fn names_and_signed_thoughts_go_as_each_vendor_takes_them() {
    let named = "chat({ messages: [{ role: 'user', content: 'Hi', name: 'Ada L' }] })";
    assert_eq!(sent("openai", "m", named)["messages"][0]["name"], "Ada_L");
    assert_eq!(sent("mistral", "m", named)["messages"][0], json!({ "role": "user", "content": "Hi" }));
    let thought =
        json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm" }], "signature": "G" });
    let call = json!({ "id": "c1", "function": { "name": "file_read", "arguments": "{}" } });
    let model = Server::new([
        finished(vec![delta(json!({ "content": [thought], "tool_calls": [call] }))]),
        text("ok"),
    ]);
    act(&model, json!({ "Provider": "mistral" })).ok();
    assert_eq!(model.last().body["messages"][2]["content"], json!([thought]));
}
