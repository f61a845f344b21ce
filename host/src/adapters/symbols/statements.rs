//! Which nodes are statements, before which another statement can stand.

use super::languages::Language;
use crate::domain::check::trial_edits::outline::Statement;
use tree_sitter::Node;

const BLOCKS: [&str; 15] = [
    "block",
    "statement_list",
    "statement_block",
    "compound_statement",
    "constructor_body",
    "switch_case",
    "switch_default",
    "case_statement",
    "switch_block_statement_group",
    "switch_section",
    // A jump would pass over what stands before a label.
    "labeled_statement",
    "preproc_if",
    "preproc_ifdef",
    "preproc_elif",
    "preproc_else",
];

/// `block` is where its parent starts.
pub(super) fn at(language: Language, node: Node, parent: &str, block: usize) -> Option<Statement> {
    let kind = node.kind();
    let is_one = match language {
        // A block's value is an expression of any kind.
        Language::Rust => !kind.ends_with("comment") && !kind.ends_with("_item") && kind != "label",
        Language::Python => kind.ends_with("_statement") || kind.ends_with("_definition"),
        // JavaScript defines a function before any statement runs, wherever it stands.
        _ => {
            (kind.ends_with("_statement") || kind.ends_with("declaration"))
                && !kind.contains("function")
        }
    };
    let can_be_bare = !matches!(language, Language::Python | Language::Rust | Language::Go);
    let is_bare =
        can_be_bare && matches!(parent, "if_statement" | "else_clause") && kind != "if_statement";
    let is_in_place = is_bare || BLOCKS.contains(&parent);
    (node.is_named() && is_one && is_in_place && !BLOCKS.contains(&kind)).then(|| Statement {
        bytes: node.byte_range(),
        block: if is_bare { node.start_byte() } else { block },
        is_bare,
    })
}

#[cfg(test)]
mod tests {
    use super::super::tags;
    use super::*;
    use crate::domain::check::trial_edits::{self, ChangedFile, TrialEdit};
    use proptest::prelude::*;

    fn parsed(path: &str, text: &str) -> tags::Parsed {
        tags::parse(Language::of(path).unwrap(), text.as_bytes(), true).unwrap()
    }

    fn edits(path: &str, base: &str, text: &str) -> Vec<TrialEdit> {
        trial_edits::of(&[ChangedFile {
            path: path.into(),
            base: base.into(),
            head: text.into(),
            outline: Some(parsed(path, text).outline).filter(|outline| outline.fits(text)),
            ..ChangedFile::default()
        }])
    }

    fn words(path: &str, base: &str, head: &str) -> Vec<String> {
        let all = edits(path, base, head).into_iter();
        all.map(|edit| format!("{}: {}", edit.line, edit.words))
            .collect()
    }

    #[test]
    fn each_new_block_gets_a_crash_that_parses() {
        let braces = " {\n  if (a) {\n    g();\n  } else {\n    h();\n    h();\n  }\n}\n";
        let bare = " {\n  if (a)\n    g();\n  else\n    h();\n}\n";
        for (path, head) in [
            (
                "f.py",
                "def f(a):\n  if a:\n    g()\n  else:\n    h()\n    h()\n".into(),
            ),
            ("f.rs", format!("fn f(a: bool){braces}")),
            ("f.go", format!("func f(a bool){braces}")),
            ("f.ts", format!("const f = (a: A): void =>{braces}")),
            ("f.js", format!("function f(a){bare}")),
            ("f.c", format!("void f(int a){bare}")),
            ("f.cpp", format!("void A::f(int a){braces}")),
            ("F.java", format!("class F {{ void f(boolean a){bare}}}")),
            ("F.cs", format!("class F {{ void f(bool a){braces}}}")),
        ] {
            let probes = Vec::from_iter(
                edits(path, "", &head)
                    .into_iter()
                    .flat_map(|edit| edit.probe),
            );
            let places = Vec::from_iter(
                probes
                    .iter()
                    .map(|probe| (probe.line, probe.is_of_a_branch)),
            );
            assert_eq!(places, [(2, false), (3, true), (5, false)], "{path}");
            for put in probes.iter().flat_map(|probe| [&probe.crash, &probe.hang]) {
                let crashing = put.applied_to(&head);
                assert_eq!(parsed(path, &crashing).syntax_errors, 0, "{crashing}");
            }
        }
    }

    #[test]
    fn outside_of_functions_only_values_and_entries_are_undone() {
        let base = "LIMIT = 5\nKINDS = [\n    a,\n]\n";
        assert_eq!(
            words("f.py", base, &base.replace('5', "6")),
            ["1: put back as `LIMIT = 5`"]
        );
        assert_eq!(
            words("f.py", base, &base.replace("a,", "a,\n    b,")),
            ["4: the 1 line added here taken out"]
        );
        assert_eq!(
            words("f.py", base, &format!("{base}Alias = B[C] * 2\n")),
            [""; 0]
        );
        let class = "class A:\n    a: int\n";
        assert_eq!(
            words("f.py", class, &format!("{class}    b: 'B[C]'\n")),
            [""; 0]
        );
        assert_eq!(
            words(
                "f.py",
                base,
                &format!("{base}def f():\n    \"\"\"Doc.\"\"\"\n    g()\n")
            ),
            ["7: a crash put before this line"]
        );
    }

