//! The addresses of one GitHub.

use crate::adapters::forge::rest;
use url::Url;

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub web: Url,
    pub api: Url,
    pub graphql: Url,
}

impl Server {
    /// GitHub's own hosts serve the API from `api.HOST`; an Enterprise Server, under `/api`.
    pub(crate) fn at(web: Url) -> Self {
        let hosted = web
            .domain()
            .filter(|host| *host == "github.com" || host.ends_with(".ghe.com"));
        let (api, graphql) =
            match hosted.and_then(|host| Url::parse(&format!("https://api.{host}")).ok()) {
                Some(api) => (api.clone(), under(&api, "graphql")),
                None => (under(&web, "api/v3"), under(&web, "api/graphql")),
            };
        Self { web, api, graphql }
    }

    pub(crate) fn address(&self) -> String {
        self.web.as_str().trim_end_matches('/').to_owned()
    }

    pub(crate) fn git_url(&self, repository: &str) -> Url {
        under(&self.web, &format!("{repository}.git"))
    }
}

/// Each part of `path` is escaped, so none can reach the query or climb out of `base`.
pub(super) fn under(base: &Url, path: &str) -> Url {
    rest::under(base, path.split('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_own_api_addresses() {
        for (web, api, graphql) in [
            (
                "https://github.com",
                "https://api.github.com/",
                "https://api.github.com/graphql",
            ),
            (
                "https://acme.ghe.com/",
                "https://api.acme.ghe.com/",
                "https://api.acme.ghe.com/graphql",
            ),
            (
                "https://git.test:8443",
                "https://git.test:8443/api/v3",
                "https://git.test:8443/api/graphql",
            ),
        ] {
            let server = Server::at(web.parse().unwrap());
            assert_eq!(
                (server.api.as_str(), server.graphql.as_str()),
                (api, graphql)
            );
            assert_eq!(
                server.git_url("a/b").as_str(),
                format!("{}/a/b.git", server.address())
            );
        }
    }

    #[test]
    fn a_name_stays_inside_its_path() {
        let url = under(
            &"https://git.test/api".parse().unwrap(),
            "repos/../a?b#c/%2e%2e",
        );
        assert_eq!(
            url.as_str(),
            "https://git.test/api/repos/a%3Fb%23c/%252e%252e"
        );
    }
}
