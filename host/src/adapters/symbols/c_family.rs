//! Definitions in C and C++, where the stock queries miss most kinds and take prototypes for bodies.

use super::definition::{Found, Role, Tag, named};
use regex::bytes::Regex;
use std::sync::LazyLock;
use tree_sitter::Node;

/// Macros that stand where the grammar allows none. It would take `API` for the name in `class API Foo`.
static STRAY_MACROS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?:class|struct|union|enum)[ \t]+((?:[A-Z_][A-Z0-9_]+(?:\([^()\n]*\))?[ \t]+)+)\w+\s*(?:final\s*)?(?:\{|:[^:])",
        r"(__attribute__[ \t]*\(\(\w+\)\))",
        r"\}[ \t]*(PACKED|__packed)\b",
        r"\)[ \t]*(?:const[ \t]+)?(?:override[ \t]+)?([A-Z_][A-Z0-9_]{3,}(?:\([0-9, ]*\))?)[ \t]*(?:override[ \t]*)?(?:;|\{|= 0)",
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("the patterns are fixed"))
});

/// Blanks keep every position as it was.
pub(crate) fn without_stray_macros(text: &[u8]) -> Vec<u8> {
    let mut plain = text.to_vec();
    for found in STRAY_MACROS
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text))
    {
        found
            .get(1)
            .into_iter()
            .for_each(|stray| plain[stray.range()].fill(b' '));
    }
    plain
}

/// What surely defines a type or a macro, whatever the parser made of it.
static PLAIN_DEFINITIONS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m-u)^[ \t]*(?:#[ \t]*define[ \t]+(\w+)|(?:class|struct|union|enum)[ \t]+(\w+)\s*(?::[^;{}()]{1,200})?\{)";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// For a file that did not parse whole, or is too large to. Such a tag has no scope, and only its first line.
pub(crate) fn add_missed(text: &[u8], tags: &mut Vec<Tag>) {
    let defined: std::collections::HashSet<_> = tags
        .iter()
        .filter(|tag| tag.role != Role::Declared)
        .map(|tag| tag.line)
        .collect();
    let mut line = 1;
    let mut counted = 0;
    for name in PLAIN_DEFINITIONS
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2)))
    {
        line += memchr::memchr_iter(b'\n', &text[counted..name.start()]).count() as u32;
        counted = name.start();
        if !defined.contains(&line) {
            let name = String::from_utf8_lossy(name.as_bytes()).into();
            tags.push(Tag {
                is_local: false,
                name,
                scope: vec![],
                role: Role::Value,
                line,
                first_line: line,
                last_line: line,
            });
        }
    }
}

pub(crate) fn found_at<'t>(
    node: Node<'t>,
    parent: &str,
    is_local: bool,
    text: &[u8],
) -> Vec<Found<'t>> {
    let has_word = |word: &[u8]| {
        node.children(&mut node.walk()).any(|child| {
            child.kind() == "storage_class_specifier" && &text[child.byte_range()] == word
        })
    };
    let declared = |role_of: &dyn Fn(Node, bool) -> Role| -> Vec<Found<'t>> {
        let declarators = named(node, "declarator", Role::Value).into_iter();
        let each = declarators.filter_map(|found| {
            name_in(found.name)
                .map(|(name, is_function)| Found::new(name, role_of(found.name, is_function)))
        });
        each.collect()
    };
    match node.kind() {
        "preproc_def"
        | "preproc_function_def"
        | "enumerator"
        | "alias_declaration"
        | "concept_definition"
        | "namespace_alias_definition" => named(node, "name", Role::Value),
        "namespace_definition" => named(node, "name", Role::Type),
        "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier" => match node
            .child_by_field_name("body")
        {
            Some(_) => named(node, "name", Role::Type),
            None if text.get(node.end_byte()) == Some(&b';') => named(node, "name", Role::Declared),
            None => vec![],
        },
        "function_definition" => {
            // `TEST(a, b) { .. }` and `FOREACH(x) { .. }` use a macro. A constructor in its class looks the same.
            let is_macro = |name: Node| {
                name.kind() == "identifier"
                    && !text[name.byte_range()].iter().any(u8::is_ascii_lowercase)
            };
            let is_untyped =
                node.child_by_field_name("type").is_none() && parent != "field_declaration_list";
            let found = declared(&|_, _| Role::Function);
            if is_untyped && found.iter().any(|found| is_macro(found.name)) {
                vec![Found::new(node, Role::Closure)]
            } else {
                found
            }
        }
        "lambda_expression" => vec![Found::new(node, Role::Closure)],
        "type_definition" => declared(&|_, _| Role::Value),
        "declaration" if !is_local => declared(&|declarator, is_function| {
            let is_elsewhere = has_word(b"extern") && declarator.kind() != "init_declarator";
            if is_function || is_elsewhere {
                Role::Declared
            } else {
                Role::Value
            }
        }),
        "field_declaration" => declared(&|_, is_function| {
            let is_elsewhere =
                has_word(b"static") && node.child_by_field_name("default_value").is_none();
            if is_function || is_elsewhere {
                Role::Declared
            } else {
                Role::Value
            }
        }),
        _ => vec![],
    }
}

/// The name inside a declarator, and whether it is a function's. In `(*f)(int)` it is a pointer's.
fn name_in(mut node: Node) -> Option<(Node, bool)> {
    let mut is_function = false;
    while node.kind().ends_with("_declarator") {
        is_function = match node.kind() {
            "function_declarator" => true,
            "parenthesized_declarator" | "attributed_declarator" => is_function,
            _ => false,
        };
        let inner = node.named_children(&mut node.walk()).find(|child| {
            child.kind().ends_with("_declarator") || child.kind().ends_with("identifier")
        });
        node = node.child_by_field_name("declarator").or(inner)?;
    }
    Some((node, is_function))
}
