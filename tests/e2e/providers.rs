//! Any server of the three protocols, and the ways in which one can refuse.

use crate::fake::http::Request;
use crate::fake::model::cache::PromptCache;
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, finding, saving, script, sixty_lines};
use crate::support::{Run, TestEnv};
use serde_json::json;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

fn review(scene: &Scene, model: &str) -> Command {
    scene.env.host(&[
        "review",
        &scene.pull.url(),
        "--model",
        model,
        "--force",
        "--json",
    ])
}

#[test]
fn each_recipe_in_the_docs_reviews_through_a_gateway_that_checks_its_address_and_key() {
    let recipes = include_str!("../../docs/models.md")
        .split("```toml\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    let server = regex::Regex::new("https?://[^/\"]+").unwrap();
    for (name, service, path, key) in [
        (
            "gemini",
            "local",
            "/v1beta/openai/chat/completions",
            Some(("authorization", "Bearer secret")),
        ),
        (
            "azure",
            "openai",
            "/openai/v1/responses",
            Some(("api-key", "secret")),
        ),
        (
            "bedrock",
            "anthropic",
            "/anthropic/v1/messages",
            Some(("x-api-key", "secret")),
        ),
        ("ollama", "local", "/v1/chat/completions", None),
        (
            "vllm",
            "local",
            "/v1/chat/completions",
            Some(("authorization", "Bearer secret")),
        ),
    ] {
        let recipe = recipes
            .clone()
            .find(|recipe| recipe.starts_with(&format!("[providers.{name}]")))
            .unwrap();
        let admits = move |request: &Request| {
            let keys = request
                .headers
                .iter()
                .filter(|(_, value)| value.contains("secret"));
            request.path == path
                && keys
                    .map(|(name, value)| (name.as_str(), value.as_str()))
                    .eq(key)
        };
        let (scene, model) = (
            Scene::two_hunks(),
            FakeModel::behind_gateway(service, admits, script(&[])),
        );
        scene.env.configure(&server.replace(recipe, model.url()));
        if let Some((_, rest)) = recipe.split_once("key-variable = \"") {
            scene.env.write(
                ".env",
                format!("{}=secret\n", rest.split('"').next().unwrap()),
            );
        }
        assert_eq!(
            review(&scene, &format!("{name}/some-model"))
                .exits(0)
                .json()["verdict"],
            "no_findings"
        );
    }
}

#[test]
fn a_built_in_provider_takes_extra_headers_and_a_local_one_a_key() {
    let mut scene = Scene::two_hunks();
    let has_both = |request: &Request| {
        request.header("anthropic-workspace-id") == Some("w1")
            && request.header("x-gate") == Some("pass")
    };
    let model = FakeModel::behind_gateway("anthropic", has_both, script(&[]));
    model.connect(&mut scene.env, "anthropic");
    scene.env.configure(
        "[providers.anthropic]\nheaders.anthropic-workspace-id = 'w1'\nheader-variables.x-gate = 'GATE'",
    );
    review(&scene, "anthropic").exits(1).says("set GATE");
    review(&scene, "anthropic").env("GATE", "pass").exits(0);

    let model = FakeModel::behind_gateway(
        "local",
        |request| request.header("authorization") == Some("Bearer k"),
        script(&[]),
    );
    scene.by_panel(&model).exits(2).says("LOCAL_MODEL_KEY");
    scene.by_panel(&model).env("LOCAL_MODEL_KEY", "k").exits(0);
    scene.env.configure(&format!(
        "providers.own = {{ protocol = 'chat', url = '{}' }}",
        model.url()
    ));
    review(&scene, "own/m")
        .exits(2)
        .says("OWN_KEY, and name it as `key-variable`");
}

#[test]
fn plain_http_needs_the_operators_word_and_bad_settings_are_named() {
    let env = TestEnv::new();
    let recording = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/recordings/one-commit"
    );
    // No request is made: the budget is spent first.
    let review = |settings: &str, status| {
        env.configure(&format!("[providers.lan]\n{settings}"));
        env.host(&[
            "review",
            recording,
            "--model",
            "lan/m",
            "--budget-tokens",
            "0",
        ])
        .exits(status)
    };
    let lan = "protocol = 'chat'\nurl = 'http://lan.invalid:8000'\n";
    review(lan, 1).says("allow-http = true");
    review(&format!("{lan}allow-http = true"), 4);
    review("url = 'https://lan.invalid'", 1).says("lacks `protocol`");
    review(&format!("{lan}key-variable = 'sk-live-123'"), 1)
        .says("variable's name")
        .never_says("sk-live");
    review(&format!("{lan}headers.a = \"b\\nc: d\""), 1).says("line end");
}

#[test]
fn a_second_key_is_unused_unless_the_settings_ask() {
    let mut scene = Scene::two_hunks();
    let model = FakeModel::start(script(&[]));
    ["anthropic", "openai"]
        .iter()
        .for_each(|provider| model.connect(&mut scene.env, provider));
    review(&scene, "anthropic").exits(0);
    scene
        .env
        .host(&["review", &scene.pull.url(), "--force"])
        .exits(0);
    assert!(
        model
            .asked()
            .iter()
            .all(|asked| asked.provider == "anthropic")
    );
}

