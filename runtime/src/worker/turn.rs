//! One turn of the engine: hand a frame to js/bridge.ts, then run until nothing more can happen.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use anyhow::Context as _;
use deno_core::error::{CoreError, CoreErrorKind};
use deno_core::{JsRuntime, v8};
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use crate::Fault;
use crate::frame::Frame;

pub struct Engine {
    receive: v8::Global<v8::Function>,
    end_turn: v8::Global<v8::Function>,
    fail_all: v8::Global<v8::Function>,
    woken: Arc<Woken>,
    pub runtime: JsRuntime,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Turn {
    Over,
    Again,
    /// The host awaits an answer, and the script awaits nothing that can happen.
    Stalled,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Engine {
    pub fn new(mut runtime: JsRuntime, channel: Rc<Channel>) -> anyhow::Result<Self> {
        runtime.op_state().borrow_mut().put(channel);
        // deno_core does not know of our calls, and would take a top-level await of one for a deadlock.
        runtime.op_state().borrow().external_ops_tracker.ref_op();
        let hooks = runtime.execute_script("ext:ork/start", "__orkStart()")?;
        let [receive, end_turn, fail_all] = {
            deno_core::scope!(scope, runtime);
            let hooks = v8::Local::new(scope, hooks).try_cast::<v8::Array>()?;
            [0, 1, 2].map(|index| {
                let hook =
                    hooks.get_index(scope, index).and_then(|hook| hook.try_cast::<v8::Function>().ok());
                hook.map(|hook| v8::Global::new(scope, hook)).context("js/native.ts did not give its hooks")
            })
        };
        Ok(Self {
            receive: receive?,
            end_turn: end_turn?,
            fail_all: fail_all?,
            woken: Arc::default(),
            runtime,
        })
    }

    pub fn deliver(&mut self, frame: &Frame) -> anyhow::Result<()> {
        let Frame { kind, id, caller, method, body } = frame;
        call(&mut self.runtime, &self.receive, (*kind as u8, id, caller, method, body))?;
        let failure = loop {
            if let Err(error) = self.run() {
                break describe(error);
            }
            match call(&mut self.runtime, &self.end_turn, ())? {
                Some(Turn::Again) => {}
                Some(Turn::Stalled) => break self.explain_stall(),
                Some(Turn::Over) | None => return Ok(()),
            }
        };
        call(&mut self.runtime, &self.fail_all, failure).map(drop)
    }

    fn run(&mut self) -> Result<(), CoreError> {
        let waker = Waker::from(self.woken.clone());
        loop {
            self.woken.0.store(false, Ordering::SeqCst);
            match self.runtime.poll_event_loop(&mut Context::from_waker(&waker), Default::default()) {
                Poll::Pending if self.woken.0.load(Ordering::SeqCst) => {}
                Poll::Pending => return Ok(()),
                Poll::Ready(outcome) => return outcome,
            }
        }
    }

    /// deno_core can point at a stalled top-level await, once it believes that nothing is pending.
    fn explain_stall(&mut self) -> Fault {
        let tracker = self.runtime.op_state().borrow().external_ops_tracker.clone();
        tracker.unref_op();
        let stack = self.run().err().map(|error| describe(error).stack).unwrap_or_default();
        tracker.ref_op();
        Fault { stack, ..Fault::new(Fault::STALLED, "the script awaits a promise that can never settle") }
    }
}

fn call(
    runtime: &mut JsRuntime,
    hook: &v8::Global<v8::Function>,
    argument: impl Serialize,
) -> anyhow::Result<Option<Turn>> {
    deno_core::scope!(scope, runtime);
    let argument = serde_v8::to_v8(scope, argument)?;
    let this = v8::undefined(scope).into();
    let returned = v8::Local::new(scope, hook).call(scope, this, &[argument]);
    let returned = returned.context("the script broke the built-ins that its runtime relies on")?;
    Ok(serde_v8::from_v8(scope, returned)?)
}

pub fn describe(error: CoreError) -> Fault {
    let CoreErrorKind::Js(thrown) = error.as_kind() else {
        return Fault::new("Error", error.to_string());
    };
    let places = thrown.frames.iter().filter_map(|frame| {
        Some(format!("{}:{}:{}", frame.file_name.as_ref()?, frame.line_number?, frame.column_number?))
    });
    let message = thrown.message.as_ref().unwrap_or(&thrown.exception_message);
    Fault { stack: places.collect(), ..Fault::new(thrown.name.as_deref().unwrap_or("Error"), message) }
}
