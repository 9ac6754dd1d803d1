//! `ork eval`, and `/benchmark`.

use crate::support::*;

const CREW: &str = "const agent = agentBuilder().name('solo').role('r').goal('g').body(async (_, ctx) => {
        if (inputs.fails) throw new Error('it broke');
        let answer;
        for (let n = 0; n < (inputs.calls ?? 1); n++) answer = await ctx.llm.complete(inputs.ask ?? 'hi');
        return answer;
    }).build();
    export default await crewBuilder().withAgent(agent).build().runAgent(agent);";

fn with_suite(model: &Server, fields: &str) -> Project {
    let project = Project::with_model(model);
    let prices = json!({ "mock": { "Input": 1000, "Output": 2000 } });
    project.settings(json!({ "Llm": { "Prices": prices, "Profiles": { "small": { "Model": "tiny" } } } }));
    suite(project.write("crew.ork.ts", CREW), fields);
    project
}

fn suite(project: &Project, fields: &str) {
    project.write("a.eval.ts", format!("export default defineSuite({{ {fields} }});"));
}

fn eval(project: &Project, flags: &[&str]) -> Ran {
    project.ork(&[&["eval", "a.eval.ts"], flags].concat())
}

/// Answers with the name of the model that was asked.
fn naming_model() -> Server {
    Server::with(|seen, _| text(seen.body["model"].as_str().unwrap()))
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn cases_run_on_each_profile_and_are_added_up() {
    let model = naming_model();
    let project = with_suite(
        &model,
        "runs: 2, profiles: ['default', 'small'], cases: [
            { name: 'one', inputs: {}, check: ({ output }) => expect(output).toBe('mock') },
            { name: 'three', inputs: { calls: 3 },
                check: async ({ result, tokens, inputs }) => !!result && tokens === 15 * inputs.calls },
        ]",
    );
    let report = eval(&project, &["--json"]).json();
    assert_eq!(column(&report["cases"], "/passRate"), json!([1, 0, 1, 1]));
    assert_eq!(column(&report["cases"], "/tokens/mean"), json!([15, 15, 45, 45]));
    assert_eq!(column(&report["totals"], "/passRate"), json!([1, 0.5]));
    let [priced, unpriced] = [0, 1].map(|place| &report["totals"][place]);
    assert_eq!(priced["tokens"], json!({ "mean": 30, "deviation": 300f64.sqrt(), "median": 30 }));
    assert!((priced["cost"]["mean"].as_f64().unwrap() - 0.04).abs() < 1e-9 && unpriced["cost"].is_null());
    assert!(priced["seconds"]["mean"].is_number());
    let table = eval(&project, &["-n", "1", "--profile", "small", "-t", "one"]);
    table
        .ok()
        .says("15 ± 0")
        .hides("three")
        .says(r#"FAIL  one on small, 1 run: expected "tiny" to be "mock""#);
    assert_eq!(model.seen().len(), 17);
}

#[test]
fn a_judge_sees_the_output_as_data_and_is_not_counted() {
    let model = Server::with(|seen, _| match serde_json::from_str::<Value>(&seen.last()) {
        Ok(asked) if asked["statement"] == "mumble" => text("Well."),
        Ok(asked) => {
            text(&json!({ "pass": asked["statement"] == asked["output"], "reason": "I looked" }).to_string())
        }
        Err(_) => text("kind"),
    });
    let project = with_suite(
        &model,
        "runs: 1, judgeProfile: 'small', judge: 'kind', cases: [
            { name: 'a', inputs: {} }, { name: 'b', inputs: {}, judge: ['kind', 'brief'] },
                { name: 'c', prompt: 'hi', judge: 'mumble' }]",
    );
    let cases = &eval(&project, &["--json"]).json()["cases"];
    assert_eq!(column(cases, "/passed"), json!([1, 0, 0]));
    assert_eq!(column(cases, "/errors"), json!([0, 0, 1]));
    assert_eq!(column(cases, "/tokens/mean"), json!([15, 15, 15]));
    assert_eq!(cases[1]["trials"][0]["reason"], r#"the judge found "brief" untrue: I looked"#);
    assert_eq!(model.last().body["model"], "tiny");
}

#[test]
fn a_run_that_breaks_or_hangs_fails_alone() {
    let model =
        Server::with(|seen, _| if seen.last() == "hang" { stall("ha ") } else { text("\u{1b}[2J\u{9b}") });
    let project = with_suite(
        &model,
        "runs: 1, cases: [{ name: 'broken', inputs: { fails: true } },
            { name: 'unmatched', inputs: {}, check: ({ output }) => output.match(/z/) },
            { name: 'set up', inputs: {}, before: () => tools.fileWrite({ path: 'x', content: 'y' }),
                check: () => tools.fileRead({ path: 'x' }) }]",
    );
    eval(&project, &[]).ok().says("it broke").says("the check gave null").says("33%");
    let report = eval(&project, &["--json"]).json();
    assert_eq!(report["cases"][2]["trials"][0]["output"], "\u{1b}[2J\u{9b}");
    eval(&project, &["--min-pass-rate", "34"]).exits(2).says("33.3% passed");
    suite(&project, "runs: 1, timeout: '200ms', cases: [{ name: 'slow', inputs: { ask: 'hang' } }]");
    eval(&project, &["--save", "base.json"]).exits(2).says("timeout").says("every run ended in an error");
    assert!(!project.has("base.json"));
}

