//! The tokens that the fake knows, and who holds each.

use crate::fake::http::Request;

/// The person who holds [`TOKEN`] and [`READ_ONLY_TOKEN`], and who sits at the browser.
pub const USER: &str = "maintainer";
pub const TOKEN: &str = "ghp_fake-token-of-the-maintainer";
pub const READ_ONLY_TOKEN: &str = "github_pat_fake-token-that-only-reads";
pub const COLLEAGUE_TOKEN: &str = "ghp_fake-token-of-a-colleague";
/// Like the `GITHUB_TOKEN` of an Actions job.
pub const BOT_TOKEN: &str = "ghs_fake-token-of-a-bot";

#[derive(Clone, Copy)]
pub struct Account {
    pub login: &'static str,
    pub can_write: bool,
}

impl Account {
    pub fn is_bot(self) -> bool {
        self.login.ends_with("[bot]")
    }
}

pub struct BadCredentials;

/// `None` for an anonymous request.
pub fn authenticate(request: &Request) -> Result<Option<Account>, BadCredentials> {
    if request.header("authorization").is_none() {
        return Ok(None);
    }
    let (login, can_write) = match token_of(request).as_deref() {
        Some(TOKEN) => (USER, true),
        Some(READ_ONLY_TOKEN) => (USER, false),
        Some(COLLEAGUE_TOKEN) => ("colleague", true),
        Some(BOT_TOKEN) => ("github-actions[bot]", true),
        _ => return Err(BadCredentials),
    };
    Ok(Some(Account { login, can_write }))
}

/// The token in a request's `Authorization` header. Git takes only Basic.
pub fn token_of(request: &Request) -> Option<String> {
    let (scheme, value) = request.header("authorization")?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "token" if request.path.starts_with("/api/") => Some(value.into()),
        "basic" => Some(decode_base64(value)?.split_once(':')?.1.into()),
        _ => None,
    }
}

fn decode_base64(text: &str) -> Option<String> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut bytes, mut buffer, mut bits) = (Vec::new(), 0, 0);
    for digit in text.trim_end_matches('=').chars() {
        buffer = buffer << 6 | DIGITS.find(digit)?;
        bits += 6;
        if bits >= 8 {
            bits -= 8;
            bytes.push((buffer >> bits) as u8);
        }
    }
    String::from_utf8(bytes)
        .ok()
        .filter(|_| text.len().is_multiple_of(4))
}
