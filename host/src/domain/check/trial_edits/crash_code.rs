//! How each language spells a crash, a hang, and an error at compile time.

use crate::domain::change::path::file_name::{ending_of, is_among};

/// Each ends the process, since a test may expect an exception or swallow it. None makes what follows unreachable to a compiler.
const CRASHES: [(&str, &str); 7] = [
    ("py", "__import__('os')._exit(97)"),
    // A panic during a panic aborts, also without `std`.
    (
        "rs",
        "if true { struct Again; impl Drop for Again { fn drop(&mut self) { panic!() } } let _again = Again; panic!() }",
    ),
    ("go", "if true { go panic(0); select {} };"),
    // A type checker may know no `process`.
    (
        "js jsx mjs cjs ts tsx mts cts",
        "eval('globalThis.process.kill(globalThis.process.pid, 9)');",
    ),
    ("c cc cpp cxx h hh hpp", "if (1) { __builtin_trap(); }"),
    ("java", "Runtime.getRuntime().halt(97);"),
    ("cs", "System.Environment.Exit(97);"),
];
const HANGS: [(&str, &str); 7] = [
    ("py", "__import__('select').select([], [], [])"),
    ("rs", "if true { loop { continue } }"),
    ("go", "if true { for {} };"),
    ("js jsx mjs cjs ts tsx mts cts", "eval('for (;;);');"),
    (
        "c cc cpp cxx h hh hpp",
        "{ volatile int spins = 1; while (spins) {} }",
    ),
    ("java", "if (true) { for (;;) {} }"),
    ("cs", "System.Threading.Thread.Sleep(-1);"),
];
/// For the languages that can leave a part of a file out of a build.
const COMPILE_ERRORS: [(&str, &str); 2] = [
    ("rs", "compile_error!(\"\");"),
    ("c cc cpp cxx h hh hpp cs", "\n#error\n"),
];

fn row_for(path: &str, table: &[(&str, &'static str)]) -> Option<&'static str> {
    let row = table.iter().find(|row| is_among(ending_of(path), row.0));
    row.map(|row| row.1)
}

pub(super) fn crash(path: &str) -> Option<&'static str> {
    row_for(path, &CRASHES)
}

pub(super) fn hang(path: &str) -> Option<&'static str> {
    row_for(path, &HANGS)
}

pub(super) fn compile_error(path: &str) -> Option<&'static str> {
    row_for(path, &COMPILE_ERRORS)
}
