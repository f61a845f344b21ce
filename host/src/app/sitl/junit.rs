//! Reads a JUnit file that the pull request's own code may have written.

use crate::util::{files, text};
use cap_std::fs::Dir;

const MAX_BYTES: u64 = 16 << 20;
/// The parser recurses, and this bounds how deep.
const MAX_TAGS: usize = 2000;

/// The worst sorts last.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum CaseResult {
    Passed,
    Skipped,
    Error,
    Failed,
}

pub struct Case {
    pub class: String,
    pub name: String,
    pub result: CaseResult,
}

/// None where the file is not there, is not XML, or is over the limits.
pub fn read(root: &Dir, path: &str) -> Option<Vec<Case>> {
    let bytes = text::read_limited(files::open_within(root, path).ok()?, MAX_BYTES).ok()?;
    let xml = String::from_utf8_lossy(&bytes);
    if xml.matches('<').count() > MAX_TAGS {
        return None;
    }
    let document = roxmltree::Document::parse(&xml).ok()?;
    let case = |node: roxmltree::Node| {
        let results = node.children().map(|child| match child.tag_name().name() {
            "failure" => CaseResult::Failed,
            "error" => CaseResult::Error,
            "skipped" => CaseResult::Skipped,
            _ => CaseResult::Passed,
        });
        let attribute = |name| text::shorten(node.attribute(name).unwrap_or_default(), 200);
        Case {
            class: attribute("classname"),
            name: attribute("name"),
            result: results.max().unwrap_or(CaseResult::Passed),
        }
    };
    Some(document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect())
}
