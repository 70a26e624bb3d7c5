#!/usr/bin/env python3
"""`io tune` at least halves the time of a program whose default hints are poor, and claims nothing
for two whose are good.

Usage: tests/io/ring.sh tests/io/tuning.py

The gain is judged apart from the tuner: by the wall clock, on whole jobs that are not traced.
"""

from __future__ import annotations

import json
import statistics
import time

from harness import RUN, Json, Play, constructor, new_directory, ringctl

RANKS, PAIRS = 2, 5
KIB, MIB = 1 << 10, 1 << 20


def one_field_of_each_record(calls: int) -> Play:
    """Each rank updates 4 KiB of every 256 KiB record, so ROMIO reads and writes back the rest."""
    play = Play(RANKS)
    play.open("out")
    for rank in range(RANKS):
        play.one(rank, "basic", 1, "basic", 1, *constructor("contiguous", [4 * KIB]))
        play.one(rank, *constructor("resized", [256 * KIB]), "view", rank * 128 * KIB)
    play.all("call", "write_at_all", 0, MIB, calls, "close")
    return play


def large_blocks() -> Play:
    """Independent, since on crowded cores a hint that spares ranks from meeting really helps."""
    play = Play(RANKS)
    play.open("out")
    for rank in range(RANKS):
        play.one(rank, "call", "write_at", rank * 4 * MIB, 4 * MIB, 50, "close")
    return play


def tune(play: Play, *options: object) -> Json:
    out = new_directory() / "hints"
    arguments = ["--json", "--out", out, "-n", RANKS, *RUN[1:], *options, "--", *play.command()]
    result = json.loads(ringctl("io", "tune", *arguments))
    assert result["runs"] <= result["runs_max"], result
    assert out.exists() == (result["best"] is not None), result
    return result


def whole_job_seconds(play: Play, *options: object) -> float:
    start = time.monotonic()
    ringctl(*RUN, "-n", RANKS, *options, "--", *play.command())
    return time.monotonic() - start


def main() -> None:
    poor = one_field_of_each_record(20)
    result = tune(poor)
    assert result["best"], result
    print(f"poor: {result['runs']} runs found {result['best']}, {result['speedup']:.1f} times")
    hinted = f"--env=ROMIO_HINTS={result['out']}"
    pairs = [(whole_job_seconds(poor), whole_job_seconds(poor, hinted)) for _ in range(PAIRS)]
    before, after = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    print(f"fresh whole jobs: {before:.2f} s against {after:.2f} s, {before / after:.1f} times")
    assert before >= 2 * after

    good = {"the same with those hints": tune(poor, hinted), "large blocks": tune(large_blocks())}
    for name, result in good.items():
        print(f"{name}: {result['runs']} runs found {result['best']}")
        assert result["tried"] and result["best"] is None, result


if __name__ == "__main__":
    main()
