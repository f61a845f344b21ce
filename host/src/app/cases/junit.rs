//! Test results in the form that CI services show.

use super::suite::SuiteResults;
use crate::util::text;

pub(crate) fn junit(results: &SuiteResults) -> String {
    let (tests, failures) = (results.cases.len(), results.failed());
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"draftbox\" tests=\"{tests}\" failures=\"{failures}\">\n"
    );
    for case in &results.cases {
        let failure = case
            .failure
            .as_deref()
            .map(|failure| format!("<failure>{}</failure>", escaped(failure)))
            .unwrap_or_default();
        xml += &format!(
            "  <testcase classname=\"draftbox\" name=\"{}\" time=\"{:.3}\">{failure}</testcase>\n",
            escaped(&case.name),
            case.seconds
        );
    }
    xml + "</testsuite>\n"
}

/// XML has no form at all for control characters, or for the last two of the first plane.
fn escaped(text: &str) -> String {
    minijinja::HtmlEscape(&text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
        .to_string()
}
