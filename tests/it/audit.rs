//! The audit trail: its chain, filters, exports and report.

use std::sync::Arc;

use ork::audit::{Entry, Trail};
use ork::caller::Caller;
use ork::store::Store;

use crate::support::*;

/// Reads each path, and goes on when it cannot.
const READER: &str = "for (const path of inputs) await tools.fileRead({ path }).catch(() => {});";

fn read(project: &Project, paths: Value) {
    project.ork(&["run", "reader", "--deny", "file_read(secret)", "--inputs", &paths.to_string()]).ok();
}

fn with_trail(paths: Value) -> Project {
    let project = Project::new();
    read(project.crew("reader", READER), paths);
    project
}

fn sql(project: &Project, statements: &str) {
    rusqlite::Connection::open(project.database()).unwrap().execute_batch(statements).unwrap();
}

fn rows(project: &Project, args: &[&str]) -> Vec<Value> {
    let ran = project.ork(&[&["audit"], args].concat());
    ran.ok().out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn verify(project: &Project) -> Value {
    project.ork(&["audit", "verify", "--json"]).json()
}

#[test]
fn several_processes_make_one_chain_which_an_export_is_enough_to_check() {
    let project = Project::new();
    project.crew("reader", READER);
    let inputs = json!(vec!["a"; 50]).to_string();
    let start = |_| project.ork_command(&["run", "reader", "--inputs", &inputs]).spawn().unwrap();
    for child in (0..4).map(start).collect::<Vec<_>>() {
        Ran::from(child.wait_with_output().unwrap()).ok();
    }
    let mut head = json!("");
    for row in rows(&project, &["export"]) {
        let at = row["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let mut fields = vec![head, row["id"].clone(), at.into()];
        fields.extend(
            ["verdict", "origin", "caller", "ticket", "tool", "subject", "reason"]
                .map(|key| row[key].clone()),
        );
        head = ork::words::digest(json!(fields).to_string().as_bytes()).into();
        assert_eq!(row["hash"], head);
    }
    assert_eq!(
        verify(&project),
        json!({ "intact": true, "rows": 200, "unchainedRows": 0, "head": head, "problems": [] })
    );
}

#[test]
fn each_kind_of_change_is_found_even_after_more_verdicts() {
    let swap = "UPDATE audit SET id = 0 WHERE id = 2; UPDATE audit SET id = 2 WHERE id = 3;
        UPDATE audit SET id = 3 WHERE id = 0";
    let front = "UPDATE audit_chain SET base_id = 1, base_hash = (SELECT hash FROM audit WHERE id = 1);
        DELETE FROM audit WHERE id = 1";
    let forged = "INSERT INTO audit SELECT 5, at, caller, ticket, origin, tool, subject, verdict, reason,
        hash FROM audit WHERE id = 4";
    for (change, problem) in [
        ("UPDATE audit SET verdict = 'allow' WHERE id = 2", "row 2 does not match"),
        ("UPDATE audit SET at = at + 1 WHERE id = 4", "row 4 does not match"),
        ("UPDATE audit SET ticket = '' WHERE id = 1", "row 1 does not match"),
        ("UPDATE audit SET subject = x'ff' WHERE id = 3", "row 3 does not match"),
        ("UPDATE audit SET hash = NULL", "row 1 does not match"),
        ("DELETE FROM audit WHERE id = 1", "row 1 is missing"),
        ("DELETE FROM audit WHERE id IN (2, 3)", "rows 2 to 3 are missing"),
        ("DELETE FROM audit WHERE id = 4", "row 4 is missing"),
        ("DELETE FROM audit", "rows 1 to 4 are missing"),
        ("DELETE FROM audit_chain", "BROKEN"),
        (swap, "row 2 does not match"),
        (front, "removed before the trail was full"),
        (forged, "row 5 does not match"),
    ] {
        let project = with_trail(json!(["a", "secret", "b", "c"]));
        sql(&project, change);
        project.ork(&["audit", "verify"]).exits(2).says(problem).hides("Head:");
        read(&project, json!(["d"]));
        project.ork(&["audit", "report"]).exits(2).says(problem);
    }
}

#[test]
fn a_head_kept_elsewhere_finds_what_the_chain_cannot() {
    let project = with_trail(json!(["a", "b"]));
    let head = verify(&project)["head"].as_str().unwrap().to_owned();
    read(&project, json!(["c"]));
    project.ork(&["audit", "verify", "--head", &head]).ok().says("intact: 3 rows");
    sql(
        &project,
        "DELETE FROM audit WHERE id > 1;
            UPDATE audit_chain SET head_id = 1, head_hash = (SELECT hash FROM audit)",
    );
    project.ork(&["audit", "verify"]).ok().says("keep the head elsewhere");
    project.ork(&["audit", "verify", "--head", &head]).exits(2).says("no row has the given head");
    let empty = Project::new();
    empty.ork(&["audit", "verify"]).ok().says("empty");
    empty.ork(&["audit", "verify", "--head", &head]).exits(2);
    empty.ork(&["audit", "verify", "--head", "abc"]).exits(1).says("64 hex digits");
}

#[tokio::test]
async fn the_chain_holds_over_older_rows_and_trimming() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ork.db");
    std::fs::copy(format!("{REPOSITORY}/tests/formats/2.db"), &path).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    let older =
        "DELETE FROM audit; INSERT INTO audit VALUES (7, 1, 'c', NULL, 'script', 't', 's', 'allow', 'r')";
    database.execute_batch(older).unwrap();
    let trail = Trail::keeping(Arc::new(Store::new(folder.path(), |why| panic!("{why}"))), 1200);
    let user = Caller::user().start();
    let add_and_verify = async |count| {
        for _ in 0..count {
            trail.add(&user, Entry { origin: "script", tool: "t", subject: "s", allows: true, reason: "r" });
        }
        let chain = trail.read(|trail| trail.verify(None)).await.unwrap();
        json!([chain.rows, chain.unchained_rows, chain.problems])
    };
    assert_eq!(add_and_verify(0).await, json!([0, 1, []]));
    assert_eq!(add_and_verify(1000).await, json!([1000, 1, []]));
    assert_eq!(add_and_verify(1000).await, json!([1207, 0, []]));
    database.execute_batch("UPDATE audit SET reason = 'x' WHERE id = 801").unwrap();
    contains(add_and_verify(0).await, "row 801 does not match");
}

#[test]
fn verdicts_are_filtered() {
    let project = with_trail(json!(["a", "secret", "100%"]));
    project.tool(&[], "list_mounts", json!({})).ok();
    sql(&project, "UPDATE audit SET at = 86400000 WHERE id = 1");
    for (filters, ids) in [
        (&["--verdict", "deny"][..], json!([2])),
        (&["--tool", "Read", "--verdict", "allow"], json!([1, 3])),
        (&["--caller", "reader", "-n", "2"], json!([2, 3])),
        (&["--caller", "read"], json!([])),
        (&["--contains", "%"], json!([3])),
        (&["--origin", "model"], json!([])),
        (&["--since", "7d"], json!([2, 3, 4])),
        (&["--until", "1971-01-01"], json!([1])),
        (&["--since", "1970-01-02T00:00Z", "--until", "2h"], json!([1])),
    ] {
        for way in ["--json", "export"] {
            let found = rows(&project, &[&[way], filters].concat());
            assert_eq!(found.iter().map(|row| row["id"].clone()).collect::<Value>(), ids, "{filters:?}");
        }
    }
    project.ork(&["audit", "--since", "lately"]).exits(1).says("2h or 7d");
    project.ork(&["audit", "verify", "--tool", "glob"]).exits(1).says("whole trail");
    assert_eq!(project.ork(&["audit"]).ok().out, project.ork(&["rules", "log"]).out);
}

#[test]
fn text_stays_text_in_every_export() {
    let texts = [
        "=cmd|' C'!A0",
        "+1",
        "-1",
        "@SUM(A1)",
        "\t1",
        "007",
        "a,\"b\"\n=c;=d; -e f-g",
        "é\u{1b}[2J\u{9b}\r",
    ];
    let project = with_trail(json!(vec!["a"; texts.len()]));
    let database = rusqlite::Connection::open(project.database()).unwrap();
    for (id, text) in (1..).zip(texts) {
        database.execute("UPDATE audit SET subject = ? WHERE id = ?", (text, id)).unwrap();
    }
    let subjects: Value = rows(&project, &["export"]).iter().map(|row| row["subject"].clone()).collect();
    assert_eq!(subjects, json!(texts));
    let exported = project.ork(&["audit", "export", "--format", "csv"]).out;
    let mut table = csv::Reader::from_reader(exported.as_bytes());
    assert_eq!(&table.headers().unwrap()[7], "subject");
    let cells: Vec<_> = table.records().map(|record| record.unwrap()[7].to_owned()).collect();
    assert_eq!(cells[..6], texts[..6].iter().map(|text| format!("'{text}")).collect::<Vec<_>>());
    assert_eq!(cells[6..], ["a,\"b\"\n'=c;'=d; '-e f-g", r"é\u{1b}[2J\u{9b}\r"]);
    assert_eq!(project.ork(&["audit"]).out.lines().count(), texts.len());
    for format in ["text", "jsonl", "csv"] {
        project
            .ork(&["audit", "export", "--format", format])
            .ok()
            .hides("\u{1b}")
            .hides("\u{9b}")
            .hides("\r");
    }
}

#[test]
fn the_report_gives_only_the_evidence_that_there_is() {
    let evidence = |ran: &Ran, id: &str| {
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        report["controls"].as_array().unwrap().iter().find(|control| control["id"] == id).unwrap()["evidence"]
            .clone()
    };
    let empty = Project::new().ork(&["audit", "report", "--json"]);
    assert!(empty.json()["controls"].as_array().unwrap().iter().all(|control| control["evidence"].is_null()));
    let project = with_trail(json!(["a", "secret", "b"]));
    let report = project.ork(&["audit", "report", "--json"]);
    contains(evidence(&report, "AC-3"), "2 allowed and 1 denied");
    contains(evidence(&report, "AU-9"), "3 rows is intact");
    assert!(evidence(&report, "SC-6").is_null());
    let project = project.env("ORKEON_ToolRateLimiting__GlobalToolRequestsPerMinute", "1");
    read(&project, json!(["a", "b"]));
    sql(&project, "DELETE FROM audit WHERE id = 2");
    let report = project.ork(&["audit", "report", "--json"]);
    assert!(evidence(report.exits(2), "AU-9").is_null());
    contains(evidence(&report, "SC-6"), "refused 1 call");
    project.ork(&["audit", "report"]).says("NIST SP 800-53").says("does not say that any control is met");
}
