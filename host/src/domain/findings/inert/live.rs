//! What GitHub acts on when it renders a comment.

use super::code::{MAX_FENCE, MAX_SPAN_TICKS};
use crate::util::text::printable;
use comrak::arena_tree::NodeEdge;
use comrak::nodes::{Node, NodeValue};
use std::ops::Range;
use url::Url;

const MAX_DEPTH: usize = 40;
const ACTIVE_LANGUAGES: [&str; 7] = [
    "suggestion",
    "mermaid",
    "mmd",
    "geojson",
    "topojson",
    "stl",
    "math",
];

pub(crate) fn is_shallow(root: Node) -> bool {
    let mut depth = 0;
    root.traverse().all(|edge| {
        match edge {
            NodeEdge::Start(_) => depth += 1,
            NodeEdge::End(_) => depth -= 1,
        }
        depth <= MAX_DEPTH
    })
}

/// A kind of node that is not named here counts as live.
pub(crate) fn is_live(node: Node, home: Option<&str>) -> bool {
    use NodeValue::*;
    match &node.data().value {
        Text(_) if node.parent().is_some_and(shows_its_address) => false,
        Text(text) => can_steer(text) || live_words(text).next().is_some(),
        Link(link) => !stays_home(&link.url, home) || !link.title.is_empty(),
        Code(code) => code.num_backticks > MAX_SPAN_TICKS || can_steer(&code.literal),
        CodeBlock(block) => {
            block.fence_length > MAX_FENCE
                || plain_language(&block.info) != block.info
                || can_steer(&block.literal)
        }
        Document | Paragraph | Heading(_) | BlockQuote | ThematicBreak(_) | List(_) | Item(_)
        | TaskItem(_) | Table(_) | TableRow(_) | TableCell | SoftBreak | LineBreak | Emph(_)
        | Strong(_) | Strikethrough(_) => false,
        _ => true,
    }
}

fn can_steer(text: &str) -> bool {
    printable(text) != text
}

/// Whether the node is a link whose text is its own address.
pub(crate) fn shows_its_address(node: Node) -> bool {
    let NodeValue::Link(link) = &node.data().value else {
        return false;
    };
    let Some(child) = node
        .first_child()
        .filter(|child| child.next_sibling().is_none())
    else {
        return false;
    };
    let NodeValue::Text(text) = &child.data().value else {
        return false;
    };
    link.url
        .strip_suffix(&**text)
        .is_some_and(|scheme| matches!(scheme, "" | "mailto:" | "http://"))
}

pub(crate) fn stays_home(address: &str, home: Option<&str>) -> bool {
    // An address that parsing changes has dot segments, backslashes or the like.
    let normal = Url::parse(address).is_ok_and(|parsed| parsed.as_str() == address);
    let address = address.to_ascii_lowercase();
    let rest = home
        .and_then(|home| address.strip_prefix(&home.trim_end_matches('/').to_ascii_lowercase()));
    normal
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#', '?']))
        && !["%2e", "%2f", "%5c"]
            .iter()
            .any(|hidden| address.contains(hidden))
}

/// The language that a fence names, if GitHub does no more than colour it.
pub(crate) fn plain_language(info: &str) -> &str {
    let name = info.split([' ', '\t', ',']).next().unwrap_or_default();
    let simple = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "+#-_".contains(c));
    let active = ACTIVE_LANGUAGES
        .iter()
        .any(|active| name.to_ascii_lowercase().starts_with(active));
    if simple && !active { name } else { "" }
}

/// The words of plain text that GitHub would act on, without the punctuation around them. It finds
/// these after rendering, so a backslash or an entity does not stop it; only a code span does.
pub(crate) fn live_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    words_where(text, is_live_word)
}

pub(crate) fn words_where(
    text: &str,
    is_live_word: fn(&str) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.split_inclusive(char::is_whitespace)
        .filter_map(move |piece| {
            end += piece.len();
            let from_word = piece.trim_start_matches(['(', '[', '"', '\'']);
            let word = from_word
                .trim_end()
                .trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']', '"', '\'']);
            let start = end - from_word.len();
            if is_live_word(word) {
                Some(start..start + word.len())
            } else {
                None
            }
        })
}

pub(crate) fn is_live_word(word: &str) -> bool {
    let mention_or_email = word.find('@').is_some_and(|at| at + 1 < word.len());
    let address = word.contains("://") || word.to_ascii_lowercase().contains("www.");
    let other_repository = word.as_bytes().windows(3).any(|near| {
        (near[0].is_ascii_alphanumeric() || b"-_.".contains(&near[0]))
            && near[1] == b'#'
            && near[2].is_ascii_digit()
    });
    // A price starts with its sign, and so cannot end a formula.
    let ends_formula = word == "$" || word.rfind('$').is_some_and(|at| at > 0);
    mention_or_email || address || other_repository || ends_formula
}
