//! Answers kept with their ETags. Asking again with one costs nothing of the rate limit.

use super::GitHub;
use crate::util::{cache_file, text};
use serde::{Deserialize, Serialize};

use url::Url;

#[derive(Serialize, Deserialize)]
pub(crate) struct Validator {
    pub etag: String,
    pub link: Option<String>,
}

impl GitHub {
    /// By token too, since each sees other things.
    fn kept_name(&self, url: &Url) -> String {
        let token = self
            .token
            .as_ref()
            .map(|token| token.expose())
            .unwrap_or_default();
        text::digest([url.as_str(), token])
    }

    pub(super) fn kept(&self, url: &Url) -> Option<(Validator, Vec<u8>)> {
        let mut bytes = cache_file::read(&self.answers_folder, &self.kept_name(url))?;
        let body = bytes.split_off(memchr::memchr(b'\n', &bytes)? + 1);
        Some((serde_json::from_slice(&bytes).ok()?, body))
    }

    /// A cache that cannot be written only costs requests.
    pub(super) fn keep(&self, url: &Url, validator: &Validator, body: &[u8]) {
        if let Ok(head) = serde_json::to_vec(validator) {
            let _ = cache_file::write(
                &self.answers_folder,
                &self.kept_name(url),
                &[&head[..], b"\n", body].concat(),
            );
        }
    }

    pub(super) fn forget(&self, url: &Url) {
        cache_file::remove(&self.answers_folder, &self.kept_name(url));
    }
}
