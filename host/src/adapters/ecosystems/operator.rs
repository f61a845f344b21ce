//! Asks the operator's own tools where they are and which registries they use.

use super::Grant;
use crate::adapters::jail::child::Job;
use crate::adapters::jail::{Access, Tools};
use crate::config::variables::{self, Kind};
use crate::util::error::{Hint, refusal};
use crate::util::text;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// How the variables start by which package managers and version managers are set up.
#[rustfmt::skip]
const TOOL_VARIABLES: [&str; 10] = ["PIP_", "PYENV_", "NPM_CONFIG_", "GO", "ASDF_", "MISE_", "VOLTA_", "NODENV_", "XDG_", "CONDA_"];
#[rustfmt::skip]
const NETWORK_FILES: [&str; 9] = [
    "/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
];
/// A package manager starts a package's scripts through a shell, and reaches a repository through these.
const SCRIPT_RUNNERS: [&str; 7] = ["sh", "bash", "dash", "git", "ssh", "hg", "svn"];
/// They lie under /usr, which every jail sees, and may hold a private registry or its token.
const SYSTEM_SETTINGS: [&str; 4] = [
    "/usr/etc/npmrc",
    "/usr/local/etc/npmrc",
    "/usr/pip.conf",
    "/usr/local/pip.conf",
];

pub(crate) struct OperatorSetup {
    pub tools: Tools,
    /// The whole environment. None of it enters a jail unless it is named here or by a package manager.
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
}

impl OperatorSetup {
    /// A download's jail: the network, the operator's proxy and certificates, and no shell.
    pub(crate) fn open_network(&self, access: &mut Access) {
        access.has_network = true;
        access.read_only.extend(NETWORK_FILES.map(PathBuf::from));
        for name in variables::names_of(Kind::Certificates) {
            if let Some(path) = self.variable(name).filter(|path| path.starts_with('/')) {
                access.read_only.push(path.into());
                access.set(name, path);
            }
        }
        for name in variables::names(|kind| matches!(kind, Kind::Proxy | Kind::PlainProxy)) {
            if let Some(value) = self.variable(name) {
                access.set(name, value);
            }
        }
        let system = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        for folder in access.programs.iter().chain(&system) {
            access
                .hidden
                .extend(SCRIPT_RUNNERS.map(|name| folder.join(name)));
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// With its links followed.
    pub(super) fn find(&self, program: &str) -> Result<PathBuf> {
        let found = which::which_in(program, Some(self.tools.path()), "/")
            .ok()
            .and_then(|path| path.canonicalize().ok());
        found.ok_or_else(|| {
            refusal(
                format!("{program} is not on PATH"),
                "install it, to run this project's tests",
            )
        })
    }

    /// What a tool prints. It starts in the root folder, so no repository sets it up.
    pub(super) fn ask(&self, program: &str, arguments: &[&str]) -> Result<String> {
        self.find(program)?;
        let is_for_tools = |name: &str| {
            TOOL_VARIABLES
                .iter()
                .any(|start| name.to_uppercase().starts_with(start))
        };
        let mut command = self.tools.command(program);
        command
            .args(arguments)
            .envs(self.variables.iter().filter(|(name, _)| is_for_tools(name)));
        let answer = Job::new(command.env("GOTOOLCHAIN", "local"), Duration::from_secs(60))
            .run()?
            .into_text();
        answer
            .with_context(|| format!("{program} does not work"))
            .hint("mend it, to run this project's tests")
    }

    /// Empty where there is no such file.
    pub(super) fn read(&self, path: impl AsRef<Path>) -> String {
        text::read_typed(&self.home.join(path), MAX_SETTINGS_BYTES).unwrap_or_default()
    }
}

/// For a toolchain under `prefix`. Its other folders may hold the operator's settings.
pub(super) fn installed_at(prefix: &Path) -> Access {
    let folders = ["bin", "lib", "lib64", "libexec", "include"].map(|name| prefix.join(name));
    Access {
        read_only: folders.into(),
        programs: vec![prefix.join("bin")],
        ..Access::default()
    }
}

/// Hides `folders`, in which the operator installs packages beside the toolchain at `prefix`.
pub(super) fn hide_installed(
    prefix: &Path,
    folders: Vec<PathBuf>,
    grant: Grant,
    access: &mut Access,
) {
    // Under /usr they hold the system's packages, on which its pip and npm may rest.
    if grant < Grant::LocalCopies && prefix != Path::new("/usr") {
        access.hidden.extend(folders);
    }
}

/// Keeps the system's own settings for package managers from a jail.
pub(crate) fn hide_system_settings(access: &mut Access) {
    access.hidden.extend(SYSTEM_SETTINGS.map(PathBuf::from));
}

/// Shows the folders that a setting names, where packages come from this machine.
pub(super) fn show_local(places: &str, access: &mut Access) {
    let paths = places
        .split([' ', '\n', ',', '|'])
        .map(|place| place.trim_start_matches("file://"));
    access.read_only.extend(
        paths
            .filter(|path| path.starts_with('/'))
            .map(PathBuf::from),
    );
}
