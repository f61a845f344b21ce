//! The outside world, each part behind a small interface.

pub mod ecosystems;
pub mod forge;
pub mod git;
pub mod jail;
pub mod llm;
mod network;
pub mod recording;
pub mod runners;
pub mod secrets;
pub mod store;
pub mod symbols;
pub mod wasm;
