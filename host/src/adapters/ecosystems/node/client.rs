//! The program that installs a Node project's packages. The kind of the lock file chooses it, and `packageManager` does not.

use super::locked::is_modern_yarn_lock;
use super::settings::NodeSettings;
use crate::adapters::ecosystems::{OperatorSetup, PACKAGES};
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Shell};
use crate::util::error::refusal;
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Npm,
    Pnpm,
    YarnClassic,
    Yarn,
}

pub(crate) struct Client {
    pub kind: Kind,
    npm: String,
    program: String,
    /// The package that holds the program, where the operator has none that reads this lock file.
    to_fetch: Option<String>,
}

impl Client {
    /// `prefix` is node's. `access` gets what it takes to run the client.
    pub(crate) fn new(
        target: Files,
        root: &str,
        prefix: &Path,
        operator: &OperatorSetup,
        access: &mut Access,
    ) -> Result<Self> {
        let mut installed = |name: &str, package: &str, majors: RangeInclusive<u32>| {
            let candidates = operator
                .find(name)
                .into_iter()
                .chain(prefix.join("bin").join(name).canonicalize());
            // A shim, such as corepack's, belongs to another package or to none.
            let (program, folder) = candidates.into_iter().find_map(|program| {
                let folder = program.ancestors().nth(2)?.to_owned();
                let manifest: Value =
                    serde_json::from_str(&operator.read(folder.join("package.json"))).ok()?;
                let major = manifest["version"]
                    .as_str()?
                    .split('.')
                    .next()?
                    .parse()
                    .ok()?;
                (manifest["name"] == package && majors.contains(&major))
                    .then_some((program, folder))
            })?;
            access.read_only.push(folder);
            Some(program.to_string_lossy().into_owned())
        };
        let npm = installed("npm", "npm", 7..=u32::MAX).ok_or_else(|| {
            refusal(
                "npm 7 or later is not on PATH",
                "install it, to run this project's tests",
            )
        })?;
        let pnpm_lock = target.settings(root, "pnpm-lock.yaml");
        let pnpm_version = pnpm_lock.as_deref().and_then(|lock| {
            lock.split_once("lockfileVersion:")?
                .1
                .chars()
                .find(char::is_ascii_digit)
        });
        // The last is the release to fetch.
        let (kind, name, package, majors, release) =
            match (pnpm_version, target.settings(root, "yarn.lock")) {
                (Some('5'), _) => (Kind::Pnpm, "pnpm", "pnpm", 7..=7, 7),
                (Some('6'), _) => (Kind::Pnpm, "pnpm", "pnpm", 8..=8, 8),
                (Some(_), _) => (Kind::Pnpm, "pnpm", "pnpm", 9..=10, 10),
                _ if target.settings(root, "pnpm-workspace.yaml").is_some() => {
                    (Kind::Pnpm, "pnpm", "pnpm", 9..=10, 10)
                }
                (_, Some(lock)) if is_modern_yarn_lock(&lock) => {
                    (Kind::Yarn, "yarn", "@yarnpkg/cli-dist", 4..=4, 4)
                }
                (_, Some(_)) => (Kind::YarnClassic, "yarn", "yarn", 1..=1, 1),
                _ => {
                    return Ok(Self {
                        kind: Kind::Npm,
                        program: npm.clone(),
                        npm,
                        to_fetch: None,
                    });
                }
            };
        Ok(match installed(name, package, majors) {
            Some(program) => Self {
                kind,
                npm,
                program,
                to_fetch: None,
            },
            None => {
                let program = format!("{PACKAGES}/client/node_modules/.bin/{name}");
                Self {
                    kind,
                    npm,
                    program,
                    to_fetch: Some(format!("{package}@{release}")),
                }
            }
        })
    }

