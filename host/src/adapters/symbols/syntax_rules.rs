//! Which syntax nodes define a name, in each language. C and C++ have a file of their own.

use super::c_family;
use super::definition::{Found, Role, named};
use super::languages::Language;
use tree_sitter::Node;

/// The names that this node defines. `is_local` holds inside a function, whose variables are not definitions.
pub(crate) fn found_at<'t>(
    language: Language,
    node: Node<'t>,
    parent: &str,
    is_local: bool,
    text: &[u8],
) -> Vec<Found<'t>> {
    match language {
        Language::C | Language::Cpp => c_family::found_at(node, parent, is_local, text),
        Language::Python => python(node, is_local, text),
        Language::Rust => rust(node),
        Language::Go => go(node, is_local),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            script(node, parent, is_local, text)
        }
        Language::Java | Language::CSharp => java_or_c_sharp(node, is_local),
        Language::Ruby => ruby(node, text),
        Language::Lua => lua(node, is_local),
    }
}

fn with_body_or_declared(node: Node, role: Role) -> Vec<Found> {
    named(
        node,
        "name",
        if node.child_by_field_name("body").is_some() {
            role
        } else {
            Role::Declared
        },
    )
}

fn kind_of<'t>(node: Node<'t>, field: &str) -> &'t str {
    node.child_by_field_name(field)
        .map_or("", |child| child.kind())
}

fn text_of<'a>(node: Node, field: &str, text: &'a [u8]) -> &'a [u8] {
    node.child_by_field_name(field)
        .map_or(&[], |child| &text[child.byte_range()])
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn python<'t>(node: Node<'t>, is_local: bool, text: &[u8]) -> Vec<Found<'t>> {
    match (node.kind(), node.child_by_field_name("left")) {
        ("class_definition", _) => named(node, "name", Role::Type),
        ("function_definition", _) if is_overload(node, text) => {
            named(node, "name", Role::Declared)
        }
        ("function_definition", _) => named(node, "name", Role::Function),
        ("assignment", Some(left)) => match left.kind() {
            "identifier" if !is_local || kind_of(node, "right") == "lambda" => {
                vec![Found::new(left, Role::Value)]
            }
            "pattern_list" | "tuple_pattern" if !is_local => children(left)
                .into_iter()
                .map(|name| Found::new(name, Role::Value))
                .collect(),
            "attribute" if text_of(left, "object", text) == b"self" => {
                named(left, "attribute", Role::Minor)
            }
            _ => vec![],
        },
        ("type_alias_statement", _) => named(node, "left", Role::Value),
        _ => vec![],
    }
}

fn is_overload(function: Node, text: &[u8]) -> bool {
    let before = std::iter::successors(function.prev_named_sibling(), Node::prev_named_sibling);
    before
        .take_while(|node| node.kind() == "decorator")
        .any(|node| {
            text[node.byte_range()]
                .trim_ascii_end()
                .ends_with(b"overload")
        })
}

fn rust(node: Node) -> Vec<Found> {
    match node.kind() {
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "enum_variant" => {
            named(node, "name", Role::Type)
        }
        "mod_item" => with_body_or_declared(node, Role::Type),
        "impl_item" => named(node, "type", Role::Scope),
        "function_item" => named(node, "name", Role::Function),
        "function_signature_item" | "associated_type" => named(node, "name", Role::Declared),
        "const_item" | "static_item" | "type_item" | "macro_definition" | "field_declaration" => {
            named(node, "name", Role::Value)
        }
        _ => vec![],
    }
}

fn go(node: Node, is_local: bool) -> Vec<Found> {
    match node.kind() {
        "type_spec" | "type_alias" => named(node, "name", Role::Type),
        "function_declaration" => named(node, "name", Role::Function),
        "method_declaration" => {
            let owner = node
                .child_by_field_name("receiver")
                .and_then(|list| list.named_child(0)?.child_by_field_name("type"));
            named(node, "name", Role::Function)
                .into_iter()
                .map(|found| Found { owner, ..found })
                .collect()
        }
        "func_literal" => vec![Found::new(node, Role::Closure)],
        "package_clause" => children(node)
            .into_iter()
            .map(|name| Found::new(name, Role::Key))
            .collect(),
        "import_spec" => named(node, "name", Role::Key),
        "method_elem" => named(node, "name", Role::Declared),
        "var_spec" if is_local => vec![],
        "const_spec" | "var_spec" | "field_declaration" => named(node, "name", Role::Value),
        _ => vec![],
    }
}

