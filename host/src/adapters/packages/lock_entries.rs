//! Reads all that a lock file says on where its packages come from, to tell a routine change from any other.
//!
//! `locked` takes from the same files only the packages that can be downloaded. Here no entry may be passed over.

use super::locked::{self, LockFormat};
use super::node;
use crate::domain::lock_change::{LockChange, LockEntry};
use crate::domain::pull_request::{Change, ChangedFile, ReviewedCode, Revision};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use url::Url;

#[rustfmt::skip]
const SOURCE_KEYS: [&str; 11] =
    ["source", "resolved", "resolution", "link", "replace", "git", "url", "path", "ref", "revision", "subdirectory"];
const HASH_KEYS: [&str; 3] = ["checksum", "integrity", "hash"];
const SCRIPT_KEYS: [&str; 3] = ["hasInstallScript", "requiresBuild", "prepare"];
/// Each lists the archives of a Python package.
const ARCHIVE_KEYS: [&str; 3] = ["wheels", "sdist", "files"];
const PUBLIC_SOURCES: [&str; 7] = [
    "registry+https://github.com/rust-lang/crates.io-index",
    "sparse+https://index.crates.io/",
    "https://registry.npmjs.org/NAME/-/NAME-VERSION.tgz",
    "https://registry.yarnpkg.com/NAME/-/NAME-VERSION.tgz",
    "NAME@npm:VERSION",
    "https://pypi.org/simple",
    "https://files.pythonhosted.org",
];
/// The name of the entry for what belongs to no package.
const REST: &str = "the rest of the file";

/// None where the file is no lock file that can be read, on either side.
pub fn change_of(file: &ChangedFile, code: &dyn ReviewedCode) -> Option<LockChange> {
    let format = LockFormat::of(&file.path)?;
    let side = |at, is_there: bool| {
        if !is_there {
            return Some(None);
        }
        let path = file.path_at(at);
        let text = code.text(path, at).filter(|_| LockFormat::of(path) == Some(format))?;
        entries(format, text.trim_start_matches('\u{feff}')).ok().map(Some)
    };
    let base = side(Revision::Base, file.change != Change::Added)?;
    let head = side(Revision::Head, file.change != Change::Removed)?;
    let has_manifest_change = code.pr().files.iter().any(|other| locked::is_manifest(&other.path));
    Some(LockChange::between(base.as_deref(), head.as_deref(), has_manifest_change))
}

fn entries(format: LockFormat, text: &str) -> Result<Vec<LockEntry>> {
    match format {
        LockFormat::Cargo | LockFormat::Python => in_toml(text),
        LockFormat::Npm => in_npm_lock(serde_json::from_str(text)?),
        LockFormat::Pnpm => in_pnpm_lock(node::yaml_documents(text)?),
        LockFormat::Yarn if node::locked::is_modern_yarn_lock(text) => {
            let [Value::Object(lock)] = &node::yaml_documents(text)?[..] else {
                bail!("it is not one table")
            };
            Ok(lock.iter().filter(|(key, _)| *key != "__metadata").flat_map(in_yarn_entry).collect())
        }
        LockFormat::Yarn => Ok(classic_yarn_lock(text)?
            .iter()
            .flat_map(|(key, fields)| in_yarn_entry((key, fields)))
            .collect()),
        LockFormat::GoSum => text.lines().filter(|line| !line.is_empty()).map(in_go_sum).collect(),
    }
}

fn in_toml(text: &str) -> Result<Vec<LockEntry>> {
    let mut lock: Map<String, Value> = toml::from_str(text)?;
    let Some(Value::Array(packages)) = lock.remove("package") else { bail!("it lists no package") };
    // Poetry once kept the hashes at the file's end.
    let files = lock.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()?.remove("files"));
    let mut entries = vec![rest(&lock.into())];
    for mut package in packages {
        let name = package["name"].as_str().context("a package has no name")?.to_owned();
        if let Some(own) = files.as_ref().and_then(|files| files.get(&name)) {
            package["wheels"] = own.clone();
        }
        entries.push(entry(&name, &package));
    }
    Ok(entries)
}

