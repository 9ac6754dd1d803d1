//! What each kind of syntax node means to the index, as a table by kind id.

use std::sync::OnceLock;

use super::Language;
use super::facts::{EdgeKind, Kind, StatementKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Other,
    Declares(Kind),
    /// A `package`, or a namespace that covers the rest of its file.
    Package,
    /// A function with no name.
    Closure,
    /// The field holds what is called.
    Call(&'static str),
    Name,
    /// The names below it are the bases of the type that it is in.
    Bases(EdgeKind),
    /// Those below this are not, even among bases.
    Arguments,
    /// The arguments of a Rust macro, which are not parsed.
    Tokens,
    Import,
    Export,
    /// A comment or an attribute, which belongs to the declaration below it.
    Lead,
    Statement(StatementKind),
    /// One of the ways through a `switch`.
    Case,
    /// Any other way to branch: `&&`, `a ? b : c`, `elif`.
    Branch,
    Comprehension,
}

use Role::*;

type Rows = &'static [(Role, &'static str)];

/// Kinds that mean the same in every grammar that has them.
const COMMON: Rows = &[
    (Name, "identifier type_identifier field_identifier property_identifier private_property_identifier"),
    (Name, "shorthand_property_identifier"),
    (Lead, "comment line_comment block_comment attribute_item"),
    (Arguments, "type_arguments type_argument_list arguments keyword_argument"),
    (Closure, "arrow_function function_expression generator_function closure_expression lambda"),
    (Closure, "func_literal lambda_expression anonymous_method_expression"),
    (Call("function"), "call_expression call invocation_expression"),
    (Call("type"), "object_creation_expression"),
    (Declares(Kind::Class), "class_declaration record_declaration"),
    (Declares(Kind::Interface), "interface_declaration"),
    (Declares(Kind::Enum), "enum_declaration"),
    (Declares(Kind::Function), "function_declaration"),
    (Declares(Kind::Method), "method_declaration"),
    (Declares(Kind::Constructor), "constructor_declaration"),
    (Declares(Kind::Variable), "variable_declarator"),
    (Statement(StatementKind::If), "if_statement if_expression"),
    (Statement(StatementKind::For), "for_statement for_in_statement for_expression foreach_statement"),
    (Statement(StatementKind::For), "enhanced_for_statement"),
    (Statement(StatementKind::While), "while_statement do_statement while_expression loop_expression"),
    (Statement(StatementKind::Switch), "switch_statement switch_expression match_expression match_statement"),
    (Statement(StatementKind::Switch), "expression_switch_statement type_switch_statement select_statement"),
    (Statement(StatementKind::Try), "try_statement try_with_resources_statement"),
    (Statement(StatementKind::Catch), "catch_clause except_clause"),
    (Statement(StatementKind::Throw), "throw_statement throw_expression raise_statement"),
    (Statement(StatementKind::Return), "return_statement return_expression"),
    (Statement(StatementKind::Await), "await_expression await"),
    (Case, "switch_case match_arm case_clause expression_case type_case communication_case switch_label"),
    (Case, "switch_section switch_expression_arm"),
    (Branch, "ternary_expression conditional_expression elif_clause if_clause boolean_operator"),
];

const SCRIPT: Rows = &[
    (Declares(Kind::Class), "abstract_class_declaration"),
    (Declares(Kind::Type), "type_alias_declaration"),
    (Declares(Kind::Module), "internal_module module"),
    (Declares(Kind::Function), "generator_function_declaration function_signature assignment_expression"),
    (Declares(Kind::Method), "method_definition method_signature abstract_method_signature pair"),
    (Declares(Kind::Field), "public_field_definition field_definition property_signature"),
    (Declares(Kind::Variant), "enum_assignment"),
    (Call("constructor"), "new_expression"),
    (Call("name"), "jsx_opening_element jsx_self_closing_element"),
    (Bases(EdgeKind::Extends), "class_heritage extends_type_clause"),
    (Bases(EdgeKind::Implements), "implements_clause"),
    (Lead, "decorator"),
    (Import, "import_statement"),
    (Export, "export_statement"),
];

