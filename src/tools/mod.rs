//! The tools. A built-in one is a file whose input type implements [`Tool`], and a line in `ALL`.

mod code;
mod csv_reader;
pub mod declarations;
mod durable;
mod files;
mod human_input;
mod input;
mod invoke;
mod json_tool;
mod knowledge;
mod mcp;
mod memory_store;
mod progress_report;
mod screen;
mod session_store;
mod shell_command;
mod token_budget;
mod toolbox;
mod web;
mod yaml_tool;

use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::BoxFuture;
use ork_runtime::Fault;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::caller::Caller;
use crate::console::Detail;
use crate::gate::rule::{Main, Signature};
use crate::gate::{Access, Effect};
use crate::llm::ToolOffer;
use crate::names;
use crate::schema::Validator;
use durable::OnResume;
pub use files::replacement;
pub use invoke::{Call, MockedTools, Outcome, explain, invoke};
pub use toolbox::Toolbox;
pub use web::secret_handle;

#[rustfmt::skip]
pub static ALL: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| vec![
    BuiltIn::of::<files::read::FileRead>(),
    BuiltIn::of::<files::write::FileWrite>(),
    BuiltIn::of::<files::edit::EditFile>(),
    BuiltIn::of::<files::edit::MultiEdit>(),
    BuiltIn::of::<files::delete::DeleteFile>(),
    BuiltIn::of::<files::transfer::MoveFile>(),
    BuiltIn::of::<files::transfer::CopyFile>(),
    BuiltIn::of::<files::create_directory::CreateDirectory>(),
    BuiltIn::of::<files::directory_read::DirectoryRead>(),
    BuiltIn::of::<files::glob::Glob>(),
    BuiltIn::of::<files::grep::Grep>(),
    BuiltIn::of::<files::count_pattern::CountPattern>(),
    BuiltIn::of::<files::list_mounts::ListMounts>(),
    BuiltIn::of::<code::indexing::IndexCodebase>(),
    BuiltIn::of::<code::indexing::IncrementalReindex>(),
    BuiltIn::of::<code::indexing::IndexStatus>(),
    BuiltIn::of::<code::map::CodebaseMap>(),
    BuiltIn::of::<code::map::PackageSummary>(),
    BuiltIn::of::<code::search::CodebaseSearch>(),
    BuiltIn::of::<code::search::StatementQuery>(),
    BuiltIn::of::<code::symbols::SymbolSource>(),
    BuiltIn::of::<code::symbols::SymbolDetail>(),
    BuiltIn::of::<code::flow::FlowTrace>(),
    BuiltIn::of::<code::flow::ImpactAnalysis>(),
    BuiltIn::of::<code::diagrams::DependencyGraph>(),
    BuiltIn::of::<code::diagrams::SubGraph>(),
    BuiltIn::of::<code::complexity::ComplexityReport>(),
    BuiltIn::of::<code::affected_tests::AffectedTests>(),
    BuiltIn::of::<code::access_cost::AccessCost>(),
    BuiltIn::of::<code::batches::BatchAnchors>(),
    BuiltIn::of::<code::documents::DocumentedIn>(),
    BuiltIn::of::<code::documents::DocumentsOf>(),
    BuiltIn::of::<code::nodes::NodeOutline>(),
    BuiltIn::of::<code::nodes::NodeRead>(),
    BuiltIn::of::<code::nodes::NodeReplace>(),
    BuiltIn::of::<code::nodes::NodeInsert>(),
    BuiltIn::of::<code::nodes::NodeEnsure>(),
    BuiltIn::of::<code::edit_batch::EditBatch>(),
    BuiltIn::of::<code::structural::StructuralSearch>(),
    BuiltIn::of::<code::structural::StructuralRewrite>(),
    BuiltIn::of::<shell_command::ShellCommand>(),
    BuiltIn::of::<web::http_api::HttpApi>(),
    BuiltIn::of::<web::web_scrape::WebScrape>(),
    BuiltIn::of::<web::scrape_element::ScrapeElement>(),
    BuiltIn::of::<web::web_search::WebSearch>(),
    BuiltIn::of::<web::github::Github>(),
    BuiltIn::of::<web::a2a_agent::A2aAgent>(),
    BuiltIn::of::<json_tool::JsonTool>(),
    BuiltIn::of::<yaml_tool::YamlTool>(),
    BuiltIn::of::<csv_reader::CsvReader>(),
    BuiltIn::of::<human_input::HumanInput>(),
    BuiltIn::of::<progress_report::ProgressReport>(),
    BuiltIn::of::<knowledge::directory_search::DirectorySearch>(),
    BuiltIn::of::<knowledge::rag_search::RagSearch>(),
    BuiltIn::of::<knowledge::rag_ingest::RagIngest>(),
    BuiltIn::of::<knowledge::rag_eval::RagEval>(),
    BuiltIn::of::<memory_store::MemoryStore>(),
    BuiltIn::of::<session_store::SessionStore>(),
    BuiltIn::of::<session_store::SessionSnip>(),
    BuiltIn::of::<token_budget::TokenBudget>(),
    BuiltIn::of::<token_budget::SessionCost>(),
    BuiltIn::of::<token_budget::SessionStats>(),
]);

