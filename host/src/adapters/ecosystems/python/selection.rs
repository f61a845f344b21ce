//! Which of a Python project's extras, groups and requirement files its tests need.

use super::names::normal_name;
use super::tox;
use crate::adapters::git::Files;
use crate::adapters::scripts::Command;
use crate::domain::change::path::{self, clean_path, file_name::is_among};
use crate::util::documents::{self, fields, ini_value, items, strings};
use serde_json::Value;
use std::collections::BTreeSet;

const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "unittest"];
const FOR_DEVELOPMENT: [&str; 3] = ["dev", "develop", "development"];
/// `N` stands for one of the names above.
#[rustfmt::skip]
const FILE_NAMES: [&str; 7] = [
    "requirements-N.txt", "requirements_N.txt", "N-requirements.txt", "N_requirements.txt", "requirements/N.txt", "N/requirements.txt", "requirements.N.txt",
];
/// A workflow installs these to drive or report its tests, and the tests need none.
const DRIVERS: &str = "pip setuptools wheel build tox tox-gh tox-gh-actions tox-uv nox hatch poetry pdm pipenv uv codecov coveralls pre-commit";

/// Paths are from the project's folder.
#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub extras: BTreeSet<String>,
    pub groups: BTreeSet<String>,
    pub files: BTreeSet<String>,
    pub packages: BTreeSet<String>,
    /// Other packages of the repository.
    pub folders: BTreeSet<String>,
    /// What the workflow says to uv or Poetry beyond that, such as `--all-extras`.
    pub switches: BTreeSet<String>,
}

struct Reader<'a> {
    files: Files<'a>,
    folder: &'a str,
    manifest: Value,
    found: Selection,
}

pub(super) fn manifest(files: Files, folder: &str) -> Value {
    documents::toml(&files.settings(folder, "pyproject.toml").unwrap_or_default())
        .unwrap_or_default()
}

impl Selection {
    /// `workflow` holds the commands with which the project's workflow gets ready for its tests.
    pub(super) fn of(files: Files, folder: &str, workflow: &[Command]) -> Self {
        let mut reader = Reader {
            files,
            folder,
            manifest: manifest(files, folder),
            found: Selection::default(),
        };
        for command in workflow.iter().filter(|command| command.folder == folder) {
            reader.command(command);
        }
        reader.tox();
        reader.hatch();
        FOR_TESTS.iter().for_each(|name| reader.purpose(name));
        let Selection {
            extras,
            groups,
            files,
            ..
        } = &reader.found;
        if extras.is_empty()
            && groups.is_empty()
            && files.iter().all(|file| file == "requirements.txt")
        {
            FOR_DEVELOPMENT.iter().for_each(|name| reader.purpose(name));
        }
        reader.file("requirements.txt");
        reader.found
    }

    /// The requirement files for development, which a `setup.py` often reads into its extra for tests.
    pub(super) fn development_files(files: Files, folder: &str) -> BTreeSet<String> {
        let names = FOR_DEVELOPMENT
            .iter()
            .flat_map(|purpose| FILE_NAMES.map(|name| name.replace('N', purpose)));
        names
            .filter(|name| files.has(&path::join(folder, name)))
            .collect()
    }

    /// Takes in a requirement, `-r FILE`, `--group NAME`, or a folder with its extras.
    pub(super) fn add(&mut self, line: &str) {
        let value_of = |option| {
            Some(
                line.strip_prefix(option)?
                    .trim_start_matches([' ', '='])
                    .to_owned(),
            )
        };
        let local = value_of("-e").unwrap_or(line.into());
        if let Some(file) = value_of("-r") {
            self.files.insert(file);
        } else if let Some(group) = value_of("--group") {
            self.groups.insert(group);
        } else if let Some(extras) = local.strip_prefix(".[") {
            let names = extras.trim_end_matches(']').split(',');
            self.extras.extend(names.map(|name| name.trim().to_owned()));
        } else if local.starts_with("./") && local.len() > 2 {
            self.folders.insert(local);
        } else if !line.starts_with(['-', '.']) {
            self.packages.insert(line.into());
        }
    }
}

