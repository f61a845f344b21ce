//! Which untracked files are part of the work. Nobody chose to share an untracked file, so one counts only if it is the
//! kind of file that people review: source, tests and their data, docs, manifests, or the project's own settings.

use super::unread::BULK_DATA_BYTES;
use crate::domain::change::path::file_name::{
    self, Format, ending_of, format_of, is_among, is_under,
};
use crate::domain::change::path::folder_name::{is_among_fixtures, is_among_tests};
use crate::domain::change::path::{folder_of, name_of};
use regex::bytes::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

/// How much of a file's start is looked at.
pub(crate) const SAMPLE_BYTES: u64 = 128 << 10;

/// In the name of a file that is no code, or of a folder above it, these mark it as one person's own.
const PERSONAL_WORDS: &str = "backup backups bak creds diary dump dumps export exports hist history journal local logs \
    note notes override personal private scratch secrets temp tmp todo";
/// What a running program leaves behind, even among the tests.
const LEFTOVER_ENDINGS: &str = "db har log orig out pcap rej sqlite sqlite3 swp";
const CI_FOLDERS: &str =
    ".buildkite .changeset .circleci .forgejo .gitea .github .gitlab .husky .woodpecker";
/// In the name of a settings file, or of a folder above it, these mark it as the project's own.
const SETTINGS_WORDS: &str = "app application biome chart charts ci clippy codecov compose conf config configs deny deploy \
    devcontainer eslintrc golangci helm i18n jsconfig k8s kubernetes kustomization locales manifest manifests mkdocs mypy \
    openapi pipelines prettierrc readthedocs renovate resources ruff rustfmt schema schemas settings src swagger travis \
    tsconfig workflow workflows";
const TOOL_FILES: &str = ".babelrc .browserslistrc .clang-format .clang-tidy .coveragerc .dockerignore .draftbox.toml \
    .editorconfig .eslintignore .eslintrc .flake8 .gitattributes .gitignore .gitkeep .gitmodules .npmignore .nvmrc \
    .prettierignore .prettierrc .python-version .tool-versions";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?im-u){text}")).expect("the pattern is valid")
}

