use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HOME: Option<&str> = Some("https://github.com/o/r");

fn html(markdown: &str) -> String {
    let mut options = options();
    options.extension.footnotes = true;
    options.render.r#unsafe = true;
    comrak::markdown_to_html(markdown, &options)
}

fn assert_rewrites(cases: &[(&str, &str)]) {
    let actual: Vec<_> = cases.iter().map(|(text, _)| markdown(text, HOME)).collect();
    assert_eq!(
        actual,
        cases
            .iter()
            .map(|(_, expected)| *expected)
            .collect::<Vec<_>>()
    );
}

#[test]
fn ordinary_text_stays_as_typed() {
    let texts = [
        "Two problems.",
        "Claim 3.",
        "Well done!",
        "- a list\n\n```\nthen code\n```",
        "1. one kind\n\n- and another",
        "1. a step\n   - a part\n   ```c\n   code\n   ```",
        "snake_case is < 5 and a->b > 2 when x != y, as in #12 & costs $5 or $6.",
        "## Why\n\n- **one**\n- *two* `@a <b> https://c.example`\n\n> quoted",
        "1. first\n2. second",
        "```cpp\n<img src=x> @a\n\n\tb  \n```",
        "[the line](https://github.com/o/r/blob/main/a.rs#L3)",
    ];
    assert_rewrites(&texts.map(|text| (text, text)));
}

#[test]
fn mentions_addresses_and_references_become_code() {
    assert_rewrites(&[
        ("Ask @ann, (@org/team).", "Ask `@ann`, (`@org/team`)."),
        ("&#64;ann \\@bob &commat;cy", "`@ann` `@bob` `@cy`"),
        ("@[ann]()", "`@ann`"),
        (
            "See https://e.example/a_b or www.e.example.",
            "See `https://e.example/a_b` or `www.e.example`.",
        ),
        (
            "https&#58;//e.example a@e.example",
            "`https://e.example` `a@e.example`",
        ),
        ("x/y#1 x/y@abcdef0", "`x/y#1` `x/y@abcdef0`"),
        (
            "[a][b]\n\n[b]: https://e.example",
            "a (`https://e.example`)",
        ),
        (
            "![a](https://github.com/o/r/a.png)",
            "image: a (`https://github.com/o/r/a.png`)",
        ),
        ("$\\phantom{a}$", "`$\\phantom{a}$`"),
    ]);
}

#[test]
fn a_link_stays_only_if_it_stays_home() {
    for address in [
        "https://github.com/o/r/../../x/y",
        "https://github.com/o/r/%2e%2E/x",
        "https://github.com/o/r/..%2fx",
        "https://github.com/o/r/..\\x",
        "https://github.com/o/r-fork",
        "https://github.com/o/r@e.example",
        "https://github.com@e.example/o/r",
        "https://github.com.e.example/o/r",
        "http://github.com/o/r",
        "//e.example",
        "../../x",
        "javascript:alert",
    ] {
        assert_eq!(
            markdown(&format!("[a]({address})"), HOME),
            format!("a (`{address}`)")
        );
    }
    assert!(html(&markdown("https://github.com/O/r/pull/1", HOME)).contains("<a href"));
    assert_eq!(
        markdown("[a](https://github.com/o/r)", None),
        "a (`https://github.com/o/r`)"
    );
}

#[test]
fn html_and_forged_markers_become_visible() {
    for text in [
        "<!-- draftbox v1 -->",
        "a <!-- draftbox v1 -->",
        "<details>",
        "Vec<u8>",
        "<!-- open",
    ] {
        let inert = markdown(text, HOME);
        assert_eq!(
            html(&inert),
            format!(
                "<p>{}</p>\n",
                text.replace('<', "&lt;").replace('>', "&gt;")
            )
        );
        assert!(!inert.contains("<!--"), "{inert}");
    }
}

#[test]
fn fences_that_github_acts_on_become_plain() {
    for info in [
        "suggestion",
        "Suggestion:-0+1",
        "&#109;ermaid",
        "geojson",
        "topojson",
        "stl",
        "math x",
    ] {
        assert_eq!(markdown(&format!("~~~{info}\nx"), HOME), "```\nx\n```");
    }
}

#[test]
fn steering_characters_in_prose_are_spelled_out() {
    assert_eq!(
        html(&markdown("a\x1b\u{202e}&#x202e;", HOME)),
        "<p>a\\u{1b}\\u{202e}\\u{202e}</p>\n"
    );
}

#[test]
fn steering_characters_in_code_are_spelled_out_but_for_tabs_and_newlines() {
    assert_rewrites(&[
        ("Use `a\u{202e}\tb`.", "Use `a\\u{202e}\tb`."),
        (
            "```c\n\ta\u{2066}\n\nb\n```",
            "```c\n\ta\\u{2066}\n\nb\n```",
        ),
        ("    a\u{202e}", "```\na\\u{202e}\n```"),
    ]);
    assert_eq!(
        code_block("", "\ta\u{202e}\r\nb"),
        "```\n\ta\\u{202e}\r\nb\n```"
    );
}

