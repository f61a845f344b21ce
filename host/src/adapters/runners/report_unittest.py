"""Runs unittest, or a script that uses it, and writes a line of JSON for each result.

Arguments: REPORT SCRIPT ARGUMENT... The script `unittest` means that module itself.
"""

import json
import os
import runpy
import sys
import traceback
import unittest
from typing import Any, Callable, TextIO

RESULTS = {
    "startTest": "started",
    "addSuccess": "passed",
    "addExpectedFailure": "passed",
    "addSkip": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


def reporting(
    method: Callable[..., None], result: str, report: TextIO
) -> Callable[..., None]:
    def report_and_go_on(self: Any, test: Any, *details: Any) -> None:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        is_a_sound_subtest = len(details) == 2 and error is None
        # A test may run tests of its own, with another kind of result.
        if not is_a_sound_subtest and isinstance(self, unittest.TextTestResult):
            message = ""
            if error is not None:
                message = "".join(traceback.format_exception_only(error[0], error[1]))
            # A subtest that is skipped stands for its test.
            name = getattr(test, "test_case", test).id()
            line = {"id": name, "result": result, "message": message[:2000]}
            print(json.dumps(line), file=report, flush=True)
        method(self, test, *details)

    return report_and_go_on


def main() -> None:
    script = sys.argv[2]
    with open(sys.argv[1], "w", encoding="utf-8") as report:
        for name, result in RESULTS.items():
            method = getattr(unittest.TestResult, name)
            setattr(unittest.TestResult, name, reporting(method, result, report))
        sys.argv = sys.argv[2:]
        if script == "unittest":
            sys.path[0] = os.getcwd()
            arguments = sys.argv
            # A test that parses the command line must not meet the host's words.
            sys.argv = arguments[:1]
            unittest.main(module=None, argv=arguments)
        else:
            sys.path[0] = os.path.abspath(os.path.dirname(script))
            runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
