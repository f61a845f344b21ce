//! What a pull request holds, and how it is shown.

pub mod anchor;
pub mod case_name;
pub mod comment;
pub mod content;
pub mod dependency;
pub mod diff;
pub mod excerpt;
pub mod held_back;
pub mod imports;
pub mod location;
pub mod lock_change;
pub mod path;
pub mod pull_request;
pub mod repeats;
pub mod search;
pub mod shown_diff;
pub mod symbol;
pub mod widening;
