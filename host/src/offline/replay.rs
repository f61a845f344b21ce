//! `host replay`: runs a past review's programs again, and answers every call from its record.

use crate::capability::{Bench, Capabilities, View};
use crate::events::Unobserved;
use crate::guest::{Calls, Function, Guests, Interface, Ran};
use crate::meter::Meter;
use crate::settings::Limits;
use crate::setup::Setup;
use crate::snapshot::recording;
use crate::store::record::{Entry, Reader, RecordedProgram};
use crate::store::run_folder::RunFolder;
use crate::text;
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;

#[derive(Default, Serialize)]
pub struct Replayed {
    pub identical: bool,
    pub programs: usize,
    /// Those that a clock or a kill ended, which no replay can repeat.
    pub skipped: Vec<String>,
    /// Whether each recorded read was also checked against the run's recording.
    pub audited: bool,
    pub difference: Option<String>,
}

pub fn replay(setup: &Setup, run: &RunFolder, from_source: bool) -> Result<Replayed> {
    let stamp = run.stamp()?;
    let limits = Limits { fuel: stamp.fuel, ..setup.settings.limits };
    let guests = Guests::new(Interface::load(stamp.extensions)?, limits, &setup.tools, &setup.cache)?;
    let code = run.path.join(super::export::RECORDING);
    let subject = code.exists().then(|| recording::load(&code)).transpose()?;
    let meter = Meter::new(setup.settings.budget, &setup.interrupted);
    let bench = subject.as_ref().map(|subject| Bench::offline(setup, subject, &meter, &Unobserved));

    let mut replayed = Replayed { audited: bench.is_some(), ..Default::default() };
    for (pass, record) in run.passes()? {
        for program in record.programs().filter(|program| program.compiled != Some(false)) {
            let name = format!("{pass}, program {}", program.number);
            let Some(then) = program.ran.filter(|ran| ran.is_repeatable()) else {
                replayed.skipped.push(name);
                continue;
            };
            let calls = program.entries.iter();
            let auditor = bench.as_ref().map(|bench| Capabilities::new(bench, View::default()));
            let mut script = Script { record: &record, calls, made: 0, auditor, difference: None };
            replayed.programs += 1;
            if let Some(difference) = script.play(&guests, &program, then, from_source)? {
                return Ok(Replayed { difference: Some(format!("{name}: {difference}")), ..replayed });
            }
        }
    }
    ensure!(replayed.programs > 0, "run {} holds no program that ran to its end", run.id);
    Ok(Replayed { identical: true, ..replayed })
}

struct Script<'a> {
    record: &'a Reader,
    calls: std::slice::Iter<'a, Entry>,
    made: usize,
    auditor: Option<Capabilities<'a>>,
    difference: Option<String>,
}

impl Script<'_> {
    fn play(
        &mut self,
        guests: &Guests,
        program: &RecordedProgram,
        then: &Ran,
        from_source: bool,
    ) -> Result<Option<String>> {
        let stored = if from_source {
            self.record.source(program.number)?
        } else {
            self.record.component(program.number)?
        };
        let now = match guests.compile(&stored)?.map(|compiled| guests.run(&compiled, program.seed, self)) {
            Err(errors) => return Ok(Some(format!("it cannot run: {errors}"))),
            Ok(Err(_)) if self.difference.is_some() => return Ok(self.difference.take()),
            Ok(ran) => ran?,
        };
        let ending = |ran: &Ran| ran.failure.clone().unwrap_or("it succeeded".into());
        let unmade = self.calls.any(|entry| matches!(entry, Entry::Call { .. }));
        Ok(text::first_difference(&then.output, &now.output)
            .map(|difference| format!("in its output, {difference}"))
            .or((now.failure != then.failure).then(|| format!("then {}; now {}", ending(then), ending(&now))))
            .or(unmade.then(|| format!("it now ends before call {}", self.made + 1))))
    }

    fn differ(&mut self, how: String) -> Result<Arc<Value>> {
        self.difference = Some(format!("at call {}, {how}", self.made));
        bail!("the replay differs")
    }
}

impl Calls for Script<'_> {
    fn call(&mut self, called: &Function, given: &Value) -> Result<Arc<Value>> {
        self.made += 1;
        let id = called.id();
        let Some(Entry::Call { function, arguments, answer }) =
            self.calls.find(|entry| matches!(entry, Entry::Call { .. }))
        else {
            return self.differ(format!("it now calls {id}, and the record has no more calls"));
        };
        if *function != id {
            return self.differ(format!("it called {function}, and now calls {id}"));
        }
        if let Some(difference) = text::first_difference(&format!("{arguments:#}"), &format!("{given:#}")) {
            return self.differ(format!("in the arguments of {id}, {difference}"));
        }
        let answer = self.record.answer(answer)?;
        // Only a read that succeeded: what lies in a submodule or an earlier head is not in a recording.
        if let Some(auditor) =
            self.auditor.as_mut().filter(|_| id == "read-file" && answer.get("ok").is_some())
        {
            let real = auditor.call(called, given)?;
            if *real != answer && real["err"].get("submodule").is_none() && given["at"] != "previous" {
                return self.differ(format!(
                    "the recorded answer for {} is not what the recording holds",
                    given["path"]
                ));
            }
        }
        Ok(answer.into())
    }
}
