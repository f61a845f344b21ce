//! What a model is told about the extensions.

use crate::adapters::wasm::Interface;
use anyhow::Result;

/// Empty where there are none.
pub(crate) fn reference(interface: &Interface) -> Result<String> {
    if interface.files.is_empty() {
        return Ok(String::new());
    }
    let wit: String = interface
        .files
        .iter()
        .map(|file| format!("{}\n\n", file.text.trim()))
        .collect();
    Ok(format!(
        "\n{}\n```wit\n{}\n```\n\n```rust\n{}\n```\n",
        include_str!("../../../../../prompts/extensions.md"),
        wit.trim_end(),
        interface.rust_signatures()?.join("\n")
    ))
}
