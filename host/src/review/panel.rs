//! The passes of a preset.

use super::Writer;
use crate::error::refusal;
use crate::settings::{MAX_FILE_BYTES, PassSettings, Role, Settings, Sight, Tier};
use crate::text;
use anyhow::Result;

macro_rules! pass {
    ($name:literal, $role:ident, $tier:ident) => {
        ($name, Role::$role, Tier::$tier, include_str!(concat!("../../../prompts/", $name, ".md")))
    };
}

const PASSES: [(&str, Role, Tier, &str); 10] = [
    pass!("primary", Find, Heavy),
    pass!("cold", Find, Medium),
    pass!("adversarial", Find, Heavy),
    pass!("concurrency", Find, Medium),
    pass!("contracts", Find, Medium),
    pass!("security", Find, Medium),
    pass!("performance", Find, Medium),
    pass!("validate", Validate, Heavy),
    pass!("reconcile", Reconcile, Light),
    pass!("tailor", Tailor, Light),
];
const PRESETS: [(&str, &str); 3] = [
    ("quick", "primary"),
    ("standard", "primary cold validate reconcile"),
    ("deep", "primary cold adversarial concurrency contracts security performance validate reconcile"),
];

#[derive(Clone)]
pub struct Seat {
    pub name: String,
    pub role: Role,
    pub tier: Tier,
    pub sight: Sight,
    pub other_provider: bool,
    /// Whether the review is complete without it.
    pub optional: bool,
    pub prompt: String,
    /// The first that has quota plays it. The caller fills this in.
    pub writers: Vec<Writer>,
}

impl Seat {
    /// The name of the operator's program, where one plays it.
    pub fn program(&self) -> Option<String> {
        match self.writers.first()? {
            Writer::Program { name, .. } => Some(name.clone()),
            _ => None,
        }
    }
}

/// In the order in which they run. `tailor` follows any preset that checks its findings.
pub fn seats(settings: &Settings, preset: &str) -> Result<Vec<Seat>> {
    let own = settings.presets.get(preset).map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    let built_in =
        || PRESETS.iter().find(|(name, _)| *name == preset).map(|(_, names)| names.split(' ').collect());
    let names = own.or_else(built_in).ok_or_else(|| {
        let known: Vec<_> = PRESETS
            .iter()
            .map(|(name, _)| *name)
            .chain(settings.presets.keys().map(String::as_str))
            .collect();
        refusal(format!("there is no preset {preset:?}"), format!("use one of: {}", known.join(", ")))
    })?;
    let mut seats: Vec<_> = names.iter().map(|name| seat(settings, name)).collect::<Result<_>>()?;
    seats.sort_by_key(|seat| seat.role);
    let is_repeated = names.iter().enumerate().any(|(index, name)| names[..index].contains(name));
    if is_repeated || seats.first().is_none_or(|seat| seat.role != Role::Find) {
        return Err(refusal(
            format!("the preset {preset} names a pass twice, or none that finds"),
            "see docs/panel.md",
        ));
    }
    if !settings.authors.is_empty()
        && seats.last().is_some_and(|seat| matches!(seat.role, Role::Validate | Role::Reconcile))
    {
        seats.push(seat(settings, "tailor")?);
    }
    Ok(seats)
}

fn seat(settings: &Settings, name: &str) -> Result<Seat> {
    let built_in = PASSES.iter().find(|(known, ..)| *known == name);
    let PassSettings { prompt, role, model, view, other_provider, optional } =
        settings.passes.get(name).cloned().unwrap_or_default();
    let own_prompt =
        prompt.map(|path| text::read_typed(&settings.folder.join(path), MAX_FILE_BYTES)).transpose()?;
    let prompt = own_prompt
        .map(|text| format!("# Your task\n{}\n", text.trim()))
        .or(built_in.map(|(.., prompt)| prompt.to_string()));
    let prompt = prompt.ok_or_else(|| {
        refusal(format!("there is no pass {name:?}"), format!("add [passes.{name}], with a `prompt` file"))
    })?;
    // It names a folder of the record.
    if name.is_empty()
        || name.len() > 60
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Err(refusal(format!("{name:?} cannot name a pass"), "use letters, digits, - and _"));
    }
    let role = role.or(built_in.map(|&(_, role, ..)| role)).unwrap_or(Role::Find);
    Ok(Seat {
        name: name.into(),
        role,
        tier: model.or(built_in.map(|&(_, _, tier, _)| tier)).unwrap_or(Tier::Medium),
        sight: view.unwrap_or(if name == "cold" { Sight::Diff } else { Sight::Everything }),
        other_provider: other_provider.unwrap_or(name == "cold"),
        optional: optional.unwrap_or(role == Role::Tailor),
        prompt,
        writers: vec![],
    })
}
