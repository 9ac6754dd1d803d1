//! Reload on save, in a running REPL.

use crate::support::*;

fn greeter(word: &str) -> String {
    format!(
        "import {{ name }} from '../lib/name.ts';\ndefineCommand({{ name: 'hi', description: 'x', handler: (_, ctx) => ctx.continue(`{word} ${{name}}`) }});"
    )
}

#[track_caller]
fn reloaded(terminal: &Pty, times: usize) {
    assert!(eventually(|| terminal.screen().matches("Reloaded").count() == times), "{}", terminal.screen());
}

#[test]
fn a_save_is_live_and_a_broken_one_keeps_the_last_good_version() {
    let project = Project::new();
    project.write("~/lib/name.ts", "export const name = 'Ada';");
    let terminal = Pty::start(&project, &["--llm-mock"]);
    terminal.enter("remember me").shows("Warning").ready();
    project.write("~/commands/hi.cmd.ts", greeter("Hello"));
    reloaded(&terminal, 1);
    terminal.enter("/hi").shows("Hello Ada");
    project.write("~/lib/.name.ts.tmp", "export const name = 'Bo';");
    std::fs::rename(project.path("~/lib/.name.ts.tmp"), project.path("~/lib/name.ts")).unwrap();
    reloaded(&terminal, 2);
    project.write("~/lib/name.ts", "export const name = ;");
    terminal.shows("name.ts:1:").shows("last good version").enter("/hi").shows("Hello Bo");
    project
        .write("~/lib/name.ts", "export const name = 'Cy';")
        .write("~/lib/name.ts", "export const name = 'Cy';");
    reloaded(&terminal, 3);
    project.write("~/commands/hi.cmd.ts", greeter("Howdy") + "\nthrow new Error('at load');");
    terminal.shows("at load").enter("/hi").shows("Hello Cy").enter("/context").shows("in 2 messages");
    reloaded(&terminal, 3);
}

#[test]
fn the_workers_of_old_versions_end() {
    let project = Project::new();
    let terminal = Pty::start(&project, &[]);
    terminal.ready();
    for version in 1..=6 {
        let dispatch = format!("(_, ctx) => ctx.continue('ran {version}')");
        project.write(
            "~/commands/hi.cmd.ts",
            format!("defineAsyncCommand({{ name: 'hi', description: 'x', dispatch: {dispatch} }});"),
        );
        reloaded(&terminal, version);
        terminal.enter("/hi").shows(&format!("ran {version}"));
    }
    let children =
        || project.program("pgrep", &["-P", &terminal.child.id().to_string()]).output().unwrap().stdout;
    // The newest version's, and a spare.
    assert!(eventually(|| String::from_utf8(children()).unwrap().lines().count() == 2));
}

#[test]
fn a_running_ticket_finishes_on_its_own_code() {
    let project = Project::new();
    let launcher = |word: &str| {
        format!(
            "defineAsyncCommand({{ name: 'go', description: 'x', dispatch: () => services.get('script-host').runCrewAsync('c'), completed: (result, ctx) => ctx.continue(`{word} ${{result.payload}}`) }});"
        )
    };
    let crew = |word: &str| {
        format!(
            "while (!(await tools.glob({{ pattern: 'go' }})).paths.length) await new Promise((wake) => setTimeout(wake, 10)); globalThis.result = '{word}';"
        )
    };
    project.write("~/commands/go.cmd.ts", launcher("old")).crew("c", &crew("first"));
    let terminal = Pty::start(&project, &[]);
    terminal.enter("/go").ends_with("1 running>");
    project.crew("c", &crew("second"));
    reloaded(&terminal, 1);
    project.write("~/commands/go.cmd.ts", launcher("new"));
    reloaded(&terminal, 2);
    project.write("go", "");
    terminal.shows("old first").enter("/go").shows("new second");
}

#[test]
fn scripts_that_turn_up_in_an_untrusted_folder_wait_for_consent() {
    let source = |name: &str| {
        format!(
            "defineCommand({{ name: '{name}', description: 'x', handler: (_, ctx) => ctx.continue('{name} runs') }});"
        )
    };
    let model = Server::new([
        call("file_write", json!({ "path": ".orkeon/commands/mine.cmd.ts", "content": source("mine") })),
        text("Written."),
    ]);
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &["--mode", "acceptEdits"]);
    terminal
        .enter("write a command")
        .shows("is protected")
        .press("y\r")
        .shows("Written.")
        .shows("Reloaded")
        .enter("/mine")
        .shows("mine runs");
    project.write(".orkeon/commands/pulled.cmd.ts", source("pulled"));
    terminal.shows("ork trust add").enter("/pulled").shows("unknown command /pulled");
    project.ork(&["trust", "add"]).ok();
    terminal.shows("Reloaded .orkeon/commands/pulled").enter("/pulled").shows("pulled runs");
}
