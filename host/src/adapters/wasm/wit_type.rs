//! A WIT value type, as the operator's WIT states it or as a component expects it.

use anyhow::Result;
use wasmtime::component::Type as Linked;
use wit_bindgen_core::wit_parser::{Resolve, Type, TypeDefKind};

#[derive(Clone, Debug, PartialEq)]
pub enum WitType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F32,
    F64,
    Char,
    String,
    List(Box<WitType>),
    Tuple(Vec<WitType>),
    Record(Vec<(String, WitType)>),
    Variant(Vec<(String, Option<WitType>)>),
    Enum(Vec<String>),
    Flags(Vec<String>),
    Option(Box<WitType>),
    Result(Option<Box<WitType>>, Option<Box<WitType>>),
}

/// Why a type has no shape: the kind of thing in it that is not a plain value.
pub(crate) type Unsupported = &'static str;

impl WitType {
    pub fn of_wit(resolve: &Resolve, ty: &Type) -> Result<Self, Unsupported> {
        let of = |ty: &Type| Self::of_wit(resolve, ty);
        let maybe = |ty: &Option<Type>| ty.as_ref().map(of).transpose();
        Ok(match ty {
            Type::Bool => Self::Bool,
            Type::U8 => Self::U8,
            Type::U16 => Self::U16,
            Type::U32 => Self::U32,
            Type::U64 => Self::U64,
            Type::S8 => Self::S8,
            Type::S16 => Self::S16,
            Type::S32 => Self::S32,
            Type::S64 => Self::S64,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            Type::Char => Self::Char,
            Type::String => Self::String,
            Type::ErrorContext => return Err("error-context"),
            Type::Id(id) => match &resolve.types[*id].kind {
                TypeDefKind::Type(alias) => of(alias)?,
                TypeDefKind::List(item) => Self::List(of(item)?.into()),
                TypeDefKind::Option(item) => Self::Option(of(item)?.into()),
                TypeDefKind::Tuple(tuple) => Self::Tuple(all(&tuple.types, of)?),
                TypeDefKind::Record(record) => Self::Record(all(&record.fields, |field| {
                    Ok((field.name.clone(), of(&field.ty)?))
                })?),
                TypeDefKind::Variant(variant) => Self::Variant(all(&variant.cases, |case| {
                    Ok((case.name.clone(), maybe(&case.ty)?))
                })?),
                TypeDefKind::Enum(cases) => {
                    Self::Enum(all(&cases.cases, |case| Ok(case.name.clone()))?)
                }
                TypeDefKind::Flags(flags) => {
                    Self::Flags(all(&flags.flags, |flag| Ok(flag.name.clone()))?)
                }
                TypeDefKind::Result(result) => Self::Result(
                    maybe(&result.ok)?.map(Box::new),
                    maybe(&result.err)?.map(Box::new),
                ),
                other => return Err(other.as_str()),
            },
        })
    }

    pub fn of_linked(ty: Linked) -> Result<Self, Unsupported> {
        let of = Self::of_linked;
        let maybe = |ty: Option<Linked>| ty.map(of).transpose();
        Ok(match ty {
            Linked::Bool => Self::Bool,
            Linked::U8 => Self::U8,
            Linked::U16 => Self::U16,
            Linked::U32 => Self::U32,
            Linked::U64 => Self::U64,
            Linked::S8 => Self::S8,
            Linked::S16 => Self::S16,
            Linked::S32 => Self::S32,
            Linked::S64 => Self::S64,
            Linked::Float32 => Self::F32,
            Linked::Float64 => Self::F64,
            Linked::Char => Self::Char,
            Linked::String => Self::String,
            Linked::List(list) => Self::List(of(list.ty())?.into()),
            Linked::Option(option) => Self::Option(of(option.ty())?.into()),
            Linked::Tuple(tuple) => Self::Tuple(all(tuple.types(), of)?),
            Linked::Record(record) => Self::Record(all(record.fields(), |field| {
                Ok((field.name.into(), of(field.ty)?))
            })?),
            Linked::Variant(variant) => Self::Variant(all(variant.cases(), |case| {
                Ok((case.name.into(), maybe(case.ty)?))
            })?),
            Linked::Enum(cases) => Self::Enum(cases.names().map(Into::into).collect()),
            Linked::Flags(flags) => Self::Flags(flags.names().map(Into::into).collect()),
            Linked::Result(result) => Self::Result(
                maybe(result.ok())?.map(Box::new),
                maybe(result.err())?.map(Box::new),
            ),
            _ => return Err("handle"),
        })
    }
}

fn all<A, B>(
    items: impl IntoIterator<Item = A>,
    each: impl Fn(A) -> Result<B, Unsupported>,
) -> Result<Vec<B>, Unsupported> {
    items.into_iter().map(each).collect()
}
