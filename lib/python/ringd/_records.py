"""What a client takes and gives, and how each is made from libring's struct, or into it."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Union

from . import _ring_h as c
from ._errors import Invalid
from ._native import integer

Data = Union[bytes, bytearray, memoryview, str]  # text goes as UTF-8


@dataclass(frozen=True)
class Member:
    rank: int
    name: str
    address: str  # of its control port, as ADDRESS:PORT
    version: str


@dataclass(frozen=True)
class Members:
    view: int
    quorate: bool  # whether this node is in a working ring
    rank: int | None  # of this node, once it has been admitted
    left: int | None  # ranks of its neighbours
    right: int | None
    members: tuple[Member, ...]  # in ring order


@dataclass(frozen=True)
class Message:
    data: bytes
    channel: str
    sender: int  # its rank
    seq: int | None  # a broadcast's place in the ring's order; None for a message to this node


@dataclass(frozen=True)
class View:
    """The members changed. A subscriber's first event is the current view."""

    number: int
    ranks: tuple[int, ...]  # in ring order


@dataclass(frozen=True)
class Gap:
    """This node was out of the ring, and may have missed messages here."""


Event = Union[Message, View, Gap]


@dataclass(frozen=True)
class Entry:
    key: bytes
    value: bytes
    revision: int  # of its latest change
    lease: str | None  # the node of the client that it ends with
    deleted: bool  # only from a watch


@dataclass(frozen=True)
class Entries:
    revision: int  # a watch goes on from it
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Step:
    """One key's part in a commit: a condition, a change, or both."""

    key: Data
    value: Data | None = None  # store this
    delete: bool = False
    if_revision: int | None = None  # the key must have it; 0 means that it must be absent
    leased: bool = False  # the value is this client's, and ends with it


@dataclass(frozen=True)
class Claim:
    name: bytes  # of the lock
    note: bytes
    node: str
    fence: int
    place: int  # 0 for the holder, then 1 and up for those who wait
    lost: bool  # its node has left the ring, and its lease is running out


def as_bytes(data: Data) -> bytes:
    if isinstance(data, bytes):
        return data
    return data.encode() if isinstance(data, str) else memoryview(data).tobytes()


def to_c_bytes(data: Data) -> c.ring_bytes:
    """The result keeps its bytes alive, as does a struct that it is copied into."""
    raw = as_bytes(data)
    return c.ring_bytes(ctypes.create_string_buffer(raw), len(raw))


def to_c_revision(revision: int) -> int:
    return integer("the revision", revision, 0, 2**63 - 1)


def to_c_step(step: Step) -> c.ring_step:
    if step.value is None and not step.delete and step.if_revision is None:
        raise Invalid(f"the step for {step.key!r} does nothing; give a value, delete or if_revision")
    flags = (c.RING_PUT * (step.value is not None) | c.RING_DELETE * bool(step.delete)
             | c.RING_IF_REVISION * (step.if_revision is not None)
             | c.RING_LEASED * bool(step.leased))
    return c.ring_step(flags, to_c_bytes(step.key),
                       to_c_bytes(b"" if step.value is None else step.value),
                       to_c_revision(step.if_revision or 0))


def to_bytes(raw: c.ring_bytes) -> bytes:
    return ctypes.string_at(raw.data, raw.size)


def to_rank(rank: int) -> int | None:
    return None if rank < 0 else rank


def to_members(raw: c.ring_members) -> Members:
    members = (Member(each.rank, each.name.decode(), each.address.decode(), each.version.decode())
               for each in raw.members[:raw.count])
    return Members(raw.view, bool(raw.quorate), to_rank(raw.rank), to_rank(raw.left),
                   to_rank(raw.right), tuple(members))


def to_event(raw: c.ring_event) -> Event | None:
    """None for a kind that a later release has added."""
    if raw.kind == c.RING_EVENT_MESSAGE:
        return Message(ctypes.string_at(raw.data, raw.size), raw.channel.decode(), raw.from_,
                       raw.seq if raw.type == b"A" else None)
    if raw.kind == c.RING_EVENT_VIEW:
        return View(raw.view, tuple(raw.ranks[:raw.rank_count]))
    return Gap() if raw.kind == c.RING_EVENT_GAP else None


def to_entries(raw: c.ring_entries) -> Entries:
    entries = (Entry(to_bytes(each.key), to_bytes(each.value), each.revision,
                     each.lease and each.lease.decode(), bool(each.deleted))
               for each in raw.entries[:raw.count])
    return Entries(raw.revision, tuple(entries))


def to_claims(raw: c.ring_claims) -> tuple[Claim, ...]:
    return tuple(Claim(to_bytes(each.name), to_bytes(each.note), each.node.decode(), each.fence,
                       each.place, bool(each.lost)) for each in raw.claims[:raw.count])
