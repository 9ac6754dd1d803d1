//! Both Linux back ends, against files and listeners that the test made.
#![cfg(target_os = "linux")]

use std::fs;

use crate::shell::run;
use crate::support::*;

/// A back end that this machine lacks is passed over, unless `ORK_TEST_BACKENDS` demands it.
pub fn on_each_backend(test: impl Fn(Project)) {
    for backend in ["Bubblewrap", "Landlock"] {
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
