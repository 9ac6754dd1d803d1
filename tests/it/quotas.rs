//! `ToolRateLimiting` and `TokenBudget`, on both stores. Each of the fake model's replies uses 15 tokens.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use crate::support::*;

/// `ask(ctx, n)` makes n requests at once, and gives how many were answered.
const PRELUDE: &str = "
    const settled = async (calls) => (await Promise.allSettled(calls)).filter((one) =>
        one.status === 'fulfilled').length;
    const times = (n, call) => settled(Array.from({ length: n }, call));
    const ask = (ctx, n) => times(n, () => ctx.llm.complete('hi'));
    const agent = (name, body) => agentBuilder().name(name).role('r').goal('g').body((_, ctx) =>
        body(ctx)).build();
    const team = (...agents) => agents.reduce((crew, one) =>
        crew.withAgent(one), crewBuilder().name('team')).build();
    const solo = (body) => { const one = agent('solo', body); return team(one).runAgent(one); };";

fn script(project: &Project, source: &str) {
    project.write("crew.ork.ts", format!("{PRELUDE}\n{source}"));
}

fn run(project: &Project) -> Ran {
    project.ork(&["run", "crew.ork.ts"])
}

fn result(project: &Project) -> Value {
    run(project).json()["result"].clone()
}

/// The sum of the results of four processes at once.
fn together(project: &Project) -> u64 {
    let start = |_| project.ork_command(&["run", "crew.ork.ts"]).spawn().unwrap();
    let children: Vec<_> = (0..4).map(start).collect();
    let ran = children.into_iter().map(|child| Ran::from(child.wait_with_output().unwrap()));
    ran.map(|ran| ran.json()["result"].as_u64().unwrap()).sum()
}

/// `test` gets a way to add the store to a project.
fn on_both_stores(test: impl Fn(&dyn Fn(Project) -> Project)) {
    test(&|project| project);
    if let Some(server) = Postgres::start() {
        test(&|project| project.env("ORKEON_Orkeon__Runs__DatabaseUrl", &server.url));
        assert_ne!(
            server.sql(
                "SELECT count(*) FROM (SELECT 1 FROM ork.spending UNION SELECT 1 FROM ork.tool_calls) x"
            ),
            "0"
        );
    }
}

fn sql(project: &Project, statements: &str) {
    rusqlite::Connection::open(project.database()).unwrap().execute_batch(statements).unwrap();
}

#[test]
fn processes_share_a_tools_rate_exactly() {
    on_both_stores(|store| {
        let project = store(Project::new());
        project
            .write("a", "text")
            .settings(json!({ "ToolRateLimiting": { "ToolSpecificLimits": { "Read": 110 } } }));
        script(
            &project,
            "await tools.listMounts(); export default await times(40, () => tools.fileRead({ path: 'a' }));",
        );
        assert_eq!(together(&project), 110);
        project
            .tool(&[], "file_read", json!({ "path": "a" }))
            .says("ToolRateLimiting:ToolSpecificLimits:Read");
        project.ork(&["audit", "--verdict", "deny", "-n", "1"]).says("file_read can be called again in");
    });
}

#[test]
fn the_default_and_global_rates_hold_and_a_denied_call_is_not_counted() {
    let project = Project::new();
    let limits = json!({
        "DefaultToolRequestsPerMinute": 2, "GlobalToolRequestsPerMinute": 7,
        "ToolSpecificLimits": { "glob": 0 },
    });
    project.write("a", "text").settings(json!({ "ToolRateLimiting": limits }));
    script(
        &project,
        "export default [await times(3, () => tools.fileRead({ path: 'b' })),
            await times(3, () => tools.fileRead({ path: 'a' })),
            await times(9, () => tools.glob({ pattern: '*' })),
                await tools.listMounts().catch((error) => error.name)];",
    );
    let ran = project.ork(&["run", "crew.ork.ts", "--deny", "file_read(b)"]);
    assert_eq!(ran.json()["result"], json!([0, 2, 5, "ToolRateLimitError"]));
}

#[test]
fn a_call_may_wait_for_its_turn_and_a_model_is_told_of_a_refusal() {
    let model = Server::new([call("list_mounts", json!({})), call("list_mounts", json!({})), text("Done.")]);
    let project = Project::with_model(&model);
    project.settings(json!({ "ToolRateLimiting": { "ToolSpecificLimits": { "list_mounts": 1 } } }));
    script(&project, "export default await solo((ctx) => ctx.llm.act('go', { tools: ['list_mounts'] }));");
    run(&project).ok();
    contains(&model.last().results()[1], "ERROR: rate limit: list_mounts");
    let almost_past = jiff::Timestamp::now().as_millisecond() - 58_000;
    sql(&project, &format!("UPDATE tool_calls SET at = {almost_past}"));
    let patient = project.env("ORKEON_ToolRateLimiting__MaxWait", "10s");
    patient.tool(&[], "list_mounts", json!({})).ok().says("/workspace");
    patient.tool(&[], "list_mounts", json!({})).says("rate limit");
}

