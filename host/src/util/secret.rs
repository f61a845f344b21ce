//! Tokens and keys, in a type that cannot be printed or serialised by accident.

use super::error::refusal;
use anyhow::{Context, Result};
use url::{Host, Url};

#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// `origin` names where the value came from, since an error must not show the value.
    pub fn new(value: &str, origin: &str) -> Result<Self> {
        let value = value.trim();
        if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(refusal(
                format!("{origin} is empty, or holds a space or a character that no key has"),
                "copy it again, with nothing around it",
            ));
        }
        Ok(Self(value.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Servers quote a rejected key in their errors, and errors are logged.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.0, "[redacted]")
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("[redacted]")
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Parses the address of a server that will be sent a secret.
pub(crate) fn server_url(text: &str, origin: &str) -> Result<Url> {
    server_url_or_http(text, origin, false)
}

/// As [`server_url`], but the operator may allow plain http beyond loopback.
pub(crate) fn server_url_or_http(text: &str, origin: &str, allows_http: bool) -> Result<Url> {
    let url = Url::parse(text.trim()).with_context(|| format!("{origin} is not a URL"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refusal(
            format!("{origin} holds a login"),
            "give the key in its own variable",
        ));
    }
    if url.scheme() == "https" || (url.scheme() == "http" && (allows_http || is_loopback(&url))) {
        return Ok(url);
    }
    Err(refusal(
        format!("{origin} is {url}, which is not https"),
        "plain http is accepted only on loopback",
    ))
}
