//! The five functions.

use crate::bindings::draftbox::review::api;
use crate::prelude::*;
use std::borrow::Borrow;
use std::fmt::Write;

/// A read that failed, and why.
#[derive(Clone, PartialEq)]
pub struct ReadError {
    pub path: String,
    pub problem: ReadProblem,
}

/// What is wrong with a draft, each problem with its remedy.
#[derive(Clone, PartialEq)]
pub struct DraftError {
    pub problems: Vec<String>,
}

pub fn get_pr() -> PullRequest {
    api::get_pr()
}

/// The whole file at the pull request's head.
pub fn read_file(path: impl AsRef<str>) -> Result<String, ReadError> {
    read(path.as_ref(), Revision::Head, None)
}

/// The whole file at the merge base.
pub fn read_base_file(path: impl AsRef<str>) -> Result<String, ReadError> {
    read(path.as_ref(), Revision::Base, None)
}

pub fn read_file_at(path: impl AsRef<str>, at: Revision) -> Result<String, ReadError> {
    read(path.as_ref(), at, None)
}

/// Lines at the head, each behind its number. A range may run past the end of the file.
pub fn read_lines(path: impl AsRef<str>, lines: impl Lines) -> Result<String, ReadError> {
    read_numbered(path.as_ref(), Revision::Head, lines.into_range())
}

pub fn read_base_lines(path: impl AsRef<str>, lines: impl Lines) -> Result<String, ReadError> {
    read_numbered(path.as_ref(), Revision::Base, lines.into_range())
}

pub fn read_lines_at(
    path: impl AsRef<str>,
    lines: impl Lines,
    at: Revision,
) -> Result<String, ReadError> {
    read_numbered(path.as_ref(), at, lines.into_range())
}

/// The lines of a file at the head that hold `text`, each behind its number.
pub fn grep(path: impl AsRef<str>, text: impl AsRef<str>) -> Result<String, ReadError> {
    let mut found = String::new();
    for (line, number) in read_file(&path)?
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains(text.as_ref()))
    {
        let _ = writeln!(found, "{number} {line}");
    }
    Ok(found)
}

/// A folder's entries at the head; folders end in `/`. The root is `""`.
pub fn list_folder(path: impl AsRef<str>) -> Result<Vec<String>, ReadError> {
    match read(path.as_ref(), Revision::Head, None) {
        Err(ReadError {
            problem: ReadProblem::Folder(entries),
            ..
        }) => Ok(entries),
        Err(error) => Err(error),
        Ok(_) => Err(ReadError {
            path: path.as_ref().into(),
            problem: ReadProblem::Refused("it is a file".into()),
        }),
    }
}

pub fn find_definition(name: impl AsRef<str>) -> Result<Symbol, String> {
    find_definition_at(name, Revision::Head)
}

pub fn find_base_definition(name: impl AsRef<str>) -> Result<Symbol, String> {
    find_definition_at(name, Revision::Base)
}

pub fn find_definition_at(name: impl AsRef<str>, at: Revision) -> Result<Symbol, String> {
    match api::find_definition(&api::Query::Name(name.as_ref().into()), at)? {
        api::Found::Symbol(symbol) => Ok(symbol),
        api::Found::Hits(_) => unreachable!("a name gives a symbol"),
    }
}

pub fn run_sitl(request: impl Borrow<Sitl>) -> Result<SitlRun, SitlError> {
    api::run_sitl(request.borrow())
}

/// Runs the request at the head and at the base, and prints both runs. Returns them in that order.
pub fn compare_sitl(request: impl Borrow<Sitl>) -> Result<[SitlRun; 2], SitlError> {
    let run_at = |at| {
        let run = run_sitl(request.borrow().clone().at(at));
        println!(
            "At the {}:",
            if at == Revision::Head { "head" } else { "base" }
        );
        show(run.clone());
        run
    };
    let (head, base) = (run_at(Revision::Head), run_at(Revision::Base));
    Ok([head?, base?])
}

/// Runs a few lines in the project's language at the head and at the base, and prints both runs. Never proof.
pub fn explore(
    target: impl AsRef<str>,
    script: impl AsRef<str>,
) -> Result<[SitlRun; 2], SitlError> {
    compare_sitl(Sitl::new(target).script(script))
}

/// Lines of a run's whole log, each behind its number.
pub fn read_log(receipt: impl AsRef<str>, lines: impl Lines) -> Result<String, ReadError> {
    read_lines(format!("/logs/{}", receipt.as_ref()), lines)
}

/// Has the host check and keep the draft, in place of an earlier one from this pass.
pub fn save_draft_review(draft: impl Borrow<Draft>) -> Result<(), DraftError> {
    api::save_draft_review(draft.borrow(), false).map_err(|problems| DraftError { problems })
}

/// Saves the draft, and ends a model's pass, unless the program prints something or the host has a remark.
pub fn finish(draft: impl Borrow<Draft>) -> Result<(), DraftError> {
    api::save_draft_review(draft.borrow(), true).map_err(|problems| DraftError { problems })
}

fn read(path: &str, at: Revision, lines: Option<LineRange>) -> Result<String, ReadError> {
    api::read_file(path, at, lines).map_err(|problem| ReadError {
        path: path.into(),
        problem,
    })
}

fn read_numbered(path: &str, at: Revision, lines: LineRange) -> Result<String, ReadError> {
    let first = lines.first.max(1);
    let mut numbered = String::new();
    for (line, number) in read(path, at, Some(LineRange { first, ..lines }))?
        .lines()
        .zip(first..)
    {
        let _ = writeln!(numbered, "{number} {line}");
    }
    Ok(numbered)
}
