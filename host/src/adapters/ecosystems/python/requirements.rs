//! What a Python project and its tests need, read from its files as text. `setup.py` is never run for it.

use super::indexes::Indexes;
use super::names::normal_name;
use crate::adapters::git::Files;
use crate::domain::change::path::{self, clean_path};
use anyhow::{Context, Result};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::LazyLock;

const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "unittest"];
const DEV_GROUPS: [&str; 3] = ["dev", "develop", "development"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Requirements {
    pub packages: BTreeSet<String>,
    pub for_builds: BTreeSet<String>,
    /// The folders of the repository's own packages.
    pub projects: BTreeSet<String>,
    pub indexes: Indexes,
    /// Of git and URL requirements, which are left out.
    #[serde(skip)]
    pub addresses: BTreeSet<String>,
}

struct Reader<'a> {
    files: Files<'a>,
    found: Requirements,
    /// The files, groups and extras that were read, since they can name each other.
    seen: BTreeSet<String>,
}

/// One project's folder, and its pyproject.toml as JSON, which is easier to look into.
struct Manifest {
    folder: String,
    toml: Value,
}

/// The name under which the project in this folder is published.
pub(crate) fn name_of(files: Files, folder: &str) -> Option<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\bname\s*=\s*['"]?([A-Za-z0-9][\w.-]*)"#).expect("the pattern is valid")
    });
    let text = files.settings(folder, "pyproject.toml").unwrap_or_default();
    let toml: Value = toml::from_str(&text).unwrap_or_default();
    let declared = toml["project"]["name"]
        .as_str()
        .or(toml["tool"]["poetry"]["name"].as_str());
    let mut texts = Vec::from_iter(declared.map(|name| format!("name={name}")));
    texts.extend(
        ["setup.cfg", "setup.py"]
            .iter()
            .filter_map(|file| files.settings(folder, file)),
    );
    texts
        .iter()
        .find_map(|text| Some(NAME.captures(text)?[1].to_owned()))
}

pub(crate) fn read(files: Files, folder: &str) -> Result<Requirements> {
    let mut reader = Reader {
        files,
        found: Requirements::default(),
        seen: BTreeSet::new(),
    };
    let manifest = reader.manifest(folder)?;
    reader.project(&manifest)?;
    reader.indexes(&manifest);
    let has_test_group = reader.groups(&manifest, &TEST_GROUPS)?;
    if !has_test_group {
        reader.groups(&manifest, &DEV_GROUPS)?;
        reader.add_all(&manifest, &manifest.toml["tool"]["uv"]["dev-dependencies"])?;
        reader.poetry(
            &manifest,
            &manifest.toml["tool"]["poetry"]["dev-dependencies"],
        )?;
    }
    // In a workspace, the root often lists the tools for all.
    if let Some(root) = reader.workspace_root(folder)? {
        reader.indexes(&root);
        if !reader.groups(&root, &TEST_GROUPS)? {
            reader.groups(&root, &DEV_GROUPS)?;
        }
    }
    reader.file(&manifest, &path::join(folder, "requirements.txt"))?;
    for line in ini_value(
        &files.settings(folder, "tox.ini").unwrap_or_default(),
        "testenv",
        "deps",
    ) {
        reader.line(&manifest, folder, &line.replace("{toxinidir}/", ""))?;
    }
    reader.found.packages.insert("pytest".into());
    Ok(reader.found)
}

/// A name, with extras, versions and a marker at most. It can be no option, path or address.
pub(crate) fn is_plain(requirement: &str) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)^[A-Za-z0-9][\w.-]* *(\[[\w ,.-]*\])? *([(<>=!~][\w .*+!<>=~,()-]*)?(;[\w .*,'"<>=!~()-]*)?$"#).expect("the pattern is valid")
    });
    PLAIN.is_match(requirement) && !requirement.contains(" -")
}

