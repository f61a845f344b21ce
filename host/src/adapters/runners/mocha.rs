//! mocha, read through its xunit reporter.

use super::javascript::{self, PATTERNS};
use super::junit;
use super::patterns::Patterns;
use super::results::{Tested, agreeing, is_by_signal};
use super::runner::{BuiltIn, Runner, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{Report, Shell};
use crate::adapters::scripts::Flags;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use std::sync::Arc;

const REPORT: &str = "mocha.xml";
/// mocha loads it once it has read its flags. A test that parses `process.argv` must not meet them.
const HIDE_FLAGS: (&str, &str) = ("/etc/draftbox/hide-flags.cjs", "process.argv.splice(2);");

struct Mocha;

inventory::submit!(BuiltIn {
    rank: 6,
    open: || Arc::new(Mocha)
});

impl Runner for Mocha {
    fn name(&self) -> &str {
        "mocha"
    }

    fn guide(&self) -> String {
        javascript::guide()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Node
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        vec![run.path(javascript::file_of(test))]
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        javascript::script(run, text)
    }

    fn flags(&self) -> Flags {
        Flags {
            programs: &["mocha", "_mocha", "ts-mocha"],
            switches: "--check-leaks --expose-gc --experimental-*",
            options: "--require -r --config --ui -u --timeout -t --file --import --loader --node-option -n",
        }
    }

    fn is_project(&self, files: Files, folder: &str) -> bool {
        javascript::declares(files, folder, "mocha")
            || javascript::has_file_starting(files, folder, ".mocharc")
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        javascript::holds_tests(files, file, "mocha")
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        let (preload, script) = HIDE_FLAGS;
        shell
            .jail
            .access
            .files
            .insert(preload.into(), script.into());
        javascript::file_by_file(self, run, |file, titles| {
            let mut command = run.command(&["mocha"]);
            command.extend([
                format!("--require={preload}"),
                "--reporter=xunit".into(),
                format!("--reporter-options=output=/tmp/{REPORT}"),
            ]);
            // These undo what a project may set. Its own list of files would join the one that is named.
            command.extend(["--exit", "--no-bail", "--no-parallel"].map(String::from));
            command.push(format!("--ignore=!**/{}", globset::escape(file)));
            command.extend(
                titles.map(|titles| format!("--grep={}", javascript::name_pattern(&titles))),
            );
            command.push(file.into());
            let output = shell.run_for_report(&command, Report::InTmp(REPORT))?;
            let Some(cases) = junit::of(&output) else {
                // The reporter opens its file once the tests have loaded.
                if !output.reports.is_empty() || is_by_signal(output.status) || output.status == 0 {
                    return Ok(Tested::Died);
                }
                return Ok(Tested::Cases(vec![javascript::unloaded(
                    file,
                    &output.text,
                )]));
            };
            let cases = Vec::from_iter(cases.into_iter().map(|case| named(case, file)));
            // This reporter prints nothing.
            for case in cases.iter().filter(|case| case.result >= TestResult::Error) {
                shell.log += &format!("FAILED {}\n{}\n", case.name, case.message);
            }
            Ok(Tested::Cases(agreeing(cases, output.status)))
        })
    }
}

/// A hook that fails keeps tests from running, which nothing then names.
fn named(case: Case, file: &str) -> Case {
    if case.name.starts_with('"') && case.name.contains("\" hook") {
        return Case {
            message: format!("{}: {}", case.name, case.message),
            ..Case::new(file, TestResult::Error)
        };
    }
    let suite = case.suite.clone();
    javascript::named(case, file, &[suite])
}
