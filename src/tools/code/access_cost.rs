//! `access_cost`: the calls to databases, files and the network that some code makes, and which of
//! them are in a loop. Such a call is known by the words in its receiver's name.

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{cut, query, scopes};
use crate::code::facts::EdgeKind;
use crate::code::search::words;
use crate::code::{Graph, Id};
use crate::tools::Call;
use crate::words::count;

const RECEIVERS: &str = "db database repo repository store dao client http https api fs file \
    directory socket conn connection session cursor sql redis cache bus queue requests axios fetch";
const MAX_CALLS: usize = 500;

/// Lists the I/O calls that functions make, themselves or through others, and flags those in loops.
#[derive(Deserialize, JsonSchema)]
pub struct AccessCost {
    #[serde(default)]
    fqns: Vec<String>,
    #[serde(default)]
    changed_files: Vec<String>,
    /// Follow calls only within these folders.
    #[serde(default)]
    roots: Vec<String>,
    /// The names of the objects that do I/O, in place of the usual ones such as `db` and `client`.
    #[serde(default)]
    receivers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Access {
    fqn: String,
    call: String,
    line: u32,
    /// It is in a loop, or a call on the way to it is.
    in_loop: bool,
    /// Only a name links some call on the way to it.
    by_name: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Cost {
    report: String,
    calls: Vec<Access>,
    errors: Vec<String>,
    truncated: bool,
}

query!(AccessCost, "access_cost", Cost);

fn report(calls: &[Access]) -> String {
    let in_loops = calls.iter().filter(|access| access.in_loop).count();
    let line = |access: &Access| {
        let notes = [(access.in_loop, ", in a loop"), (access.by_name, ", reached by name only")];
        let notes: String = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
        format!("\n- {} in {}, line {}{notes}", access.call, access.fqn, access.line)
    };
    format!(
        "{}, {in_loops} in a loop.{}",
        count(calls.len(), "I/O call"),
        calls.iter().map(line).collect::<String>()
    )
}

impl AccessCost {
    fn does_io(&self, receiver: &str) -> bool {
        let is_named = |name: &str| {
            name.eq_ignore_ascii_case(receiver) || words(receiver).any(|word| name.eq_ignore_ascii_case(word))
        };
        match &self.receivers[..] {
            [] => RECEIVERS.split_whitespace().any(is_named),
            given => given.iter().any(|name| is_named(name)),
        }
    }

    fn answer(self, graph: &Graph, _: &Call) -> Result<Cost> {
        ensure!(!self.fqns.is_empty() || !self.changed_files.is_empty(), "give fqns or changed_files");
        let (seeds, unresolved) = scopes(graph, self.fqns.iter().chain(&self.changed_files));
        let within: FxHashSet<_> = self.roots.iter().flat_map(|root| graph.files_in(root)).collect();
        let mut open: Vec<(Id, bool, bool)> = seeds.into_iter().map(|id| (id, false, false)).collect();
        let mut visited = FxHashSet::default();
        let mut calls = Vec::new();
        while let Some(step @ (id, in_loop, by_name)) = open.pop() {
            let facts = &graph.file(id.file).facts;
            let references = if visited.insert(step) { facts.references_from(id.symbol) } else { &[] };
            for reference in references.iter().filter(|reference| reference.kind == EdgeKind::Calls) {
                let receiver = facts.name(reference.qualifier);
                let name = facts.name(reference.name);
                let in_loop = in_loop || reference.in_loop;
                if self.does_io(receiver) || (receiver.is_empty() && name == "fetch" && self.does_io(name)) {
                    let call = format!("{receiver}.{name}").trim_start_matches('.').into();
                    calls.push(Access { fqn: graph.fqn(id), call, line: reference.line, in_loop, by_name });
                    continue;
                }
                let edges = graph.edges_of(id.file, reference);
                let followed = edges.filter(|edge| self.roots.is_empty() || within.contains(&edge.to.file));
                open.extend(followed.map(|edge| (edge.to, in_loop, by_name || edge.by_name)));
            }
        }
        // Of the ways to one call, the costliest and then the surest is kept.
        let place = |access: &Access| (access.fqn.clone(), access.line, access.call.clone());
        calls.sort_by_cached_key(|access| (place(access), !access.in_loop, access.by_name));
        calls.dedup_by_key(|access| place(access));
        calls.sort_by_key(|access| !access.in_loop);
        let truncated = cut(&mut calls, MAX_CALLS);
        let errors =
            unresolved.iter().filter_map(|name| Some(graph.scope(name).err()?.to_string())).collect();
        Ok(Cost { report: report(&calls), calls, errors, truncated })
    }
}
