//! Failures, profiles, usage and local servers.

use crate::support::*;

fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({ "error": { "message": message } }))
}

/// Prints the value of an expression, in which `llm` is `ctx.llm`.
fn eval(project: &Project, expression: &str) -> Ran {
    project
        .command(
            "eval",
            &format!("const {{ llm }} = ctx; return ctx.continue(JSON.stringify(await ({expression})));"),
        )
        .print("/eval")
}

#[test]
fn a_rate_limit_is_waited_out_up_to_a_bound() {
    let model = Server::new([error(429, "slow down").header("retry-after-ms", "50"), text("ok")]);
    Project::with_model(&model).print("hi").ok().prints("ok").says("rate limit: waiting");
    let model = Server::new([error(429, "slow down").header("retry-after", "3600")]);
    eval(
        &Project::with_model(&model),
        "llm.complete('hi').catch((error) => [error instanceof LlmRateLimitError, error.message])",
    )
    .says("[true,")
    .says("MaxRateLimitWait");
    let model = Server::new([Reply::json(
        429,
        json!({ "error": { "message": "no credit", "code": "insufficient_quota" } }),
    )]);
    Project::with_model(&model).print("hi").exits(2).says("no credit");
    assert_eq!(model.seen().len(), 1);
}

#[test]
fn retries_are_bounded_and_keep_the_cause() {
    let half_call = Reply::events(&[delta(
        json!({ "tool_calls": [{ "id": "c", "function": { "name": "file_write", "arguments": "{\"path\":\"x\",\"content\":\"\"}" } }] }),
    )]);
    for (reply, cause, requests) in [
        (error(503, "overloaded"), "overloaded", 2),
        (half_call, "broke off", 2),
        (stall(""), "TimeoutSeconds", 2),
        (error(400, "bad"), "bad", 1),
    ] {
        let model = Server::new([reply]);
        let project = Project::with_model(&model)
            .env("ORKEON_Llm__MaxRetries", "1")
            .env("ORKEON_Llm__TimeoutSeconds", "1");
        project.ork(&["--mode", "acceptEdits", "-p", "hi"]).exits(2).prints("").says(cause);
        assert_eq!((model.seen().len(), project.has("x")), (requests, false));
    }
}

#[test]
fn a_wrong_key_model_or_address_names_its_setting() {
    let model = Server::new([error(401, "Incorrect key sk-12345678"), error(404, "No such model")]);
    let project = Project::with_model(&model)
        .env("ORKEON_Llm__ApiKey", "sk-12345678")
        .env("ORKEON_Llm__MaxRetries", "0");
    project.print("hi").exits(2).says("Incorrect key ***").says("Llm:ApiKeyEnvVar");
    project.print("hi").exits(2).says("No such model").says("Llm:Model");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.env("ORKEON_Llm__BaseUrl", &format!("http://{closed}")).print("hi").exits(2).says("Llm:BaseUrl");
}

#[test]
fn a_proxy_carries_the_request() {
    let proxy = Server::new([text("through")]);
    let project = Project::with_model(&proxy)
        .env("ORKEON_Llm__BaseUrl", "http://model.test/v1")
        .env("HTTP_PROXY", &proxy.url);
    project.print("hi").ok().prints("through");
    assert_eq!(proxy.last().line, "POST http://model.test/v1/chat/completions");
}

#[test]
fn profiles_are_chosen_and_fall_back() {
    let down = Server::new([error(429, "busy")]);
    let spare = Server::new([text("spare")]);
    let project = Project::with_model(&down);
    project.settings(json!({ "Llm": { "Fallback": ["other"], "Profiles": { "other": { "BaseUrl": spare.url, "Model": "big" } } } }));
    project.print("hi").ok().prints("spare").says("trying the profile other");
    let chosen = "[globalThis.llm.profile('other').with({ temperature: 1 }), globalThis.llm.model('x').model, await llm.complete('hi', { llm: { profile: 'other', model: 'huge' } })]";
    let shown = eval(&project, chosen).json();
    assert_eq!(
        (&shown[0]["model"], &shown[0]["temperature"], &shown[1], &spare.last().body["model"]),
        (&json!("big"), &json!(1), &json!("x"), &json!("huge"))
    );
    eval(&project, "globalThis.llm.profile('nope')").exits(2).says("the profiles are default, other");
    assert_eq!(down.seen().len(), 1);
}

#[test]
fn the_users_own_rate_limits_hold() {
    let running = std::sync::Arc::new(std::sync::Mutex::new(()));
    let model = Server::with(move |_, _| {
        let alone = running.try_lock();
        std::thread::sleep(std::time::Duration::from_millis(20));
        text(if alone.is_ok() { "alone" } else { "crowded" })
    });
    let project = Project::with_model(&model).env("ORKEON_RateLimiting__MaxConcurrentRequests", "1");
    assert_eq!(
        eval(&project, "Promise.all([1, 2, 3].map(() => llm.complete('hi')))").json(),
        json!(["alone", "alone", "alone"])
    );
    let project = project.env("ORKEON_RateLimiting__GlobalRequestsPerMinute", "1");
    eval(&project, "llm.complete('a').then(() => llm.complete('b', { signal: AbortSignal.timeout(200) }))")
        .exits(2)
        .says("for RateLimiting:GlobalRequestsPerMinute");
    assert_eq!(model.seen().len(), 4);
}

