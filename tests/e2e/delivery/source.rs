//! The host holds no code that submits, approves, merges or comments.

use crate::scene::files_holding;
use std::path::Path;

/// The host's source files that hold `text`.
fn holders(text: &str) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/src");
    let relative = |path: &Path| path.strip_prefix(&source).unwrap().display().to_string();
    let mut found: Vec<_> = files_holding(&source, text).iter().map(|path| relative(path)).collect();
    found.sort();
    found
}

fn after<'a>(source: &'a str, prefix: &str) -> Vec<&'a str> {
    source.split(prefix).skip(1).flat_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next()).collect()
}

#[test]
fn every_request_to_github_is_a_read_or_one_of_three_writes() {
    let mut clients = holders("ureq::");
    clients.retain(|path| !path.starts_with("model/") && path != "net.rs");
    assert_eq!(clients, ["github/failure.rs", "github/http.rs", "github/mod.rs", "github/writes.rs"]);
    let in_github = |text| holders(text).into_iter().filter(|path| path.starts_with("github/"));
    assert!(in_github("agent.").eq(["github/http.rs"]));
    assert!(in_github(".exchange(").eq(["github/http.rs", "github/writes.rs"]));

    let reads = include_str!("../../../host/src/github/http.rs");
    assert_eq!((after(reads, "Method::"), after(reads, " agent.")), (vec!["GET"], vec!["run", "run"]));

    let writes = include_str!("../../../host/src/github/writes.rs");
    assert_eq!(after(writes, "Method::"), ["POST", "POST", "DELETE"]);
    assert_eq!(writes.matches("pull.route(").count(), 2);
    for only_once in ["route(\"reviews\")", "\"reviews/{}\"", "mutation", "addPullRequestReviewThread("] {
        assert_eq!(writes.matches(only_once).count(), 1, "{only_once}");
    }
    assert!(!writes.contains("event"), "a review with an event is submitted");
}
