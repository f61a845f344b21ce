//! Reads and applies a unified diff that a program wrote. Hunks are found by their text, since models miscount.

use crate::domain::change::path::clean_path;
use crate::util::text;

/// What a patch says of one file.
pub(crate) struct FilePatch<'a> {
    /// None where it adds the file.
    pub old: Option<String>,
    /// None where it deletes the file.
    pub new: Option<String>,
    /// The line at which each says that it starts, and its rows.
    hunks: Vec<(usize, Vec<&'a str>)>,
}

impl FilePatch<'_> {
    pub(crate) fn apply(&self, before: &str) -> Result<String, String> {
        patched(before, &self.hunks)
    }
}

/// Each index from which the lines are a hunk's context and `-` rows.
fn places<'a>(lines: &'a [&str], rows: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let old: Vec<_> = rows
        .iter()
        .filter_map(|row| row.strip_prefix([' ', '-']))
        .map(str::trim_end)
        .collect();
    (0..=lines.len()).filter(move |&at| {
        lines.len() - at >= old.len()
            && lines[at..]
                .iter()
                .zip(&old)
                .all(|(line, old)| line.trim_end() == *old)
    })
}

/// The files of a patch. The error is for whoever wrote it.
pub(crate) fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>, String> {
    let (mut files, mut lines) = (
        Vec::<FilePatch>::new(),
        patch.trim_end_matches('\n').split('\n').peekable(),
    );
    let mut is_in_hunk = false;
    while let Some(line) = lines.next() {
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let (old, new) = (path_in(old, "a/")?, path_in(&new[4..], "b/")?);
            if old
                .as_ref()
                .zip(new.as_ref())
                .is_some_and(|(old, new)| old != new)
            {
                return Err("it renames a file; delete one and add the other".into());
            }
            files.push(FilePatch {
                old,
                new,
                hunks: vec![],
            });
            is_in_hunk = false;
        } else if line.starts_with("@@")
            && let Some(file) = files.last_mut()
        {
            let start = line
                .split([' ', ','])
                .find_map(|word| word.strip_prefix('-')?.parse().ok());
            file.hunks.push((start.unwrap_or(0), vec![]));
            is_in_hunk = true;
        } else if line.starts_with("diff ") {
            is_in_hunk = false;
            let mode = lines.next_if(|next| {
                next.starts_with("new file mode") || next.starts_with("deleted file mode")
            });
            // Git writes no hunk for an empty file.
            if let Some(mode) = mode
                && lines.peek().is_none_or(|next| next.starts_with("diff "))
                && let Some((_, name)) = line.rsplit_once(" b/")
            {
                let path = path_in(name, "")?;
                let (old, new) = if mode.starts_with("new") {
                    (None, path)
                } else {
                    (path, None)
                };
                files.push(FilePatch {
                    old,
                    new,
                    hunks: vec![(0, vec![])],
                });
            }
        } else if is_in_hunk
            && let Some((_, rows)) = files.last_mut().and_then(|file| file.hunks.last_mut())
        {
            if !line.is_empty() && !line.starts_with([' ', '+', '-', '\\']) {
                return Err(format!(
                    "the row {:?} starts with none of space, + and -",
                    text::shorten(line, 80)
                ));
            }
            rows.push(if line.is_empty() { " " } else { line });
        }
    }
    if files.is_empty() || files.iter().any(|file| file.hunks.is_empty()) {
        return Err("it is no unified diff; each file needs `--- a/PATH`, `+++ b/PATH` and hunks that start with `@@`".into());
    }
    Ok(files)
}

fn path_in(header: &str, prefix: &str) -> Result<Option<String>, String> {
    let name = header.split('\t').next().unwrap_or_default().trim();
    if name == "/dev/null" {
        return Ok(None);
    }
    match clean_path(name.strip_prefix(prefix).unwrap_or(name)) {
        Ok(path) if !path.contains('\0') && !path.split('/').any(|part| part == ".git") => {
            Ok(Some(path))
        }
        _ => Err(format!("{name:?} is not a file of the repository")),
    }
}

fn patched(before: &str, hunks: &[(usize, Vec<&str>)]) -> Result<String, String> {
    let lines: Vec<_> = before.split_inclusive('\n').collect();
    let (mut after, mut done) = (String::new(), 0);
    for ((start, rows), number) in hunks.iter().zip(1..) {
        let only_adds = rows.iter().all(|row| !row.starts_with([' ', '-']));
        let wanted = if only_adds {
            *start
        } else {
            start.saturating_sub(1)
        };
        let at = places(&lines, rows)
            .filter(|at| *at >= done)
            .min_by_key(|at| at.abs_diff(wanted));
        let at = at.ok_or(format!(
            "hunk {number} does not match; copy its context and `-` rows exactly, in the file's order"
        ))?;
        after.extend(lines[done..at].iter().copied());
        done = at;
        for (index, row) in rows.iter().enumerate() {
            match row.split_at(1) {
                ("+", added) => {
                    let after_last = if after.is_empty() || after.ends_with('\n') {
                        ""
                    } else {
                        "\n"
                    };
                    let end = if rows
                        .get(index + 1)
                        .is_some_and(|next| next.starts_with('\\'))
                    {
                        ""
                    } else {
                        "\n"
                    };
                    after.extend([after_last, added, end]);
                }
                (" ", _) => after += lines[done],
                _ => {}
            }
            done += usize::from(row.starts_with([' ', '-']));
        }
    }
    Ok(after + &lines[done..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::change::diff;

    #[test]
    fn our_own_diffs_apply_exactly() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut text = || {
                (0..random.usize(1..40))
                    .map(|_| ["a\n", "b\n", "\n", "@@ c\n", "d"][random.usize(0..5)])
                    .collect::<String>()
            };
            let (before, after) = (text(), text());
            let patch = format!(
                "--- a/f\n+++ b/f\n{}",
                diff::unified(before.as_bytes(), after.as_bytes()).text
            );
            if before != after {
                assert_eq!(
                    patched(&before, &parse(&patch).unwrap()[0].hunks).unwrap(),
                    after,
                    "{patch}"
                );
            }
        }
    }

    #[test]
    fn wrong_numbers_do_not_matter_and_wrong_text_does() {
        let apply = |hunk: &str| {
            patched(
                "a\nb\nc\n",
                &parse(&format!("--- f\n+++ f\n{hunk}")).unwrap()[0].hunks,
            )
        };
        assert_eq!(
            apply("@@ -90,7 +90,1 @@\n b\n-c\n+d\n").unwrap(),
            "a\nb\nd\n"
        );
        assert!(apply("@@\n x\n-c\n").unwrap_err().contains("hunk 1"));
    }
}
