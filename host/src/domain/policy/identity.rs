//! Which repository some code belongs to. A name alone does not say: anyone can take it on another server.

use super::locator;
use serde::{Deserialize, Serialize};

/// Stands in for the server of a recording that was made elsewhere, since a recording can claim any name.
pub(crate) const RECORDING_SERVER: &str = "recording";

/// A repository on one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositoryId {
    /// The host in lower case, with its port if that is not the usual one.
    pub server: String,
    /// `owner/name`. A GitLab project may lie in several groups.
    pub name: String,
}

impl std::fmt::Display for RepositoryId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.server, self.name)
    }
}

/// All that is known about where the code under review comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// None for a clone with no remote on a forge.
    pub repository: Option<RepositoryId>,
    /// Whether the server is the host of an ssh remote, which has no port and may be an alias.
    pub is_by_ssh: bool,
    /// The `owner/name` of the clone's other remotes, or the repository's name before a rename.
    pub other_names: Vec<String>,
}

impl Identity {
    pub fn on_server(server: &str, name: &str) -> Self {
        let repository = RepositoryId {
            server: server.to_lowercase(),
            name: name.into(),
        };
        Self {
            repository: Some(repository),
            ..Self::default()
        }
    }

    /// None where the URL names no repository on a forge.
    pub fn of_remote(url: &str) -> Option<Self> {
        let (server, name) = locator::remote_repository(url)?;
        let is_by_ssh = !url.starts_with("http://") && !url.starts_with("https://");
        Some(Self {
            is_by_ssh,
            ..Self::on_server(&server, &name)
        })
    }

    /// Whether both have the same name, and nothing shows that their servers differ.
    pub fn may_be(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (&self.repository, &other.repository) else {
            return false;
        };
        let is_in_doubt = self.is_by_ssh || other.is_by_ssh || own.server == RECORDING_SERVER;
        own.name.eq_ignore_ascii_case(&others.name) && (is_in_doubt || own.server == others.server)
    }

    /// For a repository that a forge gave when it was asked for `asked_for`.
    pub fn on_forge(server: &str, name: &str, asked_for: &str) -> Self {
        let mut identity = Self::on_server(server, name);
        if !name.eq_ignore_ascii_case(asked_for) {
            identity.other_names.push(asked_for.into());
        }
        identity
    }
}
