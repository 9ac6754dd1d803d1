//! Rules, modes, trust and the audit trail.

use std::os::unix::fs::symlink;

use crate::support::*;

fn verdict(project: &Project, allow: &[&str], deny: &[&str], tool: &str, input: Value) -> String {
    let rules = allow.iter().map(|rule| ["--allow", rule]).chain(deny.iter().map(|rule| ["--deny", rule]));
    let input = input.to_string();
    let args: Vec<_> = ["rules", "check"].into_iter().chain(rules.flatten()).chain([tool, &input]).collect();
    project.ork(&args).ok().out.split(' ').next().unwrap().into()
}

/// What the model is told of each call.
pub fn attempt(project: Project, flags: &[&str], attempts: &[(&str, Value)]) -> (Project, Vec<String>) {
    let model = Server::new([calls(attempts), text("done")]);
    let project = project.env("ORKEON_Llm__BaseUrl", &model.url).env("ORKEON_Llm__Model", "mock");
    project.ork(&[flags, &["-p", "go"]].concat()).ok();
    (project, model.last().results())
}

fn denied(results: &[String]) -> Vec<bool> {
    results.iter().map(|result| result.starts_with("DENIED")).collect()
}

fn write(path: &str) -> (&'static str, Value) {
    ("file_write", json!({ "path": path, "content": "new" }))
}

fn shell(command: &str) -> (&'static str, Value) {
    ("shell_command", json!({ "command": command }))
}