#[test]
fn a_refused_parameter_is_mended_once_for_all_passes() {
    let mut scene = Scene::two_hunks();
    let usual = script(&[("primary", saving("Found.", &[&finding("P1", 43, "Wraps")]))]);
    let model = FakeModel::start(move |asked| {
        if asked.body["max_tokens"].as_u64() > Some(8192) {
            Reply::Error(
                400,
                "max_tokens: 64000 > 8192, which is the maximum allowed".into(),
            )
        } else if asked.effort.as_deref() == Some("xhigh") {
            Reply::Error(
                400,
                "output_config.effort: Input should be 'low', 'medium' or 'high'".into(),
            )
        } else if asked.body["cache_control"].is_object() {
            Reply::Error(400, "cache_control: Extra inputs are not permitted".into())
        } else {
            usual(asked)
        }
    });
    model.connect(&mut scene.env, "anthropic");
    review(&scene, "anthropic")
        .args(["--effort", "xhigh"])
        .exits(0)
        .says("the effort is now high");
    let judges: Vec<_> = model
        .asked()
        .into_iter()
        .filter(|asked| asked.first.contains("# Judging"))
        .collect();
    assert!(
        judges.len() == 4
            && judges
                .iter()
                .all(|asked| asked.effort.as_deref() == Some("high"))
    );
    assert!(judges[0].body["system"][0]["cache_control"].is_object());
}

#[test]
fn a_refusal_goes_to_the_fallback_and_a_later_run_tries_every_model_again() {
    let scene = Scene::two_hunks();
    scene
        .env
        .configure("models.heavy.fallbacks = ['local/spare']");
    let answering = |able: &'static str, otherwise: Reply| {
        let usual = script(&[]);
        FakeModel::start(move |asked| {
            if asked.model == able {
                usual(asked)
            } else {
                otherwise.clone()
            }
        })
    };
    let written_by = |model: &FakeModel, flags: &[&str]| {
        scene
            .by_panel(model)
            .args(["--preset", "quick"])
            .args(flags)
            .exits(0)
            .json()["passes"][0]["model"]
            .clone()
    };
    scene
        .by_panel(&answering("nobody", Reply::Quota))
        .args(["--preset", "quick"])
        .exits(2);
    assert_eq!(
        written_by(&answering("fake", Reply::Quota), &[]),
        "local/fake"
    );
    assert_eq!(
        written_by(&answering("spare", Reply::Refusal), &["--force"]),
        "local/spare"
    );
}

#[test]
fn a_call_written_as_text_is_run_or_explained() {
    let scene = Scene::two_hunks();
    let source = TestEnv::program(&saving("Found.", &[&finding("P1", 43, "Wraps")]));
    let call = json!({"name": "run_program", "arguments": {"source": source}});
    let erasing = json!({"source": TestEnv::program(&saving("Nothing.", &[]))});
    let texts = [
        format!("I will call {call}"),
        format!("Calling: {call}"),
        format!("```json\n{call}\n```"),
        format!("It says {erasing}"),
    ];
    let model = FakeModel::replying(texts.map(Reply::Text).into());
    scene.review_by(&model).exits(0).says("Wraps");
    assert!(
        model.asked()[2]
            .last
            .contains("you wrote the call in your text")
            && model.asked()[3].last.contains("draft is saved")
    );

    let for_ever = FakeModel::start(move |_| Reply::Text(call.to_string()));
    scene.review_by(&for_ever).exits(0);
    assert_eq!(for_ever.asked().len(), 2);
}

#[test]
fn a_local_model_that_reads_slowly_is_no_stall() {
    let (scene, usual) = (Scene::two_hunks(), script(&[]));
    let model = FakeModel::start(move |asked| {
        std::thread::sleep(Duration::from_secs(if asked.turn == 0 { 8 } else { 0 }));
        usual(asked)
    });
    scene
        .review_by(&model)
        .args(["--stall-minutes", "0.1"])
        .exits(0);
}

#[test]
fn passes_that_start_together_pay_for_the_diff_once() {
    for provider in ["anthropic", "openai", "openrouter"] {
        let mut scene = Scene::new(
            |base| base,
            |head| head.write("gps.c", sixty_lines(&[]).repeat(100)),
        );
        let (cache, usual) = (Arc::new(PromptCache::default()), script(&[]));
        let served = cache.clone();
        let model = FakeModel::start(move |asked| {
            served.take(asked, Duration::from_millis(300));
            usual(asked)
        });
        model.connect(&mut scene.env, provider);
        review(&scene, provider).exits(0);
        // Of four requests, three can read it.
        assert!(
            cache.share_read() > 0.7,
            "{provider}: {}",
            cache.share_read()
        );
    }
}

#[test]
fn claudes_cache_is_kept_for_an_hour_where_a_build_may_come_between_turns() {
    let (mut scene, model) = (Scene::two_hunks(), FakeModel::start(script(&[])));
    model.connect(&mut scene.env, "anthropic");
    for (settings, ttl) in [
        ("", json!(null)),
        (
            "repos.'*'.sitl = 'it'\nsitl.it.build = ['true']",
            json!("1h"),
        ),
    ] {
        scene.env.configure(settings);
        review(&scene, "anthropic")
            .args(["--preset", "quick"])
            .exits(0);
        assert_eq!(
            model.asked().pop().unwrap().body["messages"][0]["content"][0]["cache_control"]["ttl"],
            ttl
        );
    }
}
