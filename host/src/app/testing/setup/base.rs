//! A commit of the target branch, built, tried and kept. Only the target branch's code ever ran in one.

use super::build::{Build, Builder, INSTALLED};
use super::download::{self, Toolset};
use super::first_test::{self, FirstTest, TRIED_TESTS};
use super::listing::Listing;
use crate::adapters::jail::{OUTPUT, TREE};
use crate::app::testing::host::STOPPED;
use crate::app::testing::worktree::{self, Manifest};
use crate::domain::change::path;
use crate::domain::change::pull_request::Revision;
use crate::domain::proof::observation::Observation;
use crate::util::error::refusal;
use crate::util::error::tells_of_a_full_disk;
use crate::util::{files, slots, text};
use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Written last, so it marks a build as whole.
const RECORD: &str = "base.json";
/// In a group of bases: the last set-up that failed by the project's own fault.
const FAILURE: &str = "failure.json";
const FORMAT: u32 = 1;
const KEPT: usize = 3;
/// Each review pays for the files in which a kept base differs from its merge base. Past this many, a new one is kept.
const MAX_DRIFT_FILES: usize = 300;
const ADVICE: &str = "`host doctor <pr>` tries again, and prints the profile, which you can change; see docs/proof.md";

pub(crate) struct Base {
    pub build: Build,
    pub record: Record,
    /// Else it is a commit near the merge base, with the same packages.
    pub is_the_merge_base: bool,
    /// Keeps another review from dropping it as old.
    _in_use: File,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    /// What the first test showed, in words.
    pub first_test: String,
    pub files: Manifest,
    /// The paths that the base's own code made or changed, and that no build system keeps up to date.
    pub generated: Vec<String>,
    /// The folders of the packages whose tests were compiled, in it or in a base that it started from.
    #[serde(default)]
    compiled: BTreeSet<String>,
    warnings: Vec<String>,
    /// The key of its packages.
    #[serde(default)]
    download: String,
    /// The commands and the log of the operator's build.
    commands: Vec<Vec<String>>,
    log: String,
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    format: u32,
    /// A hash of all that went into the set-up.
    inputs: String,
    problem: String,
}

pub(crate) fn find_or_build(builder: &Builder) -> Result<Base> {
    let context = builder.0.context;
    let download = download::of_base(&builder.0)?;
    let group = group_of(&builder.0);
    let _only_builder = slots::take(&group, 1, &|| !(context.should_stop)())?.context(STOPPED)?;

    // By content, since a recording can claim any commit.
    let files = worktree::manifest(&context.snapshot.base);
    let contents = files
        .iter()
        .flat_map(|(path, entry)| [path, entry])
        .chain([&download.key]);
    let folder = group.join(&text::digest(contents)[..32]);
    let exact = whole_record(&folder).map(|record| (folder.clone(), record));
    let kept = exact.or_else(|| near_enough(builder, &group, &files, &download.key));
    let is_the_merge_base = kept.as_ref().is_none_or(|(kept, _)| *kept == folder);
    let mut build = Build::new(&folder, &download);
    let record = match kept {
        Some((folder, record)) => {
            build = Build::new(&folder, &download);
            File::open(folder.join(RECORD))?.set_modified(SystemTime::now())?;
            build.whole = builder.0.project.is_the_operators().then(|| Observation {
                commands: record.commands.clone(),
                build_log: record.log.clone(),
                ..Observation::default()
            });
            record
        }
        None => build_anew(builder, &mut build, &group, files).or_else(|error| {
            worktree::remove(context.host.tools, &build.folder)?;
            Err(error)
        })?,
    };
    record
        .warnings
        .iter()
        .for_each(|warning| context.observer.warn(warning));

    let in_use = files::lock_shared(&lock_of(&build.folder))?;
    for old in newest_first(&group).iter().skip(KEPT) {
        if files::try_lock(&lock_of(old))?.is_some() {
            worktree::remove(context.host.tools, &files::retire(old)?)?;
        }
    }
    Ok(Base {
        build,
        record,
        is_the_merge_base,
        _in_use: in_use,
    })
}

