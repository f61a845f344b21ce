//! Go's modules. They come only through the operator's module proxy, so a `go.mod` names no address.

use super::credentials::without_credentials;
use super::grant::{NAME_THE_REPOSITORY, default_among};
use super::operator::show_local;
use super::{Grant, Manifests, OperatorSetup, PACKAGES, PackageFolders, PackageManager, Toolchain};
use crate::adapters::git::Files;
use crate::adapters::jail::BUILD;
use crate::adapters::jail::{Access, Shell};
use crate::domain::change::dependency::{Ecosystem, Origin, Package};
use crate::domain::change::path;
use crate::util::error::refusal;
use anyhow::Result;
use globset::GlobBuilder;
use serde::Deserialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Above any real line of go.mod or go.sum.
const MAX_LINE_BYTES: usize = 1000;
const SETTINGS: &str = "go.env";
const PUBLIC_PROXY: &str = "https://proxy.golang.org";

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct GoEnv {
    goroot: PathBuf,
    goversion: String,
    goproxy: String,
    gosumdb: String,
    gonosumdb: String,
    gonoproxy: String,
    goprivate: String,
    gomodcache: PathBuf,
}

impl GoEnv {
    /// The module proxies that the grant allows.
    fn proxies(&self, grant: Grant) -> Vec<&str> {
        let mut proxies: Vec<_> = self
            .goproxy
            .split([',', '|'])
            .filter(|proxy| !["direct", "off", ""].contains(proxy))
            .collect();
        if grant < Grant::LocalCopies {
            let is_the_cache = |folder: &str| Path::new(folder).starts_with(&self.gomodcache);
            proxies.retain(|proxy| !proxy.strip_prefix("file://").is_some_and(is_the_cache));
        }
        match proxies.last() {
            // A private proxy stands before the one that has everything else.
            Some(last) if grant < Grant::PrivateRegistries => {
                vec![default_among(&proxies, PUBLIC_PROXY, last)]
            }
            _ => proxies,
        }
    }

    /// The patterns of the modules that no proxy is asked for.
    fn private_patterns(&self, grant: Grant) -> Vec<&str> {
        let lists = if grant < Grant::PrivateRegistries {
            // The default proxy may serve them too.
            vec![&self.gonoproxy, &self.goprivate, &self.gonosumdb]
        } else if self
            .proxies(grant)
            .iter()
            .all(|proxy| proxy.starts_with("file://"))
        {
            vec![]
        } else {
            vec![&self.gonoproxy]
        };
        // `*` turns a check off, and calls no module private.
        let patterns = lists.into_iter().flat_map(|list| list.split(','));
        patterns
            .map(|pattern| pattern.trim_end_matches('/'))
            .filter(|pattern| !["", "*", "none"].contains(pattern))
            .collect()
    }

    fn is_private(&self, module: &str, grant: Grant) -> bool {
        // Servers ignore case, so another spelling must not get past.
        let glob = |pattern| {
            GlobBuilder::new(pattern)
                .literal_separator(true)
                .case_insensitive(true)
                .build()
                .ok()
        };
        let mut matchers = self
            .private_patterns(grant)
            .into_iter()
            .filter_map(glob)
            .map(|glob| glob.compile_matcher());
        matchers.any(|matcher| {
            Path::new(module)
                .ancestors()
                .any(|start| matcher.is_match(start))
        })
    }
}

pub(crate) struct Go {
    folder: String,
    toolchain: Toolchain,
    env: GoEnv,
    grant: Grant,
}

impl Go {
    pub(crate) fn new(folder: &str, operator: &OperatorSetup, grant: Grant) -> Result<Self> {
        let env: GoEnv = serde_json::from_str(&operator.ask("go", &["env", "-json"])?)?;
        let program = operator.find("go")?;
        let mut access = Access {
            read_only: vec![env.goroot.clone(), program.clone()],
            ..Access::default()
        };
        access.programs.extend(program.parent().map(PathBuf::from));
        access.set("GOROOT", env.goroot.to_string_lossy());
        // Else a `toolchain` line picks a program to download and run.
        access.set("GOTOOLCHAIN", "local");
        access.set("GOMODCACHE", format!("{PACKAGES}/go"));
        Ok(Self {
            folder: folder.into(),
            toolchain: Toolchain {
                version: env.goversion.clone(),
                access,
            },
            env,
            grant,
        })
    }

