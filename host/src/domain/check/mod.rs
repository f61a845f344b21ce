//! What the host itself says of a change's tests, and the rules by which it says so.

pub(crate) mod answers;
pub(crate) mod own_tests;
pub(crate) mod stored_test;
pub(crate) mod trial_edits;
