//! The model adapters, against the strict fake and against servers that misbehave.

mod failures;
mod shapes;

use crate::fake::http::{Response, Server};
use crate::fake::model::{FakeModel, Reply, TOKENS_PER_TURN};
use host::internals::ProviderSettings;
use host::internals::Usage;
use host::internals::{
    BuiltIn, Conversation, Ending, Message, Model, ModelChoice, ModelError, Provider, ToolResult,
    Turn, Watcher, connect,
};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Watch {
    progress: AtomicUsize,
    retries: Mutex<Vec<(String, Duration)>>,
    stop_when: Option<fn(&Watch) -> bool>,
}

impl Watcher for Watch {
    fn progressed(&self) {
        self.progress.fetch_add(1, SeqCst);
    }

    fn retrying(&self, cause: &str, wait: Duration) {
        self.retries.lock().unwrap().push((cause.into(), wait));
    }

    fn mended(&self, _: &str, _: &str) {}

    fn should_stop(&self) -> bool {
        self.stop_when.is_some_and(|condition| condition(self))
    }
}

fn for_each_provider(test: impl Fn(BuiltIn) + Sync) {
    std::thread::scope(|scope| {
        for provider in BuiltIn::ALL {
            let test = &test;
            std::thread::Builder::new()
                .name(provider.name().into())
                .spawn_scoped(scope, move || test(provider))
                .unwrap();
        }
    });
}

fn choice(provider: BuiltIn, url: &str) -> ModelChoice {
    let variable = |name: &str| {
        if name == provider.url_variable() {
            Some(url.to_owned())
        } else {
            FakeModel::key(provider.name())
        }
    };
    let settings = ProviderSettings {
        retry_seconds: Some(1),
        ..Default::default()
    };
    ModelChoice {
        provider: Provider::new(provider.name(), &settings, &variable).unwrap(),
        name: provider.default_model().unwrap_or("small").into(),
        effort: None,
        memory: Arc::default(),
    }
}

fn faked(provider: BuiltIn, replies: Vec<Reply>) -> (FakeModel, Box<dyn Model>) {
    let fake = FakeModel::replying(replies);
    let model = connect(choice(provider, &fake.base_url(provider.name())));
    (fake, model)
}

fn opening(parts: &[&str]) -> Conversation {
    let parts = parts.iter().map(|part| part.to_string()).collect();
    Conversation {
        system: "Review.".into(),
        messages: vec![Message::User(parts)],
        has_long_pauses: false,
    }
}

fn ask(model: &dyn Model) -> Result<Turn, ModelError> {
    model.respond(&opening(&["Go."]), &Watch::default())
}

/// Takes a turn and answers it. The turn goes through JSON, as it does in a run's record.
fn advance(model: &dyn Model, conversation: &mut Conversation) -> Turn {
    let turn = model.respond(conversation, &Watch::default()).unwrap();
    let results = turn.calls.iter().map(|call| ToolResult {
        id: call.id.clone(),
        text: call.source.clone().unwrap_or_default(),
        is_error: call.source.is_err(),
    });
    let answer = if turn.calls.is_empty() {
        Message::User(vec!["Go on.".into()])
    } else {
        Message::Results(results.collect())
    };
    let stored = serde_json::from_str(&serde_json::to_string(&turn).unwrap()).unwrap();
    conversation
        .messages
        .extend([Message::Assistant(stored), answer]);
    turn
}

fn sources(turn: &Turn) -> Vec<&str> {
    turn.calls
        .iter()
        .map(|call| call.source.as_deref().unwrap())
        .collect()
}

#[track_caller]
fn failure(result: Result<Turn, ModelError>) -> String {
    match result {
        Err(ModelError::Failed(error) | ModelError::TooLong(error)) => {
            host::internals::describe(&error)
        }
        other => panic!("expected a failure, got {other:?}"),
    }
}

fn streaming(events: &[Value]) -> Server {
    let stream: String = events
        .iter()
        .map(|event| format!("data: {event}\r\n\r\n"))
        .collect();
    Server::start(move |_| Response::bytes(200, "text/event-stream", stream.clone()))
}

#[test]
fn a_conversation_is_echoed_exactly() {
    for_each_provider(|provider| {
        let program = "fn main() { println!(\"é \\n 🛰\"); }\n";
        let replies = vec![
            Reply::Program(program.into()),
            Reply::Programs(vec!["a".into(), "b".into()]),
        ];
        let (fake, model) = faked(provider, replies);
        let mut conversation = opening(&["The diff.", "", "The task."]);
        let turns = [(); 4].map(|()| advance(&*model, &mut conversation));
        assert_eq!(sources(&turns[0]), [program]);
        assert_eq!(sources(&turns[1]), ["a", "b"]);
        assert_eq!(
            (turns[2].text.as_str(), &turns[2].ending),
            ("Done.", &Ending::Finished)
        );
        assert_eq!(
            turns[0].usage,
            Usage {
                input: 100,
                cache_read: 700,
                cache_write: 150,
                output: 50,
                cache_write_hour: 0
            }
        );
        let mut spent = Usage::default();
        turns.iter().for_each(|turn| spent += turn.usage);
        assert_eq!(spent.total(), 4 * TOKENS_PER_TURN);

        let asked = &fake.asked()[2];
        assert_eq!(model.label(), format!("{}/{}", asked.provider, asked.model));
        assert_eq!(
            [&asked.system, &asked.first, &asked.last],
            ["Review.", "The diff.\n\nThe task.", "a\nb"]
        );
        assert_eq!((asked.turn, &asked.effort), (2, &None));
    });
}