impl Reader<'_> {
    fn text(&self, name: &str) -> String {
        self.files.settings(self.folder, name).unwrap_or_default()
    }

    /// Every way to list the packages of a purpose.
    fn purpose(&mut self, name: &str) {
        self.extra(name);
        self.group(name);
        FILE_NAMES
            .iter()
            .for_each(|spelling| self.file(&spelling.replace('N', name)));
    }

    fn extra(&mut self, name: &str) {
        let in_code = self.text("setup.py");
        let is_declared = self.manifest["project"]["optional-dependencies"][name].is_array()
            || self.manifest["tool"]["poetry"]["extras"][name].is_array()
            || self.manifest["tool"]["setuptools"]["dynamic"]["optional-dependencies"][name]
                .is_object()
            || !ini_value(&self.text("setup.cfg"), "options.extras_require", name).is_empty()
            || (in_code.contains("extras")
                && ['"', '\'']
                    .iter()
                    .any(|quote| in_code.contains(&format!("{quote}{name}{quote}"))));
        if is_declared {
            self.found.extras.insert(name.into());
        }
    }

    fn group(&mut self, name: &str) {
        let tools = &self.manifest["tool"];
        let lists = [
            &self.manifest["dependency-groups"],
            &tools["poetry"]["group"],
            &tools["pdm"]["dev-dependencies"],
        ];
        if lists.iter().any(|list| !list[name].is_null()) {
            self.found.groups.insert(name.into());
        }
    }

    fn file(&mut self, name: &str) {
        if clean_path(&path::join(self.folder, name)).is_ok_and(|file| self.files.has(&file)) {
            self.found
                .files
                .insert(name.trim_start_matches("./").into());
        }
    }

    fn requirement(&mut self, line: &str) {
        let line = line.replace("{toxinidir}/", "");
        if let Some(file) = line.strip_prefix("-r") {
            self.file(file.trim());
        } else if !line.contains(['$', '{', ':', '*']) && !is_among(&normal_name(&line), DRIVERS) {
            self.found.add(&line);
        }
    }

    fn command(&mut self, command: &Command) {
        let is_pips = command
            .after("pip install")
            .or(command.after("pip3 install"));
        if is_pips.is_none() && !is_among(command.program(), "uv poetry pdm") {
            return;
        }
        let names_in = |options| {
            command
                .values_of(options)
                .into_iter()
                .flat_map(|list| list.split([',', ' ']))
        };
        names_in("--extra --extras -E").for_each(|name| self.extra(name));
        names_in("--group --with -G").for_each(|name| self.group(name));
        let switches = [
            "--all-extras",
            "--all-groups",
            "--all-packages",
            "--no-dev",
            "--no-default-groups",
        ];
        self.found.switches.extend(
            switches
                .into_iter()
                .filter(|switch| command.has(switch))
                .map(String::from),
        );

        let files = command.values_of("-r --requirement");
        files.iter().for_each(|file| self.file(file));
        let words = is_pips.unwrap_or_default();
        for (index, word) in words.iter().enumerate() {
            let before = index.checked_sub(1).map_or("", |before| &words[before]);
            let is_a_value = is_among(
                before,
                "-r --requirement -c --constraint --group --extra -i --index-url --extra-index-url -f --find-links --python --upgrade-strategy --only-binary --no-binary",
            );
            if !is_a_value
                && !word.starts_with('-')
                && (word.starts_with('.') || !word.contains('/'))
            {
                self.requirement(word);
            }
        }
    }

    fn tox(&mut self) {
        let settings = self.text("tox.ini");
        let table = self.manifest["tool"]["tox"]["env_run_base"].clone();
        let listed = |key: &str| {
            let mut values = ini_value(&settings, "testenv", key);
            values.extend(strings(&table[key]).map(String::from));
            values
        };
        listed("deps")
            .iter()
            .for_each(|line| self.requirement(line));
        for line in listed("extras") {
            if let Some(name) = tox::for_the_first_environment(&line, &settings) {
                self.extra(name);
            }
        }
        listed("dependency_groups")
            .iter()
            .for_each(|name| self.group(name));
    }

    /// Hatch has no lock file, so its environment is these lists.
    fn hatch(&mut self) {
        let own_file = documents::toml(&self.text("hatch.toml")).unwrap_or_default();
        let holders = [&self.manifest["tool"]["hatch"]["envs"], &own_file["envs"]];
        let environments = holders.into_iter().flat_map(fields);
        let for_tests =
            environments.filter(|(name, _)| is_among(name, "default test tests hatch-test"));
        for environment in Vec::from_iter(for_tests.map(|(_, environment)| environment.clone())) {
            let lists = ["dependencies", "extra-dependencies"].map(|key| &environment[key]);
            lists
                .into_iter()
                .flat_map(strings)
                .for_each(|line| self.requirement(line));
            strings(&environment["features"]).for_each(|name| self.extra(name));
            items(&environment["dependency-groups"])
                .flat_map(strings)
                .for_each(|name| self.group(name));
        }
    }
}
