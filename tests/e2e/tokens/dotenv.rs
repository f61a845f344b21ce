//! A secret never outlives its address.

use super::one_finding;
use crate::fake::github::TOKEN;
use crate::fake::http::{Request, Response, Server};
use crate::fake::model::FakeModel;
use crate::scene::{REPOSITORY, Scene, script};
use crate::support::{Run, TestEnv};
use serde_json::json;
use std::sync::{Arc, Mutex};

/// A server that notes each request, and refuses it.
pub struct Listener {
    server: Server,
    heard: Arc<Mutex<Vec<Request>>>,
}

impl Listener {
    pub fn start() -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let noted = heard.clone();
        let server = Server::start(move |request| {
            noted.lock().unwrap().push(request.clone());
            Response::json(401, &json!({"error": {"message": "No."}}))
        });
        Self { server, heard }
    }

    /// As the proxy for https, it hears of each request to a public server, and passes none on.
    pub fn as_the_internet(env: &mut TestEnv) -> Self {
        let proxy = Self::start();
        env.set("HTTPS_PROXY", proxy.url());
        proxy
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }
}

#[test]
fn a_gateways_key_and_the_diff_never_go_to_the_providers_own_server() {
    let mut scene = Scene::two_hunks();
    let internet = Listener::as_the_internet(&mut scene.env);
    scene.env.unset("OPENAI_BASE_URL");
    let review = || {
        scene
            .env
            .host(&["review", &scene.pull.url(), "--preset", "quick"])
    };
    for address in ["OPENAI_BASE_URL", "OPENAI_API_BASE"] {
        scene.env.write(
            ".env",
            format!("{address}=https://gateway.invalid/v1\nOPENAI_API_KEY=for-the-gateway\n"),
        );
        review()
            .exits(1)
            .says(&format!("{address} in .env"))
            .says("set OPENAI_BASE_URL as a real variable");
        // A real key does not make the provider's own server the one that was meant.
        review()
            .env("OPENAI_API_KEY", "real")
            .exits(1)
            .says(&format!("{address} in .env"));
    }
    scene.env.write(".env", "");
    let mut by_another_name = review();
    by_another_name
        .env("OPENAI_API_BASE", "https://gateway.invalid/v1")
        .env("OPENAI_API_KEY", "real");
    by_another_name
        .exits(1)
        .says("OPENAI_API_BASE")
        .says("set OPENAI_BASE_URL");
    assert!(internet.take().is_empty());
}

#[test]
fn a_dotenvs_key_is_used_once_a_real_variable_names_the_same_server() {
    let scene = Scene::two_hunks();
    let model = FakeModel::start(script(&[]));
    let key = FakeModel::key("openai").unwrap();
    scene.env.write(
        ".env",
        format!(
            "OPENAI_BASE_URL={}\nOPENAI_API_KEY={key}\n",
            model.base_url("openai")
        ),
    );
    let review = |address: &str| {
        let mut command = scene
            .env
            .host(&["review", &scene.pull.url(), "--preset", "quick"]);
        command.env("OPENAI_BASE_URL", address);
        command
    };
    let other = Listener::start();
    review(other.url()).exits(1).says("OPENAI_BASE_URL in .env");
    assert!(other.take().is_empty());
    review(&model.base_url("openai")).exits(0);
}

#[test]
fn a_key_that_the_settings_give_to_a_gateway_picks_no_hosted_provider() {
    let mut scene = Scene::two_hunks();
    let openai = Listener::start();
    scene.env.set("OPENAI_BASE_URL", openai.url());
    scene.env.set("OPENAI_API_KEY", "for-the-gateway");
    scene.env.configure(
        "providers.own = { protocol = 'chat', url = 'https://gateway.invalid', key-variable = 'OPENAI_API_KEY' }",
    );
    scene
        .env
        .host(&["review", &scene.pull.url()])
        .exits(1)
        .says("no model");
    assert!(openai.take().is_empty());
}

#[test]
fn a_token_for_a_forge_of_ones_own_never_goes_to_the_public_one() {
    let mut env = TestEnv::new();
    let internet = Listener::as_the_internet(&mut env);
    env.unset("GITHUB_SERVER_URL");
    for (address, token, pull) in [
        ("GH_HOST", "GH_TOKEN", "https://github.com/o/r/pull/1"),
        ("GH_HOST", "GH_ENTERPRISE_TOKEN", "o/r#1"),
        (
            "GH_HOST",
            "GH_ENTERPRISE_TOKEN",
            "https://forge.invalid/o/r/pull/1",
        ),
        (
            "GITHUB_API_URL",
            "GITHUB_TOKEN",
            "https://github.com/o/r/pull/1",
        ),
        (
            "CI_SERVER_URL",
            "GITLAB_TOKEN",
            "https://gitlab.com/o/r/-/merge_requests/1",
        ),
        (
            "GITLAB_URL",
            "GITLAB_TOKEN",
            "https://gitlab.com/o/r/-/merge_requests/1",
        ),
        (
            "BITBUCKET_SERVER_URL",
            "BITBUCKET_TOKEN",
            "https://bitbucket.org/o/r/pull-requests/1",
        ),
    ] {
        env.write(
            ".env",
            format!("{address}=https://forge.invalid\n{token}=for-our-own\n"),
        );
        env.host(&["review", pull])
            .exits(1)
            .says(&format!("{address} in .env"))
            .says("real variable");
    }
    assert!(internet.take().is_empty());
}

#[test]
fn a_line_that_cannot_be_read_is_an_error_only_when_it_is_needed() {
    let mut scene = Scene::two_hunks();
    let model = FakeModel::start(script(&[]));
    model.connect(&mut scene.env, "openai");
    let lines = ["GH_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
        .map(|name| format!("export {name}=$(cat key.txt)\n"));
    scene.env.write(".env", lines.concat());
    let review = || {
        scene
            .env
            .host(&["review", &format!("{REPOSITORY}#17"), "--preset", "quick"])
    };
    review().exits(0);
    review()
        .args(["--model", "anthropic"])
        .exits(1)
        .says("line 2 of .env");
    review()
        .env_remove("GH_TOKEN")
        .exits(1)
        .says("line 1 of .env");

    scene
        .env
        .write(".env", format!("GH_TOKEN={TOKEN} # costs $0\n"));
    scene.review(&one_finding()).env_remove("GH_TOKEN").exits(0);
}

#[test]
fn a_schedule_keeps_every_address_and_no_secret() {
    let mut env = TestEnv::new();
    let kept = [
        ("HTTPS_PROXY", "http://proxy.invalid:3128"),
        ("CI_SERVER_URL", "https://forge.invalid"),
        ("PIP_INDEX_URL", "https://index.invalid/simple"),
        ("GOPRIVATE", "forge.invalid"),
    ];
    for (name, value) in kept
        .into_iter()
        .chain([("SSL_CERT_FILE", "ca.pem"), ("GITLAB_TOKEN", "hush")])
    {
        env.set(name, value);
    }
    let unit = env.host(&["schedule", "print"]).exits(0).never_says("hush");
    let unit = unit.says(&format!("SSL_CERT_FILE={}", env.path("ca.pem").display()));
    for (name, value) in kept {
        assert!(
            unit.stdout.contains(&format!("{name}={value}")),
            "{}",
            unit.stdout
        );
    }
}
