//! The code index and its tools, on real files in each language.

use std::fs;

use crate::support::*;

/// In each language, `checkout` calls the `total` of another file, and `Cart` has a method `add`.
const SHOP: [(&str, &str); 19] = [
    (
        "ts/cart.ts",
        "/** Sums the prices of a basket. */\nexport function total(prices: number[]) {\n  let sum = 0;\n  \
         for (const price of prices) if (price > 0 && sum < 9) sum += price;\n  return sum;\n}\n\n\
         export class Cart extends Base implements Sized {\n  add(item: string) {\n    \
         this.log(item);\n  }\n  log(item: string) {}\n}\n",
    ),
    ("ts/index.ts", "export * from './cart.js';\n"),
    (
        "ts/pay.tsx",
        "import { total as sum } from '.';\nimport x from 'react';\n\
         export const checkout = () => <b>{sum([1])}</b>;\n",
    ),
    ("ts/pay.test.ts", "import { checkout } from './pay';\ntest('pays', () => checkout());\n"),
    ("js/cart.js", "exports.total = function () {};\nclass Cart { add(item) {} }\n"),
    ("js/pay.js", "const cart = require('./cart');\nfunction checkout() { cart.total(); }\n"),
    ("rs/Cargo.toml", "[package]\nname = \"shop\"\n"),
    ("rs/src/lib.rs", "mod cart;\nmod pay;\n"),
    (
        "rs/src/cart.rs",
        "pub fn total() -> u32 { 1 }\npub struct Cart { size: u32 }\nimpl Cart {\n    \
         pub fn add(&self, n: u32) {}\n}\n\
         impl Clone for Cart { fn clone(&self) -> Self { todo!() } }\n",
    ),
    ("rs/src/pay.rs", "use crate::cart::{self, Cart};\nfn checkout() { assert_eq!(cart::total(), 1); }\n"),
    (
        "py/cart.py",
        "def total():\n    \"\"\"Adds up.\"\"\"\n    return 1\n\nclass Cart:\n    \
         def add(self, item):\n        pass\n",
    ),
    ("py/pay.py", "from .cart import total\n\ndef checkout(cart):\n    cart.add(total())\n"),
    ("go/go.mod", "module example.test/shop\n"),
    (
        "go/cart/cart.go",
        "package cart\n\nfunc Total() int { return 1 }\n\ntype Cart struct{ n int }\n\n\
         func (c *Cart) Add(n int) {}\n",
    ),
    ("go/pay.go", "package main\n\nimport \"example.test/shop/cart\"\n\nfunc checkout() { cart.Total() }\n"),
    (
        "cs/Cart.cs",
        "namespace Shop.Core;\npublic class Cart {\n    public static int Total() => 1;\n    \
         public void Add(int n) {}\n    public void Add(string s) {}\n}\n",
    ),
    (
        "cs/Pay.cs",
        "using Shop.Core;\nnamespace Shop.Web { class Pay { void checkout() { Cart.Total(); } } }\n",
    ),
    (
        "java/Cart.java",
        "package shop;\npublic class Cart {\n    static int total() { return 1; }\n    \
         void add(int n) {}\n}\n",
    ),
    ("java/Pay.java", "package shop;\nclass Pay { void checkout() { Cart.total(); } }\n"),
];

fn shop() -> Project {
    let project = Project::new();
    for (path, text) in SHOP {
        project.write(path, text);
    }
    project
}

#[track_caller]
fn ask(project: &Project, tool: &str, input: Value) -> Value {
    project.tool(&[], tool, input).json()
}

/// One field of each item, without `/workspace/`.
#[track_caller]
fn each(items: &Value, field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().unwrap().replace("/workspace/", "");
    items.as_array().unwrap().iter().map(text).collect()
}

fn search(project: &Project, query: &str) -> Vec<String> {
    each(&ask(project, "codebase_search", json!({ "query": query }))["hits"], "fqn")
}