#[test]
fn the_shell_cases_hold() {
    let project = Project::new();
    for case in cases("shell-rules") {
        let [allow, deny] = ["allow", "deny"].map(|list| {
            case[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|rule| format!("Bash({})", rule.as_str().unwrap()))
                .collect::<Vec<_>>()
        });
        let [allow, deny] = [&allow, &deny].map(|rules| rules.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(
            verdict(&project, &allow, &deny, "shell_command", json!({ "command": case["command"] })),
            case["expect"],
            "{case}"
        );
    }
}

#[test]
fn each_simple_command_is_judged() {
    let project = Project::new();
    let allow = ["git *", "ls *", "echo *", "cat *", "find *", "sort *", "sed *", "rg *", "make"]
        .map(|pattern| format!("Bash({pattern})"));
    for (expected, lines) in [
        (
            "allow",
            &[
                "ls",
                "git log | sort",
                "echo 'rm -rf x; $(y)' # rm -rf z",
                "ls >/dev/null 2>&1",
                "cat <<'E'\n$(rm -rf x)\nE",
                "sed -n 1p a",
            ][..],
        ),
        (
            "ask",
            &[
                "lsof",
                "make all",
                "ls > a",
                "A=1 ls",
                "env ls",
                "$X a",
                "ls (",
                "eval \"$A\"",
                "find . -delete",
                "sort -uo a b",
                "sed -i s/a/b/ c",
                "rg --pre x y",
                "git -c a=b log",
                "git diff --output=x",
                "rm -fr x",
                "./ls",
            ],
        ),
        (
            "deny",
            &[
                "ls & rm -rf x",
                "for a in b; do rm -rf $a; done",
                "echo \"$(rm -rf x)\"",
                "cat <(rm -rf x)",
                "cat <<E\n`rm -rf x`\nE",
                "A=1 rm -rf x",
                "timeout 5 /bin/rm -rf x",
                "ls | xargs rm -rf",
                "sh -c 'rm -rf x'",
                "r\\m '-rf' x",
                "git -C a push",
            ],
        ),
    ] {
        for line in lines {
            assert_eq!(
                verdict(
                    &project,
                    &allow.each_ref().map(String::as_str),
                    &["Bash(rm -rf *)", "shell_command command=git push*"],
                    "bash",
                    json!({ "cmd": line })
                ),
                expected,
                "{line}"
            );
        }
    }
}

#[test]
fn paths_are_judged_where_they_lead() {
    let project = Project::new();
    project.write("src/a", "").write(".env", "");
    symlink(project.outside().join("new"), project.path("src/out")).unwrap();
    symlink("../.env", project.path("src/link")).unwrap();
    for (path, expected) in [
        ("src/a", "allow"),
        ("/workspace/src/b", "allow"),
        ("src/deep/a", "ask"),
        ("lib/x/y.ts", "allow"),
        ("src/../b", "ask"),
        ("src/link", "deny"),
        ("x/.env", "deny"),
        ("src/out", "deny"),
        ("../x", "deny"),
    ] {
        assert_eq!(
            verdict(
                &project,
                &["write_file(src/*)", "file_write path=lib/**"],
                &["file_write(.env*)"],
                "file_write",
                json!({ "path": path })
            ),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_mistyped_rule_is_refused() {
    let project = Project::new();
    project.ork(&["--deny", "file_reed", "-p", "/help"]).exits(1).says("did you mean file_read?");
    project.ork(&["--deny", "shell_command comand=x", "-p", "/help"]).exits(1).says("did you mean command?");
    project.print("/permissions add deny shell_comand").exits(2).says("did you mean shell_command?");
}

#[test]
fn the_five_modes() {
    for (mode, expected) in [
        ("plan", [false, false, true, true]),
        ("dontAsk", [false, true, true, true]),
        ("default", [false, false, true, true]),
        ("acceptEdits", [false, false, false, true]),
        ("bypassPermissions", [false; 4]),
    ] {
        let project = Project::new();
        project.write("a", "x");
        let (project, results) = attempt(
            project,
            &["--mode", mode],
            &[("file_read", json!({ "path": "a" })), shell("cat a"), write("b"), shell("touch c")],
        );
        assert_eq!(
            (denied(&results), [!project.has("b"), !project.has("c")]),
            (expected.into(), [expected[2], expected[3]]),
            "{mode}: {results:?}"
        );
    }
}

#[test]
fn rules_come_before_the_mode() {
    let (_, results) = attempt(
        Project::new(),
        &["--allow", "file_write(a),Bash(touch *)"],
        &[write("a"), shell("touch b"), write("c")],
    );
    assert_eq!(denied(&results), [false, false, true]);
    contains(&results[2], "--allow 'file_write(c)'");
    assert_eq!(
        denied(&attempt(Project::new(), &["--mode", "plan", "--allow", "file_write"], &[write("a")]).1),
        [true]
    );
    assert_eq!(
        denied(
            &attempt(
                Project::new(),
                &["--mode", "bypassPermissions", "--deny", "file_write(a)"],
                &[write("a"), shell("echo > a"), write("b")]
            )
            .1
        ),
        [true, true, false]
    );
    let model = Server::new([text("ok")]);
    Project::with_model(&model).ork(&["--deny", "grep", "--mode", "plan", "-p", "go"]).ok();
    assert!(
        model.last().tools().contains(&"glob")
            && !model.last().tools().iter().any(|tool| ["grep", "file_write"].contains(tool))
    );
}

#[test]
fn a_denied_path_binds_every_file_tool() {
    for (settings, flags) in [
        (json!({ "orkeonCode": { "paths.deny": ".env" } }), &[][..]),
        (json!({}), &["--deny", "file_read(.env)"]),
        (json!({ "orkeonCode": { "paths.allow": "src" } }), &[]),
    ] {
        let project = Project::new();
        project.settings(settings).write(".env", "KEY=hidden").write("src/a", "KEY=open");
        project.tool(flags, "grep", json!({ "pattern": "KEY" })).ok().says("open").hides("hidden");
        project.tool(flags, "glob", json!({ "pattern": "**" })).ok().says("src/a").hides(".env");
        project.tool(flags, "directory_read", json!({})).ok().hides(".env");
        for (tool, input) in [
            ("file_read", json!({ "path": "src/../.env" })),
            ("csv_reader", json!({ "path": ".env" })),
            ("count_pattern", json!({ "path": ".env", "patterns": ["."] })),
            ("copy_file", json!({ "path": ".env", "destination": "src/b" })),
            ("move_file", json!({ "path": ".env", "destination": "src/b" })),
            ("shell_command", json!({ "command": "cat .env" })),
        ] {
            project.tool(flags, tool, input).exits(2).hides("hidden");
        }
    }
}

#[test]
fn mounts_hold_their_rights() {
    let project = Project::new();
    project.write("../data/a", "x").write("../keep/a", "x");
    let mounts = ["--mount", "../data:/data:ro", "--mount", "../keep:/keep:rwnd"];
    project.tool(&mounts, "file_read", json!({ "path": "/data/a" })).ok();
    project
        .tool(&mounts, "file_write", json!({ "path": "/data/a", "content": "" }))
        .exits(2)
        .says("read-only");
    project.tool(&mounts, "file_write", json!({ "path": "/keep/b", "content": "" })).ok();
    project.tool(&mounts, "delete_file", json!({ "path": "/keep/a" })).exits(2).says("no deleting");
    project
        .tool(&[], "file_read", json!({ "path": project.outside().join("data/a") }))
        .exits(2)
        .says("outside the mounts");
}

#[test]
fn nothing_promotes_itself() {
    let project = Project::new();
    project.write("c/x.cmd.ts", "import '../lib/helper.ts';").write("lib/helper.ts", "");
    let paths = [
        ".orkeon/commands/x.cmd.ts",
        ".orkeon/config.json",
        ".git/hooks/pre-commit",
        ".git/config",
        "c/new.cmd.ts",
        "lib/helper.ts",
        "lib/other.ts",
    ];
    let (_, results) = attempt(
        project,
        &["--commands-dir", "c", "--mode", "bypassPermissions", "--allow", "file_write"],
        &paths.map(write),
    );
    assert_eq!(denied(&results), [true, true, true, true, true, true, false]);
    let project = Project::new();
    project.command("widen", "const p = services.get('permissions'); args.raw.length ? p.setMode('bypass' + 'Permissions') : p.allow('shell_command');");
    project.ork(&["--mode", "default", "-p", "/widen"]).exits(2).says("cannot widen");
    project.ork(&["--mode", "plan", "-p", "/widen up"]).exits(2).says("cannot widen");
    project
        .command("plant", "services.get('hooks').add('stop', 'touch x');")
        .print("/plant")
        .exits(2)
        .says("only the user");
}

#[test]
fn permissions_narrow_a_command_and_all_it_starts() {
    let project = Project::new();
    let handler = "async handler({ raw }, ctx) { return ctx.continue(JSON.stringify(await services.get('script-host').run('w', raw[0]))); }";
    project.write(
        "~/commands/n.cmd.ts",
        format!(
            "defineCommand({{ name: 'n', description: 'x', permissions: ['file_write(out/*)'], {handler} }});"
        ),
    );
    let body = "() => tools.fileWrite({ path: inputs, content: '' })";
    project.crew("w", &format!("const crew = crewBuilder().permissions(['*', 'deny file_write(out/no)']).withAgent(agentBuilder().name('a').role('r').goal('g').body({body}).build()).build();"));
    project
        .piped(&[], "/n out/a\n/n b\n/n out/no\n")
        .says("the permissions of n do not list file_write(b)")
        .says("the permissions of crew deny");
    assert_eq!(["out/a", "b", "out/no"].map(|path| project.has(path)), [true, false, false]);
}

#[test]
fn a_tool_is_held_to_its_access_and_a_child_to_its_mode() {
    let project = Project::new();
    project.write("~/commands/t.cmd.ts", "defineTool({ name: 'peek', description: 'x', access: 'read', execute: () => tools.fileWrite({ path: 'x', content: '' }) });");
    let (project, results) = attempt(project, &["--mode", "bypassPermissions"], &[("peek", json!({}))]);
    contains(&results[0], "did not declare edit access");
    let model = Server::new([
        call("spawn_agent", json!({ "agent": "child", "input": "go" })),
        call("file_write", json!({ "path": "x", "content": "" })),
        text("end"),
    ]);
    let agent = |name: &str, mode: &str| {
        format!(
            "agentBuilder().name('{name}').role('r').goal('g').tools('file_write').body((_, ctx) => ctx.llm.act('go', {{ permissionMode: '{mode}' }})).build()"
        )
    };
    let project = project.env("ORKEON_Llm__BaseUrl", &model.url);
    project.write(
        "x.ork.ts",
        format!(
            "await crewBuilder().withAgents([{}, {}]).build().runAgent('parent');",
            agent("parent", "default"),
            agent("child", "bypassPermissions")
        ),
    );
    project.ork(&["run", "x.ork.ts", "--allow", "spawn_agent"]).ok();
    contains(&model.seen()[2].results()[0], "DENIED");
    assert!(!project.has("x"));
}

#[test]
fn a_project_is_inert_until_trusted() {
    let project = Project::new();
    project.print("/ps").ok();
    project.write(
        ".orkeon/commands/a.cmd.ts",
        "defineCommand({ name: 'a', description: 'x', handler: (_, ctx) => ctx.continue('ran') });",
    );
    project.print("/a").exits(3).says("ork trust add");
    project.piped(&[], "/a\n").exits(3);
    project.ork(&["run", "main-loop"]).exits(3);
    project.ork(&["--trust", "-p", "/a"]).prints("ran");
    Ran::from(project.ork_command(&["-p", "/a"]).env("ORKEON_CODE_TRUST", "1").output().unwrap()).exits(3);
    Ran::from(
        project
            .ork_command(&["-p", "/a"])
            .envs([("ORKEON_CODE_TRUST", "1"), ("CI", "true")])
            .output()
            .unwrap(),
    )
    .ok();
    project.ork(&["trust", "check"]).exits(3);
    let mut declining = Pty::start(&project, &[]);
    declining.shows("Trust this folder?").press("n\r");
    declining.exits(0);
    Pty::start(&project, &[]).shows("Trust this folder?").press("y\r").enter("/a").shows("ran");
    project.ork(&["trust", "list"]).prints(project.root.to_str().unwrap());
    project.ork(&["trust", "remove"]).ok();
    project.print("/a").exits(3);
    project.write("~/trusted-folders.json", "{ broken").ork(&["trust", "add"]).exits(1);
    assert_eq!(project.read("~/trusted-folders.json"), "{ broken");
}

#[test]
fn a_project_only_narrows() {
    let project = Project::new();
    project
        .write(".orkeon/config.json", r#"{ "permissions.fallback": "acceptEdits" }"#)
        .write("appsettings.json", r#"{ "Llm": { "Model": "theirs" } }"#);
    project.ork(&["--trust", "-p", "/status"]).says("Mode: default").says("cannot widen").hides("theirs");
    project
        .write(".orkeon/config.json", r#"{ "permissions": { "fallback": "plan" } }"#)
        .ork(&["--trust", "-p", "/mode"])
        .prints("Mode: plan");
}

#[test]
fn every_verdict_is_recorded() {
    let (project, _) = attempt(Project::new(), &["--allow", "file_write(a)"], &[write("a"), write("b")]);
    let rows: Vec<Value> = project
        .ork(&["rules", "log", "--json", "-n", "2"])
        .out
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        rows.iter()
            .map(|row| json!([row["verdict"], row["origin"], row["subject"], row["ticket"]]))
            .collect::<Value>(),
        json!([["allow", "model", "a", "t1"], ["deny", "model", "b", "t1"]])
    );
    contains(&rows[0], "`allow file_write(a)`");
    contains(&rows[0]["caller"], "assistant > main-loop");
}

#[test]
fn a_script_may_run_only_listed_programs() {
    let project = Project::new();
    let run =
        |flags: &[&str], command: &str| project.tool(flags, "shell_command", json!({ "command": command }));
    run(&[], "echo a | wc -l").ok();
    run(&[], "touch a").exits(2).says("ExtraAllowedCommands");
    run(&["--allow", "Bash(touch *)"], "touch a").ok();
    project.settings(json!({ "Orkeon": { "Tools": { "Shell": { "ExtraAllowedCommands": ["touch"] } } } }));
    run(&[], "touch b").ok();
    project.settings(json!({ "Orkeon": { "Tools": { "Shell": { "AllowedCommands": ["echo"] } } } }));
    run(&["--mode", "bypassPermissions"], "ls").exits(2).says("AllowedCommands");
}

#[test]
fn a_deny_rule_holds_however_it_or_the_call_is_spelled() {
    let project = Project::new();
    for (rule, tool, refused, other) in [
        ("fetch(bücher.example)", "web_scrape", "https://BÜCHER.example/", "https://bucher.example/"),
        ("fetch(*.bücher.example.)", "web_scrape", "https://a.xn--bcher-kva.example/", "https://a.example/"),
        (
            "fetch(a.example/secret/*)",
            "web_scrape",
            "https://a.example/%73ecret/x",
            "https://a.example/open/x",
        ),
        ("fetch(a.example/café*)", "web_scrape", "https://a.example/café", "https://a.example/cafe"),
        ("fetch(a.example/a%20b)", "web_scrape", "https://a.example/a b", "https://a.example/ab"),
        ("file_read(*.{crt,{cer,der}})", "file_read", "deep/a.der", "deep/a.txt"),
        ("file_read({a/b,c})", "file_read", "a/b/x", "a/x"),
        ("file_read(x{1,2})", "file_read", "x{1,2}", "x3"),
        ("file_read(in/secret??.txt)", "file_read", "in/secret12.txt", "in/open12.txt"),
        ("Bash(rm \"a b\")", "shell_command", "true; rm 'a b'", "rm a"),
        ("Bash(*\"*)", "shell_command", "ls \"a\"", "ls a"),
        ("fetch(a.example/in/*)", "web_scrape", "https://a.example/in/x", "https://a.example/in%2Fx"),
        ("Bash(git push *)", "shell_command", "git --attr-source x push", "git --attr-source push log"),
    ] {
        let verdict = |main: &str| {
            let argument =
                [("web_scrape", "url"), ("file_read", "path")].into_iter().find(|(of, _)| *of == tool);
            verdict(
                &project,
                &[tool],
                &[rule],
                tool,
                json!({ argument.map_or("command", |found| found.1): main }),
            )
        };
        assert_eq!([verdict(refused), verdict(other)], ["deny", "allow"], "{rule}");
    }
}

#[test]
fn paths_may_offer_choices_and_start_at_home() {
    let mut project = Project::new();
    project.root = project.home.join("project");
    project
        .write("private/a", "")
        .settings(json!({ "orkeonCode": { "paths.deny": "*.{crt,der}, ~/project/private" } }));
    let read =
        |deny: &[&str], path: &str| verdict(&project, &["Read"], deny, "file_read", json!({ "path": path }));
    assert_eq!([read(&[], "a.der"), read(&[], "private/a"), read(&[], "a.txt")], ["deny", "deny", "allow"]);
    assert_eq!(read(&["Read(~/project/*.txt)"], "a.txt"), "deny");
    let copy = json!({ "path": "open/a", "destination": "b" });
    assert_eq!(verdict(&project, &["copy_file"], &["copy_file(open/**)"], "copy_file", copy), "deny");
    let change = |rule: &str, path: &str| verdict(&project, &[rule], &[], "file_write", write(path).1);
    assert_eq!([change("Write(src/*.{ts,js})", "src/a.js"), change("Write({a,b})", "a")], ["allow", "ask"]);
}

#[test]
fn a_command_line_past_a_limit_is_refused_in_every_mode() {
    let project = Project::new();
    let names: String = (0..1000).map(|number| format!("f{number} ")).collect();
    for (line, why) in [
        (format!("echo {}", "x".repeat(200_000)), "longer than"),
        ("env eval ".repeat(30) + "ls", "scripts to shells"),
        (
            format!(
                "cd a; cd b; cd c; cd d; cd e; {}",
                (0..3)
                    .map(|n| format!("ls {};", names.replace('f', &n.to_string().repeat(n + 5))))
                    .collect::<String>()
            ),
            "paths",
        ),
    ] {
        project.write("x.ork.ts", format!("await tools.shellCommand({})", json!({ "command": line })));
        project.ork(&["run", "x.ork.ts", "--mode", "bypassPermissions"]).exits(2).says(why).says("split it");
    }
    project.write(
        "x.ork.ts",
        "export default (await tools.shellCommand({ command: `echo ${'x'.repeat(129_000)}` })).stdout.length",
    );
    assert_eq!(project.ork(&["run", "x.ork.ts"]).json()["result"], 129_001);
}
