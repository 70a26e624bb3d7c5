"""What the registry's clients asked and were told, read from the lines that clerk.c prints."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

NEVER = float("inf")
DELETED = "-"


class Entry(NamedTuple):
    """A key as a client saw it. The value is the name of the call that wrote it, or DELETED."""

    key: str
    revision: int
    value: str


@dataclass(slots=True)
class Call:
    name: str
    verb: str  # commit, get or list
    began: float
    key: str = ""  # for a list, the prefix
    conditions: dict[str, int] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)
    outcome: str = "unknown"  # or done, conflict, refused
    ended: float = NEVER
    revision: int | None = None  # of the whole registry, if the answer has it
    deleted: int | None = None
    entries: list[Entry] = field(default_factory=list)  # of a conflict, one with no value

    def __str__(self) -> str:
        return f"{self.verb} {self.name}"


@dataclass
class Watch:
    """One unbroken stream of changes, each with the time at which it came."""

    clerk: str
    prefix: str
    after: int
    changes: list[tuple[float, Entry]] = field(default_factory=list)
    expired: bool = False

    def __str__(self) -> str:
        return f"the watch of {self.clerk} from revision {self.after}"

    def reached(self) -> int:
        return self.changes[-1][1].revision if self.changes else self.after


@dataclass
class Hold:
    """One command under a lock, from its first sign of life to its latest."""

    clerk: str
    lock: str
    fence: int
    began: float
    alive: float

    def __str__(self) -> str:
        return f"{self.clerk} (fence {self.fence}, from {self.began:.3f} to {self.alive:.3f})"


def parse_entries(words: Iterable[str]) -> list[Entry]:
    fields = (word.split(":") for word in words)
    return [Entry(key, int(revision), value) for key, revision, value in fields]


@dataclass
class Records:
    calls: dict[str, Call] = field(default_factory=dict)
    watches: list[Watch] = field(default_factory=list)
    holds: dict[tuple[str, str, str], Hold] = field(default_factory=dict)
    watching: dict[str, Watch] = field(default_factory=dict)  # each clerk's latest
    confirmed: dict[str, Call] = field(default_factory=dict)  # each clerk's latest such commit
    hushed: set[str] = field(default_factory=set)

    def read(self, clerk: str, line: str) -> None:
        stamp, event, *words = line.split()
        time = float(stamp)
        if event == "commit":
            self._begin_commit(Call(words[0], event, time), words[1:])
        elif event in ("get", "list"):
            self.calls[words[0]] = Call(words[0], event, time, "".join(words[1:]))
        elif event in ("done", "conflict", "refused"):
            self._end(clerk, self.calls[words[0]], event, time, words[1:])
        elif event == "watch":
            self.watching[clerk] = Watch(clerk, words[0], int(words[1]))
            self.watches.append(self.watching[clerk])
        elif event == "changes":
            self.watching[clerk].changes += [(time, entry) for entry in parse_entries(words)]
        elif event == "expired":
            self.watching[clerk].expired = True
        elif event == "holding":
            lock, fence, began = words
            hold = Hold(clerk, lock, int(fence), float(began), time)
            self.holds[clerk, lock, began] = hold
        elif event == "hushed":
            self.hushed.add(clerk)
        elif event != "unknown":
            raise ValueError(f"the clerk of {clerk} printed {line!r}")

    def _begin_commit(self, call: Call, steps: list[str]) -> None:
        self.calls[call.name] = call
        for step in steps:
            key, condition, change = step.split(":")
            if condition:
                call.conditions[key] = int(condition)
            if change:
                call.changes[key] = call.name if change == "put" else DELETED

    def _end(self, clerk: str, call: Call, outcome: str, time: float, words: list[str]) -> None:
        call.outcome, call.ended = outcome, time
        if outcome == "conflict":
            call.entries = [Entry(words[0], int(words[1]), "")]
        elif outcome == "done" and call.verb == "commit":
            call.revision = int(words[0])
            call.deleted = int(words[1]) if words[1:] else None
            self.confirmed[clerk] = call
        elif outcome == "done":
            call.revision = None if words[0] == "?" else int(words[0])
            call.entries = parse_entries(words[1:])