const RUST: Rows = &[
    (Declares(Kind::Module), "mod_item"),
    (Declares(Kind::Struct), "struct_item union_item"),
    (Declares(Kind::Enum), "enum_item"),
    (Declares(Kind::Trait), "trait_item"),
    (Declares(Kind::Type), "type_item associated_type"),
    (Declares(Kind::Impl), "impl_item"),
    (Declares(Kind::Function), "function_item function_signature_item"),
    (Declares(Kind::Macro), "macro_definition"),
    (Declares(Kind::Field), "field_declaration"),
    (Declares(Kind::Variant), "enum_variant"),
    (Declares(Kind::Constant), "const_item static_item"),
    (Call("macro"), "macro_invocation"),
    (Tokens, "token_tree"),
    (Import, "use_declaration"),
];

const PYTHON: Rows = &[
    (Declares(Kind::Class), "class_definition"),
    (Declares(Kind::Function), "function_definition"),
    (Declares(Kind::Variable), "assignment"),
    (Comprehension, "list_comprehension set_comprehension dictionary_comprehension generator_expression"),
    (Import, "import_statement import_from_statement future_import_statement"),
];

const GO: Rows = &[
    (Declares(Kind::Type), "type_spec type_alias"),
    (Declares(Kind::Method), "method_elem"),
    (Declares(Kind::Field), "field_declaration"),
    (Declares(Kind::Constant), "const_spec"),
    (Declares(Kind::Variable), "var_spec"),
    (Package, "package_clause"),
    (Import, "import_spec"),
];

const C_SHARP: Rows = &[
    (Declares(Kind::Module), "namespace_declaration"),
    (Declares(Kind::Struct), "struct_declaration"),
    (Declares(Kind::Type), "delegate_declaration"),
    (Declares(Kind::Function), "local_function_statement"),
    (Declares(Kind::Property), "property_declaration event_declaration"),
    (Declares(Kind::Variant), "enum_member_declaration"),
    (Bases(EdgeKind::Extends), "base_list"),
    (Arguments, "argument_list"),
    (Package, "file_scoped_namespace_declaration"),
    (Import, "using_directive"),
];

const JAVA: Rows = &[
    (Declares(Kind::Interface), "annotation_type_declaration"),
    (Declares(Kind::Constructor), "compact_constructor_declaration"),
    (Declares(Kind::Variant), "enum_constant"),
    (Call("name"), "method_invocation"),
    (Bases(EdgeKind::Extends), "superclass extends_interfaces"),
    (Bases(EdgeKind::Implements), "super_interfaces"),
    (Package, "package_declaration"),
    (Import, "import_declaration"),
];

/// By kind id.
pub fn roles(language: Language) -> &'static [Role] {
    static TABLES: [OnceLock<Vec<Role>>; 9] = [const { OnceLock::new() }; 9];
    TABLES[language as usize].get_or_init(|| {
        let Some(grammar) = language.grammar() else { return Vec::new() };
        let own = match language {
            Language::Rust => RUST,
            Language::Python => PYTHON,
            Language::Go => GO,
            Language::CSharp => C_SHARP,
            Language::Java => JAVA,
            _ => SCRIPT,
        };
        let rows = COMMON.iter().chain(own);
        let by_name: rustc_hash::FxHashMap<_, _> =
            rows.flat_map(|(role, kinds)| kinds.split(' ').map(move |kind| (kind, *role))).collect();
        let role = |id| match grammar.node_kind_for_id(id) {
            Some(kind) if grammar.node_kind_is_named(id) => by_name.get(kind).copied().unwrap_or(Other),
            Some("&&" | "||" | "??") => Branch,
            _ => Other,
        };
        (0..grammar.node_kind_count() as u16).map(role).collect()
    })
}
