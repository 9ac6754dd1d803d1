//! The file tools, on real files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn edit(project: &Project, path: &str, old: &str, new: &str) -> Ran {
    project.tool(&[], "edit_file", json!({ "path": path, "old_string": old, "new_string": new }))
}

#[test]
fn an_edit_changes_its_span_alone() {
    let project = Project::new();
    let rows: [(&[u8], &str, &str, &[u8]); 9] = [
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\nb\r\nc\nd\r\n", "a\nb\nc", "a\nb\nC", b"a\nb\r\nC\nd\r\n"),
        (b"\xef\xbb\xbfa\nb", "b", "c", b"\xef\xbb\xbfa\nc"),
        (b"caf\xe9 x \xd6\xd0", "x", "y", b"caf\xe9 y \xd6\xd0"),
        (b"a", "a", "$$ $& $' $1", b"$$ $& $' $1"),
        (
            "say(“hi”);  \nkeep “this”".as_bytes(),
            "say(\"hi\");",
            "say(1);",
            "say(1);  \nkeep “this”".as_bytes(),
        ),
        (
            b"if a:\n\tb  = 1\n\tc = 2\nd\n",
            "    b = 1\n    c = 2\n",
            "    b = 3\n    e = 4\n",
            b"if a:\n\tb = 3\n\te = 4\nd\n",
        ),
        (b"\xff\xfea\0b\0", "b", "é", b"\xff\xfea\0\xe9\0"),
        (b"a\r\nb", "a\r\nb", "a\nb", b"a\nb"),
    ];
    for (before, old, new, after) in rows {
        edit(project.write("f", before), "f", old, new).ok();
        assert_eq!(bstr::BStr::new(&fs::read(project.path("f")).unwrap()), bstr::BStr::new(after));
    }
}

#[test]
fn an_edit_that_cannot_be_made_changes_nothing() {
    let project = Project::new();
    let before = "aaa\nx  y\nx   y\n";
    project.write("f", before).write("g", "one").write("latin", b"\xe9 a");
    for (old, why) in [("aa", "2 places"), ("x y", "several places"), ("zzz", "not found"), ("", "empty")] {
        edit(&project, "f", old, "new").exits(2).says(why);
    }
    edit(&project, "latin", "a", "é").exits(2).says("not UTF-8");
    let edits = |last: &str| json!({ "path": "f", "edits": [{ "old_string": "aaa", "new_string": "b" }, { "path": "g", "old_string": last, "new_string": "two" }] });
    project.tool(&[], "multi_edit", edits("missing")).exits(2).says("edit 2");
    assert_eq!(project.read("f"), before);
    project.tool(&[], "multi_edit", edits("one")).ok();
    assert_eq!((project.read("f"), project.read("g")), ("b\nx  y\nx   y\n".into(), "two".into()));
}

