//! What test runs showed, and the labels that follow from it.

pub mod label;
pub mod log_excerpt;
pub mod receipt;
pub mod test_edit;
