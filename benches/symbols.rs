//! `find-definition` on a real repository, against Universal Ctags, `git grep` and ripgrep.

use crate::measure::{median, milliseconds, row, side_by_side};
use crate::support::{Run, TestEnv};
use host::internals::Repository;
use host::internals::Revision;
use host::internals::Symbols;
use host::internals::TextQuery;
use host::internals::Tools;
use std::collections::BTreeMap;
use std::path::Path;

const NAMES: usize = 1000;
/// A language with fewer names in the repository gets no row.
const FEWEST_NAMES: usize = 200;
const LANGUAGES: &str = "C,C++,Python,Rust,Go,JavaScript,TypeScript,Java,C#,Ruby,Lua";

struct Place {
    name: String,
    path: String,
    line: u32,
    kind: String,
}

/// `env` holds a checkout of the repository.
pub fn run(env: &TestEnv) {
    let checkout = env.path("checkout");
    let command = |program: &str, arguments: &[&str]| {
        let mut command = env.command(program);
        command.current_dir(&checkout).args(arguments);
        command
    };
    let languages = format!("--languages={LANGUAGES}");
    let ctags = || {
        command(
            "ctags",
            &[
                "-R",
                "-x",
                "--sort=no",
                "--links=no",
                &languages,
                "--extras=-{anonymous}",
                "--_xformat=%N\t%F\t%n\t%K\t%l",
            ],
        )
        .output()
        .unwrap()
    };
    let samples = sample(&String::from_utf8_lossy(&ctags().stdout));
    let all: Vec<_> = samples.values().flatten().collect();
    let name = |round: usize| all[round * 7919 % all.len()].name.as_str();

    // Each starts from nothing, with the trees read: a review has them before its first lookup.
    let cold = |name: &str| {
        with_symbols(&checkout, |symbols| {
            milliseconds(|| symbols.find(name, Revision::Head).unwrap())
        })
    };
    let git_grep = |name| milliseconds(|| command("git", &["grep", "-w", name, "HEAD"]).output());
    row(
        "First lookup, cold / git grep -w",
        side_by_side(15, |round| (cold(name(round)), git_grep(name(round)))),
        "ms",
        1.0,
    );
    let worst = side_by_side(7, |_| {
        (cold("update").max(cold("init")), milliseconds(ctags))
    });
    row(
        "Worst of `update` and `init`, cold / full ctags",
        worst,
        "ms",
        2.0,
    );

    with_symbols(&checkout, |symbols| {
        let find = |name| symbols.find(name, Revision::Head).unwrap().unwrap();
        find("warm");
        let ripgrep = |name| milliseconds(|| command("rg", &["-w", name, "."]).output());
        // As in a review, where most lookups are of a name that was not asked for before.
        let later = side_by_side(101, |round| {
            (milliseconds(|| find(name(round))), ripgrep(name(round)))
        });
        row("Later lookups, median / rg -w", later, "ms", 0.25);
        let again = median((0..101).map(|round| milliseconds(|| find(name(round)))));
        row(
            "  the same, with their files parsed before",
            (again, later.1),
            "ms",
            0.25,
        );

        let search = |round| {
            let query = TextQuery {
                pattern: name(round).into(),
                ..TextQuery::default()
            };
            milliseconds(|| symbols.search(&query, Revision::Head).unwrap().unwrap())
        };
        row(
            "Exact search / a later lookup",
            (median((0..101).map(search)), later.0),
            "ms",
            1.0,
        );

        for (language, places) in &samples {
            let (mut first, mut in_three) = (0, 0);
            for place in places {
                let found = find(&place.name).definitions;
                let rank = found
                    .iter()
                    .position(|found| found.path == place.path && found.line == place.line);
                (first, in_three) = (
                    first + usize::from(rank == Some(0)),
                    in_three + usize::from(rank.is_some_and(|rank| rank < 3)),
                );
                if rank != Some(0) {
                    let ours = found
                        .first()
                        .map(|found| format!("{}:{}", found.path, found.line));
                    eprintln!(
                        "differs: {language} {} {} at {}:{}; rank {rank:?}; ours {ours:?}",
                        place.kind, place.name, place.path, place.line
                    );
                }
            }
            let percent = |count: usize| 100.0 * count as f64 / places.len() as f64;
            println!(
                "{language}, {} names: ctags' place is first for {:.1}%, in the first three for {:.1}%",
                places.len(),
                percent(first),
                percent(in_three)
            );
        }
    });

    env.write(
        "lookups.rs",
        TestEnv::program(
            r#"for name in ["update", "init", "main"] { find_definition(name)?; find_base_definition(name)?; }
        save_draft_review(Draft::new("Done.").reviewed_all())?;"#,
        ),
    );
    let mut review = env.host(&["review", "HEAD~1..HEAD", "--program", "../lookups.rs"]);
    let (_, megabytes) = crate::measure::time_and_memory(review.current_dir(&checkout));
    row(
        "Peak memory of a review with those lookups / 500 MB",
        (megabytes, 500.0),
        "MB",
        1.0,
    );
}

pub fn check_out(env: &TestEnv, repository: &str) {
    let repository = std::fs::canonicalize(repository).unwrap();
    env.command("git")
        .args(["clone", "-q", "--shared"])
        .arg(repository)
        .arg("checkout")
        .exits(0);
}

fn with_symbols<T>(checkout: &Path, work: impl FnOnce(&Symbols) -> T) -> T {
    let subject = Repository::discover(&Tools::new(|name| std::env::var_os(name)), checkout)
        .unwrap()
        .range("HEAD", "HEAD")
        .unwrap();
    work(&Symbols::new(&subject, tempfile::tempdir().unwrap().path()))
}

/// For each language, a seeded sample of the names that ctags finds once in the whole repository.
fn sample(listing: &str) -> BTreeMap<String, Vec<Place>> {
    let mut by_name: BTreeMap<&str, Vec<Vec<&str>>> = BTreeMap::new();
    for fields in listing
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .filter(|fields| fields.len() == 5)
    {
        by_name.entry(fields[0]).or_default().push(fields);
    }
    let mut samples: BTreeMap<String, Vec<Place>> = BTreeMap::new();
    for (name, places) in by_name {
        if let ([place], true) = (
            &places[..],
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        ) {
            let found = Place {
                name: name.into(),
                path: place[1].into(),
                line: place[2].parse().unwrap(),
                kind: place[3].into(),
            };
            samples.entry(place[4].into()).or_default().push(found);
        }
    }
    samples.retain(|_, places| places.len() >= FEWEST_NAMES);
    for places in samples.values_mut() {
        fastrand::Rng::with_seed(1).shuffle(places);
        places.truncate(NAMES);
    }
    samples
}
