//! `find-definition`, the blast radius, and submodules.

use crate::scene::{REPOSITORY, Scene, model_running, saving};
use crate::support::{Repo, Run, TestEnv};

const AWKWARD: &str = "#define LIMIT 4
using Ticks = long;
namespace N {
enum Mode { LAND, LOITER };
const int RATE = 50;
union Raw { int word; };
struct PACKED Packet { int length; };
class Forward;
class API Foo { void prototype(); };
}
int A::table[] = {1};
/// Flies.
void N::A::fly() {
    Lock guard(mutex);
}
template <class T> void V<T>::grow() {}
A::~A() {}
bool A::operator==(const A& other) const { return true; }
void Foo::update() {}
void Bar::update() {} union Sealed final {}; /* http://x */ int late() {}
typedef enum __attribute__((packed)) { WIRE } Wire;
#define HOOK() { /* empty */ \\
}
";

/// The head holds `files`; the base, those of them that are under `lib/`.
fn recording(files: &[(&str, &str)]) -> TestEnv {
    let env = TestEnv::new();
    env.write("pr/pr.json", r#"{"title": "Symbols"}"#);
    for (path, text) in files {
        env.write(&format!("pr/head/{path}"), text);
        if path.starts_with("lib/") {
            env.write(&format!("pr/base/{path}"), text);
        }
    }
    env
}

fn printed(env: &TestEnv, statements: &str) -> String {
    env.write("p.rs", TestEnv::program(statements));
    env.host(&["run", "p.rs", "./pr"]).exits(0).stdout
}

#[track_caller]
fn finds_first(env: &TestEnv, cases: &[(&str, &str)]) {
    let (names, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    let found = printed(
        env,
        &format!(
            r#"for name in {names:?} {{
        match find_definition(name)?.definitions.first() {{
            Some(it) => println!("{{}} {{}} {{}}:{{}}", it.kind, it.qualified_name, it.path, it.line),
            None => println!("none"),
        }}
    }}"#
        ),
    );
    assert_eq!(found.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn what_the_stock_queries_get_wrong_in_cpp() {
    let env = recording(&[("a.cpp", AWKWARD)]);
    finds_first(
        &env,
        &[
            ("LIMIT", "Definition LIMIT a.cpp:1"),
            ("Ticks", "Definition Ticks a.cpp:2"),
            ("N", "Definition N a.cpp:3"),
            ("LOITER", "Definition N::Mode::LOITER a.cpp:4"),
            ("RATE", "Definition N::RATE a.cpp:5"),
            ("Raw", "Definition N::Raw a.cpp:6"),
            ("Packet", "Definition N::Packet a.cpp:7"),
            ("length", "Definition N::Packet::length a.cpp:7"),
            ("Forward", "Declaration N::Forward a.cpp:8"),
            ("Foo", "Definition N::Foo a.cpp:9"),
            ("prototype", "Declaration N::Foo::prototype a.cpp:9"),
            ("A::table", "Definition A::table a.cpp:11"),
            ("N::A::fly", "Definition N::A::fly a.cpp:13"),
            ("V<T>::grow", "Definition V::grow a.cpp:16"),
            ("A::~A", "Definition A::~A a.cpp:17"),
            ("A::operator==", "Definition A::operator== a.cpp:18"),
            ("Bar::update", "Definition Bar::update a.cpp:20"),
            ("WIRE", "Definition WIRE a.cpp:21"),
            ("HOOK", "Definition HOOK a.cpp:22"),
            ("Sealed", "Definition Sealed a.cpp:20"),
            ("late", "Definition late a.cpp:20"),
            ("Other::update", "none"),
            ("guard", "none"),
            ("API", "none"),
        ],
    );
    let source = printed(
        &env,
        r#"print!("{}", find_definition("fly")?.definitions[0].source);"#,
    );
    assert_eq!(
        source,
        "/// Flies.\nvoid N::A::fly() {\n    Lock guard(mutex);\n}\n"
    );
}

#[test]
fn members_that_ruby_and_javascript_make_without_declaring_them() {
    let ruby = "class K\n attr_reader :body,\n  :origin\n alias_method :source, :text\n \
                define_method(:made) { }\n validate :checked\nend";
    let script = "function f(short) { return { keyed: 1, short, count: 0 }; }\n\
                  class K { constructor(other) { this.count = 0; other.foreign = 0; } }";
    finds_first(
        &recording(&[("a.rb", ruby), ("a.js", script)]),
        &[
            ("body", "Definition K::body a.rb:2"),
            ("K#origin", "Definition K::origin a.rb:3"),
            ("source", "Definition K::source a.rb:4"),
            ("made", "Definition K::made a.rb:5"),
            ("text", "none"),
            ("checked", "none"),
            ("keyed", "Declaration keyed a.js:1"),
            ("short", "Declaration short a.js:1"),
            ("count", "Definition K.count a.js:2"),
            ("foreign", "none"),
        ],
    );
}

#[test]
fn a_required_name_leads_to_its_export() {
    let files = [
        (
            "a.js",
            "const { kState, LIMIT } = require('./b');\nconst { made } = create(), c = require('./c');",
        ),
        ("c.js", "function c() {}"),
        (
            "b.js",
            "module.exports = { kState: Symbol() };\nmodule.exports.LIMIT = 4;",
        ),
    ];
    finds_first(
        &recording(&files),
        &[
            ("kState", "Declaration kState b.js:1"),
            ("LIMIT", "Definition LIMIT b.js:2"),
            ("made", "Definition made a.js:2"),
            ("c", "Definition c c.js:1"),
        ],
    );
}

#[test]
fn each_language_has_definitions_and_other_files_have_text() {
    let files = [
        ("a.c", "static int in_c(void) { return 0; }"),
        ("a.py", "class K:\n    def in_py(self): pass"),
        ("a.rs", "impl<T> K<T> { fn in_rs() {} }"),
        ("a.go", "package a\nfunc (k *K) InGo() {}"),
        ("a.js", "const inJs = () => 1;"),
        ("a.ts", "class K { inTs(): void {} }"),
        ("a.java", "class K { void inJava() {} }"),
        ("a.cs", "class K { void InCs() {} }"),
        ("a.rb", "module K\n def in_rb; end\nend"),
        ("a.lua", "function K.in_lua() end"),
        ("a.sh", "in_sh() { :; }"),
    ];
    finds_first(
        &recording(&files),
        &[
            ("in_c", "Definition in_c a.c:1"),
            ("K.in_py", "Definition K.in_py a.py:2"),
            ("in_rs", "Definition K::in_rs a.rs:1"),
            ("K.InGo", "Definition K.InGo a.go:2"),
            ("inJs", "Definition inJs a.js:1"),
            ("inTs", "Definition K.inTs a.ts:1"),
            ("inJava", "Definition K.inJava a.java:1"),
            ("InCs", "Definition K.InCs a.cs:1"),
            ("in_rb", "Definition K::in_rb a.rb:2"),
            ("in_lua", "Definition K.in_lua a.lua:1"),
            ("in_sh", "Text in_sh a.sh:1"),
        ],
    );
}

#[test]
fn definitions_near_the_change_come_first_and_totals_are_honest() {
    let uses = "tick();\n".repeat(300);
    let env = recording(&[
        ("lib/a/far.c", "void tick() {}"),
        ("lib/z/near.c", "void tick() {}"),
        ("lib/notes.txt", &uses),
        ("changed.h", "void tick();"),
    ]);
    env.write("pr/head/lib/z/new.txt", "");
    let found = printed(
        &env,
        r#"for found in [find_definition("tick")?, find_base_definition("tick")?] {
        let paths: Vec<_> = found.definitions.iter().map(|it| &it.path).collect();
        println!("{paths:?} {} of {}", found.uses.len(), found.total_uses);
    }"#,
    );
    let sources = r#"["lib/z/near.c", "lib/a/far.c""#;
    assert_eq!(
        found,
        format!("{sources}, \"changed.h\"] 200 of 300\n{sources}] 200 of 300\n")
    );
}

#[test]
fn minified_huge_and_deep_files_do_not_stall_a_lookup() {
    let minified = "function tiny(){};".repeat(20_000);
    let huge = "int huge;\n".repeat(5_000_000);
    let deep = format!(
        "int deep = {}1{};\nint after;",
        "(\n".repeat(50_000),
        ")\n".repeat(50_000)
    );
    let env = TestEnv::new();
    let repo = Repo::init(&env.path("source"));
    repo.write("m.js", minified)
        .write("h.c", huge)
        .write("d.c", deep)
        .write("l.h", "// filler\n".repeat(300_000) + "struct Large {};")
        .commit("Start");
    env.host(&["record", "HEAD..HEAD", "../pr"])
        .current_dir(&repo.path)
        .exits(0);
    finds_first(
        &env,
        &[
            ("tiny", "Text tiny m.js:1"),
            ("huge", "none"),
            ("Large", "Definition Large l.h:300001"),
            ("after", "Definition after d.c:100002"),
        ],
    );
}

#[test]
fn a_second_pull_request_parses_only_what_changed() {
    let env = recording(&[("lib/a.c", "int shared;"), ("b.c", "extern int shared;")]);
    let look = || finds_first(&env, &[("shared", "Definition shared lib/a.c:1")]);
    let written = || {
        let folder = std::fs::read_dir(env.home(".cache/draftbox/symbols"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        let files = std::fs::read_dir(folder.path()).unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().modified().unwrap())
            .collect::<Vec<_>>()
    };
    look();
    let first = written();
    env.write("pr/head/b.c", "extern long shared;");
    look();
    assert!(
        first.len() == 2
            && written().len() == 3
            && first.iter().all(|time| written().contains(time))
    );
}

#[test]
fn the_blast_radius_reaches_the_reader() {
    let code =
        |value| format!("int speed() {{\n  return {value};\n}}\nint idle() {{ return 0; }}\n");
    let scene = Scene::new(
        |base| {
            base.write("gps.c", code(1))
                .write("nav.c", "int a = speed();\nint b = speed();\n")
                .write("tests/t.py", "speed()")
        },
        |head| head.write("gps.c", code(2)),
    );
    let model = model_running(&saving("Fine.", &[]));
    scene.review_by(&model).exits(0);
    let text = scene.env.read("by-model/report.md");
    assert!(
        text.contains("speed (gps.c:1): 2 in other files, 1 in tests")
            && !text.contains("idle (gps.c"),
        "{text}"
    );
}

#[test]
fn submodules_are_read_at_their_pins_from_the_target_branchs_address() {
    let scene = Scene::two_hunks();
    let (library, repo) = (scene.github.repo("acme/lib"), &scene.repo);
    let pins =
        ["int old_pin;", "int new_pin;"].map(|code| library.write("lib.c", code).commit("Change"));
    let pin = |url: &str, commit: &str| {
        repo.write(
            ".gitmodules",
            format!("[submodule \"lib\"]\npath = lib\nurl = {url}\n"),
        )
        .git(&["add", ".gitmodules"]);
        repo.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{commit},lib"),
        ]);
        repo.git(&["commit", "-qm", "Pin"]);
        repo.git(&["rev-parse", "HEAD"])
    };
    repo.git(&["checkout", "-q", "main"]);
    pin("../lib.git", &pins[0]);
    repo.git(&["checkout", "-q", "--detach"]);
    scene.pull.push(&pin("../evil.git", &pins[1]));
    scene.env.write(
        "p.rs",
        TestEnv::program(r#"show(read_base_file("lib/lib.c")); show(find_definition("new_pin"));"#),
    );
    let run = |on: bool| {
        scene
            .env
            .write("c.toml", format!("repos.'{REPOSITORY}'.submodules = {on}"));
        scene
            .env
            .host(&["run", "p.rs", &scene.pull.url(), "--config", "c.toml"])
            .exits(0)
    };
    run(false).says(&pins[0]).never_says("lib/lib.c:1");
    run(true).says("int old_pin;").says("lib/lib.c:1");
    assert!(
        scene
            .github
            .requests()
            .iter()
            .all(|request| !request.path.contains("evil"))
    );
}
