//! A span. Its parent comes from the chain of callers, never from the thread, which all work shares.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use opentelemetry::trace::Status;
use opentelemetry::{Context, Value};
use ork_runtime::Fault;
use parking_lot::Mutex;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{ACTIVE, Active};
use crate::caller::{Builder, Caller};

const MAX_TEXT_BYTES: usize = 16 << 10;

pub(super) type Attributes = IndexMap<&'static str, Value>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Command,
    Crew,
    Agent,
    Model,
    Tool,
    Send,
    Receive,
}

/// Does nothing while telemetry is off. One that is dropped before its end was cancelled.
#[derive(Default)]
pub struct Span(Option<Arc<Shared>>);

/// Also attached to a caller, which may outlive the span by far.
pub(super) struct Shared {
    active: &'static Active,
    pub operation: Operation,
    context: Context,
    open: Mutex<Option<Open>>,
}

struct Open {
    span: tracing::Span,
    started: Instant,
    /// Kept here until the end, as the SDK would export a key twice if it were set twice.
    attributes: Attributes,
}

/// As much of a text as a span takes, masked.
pub fn cut(text: &str) -> String {
    let text = crate::privacy::LOGS.mask_start(text, MAX_TEXT_BYTES);
    match &text[..text.floor_char_boundary(MAX_TEXT_BYTES)] {
        head if head.len() < text.len() => format!("{head}…"),
        whole => whole.into(),
    }
}

/// The spans of a caller's chain, nearest first.
pub(super) fn above(caller: &Caller) -> impl Iterator<Item = &Arc<Shared>> {
    caller.all()
}

impl Shared {
    pub fn set(&self, key: &'static str, value: impl Into<Value>) {
        if let Some(open) = &mut *self.open.lock() {
            open.attributes.insert(key, value.into());
        }
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.open.lock().as_ref()?.attributes.get(key).cloned()
    }

    pub fn fail(&self, fault: &Fault) {
        let Some(open) = &mut *self.open.lock() else { return };
        let kind = match fault.fields.get("code").and_then(|code| code.as_str()) {
            _ if fault.is_cancelled() => "cancelled",
            Some(code) if self.operation == Operation::Model => code,
            _ => &fault.name,
        };
        // A message may quote a prompt, an argument or a file.
        let description = if self.active.captures_content { &fault.message } else { kind };
        open.span.set_status(Status::error(cut(description)));
        open.attributes.insert("error.type", cut(kind).into());
    }

    /// Only the first end counts.
    pub fn end(&self, fault: Option<&Fault>) {
        fault.into_iter().for_each(|fault| self.fail(fault));
        let Some(Open { span, started, attributes }) = self.open.lock().take() else { return };
        self.active.instruments.record(self.operation, &attributes, started.elapsed());
        attributes.into_iter().for_each(|(key, value)| span.set_attribute(key, value));
    }
}

impl Span {
    pub(super) fn start(caller: &Caller, operation: Operation, name: std::fmt::Arguments) -> Self {
        let Some(active) = ACTIVE.get() else { return Self::default() };
        let kind = match operation {
            Operation::Model => "client",
            Operation::Send => "producer",
            Operation::Receive => "consumer",
            _ => "internal",
        };
        let span = tracing::info_span!(parent: None, "work", otel.name = %name, otel.kind = kind);
        let parent = above(caller).next().map_or(&active.outside, |parent| &parent.context);
        drop(span.set_parent(parent.clone()));
        let context = span.context();
        let open = Open { span, started: Instant::now(), attributes: Attributes::new() };
        Self(Some(Arc::new(Shared { active, operation, context, open: Mutex::new(Some(open)) })))
    }

    pub fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    /// `None` sets nothing.
    pub fn set(&self, key: &'static str, value: Option<impl Into<Value>>) -> &Self {
        if let (Some(shared), Some(value)) = (&self.0, value) {
            shared.set(key, value);
        }
        self
    }

    pub fn text<'a>(&self, key: &'static str, text: impl Into<Option<&'a str>>) -> &Self {
        self.set(key, text.into().filter(|_| self.is_recording()).map(cut))
    }

    pub fn count(&self, key: &'static str, count: Option<u64>) -> &Self {
        self.set(key, count.and_then(|count| i64::try_from(count).ok()))
    }

    /// For what stays out unless the user asks for it.
    pub fn content(&self, key: &'static str, write: impl FnOnce() -> String) -> &Self {
        self.set(key, self.0.as_ref().filter(|shared| shared.active.captures_content).map(|_| write()))
    }

    /// Makes it the parent of all that the new caller does.
    pub fn attach(&self, builder: Builder) -> Builder {
        match &self.0 {
            Some(shared) => builder.with(shared.clone()),
            None => builder,
        }
    }

    pub fn end(mut self, fault: Option<&Fault>) {
        self.0.take().inspect(|shared| shared.end(fault));
    }

    /// For work that a script ends, with [`super::end_scope`], unless it is cancelled or dies first.
    pub fn last_as_long_as(self, caller: &Caller) {
        let Some(active) = self.0.as_ref().map(|shared| shared.active) else { return };
        let caller = caller.clone();
        active.watchers.spawn(async move {
            caller.ended().await;
            drop(self);
        });
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.0.take().inspect(|shared| shared.end(Some(&Fault::cancelled())));
    }
}