fn in_npm_lock(mut lock: Map<String, Value>) -> Result<Vec<LockEntry>> {
    let by_place = lock.remove("packages");
    // Format 1 has only this tree, and format 2 has both.
    let mut trees = Vec::from_iter(lock.remove("dependencies"));
    ensure!(by_place.is_some() || !trees.is_empty(), "it lists no package");
    let mut entries = vec![rest(&lock.into())];
    for (place, fields) in by_place.iter().flat_map(node::locked::fields) {
        let own_name = fields["name"].as_str().unwrap_or(place);
        entries.push(entry(place.rsplit_once("node_modules/").map_or(own_name, |(_, name)| name), fields));
    }
    while let Some(Value::Object(tree)) = trees.pop() {
        for (name, mut fields) in tree {
            trees.extend(
                fields
                    .as_object_mut()
                    .and_then(|fields| fields.remove("dependencies"))
                    .filter(Value::is_object),
            );
            entries.push(entry(&name, &fields));
        }
    }
    Ok(entries)
}

fn in_pnpm_lock(mut documents: Vec<Value>) -> Result<Vec<LockEntry>> {
    ensure!(documents.iter().any(|lock| lock.get("lockfileVersion").is_some()), "it states no format");
    let mut aliases = Vec::new();
    let mut entries = Vec::new();
    for lock in &mut documents {
        pnpm_aliases(lock, &mut aliases);
        let packages = lock.as_object_mut().and_then(|lock| lock.remove("packages")).unwrap_or_default();
        for (key, fields) in node::locked::fields(&packages) {
            let (name, version) = node::locked::split_pnpm_key(key).unwrap_or((key, String::new()));
            let mut fields = fields.as_object().context("a package is no table")?.clone();
            fields.entry("version").or_insert(version.into());
            entries.push(entry(name, &fields.into()));
        }
    }
    let mut rest = rest(&documents.into());
    for (name, target) in aliases {
        rest.sources.insert(format!("{name} as {target}"));
        rest.addresses.insert(target);
    }
    entries.push(rest);
    Ok(entries)
}

/// Finds each dependency that pnpm gives another package or a folder, in the place of a version.
fn pnpm_aliases(value: &Value, found: &mut Vec<(String, String)>) {
    for (key, inner) in node::locked::fields(value) {
        if !node::locked::LISTS.contains(&key.as_str()) {
            pnpm_aliases(inner, found);
            continue;
        }
        for (name, given) in node::locked::fields(inner) {
            let version = given["version"].as_str().or(given.as_str()).unwrap_or("0");
            let target = node::locked::without_peers(version);
            if semver::Version::parse(&target).is_err() {
                found.push((name.clone(), target));
            }
        }
    }
}

/// One entry for each name that its key lists, since each of them then gets this package.
fn in_yarn_entry<'a>((key, fields): (&'a String, &'a Value)) -> impl Iterator<Item = LockEntry> + 'a {
    key.split(',').map(|descriptor| {
        let descriptor = descriptor.trim().trim_matches('"');
        entry(node::locked::split(descriptor).map_or(descriptor, |(name, _)| name), fields)
    })
}

/// Yarn 1's entries, each with its fields. What lies deeper than a field goes under `dependencies`.
fn classic_yarn_lock(text: &str) -> Result<Vec<(String, Value)>> {
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut entries = Vec::new();
    for block in lines.chunk_by(|_, next| next.starts_with("  ")) {
        let key = block[0].strip_suffix(':').context("an entry has no key")?;
        let mut fields = Map::new();
        let mut deeper = Vec::new();
        for line in &block[1..] {
            ensure!(!line.contains(|sign: char| sign == '\\' || sign.is_control()), "it holds an escape");
            match line[2..].split_once(' ') {
                Some((name, value)) if !name.is_empty() => {
                    let earlier =
                        fields.insert(name.trim_matches(['"', ':']).into(), value.trim_matches('"').into());
                    ensure!(earlier.is_none(), "a field is there twice");
                }
                _ => deeper.push(line.trim()),
            }
        }
        fields.insert("dependencies".into(), deeper.into());
        entries.push((key.into(), fields.into()));
    }
    Ok(entries)
}

