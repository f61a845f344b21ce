//! Draftbox's host. Only the `host` binary's behaviour is a stable interface; this library is not.
//!
//! docs/architecture.md has the map. Imports point down the layers, never up:
//! `cli`, `app`, `report` and `adapters` (neither imports the other), `config`, `domain`, `util`.

#![warn(unreachable_pub)]

mod adapters;
mod app;
mod cli;
mod config;
mod domain;
mod report;
mod util;

pub use cli::main;

/// What the benchmarks and the tests of the wire protocols call without the binary.
#[doc(hidden)]
pub mod internals {
    pub use crate::adapters::git::repository::Repository;
    pub use crate::adapters::jail::Tools;
    pub use crate::adapters::llm::{
        BuiltIn, Conversation, Ending, Message, Model, ModelChoice, ModelError, Provider,
        ToolResult, Turn, Watcher, connect,
    };
    pub use crate::adapters::store::database::Database;
    pub use crate::adapters::symbols::{PARSE_COMMAND, Symbols, serve_parser};
    pub use crate::config::ProviderSettings;
    pub use crate::domain::change::location::Revision;
    pub use crate::domain::change::search::TextQuery;
    pub use crate::domain::run::run_row::{RunRow, pull_key};
    pub use crate::domain::run::usage::Usage;
    pub use crate::util::error::describe;
    pub use crate::util::files::entries;
    pub use crate::util::text::digest;
}