/// A kept base from which both revisions can be derived with no new install.
///
/// An operator's build may be slow after any change, so that one is always kept anew.
fn near_enough(
    builder: &Builder,
    group: &Path,
    wanted: &Manifest,
    download: &str,
) -> Option<(PathBuf, Record)> {
    let Toolset {
        project, manager, ..
    } = builder.0;
    if project.is_the_operators() {
        return None;
    }
    let package = package_to_compile(&builder.0);
    newest_first(group).into_iter().find_map(|folder| {
        let record = read_record(&folder).filter(|record| record.download == download)?;
        let changed = worktree::differences(&record.files, wanted);
        let is_near = changed.len() <= MAX_DRIFT_FILES
            && package
                .iter()
                .all(|package| record.compiled.contains(package))
            && !changed.iter().any(|file| manager.outdates_install(file))
            && !builder.must_start_afresh(changed);
        (is_near && is_whole(&folder, &record)).then_some((folder, record))
    })
}

/// The member of a workspace that holds the test nearest to the change. Without it, each review would compile all that it needs.
fn package_to_compile(toolset: &Toolset) -> Option<String> {
    let Toolset {
        context, project, ..
    } = toolset;
    if !project.runner.compiles() {
        return None;
    }
    let files = context.files(Revision::Base);
    let test = project.path(project.tests_near(files, &context.changed()).first()?);
    let has_a_manifest = |folder: &&str| {
        let entries = files.tree.entries_of(folder, 1000);
        entries
            .iter()
            .any(|entry| project.runner.patterns().manifests.fit(entry))
    };
    path::folders_above(&test)
        .find(has_a_manifest)
        .map(str::to_owned)
}

/// The folder of the bases that may start from each other. One pull request's head can be another's target branch, so
/// branches share nothing.
fn group_of(toolset: &Toolset) -> PathBuf {
    let Toolset {
        context,
        project,
        options,
        manager,
    } = toolset;
    let profile = context.profile;
    let recipe = serde_json::json!([
        project.target(),
        options,
        profile.harness,
        profile.build,
        profile.env,
        profile.read_only,
        manager.toolchain().version
    ]);
    let key = text::digest([
        context.origin,
        context.snapshot.base_lineage(context.pr),
        &recipe.to_string(),
    ]);
    context
        .host
        .cache
        .join("sitl/projects")
        .join(format!("v2-{}", &key[..32]))
}

fn lock_of(base: &Path) -> PathBuf {
    base.join("in-use.lock")
}

fn fingerprint(base: &Path) -> String {
    text::digest([TREE, OUTPUT, INSTALLED].map(|part| Listing::of(&base.join(part)).fingerprint()))
}

/// None where the base is not there, is half made, or has lost a file.
fn whole_record(base: &Path) -> Option<Record> {
    read_record(base).filter(|record| is_whole(base, record))
}

fn read_record(base: &Path) -> Option<Record> {
    files::read_json(&base.join(RECORD), FORMAT).ok()
}

fn is_whole(base: &Path, record: &Record) -> bool {
    record.fingerprint == fingerprint(base)
}

/// What a kill left half made comes last.
fn newest_first(group: &Path) -> Vec<PathBuf> {
    let mut bases = files::entries(group);
    bases.retain(|base| base.is_dir());
    bases.sort_by_key(|base| {
        std::cmp::Reverse(
            base.join(RECORD)
                .metadata()
                .and_then(|record| record.modified())
                .ok(),
        )
    });
    bases
}

