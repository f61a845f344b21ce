//! What test runs showed, and the labels that follow from it.

pub mod claim;
pub mod label;
pub mod log_excerpt;
pub mod observation;
pub mod pieces;
pub mod reach;
pub mod receipt;
pub mod test_block;
pub mod test_edit;
pub mod trial;
