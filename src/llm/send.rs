//! Gets a reply from one profile: waits out rate limits, retries, and falls back on other profiles.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use super::dialect::{self, Wire};
use super::endpoint::Endpoint;
use super::failure::{Code, Failure};
use super::message::{Echo, Message, Role};
use super::request::{Piece, Reply, Request, Sink};
use super::trace::Chat;
use super::{Models, text_calls};
use crate::caller::Caller;
use crate::console::Level;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// A provider that keeps announcing short waits must not keep us for ever.
const MAX_WAITS: u32 = 10;

/// What servers say when the model, or the way it is served, has no native tool calls.
const NO_TOOLS: [&str; 4] =
    ["does not support tools", "--jinja", "--enable-auto-tool-choice", "tool use is not supported"];

impl Models {
    pub(super) async fn send_with_fallback(
        &self,
        caller: &Caller,
        first: &Endpoint,
        request: &Request,
        sink: Sink<'_>,
    ) -> Result<Reply, Failure> {
        // Text that has been shown cannot be taken back, so nothing is asked again after it.
        let shown = AtomicBool::new(false);
        let watched = |pieces: Vec<Piece>| {
            shown.fetch_or(pieces.iter().any(|piece| matches!(piece, Piece::Text(_))), Relaxed);
            sink.into_iter().for_each(|sink| sink(pieces.clone()));
        };
        let sink: Sink = if sink.is_some() { Some(&watched) } else { None };
        let mut outcome =
            self.send_to(caller, first, request, sink, &shown, first.settings.fallback.is_empty()).await;
        for (place, name) in first.settings.fallback.iter().enumerate() {
            let Some(failure) =
                outcome.as_ref().err().filter(|failure| failure.calls_for_fallback() && !shown.load(Relaxed))
            else {
                break;
            };
            caller.notice(Level::Warn, &format!("{}; trying the profile {name}", failure.message));
            let mut request = request.clone();
            request.options.model = None;
            outcome = self
                .send_to(
                    caller,
                    self.endpoint(Some(name))?,
                    &request,
                    sink,
                    &shown,
                    place + 1 == first.settings.fallback.len(),
                )
                .await;
        }
        outcome
    }

    async fn send_to(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        request: &Request,
        sink: Sink<'_>,
        shown: &AtomicBool,
        is_last: bool,
    ) -> Result<Reply, Failure> {
        let model = endpoint.model(request.options.model.as_deref()).await?;
        let attempt = || async {
            let has_tools = !request.tools.list.is_empty();
            if !endpoint.text_calls.load(Relaxed) {
                let outcome = self.attempt(caller, endpoint, &model, request, sink).await;
                let lacks_tools = match &outcome {
                    Ok(reply) => {
                        endpoint.vendor.is_local()
                            && !reply.cut
                            && reply.message.content.trim().is_empty()
                            && reply.message.tool_calls.is_empty()
                    }
                    Err(failure) => NO_TOOLS.iter().any(|sign| failure.message.contains(sign)),
                };
                if !(has_tools && lacks_tools) {
                    return outcome;
                }
                self.warn_once(
                    caller,
                    format!(
                        "{model} makes no native tool calls here, so they go as \
                         text; {}:NativeToolCalling false says so at once",
                        endpoint.section
                    ),
                );
                endpoint.text_calls.store(true, Relaxed);
            }
            self.attempt_as_text(caller, endpoint, &model, request, sink).await
        };
        self.retrying(caller, endpoint, is_last, || !shown.load(Relaxed), attempt).await
    }

