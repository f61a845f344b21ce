//! A pull request of 3,000 files against one of 300.

use crate::measure::{median, row, time_and_memory};
use crate::support::{Repo, TestEnv};

pub fn run() {
    let [small, large] = [300, 3000].map(|files| {
        let env = TestEnv::new();
        let repo = Repo::init(&env.path(""));
        for added in [0, 1] {
            for file in 0..files {
                let function = |n| {
                    format!(
                        "int f{file}_{n}(int x)\n{{\n    return f{}_{n}(x) + {};\n}}\n\n",
                        file / 2,
                        added * usize::from(n % 8 == 0)
                    )
                };
                repo.write(
                    &format!("src/{}/{file}.cpp", file % 50),
                    (0..24).map(function).collect::<String>(),
                );
            }
            repo.commit("Change");
        }
        env.write(
            "p.rs",
            TestEnv::program(
                r#"find_definition("f1_0")?; save_draft_review(Draft::new("Done.").reviewed_all())?;"#,
            ),
        );
        let review = |_| {
            let _ = std::fs::remove_dir_all(env.home(".cache/draftbox/symbols"));
            time_and_memory(&mut env.host(&["review", "HEAD~1..HEAD", "--program", "p.rs", "--force"]))
        };
        // The first compiles the program.
        let (times, memories): (Vec<_>, Vec<_>) =
            (0..4).map(review).collect::<Vec<_>>().into_iter().skip(1).unzip();
        (median(times), median(memories))
    });
    row(
        "3,000 files / 300 files, time",
        (large.0, small.0),
        "ms",
        12.0,
    );
    row(
        "3,000 files / 300 files, peak memory",
        (large.1, small.1),
        "MB",
        12.0,
    );
}
