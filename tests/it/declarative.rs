//! Declarative crews: their processes, decisions and deliverables.

use crate::support::*;

const HELPERS: &str = "const agent = (name) => agentBuilder().name(name).role(name).goal('help');
    const task = (name) => taskBuilder().name(name).description(`Do ${name}`).expectedOutput('text');
    const [ann, bob, cy] = ['ann', 'bob', 'cy'].map((name) => agent(name).build());\n";

fn run(model: &Server, source: &str, flags: &[&str]) -> (Project, Ran) {
    let project = Project::with_model(model).env("ORKEON_Llm__MaxRetries", "0");
    let ran =
        project.write("x.ork.ts", format!("{HELPERS}{source}")).ork(&[&["run", "x.ork.ts"], flags].concat());
    (project, ran)
}

/// Who is speaking.
fn speaker(seen: &Seen) -> String {
    seen.body["messages"][0]["content"]
        .as_str()
        .unwrap()
        .trim_start_matches("You are ")
        .split('.')
        .next()
        .unwrap()
        .into()
}

fn task_of(seen: &Seen) -> String {
    seen.last().rsplit("Do ").next().unwrap().lines().next().unwrap().into()
}

fn worker() -> Server {
    Server::with(|seen, _| {
        if task_of(seen) == "bad" {
            Reply::json(400, json!({ "error": "refused" }))
        } else {
            text(&format!("{} did {}", speaker(seen), task_of(seen)))
        }
    })
}

#[test]
fn sequential_follows_dependencies_and_deals_tasks_round() {
    let model = worker();
    let source = "const first = task('{WHAT}').build(), last = task('last').withContext(first).deliverable({ path: 'out/{WHAT}.md', source: 'final_message' }).build();
        globalThis.crew = crewBuilder().withAgents([ann, agent('bob').body(() => 1).build()]).withTasks([last, first]).build();";
    let (project, ran) = run(&model, source, &["-V", "WHAT=tea"]);
    ran.ok().prints("=== Crew Output ===\nann did last").says("not used: agent bodies");
    contains(model.last().last(), "bob did tea");
    assert_eq!(project.read("out/tea.md"), "ann did last");
}

#[test]
fn a_failed_task_is_retried_then_skips_only_its_dependents() {
    let model = worker();
    let source = "const bad = task('bad').retry({ attempts: 2 }).build();
        globalThis.crew = crewBuilder().process('graph').withAgent(ann).withTasks([bad, task('after').withContext(bad).build(), task('free').build()]).build();";
    run(&model, source, &[]).1.exits(2).says("ERROR: the task bad failed").says("after was skipped");
    assert_eq!(model.seen().iter().map(task_of).collect::<Vec<_>>(), ["bad", "bad", "free"]);
    run(&model, "globalThis.crew = crewBuilder().withAgent(agent('x').tools('nope').build()).withTask(task('a').build()).build();", &[]).1.exits(1).says("unknown tool nope");
}

#[test]
fn parallel_and_async_tasks_overlap() {
    for (process, more) in [("parallel", ""), ("sequential", ".asyncExecution()")] {
        let both = std::sync::Barrier::new(2);
        let model = Server::with(move |seen, earlier| {
            if earlier < 2 {
                both.wait();
            }
            text(&task_of(seen))
        });
        let source = format!(
            "const a = task('a'){more}.build(), b = task('b').build(); globalThis.crew = crewBuilder().process('{process}').withAgent(ann).withTasks([a, b, task('c').withContexts([a, b]).build()]).build();"
        );
        run(&model, &source, &[]).1.ok().prints("=== Crew Output ===\nc");
    }
}

#[test]
fn a_manager_assigns_and_reviews() {
    let source = "globalThis.crew = crewBuilder().process('hierarchical').manager(cy).withAgents([ann, bob]).withTask(task('a').agent(ann).build()).build();";
    let model = Server::new(["Bob, surely.", "draft", "REJECTED: longer", "final", "APPROVED"].map(text));
    run(&model, source, &[]).1.ok().says("\nfinal");
    assert_eq!(model.seen().iter().map(speaker).collect::<Vec<_>>(), ["cy", "bob", "cy", "bob", "cy"]);
    contains(model.seen()[3].last(), "longer");
    run(&Server::new([text("REJECTED")]), source, &[]).1.exits(2).says("rejected 3 answers");
}

