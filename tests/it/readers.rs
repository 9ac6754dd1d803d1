//! The tools that read data, on files as people save them and past their limits.

use crate::support::*;

fn csv(bytes: impl AsRef<[u8]>, mut input: Value) -> Ran {
    input["path"] = "t.csv".into();
    Project::new().write("t.csv", bytes).tool(&[], "csv_reader", input)
}

/// What each expression gives, or the message that it fails with.
fn outcomes(project: &Project, expressions: &[&str]) -> Vec<Value> {
    let each: Vec<_> =
        expressions.iter().map(|call| format!("await {call}.catch((error) => error.message)")).collect();
    project.write("x.ork.ts", format!("export default [{}];", each.join(",")));
    project.ork(&["run", "x.ork.ts"]).json()["result"].as_array().unwrap().clone()
}

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let rows = json!([{ "name": "café", "price": "1,5" }, { "name": "tea", "price": "2" }]);
    let saved: [&[u8]; 8] = [
        "name, price\ncafé, \"1,5\"\ntea,  2\n".as_bytes(),
        "name;price;\ncafé;1,5;\ntea;2;\n".as_bytes(),
        "name;price\r\ncafé;1,5\r\ntea;2".as_bytes(),
        "name\tprice\ncafé\t1,5\ntea\t2\n".as_bytes(),
        "sep=|\nname|price\ncafé|1,5\ntea|2\n".as_bytes(),
        ",\nname,price\ncafé,\"1,5\"\n,\ntea,2\n,\n".as_bytes(),
        "name,price\rcafé,\"1,5\"\rtea,2\r".as_bytes(),
        b"name,price\ncaf\xe9,\"1,5\"\ntea,\"2\"",
    ];
    for bytes in saved {
        assert_eq!(csv(bytes, json!({})).json()["rows"], rows, "{}", bytes.escape_ascii());
    }
    for title in ["Prices\n\n", "Prices;\n;\n"] {
        let titled = format!("{title}name;price\ncafé;1,5\ntea;2\n");
        csv(&titled, json!({})).exits(2).says("set skip_lines to 2");
        assert_eq!(csv(&titled, json!({ "skip_lines": 2 })).json()["rows"], rows);
    }
    assert_eq!(csv("note\nx\na; b\nc\n", json!({})).json()["rows"][1], json!({ "note": "a; b" }));
    csv("a,b\n1,2\n3,\"x\n4,y\n", json!({})).exits(2).says("never closed, from line 3");
    assert_eq!(
        csv("tags\na;b\nc;d\n", json!({ "delimiter": "," })).json()["rows"][0],
        json!({ "tags": "a;b" })
    );
    assert_eq!(csv("1,2,\n3,4,\n", json!({ "has_header": false })).json()["column_count"], 3);
    csv("PK\x03\x04\0\0", json!({})).exits(2).says("is not text");
}

#[test]
fn a_small_table_cannot_give_a_huge_result() {
    let wide = format!("{}\n{}", "c,".repeat(10_000), "1\n".repeat(10_000));
    csv(&wide, json!({})).exits(2).says("more than 8000000 cells");
    assert_eq!(csv(&wide, json!({ "max_rows": 1 })).json()["truncated"], true);
    csv(format!("{},b\n{}", "x".repeat(100_000), "1,2\n".repeat(10_000)), json!({}))
        .exits(2)
        .says("column names");
    csv("a".repeat(9 << 20), json!({})).exits(2).says("more than 8 MiB");
    csv("a,".repeat(20_000), json!({})).exits(2).says("more than 16384 columns");
}

#[test]
fn json_keeps_its_numbers_and_keys() {
    let ask = |input: Value| Project::new().tool(&[], "json_tool", input).json();
    let input = r#"{"id":12345678901234567890123,"a.b":[1.10,{},[ ],"\\\",]"],"a":{"b":2}}"#;
    let formatted = "{\n  \"id\": 12345678901234567890123,\n  \"a.b\": [\n    1.10,\n    {},\n    [],\n    \
        \"\\\\\\\",]\"\n  ],\n  \"a\": {\n    \"b\": 2\n  }\n}";
    assert_eq!(ask(json!({ "input": input, "operation": "format" }))["formatted"], formatted);
    for (query, value) in [("$['a.b'][0]", json!(1.1)), ("a.b", json!(2))] {
        assert_eq!(ask(json!({ "input": input, "operation": "query", "query": query }))["value"], value);
    }
}

