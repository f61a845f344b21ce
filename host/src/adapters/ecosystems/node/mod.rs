//! npm, pnpm and Yarn. Each downloads straight into `node_modules`, with scripts off.

mod client;
mod documents;
pub(crate) mod locked;
mod manifests;
mod settings;
mod sources;

pub(super) use documents::yaml_documents;
pub(super) use manifests::PROSE;

use super::operator::{hide_installed, installed_at, show_local};
use super::{Grant, Manifests, OperatorSetup, PackageFolders, PackageManager, Toolchain};
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Shell};
use crate::domain::change::dependency::Package;
use crate::domain::change::path;
use crate::util::files;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use client::{Client, Kind};
use settings::NodeSettings;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MODULES: &str = "node_modules";
/// Where tools keep their caches, within `node_modules`.
const CACHES: [&str; 4] = [".vite", ".vite-temp", ".vitest", ".cache"];

pub(crate) struct Node {
    /// The project's own folder.
    folder: String,
    /// Its workspace's, which holds the lock file.
    root: String,
    toolchain: Toolchain,
    client: Client,
    settings: NodeSettings,
}

impl Node {
    pub(crate) fn new(
        folder: &str,
        target: Files,
        operator: &OperatorSetup,
        grant: Grant,
    ) -> Result<Self> {
        let answer = operator.ask("node", &["-p", "process.version + ' ' + process.execPath"])?;
        let (version, program) = answer
            .trim()
            .split_once(' ')
            .context("node does not say where it is")?;
        let prefix = Path::new(program)
            .ancestors()
            .nth(2)
            .context("node lies in no `bin` folder")?;
        let mut access = installed_at(prefix);
        // node-gyp would download the headers.
        access.set("npm_config_nodedir", prefix.to_string_lossy());
        let root = manifests::root_of(target, folder);
        let client = Client::new(target, &root, prefix, operator, &mut access)?;
        let mut global = files::entries(&prefix.join("lib").join(MODULES));
        global.retain(|folder| {
            !access
                .read_only
                .iter()
                .any(|client| client.starts_with(folder))
        });
        hide_installed(prefix, global, grant, &mut access);
        let settings = NodeSettings::read(target, &root, operator, grant)?;
        Ok(Self {
            folder: folder.into(),
            root,
            toolchain: Toolchain {
                version: version.into(),
                access,
            },
            client,
            settings,
        })
    }
}

impl PackageManager for Node {
    fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    fn manifests(&self, files: Files) -> Result<Manifests> {
        let Manifests {
            files,
            sources: addresses,
        } = manifests::read(
            files,
            &self.root,
            self.client.kind,
            &self.settings.pnpm_workspace,
        )?;
        addresses
            .iter()
            .try_for_each(|address| self.settings.withheld.check(address))?;
        Ok(Manifests {
            files,
            sources: addresses
                .iter()
                .map(|address| sources::source_of(address))
                .collect(),
        })
    }

    fn registries(&self) -> BTreeSet<String> {
        self.settings
            .origins()
            .into_iter()
            .chain(self.settings.addresses())
            .collect()
    }

    fn settings(&self, with_credentials: bool) -> Vec<(&'static str, String)> {
        let mut files = vec![(".npmrc", self.settings.npmrc(with_credentials))];
        if self.client.kind == Kind::Yarn {
            files.push((".yarnrc.yml", self.settings.yarnrc(with_credentials)));
        }
        files
    }

    fn download(&self, manifests: &Manifests, _: &Path, shell: &mut Shell) -> Result<()> {
        sources::refuse_git(&manifests.sources)?;
        let access = &mut shell.jail.access;
        access.folder = self.root.clone();
        show_local(self.settings.certificates(), access);
        self.settings.withheld.explain(self.client.download(
            &manifests.sources,
            &self.settings,
            shell,
        ))
    }

    fn download_one(&self, package: &Package, shell: &mut Shell) -> Result<()> {
        show_local(self.settings.certificates(), &mut shell.jail.access);
        self.client.pack(
            &package.label(),
            &self.settings.options_for(package)?,
            shell,
        )
    }

    fn copies_of(&self, package: &Package) -> Vec<PathBuf> {
        let in_cache = |hash: &String| {
            let hex = hex::encode(BASE64_STANDARD.decode(hash.strip_prefix("sha512-")?).ok()?);
            Some(
                self.settings
                    .cache
                    .join("_cacache/content-v2/sha512")
                    .join(hex.get(..2)?)
                    .join(hex.get(2..4)?)
                    .join(&hex[4..]),
            )
        };
        package.hashes.iter().filter_map(in_cache).collect()
    }

    fn installed_folders(&self, manifests: &Manifests) -> Vec<String> {
        let packages = manifests
            .files
            .keys()
            .filter(|file| path::name_of(file) == manifests::MANIFEST);
        packages
            .map(|file| path::join(path::folder_of(file), MODULES))
            .collect()
    }

    fn offline(
        &self,
        manifests: &Manifests,
        folders: PackageFolders,
        is_installing: bool,
        access: &mut Access,
    ) -> Result<()> {
        let own = [self.folder.as_str()]
            .into_iter()
            .chain(path::folders_above(&self.folder));
        let own: Vec<_> = own.map(|folder| path::join(folder, MODULES)).collect();
        let programs = own
            .iter()
            .map(|modules| Path::new("/work").join(modules).join(".bin"));
        access.programs.splice(..0, programs);
        for modules in self.installed_folders(manifests) {
            let from = folders.installed.join(&modules);
            let to = Path::new("/work").join(&modules);
            if !from.is_dir() {
                continue;
            }
            if is_installing {
                access.share(&from, &to);
            } else {
                access.show(&from, &to);
            }
            if own.contains(&modules) {
                // Mounted while scripts run too, so that none can put a link in their place.
                for name in CACHES {
                    if is_installing {
                        // A lock file can ask for a link of this name.
                        let _ = std::fs::remove_file(from.join(name));
                        files::make_folder(&from.join(name))?;
                    }
                    let scratch = folders
                        .scratch
                        .join(format!("cache-{}", access.mounts.len()));
                    access.share(files::make_folder(&scratch)?, to.join(name));
                }
            }
        }
        Ok(())
    }

    /// It may name other scripts.
    fn outdates_install(&self, file: &str) -> bool {
        path::name_of(file) == manifests::MANIFEST
    }

    /// As `prisma generate` does. A `prepare` script writes into the work tree, where the engine sees it.
    fn installs_own_code(&self, manifests: &Manifests, files: Files) -> bool {
        let own = manifests
            .files
            .keys()
            .filter(|file| path::name_of(file) == manifests::MANIFEST);
        let mut texts = own.filter_map(|file| files.text(file));
        texts.any(|text| text.contains("\"postinstall\"") || text.contains("\"install\""))
    }

    fn generate(&self, shell: &mut Shell) -> Result<bool> {
        shell.jail.access.folder = self.root.clone();
        Ok(shell.run(&self.client.prepare())?.status == 0)
    }

    fn install(&self, _: &Manifests, _: &Path, _: Files, shell: &mut Shell) -> Result<Vec<String>> {
        shell.jail.access.folder = self.root.clone();
        // A script that wants the network fails, as one for a browser does. The trial shows whether that matters.
        for command in self.client.rebuild() {
            shell.run(&command)?;
        }
        Ok(vec![])
    }
}
