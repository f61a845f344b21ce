//! What a file's name says about it. These are the project's lists of source files, manifests and lock files.

use super::{folder_of, is_test, name_of};

const CODE_ENDINGS: &str = "asm astro awk bash bat bazel bzl c cc cjs clj cljs cmake cmd cpp cr cs css cts cu cuh cxx dart \
    ejs el elm erb erl ex exs f90 fish fs glsl go gql gradle graphql groovy h hbs hcl hh hlsl hpp hrl hs htm html hxx inl ino ipp \
    ipynb j2 java jinja jl js jsx kt kts less lua m mjs mk ml mli mm mts nim nix php pl pm prisma proto ps1 psd1 psm1 pxd py pyi \
    pyx r rake rb rkt rs sass scala scss sh sol sql sv svelte swift tcl tf thrift tpp ts tsx vb vbs vhd vim vue wgsl wit zig zsh";
const SETTINGS_ENDINGS: &str = "cfg conf ini json json5 jsonc properties toml xml yaml yml";
const PROSE_ENDINGS: &str = "adoc markdown md mdx rdoc rst txt";
const SNAPSHOT_ENDINGS: &str = "ambr expected golden snap stderr stdout";
const DATA_ENDINGS: &str = "csv geojson jsonl log ndjson psv tsv";

/// Programs that have no ending.
const CODE_NAMES: &str = "configure containerfile dockerfile gemfile gnumakefile gradlew jenkinsfile justfile makefile mvnw \
    rakefile vagrantfile wscript";
const PROSE_NAMES: &str = "architecture authors changelog changes code_of_conduct contributing copying install licence \
    license news notice readme security upgrading";
const MANIFEST_NAMES: &str = "build build.rs cargo.toml cmakelists.txt codeowners compose.yaml compose.yml composer.json \
    configure.ac conftest.py constraints.txt deno.json docker-compose.yaml docker-compose.yml go.mod go.work makefile.am \
    manifest.in meson.build noxfile.py package.json pipfile pnpm-workspace.yaml pom.xml procfile pubspec.yaml py.typed \
    pyproject.toml pytest.ini rust-toolchain rust-toolchain.toml setup.cfg setup.py sitecustomize.py tox.ini";
const MANIFEST_ENDINGS: &str = "cabal csproj gemspec podspec sln";
/// Scripts and the like, which a build or a shell may run.
const BUILD_ENDINGS: &str = "bash bat bazel bzl cmake gradle kts lock mk nix ps1 pth sh";
const LOCK_NAMES: &str = "bun.lock cargo.lock composer.lock deno.lock flake.lock gemfile.lock go.sum go.work.sum mix.lock \
    npm-shrinkwrap.json package-lock.json package.resolved packages.lock.json pdm.lock pipfile.lock pnpm-lock.yaml \
    podfile.lock poetry.lock pubspec.lock uv.lock yarn.lock";

/// Whether a list of words, with spaces between them, has this one in any case.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// What follows the last dot of a file's name. Empty where there is none.
pub(crate) fn ending_of(path: &str) -> &str {
    name_of(path)
        .rsplit_once('.')
        .map_or("", |(_, ending)| ending)
}

/// What a file holds, going by its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Code,
    Settings,
    Prose,
    Snapshot,
    /// Rows of records.
    Data,
    Unknown,
}

pub(crate) fn format_of(path: &str) -> Format {
    let by_ending = [
        (CODE_ENDINGS, Format::Code),
        (SETTINGS_ENDINGS, Format::Settings),
        (PROSE_ENDINGS, Format::Prose),
        (SNAPSHOT_ENDINGS, Format::Snapshot),
        (DATA_ENDINGS, Format::Data),
    ];
    let name = name_of(path);
    match by_ending
        .into_iter()
        .find(|(endings, _)| is_among(ending_of(path), endings))
    {
        Some((_, format)) => format,
        None if is_among(name, CODE_NAMES) || name.starts_with("Dockerfile.") => Format::Code,
        None if is_among(name, PROSE_NAMES) => Format::Prose,
        None => Format::Unknown,
    }
}

/// Whether people write such a file by hand. A `.txt` file can be anything.
pub(crate) fn is_named_as_source(path: &str) -> bool {
    match format_of(path) {
        Format::Code | Format::Settings => true,
        Format::Prose if !is_among(ending_of(path), "txt") => true,
        _ => is_manifest(path),
    }
}

/// Whether it decides what a program or its build does.
pub(crate) fn is_code_or_manifest(path: &str) -> bool {
    format_of(path) == Format::Code || is_manifest(path)
}

/// Whether it tells a package manager or a build tool what the project is.
pub(crate) fn is_manifest(path: &str) -> bool {
    let ending = ending_of(path);
    let lists_requirements =
        path.to_lowercase().contains("requirements") && is_among(ending, "txt in");
    is_among(name_of(path), MANIFEST_NAMES)
        || is_among(ending, MANIFEST_ENDINGS)
        || lists_requirements
}

/// Whether a build, an editor or CI may run it without anyone starting it.
pub(crate) fn is_build_file(path: &str) -> bool {
    let name = name_of(path).to_lowercase();
    is_manifest(path)
        || is_among(&name, CODE_NAMES)
        || is_among(ending_of(path), BUILD_ENDINGS)
        || name.contains(".config.")
        || name.starts_with("requirements")
}

/// Whether a well-known package manager writes a file of this name.
pub(crate) fn is_lock_file(path: &str) -> bool {
    is_among(name_of(path), LOCK_NAMES)
}

/// Whether it is a page that most projects have, such as `README.md`, or lies among the docs.
pub(crate) fn is_project_page(path: &str) -> bool {
    let stem = name_of(path).split('.').next().unwrap_or_default();
    is_among(stem, PROSE_NAMES) || is_under(path, "docs doc")
}

/// Whether a folder above the file has one of these names.
pub(crate) fn is_under(path: &str, folders: &str) -> bool {
    folder_of(path)
        .split('/')
        .any(|folder| is_among(folder, folders))
}

/// What a file is for, going by its name. The order is that in which a reviewer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Code,
    Data,
    Test,
    Snapshot,
    Docs,
}

pub(crate) fn purpose_of(path: &str) -> Purpose {
    let format = format_of(path);
    let is_data = matches!(format, Format::Settings | Format::Data)
        || is_among(ending_of(path), "html svg lock sum po map")
        || (format == Format::Prose && !is_among(name_of(path), "cmakelists.txt"));
    if format == Format::Snapshot || is_under(path, "__snapshots__ snapshots") {
        Purpose::Snapshot
    } else if (format == Format::Prose && !is_manifest(path)) || is_under(path, "docs doc") {
        Purpose::Docs
    } else if is_test(path) {
        Purpose::Test
    } else if is_data {
        Purpose::Data
    } else {
        Purpose::Code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_that_ends_like_prose_is_no_page_of_the_docs() {
        for (path, purpose) in [
            ("CMakeLists.txt", Purpose::Code),
            ("requirements-dev.txt", Purpose::Data),
            ("notes.txt", Purpose::Docs),
            ("LICENSE", Purpose::Docs),
            ("src/gps.C", Purpose::Code),
            ("tests/gps.c", Purpose::Test),
            ("tests/gps.snap", Purpose::Snapshot),
        ] {
            assert_eq!(purpose_of(path), purpose, "{path}");
        }
    }
}
