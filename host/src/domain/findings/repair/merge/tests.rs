use super::*;

fn code(reviewed: &str, fixed: &str) -> FileFix {
    FileFix {
        reviewed: Some(reviewed.into()),
        fixed: Some(fixed.into()),
        test_hunks: String::new(),
    }
}

fn test(reviewed: &str, fixed: &str) -> FileFix {
    FileFix {
        test_hunks: diff::unified(reviewed.as_bytes(), fixed.as_bytes()).text,
        ..code(reviewed, fixed)
    }
}

/// Also checks that a second time changes nothing.
#[track_caller]
fn applied(fixes: &[&FileFix], own: usize, current: &str) -> Option<String> {
    let once = merge(fixes, own, Some(current)).ok()?;
    assert_eq!(
        merge(fixes, own, once.as_deref()).as_ref(),
        Ok(&once),
        "a second time"
    );
    once
}

#[test]
fn a_later_file_never_gets_the_fix_in_a_twin_of_its_place() {
    let twin = "1\n2\n3\nbug\n4\n5\n6\n";
    let mended = twin.replace("bug", "fix");
    let fix = code(&format!("{twin}{twin}"), &format!("{twin}{mended}"));
    assert_eq!(
        applied(&[&fix], 0, &format!("x\n{twin}{twin}")),
        Some(format!("x\n{twin}{mended}"))
    );
    assert_eq!(
        applied(
            &[&fix],
            0,
            &format!("{twin}{}", twin.replace("bug", "edited"))
        ),
        None
    );
    assert_eq!(applied(&[&fix], 0, twin), None);
    // The twin has a fix of its own.
    let other = twin.replace("bug", "other");
    let first = code(&format!("{twin}{twin}"), &format!("{other}{twin}"));
    assert_eq!(
        applied(&[&first, &fix], 1, &format!("{other}{twin}")),
        Some(format!("{other}{mended}"))
    );
}

#[test]
fn a_neighbour_may_be_changed_by_another_fix_and_by_nobody_else() {
    let (first, second) = (
        code("a\nb\nc\n", "A\nb\nc\n"),
        code("a\nb\nc\n", "a\nB\nc\n"),
    );
    assert_eq!(
        applied(&[&first, &second], 1, "A\nb\nc\n").unwrap(),
        "A\nB\nc\n"
    );
    assert_eq!(applied(&[&first, &second], 1, "edited\nb\nc\n"), None);
    let rival = code("a\nb\nc\n", "a\nother\nc\n");
    assert_eq!(applied(&[&rival, &second], 1, "a\nother\nc\n"), None);
}

#[test]
fn a_first_or_last_line_is_added_or_removed_once() {
    let file = "a\nb\nc\nd\n";
    let (first, last) = (
        code(file, "use x;\na\nb\nc\nd\n"),
        code(file, "a\nb\nc\nd\nend();\n"),
    );
    assert_eq!(
        applied(&[&first], 0, "a\nb\nc\nd\ne\n").unwrap(),
        "use x;\na\nb\nc\nd\ne\n"
    );
    assert_eq!(
        applied(&[&last], 0, "0\na\nb\nc\nd").unwrap(),
        "0\na\nb\nc\nd\nend();"
    );
    for (fix, since) in [
        (&first, "use x;\nuse y;\na\nb\nc\nd\n"),
        (&last, "a\nb\nc\nd\nmore();\nend();\n"),
    ] {
        assert_eq!(applied(&[fix], 0, since).unwrap(), since);
    }
    let removal = code(file, "b\nc\nd\n");
    assert_eq!(
        applied(&[&removal], 0, "a\nb\nc\nd\ne\n").unwrap(),
        "b\nc\nd\ne\n"
    );
    assert_eq!(applied(&[&removal], 0, "edited\nb\nc\nd\n"), None);
}

#[test]
fn an_appended_test_or_function_lands_after_a_last_function_that_has_grown() {
    let (file, new) = (
        "def test_a():\n    assert a()\n",
        "\n\ndef test_b():\n    assert b()\n",
    );
    let longer = format!("{file}\n    assert more()\n");
    for fix in [
        test(file, &format!("{file}{new}")),
        code(file, &format!("{file}{new}")),
    ] {
        assert_eq!(applied(&[&fix], 0, &longer), Some(format!("{longer}{new}")));
    }
    let (file, new) = ("func TestA() {\n\ta()\n}\n", "\nfunc TestB() {\n\ta()\n}\n");
    let longer = file.replace("a()\n", "a()\n\tmore()\n");
    assert_eq!(
        applied(&[&test(file, &format!("{file}{new}"))], 0, &longer),
        Some(format!("{longer}{new}"))
    );
}

#[test]
fn a_test_stays_in_its_module_or_class() {
    let module = |tests: &str| {
        format!("mod tests {{\n    #[test]\n    fn a() {{\n        a();\n{tests}}}\n")
    };
    let new = "\n    #[test]\n    fn b() {\n        b();\n    }\n";
    let fix = test(&module("    }\n"), &module(&format!("    }}\n{new}")));
    let longer = "        more();\n    }\n";
    assert_eq!(
        applied(&[&fix], 0, &module(longer)),
        Some(module(&format!("{longer}{new}")))
    );

    let (class, new) = (
        "class T:\n    def test_a(self):\n        a()\n",
        "\n    def test_b(self):\n        b()\n",
    );
    let (fix, helper) = (
        test(class, &format!("{class}{new}")),
        "\n\ndef helper():\n    pass\n",
    );
    assert_eq!(
        applied(&[&fix], 0, &format!("{class}{helper}")),
        Some(format!("{class}{new}{helper}"))
    );
    assert_eq!(
        applied(&[&fix], 0, &format!("{class}        more()\n{helper}")),
        None
    );
}

