//! A2A's methods, whichever binding brought them.

use a2a::{A2AError, ListTasksRequest, SendMessageRequest, TaskState, methods};
use futures::stream::{self, BoxStream, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::task::{self, LABEL};
use crate::runs::{Filter, Run, State};
use crate::serve::Server;
use crate::serve::crews::is_under_way;
use crate::words::brief;

const MAX_ID_BYTES: usize = 256;
const PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;
/// How many runs a listing reads from the store at once.
const BATCH: usize = 500;

type Result<T> = std::result::Result<T, A2AError>;

pub enum Reply {
    One(Value),
    Stream(BoxStream<'static, Result<Value>>),
}

#[derive(Clone, Copy)]
pub struct Agent {
    server: &'static Server,
    crew: &'static str,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_path_to_error::deserialize(params)
        .map_err(|error| A2AError::invalid_params(brief(&error.to_string(), 300)))
}

fn internal(error: anyhow::Error) -> A2AError {
    A2AError::internal(format!("{error:#}"))
}

/// In protobuf's JSON, an empty text is one that was left out.
fn given(id: &Option<String>) -> Result<Option<&str>> {
    match id.as_deref() {
        Some(id) if id.len() > MAX_ID_BYTES || id.contains(char::is_control) => {
            Err(A2AError::invalid_params(format!("an id is at most {MAX_ID_BYTES} bytes of printable text")))
        }
        id => Ok(id.filter(|id| !id.is_empty())),
    }
}

impl Agent {
    pub fn named(server: &'static Server, crew: &str) -> Option<Self> {
        server.menu.crews.get_key_value(crew).map(|(crew, _)| Self { server, crew })
    }

    pub async fn call(self, method: &str, params: Value) -> Result<Reply> {
        Ok(match method {
            methods::SEND_MESSAGE => {
                let request: SendMessageRequest = read(params)?;
                let mut run = self.send(&request).await?;
                if request.configuration.and_then(|wishes| wishes.return_immediately) != Some(true) {
                    run = self.server.settled(run).await.map_err(internal)?;
                }
                Reply::One(json!({ "task": task::of(&run, true) }))
            }
            methods::SEND_STREAMING_MESSAGE => self.stream(self.send(&read(params)?).await?),
            methods::SUBSCRIBE_TO_TASK => {
                let run = self.find(&read::<Named>(params)?.id).await?;
                if task::state(&run).is_terminal() {
                    return Err(A2AError::unsupported_operation(
                        "the task has ended; GetTask gives its result",
                    ));
                }
                self.stream(run)
            }
            methods::GET_TASK => Reply::One(task::of(&self.find(&read::<Named>(params)?.id).await?, true)),
            methods::CANCEL_TASK => {
                Reply::One(task::of(&self.cancel(&read::<Named>(params)?.id).await?, true))
            }
            methods::LIST_TASKS => Reply::One(self.list(read(params)?).await?),
            methods::GET_EXTENDED_AGENT_CARD => {
                return Err(A2AError::unsupported_operation("there is no extended card"));
            }
            _ if methods::is_valid(method) => return Err(A2AError::push_notification_not_supported()),
            _ => return Err(A2AError::method_not_found(&brief(method, 80))),
        })
    }

    async fn find(self, id: &str) -> Result<Run> {
        let missing = || A2AError::task_not_found(&brief(id, 80));
        if id.contains(char::is_control) {
            return Err(missing());
        }
        let run = self.server.host.runs.get(id).await.map_err(internal)?;
        run.filter(|run| run.id == id && run.crew == self.crew && task::context(run).is_some())
            .ok_or_else(missing)
    }

    /// Starts a run, or answers the question of one.
    async fn send(self, request: &SendMessageRequest) -> Result<Run> {
        let message = &request.message;
        if request.configuration.as_ref().is_some_and(|wishes| wishes.task_push_notification_config.is_some())
        {
            return Err(A2AError::push_notification_not_supported());
        }
        if message.message_id.is_empty() || message.parts.is_empty() || message.role != a2a::Role::User {
            return Err(A2AError::invalid_params(
                "a message needs a messageId, the role ROLE_USER, and a part",
            ));
        }
        let inputs = task::inputs(message)?;
        let context = given(&message.context_id)?;
        let Some(id) = given(&message.task_id)? else {
            let label = format!("{LABEL}{}", context.map_or_else(a2a::new_context_id, String::from));
            return self.server.submit(self.crew, inputs.into(), label).await.map_err(internal);
        };
        let run = self.find(id).await?;
        if context.is_some() && context != task::context(&run) {
            return Err(A2AError::invalid_params("the task belongs to another contextId"));
        }
        if task::state(&run) != TaskState::InputRequired {
            return Err(A2AError::unsupported_operation("the task is not waiting for an answer"));
        }
        let text = inputs.get("text").and_then(Value::as_str);
        let text = text.ok_or_else(|| A2AError::invalid_params("the answer must be a text part"))?;
        self.server.answer(&run, text).await.map_err(|error| A2AError::invalid_params(format!("{error:#}")))
    }

    async fn cancel(self, id: &str) -> Result<Run> {
        if !task::state(&self.find(id).await?).is_terminal() {
            self.server.host.runs.cancel(id).await.map_err(internal)?;
        }
        let run = self.server.settled(self.find(id).await?).await.map_err(internal)?;
        if matches!(run.state, State::Done | State::Failed) {
            Err(A2AError::task_not_cancelable(id))
        } else {
            Ok(run)
        }
    }

    /// The task as it stands, then each change, until it ends or asks.
    fn stream(self, run: Run) -> Reply {
        let first = json!({ "task": task::of(&run, true) });
        let next = move |last: Option<Run>| async move {
            match self.server.changed(&last.filter(is_under_way)?).await.transpose()? {
                Ok(run) => Some((task::updates(&run).into_iter().map(Ok).collect(), Some(run))),
                Err(error) => Some((vec![Err(internal(error))], None)),
            }
        };
        let changes = stream::unfold(Some(run), next).flat_map(stream::iter);
        Reply::Stream(stream::iter([Ok(first)]).chain(changes).boxed())
    }

    /// Last changed first. A page's token is the place of its last task, so new tasks shift nothing.
    async fn list(self, request: ListTasksRequest) -> Result<Value> {
        let size = request.page_size.unwrap_or(PAGE);
        if !(1..=MAX_PAGE).contains(&size) {
            return Err(A2AError::invalid_params(format!("pageSize must be from 1 to {MAX_PAGE}")));
        }
        let place =
            |token: &str| token.split_once('.').and_then(|(time, id)| Some((time.parse().ok()?, id.into())));
        let bad_token = || A2AError::invalid_params("the pageToken is not one that ListTasks gave");
        let after =
            given(&request.page_token)?.map(|token| place(token).ok_or_else(bad_token)).transpose()?;
        let mut found = self.matching(&request).await?;
        let total = found.len();
        found.retain(|place| after.as_ref().is_none_or(|after| place < after));
        found.sort_by(|one, other| other.cmp(one));
        let page = &found[..found.len().min(size as usize)];
        let mut tasks = Vec::new();
        for (_, id) in page {
            let run = self.server.host.runs.get(id).await.map_err(internal)?;
            tasks.extend(run.map(|run| task::of(&run, request.include_artifacts == Some(true))));
        }
        let last = page.last().filter(|_| found.len() > page.len());
        let token = last.map_or(String::new(), |(time, id)| format!("{time}.{id}"));
        Ok(json!({ "tasks": tasks, "nextPageToken": token, "pageSize": size, "totalSize": total }))
    }

    /// When each last changed, and its id.
    async fn matching(self, request: &ListTasksRequest) -> Result<Vec<(i64, String)>> {
        let label = given(&request.context_id)?.map(|context| format!("{LABEL}{context}"));
        let wanted = request.status.as_ref().filter(|state| **state != TaskState::Unspecified);
        let since = request.status_timestamp_after.map_or(0, |time| time.timestamp_millis());
        let fits = |run: &&Run| {
            task::context(run).is_some()
                && run.updated.as_millisecond() >= since
                && wanted.is_none_or(|state| *state == task::state(run))
        };
        let mut found = Vec::new();
        let mut before = None;
        loop {
            let filter = Filter {
                crew: Some(self.crew.into()),
                label: label.clone(),
                before,
                limit: Some(BATCH as u32),
                state: None,
            };
            let runs = self.server.host.runs.list(filter).await.map_err(internal)?;
            found.extend(runs.iter().filter(fits).map(|run| (run.updated.as_millisecond(), run.id.clone())));
            if runs.len() < BATCH {
                return Ok(found);
            }
            before = runs.last().map(|run| run.number);
        }
    }
}
