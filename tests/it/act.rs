//! The tool loop, against a model at the HTTP boundary.

use crate::support::*;

/// Runs `body` as an agent with these tools, and gives its value.
fn agent(project: &Project, more: &str, body: &str, flags: &[&str]) -> Ran {
    let agent = format!(
        "agentBuilder().name('a').role('r').goal('g').tools(['file_read', 'file_write', 'edit_file', 'shell_command']).body(async (_, ctx) => {{ {body} }}).build()"
    );
    project.write("x.ork.ts", format!("globalThis.result = (await crewBuilder().withAgent({agent}){more}.build().run()).tasks[0].output;"));
    project.ork(&[&["run", "x.ork.ts"], flags].concat())
}

#[test]
fn bad_calls_go_back_as_errors_to_act_on() {
    let bad = [
        ("file_reed", json!({})),
        ("file_read", json!({ "offset": "x" })),
        ("file_read", json!({ "path": "gone" })),
        ("read_file", json!({ "file_path": "a", "limit": "1" })),
    ];
    let model = Server::new([calls(&bad), text("ok")]);
    let project = Project::with_model(&model);
    project.write("a", "one\ntwo\n");
    assert_eq!(
        agent(&project, "", "return ctx.llm.act('go');", &[]).json()["result"],
        json!({ "output": "ok", "iterations": 2 })
    );
    let results = model.last().results();
    for (result, part) in results.iter().zip([
        "did you mean file_read?",
        "wrong arguments for file_read: offset",
        "ERROR: File not found",
        "one\n\n[Lines 1-1. Read again with offset 2",
    ]) {
        contains(result, part);
    }
    assert_eq!((results.len(), model.last().connection), (4, 0));
}

#[test]
fn callbacks_see_and_steer_each_call() {
    let reads = ["a", "denied", "swap", "throws", "odd", "doubted"]
        .map(|path| ("file_read", json!({ "file": path })));
    let model = Server::new([calls(&reads), text("the end")]);
    let project = Project::with_model(&model);
    project.write("a", "A").write("b", "B");
    let body = "const seen = []; const answers = { a: 'allow', denied: { deny: 'not that' }, swap: { input: { path: 'b' } }, doubted: 'ask' };
        await ctx.llm.act('go', { onDelta: (text) => seen.push(text), onToolCallDelta: ({ name }) => name && seen.push('.'),
          onToolCall: async ({ input }) => { if (input.path === 'throws') throw new Error('oops'); return answers[input.path]; },
          onToolResult: (call, result) => call.input.file === 'a' ? { context: `saw ${result.content}` } : undefined });
        return seen.join('');";
    assert_eq!(agent(&project, "", body, &[]).json()["result"], "......the end");
    for (result, start) in model.last().results().iter().zip([
        "saw A",
        "DENIED: not that",
        "B",
        "DENIED: onToolCall failed",
        "DENIED:",
        "DENIED: the script wants it confirmed",
    ]) {
        assert!(result.starts_with(start), "{result}");
    }
    agent(&project, "", "return ctx.llm.act('go', { onDelta() { throw new Error('enough'); } });", &[])
        .exits(2)
        .says("enough");
}

#[test]
fn long_results_are_cut() {
    let model = Server::new([
        calls(&[
            ("file_read", json!({ "path": "long" })),
            ("shell_command", json!({ "command": "cat long" })),
        ]),
        text("ok"),
    ]);
    let project = Project::with_model(&model);
    project.write("long", "é".repeat(5_000_000) + "END");
    agent(&project, "", "return ctx.llm.act('go');", &[]).ok();
    let results = model.last().results();
    assert!(results[0].chars().count() <= 32_000 && results[1].chars().count() < 10_200);
    contains(&results[0], "Read again with offset 1 and skip 63800");
    contains(&results[1], "END\n[exit code 0]\n[... truncated, ");
}

#[test]
fn budgets_end_the_loop() {
    let model = Server::with(|seen, earlier| {
        if seen.tools().is_empty() {
            text("so far")
        } else {
            call("shell_command", json!({ "command": format!("echo {earlier}") }))
        }
    });
    let project = Project::with_model(&model);
    let act = "return ctx.llm.act('go', { maxIterations: 0 }).catch((error) => [error instanceof BudgetExhaustedError, error.dimension]);";
    assert_eq!(
        agent(&project, ".budget({ toolCalls: 3 })", act, &[]).json()["result"],
        json!([true, "toolCalls"])
    );
    assert_eq!(model.seen().len(), 3);
    assert_eq!(
        agent(&project, ".budget({ tokens: 30 })", act, &[]).json()["result"],
        json!({ "output": "so far", "iterations": 3, "budgetExhausted": true })
    );
    assert_eq!(agent(&project, ".budget({ contextTokens: 20 })", act, &[]).json()["result"]["iterations"], 3);
    assert_eq!(
        agent(&project, "", "return ctx.llm.act('go', { maxIterations: 2 });", &[]).json()["result"]["exhausted"],
        true
    );
    let silent = Server::new([stall("…")]);
    agent(&Project::with_model(&silent), ".budget({ wallTime: '300ms' })", act, &[])
        .exits(2)
        .says("Wall-time budget exhausted");
}

