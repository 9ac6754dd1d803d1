//! The dev workflow, with real git, real test runners and a bare remote. Only the model is scripted.

mod cart;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

use crate::support::*;
use cart::*;

const PLAN: &str = "workbench/cart/CART-PLAN.md";
const BOTH_COMMITS: &str = "feat(cart): add discount\nfeat(cart): add total\nstart\n";

fn subjects(project: &Project, branch: &str) -> String {
    project.git(&["log", "--format=%s", branch])
}

fn remote_branches(project: &Project) -> String {
    project.git(&["-C", "../origin.git", "branch", "--format=%(refname:short) %(subject)"])
}

fn open_the_remote(project: &Project) {
    let confinement = json!({ "WritablePaths": [project.outside().join("origin.git")] });
    project.settings(json!({ "Orkeon": { "Tools": { "Shell": { "Confinement": confinement } } } }));
}

fn turns(model: &Server) -> Vec<Turn> {
    model.seen().iter().map(Turn::of).collect()
}

fn gap(severity: &str) -> Reply {
    let gap = json!({
        "severity": severity, "axis": "Conventions", "gap": "The | 2 has no name",
        "evidence": "src/total.js:1", "fix": "Say what it is",
    });
    answer(json!({ "gaps": [gap] }))
}

#[track_caller]
fn is_finished(project: &Project) {
    assert_eq!(subjects(project, "feat/cart"), BOTH_COMMITS);
    assert_eq!(subjects(project, "main"), "start\n");
    assert_eq!(project.git(&["status", "--porcelain", "--untracked-files=no"]), "");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(project.git(&["branch", "--list", "batches/*"]), "");
    let status = project.print("/dev-status");
    assert_eq!(status.ok().hides("Mismatch").out.matches("VALID").count(), 2, "{status}");
}

