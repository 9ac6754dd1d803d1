//! Hard use of scripts, and of the files and folders that hold them.

use std::os::unix::fs::symlink;

use crate::support::*;

#[test]
fn links_that_loop_or_multiply_are_walked_once() {
    let project = Project::new();
    project.write("~/commands/d40/deep.md", "Found.");
    symlink(".", project.path("~/commands/self")).unwrap();
    for level in 0..40 {
        project.write(&format!("~/commands/d{level}/note.txt"), "");
        for name in ["a", "b"] {
            symlink(format!("../d{}", level + 1), project.path(&format!("~/commands/d{level}/{name}")))
                .unwrap();
        }
    }
    project.piped(&["--llm-mock"], "/deep\n").ok().says("Found.").hides("Warning: /").hides("Error");
    symlink("knot", project.path("~/commands/knot")).unwrap();
    project.ork(&["check"]).exits(1).says("cannot look for scripts in").says("commands/knot");
}

#[test]
fn a_file_that_never_loads_does_not_hold_up_the_others() {
    let project = Project::new().env("ORKEON_Orkeon__Cli__ScriptCommands__Limits__BusyTimeout", "1");
    project.write(
        "~/commands/slow.cmd.ts",
        "await new Promise((wake) => setTimeout(wake, 1e9)); [].map(defineTool);",
    );
    project.ork(&["check"]).says("slow.cmd.ts: it did not load within 1s");
}

#[test]
fn each_way_to_define_a_command_runs_the_right_handler() {
    let project = Project::new();
    let fields =
        |name| format!("{{ name: '{name}', description: 'x', handler: (_, ctx) => ctx.continue('{name}') }}");
    let own = |name| format!("defineCommand({});", fields(name));
    let class =
        "new (class { name = 'e'; description = 'x'; handler(_, ctx) { return ctx.continue('e'); } })()";
    project
        .write("~/commands/1.cmd.ts", format!("globalThis.{} {}", own("a"), own("b")))
        .write("~/commands/more.ts", own("c"))
        .write("~/commands/2.cmd.ts", format!("await import('./more.ts'); {}", own("d")))
        .write("~/commands/3.cmd.ts", format!("defineCommand({class});"))
        .write(
            "~/commands/4.cmd.ts",
            format!("globalThis['define' + 'Command']({}); {}", fields("f"), own("g")),
        );
    project.piped(&[], "/a\n/b\n/c\n/d\n/e\n").prints("a\nb\nc\nd\ne");
    project.print("/g").exits(2).says("no longer defines g");
}

