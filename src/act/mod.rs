//! The loop of `ctx.llm.act`: ask the model, run its calls, and go round until it answers.

mod calls;
mod context;
mod images;
mod offer;
mod repeats;
mod stream;

use std::sync::Arc;

use anyhow::Result;
use ork_runtime::Fault;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::budget::{self, Dimension};
use crate::caller::Caller;
use crate::console::Level;
use crate::gate::{DENIED, Mode};
use crate::hooks::Event;
use crate::host::Host;
use crate::llm::{self, CONTEXT_OVERFLOW, Message, Reply, Request, Role};
use crate::scripts::Callbacks;
pub use stream::send;

/// How often in one turn a stop hook may send the model back to work.
const MAX_STOP_BLOCKS: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    prompt: String,
    system: Option<String>,
    context: Option<String>,
    /// An earlier `act`'s transcript, to go on from.
    history: Vec<Arc<Message>>,
    keep_transcript: bool,
    /// Zero is no cap.
    max_iterations: usize,
    max_repeats: Option<usize>,
    permission_mode: Option<String>,
    tools: Vec<String>,
    own_tools: Vec<offer::OwnTool>,
    options: llm::Options,
    /// The conversation is the session's: it starts from its history, and is saved to it.
    session: bool,
    quiet: bool,
    context_pressure: context::Pressure,
    prune: Option<context::Prune>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Acted {
    output: String,
    iterations: usize,
    #[serde(flatten)]
    flags: serde_json::Map<String, Value>,
}

struct Turn<'a> {
    host: &'static Host,
    caller: &'a Caller,
    callbacks: &'a Callbacks,
    spec: Spec,
    mode: Mode,
    offer: offer::Offer,
    /// The system prompt and the context.
    opening: Vec<Arc<Message>>,
    window: context::Window,
    repeats: repeats::Repeats,
    /// The model has refused an image.
    is_blind: bool,
    /// The user has spoken, or a call has changed something, which a resumed session must know. Reads can wait.
    must_save: bool,
    acted: Acted,
}

pub async fn act(
    host: &'static Host,
    caller: &Caller,
    callbacks: &Callbacks,
    mut spec: Spec,
) -> Result<Acted> {
    let mode = host.gate.mode_for(caller, spec.permission_mode.as_deref().map(str::parse).transpose()?);
    let offer = offer::Offer::new(host, caller, callbacks, &mut spec, mode).await?;
    let opening = spec
        .system
        .take()
        .map(|system| Message::new(Role::System, system))
        .into_iter()
        .chain(spec.context.take().map(Message::aside));
    let opening = opening.filter(|message| !message.content.is_empty()).map(Arc::new).collect();
    let (window, repeats, is_blind, must_save, acted) = Default::default();
    spec.options = host.with_session_choices(spec.options.on_trial(caller));
    let mut turn = Turn {
        host,
        caller,
        callbacks,
        spec,
        mode,
        offer,
        opening,
        window,
        repeats,
        is_blind,
        must_save,
        acted,
    };
    let _steerable = turn.spec.session.then(|| host.session.open_turn()).transpose()?;
    turn.open().await?;
    turn.acted.output = turn.run().await?;
    if turn.spec.keep_transcript {
        turn.acted.flags.insert("transcript".into(), json!(turn.spec.history));
    }
    Ok(turn.acted)
}

