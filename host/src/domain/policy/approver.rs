//! Who answers at a gate.

use super::gate::Decision;
use super::question::Question;
use anyhow::Result;

pub(crate) trait Approver: Send + Sync {
    fn ask(&self, question: &Question, should_stop: &dyn Fn() -> bool) -> Result<Decision>;
}
