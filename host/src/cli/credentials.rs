//! Which forge a pull request is on, and the one token that belongs to it.

use super::Session;
use super::environment::{self, Destination, with_scheme};
use crate::adapters::forge::Forge;
use crate::adapters::forge::bitbucket::Bitbucket;
use crate::adapters::forge::drafts::DraftForge;
use crate::adapters::forge::github::{GitHub, Server};
use crate::adapters::forge::gitlab::GitLab;
use crate::adapters::jail::child::Job;
use crate::config::variables::{self, Service};
use crate::domain::policy::locator::{authority, host_in};
use crate::util::error::refusal;
use crate::util::secret::{Secret, server_url};
use anyhow::Result;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

const PUBLIC: &str = "github.com";

/// A forge other than GitHub.
struct OtherForge {
    service: Service,
    public: &'static str,
    tokens: &'static [&'static str],
}

const GITLAB: OtherForge = OtherForge {
    service: Service::GitLab,
    public: "gitlab.com",
    tokens: variables::GITLAB_TOKENS,
};
const BITBUCKET: OtherForge = OtherForge {
    service: Service::Bitbucket,
    public: "bitbucket.org",
    tokens: variables::BITBUCKET_TOKENS,
};

impl OtherForge {
    /// The server that the operator's variables name, or else the public one.
    fn own_server(&self) -> Result<Url> {
        match environment::address_of(self.service) {
            Some((name, address)) => server_url(&with_scheme(&address), name),
            None => server_url(&with_scheme(self.public), "the server"),
        }
    }
}

impl Session {
    /// `host` is the one that a URL or a git remote named.
    pub(crate) fn forge(&self, host: Option<&str>) -> Result<Arc<dyn Forge>> {
        let (interrupt, state) = (self.interrupt.clone(), self.state.clone());
        if let Some((web, token)) = self.other_server(host, &GITLAB)? {
            return Ok(Arc::new(DraftForge {
                api: GitLab::new(web, token, interrupt)?,
                state,
            }));
        }
        if let Some((web, token)) = self.other_server(host, &BITBUCKET)? {
            let email = self.environment.get("BITBUCKET_EMAIL")?;
            return Ok(Arc::new(DraftForge {
                api: Bitbucket::new(web, email, token, interrupt)?,
                state,
            }));
        }
        Ok(Arc::new(self.github(host)?))
    }

    /// The same, and a clear refusal where `typed` is a merge request on a server that the operator has not named.
    pub(crate) fn forge_of_url(&self, host: Option<&str>, typed: &str) -> Result<Arc<dyn Forge>> {
        if let Some(host) = host.filter(|_| typed.contains("/merge_requests/"))
            && self.other_server(Some(host), &GITLAB)?.is_none()
        {
            return Err(refusal(
                format!("{host} is not known as your GitLab"),
                format!("set GITLAB_HOST={host} as a real variable; GITLAB_TOKEN then goes there"),
            ));
        }
        self.forge(host)
    }

    /// The first forge for which there is a token, or else the default one.
    pub(crate) fn forge_with_a_token(&self) -> Result<Arc<dyn Forge>> {
        let default = self.forge(None)?;
        for other in [&GITLAB, &BITBUCKET]
            .into_iter()
            .filter(|_| !default.has_token())
        {
            let forge = self.forge(Some(&authority(&other.own_server()?)))?;
            if forge.has_token() {
                return Ok(forge);
            }
        }
        Ok(default)
    }

    /// The token belongs to the operator's server. With one of their own, the public one gets none.
    fn other_server(
        &self,
        host: Option<&str>,
        forge: &OtherForge,
    ) -> Result<Option<(Url, Option<Secret>)>> {
        let Some(host) = host else { return Ok(None) };
        // An ssh remote has no port. A variable that cannot be read must not stop the other forges.
        let own = forge.own_server();
        if let Ok(own) = &own
            && (authority(own) == host || own.host_str() == Some(host))
        {
            let token = self.environment.secret(forge.tokens)?;
            let is_chosen = token.is_none() || environment::address_of(forge.service).is_some();
            let destination = Destination {
                service: forge.service,
                addresses: &[own],
                is_chosen,
                secrets: forge.tokens,
            };
            self.environment.check(&destination)?;
            return Ok(Some((own.clone(), token)));
        }
        if host != forge.public {
            return Ok(None);
        }
        own?;
        Ok(Some((Url::parse(&format!("https://{host}"))?, None)))
    }

