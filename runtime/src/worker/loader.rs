//! Module loading. The host resolves and reads; this side transpiles.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use deno_core::futures::executor::block_on;
use deno_core::{
    JsRuntime, ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSource,
    ModuleSourceCode, ModuleType, RequestedModuleType, ResolutionKind,
};
use deno_error::JsErrorBox;
use url::Url;

use super::channel::Channel;
use super::turn::describe;
use crate::frame::Frame;
use crate::{Fault, Import, ImportRequest, Language, syntax};

pub struct Loader {
    channel: Rc<Channel>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// By specifier and referrer. deno_core resolves each import more than once.
    resolved: HashMap<(String, String), Url>,
    modules: HashMap<String, Module>,
    /// The caller of the last load, whose rights bind later dynamic imports too.
    caller: u32,
    entry: Option<String>,
    /// deno_core keeps only an error's text, so the whole fault is kept here.
    failure: Option<Fault>,
}

struct Module {
    source: String,
    code: Option<String>,
}

impl Loader {
    pub fn new(channel: Rc<Channel>) -> Self {
        Self { channel, state: RefCell::default() }
    }

    /// Answers a `Load` frame.
    pub fn link(&self, runtime: &mut JsRuntime, frame: &Frame) -> Result<String, Fault> {
        let (specifier, entry): (String, bool) = serde_json::from_str(&frame.body)?;
        self.state.borrow_mut().caller = frame.caller;
        let url = self.fetch(specifier, None)?;
        self.state.borrow_mut().entry = entry.then(|| url.to_string());
        match block_on(runtime.load_side_es_module(&url)) {
            Ok(_) => Ok(serde_json::to_string(&url)?),
            Err(error) => {
                let fault = self.state.borrow_mut().failure.take().unwrap_or_else(|| describe(error));
                Err(Fault { name: Fault::UNLOADABLE.into(), message: self.explain(&fault.message), ..fault })
            }
        }
    }

    /// A CommonJS file parses as a module that exports nothing, and the engine says only that.
    fn explain(&self, message: &str) -> String {
        let state = self.state.borrow();
        let is_commonjs = |((specifier, _), url): (&(String, String), &Url)| {
            let source = state.modules.get(url.as_str()).map_or("", |module| &module.source);
            message.contains(&format!("module '{specifier}'"))
                && ["module.exports", "exports."].iter().any(|sign| source.contains(sign))
                && !source.lines().any(|line| line.starts_with("export "))
        };
        let cause = "; it seems to be CommonJS, and scripts import only ES modules";
        format!("{message}{}", if state.resolved.iter().any(is_commonjs) { cause } else { "" })
    }

    fn fetch(&self, specifier: String, referrer: Option<String>) -> Result<Url, Fault> {
        let request = serde_json::to_string(&ImportRequest { specifier, referrer })?;
        let mut state = self.state.borrow_mut();
        let answer = self.channel.call_blocking(state.caller, "import".into(), request)?;
        let Import { url, source, code } = serde_json::from_str(&answer)?;
        if let Some(source) = source {
            state.modules.insert(url.clone(), Module { source, code });
        }
        Ok(Url::parse(&url).map_err(anyhow::Error::from)?)
    }

    fn resolve_import(&self, specifier: &str, referrer: &str) -> Result<Url, Fault> {
        let key = (specifier.to_owned(), referrer.to_owned());
        let state = self.state.borrow();
        let given = state.modules.contains_key(specifier).then(|| Url::parse(specifier).ok());
        if let Some(url) = state.resolved.get(&key).cloned().or(given.flatten()) {
            return Ok(url);
        }
        drop(state);
        let url =
            self.fetch(specifier.into(), Some(referrer.into())).map_err(|fault| self.locate(fault, &key))?;
        self.state.borrow_mut().resolved.insert(key, url.clone());
        Ok(url)
    }

    /// Points a failed import at the line that asked for it.
    fn locate(&self, fault: Fault, (specifier, referrer): &(String, String)) -> Fault {
        let state = self.state.borrow();
        let scan = state.modules.get(referrer).and_then(|module| syntax::scan(referrer, &module.source).ok());
        match scan.iter().flat_map(|scan| &scan.imports).find(|site| site.specifier == *specifier) {
            Some(site) => fault.at(referrer, site.line, site.column),
            None => fault,
        }
    }

    fn compile(&self, url: &str, requested: &RequestedModuleType) -> Result<(ModuleType, String), Fault> {
        let mut state = self.state.borrow_mut();
        let entry = state.entry.as_deref() == Some(url);
        let module =
            state.modules.get_mut(url).ok_or_else(|| Fault::new("Error", format!("cannot import {url}")))?;
        let source = &module.source;
        let code = match (requested, Language::of(url)) {
            (RequestedModuleType::Json, _) => return Ok((ModuleType::Json, source.clone())),
            (RequestedModuleType::Text, _) => return Ok((ModuleType::Text, source.clone())),
            (_, Language::Json) => format!("export default JSON.parse({});", serde_json::to_string(source)?),
            (_, Language::Text) => format!("export default {};", serde_json::to_string(source)?),
            (_, Language::JavaScript) if !entry => source.clone(),
            _ => match module.code.take() {
                Some(code) => code,
                None => syntax::transpile(url, source, entry)?.code,
            },
        };
        Ok((ModuleType::JavaScript, code))
    }

    fn remember(&self, fault: Fault) -> JsErrorBox {
        let place = fault.place().map(|(url, line, column)| format!(" ({url}:{line}:{column})"));
        let error = JsErrorBox::generic(fault.message.clone() + &place.unwrap_or_default());
        self.state.borrow_mut().failure = Some(fault);
        error
    }
}

impl ModuleLoader for Loader {
    fn resolve(&self, specifier: &str, referrer: &str, _: ResolutionKind) -> Result<Url, JsErrorBox> {
        self.resolve_import(specifier, referrer).map_err(|fault| self.remember(fault))
    }

    fn load(
        &self,
        url: &Url,
        _: Option<&ModuleLoadReferrer>,
        options: ModuleLoadOptions,
    ) -> ModuleLoadResponse {
        let compiled = self.compile(url.as_str(), &options.requested_module_type);
        let module = compiled
            .map(|(kind, code)| ModuleSource::new(kind, ModuleSourceCode::String(code.into()), url, None));
        ModuleLoadResponse::Sync(module.map_err(|fault| self.remember(fault)))
    }

    fn get_source_map(&self, url: &str) -> Option<Cow<'_, [u8]>> {
        let state = self.state.borrow();
        let entry = state.entry.as_deref() == Some(url);
        let module = state.modules.get(url).filter(|_| entry || Language::of(url) == Language::TypeScript)?;
        syntax::source_map(url, &module.source, entry).map(Cow::Owned)
    }
}
