//! Git's smart HTTP protocol, and the plumbing behind the API.

use super::Shared;
use super::account::authenticate;
use crate::fake::http::{Request, Response};
use crate::support::Repo;
use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

pub(super) fn serve(shared: &Shared, request: &Request) -> Response {
    let text = |status, text: &str| Response::bytes(status, "text/plain", text);
    let parts: Vec<_> = request.path.splitn(4, '/').collect();
    let ["", owner, name, service] = parts[..] else {
        return text(404, "Not Found");
    };
    let name = format!("{owner}/{}", name.trim_end_matches(".git"));
    let is_advertisement = match (request.method.as_str(), service, request.query.as_str()) {
        ("GET", "info/refs", "service=git-upload-pack") => true,
        ("POST", "git-upload-pack", _) => false,
        _ => return text(404, "Not Found"),
    };

    let state = shared.state();
    let repository = state.find(&name).map(|index| &state.repositories[index]);
    let may_ask = authenticate(request).is_ok_and(|account| {
        account.is_some() || repository.is_some_and(|repository| repository.public)
    });
    if !may_ask {
        return text(401, "Invalid username or token.")
            .with_header("www-authenticate", "Basic realm=\"GitHub\"");
    }
    let Some(repository) = repository else {
        return text(404, "Repository not found.");
    };
    if !repository.name.eq_ignore_ascii_case(&name) {
        let query = if is_advertisement {
            "?service=git-upload-pack"
        } else {
            ""
        };
        let location = format!("{}/{}.git/{service}{query}", state.url, repository.name);
        return text(if is_advertisement { 301 } else { 307 }, "")
            .with_header("location", location);
    }
    let repo = repository.git.clone();
    drop(state);
    upload_pack(&repo, request)
}

pub fn upload_pack(repo: &Repo, request: &Request) -> Response {
    let (mut command, is_advertisement) = (plumbing(repo), request.method == "GET");
    let protocol = request.header("git-protocol").unwrap_or_default();
    command.env("GIT_PROTOCOL", protocol);
    command.args([
        "-c",
        "uploadpack.allowAnySHA1InWant=true",
        "-c",
        "uploadpack.allowFilter=true",
    ]);
    command.args(["upload-pack", "--stateless-rpc"]);
    if is_advertisement {
        let banner = if protocol.contains("version=2") {
            ""
        } else {
            "001e# service=git-upload-pack\n0000"
        };
        let refs = command
            .args(["--advertise-refs", "."])
            .output()
            .unwrap()
            .stdout;
        Response::bytes(
            200,
            "application/x-git-upload-pack-advertisement",
            [banner.as_bytes(), &refs].concat(),
        )
    } else {
        Response::bytes(
            200,
            "application/x-git-upload-pack-result",
            pipe(command.arg("."), &inflated(request)),
        )
    }
}

fn inflated(request: &Request) -> Vec<u8> {
    if request.header("content-encoding") != Some("gzip") {
        return request.body.clone();
    }
    let mut body = Vec::new();
    flate2::read::GzDecoder::new(&request.body[..])
        .read_to_end(&mut body)
        .unwrap();
    body
}

fn pipe(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap().stdout
    })
}

/// Git with no sight of the work tree or the index, so that no `.gitattributes` applies.
fn plumbing(repo: &Repo) -> Command {
    let mut command = repo.command();
    command
        .current_dir(repo.path.join(".git"))
        .env("GIT_INDEX_FILE", "no-index");
    command.arg("--literal-pathspecs");
    command
}

/// `None` where git fails.
pub fn output(repo: &Repo, arguments: &[&str]) -> Option<String> {
    let output = plumbing(repo).args(arguments).output().unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into())
}

pub fn resolve(repo: &Repo, revision: &str) -> Option<String> {
    let commit = format!("{revision}^{{commit}}");
    output(
        repo,
        &["rev-parse", "--verify", "--end-of-options", &commit],
    )
    .map(|id| id.trim().into())
}

/// Writes the ref's file directly: a process for each would make 10,000 pull requests slow.
pub fn set_pull_ref(repo: &Repo, number: u64, head: &str) {
    let folder = repo.path.join(format!(".git/refs/pull/{number}"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("head.lock"), format!("{head}\n")).unwrap();
    fs::rename(folder.join("head.lock"), folder.join("head")).unwrap();
}

pub struct Commit {
    pub sha: String,
    pub parents: Vec<String>,
    pub author: String,
    pub email: String,
    pub date: String,
    pub message: String,
}

/// Oldest first.
pub fn log(repo: &Repo, selection: &[&str]) -> Vec<Commit> {
    let format = "--format=%H%n%P%n%an%n%ae%n%at%n%B";
    let log = output(
        repo,
        &[&["log", "-z", "--reverse", format], selection].concat(),
    )
    .unwrap();
    let parse = |entry: &str| {
        let fields: Vec<_> = entry.splitn(6, '\n').collect();
        Commit {
            sha: fields[0].into(),
            parents: fields[1].split_whitespace().map(Into::into).collect(),
            author: fields[2].into(),
            email: fields[3].into(),
            date: jiff::Timestamp::from_second(fields[4].parse().unwrap())
                .unwrap()
                .to_string(),
            message: fields[5].trim_end().into(),
        }
    };
    log.split_terminator('\0').map(parse).collect()
}
