//! Reads a JUnit file that the pull request's own code may have written.

use crate::adapters::jail::Output;
use crate::domain::proof::observation::{Case, TestResult};
use crate::util::text;
use quick_xml::events::{BytesStart, Event};

const MAX_CASES: usize = 20_000;

/// The cases of the first report. None where there is none, or where it is not XML or is over the limit.
pub(crate) fn of(output: &Output) -> Option<Vec<Case>> {
    parse(output.reports.first()?)
}

/// A case's `suite` is its `classname`.
pub(crate) fn parse(xml: &str) -> Option<Vec<Case>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut open, mut depth) = (Vec::new(), None::<Case>, 0usize);
    let mut has_root = false;
    while cases.len() <= MAX_CASES {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                (depth, has_root) = (depth + 1, true);
                let result = match tag.name().as_ref() {
                    "testcase" => {
                        let name = text::shorten(&attribute(&tag, "name"), 500);
                        let suite = text::shorten(&attribute(&tag, "classname"), 500);
                        // ctest marks a test that did not run only so.
                        let has_not_run =
                            ["disabled", "notrun"].contains(&attribute(&tag, "status").as_str());
                        let result = if has_not_run {
                            TestResult::Skipped
                        } else {
                            TestResult::Passed
                        };
                        open = Some(Case {
                            suite,
                            ..Case::new(name, result)
                        });
                        continue;
                    }
                    "failure" => TestResult::Failed,
                    "error" => TestResult::Error,
                    "skipped" => TestResult::Skipped,
                    _ => continue,
                };
                if let Some(case) = open.as_mut().filter(|case| result > case.result) {
                    (case.result, case.message) = (result, attribute(&tag, "message"));
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                if tag.name().as_ref() == "testcase" {
                    cases.extend(open.take());
                }
            }
            Event::Eof => return (has_root && depth == 0).then_some(cases),
            _ => {}
        }
    }
    None
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let found = tag.try_get_attribute(name).ok().flatten();
    found
        .and_then(|found| {
            Some(
                found
                    .normalized_value(quick_xml::XmlVersion::Implicit1_0)
                    .ok()?
                    .into_owned(),
            )
        })
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_child_decides_and_a_cut_file_holds_nothing() {
        let xml = r#"<s><testcase name="a"/><testcase name="b[c d]"><skipped/><failure message="1 &lt; 0"/></testcase></s>"#;
        let cases = parse(xml).unwrap();
        assert_eq!(
            (cases[0].result, cases[1].result),
            (TestResult::Passed, TestResult::Failed)
        );
        assert_eq!(
            (cases[1].name.as_str(), cases[1].message.as_str()),
            ("b[c d]", "1 < 0")
        );
        assert!(parse(&xml[..xml.len() - 4]).is_none() && parse("no XML").is_none());
    }
}