    /// With another profile to try, there is no waiting for this one.
    pub(super) async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        is_last: bool,
        may_repeat: impl Fn() -> bool,
        attempt: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let mut retries = 0;
        let mut waits = 0;
        let mut waited = Duration::ZERO;
        let max_retries = endpoint.settings.max_retries;
        let max_wait = endpoint.settings.max_rate_limit_wait.0;
        loop {
            let slot = self.throttle.admit(caller, endpoint.base.0.authority()).await?;
            let mut failure = match attempt().await {
                Ok(value) => return Ok(value),
                Err(failure) => endpoint.explain(failure),
            };
            drop(slot);
            failure.window.into_iter().for_each(|window| endpoint.found_window.store(window, Relaxed));
            let pause = match failure.wait {
                _ if !failure.retry || !is_last || !may_repeat() => return Err(failure),
                Some(wait) if waited.saturating_add(wait) > max_wait || waits == MAX_WAITS => {
                    failure.message += &format!(
                        "; it asks for a wait of {} s, and the limit is {}:MaxRateLimitWait",
                        wait.as_secs_f64().ceil(),
                        endpoint.section
                    );
                    return Err(failure);
                }
                Some(wait) if failure.code == Code::RateLimit => {
                    (waits, waited) = (waits + 1, waited + wait);
                    wait
                }
                // Each silence has already cost a whole timeout.
                _ if retries >= max_retries || (failure.code == Code::Timeout && retries > 0) => {
                    return Err(failure);
                }
                _ if failure.code == Code::RateLimit && max_wait.is_zero() => return Err(failure),
                wait => {
                    retries += 1;
                    waited += wait.unwrap_or_default();
                    wait.unwrap_or(
                        FIRST_BACKOFF
                            .mul_f64(2f64.powi(retries.min(7) as i32 - 1) * (0.75 + fastrand::f64() / 2.0)),
                    )
                }
            };
            let what = if failure.code == Code::RateLimit { "rate limit: waiting" } else { "retrying in" };
            caller.notice(Level::Warn, &format!("{} ({what} {:.1} s)", failure.message, pause.as_secs_f64()));
            tokio::time::sleep(pause).await;
        }
    }

    async fn attempt(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        model: &str,
        request: &Request,
        sink: Sink<'_>,
    ) -> Result<Reply, Failure> {
        endpoint.check_fit(request.tokens())?;
        let send = async {
            let mut chat = Chat::start(caller, endpoint, model, request);
            let outcome = self.exchange(caller, endpoint, model, request, sink, &mut chat).await;
            chat.end(&outcome);
            outcome
        };
        self.charge_chat(caller, endpoint, model, request, Box::pin(send)).await
    }

    async fn exchange(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        model: &str,
        request: &Request,
        sink: Sink<'_>,
        chat: &mut Chat,
    ) -> Result<Reply, Failure> {
        let encoded = dialect::encode(&Wire {
            endpoint,
            model,
            request,
            warn: &|warning| self.warn_once(caller, warning),
        });
        let response = endpoint.post(encoded.path, Bytes::from(encoded.body)).await?;
        let draft = endpoint.read_reply(response, sink).await?;
        chat.heard(&draft);
        let mut usage = draft.usage;
        usage.cost = usage.cost.or_else(|| usage.priced(self.price(endpoint, model)?));
        // A reply that is refused or cut inside a call is paid for all the same.
        let (mut reply, echo) = draft.finish(&endpoint.section).inspect_err(|_| {
            if usage.total().is_some() {
                self.ledger.record(caller, model, &usage);
            }
        })?;
        reply.message.echo = echo.map(|data| Echo { owner: encoded.owner, prefix: encoded.prefix, data });
        reply.model = model.into();
        reply.usage = usage;
        self.account(caller, request, &reply);
        Ok(reply)
    }

    async fn attempt_as_text(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        model: &str,
        request: &Request,
        sink: Sink<'_>,
    ) -> Result<Reply, Failure> {
        let mut plain = text_calls::rewrite(request, &self.prompt_profile(endpoint, model)?);
        if request.tools.list.is_empty() {
            return self.attempt(caller, endpoint, model, &plain, sink).await;
        }
        // What has been shown, and whether the rest is being held back.
        let shown = Mutex::new((String::new(), false));
        let filter = |pieces: Vec<Piece>| {
            let (shown, holding) = &mut *shown.lock();
            let pass = |piece| match piece {
                Piece::Text(_) if *holding => None,
                Piece::Text(mut text) => {
                    *holding = text_calls::safe_length(&text) < text.len();
                    text.truncate(text_calls::safe_length(&text));
                    shown.push_str(&text);
                    (!text.is_empty()).then_some(Piece::Text(text))
                }
                other => Some(other),
            };
            let passed: Vec<_> = pieces.into_iter().filter_map(pass).collect();
            sink.filter(|_| !passed.is_empty()).into_iter().for_each(|sink| sink(passed.clone()));
        };
        let mut written = String::new();
        for _ in 0..3 {
            let mut reply = self.attempt(caller, endpoint, model, &plain, Some(&filter)).await?;
            // After a cut, the model either went on from there or began the call again.
            let reads = [written.clone() + &reply.message.content, reply.message.content.clone()]
                .map(|text| text_calls::read(&text, &request.tools));
            if let Some(read) = reads
                .into_iter()
                .find(|read| !read.malformed && (written.is_empty() || !read.calls.is_empty()))
            {
                dialect::check_count(read.calls.len())?;
                let rest = read.text.strip_prefix(shown.lock().0.trim_start()).unwrap_or("").to_owned();
                sink.filter(|_| !rest.is_empty())
                    .into_iter()
                    .for_each(|sink| sink(vec![Piece::Text(rest.clone())]));
                (reply.message.content, reply.message.tool_calls, reply.message.echo) =
                    (read.text, read.calls, None);
                return Ok(reply);
            }
            let advice = match reply.cut {
                true => "Your tool call was cut off. Go on from exactly where it stopped.",
                false => "That tool call was not whole, valid JSON. Write it again.",
            };
            written += &reply.message.content;
            plain.messages.extend(
                [Message::new(Role::Assistant, reply.message.content), Message::aside(advice)].map(Arc::new),
            );
        }
        Err(Failure { retry: false, ..Failure::broken("its tool call was not whole JSON, three times") })
    }

    /// `<home>/prompts/<profile or model>.md`, else a built-in profile.
    fn prompt_profile(&self, endpoint: &Endpoint, model: &str) -> Result<String, Failure> {
        let named = endpoint.settings.prompt_profile.as_deref();
        let file = self
            .settings
            .home
            .join("prompts")
            .join(format!("{}.md", named.unwrap_or(model).replace('/', "-")));
        let built_in = text_calls::PROFILES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(named.unwrap_or("default")));
        crate::disk::read_text(&file).or_else(|error| match built_in {
            Some((_, text)) => Ok((*text).into()),
            None => Err(Failure::new(
                Code::InvalidRequest,
                format!("{}:PromptProfile is neither default nor brief, and ork {error:#}", endpoint.section),
            )),
        })
    }
}