impl Reader<'_> {
    fn manifest(&self, folder: &str) -> Result<Manifest> {
        let text = self
            .files
            .settings(folder, "pyproject.toml")
            .unwrap_or_default();
        let table: toml::Table = text
            .parse()
            .with_context(|| format!("{} cannot be read", path::join(folder, "pyproject.toml")))?;
        Ok(Manifest {
            folder: folder.into(),
            toml: serde_json::to_value(table)?,
        })
    }

    fn workspace_root(&self, folder: &str) -> Result<Option<Manifest>> {
        for above in path::folders_above(folder) {
            let manifest = self.manifest(above)?;
            if manifest.toml["tool"]["uv"]["workspace"].is_object() {
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }

    /// What the project itself needs, to be built and to run.
    fn project(&mut self, manifest: &Manifest) -> Result<()> {
        let Manifest { folder, toml } = manifest;
        let has = |name| self.files.has(&path::join(folder, name));
        let is_package = has("setup.py")
            || toml["project"].is_object()
            || toml["build-system"].is_object()
            || toml["tool"]["poetry"].is_object();
        if !is_package || !self.found.projects.insert(folder.clone()) {
            return Ok(());
        }
        let declared: Vec<_> = strings(&toml["build-system"]["requires"])
            .filter(|line| is_plain(line))
            .collect();
        // Backends ask for the second of each pair only once they run.
        let more: &[&str] = if declared.iter().any(|line| line.starts_with("hatch")) {
            &["editables"]
        } else {
            &["setuptools", "wheel"]
        };
        self.found
            .for_builds
            .extend(declared.iter().chain(more).map(|line| line.to_string()));

        self.add_all(manifest, &toml["project"]["dependencies"])?;
        self.poetry(manifest, &toml["tool"]["poetry"]["dependencies"])?;
        for file in strings(&toml["tool"]["setuptools"]["dynamic"]["dependencies"]["file"]) {
            self.file(manifest, &path::join(folder, file))?;
        }
        let setup_cfg = self.files.settings(folder, "setup.cfg").unwrap_or_default();
        let setup_py = self.files.settings(folder, "setup.py").unwrap_or_default();
        for line in ini_value(&setup_cfg, "options", "install_requires")
            .into_iter()
            .chain(python_list(
                &setup_py,
                "install_requires|requires|requirements|dependencies",
            ))
        {
            self.add(manifest, &line)?;
        }
        self.found.for_builds.extend(
            python_list(&setup_py, "setup_requires")
                .into_iter()
                .filter(|line| is_plain(line)),
        );
        self.indexes(manifest);
        Ok(())
    }

    fn indexes(&mut self, manifest: &Manifest) {
        let uv = self
            .files
            .settings(&manifest.folder, "uv.toml")
            .unwrap_or_default();
        self.found
            .indexes
            .read_uv(&toml::from_str(&uv).unwrap_or_default());
        self.found.indexes.read_manifest(&manifest.toml);
    }

    /// Every way to list the packages of a purpose. Says whether there was one.
    fn groups(&mut self, manifest: &Manifest, names: &[&str]) -> Result<bool> {
        let Manifest { folder, toml } = manifest;
        let mut has_one = false;
        for name in names {
            has_one |= self.extra(manifest, name)? | self.group(manifest, name)?;
            let in_poetry = &toml["tool"]["poetry"]["group"][name]["dependencies"];
            has_one |= in_poetry.is_object();
            self.poetry(manifest, in_poetry)?;
            let spellings = [
                "requirements-N.txt",
                "requirements_N.txt",
                "N-requirements.txt",
                "N_requirements.txt",
                "requirements/N.txt",
                "N/requirements.txt",
            ];
            for file in spellings.map(|spelling| path::join(folder, &spelling.replace('N', name))) {
                has_one |= self.files.has(&file);
                self.file(manifest, &file)?;
            }
        }
        Ok(has_one)
    }

    fn extra(&mut self, manifest: &Manifest, name: &str) -> Result<bool> {
        let folder = &manifest.folder;
        let mut lines: Vec<String> =
            strings(&manifest.toml["project"]["optional-dependencies"][name])
                .map(Into::into)
                .collect();
        lines.extend(ini_value(
            &self.files.settings(folder, "setup.cfg").unwrap_or_default(),
            "options.extras_require",
            name,
        ));
        let key = format!(
            "{0}|{0}_require|{0}_requires|{0}_requirements",
            regex::escape(name)
        );
        lines.extend(python_list(
            &self.files.settings(folder, "setup.py").unwrap_or_default(),
            &key,
        ));
        if self.seen.insert(format!("{folder}[{name}]")) {
            lines.iter().try_for_each(|line| self.add(manifest, line))?;
        }
        Ok(!lines.is_empty())
    }

    fn group(&mut self, manifest: &Manifest, name: &str) -> Result<bool> {
        let group = &manifest.toml["dependency-groups"][name];
        if self.is_new(format!("{} {name}", manifest.folder))? {
            self.add_all(manifest, group)?;
            for included in group
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|entry| entry["include-group"].as_str())
            {
                self.group(manifest, included)?;
            }
        }
        Ok(group.is_array())
    }

    /// The limit bounds how deep they can nest.
    fn is_new(&mut self, key: String) -> Result<bool> {
        anyhow::ensure!(
            self.seen.len() + self.found.projects.len() < 200,
            "its requirements are over the limit of 200 files, groups and extras"
        );
        Ok(self.seen.insert(key))
    }

    /// Poetry's table of names and versions. Its lock file, where there is one, gives the exact version.
    fn poetry(&mut self, manifest: &Manifest, dependencies: &Value) -> Result<()> {
        for (name, given) in dependencies
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "python")
        {
            if let Some(address) = given["git"].as_str().or(given["url"].as_str()) {
                self.found.addresses.insert(address.into());
            } else if let Some(relative) = given["path"].as_str() {
                self.local(&manifest.folder, relative)?;
            } else {
                let extras = strings(&given["extras"]).collect::<Vec<_>>().join(",");
                let version =
                    poetry_version(given.as_str().or(given["version"].as_str()).unwrap_or("*"));
                let marker = given["markers"]
                    .as_str()
                    .map(|marker| format!("; {marker}"))
                    .unwrap_or_default();
                self.add(
                    manifest,
                    &format!("{name}[{extras}]{version}{marker}").replace("[]", ""),
                )?;
            }
        }
        Ok(())
    }

    fn file(&mut self, manifest: &Manifest, file: &str) -> Result<()> {
        let Ok(file) = clean_path(file) else {
            return Ok(());
        };
        let Some(text) = self.files.settings("", &file) else {
            return Ok(());
        };
        if self.is_new(file.clone())? {
            for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
                self.line(manifest, path::folder_of(&file), line)?;
            }
        }
        Ok(())
    }

    /// A line of a requirements file in `folder`.
    fn line(&mut self, manifest: &Manifest, folder: &str, line: &str) -> Result<()> {
        let line = line
            .split(" #")
            .next()
            .unwrap_or_default()
            .split(" --hash")
            .next()
            .unwrap_or_default()
            .trim();
        let value_of = |options: &[&str]| {
            options
                .iter()
                .find_map(|option| Some(line.strip_prefix(option)?.trim_start_matches([' ', '='])))
        };
        if line.starts_with('#') || self.found.indexes.read_option(line) {
            Ok(())
        } else if line.contains("://") {
            self.add(manifest, line)
        } else if let Some(file) = value_of(&["--requirement", "-r"]) {
            self.file(manifest, &path::join(folder, file))
        } else if let Some(local) =
            value_of(&["--editable", "-e"]).or(line.starts_with('.').then_some(line))
        {
            let (relative, extras) = local.split_once('[').unwrap_or((local, ""));
            let Some(other) = self.local(&manifest.folder, relative)? else {
                return Ok(());
            };
            self.extras(&other, extras)
        } else {
            self.add(manifest, line)
        }
    }

    fn local(&mut self, folder: &str, relative: &str) -> Result<Option<Manifest>> {
        let Ok(folder) = clean_path(&path::join(folder, relative)) else {
            return Ok(None);
        };
        let manifest = self.manifest(&folder)?;
        self.is_new(folder)?;
        self.project(&manifest)?;
        Ok(Some(manifest))
    }

    /// `list` is what follows a `[`.
    fn extras(&mut self, manifest: &Manifest, list: &str) -> Result<()> {
        for name in list
            .split(']')
            .next()
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
        {
            self.is_new(name.into())?;
            self.extra(manifest, name)?;
        }
        Ok(())
    }

    fn add_all(&mut self, manifest: &Manifest, list: &Value) -> Result<()> {
        strings(list).try_for_each(|requirement| self.add(manifest, requirement))
    }

    fn add(&mut self, manifest: &Manifest, requirement: &str) -> Result<()> {
        let (requirement, name) = (requirement.trim(), normal_name(requirement.trim()));
        let extras = requirement.split_once('[').map_or("", |(_, rest)| rest);
        let root = self.workspace_root(&manifest.folder)?;
        let sources = [manifest]
            .into_iter()
            .chain(&root)
            .filter_map(|manifest| manifest.toml["tool"]["uv"]["sources"].as_object());
        let source = sources
            .flatten()
            .find(|(key, _)| normal_name(key) == name)
            .map_or(&Value::Null, |(_, source)| source);
        let local = if source["workspace"] == true {
            self.member(&name)?
        } else {
            source["path"]
                .as_str()
                .map(|relative| path::join(&manifest.folder, relative))
        };

        if manifest.toml["project"]["name"]
            .as_str()
            .is_some_and(|own| normal_name(own) == name)
        {
            self.extras(manifest, extras)?;
        } else if let Some(folder) = local {
            if let Some(other) = self.local("", &folder)? {
                self.extras(&other, extras)?;
            }
        } else if let Some(address) = source["git"].as_str().or(source["url"].as_str()) {
            self.found.addresses.insert(address.into());
        } else if is_plain(requirement) {
            self.found.packages.insert(requirement.into());
        } else if requirement.contains("://") {
            self.found.addresses.insert(requirement.into());
        }
        Ok(())
    }

    /// The folder of the repository's package of this name.
    fn member(&self, name: &str) -> Result<Option<String>> {
        for file in self
            .files
            .under("")
            .into_iter()
            .filter(|file| path::name_of(file) == "pyproject.toml")
        {
            if let Ok(manifest) = self.manifest(path::folder_of(file))
                && manifest.toml["project"]["name"]
                    .as_str()
                    .is_some_and(|own| normal_name(own) == name)
            {
                return Ok(Some(manifest.folder));
            }
        }
        Ok(None)
    }
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain([value])
        .filter_map(Value::as_str)
}

