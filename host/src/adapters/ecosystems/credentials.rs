//! Keeps a registry's login out of what is shown or stored.

use regex::Regex;
use std::sync::LazyLock;

/// Takes the user and the password out of each URL in a text.
pub(crate) fn without_credentials(text: &str) -> String {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("the pattern is valid"));
    USER.replace_all(text, "://").into()
}
