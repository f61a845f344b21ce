//! Registries and layout, from the operator's settings and the target branch's. No setting that names a program gets through.

use super::documents::{only, yaml};
use super::sources::origin;
use crate::adapters::ecosystems::grant::{NAME_THE_REPOSITORY, Withheld};
use crate::adapters::ecosystems::{Grant, OperatorSetup, without_credentials};
use crate::adapters::git::Files;
use crate::domain::change::dependency::{Origin, Package};
use crate::util::error::refusal;
use anyhow::Result;
use regex::Regex;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A lock file names one of these for whichever registry is the default.
const PUBLIC_REGISTRIES: [&str; 2] = ["https://registry.npmjs.org", "https://registry.yarnpkg.com"];
/// Takes the place of a registry that is withheld. No client can ask it, so its packages' names go nowhere else.
const NO_REGISTRY: &str = "withheld://a-private-registry-of-yours/";
const YARN_REGISTRY: &str = "npmRegistryServer";
const NETWORK_KEYS: [&str; 5] = ["cafile", "strict-ssl", "proxy", "https-proxy", "noproxy"];
#[rustfmt::skip]
const LAYOUT_KEYS: [&str; 10] = [
    "legacy-peer-deps", "auto-install-peers", "shamefully-hoist", "public-hoist-pattern[]", "hoist-pattern[]", "link-workspace-packages",
    "prefer-workspace-packages", "resolution-mode", "dedupe-peer-dependents", "install-strategy",
];
#[rustfmt::skip]
const PNPM_LAYOUT_KEYS: [&str; 7] = [
    "autoInstallPeers", "shamefullyHoist", "publicHoistPattern", "hoistPattern", "linkWorkspacePackages", "preferWorkspacePackages", "dedupePeerDependents",
];
const YARN_KEYS: [&str; 6] = [
    YARN_REGISTRY,
    "packageExtensions",
    "compressionLevel",
    "nmHoistingLimits",
    "catalog",
    "catalogs",
];

pub(crate) struct NodeSettings {
    /// The operator's default one.
    pub own_registry: String,
    /// The folder of the operator's npm cache.
    pub cache: std::path::PathBuf,
    /// `registry`, and `@SCOPE:registry`.
    registries: BTreeMap<String, String>,
    pub(super) withheld: Withheld,
    other_lines: Vec<(String, String)>,
    /// Keys such as `//HOST/:_authToken`. Each goes only to the address that it names.
    credentials: Vec<(String, String)>,
    yarn: Map<String, Value>,
    pub pnpm_workspace: Map<String, Value>,
}

