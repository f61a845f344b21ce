//! Where to fetch from, and the token that may go there.

use crate::util::secret::Secret;
use url::Url;

#[derive(Clone)]
pub struct GitRemote {
    pub url: Url,
    credential: Option<Credential>,
}

#[derive(Clone)]
struct Credential {
    /// The one server that may be sent the token.
    server: url::Origin,
    user: &'static str,
    token: Secret,
}

impl GitRemote {
    /// `token` must belong to the server in `url`.
    pub fn new(url: Url, user: &'static str, token: Option<Secret>) -> Self {
        let credential = token.map(|token| Credential {
            server: url.origin(),
            user,
            token,
        });
        Self { url, credential }
    }

    /// Another repository, such as a submodule. It gets the token only if it is on the same server.
    pub fn sibling(&self, url: Url) -> Self {
        Self {
            url,
            credential: self.credential.clone(),
        }
    }

    /// The user name and the token to send.
    pub(super) fn login(&self) -> Option<(&str, &Secret)> {
        let credential = self.credential.as_ref()?;
        if credential.server != self.url.origin() {
            return None;
        }
        Some((credential.user, &credential.token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_to_its_own_server() {
        let token = Secret::new("token", "the test").unwrap();
        let parent = GitRemote::new(
            "https://git.test/a/b.git".parse().unwrap(),
            "user",
            Some(token),
        );
        let has_token = |url: &str| parent.sibling(url.parse().unwrap()).login().is_some();
        assert!(has_token("https://git.test/a/c.git"));
        assert!(
            !has_token("https://other.test/a/c.git") && !has_token("https://git.test:8443/a/c.git")
        );
    }
}
