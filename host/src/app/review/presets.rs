//! The passes of a preset.

use super::passes::ProgramWriter;
use crate::config::{MAX_FILE_BYTES, PassSettings, Settings, Tier};
use crate::domain::run::pass::{PassView, Role};
use crate::util::error::refusal;
use crate::util::text;
use anyhow::Result;

macro_rules! pass {
    ($name:literal, $role:ident, $tier:ident) => {
        (
            $name,
            Role::$role,
            Tier::$tier,
            include_str!(concat!("../../../../prompts/", $name, ".md")),
        )
    };
}

const PASSES: [(&str, Role, Tier, &str); 11] = [
    pass!("primary", Find, Heavy),
    pass!("cold", Find, Medium),
    pass!("adversarial", Find, Heavy),
    pass!("concurrency", Find, Medium),
    pass!("contracts", Find, Medium),
    pass!("security", Find, Medium),
    pass!("performance", Find, Medium),
    pass!("validate", Validate, Heavy),
    pass!("prove", Prove, Heavy),
    pass!("reconcile", Reconcile, Light),
    pass!("tailor", Tailor, Light),
];
const PRESETS: [(&str, &str); 3] = [
    ("quick", "primary"),
    ("standard", "primary cold validate reconcile"),
    (
        "deep",
        "primary cold adversarial concurrency contracts security performance validate reconcile",
    ),
];

#[derive(Clone)]
pub struct PassSpec {
    pub name: String,
    pub role: Role,
    pub tier: Tier,
    /// The tier's, unless the caller sets another.
    pub effort: Option<String>,
    pub view: PassView,
    pub other_provider: bool,
    /// Whether the review is complete without it.
    pub optional: bool,
    pub prompt: String,
    /// The first that has quota writes its programs. The caller fills this in.
    pub writers: Vec<ProgramWriter>,
}

impl PassSpec {
    /// The name of the operator's program, where one stands in for the model.
    pub fn program(&self) -> Option<String> {
        match self.writers.first()? {
            ProgramWriter::Program { name, .. } => Some(name.clone()),
            _ => None,
        }
    }
}

/// In the order in which they run. `prove` and `tailor` follow any preset that checks its findings.
pub fn passes_of(settings: &Settings, preset: &str, has_tests: bool) -> Result<Vec<PassSpec>> {
    let own = settings
        .presets
        .get(preset)
        .map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    let built_in = || {
        PRESETS
            .iter()
            .find(|(name, _)| *name == preset)
            .map(|(_, names)| names.split(' ').collect())
    };
    let names = own.or_else(built_in).ok_or_else(|| {
        let known: Vec<_> = PRESETS
            .iter()
            .map(|(name, _)| *name)
            .chain(settings.presets.keys().map(String::as_str))
            .collect();
        refusal(
            format!("there is no preset {preset:?}"),
            format!("use one of: {}", known.join(", ")),
        )
    })?;
    let mut specs: Vec<_> = names
        .iter()
        .map(|name| spec(settings, name))
        .collect::<Result<_>>()?;
    let has_role = |role| specs.iter().any(|spec| spec.role == role);
    if has_tests && has_role(Role::Validate) && !has_role(Role::Prove) && !names.contains(&"prove")
    {
        specs.push(spec(settings, "prove")?);
    }
    specs.sort_by_key(|spec| spec.role);
    let is_repeated = names
        .iter()
        .enumerate()
        .any(|(index, name)| names[..index].contains(name));
    if is_repeated || specs.first().is_none_or(|spec| spec.role != Role::Find) {
        return Err(refusal(
            format!("the preset {preset} names a pass twice, or none that finds"),
            "see docs/panel.md",
        ));
    }
    if !settings.authors.is_empty()
        && specs
            .last()
            .is_some_and(|spec| matches!(spec.role, Role::Validate | Role::Prove | Role::Reconcile))
    {
        specs.push(spec(settings, "tailor")?);
    }
    Ok(specs)
}

fn spec(settings: &Settings, name: &str) -> Result<PassSpec> {
    let built_in = PASSES.iter().find(|(known, ..)| *known == name);
    let PassSettings {
        prompt,
        role,
        model,
        view,
        other_provider,
        optional,
    } = settings.passes.get(name).cloned().unwrap_or_default();
    let own_prompt = prompt
        .map(|path| text::read_typed(&settings.folder.join(path), MAX_FILE_BYTES))
        .transpose()?;
    let prompt = own_prompt
        .map(|text| format!("# Your task\n{}\n", text.trim()))
        .or(built_in.map(|(.., prompt)| prompt.to_string()));
    let prompt = prompt.ok_or_else(|| {
        refusal(
            format!("there is no pass {name:?}"),
            format!("add [passes.{name}], with a `prompt` file"),
        )
    })?;
    // It names a folder of the record.
    if name.is_empty()
        || name.len() > 60
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Err(refusal(
            format!("{name:?} cannot name a pass"),
            "use letters, digits, - and _",
        ));
    }
    let role = role
        .or(built_in.map(|&(_, role, ..)| role))
        .unwrap_or(Role::Find);
    let tier = model
        .or(built_in.map(|&(_, _, tier, _)| tier))
        .unwrap_or(Tier::Medium);
    Ok(PassSpec {
        name: name.into(),
        role,
        tier,
        effort: settings.tier(tier).effort,
        view: view.unwrap_or(if name == "cold" {
            PassView::Diff
        } else {
            PassView::Everything
        }),
        other_provider: other_provider.unwrap_or(false),
        optional: optional.unwrap_or(matches!(role, Role::Prove | Role::Tailor)),
        prompt,
        writers: vec![],
    })
}
