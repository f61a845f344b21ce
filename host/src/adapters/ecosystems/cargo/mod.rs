//! `cargo fetch`, into a `CARGO_HOME` of its own.

pub(crate) mod locked;
mod manifests;
mod tables;

use super::credentials::without_credentials;
use super::grant::{NAME_THE_REPOSITORY, Withheld};
use super::operator::{installed_at, show_local};
use super::{Grant, Manifests, OperatorSetup, PACKAGES, PackageFolders, PackageManager, Toolchain};
use crate::adapters::git::Files;
use crate::adapters::jail::BUILD;
use crate::adapters::jail::{Access, Shell};
use crate::domain::change::dependency::{Origin, Package};
use crate::domain::change::path;
use crate::util::error::refusal;
use crate::util::files;
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tables::{only, tables_in};
use toml::{Table, Value};

const SETTINGS: &str = "cargo.toml";
/// What a lock file calls cargo's default registry, whichever server stands in for it.
const DEFAULT_REGISTRY: &str = "https://github.com/rust-lang/crates.io-index";
/// What cargo's settings call it.
const DEFAULT_NAME: &str = "crates-io";
const DEFAULT_SPARSE_INDEX: &str = "sparse+https://index.crates.io/";

pub(crate) struct Cargo {
    folder: String,
    toolchain: Toolchain,
    /// `[registries]` and `[source]`, with nothing but addresses.
    registries: Table,
    /// The operator's `[http]`.
    http: Table,
    /// The operator's `[registries]`, with each index and its token.
    tokens: Table,
    /// The operator's folders of packages.
    local: String,
    withheld: Withheld,
    is_vendored: bool,
    /// The operator's `CARGO_HOME`.
    home: PathBuf,
}

impl Cargo {
    pub(crate) fn new(
        folder: &str,
        target: Files,
        operator: &OperatorSetup,
        grant: Grant,
    ) -> Result<Self> {
        let version = operator.ask("rustc", &["-vV"])?;
        // Not rustup's proxies, which obey a repository's rust-toolchain.toml.
        let access = installed_at(Path::new(
            operator.ask("rustc", &["--print", "sysroot"])?.trim(),
        ));
        let home = operator
            .variable("CARGO_HOME")
            .map_or(PathBuf::from(".cargo"), PathBuf::from);
        let read = |names: [&str; 2]| {
            names.map(|name| {
                operator
                    .read(home.join(name))
                    .parse::<Table>()
                    .unwrap_or_default()
            })
        };
        let mut own = merged(
            read(["config", "config.toml"])
                .into_iter()
                .chain(read(["credentials", "credentials.toml"])),
        );
        own = merged([own, from_variables(operator)]);
        let for_default = only_for_default_registry(&own);
        let withheld = Withheld::new(
            grant,
            DEFAULT_REGISTRY,
            &addresses_in(&for_default),
            &addresses_in(&own),
        );
        if grant < Grant::PrivateRegistries {
            own = for_default;
        }

        let mut folders: Vec<_> = [folder]
            .into_iter()
            .chain(path::folders_above(folder))
            .collect();
        folders.reverse();
        let texts = folders.iter().flat_map(|folder| {
            [".cargo/config", ".cargo/config.toml"].map(|name| target.settings(folder, name))
        });
        let mut branch = merged(texts.flatten().filter_map(|text| text.parse().ok()));
        retain_sources(&mut branch, |_, entry| {
            !address_of(entry).is_some_and(|address| withheld.holds(address))
        });
        let is_vendored =
            tables_in(&branch, "source").any(|(_, source)| source.contains_key("directory"));

        let section = |table: &Table, name: &str, keys: &[&str]| {
            let kept = tables_in(table, name)
                .map(|(name, entry)| (name.clone(), Value::Table(only(entry, keys))));
            Table::from_iter([(name.to_owned(), Value::Table(kept.collect()))])
        };
        // The operator's come last, so that a branch cannot give one of their names, and its token, to another address.
        let registries = merged([
            section(&branch, "registries", &["index"]),
            section(&branch, "source", &["replace-with", "registry"]),
            section(&own, "registries", &["index"]),
            section(
                &own,
                "source",
                &["replace-with", "registry", "local-registry", "directory"],
            ),
        ]);
        let mut tokens = section(&own, "registries", &["index", "token"]);
        if let Some(Value::Table(named)) = tokens.get_mut("registries") {
            named.retain(|_, registry| registry.get("index").is_some());
        }
        let http = own
            .get("http")
            .and_then(Value::as_table)
            .map(|http| only(http, &["proxy", "cainfo", "timeout", "multiplexing"]));
        let folders = tables_in(&own, "source").flat_map(|(_, source)| {
            ["local-registry", "directory"].map(|key| source.get(key)?.as_str())
        });
        let local = folders.flatten().collect::<Vec<_>>().join("\n");
        let toolchain = Toolchain { version, access };
        Ok(Self {
            folder: folder.into(),
            toolchain,
            registries,
            http: http.unwrap_or_default(),
            tokens,
            local,
            withheld,
            is_vendored,
            home: operator.home.join(home),
        })
    }

