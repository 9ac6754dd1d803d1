//! Reads what a command file defines from its text alone, so that start-up runs no script.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use swc_core::common::{GLOBALS, Globals, SourceMap};
use swc_core::ecma::ast::{
    BinaryOp, Expr, Ident, IdentName, Import, Lit, ModuleItem, Prop, PropName, PropOrSpread, Str, UnaryOp,
};
use swc_core::ecma::utils::contains_top_level_await;
use swc_core::ecma::visit::{Visit, VisitWith};

use super::{ImportSite, Parsed, bare, import_sites, place, without_types};
use crate::Fault;

const DEFINERS: [&str; 4] = ["defineCommand", "defineAsyncCommand", "defineTool", "defineHook"];

/// The fields that hold functions. js/commands/define.ts reports them the same way, as `true`.
const FUNCTIONS: [&str; 4] = ["handler", "dispatch", "completed", "execute"];

/// Up to here, every whole number is a JavaScript number.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    /// The top-level `define…` calls whose fields are literals.
    pub definitions: Vec<Definition>,
    /// The file uses `define…` in some other way too: only running it tells what it defines.
    pub computes: bool,
    pub imports: Vec<ImportSite>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub definer: String,
    pub fields: Map<String, Value>,
    pub line: usize,
    pub column: usize,
}

pub fn scan(url: &str, source: &str) -> Result<Scan, Fault> {
    let Parsed { files, module } = Parsed::new(url, source)?;
    let definitions: Vec<_> = module.body.iter().filter_map(|item| definition(&files, item)).collect();
    let mut mentions = Mentions::default();
    module.visit_with(&mut mentions);
    // What a file imports while it waits may define more.
    let computes =
        mentions.definers > definitions.len() || (mentions.imports && contains_top_level_await(&module));
    // Imports used only as types are not loaded, and only stripping tells which those are.
    let imports = match module.body.iter().any(ModuleItem::is_module_decl) {
        true => import_sites(&files, &GLOBALS.set(&Globals::new(), || without_types(module))),
        false => Vec::new(),
    };
    Ok(Scan { computes, definitions, imports })
}

/// Counts each way to name a definer, as in `globalThis.defineTool` and `globalThis["defineTool"]`.
#[derive(Default)]
struct Mentions {
    definers: usize,
    /// It has an `import(…)`.
    imports: bool,
}

impl Mentions {
    fn count(&mut self, name: &str) {
        self.definers += usize::from(DEFINERS.contains(&name));
    }
}

impl Visit for Mentions {
    fn visit_ident(&mut self, name: &Ident) {
        self.count(&name.sym);
    }

    fn visit_ident_name(&mut self, name: &IdentName) {
        self.count(&name.sym);
    }

    fn visit_import(&mut self, _: &Import) {
        self.imports = true;
    }

    fn visit_str(&mut self, text: &Str) {
        self.count(text.value.as_str().unwrap_or(""));
    }
}

fn definition(files: &SourceMap, item: &ModuleItem) -> Option<Definition> {
    let call = item.as_stmt()?.as_expr()?.expr.as_call()?;
    let definer = call.callee.as_expr()?.as_ident()?.sym.as_str();
    let argument =
        call.args.first().filter(|argument| argument.spread.is_none() && DEFINERS.contains(&definer))?;
    let (line, column) = place(files, call.span);
    let fields = object(&bare(&argument.expr).as_object()?.props, &FUNCTIONS)?;
    Some(Definition { definer: definer.into(), fields, line, column })
}

fn object(properties: &[PropOrSpread], functions: &[&str]) -> Option<Map<String, Value>> {
    let key = |name: &PropName| match name {
        PropName::Ident(name) => Some(name.sym.to_string()),
        PropName::Str(name) => name.value.as_str().map(String::from),
        _ => None,
    };
    let field = |property: &PropOrSpread| {
        let (key, value) = match &**property.as_prop()? {
            Prop::KeyValue(pair) if may_be_absent(&pair.value) => return None,
            Prop::KeyValue(pair) => (key(&pair.key)?, literal(&pair.value)),
            Prop::Method(method) => (key(&method.key)?, None),
            Prop::Shorthand(name) => (name.sym.to_string(), None),
            _ => return None,
        };
        let value = value.or_else(|| functions.contains(&key.as_str()).then_some(Value::Bool(true)))?;
        // An object puts numbers before its other keys, and `__proto__` is no key at all.
        (key != "__proto__" && key.parse::<u32>().is_err()).then_some((key, value))
    };
    properties.iter().map(field).collect()
}

fn may_be_absent(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Cond(_) | Expr::OptChain(_) => true,
        Expr::Bin(choice) => choice.op.may_short_circuit(),
        Expr::Unary(unary) => unary.op == UnaryOp::Void,
        other => other.is_ident_ref_to("undefined"),
    }
}

fn literal(expression: &Expr) -> Option<Value> {
    let number = |value: f64| {
        if value.fract() == 0.0 && value.abs() <= MAX_EXACT { (value as i64).into() } else { value.into() }
    };
    Some(match bare(expression) {
        Expr::Lit(Lit::Str(text)) => text.value.as_str()?.into(),
        Expr::Lit(Lit::Num(value)) => number(value.value),
        Expr::Lit(Lit::Bool(value)) => value.value.into(),
        Expr::Lit(Lit::Null(_)) => Value::Null,
        Expr::Tpl(template) if template.exprs.is_empty() => {
            template.quasis[0].cooked.as_ref()?.as_str()?.into()
        }
        Expr::Unary(unary) if unary.op == UnaryOp::Minus => number(-literal(&unary.arg)?.as_f64()?),
        Expr::Bin(sum) if sum.op == BinaryOp::Add => {
            [literal(&sum.left)?.as_str()?, literal(&sum.right)?.as_str()?].concat().into()
        }
        Expr::Array(array) => {
            let items = array
                .elems
                .iter()
                .map(|item| literal(&item.as_ref().filter(|item| item.spread.is_none())?.expr));
            items.collect::<Option<Value>>()?
        }
        Expr::Object(inner) => object(&inner.props, &[])?.into(),
        _ => return None,
    })
}