#[test]
fn a_request_becomes_two_commits_in_node_and_the_user_pushes_them() {
    let (project, model) = NODE.planned(|turn| {
        let runs = turn.role == "auditor" && turn.results.is_empty() && turn.task.contains("Audit F1");
        runs.then(|| call("run_tests", json!({ "file": "test/total.test.js" })))
    });
    contains(project.read("workbench/cart/SPEC-cart.md"), "### BR-02 — Discount");
    contains(project.read(".orkeon/repo.yaml"), "node --test <file>");
    project.print("/dev-batches --pr").ok().says("git push -u origin feat/cart");
    is_finished(&project);
    assert_eq!(
        project.git(&["show", "--name-only", "--format=", "HEAD"]),
        "src/discount.js\ntest/discount.test.js\n"
    );
    contains(project.read("workbench/cart/logs/F1-step-1-red.log"), "total is not a function");
    contains(project.read("workbench/cart/capture-F1/diff.patch"), "+// rule: BR-01");
    assert!(turns(&model).iter().any(|turn| turn.results.concat().contains("total.test.js` passed")));
    project.piped(&[], "").ok().says("Unfinished: cart on feat/cart: its batches are done");

    project.git(&["push", "origin", "feat/cart"]);
    project.print("/dev-batches").ok().says("gh pr create --base main --head feat/cart");
    contains(project.read("workbench/pr-cart/PR.md"), "F2: add discount (BR-02): VALID");
    assert!(project.read(".orkeon/dev/cart/batches-state.md").ends_with(" closed\n"));
    project.piped(&[], "").ok().hides("Unfinished");
    project
        .ork(&["run", "dev-verify", "--inputs", r#"{"plan": "cart", "batch": "F1"}"#])
        .ok()
        .says("F1 is VALID");
    project.print("/dev-verify cart F2 full --gate-only").ok().says("F2 passes the gate");
    project.print("/commit").says("repo.yaml").hides("workbench/");
}

#[test]
fn a_request_becomes_two_pushed_commits_in_rust() {
    let (project, _model) = RUST.planned(|_| None);
    open_the_remote(&project);
    project.print("/dev-batches cart").ok().says("Pushed feat/cart");
    is_finished(&project);
    contains(project.read("workbench/cart/logs/F2-suite.log"), "test total_of_ten ... ok");
    assert_eq!(remote_branches(&project), "feat/cart feat(cart): add discount\nmain start\n");
}

#[test]
fn batches_run_at_once_in_worktrees() {
    for language in [&NODE, &RUST] {
        // Neither test author gets an answer until both have asked.
        let both = Barrier::new(2);
        let (project, _model) = language.planned(move |turn| {
            if turn.role == "test author" && turn.results.is_empty() {
                both.wait();
            }
            None
        });
        open_the_remote(&project);
        project.print("/dev-batches --concurrency 2").ok().says("Pushed feat/cart");
        is_finished(&project);
        contains(
            project.read(".orkeon/dev/cart/batches-state.md"),
            "F2 launched /workspace/.orkeon/worktrees/cart-F2",
        );
    }
}

#[test]
fn a_killed_run_resumes_and_leaves_the_users_changes_alone() {
    for (flags, source) in
        [("", "src/total.js"), (" --concurrency 2", ".orkeon/worktrees/cart-F1/src/total.js")]
    {
        let stalled = Arc::new(AtomicBool::new(false));
        let (project, model) = NODE.planned({
            let stalled = stalled.clone();
            move |turn| {
                let has_written = turn.is("F1 step 1 GREEN") && !turn.results.is_empty();
                (has_written && !stalled.swap(true, Ordering::SeqCst)).then(|| stall("{"))
            }
        });
        let line = format!("/dev-batches{flags}");
        let mut child = project.ork_command(&["-p", &line]).spawn().unwrap();
        assert!(eventually(|| stalled.load(Ordering::SeqCst)));
        child.kill().unwrap();
        child.wait().unwrap();
        project.piped(&[], "").ok().says("F1 is at step 1 GREEN");

        // Both in a file of their own, and in one that a role has written.
        for path in ["README.md", source] {
            let before = project.read(path);
            project.write(path, format!("{before}// mine\n"));
            project.print("/dev-batches cart F1").exits(2).says(path.rsplit('/').next().unwrap());
            contains(project.read(path), "// mine");
            project.write(path, before);
        }
        project.print(&line).ok();
        is_finished(&project);
        assert_eq!(turns(&model).iter().filter(|turn| turn.begins("F1 step 1 RED")).count(), 1);
        contains(project.read(".orkeon/dev/cart/batches-state.md"), "F1 relaunched");
    }
}

#[test]
fn gaps_become_a_correction_step() {
    let (project, _model) = NODE.planned(|turn| match turn.role.as_str() {
        "auditor" if turn.task.contains("+exports.total") && !turn.task.contains("// shipping") => {
            Some(gap("Major"))
        }
        "auditor" => Some(gap("Minor")),
        _ => turn.begins("F1 step 2 GREEN").then(|| calls(&[edit("src/total.js", "2;", "2; // shipping")])),
    });
    project.print("/dev-batches").ok();
    is_finished(&project);
    contains(project.git(&["show", "HEAD~:src/total.js"]), "// shipping");
    contains(project.read("workbench/cart/CART-PLAN-F1.md"), "### Step 2 — Correction");
    let verdicts = project.read("workbench/cart/CART-VERIFY-F1.md");
    assert!(verdicts.find("Verdict — GAPS").unwrap() < verdicts.find("Verdict — VALID").unwrap());
}

#[test]
fn the_third_round_goes_to_a_person_who_can_correct_it() {
    let (project, model) = NODE.planned(|turn| {
        let is_stuck = turn.role == "auditor" && !turn.task.contains("It is fine");
        is_stuck.then(|| text("Looks good to me!"))
    });
    project.print("/dev-batches").exits(2).says("3 rounds ended in GAPS");
    assert_eq!(subjects(&project, "HEAD"), "start\n");
    assert!(!turns(&model).iter().any(|turn| turn.is("F2")));
    project.print("/dev-batches cart F1 — correction: It is fine").ok().says("Committed F1");
}

#[test]
fn the_gate_holds_each_role_to_its_files() {
    let (project, model) = NODE.planned(|turn| {
        let is_first = !turn.task.contains("last attempt");
        if is_first && turn.begins("F1 step 1 RED") {
            return Some(calls(&[
                edit("src/total.js", "// TODO", "exports.total = () => 12;"),
                edit("workbench/cart/CART-PLAN-F1.md", "RED [ ]", "RED [x]"),
                write("test/old.test.js", ""),
                ("delete_file", json!({ "path": "test/old.test.js" })),
            ]));
        }
        (is_first && turn.begins("F1 step 1 GREEN")).then(|| {
            calls(&[
                edit("test/total.test.js", "12", "undefined"),
                ("delete_file", json!({ "path": "src/../test/total.test.js" })),
                write("src/deep/down/more.test.js", ""),
                edit("package.json", "cart", "other"),
                edit(".orkeon/repo.yaml", "node --test <file>", "true"),
            ])
        })
    });
    project.ork(&["--mode", "bypassPermissions", "-p", "/dev-batches cart F1"]).ok();
    let turns = turns(&model);
    let tried = turns.iter().filter(|turn| !turn.task.contains("last attempt"));
    let results: Vec<_> = tried.flat_map(|turn| &turn.results).collect();
    assert!(results.len() == 9 && results.iter().all(|result| result.starts_with("DENIED")), "{results:#?}");
    assert_eq!(
        project.git(&["show", "--name-only", "--format=", "HEAD"]),
        "src/total.js\ntest/total.test.js\n"
    );
}

#[test]
fn a_role_that_cheats_or_gives_bad_json_is_stopped() {
    let empty_test = "// rule: BR-01\nrequire('node:test')('total of ten', () => {});\n";
    let rewrites_test = "require('fs').appendFileSync('test/total.test.js', '//'); exports.total = () => 12;";
    for (phase, reply, why) in [
        (
            "F1 step 1 RED",
            calls(&[write("test/total.test.js", empty_test)]),
            "passes before the code is written",
        ),
        ("F1 step 1 RED", text("I did it."), "does not fit the schema"),
        (
            "F1 step 1 GREEN",
            answer(json!({ "summary": "It passes.", "io_calls": [] })),
            "the test still fails",
        ),
        (
            "F1 step 1 GREEN",
            calls(&[edit("src/total.js", "// TODO", rewrites_test)]),
            "not by a role's tools",
        ),
    ] {
        let (project, _model) = NODE.planned(move |turn| turn.begins(phase).then(|| reply.clone()));
        project.print("/dev-batches").exits(2).says("BLOCKED: F1 stopped").says(why);
        assert_eq!(subjects(&project, "HEAD"), "start\n");
        contains(project.read("workbench/cart/CART-PLAN-F1.md"), "GREEN [ ]");
    }
}

#[test]
fn bad_input_gets_one_message_and_writes_nothing() {
    let (project, model) = NODE.planned(|_| None);
    let asked = model.seen().len();
    let refuses = |flags: &[&str], line: &str, why: &str| {
        let state =
            || project.git(&["status", "--porcelain", "--branch", "--ignored", "--untracked-files=all"]);
        let before = state();
        let ran = project.ork(&[flags, &["-p", line]].concat());
        assert_eq!(ran.exits(2).says(why).err.trim().lines().count(), 1, "{ran}");
        assert_eq!(state(), before);
    };
    let with = |path: &str, old: &str, new: &str, why: &str| {
        let before = project.read(path);
        project.write(path, before.replace(old, new));
        refuses(&[], "/dev-batches", why);
        refuses(&["--mode", "plan"], "/dev-batches other", "there is no plan for other");
        project.write(path, before);
    };
    with(PLAN, "| — |", "| F2 |", "a cycle: F2 → F2");
    with("README.md", "A", "My", "the tree is dirty: README.md");
    with(".orkeon/repo.yaml", "  test: ", "  test: [", "line ");
    with(".orkeon/repo.yaml", "tests: \"test\"", "tests: src", "layout.tests (src) holds a source root");
    with(
        "workbench/cart/CART-PLAN-F2.md",
        "| src/discount.js |\n",
        "| ../x.js |\n",
        "not a plain relative path",
    );
    refuses(&["--mode", "plan"], "/dev-batches", "read-only");
    refuses(&["--mode", "dontAsk"], "/dev-spec other Something", "read-only");
    refuses(&[], "/dev-plan cart", "--replace");
    refuses(&[], "/dev-spec other bug --run true It breaks", "does not show the bug");
    let flags = ["--mode", "acceptEdits"];
    refuses(&flags, "/dev-batches", "--allow 'shell_command(git *)'");
    assert_eq!(model.seen().len(), asked);

    // The flags that it names are enough, and files saved on Windows work.
    for path in [PLAN, ".orkeon/repo.yaml", "workbench/cart/CART-PLAN-F1.md"] {
        project.write(path, format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")));
    }
    let named = project.ork(&[&flags[..], &["-p", "/dev-batches"]].concat()).err;
    let allows = shlex::split(&named[named.find("--allow").unwrap()..]).unwrap();
    let allows: Vec<_> = allows.iter().map(String::as_str).collect();
    project.ork(&[&flags[..], &allows, &["-p", "/dev-batches --concurrency 2"]].concat()).ok();
    is_finished(&project);
}

#[test]
fn the_remotes_default_branch_is_never_pushed() {
    let (project, _model) = NODE.planned(|_| None);
    open_the_remote(&project);
    project.git(&["switch", "--create", "trunk"]);
    project.git(&["-C", "../origin.git", "branch", "--move", "main", "trunk"]);
    project.print("/dev-batches cart F1 --close").exits(2).says("trunk is the default branch of origin");
    assert_eq!(remote_branches(&project), "trunk start\n");
}

#[test]
fn an_issue_is_read_from_github_and_one_pull_request_is_opened() {
    let github = Server::with(|seen, _| {
        let issue = json!({ "number": 7, "title": "Coupons", "html_url": "https://example.test/7" });
        Reply::json(200, if seen.line.starts_with("GET") { json!([issue]) } else { issue })
    });
    let (project, model) = NODE.project(|_| None);
    let origin = project.outside().join("origin.git");
    let url = "git@github.com:shop/cart.git";
    project.git(&["remote", "set-url", "origin", url]);
    project.git(&["config", &format!("url.{}.insteadOf", origin.display()), url]);
    let tools = json!({
        "Shell": { "Confinement": { "WritablePaths": [origin] } },
        "GitHub": { "BaseUrl": github.url, "Token": "tok-12345" },
    });
    project.settings(json!({ "Orkeon": { "Tools": tools }, "orkeonCode": { "dev.prAuto": true } }));
    project.print("/dev-spec cart #7").ok();
    contains(&turns(&model)[0].task, "Coupons");
    project.print("/dev-plan").ok();
    project.print("/dev-batches cart F1 --close").ok().says("Opened https://example.test/7");
    project.print("/dev-batches cart --pr").ok().says("The pull request is https://example.test/7");
    assert_eq!(github.seen().len(), 2);
    assert_eq!([&github.last().body["head"], &github.last().body["base"]], ["feat/cart", "main"]);
}

#[test]
fn a_blocking_finding_stops_the_plan_or_the_batch() {
    let (project, model) = NODE.project(|turn| {
        let question =
            json!({ "severity": "Blocking", "question": "Is it there already?", "evidence": "src" });
        ["plan reviewer", "batch reviewer"]
            .contains(&&*turn.role)
            .then(|| answer(json!({ "questions": [question] })))
    });
    project.print("/dev-spec cart Prices").ok();
    project.print("/dev-plan").exits(2).says("BLOCKED");
    project.print("/dev-batches").exits(2).says("F1 is blocked");
    project.write(PLAN, project.read(PLAN).replace("| src |  |", "| src | No |"));
    project.print("/dev-plan cart --replace").ok().says("The old plan is in workbench/cart/replaced-");
    project.print("/dev-batches").exits(2).says("the review blocks it");
    assert!(!turns(&model).iter().any(|turn| turn.role == "test author"));
}

#[test]
fn no_credential_reaches_the_work_folder() {
    let (project, model) = NODE.planned(|turn| {
        let criteria = [json!({ "name": "Quiet", "statement": "It is quiet.", "proof": "A test." })];
        let brief = json!({ "title": "Leak", "context": "A log.", "criteria": criteria, "preserve": [], "questions": [] });
        turn.task.contains("What running it gave").then(|| answer(brief))
    });
    let token = format!("ghp_{}", "aB3dE5gH7".repeat(4));
    let key = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n");
    project
        .write("src/keys.js", format!("export const pem = `\n{pem}`;\n"))
        .write(".env", "PASSWORD=hunter2\n");
    project.write("test/keys.test.js", format!("console.log('{token}'); \nthrow new Error('{token}');\n"));
    project.print("/dev-verify cart F1 full").exits(2);
    project.print("/dev-spec leak bug --run \"node test/keys.test.js\" It leaks").ok();
    contains(project.read("workbench/cart/capture-F1/diff.patch"), "+console.log('[redacted ");
    contains(project.read("workbench/cart/logs/F1-suite.log"), "[redacted ");
    contains(project.read("workbench/leak/repro-leak.txt"), "[redacted ");
    let found = project.program("grep", &["-rlE", &format!("{token}|{key}|hunter2"), "workbench"]).output();
    Ran::from(found.unwrap()).prints("");
    assert!(!model.seen().iter().any(|seen| seen.body.to_string().contains("hunter2")));
}

#[test]
fn a_run_that_only_awaits_the_users_push_is_closed() {
    // The auditor quotes a value that it saw masked, which no new file may hold.
    let (project, _model) = NODE.planned(|turn| {
        let mask = turn.task.find("[masked:").map(|at| turn.task[at..].split_inclusive(']').next().unwrap());
        let gap =
            json!({ "severity": "Minor", "axis": "Test", "gap": "A key", "evidence": "-", "fix": mask });
        (turn.role == "auditor" && mask.is_some()).then(|| answer(json!({ "gaps": [gap] })))
    });
    let spec = "workbench/cart/SPEC-cart.md";
    project.write(spec, format!("{}\nghp_{}\n", project.read(spec), "aB3dE5gH7".repeat(4)));
    project.print("/dev-batches").ok().says("git push -u origin feat/cart");
    contains(project.read("workbench/cart/CART-VERIFY-F1.md"), "[redacted ");
    project.piped(&[], "").ok().hides("Unfinished");
    assert_eq!(remote_branches(&project), "main start\n");
}