    pub(crate) fn download(
        &self,
        sources: &BTreeSet<String>,
        settings: &NodeSettings,
        shell: &mut Shell,
    ) -> Result<()> {
        let access = &mut shell.jail.access;
        // As variables, which outrank any `.npmrc` that a package brings.
        for (name, value) in [
            ("ignore_scripts", "true"),
            ("git", "false"),
            ("allow_git", "none"),
            ("globalconfig", "/tmp/none"),
        ] {
            access.set(&format!("npm_config_{name}"), value);
        }
        if sources.is_subset(&settings.origins()) {
            access.set("npm_config_allow_remote", "none");
        }
        let npm_install = [
            "node",
            &self.npm,
            "install",
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
        ];
        if let Some(package) = &self.to_fetch {
            let place = [
                &format!("--prefix={PACKAGES}/client"),
                &format!("--registry={}", settings.own_registry),
                package.as_str(),
            ];
            shell
                .run(&[&npm_install[..], &place].concat())?
                .check(&format!("npm install {package}"))?;
        }
        let start = ["node", &self.program, "install"];
        let output = match self.kind {
            Kind::Npm => {
                let output = shell.run(&npm_install)?;
                if output.text.contains("ERESOLVE") && output.status != 0 {
                    shell.run(&[&npm_install[..], &["--legacy-peer-deps"]].concat())?
                } else {
                    output
                }
            }
            Kind::Pnpm => shell.run(
                &[
                    &start[..],
                    &PNPM_OPTIONS,
                    &["--ignore-scripts", "--no-frozen-lockfile"],
                ]
                .concat(),
            )?,
            Kind::YarnClassic => shell.run(
                &[
                    &start[..],
                    &[
                        "--ignore-scripts",
                        "--ignore-engines",
                        "--non-interactive",
                        "--no-progress",
                    ],
                ]
                .concat(),
            )?,
            Kind::Yarn => shell.run(&[&start[..], &["--mode=skip-build"]].concat())?,
        };
        output.check("installing the packages").map(drop)
    }

    /// Leaves one package's archive under [`PACKAGES`]. `registry` holds the options that say where it is from.
    pub(crate) fn pack(&self, package: &str, registry: &[String], shell: &mut Shell) -> Result<()> {
        let place = format!("--pack-destination={PACKAGES}");
        let options = [
            "--ignore-scripts",
            "--globalconfig=/tmp/none",
            "--fetch-retries=0",
            "--no-update-notifier",
            "--loglevel=error",
        ];
        let registry: Vec<_> = registry.iter().map(String::as_str).collect();
        shell
            .run(
                &[
                    &["node", &self.npm, "pack", package, &place],
                    &options[..],
                    &registry,
                ]
                .concat(),
            )?
            .check("npm pack")
            .map(drop)
    }

    /// The commands that run the install scripts, of the packages and of the project itself.
    pub(crate) fn rebuild(&self) -> Vec<Vec<&str>> {
        match self.kind {
            Kind::Pnpm => vec![self.command(&["rebuild", "--recursive"])],
            _ => vec![self.command(&["rebuild"]), self.prepare()],
        }
    }

    pub(crate) fn prepare(&self) -> Vec<&str> {
        match self.kind {
            Kind::Pnpm => self.command(&[
                "--recursive",
                "--include-workspace-root",
                "--if-present",
                "run",
                "prepare",
            ]),
            _ => self.command(&["run", "prepare", "--if-present"]),
        }
    }

    /// For a jail with no network, where npm also serves Yarn's projects.
    fn command<'a>(&'a self, arguments: &[&'a str]) -> Vec<&'a str> {
        if self.kind == Kind::Pnpm {
            return [&["node", &self.program], &PNPM_OPTIONS[..], arguments].concat();
        }
        [
            &["node", &self.npm, "--offline", "--no-update-notifier"],
            arguments,
        ]
        .concat()
    }
}

const PNPM_OPTIONS: [&str; 8] = [
    "--config.ignore-pnpmfile=true",
    "--config.manage-package-manager-versions=false",
    "--config.package-manager-strict=false",
    "--config.confirm-modules-purge=false",
    "--config.update-notifier=false",
    "--config.store-dir=/tmp/pnpm-store",
    "--config.package-import-method=copy",
    "--reporter=append-only",
];
