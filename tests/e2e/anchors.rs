//! A property: whatever `save-draft-review` accepts, each forge takes, and on the code that was meant.

use crate::site::{self, Kind, Private, Site};
use crate::support::{Repo, Run};
use fastrand::Rng;
use rayon::prelude::*;
use std::collections::BTreeSet;

const FILES: usize = 8;
const FINDINGS: usize = 40;

/// One file before and after the change. An absent side has no lines.
#[derive(Debug)]
struct File {
    base_path: String,
    head_path: String,
    base: Vec<String>,
    head: Vec<String>,
    ends_in_newline: [bool; 2],
}

fn random_file(rng: &mut Rng, index: usize) -> File {
    let mut count = 0;
    // Repeated lines let two diff programs disagree; the others test the reading of patches.
    let mut line = |rng: &mut Rng| {
        count += 1;
        let odd = [
            "}",
            "}",
            "",
            "",
            "@@ -1 +1 @@",
            "-- a/x",
            "++ b/x",
            "\\ No newline",
            "crlf\r",
            "a\x0cb\u{2028}c",
        ];
        odd.get(rng.usize(..30))
            .map_or_else(|| format!("file {index} line {count}"), |&text| text.into())
    };
    let base: Vec<_> = (0..rng.usize(1..70)).map(|_| line(rng)).collect();
    let mut head = base.clone();
    for _ in 0..rng.usize(1..6) {
        let first = rng.usize(..=head.len());
        let end = (first + rng.usize(..5)).min(head.len());
        let added: Vec<_> = (0..rng.usize(..5)).map(|_| line(rng)).collect();
        head.splice(first..end, added);
    }
    let path = format!("src/{index}.c");
    let ends_in_newline = [rng.u8(..5) > 0, rng.u8(..5) > 0];
    let mut file = File {
        base_path: path.clone(),
        head_path: path,
        base,
        head,
        ends_in_newline,
    };
    match rng.u8(..8) {
        0 => file.base.clear(),
        1 => file.head.clear(),
        2 | 3 => file.head_path = format!("moved/{index}.c"),
        _ => {}
    }
    file
}

impl File {
    fn lines(&self, at_base: bool) -> &[String] {
        if at_base { &self.base } else { &self.head }
    }

    fn write(&self, repo: &Repo, at_base: bool) {
        if !at_base && !self.base.is_empty() {
            std::fs::remove_file(repo.path.join(&self.base_path)).unwrap();
        }
        if !self.lines(at_base).is_empty() {
            let ending = if self.ends_in_newline[usize::from(at_base)] {
                "\n"
            } else {
                ""
            };
            repo.write(
                if at_base {
                    &self.base_path
                } else {
                    &self.head_path
                },
                self.lines(at_base).join("\n") + ending,
            );
        }
    }
}

#[derive(Debug)]
struct Claim {
    file: usize,
    by_old_path: bool,
    at_base: bool,
    first: usize,
    last: usize,
    suggests: bool,
}

/// Some claims are out of range or backwards: the host may refuse those, but not pass them on.
fn random_claim(rng: &mut Rng, files: &[File]) -> Claim {
    let (file, at_base) = (rng.usize(..files.len()), rng.u8(..3) == 0);
    let first = rng.usize(..=files[file].lines(at_base).len() + 1);
    let last =
        first.saturating_add_signed(rng.choice([0, 0, 0, 0, 1, 1, 2, 3, 5, 12, -1]).unwrap());
    Claim {
        file,
        by_old_path: rng.u8(..4) == 0,
        at_base,
        first,
        last,
        suggests: rng.u8(..4) == 0,
    }
}

/// Offers each claim alone, then saves all that were accepted, and lists them in the summary.
fn guest(claims: &[Claim], files: &[File]) -> String {
    let rows: Vec<_> = claims
        .iter()
        .map(|claim| {
            let file = &files[claim.file];
            let path = if claim.by_old_path {
                &file.base_path
            } else {
                &file.head_path
            };
            (path, claim.at_base, claim.first, claim.last, claim.suggests)
        })
        .collect();
    format!(
        r#"let (mut accepted, mut findings) = (vec![], vec![]);
        for (index, (path, at_base, first, last, suggests)) in {rows:?}.into_iter().enumerate() {{
            let mut finding = Finding::on_file(Severity::P2, path, format!("Claim {{index}}."), "Why.");
            finding.lines = Some(LineRange {{ first, last }});
            finding.at = if at_base {{ Revision::Base }} else {{ Revision::Head }};
            finding.suggestion = suggests.then(|| "mended".into());
            if save_draft_review(Draft::new("A trial.").finding(finding.clone())).is_ok() {{
                accepted.push(index.to_string());
                findings.push(finding);
            }}
        }}
        let summary = format!("Accepted {{}} only.", accepted.join(" "));
        save_draft_review(Draft::new(summary).findings(findings).reviewed_all())?;"#
    )
}

