//! The request's parameters that a model may refuse, and how each refusal is mended.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// A review can do without these. `store` is not among them: without it, the provider keeps the code.
#[rustfmt::skip]
const OPTIONAL: [&str; 10] = [
    "ttl", "cache_control", "prompt_cache_breakpoint", "prompt_cache_key", "stream_options", "strict", "include",
    "reasoning_content", "reasoning_details", "reasoning",
];
/// These are words of ordinary sentences too, so they count only in quotes or in a path.
const ORDINARY_WORDS: [&str; 3] = ["strict", "include", "reasoning"];
#[rustfmt::skip]
const REFUSAL_SIGNS: [&str; 13] = [
    "support", "unknown", "unrecognized", "unexpected", "not permitted", "not allowed", "invalid", "extra input",
    "should be", "must be", "not a valid", "did not allow", "cannot find",
];
const OLDER_ANTHROPIC_VERSION: &str = "2023-06-01";
/// Less than this would cut off a turn that saves a draft.
const MIN_OUTPUT_TOKENS: u64 = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Parameters {
    left_out_at_top: BTreeSet<&'static str>,
    left_out_everywhere: BTreeSet<&'static str>,
    /// For an effort that was refused, the one to try next.
    efforts: BTreeMap<Option<String>, Option<String>>,
    max_tokens: Option<u64>,
    /// DeepSeek refuses an assistant's turn that has no `reasoning_content`.
    fills_reasoning: bool,
    pub anthropic_version: Option<&'static str>,
}

impl Parameters {
    pub(crate) fn effort(&self, wanted: &Option<String>) -> Option<String> {
        let mut effort = wanted;
        // No swap leads to an effort that was refused, so this ends.
        while let Some(next) = self.efforts.get(effort) {
            effort = next;
        }
        effort.clone()
    }

    pub(crate) fn apply(&self, body: &mut Value) {
        if let (Some(limit), Some(_)) = (self.max_tokens, body.get("max_tokens")) {
            body["max_tokens"] = limit.into();
        }
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|name, _| !self.left_out_at_top.contains(name.as_str()));
        }
        if self.fills_reasoning
            && let Some(messages) = body.get_mut("messages").and_then(Value::as_array_mut)
        {
            for turn in messages
                .iter_mut()
                .filter(|message| message["role"] == "assistant")
            {
                if turn["reasoning_content"].is_null() {
                    turn["reasoning_content"] = " ".into();
                }
            }
        }
        for name in &self.left_out_everywhere {
            remove_everywhere(body, name);
        }
    }

    /// Changes what `complaint` objects to in the request `sent`, and says what it changed.
    pub(crate) fn mend(
        &mut self,
        complaint: &str,
        sent: &Value,
        effort: &Option<String>,
    ) -> Option<String> {
        let complaint = complaint.to_lowercase();
        let words: BTreeSet<_> = complaint
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .collect();
        if words.contains("max_tokens")
            && let Some(refused) = sent["max_tokens"].as_u64()
        {
            let stated = words
                .iter()
                .filter_map(|word| word.parse().ok())
                .filter(|number| (MIN_OUTPUT_TOKENS..refused).contains(number));
            let lower = stated.min().unwrap_or(refused / 2);
            if lower < MIN_OUTPUT_TOKENS {
                return None;
            }
            self.max_tokens = Some(lower);
            return Some(format!("a turn may now have {lower} tokens"));
        }
        if words.contains("reasoning_content")
            && (complaint.contains("passed back") || words.contains("missing"))
        {
            let was_filled = std::mem::replace(&mut self.fills_reasoning, true);
            return if was_filled {
                None
            } else {
                Some("every turn now has `reasoning_content`".into())
            };
        }
        if !REFUSAL_SIGNS.iter().any(|sign| complaint.contains(sign)) {
            return None;
        }
        if complaint.contains("anthropic-version") && self.anthropic_version.is_none() {
            self.anthropic_version = Some(OLDER_ANTHROPIC_VERSION);
            return Some(format!(
                "the API's version is now {OLDER_ANTHROPIC_VERSION}"
            ));
        }
        let names_effort = ["effort", "reasoning_effort", "output_config"]
            .iter()
            .any(|name| words.contains(name))
            || complaint.contains("reasoning value")
            || complaint.contains("support thinking");
        if names_effort && let Some(change) = self.swap_effort(&words, effort) {
            return Some(change);
        }
        let is_named = |name: &str| {
            let is_set_off = ["'", "\"", "`", ":", ")"]
                .iter()
                .any(|end| complaint.contains(&format!("{name}{end}")));
            words.contains(name) && (is_set_off || !ORDINARY_WORDS.contains(&name))
        };
        // A model that does not reason refuses the encrypted reasoning that `include` asks for.
        let is_refused = |name: &&str| {
            is_named(name) || (*name == "include" && complaint.contains("encrypted content is not"))
        };
        let name = OPTIONAL
            .into_iter()
            .filter(is_refused)
            .find(|name| holds(sent, name))?;
        // Some gateways refuse `cache_control` on the request, and take it on a block.
        if sent.get(name).is_some() {
            self.left_out_at_top.insert(name);
        } else {
            self.left_out_everywhere.insert(name);
        }
        Some(format!("`{name}` is now left out"))
    }

    /// Takes the nearest effort that the complaint offers, else `high` in place of a greater one, else none at all.
    fn swap_effort(&mut self, words: &BTreeSet<&str>, refused: &Option<String>) -> Option<String> {
        let is_untried =
            |effort: &Option<String>| effort != refused && !self.efforts.contains_key(effort);
        let rank = |name: &str| EFFORTS.iter().position(|known| *known == name);
        let refused_rank = refused.as_deref().and_then(rank).unwrap_or(0);
        let mut offered: Vec<_> = EFFORTS
            .into_iter()
            .filter(|name| words.contains(name))
            .collect();
        offered.sort_by_key(|name| rank(name).map(|rank| rank.abs_diff(refused_rank)));
        if Some(refused_rank) > rank("high") {
            offered.push("high");
        }
        let next = offered
            .into_iter()
            .map(|name| Some(name.to_owned()))
            .chain([None])
            .find(is_untried)?;
        self.efforts.insert(refused.clone(), next.clone());
        Some(format!(
            "the effort is now {}",
            next.as_deref().unwrap_or("the model's own")
        ))
    }
}

