//! Orkeon runs a crew file as a classic script, whose top-level names and last expression can be
//! read from outside. This gives a module the same.

use swc_core::common::util::take::Take;
use swc_core::ecma::ast::{AssignExpr, AssignOp, Decl, Ident, Module, ModuleItem, Stmt};
use swc_core::ecma::utils::{ExprFactory, contains_top_level_await};
use swc_core::ecma::visit::{Visit, VisitWith};

use super::bare;

const LAST: &str = "__orkLast";

/// Changes `module`, and returns the code to put after it.
pub fn transform(module: &mut Module) -> String {
    let mut finder = GlobalCrew(false);
    module.visit_with(&mut finder);
    let assigns = finder.0;
    let awaits = contains_top_level_await(module);
    keep_last(module.body.iter_mut().filter_map(ModuleItem::as_mut_stmt));
    format!(
        "\nvar {LAST};\nexport const __orkEntry = () => \
         ({{ crew, result, completion: {LAST}, topLevelAwait: {awaits}, assignsGlobalCrew: {assigns} }});\n"
    )
}

fn keep_last<'a>(mut statements: impl DoubleEndedIterator<Item = &'a mut Stmt>) {
    let is_passed_over = |statement: &Stmt| match statement {
        Stmt::Empty(_) | Stmt::Break(_) => true,
        Stmt::Decl(Decl::Var(names)) => names.declare,
        Stmt::Decl(Decl::Using(_)) => false,
        Stmt::Decl(_) => true,
        _ => false,
    };
    statements.rfind(|statement| !is_passed_over(statement)).into_iter().for_each(keep_value);
}

fn keep_value(statement: &mut Stmt) {
    match statement {
        Stmt::Expr(last) => {
            let target = Ident::new_no_ctxt(LAST.into(), last.span);
            *last.expr = last.expr.take().make_assign_to(AssignOp::Assign, target.into());
        }
        Stmt::Block(block) => keep_last(block.stmts.iter_mut()),
        Stmt::Labeled(labeled) => keep_value(&mut labeled.body),
        Stmt::If(choice) => {
            keep_value(&mut choice.cons);
            choice.alt.as_deref_mut().into_iter().for_each(keep_value);
        }
        Stmt::Switch(choice) => choice.cases.iter_mut().for_each(|case| keep_last(case.cons.iter_mut())),
        Stmt::Try(attempt) => {
            keep_last(attempt.block.stmts.iter_mut());
            attempt.handler.iter_mut().for_each(|handler| keep_last(handler.body.stmts.iter_mut()));
        }
        _ => {}
    }
}

/// Finds `globalThis.crew = …`, which asks for the declarative route.
struct GlobalCrew(bool);

impl Visit for GlobalCrew {
    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        if let Some(member) = assignment.left.as_simple().and_then(|target| target.as_member()) {
            let key = member.prop.as_computed().and_then(|key| key.expr.as_lit()?.as_str()?.value.as_str());
            let is_crew = member.prop.is_ident_with("crew") || key == Some("crew");
            self.0 |= is_crew && bare(&member.obj).is_ident_ref_to("globalThis");
        }
        assignment.visit_children_with(self);
    }
}
