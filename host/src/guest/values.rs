//! The JSON form of WIT values. docs/extensions.md spells it out.

use super::shape::Shape;
use crate::text;
use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use wasmtime::component::Val;

pub fn to_json(value: &Val) -> Value {
    let payload = |value: &Option<Box<Val>>| value.as_deref().map_or(Value::Null, to_json);
    match value {
        Val::Bool(value) => json!(value),
        Val::U8(value) => json!(value),
        Val::U16(value) => json!(value),
        Val::U32(value) => json!(value),
        Val::U64(value) => json!(value),
        Val::S8(value) => json!(value),
        Val::S16(value) => json!(value),
        Val::S32(value) => json!(value),
        Val::S64(value) => json!(value),
        Val::Float32(value) => float_to_json((*value).into()),
        Val::Float64(value) => float_to_json(*value),
        Val::Char(value) => json!(value),
        Val::String(text) | Val::Enum(text) | Val::Variant(text, None) => json!(text),
        Val::List(items) | Val::Tuple(items) => items.iter().map(to_json).collect(),
        Val::Record(fields) => fields.iter().map(|(name, value)| (name.clone(), to_json(value))).collect(),
        Val::Variant(case, Some(value)) => json!({ case: to_json(value) }),
        Val::Flags(names) => json!(names),
        // Else `some(none)` and `none` would both be null.
        Val::Option(Some(inner)) if matches!(**inner, Val::Option(_)) => json!({"some": to_json(inner)}),
        Val::Option(value) => payload(value),
        Val::Result(Ok(value)) => json!({"ok": payload(value)}),
        Val::Result(Err(value)) => json!({"err": payload(value)}),
        // No linked function takes a handle.
        _ => Value::Null,
    }
}

fn float_to_json(value: f64) -> Value {
    if value.is_finite() { json!(value) } else { json!(value.to_string().to_lowercase()) }
}