#[test]
fn parallel_requests_in_several_processes_pass_a_days_budget_by_one_at_most() {
    on_both_stores(|store| {
        let model = Server::new([text("Yes.")]);
        let project = store(Project::with_model(&model));
        project.settings(json!({ "TokenBudget": { "MaxTokensPerDay": 100 } }));
        script(&project, "export default await solo((ctx) => ask(ctx, 10));");
        assert_eq!(together(&project), 7);
        project.print("hello").exits(2).says("105 of 100 spent today").says("TokenBudget:MaxTokensPerDay");
        assert_eq!(model.seen().len(), 7);
    });
}

#[test]
fn a_budget_with_room_does_not_make_requests_wait_for_each_other() {
    let all_here = Arc::new(Barrier::new(5));
    let model = Server::with(move |_, _| {
        all_here.wait();
        text("Yes.")
    });
    let project = Project::with_model(&model).env("ORKEON_Llm__TimeoutSeconds", "30");
    project.settings(json!({ "TokenBudget": { "MaxTokensPerCrew": 1_000_000 } }));
    script(&project, "export default await solo((ctx) => ask(ctx, 5));");
    assert_eq!(result(&project), 5);
}

#[test]
fn agents_and_crews_have_their_own_budgets_in_each_run_and_pay_for_their_children() {
    on_both_stores(|store| {
        let model = Server::new([text("Yes.")]);
        let project = store(Project::with_model(&model));
        project.settings(json!({ "TokenBudget": { "MaxTokensPerAgent": 45, "MaxTokensPerCrew": 105 } }));
        script(
            &project,
            "const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => agent(name, (ctx) => ask(ctx, 5)));
            const boss = agent('boss', async (ctx) =>
                (await Promise.all([ctx.delegate('a', ''), ctx.delegate('b', '')]))
                    .reduce((x, y) => +x + +y));
            const all = team(boss, a, b, c, d);
            export default [await all.runAgent(boss), await all.runAgent(c), await all.runAgent(d)];",
        );
        assert_eq!(result(&project), json!([3, 3, 1]));
        assert_eq!(result(&project), json!([3, 3, 1]));
    });
}

#[test]
fn money_is_limited_by_price_and_a_model_without_one_is_refused() {
    let model = Server::new([text("Yes.")]);
    let project = Project::with_model(&model).env("ORKEON_TokenBudget__MaxCostPerDay", "0.05");
    script(
        &project,
        "export default await solo(async (ctx) => [await ask(ctx, 9),
            await ctx.llm.complete('hi').catch((error) =>
                [error instanceof BudgetExhaustedError, error.dimension, error.message])]);",
    );
    run(&project).says("mock has no price").says("Llm:Prices");
    assert!(model.seen().is_empty());
    project.settings(json!({ "Llm": { "Prices": { "MOCK": { "Input": 1000, "Output": 2000 } } } }));
    let spent = result(&project);
    assert_eq!(json!([spent[0], spent[1][0], spent[1][1]]), json!([3, true, "cost"]));
    contains(&spent[1][2], "$0.06 of $0.05");
    sql(&project, "UPDATE spending SET day = day - 1");
    assert_eq!(result(&project)[0], 3);
}

#[test]
fn errors_are_free_but_embeddings_and_unreported_replies_count() {
    let silent = Reply::events(&[
        json!({ "choices": [{ "delta": { "content": "word ".repeat(80) }, "finish_reason": "stop" }] }),
    ]);
    let vector = json!({ "data": [{ "index": 0, "embedding": [1.0] }], "usage": { "prompt_tokens": 60 } });
    let model = Server::new([Reply::json(400, json!({ "error": "no" })), Reply::json(200, vector), silent]);
    let project = Project::with_model(&model).env("ORKEON_Llm__EmbeddingModel", "small");
    project.settings(json!({ "TokenBudget": { "MaxTokensPerCrew": 150 } }));
    script(
        &project,
        "export default await solo(async (ctx) => [await settled([ctx.llm.complete('long '.repeat(500))]),
            await settled([ctx.llm.embed('a')]), await ask(ctx, 3), await settled([ctx.llm.embed('a')])]);",
    );
    assert_eq!(result(&project), json!([0, 1, 1, 0]));
}

#[test]
fn a_cancelled_request_gives_back_what_it_held() {
    let model = Server::with(|seen, _| if seen.last() == "hang" { stall("ha ") } else { text("Yes.") });
    let project = Project::with_model(&model);
    project.settings(json!({ "TokenBudget": { "MaxTokensPerDay": 100 } }));
    script(
        &project,
        "export default await solo(async (ctx) => { for await (const _ of ctx.llm.stream('hang')) break;
            return ask(ctx, 2); });",
    );
    assert_eq!(result(&project), 2);
}

