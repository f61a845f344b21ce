//! The states of a clone's history: which commits are the branch's own work.

use super::{Desk, nothing, paths, unread};
use crate::fake::model::FakeModel;
use crate::scene::{first_asked, script, sixty_lines};
use crate::support::{Repo, Run};
use std::process::Command;

impl Desk {
    /// Commits the change on `topic`, and serves the repository with `default` as its default branch.
    fn served(default: &str) -> Self {
        let desk = Self::new();
        desk.repo.commit("Work");
        desk.repo.git(&["branch", "-M", "main", default]);
        desk.repo.git(&["clone", "-q", "--bare", ".", "../server"]);
        let server = Repo {
            path: desk.env.path("server"),
        };
        server.git(&["symbolic-ref", "HEAD", &format!("refs/heads/{default}")]);
        server.git(&["config", "uploadpack.allowFilter", "true"]);
        desk
    }

    fn url(&self, folder: &str) -> String {
        format!("file://{}", self.env.path(folder).display())
    }

    fn clone_of(&self, source: &str, name: &str, flags: &[&str]) -> Repo {
        let clone = Repo {
            path: self.env.path(name),
        };
        self.repo
            .command()
            .args(["clone", "-q"])
            .args(flags)
            .arg(self.url(source))
            .arg(&clone.path)
            .exits(0);
        clone
    }

    fn gate_in(&self, clone: &Repo) -> Command {
        let mut review = self.review(&nothing());
        review.args(["--fail-on", "p1"]).current_dir(&clone.path);
        review
    }

    /// The review is refused, and the command in its hint makes it work.
    #[track_caller]
    fn is_refused_until_mended(&self, clone: &Repo) {
        let refused = self.gate_in(clone).exits(1).never_says("Nothing to review");
        let command = refused
            .stderr
            .split("hint: run `")
            .nth(1)
            .unwrap()
            .split('`')
            .next()
            .unwrap();
        self.env
            .command("sh")
            .args(["-c", command])
            .current_dir(&clone.path)
            .exits(0);
        assert_eq!(paths(&mut self.gate_in(clone)), ["gps.c"]);
    }
}

#[test]
fn a_shallow_or_single_branch_clone_is_refused_with_the_command_that_mends_it() {
    let desk = Desk::served("main");
    // `rover` has `topic` checked out, so its clones take that for the remote's HEAD.
    for (source, name, flags) in [
        ("server", "shallow", &["--depth=1", "-b", "topic"][..]),
        ("server", "single", &["--single-branch", "-b", "topic"]),
        (
            "server",
            "tips",
            &["--depth=1", "--no-single-branch", "-b", "topic"],
        ),
        ("rover", "of-a-work-tree", &["--depth=1", "-b", "topic"]),
    ] {
        desk.is_refused_until_mended(&desk.clone_of(source, name, flags));
    }
}

#[test]
fn a_detached_head_as_ci_fetches_it() {
    let desk = Desk::served("stable");
    for (name, flags) in [("shallow", &["--depth=1"][..]), ("deep", &[])] {
        let clone = Repo::init(&desk.env.path(name));
        clone.git(&["remote", "add", "origin", &desk.url("server")]);
        clone.git(&[&["fetch", "-q", "origin", "topic"], flags].concat());
        clone.git(&["checkout", "-q", "--detach", "FETCH_HEAD"]);
        desk.is_refused_until_mended(&clone);
    }
}

#[test]
fn a_topic_that_ci_pulls_into_a_new_branch_called_main() {
    let desk = Desk::served("main");
    let clone = Repo::init(&desk.env.path("pulled"));
    clone.git(&["pull", "-q", &desk.url("server"), "topic"]);
    desk.gate_in(&clone).exits(1).says("hint: pass --base");
    clone.git(&["remote", "add", "origin", &desk.url("server")]);
    desk.is_refused_until_mended(&clone);
}

#[test]
fn a_default_branch_or_a_remote_with_an_odd_name() {
    let desk = Desk::served("stable");
    assert_eq!(
        paths(&mut desk.gate_in(&desk.clone_of("server", "a", &["-b", "topic", "-o", "gh"]))),
        ["gps.c"]
    );

    desk.gate_in(&desk.repo).exits(1).says("--base");
    assert_eq!(
        paths(desk.gate_in(&desk.repo).args(["--base", "stable"])),
        ["gps.c"]
    );
    desk.gate_in(&desk.repo)
        .args(["--base", "none"])
        .exits(1)
        .says("hint: give --base");
    desk.repo.git(&["config", "init.defaultBranch", "stable"]);
    assert_eq!(paths(&mut desk.gate_in(&desk.repo)), ["gps.c"]);
}

