//! What the host keeps for one pass, from call to call.

use super::backends::Backends;
use super::scope::PassScope;
use crate::domain::findings::draft::Draft;

/// The host's side of one pass.
pub(crate) struct HostApi<'a> {
    pub backends: &'a Backends<'a>,
    pub scope: PassScope<'a>,
    /// The last draft that passed the checks, with their corrections.
    pub draft: Option<Draft>,
    /// What the writer should know about that draft, though it is saved.
    pub draft_remarks: Vec<String>,
    /// The running program, as `PASS/NUMBER`.
    pub(super) program: String,
    /// How many gated calls that program has made.
    pub(super) gated_calls: u32,
    /// Receipts that a test case took from a record. A draft may cite them.
    pub recorded_receipts: Vec<String>,
}

impl<'a> HostApi<'a> {
    pub(crate) fn new(backends: &'a Backends<'a>, scope: PassScope<'a>) -> Self {
        Self {
            backends,
            scope,
            draft: None,
            draft_remarks: vec![],
            program: "program".into(),
            gated_calls: 0,
            recorded_receipts: vec![],
        }
    }

    pub(crate) fn begin_program(&mut self, pass: &str, number: u32) {
        self.program = format!("{pass}/{number}");
        self.gated_calls = 0;
    }

    pub(super) fn next_call_id(&mut self) -> String {
        self.gated_calls += 1;
        format!("{}/{}", self.program, self.gated_calls)
    }
}
