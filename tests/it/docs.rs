//! The manual's snippets: each TypeScript block must pass `tsc`, and each settings block must load.
//! A block that starts with a comment naming a file is saved there, loaded and tested too.

use crate::support::*;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("\n```").next().unwrap()).collect()
}

#[test]
fn the_snippets_work() {
    let pages = std::fs::read_dir(format!("{REPOSITORY}/docs")).unwrap().map(|file| file.unwrap().path());
    let pages = pages.chain(
        ["README.md", "commands/lib/write-ork-command.md"].map(|page| format!("{REPOSITORY}/{page}").into()),
    );
    let mut checked = 0;
    for path in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let (page, project) = (
            std::fs::read_to_string(&path).unwrap(),
            Project::new()
                .env("PATH", &format!("{REPOSITORY}/node_modules/.bin:{}", std::env::var("PATH").unwrap())),
        );
        println!("{}", path.display());
        for settings in blocks(&page, "json") {
            assert_eq!(
                project.write("settings.json", settings).ork(&["-s", "settings.json", "-p", "/ps"]).ok().err,
                ""
            );
        }
        let snippets = blocks(&page, "ts");
        if snippets.is_empty() {
            continue;
        }
        project.ork(&["new", "command", "first"]).ok();
        for snippet in snippets {
            let named = snippet
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("// "))
                .filter(|name| name.starts_with(".orkeon/"));
            project.write(named.unwrap_or(&format!(".orkeon/snippet{checked}.ts")), snippet);
            checked += 1;
        }
        project.ork(&["check"]).ok().hides("not installed");
        project.ork(&["test"]).ok();
    }
    assert!(checked > 10);
}
