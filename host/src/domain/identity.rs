//! Which repository some code belongs to. A name alone does not say: anyone can take it on another server.

use serde::{Deserialize, Serialize};

/// Stands in for the server of a recording that was made elsewhere, since a recording can claim any name.
pub const RECORDING_SERVER: &str = "recording";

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
        let repository = RepositoryId { server: server.to_lowercase(), name: name.into() };
        Self { repository: Some(repository), ..Self::default() }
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
