//! Compiles programs and runs them, each within limits.

mod compile;
mod host_calls;
mod imports;
mod interface;
mod memory;
mod output;
mod run;
mod rustc;
mod sdk;
mod state;
mod trial;
mod trial_program;
pub mod values;
mod wasi;
mod wit;
pub mod wit_type;

pub use compile::{Compiled, GuestRuntime, PRECOMPILE_COMMAND, Program, precompile};
pub use host_calls::HostFunctions;
pub use interface::{CORE_WIT, Function, Interface, WitFile};
pub use output::Printed;
pub use run::ProgramOutcome;
pub use rustc::TARGET;
