//! Builds the `draftbox` crate for an interface, once.

use super::interface::Interface;
use super::rustc::Toolchain;
use crate::util::{cache_file, files, text};
use anyhow::{Context, Result, anyhow};
use heck::ToUpperCamelCase;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use wit_bindgen_core::wit_parser::TypeDefKind;
use wit_bindgen_core::{Files, WorldGenerator};
use wit_bindgen_rust::{Opts, to_rust_ident};

const LIBRARY: &str = "libdraftbox.rlib";
const CHECKSUM: &str = "libdraftbox.crc";
const BUILD_TIMEOUT: Duration = Duration::from_secs(300);
const SOURCES: [(&str, &str); 8] = [
    ("lib.rs", include_str!("../../../sdk/lib.rs")),
    ("builders.rs", include_str!("../../../sdk/builders.rs")),
    ("calls.rs", include_str!("../../../sdk/calls.rs")),
    ("display.rs", include_str!("../../../sdk/display.rs")),
    ("lines.rs", include_str!("../../../sdk/lines.rs")),
    ("search.rs", include_str!("../../../sdk/search.rs")),
    ("show.rs", include_str!("../../../sdk/show.rs")),
    ("runtime.rs", include_str!("../../../sdk/runtime.rs")),
];

/// Changes whenever the same source could compile to another program.
pub(crate) fn version(interface: &Interface) -> String {
    let sources = SOURCES.iter().map(|(_, source)| *source);
    text::digest(sources.chain([env!("CARGO_PKG_VERSION"), &interface.digest()]))
}

/// The folder that holds `libdraftbox.rlib`.
pub(crate) fn built(interface: &Interface, toolchain: &Toolchain, cache: &Path) -> Result<PathBuf> {
    let folder = cache
        .join("sdk")
        .join(&text::digest([&version(interface), &toolchain.version, CHECKSUM])[..20]);
    if folder.exists() && is_damaged(&folder) {
        let _only_builder = files::lock(&folder.with_added_extension("lock"))?;
        // Another process may have rebuilt it meanwhile.
        if folder.exists() && is_damaged(&folder) {
            tracing::warn!(
                "the cache's {} was damaged, and is rebuilt",
                folder.display()
            );
            fs::remove_dir_all(files::retire(&folder)?)?;
        }
    }
    files::build_once(&folder, |fresh| {
        for (name, source) in SOURCES {
            fs::write(fresh.join(name), source)?;
        }
        fs::write(fresh.join("bindings.rs"), bindings(interface)?)?;
        let arguments = [
            "lib.rs",
            "--crate-type=rlib",
            "--crate-name=draftbox",
            "-Copt-level=1",
        ];
        toolchain
            .build_sdk(&arguments, fresh, BUILD_TIMEOUT)?
            .map_err(|errors| anyhow!(errors))?;
        Ok(fs::write(
            fresh.join(CHECKSUM),
            cache_file::checksum(&fs::read(fresh.join(LIBRARY))?),
        )?)
    })
    .context("cannot build the SDK")?;
    Ok(folder)
}

fn is_damaged(folder: &Path) -> bool {
    match (
        fs::read(folder.join(LIBRARY)),
        fs::read(folder.join(CHECKSUM)),
    ) {
        (Ok(library), Ok(checksum)) => checksum != cache_file::checksum(&library),
        _ => true,
    }
}

impl Interface {
    /// Each added function as a program calls it, read from the generated bindings.
    pub fn rust_signatures(&self) -> Result<Vec<String>> {
        let source = bindings(self)?;
        let added = self
            .functions
            .iter()
            .filter(|function| function.extension.is_some());
        let signature = |function: &super::Function| {
            let (module, name) = (
                to_rust_ident(&function.module),
                to_rust_ident(&function.name),
            );
            let (_, inside) = source.rsplit_once(&format!("pub mod {module} {{"))?;
            let (rest, _) = inside
                .split_once(&format!("pub fn {name}("))?
                .1
                .split_once('{')?;
            Some(format!(
                "draftbox::ext::{module}::{name}({}",
                text::one_line(rest).replace("_rt::", "").replace(",)", ")")
            ))
        };
        added
            .map(|function| {
                signature(function).with_context(|| format!("the bindings lack {}", function.id()))
            })
            .collect()
    }
}

fn bindings(interface: &Interface) -> Result<String> {
    let options = Opts {
        runtime_path: Some("crate::bindings::runtime".into()),
        bitflags_path: Some("crate::bindings::runtime".into()),
        additional_derive_attributes: vec!["PartialEq".into()],
        generate_all: true,
        generate_unused_types: true,
        ..Default::default()
    };
    let (mut resolve, mut generated) = (interface.resolve.clone(), Files::default());
    options
        .build()
        .generate(&mut resolve, interface.world, &mut generated)?;
    let mut source: String = generated
        .iter()
        .map(|(_, bytes)| String::from_utf8_lossy(bytes))
        .collect();
    source += "#[path = \"runtime.rs\"] mod runtime;\npub mod ext {\n";
    for extension in interface
        .extensions
        .iter()
        .map(|&id| &resolve.interfaces[id])
    {
        let package = extension.package.context("an interface has no package")?;
        let namespace = to_rust_ident(&resolve.packages[package].name.namespace);
        let package = to_rust_ident(&wit_bindgen_core::name_package_module(&resolve, package));
        let name = to_rust_ident(extension.name.as_deref().unwrap_or_default());
        source += &format!("pub use super::{namespace}::{package}::{name};\n");
        for (own, &id) in &extension.types {
            if matches!(
                resolve.types[id].kind,
                TypeDefKind::Record(_) | TypeDefKind::Variant(_) | TypeDefKind::Enum(_)
            ) && own != "guest"
            {
                let shown = r#"fn shown(&self) -> String { format!("{self:?}") }"#;
                source += &format!(
                    "impl crate::Show for {name}::{} {{ {shown} }}\n",
                    own.to_upper_camel_case()
                );
            }
        }
    }
    Ok(source + "}\n")
}
