//! Masks what goes to a model, and what comes back.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::message::{Message, Role};
use super::request::{Piece, ToolOffer};
use crate::caller::{Caller, Kind};
use crate::privacy::{CREDENTIALS, Channel, Guard, SECRETS, Stream, is_local_call};
use crate::settings::DlpAction;

pub const OUTGOING: Guard = CREDENTIALS.on(Channel::ExternalOutput);
/// A credential that the model made up is its script's to see.
pub const ANSWERS: Guard = SECRETS.on(Channel::ExternalOutput);

/// Only the newest words of the user can be blocked. Older ones are masked, so that a session can go on.
pub fn request(caller: &Caller, messages: &mut [Arc<Message>]) -> Result<()> {
    let is_delegated = caller.chain().filter(|step| step.kind() == Kind::Agent).count() > 1;
    let spoken = if is_delegated { OUTGOING.on(Channel::Delegation) } else { OUTGOING };
    if let Some(newest) =
        messages.iter().rfind(|message| !message.aside).filter(|last| last.role == Role::User)
    {
        spoken.check("the prompt", &newest.content)?;
    }
    for message in messages {
        let guard = if message.role == Role::Tool { CREDENTIALS.on(Channel::ToolOutput) } else { spoken };
        if let Some(masked) = message.masked_once(guard) {
            *message = masked;
        }
    }
    Ok(())
}

/// A server may write its own token into a description or a default.
pub fn offer(offer: &mut ToolOffer) {
    CREDENTIALS.mask_in_place(&mut offer.description);
    if !SECRETS.is_idle() {
        SECRETS.mask_value(&mut offer.parameters);
    }
}

/// Before the reply is journaled or shown. What a call writes to a file or runs keeps its personal data.
pub fn reply(message: &mut Message) {
    if ANSWERS.is_idle() {
        return;
    }
    let ways_out = [Channel::Delegation, Channel::Memory, Channel::ExternalOutput];
    // Otherwise it depends on the tool, and is settled when the call is made.
    let is_masked_anyway = ways_out.iter().all(|channel| SECRETS.on(*channel).action() == DlpAction::Mask);
    let leaving = if is_masked_anyway { ANSWERS } else { SECRETS }.redacting();
    ANSWERS.mask_in_place(&mut message.content);
    for call in &mut message.tool_calls {
        if is_local_call(&call.arguments) { SECRETS } else { leaving }.mask_value(&mut call.arguments);
    }
    message.mask_echo(ANSWERS);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Strand {
    Text,
    Reasoning,
    Call(usize),
}

impl Strand {
    fn piece(self, text: String) -> Option<Piece> {
        (!text.is_empty()).then_some(match self {
            Self::Text => Piece::Text(text),
            Self::Reasoning => Piece::Reasoning(text),
            Self::Call(index) => Piece::Call { index, id: None, name: None, arguments_delta: text },
        })
    }
}

fn strand_of(piece: &Piece) -> (Strand, &str) {
    match piece {
        Piece::Text(text) => (Strand::Text, text),
        Piece::Reasoning(text) => (Strand::Reasoning, text),
        Piece::Call { index, arguments_delta, .. } => (Strand::Call(*index), arguments_delta),
    }
}

/// The pieces of one reply.
#[derive(Default)]
pub struct Pieces(Mutex<IndexMap<Strand, Stream>>);

impl Pieces {
    /// A batch is scanned as one text, however many pieces it has.
    pub fn mask(&self, batch: &[Piece]) -> Vec<Piece> {
        let mut streams = self.0.lock();
        let mut masked = Vec::with_capacity(batch.len());
        for alike in batch.chunk_by(|a, b| strand_of(a).0 == strand_of(b).0) {
            let strand = strand_of(&alike[0]).0;
            if strand != Strand::Reasoning {
                let thoughts = streams.get_mut(&Strand::Reasoning).map(Stream::finish);
                masked.extend(thoughts.and_then(|rest| Strand::Reasoning.piece(rest)));
            }
            let text: String = alike.iter().map(|piece| strand_of(piece).1).collect();
            let ready = streams.entry(strand).or_insert_with(|| Stream::new(ANSWERS)).push(&text);
            if ready == text {
                masked.extend_from_slice(alike);
                continue;
            }
            masked.extend(alike.iter().filter_map(opening_of_call));
            masked.extend(strand.piece(ready));
        }
        masked
    }

    /// What was held back, once the reply is whole.
    pub fn rest(&self) -> Vec<Piece> {
        self.0.lock().iter_mut().filter_map(|(strand, stream)| strand.piece(stream.finish())).collect()
    }
}

fn opening_of_call(piece: &Piece) -> Option<Piece> {
    let Piece::Call { index, id, name, .. } = piece.clone() else { return None };
    (id.is_some() || name.is_some()).then_some(Piece::Call {
        index,
        id,
        name,
        arguments_delta: String::new(),
    })
}
