//! What a pass took, counted from its record, so that a resumed pass counts whole.

use crate::model::{Message, Usage};
use crate::settings::Settings;
use crate::store::record::Entry;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PassSummary {
    pub name: String,
    /// The last that played it.
    pub model: String,
    pub failure: Option<String>,
    pub turns: u32,
    pub programs: u32,
    /// The programs that did not follow a compile error, and how many of those compiled.
    pub first_tries: u32,
    pub first_tries_compiled: u32,
    pub usage: Usage,
    /// None where a model has no price.
    pub usd: Option<f64>,
    pub seconds: f64,
}

impl PassSummary {
    pub fn count(entries: &[Entry], settings: &Settings) -> Self {
        let mut pass = Self { usd: Some(0.0), ..Self::default() };
        let (mut compiled_by_number, mut running) = (BTreeMap::new(), 0);
        for entry in entries {
            match entry {
                Entry::Start { model, .. } => pass.model = model.clone(),
                Entry::Message { message: Message::Assistant(turn) } => {
                    let cost = settings.price(&pass.model).map(|price| price.of(turn.usage)).or((turn
                        .usage
                        .total()
                        == 0)
                        .then_some(0.0));
                    (pass.turns, pass.usd) =
                        (pass.turns + 1, pass.usd.zip(cost).map(|(sum, cost)| sum + cost));
                    pass.usage += turn.usage;
                }
                Entry::Program { number, .. } => running = *number,
                Entry::Ran { compiled, .. } => _ = compiled_by_number.insert(running, *compiled),
                _ => {}
            }
        }
        let mut is_first_try = true;
        for compiled in compiled_by_number.into_values() {
            pass.programs += 1;
            pass.first_tries += u32::from(is_first_try);
            pass.first_tries_compiled += u32::from(is_first_try && compiled);
            is_first_try = compiled;
        }
        pass
    }
}
