//! Makes untrusted Markdown safe for GitHub to render: it loads nothing, notifies nobody, hides
//! nothing, and links only into the repository.

mod code;
mod dialect;
mod live;
mod rewrite;
#[cfg(test)]
mod tests;

pub(crate) use code::{code_block, code_span};
pub(crate) use dialect::Dialect;

use crate::util::text::{one_line, printable, start_of};
use comrak::nodes::{Node, NodeValue};
use comrak::{Arena, Options};

/// GitHub takes no longer comment, so longer text is not worth parsing.
const MAX_PARSED_CHARACTERS: usize = 65_536;
const CUT_NOTE: &str = "(This text was cut to fit. The local report has it whole.)";

/// `home` is the repository's web address; without one, every link is made inert. Text that cannot
/// be shown to be inert comes back as one code block. Whatever follows a blank line stands alone.
pub(crate) fn markdown(text: &str, home: Option<&str>) -> String {
    let rewritten = || {
        let arena = Arena::new();
        render(&arena, parse(&arena, text)?, home)
    };
    rewritten().unwrap_or_else(|| code_block("", &printable(text)))
}

/// [`markdown`] in at most `limit` characters, with a note at the end if it was cut.
pub(crate) fn markdown_within(text: &str, home: Option<&str>, limit: usize) -> String {
    let whole = markdown(text, home);
    if whole.chars().count() <= limit {
        return whole;
    }
    let room = limit.saturating_sub(CUT_NOTE.len() + 2);
    let mut kept = room.min(text.chars().count());
    while kept > 0 {
        let start = markdown(start_of(text, kept), home);
        let length = start.chars().count();
        if length <= room {
            return format!("{start}\n\n{CUT_NOTE}");
        }
        // Escapes make text grow, and not evenly; a step of at least 5% bounds the rounds.
        kept = (kept * room / length).min(kept * 19 / 20);
    }
    start_of(CUT_NOTE, limit).to_owned()
}

/// One line that is safe inside `**..**`, a heading or a list item. Only code spans stay markup.
pub(crate) fn line(text: &str) -> String {
    let text = printable(&one_line(text));
    let arena = Arena::new();
    let [root, paragraph] =
        [NodeValue::Document, NodeValue::Paragraph].map(|value| &*arena.alloc(value.into()));
    root.append(paragraph);
    for value in code::spans_and_prose(&text) {
        paragraph.append(arena.alloc(value.into()));
    }
    render(&arena, root, None).unwrap_or_else(|| code_span(&text))
}

/// What a reader sees of inert Markdown, leaving out its code.
pub(crate) fn prose(inert: &str) -> String {
    let arena = Arena::new();
    let mut prose = String::new();
    for node in comrak::parse_document(&arena, inert, &options()).descendants() {
        match &node.data().value {
            NodeValue::Text(text) => prose.push_str(text),
            NodeValue::Emph(_) | NodeValue::Strong(_) | NodeValue::Strikethrough(_) => {}
            _ => prose.push(' '),
        }
    }
    prose
}

/// The words of a line that [`line`] made.
pub(crate) fn plain_line(inert: &str) -> String {
    let arena = Arena::new();
    let words = |node: Node| match &node.data().value {
        NodeValue::Text(text) => text.to_string(),
        NodeValue::Code(code) => format!("`{}`", code.literal),
        _ => String::new(),
    };
    parse(&arena, inert).map_or(inert.into(), |root| root.descendants().map(words).collect())
}

/// The text as HTML that holds no link, image or markup of the writer's.
pub(crate) fn html(text: &str) -> String {
    comrak::markdown_to_html(&markdown(text, None), &options())
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    options.extension.autolink = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.extension.tasklist = true;
    options.render.prefer_fenced = true;
    options
}

fn parse<'a>(arena: &'a Arena<'a>, text: &str) -> Option<Node<'a>> {
    if text.chars().count() > MAX_PARSED_CHARACTERS {
        return None;
    }
    let root = comrak::parse_document(arena, text, &options());
    if live::is_shallow(root) {
        Some(root)
    } else {
        None
    }
}

/// Rewrites the tree and formats it, then trusts only what a second parse finds in the result.
fn render<'a>(arena: &'a Arena<'a>, root: Node<'a>, home: Option<&str>) -> Option<String> {
    rewrite::disarm(arena, root, home);
    let mut output = String::new();
    comrak::format_commonmark(root, &options(), &mut output).ok()?;
    output.truncate(output.trim_end_matches('\n').len());
    if is_inert(&output, home) {
        Some(output)
    } else {
        None
    }
}

fn is_inert(output: &str, home: Option<&str>) -> bool {
    const APPENDED: &str = "appended";
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, &format!("{output}\n\n{APPENDED}"), &options());
    let closed = root.last_child().is_some_and(|last| {
        last.data().value == NodeValue::Paragraph && last.collect_text() == APPENDED
    });
    closed && !root.descendants().any(|node| live::is_live(node, home))
}
