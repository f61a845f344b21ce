//! Reviews with nobody at the keyboard.

mod heads;
mod plan;
mod run;

pub use plan::{Action, Item, Plan, Planner, Wanted};
pub use run::{Done, Sweep};