fn script<'t>(node: Node<'t>, parent: &str, is_local: bool, text: &[u8]) -> Vec<Found<'t>> {
    let is_function = |field| {
        matches!(
            kind_of(node, field),
            "arrow_function" | "function_expression" | "generator_function" | "class"
        )
    };
    match node.kind() {
        "class_declaration"
        | "abstract_class_declaration"
        | "class"
        | "interface_declaration"
        | "enum_declaration"
        | "type_alias_declaration"
        | "internal_module" => named(node, "name", Role::Type),
        "function_declaration" | "generator_function_declaration" | "method_definition" => {
            named(node, "name", Role::Function)
        }
        "function_expression" if node.child_by_field_name("name").is_some() => {
            named(node, "name", Role::Function)
        }
        "arrow_function" | "function_expression" => vec![Found::new(node, Role::Closure)],
        "function_signature" | "method_signature" | "abstract_method_signature" => {
            named(node, "name", Role::Declared)
        }
        // What is imported is defined elsewhere.
        "variable_declarator" if text_of(node, "value", text).starts_with(b"require(") => {
            if kind_of(node, "name") == "identifier" {
                named(node, "name", Role::Key)
            } else {
                vec![]
            }
        }
        // Whole modules are written inside one closure, so even a local variable can be the answer.
        "variable_declarator" => {
            let role = if is_local && !is_function("value") {
                Role::Minor
            } else {
                Role::Value
            };
            match node.child_by_field_name("name") {
                Some(pattern) if pattern.kind().ends_with("_pattern") => bound_by(pattern, 0),
                _ => named(node, "name", role),
            }
        }
        "public_field_definition" | "property_signature" | "enum_assignment" => {
            named(node, "name", Role::Value)
        }
        "field_definition" => named(node, "property", Role::Value),
        "property_identifier" if parent == "enum_body" => vec![Found::new(node, Role::Value)],
        "pair" if is_function("value") => named(node, "key", Role::Value),
        "pair" => named(node, "key", Role::Key),
        "shorthand_property_identifier" => vec![Found::new(node, Role::Key)],
        "import_specifier" => named(node, "alias", Role::Key),
        "required_parameter"
            if node
                .named_child(0)
                .is_some_and(|first| first.kind() == "accessibility_modifier") =>
        {
            named(node, "pattern", Role::Value)
        }
        "for_in_statement" => node
            .child_by_field_name("left")
            .map(|left| bound_by(left, 0))
            .unwrap_or_default(),
        "assignment_expression" if is_function("right") => named(node, "left", Role::Value),
        "assignment_expression" => match node.child_by_field_name("left") {
            Some(left)
                if matches!(
                    text_of(left, "object", text),
                    b"this" | b"exports" | b"module.exports"
                ) =>
            {
                named(left, "property", Role::Minor)
            }
            Some(left)
                if left.kind() == "member_expression"
                    && (kind_of(node, "right") == "object"
                        || text_of(left, "object", text).ends_with(b".prototype")) =>
            {
                vec![Found::new(left, Role::Minor)]
            }
            _ => vec![],
        },
        _ => vec![],
    }
}

/// The names in a pattern such as `{ a, b: [c = 1] }`.
fn bound_by(pattern: Node, depth: usize) -> Vec<Found> {
    let inner = pattern
        .child_by_field_name("value")
        .or(pattern.child_by_field_name("left"));
    match pattern.kind() {
        "identifier" | "shorthand_property_identifier_pattern" => {
            vec![Found::new(pattern, Role::Bound)]
        }
        kind if kind.ends_with("_pattern") && depth < 10 => inner
            .map_or_else(|| children(pattern), |inner| vec![inner])
            .into_iter()
            .flat_map(|item| bound_by(item, depth + 1))
            .collect(),
        _ => vec![],
    }
}

fn java_or_c_sharp(node: Node, is_local: bool) -> Vec<Found> {
    match node.kind() {
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "struct_declaration"
        | "annotation_type_declaration"
        | "namespace_declaration" => named(node, "name", Role::Type),
        "method_declaration" | "constructor_declaration" | "local_function_statement" => {
            with_body_or_declared(node, Role::Function)
        }
        "property_declaration" | "event_declaration" => named(node, "name", Role::Function),
        "enum_constant" | "enum_member_declaration" | "delegate_declaration" => {
            named(node, "name", Role::Value)
        }
        "variable_declarator" if !is_local => named(node, "name", Role::Value),
        _ => vec![],
    }
}

fn ruby<'t>(node: Node<'t>, text: &[u8]) -> Vec<Found<'t>> {
    match node.kind() {
        "class" | "module" => named(node, "name", Role::Type),
        "method" | "singleton_method" => named(node, "name", Role::Function),
        "alias" => named(node, "name", Role::Value),
        "assignment" if kind_of(node, "left") == "constant" => named(node, "left", Role::Value),
        "call" => ruby_methods_made_by(node, text),
        _ => vec![],
    }
}

fn ruby_methods_made_by<'t>(call: Node<'t>, text: &[u8]) -> Vec<Found<'t>> {
    let count = match text_of(call, "method", text) {
        b"attr" | b"attr_reader" | b"attr_writer" | b"attr_accessor" => usize::MAX,
        b"alias_method" | b"define_method" => 1,
        _ => return vec![],
    };
    let arguments = call
        .child_by_field_name("arguments")
        .map(children)
        .unwrap_or_default();
    let symbols = arguments
        .into_iter()
        .take(count)
        .filter(|argument| argument.kind() == "simple_symbol");
    symbols
        .map(|symbol| Found::new(symbol, Role::Value))
        .collect()
}

fn lua(node: Node, is_local: bool) -> Vec<Found> {
    match node.kind() {
        "function_declaration" => named(node, "name", Role::Function),
        "function_definition" => vec![Found::new(node, Role::Closure)],
        "field" if kind_of(node, "value") == "function_definition" => {
            named(node, "name", Role::Value)
        }
        "assignment_statement" => {
            match (
                node.named_child(0),
                node.named_child(1).map(|values| kind_of(values, "value")),
            ) {
                (Some(names), Some("function_definition")) => named(names, "name", Role::Value),
                (Some(names), _) if !is_local => named(names, "name", Role::Minor),
                _ => vec![],
            }
        }
        _ => vec![],
    }
}
