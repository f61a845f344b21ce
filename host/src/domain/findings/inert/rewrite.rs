//! Turns the live nodes of a Markdown tree into visible text and code spans.

use super::live::{is_live_word, plain_language, shows_its_address, stays_home, words_where};
use crate::util::text::{one_line, printable};
use comrak::Arena;
use comrak::nodes::{Node, NodeCode, NodeValue};

pub(crate) fn disarm<'a>(arena: &'a Arena<'a>, root: Node<'a>, home: Option<&str>) {
    root.descendants()
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|node| disarm_markup(arena, node, home));
    disarm_words(arena, root, is_live_word);
}

pub(crate) fn disarm_words<'a>(arena: &'a Arena<'a>, root: Node<'a>, is_live: fn(&str) -> bool) {
    let nodes = || root.descendants().collect::<Vec<_>>();
    // Taking markup away joins the text around it, which can form a new live word.
    nodes().into_iter().for_each(join_text);
    nodes()
        .into_iter()
        .for_each(|node| disarm_text(arena, node, is_live));
    nodes().into_iter().for_each(|node| keep_apart(arena, node));
}

fn text(text: &str) -> NodeValue {
    NodeValue::Text(text.to_owned().into())
}

fn code(text: &str) -> NodeValue {
    NodeValue::Code(NodeCode::new(printable(&one_line(text))))
}

fn replace<'a>(arena: &'a Arena<'a>, node: Node<'a>, values: impl IntoIterator<Item = NodeValue>) {
    for value in values.into_iter().filter(|value| value.text() != Some("")) {
        node.insert_before(arena.alloc(value.into()));
    }
    node.detach();
}

fn disarm_markup<'a>(arena: &'a Arena<'a>, node: Node<'a>, home: Option<&str>) {
    let value = node.data().value.clone();
    match value {
        NodeValue::HtmlInline(html) => node.data_mut().value = text(&one_line(&html)),
        NodeValue::HtmlBlock(html) => {
            node.data_mut().value = NodeValue::Paragraph;
            let lines = html
                .literal
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty());
            for value in lines
                .flat_map(|line| [NodeValue::SoftBreak, text(line)])
                .skip(1)
            {
                node.append(arena.alloc(value.into()));
            }
        }
        NodeValue::Code(mut span) => {
            span.literal = printable(&span.literal);
            node.data_mut().value = NodeValue::Code(span);
        }
        NodeValue::CodeBlock(mut block) => {
            block.literal = printable(&block.literal);
            block.info = plain_language(&block.info).to_owned();
            node.data_mut().value = NodeValue::CodeBlock(block);
        }
        NodeValue::Link(mut link) if stays_home(&link.url, home) => {
            (link.title, link.reference) = (String::new(), None);
            node.data_mut().value = NodeValue::Link(link);
        }
        NodeValue::Link(_) if shows_its_address(node) => {
            replace(arena, node, [code(&node.collect_text())])
        }
        NodeValue::Link(link) => spell_out(arena, node, "", &link.url),
        NodeValue::Image(image) => spell_out(arena, node, "image: ", &image.url),
        _ => {}
    }
}

/// Puts a link's or image's text in its place, followed by its address as code.
fn spell_out<'a>(arena: &'a Arena<'a>, node: Node<'a>, label: &str, address: &str) {
    let spaced = node.first_child().is_some();
    node.insert_before(arena.alloc(text(label).into()));
    while let Some(child) = node.first_child() {
        node.insert_before(child);
    }
    match address.trim() {
        "" => node.detach(),
        address => replace(
            arena,
            node,
            [
                text(if spaced { " (" } else { "(" }),
                code(address),
                text(")"),
            ],
        ),
    }
}

fn join_text(node: Node) {
    if let NodeValue::Text(more) = &node.data().value
        && let Some(previous) = node.previous_sibling()
        && let NodeValue::Text(joined) = &mut previous.data_mut().value
    {
        joined.to_mut().push_str(more);
        node.detach();
    }
}

fn disarm_text<'a>(arena: &'a Arena<'a>, node: Node<'a>, is_live: fn(&str) -> bool) {
    let Some(prose) = node.data().value.text().map(printable) else {
        return;
    };
    if node.parent().is_some_and(shows_its_address) {
        return;
    }
    let (mut values, mut done) = (Vec::new(), 0);
    for word in words_where(&prose, is_live) {
        values.extend(as_typed(&prose[done..word.start], false));
        done = word.end;
        values.push(code(&prose[word]));
    }
    values.extend(as_typed(&prose[done..], node.next_sibling().is_none()));
    replace(arena, node, values);
}

/// The formatter escapes these characters everywhere; people edit the draft's source, so they are
/// kept from it where their neighbours leave them no meaning.
fn as_typed(prose: &str, is_last: bool) -> Vec<NodeValue> {
    let (mut values, mut done) = (Vec::new(), 0);
    for (at, mark) in prose.match_indices(['_', '!', '#', '<', '>']) {
        let Some(before) = prose[..at].chars().next_back() else {
            continue;
        };
        let after = prose[at + 1..].chars().next();
        let harmless = match mark {
            "_" => before.is_alphanumeric() && after.is_some_and(char::is_alphanumeric),
            "!" => before != '<' && (after.is_some() || is_last),
            "#" => before != '&' && after.is_some_and(|after| after.is_ascii_digit()),
            "<" => after == Some(' '),
            _ => !prose[..at].trim_end().is_empty(),
        };
        if harmless {
            values.extend([text(&prose[done..at]), NodeValue::Raw(mark.to_owned())]);
            done = at + 1;
        }
    }
    values.push(text(&prose[done..]));
    values
}

fn keep_apart<'a>(arena: &'a Arena<'a>, node: Node<'a>) {
    let Some(previous) = node.previous_sibling() else {
        return;
    };
    let between = match (&previous.data().value, &node.data().value) {
        // Their backticks would read as one run.
        (NodeValue::Code(_), NodeValue::Code(_)) => text(" "),
        // The formatter would put an HTML comment here.
        (NodeValue::List(_), NodeValue::List(_) | NodeValue::CodeBlock(_)) => {
            NodeValue::Raw(String::new())
        }
        _ => return,
    };
    node.insert_before(arena.alloc(between.into()));
}
