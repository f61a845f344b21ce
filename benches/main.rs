//! Benchmarks of the real binary, each beside its baseline: `cargo bench -- NAME`.

mod cases;
#[path = "../tests/e2e/fake/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod fake;
mod measure;
mod panel;
mod scale;
#[path = "../tests/e2e/scene.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod scene;
mod startup;
#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod sweep;
mod symbols;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cases"] => cases::run(),
        ["panel"] => panel::run(),
        ["startup"] => startup::run(&support::TestEnv::new()),
        ["sweep"] => sweep::run(),
        ["symbols", ref repositories @ ..] if !repositories.is_empty() => {
            for repository in repositories {
                println!("{repository}");
                let env = support::TestEnv::new();
                symbols::check_out(&env, repository);
                symbols::run(&env);
            }
            startup::run(&support::TestEnv::new());
            scale::run();
        }
        _ => eprintln!("usage: cargo bench -- cases | panel | startup | sweep | symbols REPOSITORY..."),
    }
}