fn build_anew(
    builder: &Builder,
    build: &mut Build,
    group: &Path,
    files: Manifest,
) -> Result<Record> {
    let Toolset {
        context, project, ..
    } = builder.0;
    let mut near = project.tests_near(context.files(Revision::Base), &context.changed());
    near.truncate(TRIED_TESTS);
    let inputs = text::digest([build.folder.to_string_lossy().into_owned(), near.join("\n")]);
    if let Ok(failure) = files::read_json::<Failure>(&group.join(FAILURE), FORMAT)
        && failure.inputs == inputs
        && !context.retries_set_up
    {
        return Err(refusal(
            failure.problem,
            format!("an earlier review saw this. `--force` or {ADVICE}"),
        ));
    }
    // Another review may be running on a base that it could not keep.
    if build.folder.exists() && files::try_lock(&lock_of(&build.folder))?.is_none() {
        *build = Build::new(
            &group.join(format!("{:x}", fastrand::u64(..))),
            &build.download,
        );
    }
    let (_slot, _) = context.host.take_slot(context.should_stop)?;
    worktree::remove(context.host.tools, &build.folder)?;
    let mut earlier = start_from_the_newest(builder, build, group, &files)?;
    builder.check_out(build, &earlier.files, Revision::Base)?;
    earlier.compiled.extend(package_to_compile(&builder.0));

    let mut record = Record {
        format: FORMAT,
        files,
        compiled: earlier.compiled,
        download: build.download.key.clone(),
        ..Record::default()
    };
    if project.is_the_operators() {
        // The pull request may be the one that makes it build, so a failure only means that this base is not kept.
        let built = build
            .whole
            .insert(builder.compile_revision(build, Revision::Base, &[])?);
        if !built.has_finished() {
            return Ok(record);
        }
        record.commands = built.commands.clone();
        record.log = built.build_log.clone();
    } else {
        match install_and_try(builder, build, &near, &mut record)? {
            FirstTest::Works(words) => record.first_test = words,
            FirstTest::CutShort(problem) => return Err(refusal(problem, ADVICE)),
            FirstTest::Fails(problem) => {
                let problem = [&record.warnings[..], &[problem]].concat().join("\n");
                if !tells_of_a_full_disk(&problem) {
                    files::write_json(
                        &group.join(FAILURE),
                        &Failure {
                            format: FORMAT,
                            inputs,
                            problem: problem.clone(),
                        },
                    )?;
                }
                return Err(refusal(problem, ADVICE));
            }
        }
    }
    worktree::remove(context.host.tools, &build.folder.join("tmp"))?;
    record.fingerprint = fingerprint(&build.folder);
    files::write_json(&build.folder.join(RECORD), &record)?;
    Ok(record)
}

/// Copies an earlier base, where that saves compiling. The record's `files` are what the work tree then holds.
fn start_from_the_newest(
    builder: &Builder,
    build: &Build,
    group: &Path,
    wanted: &Manifest,
) -> Result<Record> {
    if builder.0.project.runner.compiles()
        && let Some(earlier) = newest_first(group).first()
        && let Some(mut record) = whole_record(earlier)
        && !builder.must_start_afresh(worktree::differences(&record.files, wanted))
    {
        builder.copy(earlier, &build.folder)?;
        builder.undo(build, &record.generated, &mut record.files)?;
        return Ok(record);
    }
    Ok(Record::default())
}

fn install_and_try(
    builder: &Builder,
    build: &Build,
    near: &[String],
    record: &mut Record,
) -> Result<FirstTest> {
    let Toolset {
        context, project, ..
    } = builder.0;
    context.observer.phase(&format!(
        "installing the packages of {} at the base",
        project.target()
    ));
    let tree = build.folder.join(TREE);
    let checked_out = Listing::of(&tree);
    record.warnings = builder.install(build, Revision::Base)?;
    let installed = Listing::of(&tree);
    let first_test = first_test::run(builder, build, near)?;
    // A compiler keeps what it wrote up to date. The operator's command before an interpreter's tests may not.
    let last = if project.runner.compiles() {
        installed
    } else {
        Listing::of(&tree)
    };
    record.generated = last.written_since(&checked_out);
    // A package's metadata follows its manifest, and a change to that installs it again.
    record.generated.retain(|path| !path.contains(".egg-info/"));
    Ok(first_test)
}
