//! Tells a provider's errors apart, and how long a rate limit asks us to wait.

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use ork_runtime::Fault;
use serde_json::Value;

use crate::words::brief;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NoModel,
    Auth,
    InvalidRequest,
    RateLimit,
    /// The account has no credit: waiting cures nothing.
    Quota,
    ContextOverflow,
    Network,
    Timeout,
    Server,
    BrokenStream,
    Refused,
    /// The user's own `TokenBudget` is spent.
    TokenBudget,
    CostBudget,
}

#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub status: Option<u16>,
    pub retry: bool,
    /// The wait that the provider announced.
    pub wait: Option<Duration>,
    /// The window, when an overflow error tells it.
    pub window: Option<u64>,
}

const OVERFLOW: [&str; 16] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "prompt too long",
    "exceeds the context window",
    "maximum context length",
    "input token count",
    "exceeded model token limit",
    "greater than the context length",
    "exceed context limit",
    "maximum context limit",
    "longer than the model's context length",
    "input tokens exceed the configured limit",
    "exceeds the available context size",
    "input is too long",
    "\"1261\"",
];

const SPENT: [&str; 4] =
    ["spend_limit_reached", "credit_balance_exhausted", "insufficient_quota", "billing_error"];

/// The kinds of error that come inside a stream, with no status to tell that asking again is futile.
const BARRED: [&str; 2] = ["authentication_error", "permission_error"];
const FILTERED: [&str; 3] = ["policy_violation", "bio_policy", "invalid_prompt"];
const INVALID: [&str; 5] = ["invalid_", "not_found", "image_", "_image", "data_residency"];

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let retry = matches!(
            code,
            Code::RateLimit | Code::Network | Code::Timeout | Code::Server | Code::BrokenStream
        );
        Self { code, message: message.into(), status: None, retry, wait: None, window: None }
    }

    pub fn broken(what: impl std::fmt::Display) -> Self {
        Self::new(Code::BrokenStream, format!("the model's reply broke off: {what}"))
    }

    /// For a reply past one of our limits. Asking again would bring the same.
    pub fn excessive(what: impl std::fmt::Display) -> Self {
        Self {
            retry: false,
            ..Self::new(Code::BrokenStream, format!("the model's reply is refused: {what}"))
        }
    }

    /// From an error body, or an error event inside a stream (which has no status).
    pub fn from_body(status: Option<u16>, body: &str) -> Self {
        let parsed: Value = crate::net::json::parse(body.as_bytes()).unwrap_or_default();
        let outer = parsed.get(0).unwrap_or(&parsed);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let message = error.get("message").or(error.get("detail")).unwrap_or(error);
        let message = match message {
            Value::String(text) => text.chars().take(1000).collect(),
            Value::Null => brief(body, 300),
            other => brief(&other.to_string(), 1000),
        };
        // Beside the error there may be the prompt and the reply so far, whose words say nothing of it.
        let lower = if error.is_object() { error.to_string().to_lowercase() } else { body.to_lowercase() };
        let kind = format!("{} {}", error["type"], error["code"]);
        let is_of_kind = |kinds: &[&str]| kinds.iter().any(|sign| kind.contains(sign));
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let inner = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let code = match status.or(inner) {
            Some(402) => Code::Quota,
            _ if says(&SPENT) => Code::Quota,
            Some(429) => Code::RateLimit,
            _ if says(&OVERFLOW) => Code::ContextOverflow,
            Some(401 | 403) => Code::Auth,
            Some(408 | 409 | 500..) => Code::Server,
            Some(_) => Code::InvalidRequest,
            None if says(&["rate_limit"]) => Code::RateLimit,
            None if is_of_kind(&BARRED) => Code::Auth,
            None if is_of_kind(&FILTERED) => Code::Refused,
            None if is_of_kind(&INVALID) || says(&["invalid_request"]) => Code::InvalidRequest,
            None => Code::Server,
        };
        let details = error["details"].as_array().into_iter().flatten();
        let wait = details.filter_map(|detail| go_duration(detail["retryDelay"].as_str()?)).max();
        Self { status, wait, window: error["n_ctx"].as_u64(), ..Self::new(code, message) }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let mut failure = Self::from_body(Some(status), body);
        if failure.retry {
            let wait = failure.wait.max(announced_wait(headers, matches!(status, 429 | 529)));
            // A moment that has passed, as by a clock that is ahead, is no reason to ask again at once.
            failure.wait = wait.filter(|wait| !wait.is_zero());
        }
        if status == 529 && failure.wait.is_some() {
            failure.code = Code::RateLimit;
        }
        match headers.get("x-should-retry").map(|value| value.as_bytes()) {
            Some(b"true") => failure.retry = true,
            Some(b"false") => failure.retry = false,
            _ => {}
        }
        failure
    }

    /// Whether another profile may do better.
    pub fn calls_for_fallback(&self) -> bool {
        matches!(
            self.code,
            Code::RateLimit | Code::Quota | Code::Network | Code::Timeout | Code::Server | Code::BrokenStream
        )
    }
}

pub const CONTEXT_OVERFLOW: &str = "ContextOverflowError";

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let spent =
            |dimension| Self::new("BudgetExhaustedError", &failure.message).with("dimension", dimension);
        let name = match failure.code {
            Code::TokenBudget => return spent("tokens"),
            Code::CostBudget => return spent("cost"),
            Code::RateLimit => "LlmRateLimitError",
            Code::ContextOverflow => CONTEXT_OVERFLOW,
            _ => "LlmError",
        };
        Self::new(name, failure.message)
            .with("code", serde_json::json!(failure.code))
            .with("status", failure.status)
    }
}

/// The longest window announced, leaving out buckets that are not empty.
fn announced_wait(headers: &HeaderMap, limited: bool) -> Option<Duration> {
    let until =
        |moment: Timestamp| Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    let wait = |name: &str, text: &str| match name {
        "retry-after-ms" => go_duration(text).map(|seconds| seconds / 1000),
        "retry-after" => go_duration(text)
            .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok().map(until)),
        _ if !limited || !name.contains("ratelimit") || !name.contains("reset") => None,
        _ if headers.get(name.replace("reset", "remaining")).is_some_and(|left| left != "0") => None,
        _ => match text.parse::<i64>() {
            Ok(milliseconds @ 1_000_000_000_000..) => {
                Timestamp::from_millisecond(milliseconds).ok().map(until)
            }
            Ok(seconds @ 1_000_000_000..) => Timestamp::from_second(seconds).ok().map(until),
            _ => go_duration(text).or_else(|| text.parse().ok().map(until)),
        },
    };
    headers.iter().filter_map(|(name, value)| wait(name.as_str(), value.to_str().ok()?.trim())).max()
}

/// `20ms`, `6m0s`, or bare seconds.
fn go_duration(text: &str) -> Option<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok(),
    }
}
