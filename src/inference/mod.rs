//! Embeddings and reranking by models on this machine. The arithmetic is in the crate ork-inference.

#[cfg_attr(not(feature = "local-models"), path = "absent.rs")]
mod engine;
mod hub;
mod pull;
mod shelf;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ork_runtime::Fault;
use parking_lot::Mutex;

use crate::caller::{Caller, Kind};
use crate::settings::Settings;
use engine::Model;
pub use pull::{Fetched, pull};
pub use shelf::{Pulled, list};

/// In a setting that may also name a server's model, this goes before a local one.
pub const PREFIX: &str = "local:";

/// Fails, with the way out, in a build that cannot run models.
pub fn available() -> Result<()> {
    ensure!(
        cfg!(feature = "local-models"),
        "this ork was built without local models; use a release archive, or build with --features local-models"
    );
    Ok(())
}

/// One unit vector for each text. `model` is a hub name or a folder. A folder is read past the gate,
/// so it must come from the settings and not from a script or a model.
pub async fn embed(
    settings: &Settings,
    caller: &Caller,
    model: &str,
    texts: Vec<String>,
) -> Result<Vec<Vec<f32>>> {
    run(settings, caller, model, move |model, step| model.embed(&texts, &|| step.has_ended())).await
}

/// A cross-encoder's score for each passage; higher is more relevant. `model` is as for [`embed`].
pub async fn rerank(
    settings: &Settings,
    caller: &Caller,
    model: &str,
    query: String,
    passages: Vec<String>,
) -> Result<Vec<f32>> {
    run(settings, caller, model, move |model, step| model.rerank(&query, &passages, &|| step.has_ended()))
        .await
}

async fn run<T: Send + 'static>(
    settings: &Settings,
    caller: &Caller,
    name: &str,
    work: impl FnOnce(&Model, &Caller) -> Result<T> + Send + 'static,
) -> Result<T> {
    available()?;
    let folder = shelf::find(settings, name)?;
    let step = caller.child(Kind::Step, name).start();
    let _stops_when_dropped = step.end_on_drop();
    let working = tokio::task::spawn_blocking(move || work(&*loaded(folder)?, &step));
    tokio::select! {
        biased;
        () = caller.ended() => Err(Fault::cancelled().into()),
        done = working => done?.with_context(|| format!("the local model {name} failed")),
    }
}

fn loaded(folder: PathBuf) -> Result<Arc<Model>> {
    static MODELS: Mutex<BTreeMap<PathBuf, Arc<Model>>> = Mutex::new(BTreeMap::new());
    // Held while loading, so that calls that start together load one copy.
    let mut models = MODELS.lock();
    if let Some(model) = models.get(&folder) {
        return Ok(model.clone());
    }
    let model = Arc::new(Model::load(&folder)?);
    models.insert(folder, model.clone());
    Ok(model)
}
