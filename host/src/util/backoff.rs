//! How long to wait before the next try.

use std::time::Duration;

/// Waits that grow by a factor, up to a limit.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub factor: u32,
    pub longest: Duration,
}

impl Backoff {
    /// Each wait is twice the last, with no limit but the caller's number of tries.
    pub(crate) const fn doubling(first: Duration) -> Self {
        Self {
            first,
            factor: 2,
            longest: Duration::MAX,
        }
    }

    /// The wait that follows `earlier_waits` others.
    pub(crate) fn wait(self, earlier_waits: u32) -> Duration {
        let growth = self.factor.saturating_pow(earlier_waits);
        self.first.saturating_mul(growth).min(self.longest)
    }

    /// Up to a quarter shorter, so that callers that failed together do not come back together.
    pub(crate) fn wait_with_jitter(self, earlier_waits: u32) -> Duration {
        self.wait(earlier_waits)
            .mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_the_limit_and_never_overflow() {
        let backoff = Backoff {
            first: Duration::from_secs(1),
            factor: 4,
            longest: Duration::from_secs(20),
        };
        let seconds = [0, 1, 2, 3, u32::MAX].map(|earlier| backoff.wait(earlier).as_secs());
        assert_eq!(seconds, [1, 4, 16, 20, 20]);
        assert!((12..=16).contains(&backoff.wait_with_jitter(2).as_secs()));
    }
}
