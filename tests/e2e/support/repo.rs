//! Real git repositories for tests to review.

use super::Run;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone)]
pub struct Repo {
    pub path: PathBuf,
}

impl Repo {
    /// An empty repository on branch `main`.
    pub fn init(path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        let repo = Self { path: path.into() };
        repo.git(&["init", "-q", "-b", "main"]);
        repo
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(&self.path)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        command.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "gc.auto=0",
        ]);
        command
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.command()
            .args(arguments)
            .exits(0)
            .stdout
            .trim_end()
            .into()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn script(&self, path: &str, content: &str) -> &Self {
        super::make_executable(&self.write(path, content).path.join(path));
        self
    }

    /// Commits the whole work tree, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }
}
