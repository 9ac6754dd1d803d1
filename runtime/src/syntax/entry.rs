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
    let is_hoisted = |item: &ModuleItem| {
        matches!(
            item,
            ModuleItem::ModuleDecl(_)
                | ModuleItem::Stmt(
                    Stmt::Empty(_) | Stmt::Decl(Decl::Fn(_) | Decl::TsInterface(_) | Decl::TsTypeAlias(_))
                )
        )
    };
    keep_value(module.body.iter_mut().rfind(|item| !is_hoisted(item)).and_then(ModuleItem::as_mut_stmt));
    format!(
        "\nvar {LAST};\nexport const __orkEntry = () => \
         ({{ crew, result, completion: {LAST}, topLevelAwait: {awaits}, assignsGlobalCrew: {assigns} }});\n"
    )
}

fn keep_value(statement: Option<&mut Stmt>) {
    match statement {
        Some(Stmt::Expr(last)) => {
            let target = Ident::new_no_ctxt(LAST.into(), last.span);
            *last.expr = last.expr.take().make_assign_to(AssignOp::Assign, target.into());
        }
        Some(Stmt::Block(block)) => keep_value(block.stmts.last_mut()),
        Some(Stmt::If(choice)) => {
            keep_value(Some(&mut choice.cons));
            keep_value(choice.alt.as_deref_mut());
        }
        Some(Stmt::Try(attempt)) => {
            keep_value(attempt.block.stmts.last_mut());
            keep_value(attempt.handler.as_mut().and_then(|handler| handler.body.stmts.last_mut()));
        }
        _ => {}
    }
}

/// Finds `globalThis.crew = …`, which asks for the declarative route.
struct GlobalCrew(bool);

impl Visit for GlobalCrew {
    fn visit_assign_expr(&mut self, assignment: &AssignExpr) {
        if let Some(member) = assignment.left.as_simple().and_then(|target| target.as_member()) {
            self.0 |= member.prop.is_ident_with("crew") && bare(&member.obj).is_ident_ref_to("globalThis");
        }
        assignment.visit_children_with(self);
    }
}