fn holds(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds(item, name)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| key == name || holds(value, name)),
        _ => false,
    }
}

fn remove_everywhere(value: &mut Value, name: &str) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| remove_everywhere(item, name)),
        Value::Object(fields) => {
            fields.shift_remove(name);
            fields
                .values_mut()
                .for_each(|value| remove_everywhere(value, name));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn request() -> Value {
        json!({"max_tokens": 64000, "store": false, "include": [], "cache_control": {}, "system": [{"cache_control": {}}]})
    }

    /// The request after each complaint was mended in turn. None where one could not be.
    fn after(complaints: &[&str]) -> Option<Value> {
        let (mut parameters, mut sent) = (Parameters::default(), request());
        for complaint in complaints {
            parameters.mend(complaint, &sent, &None)?;
            parameters.apply(&mut sent);
        }
        Some(sent)
    }

    #[test]
    fn the_limit_on_output_falls_to_the_stated_one_or_by_half_and_not_for_ever() {
        let limit = |complaints: &[&str]| Some(after(complaints)?["max_tokens"].clone());
        assert_eq!(
            limit(&[
                "max_tokens: 64000 > 8192, which is the maximum for claude-3-5-haiku-20241022"
            ]),
            Some(8192.into())
        );
        let sum = "max_tokens is too large for this model";
        assert_eq!(
            (limit(&[sum]), limit(&[sum; 4])),
            (Some(32000.into()), None)
        );
    }

    #[test]
    fn a_parameter_goes_from_the_top_first_and_then_from_everywhere() {
        let complaint = "cache_control: Extra inputs are not permitted";
        let once = after(&[complaint]).unwrap();
        assert!(once.get("cache_control").is_none() && holds(&once, "cache_control"));
        assert!(!holds(&after(&[complaint; 2]).unwrap(), "cache_control"));
        assert_eq!(after(&[complaint; 3]), None);
    }

    #[test]
    fn reasoning_that_must_come_back_is_filled_in_and_not_dropped() {
        let complaint =
            "The `reasoning_content` in the thinking mode must be passed back to the API.";
        let mut sent = json!({"messages": [{"role": "assistant"}, {"role": "assistant", "reasoning_content": "Hm."}]});
        let (mut parameters, effort) = (Parameters::default(), Some("high".into()));
        parameters.mend(complaint, &sent, &effort).unwrap();
        parameters.apply(&mut sent);
        assert_eq!(
            [0, 1].map(|turn| sent["messages"][turn]["reasoning_content"].clone()),
            [" ", "Hm."]
        );
        assert_eq!(
            (
                parameters.mend(complaint, &sent, &effort),
                parameters.effort(&effort)
            ),
            (None, effort)
        );
    }

    #[test]
    fn store_stays_and_so_does_a_parameter_whose_name_is_only_a_word_in_the_sentence() {
        assert_eq!(after(&["Unsupported parameter: 'store'"]), None);
        assert_eq!(after(&["Invalid request: it must include a model"]), None);
        assert!(
            after(&["Unknown parameter: 'include'."])
                .unwrap()
                .get("include")
                .is_none()
        );
    }

    #[test]
    fn a_refused_effort_gives_way_to_the_nearest_and_at_last_to_none() {
        for (wanted, complaint, tried) in [
            (
                Some("xhigh"),
                "Unsupported value: 'xhigh' for effort. Supported: 'low' and 'medium'",
                &["medium", "low"][..],
            ),
            (
                Some("xhigh"),
                "invalid reasoning value: 'xhigh' (must be \"high\")",
                &["high"],
            ),
            (
                Some("max"),
                "This model does not support the effort parameter",
                &["high"],
            ),
            (
                None,
                "Function tools with reasoning_effort are not supported; set it to 'none'",
                &["none"],
            ),
        ] {
            let (wanted, mut parameters, mut efforts) =
                (wanted.map(String::from), Parameters::default(), Vec::new());
            while parameters
                .mend(complaint, &json!({}), &parameters.effort(&wanted))
                .is_some()
            {
                efforts.extend(parameters.effort(&wanted));
            }
            assert_eq!(efforts, tried, "{complaint}");
        }
    }
}
