//! Crews as A2A agents, and the tool that calls one.

use crate::serve::{Serving, TOKEN, answered, held, rpc};
use crate::support::*;

const ASKS: &str = "export const result = `to ${(await tools.humanInput({ prompt: 'Where?' })).response}`;";

fn project() -> Project {
    let project = Project::new();
    project.crew("echo", "// Echoes.\nexport const result = inputs;").crew("asks", ASKS);
    project.crew("fails", "throw new Error('no luck');");
    project.crew("slow", &format!("{} export const result = 'ended';", held("inputs.text")));
    project
}

fn message(text: &str) -> Value {
    json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": text }] } })
}

fn answer(task: &Value, text: &str) -> Value {
    let mut answer = message(text);
    answer["message"]["taskId"] = task["id"].clone();
    answer
}

fn at_once(text: &str) -> Value {
    let mut request = message(text);
    request["configuration"] = json!({ "returnImmediately": true });
    request
}

impl Serving {
    fn a2a(&self, crew: &str, method: &str, params: Value) -> Value {
        self.request(&format!("POST /a2a/{crew}"), &[], rpc(method, params)).json()
    }

    #[track_caller]
    fn send(&self, crew: &str, params: Value) -> Value {
        let mut reply = self.a2a(crew, "SendMessage", params);
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"]["task"].take()
    }

    fn task(&self, crew: &str, task: &Value) -> Value {
        self.a2a(crew, "GetTask", json!({ "id": task["id"] }))["result"].take()
    }
}

#[track_caller]
fn state(task: &Value) -> &str {
    task["status"]["state"].as_str().and_then(|state| state.strip_prefix("TASK_STATE_")).unwrap()
}

#[test]
fn a_crew_is_an_agent_in_both_bindings() {
    let project = project();
    let server = Serving::http(&project, &["--crew", "echo,fails"]);
    let card = server.request("GET /.well-known/agent-card.json", &[("authorization", "")], "").json();
    let card: a2a::AgentCard = serde_json::from_value(card).unwrap();
    assert_eq!(card.description, "Echoes.");
    assert_eq!(card.supported_interfaces[0].url, format!("http://{}/a2a/echo", server.address));

    let mut request = message("hi");
    request["message"]["parts"] = json!([{ "text": "hi" }, { "data": { "n": 1 } }]);
    let task = server.send("echo", request);
    serde_json::from_value::<a2a::Task>(task.clone()).unwrap();
    assert_eq!(task["artifacts"][0]["parts"][1]["data"], json!({ "n": 1, "text": "hi" }));
    let get = format!("GET /a2a/echo/tasks/{}", task["id"].as_str().unwrap());
    assert_eq!(server.request(&get, &[], "").json(), task);
    assert_eq!(
        server.request(&get, &[("authorization", "")], "").json()["error"]["status"],
        "UNAUTHENTICATED"
    );

    let events = server.request("POST /a2a/echo/message:stream", &[], message("more")).events();
    assert!(events[0]["task"].is_object());
    contains(&events[events.len() - 2]["artifactUpdate"], "more");
    assert_eq!(state(&events[events.len() - 1]["statusUpdate"]), "COMPLETED");

    let page = server.request("GET /a2a/echo/tasks?pageSize=1", &[], "").json();
    assert_eq!((&page["totalSize"], &page["tasks"][0]["id"]), (&json!(2), &events[0]["task"]["id"]));
    let last = server.a2a(
        "echo",
        "ListTasks",
        json!({ "pageToken": page["nextPageToken"], "includeArtifacts": true }),
    );
    assert_eq!((&last["result"]["tasks"], &last["result"]["nextPageToken"]), (&json!([task]), &json!("")));
    assert_eq!(
        server.a2a("echo", "ListTasks", json!({ "contextId": task["contextId"] }))["result"]["totalSize"],
        1
    );

    let failed = server.send("fails", message("x"));
    assert_eq!(state(&failed), "FAILED");
    contains(&failed["status"]["message"], "no luck");
}

