//! Benchmarks of the real binary, each beside its baseline: `cargo bench -- NAME`.

mod cases;
mod measure;
#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cases"] => cases::run(),
        _ => eprintln!("usage: cargo bench -- cases"),
    }
}
