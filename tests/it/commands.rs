//! Commands: finding them, their arguments, their tickets, and bad input.

use crate::support::*;

#[test]
fn a_command_starts_a_crew_whose_model_reads_a_file() {
    let model = Server::new([call("file_read", json!({ "path": "notes.md" })), text("Shipped the parser.")]);
    let project = Project::with_model(&model);
    project.write("notes.md", "parser: done");
    let ran = project.ork(&[
        "--commands-dir",
        &format!("{REPOSITORY}/examples/commands"),
        "--crews-dir",
        &format!("{REPOSITORY}/examples/crews"),
        "-p",
        "/standup notes.md",
    ]);
    ran.ok().prints("Shipped the parser.").says("file_read notes.md");
    assert_eq!(model.last().results(), ["parser: done"]);
}

#[test]
fn arguments_follow_their_schema() {
    let project = Project::new();
    let schema = "{ env: { type: 'string', choices: ['dev', 'prod'], required: true }, n: { type: 'number', min: 1, default: 2 }, dryRun: { type: 'boolean' }, files: { type: 'string[]' } }";
    project.write("~/commands/go.cmd.ts", format!("defineCommand({{ name: 'go', aliases: ['g'], description: 'x', args: {schema}, handler: (args, ctx) => ctx.continue(JSON.stringify(args)) }});"));
    for (line, parsed) in [
        ("/go dev", json!({ "env": "dev", "n": 2, "dryRun": null, "files": [] })),
        (
            "/G --ENV=prod 3 --dry-run 'a b' \"c\"",
            json!({ "env": "prod", "n": 3, "dryRun": true, "files": ["a b", "c"] }),
        ),
        (
            "/go --n 5 dev --dryRun=no it's",
            json!({ "env": "dev", "n": 5, "dryRun": false, "files": ["it's"] }),
        ),
    ] {
        assert_eq!(project.print(line).json(), parsed, "{line}");
    }
    project.print("/go").exits(1).says("missing required argument env").says("usage: /go <dev|prod>");
    project
        .print("/go test --n 0 --fils x")
        .exits(1)
        .says("did you mean --files?")
        .says("one of dev, prod")
        .says("at least 1");
}

#[test]
fn broken_files_are_reported_and_the_rest_starts() {
    let project = Project::new();
    project
        .command("good", "return ctx.continue('fine');")
        .write("~/commands/syntax.cmd.ts", "const a = 1;\nconst b = ;\n");
    project.write(
        "~/commands/name.cmd.ts",
        "\n\ndefineCommand({ name: 'Bad Name', description: 'x', handler() {} });",
    );
    project.write("~/commands/import.cmd.ts", "import './gone.ts';");
    for _cold_then_cached in 0..2 {
        project
            .print("/good")
            .ok()
            .prints("fine")
            .says("syntax.cmd.ts:2:")
            .says("const b = ;")
            .says("name.cmd.ts:3:")
            .says("import.cmd.ts:1:");
    }
    project.write(
        "~/commands/load.cmd.ts",
        "defineCommand({ name: 'load', description: 'x', handler() {} });\nthrow new Error('at load');",
    );
    project.print("/load").exits(2).says("at load").says("load.cmd.ts:2:");
    project.ork(&["check"]).exits(1).says("4 problems");
}

#[test]
fn mistakes_name_the_way_out() {
    let model = Server::new([text("never")]);
    let project = Project::with_model(&model);
    project.print("/hepl").exits(1).says("did you mean /help?");
    project.ork(&["--commands-dir", "nowhere", "-p", "/help"]).exits(1).says("--commands-dir nowhere");
    project.ork(&["run", "main-lop"]).exits(1).says("did you mean main-loop?");
    project.ork(&["--mode", "wild"]).exits(1).says("acceptEdits");
    assert!(model.seen().is_empty());
    assert_eq!(Project::new().print("hello").exits(2).says("ork setup").err.lines().count(), 1);
}

#[test]
fn the_first_name_wins_unless_a_later_one_overrides() {
    let project = Project::new();
    let define = |name: &str, more: &str, answer: &str| {
        format!(
            "defineCommand({{ name: '{name}', description: 'x', {more} handler: (_, ctx) => ctx.continue('{answer}') }});"
        )
    };
    project
        .write("a/x.cmd.ts", define("x", "", "first"))
        .write("b/x.cmd.ts", define("x", "", "second"))
        .write("b/deep/s.cmd.ts", define("status", "override: true,", "mine"));
    let flags = ["--commands-dir", "a", "--commands-dir", "b"];
    project
        .piped(&flags, "/x\n/status\n/version\n")
        .ok()
        .prints("first\nmine\nmine")
        .says("b/x.cmd.ts:1: /x is defined already, in a/x.cmd.ts:1");
    project
        .write("b/h.cmd.ts", define("help", "override: true,", "no"))
        .piped(&flags, "/help\n")
        .says("reserved")
        .says("yours: deep");
}