#[test]
fn usage_tells_unreported_from_zero() {
    let model = Server::new([text("ok")]);
    let project = Project::with_model(&model);
    project.settings(json!({ "Llm": { "Prices": { "mock": { "Input": 1000, "Output": 2000 } } } }));
    project.command(
        "report",
        "return ctx.continue(JSON.stringify([services.get('usage').report(), await tools.sessionStats()]));",
    );
    let ran = project.piped(&[], "hi\n/usage\n/report\n");
    ran.says("mock   1      10  5    n/a        n/a        n/a         $0.0200").says("assistant t1");
    let report: Value = serde_json::from_str(ran.out.lines().last().unwrap()).unwrap();
    assert_eq!(
        (&report[0]["totalTokens"], &report[0]["cacheHitTokens"], &report[0]["byCommand"][0]["state"]),
        (&json!(15), &json!(null), &json!("done"))
    );
    assert_eq!((&report[1]["total_cost_usd"], &report[1]["message_count"]), (&json!("0.0200"), &json!(2)));
}

#[test]
fn a_local_server_tells_its_model_and_no_prompt_is_cut_silently() {
    let ollama = Server::with(|seen, _| match seen.line.as_str() {
        "GET /api/ps" => Reply::json(200, json!({ "models": [{ "name": "qwen", "context_length": 4096 }] })),
        "POST /v1/chat/completions" => text("ok"),
        _ => error(404, "no"),
    });
    let project =
        Project::new().env("ORKEON_Llm__BaseUrl", &ollama.url).env("ORKEON_Llm__Provider", "ollama");
    project.print("hi").ok().prints("ok");
    assert_eq!(ollama.last().body["model"], "qwen");
    project.print(&"word ".repeat(5000)).exits(2).says("OLLAMA_CONTEXT_LENGTH=");
    assert!(!ollama.seen().iter().any(|seen| seen.last().len() > 20_000));
}

#[test]
fn the_rest_of_ctx_llm() {
    let model = Server::with(|seen, _| match seen.last().as_str() {
        _ if seen.line.ends_with("embeddings") => Reply::json(
            200,
            json!({ "data": [{ "index": 1, "embedding": [2.0] }, { "index": 0, "embedding": [1.0] }] }),
        ),
        "count" | "never" => text("{\"n\": \"one\"}"),
        last if last.starts_with("That does not fit") && seen.body.to_string().contains("count") => {
            text("```json\n{\"n\": 1}\n```")
        }
        "stream" => {
            finished(vec![delta(json!({ "reasoning_content": "hm" })), delta(json!({ "content": "a b" }))])
        }
        _ => text("Not sure, sorry."),
    });
    let project = Project::with_model(&model);
    let schema = "{ type: 'object', properties: { n: { type: 'number' } } }";
    assert_eq!(eval(&project, &format!("llm.extract('count', {schema})")).json(), json!({ "n": 1 }));
    assert_eq!(model.last().body["response_format"], json!({ "type": "json_object" }));
    eval(&project, &format!("llm.extract('never', {schema})")).exits(2).says("does not fit the schema");
    assert_eq!(eval(&project, "llm.decide('?', ['no', 'not sure'])").json(), "not sure");
    eval(&project, "llm.decide('?', ['yes', 'no'])").exits(2).says("chose none");
    assert_eq!(
        eval(&project, "llm.chat({ messages: [{ role: 'user', content: 'x' }] })").json(),
        json!({ "content": "Not sure, sorry.", "tokensUsed": 15, "model": "mock" })
    );
    let streamed = "(async () => { const s = llm.stream('stream'); return [(await Array.fromAsync(s)).join(''), s.reasoningChunks, s.usage.tokensUsed]; })()";
    assert_eq!(eval(&project, streamed).json(), json!(["a b", ["hm"], 15]));
    eval(&project, "llm.embed('a')").exits(2).says("EmbeddingModel");
    assert_eq!(
        eval(&project.env("ORKEON_Llm__EmbeddingModel", "e"), "llm.embed(['a', 'b'])").json(),
        json!([[1], [2]])
    );
}