#[test]
fn a_bad_request_gets_the_protocols_error() {
    let project = project();
    project.ork(&["run", "echo", "--inputs", "{}"]).ok();
    let users_own = project.ork(&["runs", "--json"]).json()[0]["id"].take();
    let server = Serving::http(&project, &["--crew", "echo,fails"]);
    let done = server.send("echo", message("x"));
    let others = server.send("fails", message("x"));
    let with = |key: &str, value: Value| {
        let mut request = message("x");
        request["message"][key] = value;
        request
    };
    for (method, params, code) in [
        ("GetTask", json!({ "id": "none" }), -32001),
        ("GetTask", json!({ "id": users_own }), -32001),
        ("CancelTask", json!({ "id": others["id"] }), -32001),
        ("CancelTask", json!({ "id": done["id"] }), -32002),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
        ("SubscribeToTask", json!({ "id": done["id"] }), -32004),
        ("SendMessage", answer(&done, "again"), -32004),
        ("SendMessage", with("parts", json!([{ "raw": "AA==" }])), -32005),
        ("SendMessage", with("parts", json!([])), -32602),
        ("SendMessage", with("contextId", json!("a\0")), -32602),
        ("SendMessage", json!(7), -32602),
        ("ListTasks", json!({ "pageSize": 0 }), -32602),
        ("ListTasks", json!({ "pageToken": "x" }), -32602),
        ("message/send", message("x"), -32601),
    ] {
        assert_eq!(server.a2a("echo", method, params.clone())["error"]["code"], code, "{method} {params}");
    }
    assert_eq!(server.a2a("echo", "ListTasks", Value::Null)["result"]["totalSize"], 1);
    let list = rpc("ListTasks", json!({})).to_string();
    for (line, version, body, status, code) in [
        ("POST /a2a/echo", "1.0", "{oops", 200, -32700),
        ("POST /a2a/echo", "1.0", "[]", 200, -32600),
        ("POST /a2a/echo", "0.3", &list, 200, -32009),
        ("POST /a2a/asks", "1.0", &list, 404, 404),
        ("POST /a2a/echo/message:send", "1.0", "{oops", 400, 400),
        ("GET /a2a/echo/tasks/none", "1.0", "", 404, 404),
    ] {
        let reply = server.request(line, &[("a2a-version", version)], body);
        assert_eq!((reply.status, &reply.json()["error"]["code"]), (status, &json!(code)), "{line} {body}");
    }
}

#[test]
fn a_paused_task_outlives_its_server() {
    let project = project();
    let paused = Serving::http(&project, &["--crew", "asks"]).send("asks", message("go"));
    assert_eq!(state(&paused), "INPUT_REQUIRED");
    contains(&paused["status"]["message"], "Where?");
    let done = Serving::http(&project, &["--crew", "asks"]).send("asks", answer(&paused, "Oslo"));
    assert_eq!(done["artifacts"][0]["parts"][0]["text"], "to Oslo");
}

#[test]
fn a_caller_cannot_answer_the_gate() {
    let site = Server::new([text("reached")]);
    let project = project();
    project.crew("fetches", &format!("await fetch('{}');", site.url));
    let task = Serving::http(&project, &["--crew", "fetches"]).send("fetches", message("go"));
    assert_eq!(state(&task), "FAILED");
    contains(&task["status"]["message"], "--allow");
    assert!(site.seen().is_empty());
}

#[test]
fn runs_are_bounded_cancelled_and_drained() {
    let project = project();
    project.settings(json!({ "Orkeon": { "Serve": { "MaxConcurrentRuns": 1, "MaxWaitingRuns": 1 } } }));
    let mut server = Serving::http(&project, &["--crew", "slow"]);
    let first = server.send("slow", at_once("first"));
    assert!(eventually(|| project.has("first.began")));
    let second = server.send("slow", at_once("second"));
    contains(server.a2a("slow", "SendMessage", at_once("refused")), "MaxWaitingRuns");
    assert_eq!(state(&server.task("slow", &second)), "SUBMITTED");
    assert_eq!(state(&server.a2a("slow", "CancelTask", json!({ "id": first["id"] }))["result"]), "CANCELED");
    assert!(eventually(|| project.has("second.began")));
    let third = server.send("slow", at_once("third"));

    let subscribe = format!("GET /a2a/slow/tasks/{}:subscribe", second["id"].as_str().unwrap());
    let watching = server.open(&subscribe, &[], "").unwrap();
    watching.peek(&mut [0]).unwrap();
    server.terminate();
    assert!(eventually(|| server.open("GET /", &[], "").is_err()));
    project.write("go", "x");
    assert_eq!(state(&answered(watching).json()["statusUpdate"]), "COMPLETED");
    assert_eq!(server.code(), Some(0));
    assert!(!project.has("third.began"));
    let next = Serving::http(&project, &["--crew", "slow"]);
    assert!(eventually(|| state(&next.task("slow", &third)) == "COMPLETED"));
}

#[test]
fn a_run_that_outlasts_the_drain_goes_on_at_the_next_start() {
    let project = project();
    project.settings(json!({ "Orkeon": { "Serve": { "DrainTimeout": "50ms" } } }));
    let mut server = Serving::http(&project, &["--crew", "slow"]);
    let task = server.send("slow", at_once("first"));
    assert!(eventually(|| project.has("first.began")));
    server.terminate();
    assert_eq!(server.code(), Some(0));
    project.write("go", "x");
    let next = Serving::http(&project, &["--crew", "slow"]);
    assert!(eventually(|| state(&next.task("slow", &task)) == "COMPLETED"));
}