#[test]
fn calls_are_followed_through_imports_in_each_language() {
    let project = shop();
    let rows = [
        ("ts/pay.tsx", "ts/cart.ts::total"),
        ("js/pay.js", "js/cart.js::total"),
        ("rs/src/pay.rs", "rs/src/cart.rs::total"),
        ("py/pay.py", "py/cart.py::total"),
        ("go/pay.go", "go/cart/cart.go::Total"),
        ("cs/Pay.cs", "cs/Cart.cs::Shop.Core.Cart.Total()"),
        ("java/Pay.java", "java/Cart.java::shop.Cart.total()"),
    ];
    for (file, callee) in rows {
        let caller = ask(&project, "symbol_detail", json!({ "fqn": format!("{file}::checkout") }));
        assert_eq!(each(&caller["top_callees"], "fqn").first().map(String::as_str), Some(callee), "{caller}");
        let callers = &ask(&project, "symbol_detail", json!({ "fqn": callee }))["top_callers"];
        assert_eq!(callers.as_array().unwrap().len(), 1, "{callee}: {callers}");
        assert_eq!((&callers[0]["fqn"], &callers[0]["by_name"]), (&caller["fqn"], &json!(false)));
    }
    let guessed = ask(&project, "impact_analysis", json!({ "target": "py/cart.py::Cart.add" }));
    assert_eq!(each(&guessed["direct_impact"], "fqn"), ["py/pay.py::checkout"]);
    assert_eq!(guessed["direct_impact"][0]["by_name"], true);
    project.tool(&[], "symbol_source", json!({ "fqn": "checkout" })).exits(2).says("5 symbols");
}

#[test]
fn outlines_name_each_member() {
    let project = shop();
    let rows: [(&str, &[&str]); 5] = [
        ("ts/cart.ts", &["total", "Cart", "Cart.add", "Cart.log"]),
        ("py/cart.py", &["total", "Cart", "Cart.add"]),
        ("go/cart/cart.go", &["Total", "Cart", "Cart.n", "Cart.Add"]),
        ("java/Cart.java", &["shop.Cart", "shop.Cart.total()", "shop.Cart.add(int)"]),
        (
            "rs/src/cart.rs",
            &["total", "Cart", "Cart.size", "impl Cart", "Cart.add", "impl Clone for Cart", "Cart.clone"],
        ),
    ];
    for (path, selectors) in rows {
        assert_eq!(
            each(&ask(&project, "node_outline", json!({ "path": path }))["members"], "selector"),
            selectors
        );
    }
    let read =
        |selector| project.tool(&[], "node_read", json!({ "path": "cs/Cart.cs", "selector": selector }));
    assert_eq!(read("Cart.Add(string)").json()["text"], "public void Add(string s) {}");
    assert_eq!(read("@ts:0/class_declaration/declaration_list/1").json()["start_line"], 4);
    read("Cart.Add").exits(2).says("ambiguous").says("Shop.Core.Cart.Add(int)");
    let cart = ask(&project, "symbol_detail", json!({ "fqn": "rs/src/cart.rs::Cart" }));
    assert_eq!(each(&cart["members"], "name"), ["size", "add", "clone"]);
    assert_eq!(cart["implements"], json!(["Clone"]));
    let cart = ask(&project, "symbol_detail", json!({ "fqn": "ts/cart.ts::Cart" }));
    assert_eq!((&cart["extends"], &cart["implements"]), (&json!(["Base"]), &json!(["Sized"])));
}

