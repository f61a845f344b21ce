//! Python's packages, by pip and as wheels only: a source package runs its own code to say what it needs.
//!
//! uv's and Poetry's lock files give the versions, so neither tool need be installed.

mod indexes;
pub(crate) mod locked;
mod locks;
mod names;
mod requirements;
mod settings;

use super::grant::NAME_THE_REPOSITORY;
use super::operator::{hide_installed, installed_at};
use super::{Grant, Manifests, OperatorSetup, PACKAGES, PackageFolders, PackageManager, Toolchain};
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Output, Shell};
use crate::domain::change::dependency::{Origin, Package};
use crate::domain::change::path;
use crate::util::error::refusal;
use crate::util::files;
use anyhow::{Context, Result};
use indexes::Indexes;
use requirements::Requirements;
use settings::PipSettings;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const SETTINGS: &str = "pip.conf";
const WANTED: &str = "requirements.json";
const PINS: &str = "pins.txt";
/// The arguments of each `pip download` that succeeded. `pip install` then gets the same.
const BATCHES: &str = "batches.json";
const VENV: &str = "/venv";
const PIP: &str = "/pip";
/// A virtual environment's own packages, and any checkout that they point at, stay out of the jail.
const WHERE: &str = "import sys, os, importlib.util as u; pip = u.find_spec('pip'); \
print(sys.version.split()[0], os.path.realpath(sys._base_executable), os.path.dirname(pip.origin) if pip else '', sep='\\n')";
const START_DOWNLOAD: &str = include_str!("download.py");
/// Where that script reads which index to ask for which package.
const ROUTES: &str = "/tmp/routes.json";
/// Build backends that take the version from git, which the jail lacks.
const VERSION_VARIABLES: [&str; 4] = [
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
];

pub(crate) struct Pip {
    folder: String,
    toolchain: Toolchain,
    python: String,
    pip: PathBuf,
    settings: PipSettings,
    /// The target branch's.
    indexes: Indexes,
    more_packages: Vec<String>,
}

impl Pip {
    pub(crate) fn new(
        folder: &str,
        target: Files,
        more_packages: &[String],
        operator: &OperatorSetup,
        grant: Grant,
    ) -> Result<Self> {
        let answer = operator.ask("python3", &["-c", WHERE])?;
        let [version, python, pip] = answer.lines().collect::<Vec<_>>()[..] else {
            anyhow::bail!("python3 does not say where it is")
        };
        if pip.is_empty() {
            return Err(refusal(
                "python3 has no pip",
                "install it, as with `apt install python3-pip`",
            ));
        }
        let prefix = Path::new(python)
            .ancestors()
            .nth(2)
            .context("python3 lies in no `bin` folder")?;
        let mut access = installed_at(prefix);
        access.programs.insert(0, Path::new(VENV).join("bin"));
        let libraries = files::entries(&prefix.join("lib"));
        let site_packages = libraries
            .iter()
            .map(|library| library.join("site-packages"));
        hide_installed(prefix, site_packages.collect(), grant, &mut access);
        Ok(Self {
            folder: folder.into(),
            toolchain: Toolchain {
                version: format!("{python} {version}"),
                access,
            },
            python: python.into(),
            pip: pip.into(),
            settings: PipSettings::read(operator, grant)?,
            indexes: requirements::read(target, folder)?.indexes,
            more_packages: more_packages.into(),
        })
    }

    /// `start` is the command that starts pip.
    fn pip(&self, start: [&str; 3], arguments: &[&[String]], shell: &mut Shell) -> Result<Output> {
        let path = format!("PYTHONPATH={PIP}");
        let options = [
            "--disable-pip-version-check",
            "--no-cache-dir",
            "--no-input",
        ];
        let arguments = arguments.iter().copied().flatten().map(String::as_str);
        shell.run(
            &["env", &path]
                .into_iter()
                .chain(start)
                .chain(options)
                .chain(arguments)
                .collect::<Vec<_>>(),
        )
    }

    /// Sets the jail up for downloads from these indexes.
    fn use_indexes(&self, indexes: &Indexes, access: &mut Access) -> Result<()> {
        indexes
            .in_use()
            .try_for_each(|address| self.settings.withheld.check(address))?;
        access.files.insert(
            ROUTES.into(),
            serde_json::to_string(&indexes.routes(&self.settings))?,
        );
        Ok(())
    }

