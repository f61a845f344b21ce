//! How much of what the operator has a download may use.

use super::credentials::without_credentials;
use crate::util::error::{Hint, refusal};
use crate::util::text;
use anyhow::Result;
use url::Url;

/// The remedy for whatever [`Grant::DefaultRegistry`] keeps from a download.
pub(super) const NAME_THE_REPOSITORY: &str = "your private packages serve only a repository that has its own table \
    under [repos], and never what a fork adds; see docs/dependencies.md";

/// What a download gets of the operator's. Each case includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Grant {
    /// The public registry, or the mirror that stands in for it.
    DefaultRegistry,
    /// The operator's other registries. They are private even where they ask for no password.
    PrivateRegistries,
    /// The operator's caches and folders of packages.
    LocalCopies,
    Credentials,
}

impl Grant {
    /// For the packages of the target branch. `is_named` says whether a table names the repository.
    pub(crate) fn for_target_branch(is_named: bool, wants_credentials: bool) -> Self {
        match (is_named, wants_credentials) {
            (false, _) => Self::DefaultRegistry,
            (true, false) => Self::LocalCopies,
            (true, true) => Self::Credentials,
        }
    }

    /// For what a pull request adds to a target branch that has this grant.
    pub(crate) fn for_pull_request(self, from_fork: bool) -> Self {
        self.min(if from_fork {
            Self::DefaultRegistry
        } else {
            Self::PrivateRegistries
        })
    }
}

/// Asked before a download of what a pull request adds. The error says why it may not happen.
pub(crate) type Permit<'a> = &'a dyn Fn() -> Result<()>;

/// Of the registries that an operator asks for every package, the one that serves the public ones.
/// That is `public` itself where it is listed, and else `otherwise`.
pub(super) fn default_among<'a>(listed: &[&'a str], public: &str, otherwise: &'a str) -> &'a str {
    listed
        .iter()
        .copied()
        .find(|address| address.trim_end_matches('/') == public)
        .unwrap_or(otherwise)
}

/// The operator's registries that a download may not use, not even where the repository gives their address itself.
#[derive(Default)]
pub(super) struct Withheld {
    private: Vec<Url>,
    /// A mirror may share its server with a private registry.
    mirrors: Vec<Url>,
}

impl Withheld {
    /// `all` holds every registry of the operator's, `mirrors` those that stand in for `public`.
    pub(crate) fn new(grant: Grant, public: &str, mirrors: &[&str], all: &[&str]) -> Self {
        if grant >= Grant::PrivateRegistries {
            return Self::default();
        }
        let mirrors: Vec<_> = mirrors
            .iter()
            .flat_map(|address| urls_in(address))
            .collect();
        let public = urls_in(public);
        let mut private: Vec<_> = all.iter().flat_map(|address| urls_in(address)).collect();
        private.retain(|url| {
            !mirrors.contains(url) && !public.iter().any(|own| is_on_server_of(url, own))
        });
        Self { private, mirrors }
    }

    pub(crate) fn holds(&self, address: &str) -> bool {
        urls_in(address).iter().any(|url| {
            // The most exact of the operator's addresses says whose it is.
            let deepest = |registries: &[Url]| {
                registries
                    .iter()
                    .filter(|own| is_under(url, own))
                    .map(|own| own.path().len())
                    .max()
            };
            let is_in_a_mirror = deepest(&self.mirrors) > deepest(&self.private);
            !is_in_a_mirror && self.private.iter().any(|own| is_on_server_of(url, own))
        })
    }

    pub(crate) fn check(&self, address: &str) -> Result<()> {
        if self.holds(address) {
            let address = text::shorten(&without_credentials(address), 200);
            return Err(refusal(
                format!("a package comes from {address:?}, which is a private registry of yours"),
                NAME_THE_REPOSITORY,
            ));
        }
        Ok(())
    }

    /// Adds the remedy to a failed download that may have needed one of them.
    pub(crate) fn explain(&self, download: Result<()>) -> Result<()> {
        if self.private.is_empty() {
            download
        } else {
            download.hint(NAME_THE_REPOSITORY)
        }
    }
}

/// Package managers wrap a URL in other text, as in `sparse+URL` and `NAME@URL`. Yarn also escapes it.
fn urls_in(address: &str) -> Vec<Url> {
    let plain = percent_encoding::percent_decode_str(address).decode_utf8_lossy();
    let plain = plain.replace(char::is_control, "").to_lowercase();
    let starts = plain
        .match_indices("http")
        .map(|(start, _)| &plain[start..]);
    starts
        .filter_map(|rest| Url::parse(rest.split(' ').next()?.trim_end_matches('/')).ok())
        .take(8)
        .collect()
}

fn is_on_server_of(url: &Url, registry: &Url) -> bool {
    let host = |url: &Url| {
        url.host_str()
            .map(|host| host.trim_end_matches('.').to_owned())
    };
    host(url) == host(registry) && url.port() == registry.port()
}

fn is_under(url: &Url, registry: &Url) -> bool {
    is_on_server_of(url, registry) && std::path::Path::new(url.path()).starts_with(registry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_repositorys_target_branch_gets_copies_or_credentials() {
        assert_eq!(
            Grant::for_target_branch(false, true),
            Grant::DefaultRegistry
        );
        assert_eq!(Grant::for_target_branch(true, false), Grant::LocalCopies);
        assert_eq!(
            Grant::Credentials.for_pull_request(false),
            Grant::PrivateRegistries
        );
        assert_eq!(
            Grant::Credentials.for_pull_request(true),
            Grant::DefaultRegistry
        );
        assert_eq!(
            Grant::DefaultRegistry.for_pull_request(false),
            Grant::DefaultRegistry
        );
    }

    #[test]
    fn a_private_registry_is_known_in_any_spelling_and_its_neighbouring_mirror_stays_open() {
        let mirror = "https://corp.example/mirror/";
        let all = [
            mirror,
            "sparse+https://me:secret@corp.example/own/",
            "https://public.example/too",
        ];
        let withheld = |grant| Withheld::new(grant, "https://public.example", &[mirror], &all);
        for address in [
            "https://corp.example/own",
            "HTTP://CORP.example./own/a/-/a-1.tgz",
            "https://corp.example:443/mirror/../own/",
            "https://corp.example/mirror-of-own",
            "npm:1::__archiveUrl=https%3A%2F%2Fcorp.example%2Fown",
        ] {
            assert!(withheld(Grant::DefaultRegistry).holds(address), "{address}");
            assert!(
                !withheld(Grant::PrivateRegistries).holds(address),
                "{address}"
            );
        }
        for address in [
            "https://corp.example/mirror/a",
            "https://public.example/too",
            "https://other.example",
        ] {
            assert!(
                !withheld(Grant::DefaultRegistry).holds(address),
                "{address}"
            );
        }
        let below = ["https://corp.example/", "https://corp.example/own"];
        assert!(
            Withheld::new(Grant::DefaultRegistry, "", &below[..1], &below)
                .holds("https://corp.example/own/a")
        );
    }
}