#[test]
fn the_graph_tools_agree_on_one_project() {
    let project = shop();
    project.write("guide.md", "# Guide\n\n## Sums\n\nSee `Cart.log()`, `gone` and [this](ts/pay.tsx).\n");
    let paths = ask(&project, "flow_trace", json!({ "from": "ts/pay.test.ts", "to": "ts/cart.ts::total" }));
    assert_eq!(paths["paths"][0]["length"], 2, "{paths}");
    let graph = ask(&project, "dependency_graph", json!({ "root_fqn": "ts", "include_external": true }));
    assert_eq!(each(&graph["edges"], "to"), ["ts/cart.ts", "ts/pay.tsx", "ts/index.ts", "react"]);
    contains(&graph["mermaid_flowchart"], "n1 --> n0");
    let near = ask(&project, "sub_graph", json!({ "seeds": ["ts/cart.ts::Cart.add"] }));
    assert_eq!(each(&near["edges"], "to"), ["ts/cart.ts::Cart.log"]);
    let report = ask(&project, "complexity_report", json!({ "top_n": 1 }));
    assert_eq!(
        report["top"],
        json!([{ "fqn": "/workspace/ts/cart.ts::total", "metric": "cyclomatic", "value": 4 }])
    );
    let package = ask(&project, "package_summary", json!({ "fqn": "shop" }));
    assert_eq!(each(&package["public_exports"], "name"), ["total", "Cart"]);
    let loops = ask(&project, "statement_query", json!({ "kinds": ["for"], "semantic_query": "prices" }));
    let input =
        json!({ "fqn": loops["hits"][0]["parent_fqn"], "statement_id": loops["hits"][0]["statement_id"] });
    assert_eq!(ask(&project, "symbol_source", input)["start_line"], 4);
    let sections = ask(&project, "documented_in", json!({ "fqn": "Cart.log" }));
    assert_eq!(each(&sections["sections"], "fqn"), ["guide.md::Guide/Sums"]);
    let named = ask(&project, "documents_of", json!({ "path": "guide.md" }));
    assert_eq!(each(&named["symbols"], "fqn"), ["ts/pay.tsx", "ts/cart.ts::Cart.log"]);
    assert_eq!(named["unresolved"], json!(["gone"]));
    let overlap =
        |b| ask(&project, "batch_anchors", json!({ "action": "overlap", "a": ["ts/pay.tsx"], "b": [b] }));
    assert_eq!(overlap("ts/cart.ts")["shared"], json!(["/workspace/ts/cart.ts::total"]));
    assert_eq!(overlap("py/cart.py")["disjoint"], true);
    project
        .write("io.py", "def one(i):\n    db.get(i)\n\ndef many(ids):\n    for i in ids:\n        one(i)\n");
    let in_loop = |fqn| ask(&project, "access_cost", json!({ "fqns": [fqn] }))["calls"][0]["in_loop"].clone();
    assert_eq!((in_loop("one"), in_loop("many")), (json!(false), json!(true)));
}

#[test]
fn affected_tests_follow_the_changes() {
    let project = shop();
    project.commit_all();
    assert_eq!(ask(&project, "affected_tests", json!({}))["test_files"], json!([]));
    project.write("ts/cart.ts", format!("{}// more\n", project.read("ts/cart.ts")));
    let tests = ask(&project, "affected_tests", json!({ "base": "HEAD" }));
    assert_eq!((&tests["test_files"], &tests["all"]), (&json!(["/workspace/ts/pay.test.ts"]), &json!(false)));
    assert_eq!(ask(&project, "affected_tests", json!({ "changed_files": ["rs/Cargo.toml"] }))["all"], true);
}

#[test]
fn search_reads_words_and_follows_changes() {
    let project = shop();
    assert_eq!(search(&project, "summing a basket's price")[0], "ts/cart.ts::total");
    for query in ["\"", "a AND (", "name:* NEAR/2 -x", ""] {
        search(&project, query);
    }
    project.write("new.py", "def parse_http_request(): pass\n");
    assert_eq!(ask(&project, "index_status", json!({}))["dirty_paths"], json!(["/workspace/new.py"]));
    let found = ask(&project, "codebase_search", json!({ "query": "parseHTTPRequest" }));
    assert_eq!(
        (&found["hits"][0]["name"], &found["refreshed_files"]),
        (&json!("parse_http_request"), &json!(1))
    );
    fs::remove_file(project.path("new.py")).unwrap();
    assert!(search(&project, "parseHTTPRequest").is_empty());
    project.command(
        "go",
        "await tools.codebaseSearch({ query: 'x' });
         await tools.fileWrite({ path: 'z.go', content: 'package z\\nfunc Zebra() {}' });
         return ctx.continue((await tools.symbolSource({ fqn: 'Zebra' })).source);",
    );
    project.print("/go").prints("func Zebra() {}");
}