impl NodeSettings {
    pub(crate) fn read(
        target: Files,
        root: &str,
        operator: &OperatorSetup,
        grant: Grant,
    ) -> Result<Self> {
        let listed: Map<String, Value> =
            serde_json::from_str(&operator.ask("npm", &["config", "list", "--json"])?)?;
        let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
        let is_registry =
            |key: &str| key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
        let own: Vec<_> = listed
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), text(value)))
            .collect();
        let mut branch = lines_of(&target.settings(root, ".npmrc").unwrap_or_default());
        branch.retain(|(_, value)| !value.contains("${"));

        let own_yarn = yaml(&operator.read(".yarnrc.yml")).unwrap_or_default();
        let mut registries: BTreeMap<_, _> = yarn_scopes(&own_yarn).collect();
        registries.extend(own.iter().filter(|(key, _)| is_registry(key)).cloned());
        let own_registry =
            without_credentials(registries.get("registry").map_or("", String::as_str));
        let mirrors = [
            own_registry.as_str(),
            own_yarn[YARN_REGISTRY].as_str().unwrap_or_default(),
        ];
        let all: Vec<_> = registries.values().map(String::as_str).collect();
        let withheld = Withheld::new(grant, PUBLIC_REGISTRIES[0], &mirrors, &all);

        let branch_yarn =
            yaml(&target.settings(root, ".yarnrc.yml").unwrap_or_default()).unwrap_or_default();
        registries.extend(branch.iter().filter(|(key, _)| is_registry(key)).cloned());
        registries.extend(yarn_scopes(&branch_yarn));
        for address in registries
            .values_mut()
            .filter(|address| withheld.holds(address))
        {
            *address = NO_REGISTRY.into();
        }
        let mut yarn = only(&own_yarn, &[YARN_REGISTRY]);
        yarn.extend(
            only(&branch_yarn, &YARN_KEYS)
                .into_iter()
                .filter(|(_, value)| !value.to_string().contains("${")),
        );
        if let Some(Value::String(address)) = yarn.get_mut(YARN_REGISTRY)
            && withheld.holds(address)
        {
            *address = NO_REGISTRY.into();
        }

        let network = own
            .into_iter()
            .filter(|(key, value)| NETWORK_KEYS.contains(&key.as_str()) && !value.starts_with('['));
        let layout = branch
            .into_iter()
            .filter(|(key, _)| LAYOUT_KEYS.contains(&key.as_str()));
        // npm does not list these.
        let files = ["globalconfig", "userconfig"]
            .map(|key| operator.read(listed.get(key).map(text).unwrap_or_default()));
        let credentials = lines_of(&files.join("\n"))
            .into_iter()
            .filter(|(key, _)| key.starts_with("//"));
        let variable = Regex::new(r"\$\{(\w+)\??\}")?;
        let expanded = |value: &str| {
            variable
                .replace_all(value, |found: &regex::Captures| {
                    operator.variable(&found[1]).unwrap_or_default()
                })
                .into()
        };
        let workspace = yaml(
            &target
                .settings(root, "pnpm-workspace.yaml")
                .unwrap_or_default(),
        )
        .unwrap_or_default();
        Ok(Self {
            own_registry,
            cache: listed.get("cache").map(text).unwrap_or_default().into(),
            registries,
            withheld,
            other_lines: network.chain(layout).collect(),
            credentials: credentials
                .map(|(key, value)| (key, expanded(&value)))
                .collect(),
            yarn,
            pnpm_workspace: only(&workspace, &PNPM_LAYOUT_KEYS),
        })
    }

    /// Each registry's address, as a lock file gives it.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = String> {
        let urls = self
            .registries
            .values()
            .chain([&self.own_registry])
            .map(String::as_str);
        let urls = urls.chain(self.yarn.get(YARN_REGISTRY).and_then(Value::as_str));
        urls.map(|url| without_credentials(url.trim_end_matches('/')))
    }

    pub(crate) fn origins(&self) -> BTreeSet<String> {
        self.addresses()
            .filter_map(|address| origin(&address))
            .collect()
    }

    /// The options with which npm asks for a package at its own registry, and at no other.
    pub(crate) fn options_for(&self, package: &Package) -> Result<Vec<String>> {
        let key = match package.name.split_once('/') {
            Some((scope, _)) => format!("{scope}:registry"),
            None => "registry".into(),
        };
        let configured = self
            .registries
            .get(&key)
            .or(self.registries.get("registry"));
        let is_withheld = configured.is_some_and(|address| address == NO_REGISTRY);
        let registry = match &package.origin {
            Origin::Registry(address)
                if !PUBLIC_REGISTRIES.contains(&address.replace("http:", "https:").as_str()) =>
            {
                self.withheld.check(address)?;
                address
            }
            Origin::Registry(_) if is_withheld => &self.own_registry,
            _ if is_withheld => {
                return Err(refusal(
                    "it comes from a private registry of yours",
                    NAME_THE_REPOSITORY,
                ));
            }
            _ => return Ok(vec![]),
        };
        Ok(vec![format!("--{key}={registry}")])
    }

    pub(crate) fn certificates(&self) -> &str {
        self.other_lines
            .iter()
            .find(|(key, _)| key == "cafile")
            .map_or("", |(_, file)| file)
    }

    pub(crate) fn npmrc(&self, with_credentials: bool) -> String {
        let mut lines: Vec<_> = self
            .registries
            .iter()
            .map(|(key, url)| (key.clone(), without_credentials(url)))
            .collect();
        lines.extend(self.other_lines.iter().cloned());
        if self
            .registries
            .values()
            .any(|address| address == NO_REGISTRY)
        {
            // npm takes that address for a network's fault, and would wait over a minute between its tries.
            lines.extend(
                ["fetch-retry-mintimeout", "fetch-retry-maxtimeout"]
                    .map(|key| (key.into(), "1000".into())),
            );
        }
        if with_credentials {
            lines.extend(self.credentials.iter().cloned());
        }
        lines
            .iter()
            .map(|(key, value)| format!("{key}={value}\n"))
            .collect()
    }

    /// JSON, which is YAML too.
    pub(crate) fn yarnrc(&self, with_credentials: bool) -> String {
        let hosts: Vec<_> = self
            .origins()
            .iter()
            .filter_map(|origin| {
                Some(
                    origin
                        .strip_prefix("http://")?
                        .split(':')
                        .next()?
                        .to_owned(),
                )
            })
            .collect();
        let mut settings = json!({
            "nodeLinker": "node-modules", "enableScripts": false, "enableTelemetry": false, "enableImmutableInstalls": false,
            "enableHardenedMode": false, "unsafeHttpWhitelist": hosts,
        });
        for (key, url) in &self.registries {
            let url = without_credentials(url);
            match key
                .strip_prefix('@')
                .and_then(|key| key.strip_suffix(":registry"))
            {
                Some(scope) => settings["npmScopes"][scope][YARN_REGISTRY] = url.into(),
                None => settings[YARN_REGISTRY] = url.into(),
            }
        }
        if !self.certificates().is_empty() {
            settings["httpsCaFilePath"] = self.certificates().into();
        }
        for (key, value) in &self.yarn {
            settings[key] = value.clone();
        }
        if !with_credentials && let Some(Value::String(address)) = settings.get_mut(YARN_REGISTRY) {
            *address = without_credentials(address);
        }
        if with_credentials {
            for (key, token) in &self.credentials {
                if let Some(address) = key.strip_suffix("/:_authToken") {
                    settings["npmRegistries"][address] =
                        json!({"npmAuthToken": token, "npmAlwaysAuth": true});
                }
            }
        }
        settings.to_string()
    }
}

/// The registry of each scope in a .yarnrc.yml, under npm's key for it.
fn yarn_scopes(settings: &Value) -> impl Iterator<Item = (String, String)> {
    settings["npmScopes"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(scope, own)| {
            let url = own[YARN_REGISTRY]
                .as_str()
                .filter(|url| !url.contains("${"))?;
            Some((format!("@{scope}:registry"), url.into()))
        })
}

fn lines_of(npmrc: &str) -> Vec<(String, String)> {
    let settings = npmrc
        .split(['\n', '\r'])
        .filter_map(|line| line.split_once('='));
    settings
        .map(|(key, value)| (key.trim().into(), value.trim().trim_matches('"').into()))
        .collect()
}
