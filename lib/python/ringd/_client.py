"""The calls of libring. ring(3) says what each promises."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, byref, c_int
from typing import Any, Final

from . import _records as records
from . import _ring_h as c
from ._connection import Connection, libring
from ._errors import Conflict, Error, Invalid, Timeout
from ._native import integer, milliseconds, string
from ._records import Claim, Data, Entries, Entry, Event, Members, Step, to_c_bytes

ALL: Final = c.RING_ALL  # type A: every member, this one included, in one order
LEFT: Final = c.RING_LEFT  # type B, as is a rank: the neighbour with the next lower rank
RIGHT: Final = c.RING_RIGHT


def to_c_channel(channel: str | None) -> bytes | None:
    return None if channel is None else string("the channel", channel)


def to_c_message(data: Data, to: int, channel: str | None) -> tuple[object, ...]:
    raw = records.as_bytes(data)
    return integer("the target", to), to_c_channel(channel), raw, len(raw)


class Client:
    """A connection to the daemon at `socket`: by default $RING_SOCKET, this user's, or the system's.

    Timeouts are in seconds, and None has no end. The one given here is for the daemon's answers;
    the calls that wait for other programs have their own. Use a client from one thread at a time.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, *,
                 timeout: float | None = 10) -> None:
        self._timeout_ms = milliseconds(timeout)
        if self._timeout_ms == 0:
            raise Invalid("a timeout of 0 leaves the daemon no time to answer; give more, or None")
        self._connection = Connection(socket)

    def close(self) -> None:
        """Give up this client's locks and leased values. Posted messages are still sent."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _fetch(self, kind: Any, destroy: str, function: str, *arguments: object) -> Iterator[Any]:
        """The struct that a function allocates, through its last argument."""
        out = POINTER(kind)()
        try:
            self._connection.call(function, *arguments, byref(out))
            yield out.contents
        finally:
            if out:
                libring.call(destroy, out)

    def members(self) -> Members:
        with self._fetch(c.ring_members, "members_destroy", "members_get", self._timeout_ms) as raw:
            return records.to_members(raw)

    # Messages

    def send(self, data: Data, *, to: int = ALL, channel: str | None = None) -> None:
        """Send a message, and wait until every member holds it, or its one target does.
        Raises Refused, Unknown, or Timeout, after which it may still be delivered."""
        self._connection.call("send", *to_c_message(data, to, channel), self._timeout_ms)

    def post(self, data: Data, *, to: int = ALL, channel: str | None = None,
             timeout: float | None = None) -> None:
        """Queue a message, waiting only for room. For throughput, post many and flush once."""
        message = to_c_message(data, to, channel)
        self._connection.wait(timeout, lambda ms: self._connection.call("post", *message, ms))

    def flush(self, timeout: float | None = None) -> None:
        """Wait until every posted message has an outcome, and raise the first failure."""
        self._connection.wait(timeout, lambda ms: self._connection.call("flush", ms, None))

    def subscribe(self, channel: str | None = None, *, replay: bool = False) -> None:
        """Start receiving one channel, or all; once for each client. `replay` begins with the
        messages that the node still retains."""
        self._connection.call("subscribe", to_c_channel(channel), c.RING_REPLAY if replay else 0)

    def receive(self, timeout: float | None = None) -> Event:
        """The next Message, View or Gap."""
        out = POINTER(c.ring_event)()

        def attempt(ms: int) -> Event:
            while True:
                self._connection.call("receive", ms, byref(out))
                if event := records.to_event(out.contents):
                    return event

        return self._connection.wait(timeout, attempt)

    def fileno(self) -> int:
        """For select() or asyncio: once receive(), post() or flush() has raised Timeout, it turns
        readable when that call is worth repeating."""
        return self._connection.call("fd")

    # Values

    def _entries(self, function: str, *arguments: object) -> tuple[Entries, bool]:
        """The answer, and whether it was cut short."""
        with self._fetch(c.ring_entries, "entries_destroy", function, *arguments) as raw:
            return records.to_entries(raw), bool(raw.more)

    def get(self, key: Data) -> Entry:
        """Raises Absent if there is no such key."""
        return self._entries("kv_get", to_c_bytes(key), self._timeout_ms)[0].entries[0]

    def list(self, prefix: Data = b"") -> Entries:
        """The keys with a prefix, in order. A long list is read in parts, and has the revision of
        the first, so that a watch from there misses nothing."""
        parts: list[Entries] = []
        more = True
        while more:
            after = parts[-1].entries[-1].key if parts else b""
            part, more = self._entries("kv_list", to_c_bytes(prefix), to_c_bytes(after),
                                       self._timeout_ms)
            parts.append(part)
        return Entries(parts[0].revision, tuple(each for part in parts for each in part.entries))

    def watch(self, prefix: Data, revision: int, timeout: float | None = None) -> Entries:
        """Wait for changes to those keys later than `revision`. After Expired, list them again."""
        what = to_c_bytes(prefix), records.to_c_revision(revision)
        return self._connection.wait(timeout, lambda ms: self._entries("kv_watch", *what, ms))[0]

    def put(self, key: Data, value: Data, *, if_revision: int | None = None,
            leased: bool = False) -> int:
        """Store a value, and return its revision. The options are those of a Step."""
        return self.commit(Step(key, records.as_bytes(value), False, if_revision, leased))

    def delete(self, key: Data) -> None:
        """Raises Absent if there is no such key."""
        self._connection.call("kv_delete", to_c_bytes(key), self._timeout_ms)

    def commit(self, *steps: Step) -> int:
        """Make all the changes under one revision, and return that; or none, and raise Conflict."""
        raw = (c.ring_step * len(steps))(*map(records.to_c_step, steps))
        outcome = c.ring_outcome()
        self._connection.call("kv_commit", raw, len(raw), self._timeout_ms, byref(outcome))
        return int(outcome.revision)

    # Locks and barriers

    def lock(self, name: Data, *, note: Data = b"", timeout: float | None = None) -> Hold:
        """Wait for a lock, in order of asking. With a timeout of 0, raise Conflict if it is taken.
        A wait that fails gives up its place. `note` is for people who list the locks."""
        raw_name, hold = to_c_bytes(name), c.ring_hold()
        request = "lock", raw_name, to_c_bytes(note)
        with self._connection.alone():
            try:
                if timeout == 0:
                    self._connection.call(*request, c.RING_TRY, self._timeout_ms, byref(hold))
                else:
                    self._connection.wait(
                        timeout, lambda ms: self._connection.call(*request, 0, ms, byref(hold)))
            except (Conflict, Invalid):
                raise  # it took no place
            except BaseException:
                with suppress(Error):
                    self._connection.call("unlock", raw_name, self._timeout_ms)
                raise
        return Hold(self._connection, self._timeout_ms, raw_name, hold)

    def claims(self) -> tuple[Claim, ...]:
        """Every lock's holder and waiters."""
        with self._fetch(c.ring_claims, "claims_destroy", "claims_get", self._timeout_ms) as raw:
            return records.to_claims(raw)

    def barrier(self, name: Data, count: int, timeout: float | None = None) -> None:
        """Wait until `count` clients have come. After a wait that fails, this one does not count."""
        raw_name, passed = to_c_bytes(name), c_int()
        request = "barrier", raw_name, integer("the count", count, 1, c.RING_BARRIER_MAX)
        with self._connection.alone():
            try:
                self._connection.wait(timeout, lambda ms: self._connection.call(*request, ms))
            except BaseException as error:
                with suppress(Error):
                    self._connection.call("barrier_leave", raw_name, self._timeout_ms, byref(passed))
                if not (passed and isinstance(error, Timeout)):
                    raise


