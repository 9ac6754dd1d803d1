//! Everything that differs between V8 and QuickJS.
//!
//! An image is the scripting API made ready for a worker: on V8 a snapshot with the API already
//! evaluated; on QuickJS, whose snapshots lose results, the API's transpiled modules.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use deno_core::{Extension, ExtensionFileSource, JsRuntime, RuntimeOptions};
use url::Url;

use crate::{syntax, worker};

pub const NAME: &str = if cfg!(feature = "quickjs") { "QuickJS" } else { "V8" };

/// QuickJS throws `null` when it has no memory left even for the error.
pub(crate) fn is_mute_refusal(fault: &crate::Fault) -> bool {
    cfg!(feature = "quickjs") && fault.message == "null" && fault.stack.is_empty()
}

/// Transpiled code by specifier.
type Modules = BTreeMap<String, String>;

/// Builds the image from `main.ts` and all that it imports. `read` takes a relative path.
pub fn build_image(read: impl Fn(&str) -> std::io::Result<String>) -> anyhow::Result<Vec<u8>> {
    let mut modules = Modules::new();
    let mut wanted = vec![Url::parse("ext:/main.ts")?];
    while let Some(url) = wanted.pop() {
        let path = &url.path()[1..];
        let specifier = format!("ext:ork{}", url.path());
        if modules.contains_key(&specifier) {
            continue;
        }
        let source = read(path).with_context(|| format!("cannot read {path}"))?;
        let compiled = syntax::transpile(path, &source, false)
            .map_err(|fault| anyhow::anyhow!("{:?}: {fault}", fault.place()))?;
        ensure!(compiled.code.is_ascii(), "{path}: deno_core takes only ASCII; use an escape");
        for import in &compiled.imports {
            wanted.push(url.join(&import.specifier)?);
        }
        modules.insert(specifier, compiled.code);
    }
    pack(modules)
}

fn with_api(modules: Modules) -> Extension {
    let files = modules
        .into_iter()
        .map(|(specifier, code)| ExtensionFileSource::new_computed(specifier.leak(), code.into()));
    Extension { esm_files: files.collect(), esm_entry_point: Some("ext:ork/main.ts"), ..worker::extension() }
}

#[cfg(not(feature = "quickjs"))]
fn pack(modules: Modules) -> anyhow::Result<Vec<u8>> {
    // With every function compiled now, no worker compiles the API as it runs.
    deno_core::v8::V8::set_flags_from_string("--no-lazy");
    let options = deno_core::snapshot::CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions: vec![with_api(modules)],
        extension_transpiler: None,
        with_runtime_cb: None,
    };
    Ok(deno_core::snapshot::create_snapshot(options, None)?.output.into())
}

#[cfg(not(feature = "quickjs"))]
pub(crate) fn start(
    image: &'static [u8],
    memory_bytes: u64,
    options: RuntimeOptions,
) -> anyhow::Result<JsRuntime> {
    use deno_core::v8;

    // A new hash seed guards against keys chosen to be slow, which the time limit already stops.
    v8::V8::set_flags_from_string("--no-rehash-snapshot");
    // V8 would open /dev/urandom, which a worker cannot.
    // SAFETY: the pointer and length are those of `bytes`.
    v8::V8::set_entropy_source(|bytes| unsafe {
        libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) == 0
    });
    Ok(JsRuntime::try_new(RuntimeOptions {
        startup_snapshot: Some(image),
        skip_op_registration: true,
        extensions: vec![worker::extension()],
        // The hard cap is the process's. This one makes V8 collect garbage before it gets there.
        create_params: Some(v8::CreateParams::default().heap_limits(0, memory_bytes as usize)),
        ..options
    })?)
}

#[cfg(feature = "quickjs")]
fn pack(modules: Modules) -> anyhow::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&modules)?)
}

#[cfg(feature = "quickjs")]
pub(crate) fn start(
    image: &'static [u8],
    _memory_bytes: u64,
    options: RuntimeOptions,
) -> anyhow::Result<JsRuntime> {
    let extensions = vec![with_api(serde_json::from_slice(image)?)];
    Ok(JsRuntime::try_new(RuntimeOptions { extensions, ..options })?)
}
