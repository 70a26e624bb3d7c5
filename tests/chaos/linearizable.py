"""Judges the records of the registry's clients. It shares no code with the daemon.

There is no search for an order. The revisions propose one, and it is then proved: replayed on a
dictionary it must give every answer that a client got, and it must agree with the clock. So a false
revision can fail a history, but never pass one.

Nor is a true history failed. Each commit also writes a receipt, under a key that its clerk stops
using after an unknown outcome. The last listing thus shows whether such a commit was made, and at
which revision, however late that was.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from records import DELETED, Call, Entry, Hold, Records, Watch


class Store:
    """Every version of every key, as the commits make them in the order of their revisions."""

    def __init__(self) -> None:
        self.versions: dict[str, list[Entry]] = {}
        self.changes: list[Entry] = []
        self._keys: dict[str, list[str]] = {}

    def apply(self, change: Entry) -> None:
        self.versions.setdefault(change.key, []).append(change)
        self.changes.append(change)

    def at(self, key: str, revision: int) -> Entry | None:
        versions = self.versions.get(key, [])
        index = up_to(versions, revision)
        return versions[index - 1] if index and versions[index - 1].value != DELETED else None

    def revision_at(self, key: str, revision: int) -> int:
        entry = self.at(key, revision)
        return entry.revision if entry else 0

    def keys(self, prefix: str) -> list[str]:
        """For when all changes have been applied."""
        if prefix not in self._keys:
            self._keys[prefix] = sorted(key for key in self.versions if key.startswith(prefix))
        return self._keys[prefix]


def up_to(changes: list[Entry], revision: int) -> int:
    return bisect_right(changes, revision, key=lambda change: change.revision)


def sightings(records: Records) -> Iterator[tuple[Call | Watch, Entry]]:
    for call in records.calls.values():
        if call.outcome == "done":
            yield from ((call, entry) for entry in call.entries)
    for watch in records.watches:
        yield from ((watch, entry) for _, entry in watch.changes if entry.value != DELETED)


def place_commits(records: Records, problems: list[str]) -> dict[str, int]:
    """The revision of each commit that was confirmed, or whose value somebody saw."""
    commits = {call.name: call for call in records.calls.values() if call.verb == "commit"}
    placed = {name: call.revision for name, call in commits.items() if call.revision is not None}
    for seer, entry in sightings(records):
        commit = commits.get(entry.value)
        if not commit or commit.changes.get(entry.key) != entry.value:
            problems.append(f"{seer} saw {entry}, which nobody wrote")
        elif commit.outcome in ("refused", "conflict"):
            problems.append(f"{commit} was turned down, yet {seer} saw {entry}")
        elif placed.setdefault(commit.name, entry.revision) != entry.revision:
            problems.append(f"{commit} has revision {placed[commit.name]}, yet {seer} saw {entry}")
    return placed


def replay(records: Records, placed: dict[str, int], problems: list[str]) -> Store:
    store = Store()
    order = sorted(placed, key=placed.__getitem__)
    for first, second in pairwise(order):
        if placed[first] == placed[second]:
            problems.append(f"commits {first} and {second} share revision {placed[first]}")
    for name in order:
        commit, revision = records.calls[name], placed[name]
        for key, wanted in commit.conditions.items():
            if (found := store.revision_at(key, revision)) != wanted:
                problems.append(f"{commit} was made though {key} was at {found}, not {wanted}")
        doomed = [key for key, value in commit.changes.items() if value == DELETED]
        deleted = [key for key in doomed if store.at(key, revision)]
        if commit.deleted not in (None, len(deleted)):
            problems.append(f"{commit} deleted {len(deleted)} keys, but says {commit.deleted}")
        for key, value in commit.changes.items():
            if value != DELETED or key in deleted:
                store.apply(Entry(key, revision, value))
    return store


def place_read(store: Store, call: Call, floor: int) -> int | None:
    """The first revision from `floor` on at which a read or a conflict had this answer.

    The first is the best choice, since it leaves the most room for the calls that follow.
    """
    key = call.entries[0].key if call.outcome == "conflict" else call.key

    def fits(revision: int) -> bool:
        if call.outcome == "conflict":
            told = call.entries[0].revision
            return store.revision_at(key, revision) == told != call.conditions.get(key, told)
        keys = store.keys(key) if call.verb == "list" else [key]
        return call.entries == [entry for key in keys if (entry := store.at(key, revision))]

    if call.revision is not None:
        return call.revision if call.revision >= floor and fits(call.revision) else None
    if fits(floor):
        return floor
    versions = store.versions.get(key, [])
    later = versions[up_to(versions, floor) :]
    return next((change.revision for change in later if fits(change.revision)), None)


class Moment(NamedTuple):
    time: float
    is_end: bool  # sorts last, so calls that touch are taken to overlap
    name: str
    revision: int = 0  # for a change that a watch gave


def moments(records: Records, placed: dict[str, int]) -> list[Moment]:
    """A call whose outcome is unknown ends never, and so holds nothing else back."""
    found = [
        Moment(time, True, str(watch), change.revision)
        for watch in records.watches
        for time, change in watch.changes
    ]
    for call in records.calls.values():
        if call.name in placed or call.outcome in ("done", "conflict"):
            found += [Moment(call.began, False, call.name), Moment(call.ended, True, call.name)]
    return sorted(found)


def against_the_clock(records: Records, placed: dict[str, int], store: Store) -> Iterator[str]:
    """Each call takes its place after all that had ended when it began."""
    floor, teller = 0, "nobody"
    places = dict(placed)
    for moment in moments(records, placed):
        if moment.is_end:
            revision = moment.revision or places.get(moment.name, 0)
            if revision > floor:
                floor, teller = revision, moment.name
            continue
        call = records.calls[moment.name]
        known = f"{call} began at {call.began:.3f}, when {teller} had told of revision {floor}"
        if call.name in placed:
            if placed[call.name] <= floor:
                yield f"{known}, yet it has revision {placed[call.name]}"
        elif (place := place_read(store, call, floor)) is None:
            yield f"{known}; its answer is stale or false: {call.revision}, {call.entries[:5]}"
        else:
            places[call.name] = place


def watch_violations(watch: Watch, store: Store) -> Iterator[str]:
    """It gives whole revisions, so the changes up to its last are known but for their order."""
    given = [change for _, change in watch.changes]
    span = store.changes[up_to(store.changes, watch.after) : up_to(store.changes, watch.reached())]
    due = {change for change in span if change.key.startswith(watch.prefix)}
    if any(first.revision > second.revision for first, second in pairwise(given)):
        yield f"{watch} went backwards"
    elif len(set(given)) < len(given):
        yield f"{watch} gave a change twice"
    elif missed := due - set(given):
        yield f"{watch} missed {min(missed)}"
    elif false := set(given) - due:
        yield f"{watch} gave {min(false)}, which was not due"


def lock_violations(holds: Iterable[Hold]) -> Iterator[str]:
    by_lock = defaultdict(list)
    for hold in sorted(holds, key=lambda hold: hold.began):
        by_lock[hold.lock].append(hold)
    for lock, holders in by_lock.items():
        for first, second in pairwise(holders):
            if second.began < first.alive:
                yield f"lock {lock} had two holders: {first} and {second}"
            if second.fence <= first.fence:
                yield f"the fence of lock {lock} did not rise from {first} to {second}"


def violations(records: Records) -> list[str]:
    problems = list(lock_violations(records.holds.values()))
    placed = place_commits(records, problems)
    store = replay(records, placed, problems)
    problems += against_the_clock(records, placed, store)
    for watch in records.watches:
        problems += watch_violations(watch, store)
    return problems
