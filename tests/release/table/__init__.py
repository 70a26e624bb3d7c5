"""A case for each promise of the released man pages. Each gets a lab of its own.

Commands, flags, settings, exit statuses and JSON fields count as covered when a case runs or checks
them. For any other name, the case calls use() once it has seen it work."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from builds import build_under_test
from daemons import Lab

CASES: list[Callable[[Lab], None]] = []
_programs = tempfile.TemporaryDirectory(prefix="ringd-")


def case(function: Callable[[Lab], None]) -> Callable[[Lab], None]:
    CASES.append(function)
    return function


@cache
def guest() -> Path:
    build = build_under_test()
    return build.compile("guest", build.header_dirs, Path(_programs.name, "guest"))


def lines(text: str) -> list[str]:
    """Sorted, since several processes write in any order."""
    return sorted(text.splitlines())