/// Checks the comment against the files themselves, not against any diff. Returns its kind.
fn check_place(comment: &Private, claim: &Claim, file: &File) -> &'static str {
    let context = format!("{claim:?} in {file:?} became {comment:#?}");
    let is_general = comment.path.is_empty() && comment.last.is_none();
    assert!(
        is_general || [&file.base_path, &file.head_path].contains(&&comment.path),
        "{context}"
    );
    let can_be_applied = comment.body.contains("```suggestion");
    let Some(line) = comment.last else {
        assert!(!can_be_applied, "{context}");
        return "file";
    };
    let is_left = comment.is_left;
    let (first, last) = (comment.first.unwrap_or(line) as usize, line as usize);
    // The lines of a deleted file can only be the base's. A move with too many edits is a deletion.
    let at_base = claim.at_base || file.head.is_empty() || comment.path != file.head_path;
    let claimed = file.lines(at_base);
    let meant = claim.first.min(claim.last).max(1)..=claim.first.max(claim.last).min(claimed.len());
    if is_left == at_base {
        assert!(meant.contains(&first) && meant.contains(&last), "{context}");
    } else {
        let shown = file.lines(is_left);
        assert_eq!(shown[last - 1], claimed[meant.end() - 1], "{context}");
        assert!(
            comment.first.is_none() || shown[first - 1] == claimed[meant.start() - 1],
            "{context}"
        );
    }
    assert!(
        !can_be_applied || (!is_left && !at_base && (first..=last) == meant),
        "{context}"
    );
    match (is_left, first == last) {
        (true, _) => "left",
        (false, true) => "line",
        (false, false) => "range",
    }
}

fn kinds_delivered(forge: Kind, seed: u64) -> BTreeSet<&'static str> {
    println!("{forge:?}, seed {seed}");
    let mut rng = Rng::with_seed(seed);
    let files: Vec<_> = (0..FILES)
        .map(|index| random_file(&mut rng, index))
        .collect();
    let claims: Vec<_> = (0..FINDINGS)
        .map(|_| random_claim(&mut rng, &files))
        .collect();
    let write = |repo: &Repo, at_base| files.iter().for_each(|file| file.write(repo, at_base));
    let site = Site::new(
        forge,
        |base| {
            write(base, true);
            base
        },
        |head| {
            write(head, false);
            head
        },
    );
    site.review("run", &guest(&claims, &files)).exits(0);

    let (all, summary) = (site.private(), site.the_one_with("Accepted ").body);
    let accepted = summary
        .split_once("Accepted ")
        .unwrap()
        .1
        .split_once(" only.")
        .unwrap()
        .0;
    let accepted: Vec<usize> = accepted
        .split(' ')
        .map(|index| index.parse().unwrap())
        .collect();
    assert!(all.len() == accepted.len() + 1 && site.has_nothing_public());
    // A refusal would show as a write too many, even if the host then recovered from it.
    let writes = match forge {
        Kind::GitHub => all.iter().filter(|private| private.last.is_none()).count(),
        Kind::GitLab => all.len(),
        Kind::Bitbucket => all.len() + 2,
    };
    assert_eq!(site.writes(), writes);
    let check = |&index: &usize| {
        check_place(
            &site.the_one_with(&format!("Claim {index}.")),
            &claims[index],
            &files[claims[index].file],
        )
    };
    accepted.iter().map(check).collect()
}

/// Set `ANCHOR_SEEDS` for a longer search.
#[test]
fn no_accepted_draft_is_refused_and_every_finding_arrives() {
    let seeds: u64 = std::env::var("ANCHOR_SEEDS").map_or(4, |count| count.parse().unwrap());
    // Side by side, since a delivery mostly waits between its writes.
    let eight_waiting = rayon::ThreadPoolBuilder::new()
        .num_threads(8)
        .build()
        .unwrap();
    for forge in site::ALL {
        let of_all_seeds = || {
            (0..seeds)
                .into_par_iter()
                .flat_map_iter(|seed| kinds_delivered(forge, seed))
                .collect()
        };
        let kinds: BTreeSet<_> = eight_waiting.install(of_all_seeds);
        // On GitLab only a suggestion has a first line.
        assert!(
            kinds.is_superset(&["file", "left", "line"].into())
                && (kinds.contains("range") || forge == Kind::GitLab)
        );
    }
}
