//! Runs the calls of one reply. Reads run together, all else alone, and each call gets a result.

use anyhow::Result;
use futures::{StreamExt, stream};
use ork_runtime::Fault;
use serde_json::{Value, json};

use super::Turn;
use crate::budget::{self, Dimension};
use crate::caller::Kind;
use crate::console::Event;
use crate::gate::{Access, DENIED, Doubted, Origin};
use crate::llm::{Message, ToolCall};
use crate::tools::{self, AnyTool, Outcome};

/// A call that the script has had its say on.
struct Cleared {
    tool: AnyTool,
    input: Value,
    doubted: bool,
}

impl Turn<'_> {
    /// Returns why the turn must end, if the model goes round in circles.
    pub(super) async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Option<String>> {
        let reads = |call: &ToolCall| {
            self.offer
                .find(&call.name)
                .is_ok_and(|tool| tool.access() == Access::Read && tool.name() != "human_input")
        };
        let batches: Vec<_> = calls.chunk_by(|a, b| reads(a) && reads(b)).collect();
        self.must_save |= !calls.iter().all(reads);
        let host = self.host;
        let caller = self.caller;
        let origin = Origin::Model(self.mode);
        let mut stalled = None;
        for batch in batches {
            let mut running = Vec::new();
            for call in batch {
                let cleared = self.clear(call).await;
                let (name, subject) = cleared.as_ref().map_or((&*call.name, String::new()), |cleared| {
                    (cleared.tool.name(), cleared.tool.subject(&cleared.input))
                });
                caller.show(Event::ToolCall {
                    id: &call.id,
                    name,
                    subject: &subject,
                    input: &call.arguments,
                });
                running.push(async move {
                    let Cleared { tool, input, doubted } = cleared?;
                    let doubting =
                        doubted.then(|| caller.child(Kind::Step, tool.name()).with(Doubted).start());
                    let invoked =
                        tools::invoke(host.tools, doubting.as_ref().unwrap_or(caller), &tool, input, origin);
                    crate::telemetry::with_call_id(&call.id, invoked).await
                });
            }
            let at_once = host.settings.orkeon.tools.result_limits.max_parallel_tool_calls.max(1);
            let outcomes: Vec<_> = stream::iter(running).buffered(at_once).collect().await;
            for (call, outcome) in batch.iter().zip(outcomes) {
                if caller.has_ended() {
                    return Err(Fault::cancelled().into());
                }
                let mut result = self.result(call, outcome).await?;
                stalled = self.repeats.watch(call, &mut result, self.spec.max_repeats).or(stalled);
                self.add(result);
            }
        }
        Ok(stalled)
    }

    async fn clear(&self, call: &ToolCall) -> Result<Cleared, Fault> {
        budget::check(self.caller, Dimension::ToolCalls)?;
        budget::spend(self.caller, Dimension::ToolCalls, 1);
        let tool = self.offer.find(&call.name).map_err(|why| Fault::new("Error", why))?.clone();
        // The script judges the arguments that the tool would get, not a spelling of them.
        let mut cleared = Cleared { input: tool.normalise(call.arguments.clone())?, tool, doubted: false };
        let said = self
            .callbacks
            .call::<Value>(
                self.caller,
                "onToolCall",
                json!({ "name": cleared.tool.name(), "input": cleared.input }),
            )
            .await;
        match said.map_err(|fault| Fault::new(DENIED, format!("onToolCall failed: {fault}")))? {
            None => {}
            Some(said) if said == "allow" || said == "ask" => cleared.doubted = said == "ask",
            Some(mut said) if said["input"].is_object() && said["deny"].is_null() => {
                cleared.input = said["input"].take()
            }
            Some(said) => {
                return Err(Fault::new(
                    DENIED,
                    said["deny"].as_str().unwrap_or("onToolCall did not allow it"),
                ));
            }
        }
        Ok(cleared)
    }

    async fn result(&self, call: &ToolCall, outcome: Result<Outcome, Fault>) -> Result<Message> {
        let ok = outcome.is_ok();
        let Outcome { value, text, notes, extras } = outcome.unwrap_or_else(|fault| {
            let text = format!("{}: {fault}", if fault.name == DENIED { "DENIED" } else { "ERROR" });
            Outcome { value: text.into(), ..Outcome::default() }
        });
        let tool = self.offer.find(&call.name).ok();
        let mut text = text.unwrap_or_else(|| value.as_str().map_or_else(|| value.to_string(), String::from));
        let name = tool.map_or(call.name.as_str(), AnyTool::name);
        if self.callbacks.has("onToolResult") {
            let seen = json!({ "call": { "name": name, "input": call.arguments }, "result": value });
            let said =
                self.callbacks.call::<Value>(self.caller, "onToolResult", seen).await?.unwrap_or_default();
            text = said["context"].as_str().map_or(text, String::from);
        }
        // No one result may take more than a third of a small window.
        let room = self.host.models.window(self.spec.options.profile.as_deref()) as usize * 4 / 3;
        let text = cut(
            text,
            tool.map_or(4000, |tool| tool.cut(&self.host.settings)).min(room),
            name == "shell_command",
        );
        let text = [text].into_iter().chain(notes).collect::<Vec<_>>().join("\n");
        let diff = Some(extras.diff.as_str()).filter(|diff| !diff.is_empty());
        self.caller.show(Event::ToolResult { id: &call.id, name, ok, output: &text, diff });
        Ok(Message { images: extras.images, ..Message::result(call, text, !ok) })
    }
}

/// A command's output keeps its end too, where the errors and the exit code are.
fn cut(text: String, limit: usize, keeps_end: bool) -> String {
    let length = if text.len() <= limit { 0 } else { text.chars().count() };
    if length <= limit {
        return text;
    }
    let kept_end = if keeps_end { limit * 2 / 3 } else { 0 };
    let offset = |chars| text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset);
    let head = &text[..offset(limit - kept_end)];
    let tail = &text[offset(length - kept_end)..];
    let gap = if keeps_end { format!("\n[…]\n{tail}") } else { String::new() };
    format!("{head}{gap}\n[... truncated, {} chars omitted. Ask for a smaller part.]", length - limit)
}