/// The default cut of a result for the model, in characters.
const CUT: usize = 4000;

/// Implemented by a tool's input. Its doc comment is the description that the model reads.
trait Tool: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const ACCESS: Access = Access::Read;
    const MAIN: Main = Main::None;
    const CUT: usize = CUT;
    const ON_RESUME: OnResume = OnResume::AsItsEffects;
    type Output: Serialize + JsonSchema + Send + Sync;

    /// What the gate judges. `run` finds the same effects in its `Call`.
    fn effects(&self, _call: &Call) -> Result<Vec<Effect>> {
        Ok(Vec::new())
    }

    /// What a question shows in place of the input.
    fn preview(&self, _call: &Call) -> Result<Option<Detail>> {
        Ok(None)
    }

    fn run(self, call: &Call) -> impl Future<Output = Result<Self::Output>> + Send;

    /// The result as the model reads it, where that is not its JSON.
    fn for_model(_output: &Self::Output) -> Option<String> {
        None
    }
}

/// [`Tool`] with its types erased.
trait Prepared: Send + Sync {
    fn effects(&self, call: &Call) -> Result<Vec<Effect>>;
    fn preview(&self, call: &Call) -> Result<Option<Detail>>;
    fn run(self: Box<Self>, call: &Call) -> BoxFuture<'_, Result<Outcome>>;
}

impl<T: Tool> Prepared for T {
    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Tool::effects(self, call)
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        Tool::preview(self, call)
    }

    fn run(self: Box<Self>, call: &Call) -> BoxFuture<'_, Result<Outcome>> {
        let run = async move { render::<T>(call, &Tool::run(*self, call).await?) };
        run.boxed()
    }
}

fn render<T: Tool>(call: &Call, output: &T::Output) -> Result<Outcome> {
    let mut value = serde_json::to_value(output)?;
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    Ok(Outcome { value, text: call.by_model().then(|| T::for_model(output)).flatten(), ..Outcome::default() })
}

pub struct BuiltIn {
    pub name: &'static str,
    pub access: Access,
    pub main: Main,
    cut: usize,
    on_resume: OnResume,
    schema: OnceLock<Value>,
    make_schema: fn() -> Value,
    make_output_schema: fn() -> Value,
    prepare: fn(&Value) -> Result<Box<dyn Prepared>>,
}

impl BuiltIn {
    fn of<T: Tool>() -> Self {
        let prepare = |input: &Value| {
            let parsed = serde_path_to_error::deserialize::<_, T>(input);
            Ok(Box::new(parsed.map_err(|error| anyhow!("wrong arguments for {}: {error}", T::NAME))?)
                as Box<dyn Prepared>)
        };
        let make_schema = || input::schema_of::<T>(false);
        let make_output_schema = || input::schema_of::<T::Output>(true);
        Self {
            name: T::NAME,
            access: T::ACCESS,
            main: T::MAIN,
            cut: T::CUT,
            on_resume: T::ON_RESUME,
            schema: OnceLock::new(),
            make_schema,
            make_output_schema,
            prepare,
        }
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(self.make_schema)
    }
}