static KUBECONFIG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*"?(clusters|current-context)"?\s*:"#));
/// A setting that is named like a login and has a literal value, or an address with a password in it.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(pass(word|wd|phrase)?|pwd|secret|token|auth|(api|access|private|secret|client)[_-]?key([_-]data)?)";
    let value = r#"["']?[^\s"'$<{\[%!|>][^\s"']{5,}"#;
    pattern(&format!(
        r#"{name}["']?[ \t]*[:=>][ \t]*{value}|://[^/\s:@]*:[^/\s@$]+@|^kind: Secret\b"#
    ))
});
static DUMP_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^-- (PostgreSQL database|MySQL|MariaDB|phpMyAdmin SQL) dump|^PRAGMA foreign_keys=OFF;\s+BEGIN",
    )
});
static SQL_ROWS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bVALUES\s*\(\s*['\d]|\bFROM stdin;"));

/// What the repository tracks already, which tells what belongs to the project.
#[derive(Default)]
pub(crate) struct Tracked {
    endings: HashSet<String>,
    endings_by_folder: HashSet<(String, String)>,
}

impl Tracked {
    pub(crate) fn add(&mut self, path: &str) {
        let ending = ending_of(path);
        if !ending.is_empty()
            && self
                .endings_by_folder
                .insert((folder_of(path).into(), ending.into()))
        {
            self.endings.insert(ending.into());
        }
    }

    /// Whether its folder has tracked files of its ending. The root has a bit of everything, and so says nothing.
    fn has_siblings_of(&self, path: &str) -> bool {
        let folder = folder_of(path);
        !folder.is_empty()
            && self
                .endings_by_folder
                .contains(&(folder.into(), ending_of(path).into()))
    }
}

/// What an untracked file is to a review.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Untracked {
    Work,
    /// One person's own, such as local settings, a dump, a log or notes.
    Personal,
    Other,
}

impl Untracked {
    /// `sample` is the file's first [`SAMPLE_BYTES`].
    pub(crate) fn of(path: &str, sample: &[u8], tracked: &Tracked) -> Self {
        // Such as `.env.example`, which is made to be shared.
        let is_template = is_among(ending_of(path), "example sample template dist");
        if is_dump(path, sample) || is_kubeconfig(sample) {
            Self::Personal
        } else if is_fixture(path) || is_template {
            Self::Work
        } else if is_personal(path, sample) {
            Self::Personal
        } else if is_reviewed_kind(path, sample, tracked) {
            Self::Work
        } else {
            Self::Other
        }
    }
}

/// Whether a name or a folder in the path has one of these words.
fn has_word(path: &str, words: &str) -> bool {
    path.split(|c: char| !c.is_alphanumeric())
        .any(|word| is_among(word, words))
}

fn without_ending(path: &str) -> &str {
    path.strip_suffix(ending_of(path))
        .unwrap_or(path)
        .trim_end_matches('.')
}

fn is_kubeconfig(sample: &[u8]) -> bool {
    KUBECONFIG.is_match(sample) && LOGIN.is_match(sample)
}

/// A migration, a seed or a test may hold rows too, but no tool's header stands above them.
fn is_dump(path: &str, sample: &[u8]) -> bool {
    let may_hold_rows =
        has_word(path, "migration migrations migrate seed seeds") || is_among_tests(path);
    is_among(ending_of(path), "sql")
        && SQL_ROWS.is_match(sample)
        && (DUMP_HEADER.is_match(sample) || !may_hold_rows)
}

fn is_fixture(path: &str) -> bool {
    is_among_fixtures(path) || (is_among_tests(path) && is_under(path, "data resources snapshots"))
}

fn is_personal(path: &str, sample: &[u8]) -> bool {
    let name = name_of(path);
    match format_of(path) {
        Format::Code => is_local_settings(name),
        _ if file_name::is_manifest(path)
            || file_name::is_lock_file(path)
            || sample.starts_with(b"#!") =>
        {
            false
        }
        Format::Prose if file_name::is_project_page(path) && has_word(path, "release") => false,
        _ if has_word(name, PERSONAL_WORDS) && !is_under(path, CI_FOLDERS) => true,
        _ if is_under(path, PERSONAL_WORDS) || is_among(ending_of(path), LEFTOVER_ENDINGS) => true,
        Format::Settings => {
            LOGIN.is_match(sample) && !is_under(path, CI_FOLDERS) && !is_among_tests(path)
        }
        _ => name.ends_with('~'),
    }
}

/// Code that only holds settings, such as `local_settings.py`. `local.ts` and `local_config_loader.go` are source.
fn is_local_settings(name: &str) -> bool {
    let stem = without_ending(name);
    let words: Vec<_> = stem.split(['.', '_', '-']).collect();
    words.len() == 2
        && has_word(stem, "local override")
        && has_word(stem, "config conf settings env secrets")
}

fn is_reviewed_kind(path: &str, sample: &[u8], tracked: &Tracked) -> bool {
    let is_known = file_name::is_manifest(path)
        || file_name::is_lock_file(path)
        || is_among(name_of(path), TOOL_FILES)
        || is_under(path, CI_FOLDERS)
        || is_among_tests(path);
    if is_known || sample.starts_with(b"#!") {
        return true;
    }
    match format_of(path) {
        Format::Code | Format::Snapshot => true,
        Format::Prose => file_name::is_project_page(path) || tracked.has_siblings_of(path),
        Format::Settings if sample.len() > BULK_DATA_BYTES || is_under(path, "data") => false,
        Format::Settings => {
            has_word(without_ending(path), SETTINGS_WORDS) || tracked.has_siblings_of(path)
        }
        Format::Data => false,
        // A build may need a picture or a font.
        Format::Unknown if sample.contains(&0) => tracked.has_siblings_of(path),
        // Source in a language that no list here has.
        Format::Unknown => tracked.endings.contains(ending_of(path)) && !LOGIN.is_match(sample),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBE: &str =
        "apiVersion: v1\nclusters:\n- name: a\nusers:\n- user:\n    token: abcdef123\n";
    const ROWS: &str = "INSERT INTO users VALUES (1, 'Ada');\n";

    fn of(path: &str, content: &str) -> Untracked {
        let mut tracked = Tracked::default();
        for path in [
            "README.md",
            "package.json",
            "rules/a.yaml",
            "data/a.json",
            "icons/a.png",
            "a.cob",
            "posts/a.md",
        ] {
            tracked.add(path);
        }
        Untracked::of(path, content.as_bytes(), &tracked)
    }

    #[test]
    fn what_people_review_is_work() {
        let paths = "src/new.rs src/history.py src/local.ts src/local_config_loader.go web/a.scss Dockerfile.ci \
            tests/test_a.py tests/input.txt tests/fixtures/server.log tests/data/users.csv pkg/testdata/dump.bin a.snap \
            docs/guide.md docs/release-notes.md CHANGELOG.md posts/b.md crates/a/Cargo.toml requirements-dev.txt uv.lock \
            .github/workflows/backup.yml .gitlab-ci.yml .gitignore .env.example config/app.yaml tsconfig.build.json \
            rules/b.yaml lib/b.cob";
        for path in paths.split(' ') {
            assert_eq!(of(path, "a: 1\n"), Untracked::Work, "{path}");
        }
        for (path, content) in [
            ("bin/backup", "#!/bin/sh\n"),
            ("icons/b.png", "\0"),
            ("db/migrations/2.sql", ROWS),
            ("queries/add.sql", "INSERT INTO users VALUES ($1);"),
            (
                "config.yaml",
                "password: ${PASSWORD}\nmax_tokens: 1000000\nauth: false\n",
            ),
            (".github/workflows/ci.yml", "POSTGRES_PASSWORD: postgres\n"),
        ] {
            assert_eq!(of(path, content), Untracked::Work, "{path}");
        }
    }

    #[test]
    fn a_persons_own_files_are_not() {
        let paths = "config.local.yaml .claude/settings.local.json app/local_settings.py config.local.js \
            docker-compose.override.yml notes.md docs/TODO.md notes/call.md server.log tests/run.log .bash_history \
            dev.sqlite3 tmp/config.json src/a.rs~ src/a.rs.orig";
        for path in paths.split(' ') {
            assert_eq!(of(path, "a: 1\n"), Untracked::Personal, "{path}");
        }
        let dump = format!("-- MySQL dump 10.13\n{ROWS}");
        for (path, content) in [
            ("prod.sql", ROWS),
            ("tests/fixtures/prod.sql", &dump),
            ("rules/staging.yaml", KUBE),
            ("tests/cluster", KUBE),
            ("config/database.yml", "password: hunter2\n"),
            (
                "config/app.json",
                r#"{"db": "postgres://app:hunter2@db/app"}"#,
            ),
            ("k8s/db.yaml", "kind: Secret\n"),
        ] {
            assert_eq!(of(path, content), Untracked::Personal, "{path}");
        }
    }

    #[test]
    fn what_nothing_speaks_for_is_not() {
        for path in [
            "customers.csv",
            "data/b.json",
            "response.json",
            "ideas.md",
            "vpn.txt",
            "wg0.conf",
            "blob",
            "b.png",
        ] {
            assert_eq!(of(path, "a\0"), Untracked::Other, "{path}");
        }
        assert_eq!(
            of("src/table.json", &"1,".repeat(BULK_DATA_BYTES)),
            Untracked::Other
        );
    }
}
