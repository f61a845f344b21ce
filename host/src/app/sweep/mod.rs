//! Reviews with nobody at the keyboard.

mod listing;
mod plan;
mod run;

pub use plan::{Planner, SweepItem, SweepPlan};
pub use run::{Sweep, SweepResult};
