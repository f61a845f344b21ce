//! Decides what a component may import, and links it.

use super::run::{self, State};
use super::shape::Shape;
use super::{Function, Interface, wasi};
use crate::text;
use wasmtime::Engine;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, InstancePre, Linker};

pub fn link(
    engine: &Engine,
    component: &Component,
    interface: &Interface,
) -> Result<InstancePre<State>, String> {
    let mut linker = Linker::new(engine);
    let mut foreign = Vec::new();
    for (import, item) in component.component_type().imports(engine) {
        if wasi::is_allowed(import) {
            continue;
        }
        let offered: Vec<_> =
            interface.functions.iter().filter(|function| function.import == import).collect();
        let (ComponentItem::ComponentInstance(instance), false) = (item.ty, offered.is_empty()) else {
            foreign.push(text::shorten(import, 100));
            continue;
        };
        let mut linked = linker.instance(import).map_err(refused)?;
        for (name, item) in instance.exports(engine) {
            let ComponentItem::ComponentFunc(ty) = item.ty else { continue };
            match offered.iter().find(|function| function.name == name) {
                Some(function) if has_type(function, &ty) => {
                    run::define(&mut linked, function).map_err(refused)?
                }
                Some(_) => {
                    return Err(refused(format!(
                        "its `{name}` of {import} has other types than the host's; rebuild it"
                    )));
                }
                None => foreign.push(text::shorten(&format!("{import}#{name}"), 100)),
            }
        }
    }
    if !foreign.is_empty() {
        return Err(refused(format!(
            "it imports {}. A program has no files, network or processes: only the functions that `host api` lists. An extension must be on in the settings",
            text::shorten(&foreign.join(", "), 1000)
        )));
    }
    wasi::link(&mut linker).and_then(|()| linker.instantiate_pre(component)).map_err(refused)
}

/// Wasmtime checks no types for a function that is linked dynamically.
fn has_type(function: &Function, ty: &ComponentFunc) -> bool {
    let parameters = ty.params().map(|(_, ty)| Shape::of_linked(ty).ok());
    let results = ty.results().map(|ty| Shape::of_linked(ty).ok());
    !ty.async_()
        && parameters.eq(function.parameters.iter().map(|(_, shape)| Some(shape.clone())))
        && results.eq(function.result.clone().map(Some))
}

fn refused(reason: impl std::fmt::Display) -> String {
    format!("the component is refused: {}", text::shorten(&format!("{reason:#}"), 1500))
}
