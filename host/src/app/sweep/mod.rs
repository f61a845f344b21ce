//! Reviews with nobody at the keyboard.

mod listing;
mod plan;
mod run;

pub(crate) use plan::{Planner, SweepPlan};
pub(crate) use run::{Sweep, SweepResult};
