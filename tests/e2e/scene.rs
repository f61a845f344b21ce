//! One pull request on the fake GitHub, and an operator who is about to review it.

use crate::fake::github::{FakeGitHub, Pull};
use crate::fake::model::{Asked, FakeModel, Reply};
use crate::support::{Finished, Repo, Run, TestEnv};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const REPOSITORY: &str = "acme/rover";

pub struct Scene {
    pub github: FakeGitHub,
    pub env: TestEnv,
    /// Checked out at the pull request's head, on no branch.
    pub repo: Repo,
    pub pull: Pull,
}

impl Scene {
    /// Commits what `base` writes to `main`, and opens what `head` writes as pull request 17.
    pub fn new(base: impl FnOnce(&Repo) -> &Repo, head: impl FnOnce(&Repo) -> &Repo) -> Self {
        let (github, mut env) = (FakeGitHub::start(), TestEnv::new());
        github.connect(&mut env);
        let repo = github.repo(REPOSITORY);
        base(&repo).commit("Start");
        repo.git(&["checkout", "-q", "--detach"]);
        let pull = github.open(REPOSITORY, 17, &head(&repo).commit("Change"));
        Self {
            github,
            env,
            repo,
            pull,
        }
    }

    /// Lines 4 and 43 of `gps.c` change, which makes hunks 1-7 and 40-46. `imu.c` does not change.
    pub fn two_hunks() -> Self {
        Self::new(
            |base| {
                base.write("gps.c", sixty_lines(&[]))
                    .write("imu.c", "int imu;\n")
            },
            |head| head.write("gps.c", sixty_lines(&[4, 43])),
        )
    }

    /// A review into the folder `run`, by a program with these statements.
    pub fn review(&self, statements: &str) -> Command {
        self.review_as(&self.pull.url(), "run", statements)
    }

    /// A second review of the same head, into the folder `again`.
    pub fn review_again(&self, statements: &str) -> Command {
        let mut command = self.review_as(&self.pull.url(), "again", statements);
        command.arg("--force");
        command
    }

    pub fn review_as(&self, pull: &str, out: &str, statements: &str) -> Command {
        self.env.write("p.rs", TestEnv::program(statements));
        self.env.host(&[
            "review",
            pull,
            "--preset",
            "quick",
            "--program",
            "p.rs",
            "--out",
            out,
        ])
    }

    /// A review by `model`, into the folder `by-model`.
    pub fn review_by(&self, model: &FakeModel) -> Command {
        let mut command =
            self.env
                .host(&["review", &self.pull.url(), "--preset", "quick", "--force"]);
        command
            .args(["--model", "local/fake", "--out", "by-model"])
            .env("LOCAL_MODEL_URL", model.base_url("local"));
        command
    }

    /// A review by `model` with the default preset, into the state folder.
    pub fn by_panel(&self, model: &FakeModel) -> Command {
        let mut command = self.env.host(&[
            "review",
            &self.pull.url(),
            "--model",
            "local/fake",
            "--json",
        ]);
        command.env("LOCAL_MODEL_URL", model.base_url("local"));
        command
    }

    /// `host run`, of a program with these statements.
    pub fn run(&self, statements: &str) -> Finished {
        self.env.write("p.rs", TestEnv::program(statements));
        self.env.host(&["run", "p.rs", &self.pull.url()]).exits(0)
    }

    pub fn deliver(&self, run: &str) -> Command {
        self.env.host(&["deliver", run])
    }

    /// Pushes a commit that moves every line of `gps.c` down by ten.
    pub fn push_ten_lines(&self) -> String {
        let moved = "// new\n".repeat(10) + &sixty_lines(&[4, 43]);
        let head = self.repo.write("gps.c", moved).commit("Add ten lines");
        self.pull.push(&head);
        head
    }
}

pub fn sixty_lines(changed: &[u32]) -> String {
    (1..=60)
        .map(|line| {
            format!(
                "int {}{line};\n",
                if changed.contains(&line) {
                    "new"
                } else {
                    "old"
                }
            )
        })
        .collect()
}

