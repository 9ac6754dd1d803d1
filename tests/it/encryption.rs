//! Encryption at rest, and rotating its key.

use std::time::Duration;

use crate::support::*;

const OLD: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const NEW: &str = "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100";
const ROTATE: [&str; 4] = ["keys", "rotate", "--new-key-env", "NEXT"];

fn command(project: &Project, key: &str, args: &[&str]) -> std::process::Command {
    let mut command = project.ork_command(args);
    command.envs([("ORKEON_Orkeon__Encryption__KeyEnvVar", "KEY"), ("KEY", key), ("NEXT", NEW)]);
    command
}

/// An empty key is no encryption.
fn ork(project: &Project, key: &str, args: &[&str]) -> Ran {
    if key.is_empty() { project.ork(args) } else { command(project, key, args).output().unwrap().into() }
}

fn editing_model() -> Server {
    Server::with(|seen, _| match seen.results().is_empty() {
        true => call("file_write", json!({ "path": "file", "content": "new" })),
        false => text("marker-reply"),
    })
}

/// Stores a marked text in every column that is sealed.
fn fill(project: &Project, key: &str) {
    project.write("file", "marker-file").write(
        "ask.ork.ts",
        "
        await tools.memoryStore({ operation: 'add', content: 'marker-memory' });
        const body = (_, ctx) => ctx.memory.crew.remember('marker-recollection');
        await crewBuilder().withAgent(agentBuilder().name('a').role('a').goal('a').body(body).build()).build().run();
        await tools.fileRead({ path: 'marker-subject' }).catch(() => {});
        const first = await tools.humanInput({ prompt: 'First?' });
        await tools.humanInput({ prompt: 'Second?' });",
    );
    project.command("all", "
        const session = services.get('session');
        if (args.raw[0] === 'fill') {
            await ctx.storage.set('key', 'marker-stored');
            console.log('marker-log');
            session.rename('marker-title');
            session.setState('key', 'marker-state');
        }
        const { entries } = await tools.memoryStore({});
        const diff = await services.get('checkpoints').diff({ since: 0 });
        ctx.write(JSON.stringify([await ctx.storage.get('key'), session.info().title, session.state('key'), session.messages(), entries, diff]));");
    ork(project, key, &["--mode", "acceptEdits", "-p", "marker-prompt"]).ok();
    ork(project, key, &["-c", "-p", "/all fill"]).ok();
    ork(project, key, &["run", "ask.ork.ts", "--inputs", "\"marker-input\""]).exits(75);
    ork(project, key, &["run", "--resume", &run_id(project, key), "--input", "marker-answer"]).exits(75);
}

fn run_id(project: &Project, key: &str) -> String {
    ork(project, key, &["runs", "--json"]).json()[0]["id"].as_str().unwrap().into()
}

fn assert_whole(project: &Project, key: &str) {
    let all = ork(project, key, &["-c", "-p", "/all"]);
    for part in ["file", "memory", "stored", "title", "state", "prompt", "reply"] {
        all.ok().says(&format!("marker-{part}"));
    }
    ork(project, key, &["runs", "show", &run_id(project, key)])
        .ok()
        .says("human_input First?")
        .says("Second?");
}

fn holds_plain_text(project: &Project) -> bool {
    holds(project, "marker-")
}

fn holds(project: &Project, text: &str) -> bool {
    let files = walkdir::WalkDir::new(project.path("~/projects")).into_iter().flatten();
    let mut contents = files.filter_map(|file| std::fs::read(file.path()).ok());
    contents.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}

fn dump(project: &Project) -> Vec<u8> {
    rusqlite::Connection::open(project.database())
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    std::fs::read(project.database()).unwrap()
}

#[test]
fn nothing_is_stored_in_the_clear_and_a_wrong_key_changes_nothing() {
    let model = editing_model();
    let project = Project::with_model(&model);
    fill(&project, OLD);
    assert_whole(&project, OLD);
    assert!(!holds_plain_text(&project));
    let before = dump(&project);
    for args in [&["-c", "-p", "hello"][..], &["runs"], &["run", "ask.ork.ts"], &["keys", "decrypt"]] {
        ork(&project, NEW, args).exits(1).says("is not the one in the variable KEY");
        ork(&project, " ", args).exits(1).says("KEY holds no encryption key");
        ork(&project, "hunter2", args).exits(1).says("32 bytes").hides("hunter2");
        project.ork(args).exits(1).says("Orkeon:Encryption names no key");
    }
    assert!(before == dump(&project));
}

#[test]
fn what_was_stored_before_is_encrypted_and_can_be_decrypted() {
    let model = editing_model();
    let project = Project::with_model(&model);
    fill(&project, "");
    let lookalike = json!({ "operation": "add", "content": "\u{1}ork:1:AAAA" });
    project.tool(&[], "memory_store", lookalike).ok();
    assert!(holds_plain_text(&project));
    assert_whole(&project, OLD);
    assert!(!holds_plain_text(&project));
    ork(&project, OLD, &["keys", "decrypt"]).ok();
    assert_whole(&project, "");
    assert_eq!(
        project.tool(&[], "memory_store", json!({})).json()["entries"][1]["content"],
        "\u{1}ork:1:AAAA"
    );
    assert_whole(&project, OLD);
    assert!(!holds_plain_text(&project));
}

#[test]
fn the_trail_and_the_indexes_follow_the_key() {
    let model = Server::with(|seen, _| crate::retrieval::embeddings(seen));
    let project = crate::retrieval::embedding(Project::with_model(&model), "first");
    project
        .write("docs/a.md", "# Zebrafish\nThe car of marker-one.")
        .write("a.ts", "/** Zebrafish marker-code */\nfunction f() {}");
    project.command("go", "
        const cite = async (words) => (await rag.retrieve(words, { collection: 'c', topN: 1 })).citations[0].sourceId;
        if (args.raw[0]) {
            await cite('zebrafish').catch(() => {});
            await rag.ingest({ collection: 'c', sources: [args.raw[0]] });
        }
        await tools.fileRead({ path: 'marker-subject' }).catch(() => {});
        ctx.write(`${await cite('automobile')} ${await cite('quokka')} ${(await tools.codebaseSearch({ query: 'zebrafish' })).hits.length}`);");
    let go = |key, source: &str| ork(&project, key, &["-p", &format!("/go {source}")]);
    go("", "docs").ok();
    let history = project.database().with_file_name("history");
    std::fs::write(history, "marker-history").unwrap();
    let head = ork(&project, "", &["audit", "--json", "--contains", "marker-subject"]).json()["hash"].take();
    // Its source is gone, so the collection must be carried over, not made again.
    std::fs::remove_file(project.path("docs/a.md")).unwrap();
    project.write("docs/b.md", "A quokka and an otter: marker-two.");
    let assert_all = |key, source| {
        go(key, source).ok().prints("/workspace/docs/a.md /workspace/docs/b.md 1");
        ork(&project, key, &["audit", "verify", "--head", head.as_str().unwrap()]).ok();
        let found = ork(&project, key, &["audit", "--json", "--contains", "marker-subject", "-n", "1"]);
        assert_ne!(found.json()["hash"], head);
        for plain in ["marker-", "zebrafish", "quokka", head.as_str().unwrap()] {
            assert_eq!(holds(&project, plain), key.is_empty(), "{plain}");
        }
    };
    assert_all(OLD, "docs");
    ork(&project, OLD, &ROTATE).ok();
    assert_all(NEW, "");
    ork(&project, OLD, &["audit"]).exits(1).says("is not the one");
    ork(&project, NEW, &["keys", "decrypt"]).ok();
    assert_all("", "");
    project.write("docs/b.md", "A quokka and an otter: marker-three.");
    assert_all("", "docs");
}

#[test]
fn a_database_that_was_encrypted_without_its_trail_has_that_sealed_too() {
    let project = Project::new();
    project.print("/memory").ok();
    for log in ["db-wal", "db-shm"] {
        drop(std::fs::remove_file(project.database().with_extension(log)));
    }
    std::fs::copy(format!("{REPOSITORY}/tests/formats/5.db"), project.database()).unwrap();
    assert!(holds(&project, "Which colour?"));
    let key = "0".repeat(64);
    ork(&project, &key, &["audit"]).ok().says("Which colour?");
    ork(&project, &key, &["audit", "verify"]).ok();
    assert!(!holds(&project, "Which colour?"));
}

#[test]
fn conversations_are_logged_only_to_a_folder_that_is_named() {
    let project = Project::new();
    let say =
        |key, flags: &[&str]| ork(&project, key, &[&["--llm-mock", "-p", "marker-said"], flags].concat());
    say(OLD, &["--llm-log"]).exits(1).says("--llm-log-path");
    say(OLD, &["--llm-log-path", "plain"]).ok().hides("not encrypted");
    assert!(project.has("plain") && !holds_plain_text(&project));
    ork(&project, OLD, &["keys", "decrypt"]).ok();
    say("", &["--llm-log"]).ok();
    say(OLD, &[]).ok().says("llm-logs holds conversations that are not encrypted");
}

#[test]
fn no_plain_log_outlives_encryption() {
    let project = Project::new();
    ork(&project, "", &["--llm-mock", "-p", "hello"]).ok();
    let day = project.database().with_file_name("logs/2020-01-01.log");
    for args in [&ROTATE[..], &["-p", "/version"]] {
        project.write(day.to_str().unwrap(), "marker-log");
        ork(&project, NEW, args).ok();
        assert!(!day.exists(), "{args:?}");
    }
}

#[test]
fn a_damaged_verdict_hides_no_other() {
    let project = Project::new();
    for name in ["first", "second"] {
        ork(&project, OLD, &["-p", &format!(r#"/debug-tool-call file_read {{"path":"{name}"}}"#)]);
    }
    let damage = "UPDATE audit SET subject = char(1) || 'ork:1:AAAA' WHERE id = 1";
    rusqlite::Connection::open(project.database()).unwrap().execute_batch(damage).unwrap();
    ork(&project, OLD, &["audit"]).exits(1).says("second").says("row 1 of the audit trail is damaged");
}

#[test]
fn a_rotation_reports_what_is_damaged() {
    let project = Project::new();
    ork(&project, OLD, &["-p", r#"/debug-tool-call memory_store {"operation":"add","content":"x"}"#]).ok();
    let damage = "UPDATE memories SET content = char(1) || 'ork:1:AAAA'";
    rusqlite::Connection::open(project.database()).unwrap().execute_batch(damage).unwrap();
    ork(&project, OLD, &ROTATE).ok().says("Left 1 value unchanged");
}

/// With whichever key opens it.
fn assert_whole_in_rotation(project: &Project) {
    assert_whole(project, if ork(project, OLD, &["runs"]).code == 0 { OLD } else { NEW });
}

fn assert_rotated(project: &Project) {
    assert_whole(project, NEW);
    ork(project, OLD, &["runs"]).exits(1).says("is not the one");
}

#[test]
fn a_rotation_that_stops_at_any_write_loses_nothing_and_resumes() {
    let model = editing_model();
    let project = Project::with_model(&model);
    fill(&project, OLD);
    let start = dump(&project);
    for allowed in 0.. {
        std::fs::write(project.database(), &start).unwrap();
        ["db-wal", "db-shm"]
            .iter()
            .for_each(|log| drop(std::fs::remove_file(project.database().with_extension(log))));
        // Every write after the allowed ones fails, as if the process had died there.
        let database = rusqlite::Connection::open(project.database()).unwrap();
        database.execute_batch(&format!("CREATE TABLE fuel AS SELECT {allowed} AS writes")).unwrap();
        // The trail's rows would only add many more steps of the same kind.
        let tables =
            ork::store::SEALED.map(|(table, ..)| table).into_iter().filter(|table| *table != "audit");
        for table in tables.chain(["keys"]) {
            for verb in ["INSERT", "UPDATE", "DELETE"] {
                let trigger = format!(
                    "CREATE TRIGGER {table}_{verb} BEFORE {verb} ON {table} BEGIN
                        SELECT raise(ABORT, 'out of fuel') FROM fuel WHERE writes = 0; UPDATE fuel SET writes = writes - 1;
                    END"
                );
                database.execute_batch(&trigger).unwrap();
            }
        }
        let rotated = ork(&project, OLD, &ROTATE);
        database.execute_batch("UPDATE fuel SET writes = -1").unwrap();
        drop(database);
        if rotated.code == 0 {
            assert!(allowed > 15, "there were only {allowed} steps");
            return assert_rotated(&project);
        }
        rotated.says("out of fuel");
        // Starting ork would itself finish the sealing, so every other time the rotation goes on first.
        if allowed % 2 == 0 {
            assert_whole_in_rotation(&project);
        }
        ork(&project, OLD, &ROTATE).ok();
        assert_whole(&project, NEW);
    }
}

#[test]
fn a_killed_rotation_resumes_on_both_stores() {
    let model = editing_model();
    let server = Postgres::start();
    let mut project = Project::with_model(&model);
    if let Some(server) = &server {
        project = project.env("ORKEON_Orkeon__Runs__DatabaseUrl", &server.url);
    }
    fill(&project, OLD);
    for wait in (0..).map(|round| Duration::from_millis(10 + round * round * 2)) {
        let mut child = command(&project, OLD, &ROTATE).spawn().unwrap();
        std::thread::sleep(wait);
        child.kill().unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        if ran.code != -1 {
            ran.ok().says("Put the new one in KEY");
            break;
        }
    }
    assert_rotated(&project);
    assert!(!holds_plain_text(&project));
    for sealed in ["request FROM ork.runs", "body FROM ork.journal", "content FROM ork.memories"] {
        let generations = server.as_ref().map(|server| {
            server.sql(&format!("SELECT DISTINCT substr({}", sealed.replacen(' ', ", 2, 6) ", 1)))
        });
        assert!(generations.is_none_or(|found| found == "ork:2:"));
    }
}