fn in_go_sum(line: &str) -> Result<LockEntry> {
    let [name, version, hash] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("a line is no sum")
    };
    ensure!(hash.starts_with("h1:"), "a line is no sum");
    Ok(LockEntry {
        name: name.into(),
        version: version.into(),
        hashes: [hash.into()].into(),
        ..LockEntry::default()
    })
}

fn rest(fields: &Value) -> LockEntry {
    entry(REST, &json!({ "all": fields }))
}

/// The keys of all formats are read alike. Under an unknown one, any hash and any address counts.
fn entry(name: &str, fields: &Value) -> LockEntry {
    let version = fields["version"].as_str().unwrap_or_default();
    let mut entry = LockEntry { name: name.into(), version: version.into(), ..LockEntry::default() };
    for (field, value) in node::locked::fields(fields) {
        let field = field.as_str();
        match field {
            _ if node::PROSE.contains(&field) => {}
            _ if SCRIPT_KEYS.contains(&field) => entry.has_install_script |= *value != false,
            "bin" => entry.programs.extend(node::locked::fields(value).map(|(program, _)| program.clone())),
            "name" if value == name => {}
            "version" if is_plain(version) => {}
            _ => for_each_leaf(field, value, &mut |key, text| {
                let is_archive = ARCHIVE_KEYS.contains(&field);
                let is_source = SOURCE_KEYS.contains(&field) || ["name", "version"].contains(&field);
                let is_an_edge = field.to_lowercase().contains("dependencies") || field == "requires";
                if !is_an_edge && is_hash(key, text) {
                    entry.hashes.insert(text.into());
                } else if is_source || text.contains("://") || (is_archive && key == "path") {
                    add_source(&mut entry, text, is_archive);
                }
            }),
        }
    }
    entry.has_install_script |= has_only_source_archives(fields);
    entry
}

fn is_hash(key: &str, text: &str) -> bool {
    // There are packages called `hash` and `checksum`, whose versions are no hashes.
    HASH_KEYS.contains(&key.split(' ').next().unwrap_or_default()) && semver::Version::parse(text).is_err()
}

/// Python builds such a package, by running its code.
fn has_only_source_archives(fields: &Value) -> bool {
    let mut archives = Vec::new();
    for field in ARCHIVE_KEYS {
        for_each_leaf(field, &fields[field], &mut |key, text| {
            if ["url", "file", "path"].contains(&key) {
                archives.push(text.to_owned());
            }
        });
    }
    !archives.is_empty() && !archives.iter().any(|archive| archive.ends_with(".whl"))
}

fn add_source(entry: &mut LockEntry, address: &str, is_archive: bool) {
    // Yarn 1 puts the archive's hash behind its address.
    let address = match address.split_once('#') {
        Some((archive, hash)) if archive.ends_with(".tgz") => {
            entry.hashes.insert(hash.into());
            archive
        }
        _ => address,
    };
    let source = if is_archive { server_of_archive(entry, address) } else { blanked(entry, address) };
    let source = source.unwrap_or_else(|| address.into());
    // A text that only looks blanked must not pass for the public registry.
    if !PUBLIC_SOURCES.contains(&source.as_str()) || address.contains("NAME") {
        entry.sources.insert(source);
    }
    entry.addresses.insert(address.into());
}