#[test]
fn the_fake_refuses_an_altered_history() {
    for_each_provider(|provider| {
        let (fake, model) = faked(provider, vec![Reply::Program("a".into())]);
        let mut honest = opening(&["Go."]);
        let mut turn = advance(&*model, &mut honest);
        let altered = turn
            .raw
            .to_string()
            .replace("sealed-", "forged-")
            .replace("Who else", "Who");
        turn.raw = serde_json::from_str(&altered).unwrap();
        let [first, said, results] = honest.messages.clone().try_into().unwrap();
        let other = Message::User(vec!["Other.".into()]);
        for (messages, violation) in [
            (
                vec![first.clone(), Message::Assistant(turn), results.clone()],
                "not echoed exactly",
            ),
            (vec![other.clone(), said.clone(), results], "append-only"),
            (vec![first.clone(), said.clone(), other], "needs a result"),
            (vec![first, said], "prefill"),
        ] {
            let conversation = Conversation {
                messages,
                ..honest.clone()
            };
            assert!(failure(model.respond(&conversation, &Watch::default())).contains("HTTP 400"));
            assert!(fake.take_violations()[0].contains(violation), "{violation}");
        }
    });
}

#[test]
fn requests_carry_effort_and_ask_for_caching() {
    for_each_provider(|provider| {
        let fake = FakeModel::replying(vec![]);
        let url = fake.base_url(provider.name());
        let model = connect(ModelChoice {
            effort: Some("high".into()),
            ..choice(provider, &url)
        });
        for parts in [
            ["a", "b", "c", "one"],
            ["a", "b", "c", "two"],
            ["x", "b", "c", "one"],
        ] {
            advance(&*model, &mut opening(&parts));
        }
        let asked = fake.asked();
        assert_eq!(asked[0].effort.as_deref(), Some("high"));
        let body = &asked[0].body;
        let marks = |blocks: &Value| -> Vec<bool> {
            blocks
                .as_array()
                .unwrap()
                .iter()
                .map(|block| block["cache_control"].is_object())
                .collect()
        };
        let (system, first) = match provider {
            BuiltIn::Anthropic => (&body["system"], &body["messages"][0]),
            BuiltIn::OpenRouter => (&body["messages"][0]["content"], &body["messages"][1]),
            BuiltIn::OpenAi => {
                let key =
                    |request: usize| asked[request].body["prompt_cache_key"].as_str().unwrap();
                let parts = body["input"][0]["content"].as_array().unwrap().iter();
                assert!(
                    parts
                        .map(|part| part["prompt_cache_breakpoint"].is_object())
                        .eq([true, false, true, false])
                );
                return assert!(key(0) == key(1) && key(0) != key(2));
            }
            BuiltIn::Local => return assert!(!body.to_string().contains("cache")),
        };
        assert_eq!(
            (marks(system), marks(&first["content"])),
            (vec![true], vec![true, false, true, false])
        );
        assert_eq!(body["cache_control"]["type"], "ephemeral");
    });
}

#[test]
fn cut_off_refused_and_empty_turns_make_no_calls_and_can_be_followed() {
    for_each_provider(|provider| {
        let (fake, model) = faked(provider, vec![Reply::CutOff, Reply::Refusal, Reply::Empty]);
        let mut conversation = opening(&["Go."]);
        let [cut, refused, empty, _] = [(); 4].map(|()| advance(&*model, &mut conversation));
        assert!(matches!(cut.ending, Ending::CutOff(_)), "{cut:?}");
        assert!(
            matches!(&refused.ending, Ending::Refused(why) if why.contains("can't help")),
            "{refused:?}"
        );
        assert_eq!(empty.ending, Ending::Finished);
        assert!(
            [cut, refused, empty]
                .iter()
                .all(|turn| turn.calls.is_empty() && turn.text.is_empty())
        );
        assert_eq!(fake.asked()[3].turn, 3);
    });
}

