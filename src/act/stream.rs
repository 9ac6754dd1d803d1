//! Sends one request, and hands its pieces to the screen and to the script as they come.

use crate::scripts::crews::Shown;
use ork_runtime::Fault;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::caller::{Caller, Kind};
use crate::console::Event;
use crate::host::Host;
use crate::journal::{self, Label, Streaming};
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
    let (forward, batches) = mpsc::unbounded_channel();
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
    let (reply, handed) = tokio::try_join!(reply, hand_on(caller, callbacks, batches))?;
    // A reply that comes from a journal may have outlasted its pieces.
    let rest =
        reply.message.content.strip_prefix(&handed).filter(|rest| !rest.is_empty() && journal::is_kept());
    if let Some(rest) = rest {
        callbacks.call::<Value>(caller, "pieces", json!([Piece::Text(rest.into())])).await?;
    }
    ending.1 = reply.usage.total();
    if let Some(shown) = caller.nearest::<Shown>().filter(|_| shows && caller.console().streams()) {
        *shown.0.lock() = Some(reply.message.content.clone());
    }
    Ok(reply)
}

/// Gives the text that the script has had.
async fn hand_on(
    caller: &Caller,
    callbacks: &Callbacks,
    mut batches: mpsc::UnboundedReceiver<Vec<Piece>>,
) -> Result<String, Fault> {
    let mut text = String::new();
    let mut streaming = None;
    while callbacks.has("pieces") {
        let next = async {
            let mut waiting = Vec::new();
            batches.recv_many(&mut waiting, usize::MAX).await;
            streaming = streaming.take().or_else(Streaming::begin);
            Ok((!waiting.is_empty()).then(|| waiting.concat()))
        };
        let Some(pieces) = journal::once(|| Label::new(caller, journal::PIECES, ""), next).await? else {
            break;
        };
        text.extend(
            pieces
                .iter()
                .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None }),
        );
        callbacks.call::<Value>(caller, "pieces", json!(pieces)).await?;
    }
    Ok(text)
}

/// Tells the console of the end, also when the request is dropped.
struct Ending<'a>(&'a Caller, Option<u64>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.show(Event::ReplyEnd { tokens: self.1 });
    }
}