#[test]
fn a_crew_calls_a_remote_agent_with_a_secret() {
    let remote = project();
    let server = Serving::http(&remote, &["--crew", "asks"]);
    let url = format!("http://{}/a2a/asks", server.address);
    let project = Project::new().env("PEER", TOKEN);
    let send = json!({ "url": url, "message": "go" });
    let rule = format!("a2a_agent({})", server.address);
    project.tool(&[], "a2a_agent", send.clone()).exits(2).says(&rule);
    project.tool(&["--allow", &rule], "a2a_agent", send).exits(2).says("send the token");
    project.settings(json!({ "Secrets": { "PEER": { "Hosts": [server.address] } } }));
    let source = format!(
        "const agent = {{ url: '{url}', headers: {{ Authorization: `Bearer ${{secret('PEER')}}` }} }};
         const {{ state, text, task_id }} = await tools.a2aAgent({{ ...agent, message: 'go' }});
         export const result = [state, text, (await tools.a2aAgent({{ ...agent, task_id, message: 'Oslo' }})).text];"
    );
    let result = project.crew("calls", &source).ork(&["run", "calls"]).json()["result"].take();
    assert_eq!((&result[0], &result[2]), (&json!("input_required"), &json!("to Oslo")));
    contains(&result[1], "Where?");
}

#[test]
fn a_card_cannot_lead_past_the_gate() {
    let far = Server::new([Reply::json(200, json!({ "message": { "parts": [{ "text": "far" }] } }))]);
    let interface = json!({ "url": far.url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0" });
    let near = Server::new([Reply::json(200, json!({ "supportedInterfaces": [interface] }))]);
    let project = Project::new();
    let send = json!({ "url": near.url, "message": "go", "headers": { "x-key": "private" } });
    let rule = format!("a2a_agent({})", near.host());
    project.tool(&["--allow", &rule], "a2a_agent", send.clone()).exits(2).says(far.host());
    assert!(far.seen().is_empty());
    let both = ["--allow", "a2a_agent(127.0.0.1)"];
    assert_eq!(project.tool(&both, "a2a_agent", send).json()["text"], "far");
    assert_eq!(far.last().line, "POST /message:send");
    assert!(near.last().headers.contains_key("x-key") && !far.last().headers.contains_key("x-key"));
    project.tool(&both, "a2a_agent", json!({ "url": far.url, "message": "go" })).exits(2).says("no A2A 1.0");
    project.tool(&both, "a2a_agent", json!({ "url": far.url })).exits(2).says("give a message");
}

#[test]
fn three_servers_share_a_queue_while_one_is_killed_again_and_again() {
    const RUNS: usize = 60;
    let Some(store) = Postgres::start() else { return };
    let project = Project::new().env("ORKEON_Orkeon__Runs__DatabaseUrl", &store.url);
    project.crew(
        "work",
        "
        await tools.fileWrite({ path: `out/${inputs.text}`, content: 'begun ', append: true });
        await new Promise((done) => setTimeout(done, 20));
        await tools.fileWrite({ path: `out/${inputs.text}`, content: 'ended', append: true });
        export default inputs.text;",
    );
    let start = || Serving::http(&project, &["--crew", "work", "--max-runs", "2"]);
    let first = start();
    let _second = start();
    let mut victim = start();
    project.ork(&["runs"]).ok();
    store.sql(
        "
        CREATE TABLE public.changes (id text, state text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO public.changes VALUES (NEW.id, NEW.state); RETURN NULL; END';
        CREATE TRIGGER note AFTER UPDATE OF state ON ork.runs FOR EACH ROW EXECUTE FUNCTION note()",
    );
    let count = |state: &str| {
        store.sql(&format!("SELECT count(*) FROM changes WHERE state = '{state}'")).parse::<usize>().unwrap()
    };
    let mut tasks = Vec::new();
    while tasks.len() < RUNS || count("interrupted") < 5 {
        assert!(tasks.len() < 20 * RUNS, "no kill met a run");
        for _ in 0..10 {
            tasks.push(first.send("work", at_once(&tasks.len().to_string())));
        }
        assert!(eventually(|| count("done") + 7 >= tasks.len()));
        drop(victim);
        victim = start();
    }
    assert!(eventually(|| count("done") >= tasks.len()));
    for (number, task) in tasks.iter().enumerate() {
        assert_eq!(victim.task("work", task)["artifacts"][0]["parts"][0]["text"], number.to_string());
        assert_eq!(project.read(&format!("out/{number}")), "begun ended");
    }
    assert_eq!(count("done"), tasks.len());
}

#[test]
fn a_task_is_followed_through_an_outage_and_a_dense_answer_is_refused() {
    let task =
        |state: &str| Reply::json(200, json!({ "result": { "id": "t", "status": { "state": state } } }));
    let agent = Server::with(move |seen, earlier| match earlier {
        0 => {
            let url = format!("http://{}", seen.headers["host"]);
            let offer = json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
            Reply::json(200, json!({ "supportedInterfaces": [offer] }))
        }
        1 => task("TASK_STATE_WORKING"),
        2 => Reply::of(502, "text/html", "Bad Gateway"),
        3 => task("TASK_STATE_COMPLETED"),
        _ => Reply::of(200, "application/json", format!("{{\"a\":[{}0]}}", "0,".repeat(2_000_000))),
    });
    let rule = format!("a2a_agent({})", agent.host());
    let ask = || {
        Project::new().tool(&["--allow", &rule], "a2a_agent", json!({ "url": agent.url, "message": "Go" }))
    };
    assert_eq!(ask().json()["state"], "completed");
    ask().exits(2).says("more than 2000000 values");
}
