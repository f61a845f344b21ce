//! The HTML pages.

use crate::fake::model::FakeModel;
use crate::scene::{Scene, judging, saving, script};
use crate::support::Run;

pub const HOSTILE: &str =
    r#"'"></pre></title><script>alert(1)</script><img src=x onerror=y>{{ 7*191 }}"#;

/// Fails if the page has an element, or a link, that its template does not.
#[track_caller]
pub fn assert_inert(page: &str, home: &str) {
    for tag in page
        .split('<')
        .skip(1)
        .map(|rest| rest.split('>').next().unwrap().replace("&#x2f;", "/"))
    {
        let is_foreign = ["script", "img", "iframe"]
            .iter()
            .any(|name| tag.starts_with(name))
            || tag.contains("onerror");
        let is_own_link = ["#", "runs/", home]
            .iter()
            .any(|start| tag.starts_with(&format!("a href=\"{start}")));
        assert!(
            !is_foreign && (is_own_link || !tag.contains("href")),
            "<{tag}>"
        );
    }
    assert!(
        page.contains("&lt;script&gt;alert(1)")
            && page.matches("</title>").count() == 1
            && !page.contains('\u{202e}')
    );
}

#[test]
fn hostile_titles_paths_and_findings_stay_text() {
    let path = format!("{}.c", HOSTILE.replace('/', ""));
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write(&path, format!("// {HOSTILE}\n"))
                .write(&format!("{path}.png"), "\0")
        },
    );
    scene.pull.edit(|json| json["title"] = HOSTILE.into());
    let text = format!(
        "{HOSTILE}\u{202e}\n\n<iframe src=x>\n\n[a](javascript:alert(2)) ![b](https://example.com/b.png)"
    );
    let finding = |title: &str| {
        format!("Finding::new(Severity::P1, {path:?}, 1, {title:?}, {text:?}).suggestion({text:?})")
    };
    let model = FakeModel::start(script(&[
        (
            "primary",
            saving(&text, &[&finding(HOSTILE), &finding("False")]),
        ),
        (
            "validate",
            judging(&format!(
                r#""False" => Judgement::new(id, Ruling::Refuted, {text:?}),"#
            )),
        ),
    ]));
    scene.by_panel(&model).args(["--out", "run"]).exits(0);
    let page = scene.env.read("run/report.html");
    assert_inert(&page, &scene.pull.url());
    assert!(
        page.contains("7*191")
            && page.contains("files#diff-")
            && page.find("Request changes</h1>") < page.find("<article")
    );
}
