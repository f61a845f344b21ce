//! All that the host can change on GitLab: it makes a draft note, and deletes one. Nothing here publishes.

use super::diff::Diff;
use super::{GitLab, markdown};
use crate::adapters::forge::Pull;
use crate::adapters::forge::drafts::{DraftApi, PrivateComment};
use crate::adapters::forge::rest::{if_found, status_of, text_of};
use crate::domain::change::anchor::Anchor;
use crate::domain::findings::marker::{Marker, ON_NO_FILE};
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use anyhow::Result;
use serde_json::{Value, json};

pub(crate) fn draft_from(note: &Value) -> PrivateComment {
    PrivateComment {
        id: note["id"].as_u64().unwrap_or_default(),
        path: text_of(&note["position"]["new_path"]),
        body: text_of(&note["note"]),
        // GitLab takes any line. Only the missing code shows that it found none.
        is_misplaced: note["line_code"].is_null()
            && ["new_line", "old_line"]
                .iter()
                .any(|key| note["position"][key].is_u64()),
    }
}

impl GitLab {
    pub(super) fn add_at_best_place(
        &self,
        pull: &Pull,
        review: &OutgoingReview,
        comment: &OutgoingComment,
        diff: Option<&Diff>,
    ) -> Result<()> {
        let marker = |anchor| Marker::of_comment(&review.run, &review.head, &comment.id, anchor);
        let on_file = Anchor {
            path: comment.anchor.path.clone(),
            lines: None,
        };
        for anchor in comment
            .anchor
            .lines
            .map(|_| &comment.anchor)
            .into_iter()
            .chain([&on_file])
        {
            let Some(position) = diff.and_then(|diff| diff.position(anchor, comment.base_line))
            else {
                continue;
            };
            let text = match anchor.lines {
                Some((_, lines)) => {
                    markdown::inert(&comment.on_lines, Some(lines.last - lines.first))
                }
                None => markdown::inert(&comment.on_file, None),
            };
            match self.create(
                pull,
                &marker(anchor).seal(&text, &anchor.path),
                Some(position),
            ) {
                Ok(note) if draft_from(&note).is_misplaced => {
                    self.delete(pull, &draft_from(&note))?
                }
                Err(error) if matches!(status_of(&error), Some(400 | 422)) => {}
                created => return created.map(drop),
            }
        }
        self.add_general(
            pull,
            &comment.on_file,
            &Marker {
                at: ON_NO_FILE.into(),
                ..marker(&on_file)
            },
        )
    }

    pub(super) fn create(&self, pull: &Pull, note: &str, position: Option<Value>) -> Result<Value> {
        let body = position.map_or(
            json!({"note": note}),
            |position| json!({"note": note, "position": position}),
        );
        self.rest
            .post_draft(self.route(pull, &["draft_notes"]), &body)
    }

    pub(super) fn delete(&self, pull: &Pull, draft: &PrivateComment) -> Result<()> {
        let url = self.route(pull, &["draft_notes", &draft.id.to_string()]);
        let now = if_found(self.rest.get(&url))?;
        if now.is_some_and(|now| draft_from(&now) == *draft) {
            self.rest.delete_draft(url)
        } else {
            Ok(())
        }
    }
}