    /// The name that the settings give to the crate's registry. No other registry is asked for it.
    fn registry_of(&self, package: &Package) -> Result<&str> {
        let Origin::Registry(index) = &package.origin else {
            return Ok(DEFAULT_NAME);
        };
        if [DEFAULT_REGISTRY, DEFAULT_SPARSE_INDEX].contains(&index.as_str()) {
            return Ok(DEFAULT_NAME);
        }
        let is_it = |address: &str| {
            without_credentials(address).trim_end_matches('/') == index.trim_end_matches('/')
        };
        let mut registries = tables_in(&self.registries, "registries");
        match registries.find(|(_, registry)| {
            registry
                .get("index")
                .and_then(Value::as_str)
                .is_some_and(is_it)
        }) {
            Some((name, _)) => Ok(name),
            None => Err(refusal(
                format!("its registry {index:?} is not among those that cargo may use here"),
                NAME_THE_REPOSITORY,
            )),
        }
    }

    fn run_cargo(&self, arguments: &[&str], shell: &mut Shell) -> Result<()> {
        let access = &mut shell.jail.access;
        access.set("CARGO_HOME", format!("{PACKAGES}/cargo"));
        access.set("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback");
        show_local(&self.local, access);
        show_local(
            self.http
                .get("cainfo")
                .and_then(Value::as_str)
                .unwrap_or_default(),
            access,
        );
        let settings = format!("--config=/tmp/{SETTINGS}");
        shell
            .run(&[&["cargo", &settings], arguments].concat())?
            .check(&format!("cargo {}", arguments[0]))
            .map(drop)
    }
}

impl PackageManager for Cargo {
    fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    fn manifests(&self, files: Files) -> Result<Manifests> {
        if self.is_vendored {
            return Ok(Manifests::default());
        }
        let manifests = manifests::read(files, &self.folder)?;
        manifests
            .sources
            .iter()
            .try_for_each(|source| self.withheld.check(source))?;
        Ok(manifests)
    }

    fn registries(&self) -> BTreeSet<String> {
        let indexes = tables_in(&self.registries, "registries")
            .filter_map(|(_, registry)| registry.get("index")?.as_str());
        indexes.chain([DEFAULT_REGISTRY]).map(Into::into).collect()
    }

    fn settings(&self, with_credentials: bool) -> Vec<(&'static str, String)> {
        let plain = without_credentials(&self.registries.to_string())
            .parse()
            .unwrap_or_default();
        let registries = if with_credentials {
            self.registries.clone()
        } else {
            plain
        };
        let mut settings = merged([
            registries,
            Table::from_iter([("http".into(), self.http.clone().into())]),
        ]);
        if with_credentials {
            let provider = toml::toml! { [registry] global-credential-providers = ["cargo:token"] };
            settings = merged([settings, self.tokens.clone(), provider]);
        }
        vec![(SETTINGS, settings.to_string())]
    }

    fn download(&self, _: &Manifests, packages: &Path, shell: &mut Shell) -> Result<()> {
        // The build must know the registries by the same addresses.
        files::write(
            &packages.join("cargo/config.toml"),
            without_credentials(&self.registries.to_string()),
        )?;
        shell.jail.access.folder = self.folder.clone();
        self.withheld.explain(self.run_cargo(&["fetch"], shell))
    }

