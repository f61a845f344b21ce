//! Spaces writes out, to stay under GitHub's limit on new content.

use std::time::{Duration, Instant};

const BURST: u32 = 10;

const SPACING: Duration = Duration::from_secs(1);

/// A pause this long allows a new burst.
const REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Pace {
    pub(super) writes: u32,
    pub(super) last: Option<Instant>,
}

impl Pace {
    /// Counts a write, and says how long it must wait.
    pub(super) fn delay(&mut self, now: Instant) -> Duration {
        let pause = self.last.map_or(REST, |last| now - last);
        self.writes = if pause < REST { self.writes + 1 } else { 1 };
        let delay = if self.writes > BURST {
            SPACING.saturating_sub(pause)
        } else {
            Duration::ZERO
        };
        self.last = Some(now + delay);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_writes_go_at_once_and_the_rest_a_second_apart_until_a_minute_passes() {
        let mut pace = Pace::default();
        let mut now = Instant::now();
        let mut delay_after = |milliseconds| {
            now += Duration::from_millis(milliseconds);
            let delay = pace.delay(now);
            now += delay;
            delay.as_millis()
        };
        assert_eq!([0; 10].map(&mut delay_after), [0; 10]);
        assert_eq!(
            [0, 300, 59_000, 0].map(&mut delay_after),
            [1000, 700, 0, 1000]
        );
        assert_eq!([60_000, 0, 0].map(&mut delay_after), [0; 3]);
    }
}