#[test]
fn a_decision_profile_routes_guards_and_verifies() {
    let model = Server::with(|seen, _| {
        let state = seen.body["state"].as_str().unwrap_or("");
        let questions = seen.body["questions"].as_object();
        let Some(id) = questions.and_then(|questions| questions.keys().next()) else {
            return text(seen.body["model"].as_str().unwrap());
        };
        let answer = match id.as_str() {
            "route" | "profile" => json!({ "choice": "small", "confidence": 0.9 }),
            "verify" => json!({ "noul": if state.contains("hard") { 0.1 } else { 0.9 } }),
            _ => json!({ "noul": if state.contains("attack") { 0.95 } else { 0.0 } }),
        };
        Reply::json(200, json!({ "answers": { id: answer } }))
    });
    let project = Project::with_model(&model);
    let stages = json!([{ "Kind": "guard", "Risks": { "injection": "?" } }, { "Kind": "route", "Routes": { "small": "easy", "large": "hard" } }, { "Kind": "verify", "EscalateTo": "large" }]);
    project.settings(json!({
        "Llm": { "Profiles": { "small": { "Model": "S" }, "large": { "Model": "L" } } }, "orkeonCode": { "llm.profile": "guarded" },
        "Orkeon": { "Kev": { "BaseUrl": model.url }, "Decision": { "Provider": "kev", "Profiles": { "guarded": { "Target": "large", "Stages": stages } } } },
    }));
    project.print("easy").ok().prints("S");
    project.print("hard").ok().prints("L");
    project.print("attack").ok().says("Blocked by the decision profile guarded");
    assert_eq!(
        eval(
            &project,
            "llm.complete('attack').catch((error) => [error instanceof DecisionBlockedError, error.risk])"
        )
        .json(),
        json!([true, "injection"])
    );
    assert_eq!(
        eval(&project, "llm.pick('x', { profile: { ladder: ['small', 'large'] } })").json()["profile"]["value"],
        "small"
    );
}

#[test]
fn an_ordinary_profile_can_judge() {
    let model = Server::new([
        text(r#"{"answers": {"effort": {"choice": "low", "confidence": 0.8}}}"#),
        text("nonsense"),
    ]);
    let project = Project::with_model(&model).env("ORKEON_Orkeon__Decision__Provider", "default");
    let pick = "llm.pick('x', { effort: { max: 'high', fallback: 'medium' } })";
    assert_eq!(eval(&project, pick).json()["effort"]["value"], "low");
    assert_eq!(eval(&project, pick).json()["effort"]["value"], "medium");
}

/// A server whose reply is `start`, and then `again` for as long as anyone listens.
fn endless(start: &'static str, again: String, pause: u64) -> String {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut peer in listener.incoming().flatten() {
            let mut sent = peer.read(&mut [0]).and_then(|_| write!(peer, "HTTP/1.1 200 OK\r\n\r\n{start}"));
            while sent.is_ok() {
                std::thread::sleep(std::time::Duration::from_millis(pause));
                sent = peer.write_all(again.as_bytes());
            }
        }
    });
    url
}

#[test]
fn no_server_keeps_a_reply_open_for_ever() {
    let at = |url: String, timeout: &str| {
        let project = Project::new().env("ORKEON_Llm__BaseUrl", &url).env("ORKEON_Llm__MaxRetries", "0");
        project.env("ORKEON_Llm__TimeoutSeconds", timeout).env("ORKEON_Llm__EmbeddingModel", "e")
    };
    let named = |project: Project| project.env("ORKEON_Llm__Model", "m");
    named(at(endless("", ": wait\n\n".into(), 5), "0.2")).print("hi").exits(2).says("Llm:TimeoutSeconds");
    let whole = "data: {\"choices\":[{\"delta\":{\"content\":\"ok\"},\"finish_reason\":\"stop\"}]}\n\n";
    named(at(endless(whole, ": wait\n\n".into(), 5), "600")).print("hi").ok().prints("ok");
    let flood = || at(endless("", " ".repeat(1 << 16), 0), "600");
    eval(&flood(), "llm.embed('a')").exits(2).says("larger than 32 MiB");
}

#[test]
fn a_wait_of_nothing_is_backed_off_from() {
    let model = Server::new([error(429, "slow down").header("retry-after", "0")]);
    Project::with_model(&model)
        .env("ORKEON_Llm__MaxRetries", "1")
        .print("hi")
        .exits(2)
        .hides("waiting 0.0 s");
    assert_eq!(model.seen().len(), 2);
}

#[test]
fn embeddings_fit_the_providers_limits_and_all_that_is_billed_is_counted() {
    let model = Server::with(|seen, _| match seen.body["input"].as_array() {
        None => finished(vec![delta(json!({ "refusal": "No." }))]),
        Some(texts) if texts.contains(&json!("")) || seen.bytes.len() > 301_000 => {
            error(400, "too much, or nothing")
        }
        Some(texts) => {
            let row = |text: &Value| json!({ "embedding": vec![1; if text == "odd" { 1 } else { 2 }] });
            let data: Vec<_> = texts.iter().map(row).collect();
            Reply::json(200, json!({ "data": data, "usage": { "prompt_tokens": 1000 } }))
        }
    });
    let project = Project::with_model(&model).env("ORKEON_Llm__EmbeddingModel", "e");
    project.settings(json!({ "Llm": { "Prices": { "e": { "Input": 1000, "Output": 0 } } } }));
    eval(&project, "llm.embed(['a', 'odd'])").exits(2).says("one vector for each text");
    project.command(
        "work",
        "await ctx.llm.embed(['', ...Array(20).fill('word '.repeat(4000))]); await ctx.llm.complete('hi');",
    );
    project.piped(&[], "/work\n/usage\n").says("the model refuses: No").says("$2.00").says("2010");
}
