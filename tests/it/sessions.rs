//! Saved sessions, compaction and undo.

use std::fs;

use crate::support::*;

fn said(seen: &Seen) -> Vec<String> {
    seen.body["messages"].as_array().unwrap()[1..]
        .iter()
        .map(|message| message["content"].as_str().unwrap().into())
        .collect()
}

/// Each call has exactly one result, right after it.
#[track_caller]
fn assert_well_formed(seen: &Seen) {
    let mut open: Vec<Value> = Vec::new();
    for message in seen.body["messages"].as_array().unwrap() {
        if message["role"] == "tool" {
            assert_eq!(open.pop().as_ref(), Some(&message["tool_call_id"]), "{}", seen.body);
        } else {
            assert!(open.is_empty(), "{}", seen.body);
            open = message["tool_calls"]
                .as_array()
                .into_iter()
                .flatten()
                .rev()
                .map(|call| call["id"].clone())
                .collect();
        }
    }
}

#[test]
fn sessions_continue_resume_and_fork() {
    let model = Server::new([text("ok")]);
    let project = Project::with_model(&model);
    project.piped(&[], "one\n/rename First\n").ok();
    project.print("two").ok();
    project.ork(&["-c", "-p", "more"]).ok();
    assert_eq!(said(&model.last()), ["two", "ok", "more"]);
    project.ork(&["--resume"]).exits(2).says("2 messages  First");
    project.piped(&["--resume", "2"], "/fork Copy\nforked\n/rewind\nagain\n").ok();
    assert_eq!(said(&model.last()), ["one", "ok", "again"]);
    project.piped(&[], "/resume 2\nback\n").ok();
    assert_eq!(said(&model.last()), ["two", "ok", "more", "ok", "back"]);
    project.ork(&["--resume", "zzz", "-p", "x"]).exits(1).says("no saved session");
    let project = project.env("ORKEON_CODE_SESSIONS_KEEP", "2");
    project.print("newest").ok();
    // The newest two, and the two that were given a name.
    assert_eq!(project.ork(&["--resume"]).says("First").says("Copy").out.lines().count(), 4);
}

#[test]
fn many_new_sessions_push_out_only_old_ones() {
    let project = Project::new();
    project.ork(&["--llm-mock", "-p", "last year"]).ok();
    rusqlite::Connection::open(project.database())
        .unwrap()
        .execute("UPDATE sessions SET updated = 1", [])
        .unwrap();
    project.ork(&["--llm-mock", "-p", "this morning"]).ok();
    project.piped(&["--llm-mock"], &"more\n/clear\n".repeat(55)).ok();
    let count = "SELECT count(*), min(updated) > 1 FROM sessions";
    let kept =
        rusqlite::Connection::open(project.database()).unwrap().query_row(count, [], |row| row.try_into());
    assert_eq!(kept, Ok((56, true)));
}

#[test]
fn a_session_that_is_open_elsewhere_is_copied() {
    let project = Project::new();
    let first = Pty::start(&project, &["--llm-mock"]);
    first.enter("mine").shows("mine\nWarning").ready();
    assert!(eventually(|| project.ork(&["--resume"]).out.contains("2 messages")));
    project.ork(&["--llm-mock", "-c", "-p", "theirs"]).ok().says("open in another ork");
    project.ork(&["--resume"]).says("4 messages").says("2 messages");
}

#[test]
fn a_killed_turn_resumes() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let model = Server::with(|seen, earlier| {
            if seen.last() == "resume" {
                text("back")
            } else {
                calls(&[0, 1].map(|part| {
                    ("file_write", json!({ "path": format!("{earlier}-{part}"), "content": "x" }))
                }))
            }
        });
        let project = Project::with_model(&model);
        let steps = random.usize(1..6);
        let mut child = project.ork_command(&["--mode", "acceptEdits", "-p", "work"]).spawn().unwrap();
        assert!(eventually(|| model.seen().len() >= steps));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..3000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        let before = model.seen().iter().map(said).max_by_key(Vec::len).unwrap();
        project.ork(&["-c", "-p", "resume"]).ok().prints("back");
        let resumed = model.seen().into_iter().find(|seen| seen.last() == "resume").unwrap();
        assert_well_formed(&resumed);
        assert!(said(&resumed).starts_with(&before), "{before:?} then {:?}", said(&resumed));
    }
}