#[test]
fn a_repositorys_only_branch_is_its_default_branch() {
    let desk = Desk::new();
    desk.repo.git(&["branch", "-q", "-D", "main"]);
    assert_eq!(paths(&mut desk.gate_in(&desk.repo)), ["gps.c"]);
}

#[test]
fn unpushed_commits_on_the_default_branch() {
    let desk = Desk::served("main");
    let clone = desk.clone_of("server", "clone", &["--depth=1"]);
    desk.gate_in(&clone).exits(0).says("Nothing to review");
    clone.write("new.c", "int a;\n").commit("Not pushed");
    assert_eq!(paths(&mut desk.gate_in(&clone)), ["new.c"]);
}

#[test]
fn all_of_an_orphan_branch_is_new_before_and_after_its_first_commit() {
    let desk = Desk::new();
    desk.repo.git(&["checkout", "-q", "--orphan", "pages"]);
    assert_eq!(paths(&mut desk.gate_in(&desk.repo)), ["gps.c", "lib/imu.c"]);
    desk.repo.commit("Start again");
    assert_eq!(
        paths(desk.gate_in(&desk.repo).arg("--force")),
        ["gps.c", "lib/imu.c"]
    );
}

#[test]
fn a_rebase_or_a_cherry_pick_that_has_stopped_at_a_conflict() {
    let desk = Desk::new();
    desk.repo.write("ours.c", "int ours;\n").commit("Ours");
    desk.repo.git(&["checkout", "-q", "main"]);
    desk.repo
        .write("gps.c", sixty_lines(&[5]))
        .write("theirs.c", "int theirs;\n")
        .commit("Theirs");
    let conflict = format!(
        "assert!(read_file(\"gps.c\")?.contains(\"<<<<<<<\"));{}",
        nothing()
    );

    desk.repo.command().args(["cherry-pick", "topic"]).exits(1);
    assert_eq!(paths(&mut desk.review(&conflict)), ["gps.c", "ours.c"]);
    desk.repo.git(&["cherry-pick", "--abort"]);
    desk.repo
        .command()
        .args(["rebase", "main", "topic"])
        .exits(1);
    assert_eq!(paths(&mut desk.review(&conflict)), ["gps.c", "ours.c"]);
}

#[test]
fn a_partial_and_sparse_clone_whose_default_branch_has_moved_on() {
    let desk = Desk::served("main");
    desk.repo
        .write("lib/imu.c", "int outside_the_cone;\n")
        .write("gen.c", "int gen;\n")
        .commit("More");
    desk.repo.git(&["checkout", "-q", "main"]);
    desk.repo
        .write(".gitattributes", "gen.c linguist-generated\n")
        .commit("Attributes");
    desk.repo.git(&["push", "-q", "../server", "main", "topic"]);
    for (name, filter) in [
        ("blobless", "--filter=blob:none"),
        ("treeless", "--filter=tree:0"),
    ] {
        let clone = desk.clone_of("server", name, &[filter, "--sparse", "-b", "topic"]);
        let model = FakeModel::start(script(&[]));
        assert_eq!(
            unread(desk.by(&model).current_dir(&clone.path), 0),
            ["gen.c: generated"]
        );
        assert!(
            first_asked(&model, "primary")
                .first
                .contains("outside_the_cone")
        );
    }
}

#[test]
fn neither_a_replace_ref_nor_a_graft_hides_a_commit() {
    let desk = Desk::new();
    let start = desk.repo.git(&["rev-parse", "main"]);
    let work = desk.repo.commit("Work");
    desk.repo.git(&["config", "core.useReplaceRefs", "true"]);
    desk.repo.git(&["checkout", "-q", "main"]);
    let later = desk.repo.commit("Later");
    desk.repo.git(&["checkout", "-q", "topic"]);

    // Each says that the default branch has the work already.
    desk.repo
        .git(&["replace", "--graft", &later, &start, &work]);
    assert_eq!(paths(&mut desk.gate_in(&desk.repo)), ["gps.c"]);
    desk.repo.git(&["replace", "-d", &later]);
    desk.repo
        .write(".git/info/grafts", format!("{later} {start} {work}\n"));
    assert_eq!(paths(&mut desk.gate_in(&desk.repo)), ["gps.c"]);
}