#[test]
fn bad_files_are_counted_and_a_damaged_index_is_rebuilt() {
    let project = Project::new();
    project
        .write("broken.ts", "function early() {}\nclass {{{ (\n")
        .write("bom.cs", "\u{feff}class Marked {}\r\n")
        .write("latin.py", b"# caf\xe9\ndef latin(): pass\n")
        .write("deep.js", format!("function deep() {{ {}{} }}", "[\n".repeat(20_000), "]\n".repeat(20_000)))
        .write("binary.js", b"function b() {}\0")
        .write("bundle.js", "function m(){};".repeat(500))
        .write("huge.go", "// x\n".repeat(500_000))
        .write(".gitignore", "out/\n")
        .write("out/a.ts", "function ignored() {}");
    let index = ask(&project, "index_codebase", json!({}));
    let stats = json!({ "skipped": 3, "binary": 1, "minified": 1, "too_large": 1, "unreadable": 0 });
    assert_eq!((&index["file_count"], &index["filter_stats"]), (&json!(4), &stats));
    contains(&index["errors"], "broken.ts:2");
    let database = project.database().with_file_name("code.db");
    let damages: [fn(&std::path::Path); 3] = [
        |path| fs::write(path, "not a database, at all".repeat(99)).unwrap(),
        |path| {
            rusqlite::Connection::open(path).unwrap().execute_batch("UPDATE files SET facts = x'01'").unwrap()
        },
        |path| {
            rusqlite::Connection::open(path).unwrap().execute_batch("ALTER TABLE files DROP facts").unwrap()
        },
    ];
    for damage in damages {
        damage(&database);
        assert_eq!(search(&project, "early"), ["broken.ts::early"]);
        assert_eq!(ask(&project, "index_codebase", json!({}))["filter_stats"], stats);
    }
    assert_eq!(search(&project, "Marked"), ["bom.cs::Marked"]);
    assert_eq!(ask(&project, "structural_search", json!({ "pattern": "[$A]" }))["files_skipped"], 3);
    assert!(search(&project, "ignored").is_empty());
    ask(&project, "index_codebase", json!({ "respect_gitignore": false }));
    assert_eq!(search(&project, "ignored"), ["out/a.ts::ignored"]);
}

#[test]
fn a_denied_file_is_in_no_result_though_it_was_indexed() {
    let project = Project::new();
    project.write("open.ts", "export function shared() {}\n").write(
        "vault/keys.test.ts",
        "import { shared } from '../open';\nexport function hunter2() { if (1) shared(); }\n{{{",
    );
    project.write("vault/more.ts", "export const pin = 1;");
    let calls = json!([
        ["codebaseMap", { "digest_tokens": 500 }],
        ["codebaseMap", { "level": "symbol" }],
        ["codebaseSearch", { "query": "hunter" }],
        ["symbolDetail", { "fqn": "shared" }],
        ["symbolSource", { "fqn": "hunter" }],
        ["impactAnalysis", { "target": "shared" }],
        ["flowTrace", { "to": "shared" }],
        ["dependencyGraph", {}],
        ["subGraph", { "seeds": ["shared"] }],
        ["complexityReport", {}],
        ["statementQuery", {}],
        ["packageSummary", {}],
        ["affectedTests", { "changed_files": ["open.ts"] }],
        ["structuralSearch", { "pattern": "shared()" }],
        ["incrementalReindex", {}],
    ]);
    let command = |name: &str, permissions: Value| {
        let source = format!(
            "defineCommand({{ name: '{name}', description: 'x', {} async handler(_, ctx) {{
               for (const [tool, input] of {calls})
                 ctx.writeLine(await tools[tool](input).then(JSON.stringify, String));
             }} }});",
            if permissions.is_null() { String::new() } else { format!("permissions: {permissions},") }
        );
        project.write(&format!("~/commands/{name}.cmd.ts"), source);
    };
    command("all", Value::Null);
    command("narrowed", json!(["deny file_read(vault/**)"]));
    let tells = |ran: Ran| {
        ran.ok().out.lines().filter(|line| line.contains("vault") || line.contains("hunter2")).count()
    };
    assert_eq!(tells(project.print("/all")), calls.as_array().unwrap().len());
    let narrowed = project.print("/narrowed");
    narrowed.says("open.ts::shared");
    assert_eq!(tells(narrowed), 0);
    let denied = project.ork(&["--deny", "file_read(vault/**)", "-p", "/all"]);
    denied.says("open.ts::shared");
    assert_eq!(tells(denied), 0);
    assert_eq!(search(&project, "hunter2").len(), 1);
}

