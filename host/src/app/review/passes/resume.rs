//! Where a pass stood, read from its record.

use crate::adapters::llm::Message;
use crate::adapters::store::record::RecordEntry;
use crate::domain::findings::draft::Draft;

#[derive(Default)]
pub(crate) struct Resumed {
    /// Who wrote its programs. None where it must begin afresh.
    pub writer: Option<String>,
    pub system: String,
    pub messages: Vec<Message>,
    /// The conversations that outgrew the model's context, oldest first.
    pub earlier: Vec<Vec<Message>>,
    pub is_too_long: bool,
    pub is_finished: bool,
    pub draft: Option<Draft>,
    /// The last program that will not run again. Those after it keep their numbers, and so their gated calls' ids.
    pub programs: u32,
}

pub(crate) fn resume(entries: &[RecordEntry]) -> Resumed {
    let (mut resumed, mut last_program) = (Resumed::default(), 0);
    for entry in entries {
        match entry {
            RecordEntry::Start { model, system, .. } => {
                resumed = Resumed {
                    writer: Some(model.clone()),
                    system: system.clone(),
                    programs: last_program,
                    ..Resumed::default()
                }
            }
            RecordEntry::Abandoned { .. } => {
                resumed = Resumed {
                    programs: last_program,
                    ..Resumed::default()
                }
            }
            RecordEntry::Message { message } => {
                resumed.messages.push(message.clone());
                resumed.programs = last_program;
            }
            RecordEntry::Restart => resumed.earlier.push(std::mem::take(&mut resumed.messages)),
            RecordEntry::Finished => resumed.is_finished = true,
            RecordEntry::TooLong => resumed.is_too_long = true,
            RecordEntry::Program { number, .. } => last_program = last_program.max(*number),
            RecordEntry::Saved { draft } => resumed.draft = Some(draft.clone()),
            RecordEntry::Call { .. } | RecordEntry::Ran { .. } => {}
        }
    }
    resumed
}