    #[test]
    fn a_block_that_nobody_tests_gets_no_crash() {
        for (path, head) in [
            ("f.py", "def f():\n    raise NotImplementedError\n"),
            ("f.py", "def f():\n    ...\n"),
            ("f.py", "def f():  # pragma: no cover\n    g()\n"),
            ("f.py", "def __repr__(self):\n    return g()\n"),
        ] {
            assert_eq!(words(path, "", head), [""; 0], "{head}");
        }
        let base = "func f() error {\n\tg()\n\treturn nil\n}\n";
        let head = base.replace(
            "\tg()",
            "\tif err := h(); err != nil {\n\t\treturn err\n\t}",
        );
        assert_eq!(
            words("f.go", base, &head),
            ["2: a crash put before this line"]
        );
    }

    #[test]
    fn nothing_within_code_for_another_system_is_edited() {
        for (heading, condition, is_edited) in [
            ("fn f()", "a", true),
            ("fn f()", "cfg!(target_os = \"redox\")", false),
            ("fn f()", "is_windows()", false),
            ("fn f(platform: P)", "a < max_windows", true),
        ] {
            let base = format!(
                "{heading} {{\n    if {condition} {{\n        g();\n        g(a);\n    }}\n}}\n"
            );
            let head = base.replace("g(a)", "g(a + b)");
            assert_eq!(!edits("f.rs", &base, &head).is_empty(), is_edited, "{head}");
        }
    }

    #[test]
    fn a_crash_stands_after_a_label_and_within_a_conditional_part() {
        for (start, end) in [("fail:\n", ""), ("#ifdef A\n", "#endif\n")] {
            let base = format!("int f(int a) {{\n  g();\n{start}  return a;\n{end}}}\n");
            let head = base.replace("return a", "return a + a");
            let probe = edits("f.c", &base, &head).remove(0).probe.unwrap();
            assert!(
                probe
                    .crash
                    .applied_to(&head)
                    .contains(&format!("{start}  if (1)"))
            );
        }
    }

    #[test]
    fn a_name_that_looks_like_a_keyword_hides_no_edit() {
        let crash = ["2: a crash put before this line"];
        assert_eq!(words("f.py", "", "def export(fmt):\n    g()\n"), crash);
        assert_eq!(
            words("f.go", "", "func f() (err error) {\n\tg()\n}\n"),
            crash
        );
        assert_eq!(
            words(
                "f.py",
                "def f():\n    g()\n",
                "def f():\n    g()\n    g(a.type)\n"
            ),
            ["3: the 1 line added here taken out"]
        );
        assert_eq!(
            words("f.py", "A = ['a']\n", "A = ['a', 'b']\n"),
            ["1: put back as `A = ['a']`"]
        );
    }

    #[test]
    fn a_signature_is_undone_only_for_a_new_default() {
        let base = "function f(a, b = 1) {\n  g();\n}\n";
        assert_eq!(
            words("f.ts", base, &base.replace("f(a", "f<T = any>(a: T")),
            [""; 0]
        );
        assert_eq!(words("f.ts", base, &base.replace('1', "2")).len(), 1);
    }

    #[test]
    fn a_branch_on_its_conditions_line_is_no_line_of_its_own() {
        let edits = edits("f.js", "", "function f(a) {\n  if (a) return g();\n}\n");
        let probes = edits.iter().flat_map(|edit| &edit.probe);
        assert_eq!(
            Vec::from_iter(probes.map(|probe| probe.starts_its_line)),
            [true, false]
        );
    }

    #[test]
    fn one_line_speaks_for_its_function() {
        let function = "def f(a):\n    b = a\n\n\n\n\n    return b * a\n\n\n\n";
        let edits = edits("f.py", "", &function.repeat(2));
        let is_spoken_for = Vec::from_iter(edits.iter().map(|edit| edits[0].speaks_for(edit)));
        assert_eq!(is_spoken_for, [true, false, true, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_probes_that_apply(
            path in "f\\.(py|rs|go|c|js)",
            body in "(if |\\(a\\)|:|\\{|\\}| \\+ |é|\"|;|else |a|\n|\n  ){0,20}",
            start in "def f\\(\\):\n  |(fn|func|void|function) f\\(\\) \\{\n",
        ) {
            let head = format!("{start}{body}\n}}");
            for probe in edits(&path, "a\n", &head).into_iter().flat_map(|edit| edit.probe) {
                prop_assert!(probe.crash.applied_to(&head).len() > head.len());
            }
        }
    }
}