#[test]
fn a_resumed_run_keeps_its_budget_and_pays_for_nothing_twice() {
    on_both_stores(|store| {
        let has_hung = AtomicBool::new(false);
        let model =
            Server::with(move |seen, _| match seen.last() == "hang" && !has_hung.swap(true, SeqCst) {
                true => stall("ha "),
                false => text("Yes."),
            });
        let project = store(Project::with_model(&model));
        project.settings(json!({
            "TokenBudget": { "MaxTokensPerCrew": 75 },
            "ToolRateLimiting": { "ToolSpecificLimits": { "list_mounts": 2, "glob": 3 } },
        }));
        script(
            &project,
            "const globs = (n) => times(n, () => tools.glob({ pattern: '*' }));
            export default await solo(async (ctx) => [await times(3, () => tools.listMounts()),
                await globs(2), await ask(ctx, 2),
                await ctx.llm.complete('hang'), await ask(ctx, 5), await globs(2)]);",
        );
        let mut child = project.ork_command(&["run", "crew.ork.ts"]).spawn().unwrap();
        assert!(eventually(|| model.seen().len() == 3));
        child.kill().unwrap();
        child.wait().unwrap();
        let id = project.ork(&["runs", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
        assert_eq!(project.ork(&["run", "--resume", &id]).json()["result"], json!([2, 2, 2, "Yes.", 2, 1]));
        project.ork(&["runs", "show", &id]).says("rate limit: list_mounts").says("Token budget exhausted");
    });
}

#[test]
fn a_run_that_a_budget_stopped_goes_on_under_a_higher_one() {
    let model = Server::new([text("Yes.")]);
    let project = Project::with_model(&model);
    project.settings(json!({ "TokenBudget": { "MaxTokensPerDay": 15 } }));
    script(
        &project,
        "export default await solo(async (ctx) =>
            await ctx.llm.complete('a') + await ctx.llm.complete('b'));",
    );
    run(&project).exits(2).says("Token budget exhausted");
    project.settings(json!({ "TokenBudget": { "MaxTokensPerDay": 30 } }));
    let id = project.ork(&["runs", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(project.ork(&["run", "--resume", &id]).json()["result"], "Yes.Yes.");
    assert_eq!(model.seen().len(), 2);
}

#[test]
fn old_spending_is_pruned_unless_its_run_is_still_kept() {
    let model = Server::new([text("Yes.")]);
    let project = Project::with_model(&model);
    project.settings(json!({ "TokenBudget": { "MaxTokensPerDay": 1000 } }));
    script(&project, "export default await solo((ctx) => ask(ctx, 2));");
    let old = "UPDATE spending SET day = 1; UPDATE spending SET run = 'gone', number = 999 WHERE number = 2";
    run(&project).ok();
    sql(&project, old);
    run(&project).ok();
    let database = rusqlite::Connection::open(project.database()).unwrap();
    let numbers = "SELECT group_concat(number) FROM (SELECT number FROM spending ORDER BY number)";
    assert_eq!(database.query_row(numbers, [], |row| row.get(0)), Ok("1,1000,1001".to_owned()));
}

#[test]
fn a_bad_quota_stops_start_up_with_its_key_and_one_that_is_off_stores_nothing() {
    let tool = |name: &str| json!({ "ToolRateLimiting": { "ToolSpecificLimits": { name: 1 } } });
    let prices = json!({ "Prices": { "mock": { "Inptu": 1 } } });
    for (settings, key) in [
        (json!({ "TokenBudget": { "MaxTokensPerDya": 5 } }), "did you mean MaxTokensPerDay"),
        (json!({ "Orkeon": { "TokenBudget": { "MaxTokensPerDay": 5 } } }), "Orkeon:TokenBudget"),
        (json!({ "TokenBudget": { "MaxTokensPerCrew": -1 } }), "TokenBudget:MaxTokensPerCrew"),
        (json!({ "TokenBudget": { "MaxCostPerDay": -1 } }), "TokenBudget:MaxCostPerDay"),
        (json!({ "TokenBudget": { "MaxCostPerAgent": "NaN" } }), "TokenBudget:MaxCostPerAgent"),
        (json!({ "TokenBudget": { "MaxCostPerDay": 1 }, "Llm": prices }), "Llm:Prices:mock:Inptu"),
        (tool("file_raed"), "ToolSpecificLimits:file_raed"),
        (tool("Bash(git *)"), "no pattern"),
        (tool("session_store"), "takes no limit"),
    ] {
        Project::new().settings(settings).print("/ps").exits(1).says(key);
    }
    let model = Server::new([text("Yes.")]);
    let project = Project::with_model(&model);
    project.settings(json!({
        "TokenBudget": { "Enabled": false, "MaxTokensPerDay": 1 },
        "ToolRateLimiting": { "Enabled": false, "GlobalToolRequestsPerMinute": 1 },
    }));
    script(
        &project,
        "export default await solo(async (ctx) => await ask(ctx, 2) + await times(2, () =>
            tools.listMounts()));",
    );
    assert_eq!(result(&project), 4);
    let rows = "SELECT (SELECT count(*) FROM spending) + (SELECT count(*) FROM tool_calls)";
    let database = rusqlite::Connection::open(project.database()).unwrap();
    assert_eq!(database.query_row(rows, [], |row| row.get(0)), Ok(0));
}
