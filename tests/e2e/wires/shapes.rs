//! Answers in the shapes that servers' SDKs declare, and in shapes that nobody has declared yet.

use super::*;
use crate::scene::{Scene, saving};
use crate::support::{Run, TestEnv};

const ARGUMENTS: &str = r#"{"source":"a"}"#;

fn turn_of(provider: BuiltIn, events: &[Value]) -> Turn {
    ask(&*connect(choice(provider, &streaming(events).url))).unwrap()
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn end(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn call(id: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "run_program", "arguments": ARGUMENTS}})
}

fn blocks(content: &[Value], stop_reason: &str) -> Vec<Value> {
    let mut events = Vec::new();
    // Some gateways give every block the same number.
    for block in content {
        events.push(json!({"type": "content_block_start", "index": 0, "content_block": block}));
        events.push(json!({"type": "content_block_stop", "index": 0}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn completed(output: Value) -> Value {
    json!({"type": "response.completed", "response": {"status": "completed", "output": output}})
}

fn function_call() -> Value {
    json!({"type": "function_call", "call_id": "c1", "name": "run_program", "arguments": ARGUMENTS})
}

fn tool_use() -> Value {
    json!({"type": "tool_use", "id": "c1", "name": "run_program", "input": {"source": "a"}})
}

#[test]
fn content_in_parts_is_read_and_its_thinking_is_echoed_without_the_streams_bookkeeping() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let thinking = |thought: &str| json!({"type": "thinking", "thinking": [text(thought)]});
    let turn = turn_of(
        BuiltIn::Local,
        &[
            chunk(json!({"role": "assistant", "content": "", "index": 0})),
            chunk(json!({"content": [thinking("Hm")], "token_id": 7})),
            chunk(json!({"content": [thinking("Hm"), text("Let me")]})),
            chunk(json!({"content": " look.", "tool_calls": [call("c1")]})),
            end("tool_calls"),
        ],
    );
    assert_eq!(
        (turn.text.as_str(), sources(&turn), turn.unread.len()),
        ("Let me look.", vec!["a"], 0)
    );
    let content = [thinking("HmHm"), text("Let me look.")];
    assert_eq!(
        turn.raw,
        json!({"role": "assistant", "content": content, "tool_calls": [call("c1")]})
    );
}

#[test]
fn reasoning_is_echoed_whole_under_each_of_its_names() {
    let block = |thought: &str, signature: &str| json!([{"type": "thinking", "thinking": thought, "signature": signature}]);
    let piece = chunk(json!({"reasoning_text": "So", "thinking_blocks": block("So", "")}));
    let signed = chunk(json!({"thinking_blocks": block("", "signed"), "content": "Done."}));
    let raw = turn_of(BuiltIn::Local, &[piece.clone(), piece, signed, end("eos")]).raw;
    assert_eq!(
        (&raw["reasoning_text"], &raw["thinking_blocks"]),
        (&json!("SoSo"), &block("SoSo", "signed"))
    );
}

#[test]
fn a_call_is_run_once_wherever_a_server_puts_it() {
    let whole = |calls: Value| json!({"role": "assistant", "content": "Hi.", "tool_calls": calls});
    let message = json!({"choices": [{"message": whole(json!([call("c1")]))}]});
    let hello = chunk(json!({"content": "Hi."}));
    for mut events in [
        vec![
            chunk(
                json!({"content": "Hi.", "function_call": {"name": "run_program", "arguments": ""}}),
            ),
            chunk(json!({"function_call": {"arguments": ARGUMENTS}})),
        ],
        vec![chunk(
            json!({"content": "Hi.", "tool_calls": [call("c1")], "function_call": call("c1")["function"]}),
        )],
        vec![message.clone()],
        vec![
            json!({"choices": [{"message": {"content": "H"}}]}),
            message.clone(),
            message.clone(),
        ],
        vec![hello.clone(), message.clone()],
        vec![chunk(whole(json!([call("c1")]))), message],
        vec![chunk(whole(call("c1")))],
        vec![
            json!({"choices": [hello["choices"][0], {"index": 1, "delta": {"tool_calls": [call("c1")]}}]}),
        ],
    ] {
        events.push(end("function_call"));
        let turn = turn_of(BuiltIn::Local, &events);
        assert_eq!(
            (turn.text.as_str(), sources(&turn)),
            ("Hi.", vec!["a"]),
            "{events:?}"
        );
        assert_eq!(turn.raw["tool_calls"][0]["id"], turn.calls[0].id);
    }

    let thought = json!({"type": "response.output_item.done", "item": {"type": "reasoning"}});
    let turn = turn_of(
        BuiltIn::OpenAi,
        &[
            thought.clone(),
            completed(json!([thought["item"], function_call()])),
        ],
    );
    assert_eq!(sources(&turn), ["a"]);
    let words = json!({"type": "response.output_text.delta", "delta": "Hi."});
    assert_eq!(
        turn_of(BuiltIn::OpenAi, &[words, completed(json!([]))]).text,
        "Hi."
    );
    let turn = turn_of(
        BuiltIn::Anthropic,
        &blocks(
            &[tool_use(), json!({"type": "text", "text": "Hi."})],
            "tool_use",
        ),
    );
    assert_eq!((turn.text.as_str(), sources(&turn)), ("Hi.", vec!["a"]));
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    for_each_provider(|provider| {
        let document = match provider {
            BuiltIn::Anthropic => {
                json!({"type": "message", "content": [tool_use()], "stop_reason": "tool_use"})
            }
            BuiltIn::OpenAi => json!({"status": "completed", "output": [function_call()]}),
            _ => {
                json!({"choices": [{"message": {"tool_calls": [call("c1")]}, "finish_reason": "tool_calls"}]})
            }
        };
        let server = Server::start(move |_| Response::json(200, &document));
        assert_eq!(
            sources(&ask(&*connect(choice(provider, &server.url))).unwrap()),
            ["a"]
        );
    });
}

#[test]
fn a_part_that_is_new_is_named_and_echoed_and_the_rest_of_its_turn_is_used() {
    let (part, event) = (
        json!({"type": "sketch", "lines": 3}),
        json!({"type": "advisory"}),
    );
    let chat = vec![
        chunk(json!({"content": [part], "tool_calls": [call("c1")]})),
        end("tool_calls"),
    ];
    for (provider, events) in [
        (BuiltIn::Local, chat),
        (
            BuiltIn::Anthropic,
            blocks(&[part.clone(), tool_use()], "tool_use"),
        ),
        (
            BuiltIn::OpenAi,
            vec![completed(json!([part, function_call()]))],
        ),
    ] {
        let turn = turn_of(
            provider,
            &[vec![json!({"type": "ping"}), event.clone()], events].concat(),
        );
        let told = turn.unread.join("; ");
        assert!(
            turn.unread.len() == 2 && told.contains("`sketch`") && told.contains("`advisory`"),
            "{told}"
        );
        assert!(
            turn.raw.to_string().contains(&part.to_string()) && sources(&turn) == ["a"],
            "{turn:?}"
        );
    }
}

#[test]
fn a_turn_that_cannot_be_read_is_not_finished_and_echoes_no_call() {
    use BuiltIn::{Anthropic, Local, OpenAi};
    let words = json!({"type": "text", "text": "Hi."});
    let message = json!({"type": "message", "role": "assistant", "content": [words]});
    let new_call = json!({"type": "invocation", "name": "run_program", "input": "a"});
    let orphan = json!({"type": "content_block_delta", "index": 7, "delta": {"type": "text_delta", "text": "Hi."}});
    let cancelled = json!({"type": "response.completed", "response": {"status": "cancelled", "output": [function_call()]}});
    for (provider, events, named) in [
        (
            Local,
            vec![chunk(json!({"tool_calls": [call("c1")]})), end("evicted")],
            "`evicted`",
        ),
        (
            Local,
            vec![chunk(json!({"content": "Hi."})), end("tool_calls")],
            "did not hold",
        ),
        (
            Local,
            vec![chunk(json!({"content": [words, new_call]})), end("stop")],
            "`invocation`",
        ),
        (
            Local,
            vec![
                chunk(json!({"content": "Hi.", "actions": [new_call]})),
                end("stop"),
            ],
            "`actions`",
        ),
        (
            Local,
            vec![
                chunk(json!({"tool_calls": [{"id": "c1", "custom": new_call}]})),
                end("stop"),
            ],
            "names no function",
        ),
        (
            Local,
            vec![chunk(json!({"answer": "Hi."})), end("stop")],
            "`answer`",
        ),
        (
            Local,
            vec![json!({"choices": [{"output": "Hi."}]}), end("stop")],
            "`output`",
        ),
        (
            Local,
            vec![json!({"candidates": []}), end("stop")],
            "`candidates`",
        ),
        (Anthropic, blocks(&[tool_use()], "evicted"), "`evicted`"),
        (
            Anthropic,
            blocks(&[words.clone(), new_call.clone()], "end_turn"),
            "`invocation`",
        ),
        (
            Anthropic,
            blocks(&[json!({"type": "sketch"})], "end_turn"),
            "`sketch`",
        ),
        (
            Anthropic,
            [vec![orphan], blocks(&[], "end_turn")].concat(),
            "never began",
        ),
        (
            OpenAi,
            vec![completed(
                json!([message, {"type": "shell_call", "call_id": "c1"}]),
            )],
            "`shell_call`",
        ),
        (
            OpenAi,
            vec![completed(
                json!([{"type": "message", "content": [{"type": "output_audio"}]}]),
            )],
            "`output_audio`",
        ),
        (
            OpenAi,
            vec![
                json!({"type": "response.output_item.added"}),
                completed(json!([])),
            ],
            "never came whole",
        ),
        (OpenAi, vec![cancelled], "`cancelled`"),
    ] {
        let turn = turn_of(provider, &events);
        assert!(
            matches!(&turn.ending, Ending::Unreadable(part) if part.contains(named)),
            "{named}: {turn:?}"
        );
        let echo = turn.raw.to_string();
        assert!(
            turn.calls.is_empty() && !echo.contains("run_program") && !echo.contains("c1"),
            "{turn:?}"
        );
    }
}

#[test]
fn a_refusal_or_an_error_is_one_in_any_servers_words() {
    for reason in ["SAFETY", "sensitive", "guardrail_intervened"] {
        assert_eq!(
            turn_of(BuiltIn::Local, &[end(reason)]).ending,
            Ending::Refused(reason.into())
        );
    }
    let behind_a_gateway = json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]});
    for (event, said) in [
        (
            format!(
                "data: {}",
                json!({"choices": [], "x_groq": {"error": "over_capacity"}})
            ),
            "over_capacity",
        ),
        (
            format!(
                "data: {}",
                json!({"object": "error", "message": "Too hot", "code": 400})
            ),
            "Too hot",
        ),
        (
            "event: error\ndata: The backend left".into(),
            "The backend left",
        ),
        (
            format!("data: {behind_a_gateway}"),
            "MALFORMED_FUNCTION_CALL",
        ),
    ] {
        let stream = format!("{event}\n\ndata: [DONE]\n\n");
        let server =
            Server::start(move |_| Response::bytes(200, "text/event-stream", stream.clone()));
        assert!(
            failure(ask(&*connect(choice(BuiltIn::Local, &server.url)))).contains(said),
            "{said}"
        );
    }
}