#[test]
fn a_deep_or_cyclic_result_is_kept_as_text() {
    let project = Project::new();
    let result = |source: &str| project.crew("it", source).ork(&["run", "it"]).json();
    let nested =
        |depth| format!("let v = '\"]'; for (let n = 0; n < {depth}; n++) v = [v]; Promise.resolve(v)");
    assert!(result(&nested(120))["result"].is_array());
    let deep = result(&nested(2000));
    assert_eq!(deep["result"].as_str().unwrap().matches('[').count(), 2000);
    contains(&deep["note"], "more than 120 deep");
    let cyclic =
        result("const shared = [1], v = { a: shared, b: shared, m: new Map() }; v.m.set(1, v); v.v = v; v");
    assert_eq!(cyclic["result"], r#"{"a":[1],"b":[1],"m":[[1,"[Circular]"]],"v":"[Circular]"}"#);
}

#[test]
fn source_that_nests_too_deeply_is_refused_alone() {
    let project = Project::new();
    project
        .write("~/commands/deep.cmd.ts", "(".repeat(100_000))
        .command("fine", "return ctx.continue('fine')");
    project
        .print("/fine")
        .ok()
        .prints("fine")
        .says("deep.cmd.ts: RangeError: the script is nested too deeply");
}

#[test]
fn a_markdown_command_loses_no_argument_and_no_narrowing() {
    let project = Project::new();
    let ask = |line| project.ork(&["--llm-mock", "-p", line]);
    project.write(
        "~/commands/tag.md",
        "---\nusage: a\n...\npermissions:\n- shell_command(echo *), file_read\n---\nTag !`echo $1.0`",
    );
    ask("/tag v2").ok().says("Tag v2.0").hides("permissions");
    project.write("~/commands/price.md", "It costs $5, or $1.50.");
    ask("/price cheap").ok().says("It costs $5, or $1.50.\n\ncheap");
    let narrowed = [
        "\"permissions\": [file_read] # no shell",
        "permissions:\n  - shell_command command=ls *\n  - file_read",
    ];
    for head in narrowed {
        project.write("~/commands/narrow.md", format!("---\n{head}\n---\n!`echo hello`"));
        ask("/narrow").exits(2).says("permissions");
    }
    project.write(
        "~/commands/narrow.md",
        "---\npermissions:\n- file_read path=a\n- shell_command\n---\n!`echo hello`",
    );
    ask("/narrow").ok().says("hello");
    project.write("~/commands/narrow.md", "---\npermissions: file_read\n\n!`echo hello`");
    ask("/narrow").exits(1).says("never closed");
}

#[test]
fn a_saved_agent_gets_only_the_tools_that_it_names() {
    let lists = [
        ("tools: []", ""),
        ("tools: Read, Grep # never Bash", "file_read grep"),
        ("tools: Bash(git diff:*), Read", "shell_command file_read"),
        ("tools:\n  read: true\n  bash: false", "file_read"),
    ];
    for (head, expected) in lists {
        let name = if expected.contains("shell") { "spawn_agent" } else { "explore" };
        let model =
            Server::new([call(name, json!({ "agent": "mine", "task": "Go" })), text("Done"), text("Done")]);
        let project = Project::with_model(&model);
        project.write(".orkeon/agents/mine.md", format!("---\n{head}\n---\nWork."));
        project.ork(&["--trust", "--mode", "bypassPermissions", "-p", "Go"]).ok();
        assert_eq!(model.seen()[1].tools().join(" "), expected, "{head}");
    }
}

#[test]
fn the_console_follows_its_standard() {
    let body =
        "console.log('%s is %d%% %o', 'a', 4.5, { b: 1 }, 2); console.log('100%s'); console.group('g');
        console.count(); console.assert(true, 'no'); console.groupEnd(); console.table([{ a: 1 }]);";
    let ran = Project::new().command("say", body).print("/say");
    assert_eq!(
        ran.ok().err,
        "a is 4% {\"b\":1} 2\n100%s\ng\n  default: 1\n(index)  a\n-------  -\n0        1\n"
    );
}

#[test]
fn a_damaged_agent_or_skill_does_not_stop_the_assistant() {
    let project = Project::new();
    project
        .write(".orkeon/skills/odd.md", "a\0b")
        .write(".orkeon/agents/open.md", "---\ntools: Read\n\nWork.");
    let ran = project.ork(&["--trust", "--llm-mock", "-p", "Hello"]);
    ran.ok().says("odd.md is not used, as it is not text").says("open.md is not used, as no line");
}

#[test]
fn a_version_line_may_end_in_any_way() {
    for end in ["\n", "\r\n", "\r"] {
        let project = Project::new();
        assert_eq!(
            project.crew("it", &format!("// @orkeon-script 1.0{end}7")).ork(&["run", "it"]).json()["result"],
            7
        );
    }
}

#[test]
fn a_refusal_is_short_and_names_its_cause() {
    let project = Project::new();
    project.write("~/commands/echoes.md", "$ARGUMENTS ".repeat(20_000));
    project.print(&format!("/echoes {}", "a".repeat(100_000))).exits(2).says("larger than 64 MiB");
    project.print(&format!("/diff {}", "--zz ".repeat(500))).exits(1).says("; and 490 more");
    let run = |source| project.write("it.ork.ts", source).ork(&["run", "it.ork.ts"]);
    run("@sealed class A {}").exits(1).says("cannot have decorators");
    project.write("node_modules/old/index.js", "module.exports = 1;");
    run("import old from 'old'; old").exits(1).says("CommonJS");
    run("crewBuilder().withAgent(agentBuilder().name('a').role('r').goal('g').build()).budget({ toolCall: 5 }).build().run()")
        .ok()
        .says("the budget's toolCall cannot be 5");
}

/// In quadratic time, each would take many times the 30 s that a script may compute.
#[test]
fn long_lists_take_linear_time() {
    let body = "const url = new URL('http://a.test'), nodes = {}, edges = { [START]: 0 };
        for (let at = 0; at < 50_000; at++) {
            url.searchParams.append('key', 'value');
            [nodes[at], edges[at]] = [(state) => state, at < 49_999 ? String(at + 1) : END];
        }
        stateGraph({ nodes, edges: { ...edges, [START]: '0' } });
        return ctx.continue(url.search.length);";
    Project::new().command("long", body).print("/long").ok().prints("500000");
}