impl Turn<'_> {
    async fn open(&mut self) -> Result<()> {
        let prompt = std::mem::take(&mut self.spec.prompt);
        if self.spec.session && self.host.models.calls_server(self.caller) {
            self.host.models.offer_setup(self.caller, self.spec.options.profile.as_deref()).await;
            // Nothing is saved of a request that cannot be sent.
            self.host.models.target(self.spec.options.profile.as_deref())?;
        }
        self.hear(prompt).await
    }

    /// Adds what the user said, after the prompt hooks.
    async fn hear(&mut self, text: String) -> Result<()> {
        if !self.spec.session {
            self.add(Message::new(Role::User, text));
            return Ok(());
        }
        let said = self.host.hooks.fire(self.caller, Event::Prompt, json!({ "text": text })).await?;
        self.must_save = true;
        let timestamp = Some(jiff::Timestamp::now().to_string());
        self.host.session.try_append(Arc::new(Message {
            timestamp,
            ..Message::new(Role::User, said.event["text"].as_str().unwrap_or(&text))
        }))?;
        self.host
            .session
            .take_asides()
            .into_iter()
            .chain(said.context)
            .for_each(|context| self.add(Message::aside(context)));
        Ok(())
    }

    fn add(&mut self, message: Message) {
        if self.spec.session {
            self.host.session.append(message.into())
        } else {
            self.spec.history.push(message.into())
        }
    }

    fn history(&self) -> Vec<Arc<Message>> {
        if self.spec.session { self.host.session.messages() } else { self.spec.history.clone() }
    }

    fn flag(&mut self, name: &str) {
        self.acted.flags.insert(name.into(), true.into());
    }

    /// Adds what has come since the last step. With `finishing`, the script may wait for its children.
    async fn take_news(&mut self, finishing: bool) -> Result<bool> {
        let news: Vec<String> = self
            .callbacks
            .call(self.caller, "news", json!({ "finishing": finishing }))
            .await?
            .unwrap_or_default();
        let steering = if self.spec.session { self.host.session.take_steering() } else { Vec::new() };
        let any = !news.is_empty() || !steering.is_empty();
        news.into_iter().for_each(|text| self.add(Message::aside(text)));
        for text in steering {
            if let Err(error) = self.hear(text).await {
                self.caller.notice(Level::Warn, &error.to_string());
            }
        }
        Ok(any)
    }

    async fn run(&mut self) -> Result<String> {
        let mut stop_blocks = 0;
        let mut was_blank = false;
        while self.spec.max_iterations == 0 || self.acted.iterations < self.spec.max_iterations {
            self.take_news(false).await?;
            budget::check(self.caller, Dimension::ToolCalls)?;
            if let Err(spent) = budget::check_tokens(self.caller) {
                return self.last_word(spent).await;
            }
            if std::mem::take(&mut self.must_save) && self.spec.session {
                self.host.store.flush().await;
            }
            let Reply { message, cut, .. } = self.ask(true).await?;
            let answer = message.content.clone();
            let calls = message.tool_calls.clone();
            let is_blank = answer.trim().is_empty() && calls.is_empty();
            if !is_blank {
                self.add(message);
            }
            if !calls.is_empty() {
                if let Some(why) = self.run_calls(&calls).await? {
                    self.flag("stalled");
                    return Ok(why);
                }
                continue;
            }
            if (is_blank && !std::mem::replace(&mut was_blank, true)) || self.take_news(true).await? {
                continue;
            }
            if self.spec.session && stop_blocks < MAX_STOP_BLOCKS {
                match self.host.hooks.fire(self.caller, Event::Stop, json!({ "answer": answer })).await {
                    Err(block) if block.name == DENIED => {
                        stop_blocks += 1;
                        self.caller.notice(Level::Info, &block.message);
                        self.add(Message::aside(format!("You cannot stop yet: {block}")));
                        continue;
                    }
                    other => other.map(drop)?,
                }
            }
            if cut {
                self.flag("cut");
                self.caller.notice(
                    Level::Warn,
                    "the answer was cut short by the token limit (Llm:MaxTokens, or the model's window)",
                );
            }
            return Ok(answer);
        }
        self.flag("exhausted");
        Ok(format!("(stopped after {} iterations with no final answer)", self.acted.iterations))
    }

    async fn last_word(&mut self, spent: Fault) -> Result<String> {
        if self.acted.iterations == 0 {
            return Err(spent.into());
        }
        self.add(Message::aside(
            "The token budget is spent. Call no tool. Say what you have done, and what is left.",
        ));
        let last = self
            .ask(false)
            .await
            .ok()
            .filter(|reply| !reply.message.content.trim().is_empty())
            .ok_or(spent)?
            .message
            .content;
        self.add(Message::new(Role::Assistant, &last));
        self.flag("budgetExhausted");
        Ok(last)
    }

    async fn ask(&mut self, with_tools: bool) -> Result<Reply> {
        self.acted.iterations += 1;
        self.relieve().await?;
        loop {
            let tools = if with_tools { self.offer.offers.clone() } else { Arc::default() };
            let mut messages = [self.opening.clone(), self.history()].concat();
            if self.is_blind {
                images::leave_out(&mut messages);
            }
            let has_images = messages.iter().any(|message| !message.images.is_empty());
            let request = Request { messages, tools, options: self.spec.options.clone() };
            let estimate = request.tokens();
            match send(self.host, self.caller, self.callbacks, request, self.spec.quiet).await {
                Err(fault) if fault.name == CONTEXT_OVERFLOW && self.compact(true).await? => {}
                Err(fault) if has_images && images::were_refused(&fault) => {
                    self.is_blind = true;
                    self.caller
                        .notice(Level::Warn, &format!("the request goes again without its images: {fault}"));
                }
                outcome => {
                    return Ok(outcome.inspect(|reply| self.window.charge(self.caller, estimate, reply))?);
                }
            }
        }
    }
}
