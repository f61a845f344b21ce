//! Answers `read-file` and `find-definition` for the packages under `/deps`.

use super::Dependencies;
use crate::adapters::ecosystems::Permit;
use crate::adapters::git::Subject;
use crate::adapters::symbols::{Symbols, name_parts};
use crate::domain::change::dependency::{Package, ROOT};
use crate::domain::change::imports;
use crate::domain::change::path::{self, clean_path};
use crate::domain::change::pull_request::{ReviewedCode, Revision};
use crate::domain::change::search::{Hits, TextQuery};
use crate::domain::change::symbol::{MatchKind, Symbol};
use crate::domain::run::functions::ReadError;
use crate::util::text;
use anyhow::{Result, anyhow};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MAX_LISTED: usize = 5000;
/// For one lookup.
const FOLLOWED_USES: usize = 20;
const FOLLOWED_PACKAGES: usize = 3;

/// A path under `/deps`.
struct Place<'a> {
    package: &'a Package,
    files: Arc<Subject>,
    /// `/deps/NAME`, as it was typed.
    root: String,
    within: String,
}

/// What follows `/deps/` in a path.
fn within_root(typed: &str) -> Result<String, String> {
    clean_path(typed[ROOT.len()..].trim_start_matches('/'))
}

impl Dependencies<'_> {
    pub(crate) fn holds(path: &str) -> bool {
        path::within(ROOT, path).is_some()
    }

    /// As `Locked::resolve`. `NAME@VERSION` may also be the other revision's.
    fn resolve<'p>(&self, path: &'p str, at: Revision) -> Option<(&Package, &'p str, &'p str)> {
        let other = self.locked(if at == Revision::Base {
            Revision::Head
        } else {
            Revision::Base
        });
        let by_version = || {
            other
                .resolve(path)
                .filter(|(package, name, _)| **name == package.label())
        };
        self.locked(at).resolve(path).or_else(by_version)
    }

    fn place(&self, typed: &str, at: Revision) -> Result<Place<'_>, ReadError> {
        self.subject.snapshot.tree(at).map_err(ReadError::Refused)?;
        let typed = within_root(typed).map_err(ReadError::Refused)?;
        let Some((package, name, within)) = self.resolve(&typed, at) else {
            let folders = self.locked(at).folders();
            let below: Vec<_> = folders
                .iter()
                .filter_map(|folder| Some(format!("{}/", path::within(&typed, folder)?)))
                .take(MAX_LISTED)
                .collect();
            if below.is_empty() && !typed.is_empty() {
                let near = text::nearest(
                    typed.split('/').next().unwrap_or_default(),
                    folders.iter().map(String::as_str),
                );
                return Err(ReadError::NotFound(
                    near.iter().map(|name| path::join(ROOT, name)).collect(),
                ));
            }
            return Err(ReadError::Folder(below));
        };
        Ok(Place {
            package,
            files: self.open(package).map_err(ReadError::Refused)?,
            root: path::join(ROOT, name),
            within: within.into(),
        })
    }

    pub(crate) fn read(&self, path: &str, at: Revision) -> Result<Result<String, ReadError>> {
        let Place {
            files,
            root,
            within,
            ..
        } = match self.place(path, at) {
            Ok(place) => place,
            Err(problem) => return Ok(Err(problem)),
        };
        Ok(files
            .snapshot
            .read(&within, Revision::Head)?
            .map_err(|problem| match problem {
                ReadError::NotFound(near) => {
                    ReadError::NotFound(near.iter().map(|file| path::join(&root, file)).collect())
                }
                other => other,
            }))
    }

    /// The query's first path under `/deps` says which package to search.
    pub(crate) fn search(&self, query: &TextQuery, at: Revision) -> Result<Result<Hits, String>> {
        let (inside, mut paths): (Vec<_>, Vec<_>) = query
            .paths
            .iter()
            .cloned()
            .partition(|glob| Self::holds(glob));
        let Place {
            files,
            root,
            within,
            ..
        } = match self.place(&inside[0], at) {
            Ok(place)
                if inside
                    .iter()
                    .all(|glob| path::within(&place.root, glob).is_some()) =>
            {
                place
            }
            Err(ReadError::Refused(reason)) => return Ok(Err(reason)),
            Err(ReadError::NotFound(_)) => {
                return Ok(Err(format!(
                    "no lock file has that package; list_folder(\"{ROOT}\") has the names"
                )));
            }
            _ => {
                return Ok(Err(format!(
                    "name one package, as in \"{ROOT}/NAME\"; list_folder(\"{ROOT}\") has the names"
                )));
            }
        };
        if !within.is_empty() {
            paths.extend(inside.iter().map(|glob| glob[root.len()..].to_owned()));
        }
        let mut found = Symbols::new(&files, self.cache).search(
            &TextQuery {
                paths,
                ..query.clone()
            },
            Revision::Head,
        )?;
        found
            .iter_mut()
            .flat_map(|found| &mut found.hits)
            .for_each(|hit| hit.path = path::join(&root, &hit.path));
        Ok(found)
    }

    /// Adds to a symbol that the repository does not define the definitions of the package that its name leads to.
    pub(crate) fn follow(
        &self,
        typed: &str,
        at: Revision,
        symbol: &mut Symbol,
        symbols: &Symbols,
    ) -> Result<()> {
        let parts = name_parts(typed);
        if parts.is_empty() || typed.trim().contains(' ') || self.locked(at).all().next().is_none()
        {
            return Ok(());
        }
        for package in self.packages_behind(&parts, at, symbols)? {
            let Ok(files) = self.open(package) else {
                continue;
            };
            let inside = Symbols::new(&files, self.cache);
            // The first parts may be the package's own name, or another name for it.
            for start in 0..parts.len().min(4) {
                let Ok(mut found) = inside.find(&parts[start..].join("."), Revision::Head)? else {
                    continue;
                };
                if found
                    .definitions
                    .first()
                    .is_some_and(|best| best.kind != MatchKind::Text)
                {
                    let is_usual = self
                        .locked(at)
                        .resolve(&package.name)
                        .is_some_and(|(usual, ..)| usual == package);
                    let root = path::join(
                        ROOT,
                        &if is_usual {
                            package.name.clone()
                        } else {
                            package.label()
                        },
                    );
                    found.definitions.iter_mut().for_each(|definition| {
                        definition.path = path::join(&root, &definition.path)
                    });
                    (symbol.definitions, symbol.total_definitions) =
                        (found.definitions, found.total_definitions);
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn packages_behind(
        &self,
        parts: &[String],
        at: Revision,
        symbols: &Symbols,
    ) -> Result<Vec<&Package>> {
        let (locked, word) = (self.locked(at), &parts[0]);
        let mut packages: Vec<_> = locked
            .all()
            .find(|package| parts.len() > 1 && package.is_imported_as(word))
            .into_iter()
            .collect();
        let uses = symbols
            .find(word, at)?
            .map(|symbol| symbol.uses)
            .unwrap_or_default();
        for (mention, ecosystem) in uses
            .iter()
            .filter_map(|mention| Some((mention, imports::ecosystem_of(&mention.path)?)))
            .take(FOLLOWED_USES)
        {
            let source = self.subject.text(&mention.path, at).unwrap_or_default();
            for module in imports::modules_of(word, &mention.text, &source, ecosystem)
                .into_iter()
                .take(FOLLOWED_PACKAGES)
            {
                let fitting = locked.all().filter(|package| {
                    package.ecosystem == ecosystem && package.is_imported_as(module)
                });
                let longest = fitting.min_by_key(|package| std::cmp::Reverse(package.name.len()));
                packages.extend(longest.filter(|package| !packages.contains(package)));
            }
        }
        packages.truncate(FOLLOWED_PACKAGES);
        Ok(packages)
    }

    /// For a recording: the text files at or under these paths, by `NAME@VERSION/PATH`.
    pub(crate) fn files_for_recording(
        &self,
        wanted: &[(String, Revision)],
        permit: Permit,
    ) -> Result<BTreeMap<String, String>> {
        let named = wanted.iter().filter_map(|(typed, at)| {
            let (package, ..) = self.resolve(&within_root(typed).ok()?, *at)?;
            Some(package.label())
        });
        let labels: BTreeSet<_> = named.collect();
        if !labels.is_empty() {
            self.fetch_some_added(|package| labels.contains(&package.label()), permit);
        }
        let mut texts = BTreeMap::new();
        for (typed, at) in wanted {
            let Place {
                package,
                files,
                within,
                ..
            } = self.place(typed, *at).map_err(|problem| match problem {
                ReadError::Refused(reason) => anyhow!("{typed}: {reason}"),
                _ => anyhow!("{typed}: no lock file has such a package"),
            })?;
            for (file, _) in files
                .snapshot
                .head
                .iter()
                .filter(|(file, _)| path::within(&within, file).is_some())
            {
                texts.extend(
                    files
                        .text(file, Revision::Head)
                        .map(|text| (path::join(&package.label(), file), text)),
                );
            }
        }
        Ok(texts)
    }
}