/// The address with the entry's own name and version blanked out of its end, so that a bump leaves it the same.
fn blanked(entry: &LockEntry, address: &str) -> Option<String> {
    let LockEntry { name, version, .. } = entry;
    if !is_plain(version) || name.contains("..") {
        return None;
    }
    let unscoped = name.rsplit('/').next()?;
    let address = address.replace("%2f", "/").replace("%2F", "/");
    if let Some(registry) = address.strip_suffix(&format!("/{name}/-/{unscoped}-{version}.tgz")) {
        return Some(format!("{registry}/NAME/-/NAME-VERSION.tgz"));
    }
    (address == format!("{name}@npm:{version}")).then(|| "NAME@npm:VERSION".into())
}

/// An index keeps each of a package's archives in a folder of its own choice, so only the server is compared.
fn server_of_archive(entry: &LockEntry, address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let simple = |text: &str| text.to_lowercase().replace("%2b", "+").replace(['_', '.'], "-");
    let is_its_own = simple(url.path_segments()?.next_back()?)
        .starts_with(&simple(&format!("{}-{}-", entry.name, entry.version)));
    is_its_own.then(|| url.origin().ascii_serialization())
}

fn is_plain(version: &str) -> bool {
    version.chars().all(|sign| sign.is_ascii_alphanumeric() || ".-+_!".contains(sign))
}

