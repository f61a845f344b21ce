//! `search`, `lookup`, and what a model is told of its own calls.

use crate::scene::{Scene, model_running, saving};
use crate::support::Run;

fn unchanged(files: &[(&str, &str)]) -> Scene {
    Scene::new(
        |base| {
            files
                .iter()
                .fold(base, |repo, (path, text)| repo.write(path, text))
        },
        |head| head.write("NEWS", ""),
    )
}

#[test]
fn text_is_found_as_written_by_path_with_context_and_by_pages() {
    let many = "x.y(1)\n".repeat(60);
    let scene = unchanged(&[
        ("src/a.rs", "one\r\n  x.y(2) two\r\nthree\r\n"),
        ("docs/b.md", "X.Y(3)\nxzy(4)\n"),
        ("tests/c.rs", &many),
    ]);
    scene
        .run(r#"show(search("x.y("));"#)
        .says("src/a.rs:2: x.y(2) two\ntests/c.rs:1:")
        .says("50 of 61 matching lines; .page(2) has more")
        .never_says("xzy");
    scene
        .run(r#"show(search(Search::text("x.y(").page(2)));"#)
        .says("tests/c.rs:50: ")
        .says("11 of 61 matching lines\n");
    scene
        .run(r#"show(search(Search::regex(r"^\s*x.y.*two$").path("*.rs").context(1)));"#)
        .says("src/a.rs:2:\n1 one\n2   x.y(2) two\n3 three\n1 of 1");
    scene
        .run(r#"show(search(Search::text("x.y").ignore_case().path("!tests").at_base()));"#)
        .says("docs/b.md:1")
        .says("2 of 2");
    let refused = scene.run(r#"for wrong in [Search::regex("("), Search::text(""), Search::text("a").path("[")] { show(search(wrong)); }"#);
    assert_eq!(
        refused.stdout.matches("error: ").count(),
        4,
        "the regex's own message has the word too"
    );
}

#[test]
fn a_qualified_name_keeps_its_qualifier_and_prose_defines_nothing() {
    let scene = unchanged(&[
        (
            "a.rs",
            "#[derive(Default)]\nstruct Removal;\nfn a() {\n    (Other::default(), Removal::default());\n    Vec::default();\n    b.default();\n}\n",
        ),
        ("README.md", "Call undefined_thing.\n"),
        ("data.json", "[\"undefined_thing\"]\n"),
        (
            "a.py",
            "@overload\ndef read(a: int): ...\n@typing.overload\ndef read(a: str): ...\ndef read(a):\n    return a\n",
        ),
    ]);
    scene
        .run(r#"show(lookup("Removal::default"));"#)
        .says("1 of 1 uses:\na.rs:4:");
    scene
        .run(r#"show(find_definition("undefined_thing"));"#)
        .says("0 definitions")
        .says("2 of 2 uses");
    scene
        .run(r#"print!("{}", find_definition("read")?.definitions[0].line);"#)
        .says("5");
}

#[test]
fn a_lookup_numbers_its_lines_and_says_how_to_get_the_rest() {
    let scene = unchanged(&[(
        "a.rs",
        &format!(
            "\n/// Short.\nfn short() {{}}\n\n/// Long.\nfn long() {{\n{}}}\n",
            "    step();\n".repeat(200)
        ),
    )]);
    scene
        .run(r#"show(lookup("short")); show(lookup_base("long"));"#)
        .says("a.rs:3 Definition short\n2 /// Short.\n3 fn short() {}\n")
        .says("5 /// Long.\n6 fn long() {")
        .says("154     step();\n[the rest: read_base_lines(\"a.rs\", 155..=207)]");
}

#[test]
fn show_takes_any_result_and_an_extension_takes_the_preludes_types() {
    let scene = Scene::two_hunks();
    scene.env.configure("extensions.search.gate = 'allow'");
    let statements = r#"show(read_file("imu.c").map(|text| text.len())); show(get_pr().files.first()); show([(1, "a")]);
        let found = draftbox::ext::search::find_text("imu", "", Revision::Head);
        let _: &Vec<Mention> = &found.as_ref().unwrap().lines;
        show(found);"#;
    scene
        .run(statements)
        .says("9\n--\ngps.c (Modified")
        .says("(1, \"a\")")
        .says("total: 1");
}

#[test]
fn the_model_is_told_which_call_printed_what_what_was_cut_and_where_its_findings_landed() {
    let scene = Scene::new(
        |base| base.write("long.c", "int a_long_line_of_code;\n".repeat(2000)),
        |head| head.write("gps.c", "int a;\nint b;\n"),
    );
    let findings = [
        r#"Finding::new(Severity::P1, "gps.c", 1, "Drifted", "Why.").quote("int b;")"#,
        r#"Finding::on_file(Severity::P2, "gps.c", "Whole", "Why.")"#,
    ];
    let reads =
        r#"show(read_lines("gps.c", 1..=2)); show(read_file("long.c")); show(search("int b"));"#;
    let model = model_running(&(reads.to_owned() + &saving("Two.", &findings)));
    scene.review_by(&model).exits(0);
    let told = &model.asked()[1].last;
    for text in [
        "[after reading \"gps.c\" 1..=2]\n1 int a;",
        "or with a narrower range: reading \"long.c\".]",
        "[after search \"int b\"]\ngps.c:2",
        "[\"Drifted\" landed at gps.c:2.]",
        "[\"Whole\" landed at gps.c, as a comment on the file.]",
    ] {
        assert!(
            told.contains(text),
            "{text} in {}",
            told.replace("int a_long_line_of_code;\n", "")
        );
    }
    scene
        .env
        .host(&["replay", "by-model", "--from-source"])
        .exits(0);
}

#[test]
fn a_final_draft_needs_no_closing_turn_unless_there_is_something_to_tell() {
    let scene = Scene::two_hunks();
    let turns = |statements: &str| {
        let model = model_running(statements);
        scene.review_by(&model).exits(0);
        model.asked().len()
    };
    let (clean, unnamed) = (
        r#"finish(Draft::new("Fine.").reviewed_all())?;"#,
        r#"finish(Draft::new("Fine.").finding(Finding::new(Severity::P1, "gps.c", 4, "T", "B").suggestion("int a = (;")))?;"#,
    );
    assert_eq!(
        [&format!("show(1);{clean}"), unnamed, clean].map(turns),
        [2, 2, 1]
    );
    scene
        .env
        .host(&[
            "review",
            &scene.pull.url(),
            "--preset",
            "quick",
            "--force",
            "--model",
            "replay/by-model",
        ])
        .exits(0);
}

#[test]
fn in_javascript_a_member_is_found_and_a_key_outranks_a_name_that_is_taken_from_it() {
    let scene = unchanged(&[
        (
            "a.js",
            "const { limit } = options;\nOwner.table = { a: 1 };\nOwner.prototype.flag = true;\n",
        ),
        ("b.js", "use({ limit: 1 });\n"),
    ]);
    let places = r#"for name in ["limit", "Owner.table", "flag"] { let best = &lookup(name)?.definitions[0]; print!("{}:{} ", best.path, best.line); }"#;
    scene.run(places).says("b.js:1 a.js:2 a.js:3");
}
