//! What a jail can reach beyond its profile: toolchains, packages and, for an install, the proxy.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Access {
    /// Shown at their own paths.
    pub read_only: Vec<PathBuf>,
    pub mounts: Vec<Mount>,
    /// Read-only files with their text. None may lie where the jail can write, since a link there would lead out.
    pub files: BTreeMap<PathBuf, String>,
    /// Files and folders that look empty. Such a file cannot run.
    pub hidden: Vec<PathBuf>,
    /// Folders that go first on `PATH`.
    pub programs: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Variables that a repository chose. Only the command itself gets them, and nothing that sets the jail up.
    pub project_env: BTreeMap<String, String>,
    /// A folder for the end of a search path such as `PYTHONPATH`, whoever else sets that variable.
    pub last_searched: BTreeMap<&'static str, String>,
    /// Further names for the jail's own loopback.
    pub host_names: Vec<String>,
    /// Folders of earlier jails, the lowest first. Their work trees and builds show through this jail's own, as overlays.
    pub layers: Vec<PathBuf>,
    /// The working folder, within the work tree.
    pub folder: String,
    /// The socket on which the proxy waits for jails.
    pub proxy: Option<Arc<OwnedFd>>,
}

#[derive(Clone)]
pub(crate) struct Mount {
    pub from: PathBuf,
    pub to: PathBuf,
    pub is_writable: bool,
}

impl Access {
    /// Adds what another needs to run. Its programs come after those that are there.
    pub(crate) fn add(&mut self, other: &Self) {
        self.read_only.extend_from_slice(&other.read_only);
        self.mounts.extend_from_slice(&other.mounts);
        self.files.extend(other.files.clone());
        self.hidden.extend_from_slice(&other.hidden);
        self.programs.extend_from_slice(&other.programs);
        self.env.extend_from_slice(&other.env);
    }

    /// The variables that only the command itself gets. The operator's win over a repository's.
    pub(super) fn env_of_the_command(
        &self,
        operators: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        let mut env = self.project_env.clone();
        env.retain(|name, _| !operators.contains_key(name));
        for (name, folder) in &self.last_searched {
            let hosts = self.env.iter().rfind(|(other, _)| other == name);
            let earlier = operators
                .get(*name)
                .or(env.get(*name))
                .or(hosts.map(|(_, value)| value));
            let value = match earlier.filter(|earlier| !earlier.is_empty()) {
                Some(earlier) => format!("{earlier}:{folder}"),
                None => folder.clone(),
            };
            env.insert(name.to_string(), value);
        }
        env
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.push((name.into(), value.into()));
    }

    pub(crate) fn show(&mut self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        self.mounts.push(Mount {
            from: from.as_ref().into(),
            to: to.as_ref().into(),
            is_writable: false,
        });
    }

    pub(crate) fn share(&mut self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        self.mounts.push(Mount {
            from: from.as_ref().into(),
            to: to.as_ref().into(),
            is_writable: true,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_ends_the_search_path_of_whoever_wins() {
        let path_of = |value: &str| BTreeMap::from([("P".to_owned(), value.to_owned())]);
        let mut access = Access::default();
        access.last_searched.insert("P", "last".into());
        assert_eq!(access.env_of_the_command(&BTreeMap::new()), path_of("last"));
        access.set("P", "host");
        assert_eq!(
            access.env_of_the_command(&BTreeMap::new()),
            path_of("host:last")
        );
        access.project_env = path_of("project");
        assert_eq!(
            access.env_of_the_command(&BTreeMap::new()),
            path_of("project:last")
        );
        assert_eq!(
            access.env_of_the_command(&path_of("operator")),
            path_of("operator:last")
        );
    }
}
