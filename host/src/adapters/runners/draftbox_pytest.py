"""A pytest plugin. It makes a file that the host names run as it would under a bare `pytest`."""

import fnmatch
import os
import sys
from typing import Any


def pytest_configure() -> None:
    # A test that parses the command line must not meet the host's words.
    del sys.argv[1:]


def is_ignored_by(conftest: Any, path: str) -> bool:
    folder = os.path.dirname(conftest.__file__)
    for name in getattr(conftest, "collect_ignore", []):
        ignored = os.path.normpath(os.path.join(folder, name))
        if path == ignored or path.startswith(ignored + os.sep):
            return True
    globs = getattr(conftest, "collect_ignore_glob", [])
    return any(fnmatch.fnmatch(path, os.path.join(folder, glob)) for glob in globs)


def pytest_collectstart(collector: Any) -> None:
    """pytest itself heeds `collect_ignore` only for files that it finds on its own."""
    pytest = sys.modules["pytest"]
    if not isinstance(collector, pytest.Module):
        return
    path = str(getattr(collector, "path", None) or collector.fspath)
    for name, plugin in collector.config.pluginmanager.list_name_plugin():
        if name.endswith("conftest.py") and is_ignored_by(plugin, path):
            collector.collect = lambda: pytest.skip(
                "conftest.py ignores this file", allow_module_level=True
            )
