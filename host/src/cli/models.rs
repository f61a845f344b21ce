//! Turns `PROVIDER/NAME` and the environment into a model.

use super::Session;
use anyhow::Result;
use host::adapters::llm::{self, Model, ModelChoice, Provider};
use host::app::review::PassSpec;
use host::util::error::refusal;
use host::util::secret::server_url;
use std::sync::Arc;

impl Session {
    /// The providers that have a key, in the order in which they are picked.
    pub fn keyed_providers(&self) -> impl Iterator<Item = Provider> {
        Provider::ALL.into_iter().filter(|provider| {
            provider.key_variable().is_some_and(|name| self.environment.get(name).is_some())
        })
    }

    /// The flag's model, else `MODEL`'s, else the default of the first provider with a key.
    pub fn main_model(&self, flag: Option<&str>, effort: Option<&str>) -> Result<Arc<dyn Model>> {
        let named = flag.map(str::to_owned).or(self.environment.get("MODEL"));
        let named = named.or_else(|| self.keyed_providers().next().map(|provider| provider.name().into()));
        let advice = "set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY, or use --model local/NAME or --program FILE";
        self.model(&named.ok_or_else(|| refusal("there is no model to ask", advice))?, effort)
    }

    /// A pass's model, then its fallbacks. A tier that is not set takes the next heavier one that is.
    pub fn models_for(&self, spec: &PassSpec, flag: Option<&str>) -> Result<Vec<Arc<dyn Model>>> {
        let tiers = &self.settings.models;
        let tier = self.settings.tier(spec.tier);
        let effort = tier.effort.as_deref();
        let mut models = vec![self.main_model(flag.or(tier.model.as_deref()), effort)?];
        let (own, is_chosen) =
            (models[0].label(), tiers.get(&spec.tier).is_some_and(|tier| tier.model.is_some()));
        // Code that the operator keeps on a local model goes to no provider unasked.
        if spec.other_provider && !is_chosen && !own.starts_with("local/") {
            let other =
                self.keyed_providers().find(|provider| !own.starts_with(&format!("{}/", provider.name())));
            models.splice(..0, other.map(|provider| self.model(provider.name(), effort)).transpose()?);
        }
        for fallback in &tier.fallbacks {
            models.push(self.model(fallback, effort)?);
        }
        Ok(models)
    }

    pub fn model(&self, named: &str, effort: Option<&str>) -> Result<Arc<dyn Model>> {
        let (provider, name) = named.trim().split_once('/').unwrap_or((named.trim(), ""));
        let provider = Provider::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(provider));
        let name = Some(name).filter(|name| !name.is_empty()).or(provider.and_then(Provider::default_model));
        let Some((provider, name)) = provider.zip(name) else {
            return Err(refusal(
                format!("{named:?} names no model"),
                "write PROVIDER/NAME, with anthropic, openai, openrouter or local",
            ));
        };
        let key = provider.key_variable().map(|variable| {
            self.environment
                .secret(variable)?
                .ok_or_else(|| refusal(format!("{named} has no key"), format!("set {variable}")))
        });
        let url = self.environment.get(provider.url_variable()).unwrap_or(provider.default_url().into());
        let base_url = server_url(&url, provider.url_variable())?;
        Ok(llm::connect(ModelChoice {
            provider,
            name: name.into(),
            effort: effort.map(Into::into),
            base_url,
            key: key.transpose()?,
        })
        .into())
    }
}
