//! Untracked files whose names say that they hold a secret. Nobody chose to share those, so no model gets them.

use crate::domain::change::path::name_of;
use regex::bytes::Regex;
use std::sync::LazyLock;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"\.env(rc|[._-].*)?|.*\.env",
        r"\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|dev\.vars)",
        r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?",
        r".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|ovpn|tfvars|tfstate|tfstate\.backup)",
        r"(.*[._-])?(secrets?|credentials?|tokens?|passwords?|api[_-]?keys?|kubeconfig|service[_-]?account)(([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|txt|csv|xml|properties))?",
    ];
    Regex::new(&format!(
        r"(?i)^({})(~|\.(bak|old|orig|backup|save))?$",
        names.join("|")
    ))
    .expect("the pattern is valid")
});

pub(crate) fn is_named_as_secret(path: &str) -> bool {
    let name = name_of(path);
    let is_a_template = [".example", ".sample", ".template", ".dist"]
        .iter()
        .any(|end| name.ends_with(end));
    let is_among_logins = path
        .split('/')
        .any(|part| [".ssh", ".aws", ".kube", ".docker", ".gnupg"].contains(&part));
    is_among_logins || (NAME.is_match(name.as_bytes()) && !is_a_template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_secret_away() {
        for path in [
            ".env",
            "a/.env.local",
            "prod.env",
            "id_ed25519",
            "tls/a.KEY",
            "aws-credentials.json",
            ".npmrc",
            ".env~",
            "key.pem.bak",
            "secrets.prod.yaml",
            "api_key.txt",
            ".kube/config",
        ] {
            assert!(is_named_as_secret(path), "{path}");
        }
        for path in [
            ".env.example",
            "src/env.rs",
            "secrets.py",
            "token.rs",
            "id_rsa.pub",
            "keyboard.txt",
        ] {
            assert!(!is_named_as_secret(path), "{path}");
        }
    }
}
