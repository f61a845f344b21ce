//! What a pass took, counted from its record, so that a resumed pass counts whole.

use crate::adapters::llm::Message;
use crate::adapters::store::record::RecordEntry;
use crate::config::Settings;
use crate::domain::run::pass::PassSummary;

use std::collections::BTreeMap;

pub(crate) fn count(entries: &[RecordEntry], settings: &Settings) -> PassSummary {
    let mut pass = PassSummary {
        usd: Some(0.0),
        ..PassSummary::default()
    };
    // A resumed pass runs its last programs again, under the same numbers.
    let mut compiled_by_number = BTreeMap::new();
    let mut running = 0;
    for entry in entries {
        match entry {
            RecordEntry::Start { model, .. } => pass.model = model.clone(),
            RecordEntry::Message {
                message: Message::Assistant(turn),
            } => {
                pass.turns += 1;
                pass.usage += turn.usage;
                if turn.usage.total() > 0 {
                    let price = settings.price(&pass.model);
                    pass.usd = pass
                        .usd
                        .zip(price)
                        .map(|(sum, price)| sum + price.of(turn.usage));
                }
            }
            RecordEntry::Program { number, .. } => running = *number,
            RecordEntry::Ran { compiled, .. } => {
                compiled_by_number.insert(running, *compiled);
            }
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
