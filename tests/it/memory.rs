//! Long-term memory: in SQLite, in PostgreSQL, and with a provider.

use std::process::{Child, Command, Stdio};

use crate::retrieval::{embedding, embeddings};
use crate::support::*;

/// Runs an agent's body, in which `crew` and `agent` are its memories. `more` goes on the crew's builder.
fn run(project: &Project, more: &str, body: &str, flags: &[&str]) -> Ran {
    let source = format!(
        "const body = async (_, {{ memory: {{ crew, agent }} }}) => {{
           const texts = async (query, count) => (await crew.recall(query, count)).map((each) => each.text);
           {body}
         }};
         const ann = agentBuilder().name('ann').role('r').goal('g').body(body).build();
         export default (await crewBuilder().withAgent(ann){more}.build().run()).tasks[0].output;"
    );
    project.write("x.ork.ts", source).ork(&[&["run", "x.ork.ts"], flags].concat())
}

fn result(project: &Project, body: &str) -> Value {
    run(project, "", body, &[]).json()["result"].take()
}

/// What every store must do. Each step is a process of its own.
fn remembers(writer: &Project, reader: &Project) {
    assert_eq!(result(reader, "return [await texts(''), await crew.forget('x')]"), json!([[], false]));
    let merged = result(
        writer,
        "const notes = [['The car is parked in bay 4', 0.9], ['the car is parked in bay 4!', 0.1],
           ['The car is parked in bay 7', 0.5], ['The car is not parked in bay 7', 0],
           ['An otter bit me', 1]];
         await agent.remember('My own car');
         const all = await Promise.all(
           notes.map(([text, importance]) => crew.remember(text, { importance })));
         return all.map((each) => each.merged);",
    );
    assert_eq!(merged, json!([false, true, false, false, false]));
    let ranked =
        ["the car is parked in bay 4!", "The car is parked in bay 7", "The car is not parked in bay 7"];
    assert_eq!(result(reader, "return texts('Where is the car?')"), json!(ranked));
    let forgets = "const [{ id }] = await crew.recall('otter');
        const twice = [await crew.forget(id), await crew.forget(id)];
        return [...twice, await texts('otter'), (await texts('')).length];";
    assert_eq!(result(reader, forgets), json!([true, false, [], 3]));
    assert_eq!(result(reader, "return (await agent.recall('car')).length"), 1);
    assert_eq!(run(reader, ".name('other')", "return texts('car')", &[]).json()["result"], json!([]));
}

#[test]
fn it_lasts_merges_and_ranks() {
    let project = Project::new();
    remembers(&project, &project);
    let swapped = "await crew.remember('Ann owes Bob'); return (await crew.remember('Bob owes Ann')).merged";
    assert_eq!(result(&project, swapped), false);
    run(&project, "", "await crew.remember('x', { importance: 5 })", &[]).exits(2).says("from 0 to 1");
    run(&project, "", "await crew.remember('x')", &["--deny", "memory_store"]).exits(2).says("deny");
}

#[test]
fn a_memory_of_format_4_is_read() {
    let project = Project::new();
    result(&project, "");
    for log in ["db-wal", "db-shm"] {
        drop(std::fs::remove_file(project.database().with_extension(log)));
    }
    std::fs::copy(format!("{REPOSITORY}/tests/formats/4.db"), project.database()).unwrap();
    assert_eq!(result(&project, "return texts('vpn')"), json!(["Staging needs the VPN"]));
}

#[test]
fn a_damaged_memory_is_named_and_kept_and_the_rest_are_used() {
    let project =
        Project::new().env("ORKEON_Orkeon__Encryption__KeyEnvVar", "KEY").env("KEY", &"ab".repeat(32));
    result(
        &project,
        "for (const id of ['cut', 'sealed', 'bytes', 'weight', 'whole']) {
           await crew.remember(`vpn ${id}`, { id });
           await tools.memoryStore({ operation: 'add', content: id });
         }",
    );
    let db = rusqlite::Connection::open(project.database()).unwrap();
    db.execute_batch(
        "UPDATE recollections SET content = '{' WHERE id = 'cut';
         UPDATE recollections SET content = substr(content, 1, 30) WHERE id = 'sealed';
         UPDATE recollections SET content = x'ff' WHERE id = 'bytes';
         UPDATE recollections SET importance = 'much' WHERE id = 'weight';
         UPDATE memories SET content = substr(content, 1, 30) WHERE id < 5",
    )
    .unwrap();
    let ran = run(&project, "", "await crew.remember('other'); return texts('vpn')", &[]);
    assert_eq!(ran.json()["result"], json!(["vpn whole"]));
    for id in ["cut", "sealed", "bytes", "weight"] {
        ran.says("damaged").says(&format!("{id:?}"));
    }
    assert_eq!(result(&project, "return crew.forget('sealed')"), true);
    let notes = |input: Value| project.tool(&[], "memory_store", input);
    notes(json!({ "operation": "get", "id": "1" })).exits(2).says("memory 1 is damaged");
    project.print("/memory delete 1").ok();
    let listed = notes(json!({}));
    assert_eq!(listed.says("left out: 2, 3, 4;").json()["entries"][0]["content"], "whole");
    assert_eq!(db.query_row("SELECT count(*) FROM recollections", [], |row| row.get(0)), Ok(5));
}