#[test]
fn a_database_of_each_format_opens_whole() {
    for fixture in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats")).unwrap() {
        let model = Server::new([text("Yes.")]);
        let project = Project::with_model(&model);
        project.command("kept", "return ctx.continue(await ctx.storage.get('colour') ?? 'nothing');");
        project.print("/kept").prints("nothing");
        for log in ["db-wal", "db-shm"] {
            drop(fs::remove_file(project.database().with_extension(log)));
        }
        let fixture = fixture.unwrap().path();
        let format: u32 = fixture.file_stem().unwrap().to_str().unwrap().parse().unwrap();
        fs::copy(fixture, project.database()).unwrap();
        let project = project
            .env("ORKEON_Orkeon__Encryption__Enabled", if format >= 3 { "true" } else { "false" })
            .env("ORKEON_ENCRYPTION_KEY", &"0".repeat(64));
        project.print("/kept").ok().prints("teal");
        project.print("/memory").ok().says("Use tabs");
        project.print("/resume").ok().says("Café");
        project.ork(&["-c", "-p", "Sure?"]).ok().prints("Yes.");
        assert_eq!(model.last().results(), ["corner"]);
        if format >= 2 {
            let runs = project.ork(&["runs", "--json"]).json();
            let shown = project.ork(&["runs", "show", runs[0]["id"].as_str().unwrap()]);
            shown.ok().says("paused").says("file_write kept.txt").says("Which colour?");
        }
    }
}

#[test]
fn a_damaged_or_newer_database_is_reported_and_left_alone() {
    let project = Project::new();
    project.piped(&["--llm-mock"], "one\ntwo\n").ok();
    let database = rusqlite::Connection::open(project.database()).unwrap();
    database.execute("UPDATE messages SET body = '{\"role' WHERE position = 1", []).unwrap();
    project.ork(&["--llm-mock", "-c", "-p", "/context"]).ok().says("1 damaged").says("in 3 messages");
    database.execute_batch("PRAGMA user_version = 99; PRAGMA journal_mode = DELETE").unwrap();
    drop(database);
    for (bytes, why) in [
        (fs::read(project.database()).unwrap(), "newer ork"),
        (b"not a database, but long enough to be read".repeat(99), "not a database"),
    ] {
        fs::write(project.database(), &bytes).unwrap();
        project.ork(&["--llm-mock", "-p", "three"]).prints("three").says(why).says("not being saved");
        assert_eq!(fs::read(project.database()).unwrap(), bytes);
    }
}

#[test]
fn a_full_disk_is_said_at_once_and_earlier_history_stays() {
    let project = Project::new();
    project.ork(&["--llm-mock", "-p", "early"]).ok();
    let limited =
        format!("trap '' XFSZ; ulimit -f 400; yes words | head -c 400000 | {} --llm-mock -c -p", binary());
    Ran::from(project.program("sh", &["-c", &limited]).output().unwrap()).says("not being saved");
    project.ork(&["--resume"]).says("early");
}

#[test]
fn half_a_character_is_stored_as_whole_text() {
    let model = Server::new([text("ok")]);
    let project = Project::with_model(&model);
    project
        .command("half", "await tools.sessionStore({ operation: 'append_note', note: 'a😀'.slice(0, 2) });")
        .piped(&[], "/half\ngo\n")
        .ok();
    assert_eq!(said(&model.last()), ["a\u{fffd}", "go"]);
}

/// Reads a large file five times, and answers a request for a summary with `summary`.
fn reader(summary: Reply, overflows: bool) -> (Server, Project) {
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let model = Server::with(move |seen, _| match seen.tools().is_empty() {
        true => summary.clone(),
        false if overflows && seen.results().len() > 2 => {
            Reply::json(400, json!({ "error": { "message": "too long", "code": "context_length_exceeded" } }))
        }
        false => match reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            done @ ..5 => {
                calls(&[1, 2].map(|part| ("file_read", json!({ "path": "big", "offset": done * 2 + part }))))
            }
            _ => text("finished"),
        },
    });
    let project = Project::with_model(&model)
        .env("ORKEON_Llm__ContextWindow", if overflows { "1000000" } else { "12000" });
    project.write("big", "some words here\n".repeat(500));
    (model, project)
}

#[test]
fn history_is_compacted_in_mid_turn_and_on_overflow() {
    for overflows in [false, true] {
        let (model, project) = reader(text("The summary."), overflows);
        project.print("Keep to the goal").ok().prints("finished").says("Compacted");
        model.seen().iter().for_each(assert_well_formed);
        let opening = &said(&model.last())[0];
        ["The summary.", "Keep to the goal", "big"].iter().for_each(|part| contains(opening, part));
    }
}

