"""Random MPI datatypes, each with its bytes listed one by one from the standard's definitions."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from random import Random
from typing import Callable, Iterable, Sequence

from harness import constructor


@dataclass
class Type:
    words: list[object]  # that make the player build it
    data: list[int]  # the offset of each byte
    extent: int


def basic(size: int) -> Type:
    return Type(["basic", size], list(range(size)), size)


def copies(old: Type, offsets: Iterable[int]) -> list[int]:
    return [offset + byte for offset in offsets for byte in old.data]


def blocks(old: Type, lengths: Sequence[int], starts: Sequence[int]) -> list[int]:
    return copies(old, (at + i * old.extent for n, at in zip(lengths, starts) for i in range(n)))


def resized(rng: Random, words: list[object], data: list[int], extent: int) -> Type:
    return Type(words + constructor("resized", [extent], large=rng.random() < 0.5), data, extent)


def vector(rng: Random, old: Type, unit: int, large: bool) -> Type:
    count, length = rng.randint(1, 5), rng.randint(1, 4)
    kind = rng.choice(["contiguous", "vector", "hvector"])
    if kind == "contiguous":
        words = old.words + constructor(kind, [count], large=large)
        return Type(words, blocks(old, [count], [0]), count * old.extent)
    gap = rng.randint(0, 5) * (old.extent if kind == "vector" else unit)
    stride = length * old.extent + gap
    given = stride // old.extent if kind == "vector" else stride
    words = old.words + constructor(kind, [count, length, given], large=large)
    data = blocks(old, [length] * count, range(0, count * stride, stride))
    return Type(words, data, count * stride - gap)


def indexed(rng: Random, old: Type, unit: int, large: bool) -> Type:
    kind = rng.choice(["indexed", "hindexed", "indexed_block", "hindexed_block"])
    count, step = rng.randint(1, 5), unit if kind[0] == "h" else old.extent
    lengths = [rng.randint(1, 3)] * count
    if not kind.endswith("block"):
        lengths[1:] = [rng.randint(0, 3) for _ in range(count - 1)]
    starts, end = [], 0
    for length in lengths:
        starts.append(end + rng.randint(0, 3) * step)
        end = starts[-1] + length * old.extent
    given = starts if kind[0] == "h" else [start // old.extent for start in starts]
    words = old.words + constructor(kind, lengths, given, large=large)
    return resized(rng, words, blocks(old, lengths, starts), end + rng.randint(0, 3) * unit)


def struct(rng: Random, old: Type, unit: int, large: bool) -> Type:
    members = [old, basic(unit), vector(rng, basic(unit), unit, not large)]
    rng.shuffle(members)
    words: list[object] = []
    data, lengths, starts, end = [], [], [], 0
    for member in members:
        lengths.append(rng.randint(1, 2))
        starts.append(end + rng.randint(0, 3) * unit)
        words += member.words
        data += blocks(member, lengths[-1:], starts[-1:])
        end = starts[-1] + lengths[-1] * member.extent
    if data[0] > 0 and data[-1] - data[0] + 1 == len(data):
        return old  # ROMIO, traced or not, refuses or garbles a gapless struct that starts late
    return resized(rng, words + constructor("struct", lengths, starts, large=large), data, end)


def array(old: Type, words: list[object], sizes: list[int], mine: list[list[int]], f: int) -> Type:
    """The elements whose index in each dimension is among `mine`; in Fortran's order if `f`."""
    strides = [math.prod(sizes[:d] if f else sizes[d + 1 :]) for d in range(len(sizes))]
    places = sorted(sum(i * s for i, s in zip(at, strides)) for at in itertools.product(*mine))
    data = copies(old, (place * old.extent for place in places))
    return Type(old.words + words, data, math.prod(sizes) * old.extent)


def subarray(rng: Random, old: Type, unit: int, large: bool) -> Type:
    sizes = [rng.randint(1, 6) for _ in range(rng.randint(1, 3))]
    lengths = [rng.randint(1, size) for size in sizes]
    starts = [rng.randint(0, size - length) for size, length in zip(sizes, lengths)]
    order = rng.randint(0, 1)
    words = constructor("subarray", sizes, lengths, starts, [order], large=large)
    return array(old, words, sizes, [list(range(s, s + n)) for s, n in zip(starts, lengths)], order)


def darray(rng: Random, old: Type, unit: int, large: bool) -> Type:
    sizes = [rng.randint(2, 9) for _ in range(rng.randint(1, 3))]
    kinds = [rng.randint(-1, 3) for _ in sizes]  # as the player reads them
    grid = [1 if kind < 0 else rng.randint(1, 3) for kind in kinds]
    rank, order = rng.randrange(math.prod(grid)), rng.randint(0, 1)
    place = list(itertools.product(*map(range, grid)))[rank]
    mine = []
    for size, kind, processes, me in zip(sizes, kinds, grid, place):
        block = kind if kind > 0 else math.ceil(size / processes)
        mine.append([i for i in range(size) if i // block % processes == me])
    words = constructor("darray", sizes, kinds, grid, [math.prod(grid), rank, order], large=large)
    return array(old, words, sizes, mine, order)


MAKERS: list[Callable[[Random, Type, int, bool], Type]] = [
    vector, vector, indexed, indexed, struct, subarray, darray,
]


def random_filetype(rng: Random, unit: int) -> Type:
    """Up to three constructors deep, made of basic types of `unit` bytes."""
    while True:
        made = basic(unit)
        for _ in range(rng.choice([0, 1, 1, 2, 2, 3])):
            if made.data and made.extent < 2000:
                made = rng.choice(MAKERS)(rng, made, unit, rng.random() < 0.5)
        if made.data and made.extent < 20000:
            break
    if rng.random() < 0.3:
        return resized(rng, made.words, made.data, made.extent + rng.randint(0, 40) * unit)
    return made


def strided_filetype(rng: Random, unit: int) -> Type:
    """A plain vector."""
    count, length, gap = rng.randint(1, 6), rng.randint(1, 20), rng.randint(0, 30)
    stride = length + gap
    data = [block * stride * unit + byte for block in range(count) for byte in range(length * unit)]
    words = [*basic(unit).words, *constructor("vector", [count, length, stride])]
    return Type(words=words, data=data, extent=data[-1] + 1)