    fn show_pip(&self, access: &mut Access) {
        access.show(&self.pip, format!("{PIP}/pip"));
        access.set("PIP_CONFIG_FILE", format!("/tmp/{SETTINGS}"));
        self.settings.show_files(access);
    }

    /// The arguments that worked: with the lock file's versions if it can be, else without. None where no wheel fits.
    fn download_some(
        &self,
        requirements: &[String],
        shell: &mut Shell,
    ) -> Result<Option<Vec<String>>> {
        let wheels = format!("{PACKAGES}/wheels");
        let download = [
            "download",
            "--only-binary=:all:",
            "--progress-bar=off",
            "--dest",
            &wheels,
            "--find-links",
            &wheels,
        ]
        .map(String::from);
        for pins in [vec![format!("--constraint={PACKAGES}/{PINS}")], vec![]] {
            let batch = [&pins, requirements].concat();
            let output = self.pip(
                [&self.python, "-c", START_DOWNLOAD],
                &[&download, &batch],
                shell,
            )?;
            if output.status == 0 {
                return Ok(Some(batch));
            }
            let does_not_fit = [
                "No matching distribution",
                "ResolutionImpossible",
                "different Python",
                "a download builds nothing",
            ]
            .iter()
            .any(|sign| output.text.contains(sign));
            let is_unreachable = ["Retrying (", "Could not fetch URL"]
                .iter()
                .any(|sign| output.text.contains(sign));
            if is_unreachable || !does_not_fit {
                output.check("pip download")?;
            }
        }
        Ok(None)
    }

    /// All at once, or else one by one, without those that have no wheel.
    fn download_all(
        &self,
        requirements: &BTreeSet<String>,
        shell: &mut Shell,
    ) -> Result<Vec<Vec<String>>> {
        let requirements = Vec::from_iter(requirements.iter().cloned());
        if requirements.is_empty() {
            return Ok(vec![]);
        }
        if let Some(batch) = self.download_some(&requirements, shell)? {
            return Ok(vec![batch]);
        }
        let mut batches = Vec::new();
        for requirement in requirements {
            batches.extend(self.download_some(&[requirement], shell)?);
        }
        Ok(batches)
    }
}

impl PackageManager for Pip {
    fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    fn manifests(&self, files: Files) -> Result<Manifests> {
        let mut wanted = requirements::read(files, &self.folder)?;
        wanted.packages.extend(self.more_packages.iter().cloned());
        let pins = locks::pins(files, &self.folder, &mut wanted)?;
        wanted
            .indexes
            .in_use()
            .try_for_each(|address| self.settings.withheld.check(address))?;
        let sources = wanted
            .addresses
            .iter()
            .chain(wanted.indexes.in_use())
            .cloned()
            .collect();
        let files = [
            (WANTED.into(), serde_json::to_string(&wanted)?),
            (PINS.into(), pins),
        ];
        Ok(Manifests {
            files: files.into(),
            sources,
        })
    }

    fn registries(&self) -> BTreeSet<String> {
        let of_branch = self
            .indexes
            .declared
            .iter()
            .map(|address| names::plain(address));
        self.settings
            .registries()
            .chain(of_branch)
            .chain([names::PYPI.into()])
            .collect()
    }

    fn settings(&self, with_credentials: bool) -> Vec<(&'static str, String)> {
        vec![(
            SETTINGS,
            self.settings
                .pip_conf(&self.indexes.declared, with_credentials),
        )]
    }

    fn download(&self, manifests: &Manifests, packages: &Path, shell: &mut Shell) -> Result<()> {
        let wanted: Requirements = serde_json::from_str(&manifests.files[WANTED])?;
        files::write(&packages.join(PINS), &manifests.files[PINS])?;
        files::make_folder(&packages.join("wheels"))?;
        self.show_pip(&mut shell.jail.access);
        self.use_indexes(&wanted.indexes, &mut shell.jail.access)?;
        let mut batches = self.download_all(&wanted.packages, shell)?;
        self.download_all(&wanted.for_builds, shell)?;
        if !batches
            .iter()
            .flatten()
            .any(|argument| argument == "pytest")
        {
            // The host adds pytest itself, so the project's own index need not have it.
            self.use_indexes(&Indexes::default(), &mut shell.jail.access)?;
            let advice = format!(
                "see whether `pip download pytest` works. A registry that needs a password needs \
                 `registry-credentials`, and {NAME_THE_REPOSITORY}"
            );
            let batch = self.download_some(&["pytest".into()], shell)?;
            batches.push(batch.ok_or_else(|| refusal("pip finds no pytest", advice))?);
        }
        files::write_json(&packages.join(BATCHES), &batches)
    }

