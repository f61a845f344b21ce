//! Finds the lines that define a test, by its name and their indentation.
//!
//! This is a guess that fits most code. Whoever cuts a file by it must run the result.

use crate::domain::proof::namesakes::runners_name;
use crate::util::text::without_spaces;
use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// The name of a test's function, or its last title, without its file, class, parameters or subtest.
pub(crate) fn short_name(test: &str) -> &str {
    let test = runners_name(test);
    if let Some((_, title)) = test.rsplit_once(" > ") {
        return title;
    }
    let function = test.split('[').next().unwrap_or_default();
    let function = function.rsplit("::").next().unwrap_or_default();
    function.split('/').next().unwrap_or_default()
}

/// The indexes of the lines that define this test. None where that is in doubt.
pub(crate) fn find(text: &str, test: &str) -> Option<Range<usize>> {
    let name = regex::escape(short_name(test));
    let pattern = format!(
        r#"\b(def|fn|func|void|fun)\s+{name}\s*[(<]|\b(test|it)(\.\w+)*\(\s*['"`]{name}['"`]|^\[case {name}\]"#
    );
    let definition = Regex::new(&pattern).ok()?;
    let lines: Vec<_> = text.lines().collect();
    let mut places: Vec<_> = (0..lines.len())
        .filter(|index| definition.is_match(lines[*index]))
        .collect();
    if places.is_empty() && test.contains(" > ") {
        places = calls_with_title(&lines, short_name(test));
    }
    // Each place, with the line whose suite is looked at next.
    let mut left = Vec::from_iter(places.iter().map(|place| (*place, *place)));
    for parent in parents_of(test) {
        if left.len() < 2 {
            break;
        }
        // mocha joins the titles of its suites with spaces.
        let is_the_parent = |name: &str| parent == name || parent.ends_with(&format!(" {name}"));
        let one_further = |(place, inner): (usize, usize)| {
            let (line, name) = suite_around(&lines, inner)?;
            is_the_parent(name).then_some((place, line))
        };
        left = left.into_iter().filter_map(one_further).collect();
    }
    let [(first, _)] = left[..] else {
        return None;
    };
    Some(block_at(&lines, first))
}

/// The lines that start a call whose first argument is this title. A project's own helper may declare its tests.
fn calls_with_title(lines: &[&str], title: &str) -> Vec<usize> {
    let starts_a_call = |index: &usize| {
        let Some((callee, rest)) = lines[*index].trim().split_once('(') else {
            return false;
        };
        let next = lines.get(index + 1).map_or("", |line| line.trim());
        let argument = if rest.is_empty() { next } else { rest };
        let is_quoted = |quote: &char| argument.starts_with(&format!("{quote}{title}{quote},"));
        !callee.contains(' ')
            && !callee.starts_with("describe")
            && ['\'', '"', '`'].iter().any(is_quoted)
    };
    (0..lines.len()).filter(starts_a_call).collect()
}

/// The parts of a test's name before its own, the nearest first: its suites, classes or modules.
fn parents_of(test: &str) -> Vec<&str> {
    let test = runners_name(test);
    if test.contains(" > ") {
        return test.rsplit(" > ").skip(1).collect();
    }
    let function = test.split('[').next().unwrap_or_default();
    function.rsplit("::").skip(1).collect()
}

/// The line and the name of the suite, class or module that holds this line.
fn suite_around<'a>(lines: &[&'a str], place: usize) -> Option<(usize, &'a str)> {
    static SUITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\b(?:class|mod)\s+(\w+)|\(\s*['"`](.*)['"`]\s*,"#)
            .expect("the pattern is valid")
    });
    let is_outside =
        |line: &&str| !line.trim().is_empty() && indent_of(line) < indent_of(lines[place]);
    let line = lines[..place].iter().rposition(is_outside)?;
    let found = SUITE.captures(lines[line])?;
    Some((line, found.get(1).or(found.get(2))?.as_str()))
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The indexes of the lines of each test in a text.
pub(crate) fn all(text: &str) -> Vec<Range<usize>> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\bdef test|^func Test|^\s*(test|it)(\.\w+)*\(|^\[case ")
            .expect("the pattern is valid")
    });
    let lines: Vec<_> = text.lines().collect();
    let is_marked_for_rust =
        |index: usize| index > 0 && lines[index - 1].trim_end().ends_with("test]");
    let is_marked_for_java = |index: usize| {
        let above = lines[..index].iter().rev().map(|line| line.trim_start());
        let mut annotations = above.take_while(|line| line.starts_with('@'));
        let is_a_test = |line: &str| {
            line.trim_start().starts_with("@Test") || line.starts_with("@ParameterizedTest")
        };
        lines[index].contains("void ") && (is_a_test(lines[index]) || annotations.any(is_a_test))
    };
    let firsts = (0..lines.len()).filter(|index| {
        DEFINITION.is_match(lines[*index])
            || is_marked_for_rust(*index)
            || is_marked_for_java(*index)
    });
    firsts.map(|first| block_at(&lines, first)).collect()
}

/// The names of the tests in a text that are functions.
pub(crate) fn functions(text: &str) -> Vec<String> {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*(?:async |public |@Test )*(?:def|fn|func|void)\s+(\w+)")
            .expect("the pattern is valid")
    });
    let name_in = |block| Some(FUNCTION.captures(&lines_of(text, block))?[1].to_owned());
    all(text)
        .into_iter()
        .filter_map(name_in)
        .filter(|name| name != "TestMain")
        .collect()
}

