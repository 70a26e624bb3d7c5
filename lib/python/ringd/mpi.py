"""MPI jobs that grow, shrink and outlive a crash, with mpi4py. ringmpi(3) says what each call
promises. Import this before mpi4py, so that both run on the ring's MPICH. That starts MPI.

    with ringd.mpi.Job() as job:
        while True:
            if job.change.changed:
                move_data(job.change.handover)
            if job.change.leaving or not compute(job.comm_all):
                break
            job.save(state)
            job.sync()
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any

from . import _ringmpi_h as c
from ._errors import Invalid
from ._loans import Loans
from ._native import integer, milliseconds, string
from ._one_mpi import MPI, libringmpi, set_abort_status
from ._pickles import pickle_together, unpickle_and_free
from ._records import to_rank

__all__ = ["Change", "Job", "Link", "Move", "Outcome", "Side", "even_share", "split"]


class Side(enum.Flag):
    LEFT = c.RINGMPI_LEFT  # towards the next lower rank, wrapping round
    RIGHT = c.RINGMPI_RIGHT


@dataclass(frozen=True)
class Move:
    """What became of one process in a change."""

    id: int
    old_rank: int | None  # in comm_all before the change; None for a newcomer
    new_rank: int | None  # after it; None for a process that leaves


@dataclass(frozen=True)
class Change:
    """The outcome of a sync."""

    changed: bool  # whether any process came or went
    newcomer: bool  # whether this one came
    leaving: bool  # whether this one goes: hand over, close the job, and exit
    old_size: int  # of comm_all
    size: int  # 0 if every process leaves
    joined: int  # how many came
    left: int  # how many go
    relinked: Side  # the sides on which this process's link was replaced
    handover: MPI.Intracomm  # the old processes, then the newcomers; null without a change
    moves: tuple[Move, ...]  # by rank in `handover`


@dataclass(frozen=True)
class Link:
    """A communicator of two neighbours alone, which lasts for as long as they are neighbours."""

    comm: MPI.Intracomm  # null for a process that is leaving
    peer: int  # the neighbour's rank in `comm`
    id: int  # the neighbour's id
    side: Side


class Job:
    """Start or join this job, collectively over COMM_WORLD; or `join` the running job with that name
    or number, within `timeout` seconds. A newcomer returns as the others return from sync().

    The job owns its communicators: do not free them. Each turns null once it has ended.
    """

    def __init__(self, join: str | int | None = None, *, timeout: float | None = None) -> None:
        self._job = c_void_p()
        self._loans = Loans()
        if join is not None:
            libringmpi.check("join", string("the job", str(join)), milliseconds(timeout),
                             byref(self._job))
        elif timeout is None:
            libringmpi.check("open", byref(self._job))
        else:
            raise Invalid("a timeout is for joining a job by name; give that too, or neither")
        self._change = self._read_change()

    @property
    def _handle(self) -> c_void_p:
        if not self._job:
            raise Invalid("this job has been closed")
        if MPI.Is_finalized():
            raise Invalid("MPI has been finalized; use and close the job before that")
        return self._job

    def _read_change(self) -> Change:
        raw = c.ringmpi_change()
        libringmpi.call("last_change", self._handle, byref(raw))
        moves = (Move(each.id, to_rank(each.old_rank), to_rank(each.new_rank))
                 for each in raw.moves[:raw.old_size + raw.joined if raw.moves else 0])
        return Change(bool(raw.changed), bool(raw.newcomer), bool(raw.leaving), raw.old_size,
                      raw.size, raw.joined, raw.left, Side(raw.relinked),
                      self._loans.lend(raw.handover), tuple(moves))

    def _link(self, raw: c.ringmpi_link) -> Link:
        return Link(self._loans.lend(raw.comm), raw.peer, raw.id, Side(raw.side))

    @property
    def change(self) -> Change:
        """The outcome of the latest sync; for a newcomer, at first, of the one that let it in."""
        return self._change

    @property
    def comm_all(self) -> MPI.Intracomm:
        """Every process of the job; null for one that is leaving."""
        return self._loans.lend(libringmpi.call("comm_all", self._handle))

    @property
    def id(self) -> int:
        """This process's id, which never changes and is never given out again."""
        return int(libringmpi.call("id", self._handle))

    @property
    def left(self) -> Link:
        return self._link(libringmpi.call("neighbour", self._handle, c.RINGMPI_LEFT))

    @property
    def right(self) -> Link:
        return self._link(libringmpi.call("neighbour", self._handle, c.RINGMPI_RIGHT))

    def sync(self) -> Change:
        """Collective over comm_all: admit the newcomers that wait, and let go the processes that
        must leave. After a change, the old comm_all and links last until the next sync."""
        lasting = frozenset(comm.py2f() for comm in (self.comm_all, self.left.comm, self.right.comm))
        libringmpi.check("sync", self._handle, None)
        self._loans.recall(keep=lasting)
        self._change = self._read_change()
        return self._change

    def leave(self) -> None:
        """Have this process leave at the next sync."""
        libringmpi.call("leave", self._handle)

    def drain(self) -> Iterator[tuple[Link, MPI.Status]]:
        """Probe for each message on the links that the latest change replaced; the caller receives
        it from the link. Either all processes drain, or none does."""
        while True:
            raw, status = c.ringmpi_link(), MPI.Status()
            libringmpi.check("drain", self._handle, byref(raw), MPI._addressof(status))
            if raw.comm == MPI.COMM_NULL.py2f():
                return
            yield self._link(raw), status

    def save(self, state: object) -> None:
        """Collective over comm_all: pickle `state` as this rank's piece. In a job with --restart,
        the save then outlives any one node. If it fails, all raise the same, and the last stays."""
        piece = pickle_together(self.comm_all, state) if self.comm_all else b""
        libringmpi.check("save", self._handle, piece, len(piece))

    @property
    def saved_count(self) -> int:
        """The pieces in the save that this attempt starts from, one for each rank then; or 0."""
        return libringmpi.check("saved_count", self._handle)

    def load(self, piece: int) -> Any:
        """What that rank saved. Any process may load any piece by itself, until the next save."""
        data, size = c_void_p(), c_size_t()
        libringmpi.check("load", self._handle, integer("the piece", piece), byref(data), byref(size))
        return unpickle_and_free(data, size.value)

    def close(self) -> None:
        """Collective over comm_all. A second call does nothing."""
        if self._job:
            job, self._job = self._handle, c_void_p()
            self._loans.recall()
            libringmpi.check("close", job)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """The others may never come to close() or MPI_Finalize when this process has failed. So it
        waits for them in neither, and aborts the job as it exits."""
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.close()
        else:
            set_abort_status(error)