/// Poetry's `^1.2` and `~1.2` in pip's words.
fn poetry_version(given: &str) -> String {
    let (sign, version) = given.trim().split_at(
        given
            .trim()
            .find(|sign: char| sign.is_ascii_digit())
            .unwrap_or(0),
    );
    let parts: Vec<_> = version.split('.').collect();
    let series = |length: usize| {
        format!(
            ">={version},=={}.*",
            parts[..length.min(parts.len())].join(".")
        )
    };
    match sign.trim() {
        _ if version == "*" || given.contains('|') => String::new(),
        "^" => series(parts.iter().position(|part| *part != "0").unwrap_or(1) + 1),
        "~" => series(2),
        "" => format!("=={version}"),
        _ => given.into(),
    }
}

/// The lines of a key's value in an INI file.
fn ini_value(text: &str, section: &str, key: &str) -> Vec<String> {
    let lines = text
        .lines()
        .skip_while(|line| line.trim() != format!("[{section}]"))
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let mut lines = lines.skip_while(|line| line.split('=').next().map(str::trim_end) != Some(key));
    let first = lines
        .next()
        .and_then(|line| line.split_once('='))
        .map(|(_, value)| value);
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']));
    first
        .into_iter()
        .chain(rest)
        .map(|line| line.trim().to_owned())
        .filter(|line| !line.is_empty())
        .collect()
}

