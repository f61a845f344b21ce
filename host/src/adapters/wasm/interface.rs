//! The functions that a guest may import: the five, and those in the operator's WIT files.

use super::wit_type::WitType;
use crate::domain::run::functions;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::{Result, anyhow};
use regex::Regex;
use std::sync::LazyLock;
use wit_bindgen_core::wit_parser::{
    InterfaceId, Resolve, Span, Type, UnresolvedPackageGroup, WorldId,
};

/// The source of the five functions' WIT.
pub(crate) const CORE_WIT: &str = include_str!("../../../../wit/review.wit");
/// The name under which a component imports the five functions.
pub(super) const CORE_IMPORT: &str = "draftbox:review/api@0.3.0";

/// That name with any version, as a component or a WIT file may spell it.
static ANY_CORE_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"draftbox\s*:\s*review\s*/\s*api\s*@\s*\d+\.\d+\.\d+").unwrap());

/// Whether an import is the five functions, in a version that this host does not link.
pub(super) fn is_other_version(import: &str) -> bool {
    import != CORE_IMPORT && ANY_CORE_IMPORT.is_match(import)
}

/// An extension's WIT.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct WitFile {
    pub extension: String,
    pub path: String,
    pub text: String,
}

impl WitFile {
    /// Migrates the copy that a run stored. Each version has kept the types of the ones before it.
    pub fn migrate(&mut self) {
        self.text = ANY_CORE_IMPORT.replace_all(&self.text, CORE_IMPORT).into();
    }
}

/// One function of a WIT interface, with its types.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// The import that holds it, such as `draftbox:review/api@0.3.0`.
    pub import: String,
    /// The WIT interface's own name, such as `api`.
    pub module: String,
    /// None for the five.
    pub extension: Option<String>,
    pub parameters: Vec<(String, WitType)>,
    pub result: Option<WitType>,
    /// File and line.
    pub place: String,
}

impl Function {
    /// Its name in records and messages.
    pub fn id(&self) -> String {
        match &self.extension {
            Some(_) => format!("{}.{}", self.module, self.name),
            None => self.name.clone(),
        }
    }

    /// Whether it may wait for a person or a build, which is not the guest's own time.
    pub fn is_gated(&self) -> bool {
        functions::is_gated(&self.id())
    }
}

pub struct Interface {
    pub functions: Vec<Function>,
    pub files: Vec<WitFile>,
    pub(super) resolve: Resolve,
    pub(super) world: WorldId,
    pub(super) extensions: Vec<InterfaceId>,
}

impl Interface {
    pub fn load(files: Vec<WitFile>) -> Result<Self> {
        let mut resolve = Resolve::default();
        let core = resolve.push_source("review.wit", CORE_WIT)?;
        let mut interfaces: Vec<_> = resolve.packages[core]
            .interfaces
            .values()
            .map(|&id| (id, None))
            .collect();
        let mut functions = functions_of(&resolve, interfaces[0].0, None)?;
        for file in &files {
            // What does not parse gets its error from `push_source`, with its place.
            if let Ok(group) = UnresolvedPackageGroup::parse(&file.path, &file.text) {
                check_package_name(&resolve, file, &group)?;
                check_core_version(&resolve, file, &group)?;
            }
            let package = resolve
                .push_source(&file.path, &file.text)
                .map_err(|error| anyhow!("in {}: {}", file.path, resolve.render_error(&error)))?;
            for (name, &id) in &resolve.packages[package].interfaces {
                let added = functions_of(&resolve, id, Some(&file.extension))?;
                if interfaces
                    .iter()
                    .any(|&(other, _)| resolve.interfaces[other].name.as_ref() == Some(name))
                {
                    let place = resolve.render_location(resolve.interfaces[id].span);
                    return Err(refusal(
                        format!("{place}: the interface name `{name}` is taken"),
                        "rename it",
                    ));
                }
                let is_core = |name: &str| {
                    functions
                        .iter()
                        .any(|core| core.extension.is_none() && core.name == name)
                };
                if let Some(Function { place, name, .. }) =
                    added.iter().find(|function| is_core(&function.name))
                {
                    return Err(refusal(
                        format!("{place}: `{name}` is the name of a core function"),
                        "rename it",
                    ));
                }
                functions.extend(added);
                interfaces.push((id, Some(name.clone())));
            }
        }
        let imports: String = interfaces
            .iter()
            .filter_map(|&(id, _)| Some(format!("import {};", resolve.id_of(id)?)))
            .collect();
        let package = resolve.push_source(
            "host.wit",
            &format!("package draftbox:host; world guest {{ {imports} }}"),
        )?;
        let world = resolve.select_world(&[package], None)?;
        let extensions = interfaces[1..].iter().map(|&(id, _)| id).collect();
        Ok(Self {
            functions,
            files,
            resolve,
            world,
            extensions,
        })
    }