#[test]
fn a_node_is_replaced_only_as_it_was_read() {
    let project = Project::new();
    project.write("a.py", "\u{feff}class A:\r\n    def f(self):\r\n        return 1\r\n");
    let read = || ask(&project, "node_read", json!({ "path": "a.py", "selector": "A.f" }))["sha256"].clone();
    let replace = |hash: &Value, text: &str| {
        let input = json!({ "path": "a.py", "selector": "f", "expected_hash": hash, "text": text });
        project.tool(&[], "node_replace", input)
    };
    let first = read();
    replace(&first, "def f(:").exits(2).says("syntax error");
    assert_eq!(replace(&first, "def f(self):\n    return 2\n").json()["new_hash"], read());
    replace(&first, "def f(self): pass").exits(2).says("expected_hash");
    assert_eq!(project.read("a.py"), "\u{feff}class A:\r\n    def f(self):\r\n        return 2\r\n");
}

#[test]
fn line_ends_and_a_byte_order_mark_change_no_symbol_and_no_edit() {
    const SCRIPT: &str = r#"
        const seen = [];
        for (const { fqn } of (await tools.codebaseMap({ level: "symbol", max_entries: 999 })).entries) {
          const { source, virtual_file_path: path, start_line, end_line } = await tools.symbolSource({ fqn });
          const read = await tools.fileRead({ path, offset: start_line, limit: end_line - start_line + 1 });
          if (!read.content.includes(source)) throw new Error(`${fqn} is not at line ${start_line}`);
          seen.push([fqn, source.split(/\r\n?|\n/)]);
        }
        for (const hit of (await tools.codebaseSearch({ query: "total" })).hits) seen.push([hit.signature, hit.summary_short]);
        for (const { path, line, text } of (await tools.structuralSearch({ pattern: "total()", language: "python" })).matches) {
          seen.push((await tools.fileRead({ path, offset: line, limit: 1 })).content.includes(text));
        }
        await tools.nodeEnsure({ path: "py/pay.py", op: "ensure_import", module: "os" });
        await tools.nodeInsert({ path: "py/cart.py", selector: "Cart", position: "inside", text: "def b(self):\n    pass" });
        await tools.nodeInsert({ path: "ts/cart.ts", selector: "Cart", position: "inside", text: "b() {}" });
        const add = { path: "java/Cart.java", selector: "add" };
        await tools.nodeReplace({ ...add, expected_hash: (await tools.nodeRead(add)).sha256, text: "" });
        await tools.nodeEnsure({ path: "a.md", op: "insert_under_heading", selector: "One", text: "- b" });
        await tools.nodeEnsure({ path: "a.md", op: "replace_mermaid", text: "pie" });
        await tools.structuralRewrite({ pattern: "return 1", fix: "return (\n2)", paths: ["py"], dry_run: false });
        export default seen;"#;
    let more = [
        ("a.md", "# One\n\n- a\n\n## Two\n\n```mermaid\ngraph\n```\n"),
        ("rs/src/noted.rs", "// A note.\n\n/// The total of all.\nfn all() {}\n"),
    ];
    let outcome = |mark: &str, end: &str| {
        let project = Project::new();
        let saved = |text: &str| format!("{mark}{}", text.replace('\n', end));
        let files = || SHOP.iter().chain(&more);
        for (path, text) in files() {
            project.write(path, saved(text));
        }
        project.write("~/x.ork.ts", SCRIPT);
        let ran =
            project.ork(&["run", project.path("~/x.ork.ts").to_str().unwrap(), "--mode", "acceptEdits"]);
        (ran.json()["result"].take(), files().map(|(path, _)| project.read(path)).collect::<Vec<_>>())
    };
    let (symbols, edited) = outcome("", "\n");
    assert!(symbols.as_array().unwrap().len() > 30);
    for (mark, end) in [("", "\r"), ("\u{feff}", "\r\n")] {
        let edited = edited.iter().map(|text| format!("{mark}{}", text.replace('\n', end))).collect();
        assert_eq!(outcome(mark, end), (symbols.clone(), edited), "{end:?}");
    }
}

