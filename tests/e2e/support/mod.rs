mod env;
mod repo;
mod terminal;

pub use env::{Finished, Run, Started, TestEnv};
pub use repo::Repo;
pub use terminal::Terminal;

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

pub fn make_executable(path: &std::path::Path) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
