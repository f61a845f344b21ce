//! `host api`.

use super::Session;
use crate::adapters::wasm::{CORE_WIT, Function};
use crate::domain::change::pull_request::wit_name;
use anyhow::Result;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print the WIT source too
    #[arg(long)]
    wit: bool,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let interface = &session.runtime.interface;
    let gates: Vec<_> = interface
        .functions
        .iter()
        .map(|function| (function.id(), gate(session, function)))
        .collect();
    let wit = interface
        .files
        .iter()
        .fold(CORE_WIT.to_owned(), |all, file| all + "\n" + &file.text);
    let functions: Vec<Value> = gates
        .iter()
        .map(|(name, gate)| json!({"name": name, "gate": gate}))
        .collect();
    session.show(&json!({"functions": functions, "wit": wit}), || {
        let width = gates.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let mut lines: Vec<_> = gates
            .iter()
            .map(|(name, gate)| format!("{name:width$}  {gate}"))
            .collect();
        if arguments.wit {
            lines.push(format!("\n{}", wit.trim_end()));
        }
        lines.join("\n")
    })?;
    Ok(0)
}

fn gate(session: &Session, function: &Function) -> String {
    let profiles = session.settings.sitl.values().map(|profile| {
        format!(
            "{}: {}, for forks {}",
            profile.name,
            wit_name(profile.gate),
            wit_name(profile.gate_for(true).0)
        )
    });
    match session.extensions.functions.get(&function.id()) {
        Some(added) if added.settings.allow_only.is_empty() => wit_name(added.gate),
        Some(added) => {
            format!("allow for {}, else ask", json!(added.settings.allow_only))
        }
        None if !function.is_gated() => "allow".into(),
        None if profiles.len() == 0 => "not configured".into(),
        None => profiles.collect::<Vec<_>>().join("; "),
    }
}
