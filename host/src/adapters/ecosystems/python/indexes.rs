//! The indexes that a Python project names, and which of them may be asked for which package.

use super::names::{PYPI, normal_name, plain};
use super::settings::PipSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// A project's indexes, by their part in the search for a package.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Indexes {
    /// Asked one by one before the default. The first that has a name is the only one for it.
    first: Vec<String>,
    /// They take PyPI's place.
    default: BTreeSet<String>,
    /// Asked together with the default, as pip's `--extra-index-url` is.
    extra: BTreeSet<String>,
    /// Asked for what the default lacks.
    supplemental: BTreeSet<String>,
    /// The packages that only their own indexes are asked for, by name.
    bound: BTreeMap<String, BTreeSet<String>>,
    /// Each address as it was written, whether or not a package uses it.
    #[serde(skip)]
    pub declared: BTreeSet<String>,
}

/// What download.py reads.
#[derive(Debug, Serialize)]
pub(crate) struct Routes {
    bound: BTreeMap<String, Vec<String>>,
    /// For any other package. The first group that has its name serves it.
    groups: Vec<Vec<String>>,
}

impl Indexes {
    /// For one package, whose lock file names its index.
    pub(crate) fn only(address: &str) -> Self {
        Self {
            default: [plain(address)].into(),
            ..Self::default()
        }
    }

    /// Takes in what a pyproject.toml says, in the words of uv, Poetry and PDM.
    pub(crate) fn read_manifest(&mut self, manifest: &Value) {
        self.read_uv(&manifest["tool"]["uv"]);
        self.read_poetry(&manifest["tool"]["poetry"]);
        for source in items(&manifest["tool"]["pdm"]["source"]) {
            let Some(address) = source["url"].as_str().map(|url| self.declare(url)) else {
                continue;
            };
            if source["name"] == "pypi" {
                self.default.insert(address);
            } else {
                self.add_first(address);
            }
        }
    }

    /// `settings` is a uv.toml, or `[tool.uv]`.
    pub(crate) fn read_uv(&mut self, settings: &Value) {
        let mut by_name = BTreeMap::new();
        for index in items(&settings["index"]) {
            let Some(address) = index["url"].as_str().map(|url| self.declare(url)) else {
                continue;
            };
            by_name.insert(index["name"].as_str(), address.clone());
            if index["default"] == true {
                self.default.insert(address);
            } else if index["explicit"] != true {
                self.add_first(address);
            }
        }
        for url in items(&settings["extra-index-url"]).filter_map(Value::as_str) {
            let address = self.declare(url);
            self.add_first(address);
        }
        if let Some(url) = settings["index-url"].as_str() {
            self.add_default(url);
        }
        self.bind_all(&settings["sources"], "index", &by_name);
    }

    fn read_poetry(&mut self, poetry: &Value) {
        let mut by_name = BTreeMap::from([
            (Some("pypi"), PYPI.to_owned()),
            (Some("PyPI"), PYPI.to_owned()),
        ]);
        for source in items(&poetry["source"]) {
            // Only PyPI goes without an address.
            let address = self.declare(source["url"].as_str().unwrap_or(PYPI));
            by_name.insert(source["name"].as_str(), address.clone());
            let unstated = if source["secondary"] == true {
                "secondary"
            } else {
                "primary"
            };
            match source["priority"].as_str().unwrap_or(unstated) {
                "explicit" => {}
                "supplemental" | "secondary" => _ = self.supplemental.insert(address),
                _ => _ = self.default.insert(address),
            }
        }
        let groups = poetry["group"]
            .as_object()
            .into_iter()
            .flat_map(|groups| groups.values());
        for holder in groups.chain([poetry]) {
            self.bind_all(&holder["dependencies"], "source", &by_name);
            self.bind_all(&holder["dev-dependencies"], "source", &by_name);
        }
    }

    /// Takes in a line of a requirements file. Says whether the line names an index.
    pub(crate) fn read_option(&mut self, line: &str) -> bool {
        let value_of = |option| {
            line.strip_prefix(option)?
                .trim_start_matches([' ', '='])
                .split_whitespace()
                .next()
        };
        if let Some(url) = value_of("--index-url").or(value_of("-i")) {
            self.add_default(url);
        } else if let Some(url) = value_of("--extra-index-url") {
            let address = self.declare(url);
            self.extra.insert(address);
        } else {
            return false;
        }
        true
    }

    /// Takes in where a lock file has its packages from. A manifest's word on a package comes first.
    pub(crate) fn read_locked(&mut self, locked: BTreeMap<String, BTreeSet<String>>) {
        for (name, addresses) in locked {
            self.bound
                .entry(name)
                .or_insert_with(|| addresses.iter().map(|address| plain(address)).collect());
        }
    }

    /// `packages` is a table by name, in which `key` names an index. A package may have several entries, with markers.
    fn bind_all(&mut self, packages: &Value, key: &str, by_name: &BTreeMap<Option<&str>, String>) {
        for (package, given) in packages.as_object().into_iter().flatten() {
            for index in items(given)
                .chain([given])
                .filter_map(|entry| entry[key].as_str())
            {
                // Where that index is not declared, none is asked.
                self.bound
                    .entry(normal_name(package))
                    .or_default()
                    .extend(by_name.get(&Some(index)).cloned());
            }
        }
    }