def even_share(total: int, parts: int, part: int) -> range:
    """Share number `part` of `parts`, among `total` items. Shares differ by at most one."""
    total, parts = integer("the total", total, 0, 2**63 - 1), integer("the number of parts", parts, 1)
    part = integer("the part", part, 0, parts - 1)
    return range(*(libringmpi.call("even_share", total, parts, each) for each in (part, part + 1)))


class Outcome(enum.Enum):
    MATCHED = c.RINGMPI_MATCHED
    OPTED_OUT = c.RINGMPI_OPTED_OUT  # the colour was MPI.UNDEFINED, and the part is null
    NO_PARTNER = c.RINGMPI_NO_PARTNER  # the part has only this side's callers of this colour


def split(comm: MPI.Comm, colour: int, key: int = 0, *,
          timeout: float | None = None) -> tuple[MPI.Comm, Outcome]:
    """comm.Split(), which raises Timeout if a member has not called in time. Free the part."""
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise Invalid("a split must be made between MPI.Init() and MPI.Finalize()")
    part, outcome = c.MPI_Comm(), c_uint()
    libringmpi.check("split", comm.py2f(), integer("the colour", colour), integer("the key", key),
                     milliseconds(timeout), byref(part), byref(outcome))
    return MPI.Comm.f2py(part.value), Outcome(outcome.value)