    fn download_one(&self, package: &Package, shell: &mut Shell) -> Result<()> {
        let indexes = match &package.origin {
            Origin::Registry(address) => Indexes::only(address),
            _ => self.indexes.for_package(&package.name),
        };
        self.show_pip(&mut shell.jail.access);
        self.use_indexes(&indexes, &mut shell.jail.access)?;
        let wanted = format!("{}=={}", package.name, package.version);
        let arguments = [
            "download",
            "--no-deps",
            "--only-binary=:all:",
            "--ignore-requires-python",
            "--retries=0",
            "--progress-bar=off",
            "--dest",
            PACKAGES,
            &wanted,
        ];
        self.pip(
            [&self.python, "-c", START_DOWNLOAD],
            &[&arguments.map(String::from)],
            shell,
        )?
        .check("pip download")
        .map(drop)
    }

    fn outdates_install(&self, file: &str) -> bool {
        let is_compiled = [".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs"]
            .iter()
            .any(|ending| file.ends_with(ending));
        path::within(&self.folder, file).is_some()
            && (is_compiled
                || ["pyproject.toml", "setup.py", "setup.cfg"].contains(&path::name_of(file)))
    }

    fn offline(
        &self,
        _: &Manifests,
        folders: PackageFolders,
        is_installing: bool,
        access: &mut Access,
    ) -> Result<()> {
        if is_installing {
            access.share(folders.installed, VENV);
            access.show(&self.pip, format!("{PIP}/pip"));
            for name in VERSION_VARIABLES {
                access.set(name, "999.0.0");
            }
        } else {
            access.show(folders.installed, VENV);
            // Ahead of a copy that a dependency brought, and for a project that cannot be installed.
            access.set(
                "PYTHONPATH",
                path::join("/work", &path::join(&self.folder, "src")),
            );
        }
        Ok(())
    }

    fn install(
        &self,
        manifests: &Manifests,
        packages: &Path,
        files: Files,
        shell: &mut Shell,
    ) -> Result<Vec<String>> {
        let wanted: Requirements = serde_json::from_str(&manifests.files[WANTED])?;
        shell
            .run(&[&self.python, "-m", "venv", "--without-pip", VENV])?
            .check("making a virtual environment")?;
        let python = format!("{VENV}/bin/python");
        let install = [
            "install",
            "--quiet",
            "--no-index",
            &format!("--find-links={PACKAGES}/wheels"),
        ]
        .map(String::from);
        let batches: Vec<Vec<String>> =
            serde_json::from_slice(&std::fs::read(packages.join(BATCHES))?)?;
        for batch in &batches {
            self.pip([&python, "-m", "pip"], &[&install, batch], shell)?
                .check("pip install")?;
        }
        let mut warnings = Vec::new();
        for folder in &wanted.projects {
            let editable = [
                "--no-deps",
                "--ignore-requires-python",
                "--editable",
                &path::join("/work", folder),
            ]
            .map(String::from);
            let output = self.pip([&python, "-m", "pip"], &[&install, &editable], shell)?;
            // An application often has a manifest and cannot be installed. The trial shows whether that matters.
            let Some(name) = requirements::name_of(files, folder).filter(|_| output.status != 0)
            else {
                continue;
            };
            // A dependency may have brought the registry's copy, which the tests would import in the project's place.
            let uninstall = ["uninstall", "--yes", &name].map(String::from);
            let removal = self.pip([&python, "-m", "pip"], &[&uninstall], shell)?;
            if removal.text.contains("Successfully uninstalled") {
                warnings.push(format!(
                    "pip cannot install {name} from the work tree. The registry's copy is removed, so that no test runs on it. pip said:\n{}",
                    crate::util::text::end_of(output.text.trim(), 600)
                ));
            }
        }
        Ok(warnings)
    }
}
