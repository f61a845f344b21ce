//! What Draftbox does: each command's work, made of the rules in `domain` and the parts in `adapters`.

pub mod apply;
pub mod board;
pub mod cases;
pub mod dependencies;
pub mod eval;
pub mod findings;
pub mod gc;
pub mod hook;
pub mod host_api;
mod masking;
pub mod meter;
pub mod past_run;
pub mod replay;
pub mod review;
pub mod schedule;
pub mod source;
pub mod sweep;
pub mod testing;
