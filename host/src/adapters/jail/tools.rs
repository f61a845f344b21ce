//! Starts the operator's own programs: git, rustc and gh.

use crate::config::variables::{self, Kind};
use std::ffi::{OsStr, OsString};
use std::process::Command;

/// The variables that those programs need, and no token or key.
#[derive(Clone, Debug)]
pub struct Tools {
    env: Vec<(String, OsString)>,
}

impl Tools {
    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let inherited =
            variables::names(Kind::is_inherited_by_tools).filter(|name| *name != "PATH");
        let mut env = Vec::new();
        for name in inherited {
            env.extend(
                variable(name).map(|value| (name.into(), variables::for_any_folder(name, value))),
            );
        }
        // Git ignores the variables by which the host's own connections learn of a private CA.
        for (usual, gits) in [
            ("SSL_CERT_FILE", "GIT_SSL_CAINFO"),
            ("SSL_CERT_DIR", "GIT_SSL_CAPATH"),
        ] {
            if variable(gits).is_none()
                && let Some(named) = variable(usual).filter(|named| !named.is_empty())
            {
                env.push((gits.into(), variables::for_any_folder(usual, named)));
            }
        }
        let path = variable("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let absolute = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        env.push((
            "PATH".into(),
            std::env::join_paths(absolute).unwrap_or_default(),
        ));
        Self { env }
    }

    /// The working folder may be a hostile checkout, whose rust-toolchain.toml names a program to
    /// run. Tools also search a folder's parents, so they start in the one that has none.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir("/");
        command
    }

    pub fn path(&self) -> &OsStr {
        self.env.last().map_or(OsStr::new(""), |(_, path)| path)
    }
}
