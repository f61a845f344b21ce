//! Finds the tests that stand beside the code, in Rust and Go.

use super::languages::Language;
use crate::domain::proof::test_edit::TestItem;
use tree_sitter::Node;

const MAX_DEPTH: usize = 20;
/// Each makes an item count outside its module, or brings in text that was not parsed.
#[rustfmt::skip]
const RUST_FAR_REACHING: [&str; 9] = [
    "no_mangle", "export_name", "link_section", "macro_use", "macro_export", "global_allocator", "ctor", "path", "panic_handler",
];
/// A package's own declaration of one hides the language's, in every file.
#[rustfmt::skip]
const GO_SPECIAL_NAMES: &str = "init TestMain any append bool byte cap clear close comparable complex complex64 complex128 copy delete \
error false float32 float64 imag int int8 int16 int32 int64 iota len make max min new nil panic print println real recover rune string \
true uint uint8 uint16 uint32 uint64 uintptr";

pub(crate) fn find(language: Language, root: Node, text: &[u8]) -> Vec<TestItem> {
    let mut finder = Finder {
        text,
        items: vec![],
    };
    match language {
        Language::Rust => finder.rust_items(root, false, 0),
        Language::Go => finder.go_items(root),
        _ => {}
    }
    finder.items
}

struct Finder<'a> {
    text: &'a [u8],
    items: Vec<TestItem>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The node and all below it.
fn descendants(node: Node) -> Vec<Node> {
    let (mut all, mut next) = (vec![node], 0);
    while let Some(node) = all.get(next) {
        all.extend(children(*node));
        next += 1;
    }
    all
}

impl Finder<'_> {
    fn text(&self, node: Node) -> String {
        String::from_utf8_lossy(&self.text[node.byte_range()]).into()
    }

    fn field(&self, node: Node, name: &str) -> Option<String> {
        node.child_by_field_name(name).map(|child| self.text(child))
    }

    fn rust_items(&mut self, parent: Node, is_in_tests: bool, depth: usize) {
        // Attributes and comments are nodes of their own, before their item.
        let mut before: Vec<Node> = Vec::new();
        for node in children(parent) {
            if node.kind() == "attribute_item" || node.kind().ends_with("comment") {
                before.push(node);
                continue;
            }
            let before = std::mem::take(&mut before);
            let attributes: Vec<_> = before
                .iter()
                .filter(|node| node.kind() == "attribute_item")
                .map(|node| self.text(*node).replace(char::is_whitespace, ""))
                .collect();
            let is_test_module = node.kind() == "mod_item"
                && attributes
                    .iter()
                    .any(|text| text == "#[cfg(test)]" || text.starts_with("#[cfg(all(test,"));
            let is_test_function = node.kind() == "function_item"
                && attributes
                    .iter()
                    .any(|text| text == "#[test]" || text == "#[tokio::test]");
            let body = node
                .child_by_field_name("body")
                .filter(|_| node.kind() == "mod_item" && depth < MAX_DEPTH);
            if !is_in_tests && !is_test_module && !is_test_function {
                if let Some(body) = body {
                    self.rust_items(body, false, depth + 1);
                }
                continue;
            }
            let start = before.first().unwrap_or(&node).start_byte();
            let own_nodes =
                before
                    .iter()
                    .flat_map(|node| descendants(*node))
                    .chain(if body.is_some() {
                        vec![]
                    } else {
                        descendants(node)
                    });
            let own_nodes: Vec<_> = own_nodes.collect();
            let is_unparsed_module = node.kind() == "mod_item" && body.is_none();
            let impls = own_nodes.iter().filter(|node| node.kind() == "impl_item");
            self.items.push(TestItem {
                range: start..node.end_byte(),
                own_end: body.map_or(node.end_byte(), |body| body.start_byte()),
                name: self.field(node, "name"),
                is_in_scope_of_code: !is_in_tests,
                reaches_further: is_unparsed_module
                    || own_nodes.iter().any(|node| self.reaches_far(*node)),
                extended_types: impls
                    .map(|node| self.field(*node, "type").unwrap_or_default())
                    .collect(),
                declared_types: own_nodes
                    .iter()
                    .filter(|node| ["struct_item", "enum_item"].contains(&node.kind()))
                    .filter_map(|node| self.field(*node, "name"))
                    .collect(),
            });
            if let Some(body) = body {
                self.rust_items(body, true, depth + 1);
            }
        }
    }

    fn reaches_far(&self, node: Node) -> bool {
        let has_word = |words: &[&str]| {
            self.text(node)
                .split(|sign: char| !sign.is_alphanumeric() && sign != '_')
                .any(|word| words.contains(&word))
        };
        match node.kind() {
            "attribute" => {
                !self.text(node).starts_with("should_panic") && has_word(&RUST_FAR_REACHING)
            }
            // The parser cannot tell what a macro makes of its tokens.
            "macro_definition" | "macro_invocation" => {
                has_word(&["impl", "include", "no_mangle", "export_name"])
            }
            _ => false,
        }
    }

    /// All of a `_test.go` file is tests, but its declarations join the package of the code.
    fn go_items(&mut self, root: Node) {
        let is_special = |name: &str| GO_SPECIAL_NAMES.split(' ').any(|special| special == name);
        for node in children(root) {
            let all = descendants(node);
            let of_kinds = |kinds: &[&str]| {
                all.iter()
                    .filter(|node| kinds.contains(&node.kind()))
                    .copied()
                    .collect::<Vec<_>>()
            };
            let declared: Vec<_> = match node.kind() {
                "function_declaration" => self.field(node, "name").into_iter().collect(),
                "method_declaration" => vec![],
                _ => {
                    let specs = of_kinds(&["var_spec", "const_spec", "type_spec", "type_alias"]);
                    specs
                        .iter()
                        .flat_map(|spec| {
                            spec.children_by_field_name("name", &mut spec.walk())
                                .map(|name| self.text(name))
                                .collect::<Vec<_>>()
                        })
                        .collect()
                }
            };
            let runs_at_start =
                node.kind() == "var_declaration" && !of_kinds(&["call_expression"]).is_empty();
            let receivers = node
                .child_by_field_name("receiver")
                .map(descendants)
                .unwrap_or_default();
            let item = |node: Node| TestItem {
                range: node.byte_range(),
                own_end: node.end_byte(),
                ..TestItem::default()
            };
            if node.kind() == "import_declaration" {
                // Its lines are items of their own, so that one can be added among them.
                self.items.push(TestItem {
                    own_end: node.start_byte(),
                    ..item(node)
                });
                for spec in of_kinds(&["import_spec"]) {
                    self.items.push(TestItem {
                        reaches_further: self.field(spec, "name").as_deref() == Some("_"),
                        ..item(spec)
                    });
                }
                continue;
            }
            let is_directive =
                node.kind() == "comment" && self.text(node).starts_with("//go:linkname");
            self.items.push(TestItem {
                reaches_further: runs_at_start
                    || is_directive
                    || declared.iter().any(|name| is_special(name)),
                extended_types: receivers
                    .iter()
                    .filter(|node| node.kind() == "type_identifier")
                    .take(1)
                    .map(|node| self.text(*node))
                    .collect(),
                declared_types: of_kinds(&["type_spec"])
                    .into_iter()
                    .filter_map(|spec| self.field(spec, "name"))
                    .collect(),
                ..item(node)
            });
        }
    }
}
