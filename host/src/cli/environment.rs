//! Variables: the real ones, then the few that a `.env` may give. `config::variables` declares them all.

use super::dotenv::{self, Dotenv};
use crate::adapters::jail::Tools;
use crate::config::variables::{self, Kind, Service};
use crate::domain::policy::locator;
use crate::util::error::refusal;
use crate::util::secret::Secret;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::PathBuf;
use url::Url;

pub(crate) struct Environment {
    dotenv: Dotenv,
    /// The variables that the settings take providers' secrets from.
    provider_secrets: Vec<String>,
}

/// Where a service's requests are about to go.
pub(crate) struct Destination<'a> {
    pub service: Service,
    /// The first is the service's own. GitHub's API may have others.
    pub addresses: &'a [&'a Url],
    /// Whether a real variable, a setting or a typed URL chose it, so that it is no mere default.
    pub is_chosen: bool,
    /// The variables that the secret may come from.
    pub secrets: &'a [&'a str],
}

impl Environment {
    pub(crate) fn read(tools: &Tools, provider_secrets: Vec<String>) -> Result<Self> {
        Ok(Self {
            dotenv: dotenv::read(tools)?,
            provider_secrets,
        })
    }

    /// A real variable wins. The error is for a line of `.env` that cannot be read.
    pub(crate) fn get(&self, name: &str) -> Result<Option<String>> {
        if let Some(value) = real_text(name) {
            return Ok(Some(value));
        }
        let is_a_providers = self.provider_secrets.iter().any(|secret| secret == name);
        let is_allowed =
            variables::kind_of(name).map_or(is_a_providers, Kind::may_come_from_dotenv);
        if is_allowed {
            self.dotenv.get(name)
        } else {
            Ok(None)
        }
    }

    /// The first of these that is a real variable, or else the first that `.env` gives.
    pub(crate) fn secret(&self, names: &[&str]) -> Result<Option<Secret>> {
        let real = names.iter().filter(|name| is_real(name));
        for name in real.chain(names) {
            if let Some(value) = self.get(name)? {
                return Secret::new(&value, name).map(Some);
            }
        }
        Ok(None)
    }

    /// Refuses where an address that Draftbox does not obey shows that the secret, or the code, was meant for elsewhere.
    pub(crate) fn check(&self, destination: &Destination) -> Result<()> {
        let Destination {
            service,
            addresses,
            is_chosen,
            secrets,
        } = *destination;
        let has_real_secret = secrets.iter().any(|name| is_real(name));
        let takes_secret_from_dotenv =
            !has_real_secret && secrets.iter().any(|name| self.dotenv.has(name));
        let is_there = |stated: &str| {
            addresses
                .iter()
                .any(|address| is_same_server(stated, address))
        };
        let own_variable = variables::names_of(Kind::Address(service))
            .next()
            .unwrap_or_default();
        let server = locator::authority(addresses[0]);

        for kind in [
            Kind::Address(service),
            Kind::ApiAddress(service),
            Kind::ForeignAddress(service),
        ] {
            let is_foreign = kind == Kind::ForeignAddress(service);
            for name in variables::names_of(kind) {
                let wanted = if is_foreign { own_variable } else { name };
                let is_elsewhere = self.dotenv.has(name)
                    && !self
                        .dotenv
                        .get(name)
                        .is_ok_and(|stated| stated.is_some_and(|stated| is_there(&stated)));
                if is_elsewhere && (takes_secret_from_dotenv || !is_chosen) {
                    return Err(refusal(
                        format!(
                            "{name} in .env names another server than {server}, and a .env cannot choose one"
                        ),
                        format!(
                            "set {wanted} as a real variable to the server that you mean, or take {name} out of .env"
                        ),
                    ));
                }
                if is_foreign
                    && !is_chosen
                    && real_text(name).is_some_and(|stated| !is_there(&stated))
                {
                    return Err(refusal(
                        format!(
                            "{name} names another server than {server}, and Draftbox does not obey that variable"
                        ),
                        format!("set {wanted} to the server that you mean"),
                    ));
                }
            }
        }
        Ok(())
    }

    /// The variable in `.env` that names this server for the service, if one does.
    pub(crate) fn named_in_dotenv(&self, service: Service, address: &Url) -> Option<&'static str> {
        variables::names_of(Kind::Address(service)).find(|name| {
            let stated = self.dotenv.get(name).ok().flatten();
            stated.is_some_and(|stated| is_same_server(&stated, address))
        })
    }
}

fn is_same_server(stated: &str, address: &Url) -> bool {
    Url::parse(&with_scheme(stated))
        .is_ok_and(|url| locator::authority(&url) == locator::authority(address))
}

/// A variable may give a server as a URL, or as a bare host.
pub(crate) fn with_scheme(server: &str) -> String {
    if server.contains("://") {
        server.into()
    } else {
        format!("https://{server}")
    }
}

/// A declared variable, from the real environment alone.
pub(crate) fn real(name: &str) -> Option<OsString> {
    debug_assert!(
        variables::kind_of(name).is_some(),
        "declare {name} in config::variables"
    );
    std::env::var_os(name)
}

/// An empty one counts as unset, as CI sets it for a missing secret.
pub(crate) fn real_text(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

pub(crate) fn is_real(name: &str) -> bool {
    real_text(name).is_some()
}

/// The first variable that gives the service's address, with its value.
pub(crate) fn address_of(service: Service) -> Option<(&'static str, String)> {
    variables::names_of(Kind::Address(service)).find_map(|name| Some((name, real_text(name)?)))
}

/// Draftbox's folder under an XDG variable, or under its default in the home folder.
pub(crate) fn folder(variable: &str, default: &str) -> Result<PathBuf> {
    let named = real(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = named.or_else(|| std::env::home_dir().map(|home| home.join(default)));
    Ok(base
        .with_context(|| format!("set HOME or {variable}"))?
        .join("draftbox"))
}

/// The servers that the operator's variables name, each once.
pub(crate) fn named_forges() -> Vec<String> {
    let mut servers = Vec::new();
    for service in [Service::GitHub, Service::GitLab, Service::Bitbucket] {
        let Some((_, address)) = address_of(service) else {
            continue;
        };
        let server =
            Url::parse(&with_scheme(&address)).map_or(address, |url| locator::authority(&url));
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    servers
}
