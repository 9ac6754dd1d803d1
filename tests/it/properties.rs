//! Seeded property tests of rule matching, path resolution and edits.

use ork::gate::pattern::{PathPattern, Wildcard};
use ork::gate::rule::{Rule, Target, split_list};
use ork::mounts::{Mount, Mounts, Rights};
use ork::tools::replacement::replace;
use ork::words::without_wildcards;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn as_regex(pattern: &str, star: &str) -> String {
    pattern.split('*').map(regex::escape).collect::<Vec<_>>().join(star)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn a_star_is_any_text(pattern in "[ab *]{0,7}", text in "[ab ]{0,8}") {
        prop_assert_eq!(Wildcard::new(&pattern).matches(&text), regex::Regex::new(&format!("^{}$", as_regex(&pattern, ".*")))?.is_match(&text));
    }

    #[test]
    fn a_saved_exact_rule_matches_only_itself(text in r"[a*\\]{0,6}", other in r"[a*\\]{0,6}") {
        let rule = Wildcard::new(&without_wildcards(&text));
        prop_assert!(rule.matches(&text) && rule.matches(&other) == (other == text));
    }

    #[test]
    fn a_path_star_stays_in_its_segment(pattern in prop::collection::vec(r"\*\*|[ab]?\*?[ab]|\*", 1..4), path in "(/[ab]{1,2}){1,4}") {
        let segment = |part: &String| if part == "**" { "(/[^/]+)*".into() } else { format!("/{}", as_regex(part, "[^/]*")) };
        let expected = regex::Regex::new(&format!("^{}$", pattern.iter().map(segment).collect::<String>()))?.is_match(&path);
        prop_assert_eq!(PathPattern::new(&format!("./{}", pattern.join("/"))).matches(&format!("/workspace{path}")), expected);
    }

    #[test]
    fn no_path_resolves_outside_its_mount(parts in prop::collection::vec(r"\.\.|\.|a|up|out|back|workspace|", 1..7)) {
        let top = tempfile::tempdir()?;
        let root = top.path().canonicalize()?.join("root");
        std::fs::create_dir_all(root.join("a"))?;
        for (link, target) in [("a/up", root.clone()), ("out", "..".into()), ("back", "../root/a".into())] {
            std::os::unix::fs::symlink(target, root.join(link))?;
        }
        if let Ok(found) = Mounts::new(vec![Mount::implied("/workspace", &root, Rights::ReadWrite)]).resolve(&parts.join("/"), "/workspace") {
            let existing = found.real.ancestors().find_map(|step| step.canonicalize().ok());
            prop_assert!(existing.is_some_and(|real| real.starts_with(&root)) && found.shown.starts_with("/workspace"));
        }
    }

    #[test]
    fn bytes_outside_an_edit_never_change(before in prop::collection::vec(0u8..=250, 0..40), after in prop::collection::vec(0u8..=250, 0..40), crlf: bool, new in "[a-z$&\n]{0,9}") {
        let span = if crlf { "<OLD\r\nTEXT>" } else { "<OLD\nTEXT>" };
        let (edited, count) = replace(&[&before, span.as_bytes(), &after].concat(), "<OLD\nTEXT>", &new, false).unwrap();
        let new = if crlf { new.replace('\n', "\r\n") } else { new };
        prop_assert_eq!((edited, count), ([&before, new.as_bytes(), &after].concat(), 1));
    }

    #[test]
    fn any_edit_is_made_or_refused(text in "[ab \t\r\n“é]{0,12}", old in "[ab \r\n\"]{0,5}", new in "[c \n]{0,4}", all: bool) {
        if let Ok((edited, _)) = replace(format!("X{text}Y").as_bytes(), &old, &new, all) {
            prop_assert!(edited.starts_with(b"X") && edited.ends_with(b"Y") && std::str::from_utf8(&edited).is_ok());
        }
    }

    #[test]
    fn any_rule_is_read_or_refused(
        tool in "Bash|Read|fetch|github|grep|script:é|git_log|\\*|",
        rest in r#"(\(| (path|url|action)=)?([aé*\\ "'(){},?/.:%=\[\]~]|\*\*|://|%2a){0,12}\)?"#,
        denies: bool,
    ) {
        let list = format!("{tool}{rest}");
        for rule in split_list(&list).into_iter().filter_map(|text| Rule::parse(text, denies, ork::tools::signature).ok()) {
            // It is saved as its text, and must then mean the same.
            let again = Rule::parse(&rule.text, denies, ork::tools::signature).unwrap();
            prop_assert_eq!((rule.tool, rule.target), (again.tool, again.target));
        }
    }

    #[test]
    fn a_rule_that_names_a_file_denies_it_and_allows_no_other(name in r"[aé*\\{},?\[\]()=][a *\\{},?()]{0,5}a", other in r"[a*{},?]{1,4}") {
        let [allow, deny] = [false, true].map(|denies| {
            match Rule::parse(&format!("Read({})", without_wildcards(&name)), denies, ork::tools::signature).unwrap().target {
                Target::Path(pattern) => pattern,
                other => panic!("{other:?} is not about a path"),
            }
        });
        let [path, elsewhere] = [&name, &other].map(|name| format!("/workspace/{name}"));
        prop_assert!(allow.matches(&path) && deny.covers(&path));
        prop_assert_eq!(allow.matches(&elsewhere), other == name);
    }

    #[test]
    fn any_line_parses_without_a_panic(line in r#"[a é'"\\$(){}<>|&;`#=\n*-]{0,24}"#) {
        prop_assert!(ork::bash::parse(&line).commands.iter().all(|command| !command.words.is_empty()));
        prop_assert!(ork::scripts::args::split(&line).len() <= line.len());
    }
}