#[test]
fn a_majority_decides_and_a_peer_takes_over() {
    let model = Server::with(|seen, _| match seen.last() {
        ballot if ballot.starts_with("Which") => {
            text(if ballot.contains("2:\nby cy") { "Answer 2" } else { "1" })
        }
        _ => text(&format!("by {}", speaker(seen))),
    });
    run(&model, "globalThis.crew = crewBuilder().process('consensual').withAgents([ann, bob, cy]).withTask(task('a').build()).build();", &[]).1.ok().says("\nby cy");
    let model = Server::new([text("bob"), Reply::json(400, json!({ "error": "no" })), text("rescued")]);
    run(&model, "globalThis.crew = crewBuilder().process('autonomous').budget({ toolCalls: 5 }).withAgents([ann, bob]).withTask(task('a').build()).build();", &[]).1.ok().says("rescued");
    assert_eq!(speaker(&model.last()), "ann");
}

#[test]
fn a_decision_picks_the_branch() {
    let source = |fallback: &str| {
        format!(
            "const sort = taskBuilder().name('sort').decision({{ questions: {{ kind: {{ choice: {{ bug: 'b', idea: 'i' }} }}, risk: {{ score: ['low', 'mid', 'high'] }} }}, {fallback} }}).build();
            globalThis.crew = crewBuilder().withAgent(ann).withTasks([sort, task('fix').when('sort', {{ kind: ['bug'], risk: '>= 0.7' }}).build(), task('file').when('sort', 'otherwise').build()]).build();"
        )
    };
    let model = Server::with(|seen, earlier| {
        if earlier == 0 {
            text(r#"{"answers": {"kind": {"choice": "bug"}, "risk": {"score": 2}}}"#)
        } else {
            text(&task_of(seen))
        }
    });
    run(&model, &source(""), &[]).1.ok().prints("=== Crew Output ===\nfix");
    run(&model, &source("fallback: { kind: 'bug', risk: 'mid' }"), &["--no-decision"])
        .1
        .ok()
        .prints("=== Crew Output ===\nfile");
    assert_eq!(model.seen().len(), 3);
}

#[test]
fn agents_delegate_plan_remember_and_deliver_json() {
    let model = Server::new([
        text("The plan"),
        call("delegate_work_to_coworker", json!({ "coworker": "bob", "task": "Help" })),
        text("helped"),
        text("first"),
        text("```json\n{\"n\": 1}\n```"),
    ]);
    let source = "const lead = agent('lead').allowDelegation().announceMounts().maxRpm(100).build();
        const last = task('b').agent(bob).withResponseSchema('n', { type: 'object' }).deliverable({ path: 'n.json', source: 'structured_output', schema: { required: ['n'] } }).build();
        globalThis.crew = crewBuilder().planning().memory().withAgents([lead, bob]).withTasks([task('a').agent(lead).humanInput().build(), last]).build();";
    let (project, ran) = run(&model, source, &[]);
    ran.ok();
    assert_eq!(
        (model.seen()[3].results(), project.read("n.json")),
        (vec!["helped".into()], "{\n  \"n\": 1\n}".into())
    );
    contains(&model.seen()[1].body["messages"][0], "/workspace (rw)");
    ["The plan", "first", "json_schema"].iter().for_each(|part| contains(model.last().body, part));
}

#[test]
fn a_script_can_mock_for_itself() {
    let model = worker();
    let source = "test.mockLlm.when('do A').respond('mocked'); globalThis.crew = crewBuilder().memory().withAgent(ann).withTasks([task('a').build(), task('b').build()]).build();";
    run(&model, source, &["--test"]).1.ok().says("ann did b");
    assert_eq!(model.seen().len(), 1);
}
