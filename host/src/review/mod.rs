//! A review: its passes, its findings and its verdict.

mod books;
mod pass;
mod programs;
mod prompt;
mod run;
mod stored;
mod summary;

pub use pass::Writer;
pub use run::{Request, deliver, review};
pub use summary::*;
