//! A program that is known to be right, so that its failure is the fault of the machine.

/// It links what ordinary programs import: the SDK, output, random, both clocks and exit.
const SOURCE: &str = r#"
use draftbox::prelude::*;
use std::time::{Instant, SystemTime};

fn main() {
    if std::env::args().count() > 0 {
        println!("{}", get_pr().title);
    }
    let clocks = HashMap::from([(Instant::now(), SystemTime::now())]);
    println!("{}", clocks.len());
    std::process::exit(0);
}
"#;

pub(super) const EXPECTED_OUTPUT: &str = "1\n";

/// New source each time, so that no cache can answer for the compiler.
pub(super) fn source() -> String {
    format!("{SOURCE}// {}", fastrand::u64(..))
}
