//! The host's own trial of a finding. Only this can make one VERIFIED.
//!
//! It repeats the finding's test at the head, looks for a change at the finding's place that makes the test pass, and
//! then sees what else that change does.

mod failure;
mod inquiry;
mod remedies;
mod side_effects;
mod verdict;

pub(crate) use inquiry::Inquiry;
pub(crate) use verdict::try_finding;
