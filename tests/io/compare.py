#!/usr/bin/env python3
"""Random uses of MPI-IO under `ringctl run --trace-io`, compared with what strace saw.

Usage: tests/io/ring.sh tests/io/compare.py [--seed N] [--cases N] [--open-mpi]

A case is one file, on a random choice and order of a run's ranks, with random hints and views and
up to three collective calls, with independent ones between. What the report says was observed must
be what strace saw: over the file, and in each call. Under MPICH, so must the model's ranges.

Under Open MPI, runs take turns between OMPIO, with one or another of its algorithms, and ROMIO.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from datatypes import Type, basic, random_filetype, strided_filetype
from harness import NODES, Json, Play, Range, joined, ranges_of, read_strace, report, ringctl
from harness import OPEN_MPI_PLAYER, PLAYER, TRACE, check_observed, rows_of, under_strace

CASES_PER_RUN = 5
FORMS = ["{}_all", "{}_at_all", "{}_ordered", "{}_all_begin", "{}_at_all_begin"]
FORMS += ["{}_ordered_begin", "i{}_all", "i{}_at_all"]
OPEN_MPI_SETTINGS = [  # for MCA; "^ompio" is ROMIO, whose name has its version
    ["io=ompio"],
    ["io=^ompio"],
    ["io=ompio", "fcoll=vulcan", "fcoll_vulcan_async_io=1", "io_ompio_num_aggregators=2"],
    ["io=^ompio"],
    ["io=ompio", "fcoll=individual"],
]


@dataclass
class Call:
    function: str
    op: str
    mark: int
    data: list[list[int]]  # the file bytes that each rank asks for


@dataclass
class View:
    filetype: Type
    displacement: int = 0
    position: int = 0  # of the individual pointer, in bytes

    def bytes(self, first: int, count: int) -> list[int]:
        data, extent = self.filetype.data, self.filetype.extent
        places = (divmod(index, len(data)) for index in range(first, first + count))
        return [self.displacement + tile * extent + data[byte] for tile, byte in places]


@dataclass
class Case:
    play: Play
    rng: Random
    number: int
    nodes: list[str]  # of each rank of the run
    # Open MPI 4.1's ROMIO crashes on odd datatypes and nonblocking collectives, traced or not.
    frail: bool
    members: list[int] = field(default_factory=list)  # those ranks, in the file's order
    views: list[View] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unit: int = 1
    shared: int = 0  # the shared pointer, in bytes
    same_views: bool = True
    in_rounds: bool = False

    @property
    def path(self) -> str:
        return str(self.play.directory / f"case{self.number}")

    def all(self, *words: object) -> None:
        for rank in self.members:
            self.play.one(rank, *words)

    def hints(self, at_open: bool) -> None:
        rng = self.rng
        x, y = rng.choice(self.nodes), self.nodes[rng.choice(self.members)]
        lists = ["*:*", "*:*", "*:2", "*:3", f"{y}:2,*:1", f"{x},{y}:*", f"{y}:1,{x}:0,*:2"]
        modes = ["enable", "enable", "ENABLE", "automatic", "disable"]
        choices: list[tuple[str, float, object]] = [
            ("cb_config_list", 0.8, rng.choice(lists)),
            ("cb_nodes", 0.4, rng.randint(1, len(self.members) + 1)),
            ("striping_unit", 0.4, rng.choice([7, 64, 100, 256, 1024, 4096])),
            ("romio_min_fdomain_size", 0.2, rng.randint(1, 3000)),
            ("romio_cb_write", 0.3, rng.choice(modes)),
            ("romio_cb_read", 0.3, rng.choice(modes)),
            ("romio_no_indep_rw", 0.05, "true"),
            ("cb_buffer_size", 0.15 if at_open else 0, rng.choice([512, 1000, 4096])),
        ]
        for key, chance, value in choices:
            if rng.random() < chance * (1 if at_open else 0.4):
                self.all("hint", key, value)
                self.in_rounds |= key == "cb_buffer_size"

    def set_views(self) -> None:
        rng = self.rng
        self.unit, self.shared = rng.choice([1, 1, 4, 8]), 0
        self.same_views = rng.random() < 0.3
        base, spacing = rng.choice([0, rng.randint(0, 5000)]), rng.choice([0, 10, 100, 30000])
        self.hints(at_open=False)
        for index, rank in enumerate(self.members):
            if index == 0 or not self.same_views:
                filetype = (strided_filetype if self.frail else random_filetype)(rng, self.unit)
                displacement = base + index * spacing + rng.choice([0, rng.randint(0, 200)])
            self.views[index] = View(filetype, displacement)
            self.play.one(rank, "basic", self.unit, *filetype.words, "view", displacement)

    def add_call(self) -> None:
        rng, unit = self.rng, self.unit
        op = rng.choice(["write", "read"])
        forms = [form for form in FORMS if not (self.frail and form.startswith("i"))]
        form = rng.choice([form for form in forms if self.same_views or "ordered" not in form])
        name = form.format(op) + rng.choice(["", "_c" * (self.play.player == PLAYER)])
        call = Call(f"MPI_File_{name}", op, self.number * 10 + len(self.calls) + 1, [])
        if "ordered" in form and rng.random() < 0.4:
            self.play.one(rng.choice(self.members), "call", "read_shared", 0, 5 * unit, 1)
            self.all("barrier")
            self.shared += 5 * unit
        empty, in_turn, turn = rng.choice([0, 0, 0.3, 0.6]), rng.random() < 0.2, 0
        for rank, view in zip(self.members, self.views):
            size = 0 if rng.random() < empty else rng.randint(1, 400 // unit) * unit
            first = turn if in_turn else rng.choice([0, rng.randint(0, 600 // unit) * unit])
            turn += size
            if "ordered" in form:
                first, self.shared = self.shared, self.shared + size
            elif "_at_" not in form:
                step = rng.choice(["stay", "stay", "seek", "read"])
                if step == "seek":
                    self.play.one(rank, "seek", first // unit)
                    view.position = first
                elif step == "read":
                    self.play.one(rank, "call", "read", 0, 3 * unit, 1)
                    view.position += 3 * unit
                first, view.position = view.position, view.position + size
            self.play.one(rank, "mark", call.mark, "call", name, first // unit, size, 1)
            self.play.one(rank, "wait", "mark", 0)
            call.data.append(view.bytes(first, size))
        self.all("barrier")
        self.calls.append(call)

    def add_independent_calls(self) -> None:
        """With explicit offsets, which move no pointer."""
        rng, unit = self.rng, self.unit
        for rank in rng.sample(self.members, rng.randint(0, len(self.members))):
            name = rng.choice(["write_at", "read_at", "iwrite_at", "iread_at"])
            size = rng.randint(1, 400 // unit) * unit
            self.play.one(rank, "call", name, rng.randint(0, 600), size, rng.randint(1, 3), "wait")
        self.all(*["sync"] * (rng.random() < 0.1), "barrier")

    def compose(self) -> None:
        rng, ranks = self.rng, self.play.ranks
        self.members = rng.sample(range(ranks), rng.choice([ranks, ranks, rng.randint(1, ranks)]))
        self.views = [View(basic(1)) for _ in self.members]
        for rank in range(ranks):
            self.play.one(rank, "split", self.members.index(rank) if rank in self.members else -1)
        self.hints(at_open=True)
        self.all("open", self.path, "write")
        for index in range(rng.randint(1, 3)):
            if rng.random() < (0.3 if index else 0.85):
                self.set_views()
            elif rng.random() < 0.3:
                self.all("hint", "striping_unit", rng.choice([0, 128]), "set_info")
            self.add_call()
            self.add_independent_calls()
        self.all("close")
        with open(self.path, "wb") as file:  # so that no read falls short
            file.truncate(1 << 30)

    def check_call(self, call: Call, reported: Json, seen: dict[int, list[Range]]) -> None:
        assert (reported["function"], reported["op"]) == (call.function, call.op), "wrong function"
        spans = {rank: (ranges[0][0], ranges[-1][1]) for rank, ranges in seen.items()}
        if "observed" in reported:
            observed = {row["rank"]: (row["first"], row["last"]) for row in reported["observed"]}
            assert observed == spans, f"strace saw {seen}"
        else:
            assert "_i" in call.function or "_begin" in call.function, "nothing was observed"
        if self.play.player != PLAYER:
            assert reported["bytes"] == sum(map(len, call.data)), "wrong sum"
            return
        assert not reported["disagrees"], "the model is said to be wrong"
        assert ranges_of(reported) == spans, f"strace saw {seen}"
        asked = {rank: (d[0], d[-1], len(d)) for rank, d in enumerate(call.data) if d}
        told = {r["rank"]: (r["first"], r["last"], r["bytes"]) for r in reported["requests"]}
        assert told == asked, f"the requests were {asked}"
        if not reported["two_phase"]:
            return
        every_byte = [byte for data in call.data for byte in data]
        assert sum(row["bytes"] for row in reported["domains"]) == len(every_byte), "wrong sum"
        for rank, row in rows_of(reported).items():
            # An aggregator skips a round of its buffer that has no data.
            assert self.in_rounds or len(seen[rank]) == 1, f"strace saw gaps: {seen}"
            inside = sum(first <= byte <= last for byte in every_byte for first, last in seen[rank])
            assert row["bytes"] == inside, f"rank {rank} touched {inside} bytes of data"

    def check(self, file: Json, traces: list[Json], tally: Counter[str]) -> None:
        open_mpi = "Open MPI with ROMIO" if self.frail else "Open MPI"
        # Only the first file's rank 0 is sure to have shown which of Open MPI's two it is.
        if self.number % CASES_PER_RUN == 0:
            assert file["library"] == ("MPICH" if self.play.player == PLAYER else open_mpi), file
        assert len(file["calls"]) == len(self.calls), f"case {self.number}: calls are missing"
        tally["system calls"] += check_observed(file, self.play.directory, self.members)
        for aggregator in file["aggregators"]:
            assert aggregator["node"] == self.nodes[self.members[aggregator["rank"]]], aggregator
        for call, reported in zip(self.calls, file["calls"]):
            touched = (traces[rank].get((self.path, call.mark, call.op)) for rank in self.members)
            seen = {index: joined(ranges) for index, ranges in enumerate(touched) if ranges}
            try:
                self.check_call(call, reported, seen)
            except AssertionError as error:
                raise SystemExit(f"case {self.number}: {error}\n{file['hints']}\n{reported}")
            tally.update([reported["reason"], call.function])
            tally["with an empty request"] += not all(call.data)


def run_cases(seed: int, numbers: range, open_mpi: bool, tally: Counter[str]) -> None:
    rng = Random(f"{seed} {numbers[0]}")
    hosts = rng.sample(NODES, rng.randint(1, len(NODES)))
    nodes = [rng.choice(hosts) for _ in range(rng.randint(2, 6))]
    play = Play(len(nodes), OPEN_MPI_PLAYER if open_mpi else PLAYER)
    settings = OPEN_MPI_SETTINGS[numbers[0] // CASES_PER_RUN % len(OPEN_MPI_SETTINGS)] * open_mpi
    frail = "io=^ompio" in settings
    cases = [Case(play, Random(f"{seed} case {each}"), each, nodes, frail) for each in numbers]
    for case in cases:
        case.compose()
    hostfile = play.directory / "hosts"
    hostfile.write_text("\n".join(nodes))
    command = under_strace(play.directory, play.command())
    variables = [f"--env=OMPI_MCA_{setting}" for setting in settings]
    ringctl(*TRACE, *variables, "--hostfile", hostfile, "--", *command)
    files = {file["path"]: file for file in report()["files"]}
    traces = [read_strace(play.directory, rank) for rank in range(play.ranks)]
    for case in cases:
        case.check(files[case.path], traces, tally)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first case; a multiple of 5")
    parser.add_argument("--open-mpi", action="store_true")
    options = parser.parse_args()
    if options.open_mpi and not Path(OPEN_MPI_PLAYER).exists():
        print("skipped: there was no Open MPI to build with", file=sys.stderr)
        sys.exit(77)
    tally: Counter[str] = Counter()
    end = options.first + options.cases
    for first in range(options.first, end, CASES_PER_RUN):
        numbers = range(first, min(first + CASES_PER_RUN, end))
        run_cases(options.seed, numbers, options.open_mpi, tally)
    functions = {name: count for name, count in tally.items() if name.startswith("MPI_")}
    print(f"seed {options.seed}: {options.cases} cases agree with strace:", end=" ")
    print(f"{sum(functions.values())} calls of {len(functions)} functions;", end=" ")
    print(", ".join(f"{n} {name}" for name, n in sorted(tally.items()) if name not in functions))


if __name__ == "__main__":
    main()
