//! Tells the value of a secret from the names, expressions and placeholders that also stand beside a word such as `password`.

use std::collections::BTreeSet;

const MIN_VALUE_BYTES: usize = 6;
const MIN_STRONG_BYTES: usize = 8;
const MIN_TOKEN_BYTES: usize = 20;
/// A line of a private key. Its last one may be shorter, and says nothing alone.
const MIN_KEY_LINE_BYTES: usize = 16;
const PLACEHOLDER_WORDS: [&str; 9] = [
    "example",
    "changeme",
    "placeholder",
    "your_",
    "your-",
    "xxxxx",
    "dummy",
    "redacted",
    "12345678",
];

/// It has no `Debug`, so that no log can show it.
pub(crate) struct FoundSecret {
    pub value: String,
    /// The id of the rule that found it.
    pub rule: String,
}

/// The values to mask in what a rule matched. None of them spans lines, and the frame of a private key stays.
pub(crate) fn values_in(matched: &str) -> Vec<String> {
    if matched.contains("-----") {
        let unescaped = matched.replace("\\n", "\n").replace("\\r", "\n");
        let is_base64 =
            |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
        let runs = unescaped.split(|character| !is_base64(character));
        return runs
            .filter(|run| run.len() >= MIN_KEY_LINE_BYTES)
            .map(str::to_owned)
            .collect();
    }
    if let Some((_, rest)) = matched.split_once("://")
        && let Some((login, _)) = rest.rsplit_once('@')
        && let Some((_, password)) = login.split_once(':')
    {
        return if looks_like_a_password(password) {
            vec![password.into()]
        } else {
            vec![]
        };
    }
    // A rule that names no group matches a whole assignment or command, whose last word is the value.
    let words =
        matched.rsplit(|character: char| character.is_whitespace() || "'\"`".contains(character));
    let value = words.into_iter().find(|word| word.len() >= MIN_VALUE_BYTES);
    Vec::from_iter(value.map(str::to_owned))
}

/// Whether a value beside a word such as `password` is one, and no name, expression or placeholder.
pub(crate) fn looks_like_a_password(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_template = value.starts_with(['$', '%', '<', '{', '[', '/', '.', '~', '&', '\\'])
        || ["${", "{{", "#{", "%s", "://"]
            .iter()
            .any(|sign| value.contains(sign))
        || (value.ends_with(']') && value.contains('['));
    if is_template || PLACEHOLDER_WORDS.iter().any(|word| lower.contains(word)) {
        return false;
    }
    let has_digit = value.contains(|character: char| character.is_ascii_digit());
    let has_letter = value.contains(char::is_alphabetic);
    let has_symbol = value
        .trim_end_matches(['?', '!'])
        .contains(['!', '@', '#', '$', '%', '^', '&']);
    has_letter && (has_digit || has_symbol || changes_case_often(value))
}

/// Whether a value that only stands near such a word looks chosen to be hard to guess.
pub(crate) fn looks_like_a_strong_password(value: &str) -> bool {
    let kinds = [
        char::is_ascii_lowercase,
        char::is_ascii_uppercase,
        char::is_ascii_digit,
    ];
    let has_each_kind = kinds
        .iter()
        .all(|is_of_kind| value.chars().any(|character| is_of_kind(&character)));
    value.len() >= MIN_STRONG_BYTES
        && has_each_kind
        && !value.contains(['/', '.', ':', '='])
        && looks_like_a_password(value)
}

/// Whether a plain word is one of those that examples and test set-ups use for a password.
pub(crate) fn is_a_stand_in(word: &str) -> bool {
    let lower = word.to_lowercase();
    let usual = ["pass", "secret", "test", "change", "required", "optional"];
    usual
        .iter()
        .chain(&PLACEHOLDER_WORDS)
        .any(|part| lower.contains(part))
}

/// Whether a value is one long word of random letters in both cases, and no name that is made of words.
pub(crate) fn looks_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let all_of = |kind: fn(&u8) -> bool| {
        bytes
            .windows(4)
            .filter(|four| four.iter().all(kind))
            .count()
    };
    let within_words = all_of(u8::is_ascii_lowercase) + all_of(u8::is_ascii_uppercase);
    let changes_case = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_a_path_of_names = value.contains(['.', '/']) && !bytes.iter().any(u8::is_ascii_digit);
    !is_a_path_of_names && within_words * 5 < bytes.len() && changes_case.count() * 10 > bytes.len()
}

/// Whether a value mixes letters, digits and many symbols at random, as a generated salt does.
pub(crate) fn looks_like_noise(value: &str) -> bool {
    let symbols: BTreeSet<char> = value.chars().filter(char::is_ascii_punctuation).collect();
    let words = value
        .as_bytes()
        .windows(5)
        .filter(|five| five.iter().all(u8::is_ascii_lowercase));
    symbols.len() >= 6 && words.count() * 8 < value.len() && value.contains(char::is_numeric)
}

/// Whether a value is one long word with digits in it, as a hexadecimal key is.
pub(crate) fn looks_like_a_token(value: &str) -> bool {
    let is_one_word = value
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "-_+/=.~".contains(character));
    let digits = value
        .matches(|character: char| character.is_ascii_digit())
        .count();
    value.len() >= MIN_TOKEN_BYTES && is_one_word && digits >= 2 && looks_like_a_password(value)
}

/// A name in camel case changes its case twice for each word. Random letters do so far more often.
fn changes_case_often(value: &str) -> bool {
    let bytes = value.as_bytes();
    let changes = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    bytes.len() >= 12 && changes.count() * 6 >= bytes.len() && !value.contains(['.', '_'])
}

/// Whether a password of plain letters is also used as a name, as `postgres` is. To mask it would change the code.
pub(crate) fn is_an_ordinary_word(value: &str, texts: &[&[u8]]) -> bool {
    if !value
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
    {
        return false;
    }
    let lines = texts
        .iter()
        .flat_map(|text| text.split(|byte| *byte == b'\n'))
        .map(String::from_utf8_lossy);
    lines
        .filter(|line| line.contains(value))
        .any(|line| !line.to_lowercase().contains("pass") && !line.contains('@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_is_also_a_name_is_no_secret() {
        assert!(is_an_ordinary_word(
            "postgres",
            &[b"POSTGRES_PASSWORD: postgres", b"import postgres"]
        ));
        assert!(!is_an_ordinary_word(
            "bluekettle",
            &[b"password: bluekettle\nurl: db://app:bluekettle@db"]
        ));
    }

    #[test]
    fn a_private_key_keeps_its_frame_and_its_escapes() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
        let in_json = format!("-----BEGIN PRIVATE KEY-----\\n{body}\\n-----END PRIVATE KEY-----");
        assert_eq!(values_in(&in_json), [body]);
    }
}
