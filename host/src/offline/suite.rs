//! `host test`: finds cases, compiles each program once, and runs them side by side.

use super::answers::Answers;
use super::case::{Case, SUFFIX};
use crate::capability::{Bench, Capabilities, View};
use crate::error::{describe, refusal};
use crate::events::Unobserved;
use crate::guest::{Compiled, Program};
use crate::meter::Meter;
use crate::parallel;
use crate::setup::Setup;
use crate::snapshot::recording;
use crate::store::files;
use anyhow::{Result, anyhow};
use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

#[derive(Serialize)]
pub struct Results {
    pub cases: Vec<CaseResult>,
    pub programs_compiled: usize,
}

#[derive(Serialize)]
pub struct CaseResult {
    pub name: String,
    pub failure: Option<String>,
    pub seconds: f64,
}

impl Results {
    pub fn failed(&self) -> usize {
        self.cases.iter().filter(|case| case.failure.is_some()).count()
    }
}

type Built = Arc<OnceLock<Result<Compiled, String>>>;

pub fn run(setup: &Setup, places: &[PathBuf], filter: &str, update: bool) -> Result<Results> {
    let mut paths = files::find(places, SUFFIX)?;
    paths.retain(|path| name_of(path).contains(filter));
    if paths.is_empty() {
        let filtered =
            if filter.is_empty() { String::new() } else { format!(" whose name holds {filter:?}") };
        return Err(refusal(
            format!("found no cases{filtered}"),
            format!("a case is a file NAME{SUFFIX}; see docs/testing.md"),
        ));
    }
    let programs = Mutex::default();
    let cases = parallel::map(&paths, parallel::cores(), |path| {
        let started = Instant::now();
        let failure = run_case(setup, path, &programs, update).unwrap_or_else(|error| Some(describe(&error)));
        CaseResult { name: name_of(path), failure, seconds: started.elapsed().as_secs_f64() }
    });
    Ok(Results { cases, programs_compiled: programs.into_inner().unwrap().len() })
}

fn name_of(path: &Path) -> String {
    path.display().to_string().trim_end_matches(SUFFIX).into()
}

fn run_case(
    setup: &Setup,
    path: &Path,
    programs: &Mutex<HashMap<Program, Built>>,
    update: bool,
) -> Result<Option<String>> {
    let case = Case::load(path)?;
    let program = Program::read(&case.program)?;
    let built = programs.lock().unwrap().entry(program.clone()).or_default().clone();
    let compiled =
        built.get_or_init(|| setup.guests.compile(&program).unwrap_or_else(|error| Err(describe(&error))));
    let compiled =
        compiled.as_ref().map_err(|errors| anyhow!("{} cannot run:\n{errors}", case.program.display()))?;

    let (subject, meter) =
        (recording::load(&case.recording)?, Meter::new(setup.settings.budget, &setup.interrupted));
    let bench = Bench::offline(setup, &subject, &meter, &Unobserved);
    let mut answers = Answers::new(Capabilities::new(&bench, View::default()), &case)?;
    let ran = setup.guests.run(compiled, 1, &mut answers)?;
    case.check(&ran, answers.capabilities.draft.as_ref(), update)
}