    fn download_modules(&self, modules: &[&str], shell: &mut Shell) -> Result<()> {
        if self.proxies().is_empty() {
            return Err(refusal(
                "GOPROXY names no module proxy that this download may use",
                "set it to one other than your module cache; Draftbox fetches from no repository",
            ));
        }
        shell.jail.access.set("GOENV", format!("/tmp/{SETTINGS}"));
        show_local(&self.proxies(), &mut shell.jail.access);
        shell
            .run(&[&["go", "mod", "download", "-modcacherw"], modules].concat())?
            .check("go mod download")
            .map(drop)
    }

    fn proxies(&self) -> String {
        self.env.proxies(self.grant).join(",")
    }

    fn refuse_private(&self, module: &str) -> Result<()> {
        if !self.env.is_private(module, self.grant) {
            return Ok(());
        }
        let advice = if self.grant < Grant::PrivateRegistries {
            NAME_THE_REPOSITORY
        } else {
            "Draftbox fetches from no repository; if your proxy serves the module, set GONOPROXY=none"
        };
        Err(refusal(
            format!(
                "your Go settings call the module {module:?} private, so no proxy is asked for it"
            ),
            advice,
        ))
    }
}

impl PackageManager for Go {
    fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    fn manifests(&self, files: Files) -> Result<Manifests> {
        let mut manifests = Manifests::default();
        let own = files.settings(&self.folder, "go.mod").unwrap_or_default();
        if !own.contains("require") || files.has(&path::join(&self.folder, "vendor/modules.txt")) {
            return Ok(manifests);
        }
        for package in locked(&own, "") {
            match &package.origin {
                Origin::Elsewhere(replacement) => {
                    self.refuse_private(replacement.split(' ').next().unwrap_or_default())?
                }
                _ => self.refuse_private(&package.name)?,
            }
        }
        // `replace` and `use` may name any other module of the repository.
        let is_manifest = |file: &&str| {
            ["go.mod", "go.sum", "go.work", "go.work.sum"].contains(&path::name_of(file))
        };
        for file in files.under("").into_iter().filter(is_manifest) {
            manifests
                .files
                .extend(files.text(file).map(|text| (file.into(), text)));
        }
        manifests
            .files
            .insert(path::join(&self.folder, "download-here"), String::new());
        Ok(manifests)
    }

    fn settings(&self, with_credentials: bool) -> Vec<(&'static str, String)> {
        let GoEnv {
            gosumdb, gonosumdb, ..
        } = &self.env;
        let proxies = self.proxies();
        // For a private module that only another module requires.
        let private = self.env.private_patterns(self.grant).join(",");
        let text = format!(
            "GOPROXY={proxies}\nGONOPROXY={private}\nGOSUMDB={gosumdb}\nGONOSUMDB={gonosumdb}\nGOVCS=*:off\n"
        );
        vec![(
            SETTINGS,
            if with_credentials {
                text
            } else {
                without_credentials(&text)
            },
        )]
    }

    fn download(&self, _: &Manifests, _: &Path, shell: &mut Shell) -> Result<()> {
        shell.jail.access.folder = self.folder.clone();
        self.download_modules(&[], shell)
    }

    fn download_one(&self, package: &Package, shell: &mut Shell) -> Result<()> {
        self.refuse_private(&package.name)?;
        if !package.hashes.is_empty() {
            // The host checks it against go.sum.
            shell.jail.access.set("GOSUMDB", "off");
        }
        self.download_modules(&[&package.label()], shell)
    }

    fn copies_of(&self, package: &Package) -> Vec<PathBuf> {
        let escape = |sign: char| {
            if sign.is_uppercase() {
                format!("!{}", sign.to_ascii_lowercase())
            } else {
                sign.into()
            }
        };
        let file: String = format!("{}/@v/{}.zip", package.name, package.version)
            .chars()
            .map(escape)
            .collect();
        vec![self.env.gomodcache.join("cache/download").join(file)]
    }

    fn offline(
        &self,
        _: &Manifests,
        _: PackageFolders,
        _: bool,
        access: &mut Access,
    ) -> Result<()> {
        access.set("GOPROXY", "off");
        access.set("GOSUMDB", "off");
        access.set("GOCACHE", format!("{BUILD}/go"));
        Ok(())
    }
}

