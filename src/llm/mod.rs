//! Models: the profiles of the settings behind one `send`. Knows nothing of what a tool does.

mod charge;
mod decision;
mod dialect;
mod embed;
mod endpoint;
mod exchange;
mod failure;
mod first_need;
pub mod judge;
mod local;
mod message;
mod reader;
mod request;
mod screen;
mod send;
pub mod tape;
pub mod text_calls;
mod throttle;
mod trace;
mod usage;
mod vendor;

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde_json::Value;

use crate::budget::{self, Dimension};
use crate::caller::Caller;
use crate::console::Level;
use crate::journal::{self, Label};
use crate::privacy;
use crate::settings::{Llm, Settings};
pub use decision::BLOCKED;
pub use endpoint::Endpoint;
pub use failure::CONTEXT_OVERFLOW;
use failure::{Code, Failure};
pub use message::{Image, Message, Role, ToolCall, estimate_tokens, hash_of};
pub use reader::Reader;
pub use request::{Format, Offers, Options, Piece, Reply, Request, Sink, ToolOffer};
pub use throttle::Paces;
pub use usage::{Ledger, Row, Trial, Usage};
pub use vendor::{Dialect, VENDORS, Vendor};

/// Attached to a test, which answers in the model's place. `None` lets the request through.
#[derive(Clone)]
pub struct MockedModel(pub Arc<MockedAnswer>);

type MockedAnswer = dyn Fn(&Request) -> BoxFuture<'static, Result<Option<Message>, Fault>> + Send + Sync;

pub struct Models {
    settings: Arc<Settings>,
    endpoints: Vec<Endpoint>,
    pub first_need: first_need::FirstNeed,
    judge: Option<Endpoint>,
    throttle: throttle::Throttle,
    warned: Mutex<HashSet<String>>,
    pub ledger: Ledger,
    /// `--llm-mock`.
    pub echoes: bool,
    pub replay: Option<tape::Replay>,
    pub recorders: Vec<tape::Recorder>,
}

impl Models {
    pub fn new(settings: Arc<Settings>) -> Self {
        let default = &settings.llm;
        let profiles = default.profiles.iter().filter_map(|(name, profile)| {
            // A profile that names no server is another model on the default one.
            let Llm { base_url, provider, api_key, api_key_env_var, workspace_id, model, .. } =
                default.clone();
            let own = profile.clone();
            let profile = match own.base_url.is_none() && own.provider.is_none() {
                true if own.api_key.is_some() || own.api_key_env_var.is_some() => {
                    Llm { base_url, provider, model: own.model.clone().or(model), ..own }
                }
                true => Llm {
                    base_url,
                    provider,
                    api_key,
                    api_key_env_var,
                    workspace_id,
                    model: own.model.clone().or(model),
                    ..own
                },
                false => own,
            };
            Endpoint::new(name, format!("Llm:Profiles:{name}"), profile)
        });
        let endpoints: Vec<_> =
            Endpoint::new("default", "Llm".into(), default.clone()).into_iter().chain(profiles).collect();
        // A vendor's usual variable is named in no setting.
        endpoints.iter().filter_map(|endpoint| endpoint.key().ok()?).for_each(|key| privacy::register(&key));
        let judge = judge::service(&settings);
        let throttle = throttle::Throttle::new(settings.rate_limiting.clone());
        let (first_need, warned, ledger, echoes, replay, recorders) = Default::default();
        Self { settings, endpoints, first_need, judge, throttle, warned, ledger, echoes, replay, recorders }
    }

    pub fn profile_names(&self) -> Vec<&str> {
        let named = self.settings.llm.profiles.keys().chain(self.settings.orkeon.decision.profiles.keys());
        ["default"].into_iter().chain(named.map(String::as_str)).collect()
    }

    fn decision_profile(&self, name: Option<&str>) -> Option<(&String, &crate::settings::DecisionProfile)> {
        self.settings
            .orkeon
            .decision
            .profiles
            .iter()
            .find(|(known, _)| name.is_some_and(|name| known.eq_ignore_ascii_case(name)))
    }

