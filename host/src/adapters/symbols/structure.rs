//! The tests, functions and statements of a text. The parser reads a stranger's file, so its numbers are not trusted.

use super::tags::Parsed;
use crate::domain::check::trial_edits::outline::Outline;
use crate::domain::proof::test_edit::TestItem;

/// A part is None where no parser reads the text, or where its places are not in that text.
#[derive(Default)]
pub(crate) struct Structure {
    pub test_items: Option<Vec<TestItem>>,
    pub outline: Option<Outline>,
    pub syntax_errors: Option<usize>,
}

impl Structure {
    pub(super) fn of(parsed: Parsed, text: &str) -> Self {
        let fits = |item: &TestItem| {
            text.get(item.range.clone()).is_some()
                && text.get(item.range.start..item.own_end).is_some()
        };
        Self {
            test_items: Some(parsed.test_items).filter(|items| items.iter().all(fits)),
            outline: Some(parsed.outline).filter(|outline| outline.fits(text)),
            syntax_errors: Some(parsed.syntax_errors),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::languages::Language;
    use super::super::tags;
    use super::*;

    #[test]
    fn places_outside_of_the_text_are_dropped() {
        let text = "#[test]\nfn f() {\n    g();\n}\n";
        let known_in = |other: &str| {
            let parsed = tags::parse(Language::Rust, text.as_bytes(), true).unwrap();
            let found = Structure::of(parsed, other);
            (found.test_items.is_some(), found.outline.is_some())
        };
        assert_eq!(known_in(text), (true, true));
        assert_eq!(known_in("fn f"), (false, false));
    }
}
