//! Compiles programs and runs them, each within limits.

mod compile;
mod imports;
mod interface;
mod output;
mod run;
mod rustc;
mod sdk;
pub mod shape;
mod trial;
pub mod values;
mod wasi;

pub use compile::{Compiled, Guests, PRECOMPILE_COMMAND, Program, precompile};
pub use interface::{CORE_WIT, Function, Interface, WitFile};
pub use run::{Calls, Ran};