#[test]
fn a_regression_against_a_baseline_fails() {
    let model = naming_model();
    let case = |more: &str| format!("runs: 2, cases: [{{ name: 'a', {more} }}]");
    let project = with_suite(&model, &case("inputs: {}"));
    eval(&project, &["--save", "base.json"]).ok();
    let saved = project.read("base.json");
    let compared = |flags: &[&str]| eval(&project, &[&["--baseline", "base.json"], flags].concat());
    project.write("base.json", format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    compared(&[]).ok().hides("REGRESSION");
    compared(&["--profile", "small"]).exits(1).says("none of these cases");
    compared(&["--profile", "default,small"]).ok().says("a on small is not in the baseline");
    project.write("base.json", &saved);
    suite(&project, &case("inputs: {}, check: () => (globalThis.n = !globalThis.n)"));
    compared(&["--save", "base.json"]).exits(2).says("a on default: the pass rate fell from 100.0% to 50.0%");
    assert_eq!(project.read("base.json"), saved);
    compared(&["--max-drop", "50"]).ok();
    suite(&project, &case("inputs: { calls: 2 }"));
    compared(&["--json"]).exits(2).says("mean tokens grew from 15 to 30").says("mean cost grew");
    compared(&["--max-growth", "100%"]).ok();
}

#[test]
fn a_bad_suite_is_refused_before_any_request() {
    let model = naming_model();
    let project = with_suite(&model, "");
    for (fields, error) in [
        ("cases: []", "no cases"),
        ("cases: [{ name: 'a', chek() {} }]", r#"case "a" has no "chek""#),
        ("cases: [{ name: 'a', check: /x/ }]", "expects a function"),
        ("cases: [{ name: 'a' }, { name: 'a' }]", "twice"),
        ("cases: [{ name: 'a' }], runs: 0", "suite.runs"),
        ("cases: [{ name: 'a' }], profiles: ['default', 'smal']", "no profile is named"),
        ("cases: [{ name: 'a' }], crew: 'nobody'", "not found"),
        ("cases: [{ name: 'a' }], crew: './none.ork.ts'", "there is no crew at"),
        ("cases: [", "a.eval.ts:1"),
    ] {
        suite(&project, fields);
        eval(&project, &[]).exits(1).says(error);
    }
    suite(&project, "cases: [{ name: 'a', inputs: {} }]");
    eval(&project, &["-t", "z"]).exits(1).says("no case's name");
    eval(&project, &["--baseline", "a.eval.ts"]).exits(1).says("a file that --save wrote");
    eval(project.write("crew.ork.ts", "let = ;"), &[]).exits(1).says("crew.ork.ts:1");
    eval(project.write("a.eval.ts", "export {};"), &[]).exits(1).says("export default defineSuite");
    project.ork(&["eval", "other"]).exits(1).says("ork new eval");
    assert!(model.seen().is_empty());
}

#[test]
fn the_example_and_a_new_suite_run() {
    let model = Server::with(|seen, _| match seen.last().contains("statement") {
        true => text(r#"{"pass": true}"#),
        false => text("Lists take --json, and keep their last row."),
    });
    let example = format!("{REPOSITORY}/examples/crews/release-notes/quality.eval.ts");
    Project::with_model(&model).ork(&["eval", &example, "--min-pass-rate", "100"]).ok();
    let project = Project::new();
    project.ork(&["new", "crew", "guide"]).ok();
    project.ork(&["new", "eval", "guide"]).ok().says("ork eval guide --llm-mock");
    project.ork(&["eval", "guide", "--llm-mock"]).ok().says("100%");
    project.ork(&["eval", "guide"]).exits(1).says("ork setup");
}

#[test]
fn benchmark_shows_each_model_and_says_which_failed() {
    let model = Server::with(|seen, _| match seen.body["model"].as_str().unwrap() {
        "gone" => Reply::json(404, json!({ "error": "no such model" })),
        _ => text("const merge = (all) => all;"),
    });
    let project = Project::with_model(&model);
    project.print("/bench").ok().says("mock   3     100%").says("15 ± 0");
    project.print("/benchmark 1 mock gone").exits(2).says("mock   1     100%").says("no such model");
}