pub fn from_json(shape: &Shape, json: &Value) -> Result<Val> {
    let wrong =
        |expected: &str| anyhow!("expected {expected}, found {}", text::shorten(&json.to_string(), 80));
    let text = || json.as_str().ok_or_else(|| wrong("a string"));
    let items = || json.as_array().ok_or_else(|| wrong("an array"));
    let tagged =
        || json.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
    let float = || match json.as_str() {
        Some(name @ ("nan" | "inf" | "-inf")) => Ok(name.parse::<f64>()?),
        _ => json.as_f64().ok_or_else(|| wrong("a number")),
    };
    Ok(match shape {
        Shape::Bool => Val::Bool(plain(json)?),
        Shape::U8 => Val::U8(plain(json)?),
        Shape::U16 => Val::U16(plain(json)?),
        Shape::U32 => Val::U32(plain(json)?),
        Shape::U64 => Val::U64(plain(json)?),
        Shape::S8 => Val::S8(plain(json)?),
        Shape::S16 => Val::S16(plain(json)?),
        Shape::S32 => Val::S32(plain(json)?),
        Shape::S64 => Val::S64(plain(json)?),
        Shape::F32 => Val::Float32(float()? as f32),
        Shape::F64 => Val::Float64(float()?),
        Shape::Char => Val::Char(plain(json)?),
        Shape::String => Val::String(text()?.into()),
        Shape::List(item) => {
            Val::List(items()?.iter().map(|json| from_json(item, json)).collect::<Result<_>>()?)
        }
        Shape::Tuple(shapes) if items()?.len() != shapes.len() => {
            return Err(wrong(&text::count(shapes.len(), "item")));
        }
        Shape::Tuple(shapes) => Val::Tuple(
            shapes.iter().zip(items()?).map(|(shape, json)| from_json(shape, json)).collect::<Result<_>>()?,
        ),
        Shape::Record(fields) => {
            let object = json.as_object().ok_or_else(|| wrong("an object"))?;
            if let Some(extra) = object.keys().find(|key| fields.iter().all(|(name, _)| name != *key)) {
                bail!("there is no field {:?}", text::shorten(extra, 80));
            }
            let field = |(name, shape): &(String, Shape)| {
                Ok((name.clone(), from_json(shape, &json[name]).with_context(|| format!("in field {name}"))?))
            };
            Val::Record(fields.iter().map(field).collect::<Result<_>>()?)
        }
        Shape::Variant(cases) => {
            let (name, value) =
                tagged().map_or((json.as_str(), &Value::Null), |(name, value)| (Some(name), value));
            let case = cases.iter().find(|(case, _)| Some(case.as_str()) == name);
            let (name, shape) = case.ok_or_else(|| wrong("one of the variant's cases"))?;
            Val::Variant(name.clone(), payload(shape.as_ref(), value)?)
        }
        Shape::Enum(names) => Val::Enum(one_of(names, json)?),
        Shape::Flags(names) => {
            Val::Flags(items()?.iter().map(|json| one_of(names, json)).collect::<Result<_>>()?)
        }
        Shape::Option(_) if json.is_null() => Val::Option(None),
        Shape::Option(inner) => Val::Option(match (&**inner, tagged()) {
            (Shape::Option(_), Some((tag, value))) if tag == "some" => payload(Some(inner), value)?,
            (Shape::Option(_), _) => return Err(wrong(r#"null or {"some": ..}"#)),
            _ => payload(Some(inner), json)?,
        }),
        Shape::Result(ok, err) => Val::Result(match tagged() {
            Some((tag, value)) if tag == "ok" => Ok(payload(ok.as_deref(), value)?),
            Some((tag, value)) if tag == "err" => Err(payload(err.as_deref(), value)?),
            _ => return Err(wrong(r#"{"ok": ..} or {"err": ..}"#)),
        }),
    })
}

fn plain<T: serde::de::DeserializeOwned>(json: &Value) -> Result<T> {
    T::deserialize(json).map_err(|error| anyhow!(text::shorten(&error.to_string(), 200)))
}

fn payload(shape: Option<&Shape>, json: &Value) -> Result<Option<Box<Val>>> {
    match shape {
        Some(shape) => Ok(Some(from_json(shape, json)?.into())),
        None if json.is_null() => Ok(None),
        None => bail!("expected no value, found {}", text::shorten(&json.to_string(), 80)),
    }
}

fn one_of(names: &[String], json: &Value) -> Result<String> {
    let found = names.iter().find(|name| json == *name).cloned();
    found.with_context(|| {
        format!("expected one of {}, found {}", names.join(", "), text::shorten(&json.to_string(), 80))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    fn any(random: &mut Rng, depth: u32) -> (Shape, Val) {
        let names = || vec!["some".to_owned(), "ok".into(), "b-c".into()];
        let (kind, bits, flag) =
            (random.u8(0..if depth == 0 { 15 } else { 24 }), random.u64(..), random.bool());
        let float =
            [f64::from_bits(bits), f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 0.1][random.usize(0..5)];
        let (shape, value) = if kind >= 15 { any(random, depth - 1) } else { (Shape::Bool, Val::Bool(flag)) };
        match kind {
            0 => (Shape::U8, Val::U8(bits as u8)),
            1 => (Shape::U16, Val::U16(bits as u16)),
            2 => (Shape::U32, Val::U32(bits as u32)),
            3 => (Shape::U64, Val::U64(bits)),
            4 => (Shape::S8, Val::S8(bits as i8)),
            5 => (Shape::S16, Val::S16(bits as i16)),
            6 => (Shape::S32, Val::S32(bits as i32)),
            7 => (Shape::S64, Val::S64(bits as i64)),
            8 => (Shape::F32, Val::Float32(float as f32)),
            9 => (Shape::F64, Val::Float64(float)),
            10 => (Shape::Char, Val::Char(random.char(..))),
            11 => (Shape::String, Val::String((0..bits % 4).map(|_| random.char(..)).collect())),
            12 => (Shape::Enum(names()), Val::Enum(names().remove(bits as usize % 3))),
            13 => (Shape::Flags(names()), Val::Flags(names().split_off(bits as usize % 4))),
            15 => (Shape::List(shape.into()), Val::List(vec![value; bits as usize % 3])),
            16 => (Shape::Tuple(vec![shape, Shape::Bool]), Val::Tuple(vec![value, Val::Bool(flag)])),
            17 => (Shape::Record(vec![("some".into(), shape)]), Val::Record(vec![("some".into(), value)])),
            18 => (
                Shape::Variant(vec![("some".into(), Some(shape)), ("ok".into(), None)]),
                if flag {
                    Val::Variant("some".into(), Some(value.into()))
                } else {
                    Val::Variant("ok".into(), None)
                },
            ),
            19 => (
                Shape::Result(Some(shape.into()), None),
                Val::Result(if flag { Ok(Some(value.into())) } else { Err(None) }),
            ),
            20 => (
                Shape::Result(None, Some(shape.into())),
                Val::Result(if flag { Err(Some(value.into())) } else { Ok(None) }),
            ),
            21.. => (Shape::Option(shape.into()), Val::Option(flag.then(|| value.into()))),
            _ => (shape, value),
        }
    }

    #[test]
    fn every_value_survives_its_json_text_and_back() {
        let mut random = Rng::with_seed(6);
        for _ in 0..5000 {
            let (shape, value) = any(&mut random, 4);
            let json: Value = serde_json::from_str(&to_json(&value).to_string()).unwrap();
            let read = from_json(&shape, &json).unwrap();
            assert_eq!((&read, to_json(&read)), (&value, json), "{shape:?}");
        }
    }

    #[test]
    fn json_of_another_type_is_refused_or_comes_back_stable() {
        let (mut random, mut refused) = (Rng::with_seed(7), 0);
        for _ in 0..5000 {
            let (shape, json) = (any(&mut random, 2).0, to_json(&any(&mut random, 2).1));
            match from_json(&shape, &json) {
                Ok(value) => assert_eq!(from_json(&shape, &to_json(&value)).unwrap(), value),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 4000 && from_json(&Shape::U8, &json!(256)).is_err());
    }
}
