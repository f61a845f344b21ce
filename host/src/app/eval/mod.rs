//! Scores reviews against labelled recordings.

mod labels;
mod score;

pub use labels::{LabelledCase, find_cases};
pub use score::{Scores, score};
