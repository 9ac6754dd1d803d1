//! Seeded fuzzing of what reads scripts and their arguments. The oracles are round trips, a YAML
//! parser, bash and the engine.

use ork::scripts::args::{self, ArgSchema};
use ork::scripts::markdown::Arguments;
use ork_runtime::front_matter::Document;
use ork_runtime::syntax;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::*;

/// `ORK_FUZZ=50` tries fifty times as many cases.
fn config(cases: u32) -> Config {
    let times = std::env::var("ORK_FUZZ").map_or(1, |times| times.parse().unwrap());
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases * times) }
}

/// For an oracle that judges all cases in one process.
fn samples<S: Strategy>(cases: u32, strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::new(config(cases));
    (0..runner.config().cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

const WORD: &str = r#"[aé😀 \t\n'"\\=$`;*#(){}&|~-]{0,6}"#;

fn typed(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
}

fn schema() -> ArgSchema {
    let kinds = [("first", "string"), ("count", "number"), ("dryRun", "boolean"), ("rest", "string[]")];
    serde_json::from_value(kinds.into_iter().map(|(name, kind)| (name, json!({ "type": kind }))).collect())
        .unwrap()
}

/// A field's lines, as people and programs write them.
fn yaml_field(key: &'static str) -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        "[a-cé]([a-cé ,.'\"()*=/-]{0,6}[a-c)])?",
        r##"[aé😀 '"\\#:,\[-]{0,6}"##.prop_map(|text| json!(text).to_string()),
        r##"[aé '"\\#:,\[-]{0,6}"##.prop_map(|text| format!("'{}'", text.replace('\'', "''"))),
    ];
    let comment = || select(&["", "  ", " # it's: \"so\""][..]);
    let value = prop_oneof![
        (scalar.clone(), comment()).prop_map(|(text, comment)| format!(" {text}{comment}")),
        scalar.clone().prop_map(|text| format!("\n  {text}")),
        (comment(), select(&["", "  "][..]), vec((scalar, comment()), 1..4)).prop_map(
            |(top, indent, items)| {
                let items = items
                    .iter()
                    .map(|(text, comment)| format!("\n{indent}- {text}{comment}\n{indent}# - no"));
                top.to_owned() + &items.collect::<String>()
            }
        ),
        vec("[a ,=)(\\]]{0,5}a", 1..3).prop_map(|items| format!(" {}", json!(items))),
        (select(&[">", ">-", "|", "|+"][..]), comment(), vec("[a#'-]( [a#:]){0,2}", 1..3))
            .prop_map(|(mark, comment, lines)| format!(" {mark}{comment}\n  {}", lines.join("\n  "))),
    ];
    (select(&["", "\"", "'"][..]), value)
        .prop_map(move |(quote, value)| format!("{quote}{key}{quote}:{value}"))
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn quoted_words_come_back(words in vec(WORD, 0..5), gap in "[ \t]{1,2}") {
        let line = words.iter().map(|word| typed(word)).collect::<Vec<_>>().join(&gap);
        prop_assert_eq!(args::raw(&line), json!({ "raw": words }));
    }

    #[test]
    fn arguments_come_back_in_any_order(
        first in WORD, count in -1e9..1e9f64, dry: bool, rest in vec(WORD, 1..3),
        joint in select(&[" ", "="][..]), order in Just([0, 1, 2, 3]).prop_shuffle(),
    ) {
        let list = rest.iter().map(|word| typed(word)).collect::<Vec<_>>().join(" ");
        let flag = if dry { "--dry-run" } else { "--DRYRUN=no" };
        let options = [format!("--First{joint}{}", typed(&first)), format!("--count{joint}{count}"), flag.into(), format!("--rest{joint}{list}")];
        let expected = Ok(json!({ "first": first, "count": count, "dryRun": dry, "rest": rest }));
        prop_assert_eq!(&schema().parse(&order.map(|at| options[at].as_str()).join(" ")), &expected);
        prop_assert_eq!(&schema().parse(&format!("{flag} {} {count} {list}", typed(&first))), &expected);
    }

    #[test]
    fn no_letter_of_a_line_is_lost(line in r#"[abé '"\\=-]{0,16}"#) {
        let letters = |text: &str| text.replace([' ', '\'', '"', '\\'], "");
        let words: String = args::split(&line).into_iter().map(|word| word.text).collect();
        prop_assert_eq!(letters(&words), letters(&line));
    }

    #[test]
    fn front_matter_agrees_with_yaml(
        fields in (yaml_field("name"), yaml_field("permissions")), indent in " {0,2}",
        start in select(&["", "\u{feff}", "\n"][..]), end in select(&["---", "--- ", "..."][..]), line_end in "\r?\n",
    ) {
        let head = format!("{}\n\n# a: comment\n{}", fields.0, fields.1);
        let expected: Value = serde_saphyr::from_str(&head).unwrap();
        let head = format!("\n{head}").replace('\n', &format!("\n{indent}"));
        let document = Document::parse(&format!("{start}---{head}\n{end}\nBody\n---\n").replace('\n', &line_end));
        prop_assert_eq!((document.fields.len(), document.body.as_str()), (2, "Body\n---"));
        for (key, field) in &document.fields {
            match &expected[key] {
                Value::String(text) => prop_assert_eq!(field.text.trim(), text.trim().replace('\n', " ")),
                Value::Array(items) => {
                    let items: Vec<_> = items.iter().filter(|item| *item != "").collect();
                    prop_assert_eq!(json!(field.items), json!(items));
                }
                other => panic!("{other}"),
            }
        }
    }

    #[test]
    fn any_front_matter_leaves_the_body_whole(head in r#"[aé\u{a0} \n:#'"\[\]>|-]{0,20}"#) {
        prop_assume!(!head.contains("---"));
        prop_assert_eq!(Document::parse(&format!("---\n{head}\n---\nBody")).body, "Body");
    }

    #[test]
    fn an_argument_is_put_in_once(word in r"(\$1|\$ARGUMENTS|\{\{ARGS\}\}|a|\$\{0\}){1,3}") {
        let filled = Arguments::new(&word).in_text("$1|{{ ARG1 }}|$ARGUMENTS|{{ARG2}}|$2|$1.50|$10");
        prop_assert_eq!(filled, format!("{word}|{word}|{word}||$2|$1.50|$10"));
    }
}

/// Each template has a twin in which bash itself is given the arguments.
#[test]
fn an_argument_stays_text_in_a_shell_insert() {
    let twins = |pairs: &'static [(&str, &str)]| {
        select(pairs).prop_map(|(ours, its)| (ours.to_owned(), its.to_owned()))
    };
    let word = twins(&[
        ("$1", r#""$1""#),
        ("$x$2", r#"$x"$2""#),
        ("$ARGUMENTS", r#""$@""#),
        (r#""a $1""#, r#""a $1""#),
        (r#""$ARGUMENTS""#, r#""$*""#),
        ("'({{ARG2}}'", r#"'('"$2""#),
        (r"\$1", r"\$1"),
        (r#""\$1'""#, r#""\$1'""#),
        (r#"\"$2"#, r#"\""$2""#),
        (r"$'\''", r"$'\''"),
        ("${x:-a}$((1+(2)))", "${x:-a}$((1+(2)))"),
        ("a#b", "a#b"),
    ]);
    let line = |words: Vec<(String, String)>| {
        let (ours, its): (Vec<_>, Vec<_>) = words.into_iter().unzip();
        [ours, its].map(|words| format!("printf '<%s>' {}", words.join(" ")))
    };
    let nested = word.prop_recursive(2, 6, 2, move |inner| {
        vec(inner, 1..3).prop_map(move |words| line(words).map(|line| format!("\"$({line})\"")).into())
    });
    let project = Project::new();
    for (words, [first, second]) in samples(60, (vec(nested, 1..4), [WORD, WORD])) {
        let [ours, its] = line(words);
        let command =
            Arguments::new(&format!("{} {}", typed(&first), typed(&second))).in_command(&ours).unwrap();
        let script = format!("({command}); printf '\\0'; {its}");
        let ran =
            Ran::from(project.program("bash", &["-c", &script, "bash", &first, &second]).output().unwrap());
        let (got, wanted) = ran.ok().out.split_once('\0').unwrap();
        assert_eq!(got, wanted, "{ours} became {command}");
    }
    for template in ["echo $(( $1 + 1 ))", "echo ${x:-$1}", "echo $'$1'", "true # $1", "echo ${{ARG1}}"] {
        assert!(Arguments::new("7").in_command(template).unwrap().contains('7'));
        contains(Arguments::new("a;b").in_command(template).unwrap_err(), "cannot be quoted");
    }
}

/// The value of each piece of JavaScript, as a classic script's.
fn evaluated(programs: &[String]) -> Vec<Value> {
    let project = Project::new();
    project.write("inputs.json", json!(programs).to_string());
    project.write("all.ork.ts", "inputs.map((program) => (0, eval)(program) ?? null)");
    let mut ran = project.ork(&["run", "all.ork.ts", "--inputs-file", "inputs.json"]).json();
    serde_json::from_value(ran["result"].take()).unwrap()
}

#[test]
fn a_scan_agrees_with_running_the_file() {
    let plain = r#"1;-0;- -2.5;0x10;1e16;9007199254740991;1e999;true;null;"é\n";'\u{1F600}';`a\`b`;("a" + 'b');"\ud83d" + "\ude00";1 + 2;-"3";undefined;void 0;/a/"#;
    let leaf = select(plain.split(';').map(String::from).chain(["`a\r\nb`".into()]).collect::<Vec<_>>());
    let object = |value: BoxedStrategy<String>| {
        let key = select(&["a", "'b'", "\"1\"", "__proto__", "a", "c", "d", "handler"][..]);
        vec((key, value).prop_map(|(key, value)| format!("{key}: {value},")), 0..3)
            .prop_map(|fields| fields.concat())
    };
    let value = leaf.prop_recursive(2, 6, 2, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(","))),
            object(inner).prop_map(|fields| format!("{{{fields}}}")),
        ]
    });
    let function = select(
        &[
            "",
            "completed() {}",
            "completed: () => 1",
            "completed: undefined",
            "completed: 0 ? Date : undefined",
            "completed: null && Date",
        ][..],
    );
    let definer = select(
        &["defineTool", "defineTool", "globalThis.defineTool", "globalThis['defineTool']", "0 && defineTool"]
            [..],
    );
    let fields = object(value.boxed()).prop_map(|fields| fields.replace("handler", "e"));
    let call = (definer, fields, function)
        .prop_map(|(definer, fields, function)| format!("{definer}({{{fields}{function}}});"));
    let scanned =
        samples(1500, call).into_iter().map(|source| (syntax::scan("a.ts", &source).unwrap(), source));
    let literal: Vec<_> = scanned.filter(|(scan, _)| !scan.computes).collect();
    assert!(literal.len() > 100);
    let watch = "var all = []; globalThis.defineTool = (fields) => all.push(fields);";
    let show = r"JSON.stringify(all, (_, part) => typeof part == 'function' || part)";
    let programs: Vec<_> = literal.iter().map(|(_, source)| format!("{watch} {source} {show}")).collect();
    for ((scan, source), ran) in literal.iter().zip(evaluated(&programs)) {
        let found: Vec<_> = scan.definitions.iter().map(|each| &each.fields).collect();
        assert_eq!(
            json!(found).to_string().replace("1e+16", "1e16").replace("1e16", "10000000000000000"),
            ran,
            "{source}"
        );
    }
}

#[test]
fn a_file_has_the_value_that_a_classic_script_has() {
    let expression = select(
        &[
            r#"1;"#,
            r#""a";"#,
            r"/\é/.test('é');",
            "/é😀/.source;",
            r"String.raw`é\n`;",
            "({ a: 1 });",
            "1, 2;",
            "(function () {}).name;",
            "(class {}).name;",
        ][..],
    );
    let statement = expression.prop_map(String::from).prop_recursive(3, 12, 2, |inner| {
        let shapes = select(
            &[
                "{ A B ; function f() {} }",
                "{ B class K {} }",
                "if (1) { A } else { B }",
                "if (0) { A } else { B }",
                "try { A } finally { B }",
                "try { A throw 1; } catch { B }",
                "switch (2) { case 1: A break; case 2: B break; default: 3; }",
                "switch (1) { case 1: A default: B }",
            ][..],
        );
        (shapes, inner.clone(), inner).prop_map(|(shape, first, second)| {
            shape.replace('B', "@").replace('A', &first).replace('@', &second)
        })
    });
    let sources = samples(150, statement);
    let transformed = sources.iter().map(|source| {
        let code = syntax::transpile("a.ts", source, true).unwrap().code.replace("export const", "const");
        format!("(() => {{ {code}; return __orkEntry().completion; }})()")
    });
    let values = evaluated(&transformed.chain(sources.clone()).collect::<Vec<_>>());
    for (at, source) in sources.iter().enumerate() {
        assert_eq!(values[at], values[sources.len() + at], "{source}");
    }
}
