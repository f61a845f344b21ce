//! What a pull request holds, and how it is shown.

pub(crate) mod anchor;
pub(crate) mod case_name;
pub(crate) mod comment;
pub(crate) mod content;
pub(crate) mod dependency;
pub(crate) mod diff;
pub(crate) mod excerpt;
pub(crate) mod held_back;
pub(crate) mod imports;
pub(crate) mod location;
pub(crate) mod lock_change;
pub(crate) mod path;
pub(crate) mod pull_request;
pub(crate) mod repeats;
pub(crate) mod search;
pub(crate) mod shown_diff;
pub(crate) mod symbol;
pub(crate) mod widening;
