//! Durable runs: the journal, resuming, and both stores.

use std::collections::HashMap;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const FILE: &str = "crew.ork.ts";

fn runs(project: &Project) -> Vec<Value> {
    serde_json::from_value(project.ork(&["runs", "--json"]).json()).unwrap()
}

fn latest(project: &Project) -> String {
    runs(project)[0]["id"].as_str().unwrap().into()
}

fn resume(project: &Project, more: &[&str]) -> Ran {
    project.ork(&[&["run", FILE, "--resume", &latest(project)], more].concat())
}

fn start(project: &Project, flags: &[&str]) -> Child {
    project.ork_command(&[&["run", FILE], flags].concat()).spawn().unwrap()
}

fn kill_when(mut child: Child, holds: impl FnMut() -> bool) {
    assert!(eventually(holds));
    child.kill().unwrap();
    child.wait().unwrap();
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Echoes each prompt, but leaves the first `hang` unanswered.
fn hanging_model() -> Server {
    let has_hung = AtomicBool::new(false);
    Server::with(move |seen, _| match seen.last() {
        prompt if prompt == "hang" && !has_hung.swap(true, SeqCst) => stall("ha "),
        prompt => text(&format!("re {prompt}")),
    })
}

fn run_until_it_hangs(project: &Project, model: &Server, flags: &[&str]) {
    kill_when(start(project, flags), || model.seen().iter().any(|seen| seen.last() == "hang"));
}

/// A crew of one agent, whose body this is.
fn body(body: &str) -> String {
    format!(
        "const agent = agentBuilder().name('solo').role('r').goal('g').body(async (_, ctx) => {{\n{body}\n}}).build();
        export default await crewBuilder().withAgent(agent).build().runAgent(agent);"
    )
}

/// Runs `test` with a way to make projects on SQLite, and then on PostgreSQL.
fn on_both_stores(test: impl Fn(&dyn Fn(&Server) -> Project)) {
    test(&Project::with_model);
    if let Some(server) = Postgres::start() {
        test(&|model| Project::with_model(model).env("ORKEON_Orkeon__Runs__DatabaseUrl", &server.url));
        assert_ne!(server.sql("SELECT count(*) FROM ork.runs"), "0");
    }
}

/// Three agents at once. Each has a tool loop with the host's tools and one of its own, a streamed
/// reply, timers and appends; a crew is started on the side.
const BUSY: &str = "
    const note = toolBuilder().name('note').description('d').withSchema({ type: 'object' }).access('edit')
        .execute(async ({ who }) => (await tools.fileWrite({ path: 'all.log', content: `${who} noted\\n`, append: true })).path).build();
    const work = async (who, ctx) => {
        await tools.fileWrite({ path: `${who}.txt`, content: 'x' });
        const { output } = await ctx.llm.act(`act ${who}`, { tools: ['edit_file', 'file_read', note] });
        let streamed = '';
        for await (const piece of ctx.llm.stream(`stream ${who} in several words`)) streamed += piece;
        await new Promise((done) => setTimeout(done, Math.random() * 5));
        await tools.moveFile({ path: `${who}.txt`, destination: `${who}.done` });
        await tools.fileWrite({ path: 'all.log', content: `${who} ended\\n`, append: true });
        return [output, streamed, (await tools.fileRead({ path: `${who}.done` })).content];
    };
    const agents = ['a', 'b', 'c'].map((who) => agentBuilder().name(who).role('r').goal('g').body((_, ctx) => work(who, ctx)).build());
    const team = crewBuilder().withAgents(agents).build();
    const side = services.get('script-host').run('side', {});
    export default [await Promise.all(agents.map((agent) => team.runAgent(agent))), (await side).summary];";

fn busy_model() -> Server {
    Server::with(|seen, _| {
        let first =
            seen.body["messages"].as_array().unwrap().iter().find(|message| message["role"] == "user");
        let first = first.unwrap()["content"].as_str().unwrap();
        let Some(who) = first.strip_prefix("act ") else { return text(first) };
        let path = format!("{who}.txt");
        match seen.results().len() {
            0 => calls(&[
                ("edit_file", json!({ "path": path, "old_string": "x", "new_string": "xx" })),
                ("note", json!({ "who": who })),
            ]),
            2 => call("file_read", json!({ "path": path })),
            _ => text(&seen.results().join("|")),
        }
    })
}

fn busy_project(model: &Server) -> Project {
    let project = Project::with_model(model);
    project.write(FILE, BUSY).crew(
        "side",
        "await tools.fileWrite({ path: 'all.log', content: 'side\\n', append: true }); 'aside'",
    );
    project
}

fn outcome(project: &Project, ran: &Ran) -> (Value, Vec<String>) {
    let mut lines: Vec<_> = project.read("all.log").lines().map(String::from).collect();
    lines.sort();
    (ran.json(), lines)
}

/// Entries in the latest run's journal, and its model calls that have ended.
fn progress(project: &Project) -> Option<(usize, usize)> {
    let database = project.path("~/projects").read_dir().ok()?.next()?.ok()?.path().join("ork.db");
    let database =
        rusqlite::Connection::open_with_flags(database, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    let read = "SELECT coalesce(group_concat(body, ''), '') FROM journal WHERE EXISTS (SELECT 1 FROM runs)";
    let text: String = database.query_row(read, [], |row| row.get(0)).ok()?;
    Some((text.lines().count(), text.matches(r#""what":"model""#).count()))
}

#[test]
fn a_crew_killed_at_200_points_ends_as_the_unbroken_run_does() {
    const FLAGS: [&str; 2] = ["--mode", "acceptEdits"];
    let model = busy_model();
    let project = busy_project(&model);
    let expected = outcome(&project, &project.ork(&[&["run", FILE][..], &FLAGS].concat()));
    let (entries, replies) = progress(&project).unwrap();
    assert_eq!((expected.1.len(), replies, model.seen().len()), (7, 12, 12));
    let mut random = fastrand::Rng::with_seed(9);
    let mut kills = 0;
    while kills < 200 {
        let model = busy_model();
        let project = busy_project(&model);
        let mut flags = FLAGS.map(String::from).to_vec();
        let mut target = 0;
        let ran = loop {
            let asked_before = model.seen().len();
            let (_, had) = progress(&project).unwrap_or_default();
            let mut child = start(&project, &flags.iter().map(String::as_str).collect::<Vec<_>>());
            target += random.usize(1..entries / 3);
            while child.try_wait().unwrap().is_none()
                && progress(&project).is_none_or(|(now, _)| now < target)
            {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(random.u64(..2000)));
            child.kill().unwrap();
            let ran = Ran::from(child.wait_with_output().unwrap());
            // A request of the process before may arrive late; there are three agents.
            assert!(model.seen().len() - asked_before <= replies - had + 3, "a reply was paid for twice");
            if ran.code != -1 {
                break ran;
            }
            kills += 1;
            flags = vec!["--resume".into(), latest(&project)];
        };
        assert_eq!(outcome(&project, &ran), expected);
        assert_eq!(progress(&project).unwrap().1, replies);
    }
}

#[test]
fn a_resume_keeps_results_time_and_randomness_and_repeats_nothing() {
    on_both_stores(|make| {
        let model = hanging_model();
        let project = make(&model);
        project.write("in", "old").write(FILE, body(
            "const seen = [Date.now(), new Date(), Math.random(), crypto.randomUUID(), performance.now(), inputs.n];
            seen.push((await tools.fileRead({ path: 'in' })).content, await ctx.llm.complete('one'));
            await new Promise((done) => setTimeout(done, 1));
            console.log('halfway');
            await tools.memoryStore({ operation: 'add', content: 'kept' });
            await tools.fileWrite({ path: 'log', content: JSON.stringify(seen), append: true });
            const last = await ctx.llm.complete('hang');
            const denied = await tools.fileRead({ path: 'secret' }).catch((error) => error.name);
            const notes = (await tools.memoryStore({})).entries.length;
            return { seen, rest: [last, denied, notes, new Date(5) instanceof Date, Date.now() >= seen[0]] };",
        ));
        run_until_it_hangs(&project, &model, &["--inputs", r#"{"n":1}"#, "--deny", "file_read(secret)"]);
        project.write("in", "new").write("secret", "x");
        assert_eq!(
            (&runs(&project)[0]["state"], &runs(&project)[0]["crew"]),
            (&json!("interrupted"), &json!(FILE))
        );
        resume(&project, &["--inputs", "{}"]).exits(1).says("other inputs");
        resume(&project, &["--input", "yes"]).exits(1).says("waits for no answer");
        let result = resume(&project, &[]).hides("halfway").json();
        assert_eq!(result["result"]["seen"], serde_json::from_str::<Value>(&project.read("log")).unwrap());
        assert_eq!(result["result"]["seen"][6], "old");
        assert_eq!(result["result"]["rest"], json!(["re hang", "PermissionDeniedError", 1, true, true]));
        assert_eq!(model.seen().iter().map(Seen::last).collect::<Vec<_>>(), ["one", "hang", "hang"]);
        assert_eq!(project.ork(&["run", "--resume", &latest(&project)]).json(), result);
        let shown = project.ork(&["runs", "show", &latest(&project)]);
        shown
            .ok()
            .says("done")
            .says("deny   file_read secret")
            .says("model one (15 tokens)")
            .says("30 tokens");
        project.ork(&["runs", "show", "nothing"]).exits(1).says("there is no run nothing");
    });
}

#[test]
fn a_question_pauses_the_run_until_it_has_a_fitting_answer() {
    on_both_stores(|make| {
        let model = hanging_model();
        let project = make(&model);
        project.write(FILE, body(
            "const colour = await tools.humanInput({ prompt: await ctx.llm.complete('Colour?'), choices: ['red', 'blue'] });
            return [colour.response, (await tools.humanInput({ prompt: 'Name?' })).response];",
        ));
        project
            .ork(&["run", FILE])
            .exits(75)
            .says("re Colour?")
            .says(&format!("--resume {}", latest(&project)));
        assert_eq!(runs(&project)[0]["state"], "paused");
        resume(&project, &[]).exits(75).says("re Colour?");
        resume(&project, &["--input", "green"]).exits(75).says("a number from the list");
        resume(&project, &["--input", "Blue"]).exits(75).says("Name?");
        assert_eq!(resume(&project, &["--input", "-Ann"]).json()["result"], json!(["blue", "-Ann"]));
        assert_eq!(model.seen().len(), 1);
    });
}

#[test]
fn a_command_or_post_in_flight_is_asked_about() {
    let site = Server::new([stall(""), Reply::of(200, "text/plain", "made")]);
    let project = Project::new();
    let command = "echo ran >> marks; test -e quick || sleep 60";
    project.write(
        FILE,
        format!(
            "const {{ completed }} = await tools.shellCommand({{ command: '{command}' }});
        export default [completed, await (await fetch('{}', {{ method: 'POST' }})).text()];",
            site.url
        ),
    );
    let allow = format!("http_api({})", site.host());
    let flags = ["--mode", "bypassPermissions", "--allow", &allow];
    kill_when(start(&project, &flags), || project.has("marks") && project.read("marks") == "ran\n");
    project.write("quick", "");
    resume(&project, &[]).exits(75).says(command).says("Do it again?");
    kill_when(start(&project, &["--resume", &latest(&project), "--input", "no"]), || site.seen().len() == 1);
    resume(&project, &[]).exits(75).says("taken effect: http_api");
    assert_eq!(site.seen().len(), 1);
    assert_eq!(resume(&project, &["--input", "yes"]).json()["result"], json!([false, "made"]));
    assert_eq!(project.read("marks"), "ran\n");
}

#[test]
fn a_write_in_flight_is_settled_by_its_hashes() {
    for (found, answer, left) in
        [("one two", None, "one two"), ("one", None, "one two"), ("other", Some("yes"), "other two")]
    {
        let model = hanging_model();
        let project = Project::with_model(&model);
        let append = "const { path } = await tools.fileWrite({ path: 'f', content: ' two', append: true });";
        project
            .write("f", "one")
            .write(FILE, body(&format!("{append} await ctx.llm.complete('hang'); return path;")));
        run_until_it_hangs(&project, &model, &[]);
        // As if the process had died just after it saved its intent.
        let cut =
            r#"DELETE FROM journal WHERE batch > (SELECT batch FROM journal WHERE body LIKE '%{"begun"%')"#;
        assert!(rusqlite::Connection::open(project.database()).unwrap().execute(cut, []).unwrap() > 0);
        project.write("f", found);
        let mut ran = resume(&project, &[]);
        if let Some(answer) = answer {
            ran.exits(75).says("taken effect: file_write f");
            ran = resume(&project, &["--input", answer]);
        }
        assert_eq!((&ran.json()["result"], project.read("f")), (&json!("/workspace/f"), left.into()));
    }
}

#[test]
fn a_changed_script_or_a_replay_that_diverges_is_refused_with_the_place() {
    let model = hanging_model();
    let project = Project::with_model(&model);
    let script = format!(
        "import {{ word }} from './lib.ts';\n{}",
        body("await ctx.llm.complete(word + Date.now()); return await ctx.llm.complete('hang');",)
    );
    project.write(FILE, script).write("lib.ts", "// one\n// two\nexport const word = 'a';");
    run_until_it_hangs(&project, &model, &[]);
    project.write("lib.ts", "// one\n// two\nexport const word = 'b';");
    resume(&project, &[]).exits(1).says("lib.ts:3 has changed");
    project.write("lib.ts", "// one\n// two\nexport const word = 'a';");
    project.write("~/commands/guard.cmd.ts", "defineHook({ on: 'beforeTool', handler() {} });");
    resume(&project, &[]).exits(1).says("the set of hooks has changed");
    project.write("~/commands/guard.cmd.ts", "");
    // The script now sees another time than it did.
    let database = rusqlite::Connection::open(project.database()).unwrap();
    let swap =
        |old, new| database.execute("UPDATE journal SET body = replace(body, ?, ?)", [old, new]).unwrap();
    swap(r#""date","#, r#""date",-"#);
    resume(&project, &[]).exits(1).says("solo sends llm.send").says("a-");
    swap(r#""date",-"#, r#""date","#);
    assert_eq!(resume(&project, &[]).json()["result"], "re hang");
    assert_eq!(model.seen().len(), 3);
}

#[test]
fn a_run_that_failed_on_a_call_goes_on_from_that_call() {
    let refusal = Reply::json(401, json!({ "error": { "message": "bad key" } }));
    let model = Server::new([text("one"), refusal, text("two")]);
    let project = Project::with_model(&model);
    project.write(FILE, body("return [await ctx.llm.complete('a'), await ctx.llm.complete('b')];"));
    project.ork(&["run", FILE]).exits(2).says(&format!("--resume {}", latest(&project)));
    assert_eq!(resume(&project, &[]).json()["result"], json!(["one", "two"]));
}

#[test]
fn hooks_and_a_command_files_tool_repeat_no_finished_call() {
    let model = hanging_model();
    let project = Project::with_model(&model);
    project.write("~/commands/extra.cmd.ts", "
        const log = (content) => tools.fileWrite({ path: 'log', content, append: true });
        defineHook({ on: 'beforeTool', tools: ['slow'], async handler() { await log('hook '); } });
        defineTool({ name: 'slow', description: 'd', async execute(_, ctx) { await log('tool '); return await ctx.llm.complete('hang'); } });");
    project.write(FILE, "export default await tools.slow({});");
    run_until_it_hangs(&project, &model, &[]);
    assert_eq!(resume(&project, &[]).json()["result"], "re hang");
    assert_eq!(project.read("log"), "hook tool ");
}

#[test]
fn timeouts_and_budgets_fall_where_they_fell() {
    let model = Server::with(
        |seen, earlier| if earlier == 0 || earlier == 2 { stall("") } else { text(&seen.last()) },
    );
    let project = Project::with_model(&model);
    project.write(FILE, "
        const late = agentBuilder().name('late').role('r').goal('g').body((_, ctx) => ctx.llm.complete('never')).build();
        const spender = agentBuilder().name('spender').role('r').goal('g').body(async (_, ctx) => {
            const stop = new AbortController();
            const lost = ctx.delegate(late, '', { signal: stop.signal }).catch(() => 'gave up');
            while (!(await tools.fileRead({ path: 'go' }).catch(() => false))) await new Promise((done) => setTimeout(done, 5));
            stop.abort();
            return [await lost, await ctx.llm.complete('a'), await ctx.llm.complete('hang'), await ctx.llm.complete('b').catch((error) => error.name)].join();
        }).build();
        const team = crewBuilder().withAgent(spender).budget({ tokens: 30 }).onCrewStart(() => team.add(late)).build();
        export default (await team.run()).output;");
    let child = start(&project, &[]);
    assert!(eventually(|| model.seen().len() == 1));
    project.write("go", "");
    kill_when(child, || model.seen().len() == 3);
    assert_eq!(resume(&project, &[]).json()["result"], "gave up,a,hang,BudgetExhaustedError");
    assert_eq!(model.seen().len(), 4);
}

#[test]
fn a_run_has_one_process_and_can_be_stopped_from_another() {
    on_both_stores(|make| {
        let model = Server::new([stall(""), stall(""), text("end")]);
        let project = make(&model);
        project.write(FILE, body("return await ctx.llm.complete('a');"));
        let child = start(&project, &[]);
        assert!(eventually(|| model.seen().len() == 1));
        resume(&project, &[]).exits(1).says("under way in another process");
        signal(&child, Signal::INT);
        Ran::from(child.wait_with_output().unwrap()).exits(130).says("--resume");
        let child = start(&project, &["--resume", &latest(&project)]);
        assert!(eventually(|| model.seen().len() == 2));
        project.ork(&["runs", "cancel", &latest(&project)]).ok().says("cancelled");
        Ran::from(child.wait_with_output().unwrap()).exits(2).says("cancelled");
        assert_eq!(runs(&project)[0]["state"], "cancelled");
    });
}

#[test]
fn a_stalled_process_loses_its_run_and_a_lost_connection_loses_nothing() {
    let Some(server) = Postgres::start() else { return };
    let open = Arc::new(AtomicUsize::new(0));
    let asked = Arc::new(AtomicUsize::new(0));
    let opened = open.clone();
    let counted = asked.clone();
    let model = Server::with(move |_, earlier| {
        counted.fetch_add(1, SeqCst);
        eventually(|| earlier == 1 || opened.load(SeqCst) > earlier);
        text(&format!("reply {earlier}"))
    });
    let project = Project::with_model(&model)
        .env("ORKEON_Orkeon__Runs__DatabaseUrl", &server.url)
        .env("ORKEON_Orkeon__Runs__StallTimeout", "2s");
    project.write(FILE, body("const content = await ctx.llm.complete('a'); await tools.fileWrite({ path: 'log', content, append: true }); return content;"));
    let stalled = start(&project, &[]);
    assert!(eventually(|| asked.load(SeqCst) == 1));
    signal(&stalled, Signal::STOP);
    assert!(eventually(|| runs(&project)[0]["state"] == "interrupted"));
    assert_eq!(resume(&project, &[]).json()["result"], "reply 1");
    open.store(1, SeqCst);
    signal(&stalled, Signal::CONT);
    Ran::from(stalled.wait_with_output().unwrap()).exits(2).says("taken it over");
    assert_eq!(project.read("log"), "reply 1");

    let patient = start(&project, &[]);
    assert!(eventually(|| asked.load(SeqCst) == 3));
    server.down();
    open.store(3, SeqCst);
    project.ork(&["runs"]).exits(1).says("cannot use PostgreSQL");
    assert_eq!(project.read("log"), "reply 1");
    server.up();
    assert_eq!(Ran::from(patient.wait_with_output().unwrap()).json()["result"], "reply 2");
}

#[test]
fn journals_grow_with_the_steps_and_old_ones_are_pruned() {
    let mut sizes = HashMap::new();
    for steps in [10, 100] {
        let step = move |seen: &Seen| json!({ "path": "a", "offset": seen.results().len() + 1, "limit": 1 });
        let model = Server::with(
            move |seen, earlier| if earlier < steps { call("file_read", step(seen)) } else { text("end") },
        );
        let project = Project::with_model(&model).env("ORKEON_Orkeon__Runs__KeepJournals", "0");
        project.write("a", format!("{}\n", "word ".repeat(100)).repeat(200));
        project.write(FILE, body("await ctx.llm.act('go', { tools: ['file_read'], maxIterations: 0 });"));
        project.ork(&["run", FILE]).ok();
        let database = rusqlite::Connection::open(project.database()).unwrap();
        sizes.insert(
            steps,
            database
                .query_row("SELECT sum(length(body)) FROM journal", [], |row| row.get::<_, i64>(0))
                .unwrap(),
        );
        let first = latest(&project);
        project.ork(&["run", FILE]).ok();
        project.ork(&["runs", "show", &first]).ok().says("pruned");
        database.execute("UPDATE runs SET updated = 0 WHERE id = ?", [&first]).unwrap();
        project.ork(&["run", FILE]).ok();
        assert!(runs(&project).len() == 2 && runs(&project).iter().all(|run| run["id"] != first));
    }
    assert!(sizes[&100] < 11 * sizes[&10], "{sizes:?}");
}

#[test]
fn one_resume_mends_an_outage_and_what_came_of_it_is_asked_about() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let model = Server::with(move |seen, _| match down.load(SeqCst) {
        true => Reply::json(401, json!({ "error": { "message": "bad key" } })),
        false => text(&seen.last()),
    });
    let project = Project::with_model(&model);
    project.write("out", "").write(FILE, body("
        await tools.sessionStore({ operation: 'set_state', key: 'k', value: 'v' });
        try {
            const settled = await Promise.allSettled(['a', 'b', 'c'].map((prompt) => ctx.llm.complete(prompt)));
            if (settled.some(({ reason }) => reason)) throw new Error('no summary');
            await tools.fileWrite({ path: 'out', content: settled.map(({ value }) => value).join('') });
        } finally {
            await tools.copyFile({ path: 'out', destination: 'published', overwrite: true });
        }
        return services.get('session').state('k');"));
    project.ork(&["run", FILE]).exits(2).says("--resume");
    is_down.store(false, SeqCst);
    resume(&project, &[]).exits(75).says("already done this: copy_file out");
    assert_eq!(resume(&project, &["--input", "yes"]).json()["result"], "v");
    assert_eq!((project.read("published"), model.seen().len()), ("abc".into(), 6));
}

#[test]
fn work_beside_a_reply_that_was_cut_off_is_not_repeated() {
    let model = hanging_model();
    let project = Project::with_model(&model);
    project.write(FILE, body("
        let streamed = '';
        const { promise: begun, resolve } = Promise.withResolvers();
        const stream = async () => { for await (const piece of ctx.llm.stream('hang')) resolve(streamed += piece); };
        const order = async () => {
            await begun;
            await tools.fileWrite({ path: 'log', content: crypto.randomUUID(), append: true });
            await ctx.llm.complete(`at ${Date.now()}`);
            await tools.fileWrite({ path: 'ordered', content: '' });
        };
        await Promise.all([stream(), order()]);
        return streamed;"));
    kill_when(start(&project, &[]), || project.has("ordered"));
    assert_eq!(resume(&project, &[]).json()["result"], "re hang");
    assert_eq!((project.read("log").len(), model.seen().len()), (36, 3));
}

#[test]
fn after_a_reply_was_cut_off_one_agents_change_is_not_taken_for_anothers() {
    let is_resumed = Arc::new(AtomicBool::new(false));
    let answers_all = is_resumed.clone();
    let model = Server::with(move |seen, _| match seen.last().as_str() {
        "streamer" | "second" if !answers_all.load(SeqCst) => stall("ha "),
        who @ ("first" | "second") => call("note", json!({ "who": who })),
        _ => text("done"),
    });
    let project = Project::with_model(&model);
    // `first` has made its note by the kill. In the replay it waits again, and `second` overtakes it.
    project.write(FILE, "
        const note = toolBuilder().name('note').description('d').withSchema({ type: 'object' }).access('edit')
            .execute(async ({ who }) => (await tools.fileWrite({ path: 'log', content: `${who} `, append: true })).path).build();
        const [begun, overtaken] = [Promise.withResolvers(), Promise.withResolvers()];
        const bodies = {
            streamer: async (ctx) => { for await (const _ of ctx.llm.stream('streamer')) begun.resolve(); },
            first: async (ctx) => {
                await begun.promise;
                await Promise.race([overtaken.promise, new Promise((done) => setTimeout(done, 300))]);
                await ctx.llm.act('first', { tools: [note] });
                await tools.fileWrite({ path: 'noted', content: '' });
            },
            second: async (ctx) => overtaken.resolve(await ctx.llm.act('second', { tools: [note] })),
        };
        const agents = Object.entries(bodies).map(([name, work]) => agentBuilder().name(name).role('r').goal('g').body((_, ctx) => work(ctx)).build());
        const team = crewBuilder().withAgents(agents).build();
        await Promise.all(agents.map((agent) => team.runAgent(agent)));");
    kill_when(start(&project, &["--mode", "acceptEdits"]), || project.has("noted"));
    is_resumed.store(true, SeqCst);
    resume(&project, &[]).ok();
    assert_eq!(project.read("log"), "first second ");
}

#[test]
fn a_tool_that_runs_again_with_other_arguments_asks_first() {
    let project = Project::new();
    project.write(
        "~/commands/extra.cmd.ts",
        "
        defineTool({ name: 'order', description: 'd', async execute() {
            await tools.fileWrite({ path: 'log', content: crypto.randomUUID(), append: true });
            return (await tools.humanInput({ prompt: 'Name?' })).response;
        } });",
    );
    project.write(FILE, "export default await tools.order({});");
    project.ork(&["run", FILE]).exits(75).says("Name?");
    resume(&project, &["--input", "Ann"]).exits(75).says("already done this: file_write log");
    assert_eq!(resume(&project, &["--input", "no"]).json()["result"], "Ann");
    assert_eq!(project.read("log").len(), 36);
}

#[test]
fn dlp_masks_or_refuses_all_that_a_run_is_given() {
    const ADDRESS: &str = "mara.quill@brightmail.org";
    let project = Project::new();
    let dlp = |action| {
        project.settings(json!({ "Orkeon": { "Dlp": { "Enabled": true, "DefaultAction": action } } }))
    };
    project.write(FILE, "await tools.humanInput({ prompt: 'Who?' });");
    let (inputs, variable) = (json!({ "to": ADDRESS }).to_string(), format!("to={ADDRESS}"));
    let given = ["--inputs", &inputs, "-V", &variable];
    dlp("Mask").ork(&[&["run", FILE], &given[..]].concat()).exits(75);
    dlp("Block");
    resume(&project, &["--input", ADDRESS]).exits(1).says("personal data");
    assert_eq!(runs(&project)[0]["state"], "paused");
    dlp("Mask");
    resume(&project, &[&given[..], &["--input", ADDRESS]].concat()).ok();
    for file in ["db", "db-wal"] {
        let stored = std::fs::read(project.database().with_extension(file)).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains(ADDRESS));
    }
    dlp("Allow").ork(&["run", FILE, "--inputs", &inputs]).exits(75);
    dlp("Mask");
    resume(&project, &["--input", "Ann"]).exits(1).says("now masks");
}

#[test]
fn a_replay_fires_no_hook_again() {
    let project = Project::new();
    let hook = "defineHook({ on: 'compact', async handler() { await tools.fileWrite({ path: 'log', content: 'x', append: true }); } });";
    project.write("~/commands/note.cmd.ts", hook);
    project.write(
        FILE,
        "await services.get('session').compacting({}); await tools.humanInput({ prompt: 'Who?' });",
    );
    project.ork(&["run", FILE]).exits(75);
    resume(&project, &["--input", "Ann"]).ok();
    assert_eq!(project.read("log"), "x");
}