#[test]
fn the_next_start_sees_an_edit_to_an_import_and_survives_a_damaged_cache() {
    let project = Project::new();
    project.write("~/commands/all.cmd.ts", "import { names } from './names.ts';\nfor (const name of names) defineCommand({ name, description: 'x', handler: (_, ctx) => ctx.continue(name) });");
    project.write("~/commands/names.ts", "export const names = ['aa'];").print("/aa").ok().prints("aa");
    project.write("~/commands/names.ts", "export const names = ['bb'];").print("/bb").ok().prints("bb");
    project.print("/aa").exits(1);
    project
        .path("~/cache")
        .read_dir()
        .unwrap()
        .for_each(|file| std::fs::write(file.unwrap().path(), "{\"modules\": 7").unwrap());
    project.print("/bb").ok().prints("bb");
}

#[test]
fn a_loading_file_has_no_rights() {
    let project = Project::new();
    project.write("~/commands/eager.cmd.ts", "await tools.fileWrite({ path: 'x', content: '' });\ndefineCommand({ name: 'eager', description: 'x', handler() {} });");
    project.print("/eager").exits(2).says("no rights while it loads");
    assert!(!project.has("x"));
    project
        .command("late", "defineCommand({ name: 'z', description: 'x', handler() {} });")
        .print("/late")
        .exits(2)
        .says("only be called while");
}

fn launcher(project: &Project, more: &str, options: &str, completed: &str) {
    let dispatch = format!(
        "async dispatch(args, ctx) {{ await 1; return ctx.continue(ctx.services.get('script-host').runCrewAsync(args.raw[0], {{ n: 20 }}, {{ {options} }})); }}"
    );
    project.write("~/commands/go.cmd.ts", format!("defineAsyncCommand({{ name: 'go', description: 'x', {more} {dispatch}, completed(result, ctx) {{ {completed} }} }});"));
    project
        .crew("add", "({ sum: inputs.n + 1 })")
        .crew("fail", "throw new Error('no luck');")
        .crew("slow", "await new Promise((wake) => setTimeout(wake, 1e9));");
}

#[test]
fn a_ticket_ends_in_completed() {
    let project = Project::new();
    launcher(
        &project,
        "",
        "",
        "ctx.writeLine([ctx.command.rawInput, result.agent, result.intent, result.success, result.payload].join());",
    );
    project
        .print("/go add")
        .ok()
        .prints("t1\n/go add,script-host,add,true,{\"sum\":21}")
        .says("[t1] add done");
    project.print("/go fail").exits(2).says("fail,false").says("no luck");
    project.print("/go missing").exits(2).says("not found");
}

#[test]
fn tickets_are_listed_limited_and_cancelled() {
    let project = Project::new();
    launcher(&project, "maxConcurrent: 1,", "", "");
    let ran =
        project.piped(&[], "/go slow\n/go slow\n/ps\n/result t1\n/inspect t2\n/cancel t1\n/cancel t9\n");
    ran.ok()
        .says("Rejected: ")
        .says("t1 is running")
        .says("\"state\": \"rejected\"")
        .says("[t1] slow cancelled")
        .says("no ticket t9");
    launcher(&project, "", "exclusive: true", "");
    project.piped(&[], "/go slow\n/go slow\n/exit\n").ok().says("already running (ticket t1)");
}

#[test]
fn launches_from_completed_chain_to_a_limit() {
    let project = Project::new();
    let again = |options| {
        format!(
            "try {{ if (result.ticket !== 't12') ctx.services.get('script-host').runCrewAsync('add', {{ n: 1 }}, {options}); }} catch (why) {{ ctx.writeLine(typeof why); }}"
        )
    };
    launcher(&project, "", "", &again("{}"));
    project.print("/go add").prints("t1\nstring").says("[t9]").hides("[t10]");
    launcher(&project, "", "", &again("{ chain: 'continue' }"));
    project.print("/go add").prints("t1").says("[t12]");
}

#[test]
fn a_blocking_call_works_and_a_cycle_is_refused() {
    let project = Project::new();
    project
        .crew("add", "inputs + 1")
        .command("wait", "return ctx.continue(ctx.services.get('script-host').runCrew('add', 1).summary);");
    project.print("/wait").ok().prints("2");
    let agent = "agentBuilder().name('echo').role('r').goal('g').onCommand('say', ({ payload, from }) => `${from}: ${payload}`).build();";
    let own = "defineCommand({ name: 'own', description: 'x', handler: (_, ctx) => { ctx.services.get('commands').request('echo', 'say', 1); } });";
    project.write("~/commands/agent.cmd.ts", format!("{agent}\n{own}"));
    project.command("far", "const c = ctx.services.get('commands'); c.post('echo', 'say', 2); return ctx.continue(c.request('echo', 'say', 'hi').payload + (await c.ask('echo', 'other')).success);");
    project.print("/far").ok().prints("far: hifalse").says("[t1] say done");
    project.print("/own").exits(2).says("deadlock").says("commands.ask");
}