#[test]
fn a_model_that_goes_in_circles_is_stopped() {
    for (path, requests, why) in [("gone", 4, "failed 4 times"), ("a", 8, "same result 8 times")] {
        let model = Server::new([call("file_read", json!({ "path": path }))]);
        Project::with_model(&model).write("a", "x").print("go").exits(2).says(why);
        assert_eq!(model.seen().len(), requests);
    }
}

#[test]
fn an_interrupt_resolves_the_act() {
    let model = Server::new([stall("first words")]);
    let body = "const acted = await ctx.llm.act('go', { onDelta: () => ctx.llm.interrupt() }); return [acted.output, acted.interrupted, ctx.llm.isInterrupted];";
    assert_eq!(
        agent(&Project::with_model(&model), "", body, &[]).json()["result"],
        json!(["(interrupted)", true, true])
    );
}

#[test]
fn old_reads_are_cut_under_pressure() {
    let model = Server::with(|seen, _| {
        if seen.results().len() < 3 {
            call("file_read", json!({ "path": "a", "offset": seen.results().len() + 1 }))
        } else {
            text("ok")
        }
    });
    let project = Project::with_model(&model);
    project.write("a", "line of text\n".repeat(200));
    let options = "contextPressure: { thresholdTokens: 1500, keepRecent: 1, headChars: 4 }, onContextPressure: ({ calls }) => Object.fromEntries(calls.map((call) => [call.id, call.input.offset === 1 ? 'head' : 'keep']))";
    agent(&project, "", &format!("return ctx.llm.act('go', {{ {options} }});"), &[]).ok();
    assert_eq!(
        model.last().results().iter().map(|result| result.starts_with("line\n[This old")).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(
        agent(
            &project,
            "",
            "return ctx.llm.act('go', { prune: { fillShare: 0.001, keepRecentMessages: 2 } });",
            &[]
        )
        .json()["result"]["pruned"],
        2
    );
}

#[test]
fn edits_of_one_reply_land_in_order_and_a_stale_one_is_refused() {
    let edit =
        |old: &str, new: &str| ("edit_file", json!({ "path": "a", "old_string": old, "new_string": new }));
    let change = ("shell_command", json!({ "command": "echo more >> a" }));
    let model = Server::new([
        calls(&[
            edit("one", "two"),
            edit("two", "three"),
            change,
            edit("three", "four"),
            ("file_write", json!({ "path": "a", "content": "" })),
        ]),
        text("ok"),
    ]);
    let project = Project::with_model(&model);
    project.write("a", "one\n").ork(&["--mode", "bypassPermissions", "-p", "go"]).ok();
    assert_eq!(project.read("a"), "three\nmore\n");
    model.last().results()[3..].iter().for_each(|result| contains(result, "read it again"));
}

#[test]
fn an_image_that_the_model_refuses_does_not_end_the_session() {
    let model = Server::with(|seen, _| match seen.body.to_string() {
        body if body.contains("data:image") => Reply::json(
            400,
            json!({ "error": { "message": "image_url is only supported by certain models" } }),
        ),
        body if body.contains("so they are left out") => text("I cannot see it"),
        _ => call("file_read", json!({ "path": "a.png" })),
    });
    let project = Project::with_model(&model);
    project.write("a.png", b"\x89PNG\r\n\x1a\n\0\0\0").print("look").ok().prints("I cannot see it");
    // The session keeps the image, for a model that can take it.
    project.ork(&["-c", "-p", "and now?"]).ok().prints("I cannot see it").says("without its images");
}

#[test]
fn an_image_reaches_the_model_within_its_limit() {
    let model = Server::with(|seen, _| {
        if seen.results().is_empty() { call("file_read", json!({ "path": "a.png" })) } else { text("ok") }
    });
    let project = Project::with_model(&model);
    project.write("a.png", b"\x89PNG\r\n\x1a\n\0\0\0").print("look").ok();
    contains(model.last().body, "data:image/png;base64,iVBORw0KGgoAAAA=");
    project
        .env("ORKEON_Orkeon__MultiModal__MaxImageSizeBytes", "4")
        .print("look")
        .ok()
        .says("MaxImageSizeBytes");
}

#[test]
fn the_assistant_is_told_of_the_project_in_the_same_words_each_turn() {
    let model = Server::new([call("skill", json!({ "name": "deploy" })), text("one"), text("two")]);
    let project = Project::with_model(&model);
    project
        .write("agents.md", "\u{feff}Use tabs.\r\n")
        .write("CLAUDE.md", "Not this.")
        .write(".orca/memory/a.md", "- old note")
        .write("src/x.rs", "fn x() {}");
    project.write(".claude/skills/deploy/SKILL.md", "---\ndescription: Ship it\n---\nRun make ship.");
    project.piped(&[], "/feedback be brief\nfirst @src/x.rs\nsecond\n").ok();
    let first = &model.seen()[0].body;
    let second = model.last().body;
    for part in ["Use tabs.", "(feedback) be brief", "old note", "deploy: Ship it", "fn x() {}"] {
        contains(first, part);
    }
    assert!(!first.to_string().contains("Not this."));
    assert_eq!(
        (&first["tools"], &first["messages"].as_array().unwrap()[..]),
        (&second["tools"], &second["messages"].as_array().unwrap()[..3])
    );
    contains(&model.last().results()[0], "Run make ship.");
    project.env("ORKEON_Llm__ContextWindow", "8000").print("small").ok();
    assert!(model.last().body.to_string().len() < 6000, "{}", model.last().body);
}

#[test]
fn a_sub_agent_is_stopped_at_its_time_and_the_turn_goes_on() {
    let model = Server::with(|seen, _| match seen.last().as_str() {
        "go" => call("explore", json!({ "agent": "explore", "task": "look" })),
        "look" => stall(""),
        last => text(last),
    });
    let ran = Project::with_model(&model).piped(&[], "/config set agent.timeoutSeconds 1\ngo\n");
    ran.ok().says("the agent was stopped after 1 s");
    contains(model.last().last(), "agent.timeoutSeconds");
}

#[test]
fn the_advisor_is_the_sessions_choice_or_else_that_of_the_configuration() {
    let model = Server::with(|_, _| text("Fine."));
    let choices = [
        "/config set advisor.model big",
        "/config set advisor.model OFF",
        "/config set advisor.model ''",
        "/advisor other",
        "/advisor Off",
    ];
    let lines = choices.map(|choice| format!("{choice}\n/advisor\n")).concat();
    Project::with_model(&model).piped(&[], &format!("hello\n{lines}")).ok();
    let asked: Vec<_> = model.seen().iter().map(|seen| seen.body["model"].clone()).collect();
    let own = &asked[0];
    assert_eq!(json!(asked), json!([own, "big", own, own, "other", own]));
}

#[test]
fn read_only_sub_agents_run_at_once_and_cannot_write() {
    let both = std::sync::Arc::new(std::sync::Barrier::new(2));
    let model = Server::with(move |seen, _| match seen.last().as_str() {
        "go" => {
            calls(&["explore", "scout"].map(|agent| ("explore", json!({ "agent": agent, "task": "look" }))))
        }
        "look" => {
            both.wait();
            call("file_write", json!({ "path": "x", "content": "" }))
        }
        last if last.starts_with("ERROR") => {
            text(if seen.body.to_string().contains("Scout look") { "scouted" } else { "explored" })
        }
        _ => text("done"),
    });
    let project = Project::with_model(&model);
    project.write(
        ".orca/agents/scout.md",
        "---\ndescription: Scouts\ntools: [read_file, grep]\n---\nScout {{TASK}}",
    );
    project.ork(&["--trust", "--mode", "acceptEdits", "-p", "go"]).ok().prints("done");
    assert_eq!(model.last().results(), ["explored", "scouted"]);
    assert!(!project.has("x"));
}

#[test]
fn the_whole_story_in_a_repository() {
    let check = || call("shell_command", json!({ "command": "sh test.sh" }));
    let fix = |old: &str, new: &str| {
        call("edit_file", json!({ "path": "add.sh", "old_string": old, "new_string": new }))
    };
    let findings = text(
        r#"{"findings": [{"file": "add.sh", "line": 1, "severity": "nit", "certainty": "shown", "message": "Quote it."}]}"#,
    );
    let model = Server::new([
        check(),
        fix("$1 - $2", "$1 + $2"),
        check(),
        text("Fixed."),
        findings,
        text("fix: add, do not subtract"),
        fix("echo", "printf"),
        text("Changed."),
    ]);
    let project = Project::with_model(&model);
    project.write("add.sh", "echo $(($1 - $2))\n").write("test.sh", "test $(sh add.sh 2 2) = 4").commit_all();
    let lines = "acceptEdits: fix the test\n/review --lens style\n/commit --yes\nacceptEdits: use printf\n/diff\n/undo --yes\n/branch next\n";
    project
        .piped(&["--allow", "shell_command(sh test.sh)"], lines)
        .ok()
        .says("**nit** `add.sh:1` Quote it.")
        .says("+printf")
        .says("Restored /workspace/add.sh")
        .says("On next.");
    assert_eq!(
        (&model.seen()[3].results()[0][..], &model.seen()[3].results()[2][..]),
        ("[exit code 1]", "[exit code 0]")
    );
    assert_eq!(
        (project.git(&["log", "-1", "--format=%s"]), project.git(&["status", "--short", "--branch"])),
        ("fix: add, do not subtract\n".into(), "## next\n".into())
    );
    project.write(".env", "KEY=1").print("/commit --yes").exits(2).says("looks like a secret");
}