    fn github(&self, typed_host: Option<&str>) -> Result<GitHub> {
        let stated = self.stated_server()?;
        let default_host =
            environment::real_text("GH_HOST").map_or(PUBLIC.into(), |host| host_in(&host));
        let server = match (&stated, typed_host) {
            (Some(server), Some(host)) if authority(&server.web) != host => {
                let problem = format!(
                    "that pull request is on {host}, but GITHUB_SERVER_URL is {}",
                    server.address()
                );
                return Err(refusal(
                    problem,
                    "the token belongs to that server; unset or change the variable",
                ));
            }
            (Some(server), _) => server.clone(),
            (None, host) => Server::at(server_url(
                &with_scheme(host.unwrap_or(&default_host)),
                "the server",
            )?),
        };
        let host = authority(&server.web);
        let is_operators = stated.is_some() || host == default_host;
        let names = if host == PUBLIC && (is_operators || !default_host.ends_with(".ghe.com")) {
            variables::GITHUB_TOKENS.to_vec()
        } else if !is_operators {
            // Anyone can write a URL, so a host that the operator did not name gets only its own login.
            vec![]
        } else if host.ends_with(".ghe.com") {
            variables::GITHUB_TOKENS.to_vec()
        } else if stated.is_some() {
            [
                variables::GITHUB_ENTERPRISE_TOKENS,
                variables::GITHUB_TOKENS,
            ]
            .concat()
        } else {
            variables::GITHUB_ENTERPRISE_TOKENS.to_vec()
        };
        self.environment.check(&Destination {
            service: Service::GitHub,
            addresses: &[&server.web, &server.api, &server.graphql],
            is_chosen: typed_host.is_some() || environment::address_of(Service::GitHub).is_some(),
            secrets: &names,
        })?;
        let token = self
            .environment
            .secret(&names)?
            .or_else(|| self.stored_login(&host));
        if token.is_none()
            && !is_operators
            && let Some(name) = self
                .environment
                .named_in_dotenv(Service::GitHub, &server.web)
        {
            return Err(refusal(
                format!(
                    "only {name} in .env names {host}, and a .env cannot choose where a token goes"
                ),
                format!("set {name} as a real variable"),
            ));
        }
        GitHub::new(
            server,
            token,
            self.interrupt.clone(),
            &self.state,
            &self.cache,
        )
    }

    fn stated_server(&self) -> Result<Option<Server>> {
        let url = |name| {
            environment::real_text(name)
                .map(|text| server_url(&text, name))
                .transpose()
        };
        let (api, graphql) = (url("GITHUB_API_URL")?, url("GITHUB_GRAPHQL_URL")?);
        match url("GITHUB_SERVER_URL")?.map(Server::at) {
            Some(derived) => Ok(Some(Server {
                api: api.unwrap_or(derived.api),
                graphql: graphql.unwrap_or(derived.graphql),
                ..derived
            })),
            None if api.or(graphql).is_some() => Err(refusal(
                "GitHub's API address is set, but not its server",
                "set GITHUB_SERVER_URL too",
            )),
            None => Ok(None),
        }
    }

    fn stored_login(&self, host: &str) -> Option<Secret> {
        let mut gh = self.tools.command("gh");
        gh.args(["auth", "token", &format!("--hostname={host}")]);
        Secret::new(
            &Job::new(&mut gh, Duration::from_secs(30))
                .run()
                .ok()?
                .into_text()
                .ok()?,
            "gh's token",
        )
        .ok()
    }
}