/// The modules that a go.mod requires, with its replacements applied.
pub(crate) fn locked(manifest: &str, sums: &str) -> Vec<Package> {
    let sum = |line| {
        Some((
            (str::split(line, ' ').next()?, line.split(' ').nth(1)?),
            line.split(' ').nth(2)?,
        ))
    };
    let sums: HashMap<_, _> = sums
        .lines()
        .filter(|line| line.len() <= MAX_LINE_BYTES)
        .filter_map(sum)
        .collect();
    let mut block = "";
    let mut required = Vec::new();
    let mut replaced = HashMap::new();
    for line in manifest.lines().filter(|line| line.len() <= MAX_LINE_BYTES) {
        let mut words: Vec<_> = line
            .split("//")
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .map(|word| word.trim_matches('"'))
            .collect();
        match words[..] {
            [directive, "("] => block = directive,
            [")"] => block = "",
            _ if !block.is_empty() => words.insert(0, block),
            _ => {}
        }
        match words[..] {
            ["require", name, version] => {
                required.push((name, version, !line.contains("// indirect")))
            }
            ["replace", name, ref rest @ ..] => {
                let mut sides = rest.split(|word| *word == "=>");
                if let (Some(only), Some([other, version @ ..])) = (sides.next(), sides.next()) {
                    replaced.insert(
                        (name, only.first().copied()),
                        (*other, version.first().copied().unwrap_or_default()),
                    );
                }
            }
            _ => {}
        }
    }
    let package = |(name, version, is_direct)| {
        let (other, replacing) = replaced
            .get(&(name, Some(version)))
            .or(replaced.get(&(name, None)))
            .copied()
            .unwrap_or((name, version));
        let (origin, version) = if other == name {
            (Origin::Usual, replacing)
        } else {
            (Origin::Elsewhere(format!("{other} {replacing}")), version)
        };
        let hashes = sums
            .get(&(name, version))
            .map(|hash| hash.to_string())
            .into_iter()
            .collect();
        Package {
            origin,
            hashes,
            is_direct,
            ..Package::new(Ecosystem::Go, name, version)
        }
    };
    required.into_iter().map(package).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_gets_the_one_proxy_that_serves_public_modules() {
        let proxies = |goproxy: &str, grant| {
            GoEnv {
                goproxy: goproxy.into(),
                gomodcache: "/cache".into(),
                ..GoEnv::default()
            }
            .proxies(grant)
            .join(" ")
        };
        let list = "file:///cache/cache/download,https://own|https://mirror,direct";
        assert_eq!(proxies(list, Grant::DefaultRegistry), "https://mirror");
        assert_eq!(
            proxies(list, Grant::PrivateRegistries),
            "https://own https://mirror"
        );
        assert_eq!(
            proxies(list, Grant::LocalCopies),
            "file:///cache/cache/download https://own https://mirror"
        );
        assert_eq!(
            proxies(
                "https://proxy.golang.org,https://own",
                Grant::DefaultRegistry
            ),
            PUBLIC_PROXY
        );
    }

    #[test]
    fn a_private_module_is_asked_of_a_proxy_only_where_the_operators_go_would_ask() {
        let env = |gonoproxy: &str| GoEnv {
            goproxy: "https://mirror".into(),
            goprivate: "*.corp.example,a.io/corp".into(),
            gonosumdb: "*".into(),
            gonoproxy: gonoproxy.into(),
            ..GoEnv::default()
        };
        let modules = ["git.corp.example/a", "a.io/Corp/b/v2", "a.io/corporate"];
        assert_eq!(
            modules.map(|module| env("none").is_private(module, Grant::DefaultRegistry)),
            [true, true, false]
        );
        assert!(!env("none").is_private("a.io/corp/b", Grant::LocalCopies));
        assert!(env("a.io/corp").is_private("a.io/corp/b", Grant::LocalCopies));
    }

    #[test]
    fn a_replacement_for_one_version_leaves_the_others() {
        let version = |required: &str| {
            locked(
                &format!(
                    "require a.io/x {required}\nreplace (\n a.io/x v1.0.0 => a.io/x v1.0.1\n)"
                ),
                "",
            )
            .remove(0)
            .version
        };
        assert_eq!(["v1.0.0", "v1.5.0"].map(version), ["v1.0.1", "v1.5.0"]);
    }
}
