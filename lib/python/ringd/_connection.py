"""A struct ring_client, guarded against what would corrupt it, with waits that Ctrl-C ends."""

from __future__ import annotations

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from . import _ring_h as c
from ._errors import Closed, Invalid, Timeout
from ._native import FOREVER, Library, milliseconds, string

T = TypeVar("T")
TURN_MS = 100  # Python runs its signal handlers only between calls of C

libring = Library("ring", c.FUNCTIONS, c.ERRORS)


def close_in(pid: int, client: ctypes.c_void_p) -> None:
    """A child of fork() leaves its parent's client alone."""
    if os.getpid() == pid:
        libring.call("close", client)


class Connection:
    def __init__(self, socket: str | os.PathLike[str] | None) -> None:
        self._client = ctypes.c_void_p()
        libring.check("connect", None if socket is None else string("the socket", socket),
                      ctypes.byref(self._client))
        self._pid = os.getpid()
        self._user = threading.RLock()
        self._close = weakref.finalize(self, close_in, self._pid, self._client)
        self._close.atexit = False  # a daemon thread may still be in a call

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other threads out."""
        if not self._user.acquire(blocking=False):
            raise Invalid("another thread is using this client; give each thread its own")
        try:
            yield
        finally:
            self._user.release()

    def close(self) -> None:
        with self.alone():
            self._close()

    def call(self, function: str, *arguments: object) -> int:
        if os.getpid() != self._pid:
            raise Invalid("this client was made before fork(); make another in the child")
        with self.alone():
            if not self._close.alive:
                raise Closed("this client has been closed; make another")
            return libring.check(function, self._client, *arguments)

    def wait(self, timeout: float | None, attempt: Callable[[int], T]) -> T:
        """Repeat an attempt, which takes milliseconds and may be repeated after a Timeout."""
        total_ms, began = milliseconds(timeout), time.monotonic()
        with self.alone():
            while True:
                left_ms = total_ms - int((time.monotonic() - began) * 1000)
                is_last = total_ms != FOREVER and left_ms <= TURN_MS
                try:
                    return attempt(max(left_ms, 0) if is_last else TURN_MS)
                except Timeout:
                    if is_last:
                        raise