#[test]
fn tokens_are_counted_wherever_a_server_puts_them() {
    let usage = json!({"prompt_tokens": 100, "prompt_cache_hit_tokens": 60, "completion_tokens": 5, "total_tokens": 130});
    for event in [
        json!({"usage": usage}),
        json!({"choices": [], "x_groq": {"usage": usage}}),
        json!({"choices": [{"usage": usage}]}),
    ] {
        let counted = turn_of(BuiltIn::Local, &[event, end("stop")]).usage;
        assert_eq!(
            counted,
            Usage {
                input: 40,
                cache_read: 60,
                output: 30,
                ..Usage::default()
            }
        );
    }
}

#[test]
fn the_person_is_told_and_a_saved_draft_does_not_make_the_pass_finished() {
    let scene = Scene::two_hunks();
    for (last_reason, status) in [("stop", 0), ("evicted", 2)] {
        let server = Server::start(move |request| {
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let mut delta =
                json!({"content": [{"type": "sketch"}, {"type": "text", "text": "So."}]});
            let is_first = body["messages"].as_array().unwrap().len() == 2;
            if is_first {
                let arguments = json!({"source": TestEnv::program(&saving("Nothing.", &[]))});
                delta["tool_calls"] =
                    json!([{"function": {"name": "run_program", "arguments": arguments}}]);
            }
            let last = end(if is_first { "tool_calls" } else { last_reason });
            Response::bytes(
                200,
                "text/event-stream",
                format!("data: {}\n\ndata: {last}\n\n", chunk(delta)),
            )
        });
        let mut review = scene.env.host(&[
            "review",
            &scene.pull.url(),
            "--preset",
            "quick",
            "--model",
            "local/fake",
        ]);
        let said = review
            .arg("--force")
            .env("LOCAL_MODEL_URL", &server.url)
            .exits(status)
            .all();
        assert_eq!(
            said.matches("local/fake sent content of type `sketch`")
                .count(),
            1,
            "{said}"
        );
        assert_eq!(
            said.contains("keeps sending what Draftbox cannot read: the finish reason `evicted`"),
            status == 2,
            "{said}"
        );
    }
}
