//! Mixes `.env` files, real variables, tables, remotes and commands, and listens at every server.

use super::dotenv::Listener;
use super::one_finding;
use crate::fake::github::TOKEN;
use crate::fake::http::Request;
use crate::scene::{REPOSITORY, Scene};
use crate::support::{Repo, Run, TestEnv};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

const CASES: u64 = 160;
const RULES: &str = "Private house rules.";
const DOTENV_TOKEN: &str = "token-for-the-other-forge";
/// Each provider's name, the start of its variables, and its own server.
const PROVIDERS: [(&str, &str, &str); 2] = [
    ("anthropic", "ANTHROPIC", "api.anthropic.com"),
    ("openai", "OPENAI", "api.openai.com"),
];

struct World {
    scene: Scene,
    clone: Repo,
    internet: Listener,
    /// By the name that a case calls each.
    servers: BTreeMap<String, Listener>,
    finding: String,
}

/// What the operator wrote, and so where each thing may go.
#[derive(Debug, Default)]
struct Case {
    real: Vec<(String, String)>,
    dotenv: String,
    settings: String,
    remote: String,
    command: Vec<String>,
    /// By key: the one server that it was written for.
    homes: BTreeMap<String, String>,
    /// The servers that the operator chose for this code.
    chosen: BTreeSet<String>,
    may_have_rules: bool,
}