    fn download_one(&self, package: &Package, shell: &mut Shell) -> Result<()> {
        let registry = self.registry_of(package)?;
        shell.jail.access.set("CARGO_NET_RETRY", "0");
        // It is the one command that takes a crate and none of its dependencies.
        self.run_cargo(
            &["info", &format!("--registry={registry}"), &package.label()],
            shell,
        )
    }

    fn copies_of(&self, package: &Package) -> Vec<PathBuf> {
        let name = format!("{}-{}.crate", package.name, package.version);
        files::entries(&self.home.join("registry/cache"))
            .iter()
            .map(|registry| registry.join(&name))
            .collect()
    }

    fn offline(
        &self,
        manifests: &Manifests,
        _: PackageFolders,
        _: bool,
        access: &mut Access,
    ) -> Result<()> {
        if !manifests.files.is_empty() {
            access.set("CARGO_HOME", format!("{PACKAGES}/cargo"));
        }
        show_local(&self.local, access);
        access.set("CARGO_NET_OFFLINE", "true");
        access.set("CARGO_TARGET_DIR", format!("{BUILD}/target"));
        // Where `CI` is set, cargo would compile each changed crate from its start.
        access.set("CARGO_INCREMENTAL", "1");
        // Each run copies the build, and debug information is most of it.
        access.set("CARGO_PROFILE_DEV_DEBUG", "0");
        access.set("CARGO_PROFILE_TEST_DEBUG", "0");
        Ok(())
    }

    fn lock_file(&self) -> Option<String> {
        Some(path::join(&self.folder, "Cargo.lock"))
    }
}

/// The settings without any registry or source but the default one, and those that stand in for it.
fn only_for_default_registry(settings: &Table) -> Table {
    let mut names = vec![DEFAULT_NAME];
    let replacement = |name: &str| {
        settings
            .get("source")?
            .get(name)?
            .get("replace-with")?
            .as_str()
    };
    while let Some(next) = names
        .last()
        .and_then(|name| replacement(name))
        .filter(|next| !names.contains(next))
    {
        names.push(next);
    }
    let mut kept = settings.clone();
    retain_sources(&mut kept, |name, _| names.contains(&name));
    kept
}

/// Keeps some entries of `[registries]` and `[source]`.
fn retain_sources(settings: &mut Table, is_kept: impl Fn(&str, &Value) -> bool) {
    for section in ["registries", "source"] {
        if let Some(Value::Table(entries)) = settings.get_mut(section) {
            entries.retain(|name, entry| is_kept(name, entry));
        }
    }
}

fn addresses_in(settings: &Table) -> Vec<&str> {
    let sections = ["registries", "source"]
        .into_iter()
        .filter_map(|section| settings.get(section)?.as_table());
    sections
        .flat_map(Table::values)
        .filter_map(address_of)
        .collect()
}

/// The address of an entry of `[registries]` or `[source]`.
fn address_of(entry: &Value) -> Option<&str> {
    entry.get("index").or(entry.get("registry"))?.as_str()
}

/// `CARGO_REGISTRIES_NAME_INDEX` and `CARGO_REGISTRIES_NAME_TOKEN`.
fn from_variables(operator: &OperatorSetup) -> Table {
    let setting = |(variable, value): (&String, &String)| {
        let (name, key) = variable
            .strip_prefix("CARGO_REGISTRIES_")?
            .rsplit_once('_')?;
        let registry = Table::from_iter([(key.to_lowercase(), value.as_str().into())]);
        let named = Table::from_iter([(name.to_lowercase().replace('_', "-"), registry.into())]);
        Some(Table::from_iter([("registries".into(), named.into())]))
    };
    merged(operator.variables.iter().filter_map(setting))
}

/// A later one wins, key by key.
fn merged(tables: impl IntoIterator<Item = Table>) -> Table {
    let mut all = Table::new();
    for (key, value) in tables.into_iter().flatten() {
        let value = match (all.remove(&key), value) {
            (Some(Value::Table(earlier)), Value::Table(later)) => merged([earlier, later]).into(),
            (_, value) => value,
        };
        all.insert(key, value);
    }
    all
}
