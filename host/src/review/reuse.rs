//! What makes two reviews the same, so that the second need not be made.

use super::{Request, Status, Writer};
use crate::pr::{FileKind, Revision};
use crate::settings::Settings;
use crate::snapshot::Subject;
use crate::source::Loaded;
use crate::store::database::{Row, pull_key};
use crate::text;

#[derive(Clone)]
pub struct Identity {
    /// The pull request, wherever it is.
    pub pull: String,
    /// The passes, their models or program, and the rules.
    pub recipe: String,
    /// The diff, blind to a rebase.
    pub patch: String,
}

impl Identity {
    pub fn of(request: &Request, loaded: &Loaded, rules: &str, settings: &Settings) -> Self {
        let pr = &loaded.subject.pr;
        let pull = match request.source.remote() {
            Some(remote) => pull_key(&remote.github.server.address(), &pr.repository, pr.number),
            None if pr.number > 0 => pull_key("recording:", &pr.repository, pr.number),
            None => format!("{:?} {}..{}", loaded.code, pr.base_branch, pr.head_branch),
        };
        let mut recipe = vec![
            request.preset.clone(),
            rules.into(),
            format!("{:?} {:?}", request.language, settings.notes_on(&pr.author)),
        ];
        for seat in &request.seats {
            recipe.push(format!("{} {:?} {:?}", seat.name, seat.role, seat.sight));
            // A new release's own prompts are no reason to review again.
            recipe.extend(
                settings
                    .passes
                    .get(&seat.name)
                    .and_then(|pass| pass.prompt.as_ref())
                    .map(|_| seat.prompt.clone()),
            );
            recipe.extend(seat.writers.first().map(|writer| match writer {
                Writer::Program { program, .. } => text::digest([program.bytes()]),
                other => other.label(),
            }));
        }
        Self { pull, recipe: text::digest(recipe), patch: patch_digest(&loaded.subject) }
    }

    /// A run's id ends in this, so that a marker on GitHub tells it too.
    pub fn suffix(&self) -> String {
        format!("-{}", &self.recipe[..6])
    }

    pub fn can_resume(&self, row: &Row, head: &str) -> bool {
        row.generation.is_none()
            && row.status != Status::Denied
            && row.head == head
            && (&row.recipe, &row.patch) == (&self.recipe, &self.patch)
    }

    /// The newest generation that fits, unless another patch was reviewed since.
    pub fn reusable<'a>(&self, generations: &'a [Row]) -> Option<&'a Row> {
        generations
            .iter()
            .rev()
            .take_while(|row| row.patch == self.patch)
            .find(|row| row.recipe == self.recipe && row.open().is_some())
    }
}

fn patch_digest(subject: &Subject) -> String {
    text::digest(subject.pr.files.iter().map(|file| {
        let entries = [(&subject.snapshot.base, Revision::Base), (&subject.snapshot.head, Revision::Head)]
            .map(|(tree, at)| {
                tree.get(file.path_at(at)).map(|entry| {
                    format!(
                        "{:?} {:?}",
                        entry.mode,
                        (file.kind == FileKind::Binary).then(|| entry.id.to_string())
                    )
                })
            });
        let about = format!("{:?}", (&file.path, &file.previous_path, entries));
        let rows = file.patch.split('\n').map(|row| if row.starts_with("@@") { "@@" } else { row });
        text::digest([about.as_str()].into_iter().chain(rows))
    }))
}
