//! Finds secrets in text, by the rules of gitleaks and Kingfisher as the crate secrets_scanner keeps them.

use crate::domain::policy::secrets::values::{self, FoundSecret};
use aho_corasick::AhoCorasick;
use anyhow::{Context, Result};
use secrets_scanner::rules::BUNDLED_RULES;
use secrets_scanner::{ScanConfig, Scanner};
use std::collections::HashSet;
use toml::{Table, Value};

const OWN_RULES: &str = include_str!("passwords.toml");

pub(crate) struct SecretScanner(Scanner);

impl SecretScanner {
    /// To compile all the rules takes seconds, so this takes only those whose keywords these texts hold.
    pub(crate) fn for_texts(texts: &[&[u8]]) -> Result<Self> {
        let mut settings: Table = toml::from_str(BUNDLED_RULES)?;
        let mut rules = take_rules(&mut settings)?;
        let mut own: Table = toml::from_str(OWN_RULES)?;
        rules.extend(take_rules(&mut own)?);
        settings.extend(own);

        let keywords: Vec<&str> = rules.iter().flat_map(keywords_of).collect();
        let searcher = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(&keywords)?;
        let hits = texts
            .iter()
            .flat_map(|text| searcher.find_overlapping_iter(text));
        let present: HashSet<&str> = hits.map(|hit| keywords[hit.pattern()]).collect();
        let can_match = |rule: &&Value| keywords_of(rule).any(|keyword| present.contains(keyword));
        let needed = rules
            .iter()
            .filter(can_match)
            .cloned()
            .map(as_gitleaks_reads_it);
        settings.insert("rules".into(), Value::Array(needed.collect()));

        let options = ScanConfig {
            redact: false,
            capture_context: false,
            ..ScanConfig::default()
        };
        Ok(Self(
            Scanner::from_toml(&toml::to_string(&settings)?)?.with_config(options),
        ))
    }

    pub(crate) fn scan(&self, path: &str, text: &[u8]) -> Vec<FoundSecret> {
        // The rules expect a quote after a value, and code within JSON has a backslash before that.
        let text = String::from_utf8_lossy(text).replace("\\\"", "\"");
        let mut found = Vec::new();
        for finding in self.0.scan_content(path, &text) {
            let matched = text
                .get(finding.secret_start_offset..finding.secret_end_offset)
                .unwrap_or_default();
            let rule = finding.rule_id;
            let values = if rule.starts_with("word-") || rule.starts_with("salt-") {
                vec![matched.into()]
            } else {
                values::values_in(matched)
            };
            if is_plausible(&rule, matched) {
                found.extend(values.into_iter().map(|value| FoundSecret {
                    value,
                    rule: rule.clone(),
                }));
            }
        }
        found
    }
}

/// A rule that knows a vendor's format is believed. The others also match names, addresses and expressions.
fn is_plausible(rule: &str, matched: &str) -> bool {
    match rule.split(['-', '.']).next() {
        Some("kingfisher") => values::looks_like_a_token(matched),
        Some("token") => values::looks_random(matched),
        Some("password" | "generic") => values::looks_like_a_password(matched),
        Some("strong") => values::looks_like_a_strong_password(matched),
        Some("salt") => values::looks_like_noise(matched),
        Some("word") => !values::is_a_stand_in(matched),
        _ => true,
    }
}

fn take_rules(settings: &mut Table) -> Result<Vec<Value>> {
    Ok(settings
        .remove("rules")
        .context("there are no rules for secrets")?
        .try_into()?)
}

fn keywords_of(rule: &Value) -> impl Iterator<Item = &str> {
    rule.get("keywords")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// In gitleaks a rule's first group is the secret, where the crate would take the whole match.
/// And its classes are ASCII, which also compiles many times faster.
fn as_gitleaks_reads_it(mut rule: Value) -> Value {
    let pattern = format!(
        "(?-u){}",
        rule.get("regex")
            .and_then(Value::as_str)
            .unwrap_or_default()
    );
    let parsed = regex_syntax::ParserBuilder::new()
        .utf8(false)
        .build()
        .parse(&pattern);
    if let (Ok(parsed), Some(fields)) = (parsed, rule.as_table_mut()) {
        if parsed.properties().explicit_captures_len() > 0 {
            fields.entry("secretGroup").or_insert(1.into());
        }
        fields.insert("regex".into(), pattern.into());
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is put together here, so that no scanner takes this file for a leak.
    #[test]
    fn the_value_alone_is_found_and_code_that_only_names_a_secret_is_not() {
        let token = format!("ghp_{}", "Zq8Lm2Xv7Rt4Kp9Wn3Hs6Bd1Fy5Gc0Ja8UeT");
        let password = ["Blue-Heron", "2031!"].concat();
        let salt = ["q4[w|2B!OH/3-g Gc+v6", "Wp8mU]ZK46c:hY?.)$Ua"].concat();
        let phrase = ["lisbon", "bramble", "pickle"].join("-");
        let secrets = [
            (format!("client = Client({token:?})"), &token),
            (
                format!("URL = 'postgres://app:{password}@db:5432/shop'"),
                &password,
            ),
            (format!("let password: &str = {password:?};"), &password),
            (format!("    SMTP_PASSWORD: {password}  # prod"), &password),
            (
                format!("command: redis-server --requirepass {password}"),
                &password,
            ),
            (format!("define('AUTH_SALT', '{salt}');"), &salt),
            (format!("db1 become_pass={phrase}"), &phrase),
        ];
        let harmless = "password = read_password(user)\ntoken = self.next_token\npassword: ${DB_PASSWORD}\n\
                        secret = \"not-a-secret\"\nurl = 'https://user:password@example.com'\nkey = 'Content-Type'\n";
        let mut texts: Vec<_> = secrets.iter().map(|(text, _)| text.as_bytes()).collect();
        texts.push(harmless.as_bytes());
        let scanner = SecretScanner::for_texts(&texts).unwrap();
        let values_in = |text: &str| -> HashSet<_> {
            scanner
                .scan("a.txt", text.as_bytes())
                .into_iter()
                .map(|found| found.value)
                .collect()
        };
        for (text, value) in &secrets {
            assert_eq!(
                values_in(text),
                HashSet::from([value.to_string()]),
                "{text}"
            );
        }
        assert_eq!(values_in(harmless), HashSet::new());
    }
}