/// Statements that save a draft with these findings, each a Rust expression.
pub fn saving(summary: &str, findings: &[&str]) -> String {
    let findings: String = findings
        .iter()
        .map(|finding| format!("\n.finding({finding})"))
        .collect();
    format!("save_draft_review(Draft::new({summary:?}){findings}.reviewed_all())?;")
}

/// The files under `folder` that hold `text`. Symlinks are not followed.
pub fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (kind, path) = (entry.file_type().unwrap(), entry.path());
        if kind.is_dir() {
            found.extend(files_holding(&path, text));
        } else if kind.is_file()
            && memchr::memmem::find(&fs::read(&path).unwrap(), text.as_bytes()).is_some()
        {
            found.push(path);
        }
    }
    found
}

pub fn model_running(statements: &str) -> FakeModel {
    FakeModel::replying(vec![Reply::Program(TestEnv::program(statements))])
}

/// A model's first turn is a sure moment in the middle of a review.
pub fn model_running_after(
    meanwhile: impl Fn() + Send + Sync + 'static,
    statements: &str,
) -> FakeModel {
    let program = TestEnv::program(statements);
    FakeModel::start(move |asked| {
        if asked.turn > 0 {
            return Reply::Text("Done.".into());
        }
        meanwhile();
        Reply::Program(program.clone())
    })
}

pub fn finding(severity: &str, line: u32, title: &str) -> String {
    format!("Finding::new(Severity::{severity}, \"gps.c\", {line}, {title:?}, \"Why.\")")
}

/// Statements that judge every open finding. `arms` match on its title, and may use `id` and `id_of(title)`.
pub fn judging(arms: &str) -> String {
    format!(
        r#"let (open, mut draft) = (get_pr().open_findings, Draft::new("Judged."));
        let id_of = |title: &str| open.iter().find(|it| it.finding.title == title).unwrap().id.clone();
        for it in &open {{
            let id = &it.id;
            let rule = |ruling| Judgement::new(id, ruling, "By the code.");
            draft = draft.judgement(match it.finding.title.as_str() {{ {arms} _ => rule(Ruling::Confirmed) }});
        }}
        save_draft_review(draft)?;"#
    )
}

/// The pass that is asking, known by its task.
pub fn pass_of(asked: &Asked) -> &'static str {
    let tasks = [
        ("rule-again", include_str!("../../prompts/rule-again.md")),
        ("prove", include_str!("../../prompts/prove.md")),
        ("primary", include_str!("../../prompts/primary.md")),
        ("cold", include_str!("../../prompts/cold.md")),
        ("validate", include_str!("../../prompts/validate.md")),
        ("reconcile", include_str!("../../prompts/reconcile.md")),
        ("tailor", include_str!("../../prompts/tailor.md")),
    ];
    tasks
        .into_iter()
        .find(|(_, task)| asked.first.contains(task))
        .map_or("other", |(pass, _)| pass)
}

/// Each pass runs its statements in its first turn. One that is not listed finds nothing, or confirms all.
pub fn script(passes: &[(&'static str, String)]) -> impl Fn(&Asked) -> Reply + Send + Sync + use<> {
    let passes = passes.to_vec();
    move |asked| {
        let usual = if asked.first.contains("# Judging") {
            judging("")
        } else {
            saving("Nothing.", &[])
        };
        let own = passes
            .iter()
            .find(|(pass, _)| *pass == pass_of(asked))
            .map(|(_, statements)| statements);
        if asked.turn == 0 {
            Reply::Program(TestEnv::program(own.unwrap_or(&usual)))
        } else {
            Reply::Text("Done.".into())
        }
    }
}

pub fn first_asked(model: &FakeModel, pass: &str) -> Asked {
    model
        .asked()
        .into_iter()
        .find(|asked| pass_of(asked) == pass)
        .unwrap_or_else(|| panic!("{pass} was not asked"))
}
