use super::*;
use proptest::prelude::*;

/// It has no outline. The tests of `adapters::symbols::statements` have one.
fn file(path: &str, base: &str, head: &str) -> ChangedFile {
    ChangedFile {
        path: path.into(),
        base: base.into(),
        head: head.into(),
        ..ChangedFile::default()
    }
}

fn unparsed(path: &str, base: &str, head: &str) -> Vec<TrialEdit> {
    of(&[file(path, base, head)])
}

fn words(path: &str, base: &str, head: &str) -> Vec<String> {
    unparsed(path, base, head)
        .into_iter()
        .map(|edit| format!("{}: {}", edit.line, edit.words))
        .collect()
}

#[test]
fn a_hunk_is_undone_and_its_operators_and_conditions_are_edited() {
    let head = "def f(a):\n    if a > 9:\n        return a // 2\n    return a\n";
    assert_eq!(
        words("f.py", "def f(a):\n    return a\n", head),
        [
            "2: the 2 lines added here taken out",
            "2: `a > 9` became false",
            "3: `//` became `*`"
        ]
    );
    let edits = unparsed(
        "f.go",
        "",
        "func f() {\n\tif b, ok := g(); ok {\n\t}\n\tif err != nil {\n\t}\n}\n",
    );
    assert_eq!(
        Vec::from_iter(edits.iter().map(|edit| edit.replacement.text.as_str())),
        ["false && (ok)"]
    );
}

#[test]
fn what_cannot_matter_is_left_alone() {
    let base = "def f(old):\n    raise E('too high')\n    return g(old, 'a')\n";
    for head in [
        base.replace("old", "new"),
        base.replace("too high", "it is too high"),
        base.replace(
            "g(old, 'a')",
            "g(\n        old,\n        \"a\",\n    )  # a + b",
        ),
        base.replace(
            "    raise",
            "    \"\"\"If a > b.\"\"\"\n    log.info(\n        a + 1,\n    )\n    raise",
        ),
        format!("import os\n{base}"),
    ] {
        assert_eq!(words("f.py", base, &head), [""; 0], "{head}");
    }
    let union = "export type A =\n  | 'a'\n";
    assert_eq!(words("f.ts", union, &format!("{union}  | 'b'\n")), [""; 0]);
    let by_platform = "if sys.platform == 'win32':\n    f()\n";
    assert_eq!(words("f.py", "g()\n", by_platform), [""; 0]);
    assert_eq!(
        words(
            "f.rs",
            "f();\n",
            "f();\nif a.is_null() {\n    abort();\n}\n"
        ),
        [""; 0]
    );
    assert_eq!(
        words("f.rs", "", "if a >= b {\n    unreachable!();\n}\n"),
        [""; 0]
    );
    assert_eq!(
        words("f.go", "", "if closeErr != nil {\n\tf()\n}\n"),
        [""; 0]
    );
    let shim = "if old:\n    warnings.warn('gone', DeprecationWarning)\n";
    assert_eq!(words("f.py", "", shim), [""; 0]);
    assert_eq!(words("f.py", "a = None\nf()\n", "f()\n"), [""; 0]);
    assert_eq!(words("f.py", "", "a = last_idx > i\n"), [""; 0]);
    assert_eq!(words("f.py", "", "a = -1\n"), [""; 0]);
    assert_eq!(
        words("f.py", "f()\n", "f()\nMode = t.Literal['a']\n"),
        [""; 0]
    );
    assert_eq!(words("f_windows.go", "", "a = b + c\n"), [""; 0]);
    assert_eq!(
        words("f.rs", "f();\n", "f();\n#[cfg(old)]\nlet a = b + c;\n"),
        [""; 0]
    );
    assert_eq!(words("tools/f.py", "", "a = b + 2\n"), [""; 0]);
    assert_eq!(words("build.config.ts", "", "a = b + 2\n"), [""; 0]);
    assert_eq!(
        words("f.py", "", "if a:  # pragma: no cover\n    f()\n"),
        [""; 0]
    );
    assert_eq!(words("docs/f.py", "a = 1\n", "a = b + 2\n"), [""; 0]);
}

#[test]
fn a_removed_check_is_put_back_unless_other_code_came() {
    let base = "if a:\n    raise E\nf()\n";
    assert_eq!(
        words("f.py", base, "f()\n"),
        ["1: the 2 lines removed here put back"]
    );
    assert_eq!(
        words("f.py", base, "f()\ncheck(a)\n"),
        ["2: the 1 line added here taken out"]
    );
}

#[test]
fn tests_beside_the_code_are_left_alone() {
    let head = "fn f() {}\n#[test]\nfn t() { assert!(1 == 1) }\n";
    let mut file = file("f.rs", "fn f() {}\n", head);
    file.tests.push(10..head.len() - 1);
    assert!(of(&[file]).is_empty());
}

#[test]
fn a_line_that_comes_from_another_file_gets_no_edit() {
    let code = "a = b + c\n";
    assert_eq!(of(&[file("new.py", "", code)]).len(), 1);
    for old in [code, "a   = b + c\n"] {
        assert!(of(&[file("new.py", "", code), file("gone.py", old, "")]).is_empty());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_edits_that_apply(
        path in "f\\.(py|rs|go|c)",
        base in "(if |\\(|\\)|:|\\{| \\+ |é|\"|'|#|//|a|1|\n){0,20}",
        head in "(if |\\(|\\)|:|\\{| \\+ |é|\"|'|#|//|a|1|\n){0,20}",
    ) {
        for edit in unparsed(&path, &base, &head) {
            prop_assert_ne!(edit.replacement.applied_to(&head), head.clone());
            prop_assert!(edit.line as usize <= head.lines().count());
        }
    }
}

#[test]
fn the_same_condition_in_another_place_is_a_repeat() {
    let edits = unparsed("f.py", "", "if a:\n  f()\nif b:\n  f()\nif a:\n  g()\n");
    let repeats = Vec::from_iter(edits.iter().map(|edit| edits[0].is_repeated_by(edit)));
    assert_eq!(repeats, [true, false, true]);
}

#[test]
fn assertions_and_examples_get_no_edit() {
    let function = |line: &str| format!("def f(a):\n    {line} a <= 9\n");
    assert_eq!(words("f.py", "", &function("return")).len(), 1);
    assert_eq!(words("f.py", "", &function("assert")), [""; 0]);
    assert_eq!(
        words("typing-examples/f.py", "", &function("return")),
        [""; 0]
    );
}
