//! What the host asks of the test engine by itself, with no model. `steps.rs` has the questions in their order.

mod causes;
mod checker;
mod other_tests;
mod own_doctests;
mod own_tests;
mod results;
mod retest;
mod steps;
mod swap;
mod trial;
mod unnoticed;

pub(crate) use retest::EarlierFinding;
pub(crate) use steps::{CheckRequest, check_project};
