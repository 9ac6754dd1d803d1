//! The two ops that reach the host. Rust, not the script, says which caller a call belongs to.

use std::rc::Rc;

use deno_core::{Extension, OpState, op2, v8};
use deno_error::JsErrorBox;

use super::channel::Channel;
use super::web;
use crate::frame::{Frame, Kind};

pub fn extension() -> Extension {
    let ops = vec![
        op_send(),
        op_call_blocking(),
        web::op_url(),
        web::op_form_parse(),
        web::op_form_write(),
        web::op_text_decode(),
        web::op_front_matter(),
        web::op_random(),
        web::op_now(),
    ];
    Extension { name: "ork", ops: ops.into(), ..Default::default() }
}

/// The caller's id rides in the engine's continuation-preserved data, so it follows `await`.
fn caller(scope: &mut v8::PinScope) -> u32 {
    let data = scope.get_continuation_preserved_embedder_data();
    data.try_cast::<v8::Number>().map_or(0, |id| id.value() as u32)
}

#[op2(nofast)]
fn op_send(
    scope: &mut v8::PinScope,
    state: &OpState,
    #[smi] kind: u8,
    id: u32,
    #[string] method: String,
    #[string] body: String,
) -> Result<(), JsErrorBox> {
    let kind = Kind::try_from(kind).map_err(JsErrorBox::from_err)?;
    state.borrow::<Rc<Channel>>().send(&Frame { kind, id, caller: caller(scope), method, body });
    Ok(())
}

#[op2]
#[serde]
fn op_call_blocking(
    scope: &mut v8::PinScope,
    state: &OpState,
    #[string] method: String,
    #[string] body: String,
) -> (bool, String) {
    match state.borrow::<Rc<Channel>>().call_blocking(caller(scope), method, body) {
        Ok(body) => (true, body),
        Err(fault) => (false, fault.to_json()),
    }
}
