//! Timing, and the table that every benchmark prints.

use std::time::Instant;

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Medians of `rounds` pairs. They alternate, so that other load falls on both alike.
pub fn side_by_side(rounds: usize, mut pair: impl FnMut(usize) -> (f64, f64)) -> (f64, f64) {
    let (ours, baseline): (Vec<_>, Vec<_>) = (0..rounds).map(&mut pair).unzip();
    (median(ours), median(baseline))
}

pub fn row(measure: &str, (ours, baseline): (f64, f64), unit: &str, target: f64) {
    let ratio = ours / baseline;
    let verdict = if ratio <= target { "met" } else { "MISSED" };
    println!(
        "{measure:52} {ours:9.1} {unit} / {baseline:9.1} {unit} = {ratio:6.3}  (at most {target}: {verdict})"
    );
}
