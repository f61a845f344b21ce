//! How every HTTP client that carries a secret is set up.

use crate::secret::is_loopback;
use std::time::Duration;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Follows no redirect, and leaves error statuses to the caller.
pub fn agent_config(endpoints: &[&Url], idle_timeout: Duration) -> ConfigBuilder<AgentScope> {
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("draftbox/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(idle_timeout))
        .timeout_per_write(Some(idle_timeout));
    // A proxy could read the secret in plain http, and has a loopback of its own.
    match endpoints.iter().any(|url| url.scheme() != "https" || is_loopback(url)) {
        true => config.proxy(None),
        false => config,
    }
}
