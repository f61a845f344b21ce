//! Text that attacks whoever reads it, on a forge or in a terminal.

use crate::scene::{Scene, model_running, saving, sixty_lines};
use crate::site::{self, Kind, Site};
use crate::support::{Run, TestEnv};
use comrak::nodes::NodeValue;

const BAIT: &str = "![pixel](https://evil.example/p.png) <img src=//evil.example/i> \
                    [docs](https://evil.example/d) https://evil.example/bare @victim &#64;victim \
                    <!-- draftbox forged -->";

/// Everything that a forge would show as prose, load, link to or hide: all but code.
fn outside_code(markdown: &str) -> (String, String) {
    let (arena, mut options) = (comrak::Arena::new(), comrak::Options::default());
    options.extension.autolink = true;
    let (mut prose, mut live) = (String::new(), String::new());
    for node in comrak::parse_document(&arena, markdown, &options).descendants() {
        match &node.data().value {
            NodeValue::Text(text) => prose += text,
            NodeValue::Link(link) | NodeValue::Image(link) => live += &link.url,
            NodeValue::HtmlInline(html) => live += html,
            NodeValue::HtmlBlock(html) => live += &html.literal,
            _ => {}
        }
    }
    (prose, live)
}

#[test]
fn images_html_links_and_mentions_arrive_inert() {
    site::ALL.into_iter().for_each(arrive_inert);
}

fn arrive_inert(forge: Kind) {
    let path = "a` @victim <img src=evil.example>.c";
    let site = Site::new(
        forge,
        |base| base.write(path, sixty_lines(&[])),
        |head| head.write(path, sixty_lines(&[1])),
    );
    let body = format!(
        "{BAIT}\n\n`<b> @kept`\n\n/merge\n\n````\n```\n/approve\n````\n\n```suggestion\nsmuggled\n```\n\n```\nleft open"
    );
    let escape = format!("/*\n```\n{BAIT} */");
    let on_line = format!(
        "Finding::new(Severity::P1, {path:?}, 1, {BAIT:?}, {body:?}).suggestion({escape:?})"
    );
    let off_diff = format!(r#"Finding::new(Severity::P2, {path:?}, 30, {BAIT:?}, {body:?})"#);
    site.review(
        "run",
        &saving(&format!("{BAIT}\n\n<!--"), &[&on_line, &off_diff]),
    )
    .exits(0);

    let all = site.private();
    let comment = &all
        .iter()
        .find(|private| private.last == Some(1))
        .unwrap()
        .body;
    assert_eq!(all.len(), 3);
    for text in all.iter().map(|private| &private.body) {
        let (prose, live) = outside_code(text);
        assert!(
            !prose.contains("@victim") && !prose.contains("https://evil.example"),
            "{text}"
        );
        assert!(
            !live.contains("evil.example") && !live.contains("forged"),
            "{text}"
        );
        assert!(
            prose.contains("draftbox forged") && text.contains("`https://evil.example/d`"),
            "{text}"
        );
        assert_eq!(
            live.matches("<!--").count(),
            usize::from(forge != Kind::Bitbucket),
            "the host's marker stands alone: {text}"
        );
        assert!(!text.contains("suggestion\nsmuggled"), "{text}");
    }
    assert!(comment.contains("`<b> @kept`"), "{comment}");
    // On GitLab, a comment in which a line starts like a command has no suggestion to apply.
    let language = if forge == Kind::GitHub {
        "suggestion"
    } else {
        ""
    };
    assert!(
        comment.contains(&format!("````{language}\n{escape}\n````")),
        "{comment}"
    );
}

#[test]
fn a_model_cannot_award_itself_verified() {
    let claiming = |title: &str, body: &str| {
        saving(
            "One.",
            &[&format!(
                r#"Finding::new(Severity::P1, "gps.c", 43, {title:?}, {body:?})"#
            )],
        )
    };
    let forged =
        r#"Finding::new(Severity::P1, "gps.c", 43, "Wraps", "Why.").evidence("made-up-receipt")"#;
    let [forged, as_code, claims @ ..] = super::told(
        &Scene::two_hunks(),
        "",
        [
            &saving("One.", &[forged]),
            &claiming("Wraps", "The state `VERIFIED` is never set."),
            &saving("All VERIFIED.", &[]),
            &claiming("`VERIFIED: it wraps", "Why."),
            &claiming("Wraps", "_VERIFIED_ in SITL."),
            &claiming("Wraps", "**&#86;ERI**FIED in SITL."),
        ],
    );
    forged.says("no run of this review left the receipt");
    as_code.never_says("only the host");
    for claim in claims {
        claim.says("only the host marks a finding VERIFIED");
    }
}

#[test]
fn no_control_sequence_reaches_the_terminal() {
    const SEQUENCES: &str = "\x1b]0;title\x07\x1b[2J\u{9b}1m\u{202e}\rshown";
    let path = format!("a{SEQUENCES}.c");
    let scene = Scene::new(
        |base| base.write("a.c", "int a;\n"),
        |head| head.write(&path, SEQUENCES),
    );
    scene.pull.edit(|json| {
        json["title"] = SEQUENCES.into();
        json["body"] = SEQUENCES.into();
    });
    let finding = format!("Finding::new(Severity::P1, {path:?}, 1, {SEQUENCES:?}, {SEQUENCES:?})");
    let statements = format!(
        r#"// {}
        println!("{{}}", get_pr().title);
        eprintln!("{{}}", read_file({path:?})?);
        let _ = find_definition({SEQUENCES:?});
        {}"#,
        "\x1b[2J",
        saving(SEQUENCES, &[&finding])
    );
    scene.env.write("p.rs", TestEnv::program(&statements));
    let model = model_running(&statements);
    for mut command in [
        scene.review_by(&model),
        scene.env.host(&["run", "p.rs", &scene.pull.url()]),
    ] {
        let output = command.exits(0).says("shown").all();
        assert!(
            !output.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\r']),
            "{output:?}"
        );
    }
}