/// A definition with its attributes and comments.
fn block_at(lines: &[&str], first: usize) -> Range<usize> {
    let belongs_to_the_next = |line: &&&str| {
        ["@", "#", "//"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let above = lines[..first]
        .iter()
        .rev()
        .take_while(belongs_to_the_next)
        .count();
    first - above..end_of(lines, first)
}

fn end_of(lines: &[&str], first: usize) -> usize {
    let is_data = lines[first].starts_with("[case ");
    let mut end = first + 1;
    let mut open_quote = None;
    for (index, line) in lines.iter().enumerate().skip(first + 1) {
        // The lines of a string may stand at the margin.
        if let Some(quote) = open_quote {
            open_quote = Some(quote).filter(|quote| line.matches(quote).count() % 2 == 0);
            end = if open_quote.is_none() { index + 1 } else { end };
            continue;
        }
        if line.trim().is_empty() {
            continue;
        }
        let closes_a_bracket = indent_of(line) == indent_of(lines[first])
            && line.trim_start().starts_with([')', '}', '{']);
        let is_inside = if is_data {
            !line.starts_with("[case ")
        } else {
            indent_of(line) > indent_of(lines[first]) || closes_a_bracket
        };
        if !is_inside {
            break;
        }
        end = index + 1;
        open_quote = quote_left_open(line).filter(|_| !is_data);
    }
    end
}

/// The mark of a string that goes on after this line.
fn quote_left_open(line: &str) -> Option<&'static str> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let parts = r#"(?P<open>"""|'{3}|`)|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//.*|#.*"#;
        Regex::new(&format!(r#"""".*?"""|'{{3}}.*?'{{3}}|`[^`]*`|{parts}"#))
            .expect("the pattern is valid")
    });
    let open = QUOTED
        .captures_iter(line)
        .find_map(|found| found.name("open"))?;
    ["\"\"\"", "'''", "`"]
        .into_iter()
        .find(|quote| *quote == open.as_str())
}

/// The text that defines this test.
pub(crate) fn text_of(text: &str, test: &str) -> Option<String> {
    Some(lines_of(text, find(text, test)?))
}

pub(crate) fn lines_of(text: &str, block: Range<usize>) -> String {
    text.split_inclusive('\n')
        .skip(block.start)
        .take(block.len())
        .collect()
}

/// A test's definition without its name and its layout. It stays the same where the test is only renamed or moved.
pub(crate) fn without_name(definition: &str) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"\b(def|fn|func|void)\s+\w+|\b(test|it)\(\s*('[^']*'|"[^"]*"|`[^`]*`)|\[case \w+"#,
        )
        .expect("the pattern is valid")
    });
    without_spaces(&NAME.replace(definition, ""))
}

/// The text without this test and the empty lines above it.
pub(crate) fn without(text: &str, test: &str) -> Option<String> {
    let block = find(text, test)?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let empty = lines[..block.start]
        .iter()
        .rev()
        .take_while(|line| line.trim().is_empty())
        .count();
    Some(lines[..block.start - empty].concat() + &lines[block.end..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_cut_out_with_its_attributes_in_each_language() {
        for (before, block, after, name) in [
            (
                "import a\n",
                "\n@mark\ndef test_b(\n    c,\n):\n    x()\n\n    y()\n",
                "\ndef test_bc():\n    pass\n",
                "t.py::test_b[1]",
            ),
            (
                "mod tests {\n",
                "    #[test]\n    fn b() {\n        x();\n    }\n",
                "}\n",
                "tests::b",
            ),
            (
                "package a\n",
                "\nfunc TestB(t *T) {\n\tx()\n}\n",
                "func TestC() {}\n",
                "TestB/sub",
            ),
            (
                "",
                "it('b (c)', () => {\n  x();\n});\n",
                "it('d', f);\n",
                "a.test.js > suite > b (c)",
            ),
            (
                "",
                "[case testB]\nx = 1\n[out]\n",
                "\n[case testC]\n",
                "t.py::Suite::a.test::testB",
            ),
        ] {
            assert_eq!(
                without(&[before, block, after].concat(), name),
                Some([before, after].concat()),
                "{name}"
            );
        }
    }

    #[test]
    fn namesakes_are_told_apart_by_what_holds_them() {
        let classes = "class A:\n  def b():\n    x\nclass C:\n  def b():\n    y\n";
        let suites = "describe('#a()', () => {\n  it('b', f);\n});\ndescribe('c', () => {\n  it('b', g);\n});\n";
        assert_eq!(find(classes, "t.py::C::b[1]"), Some(4..6));
        assert_eq!(find(suites, "t.js > #a() > b"), Some(1..2));
        assert_eq!(find(suites, "t.js > outer c > b"), Some(4..5));
        assert_eq!(find("def b():\n  x\ndef b():\n  y\n", "b"), None);
    }

    #[test]
    fn namesakes_in_namesake_suites_are_told_apart() {
        let inner = "  describe('b', () => {\n    it('c', f);\n  });\n});\n";
        let text = format!("describe('x', () => {{\n{inner}describe('y', () => {{\n{inner}");
        assert_eq!(find(&text, "t.js > y > b > c"), Some(7..8));
    }

    #[test]
    fn a_string_at_the_margin_does_not_end_a_test() {
        let script = "it('a', () => {\n  f(`#0\nb:\n`)\n  g('`')\n})\nit('b', f)\n";
        assert_eq!(find(script, "t.js > a"), Some(0..6));
        let python =
            "def test_a():\n    f(\"\"\"\nb\n\"\"\")\n    g()  # `\ndef test_b():\n    h('`')\n";
        assert_eq!(find(python, "test_a"), Some(0..5));
    }

    #[test]
    fn a_projects_own_helper_may_declare_a_test() {
        let text = "ok('a', 1)\nok(\n  'b',\n  2\n)\nok('c', 3)\n";
        assert_eq!(find(text, "t.js > a"), Some(0..1));
        assert_eq!(find(text, "t.js > b"), Some(1..5));
    }
}
