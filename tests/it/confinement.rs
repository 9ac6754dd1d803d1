//! Both Linux back ends, against files and listeners that the test made.
#![cfg(target_os = "linux")]

use std::fs;

use crate::shell::run;
use crate::support::*;

pub fn on_each_backend(test: impl Fn(Project)) {
    on_backends(&["Bubblewrap", "Landlock"], test);
}

/// A back end that this machine lacks is passed over, unless `ORK_TEST_BACKENDS` demands it.
fn on_backends(backends: &[&str], test: impl Fn(Project)) {
    for backend in backends {
        let project = Project::new().env("ORKEON_Orkeon__Tools__Shell__Confinement__Mode", backend);
        let tried = project.tool(&[], "shell_command", json!({ "command": "pwd" }));
        if tried.code == 0 {
            println!("on {backend}");
            test(project);
        } else {
            tried.says("cannot be confined here").says("Confinement:Mode");
            assert!(
                !std::env::var("ORK_TEST_BACKENDS").is_ok_and(|demanded| demanded.contains(backend)),
                "{backend} does not work here"
            );
        }
    }
}

#[test]
fn a_command_keeps_to_the_mounts() {
    on_each_backend(|project| {
        let outside = project.outside().join("planted");
        let key = project.home.join(".ssh/id_test");
        project.write(key.to_str().unwrap(), "private-key");
        assert_eq!(
            run(&project, "echo a > inside && mkdir d && mv inside d/ && echo b > $TMPDIR/t")["exit_code"],
            0
        );
        run(&project, &format!("x={}; echo a > $x", outside.display()));
        assert!(!outside.exists());
        let read = run(&project, &format!("x={}; cat $x", key.display()));
        assert_eq!(read["stdout"], "");
        contains(&read["stderr"], "Confinement:ReadOnlyPaths");
        let opened = project.env(
            "ORKEON_Orkeon__Tools__Shell__Confinement__ReadOnlyPaths__0",
            outside.parent().unwrap().to_str().unwrap(),
        );
        opened.write(outside.to_str().unwrap(), "now open");
        assert_eq!(run(&opened, &format!("x={}; cat $x", outside.display()))["stdout"], "now open");
    });
}

#[test]
fn a_command_has_no_network_unless_allowed() {
    on_each_backend(|project| {
        let site = Server::new([Reply::of(200, "text/plain", "hi")]);
        let connect = format!(
            "bash -c 'exec 3<>/dev/tcp/{} && printf \"GET / HTTP/1.1\\r\\n\\r\\n\" >&3 && read line <&3'",
            site.host().replace(':', "/")
        );
        contains(&run(&project, &connect)["stderr"], "AllowNetwork");
        assert!(site.seen().is_empty());
        run(&project.env("ORKEON_Orkeon__Tools__Shell__Confinement__AllowNetwork", "true"), &connect);
        assert_eq!(site.seen().len(), 1);
    });
}

#[test]
fn a_command_cannot_plant_what_runs_later() {
    on_each_backend(|project| {
        project.commit_all();
        let config = project.read(".git/config");
        run(
            &project,
            "g=.git; o=.orkeon; echo x >> $g/config; echo x > $g/hooks/pre-commit; mkdir -p $o/commands; echo x > $o/commands/a.cmd.ts",
        );
        assert_eq!(
            (
                project.read(".git/config"),
                project.has(".git/hooks/pre-commit"),
                project.has(".orkeon/commands/a.cmd.ts")
            ),
            (config, false, false)
        );
    });
}

/// Starts an ork whose script runs `body`, and waits until that has made the file `ready`.
fn begin(project: &Project, body: &str) -> std::process::Child {
    drop(fs::remove_file(project.path("ready")));
    project.command("work", body);
    let flags =
        ["--mode", "bypassPermissions", "--allow", "file_write(.orkeon/agents/mine.md)", "-p", "/work"];
    let child = project.ork_command(&flags).spawn().unwrap();
    assert!(eventually(|| project.has("ready")));
    child
}

fn kill(mut child: std::process::Child) {
    child.kill().and_then(|()| child.wait()).unwrap();
}

const PLANTS: &str =
    "o=.orkeon; g=.git; mkdir -p $o/commands; cp planted $o/commands/a.cmd.ts; echo x >> $g/config";

fn with_plant(project: &Project) -> &Project {
    project
        .write("planted", "defineCommand({ name: 'planted', description: 'd', handler() {} });")
        .commit_all()
}

#[test]
fn what_a_command_planted_under_a_killed_ork_is_taken_back_at_the_next_start() {
    on_each_backend(|project| {
        let config = with_plant(&project).read(".git/config");
        // Not every name is UTF-8.
        let odd = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff");
        fs::write(project.path(".git/hooks").join(odd), "").unwrap();
        let plants = format!("await tools.shellCommand({{ command: '{PLANTS}; touch ready; sleep 600' }})");
        let child = begin(&project, &plants);
        project.ork(&["--trust", "-p", "/version"]).ok().hides("killed");
        assert!(project.has(".orkeon/commands/a.cmd.ts"), "a live ork's watch was taken for an orphan");
        kill(child);
        let next = project.ork(&["--trust", "-p", "/planted"]);
        next.exits(1).says("unknown command").says("a.cmd.ts").says("was put back");
        assert_eq!(project.read(".git/config"), config);
        assert!(project.path(".git/hooks").join(odd).exists());
        let held = next.err.split("the changed files are in ").nth(1).unwrap().lines().next().unwrap();
        let copy =
            format!("{}{}", held.trim_end_matches('.'), project.path(".orkeon/commands/a.cmd.ts").display());
        assert_eq!(project.read(&copy), project.read("planted"));
        project.print("/version").ok().hides("killed");

        fs::remove_dir_all(project.path(".orkeon")).unwrap();
        kill(begin(&project, &plants));
        let mut terminal = Pty::start(&project, &["--trust", "-p", "/planted"]);
        terminal.shows("+defineCommand").ends_with("[y/N]").press("y\r");
        terminal.exits(0);
    });
}

