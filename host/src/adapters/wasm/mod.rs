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
pub(crate) mod values;
mod wasi;
mod wit;
pub(crate) mod wit_type;

pub(crate) use compile::{Compiled, GuestRuntime, PRECOMPILE_COMMAND, Program, precompile};
pub(crate) use host_calls::HostFunctions;
pub(crate) use interface::{CORE_WIT, Function, Interface, WitFile};
pub(crate) use output::Printed;
pub(crate) use run::ProgramOutcome;
pub(crate) use rustc::TARGET;