    fn endpoint(&self, name: Option<&str>) -> Result<&Endpoint, Failure> {
        let name = name.unwrap_or("default");
        self.endpoints
            .iter()
            .chain(self.first_need.chosen())
            .find(|endpoint| endpoint.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let known = self.profile_names();
                let message = match known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                    true => {
                        "no model is configured; run `ork setup`, or try things out with --llm-mock".into()
                    }
                    false => format!("no profile is named {name:?}; the profiles are {}", known.join(", ")),
                };
                Failure::new(Code::NoModel, message)
            })
    }

    /// The endpoint that a profile calls, unless a judge routes it elsewhere.
    pub fn target(&self, profile: Option<&str>) -> Result<&Endpoint, Fault> {
        Ok(self.endpoint(
            self.decision_profile(profile).map_or(profile, |(_, decided)| decided.target.as_deref()),
        )?)
    }

    /// Whether nothing stands in for a model.
    pub fn calls_server(&self, caller: &Caller) -> bool {
        !self.echoes && self.replay.is_none() && caller.nearest::<MockedModel>().is_none()
    }

    /// In tokens; 128,000 when neither the settings nor the server tell.
    pub fn window(&self, profile: Option<&str>) -> u64 {
        self.target(profile).ok().and_then(Endpoint::window).unwrap_or(128_000)
    }

    pub async fn send(&self, caller: &Caller, mut request: Request, sink: Sink<'_>) -> Result<Reply, Fault> {
        request.messages = message::repair(&request.messages);
        screen::request(caller, &mut request.messages)?;
        let label = || {
            Label::new(caller, journal::MODEL, request.messages.last().map_or("", |last| &last.content))
                .costly()
        };
        let (reply, is_recalled) = journal::recall_or_do(label, self.fetch(caller, &request, sink)).await;
        let reply = reply?;
        if is_recalled {
            self.account(caller, &request, &reply);
            // A recording must not give this answer to a later request with the same prompt.
            drop(self.replay.as_ref().map(|replay| replay.answer(&request)));
        }
        journal::saved().await;
        for recorder in &self.recorders {
            if let Err(error) = recorder.add(&request, &reply) {
                self.warn_once(caller, format!("cannot record the model's reply: {error}"));
            }
        }
        Ok(reply)
    }

    async fn fetch(&self, caller: &Caller, request: &Request, sink: Sink<'_>) -> Result<Reply, Fault> {
        let profile = request.options.profile.as_deref();
        let watcher = sink.filter(|_| !screen::ANSWERS.is_idle());
        let hand_on = |pieces: Vec<Piece>| {
            if let Some(watcher) = watcher.filter(|_| !pieces.is_empty()) {
                watcher(pieces);
            }
        };
        let pieces = screen::Pieces::default();
        let masking = |batch: Vec<Piece>| hand_on(pieces.mask(&batch));
        let sink: Sink = if watcher.is_some() { Some(&masking) } else { sink };
        let mut reply = match (self.stand_in(caller, request).await?, self.decision_profile(profile)) {
            (Some(reply), _) => request::deliver_whole(reply, sink),
            (None, Some((name, profile))) => {
                decision::Decided { models: self, caller, name, profile }.send(request, sink).await?
            }
            (None, None) => self.send_plain(caller, profile, request, sink).await?,
        };
        hand_on(pieces.rest());
        screen::reply(&mut reply.message);
        message::make_ids_unique(&mut reply.message.tool_calls, &request.messages);
        Ok(reply)
    }

    async fn send_plain(
        &self,
        caller: &Caller,
        profile: Option<&str>,
        request: &Request,
        sink: Sink<'_>,
    ) -> Result<Reply, Failure> {
        self.offer_setup(caller, profile).await;
        self.send_with_fallback(caller, self.endpoint(profile)?, request, sink).await
    }

    /// The reply of a test, a recording or the echo.
    async fn stand_in(&self, caller: &Caller, request: &Request) -> Result<Option<Reply>, Fault> {
        let mocked = match caller.nearest::<MockedModel>() {
            Some(mock) => mock.0(request).await?,
            None => None,
        };
        let reply = match (mocked, &self.replay) {
            (Some(message), _) => Reply {
                message: Message { role: Role::Assistant, ..message },
                model: "mock".into(),
                ..Reply::default()
            },
            (None, Some(replay)) => replay.answer(request)?,
            (None, None) if self.echoes => {
                self.warn_once(caller, "--llm-mock: no model is called, and each prompt is echoed".into());
                let prompt = request.messages.iter().rfind(|message| message.role == Role::User);
                let message = Message::new(Role::Assistant, prompt.map_or("", |prompt| &prompt.content));
                let usage = Usage {
                    prompt_tokens: Some(0),
                    completion_tokens: Some(0),
                    cost: Some(0.0),
                    ..Usage::default()
                };
                Reply { message, usage, model: "echo".into(), cut: false }
            }
            (None, None) => return Ok(None),
        };
        self.account(caller, request, &reply);
        trace::Chat::stood_in(caller, request, &reply);
        Ok(Some(reply))
    }

    fn account(&self, caller: &Caller, request: &Request, reply: &Reply) {
        self.ledger.record(caller, &reply.model, &reply.usage);
        // A budget must also hold with a server that reports nothing.
        budget::spend(
            caller,
            Dimension::Tokens,
            reply.usage.total().unwrap_or_else(|| request.tokens() + reply.message.clone().tokens()),
        );
    }

    fn warn_once(&self, caller: &Caller, warning: String) {
        if self.warned.lock().insert(warning.clone()) {
            caller.notice(Level::Warn, &warning);
        }
    }
}

/// The JSON in an answer, which may stand in a code fence or after the model's thoughts.
pub fn json_in(answer: &str) -> Result<Value, serde_json::Error> {
    let parse = |text: &str| -> serde_json::Result<Value> {
        crate::net::json::check(text.as_bytes()).map_err(<serde_json::Error as serde::de::Error>::custom)?;
        serde_json::from_str(text)
    };
    parse(answer).or_else(|error| {
        let answer = answer.rsplit("</think>").next().unwrap_or(answer);
        let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
        let inside =
            fenced.map_or(answer, |(inside, _)| inside.trim_start_matches(|c: char| c.is_ascii_alphabetic()));
        parse(inside).map_err(|_| error)
    })
}
