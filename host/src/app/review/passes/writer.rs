//! Who writes a pass's programs.

use crate::adapters::llm::Model;
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::Program;
use std::sync::Arc;

/// Who writes a pass's programs.
#[derive(Clone)]
pub(crate) enum ProgramWriter {
    Model(Arc<dyn Model>),
    /// The turns that this run stored.
    Stored(RunFolder),
    /// The operator's own program, in place of a model.
    Program {
        name: String,
        program: Program,
    },
}

impl ProgramWriter {
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Model(model) => model.label(),
            Self::Stored(run) => format!("a replay of run {}", run.id),
            Self::Program { name, .. } => format!("program {name}"),
        }
    }
}