#[test]
fn the_context_writes_asks_and_remembers() {
    let project = Project::new();
    project.command("show", "ctx.table([{ name: '漢字', n: 1 }, { name: 'a', n: null }]); ctx.table([]); ctx.log.info('quiet'); ctx.write('\\x1b[31mred\\x07'); ctx.progress({ label: 'Work' }).done();");
    project
        .print("/show")
        .ok()
        .prints("name  n\n----  -\n漢字  1\na\n(no rows)\nred")
        .says("Work done")
        .hides("quiet");
    project.ork(&["-p", "/show", "-v"]).says("quiet");
    project.command("quiz", "ctx.writeLine([await ctx.prompt({ type: 'confirm', message: 'Sure?' }), await ctx.prompt({ type: 'select', message: 'Pick', choices: ['a', { value: 'b' }] }), await ctx.prompt({ type: 'text', message: 'Name', default: 'Ada' })].join());");
    project.piped(&[], "/quiz\ny\n2\n\n").prints("true,b,Ada");
    project.print("/quiz").prints("false,,Ada");
    let count = "const n = (await ctx.storage.get('n') ?? 0) + 1; await ctx.storage.set('n', n); return ctx.continue(String(n));";
    project.command("tally", count).command("other", count).print("/tally").prints("1");
    project.piped(&[], "/tally\n/other\n").prints("2\n1");
}

#[test]
fn a_command_opts_in_to_being_called() {
    let model = Server::new([call("command_greet", json!({ "who": "Ada" })), text("done")]);
    let project = Project::with_model(&model);
    let greet = "defineCommand({ name: 'greet', description: 'x', callableBy: ['model', 'scripts'], args: { who: { type: 'string' } }, handler: ({ who }, ctx) => ctx.continue(`Hi ${who}`) });";
    project.write("~/commands/greet.cmd.ts", greet).command(
        "relay",
        "return ctx.continue(`<${await services.get('commands').run(args.raw.join(' '))}>`);",
    );
    project.print("/relay /greet Bo").ok().prints("<Hi Bo>");
    project.print("/relay /status").exits(2).says("callableBy");
    project.ork(&["--allow", "command_greet", "-p", "go"]).ok();
    assert_eq!(model.last().results(), ["Hi Ada"]);
}

#[test]
fn a_markdown_file_is_a_command() {
    let project = Project::new();
    project.write(".orca/commands/Fix_It.md", "\u{feff}---\r\nDescription: Fix an issue\r\nargument-hint: [id] [why]\r\n---\r\nFix $1 ({{ARG2}}): $ARGUMENTS. Seen: !`echo \"$1\" $2`\r\n");
    project.write("~/commands/plain.md", "Say hello.").write("~/commands/README.md", "Not a command.");
    let ran = project.piped(
        &["--trust", "--llm-mock"],
        "/fix-it '$(pwd)' \"a;b\"\n/plain {{ARGS}}\n/help fix-it\n/readme\n",
    );
    ran.says("Fix $(pwd) (a;b): '$(pwd)' \"a;b\". Seen: $(pwd) a;b\n")
        .says("Say hello.\n\n{{ARGS}}")
        .says("/fix-it [id] [why]\nFix an issue")
        .says("unknown command /readme");
}

#[test]
fn packages_import_by_name_and_imports_keep_to_the_rules() {
    let project = Project::new();
    project.write(
        "node_modules/twice/package.json",
        r#"{ "type": "module", "exports": { ".": { "require": "./no.cjs", "import": "./index.js" } } }"#,
    );
    project
        .write("node_modules/twice/index.js", "export default (n) => n * 2;")
        .write("note.txt", "text")
        .write("secret.json", "\"hidden\"");
    project
        .write("a.ork.ts", "import twice from 'twice'; import note from './note.txt'; note + twice(2)")
        .ork(&["run", "a.ork.ts"])
        .prints(r#"{"result":"text4"}"#);
    project
        .write("b.ork.ts", "import key from './secret.json'; key")
        .ork(&["run", "b.ork.ts", "--deny", "file_read(secret.json)"])
        .exits(1)
        .says("cannot import")
        .hides("hidden");
    project
        .write("../far/data.txt", "hidden")
        .write("c.ork.ts", "import far from '../far/data.txt'; far")
        .ork(&["run", "c.ork.ts"])
        .exits(1)
        .hides("hidden");
}

#[test]
fn a_table_has_every_column_and_a_prompt_keeps_its_dollars() {
    let project = Project::new();
    project.command("t", "ctx.table([{ a: 1 }, { b: 'late' }]);").print("/t").ok().says("late");
    project.write("~/commands/m.md", "Charge $1 $5.");
    project.ork(&["--llm-mock", "-p", "/m Ada"]).ok().says("Charge Ada $5.");
}

#[test]
fn a_later_built_in_takes_no_name_from_a_users_command() {
    let project = Project::new();
    project.command("verify", "return ctx.continue('mine');");
    assert_eq!(project.print("/verify").ok().prints("mine").err, "");
}
