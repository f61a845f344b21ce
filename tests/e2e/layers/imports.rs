//! Which file of a crate names an item of which other. A method call names no file, and is not seen.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::LazyLock;
use tree_sitter::{Node, Parser};

/// The parts of a path such as `crate::a::B`. A module's path leaves `crate` out.
type ItemPath = Vec<String>;

static WRITTEN_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.?\w+(::\w+)*").unwrap());

/// One file, without its tests.
#[derive(Default)]
struct Module {
    file: String,
    children: Vec<String>,
    /// What each name that a `use` brings in stands for.
    imports: BTreeMap<String, ItemPath>,
    /// The paths in its code and in its private imports. To re-export an item is not to use it.
    used: BTreeSet<ItemPath>,
}

fn text_of<'a>(node: Node, source: &'a str) -> &'a str {
    &source[node.byte_range()]
}

fn parts_of(path: &str) -> ItemPath {
    path.split("::").map(|part| part.trim().into()).collect()
}

impl Module {
    fn parse(file: String, source: &str) -> Self {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_rust::LANGUAGE.into())
            .unwrap();
        let tree = parser.parse(source, None).unwrap();
        let mut module = Self {
            file,
            ..Self::default()
        };
        let mut code = String::new();
        module.read(tree.root_node(), source, &mut code);
        for path in WRITTEN_PATH.find_iter(&code) {
            module.used.insert(parts_of(path.as_str()));
        }
        module
    }

    /// Takes in the declarations under `parent`, and appends its other tokens to `code`.
    fn read(&mut self, parent: Node, source: &str, code: &mut String) {
        let mut is_for_tests = false;
        for node in parent.children(&mut parent.walk()) {
            let text = text_of(node, source);
            let field = |name| node.child_by_field_name(name);
            match node.kind() {
                "line_comment" | "block_comment" => {}
                "attribute_item" => is_for_tests |= text == "#[cfg(test)]",
                _ if is_for_tests => is_for_tests = false,
                "string_literal" | "raw_string_literal" | "field_identifier" => code.push(' '),
                "mod_item" if field("body").is_none() => {
                    self.children
                        .push(text_of(field("name").unwrap(), source).into());
                }
                "use_declaration" => {
                    let is_export = text.starts_with("pub");
                    self.read_use(field("argument").unwrap(), source, &[], is_export);
                }
                _ if node.child_count() > 0 => self.read(node, source, code),
                _ => {
                    let is_joined = text == "::" || code.ends_with("::") || code.ends_with(" .");
                    if !is_joined {
                        code.push(' ');
                    }
                    code.push_str(text);
                }
            }
        }
    }

    fn read_use(&mut self, node: Node, source: &str, prefix: &[String], is_export: bool) {
        let field = |name| node.child_by_field_name(name);
        let under_prefix = |path| [prefix, &parts_of(text_of(path, source))].concat();
        match node.kind() {
            "use_list" => {
                for item in node.named_children(&mut node.walk()) {
                    self.read_use(item, source, prefix, is_export);
                }
            }
            "scoped_use_list" => {
                let prefix = under_prefix(field("path").unwrap());
                self.read_use(field("list").unwrap(), source, &prefix, is_export);
            }
            "use_as_clause" => {
                let alias = text_of(field("alias").unwrap(), source);
                self.import(
                    alias.into(),
                    under_prefix(field("path").unwrap()),
                    is_export,
                );
            }
            _ => {
                let mut path = under_prefix(node);
                path.pop_if(|last| last == "self");
                self.import(path.last().unwrap().clone(), path, is_export);
            }
        }
    }

    fn import(&mut self, name: String, path: ItemPath, is_export: bool) {
        if !is_export {
            self.used.insert(path.clone());
        }
        let is_glob = name == "*";
        let is_another_crate = path == [name.as_str()];
        if !is_glob && !is_another_crate {
            self.imports.insert(name, path);
        }
    }
}

pub struct Crate {
    modules: BTreeMap<ItemPath, Module>,
}

impl Crate {
    /// Reads the lib.rs in `root`, and each file that it leads to.
    pub fn read(root: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut unread = vec![ItemPath::new()];
        while let Some(path) = unread.pop() {
            let stem = path.join("/");
            let file = if path.is_empty() {
                "lib.rs".into()
            } else if root.join(format!("{stem}.rs")).exists() {
                format!("{stem}.rs")
            } else {
                format!("{stem}/mod.rs")
            };
            let source = std::fs::read_to_string(root.join(&file)).expect(&file);
            let module = Module::parse(file, &source);
            for child in &module.children {
                unread.push([&path[..], std::slice::from_ref(child)].concat());
            }
            modules.insert(path, module);
        }
        Self { modules }
    }

    /// The file that defines what `path` names in the module `start`. None where it names a module.
    /// An item of another crate counts as defined where it is imported.
    fn file_defining(&self, start: &[String], path: &[String]) -> Option<&str> {
        let (first, rest) = path.split_first()?;
        let module = &self.modules[start];
        let names_a_child = module.children.contains(first)
            && (!rest.is_empty() || !module.imports.contains_key(first));
        match first.as_str() {
            "crate" => self.file_defining(&[], rest),
            "self" => self.file_defining(start, rest),
            "super" => self.file_defining(start.split_last()?.1, rest),
            _ if names_a_child => self.file_defining(&[start, &path[..1]].concat(), rest),
            _ => match module.imports.get(first) {
                // As in `use anyhow::anyhow`, the name may be that of its crate too.
                Some(import) if import[0] != *first || module.children.contains(first) => {
                    self.file_defining(start, &[import, rest].concat())
                }
                _ => Some(&module.file),
            },
        }
    }

    /// Each circle as `a.rs -> b.rs -> a.rs`. Of several through one file, only the shortest is given.
    pub fn circles(&self) -> Vec<String> {
        let mut uses = BTreeMap::new();
        for (path, module) in &self.modules {
            let mut files: BTreeSet<_> = module
                .used
                .iter()
                .filter_map(|used| self.file_defining(path, used))
                .collect();
            files.remove(module.file.as_str());
            uses.insert(module.file.as_str(), files);
        }
        let mut circles: Vec<Vec<&str>> = Vec::new();
        for file in uses.keys() {
            if !circles.iter().any(|circle| circle.contains(file)) {
                circles.extend(shortest_circle(file, &uses));
            }
        }
        circles.iter().map(|circle| circle.join(" -> ")).collect()
    }
}

fn shortest_circle<'a>(
    start: &'a str,
    uses: &BTreeMap<&str, BTreeSet<&'a str>>,
) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for &next in &uses[route.last()?] {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}
