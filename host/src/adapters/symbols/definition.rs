//! A name that a file defines, and the role that it has there.

use super::languages::Language;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// A class, a namespace or the like, which holds other names.
    Type,
    Function,
    Value,
    /// An assignment that may or may not be the first.
    Minor,
    Declared,
    /// An object's key, or another name for an import.
    Key,
    /// Taken out of an object or a list, which has it from elsewhere.
    Bound,
    /// Holds names, but defines none: Rust's `impl`.
    Scope,
    /// A function with no name.
    Closure,
}

impl Role {
    /// Such a line counts as a use too.
    pub(crate) fn is_weak(self) -> bool {
        matches!(self, Self::Minor | Self::Key | Self::Bound)
    }

    pub(crate) fn is_declaration(self) -> bool {
        matches!(self, Self::Declared | Self::Key)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Found<'t> {
    pub name: Node<'t>,
    /// A Go method's receiver.
    pub owner: Option<Node<'t>>,
    pub role: Role,
}

impl<'t> Found<'t> {
    pub(crate) fn new(name: Node<'t>, role: Role) -> Self {
        Self {
            name,
            owner: None,
            role,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tag {
    pub name: String,
    /// What it lies in, outermost first.
    pub scope: Vec<String>,
    pub role: Role,
    /// Whether it lies in a function.
    pub is_local: bool,
    /// The line of its name.
    pub line: u32,
    pub first_line: u32,
    pub last_line: u32,
}

impl Tag {
    /// Among the tags of one name, the lowest is the likeliest to be what a reader wants.
    pub(crate) fn rank(&self, path: &str) -> u8 {
        let is_script = matches!(
            Language::of(path),
            Some(Language::JavaScript | Language::TypeScript | Language::Tsx)
        );
        match self.role {
            Role::Bound => 6,
            Role::Key if is_script && !self.is_local => 2,
            Role::Key => 5,
            Role::Declared => 4,
            // Only an implementation outranks its stub.
            _ if path.ends_with(".d.ts") || path.ends_with(".pyi") => 1,
            Role::Minor if is_script && self.is_local => 3,
            Role::Minor => 1,
            _ => 0,
        }
    }

    pub(crate) fn qualified_name(&self, language: Language) -> String {
        let separator =
            if language.is_c_family() || matches!(language, Language::Rust | Language::Ruby) {
                "::"
            } else {
                "."
            };
        self.scope
            .iter()
            .chain([&self.name])
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(separator)
    }
}

pub(crate) fn named<'t>(node: Node<'t>, field: &str, role: Role) -> Vec<Found<'t>> {
    let names = node
        .children_by_field_name(field, &mut node.walk())
        .filter(Node::is_named)
        .collect::<Vec<_>>();
    names
        .into_iter()
        .map(|name| Found::new(name, role))
        .collect()
}
