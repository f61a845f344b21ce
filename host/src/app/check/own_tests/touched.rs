//! The tests that the change touches, at both revisions, and which of the head's is which of the base's.

use crate::app::check::results::{Key, Results};
use crate::app::testing::{Lab, Suite};
use crate::domain::change::path;
use crate::domain::change::path::file_name::{Format, Purpose, format_of, purpose_of};
use crate::domain::change::pull_request::Revision;
use crate::domain::check::own_tests::{self as rules, TestTexts};
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::Case;
use crate::domain::proof::test_block::short_name;
use std::collections::{BTreeMap, BTreeSet};

/// One name for some tests, such as a file, at each revision that has it.
pub(super) struct Unit {
    pub head: Option<String>,
    pub base: Option<String>,
}

pub(crate) struct TouchedTests<'a> {
    pub(super) units: Vec<Unit>,
    pub(super) changed_files: Vec<&'a str>,
    /// Whether one of those files is a snapshot, a helper or data.
    pub(super) has_new_data: bool,
    /// Whether the runner lists its tests, so that their names are no paths.
    pub(super) is_listed: bool,
    pub(super) head_texts: TestTexts,
    pub(super) base_texts: TestTexts,
}

impl<'a> TouchedTests<'a> {
    /// `listed` are all names at the head and at the base, where those are not the paths of files.
    pub(crate) fn new(
        suite: &'a Suite,
        listed: Option<(Vec<String>, Vec<String>)>,
        lab: &Lab,
    ) -> Self {
        let changed_files = suite.changed_files();
        let is_listed = listed.is_some();
        let units = units_of(suite, listed, lab);
        let texts_at = |at| {
            let files = lab
                .context
                .pr
                .files
                .iter()
                .filter(|file| changed_files.contains(&file.path.as_str()));
            let paths = files.map(|file| file.path_at(at));
            let files =
                paths.filter_map(|path| Some((path.to_owned(), lab.context.files(at).text(path)?)));
            TestTexts::new(files.collect(), is_listed)
        };
        let project = lab.project;
        let holds_tests = |file: &&str| {
            [Revision::Base, Revision::Head].iter().any(|at| {
                project
                    .runner
                    .holds_tests(&project.folder, lab.context.files(*at), file)
            })
        };
        Self {
            has_new_data: !changed_files.iter().all(|file| {
                holds_tests(file)
                    || (is_listed
                        && purpose_of(file) == Purpose::Test
                        && format_of(file) == Format::Code)
            }),
            is_listed,
            units,
            head_texts: texts_at(Revision::Head),
            base_texts: texts_at(Revision::Base),
            changed_files,
        }
    }

    /// By its name at the head. A file that was only moved counts too.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.units
            .iter()
            .any(|unit| unit.head.as_deref() == Some(name))
    }

    /// For each test of the base that the head still has, its key there.
    pub(super) fn pair_up(&self, base: &Results, head: &Results) -> BTreeMap<Key, Key> {
        let mut only_at_head =
            Vec::from_iter(head.iter().filter(|(key, _)| base.get(key).is_none()));
        let mut pairs = BTreeMap::new();
        for (key, old) in base.iter() {
            let is_it = |(_, new): &(&Key, &Case)| {
                rules::is_the_same_test(old, &self.base_texts, new, &self.head_texts)
            };
            let is_its_namesake = |(new, _): &(&Key, &Case)| self.is_in_the_moved_file(key, new);
            if head.get(key).is_some() {
                pairs.insert(key.clone(), key.clone());
            } else if let Some(index) = only_at_head
                .iter()
                .position(is_its_namesake)
                .or_else(|| only_at_head.iter().position(is_it))
            {
                pairs.insert(key.clone(), only_at_head.remove(index).0.clone());
            }
        }
        pairs
    }

    /// The functions that the change adds as tests, and that none of these results is for.
    pub(super) fn new_and_unseen(&self, seen: &[&Case]) -> Vec<String> {
        if self.is_listed {
            return vec![];
        }
        let mut unseen = BTreeSet::new();
        for (path, name) in rules::added_functions(&self.base_texts, &self.head_texts) {
            let is_it = |test: &&Case| {
                test.name.contains(&name) && test.file.as_ref().is_none_or(|file| file == path)
            };
            if !seen.iter().any(is_it) {
                unseen.insert(format!("{path}::{name}"));
            }
        }
        Vec::from_iter(unseen)
    }

    fn is_in_the_moved_file(&self, old: &Key, new: &Key) -> bool {
        let moved = self
            .units
            .iter()
            .filter_map(|unit| unit.base.as_ref().zip(unit.head.as_ref()));
        moved.filter(|(from, to)| from != to).any(|(from, to)| {
            old.0.replacen(from, to, 1) == new.0
                || (to.ends_with(".rs") && short_name(&old.0) == short_name(&new.0))
        })
    }

    pub(super) fn has_new_text(&self, old: &Case, new: &Case) -> bool {
        let before = self.base_texts.definition_of(old);
        let after = self.head_texts.definition_of(new);
        before.as_ref().map(|found| &found.text) != after.as_ref().map(|found| &found.text)
            && (runners_name(&old.name) == runners_name(&new.name)
                || !rules::is_the_same_test(old, &self.base_texts, new, &self.head_texts))
    }

    pub(super) fn is_only_reformatted(&self, old: &Case, new: &Case) -> bool {
        let before = self.base_texts.definition_of(old);
        let both = before.zip(self.head_texts.definition_of(new));
        both.is_some_and(|(before, after)| {
            rules::is_only_reformatted(&after.path, &before.text, &after.text)
        })
    }
}

/// Those whose own files changed come first.
fn units_of(suite: &Suite, listed: Option<(Vec<String>, Vec<String>)>, lab: &Lab) -> Vec<Unit> {
    let project = lab.project;
    let pr = lab.context.pr;
    let is_listed = listed.is_some();
    let (now, before) = listed.unwrap_or_else(|| {
        (
            project.test_files(lab.head()),
            project.test_files(lab.context.files(Revision::Base)),
        )
    });
    // Under cargo, a file with no test of its own still stands for the modules below it.
    let is_a_module_at = |at, name: &String| {
        !is_listed && name.ends_with(".rs") && lab.context.files(at).has(&project.path(name))
    };
    let former_name = |name: &String| {
        let former = pr
            .file(&project.path(name))
            .and_then(|file| path::within(&project.folder, file.path_at(Revision::Base)));
        Some(former.unwrap_or(name).to_owned())
            .filter(|former| before.contains(former) || is_a_module_at(Revision::Base, former))
    };
    let added = now.iter().filter(|name| !before.contains(name));
    let names: BTreeSet<_> = suite.own.iter().chain(added).collect();
    let mut units: Vec<_> = names
        .into_iter()
        .map(|name| Unit {
            head: Some(name.clone()),
            base: former_name(name),
        })
        .collect();
    for name in &before {
        if !now.contains(name) && units.iter().all(|unit| unit.base.as_ref() != Some(name)) {
            units.push(Unit {
                head: Some(name.clone()).filter(|name| is_a_module_at(Revision::Head, name)),
                base: Some(name.clone()),
            });
        }
    }
    units.retain(|unit| {
        unit.head
            .iter()
            .chain(&unit.base)
            .all(|name| project.runner.problem_with(name).is_none())
    });
    units.sort_by_key(|unit| {
        unit.head == unit.base
            && unit
                .head
                .iter()
                .all(|name| pr.file(&project.path(name)).is_none())
    });
    units
}