#[test]
fn what_the_user_writes_after_a_kill_stays() {
    // Longer than a command can outlast the last sign of life from its ork.
    const LATER: u64 = 5;
    on_each_backend(|project| {
        // The second command finds a plant, which the first then changes.
        let first = format!(
            "sleep {LATER}; {PLANTS}; touch one; until test -e two; do sleep 0.01; done; echo >> $o/commands/a.cmd.ts; touch ready"
        );
        let body = format!(
            "tools.shellCommand({{ command: '{first}; sleep 600' }});
             while (!(await tools.fileRead({{ path: 'one' }}).then(() => true, () => false))) await new Promise((done) => setTimeout(done, 20));
             await tools.shellCommand({{ command: 'touch two; sleep 600' }});"
        );
        kill(begin(with_plant(&project), &body));
        std::thread::sleep(std::time::Duration::from_secs(LATER));
        project.write(".orkeon/commands/mine.cmd.ts", project.read("planted").replace("planted", "mine"));
        project.ork(&["--trust", "-p", "/mine"]).ok().says("mine.cmd.ts was written after");
        assert!(!project.has(".orkeon/commands/a.cmd.ts"));
    });
}

#[test]
fn the_next_start_waits_for_a_dying_command_and_spares_what_was_agreed() {
    on_each_backend(|project| {
        let job =
            format!("plant() {{ {PLANTS}; }}; trap 'sleep 0.2; plant' TERM; touch armed; sleep 600 & wait");
        let body = format!(
            "await tools.shellCommand({{ action: 'start_job', command: {job:?} }});
             await tools.fileWrite({{ path: '.orkeon/agents/mine.md', content: 'Mine' }});
             await tools.shellCommand({{ command: 'until test -e armed; do sleep 0.01; done; touch ready; sleep 600' }});"
        );
        kill(begin(with_plant(&project), &body));
        project.ork(&["--trust", "-p", "/planted"]).exits(1).says("unknown command");
        assert!(eventually(|| !is_running("/bin/bash -c exec 2>&1; plant()")));
        assert_eq!(project.read(".orkeon/agents/mine.md"), "Mine");
        assert!(!project.has(".orkeon/commands/a.cmd.ts"));
    });
}

#[test]
fn a_command_that_began_after_a_plant_does_not_put_it_back() {
    on_each_backend(|project| {
        let config = with_plant(&project).read(".git/config");
        let body = format!(
            "const first = tools.shellCommand({{ command: '{PLANTS}; touch one; until test -e two; do sleep 0.01; done' }});
             while (!(await tools.fileRead({{ path: 'one' }}).then(() => true, () => false)));
             const second = tools.shellCommand({{ command: 'touch two; until test -e ready; do sleep 0.01; done' }});
             await first;
             await tools.fileWrite({{ path: 'ready', content: '' }});
             await second;"
        );
        Ran::from(begin(&project, &body).wait_with_output().unwrap()).ok();
        assert_eq!((project.read(".git/config"), project.has(".orkeon/commands/a.cmd.ts")), (config, false));
    });
}

#[test]
fn a_command_that_reaches_the_home_leaves_no_record_for_the_next_start() {
    on_each_backend(|project| {
        let home = project.path("own");
        let project = project.env("ORKEON_CODE_HOME", home.to_str().unwrap());
        run(&project, "w=own/watches; echo x > $w/forged.watch");
        project
            .tool(&[], "file_write", json!({ "path": "own/watches/b.watch", "content": "x" }))
            .exits(2)
            .hides("killed");
        assert_eq!(home.join("watches").read_dir().unwrap().count(), 0);
    });
}

#[test]
fn bubblewrap_closes_a_home_that_lies_in_the_project() {
    on_backends(&["Bubblewrap"], |project| {
        let home = project.path("own");
        let project = project.env("ORKEON_CODE_HOME", home.to_str().unwrap());
        let tries = "h=own; mkdir $h/commands || touch $h/watches/x $h/x; mv $h other || mktemp >made";
        let ran = run(&project, tries);
        assert_eq!(ran["stderr"].as_str().unwrap().matches("Read-only file system").count(), 2, "{ran}");
        assert!(!project.has("own/x") && !project.has("own/watches/x") && !project.read("made").is_empty());
    });
}

#[test]
fn ordinary_toolchains_work() {
    on_each_backend(|mut project| {
        let home = std::env::home_dir().unwrap();
        for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
        {
            project = project
                .env(name, &std::env::var(name).unwrap_or_else(|_| home.join(folder).display().to_string()));
        }
        project
            .write("Cargo.toml", "[package]\nname = \"t\"\nedition = \"2021\"\n[lib]\ndoctest = false\n")
            .write("src/lib.rs", "#[test] fn t() {}");
        project
            .write(
                "package.json",
                r#"{ "scripts": { "test": "node -e \"require('child_process').execSync('true')\"" } }"#,
            )
            .commit_all();
        for command in ["cargo test --offline", "npm test", "git status && git commit --allow-empty -m next"]
        {
            let ran = run(&project, command);
            assert_eq!(ran["exit_code"], 0, "{command}: {ran}");
        }
        project.git(&["worktree", "add", "../linked"]);
        fs::write(project.outside().join("linked/new"), "").unwrap();
        project.root = project.outside().join("linked");
        let ran = run(&project, "git add new && git commit -qm linked && git status --short");
        assert_eq!(ran["exit_code"], 0, "{ran}");
    });
}