class Hold:
    """A lock that Client.lock() got, until release() or the end of a `with`.

    It is held for as long as its client and its node last. If the node is cut off, the lock passes
    on once `safe_for` has run out: so long work calls renew(), and stops before then.
    """

    def __init__(self, connection: Connection, timeout_ms: int, name: c.ring_bytes,
                 hold: c.ring_hold) -> None:
        self._connection, self._timeout_ms, self._name = connection, timeout_ms, name
        self._hold = hold
        self._is_released = False
        self.fence: Final[int] = hold.fence  # greater for each later holder
        self.lease: Final[float] = hold.lease_ms / 1000  # renew about four times in this long

    @property
    def safe_for(self) -> float:
        """The seconds for which nobody else can have the lock, whatever fails."""
        now = time.clock_gettime(time.CLOCK_BOOTTIME)
        return max(float(self._hold.safe_until_ms) / 1000 - now, 0)

    def renew(self) -> None:
        """Make `safe_for` a whole lease again. Raises Expired if the lock is lost."""
        if self._is_released:
            raise Invalid("this hold has been released; take the lock again")
        # An answer that came after a whole lease would be of no use.
        self._connection.call("renew", self._name, self._hold.lease_ms, byref(self._hold))

    def release(self) -> None:
        """Raises Expired if the lock had been lost. A second call does nothing."""
        if not self._is_released:
            self._hold.safe_until_ms = 0
            self._connection.call("unlock", self._name, self._timeout_ms)
            self._is_released = True

    def __enter__(self) -> Hold:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
