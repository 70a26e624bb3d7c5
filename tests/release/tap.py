"""Cases that report in TAP, and what they assert with."""

import re
import time
import traceback
from collections.abc import Callable
from typing import Any

DEADLINE_S = 30  # for anything that a case waits for


class Skip(Exception):
    """This machine or build cannot run the case."""


class Report:
    def __init__(self) -> None:
        self.count = 0
        self.failed = 0

    def run(self, title: str, case: Callable[..., object], *arguments: object) -> None:
        self.count += 1
        began = time.monotonic()
        try:
            case(*arguments)
            print(f"ok {self.count} - {title} ({time.monotonic() - began:.1f} s)")
        except Skip as reason:
            print(f"ok {self.count} - {title} # SKIP {reason}")
        except Exception:
            self.failed += 1
            print(f"not ok {self.count} - {title}")
            print(re.sub(r"(?m)^", "# ", traceback.format_exc().rstrip()))

    def end(self) -> int:
        """The exit status."""
        print(f"1..{self.count}")
        return 1 if self.failed else 0


def title_of(case: Callable[..., object]) -> str:
    return case.__name__.replace("_", " ")


def same(got: Any, expected: Any) -> None:
    assert got == expected, f"expected {expected!r}, got {got!r}"


def contains(text: str, *parts: str) -> None:
    for part in parts:
        assert part in text, f"no {part!r} in:\n{text}"


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.01)
