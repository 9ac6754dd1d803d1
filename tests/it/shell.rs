//! The shell tool, with real processes.

use crate::support::*;

const FREE: [&str; 2] = ["--mode", "bypassPermissions"];

pub fn run(project: &Project, command: &str) -> Value {
    project.tool(&FREE, "shell_command", json!({ "command": command })).json()
}

#[test]
fn paths_are_rewritten_both_ways() {
    let project = Project::new();
    project.write("a b", "text ");
    let ran = run(&project, "cat '/workspace/a b'; pwd; printf '\\033[31mred\\033[0m' >&2; exit 3");
    assert_eq!(
        ran,
        json!({ "exit_code": 3, "stdout": "text /workspace\n", "stderr": "red", "completed": true })
    );
}

#[test]
fn nothing_waits_for_a_person_and_no_secret_is_passed() {
    let project = Project::new().env("MY_API_KEY", "hunter2").env("WANTED", "yes").env("OTHER", "no");
    project.settings(json!({ "Orkeon": { "Tools": { "Shell": { "Environment": { "Propagate": ["WANTED", "MY_API_KEY"] } } } } }));
    let ran =
        project.tool(&FREE, "shell_command", json!({ "command": "cat; read x < /dev/tty; $EDITOR || env" }));
    ran.ok().says("WANTED=yes").says("PAGER=cat").says("looks like a secret").hides("hunter2").hides("OTHER");
}

#[test]
fn no_child_is_left_behind() {
    for (number, mode) in [(8101, "None"), (8102, "Auto")] {
        let project = Project::new().env("ORKEON_Orkeon__Tools__Shell__Confinement__Mode", mode);
        assert_eq!(run(&project, &format!("sleep {number} & echo started"))["stdout"], "started\n");
        let stubborn =
            json!({ "command": format!("(trap '' TERM; sleep {number}) & wait"), "timeout_seconds": 0.3 });
        assert_eq!(project.tool(&FREE, "shell_command", stubborn).json()["completed"], false);
        assert!(eventually(|| !is_running(&format!("sleep {number}"))));
    }
}

#[test]
fn endless_output_is_bounded() {
    let ran = run(&Project::new(), "echo first; yes é | head -c 50000001; echo last");
    let output = ran["stdout"].as_str().unwrap();
    assert!(output.starts_with("first\né") && output.ends_with("last\n") && output.len() < 5 << 20);
    contains(output, &format!("{} bytes omitted", 50_000_012 - (4 << 20)));
}

#[test]
fn a_deleted_folder_is_a_clear_error() {
    let project = Project::new();
    project.command("gone", "await tools.shellCommand({ command: 'ls', working_directory: 'gone' }).catch((error) => ctx.writeLine(error.message)); ctx.write((await tools.shellCommand({ command: 'echo fine' })).stdout);");
    project.print("/gone").ok().says("/workspace/gone does not exist\nfine");
}

#[test]
fn a_job_runs_in_the_background_and_ends_with_its_owner() {
    let project = Project::new();
    let body = "const start = (command) => tools.shellCommand({ action: 'start_job', command });
        const { job_id, output_path } = await start('echo up; sleep 8103'); await start('sleep 8104');
        const ask = (action) => tools.shellCommand({ action, job_id, command: '' });
        while (!(await ask('job_tail')).tail) await new Promise((wake) => setTimeout(wake, 5));
        return ctx.continue([(await ask('job_status')).status, (await ask('stop_job')).status, (await tools.fileRead({ path: output_path })).content].join());";
    project.command("job", body).ork(&[FREE[0], FREE[1], "-p", "/job"]).ok().prints("running,stopped,up");
    assert!(eventually(|| !is_running("sleep 8103") && !is_running("sleep 8104")));
}

#[test]
fn text_that_looks_like_a_path_stays_as_typed() {
    let project = Project::new();
    project.write("f", "WORKDIR /workspace\n/tmp/y\n");
    let line = "grep -c /workspace /workspace/f; grep -c -e '/tmp/y' f; sed /workspace/d f; echo /tmp/b > /workspace/o";
    assert_eq!(run(&project, line)["stdout"], "1\n1\n/tmp/y\n");
    assert_eq!(project.read("o"), "/tmp/b\n");
}

#[test]
fn a_denied_file_stays_out_of_the_diffs_that_a_model_gets() {
    let model = Server::with(|_, _| text("{\"findings\": []}"));
    let project = Project::with_model(&model);
    project.write("privé", "OLD-MARK\n").write("gone", "GONE-MARK\n").write("open", "a\n").commit_all();
    project.write("privé", "NEW-MARK\n").write("open", "SHOWN\n");
    std::fs::remove_file(project.path("gone")).unwrap();
    for line in ["/review", "/commit --yes", "/review HEAD"] {
        project.ork(&["--deny", "file_read(privé)", "--deny", "file_read(gone)", "-p", line]).ok();
        let sent = model.last().last();
        assert!(sent.contains("SHOWN") && !sent.contains("MARK"), "{line}: {sent}");
    }
}

#[test]
fn git_in_a_subfolder_says_why_it_cannot_reach_the_repository() {
    let project = Project::new();
    project.write("s/a", "a").commit_all();
    let ran = project.ork_command(&["-p", "/diff"]).current_dir(project.path("s")).output().unwrap();
    Ran::from(ran).exits(2).says("begins above the project");
}

#[test]
fn what_a_command_leaves_behind_may_tidy_up() {
    let project = Project::new();
    project.settings(json!({ "Orkeon": { "Tools": { "Shell": { "Confinement": { "Mode": "None" } } } } }));
    let line =
        "(trap ': >tidy; exit' TERM; : >ready; sleep 60 & wait) & until [ -e ready ]; do sleep 0.01; done";
    project.tool(&["--mode", "bypassPermissions"], "shell_command", json!({ "command": line })).ok();
    assert!(project.has("tidy"));
}