impl Signature for BuiltIn {
    fn name(&self) -> &'static str {
        self.name
    }

    fn access(&self) -> Access {
        self.access
    }

    fn main(&self) -> Main {
        self.main
    }

    fn arguments(&self) -> Vec<&str> {
        self.schema()["properties"]
            .as_object()
            .into_iter()
            .flat_map(|known| known.keys())
            .map(String::as_str)
            .collect()
    }

    fn argument(&self, given: &str) -> Option<&str> {
        input::property(self.schema()["properties"].as_object()?, given)
    }
}

pub fn signature(name: &str) -> Option<&'static dyn Signature> {
    ALL.iter().find(|tool| names::means(name, tool.name)).map(|tool| tool as _)
}

pub fn built_in(name: &str) -> Option<&'static BuiltIn> {
    ALL.iter().find(|tool| tool.name == name)
}

/// The built-in tool's own name, for any name that it goes by. Other names come back in lower case.
pub fn canonical_name(name: &str) -> String {
    ALL.iter()
        .find(|tool| names::means(name, tool.name))
        .map_or_else(|| name.trim().to_lowercase(), |tool| tool.name.into())
}

pub type Execute = Box<dyn Fn(Caller, Value) -> BoxFuture<'static, Result<Value, Fault>> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub enum RunsIn {
    /// The script that offers it to its model.
    Caller,
    CommandFile,
}

/// A tool that a script defines or builds.
pub struct Scripted {
    pub offer: ToolOffer,
    pub access: Access,
    /// It starts an agent, whose calls are judged under the mode rather than held to `access`.
    pub delegates: bool,
    pub runs_in: RunsIn,
    pub execute: Execute,
    pub validator: OnceLock<Result<Validator, String>>,
}

#[derive(Clone)]
pub enum AnyTool {
    BuiltIn(&'static BuiltIn),
    Scripted(Arc<Scripted>),
    Mcp(Arc<crate::mcp::naming::NamedTool>),
}

impl AnyTool {
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(tool) => tool.name,
            Self::Scripted(tool) => &tool.offer.name,
            Self::Mcp(named) => &named.name,
        }
    }

    pub fn access(&self) -> Access {
        match self {
            Self::BuiltIn(tool) => tool.access,
            Self::Scripted(tool) => tool.access,
            Self::Mcp(named) => named.tool.access,
        }
    }

    pub fn offer(&self) -> ToolOffer {
        match self {
            Self::BuiltIn(tool) => input::offer(tool.name, tool.schema().clone()),
            Self::Scripted(tool) => tool.offer.clone(),
            Self::Mcp(named) => mcp::offer(named),
        }
    }

    pub fn cut(&self, settings: &crate::settings::Settings) -> usize {
        let mut limits = settings.orkeon.tools.result_limits.limits.iter();
        let set = limits.find(|(name, _)| name.eq_ignore_ascii_case(self.name())).map(|(_, limit)| *limit);
        set.unwrap_or(match self {
            Self::BuiltIn(tool) => tool.cut,
            Self::Scripted(_) => CUT,
            Self::Mcp(_) => mcp::CUT,
        })
    }

    pub fn normalise(&self, given: Value) -> Result<Value> {
        match self {
            Self::BuiltIn(tool) => input::normalise(tool.schema(), given, true),
            Self::Scripted(tool) => input::normalise(&tool.offer.parameters, given, false),
            Self::Mcp(named) => input::normalise(&named.tool.schema.offered, given, false),
        }
    }

    /// The argument that stands for a call.
    pub fn subject(&self, input: &Value) -> String {
        let main = if let Self::BuiltIn(tool) = self { tool.main.argument() } else { None };
        let first = || input.as_object()?.values().find_map(Value::as_str);
        let shown = input["pattern"]
            .as_str()
            .or_else(|| input[main?].as_str().filter(|text| !text.is_empty()))
            .or_else(first);
        shown.unwrap_or("").into()
    }
}
