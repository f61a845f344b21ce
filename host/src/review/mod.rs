//! A review: its passes, its findings and its verdict.

mod books;
mod conduct;
mod coverage;
mod generation;
mod history;
pub mod hook;
pub mod outbox;
mod panel;
mod pass;
mod programs;
mod prompt;
mod resume;
mod reuse;
mod rules;
mod run;
mod shards;
mod stored;
mod summary;
mod tally;

pub use books::{Booked, Outcome, Ruled, Selection};
pub use coverage::{Coverage, Covered};
pub use panel::{Seat, seats};
pub use pass::Writer;
pub use run::{Request, Reviewed, lock_pull, review};
pub use summary::*;
pub use tally::PassSummary;