#[test]
fn json_and_yaml_are_bounded_above_real_use() {
    let found = outcomes(
        &Project::new(),
        &[
            "tools.jsonTool({ operation: 'parse', input: '['.repeat(1e5) })",
            "tools.jsonTool({ operation: 'parse', input: `[${'1,'.repeat(4e6)}1]` })",
            "tools.yamlTool({ input: '- '.repeat(1e5) })",
            "tools.yamlTool({ input: 'd: &d {a: 1}\\njobs:\\n' + '- <<: *d\\n'.repeat(300) }).then((it) => it.parsed.jobs[299])",
        ],
    );
    for (found, why) in
        found.iter().zip(["nested more than 127", "more than 4000000 keys and values", "too complex"])
    {
        contains(found, why);
    }
    assert_eq!(found[3], json!({ "a": 1 }));
}

#[test]
fn no_structural_rule_overflows_the_stack() {
    let project = Project::new();
    project
        .write("src/a.ts", "f(((1)));\n")
        .write("src/wide.rs", format!("fn f() {{ {}b(); }}\n{}", "a::".repeat(9000), "//\n".repeat(9000)));
    let search = |rule: &str| format!("tools.structuralSearch({{ paths: ['src/a.ts'], rule: {rule:?} }})");
    let found = outcomes(
        &project,
        &[
            "tools.structuralSearch({ pattern: '['.repeat(3000) + 'a' + ']'.repeat(3000) })",
            &search("utils: {u: {inside: {has: {matches: u}}}}\nrule: {kind: number, matches: u}"),
            "tools.structuralRewrite({ paths: ['src/a.ts'], rule: JSON.stringify((() => {
                const again = { rule: { pattern: '$A', kind: 'number' }, transform: { B: { rewrite: { source: '$A', rewriters: ['r'] } } }, fix: '$B' };
                return { ...again, rewriters: [{ id: 'r', ...again, rule: { pattern: '$C', kind: 'number' }, transform: { D: { rewrite: { source: '$C', rewriters: ['r'] } } }, fix: '$D' }] };
            })()) })",
            &search("utils: {n: {any: [{kind: number}, {kind: parenthesized_expression, has: {matches: n}}]}}\nrule: {matches: n}"),
            "tools.indexCodebase({})",
        ],
    );
    for (found, why) in found.iter().zip(["nested more than 100", "goes too deep", "goes too deep"]) {
        contains(found, why);
    }
    assert_eq!(found[3]["matches"].as_array().unwrap().len(), 3);
    // Each name of a long path once kept all that stood before it.
    assert!(std::fs::metadata(project.database().with_file_name("code.db")).unwrap().len() < 5 << 20);
}

#[test]
fn a_scan_does_not_call_clean_what_it_has_not_read() {
    let project = Project::new();
    project.write("a.log", format!("{}\0\n{}\n", "text\n".repeat(9000), crate::secrets::token()));
    project.ork(&["scan"]).exits(2).says("a.log:9002:1");
    project.write("a.log", "text\n".repeat(9000));
    std::fs::File::options().write(true).open(project.path("a.log")).unwrap().set_len(1 << 30).unwrap();
    project.ork(&["scan"]).exits(1).says("a.log has more than 256 MiB");
}

#[test]
fn a_dataset_is_read_as_it_was_typed() {
    let project = Project::new();
    let case = b"{\"question\": \"caf\xe9\", \"relevant\": [\"docs\\\\a.md\"],},\r\n";
    project.write("docs/a.md", "Un café.").write("e.jsonl", [&b"// Two cases\r\n"[..], case, case].concat());
    project.tool(&[], "rag_ingest", json!({ "collection": "c", "sources": ["docs"] })).ok();
    let measured = project.tool(&[], "rag_eval", json!({ "dataset": "e.jsonl" })).json();
    assert_eq!(measured["cases"][1]["recall"], 1.0);
}
