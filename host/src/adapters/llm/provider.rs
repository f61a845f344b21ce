//! Each provider's names, variables and addresses.

use super::Provider;
use url::Url;

impl Provider {
    /// In the order in which a key picks the provider.
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::OpenRouter, Self::Local];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenRouter => "openrouter",
            Self::Local => "local",
        }
    }

    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::Local => None,
        }
    }

    pub fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::OpenRouter => "OPENROUTER_BASE_URL",
            Self::Local => "LOCAL_MODEL_URL",
        }
    }

    pub fn default_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com/v1",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::Local => "http://127.0.0.1:8080/v1",
        }
    }

    pub fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("claude-opus-5-6"),
            Self::OpenAi => Some("gpt-6.2-sol"),
            Self::OpenRouter => Some("anthropic/claude-opus-5.6"),
            Self::Local => None,
        }
    }

    /// Where requests go, given a base URL as the provider's SDK would take it.
    pub(super) fn endpoint(self, base_url: &Url) -> Url {
        let base = base_url.path().trim_end_matches('/');
        let path = match self {
            Self::Anthropic => format!("{base}/v1/messages"),
            Self::OpenAi => format!("{base}/responses"),
            Self::OpenRouter => format!("{base}/chat/completions"),
            Self::Local => {
                let base = base.trim_end_matches("/chat/completions");
                let version = if base.split('/').any(is_version) { "" } else { "/v1" };
                format!("{base}{version}/chat/completions")
            }
        };
        let mut endpoint = base_url.clone();
        endpoint.set_path(&path);
        endpoint.set_fragment(None);
        endpoint
    }
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])
}
