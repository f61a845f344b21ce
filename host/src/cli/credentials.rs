//! Which forge a pull request is on, and the one token that belongs to it.

use super::Session;
use anyhow::Result;
use host::adapters::forge::Forge;
use host::adapters::forge::github::{GitHub, Server};
use host::adapters::sandbox::child::Job;
use host::domain::locator::authority;
use host::util::error::refusal;
use host::util::secret::{Secret, server_url};
use std::sync::Arc;
use std::time::Duration;

const PUBLIC: &str = "github.com";

impl Session {
    /// `host` is the one that a URL or a git remote named.
    pub fn forge(&self, host: Option<&str>) -> Result<Arc<dyn Forge>> {
        Ok(Arc::new(self.github(host)?))
    }

    fn github(&self, host: Option<&str>) -> Result<GitHub> {
        let stated = self.stated_server()?;
        let default_host = self.environment.get("GH_HOST").unwrap_or(PUBLIC.into()).to_lowercase();
        let server = match (&stated, host) {
            (Some(server), Some(host)) if authority(&server.web) != host => {
                let problem =
                    format!("that pull request is on {host}, but GITHUB_SERVER_URL is {}", server.address());
                return Err(refusal(
                    problem,
                    "the token belongs to that server; unset or change the variable",
                ));
            }
            (Some(server), _) => server.clone(),
            (None, host) => {
                Server::at(server_url(&format!("https://{}", host.unwrap_or(&default_host)), "the server")?)
            }
        };
        let host = authority(&server.web);
        let is_operators = stated.is_some() || host == default_host;
        let public = ["GH_TOKEN", "GITHUB_TOKEN"];
        let enterprise = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        let names = if host == PUBLIC {
            public.to_vec()
        } else if !is_operators {
            // Anyone can write a URL, so a host that the operator did not name gets only its own login.
            vec![]
        } else if host.ends_with(".ghe.com") {
            public.to_vec()
        } else if stated.is_some() {
            [enterprise, public].concat()
        } else {
            enterprise.to_vec()
        };
        let token = match names.iter().find_map(|name| self.environment.secret(name).transpose()) {
            Some(token) => Some(token?),
            None => self.stored_login(&host),
        };
        GitHub::new(server, token, self.interrupt.clone(), &self.state, &self.cache)
    }

    fn stated_server(&self) -> Result<Option<Server>> {
        let url = |name| self.environment.get(name).map(|text| server_url(&text, name)).transpose();
        let (api, graphql) = (url("GITHUB_API_URL")?, url("GITHUB_GRAPHQL_URL")?);
        match url("GITHUB_SERVER_URL")?.map(Server::at) {
            Some(derived) => Ok(Some(Server {
                api: api.unwrap_or(derived.api),
                graphql: graphql.unwrap_or(derived.graphql),
                ..derived
            })),
            None if api.or(graphql).is_some() => {
                Err(refusal("GitHub's API address is set, but not its server", "set GITHUB_SERVER_URL too"))
            }
            None => Ok(None),
        }
    }

    fn stored_login(&self, host: &str) -> Option<Secret> {
        let mut gh = self.tools.command("gh");
        gh.args(["auth", "token", &format!("--hostname={host}")]);
        Secret::new(&Job::new(&mut gh, Duration::from_secs(30)).run().ok()?.into_text().ok()?, "gh's token")
            .ok()
    }
}
