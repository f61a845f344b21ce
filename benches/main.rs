//! Benchmarks of the real binary, each beside its baseline: `cargo bench -- NAME`.

mod cases;
mod measure;
mod scale;
mod startup;
#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod symbols;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cases"] => cases::run(),
        ["symbols", ref repositories @ ..] if !repositories.is_empty() => {
            for repository in repositories {
                println!("{repository}");
                let desk = support::Desk::new();
                symbols::check_out(&desk, repository);
                symbols::run(&desk);
            }
            startup::run(&support::Desk::new());
            scale::run();
        }
        _ => eprintln!("usage: cargo bench -- cases | symbols REPOSITORY..."),
    }
}
