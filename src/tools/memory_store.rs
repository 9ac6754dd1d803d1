use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, Main, Tool};
use crate::gate::{Access, Effect};
use crate::knowledge::damage;
use crate::store::now;

/// Keeps notes about this project across sessions.
#[derive(Deserialize, JsonSchema)]
pub struct MemoryStore {
    operation: Option<Operation>,
    category: Option<Category>,
    content: Option<String>,
    id: Option<String>,
    #[serde(default)]
    newest_first: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    List,
    Add,
    Get,
    Delete,
    Replace,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Category {
    User,
    Project,
    Feedback,
    Reference,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    success: bool,
    id: Option<String>,
    entry: Option<Entry>,
    entries: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    id: String,
    category: String,
    content: String,
    created_at: String,
}

impl Tool for MemoryStore {
    const NAME: &'static str = "memory_store";
    const MAIN: Main = Main::Text("operation");
    type Output = Output;

    /// What is written here reaches every later session's prompt.
    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![if matches!(self.operation, None | Some(Operation::List | Operation::Get)) {
            Effect::Session
        } else {
            Effect::Own(Access::Edit)
        }])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let database = call.services.database;
        let operation = self.operation.unwrap_or(Operation::List);
        if operation == Operation::List && !database.exists() {
            return Ok(Output { success: true, ..Output::default() });
        }
        let (sql, parameters) = self.statement(operation, &database.vault)?;
        let rows = database
            .rows(&sql.replace('*', "id, category, content AS sealed, created"), parameters, false)
            .await?;
        let is_found = !rows.is_empty();
        let sifted =
            damage::sift(rows, |row| Ok(damage::open::<Row>(row, &database.vault)?.map(Entry::from)))?;
        let mut output = Output { success: true, id: self.id.clone(), ..Output::default() };
        ensure!(
            operation == Operation::List || is_found,
            "memory {:?} was not found",
            self.id.unwrap_or_default()
        );
        let mut entries = match (operation, sifted.damaged.first()) {
            (Operation::List, _) => {
                sifted.reported(&call.caller, "the project's notes", "/memory delete ID removes one")
            }
            (Operation::Get, Some(id)) => bail!("memory {id} is damaged; replace it or delete it"),
            _ => sifted.whole,
        };
        if self.newest_first {
            entries.reverse();
        }
        match operation {
            Operation::List => output.entries = entries,
            Operation::Add => output.id = entries.pop().map(|entry| entry.id),
            Operation::Get => output.entry = entries.pop(),
            Operation::Delete | Operation::Replace => {}
        }
        Ok(output)
    }
}

impl MemoryStore {
    fn statement(
        &self,
        operation: Operation,
        vault: &crate::store::Vault,
    ) -> Result<(&'static str, Vec<Value>)> {
        let category = self.category.as_ref().map(|category| format!("{category:?}").to_lowercase());
        let id = json!(self.id.as_ref().and_then(|id| id.trim().parse::<i64>().ok()));
        let content = self.content.as_deref().filter(|content| !content.trim().is_empty());
        let content = || vault.seal(content.context("this operation needs content")?.into()).map(Value::from);
        Ok(match operation {
            Operation::List => (
                "SELECT * FROM memories WHERE category = coalesce($1, category) ORDER BY id",
                vec![category.into()],
            ),
            Operation::Add => (
                "INSERT INTO memories (category, content, created) VALUES ($1, $2, $3) RETURNING *",
                vec![category.unwrap_or("project".into()).into(), content()?, now().into()],
            ),
            Operation::Get => ("SELECT * FROM memories WHERE id = $1", vec![id]),
            Operation::Delete => ("DELETE FROM memories WHERE id = $1 RETURNING *", vec![id]),
            Operation::Replace => (
                "UPDATE memories SET content = $1, category = coalesce($2, category) WHERE id = $3 RETURNING *",
                vec![content()?, category.into(), id],
            ),
        })
    }
}

#[derive(Deserialize)]
struct Row {
    id: i64,
    category: String,
    content: String,
    created: i64,
}

impl From<Row> for Entry {
    fn from(Row { id, category, content, created }: Row) -> Self {
        let created_at = jiff::Timestamp::from_millisecond(created).unwrap_or_default().to_string();
        Self { id: id.to_string(), category, content, created_at }
    }
}
