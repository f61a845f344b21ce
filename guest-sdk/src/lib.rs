//! Write review programs for Draftbox. Build them for `wasm32-wasip2`.
//!
//! A compile error costs a model a whole turn, so these functions take whatever a writer would try:
//! `&str` or `String`, any integer type, any kind of range.

mod bindings;
mod builders;
mod calls;
mod display;
mod lines;
mod search;
mod show;

pub use bindings::ext;
pub use prelude::*;

pub mod prelude {
    pub use crate::bindings::draftbox::review::api::{
        Change, ChangedFile, Check, Comment, Commit, Definition, DraftReview as Draft, FileKind,
        Finding, Judgement, LineRange, MatchKind, Mention, OpenFinding, PullRequest,
        ReadError as ReadProblem, Revision, Ruling, Severity, SitlError, SitlOutcome,
        SitlRequest as Sitl, SitlRun, Symbol,
    };
    pub use crate::calls::*;
    pub use crate::lines::{DiffLine, LineNumber, Lines};
    pub use crate::search::{Hit, Hits, Lookup, Search, lookup, lookup_base, search};
    pub use crate::show::{Show, show};
    pub use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

    pub type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;
}