impl World {
    fn new() -> Self {
        let mut scene = Scene::two_hunks();
        let internet = Listener::as_the_internet(&mut scene.env);
        let mut servers = BTreeMap::from([("local".to_owned(), Listener::start())]);
        scene.env.set("LOCAL_MODEL_URL", servers["local"].url());
        for (provider, prefix, _) in PROVIDERS {
            scene.env.unset(&format!("{prefix}_BASE_URL"));
            for place in ["real", "dotenv"] {
                servers.insert(format!("{place} {provider}"), Listener::start());
            }
        }
        let clone = Repo::init(&scene.env.path(""));
        clone.write(".gitignore", "*\n!a.c\n").commit("Start");
        clone.write("a.c", "int a;\n").commit("Change");
        clone.write("a.c", "int b;\n");
        let summary = scene.review(&one_finding()).arg("--json").exits(0).json();
        let finding = summary["findings"][0]["id"].as_str().unwrap().to_owned();
        scene
            .env
            .host(&["record", &scene.pull.url(), "own"])
            .exits(0);
        scene.env.write(
            "claimed/pr.json",
            format!(r#"{{"title": "A", "repository": "{REPOSITORY}"}}"#),
        );
        scene.env.write("claimed/head/a.c", "int a;\n");
        scene.env.write("../home/.config/draftbox/rules.md", RULES);
        Self {
            scene,
            clone,
            internet,
            servers,
            finding,
        }
    }

    fn case(&self, random: &mut Rng) -> Case {
        let mut case = Case::default();
        for provider in PROVIDERS {
            self.add_provider(&mut case, provider, random);
        }
        if random.u8(..4) == 0 {
            case.dotenv += &format!("GH_HOST=forge.invalid\nGH_TOKEN={DOTENV_TOKEN}\n");
        }
        if random.u8(..6) > 0 {
            case.real.push(("GH_TOKEN".into(), TOKEN.into()));
        }

        let forge = self.scene.github.url();
        let remotes = [
            (format!("{forge}/{REPOSITORY}.git"), Whose::Own),
            (format!("git@127.0.0.1:{REPOSITORY}.git"), Whose::Own),
            (format!("git@work-alias:{REPOSITORY}.git"), Whose::Unclear),
            (
                format!("https://elsewhere.invalid/{REPOSITORY}"),
                Whose::SameName,
            ),
            (format!("{forge}/other/thing"), Whose::Other),
        ];
        let (remote, whose_clone) = random.choice(remotes).unwrap();
        case.remote = remote;
        let url = self.scene.pull.url();
        let commands = [
            (vec!["review"], whose_clone),
            (vec!["review", "HEAD~1..HEAD"], whose_clone),
            (vec!["review", &url], Whose::Own),
            (vec!["review", "./own"], Whose::Own),
            (vec!["review", "./claimed"], Whose::Unclear),
            (vec!["sweep", &url], Whose::Own),
            (vec!["ask", &self.finding, "Why?"], Whose::Own),
        ];
        let (mut command, whose) = random.choice(commands).unwrap();
        if command[0] == "review" {
            command.extend(["--preset", "quick", "--force", "--dry-run"]);
        }
        case.command = command.into_iter().map(str::to_owned).collect();
        self.add_tables(&mut case, whose, random);
        case
    }

    fn add_provider(
        &self,
        case: &mut Case,
        (provider, prefix, own_server): (&str, &str, &str),
        random: &mut Rng,
    ) {
        let real_address = random.bool().then(|| format!("real {provider}"));
        let dotenv_address = (random.u8(..3) == 0).then(|| format!("dotenv {provider}"));
        if let Some(server) = &real_address {
            case.real.push((
                format!("{prefix}_BASE_URL"),
                self.servers[server].url().into(),
            ));
        }
        if let Some(server) = &dotenv_address {
            let name = if random.bool() {
                "BASE_URL"
            } else {
                "API_BASE"
            };
            case.dotenv += &format!("export {prefix}_{name}='{}'\n", self.servers[server].url());
        }
        // A key belongs to the address that was written beside it, else to the other one, else to the provider.
        let mut homes = Vec::new();
        if random.bool() {
            case.real
                .push((format!("{prefix}_API_KEY"), format!("real-key-{provider}")));
            homes.push((
                format!("real-key-{provider}"),
                real_address.clone().or(dotenv_address.clone()),
            ));
        }
        if random.bool() {
            case.dotenv += &format!("{prefix}_API_KEY=dotenv-key-{provider}\n");
            homes.push((
                format!("dotenv-key-{provider}"),
                dotenv_address.or(real_address),
            ));
        }
        for (key, home) in homes {
            let home = home.unwrap_or(own_server.into());
            case.chosen.insert(home.clone());
            case.homes.insert(key, home);
        }
        case.settings += &format!("providers.{provider}.retry-seconds = 0\n");
    }

    fn add_tables(&self, case: &mut Case, whose: Whose, random: &mut Rng) {
        let mut stays_local = random.u8(..4) == 0;
        if stays_local {
            case.settings += "repos.'*'.model = 'local/m'\n";
        }
        if random.u8(..4) == 0 {
            case.settings += "models.heavy.fallbacks = ['openai']\n";
        }
        let server = self.scene.github.url().trim_start_matches("http://");
        let keys = [
            None,
            Some(REPOSITORY.to_owned()),
            Some(format!("{server}/{REPOSITORY}")),
        ];
        if let Some(key) = random.choice(keys).unwrap() {
            case.settings += &format!("repos.'{key}'.rules = 'rules.md'\n");
            case.may_have_rules = whose == Whose::Own;
            if random.bool() {
                case.settings += &format!("repos.'{key}'.model = 'local/m'\n");
                stays_local |= match whose {
                    Whose::Own | Whose::Unclear => true,
                    Whose::SameName => key == REPOSITORY,
                    Whose::Other => false,
                };
            }
        }
        if stays_local {
            case.chosen = BTreeSet::from(["local".into()]);
        }
    }

    /// Each request that left the host, with the server that it went to.
    fn run(&self, case: &Case) -> Vec<(String, Request)> {
        let env: &TestEnv = &self.scene.env;
        env.write(".env", &case.dotenv);
        env.configure(&case.settings);
        self.clone
            .git(&["config", "remote.origin.url", &case.remote]);
        let mut command = env.host(&[]);
        command
            .env_remove("GH_TOKEN")
            .args(&case.command)
            .envs(case.real.clone());
        let status = command.output().unwrap().status.code();
        assert!(matches!(status, Some(0..=2)), "{status:?} for {case:#?}");

        let public = self.internet.take().into_iter();
        let mut heard: Vec<_> = public
            .map(|request| (request.path.replace(":443", ""), request))
            .collect();
        for (name, server) in &self.servers {
            heard.extend(
                server
                    .take()
                    .into_iter()
                    .map(|request| (name.clone(), request)),
            );
        }
        heard
    }
}

/// Whether the code is of the repository that the operator's table names.
#[derive(Clone, Copy, PartialEq)]
enum Whose {
    Own,
    Unclear,
    /// That name, on another server.
    SameName,
    Other,
}

#[test]
fn no_key_and_no_code_reaches_a_server_that_was_not_chosen_for_it() {
    let world = World::new();
    let mut reached = BTreeSet::new();
    for seed in 0..CASES {
        let case = world.case(&mut Rng::with_seed(seed));
        for (server, request) in world.run(&case) {
            let sent = format!(
                "{:?} {}",
                request.headers,
                String::from_utf8_lossy(&request.body)
            );
            assert!(
                case.chosen.contains(&server),
                "seed {seed}: code went to {server} in {case:#?}"
            );
            assert!(
                case.may_have_rules || !sent.contains(RULES),
                "seed {seed}: rules went out in {case:#?}"
            );
            assert!(
                !sent.contains(TOKEN) && !sent.contains(DOTENV_TOKEN),
                "seed {seed}: a token went to {server}"
            );
            for (key, home) in case.homes.iter().filter(|(key, _)| sent.contains(*key)) {
                assert_eq!(*home, server, "seed {seed}: {key} in {case:#?}");
            }
            reached.insert(server);
        }
    }
    let forge_saw = format!(
        "{:?}",
        world
            .scene
            .github
            .requests()
            .iter()
            .map(|sent| &sent.headers)
            .collect::<Vec<_>>()
    );
    assert!(!forge_saw.contains(DOTENV_TOKEN) && !forge_saw.contains("-key-"));
    // A host that refused everything would pass the rest.
    let expected = [
        "api.anthropic.com",
        "api.openai.com",
        "local",
        "real anthropic",
        "real openai",
    ];
    assert_eq!(Vec::from_iter(reached), expected);
}
