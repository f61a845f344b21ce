//! Helpers that know nothing of reviews.

pub mod backoff;
pub mod cache_file;
pub mod error;
pub mod files;
pub mod json_lines;
pub mod parallel;
pub mod secret;
pub mod slots;
pub mod text;
pub mod wait;
