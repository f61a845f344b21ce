//! Timing, and the table that every benchmark prints.

use crate::support::Run;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// Runs a command in the person's own environment, where their projects are set up. Returns what it printed.
pub fn shell(folder: &str, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .current_dir(folder)
        .exits(0)
        .stdout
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

/// Milliseconds, and the peak resident megabytes as the kernel counted them.
pub fn time_and_memory(command: &mut Command) -> (f64, f64) {
    let (mut child, started, mut peak) = (
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
        Instant::now(),
        0.0,
    );
    // `wait4` would count this process's own memory, which the child has until it calls exec.
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim_end_matches("kB")
                .trim()
                .parse::<f64>()
                .ok()
        });
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes / 1024.0);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success());
    (started.elapsed().as_secs_f64() * 1000.0, peak)
}