#[test]
fn processes_share_it_on_postgres() {
    let Some(postgres) = Postgres::start() else { return };
    let [writer, reader] =
        [(); 2].map(|()| Project::new().env("ORKEON_Orkeon__Runs__DatabaseUrl", &postgres.url));
    remembers(&writer, &reader);

    // The server gives the next two writes up as it does a deadlock's loser. A sequence is not rolled back.
    postgres.sql(
        "CREATE SEQUENCE ork.tries;
         CREATE FUNCTION ork.lose() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN IF nextval(''ork.tries'') <= 2 THEN RAISE deadlock_detected; END IF; RETURN NULL; END';
         CREATE TRIGGER lose AFTER INSERT ON ork.recollections FOR EACH ROW EXECUTE FUNCTION ork.lose()",
    );
    assert_eq!(result(&writer, "await crew.remember('A heron'); return texts('heron')"), json!(["A heron"]));
    assert_eq!(postgres.sql("SELECT last_value FROM ork.tries"), "3");
}

#[test]
fn it_is_read_back_when_it_is_encrypted() {
    let project =
        Project::new().env("ORKEON_Orkeon__Encryption__KeyEnvVar", "KEY").env("KEY", &"ab".repeat(32));
    remembers(&project, &project);
}

#[test]
fn the_recent_rank_higher_and_the_old_and_unimportant_go_first() {
    let project = Project::new().env("ORKEON_Orkeon__Memory__MaxEntries", "3");
    let age = |id: &str| {
        let sql = "UPDATE recollections SET updated = updated - 90 * 86400000 WHERE id = ?";
        assert_eq!(rusqlite::Connection::open(project.database()).unwrap().execute(sql, [id]).unwrap(), 1);
    };
    result(
        &project,
        "await crew.remember('vital', { importance: 1, id: 'vital' });
         for (const id of ['red', 'blue']) await crew.remember(`paint it ${id}`, { id });",
    );
    ["vital", "blue"].into_iter().for_each(age);
    assert_eq!(result(&project, "return texts('paint')"), json!(["paint it red", "paint it blue"]));
    let left = result(&project, "await crew.remember('more'); return (await texts('')).sort()");
    assert_eq!(left, json!(["more", "paint it red", "vital"]));
}

#[test]
fn with_embeddings_it_goes_by_meaning_and_re_embeds_once_for_a_new_model() {
    let model = Server::with(|seen, _| embeddings(seen));
    let mut project = Project::with_model(&model);
    result(&project, "await crew.remember('The car is red'); await crew.remember('An otter bit me');");
    for name in ["first", "second"] {
        project = embedding(project, name);
        for requests in [2, 1] {
            let before = model.seen().len();
            assert_eq!(result(&project, "return texts('automobile')"), json!(["The car is red"]));
            assert_eq!(model.seen().len() - before, requests);
        }
    }
    assert_eq!(result(&project, "return (await crew.remember('A crimson automobile')).merged"), true);
}

#[test]
fn keys_last_for_the_run_and_only_memory_lets_search_find_earlier_ones() {
    let project = Project::new();
    let store = "await agent.store('colour', { best: 'teal' }); return (await agent.search('tea')).length;";
    let read =
        "return [await agent.get('colour') ?? null, (await agent.search('teal')).map((hit) => hit.value)];";
    let give = |more, body| run(&project, more, body, &[]).json()["result"].take();
    assert_eq!(give("", store), 1);
    assert_eq!(give(".memory()", read), json!([null, []]));
    assert_eq!(give(".memory()", store), 1);
    assert_eq!(give("", read), json!([null, []]));
    assert_eq!(give(".memory()", read), json!([null, [{ "best": "teal" }]]));
    assert_eq!(give(".memory()", "return agent.delete('colour')"), true);
    assert_eq!(give(".memory()", read), json!([null, []]));
}

