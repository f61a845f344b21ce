//! Draftbox's host. Only the `host` binary's behaviour is a stable interface; this library is not.
//!
//! docs/architecture.md has the map. Imports point down the layers, never up:
//! `cli`, `app`, `report` and `adapters` (neither imports the other), `config`, `domain`, `util`.

pub mod adapters;
pub mod app;
pub mod config;
pub mod domain;
pub mod report;
pub mod util;
