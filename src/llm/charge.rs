//! Prices each request to a server, and charges it to the `TokenBudget`.

use serde_json::Value;

use super::Models;
use super::endpoint::Endpoint;
use super::failure::{Code, Failure};
use super::message::estimate_tokens;
use super::request::{Reply, Request};
use super::usage::Usage;
use crate::caller::Caller;
use crate::quota::{Amount, Estimate, Refusal};
use crate::settings::Price;

/// The tokens held for a reply that no `MaxTokens` bounds.
const USUAL_REPLY: u64 = 4096;

/// A request, before it is sent. The sizes are in tokens.
struct Order<'a> {
    endpoint: &'a Endpoint,
    model: &'a str,
    prompt: u64,
    longest_reply: u64,
}

impl Models {
    pub(super) fn price<'a>(&'a self, endpoint: &'a Endpoint, model: &str) -> Option<&'a Price> {
        let mut prices = endpoint.settings.prices.iter().chain(&self.settings.llm.prices);
        let (_, price) = prices.find(|(name, _)| name.eq_ignore_ascii_case(model))?;
        let mut rates =
            [price.input, price.output].into_iter().chain(price.cache_read).chain(price.cache_write);
        rates.all(|rate| rate.is_finite() && rate >= 0.0).then_some(price)
    }

    pub(super) async fn charge_chat(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        model: &str,
        request: &Request,
        send: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let order = || {
            let longest_reply =
                request.options.max_tokens.or(endpoint.settings.max_tokens).unwrap_or(USUAL_REPLY);
            Order { endpoint, model, prompt: request.tokens(), longest_reply }
        };
        self.charge(caller, order, send, |reply| (reply.usage, reply.message.clone().tokens())).await
    }

    /// For embeddings and decisions, which are paid for by their input.
    pub(super) async fn charge_json(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        body: &Value,
        send: impl Future<Output = Result<Value, Failure>>,
    ) -> Result<Value, Failure> {
        let model = body["model"].as_str().unwrap_or_default();
        let order =
            || Order { endpoint, model, prompt: estimate_tokens(&body.to_string()), longest_reply: 0 };
        self.charge(caller, order, send, |answer| (Usage::from_openai(&answer["usage"]), 0)).await
    }

    /// `measure` gives what the server reported, and an estimate of the reply's tokens.
    async fn charge<'a, T>(
        &self,
        caller: &Caller,
        order: impl FnOnce() -> Order<'a>,
        send: impl Future<Output = Result<T, Failure>>,
        measure: impl FnOnce(&T) -> (Usage, u64),
    ) -> Result<T, Failure> {
        let Some(spending) = self.ledger.spending else { return send.await };
        let Order { endpoint, model, prompt, longest_reply } = order();
        let price = self.price(endpoint, model);
        // A budget must also hold with a server that reports nothing.
        let amount = |reported: Usage, prompt: u64, reply: u64| {
            let prompt = reported.prompt_tokens.unwrap_or(prompt);
            let reply = reported.completion_tokens.unwrap_or(reply);
            let usage = Usage { prompt_tokens: Some(prompt), completion_tokens: Some(reply), ..reported };
            let dollars = usage.cost.or_else(|| usage.priced(price?)).unwrap_or(0.0);
            Amount { tokens: prompt.saturating_add(reply), dollars }
        };
        let estimate = Estimate {
            model,
            is_priced: price.is_some(),
            prompt: amount(Usage::default(), prompt, 0),
            reply: amount(Usage::default(), 0, longest_reply),
        };
        let Some(hold) = spending.hold(caller, &estimate).await? else { return send.await };
        let outcome = send.await;
        let used = match &outcome {
            Ok(answer) => {
                let (reported, reply) = measure(answer);
                amount(reported, prompt, reply)
            }
            Err(failure) if may_be_billed(failure) => estimate.prompt,
            Err(_) => Amount::default(),
        };
        // The reply is paid for, so it is not thrown away.
        if let Err(error) = hold.settle(used).await {
            self.warn_once(caller, format!("TokenBudget cannot record a request yet: {error:#}"));
        }
        outcome
    }
}

/// Whether the model had begun. An error status, or a server out of reach, costs nothing.
fn may_be_billed(failure: &Failure) -> bool {
    failure.status.is_none() && matches!(failure.code, Code::BrokenStream | Code::Timeout | Code::Refused)
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Tokens(_) => Code::TokenBudget,
            Refusal::Cost(_) => Code::CostBudget,
            Refusal::Unpriced(_) | Refusal::Store(_) => Code::InvalidRequest,
        };
        Self::new(code, refusal.to_string())
    }
}