#[test]
fn a_declarative_crew_with_memory_reads_its_earlier_runs() {
    let model = Server::new([text("Shipped on Friday."), text("Again.")]);
    let project = Project::with_model(&model);
    project.write(
        "x.ork.ts",
        "const task = taskBuilder().name('t').description('Report on the release').build();
         const ann = agentBuilder().name('ann').role('r').goal('g').build();
         globalThis.crew = crewBuilder().memory().withAgent(ann).withTask(task).build();",
    );
    for flags in [&["--llm-mock"][..], &[], &[]] {
        project.ork(&[&["run", "x.ork.ts"], flags].concat()).ok();
    }
    assert!(!model.seen()[0].last().contains("earlier runs"));
    contains(model.last().last(), "Shipped on Friday.");
}

#[test]
fn an_mcp_server_can_be_the_store() {
    let project = Project::new().env("ORKEON_Orkeon__Memory__Provider", "notes");
    run(&project, "", "await texts('x')", &[]).exits(2).says("no tool is named notes_find");
    let server = json!({ "Command": "python3", "Args": ["-S", format!("{REPOSITORY}/tests/mcp/memory.py")] });
    project.settings(json!({ "MCP": { "Servers": { "notes": server } } }));
    remembers(&project, &project);
    contains(project.read("notes.json"), "bay 7");
    std::fs::remove_file(project.path("notes.json")).unwrap();
    result(&project, "for (const id of ['first', 'second']) await crew.remember(id, { id })");
    project.write("notes.json", project.read("notes.json").replacen("importance", "lost", 1));
    let ran = run(&project, "", "return texts('')", &[]);
    assert_eq!(ran.says("left out: \"first\"").json()["result"], json!(["second"]));
}

struct Chroma(Child);

impl Drop for Chroma {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

/// It is skipped on a machine without `chroma` (`pip install chromadb`), unless `ORK_TEST_CHROMA` is set.
#[test]
fn the_chroma_example_works_with_a_real_server() {
    let model = Server::with(|seen, _| embeddings(seen));
    let project = embedding(Project::with_model(&model), "first");
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("chroma");
    command.args(["run", "--host", "127.0.0.1", "--port", &address.port().to_string(), "--path", "chroma"]);
    let Ok(_server) = command.current_dir(project.outside()).stdout(Stdio::null()).spawn().map(Chroma) else {
        assert!(std::env::var_os("ORK_TEST_CHROMA").is_none(), "chroma was not found");
        return eprintln!("skipped: Chroma is not installed");
    };
    assert!(eventually(|| std::net::TcpStream::connect(address).is_ok()));
    let example = std::fs::read_to_string(format!("{REPOSITORY}/examples/memory/chroma.cmd.ts")).unwrap();
    project.write("~/commands/chroma.cmd.ts", example.replace("localhost:8000", &address.to_string()));
    let gate = json!({ "PermissionGate": { "Allow": [format!("fetch({address})")] } });
    project.settings(json!({ "Orkeon": { "Memory": { "Provider": "chroma" }, "Security": gate } }));
    remembers(&project, &project);
    assert_eq!(result(&project, "return (await texts('automobile')).length"), 3);
    assert_eq!(
        result(&project, "return Object.keys(tools).filter((name) => /chroma/.test(name))"),
        json!([])
    );
    run(&embedding(project, "second"), "", "await texts('car')", &[]).exits(2).says("holds vectors of first");
}

#[test]
fn a_recall_sees_what_has_changed_since_the_last() {
    let project = Project::new();
    project.crew("c", "
        const body = async (_, { memory: { crew } }) => {
            const seen = [];
            const look = async () => seen.push((await crew.recall('otter')).map((each) => each.id).join());
            await crew.remember('The oldest', { id: 'a' });
            await crew.remember('An otter', { id: 'b' }).then(look);
            await crew.remember('A badger', { id: 'b' }).then(look);
            await crew.remember('Otters', { id: 'c' }).then(look);
            await crew.forget('c').then(look);
            return seen.join('|');
        };
        export const crew = crewBuilder().withAgent(agentBuilder().name('a').role('a').goal('a').body(body).build()).build();");
    assert_eq!(project.ork(&["run", "c"]).json()["result"]["finalOutput"], "b||c|");
}
