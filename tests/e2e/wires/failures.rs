//! What follows a failed request: a retry, a mend, a shorter conversation, or a fallback.

use super::*;

#[test]
fn passing_failures_are_retried_with_the_same_request() {
    for_each_provider(|provider| {
        let statuses = [408, 409, 429, 500, 529].map(Reply::Status);
        for reply in
            statuses
                .into_iter()
                .chain([Reply::ErrorInStream, Reply::CutStream, Reply::Drop])
        {
            let (fake, model) = faked(provider, vec![reply.clone()]);
            let watch = Watch::default();
            let turn = model.respond(&opening(&["Go."]), &watch).unwrap();
            assert_eq!(
                (turn.text.as_str(), turn.calls.len()),
                ("Done.", 0),
                "{reply:?}"
            );
            assert_eq!(watch.retries.lock().unwrap().len(), 1, "{reply:?}");
            assert_eq!(fake.asked()[0].body, fake.asked()[1].body);
        }
    });
}

#[test]
fn lasting_failures_end_as_exhausted_or_failed() {
    for_each_provider(|provider| {
        for (reply, is_exhausted, is_retried) in [
            (Reply::Quota, true, false),
            (Reply::Status(429), true, true),
            (Reply::Status(529), true, true),
            (Reply::Status(500), false, true),
            (Reply::Status(400), false, false),
            (Reply::Status(403), false, false),
        ] {
            let (fake, model) = faked(provider, vec![reply.clone(); 20]);
            let error = ask(&*model).unwrap_err();
            assert_eq!(
                matches!(error, ModelError::Exhausted(_)),
                is_exhausted,
                "{reply:?}: {error:?}"
            );
            assert_eq!(fake.asked().len() > 1, is_retried, "{reply:?}");
        }
    });
}

#[test]
fn retry_headers_are_obeyed_within_a_cap() {
    for (status, header, value, wait) in [
        (429, "retry-after", "7", Some(7)),
        (429, "retry-after", "86400", Some(60)),
        (
            429,
            "retry-after",
            "Fri, 01 Jan 2100 00:00:00 GMT",
            Some(60),
        ),
        (429, "retry-after-ms", "NaN", Some(0)),
        (400, "x-should-retry", "true", Some(0)),
        (500, "x-should-retry", "false", None),
    ] {
        let server =
            Server::start(move |_| Response::json(status, &json!({})).with_header(header, value));
        let watch = Watch {
            stop_when: Some(|watch| !watch.retries.lock().unwrap().is_empty()),
            ..Watch::default()
        };
        let result =
            connect(choice(BuiltIn::OpenAi, &server.url)).respond(&opening(&["Go."]), &watch);
        assert_eq!(
            matches!(result, Err(ModelError::Stopped)),
            wait.is_some(),
            "{header}: {value}"
        );
        assert_eq!(
            watch
                .retries
                .lock()
                .unwrap()
                .first()
                .map(|(_, wait)| wait.as_secs()),
            wait,
            "{value}"
        );
    }
}

#[test]
fn errors_are_short_and_hide_the_key() {
    let key = FakeModel::key("openai").unwrap();
    let body = format!("\u{1b}[2J{}", format!("{key} ").repeat(1000));
    let server = Server::start(move |_| {
        Response::bytes(500, "text/plain", body.clone()).with_header("retry-after", 0)
    });
    let watch = Watch::default();
    let error =
        failure(connect(choice(BuiltIn::OpenAi, &server.url)).respond(&opening(&["Go."]), &watch));
    for text in [&error, &watch.retries.lock().unwrap()[0].0] {
        assert!(
            text.contains("[redacted]") && !text.contains("sk-") && !text.contains('\u{1b}'),
            "{text}"
        );
        assert!(text.len() < 600);
    }
}

#[test]
fn common_mistakes_come_with_a_hint() {
    let overflow =
        json!({"error": {"message": "prompt is too long: 1200000 tokens > 1000000 maximum"}});
    let too_long = Server::start(move |_| Response::json(400, &overflow));
    let web_page = Server::start(|_| Response::bytes(200, "text/html", "<html>"));
    for_each_provider(|provider| {
        let (_fake, model) = faked(provider, vec![Reply::Status(401), Reply::Status(404)]);
        let bad_key = failure(ask(&*model));
        assert!(bad_key.contains(provider.key_variable()) && !bad_key.contains("sk-"));
        assert!(failure(ask(&*model)).contains("hint: check the name given in --model"));
        let at = |url: &str| failure(ask(&*connect(choice(provider, url))));
        assert!(at(&too_long.url).contains("larger context"));
        assert!(at(&web_page.url).contains(provider.url_variable()));

        // The client's end of a connection: a port that is ours, and where nothing listens.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let refused = at(&format!("http://{}", held.local_addr().unwrap()));
        assert!(
            refused.contains("cannot reach") && refused.contains(provider.url_variable()),
            "{refused}"
        );
    });
}