#[test]
fn a_failed_summary_loses_nothing() {
    for summary in [text(""), Reply::json(400, json!({ "error": { "message": "no" } }))] {
        let (model, project) = reader(summary, false);
        project.print("go").ok().says("stays as it is");
        assert_eq!(
            (
                model.last().results().len(),
                model.seen().iter().filter(|seen| seen.tools().is_empty()).count()
            ),
            (10, 3)
        );
    }
    let model = Server::new([Reply::json(
        400,
        json!({ "error": { "message": "too long", "code": "context_length_exceeded" } }),
    )]);
    Project::with_model(&model).print("go").exits(2).says("too long");
}

#[test]
fn a_message_that_comes_during_compaction_is_kept() {
    let project = Project::new();
    let script = "import { compact } from 'ork:lib';
        defineCommand({ name: 'race', description: 'x', async handler(_, ctx) {
          const llm = { complete: () => tools.sessionStore({ operation: 'append_note', note: 'late' }).then(() => 'Summary') };
          await compact(llm);
          return ctx.continue(services.get('session').messages().at(-1).content);
        } });";
    project
        .write("~/commands/race.cmd.ts", script)
        .piped(&["--llm-mock"], "one\ntwo\n/race\n")
        .prints("one\ntwo\nlate");
}

#[test]
fn undo_spares_the_users_edits_and_owns_up_to_the_shell() {
    let write = |path: &str| ("file_write", json!({ "path": path, "content": "model" }));
    let changes = [
        write("old"),
        write("new"),
        write("touched"),
        ("shell_command", json!({ "command": "touch by-shell" })),
    ];
    let model = Server::new([calls(&changes), text("ok")]);
    let project = Project::with_model(&model);
    project
        .write("old", b"bytes \xff\r\n")
        .write("touched", "before")
        .ork(&["--mode", "bypassPermissions", "-p", "go"])
        .ok();
    project.write("touched", "the user's").ork(&["-c", "-p", "/undo"]).exits(2).says("+model").says("--yes");
    project
        .ork(&["-c", "-p", "/undo --yes"])
        .ok()
        .says("Left /workspace/touched")
        .says("A shell command ran too");
    assert_eq!(
        (fs::read(project.path("old")).unwrap(), project.has("new"), project.read("touched")),
        (b"bytes \xff\r\n".into(), false, "the user's".into())
    );
    project.ork(&["-c", "-p", "/undo --yes"]).prints("There is nothing to undo.");
}

#[test]
fn a_fork_can_undo_what_came_before_it() {
    let model = Server::new([call("file_write", json!({ "path": "f", "content": "v1" })), text("Done.")]);
    let project = Project::with_model(&model);
    project.piped(&["--mode", "acceptEdits"], "one\n/fork\n/rewind\n").ok().says("Restored");
    assert!(!project.has("f"));
}

#[test]
fn an_export_does_not_replace_a_file_unasked() {
    let project = Project::new();
    for line in ["/export notes", "/session save notes"] {
        project.write("notes", "precious").print(line).exits(2).says("exists already");
        assert_eq!(project.read("notes"), "precious");
    }
}

#[test]
fn a_full_session_refuses_more_and_keeps_what_it_has() {
    let model = Server::new([text("Fresh.")]);
    let project = Project::with_model(&model).env("ORKEON_Orkeon__Cli__Session__Persist", "false");
    project.command(
        "fill",
        "const add = (content) => tools.sessionStore({ operation: 'append_message', role: 'user', content });
         let added = 0;
         for (let size = 8 << 20; size > 0; size >>= 3) {
           while (added < 100 && await add('x'.repeat(size)).then(() => true, () => false)) added++;
         }
         await add('x').catch((error) => ctx.writeLine(error.message));
         const { metadata } = await tools.sessionStore({ operation: 'get_metadata' });
         ctx.writeLine(`kept all: ${metadata.messageCount === added}`);",
    );
    let ran = project.piped(&[], "/fill\nrefused\n/clear\nwelcome\n");
    ran.ok().says("kept all: true").says("Fresh.");
    assert_eq!(format!("{}{}", ran.out, ran.err).matches("at most 256 MiB").count(), 2, "{ran}");
    assert_eq!(model.seen().iter().map(said).collect::<Vec<_>>(), [["welcome"]]);
}
