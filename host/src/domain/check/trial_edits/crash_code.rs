//! How each language spells a crash, a hang, and an error at compile time.

use crate::domain::change::path::file_name::{ending_of, is_among};

pub(super) struct CrashCode {
    endings: &'static str,
    /// It ends the process, since a test may expect an exception or swallow it. It makes nothing unreachable to a compiler.
    pub crash: &'static str,
    pub hang: &'static str,
    /// For a language that can leave a part of a file out of a build.
    pub compile_error: Option<&'static str>,
}

const LANGUAGES: [CrashCode; 7] = [
    CrashCode {
        endings: "py",
        crash: "__import__('os')._exit(97)",
        hang: "__import__('select').select([], [], [])",
        compile_error: None,
    },
    CrashCode {
        endings: "rs",
        // A panic during a panic aborts, also without `std`.
        crash: "if true { struct Again; impl Drop for Again { fn drop(&mut self) { panic!() } } let _again = Again; panic!() }",
        hang: "if true { loop { continue } }",
        compile_error: Some("compile_error!(\"\");"),
    },
    CrashCode {
        endings: "go",
        crash: "if true { go panic(0); select {} };",
        hang: "if true { for {} };",
        compile_error: None,
    },
    CrashCode {
        endings: "js jsx mjs cjs ts tsx mts cts",
        // A type checker may know no `process`.
        crash: "eval('globalThis.process.kill(globalThis.process.pid, 9)');",
        hang: "eval('for (;;);');",
        compile_error: None,
    },
    CrashCode {
        endings: "c cc cpp cxx h hh hpp",
        crash: "if (1) { __builtin_trap(); }",
        hang: "{ volatile int spins = 1; while (spins) {} }",
        compile_error: Some("\n#error\n"),
    },
    CrashCode {
        endings: "java",
        crash: "Runtime.getRuntime().halt(97);",
        hang: "if (true) { for (;;) {} }",
        compile_error: None,
    },
    CrashCode {
        endings: "cs",
        crash: "System.Environment.Exit(97);",
        hang: "System.Threading.Thread.Sleep(-1);",
        compile_error: Some("\n#error\n"),
    },
];

impl CrashCode {
    pub(super) fn of(path: &str) -> Option<&'static Self> {
        let ending = ending_of(path);
        LANGUAGES.iter().find(|code| is_among(ending, code.endings))
    }
}