    fn add_first(&mut self, address: String) {
        if !self.first.contains(&address) {
            self.first.push(address);
        }
    }

    fn add_default(&mut self, url: &str) {
        let address = self.declare(url);
        self.default.insert(address);
    }

    fn declare(&mut self, url: &str) -> String {
        if is_on_the_web(url) {
            self.declared.insert(url.trim_end_matches('/').into());
        }
        plain(url)
    }

    /// The one index that the package can come from, unless that is PyPI.
    pub(crate) fn sole_index_of(&self, name: &str) -> Option<&String> {
        let has_others =
            !self.first.is_empty() || !self.extra.is_empty() || !self.supplemental.is_empty();
        let candidates = self
            .bound
            .get(name)
            .or((!has_others).then_some(&self.default))?;
        candidates
            .first()
            .filter(|address| candidates.len() == 1 && *address != PYPI)
    }

    /// The same indexes, without what is said of other packages.
    pub(crate) fn for_package(&self, name: &str) -> Self {
        match self.bound.get(name) {
            Some(own) => Self {
                bound: [(name.into(), own.clone())].into(),
                ..Self::default()
            },
            None => Self {
                bound: BTreeMap::new(),
                ..self.clone()
            },
        }
    }

    /// Each address that may be asked, other than PyPI's.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = &String> {
        let sets = [&self.default, &self.extra, &self.supplemental]
            .into_iter()
            .chain(self.bound.values());
        self.first
            .iter()
            .chain(sets.flatten())
            .filter(|address| *address != PYPI)
    }

    /// Adds the operator's indexes, and puts the operator's default in PyPI's place.
    pub(crate) fn routes(&self, operator: &PipSettings) -> Routes {
        let resolve = |addresses: &mut dyn Iterator<Item = &String>| -> Vec<String> {
            let usable =
                addresses.filter(|address| is_on_the_web(address) && operator.uses_indexes());
            usable
                .map(|address| {
                    if address == PYPI {
                        &operator.default
                    } else {
                        address
                    }
                    .clone()
                })
                .collect()
        };
        let pypi = BTreeSet::from([PYPI.to_owned()]);
        let default = if self.default.is_empty() {
            &pypi
        } else {
            &self.default
        };
        let mut main = resolve(&mut default.iter().chain(&self.extra));
        main.extend(operator.extra.iter().cloned());

        let first = resolve(&mut self.first.iter())
            .into_iter()
            .chain(operator.first.iter().cloned());
        let mut groups: Vec<_> = first.map(|address| vec![address]).chain([main]).collect();
        if !self.supplemental.is_empty() {
            groups.push(resolve(&mut self.supplemental.iter()));
        }
        let bound = self
            .bound
            .iter()
            .map(|(name, own)| (name.clone(), resolve(&mut own.iter())));
        Routes {
            bound: bound.collect(),
            groups,
        }
    }
}

/// A repository may name no folder of this machine.
fn is_on_the_web(url: &str) -> bool {
    url.starts_with("http") && !url.contains(char::is_whitespace)
}

/// The items of what may be a list.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn routes_of(manifest: &str) -> Value {
        let mut indexes = Indexes::default();
        indexes.read_manifest(&toml::from_str(manifest).unwrap());
        let mut operator = PipSettings::default();
        operator.default = "mirror".into();
        json!(indexes.routes(&operator))
    }

    #[test]
    fn each_of_uvs_indexes_has_its_place() {
        let with = |more: &str| {
            routes_of(&format!(
                "[tool.uv]\nindex = [{{ name = 'own', url = 'http://own/'{more}"
            ))
        };
        assert_eq!(with("}]")["groups"], json!([["http://own"], ["mirror"]]));
        assert_eq!(
            with(", default = true }]")["groups"],
            json!([["http://own"]])
        );
        assert_eq!(
            with(
                ", explicit = true }]\nsources = { My_Lib = [{ index = 'own' }], b = { index = 'unknown' } }"
            ),
            json!({"bound": {"b": [], "my-lib": ["http://own"]}, "groups": [["mirror"]]})
        );
    }

    #[test]
    fn each_of_poetrys_sources_has_its_place() {
        let with = |more: &str| {
            routes_of(&format!(
                "[tool.poetry]\nsource = [{{ name = 'own', url = 'http://own'{more}"
            ))
        };
        for replacing in ["}]", ", priority = 'default' }]", ", default = true }]"] {
            assert_eq!(
                with(replacing)["groups"],
                json!([["http://own"]]),
                "{replacing}"
            );
        }
        assert_eq!(
            with("}, { name = 'PyPI' }]")["groups"],
            json!([["http://own", "mirror"]])
        );
        assert_eq!(
            with(", priority = 'supplemental' }]")["groups"],
            json!([["mirror"], ["http://own"]])
        );
        assert_eq!(
            with(", priority = 'explicit' }]\ngroup.test.dependencies.a = { source = 'own' }"),
            json!({"bound": {"a": ["http://own"]}, "groups": [["mirror"]]})
        );
    }

    #[test]
    fn a_repository_names_no_folder_as_its_index() {
        assert_eq!(
            routes_of("tool.uv.index-url = 'file:///usr/wheels'")["groups"],
            json!([[]])
        );
    }
}