#[test]
fn a_wrong_call_is_explained_to_the_model() {
    for_each_provider(|provider| {
        for (name, arguments, advice) in [
            ("bash", r#"{"source":"ls"}"#, "no tool named `bash`"),
            ("run_program", r#"{"source":7}"#, "is a string"),
            ("run_program", r#"{"source":"a"#, "valid JSON"),
            ("run_program", "[]", "valid JSON"),
        ] {
            let (_fake, model) = faked(
                provider,
                vec![Reply::Call {
                    name: name.into(),
                    arguments: arguments.into(),
                }],
            );
            let mut conversation = opening(&["Go."]);
            assert!(
                advance(&*model, &mut conversation).calls[0]
                    .source
                    .as_ref()
                    .unwrap_err()
                    .contains(advice)
            );
            assert_eq!(advance(&*model, &mut conversation).text, "Done.");
        }
    });
}

#[test]
fn a_hanging_stream_can_be_stopped() {
    for_each_provider(|provider| {
        let (_fake, model) = faked(provider, vec![Reply::Hang]);
        let watch = Watch {
            stop_when: Some(|watch| watch.progress.load(SeqCst) > 0),
            ..Watch::default()
        };
        let start = Instant::now();
        assert!(matches!(
            model.respond(&opening(&["Go."]), &watch),
            Err(ModelError::Stopped)
        ));
        assert!(start.elapsed() < Duration::from_secs(5));
    });
}

#[test]
fn a_server_that_never_answers_can_be_left() {
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let model = connect(choice(
        BuiltIn::Local,
        &format!("http://{}", listener.local_addr().unwrap()),
    ));
    let watch = Watch {
        stop_when: Some(|_| POLLS.fetch_add(1, SeqCst) > 3),
        ..Watch::default()
    };
    assert!(matches!(
        model.respond(&opening(&["Go."]), &watch),
        Err(ModelError::Stopped)
    ));
}

#[test]
fn keep_alives_are_not_progress() {
    let server = streaming(&[
        json!({"type": "ping"}),
        json!({"error": {"code": 400, "message": "No."}}),
    ]);
    for_each_provider(|provider| {
        let watch = Watch::default();
        assert!(
            failure(connect(choice(provider, &server.url)).respond(&opening(&["Go."]), &watch))
                .contains("No.")
        );
        assert_eq!(watch.progress.load(SeqCst), 0);
    });
}

#[test]
fn a_redirect_is_not_followed() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let elsewhere =
        Server::start(move |_| Response::json(400, &counter.fetch_add(1, SeqCst).into()));
    for status in [302, 307] {
        let target = elsewhere.url.clone();
        let server = Server::start(move |_| {
            Response::json(status, &json!({})).with_header("location", &target)
        });
        assert!(
            failure(ask(&*connect(choice(BuiltIn::Anthropic, &server.url))))
                .contains("not followed")
        );
    }
    assert_eq!(visits.load(SeqCst), 0);
}

#[test]
fn an_endless_turn_is_cut_at_the_stated_limit() {
    let server = Server::start(|_| Response::Hang(vec![b':'; 65 << 20]));
    assert!(
        failure(ask(&*connect(choice(BuiltIn::Local, &server.url)))).contains("limit of 64 MiB")
    );
}

#[test]
fn a_local_address_may_be_typed_in_any_usual_way() {
    let fake = FakeModel::replying(vec![]);
    for ending in [
        "",
        "/",
        "/v1",
        "/v1/",
        "/v1/chat/completions",
        "/chat/completions/",
    ] {
        let url = fake.base_url("local").replace("/v1", ending);
        assert_eq!(
            ask(&*connect(choice(BuiltIn::Local, &url))).unwrap().text,
            "Done."
        );
    }
}

#[test]
fn a_local_servers_quirks_are_tolerated() {
    let piece = |function: Value| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]});
    // No ids, usage or [DONE]; every index 0; object arguments; a repeated name; `stop` after calls.
    let server = streaming(&[
        piece(json!({"name": "run_program", "arguments": {"source": "a"}})),
        piece(json!({"name": "run_program", "arguments": ""})),
        piece(json!({"arguments": "{\"source\":"})),
        piece(json!({"name": "run_program", "arguments": "\"b\"}"})),
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
    ]);
    let model = connect(choice(BuiltIn::Local, &server.url));
    let mut conversation = opening(&["Go."]);
    let turns = [(); 2].map(|()| advance(&*model, &mut conversation));
    assert_eq!(sources(&turns[0]), ["a", "b"]);
    let ids: std::collections::HashSet<_> = turns
        .iter()
        .flat_map(|turn| &turn.calls)
        .map(|call| &call.id)
        .collect();
    assert_eq!(ids.len(), 4);
    assert_eq!(
        turns[0].raw["tool_calls"][0]["function"]["arguments"],
        r#"{"source":"a"}"#
    );
    assert!(turns[0].usage.input > 0 && turns[0].usage.output > 0);
}

#[test]
fn a_block_keeps_the_fields_that_unknown_deltas_bring() {
    let delta = |delta: Value| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let server = streaming(&[
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hi."}}),
        delta(json!({"type": "seal_delta", "seal": "a"})),
        delta(json!({"type": "seal_delta", "seal": "b"})),
        delta(json!({"type": "citations_delta", "citation": {"at": 1}})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ]);
    let turn = ask(&*connect(choice(BuiltIn::Anthropic, &server.url))).unwrap();
    assert_eq!(
        turn.raw,
        json!([{"type": "text", "text": "Hi.", "seal": "ab", "citations": [{"at": 1}]}])
    );
}
