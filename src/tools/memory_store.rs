use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, Tool};
use crate::gate::{Access, Effect};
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
        if matches!(self.operation, None | Some(Operation::List)) && !call.services.store.exists() {
            return Ok(Output { success: true, ..Output::default() });
        }
        call.services.store.run(|db| self.apply(db)).await
    }
}

impl MemoryStore {
    fn apply(self, db: &Connection) -> Result<Output> {
        let category = self.category.map(|category| format!("{category:?}").to_lowercase());
        let content = || {
            self.content
                .as_deref()
                .filter(|content| !content.trim().is_empty())
                .context("this operation needs content")
        };
        let entry = |row: &rusqlite::Row| {
            let created_at = jiff::Timestamp::from_millisecond(row.get(3)?).unwrap_or_default().to_string();
            Ok(Entry {
                id: row.get::<_, i64>(0)?.to_string(),
                category: row.get(1)?,
                content: row.get(2)?,
                created_at,
            })
        };
        let mut output = Output { success: true, id: self.id.clone(), ..Output::default() };
        let touched = match self.operation.unwrap_or(Operation::List) {
            Operation::List => {
                let mut rows = db.prepare_cached(
                    "SELECT * FROM memories WHERE ?1 IS NULL OR category = ?1 ORDER BY iif(?2, -id, id)",
                )?;
                output.entries =
                    rows.query_map(params![category, self.newest_first], entry)?.collect::<Result<_, _>>()?;
                1
            }
            Operation::Add => {
                let row = params![category.as_deref().unwrap_or("project"), content()?, now()];
                output.id =
                    Some(db.prepare("INSERT INTO memories VALUES (NULL, ?, ?, ?)")?.insert(row)?.to_string());
                1
            }
            Operation::Get => {
                output.entry = db
                    .prepare("SELECT * FROM memories WHERE id = ?")?
                    .query_map([&self.id], entry)?
                    .next()
                    .transpose()?;
                output.entry.iter().len()
            }
            Operation::Delete => db.execute("DELETE FROM memories WHERE id = ?", [&self.id])?,
            Operation::Replace => db.execute(
                "UPDATE memories SET content = ?, category = coalesce(?, category) WHERE id = ?",
                params![content()?, category, self.id],
            )?,
        };
        ensure!(touched > 0, "memory {:?} was not found", self.id.unwrap_or_default());
        Ok(output)
    }
}
