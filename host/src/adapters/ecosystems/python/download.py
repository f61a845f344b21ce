"""Starts pip for a download, with two things that pip has no option for."""

from __future__ import annotations

import json
import runpy
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pip._internal.index.collector import LinkCollector
from pip._vendor.packaging.utils import canonicalize_name

if TYPE_CHECKING:
    from pip._internal.index.collector import CollectedSources
    from pip._internal.index.sources import CandidatesFromPage
    from pip._internal.network.session import PipSession

STARTS_A_CHILD = ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system")

with open("/tmp/routes.json") as file:
    ROUTES = json.load(file)
collect_sources = LinkCollector.collect_sources


def refuse_children(event: str, _: tuple[object, ...]) -> None:
    """`--only-binary` does not cover a source package that a wheel names by its URL. pip builds one in a child."""
    if event in STARTS_A_CHILD:
        raise PermissionError("a download builds nothing")


def lacks(session: PipSession, index: str, name: str) -> bool:
    """Whether the index says that it has no such package. A refusal does not say so, except from PyTorch's."""
    if not index.startswith("http"):
        return False
    status: int = session.get(f"{index}/{name}/").status_code
    return status == 404 or (status == 403 and urlsplit(index).hostname == "download.pytorch.org")


def collect_by_route(
    self: LinkCollector, project_name: str, candidates_from_page: CandidatesFromPage
) -> CollectedSources:
    """pip would ask every index for every name. This asks only the first group of indexes that has the name."""
    name = canonicalize_name(project_name)
    *earlier, last = [ROUTES["bound"][name]] if name in ROUTES["bound"] else ROUTES["groups"]
    having = (group for group in earlier if not all(lacks(self.session, index, name) for index in group))
    self.search_scope.index_urls[:] = next(having, last)
    return collect_sources(self, project_name, candidates_from_page)


LinkCollector.collect_sources = collect_by_route  # type: ignore[method-assign]
sys.addaudithook(refuse_children)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
