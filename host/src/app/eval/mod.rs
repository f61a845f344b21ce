//! Scores reviews against labelled recordings.

mod labels;
mod score;

pub(crate) use labels::{LabelledCase, find_cases};
pub(crate) use score::score;
