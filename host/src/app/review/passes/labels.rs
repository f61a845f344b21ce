//! A program's output for the model, with the call that each piece followed.

use crate::adapters::wasm::Printed;
use crate::domain::run::functions::{FIND_DEFINITION, GET_PR, READ_FILE, RUN_SITL};
use crate::util::text;
use serde_json::Value;

/// A program with more pieces is a loop, whose labels would crowd out its output.
const MAX_LABELS: usize = 60;
const NAMED_CUT_CALLS: usize = 20;

/// A call about as a program spells it. Empty for one that says nothing of what follows it.
pub(crate) fn describe(function: &str, arguments: &Value) -> String {
    let quoted = |value: &Value| {
        format!(
            "{:?}",
            text::shorten(value.as_str().unwrap_or_default(), 120)
        )
    };
    let at_base = if arguments["at"] == "base" {
        " at the base"
    } else {
        ""
    };
    let (lines, query) = (&arguments["lines"], &arguments["query"]);
    match function {
        GET_PR => String::new(),
        READ_FILE if lines.is_null() => format!("reading {}{at_base}", quoted(&arguments["path"])),
        READ_FILE if lines["last"] == u32::MAX => {
            format!(
                "reading {} {}..{at_base}",
                quoted(&arguments["path"]),
                lines["first"]
            )
        }
        READ_FILE => {
            format!(
                "reading {} {}..={}{at_base}",
                quoted(&arguments["path"]),
                lines["first"],
                lines["last"]
            )
        }
        FIND_DEFINITION if query.is_object() => {
            format!("search {}{at_base}", quoted(&query["pattern"]))
        }
        FIND_DEFINITION => format!("lookup {}{at_base}", quoted(&arguments["identifier"])),
        RUN_SITL => {
            let request = &arguments["request"];
            let what = match request["tests"].get(0) {
                Some(test) => quoted(test),
                None if request["script"].is_string() => "a script".into(),
                None if request["builds-on"].is_string() => {
                    format!("again {}", quoted(&request["builds-on"]))
                }
                None => "the build".into(),
            };
            format!("run_sitl {what} at {}", request["at"])
        }
        other => other.into(),
    }
}

/// `calls` describes each call, and `pieces` has one more, for what came before the first.
pub(crate) fn labelled(pieces: &[Printed], calls: &[String]) -> String {
    let has_output = |piece: &&Printed| !piece.start.is_empty() || !piece.end.is_empty();
    let has_labels = (2..=MAX_LABELS).contains(&pieces.iter().filter(has_output).count());
    let (mut shown, mut unlabelled) = (String::new(), Vec::new());
    let (mut last_call, mut cut_calls, mut cut_bytes) = ("", Vec::new(), 0);
    let all_cut: usize = pieces.iter().map(|piece| piece.cut).sum();
    for (piece, call) in pieces
        .iter()
        .zip([""].into_iter().chain(calls.iter().map(String::as_str)))
    {
        if !call.is_empty() {
            unlabelled.push(call);
            last_call = call;
        }
        let mut print = |shown: &mut String, printed: &str| {
            if has_labels && !printed.is_empty() && (shown.is_empty() || shown.ends_with('\n')) {
                match std::mem::take(&mut unlabelled)[..] {
                    [] => {}
                    [only] => *shown += &format!("[after {only}]\n"),
                    ref all => {
                        *shown += &format!("[after {} calls, the last {last_call}]\n", all.len())
                    }
                }
            }
            *shown += printed;
        };
        print(&mut shown, &piece.start);
        if piece.cut > 0 {
            cut_calls.extend(Some(last_call).filter(|call| !call.is_empty()));
            cut_bytes += piece.cut;
            if cut_bytes == all_cut {
                shown += &cut_note(all_cut, &cut_calls);
            }
        }
        print(&mut shown, &piece.end);
        if piece.cut > 0 {
            unlabelled.clear();
        }
    }
    shown
}

fn cut_note(bytes: usize, calls: &[&str]) -> String {
    let named = calls[..calls.len().min(NAMED_CUT_CALLS)].join("; ");
    let advice = match calls.len() {
        0 => "Print less, or in several programs".into(),
        1..=NAMED_CUT_CALLS => {
            format!("For them, repeat in a program of its own, or with a narrower range: {named}")
        }
        all => format!("They followed {all} calls. Repeat these in other programs, from: {named}"),
    };
    format!("\n[{bytes} bytes were cut here. {advice}.]\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_piece_names_its_call_and_a_cut_names_the_calls_to_repeat() {
        let piece = |start: &str, cut, end: &str| Printed {
            start: start.into(),
            cut,
            end: end.into(),
        };
        let pieces = [
            piece("", 0, ""),
            piece("one\n", 0, ""),
            piece("tw", 5, ""),
            piece("", 7, ""),
            piece("", 0, "four\n"),
        ];
        assert_eq!(
            labelled(&pieces, &["a", "b", "c", "d"].map(String::from)),
            "[after a]\none\n[after b]\ntw\n[12 bytes were cut here. For them, repeat in a program of its own, or with a narrower range: b; c.]\n[after d]\nfour\n"
        );
        assert_eq!(labelled(&pieces[..2], &["a".into()]), "one\n");
    }
}
