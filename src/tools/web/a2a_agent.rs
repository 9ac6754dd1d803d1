use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use http::{HeaderMap, Method, header};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::http_api::parse_headers;
use super::{Outgoing, Unavailable, parse_url};
use crate::gate::{Access, Effect, Request, Verdict};
use crate::tools::{Call, Main, Tool};
use crate::words::brief;

const CARD: [&str; 2] = [".well-known", "agent-card.json"];
const WAIT_SECONDS: u64 = 1800;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long an agent may be out of reach while its task is followed.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

/// Gives a task to a remote A2A agent, and waits for its answer.
#[derive(Deserialize, JsonSchema)]
pub struct A2aAgent {
    /// The agent's address, or its card's.
    url: String,
    /// Default: send. `card` says what the agent does; `get` and `cancel` take a task_id.
    action: Option<Action>,
    message: Option<String>,
    /// Structured input, beside the message or in its place.
    data: Option<Value>,
    /// With a message, answers a task whose state is input_required.
    task_id: Option<String>,
    /// Goes on with an earlier conversation.
    context_id: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    /// After this long, the task is returned as it stands. Default: 1800.
    wait_seconds: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Send,
    Get,
    Cancel,
    Card,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    /// completed, input_required, auth_required, failed, rejected, canceled, submitted or working.
    state: String,
    /// The answer, the question, or the reason for a failure.
    text: String,
    /// The structured parts and files of the answer.
    data: Vec<Value>,
    task_id: Option<String>,
    context_id: Option<String>,
}

/// Where an agent takes requests, as its card says.
struct Endpoint {
    url: Url,
    is_rpc: bool,
    tenant: Option<String>,
    headers: HeaderMap,
}

fn below(url: &Url, segments: &[&str]) -> Result<Url> {
    let mut url = url.clone();
    url.path_segments_mut().ok().context("the address has no path")?.pop_if_empty().extend(segments);
    Ok(url)
}

fn holds_secret(call: &Call, text: &str) -> bool {
    let settings = &call.services.settings;
    settings
        .secrets
        .keys()
        .flat_map(|name| super::secret_handle(settings, name))
        .any(|handle| text.contains(&handle))
}

