//! The outside world, each part behind a small interface.

pub mod forge;
pub mod git;
pub mod llm;
mod network;
pub mod packages;
pub mod recording;
pub mod runners;
pub mod sandbox;
pub mod secrets;
pub mod store;
pub mod symbols;
pub mod wasm;