#[test]
fn ensuring_twice_edits_once() {
    let project = Project::new();
    let import = |module, name| json!({ "op": "ensure_import", "module": module, "name": name });
    let member = |text| json!({ "op": "ensure_member", "selector": "A", "text": text });
    let rows = [
        (
            "a.ts",
            "import a from 'a';\nf();\n",
            import("b", "c"),
            "import a from 'a';\nimport { c } from \"b\";\nf();\n",
        ),
        (
            "a.py",
            "\"\"\"Doc.\"\"\"\nx = 1\n",
            import("os", "sep"),
            "\"\"\"Doc.\"\"\"\n\nfrom os import sep\nx = 1\n",
        ),
        ("a.rs", "fn f() {}\n", import("std", "fmt"), "use std::fmt;\n\nfn f() {}\n"),
        (
            "a.go",
            "package a\nimport (\n\t\"a\"\n)\n",
            import("b", ""),
            "package a\nimport (\n\t\"a\"\n\t\"b\"\n)\n",
        ),
        ("a.java", "package a;\n", import("b", "C"), "package a;\n\nimport b.C;\n"),
        ("a.cs", "using A;\n", json!({ "op": "ensure_using", "name": "B.C" }), "using A;\nusing B.C;\n"),
        ("b.cs", "class A {}\n", member("int x;"), "class A {\n    int x;\n}\n"),
        ("b.rs", "struct A {\n  a: u8\n}\n", member("b: u8,"), "struct A {\n  a: u8,\n  b: u8,\n}\n"),
        (
            "b.py",
            "class A:\n  x = 1\n",
            member("def f(s):\n  pass"),
            "class A:\n  x = 1\n\n  def f(s):\n    pass\n",
        ),
        ("a.md", "# A\n", json!({ "op": "ensure_section", "name": "B", "text": "b" }), "# A\n\n## B\n\nb\n"),
        (
            "b.md",
            "# A\n- a\n## B\n",
            json!({ "op": "insert_under_heading", "selector": "A", "text": "- b" }),
            "# A\n- a\n- b\n## B\n",
        ),
        (
            "c.md",
            "```mermaid\na\n```\n",
            json!({ "op": "replace_mermaid", "text": "b" }),
            "```mermaid\nb\n```\n",
        ),
    ];
    for (path, before, mut input, after) in rows {
        project.write(path, before);
        input["path"] = path.into();
        for applied in [true, false] {
            assert_eq!(ask(&project, "node_ensure", input.clone())["applied"], applied, "{path}");
            assert_eq!(project.read(path), after);
        }
    }
}

#[test]
fn a_batch_is_made_whole_or_not_at_all() {
    let project = Project::new();
    project.write("a.ts", "// About f.\nfunction f() {}\n").write("b.py", "def g():\n    pass\n");
    let batch = |flags: &[&str], text: &str, validate: &str| {
        let operations = json!([
            { "kind": "insert", "path": "b.py", "selector": "g", "position": "inside", "text": text },
            { "kind": "insert", "path": "b.py", "selector": "g", "position": "after", "text": text },
        ]);
        project.tool(flags, "edit_batch", json!({ "operations": operations, "validate": validate }))
    };
    // It parses, but the build is not allowed to run.
    batch(&["--deny", "shell_command"], "x = 1", "build").exits(2).says("taken back");
    let insert = |path, selector| {
        let position = "before";
        json!({ "kind": "insert", "path": path, "selector": selector, "position": position, "text": "e()" })
    };
    let both = |selector| json!({ "operations": [insert("a.ts", "f"), insert("b.py", selector)] });
    project.tool(&[], "edit_batch", both("nothing")).exits(2).says("operation 2");
    project.tool(&["--deny", "edit_file(b.py)"], "edit_batch", both("g")).exits(2).says("deny");
    assert_eq!(
        project.read("a.ts") + &project.read("b.py"),
        "// About f.\nfunction f() {}\ndef g():\n    pass\n"
    );
    ask(&project, "edit_batch", both("g"));
    assert_eq!(project.read("a.ts"), "e()\n// About f.\nfunction f() {}\n");
}

#[test]
fn patterns_match_and_rewrite_by_syntax() {
    let project = shop();
    let found = ask(&project, "structural_search", json!({ "pattern": "$ON.Total($$$ARGS)" }));
    assert_eq!(
        each(&found["matches"], "enclosing_symbol"),
        ["cs/Pay.cs::Shop.Web.Pay.checkout()", "go/pay.go::checkout"]
    );
    assert_eq!(found["matches"][1]["captures"]["ON"], "cart");
    project.write(
        "rule.yml",
        "id: r\nlanguage: python\nrule:\n  kind: call\n  inside:\n    kind: argument_list\n",
    );
    assert_eq!(
        each(&ask(&project, "structural_search", json!({ "rule_file": "rule.yml" }))["matches"], "text"),
        ["total()"]
    );
    project.write("w/a.js", "log(1,\n 2);\n").write("w/b.js", "log(3);\n");
    let rewrite = |fix: &str, dry_run: Value| {
        let input = json!({ "pattern": "log($$$A)", "fix": fix, "paths": ["w"], "dry_run": dry_run });
        project.tool(&["--deny", "edit_file(w/b.js)"], "structural_rewrite", input).json()
    };
    contains(&rewrite("say($$$A)", Value::Null)["files"][0]["diff"], "+say(1,");
    contains(&rewrite("say(((", json!(false))["files"][0]["refused_reason"], "syntax error");
    assert_eq!(project.read("w/a.js"), "log(1,\n 2);\n");
    contains(&rewrite("say($$$A)", json!(false))["files"][1]["refused_reason"], "deny");
    assert_eq!(project.read("w/a.js") + &project.read("w/b.js"), "say(1,\n 2);\nlog(3);\n");
}