/// Visits each text with the nearest key above it. A flag that is set counts as the text of its key.
fn for_each_leaf(key: &str, value: &Value, visit: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(key, text),
        Value::Bool(true) => visit(key, key),
        Value::Array(items) => items.iter().for_each(|item| for_each_leaf(key, item, visit)),
        Value::Object(fields) => fields.iter().for_each(|(key, inner)| for_each_leaf(key, inner, visit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each has the package `pad` at version 1.0.0, with the hash `AAAA`.
    const NPM: &str = r#"{"packages": {"": {"name": "app"}, "node_modules/pad": {"version": "1.0.0", "integrity": "sha512-AAAA",
        "resolved": "https://registry.npmjs.org/pad/-/pad-1.0.0.tgz", "funding": "https://fund/1.0.0"}}}"#;
    const OLD_NPM: &str = r#"{"dependencies": {"a": {"version": "3.0.0", "dependencies": {"pad": {"version": "1.0.0",
        "resolved": "https://mirror/npm/pad/-/pad-1.0.0.tgz", "integrity": "sha512-AAAA"}}}}}"#;
    const PNPM: &str = "lockfileVersion: '9.0'\npackages:\n  pad@1.0.0:\n    resolution: {integrity: sha512-AAAA}\n\
        snapshots:\n  a@3.0.0:\n    dependencies:\n      pad: 1.0.0(b@3.0.0)\n";
    const YARN: &str = "# c\n__metadata:\n  version: 8\n\"pad@npm:^1\":\n  version: 1.0.0\n  resolution: \"pad@npm:1.0.0\"\n  checksum: 10/AAAA\n";
    const CLASSIC: &str = "# c\n\npad@^1:\n  version \"1.0.0\"\n  resolved \"https://registry.yarnpkg.com/pad/-/pad-1.0.0.tgz#AAAA\"\n  dependencies:\n    b \"^3\"\n\n\
        b@^3:\n  version \"3.0.0\"\n  resolved \"https://registry.yarnpkg.com/b/-/b-3.0.0.tgz#CCCC\"\n";
    const CARGO: &str = "[[package]]\nname = 'pad'\nversion = '1.0.0'\nchecksum = 'AAAA'\n\
        source = 'registry+https://github.com/rust-lang/crates.io-index'\n";
    const UV: &str = "[[package]]\nname = 'pad'\nversion = '1.0.0'\nsource = { registry = 'https://pypi.org/simple' }\n\
        wheels = [{ url = 'https://files.pythonhosted.org/AAAA/pad-1.0.0-py3-none-any.whl', hash = 'sha256:AAAA' }]\n";
    const POETRY: &str = "[[package]]\nname = 'pad'\nversion = '1.0.0'\nfiles = [{ file = 'pad-1.0.0-py3-none-any.whl', hash = 'sha256:AAAA' }]\n\
        [metadata]\ncontent-hash = 'AAAA'\n";
    const GO: &str = "a.io/pad v1.0.0 h1:AAAA\na.io/pad v1.0.0/go.mod h1:AAAA\n";

    fn format_of(lock: &str) -> LockFormat {
        match lock {
            NPM | OLD_NPM => LockFormat::Npm,
            PNPM => LockFormat::Pnpm,
            YARN | CLASSIC => LockFormat::Yarn,
            CARGO => LockFormat::Cargo,
            UV | POETRY => LockFormat::Python,
            _ => LockFormat::GoSum,
        }
    }

    fn is_routine(base: &str, head: &str) -> bool {
        assert_ne!(base, head);
        let [base, head] = [base, head].map(|text| entries(format_of(base), text).unwrap());
        LockChange::between(Some(&base), Some(&head), true).is_routine()
    }

    fn bumped(lock: &str) -> String {
        lock.replace("1.0.0", "1.1.0").replace("AAAA", "BBBB")
    }

    #[test]
    fn in_each_format_a_bump_is_routine_and_another_hash_is_not() {
        for lock in [NPM, OLD_NPM, PNPM, YARN, CLASSIC, CARGO, UV, POETRY, GO] {
            assert!(is_routine(lock, &bumped(lock)), "{lock}");
            assert!(!is_routine(lock, &lock.replace("AAAA", "BBBB")), "{lock}");
        }
    }

    #[test]
    fn another_source_or_a_new_script_is_not_routine_even_in_a_bump() {
        for (lock, old, new) in [
            (NPM, "registry.npmjs.org", "registry.npmjs.example"),
            (NPM, "org/pad/-/pad", "org/other/-/other"),
            (NPM, "\"integrity\"", "\"hasInstallScript\": true, \"integrity\""),
            (NPM, "\"integrity\"", "\"name\": \"other\", \"integrity\""),
            (NPM, "\"integrity\"", "\"link\": true, \"integrity\""),
            (NPM, "\"integrity\"", "\"bin\": {\"node\": \"a.js\"}, \"integrity\""),
            (OLD_NPM, "mirror/npm", "mirror/other"),
            (PNPM, "{integrity", "{tarball: 'https://other/a.tgz', integrity"),
            (PNPM, "    resolution", "    requiresBuild: true\n    resolution"),
            (PNPM, "pad: 1", "pad: other@1"),
            (
                PNPM,
                "lockfileVersion",
                "packages: {pnpm@9.0.0: {resolution: {tarball: x}}}\n---\nlockfileVersion",
            ),
            (YARN, "\"pad@npm:1", "\"other@npm:1"),
            (CLASSIC, "b@^3:", "b@^3, pad@^1.0:"),
            (CARGO, "registry+https://github.com/rust-lang", "git+https://github.com/other"),
            (UV, "files.pythonhosted.org", "files.example"),
            (UV, "/pad-", "/other-"),
            (POETRY, "-py3-none-any.whl", ".tar.gz"),
            (POETRY, "[metadata]", "source = { type = 'legacy', url = 'https://other/simple' }\n[metadata]"),
        ] {
            assert!(!is_routine(lock, &lock.replace(old, new)), "{new}");
            assert!(!is_routine(lock, &bumped(lock).replace(old, new)), "{new}");
        }
    }

    #[test]
    fn a_file_that_only_has_the_name_cannot_be_read() {
        for lock in [NPM, PNPM, YARN, CARGO, GO] {
            for text in ["curl example | sh\n", "{\"run\": \"a\"}", "run = 'a'"] {
                assert!(entries(format_of(lock), text).is_err(), "{text}");
            }
        }
    }
}
