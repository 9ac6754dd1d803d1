//! Sends one request, and hands its pieces to the screen and to the script as they come.

use crate::scripts::crews::Shown;
use ork_runtime::Fault;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::caller::{Caller, Kind};
use crate::console::Event;
use crate::host::Host;
use crate::llm::{Piece, Reply, Request};
use crate::scripts::Callbacks;

pub async fn send(
    host: &'static Host,
    caller: &Caller,
    callbacks: &Callbacks,
    request: Request,
    quiet: bool,
) -> Result<Reply, Fault> {
    // An agent that a tool started works for the model, not for the user.
    let shows =
        !quiet && host.settings.orkeon.cli.console_streaming.enabled && caller.within(Kind::Tool).is_none();
    let (forward, mut batches) = mpsc::unbounded_channel();
    let forward = callbacks.has("pieces").then_some(forward);
    let is_watched = forward.is_some() || (shows && caller.console().streams());
    let sink = move |pieces: Vec<Piece>| {
        for piece in pieces.iter().filter(|_| shows) {
            match piece {
                Piece::Text(text) => caller.show(Event::Delta(text)),
                Piece::Reasoning(text) => caller.show(Event::Reasoning(text)),
                Piece::Call { .. } => {}
            }
        }
        forward.iter().for_each(|forward| drop(forward.send(pieces.clone())));
    };
    let mut ending = Ending(caller, None);
    caller.show(Event::ReplyStart);
    let reply = async move {
        // With nobody watching, a broken stream can be asked for again.
        let watched = is_watched || (shows && host.wants_deltas);
        host.models.send(caller, request, if watched { Some(&sink) } else { None }).await
    };
    let hand_on = async {
        let mut waiting = Vec::new();
        while batches.recv_many(&mut waiting, usize::MAX).await > 0 {
            callbacks.call::<Value>(caller, "pieces", json!(std::mem::take(&mut waiting).concat())).await?;
        }
        Ok(())
    };
    let (reply, ()) = tokio::try_join!(reply, hand_on)?;
    ending.1 = reply.usage.total();
    if let Some(shown) = caller.nearest::<Shown>().filter(|_| shows && caller.console().streams()) {
        *shown.0.lock() = Some(reply.message.content.clone());
    }
    Ok(reply)
}

/// Tells the console of the end, also when the request is dropped.
struct Ending<'a>(&'a Caller, Option<u64>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.show(Event::ReplyEnd { tokens: self.1 });
    }
}
