//! A console that keeps what a command writes, for the script, model or test that ran it.

use std::collections::VecDeque;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::question::Reading;
use super::{Answer, Console, Event, Question};
use crate::caller::Caller;

const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Capture {
    /// Whose console gets the rest. Without one, that is kept too.
    pub outer: Option<Caller>,
    pub answers: Mutex<VecDeque<String>>,
    pub output: Mutex<String>,
    pub asides: Mutex<String>,
}

impl Console for Capture {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        let (kept, text) = match (&event, &self.outer) {
            (Event::Text(text), _) => (&self.output, text.to_string()),
            (Event::Markdown(text) | Event::Diff(text), _) => {
                (&self.output, format!("{}\n", text.trim_end_matches('\n')))
            }
            (Event::Delta(_), _) => return,
            (Event::Notice(super::Level::Error, text), Some(_)) => (&self.asides, format!("{text}\n")),
            (_, Some(outer)) => return outer.console().show(caller, event),
            (_, None) => (&self.asides, super::lines::aside(&event, "", 200).unwrap_or_default()),
        };
        Some(kept.lock())
            .filter(|kept| kept.len() < MAX_BYTES)
            .into_iter()
            .for_each(|mut kept| kept.push_str(&text));
    }

    fn interactive(&self) -> bool {
        self.outer
            .as_ref()
            .map_or_else(|| !self.answers.lock().is_empty(), |outer| outer.console().interactive())
    }

    fn streams(&self) -> bool {
        false
    }

    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        if let Some(outer) = &self.outer {
            return outer.console().ask(caller, question);
        }
        let reading = self.answers.lock().pop_front().map(|line| question.read(&line));
        async { if let Some(Reading::Answer(answer)) = reading { Some(answer) } else { None } }.boxed()
    }
}

/// Shows everything on `outer`'s console, and keeps what is printed or logged.
pub struct Tee {
    pub outer: Caller,
    pub kept: Capture,
}

impl Console for Tee {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        match event {
            Event::Text(text) => self.kept.show(caller, Event::Text(text)),
            Event::Markdown(text) | Event::Notice(super::Level::Info, text) => {
                self.kept.show(caller, Event::Markdown(text))
            }
            _ => {}
        }
        self.outer.console().show(caller, event);
    }

    fn interactive(&self) -> bool {
        self.outer.console().interactive()
    }

    fn streams(&self) -> bool {
        self.outer.console().streams()
    }

    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        self.outer.console().ask(caller, question)
    }
}
