//! The operator's settings for pip and uv, as far as a download is granted them.

use super::names::{PYPI, plain};
use crate::adapters::ecosystems::grant::{Withheld, default_among};
use crate::adapters::ecosystems::operator::show_local;
use crate::adapters::ecosystems::{Grant, OperatorSetup, without_credentials};
use crate::adapters::jail::Access;
use anyhow::Result;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

#[rustfmt::skip]
const PIP_KEYS: [&str; 8] = ["index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert", "proxy", "default-timeout"];

#[derive(Default)]
pub(crate) struct PipSettings {
    /// PyPI, or its mirror.
    pub default: String,
    /// pip's other indexes, which are asked together with the default.
    pub extra: Vec<String>,
    /// uv's other indexes, which are asked before it.
    pub first: Vec<String>,
    pub(super) withheld: Withheld,
    /// Each granted index, with its credentials.
    addresses: Vec<String>,
    /// pip's settings that name no index.
    options: BTreeMap<String, String>,
}

/// The indexes in the operator's settings for uv.
#[derive(Default)]
struct UvIndexes {
    default: Option<String>,
    first: Vec<String>,
    explicit: Vec<String>,
}

impl PipSettings {
    pub(crate) fn read(operator: &OperatorSetup, grant: Grant) -> Result<Self> {
        let mut options = pip_options(operator)?;
        let uv = uv_indexes(operator);
        let main = options
            .remove("index-url")
            .or(uv.default.clone())
            .unwrap_or(PYPI.into());
        let extra = options.remove("extra-index-url").unwrap_or_default();
        let of_pip: Vec<_> = [main.as_str()]
            .into_iter()
            .chain(extra.split_whitespace())
            .collect();
        let default = default_among(&of_pip, PYPI, &main);

        let of_uv = uv
            .first
            .iter()
            .chain(&uv.explicit)
            .chain(&uv.default)
            .map(String::as_str);
        let all: Vec<_> = of_pip.iter().copied().chain(of_uv).collect();
        // Where pip's own index is private, uv's default may be that very one.
        let mirror_for_uv = uv
            .default
            .as_deref()
            .filter(|address| !of_pip.contains(address));
        let mirrors: Vec<_> = [default].into_iter().chain(mirror_for_uv).collect();
        let find_links = options
            .get("find-links")
            .into_iter()
            .flat_map(|places| places.split_whitespace());
        let withheld = Withheld::new(
            grant,
            PYPI,
            &mirrors,
            &all.iter().copied().chain(find_links).collect::<Vec<_>>(),
        );

        if grant < Grant::LocalCopies {
            options.remove("find-links");
        }
        let mut settings = Self {
            default: plain(default),
            addresses: vec![default.into()],
            withheld,
            options,
            ..Self::default()
        };
        if grant >= Grant::PrivateRegistries && settings.uses_indexes() {
            settings.extra = of_pip
                .iter()
                .filter(|address| **address != default)
                .map(|address| plain(address))
                .collect();
            settings.first = uv.first.iter().map(|address| plain(address)).collect();
            settings.addresses = all.into_iter().map(Into::into).collect();
        }
        Ok(settings)
    }

    pub(crate) fn uses_indexes(&self) -> bool {
        let is_on =
            |value: &String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        !self.options.get("no-index").is_some_and(is_on)
    }

    pub(crate) fn registries(&self) -> impl Iterator<Item = String> {
        self.addresses.iter().map(|address| plain(address))
    }

    /// Shows the certificates and the folders that the settings name.
    pub(crate) fn show_files(&self, access: &mut Access) {
        self.addresses
            .iter()
            .chain(self.options.values())
            .for_each(|value| show_local(value, access));
    }

    /// A pip.conf. The routes say which index is asked; pip takes only each one's credentials from here.
    pub(crate) fn pip_conf(&self, of_branch: &BTreeSet<String>, with_credentials: bool) -> String {
        let indexes: Vec<_> = self
            .addresses
            .iter()
            .chain(of_branch)
            .map(String::as_str)
            .collect();
        let mut options = self.options.clone();
        options.insert("index-url".into(), self.default.clone());
        options.insert("extra-index-url".into(), indexes.join(" "));
        if with_credentials
            && let Some(own) = self.addresses.iter().find(|own| plain(own) == self.default)
        {
            options.insert("index-url".into(), own.clone());
        }
        let line = |(key, value): (&String, &String)| {
            let value = if with_credentials || key == "proxy" {
                value.clone()
            } else {
                without_credentials(value)
            };
            format!("{key} = {value}\n")
        };
        format!("[global]\n{}", options.iter().map(line).collect::<String>())
    }
}

fn pip_options(operator: &OperatorSetup) -> Result<BTreeMap<String, String>> {
    let listed = operator.ask("python3", &["-m", "pip", "config", "list"])?;
    let mut options = BTreeMap::new();
    for section in ["global", "install", "download", ":env:"] {
        for line in listed.lines() {
            let setting = line
                .strip_prefix(section)
                .and_then(|rest| rest.strip_prefix('.')?.split_once('='));
            if let Some((key, value)) = setting.filter(|(key, _)| PIP_KEYS.contains(key)) {
                options.insert(
                    key.to_owned(),
                    value
                        .trim_matches(['\'', '"'])
                        .replace("\\n", " ")
                        .trim()
                        .to_owned(),
                );
            }
        }
    }
    Ok(options)
}

fn uv_indexes(operator: &OperatorSetup) -> UvIndexes {
    let folder = operator.variable("XDG_CONFIG_HOME").unwrap_or(".config");
    let file: Value =
        toml::from_str(&operator.read(format!("{folder}/uv/uv.toml"))).unwrap_or_default();
    let variable = operator
        .variable("UV_DEFAULT_INDEX")
        .or(operator.variable("UV_INDEX_URL"));
    let mut found = UvIndexes {
        default: variable.map(without_name),
        ..UvIndexes::default()
    };
    for variable in ["UV_INDEX", "UV_EXTRA_INDEX_URL"] {
        found.first.extend(
            operator
                .variable(variable)
                .unwrap_or_default()
                .split_whitespace()
                .map(without_name),
        );
    }
    for index in file["index"].as_array().into_iter().flatten() {
        let Some(url) = index["url"].as_str() else {
            continue;
        };
        if index["default"] == true {
            found.default.get_or_insert(url.into());
        } else if index["explicit"] == true {
            found.explicit.push(url.into());
        } else {
            found.first.push(url.into());
        }
    }
    let extra = file["extra-index-url"].as_array().into_iter().flatten();
    found
        .first
        .extend(extra.filter_map(Value::as_str).map(Into::into));
    found.default = found.default.or(file["index-url"].as_str().map(Into::into));
    found
}

/// In a variable, uv takes `NAME=URL` too.
fn without_name(index: &str) -> String {
    index
        .split_once('=')
        .filter(|(name, _)| !name.contains(':'))
        .map_or(index, |(_, url)| url)
        .into()
}
