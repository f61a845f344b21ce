//! What may be read, run, sent or reused, and for which repository.

pub mod approver;
pub mod gate;
pub mod identity;
pub mod locator;
pub mod path_filter;
pub mod question;
pub mod reuse;
pub mod secrets;
pub mod sweep;