    pub(super) fn digest(&self) -> String {
        text::digest(
            std::iter::once(CORE_WIT).chain(self.files.iter().map(|file| file.text.as_str())),
        )
    }
}

/// Refuses an extension that uses the core's types in a version that the host does not have.
fn check_core_version(
    resolve: &Resolve,
    file: &WitFile,
    group: &UnresolvedPackageGroup,
) -> Result<()> {
    let other_version = group.main.foreign_deps.keys().find(|used| {
        used.namespace == "draftbox"
            && used.name == "review"
            && !resolve.package_names.contains_key(*used)
    });
    match other_version {
        Some(used) => Err(refusal(
            format!(
                "{}: the extension `{}` uses {used}, which this version of Draftbox does not have",
                file.path, file.extension
            ),
            format!("write `{CORE_IMPORT}` in its `use` lines"),
        )),
        None => Ok(()),
    }
}

/// The parser panics on a package that it has already.
fn check_package_name(
    resolve: &Resolve,
    file: &WitFile,
    group: &UnresolvedPackageGroup,
) -> Result<()> {
    let name = &group.main.name;
    let is_reserved =
        name.namespace == "wasi" || (name.namespace == "draftbox" && name.name != "search");
    if is_reserved || resolve.package_names.contains_key(name) || !group.nested.is_empty() {
        let line = file
            .text
            .lines()
            .position(|line| line.trim_start().starts_with("package"))
            .unwrap_or(0)
            + 1;
        return Err(refusal(
            format!(
                "{}:{line}: the package `{name}` is taken, or holds another",
                file.path
            ),
            "give each file one package, with a name of your own",
        ));
    }
    Ok(())
}

fn functions_of(
    resolve: &Resolve,
    id: InterfaceId,
    extension: Option<&str>,
) -> Result<Vec<Function>> {
    let interface = &resolve.interfaces[id];
    let unsupported = |span: Span, kind: &str| {
        let problem = format!(
            "{}: an extension cannot use `{kind}`",
            resolve.render_location(span)
        );
        refusal(
            problem,
            "use plain values: records, variants, enums, flags, lists, options, results and tuples",
        )
    };
    let wit_type = |ty: &Type, span: Span| {
        WitType::of_wit(resolve, ty).map_err(|kind| unsupported(span, kind))
    };
    for &ty in interface.types.values() {
        wit_type(&Type::Id(ty), resolve.types[ty].span)?;
    }
    let mut functions = Vec::new();
    for function in interface.functions.values() {
        if function.kind.is_async() {
            return Err(unsupported(function.span, "async"));
        }
        let parameters = function.params.iter().map(|parameter| {
            Ok((
                parameter.name.clone(),
                wit_type(&parameter.ty, function.span)?,
            ))
        });
        functions.push(Function {
            name: function.name.clone(),
            import: resolve.id_of(id).unwrap_or_default(),
            module: interface.name.clone().unwrap_or_default(),
            extension: extension.map(Into::into),
            parameters: parameters.collect::<Result<_>>()?,
            result: function
                .result
                .map(|ty| wit_type(&ty, function.span))
                .transpose()?,
            place: resolve.render_location(function.span),
        });
    }
    Ok(functions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_world_has_exactly_five_functions() {
        let names: Vec<_> = Interface::load(vec![])
            .unwrap()
            .functions
            .iter()
            .map(Function::id)
            .collect();
        assert_eq!(
            names,
            [
                "get-pr",
                "read-file",
                "find-definition",
                "run-sitl",
                "save-draft-review"
            ]
        );
    }
}