#[test]
fn a_models_rewrite_is_gated_and_can_be_undone() {
    let input = json!({ "pattern": "a()", "fix": "b()", "dry_run": false });
    let model = Server::with(
        move |_, n| if n % 2 == 0 { call("structural_rewrite", input.clone()) } else { text("ok") },
    );
    let project = Project::with_model(&model);
    project.write("a.js", "a();\n").command(
        "go",
        "await ctx.llm.act('x', { tools: ['structural_rewrite'], session: true });
         ctx.writeLine((await tools.fileRead({ path: 'a.js' })).content);",
    );
    project.ork(&["--mode", "dontAsk", "-p", "/go"]).says("a();");
    project.piped(&["--mode", "acceptEdits"], "/go\n/undo --yes\n").says("b();");
    assert_eq!(project.read("a.js"), "a();\n");
}

#[test]
fn the_assistant_gets_a_map_but_never_waits_for_an_index() {
    let model = Server::with(|_, _| text("Layered."));
    let project = Project::with_model(&model);
    for number in 0..400 {
        project.write(&format!("src/part{number}.ts"), format!("export function h{number}() {{ core(); }}"));
    }
    project.write("src/z.ts", "export function core() {}");
    let prompt = || {
        project.print("hello").ok();
        model.last().body.to_string()
    };
    let before = prompt();
    assert!(!before.contains("z.ts") && !project.database().with_file_name("code.db").exists());
    project.print("/analyze --raw").ok().says("Files: 401").says("flowchart").hides("Layered.");
    let after = prompt();
    contains(&after, "src/z.ts: core");
    assert!(after.len() - before.len() < 3500);
    project.print("/analyze --rebuild --parallel 2").ok().says("Layered.");
}

#[test]
fn a_member_with_a_common_name_keeps_each_kind_of_caller() {
    let project = Project::new();
    for number in 0..40 {
        project
            .write(&format!("far/t{number}.ts"), format!("export class T{number} {{ static make() {{}} }}"));
    }
    let files = [
        ("lib/cart.ts", "export class ShopCart { static make() {} static own() { this.make(); } }"),
        ("lib/beside.ts", "function beside(x) { x.make(); }"),
        ("mid/index.ts", "export { ShopCart as Basket } from '../lib/cart';"),
        ("app/renamed.ts", "import { Basket as B } from '../mid';\nfunction renamed() { B.make(); }"),
        ("app/importer.ts", "import '../lib/cart';\nfunction importer(x) { x.make(); }"),
        ("app/named.ts", "function named(shop_cart) { shop_cart.make(); }"),
        ("app/other.ts", "function other(x) { x.make(); }"),
    ];
    for (path, text) in files {
        project.write(path, text);
    }
    let impact = ask(&project, "impact_analysis", json!({ "target": "ShopCart.make" }));
    let mut callers = each(&impact["direct_impact"], "name");
    callers.sort();
    assert_eq!(callers, ["beside", "importer", "named", "own", "renamed"]);
}

#[test]
fn the_index_can_be_turned_off() {
    let project = shop().env("ORKEON_RaggableTree__Enabled", "false");
    project.tool(&[], "codebase_search", json!({ "query": "total" })).exits(2).says("RaggableTree:Enabled");
    project.tool(&[], "codebase_map", json!({ "digest_tokens": 500 })).ok().hides("cart");
    project.tool(&[], "node_outline", json!({ "path": "ts/cart.ts" })).ok().says("total");
    assert!(!project.database().with_file_name("code.db").exists());
}