/// The strings in each list that `setup.py` gives to one of these names, as in `name=[..]` or `"name": [..]`.
fn python_list(source: &str, names: &str) -> Vec<String> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""([^"\n]*)"|'([^'\n]*)'"#).expect("the pattern is valid"));
    let Ok(list) = Regex::new(&format!(
        r#"(?i)\b(?:{names})["']?\s*[=:]\s*[\[(]((?:"[^"\n]*"|'[^'\n]*'|#.*|[^\])])*)"#
    )) else {
        return vec![];
    };
    let lists = list.captures_iter(source).filter_map(|found| found.get(1));
    lists
        .flat_map(|list| STRING.captures_iter(list.as_str()))
        .map(|found| found.extract::<1>().1[0].to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_can_be_no_option_path_or_address() {
        for plain in [
            "a",
            "a-b[c,d] >=1.0, !=1.5.*",
            "a (==1+x); python_version < '3.12' and os_name != \"nt\"",
        ] {
            assert!(is_plain(plain), "{plain}");
        }
        for other in [
            "-e .",
            "./a",
            "a @ https://h/a.whl",
            "a==1 --index-url=h",
            "a; x -i h",
            "a\n-i h",
            "git+https://h/a",
        ] {
            assert!(!is_plain(other), "{other}");
        }
    }

    #[test]
    fn poetrys_ranges_become_pips() {
        let pips = ["^1.2", "^0.3.1", "~1.2.3", "1.4", "*", ">=1,<3"].map(poetry_version);
        assert_eq!(
            pips,
            [
                ">=1.2,==1.*",
                ">=0.3.1,==0.3.*",
                ">=1.2.3,==1.2.*",
                "==1.4",
                "",
                ">=1,<3"
            ]
        );
    }

    #[test]
    fn setuptools_files_are_read_as_text() {
        assert_eq!(
            python_list(
                "setup(install_requires=[\n'a[x]>1', # it's )\n\"b\"], other=['c'])",
                "install_requires"
            ),
            ["a[x]>1", "b"]
        );
        assert_eq!(
            ini_value("[a]\nk = 1\n[b]\nk =\r\n  x>=1\n\ty\nz = 2\n", "b", "k"),
            ["x>=1", "y"]
        );
    }
}
