//! Whether to try a failed request again, and after how long.

use super::GitHub;
use super::failure::Failure;
use crate::util::backoff::Backoff;
use anyhow::Result;
use std::time::Duration;

const WHEN_UNSURE: Backoff = Backoff::doubling(Duration::from_millis(100));
const WHEN_TOO_QUICK: Backoff = Backoff {
    first: Duration::from_secs(1),
    factor: 4,
    longest: Duration::MAX,
};

const MAX_RETRIES: u32 = 6;

const MAX_WAIT: Duration = Duration::from_secs(15 * 60);

/// The tries and the waiting that one job has used.
#[derive(Default)]
pub(crate) struct Retries {
    count: u32,
    waited: Duration,
}

impl Retries {
    /// Waits where another try may help, and otherwise hands the failure back.
    pub(crate) fn wait_or_fail(
        &mut self,
        failure: Failure,
        github: &GitHub,
    ) -> Result<(), Failure> {
        let wait = match failure {
            Failure::Unsure(_) => WHEN_UNSURE.wait(self.count),
            Failure::RateLimited(wait) => wait,
            Failure::TooQuick(_) => WHEN_TOO_QUICK.wait(self.count),
            _ => return Err(failure),
        };
        self.waited = self.waited.saturating_add(wait);
        if self.count == MAX_RETRIES || self.waited > MAX_WAIT {
            return Err(failure);
        }
        self.count += 1;
        Ok(github.wait(wait)?)
    }
}
