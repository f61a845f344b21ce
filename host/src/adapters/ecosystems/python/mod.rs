//! Python's packages. A lock file is installed by the tool that wrote it, and all else by uv, which reads what pip reads.

mod indexes;
mod lock;
pub(crate) mod locked;
mod names;
mod root_package;
mod selection;
pub(super) mod settings;
mod tox;
mod wheels;

pub(super) use wheels::{download, fetch_uv};

use super::cargo;
use super::manager::{
    Attempt, Caveat, Install, InstallFailed, Installed, PackageManager, first_that_works,
    lock_does_not_hold, must_work,
};
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, PACKAGES, Shell};
use crate::adapters::scripts::{Command, ProjectScripts};
use crate::adapters::toolchains::{Range, Tool, Wanted};
use crate::domain::change::path::file_name::{ending_of, is_among};
use crate::domain::change::path::{self, folder_name::is_foreign};
use crate::util::documents::{ini_value, items};
use crate::util::text;
use anyhow::Result;
use lock::Lock;
use regex::Regex;
use selection::{Selection, manifest};
use std::sync::LazyLock;

const VENV: &str = "/packages/venv";
const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg Pipfile tox.ini hatch.toml";
const COMPILED: &str = "c cc cpp h hpp pyx pxd rs";
/// It reads dependency groups and pylock.toml from this version on.
const LEAST_UV: &str = "0.8";
/// Makes the work tree importable under each name that it is given.
const LINK_ROOT: &str = r#"mkdir -p /packages/root && for name; do ln -sfn /work "/packages/root/$name"; done &&
    for site in /packages/venv/lib/*/site-packages; do echo /packages/root >"$site/root.pth"; done"#;

pub(super) struct Python {
    /// None where only `more` is installed, for commands that are no Python project.
    folder: Option<String>,
    /// That of its workspace, or else its own.
    root: String,
    wanted: Vec<Wanted>,
    workflow: Vec<Command>,
    /// What the runner and the recipe add.
    more: Vec<String>,
}

impl Python {
    pub(super) fn with_only(packages: Vec<String>) -> Self {
        Self {
            folder: None,
            root: String::new(),
            wanted: vec![Wanted::any(Tool::Python), uv()],
            workflow: vec![],
            more: packages,
        }
    }

    pub(super) fn of_a_project(
        folder: &str,
        target: Files,
        scripts: &ProjectScripts,
        more: Vec<String>,
    ) -> Self {
        let is_a_workspace =
            |above: &&str| manifest(target, above)["tool"]["uv"]["workspace"].is_object();
        let root = path::folders_above(folder)
            .find(is_a_workspace)
            .unwrap_or(folder);
        let own = manifest(target, folder);
        let of_setuptools = python_requires(target, folder);
        let ranges = [
            own["project"]["requires-python"].as_str(),
            own["tool"]["poetry"]["dependencies"]["python"].as_str(),
        ];
        let range = ranges
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(&of_setuptools);
        let python = Wanted::any(Tool::Python).needing(Range::parse(range));
        let python = python.tested_with(
            target,
            folder,
            &[".python-version"],
            scripts.versions("python-version"),
        );

        let required_uv = manifest(target, root)["tool"]["uv"]["required-version"].clone();
        let mut wanted = vec![
            python,
            uv().needing(Range::parse(required_uv.as_str().unwrap_or_default())),
        ];
        if target
            .under(root)
            .iter()
            .any(|file| path::name_of(file) == "Cargo.toml" && !is_foreign(file))
        {
            wanted.push(Wanted {
                is_optional: true,
                ..Wanted::any(Tool::Rust)
            });
        }
        Self {
            folder: Some(folder.into()),
            root: root.into(),
            wanted,
            workflow: scripts.before_tests.clone(),
            more,
        }
    }

    fn selection(&self, files: Files) -> Selection {
        let own = self
            .folder
            .as_ref()
            .map(|folder| Selection::of(files, folder, &self.workflow));
        let mut selection = own.unwrap_or_default();
        self.more.iter().for_each(|line| selection.add(line));
        selection
    }

    fn is_a_package(&self, files: Files) -> bool {
        self.folder.as_ref().is_some_and(|folder| {
            let own = manifest(files, folder);
            let is_declared = ["project", "build-system"]
                .iter()
                .any(|key| own[key].is_object());
            files.has(&path::join(folder, "setup.py"))
                || is_declared
                || own["tool"]["poetry"].is_object()
        })
    }

    fn install_locked(
        &self,
        lock: Lock,
        install: &Install,
        shell: &mut Shell,
    ) -> Result<Installed> {
        let selection = self.selection(install.files);
        lock.install(&selection, shell)?;
        let mut installed = Installed::default();
        if self.folder.as_ref() != Some(&self.root) {
            // The root of a workspace often lists the tools for all its members.
            let groups = Selection::of(install.files, &self.root, &self.workflow).groups;
            let mut command =
                Vec::from_iter(["uv", "sync", "--frozen", "--inexact"].map(String::from));
            command.push(format!("--directory={}", path::join("/work", &self.root)));
            command.extend(groups.iter().map(|group| format!("--only-group={group}")));
            if !groups.is_empty() && shell.run(&command)?.status != 0 {
                installed.caveats.push(Caveat::Lacks(
                    "the workspace's own groups could not be installed".into(),
                ));
            }
        }
        let mut more = Selection::default();
        self.more.iter().for_each(|line| more.add(line));
        more.groups.clear();
        if !requirements(&more).is_empty() {
            must_work(&pip_install(&requirements(&more).concat(), None), shell)?;
        }
        if lock != Lock::Uv && self.is_a_package(install.files) {
            self.install_itself(install, &mut installed, shell)?;
        }
        Ok(installed)
    }

    fn install_unlocked(&self, install: &Install, shell: &mut Shell) -> Result<Installed> {
        let selection = self.selection(install.files);
        let mut parts = requirements(&selection);
        let folder = self.folder.as_deref().unwrap_or_default();
        let texts = selection
            .files
            .iter()
            .filter_map(|file| install.files.settings(folder, file));
        // pip would look in every index. This looks further only where the first has no version that fits.
        let has_extra_index = texts
            .into_iter()
            .any(|text| text.contains("--extra-index-url"));
        let strategy = Vec::from_iter(
            has_extra_index.then(|| "--index-strategy=unsafe-first-match".to_owned()),
        );
        let is_a_package = self.is_a_package(install.files);
        let extras = Vec::from_iter(selection.extras.iter().cloned());
        let itself = Vec::from_iter(
            is_a_package.then(|| format!("--editable=.[{}]", extras.join(",")).replace("[]", "")),
        );

        let all = [
            &["--exact".to_owned()],
            &strategy[..],
            &itself,
            &parts.concat(),
        ]
        .concat();
        let dates = Vec::from_iter(install.as_of.map(Some).into_iter().chain([None]));
        let attempts = Vec::from_iter(
            dates
                .iter()
                .map(|date| Attempt::of(&pip_install(&all, *date))),
        );
        if itself.is_empty() && parts.is_empty() {
            return Ok(Installed::default());
        }
        let complaint = match first_that_works(&attempts, shell) {
            Ok((index, installed)) => {
                let as_of = dates[index].map(Into::into);
                return Ok(Installed { as_of, ..installed });
            }
            Err(error) => error.downcast::<InstallFailed>()?,
        };

        // An application often has a manifest, and cannot be built. Its tests may not need every package either.
        if is_a_package {
            let has_a_table = manifest(install.files, folder)["project"].is_object();
            let file = if has_a_table || !install.files.has(&path::join(folder, "setup.py")) {
                "pyproject.toml"
            } else {
                "setup.py"
            };
            if file == "setup.py" {
                let others = Selection::development_files(install.files, folder);
                parts.extend(
                    others
                        .difference(&selection.files)
                        .map(|file| vec![format!("--requirement={file}")]),
                );
            }
            let extras = extras.iter().map(|extra| format!("--extra={extra}"));
            parts.insert(
                0,
                [format!("--requirement={file}")]
                    .into_iter()
                    .chain(extras)
                    .collect(),
            );
        }
        let mut installed = Installed::default();
        for part in &parts {
            if shell
                .run(&pip_install(&[&strategy[..], part].concat(), None))?
                .status
                != 0
            {
                installed.caveats.push(Caveat::Lacks(format!(
                    "{} could not be installed",
                    text::shorten(&part[0], 200)
                )));
            }
        }
        if installed.caveats.len() == parts.len() {
            return Err(complaint.into());
        }
        if is_a_package {
            self.install_itself(install, &mut installed, shell)?;
        }
        Ok(installed)
    }

    fn install_itself(
        &self,
        install: &Install,
        installed: &mut Installed,
        shell: &mut Shell,
    ) -> Result<()> {
        if shell
            .run(&["uv", "pip", "install", "--no-deps", "--editable=."])?
            .status
            == 0
        {
            return Ok(());
        }
        // A dependency may have brought the registry's copy, which the tests would import in the project's place.
        let name = name_of(install.files, self.folder.as_deref().unwrap_or_default());
        if let Some(name) = name
            && shell
                .run(&["uv", "pip", "uninstall", &name])?
                .text
                .contains("Uninstalled")
        {
            installed.caveats.push(Caveat::Differs(format!(
                "{name} cannot be installed from the work tree. The registry's copy is removed, so that no test runs on it"
            )));
        }
        Ok(())
    }
}

fn uv() -> Wanted {
    Wanted::any(Tool::Uv).needing(Range::at_least(LEAST_UV))
}

/// The arguments for each part that can be installed on its own.
fn requirements(selection: &Selection) -> Vec<Vec<String>> {
    let files = selection
        .files
        .iter()
        .map(|file| format!("--requirement={file}"));
    let groups = selection
        .groups
        .iter()
        .map(|group| format!("--group={group}"));
    let folders = selection
        .folders
        .iter()
        .map(|folder| format!("--editable={folder}"));
    let parts = files
        .chain(groups)
        .chain(folders)
        .chain(selection.packages.iter().cloned());
    parts.map(|part| vec![part]).collect()
}

fn pip_install(arguments: &[String], as_of: Option<&str>) -> Vec<String> {
    let mut command = Vec::from_iter(["uv", "pip", "install"].map(String::from));
    command.extend(as_of.map(|date| format!("--exclude-newer={date}")));
    command.extend_from_slice(arguments);
    command
}

/// A setting of setuptools, as text. `setup.py` is not run for it.
fn setuptools_value(files: Files, folder: &str, section: &str, key: &str) -> Option<String> {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\b(\w+)\s*=\s*['"]([^'"]+)"#).expect("the pattern is valid")
    });
    let declared = ini_value(
        &files.settings(folder, "setup.cfg").unwrap_or_default(),
        section,
        key,
    )
    .pop();
    let code = files.settings(folder, "setup.py").unwrap_or_default();
    let mut keywords = KEYWORD.captures_iter(&code);
    declared.or_else(|| Some(keywords.find(|found| &found[1] == key)?[2].into()))
}

fn python_requires(files: Files, folder: &str) -> String {
    setuptools_value(files, folder, "options", "python_requires").unwrap_or_default()
}

/// The name under which the project in this folder is published.
fn name_of(files: Files, folder: &str) -> Option<String> {
    let own = manifest(files, folder);
    let declared = own["project"]["name"]
        .as_str()
        .or(own["tool"]["poetry"]["name"].as_str());
    let name = declared
        .map(String::from)
        .or(setuptools_value(files, folder, "metadata", "name"))?;
    Some(names::normal_name(&name)).filter(|name| name.starts_with(char::is_alphanumeric))
}

impl PackageManager for Python {
    fn toolchains(&self) -> Vec<Wanted> {
        self.wanted.clone()
    }

    fn names_packages(&self, file: &str) -> bool {
        let name = path::name_of(file);
        let is_a_list = (file.contains("requirements") || name.starts_with("constraints"))
            && is_among(ending_of(file), "txt in");
        let is_one = is_a_list
            || is_among(name, MANIFESTS)
            || Lock::ALL.iter().any(|lock| lock.file() == name);
        let is_beside = self.folder.is_some() && path::within(&self.root, file).is_some();
        is_one && is_beside && !is_foreign(file)
    }

    fn settings_files(&self) -> Vec<String> {
        ["uv.toml", "poetry.toml", "pdm.toml"]
            .map(|name| path::join(&self.root, name))
            .into()
    }

    fn set_up(&self, has_proxy: bool, access: &mut Access) {
        cargo::set_up(has_proxy, access);
        let programs = [format!("{VENV}/bin"), format!("{PACKAGES}/tools/bin")];
        access.programs.splice(..0, programs.map(Into::into));
        for name in ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON"] {
            access.set(name, VENV);
        }
        for (name, folder) in [
            ("UV_CACHE_DIR", "uv"),
            ("UV_TOOL_DIR", "tools"),
            ("UV_TOOL_BIN_DIR", "tools/bin"),
        ] {
            access.set(name, format!("{PACKAGES}/{folder}"));
        }
        access.set("UV_OFFLINE", (!has_proxy).to_string());
        access.set("UV_PYTHON_DOWNLOADS", "never");
        // It would ask two more servers before git.
        access.set("UV_NO_GITHUB_FAST_PATH", "true");
        access.set("UV_HTTP_RETRIES", "1");
        access.set("UV_HTTP_TIMEOUT", "180");
        access.set("POETRY_KEYRING_ENABLED", "false");
        access.set("PDM_CHECK_UPDATE", "false");
        if let Some(folder) = &self.folder {
            // Ahead of a copy that a dependency brought, and for a project that cannot be installed.
            access.set(
                "PYTHONPATH",
                path::join("/work", &path::join(folder, "src")),
            );
        }
    }

    fn install(&self, install: &Install, shell: &mut Shell) -> Result<Installed> {
        // The project's own code must not stand in for a package that the installers import.
        shell.jail.access.set("PYTHONPATH", "");
        let python = install
            .toolchains
            .iter()
            .find(|toolchain| toolchain.tool == Tool::Python);
        let python = python.map_or("python3".into(), |python| python.program.to_string_lossy());
        must_work(
            &[
                "uv",
                "venv",
                "--quiet",
                "--no-project",
                "--allow-existing",
                "--python",
                &python,
                VENV,
            ],
            shell,
        )?;

        let lock = Lock::of(install.files, &self.root).filter(|_| self.folder.is_some());
        let installed = match lock.map(|lock| (lock, self.install_locked(lock, install, shell))) {
            None => self.install_unlocked(install, shell)?,
            Some((_, Ok(installed))) => installed,
            Some((lock, Err(error))) => {
                let complaint = error.downcast::<InstallFailed>()?;
                let mut installed = self
                    .install_unlocked(install, shell)
                    .map_err(|_| complaint)?;
                installed.caveats.insert(0, lock_does_not_hold(lock.file()));
                installed
            }
        };
        let names = root_package::names(install.files);
        if !names.is_empty() {
            let start = ["sh", "-c", LINK_ROOT, "sh"].map(String::from);
            must_work(&Vec::from_iter(start.into_iter().chain(names)), shell)?;
        }
        Ok(installed)
    }

    fn install_own(&self, install: &Install, shell: &mut Shell) -> Result<bool> {
        shell.jail.access.set("PYTHONPATH", "");
        let listed = shell
            .ask(&[
                "uv",
                "pip",
                "list",
                "--quiet",
                "--editable",
                "--format=json",
            ])?
            .text;
        let listed = serde_json::from_str(&listed).unwrap_or_default();
        let folders =
            items(&listed).filter_map(|package| package["editable_project_location"].as_str());
        let mut arguments = Vec::from_iter(folders.map(|folder| format!("--editable={folder}")));
        if arguments.is_empty() {
            return Ok(true);
        }
        arguments.extend(["--no-deps", "--reinstall"].map(String::from));
        Ok(shell.run(&pip_install(&arguments, install.as_of))?.status == 0)
    }

    fn writes_among_packages(&self, _: Files) -> bool {
        true
    }

    fn must_install_own(&self, _: Files, changed: &[&str]) -> bool {
        let is_compiled = |file: &&str| {
            path::within(&self.root, file).is_some() && is_among(ending_of(file), COMPILED)
        };
        self.folder.is_some() && changed.iter().any(is_compiled)
    }

    /// A package's metadata follows its manifest, and a change to that installs it again.
    fn keeps_up_to_date(&self, file: &str) -> bool {
        file.contains(".egg-info/")
    }

    /// For a program that the tests drive.
    fn usual_build(&self, files: Files) -> Option<String> {
        let has_c = files
            .under("")
            .iter()
            .any(|file| is_among(ending_of(file), "c cc cpp"));
        let folder = [self.folder.as_deref()?, ""]
            .into_iter()
            .find(|folder| files.has(&path::join(folder, "Makefile")))?;
        has_c.then(|| {
            format!(
                "make -C /work/{}",
                shlex::try_quote(folder).unwrap_or_default()
            )
        })
    }
}
