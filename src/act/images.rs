//! An image that a model refuses stays in the history, and must not fail every later request.

use std::sync::Arc;

use ork_runtime::Fault;

use crate::llm::Message;

const LEFT_OUT: &str = "\n[The model refused this request's images, so they are left out.]";

/// No provider has a code for it. llama.cpp answers with 500.
pub fn were_refused(fault: &Fault) -> bool {
    let said = fault.message.to_lowercase();
    let names_images =
        ["image", "multimodal", "multi-modal", "vision"].iter().any(|sign| said.contains(sign));
    let status = fault.fields.get("status").and_then(|status| status.as_u64());
    fault.name == "LlmError" && (status == Some(413) || names_images)
}

pub fn leave_out(messages: &mut [Arc<Message>]) {
    for message in messages.iter_mut().filter(|message| !message.images.is_empty()) {
        let message = Arc::make_mut(message);
        message.images.clear();
        message.content += LEFT_OUT;
        message.memo = Default::default();
    }
}
