//! TypeScript in, JavaScript out, on swc. Parsing counts as running: the host gives users' text
//! to a worker, and only the build calls this module directly.

mod entry;
mod scan;

use serde::{Deserialize, Serialize};
use swc_core::common::source_map::DefaultSourceMapGenConfig;
use swc_core::common::sync::Lrc;
use swc_core::common::{
    BytePos, FileName, GLOBALS, Globals, LineCol, Mark, SourceMap, SourceMapper, Span, Spanned,
};
use swc_core::ecma::ast::{EsVersion, Expr, Module, ModuleDecl, Program};
use swc_core::ecma::codegen::text_writer::JsWriter;
use swc_core::ecma::codegen::{Config, Emitter};
use swc_core::ecma::parser::{Syntax, TsSyntax, parse_file_as_module};
use swc_core::ecma::transforms::base::{fixer::fixer, hygiene::hygiene, resolver};
use swc_core::ecma::transforms::typescript::strip;

use crate::Fault;
pub use scan::{Definition, Scan, scan};

const SCRIPT_VERSION: &str = "1.0";

pub struct Compiled {
    pub code: String,
    pub imports: Vec<ImportSite>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportSite {
    pub specifier: String,
    pub line: usize,
    pub column: usize,
}

/// With `entry`, the module also exports what js/modules.ts needs to find its result.
pub fn transpile(url: &str, source: &str, entry: bool) -> Result<Compiled, Fault> {
    Parsed::new(url, source)?.emit(entry, None)
}

/// The map for what [`transpile`] gave. Made only when an error needs it.
pub fn source_map(url: &str, source: &str, entry: bool) -> Option<Vec<u8>> {
    let parsed = Parsed::new(url, source).ok()?;
    let files = parsed.files.clone();
    let mut mappings = Vec::new();
    let mut json = Vec::new();
    parsed.emit(entry, Some(&mut mappings)).ok()?;
    files.build_source_map(&mappings, None, DefaultSourceMapGenConfig).to_writer(&mut json).ok()?;
    Some(json)
}

struct Parsed {
    files: Lrc<SourceMap>,
    module: Module,
}

impl Parsed {
    fn new(url: &str, source: &str) -> Result<Self, Fault> {
        check_version(url, source)?;
        let files = Lrc::new(SourceMap::default());
        let file = files.new_source_file(FileName::Custom(url.into()).into(), source.to_owned());
        let syntax = Syntax::Typescript(TsSyntax::default());
        let mut recovered = Vec::new();
        let parsed = parse_file_as_module(&file, syntax, EsVersion::latest(), None, &mut recovered);
        match (recovered.into_iter().next(), parsed) {
            (None, Ok(module)) => Ok(Self { files, module }),
            (Some(error), _) | (None, Err(error)) => {
                let (line, column) = place(&files, error.span());
                let is_decorator = files.span_to_snippet(error.span()).is_ok_and(|text| text == "@");
                let message =
                    if is_decorator { "scripts cannot have decorators".into() } else { error.kind().msg() };
                Err(Fault::new(Fault::UNLOADABLE, message).at(url, line, column))
            }
        }
    }

    fn emit(
        mut self,
        entry: bool,
        mappings: Option<&mut Vec<(BytePos, LineCol)>>,
    ) -> Result<Compiled, Fault> {
        let epilogue = if entry { entry::transform(&mut self.module) } else { String::new() };
        let program =
            GLOBALS.set(&Globals::new(), || without_types(self.module).apply(hygiene()).apply(fixer(None)));
        let mut code = Vec::new();
        let mut emitter = Emitter {
            // Not `ascii_only`, which changes what a regular expression matches.
            cfg: Config::default().with_target(EsVersion::latest()),
            cm: self.files.clone(),
            comments: None,
            wr: JsWriter::new(self.files.clone(), "\n", &mut code, mappings),
        };
        emitter.emit_program(&program).map_err(anyhow::Error::from)?;
        let code = String::from_utf8(code).map_err(anyhow::Error::from)? + &epilogue;
        Ok(Compiled { code, imports: import_sites(&self.files, &program) })
    }
}

fn without_types(module: Module) -> Program {
    let unresolved = Mark::new();
    let top_level = Mark::new();
    Program::Module(module).apply(resolver(unresolved, top_level, true)).apply(strip(unresolved, top_level))
}

fn import_sites(files: &SourceMap, program: &Program) -> Vec<ImportSite> {
    let items = program.as_module().into_iter().flat_map(|module| &module.body);
    let sources = items.filter_map(|item| match item.as_module_decl()? {
        ModuleDecl::Import(import) => Some(&import.src),
        ModuleDecl::ExportAll(export) => Some(&export.src),
        ModuleDecl::ExportNamed(export) => export.src.as_ref(),
        _ => None,
    });
    sources
        .map(|source| {
            let (line, column) = place(files, source.span);
            ImportSite { specifier: source.value.to_string_lossy().into(), line, column }
        })
        .collect()
}

fn place(files: &SourceMap, span: Span) -> (usize, usize) {
    files.try_lookup_char_pos(span.lo).map_or((1, 1), |found| (found.line, found.col.0 + 1))
}

/// Looks through parentheses and type assertions.
fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::TsAs(inner) => bare(&inner.expr),
        Expr::TsSatisfies(inner) => bare(&inner.expr),
        Expr::TsConstAssertion(inner) => bare(&inner.expr),
        Expr::TsTypeAssertion(inner) => bare(&inner.expr),
        Expr::TsNonNull(inner) => bare(&inner.expr),
        _ => expression,
    }
}

/// Reads `// @orkeon-script 1.0` or `/// <reference orkeon-script="1.0" />` in the opening comments.
fn check_version(url: &str, source: &str) -> Result<(), Fault> {
    let is_opening = |line: &str| line.is_empty() || line.starts_with(['/', '*', '#']);
    // An old Mac ends its lines with a carriage return alone.
    let lines = source.lines().flat_map(|line| line.split('\r'));
    for (index, line) in lines.map(str::trim).take_while(|line| is_opening(line)).enumerate() {
        let directive = line.trim_start_matches('/').trim_start();
        let rest = ["@orkeon-script ", "<reference orkeon-script="]
            .iter()
            .find_map(|start| directive.strip_prefix(start));
        let declared = rest.and_then(|rest| rest.split([' ', '\t', '"', '\'']).find(|word| !word.is_empty()));
        if let Some(declared) = declared.filter(|declared| *declared != SCRIPT_VERSION) {
            let message = format!(
                "ScriptVersionMismatchError: the script declares version {declared}, and ork runs {SCRIPT_VERSION}"
            );
            return Err(Fault::new(Fault::UNLOADABLE, message).at(url, index + 1, 1));
        }
    }
    Ok(())
}
