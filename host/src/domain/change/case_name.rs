//! The name of an enum's case, as serde writes it.

use serde::Serialize;

/// A value's name in the interface, such as `timed-out`.
pub(crate) fn wit_name(case: impl Serialize) -> String {
    serde_json::to_value(case)
        .ok()
        .and_then(|name| name.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// That name for a reader, such as `still open`.
pub(crate) fn in_words(case: impl Serialize) -> String {
    wit_name(case).replace('_', " ")
}