#[test]
fn a_test_that_was_applied_and_then_edited_is_not_added_again_but_a_similar_one_is() {
    let file = "import shop\n";
    let named = |name: &str| {
        format!(
            "\ndef test_{name}():\n    cart = Cart()\n    cart.add(1)\n    assert cart.{name}\n"
        )
    };
    let [total, tax] = ["total", "tax"].map(|name| test(file, &format!("{file}{}", named(name))));
    let with_total = format!("{file}{}", named("total"));
    assert_eq!(
        applied(&[&total, &tax], 1, &with_total),
        Some(format!("{with_total}{}", named("tax")))
    );
    assert_eq!(
        applied(&[&total, &tax], 0, &with_total.replace("add(1)", "add(2)")),
        None
    );
}

#[test]
fn a_file_is_deleted_only_as_it_was_reviewed_and_added_only_where_there_is_none() {
    let deletion = FileFix {
        fixed: None,
        ..code("a\n", "")
    };
    for current in [Some("a\n"), Some("a\r\n"), None] {
        assert_eq!(merge(&[&deletion], 0, current), Ok(None));
    }
    assert_eq!(
        merge(&[&deletion], 0, Some("a\nmine\n")),
        Err(Conflict::LinesChanged)
    );
    let addition = FileFix {
        reviewed: None,
        ..code("", "")
    };
    assert_eq!(merge(&[&addition], 0, None), Ok(Some(String::new())));
    assert_eq!(
        merge(&[&addition], 0, Some("mine\n")),
        Err(Conflict::FileExists)
    );
    assert_eq!(
        merge(&[&code("a\n", "b\n")], 0, None),
        Err(Conflict::FileIsGone)
    );
}

#[test]
fn the_file_keeps_its_line_ends_unless_they_are_what_is_fixed() {
    assert_eq!(
        applied(&[&code("a\nb\n", "a\nc\n")], 0, "0\r\na\r\nb\r\n").unwrap(),
        "0\r\na\r\nc\r\n"
    );
    assert_eq!(
        applied(&[&code("a\r\nb\r\n", "a\r\nc\n")], 0, "a\r\nb\r\n").unwrap(),
        "a\r\nc\r\n"
    );
    assert_eq!(
        applied(&[&code("a\r\nb\r\n", "a\nb\n")], 0, "a\r\nb\r\n").unwrap(),
        "a\nb\n"
    );
    assert_eq!(
        applied(&[&code("a\r\n", "b\n")], 0, "a\r\n").unwrap(),
        "b\n"
    );
}

/// Each fix rewrites one line of its own: it replaces it, removes it, or adds lines above or below it.
#[test]
fn any_fixes_land_once_in_any_order_over_moved_lines() {
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        // In every second file most lines look alike. There a fix may be refused, but never misplaced.
        let is_repetitive = seed % 2 == 1;
        let lines: Vec<_> = (0..random.usize(4..24))
            .map(|number| match random.u8(0..4) {
                0 if is_repetitive => "}\n".to_owned(),
                1 | 2 if is_repetitive => "\n".to_owned(),
                _ => format!("line {number}\n"),
            })
            .collect();
        let mut rewrites = Vec::new();
        for (number, line) in lines
            .iter()
            .enumerate()
            .filter(|(_, line)| line.starts_with("line"))
        {
            let new = format!("new {number}\n").repeat(random.usize(1..3));
            let ways = [
                new.clone(),
                format!("{new}{line}"),
                format!("{line}{new}"),
                String::new(),
            ];
            // One line always stays, or nothing would be left to know the file by.
            let way = random.usize(0..if rewrites.is_empty() { 3 } else { 4 });
            if random.bool() {
                rewrites.push((number, ways[way].clone()));
            }
        }
        let with = |chosen: &[usize]| {
            let mut lines = lines.clone();
            chosen
                .iter()
                .for_each(|fix| lines[rewrites[*fix].0] = rewrites[*fix].1.clone());
            lines.concat()
        };
        let fixes: Vec<_> = (0..rewrites.len())
            .map(|fix| code(&with(&[]), &with(&[fix])))
            .collect();
        let fixes: Vec<_> = fixes.iter().collect();
        let [above, below] = ["above\n", "below\n"].map(|line| line.repeat(random.usize(0..3)));

        let mut done = Vec::new();
        for _ in 0..2 * fixes.len() {
            let own = random.usize(0..fixes.len());
            let current = format!("{above}{}{below}", with(&done));
            let result = merge(&fixes, own, Some(&current));
            // A line beside a first or last line that is gone could as well be that line, edited.
            let is_gone = |number| {
                done.iter()
                    .any(|fix: &usize| rewrites[*fix] == (number, String::new()))
            };
            let may_be_refused = is_repetitive || is_gone(0) || is_gone(lines.len() - 1);
            if result.is_err() && may_be_refused {
                continue;
            }
            done.push(own);
            assert_eq!(
                result,
                Ok(Some(format!("{above}{}{below}", with(&done)))),
                "seed {seed}, {done:?} of {rewrites:?} in\n{current}"
            );
        }
    }
}