fn text_at(value: &Value, key: &str) -> Option<String> {
    value[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl A2aAgent {
    fn action(&self) -> Action {
        self.action.unwrap_or(Action::Send)
    }

    fn card_request(&self) -> Result<Outgoing> {
        let url = parse_url(&self.url)?;
        let url = if url.path().ends_with(".json") { url } else { below(&url, &CARD)? };
        let mut headers = parse_headers(&self.headers)?;
        headers.insert("a2a-version", a2a::VERSION.parse()?);
        Ok(Outgoing { headers, ..Outgoing::get(url) })
    }

    /// What the gate is asked about before the card is known.
    fn post_to_agent(&self) -> Result<Outgoing> {
        let mut url = parse_url(&self.url)?;
        let path = url.path().split("/.well-known/").next().unwrap_or("").to_owned();
        url.set_path(&path);
        Ok(Outgoing { method: Method::POST, ..Outgoing::get(url) })
    }

    fn params(&self) -> Result<Value> {
        if self.action() != Action::Send {
            let id = self.task_id.as_ref().filter(|id| !["", ".", ".."].contains(&id.as_str()));
            return Ok(json!({ "id": id.context("this action needs task_id")? }));
        }
        let text = self.message.iter().map(a2a::Part::text);
        let parts: Vec<_> = text.chain(self.data.clone().map(a2a::Part::data)).collect();
        ensure!(!parts.is_empty(), "give a message, or data");
        let mut message = a2a::Message::new(a2a::Role::User, parts);
        message.task_id = self.task_id.clone();
        message.context_id = self.context_id.clone();
        // Asking again outlasts proxies and restarts, which one long request would not.
        Ok(json!({ "message": message, "configuration": { "returnImmediately": true } }))
    }

    /// The card is outside data: an address in it that the gate has not judged is a new request.
    async fn endpoint(&self, call: &Call, card: &Value) -> Result<Endpoint> {
        let speaks = |offer: &&Value| {
            ["JSONRPC", "HTTP+JSON"].iter().any(|binding| offer["protocolBinding"] == *binding)
                && offer["protocolVersion"]
                    .as_str()
                    .is_some_and(|version| version.split('.').next() == Some("1"))
        };
        let offer = items(&card["supportedInterfaces"])
            .find(speaks)
            .context("the agent's card offers no A2A 1.0 interface over JSON-RPC or HTTP+JSON")?;
        let url = parse_url(offer["url"].as_str().unwrap_or(""))?;
        let judged = self.post_to_agent()?.url;
        let is_same_site = url.origin() == judged.origin();
        let rest = url.path().strip_prefix(judged.path().trim_end_matches('/'));
        let is_below = is_same_site && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let post = Outgoing { method: Method::POST, ..Outgoing::get(url.clone()) };
        let effects = [post.effect(false)];
        let request =
            Request { tool: Self::NAME, input: &call.input, effects: &effects, origin: call.origin };
        if !is_below || call.services.gate.judge(&call.caller, &request).verdict == Verdict::Deny {
            post.authorise(call, false).await?;
        }
        // Any header may be a credential. A secret goes only to its own hosts anyway.
        let mut given = self.headers.clone();
        given.retain(|_, value| is_same_site || holds_secret(call, value));
        let mut headers = parse_headers(&given)?;
        headers.insert("a2a-version", a2a::VERSION.parse()?);
        headers.insert(header::CONTENT_TYPE, "application/json".parse()?);
        Ok(Endpoint {
            url,
            is_rpc: offer["protocolBinding"] == "JSONRPC",
            tenant: text_at(offer, "tenant"),
            headers,
        })
    }
}

impl Endpoint {
    async fn ask(&self, call: &Call, action: Action, mut params: Value) -> Result<Value> {
        let id = params["id"].as_str().unwrap_or("").to_owned();
        let cancel = format!("{id}:cancel");
        let (name, path) = match action {
            Action::Send => (a2a::methods::SEND_MESSAGE, vec!["message:send"]),
            Action::Cancel => (a2a::methods::CANCEL_TASK, vec!["tasks", &cancel]),
            Action::Get | Action::Card => (a2a::methods::GET_TASK, vec!["tasks", &id]),
        };
        if let Some(tenant) = &self.tenant {
            params["tenant"] = json!(tenant);
        }
        let mut request = Outgoing { headers: self.headers.clone(), ..Outgoing::get(self.url.clone()) };
        if self.is_rpc {
            params = json!({ "jsonrpc": "2.0", "id": 1, "method": name, "params": params });
        } else {
            request.url = below(&self.url, &[Vec::from_iter(self.tenant.as_deref()), path].concat())?;
        }
        if self.is_rpc || action != Action::Get {
            request.method = Method::POST;
            request.body = Some(params.to_string().into());
        }
        let reply = request.send(call).await?;
        let body = reply.json::<Value>();
        if let Ok(body) = &body
            && let Some(message) = body["error"]["message"].as_str()
            && !reply.is_unavailable()
        {
            bail!("the agent refused {name}: {} ({})", brief(message, 500), body["error"]["code"]);
        }
        let reply = reply.successful()?;
        let foreign = || format!("{} did not answer in A2A", reply.url);
        let mut body = body.with_context(foreign)?;
        let result = if self.is_rpc { body.get_mut("result").map(Value::take) } else { Some(body) };
        result.filter(Value::is_object).with_context(foreign)
    }
}

impl Output {
    fn of_message(message: &Value) -> Self {
        let output = Self {
            state: "completed".into(),
            task_id: text_at(message, "taskId"),
            context_id: text_at(message, "contextId"),
            ..Self::default()
        };
        output.with(&[message])
    }

    fn of_task(task: &Value) -> Result<Self> {
        let state = task["status"]["state"].as_str().and_then(|state| state.strip_prefix("TASK_STATE_"));
        let output = Self {
            state: state.context("the agent's answer is neither a task nor a message")?.to_lowercase(),
            task_id: Some(text_at(task, "id").context("the agent's task has no id")?),
            context_id: text_at(task, "contextId"),
            ..Self::default()
        };
        let mut holders: Vec<_> = items(&task["artifacts"]).collect();
        if holders.is_empty() || output.state != "completed" {
            holders.push(&task["status"]["message"]);
        }
        Ok(output.with(&holders))
    }

    /// The parts of one artifact may be the chunks of one text.
    fn with(mut self, holders: &[&Value]) -> Self {
        let mut texts = Vec::new();
        for holder in holders {
            texts.push(items(&holder["parts"]).filter_map(|part| part["text"].as_str()).collect::<String>());
            let others = items(&holder["parts"]).filter(|part| part.get("text").is_none());
            self.data.extend(others.map(|part| part.get("data").unwrap_or(part).clone()));
        }
        texts.retain(|text| !text.is_empty());
        Self { text: texts.join("\n"), ..self }
    }

    fn is_under_way(&self) -> bool {
        ["submitted", "working"].contains(&self.state.as_str())
    }
}

impl Tool for A2aAgent {
    const NAME: &'static str = "a2a_agent";
    const ACCESS: Access = Access::Execute;
    const MAIN: Main = Main::Url;
    const CUT: usize = 20_000;
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        let card = self.card_request()?.effect(false);
        if self.action() == Action::Card {
            return Ok(vec![card]);
        }
        self.params()?;
        Ok(vec![self.post_to_agent()?.effect(false), card])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let reply = self.card_request()?.send(call).await?.successful()?;
        let card = reply.json().with_context(|| format!("{} is not an agent card", reply.url))?;
        let card = Value::Object(card);
        if self.action() == Action::Card {
            let text = text_at(&card, "description").unwrap_or_default();
            return Ok(Output { state: "completed".into(), text, data: vec![card], ..Output::default() });
        }
        let endpoint = self.endpoint(call, &card).await?;
        let answer = endpoint.ask(call, self.action(), self.params()?).await?;
        if answer["message"].is_object() {
            return Ok(Output::of_message(&answer["message"]));
        }
        let mut output = Output::of_task(answer.get("task").unwrap_or(&answer))?;
        let started = Instant::now();
        let mut heard = started;
        let patience = Duration::from_secs(self.wait_seconds.unwrap_or(WAIT_SECONDS));
        while output.is_under_way() && self.action() != Action::Cancel && started.elapsed() < patience {
            tokio::time::sleep((started.elapsed() / 4).clamp(Duration::from_millis(20), LONGEST_PAUSE)).await;
            let id = output.task_id.clone().unwrap_or_default();
            let task = endpoint.ask(call, Action::Get, json!({ "id": id })).await;
            let may_pass = heard.elapsed() < LONGEST_OUTAGE && started.elapsed() < patience;
            if may_pass && task.as_ref().is_err_and(|error| error.is::<Unavailable>()) {
                continue;
            }
            heard = Instant::now();
            output = Output::of_task(&task.with_context(|| format!("the task {id} may still be running"))?)?;
        }
        Ok(output)
    }
}
