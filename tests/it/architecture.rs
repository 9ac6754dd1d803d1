//! What the linter cannot hold: that no two folders of src/ depend on each other.

use regex::Regex;

use crate::support::REPOSITORY;

#[test]
fn each_module_uses_only_those_listed_before_it() {
    let source = std::path::Path::new(REPOSITORY).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let order: Vec<_> =
        root.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    let place = |name: &str| order.iter().position(|known| *known == name);
    let path = Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let name = Regex::new(r"\w+").unwrap();
    let mut edges = 0;
    for entry in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&source).unwrap();
        let top = file.iter().next().map_or("", |top| top.to_str().unwrap().trim_end_matches(".rs"));
        let Some(own) = place(top).filter(|_| entry.file_type().is_file()) else { continue };
        let text = std::fs::read_to_string(entry.path()).unwrap();
        for used in path.find_iter(&text).flat_map(|found| name.find_iter(found.as_str())) {
            let Some(theirs) = place(used.as_str()) else { continue };
            assert!(
                theirs <= own,
                "{} uses {}, which comes after it in lib.rs",
                file.display(),
                used.as_str()
            );
            edges += 1;
        }
    }
    assert!(edges > order.len(), "the source was not read");
}
