//! Decides what a component may import, and links it.

use super::interface::{CORE_IMPORT, Function, Interface, is_other_version};
use super::state::State;
use super::wit_type::WitType;
use super::{values, wasi, wit};
use crate::util::text;
use anyhow::Result;
use serde_json::Value;
use std::sync::Arc;
use wasmtime::Engine;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, InstancePre, Linker};

/// The error says why the component is refused.
pub(crate) fn link(
    engine: &Engine,
    component: &Component,
    interface: &Interface,
) -> Result<InstancePre<State>, String> {
    if let Some(import) = other_version(engine, component) {
        return Err(refused(format!(
            "it was built for {import}, and this version of Draftbox has {CORE_IMPORT}. \
             Run its source instead, or build it again with this version's guest-sdk"
        )));
    }
    let mut linker = Linker::new(engine);
    let mut foreign = Vec::new();
    for (import, item) in component.component_type().imports(engine) {
        if wasi::is_allowed(import) {
            continue;
        }
        let offered: Vec<_> = interface
            .functions
            .iter()
            .filter(|function| function.import == import)
            .collect();
        let (ComponentItem::ComponentInstance(instance), false) = (item.ty, offered.is_empty())
        else {
            foreign.push(text::shorten(import, 100));
            continue;
        };
        let mut extensions = Vec::new();
        for (name, item) in instance.exports(engine) {
            let ComponentItem::ComponentFunc(ty) = item.ty else {
                continue;
            };
            let Some(function) = offered.iter().find(|function| function.name == name) else {
                foreign.push(text::shorten(&format!("{import}#{name}"), 100));
                continue;
            };
            if !has_type(function, &ty) {
                return Err(refused(format!(
                    "its `{name}` of {import} has other types than the host's; rebuild it"
                )));
            }
            if function.extension.is_some() {
                extensions.push(*function);
            }
        }
        if import == CORE_IMPORT {
            wit::link(&mut linker)
        } else {
            link_extensions(&mut linker, import, &extensions)
        }
        .map_err(refused)?;
    }
    if !foreign.is_empty() {
        return Err(refused(format!(
            "it imports {}. A program has no files, network or processes: only the functions that `host api` lists. \
             An extension must be on in the settings",
            text::shorten(&foreign.join(", "), 1000)
        )));
    }
    wasi::link(&mut linker)
        .and_then(|()| linker.instantiate_pre(component))
        .map_err(refused)
}

/// The component's import of the five functions, where it names a version that this host does not link.
pub(crate) fn other_version(engine: &Engine, component: &Component) -> Option<String> {
    let component_type = component.component_type();
    let mut imports = component_type.imports(engine).map(|(import, _)| import);
    let other = imports.find(|import| is_other_version(import))?;
    Some(text::shorten(other, 100))
}

fn link_extensions(
    linker: &mut Linker<State>,
    import: &str,
    functions: &[&Function],
) -> wasmtime::Result<()> {
    let mut instance = linker.instance(import)?;
    for function in functions {
        let function = Arc::new((*function).clone());
        instance.func_new(
            &function.name.clone(),
            move |mut store, _, arguments, results| {
                let names = function.parameters.iter().map(|(name, _)| name.clone());
                let arguments: Value = names.zip(arguments.iter().map(values::to_json)).collect();
                let called = function.clone();
                let answer = store.data_mut().host.call(
                    &function.id(),
                    arguments,
                    move |host, arguments| host.call_extension(&called, arguments),
                )?;
                for (result, wit_type) in results.iter_mut().zip(&function.result) {
                    *result = values::from_json(wit_type, &answer)
                        .map_err(|error| wasmtime::format_err!("a bad answer: {error:#}"))?;
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

/// Wasmtime checks no types for an extension, which is linked dynamically. For the five it gives no advice.
fn has_type(function: &Function, ty: &ComponentFunc) -> bool {
    let parameters = ty.params().map(|(_, ty)| WitType::of_linked(ty).ok());
    let results = ty.results().map(|ty| WitType::of_linked(ty).ok());
    !ty.async_()
        && parameters.eq(function
            .parameters
            .iter()
            .map(|(_, wit_type)| Some(wit_type.clone())))
        && results.eq(function.result.clone().map(Some))
}

fn refused(reason: impl std::fmt::Display) -> String {
    format!(
        "the component is refused: {}",
        text::shorten(&format!("{reason:#}"), 1500)
    )
}
