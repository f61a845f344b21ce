//! Where a pass stood, read from its record.

use crate::model::Message;
use crate::pr::Draft;
use crate::store::record::Entry;

#[derive(Default)]
pub struct Resumed {
    /// Who played it. None where it must begin afresh.
    pub writer: Option<String>,
    pub system: String,
    pub messages: Vec<Message>,
    pub draft: Option<Draft>,
    /// The last program that will not run again. Those after it keep their numbers, and so their gated calls' ids.
    pub programs: u32,
}

pub fn resume(entries: &[Entry]) -> Resumed {
    let (mut resumed, mut last_program) = (Resumed::default(), 0);
    for entry in entries {
        match entry {
            Entry::Start { model, system, .. } => {
                resumed = Resumed {
                    writer: Some(model.clone()),
                    system: system.clone(),
                    programs: last_program,
                    ..Resumed::default()
                }
            }
            Entry::Abandoned { .. } => resumed = Resumed { programs: last_program, ..Resumed::default() },
            Entry::Message { message } => {
                resumed.messages.push(message.clone());
                resumed.programs = last_program;
            }
            Entry::Program { number, .. } => last_program = last_program.max(*number),
            Entry::Saved { draft } => resumed.draft = Some(draft.clone()),
            Entry::Call { .. } | Entry::Ran { .. } => {}
        }
    }
    resumed
}