#[test]
fn the_second_parse_finds_what_is_live_or_open() {
    for text in [
        "\\@ann",
        "<b>",
        "![a](b)",
        "[a](b)",
        "```\nopen",
        "```math\n```",
        "\u{202e}",
        "`\u{202e}`",
        "```\n\u{202e}\n```",
    ] {
        assert!(!is_inert(text, HOME), "{text}");
    }
}

#[test]
fn a_line_keeps_code_spans_and_nothing_else() {
    assert_eq!(
        line("# `a*b`\n**c** @d snake_case `"),
        "\\# `a*b` \\*\\*c\\*\\* `@d` snake_case \\`"
    );
}

#[test]
fn code_cannot_close_its_own_delimiters() {
    assert_eq!(code_span("`a\nb"), "`` `a\\nb ``");
    assert_eq!(
        code_block("suggestion", "```\na"),
        "````suggestion\n```\na\n````"
    );
    assert_eq!(code_block("suggestion", ""), "```suggestion\n```");
    let every_run: String = (1..=90).map(|length| "`".repeat(length) + " ").collect();
    assert_eq!(code_span(&every_run).matches('`').count(), 2);
    let (run, fence) = ("`".repeat(300), "`".repeat(255));
    assert_eq!(
        code_block("", &format!("a\r{run}")),
        format!("{fence}\na\r    {run}\n{fence}")
    );
}

#[test]
fn a_cut_is_noted_outside_the_block_that_it_falls_in() {
    let cut = markdown_within(&format!("```\n{}```", "é\n".repeat(500)), HOME, 200);
    assert!((150..=200).contains(&cut.chars().count()), "{cut}");
    assert!(cut.ends_with(&format!("```\n\n{CUT_NOTE}")), "{cut}");
    assert_eq!(markdown_within("Short.", HOME, 6), "Short.");
}

#[test]
fn deep_or_huge_text_becomes_one_code_block() {
    for text in [
        ">".repeat(60_000),
        "- ".repeat(500) + "a",
        "*a ".repeat(2_000) + &"a* ".repeat(2_000),
        "[@a".repeat(350_000),
    ] {
        assert_eq!(markdown(&text, HOME), code_block("", &text));
    }
}

fn hostile_text() -> impl Strategy<Value = String> {
    const PIECES: &str = "@ann¦@¦&#64;¦a¦1.¦ ¦    ¦\t¦\n¦\n\n¦\r¦`¦``¦```¦~~~¦~¦*¦**¦_¦\\¦[¦]¦](¦)¦![¦!¦[a]: ¦[a]¦[^a]¦<¦>¦> ¦- ¦\
        # ¦|¦\n-|-\n¦<img src=x>¦<!--¦-->¦<pre>¦https://e.example¦www.¦e.example¦https://github.com/o/r¦/..¦x/y#1¦$¦\
        suggestion¦\u{202e}¦&#10;¦&¦é";
    let pieces = prop::sample::select(PIECES.split('¦').collect::<Vec<_>>());
    prop::collection::vec(pieces, 0..24).prop_map(|pieces| pieces.concat())
}

/// Judges by the rendered page, apart from the check that the code under test makes.
fn assert_harmless(markdown: &str) {
    static CODE_OR_HOME: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(
            r#"(?s)<code.*?</code>|<a href="https://github.com/o/r([/#?][^"]*)?">[^<]*"#,
        )
        .unwrap()
    });
    let page = html(&format!("{markdown}\n\nEnd."));
    assert!(
        page.ends_with("<p>End.</p>\n") && !page.contains("language-suggestion"),
        "{page}"
    );
    assert!(!page.contains('\u{202e}'), "{page}");
    let prose = CODE_OR_HOME.replace_all(&page, " ");
    for live in ["<a ", "<img", "<!--", "@a", "://", "www.e", "y#1"] {
        assert!(!prose.contains(live), "{live} in {page}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_live_survives(text in hostile_text(), limit in 0..200usize) {
        let (within, line) = (markdown_within(&text, HOME, limit), line(&text));
        prop_assert!(within.chars().count() <= limit && !line.contains(['\n', '\r']));
        for inert in [markdown(&text, HOME), within, format!("- {line}"), code_span(&text), code_block("", &text)] {
            assert_harmless(&inert);
        }
        let bold = html(&format!("**{line}**"));
        prop_assert!(line.is_empty() || bold.starts_with("<p><strong>") && bold.ends_with("</strong></p>\n"), "{bold}");
    }
}