#[test]
fn links_and_modes_survive_a_write() {
    let project = Project::new();
    project.write("script", "one").write("twin", "one");
    fs::set_permissions(project.path("script"), fs::Permissions::from_mode(0o751)).unwrap();
    symlink("script", project.path("link")).unwrap();
    fs::hard_link(project.path("twin"), project.path("other")).unwrap();
    edit(&project, "link", "one", "two").ok();
    project.tool(&[], "file_write", json!({ "path": "twin", "content": "2", "create_backup": true })).ok();
    assert!(project.path("link").is_symlink());
    assert_eq!(fs::metadata(project.path("script")).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(["script", "other", "twin.bak"].map(|path| project.read(path)), ["two", "2", "one"]);
    edit(&project, "twin", "2", "longer").ok();
    assert_eq!((project.read("other"), project.root.read_dir().unwrap().count()), ("longer".into(), 5));
}

#[test]
fn a_write_is_whole_even_if_ork_is_killed_or_the_disk_is_full() {
    let project = Project::new();
    project.crew("churn", "for (let n = 0; ; n++) await tools.fileWrite({ path: 'f', content: String(n % 10).repeat(300_000) });");
    for pause in 0..4 {
        drop(fs::remove_file(project.path("f")));
        let mut child = project.ork_command(&["run", "churn"]).spawn().unwrap();
        assert!(eventually(|| project.has("f")));
        std::thread::sleep(std::time::Duration::from_millis(pause * 7));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(project.read("f"), project.read("f")[..1].repeat(300_000));
    }
    project.write("f", "old");
    // The limit binds the database too, and a run stops if its journal is the first to meet it.
    let project = project.env("ORKEON_Orkeon__Runs__Journal", "false");
    let limited = format!("trap '' XFSZ; ulimit -f 200; exec {} run churn", binary());
    Ran::from(project.program("sh", &["-c", &limited]).output().unwrap())
        .exits(2)
        .says("cannot write /workspace/f");
    assert_eq!(project.read("f"), "old");
}

#[test]
fn odd_files_cost_little() {
    let project = Project::new();
    project
        .write("binary", b"a\0b")
        .write("huge", "first\n".repeat(2000))
        .program("mkfifo", &["pipe"])
        .status()
        .unwrap();
    fs::File::options().write(true).open(project.path("huge")).unwrap().set_len(5 << 30).unwrap();
    symlink("loop", project.path("loop")).unwrap();
    for (path, why) in [
        ("binary", "binary file"),
        ("pipe", "not a regular file"),
        ("loop", "loop of links"),
        (".", "directory"),
        ("gone", "not found"),
        ("huge", "in parts"),
    ] {
        project
            .tool(&[], "file_read", json!({ "path": path }))
            .exits(2)
            .says(why)
            .says(&format!("tools.fileRead failed [path={path}]"));
    }
    assert_eq!(
        project.tool(&[], "file_read", json!({ "path": "huge", "offset": 2, "limit": 1 })).json()["content"],
        "first\n"
    );
    edit(&project, "huge", "first", "x").exits(2).says("MiB");
    assert_eq!(project.tool(&[], "grep", json!({ "pattern": "zzz" })).json()["hits"], json!([]));
}

#[test]
fn searches_are_sorted_bounded_and_follow_ignore_files() {
    let project = Project::new();
    project
        .write(".gitignore", "dist\n")
        .write("dist/out.ts", "hit")
        .write("b.md", "\u{feff}HIT\r\n")
        .write(".hidden/a.ts", "hit");
    for number in 0..30 {
        project.write(&format!("src/{number:02}.ts"), "miss\nhit\n");
    }
    let found = project.tool(&[], "glob", json!({ "pattern": "**/*.ts", "max_results": 2 })).json();
    assert_eq!(
        found,
        json!({ "paths": ["/workspace/.hidden/a.ts", "/workspace/src/00.ts"], "truncated": true })
    );
    assert_eq!(
        project.tool(&[], "glob", json!({ "pattern": "dist/*" })).json()["paths"],
        json!(["/workspace/dist/out.ts"])
    );
    let found = project
        .tool(&[], "grep", json!({ "pattern": "^hit$", "case_insensitive": true, "max_results": 3 }))
        .json();
    assert_eq!(
        (&found["hits"][1], &found["hits"][2]["line"], &found["truncated"]),
        (&json!({ "path": "/workspace/b.md", "line": 1, "text": "HIT" }), &json!(2), &json!(true))
    );
    assert_eq!(
        project.tool(&[], "grep", json!({ "pattern": "hit", "glob": "out.ts", "no_ignore": true })).json()["files_scanned"],
        1
    );
    project.tool(&[], "grep", json!({ "pattern": "(" })).exits(2).says("regular expression");
    let listed = project.tool(&[], "directory_read", json!({ "path": "src", "max_results": 5 })).json();
    assert_eq!(
        (&listed["files"][4]["name"], &listed["total_entries_before_truncation"]),
        (&json!("04.ts"), &json!(30))
    );
}

#[test]
fn files_move_copy_and_go() {
    let project = Project::new();
    project.write("a/deep/x", "x").write("taken", "keep");
    project.tool(&[], "copy_file", json!({ "path": "a", "destination": "b" })).ok();
    project.tool(&[], "move_file", json!({ "source": "b", "destination": "c/d" })).ok();
    project
        .tool(&[], "move_file", json!({ "path": "a/deep/x", "destination": "taken" }))
        .exits(2)
        .says("overwrite");
    project.tool(&[], "delete_file", json!({ "path": "a" })).exits(2);
    project
        .tool(&["--deny", "file_write(a/deep/x)"], "delete_file", json!({ "path": "a", "recursive": true }))
        .exits(2);
    project.tool(&[], "delete_file", json!({ "path": "a", "recursive": true })).ok();
    project.tool(&[], "delete_file", json!({ "path": ".", "recursive": true })).exits(2).says("mount");
    project.tool(&[], "create_directory", json!({ "path": "e/f" })).ok();
    assert_eq!(
        (["a", "b", "e/f"].map(|path| project.has(path)), project.read("c/d/deep/x"), project.read("taken")),
        ([false, false, true], "x".into(), "keep".into())
    );
}

#[test]
fn data_tools_read_files_as_people_save_them() {
    let project = Project::new();
    project.write("t.csv", "\u{feff}name,name\r\n\r\n\"a,1\",b,extra\r\nc\r\n");
    let rows = json!([{ "name": "a,1", "name_2": "b", "column_3": "extra" }, { "name": "c", "name_2": "", "column_3": "" }]);
    assert_eq!(project.tool(&[], "csv_reader", json!({ "path": "t.csv" })).json()["rows"], rows);
    let counts = project
        .tool(
            &[],
            "count_pattern",
            json!({ "path": "t.csv", "patterns": ["^name", "name", "("], "distinct_matches": true }),
        )
        .json();
    assert_eq!(
        (
            &counts["counts"][0]["count"],
            &counts["counts"][1]["count"],
            counts["counts"][2]["error"].is_string()
        ),
        (&json!(1), &json!(1), true)
    );
    assert_eq!(
        project
            .tool(
                &[],
                "json_tool",
                json!({ "input": r#"{"a":[{"b":2}]}"#, "operation": "query", "query": "a[0].b" })
            )
            .json()["value"],
        2
    );
    assert_eq!(
        project.tool(&[], "human_input", json!({ "prompt": "?", "default_value": "x" })).json()["was_default"],
        true
    );
    project.tool(&[], "human_input", json!({ "prompt": "?" })).exits(2).says("nobody answered");
    project.tool(&[], "progress_report", json!({ "label": "Half", "done": true })).ok().says("Half done");
}

#[test]
fn a_file_with_two_names_has_its_whole_content_beside_it_while_it_is_written() {
    use std::os::unix::fs::FileExt;
    const SIZE: usize = 16 << 20;
    let project = Project::new();
    project.write("a", vec![b'a'; SIZE]).write("b", vec![b'b'; SIZE]).write("f", vec![b'b'; SIZE]);
    fs::hard_link(project.path("f"), project.path("twin")).unwrap();
    let copy =
        |path| format!("await tools.copyFile({{ path: '{path}', destination: 'f', overwrite: true }});");
    project.command("churn", &format!("for (;;) {{ {} {} }}", copy("a"), copy("b")));
    let file = fs::File::open(project.path("twin")).unwrap();
    let is_mixed = || {
        let [mut first, mut last] = [[0]; 2];
        file.read_exact_at(&mut first, 0).and(file.read_exact_at(&mut last, SIZE as u64 - 1)).unwrap();
        first != last
    };
    let mut child = project.ork_command(&["-p", "/churn"]).spawn().unwrap();
    let caught = eventually(|| (0..10_000).any(|_| is_mixed()));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(caught);
    if is_mixed() {
        let mut names =
            project.root.read_dir().unwrap().map(|found| found.unwrap().file_name().into_string().unwrap());
        let spare =
            names.find(|name| name.starts_with("f.ork-whole-")).expect("nothing has the whole content");
        assert!(project.read(&spare) == project.read("f")[..1].repeat(SIZE));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_with_two_names_keeps_its_content_on_a_full_disk() {
    let project = Project::new();
    project.write("large", vec![b'x'; 600 << 10]).write("small/.keep", "");
    let small = project.path("small");
    let on_small_disk = |line: &str| {
        let flags = ["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs", small.to_str().unwrap()];
        project.program("bwrap", &flags).args(["sh", "-c", line, &binary()]).output().map(Ran::from)
    };
    if !on_small_disk("true").is_ok_and(|ran| ran.code == 0) {
        return eprintln!("skipped: bubblewrap cannot make a small disk here");
    }
    let copy = r#"/debug-tool-call copy_file {"path": "large", "destination": "small/f", "overwrite": true}"#;
    let line =
        format!("echo old > small/f; ln small/f small/twin; $0 -p '{copy}'; cat small/twin; ls -A small");
    on_small_disk(&line).unwrap().says("No space left").prints("old\nf\ntwin");
}
