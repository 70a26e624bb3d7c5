"""What the tests of I/O tracing share: scripts for the player, the ring, and strace's evidence.

They run under ring.sh, on host a of a ring of a, b and c.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple, Sequence

Json = Any
Range = tuple[int, int]  # inclusive

WORK = Path(os.environ["RINGD_TEST_WORK"])
BUILD = Path(os.environ["RINGD_BUILD"])
PLAYER = str(BUILD / "tests/io/io-player")
OPEN_MPI_PLAYER = os.environ.get("OPEN_MPI_PLAYER", f"{PLAYER}-openmpi")
NODES = ["a", "b", "c"]
SETTINGS = [
    # In a sanitized build the tracer comes before ASan's runtime, and MPI itself leaks.
    "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD=1",  # there are more ranks than cores
]
RUN = ["run", *(f"--env={setting}" for setting in SETTINGS)]
TRACE = [*RUN, "--trace-io"]
TIMEOUT_S = int(os.environ.get("RINGD_TEST_TIMEOUT", "120"))


def new_directory() -> Path:
    return Path(tempfile.mkdtemp(dir=WORK))


def ringctl_command(node: str, *arguments: object) -> list[str]:
    return ["ringctl", "--socket", str(WORK / node / "ringd.sock"), *map(str, arguments)]


def ringctl(*arguments: object, node: str = "a", status: int = 0) -> str:
    """What the command printed: its output if it is to succeed, or else its errors."""
    command = ringctl_command(node, *arguments)
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT_S)
    out, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    assert done.returncode == status, f"{command}: status {done.returncode}\n{out}{errors}"
    return errors if status else out


def report(*arguments: object, node: str = "b") -> Json:
    return json.loads(ringctl("io", *arguments, "--json", node=node))


class Play:
    """A script for each rank of one run of the player."""

    def __init__(self, ranks: int, player: str = PLAYER) -> None:
        self.player = player
        self.ranks = ranks
        self.directory = new_directory()
        self.words: list[list[object]] = [[] for _ in range(ranks)]

    def one(self, rank: int, *words: object) -> None:
        self.words[rank] += words

    def all(self, *words: object) -> None:
        for rank in range(self.ranks):
            self.one(rank, *words)

    def open(self, name: str, mode: str = "write", prefix: str = "", **hints: object) -> None:
        for key, value in hints.items():
            self.all("hint", key, value)
        self.all("open", f"{prefix}{self.directory / name}", mode)

    def cyclic_view(self, block: int, offset: int = 0) -> None:
        """Deal blocks to the ranks in turn."""
        for rank in range(self.ranks):
            self.one(rank, "basic", 1, "basic", 1, *constructor("contiguous", [block]))
            self.one(rank, *constructor("resized", [block * self.ranks]))
            self.one(rank, "view", offset + rank * block)

    def command(self) -> list[str]:
        for rank, words in enumerate(self.words):
            text = "".join(f"{word}\n" for word in words)
            (self.directory / f"script.{rank}").write_bytes(os.fsencode(text))
        return [self.player, str(self.directory)]

    def run(self, *options: object) -> Json:
        ringctl(*TRACE, *(options or ("-n", self.ranks)), "--", *self.command())
        return report()

    def run_with(self, **faults: object) -> Json:
        """With those of faults.c, such as node="b", write_ms=100."""
        settings = [f"--env=FAULT_{name.upper()}={value}" for name, value in faults.items()]
        preload = f"--env=LD_PRELOAD={BUILD}/tests/io/libio-faults.so"
        return self.run("-n", self.ranks, preload, *settings)


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def cyclic_write(ranks: int, name: str = "out", prefix: str = "", **hints: object) -> Play:
    """Each rank writes three blocks of 100 bytes. The file is left open."""
    play = Play(ranks)
    play.open(name, "write", prefix, **hints)
    play.cyclic_view(100)
    play.all("call", "write_all", 0, 300, 1)
    return play


def reasons(file: Json) -> list[str]:
    return [call["reason"] for call in file["calls"]]


HALVES = {0: (0, 299), 1: (300, 599)}  # of a cyclic_write() by two ranks on two hosts


def constructor(kind: str, *lists: Sequence[int], large: bool = False) -> list[object]:
    words: list[object] = ["type", kind, int(large)]
    for numbers in [*lists, [], [], [], []][:4]:
        words += [len(numbers), *numbers]
    return words


def under_strace(directory: Path, command: Sequence[str]) -> list[str]:
    calls = ",".join(f"{op},{op}v,p{op}64,p{op}v,p{op}v2" for op in ("read", "write"))
    script = (
        "exec strace -f --seccomp-bpf -qq -z -y -s0 -e signal=none "
        f'-e trace={calls} -o "$0/strace.$PMI_RANK" "$@"'
    )
    return ["sh", "-c", script, str(directory), *command]


class SystemCall(NamedTuple):
    path: str
    mark: int  # the latest
    op: str
    offset: int
    size: int  # that it moved


def system_calls(directory: Path, rank: int) -> list[SystemCall]:
    """All of a rank's reads and writes in the directory, from any thread."""
    pattern = re.compile(r"(p?)(read|write)\w*\(\d+<([^>]*)>, .*, (\d+)\) += (\d+)")
    calls, mark = [], 0
    for at, op, path, offset, size in pattern.findall((directory / f"strace.{rank}").read_text()):
        if at and path == "/dev/null":
            mark = int(offset)
        elif path.startswith(str(directory)):
            calls.append(SystemCall(path, mark, op, int(offset) if at else -1, int(size)))
    return calls


def read_strace(directory: Path, rank: int) -> dict[tuple[str, int, str], list[Range]]:
    """The ranges that a rank touched, by file, latest mark, and "read" or "write"."""
    touched = defaultdict(list)
    for path, mark, op, offset, size in system_calls(directory, rank):
        if size > 0:
            touched[path, mark, op].append((offset, offset + size - 1))
    return touched


def check_observed(file: Json, directory: Path, ranks: Iterable[int]) -> int:
    """Hold a file's `observed` against strace. Returns how many system calls that covers."""
    expected = []
    for index, rank in enumerate(ranks):
        calls = [call for call in system_calls(directory, rank) if call.path == file["path"]]
        if moved := [call for call in calls if call.size > 0]:
            row = {"rank": index, "system_calls": len(calls)}
            row["first"] = min(call.offset for call in moved)
            row["last"] = max(call.offset + call.size - 1 for call in moved)
            row["bytes_written"] = sum(call.size for call in moved if call.op == "write")
            row["bytes_read"] = sum(call.size for call in moved if call.op == "read")
            expected.append(row)
    keys = "rank", "system_calls", "first", "last", "bytes_written", "bytes_read"
    told = [{key: row[key] for key in keys} for row in file["observed"]]
    assert told == expected, f"{file['path']}: the report has\n{told}\nbut strace saw\n{expected}"
    assert all(0 < row["disk_seconds"] <= row["mpi_seconds"] for row in file["observed"])
    return sum(row["system_calls"] for row in expected)


def joined(ranges: Iterable[Range]) -> list[Range]:
    result: list[Range] = []
    for first, last in sorted(ranges):
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return result


def rows_of(call: Json) -> dict[int, Json]:
    """What the report says that each rank touched."""
    return {row["rank"]: row for row in call["domains" if call["two_phase"] else "requests"]}


def ranges_of(call: Json) -> dict[int, Range]:
    return {rank: (row["first"], row["last"]) for rank, row in rows_of(call).items()}
