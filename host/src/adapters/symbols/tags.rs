//! Parses one file into the names that it defines.
//!
//! It walks the tree and uses no queries: compiling C++'s takes longer than a whole lookup may.

use super::definition::{Found, Role, Tag};
use super::languages::Language;
use super::{c_family, query, statements, syntax_rules, test_items};
use crate::domain::check::trial_edits::outline::Outline;
use crate::domain::proof::test_edit::TestItem;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use tree_sitter::{Node, ParseOptions, ParseState, Parser};

const MAX_PARSED_BYTES: usize = 2 << 20;
/// A file whose lines are longer than this on average is minified.
const MAX_MEAN_LINE: usize = 500;
const MAX_PARSE_TIME: Duration = Duration::from_secs(3);
const MAX_DEPTH: usize = 300;
const MAX_NAME_BYTES: usize = 300;

pub(crate) fn is_parsable(text: &[u8]) -> bool {
    text.len() <= MAX_PARSED_BYTES
        && text.len()
            <= 20 * MAX_MEAN_LINE + MAX_MEAN_LINE * memchr::memchr_iter(b'\n', text).count()
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Parsed {
    pub tags: Vec<Tag>,
    pub syntax_errors: usize,
    /// Only in a full parse.
    pub test_items: Vec<TestItem>,
    /// Only in a full parse.
    pub outline: Outline,
}

/// Only the jailed child calls this. None where the parser ran out of time.
pub(crate) fn parse(language: Language, text: &[u8], is_in_full: bool) -> Option<Parsed> {
    let plain = if language.is_c_family() {
        Some(c_family::without_stray_macros(text))
    } else {
        None
    };
    let text = plain.as_deref().unwrap_or(text);
    let started = Instant::now();
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let mut in_time = |_: &ParseState| {
        if started.elapsed() < MAX_PARSE_TIME {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let tree = parser.parse_with_options(
        &mut |at, _| text.get(at..).unwrap_or_default(),
        None,
        Some(options),
    )?;

    let mut walk = Walk {
        language,
        text,
        tags: vec![],
        scope: vec![],
        outline: is_in_full.then(Outline::default),
    };
    let mut cursor = tree.walk();
    let mut above = Vec::<Level>::new();
    let mut syntax_errors = 0;
    loop {
        syntax_errors += usize::from(cursor.node().is_error() || cursor.node().is_missing());
        let level = walk.visit(cursor.node(), above.last().copied().unwrap_or_default());
        if above.len() < MAX_DEPTH && cursor.goto_first_child() {
            above.push(level);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if above.pop().is_none() || !cursor.goto_parent() {
                if language.is_c_family() && tree.root_node().has_error() {
                    c_family::add_missed(text, &mut walk.tags);
                }
                // A missing token can be a hidden node, which the walk does not visit.
                let syntax_errors = syntax_errors.max(tree.root_node().has_error().into());
                let test_items = if is_in_full {
                    test_items::find(language, tree.root_node(), text)
                } else {
                    vec![]
                };
                return Some(Parsed {
                    tags: walk.tags,
                    syntax_errors,
                    test_items,
                    outline: walk.outline.unwrap_or_default(),
                });
            }
        }
    }
}

/// What a node's children need to know of it.
#[derive(Clone, Copy, Default)]
struct Level<'t> {
    kind: &'t str,
    start: usize,
    scope_length: usize,
    is_local: bool,
}

struct Walk<'a> {
    language: Language,
    text: &'a [u8],
    tags: Vec<Tag>,
    scope: Vec<String>,
    outline: Option<Outline>,
}

impl Walk<'_> {
    fn visit<'t>(&mut self, node: Node<'t>, parent: Level) -> Level<'t> {
        self.scope.truncate(parent.scope_length);
        let mut is_local = parent.is_local;
        let all = if node.is_named() {
            syntax_rules::found_at(self.language, node, parent.kind, is_local, self.text)
        } else {
            vec![]
        };
        if let Some(outline) = &mut self.outline {
            let is_code = |found: &Found| matches!(found.role, Role::Function | Role::Closure);
            if all.iter().any(is_code) {
                outline.functions.push(node.byte_range());
            }
            let statement = statements::at(self.language, node, parent.kind, parent.start);
            outline
                .statements
                .extend(statement.filter(|_| parent.is_local));
        }
        for Found { name, owner, role } in all {
            is_local = matches!(role, Role::Function | Role::Closure)
                || (is_local && !matches!(role, Role::Type | Role::Scope));
            if role == Role::Closure || name.byte_range().len() > MAX_NAME_BYTES {
                continue;
            }
            let parts =
                |node: Node| query::parts(&String::from_utf8_lossy(&self.text[node.byte_range()]));
            let mut path: Vec<_> = owner.into_iter().chain([name]).flat_map(parts).collect();
            let Some(last) = path.pop() else { continue };
            if role != Role::Scope {
                let start = node.start_position();
                let end = node.end_position();
                let line = name.end_position().row as u32 + 1;
                let last_line = (end.row as u32 + u32::from(end.column > 0)).max(line);
                let scope = [&self.scope[..], &path].concat();
                self.tags.push(Tag {
                    name: last.clone(),
                    scope,
                    is_local: parent.is_local,
                    role,
                    line,
                    first_line: start.row as u32 + 1,
                    last_line,
                });
            }
            if matches!(role, Role::Type | Role::Scope) {
                self.scope.extend(path.into_iter().chain([last]));
            }
        }
        Level {
            kind: node.kind(),
            start: node.start_byte(),
            scope_length: self.scope.len(),
            is_local,
        }
    }
}
