//! Starts the operator's own programs: git, rustc and gh.

use std::ffi::{OsStr, OsString};
use std::process::Command;

/// The variables that those programs need, and no token or key.
#[derive(Clone, Debug)]
pub struct Tools {
    env: Vec<(String, OsString)>,
}

impl Tools {
    #[rustfmt::skip]
    const INHERITED: &[&str] = &[
        "HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "GH_CONFIG_DIR",
        "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
        "SSH_AUTH_SOCK", "GIT_SSH_COMMAND",
        "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
    ];

    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let mut env: Vec<_> =
            Self::INHERITED.iter().filter_map(|&name| Some((name.into(), variable(name)?))).collect();
        // Git ignores the variables by which the host's own connections learn of a private CA.
        for (usual, gits) in [("SSL_CERT_FILE", "GIT_SSL_CAINFO"), ("SSL_CERT_DIR", "GIT_SSL_CAPATH")] {
            if variable(gits).is_none()
                && let Some(named) = variable(usual).and_then(|named| std::path::absolute(named).ok())
            {
                env.push((gits.into(), named.into()));
            }
        }
        let path = variable("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let absolute = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        env.push(("PATH".into(), std::env::join_paths(absolute).unwrap_or_default()));
        Self { env }
    }

    /// The working folder may be a hostile checkout, whose rust-toolchain.toml names a program to
    /// run. Tools also search a folder's parents, so they start in the one that has none.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().cloned()).current_dir("/");
        command
    }

    pub fn path(&self) -> &OsStr {
        self.env.last().map_or(OsStr::new(""), |(_, path)| path)
    }
}