#[test]
fn a_prompt_that_a_local_server_silently_cut_is_an_error() {
    let usage = json!({"prompt_tokens": 4096, "completion_tokens": 1});
    let server = streaming(&[
        json!({"choices": [{"delta": {"content": "Fine."}, "finish_reason": "stop"}], "usage": usage}),
    ]);
    let model = connect(choice(BuiltIn::Local, &server.url));
    let respond =
        |words: usize| model.respond(&opening(&[&"word ".repeat(words)]), &Watch::default());
    assert!(failure(respond(20_000)).contains("OLLAMA_CONTEXT_LENGTH"));
    assert_eq!(respond(4_000).unwrap().text, "Fine.");
}

#[test]
fn a_conversation_whose_oldest_messages_were_dropped_is_too_long() {
    let counts = Mutex::new(vec![3050, 3100, 3000]);
    let server = Server::start(move |_| {
        let call = json!({"function": {"name": "run_program", "arguments": {"source": "a"}}});
        let usage = json!({"prompt_tokens": counts.lock().unwrap().pop(), "completion_tokens": 1});
        let event = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}], "usage": usage});
        Response::bytes(200, "text/event-stream", format!("data: {event}\n\n"))
    });
    let model = connect(choice(BuiltIn::Local, &server.url));
    let mut conversation = opening(&[&"word ".repeat(2500)]);
    advance(&*model, &mut conversation);
    advance(&*model, &mut conversation);
    assert!(matches!(
        model.respond(&conversation, &Watch::default()),
        Err(ModelError::TooLong(_))
    ));
}

#[test]
fn a_short_retry_after_does_not_use_up_the_retries() {
    let (fake, _) = faked(BuiltIn::Anthropic, vec![Reply::Status(429); 3]);
    let (mut patient, watch) = (
        choice(BuiltIn::Anthropic, &fake.base_url("anthropic")),
        Watch::default(),
    );
    patient.provider.retry_time = Duration::from_secs(90);
    connect(patient)
        .respond(&opening(&["Go."]), &watch)
        .unwrap();
    let waits: Vec<_> = watch
        .retries
        .lock()
        .unwrap()
        .iter()
        .map(|(_, wait)| wait.as_millis())
        .collect();
    assert!(
        waits[0] > 150 && waits[1] > waits[0] && waits[2] > waits[1],
        "{waits:?}"
    );
}

#[test]
fn each_providers_words_for_a_refusal_lead_to_the_right_next_step() {
    for (status, message, next_step) in [
        (
            400,
            "You have reached your specified workspace API usage limits.",
            "falls back",
        ),
        (403, "Key limit exceeded (total limit)", "falls back"),
        (
            403,
            "This model requires moderation, and your input was flagged",
            "falls back",
        ),
        (
            402,
            "This request would exceed your available credits given your current in-flight requests",
            "succeeds",
        ),
        (
            402,
            "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only afford 9000",
            "succeeds",
        ),
        (
            402,
            "This request requires more credits, or fewer max_tokens. You can only afford 0",
            "falls back",
        ),
        (
            400,
            "Output blocked by content filtering policy",
            "falls back",
        ),
        (500, "Context size has been exceeded.", "succeeds"),
        (500, "no user query found in messages", "shortens"),
        (400, "max_tokens must be at least 1, got -90", "shortens"),
        (
            429,
            "Request too large for this model on tokens per min",
            "shortens",
        ),
        (
            400,
            "The input token count (9) exceeds the maximum number of tokens allowed (8)",
            "shortens",
        ),
    ] {
        let refusals = if next_step == "succeeds" { 1 } else { 9 };
        let (_fake, model) = faked(
            BuiltIn::OpenRouter,
            vec![Reply::Error(status, message.into()); refusals],
        );
        let taken = match ask(&*model) {
            Ok(_) => "succeeds",
            Err(ModelError::Exhausted(_)) => "falls back",
            Err(ModelError::TooLong(_)) => "shortens",
            Err(_) => "fails",
        };
        assert_eq!(taken, next_step, "{message}");
    }
}

#[test]
fn a_prompt_that_nearly_fills_the_context_lowers_only_its_own_limit_on_output() {
    let sum = "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000";
    let (fake, model) = faked(BuiltIn::Anthropic, vec![Reply::Error(400, sum.into())]);
    assert!(ask(&*model).is_ok() && ask(&*model).is_ok());
    assert!(
        fake.asked()
            .iter()
            .map(|asked| asked.body["max_tokens"].as_u64().unwrap())
            .eq([64_000, 8192, 64_000])
    );
}

#[test]
fn a_turn_that_the_server_broke_off_is_asked_again() {
    let ending = |reason| json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    for (event, is_exhausted) in [
        (
            ending("function_call_filter: MALFORMED_FUNCTION_CALL"),
            false,
        ),
        (ending("insufficient_system_resource"), false),
        (
            json!({"error": {"code": "429", "message": "Slow down"}}),
            true,
        ),
        (json!({"error": {"code": "too_many_requests"}}), true),
    ] {
        let (server, watch) = (streaming(&[event]), Watch::default());
        let error = connect(choice(BuiltIn::Local, &server.url))
            .respond(&opening(&["Go."]), &watch)
            .unwrap_err();
        assert!(
            matches!(error, ModelError::Exhausted(_)) == is_exhausted
                && !watch.retries.lock().unwrap().is_empty()
        );
    }
}
