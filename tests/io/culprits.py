#!/usr/bin/env python3
"""With a delay planted, the report names the culprit and the cause, and its times are within 10%.

Usage: tests/io/ring.sh tests/io/culprits.py

Six ranks on three nodes make ten calls. Either node b's writes or rank 4's arrival is delayed.
"""

from __future__ import annotations

from pathlib import Path

from harness import OPEN_MPI_PLAYER, PLAYER, Json, Play

RANKS, CALLS, DELAY_MS, TOLERANCE = 6, 10, 400, 0.10
SLOW_NODE, LATE_RANK, ITS_NODE = "b", 4, "b"


def interleaved(player: str, late: bool, views: bool = False, **hints: Json) -> Play:
    play = Play(RANKS, player)
    play.open("out", **hints)
    play.cyclic_view(1000)
    for _ in range(CALLS):
        play.one(LATE_RANK, *["sleep", DELAY_MS] * late)
        if views:
            play.cyclic_view(1000)
        play.all("call", "write_all", 0, 4000, 1)
    play.all("close")
    return play


def blocks(function: str) -> Play:
    """Each rank writes its own part, so a slow one comes late to the next call."""
    play = Play(RANKS)
    play.open("out")
    for rank in range(RANKS):
        play.one(rank, "call", function, 4000 * rank, 4000, CALLS, "close")
    return play


def judge(name: str, report: Json, cause: str, kind: str, rank: int | None, node: str) -> bool:
    summary, planted = report["summary"], CALLS * DELAY_MS / 1000
    named = [(each["kind"], each["rank"], each["node"]) for each in summary["culprits"]]
    times = [summary[f"{cause}_seconds"], *(each["seconds"] for each in summary["culprits"])]
    errors = [seconds / planted - 1 for seconds in times]
    right = (summary["cause"], named) == (cause, [(kind, rank, node)])
    passed = right and all(abs(error) <= TOLERANCE for error in errors)
    figures = ", ".join(f"{seconds:.2f} s ({error:+.1%})" for seconds, error in zip(times, errors))
    print(f"{'ok' if passed else 'FAILED':6} {name}: {summary['cause']}, {named}; {figures}")
    return passed


def main() -> None:
    slow: dict[str, object] = {"node": SLOW_NODE, "write_ms": DELAY_MS}
    disk, late = ("disk", "slow"), ("wait", "late", LATE_RANK, ITS_NODE)
    two_each = interleaved(PLAYER, False, cb_config_list="*:2")
    cases: list[tuple[str, Play, dict[str, object], tuple[str, str, int | None, str]]] = [
        ("slow node, one aggregator", interleaved(PLAYER, False), slow, (*disk, 1, SLOW_NODE)),
        ("slow node, two aggregators", two_each, slow, (*disk, None, SLOW_NODE)),
        ("slow node, no two-phase I/O", blocks("write_at_all"), slow, (*disk, None, SLOW_NODE)),
        ("slow node, independent calls", blocks("write_at"), slow, (*disk, None, SLOW_NODE)),
        ("late rank", interleaved(PLAYER, True), {}, late),
        ("late rank, a view for each call", interleaved(PLAYER, True, views=True), {}, late),
        ("late rank, c's clock ahead", interleaved(PLAYER, True), dict(node="c", clock_s=9), late),
        ("late rank, a's clock ahead", interleaved(PLAYER, True), dict(node="a", clock_s=9), late),
    ]
    if Path(OPEN_MPI_PLAYER).exists():
        cases.append(("late rank, Open MPI", interleaved(OPEN_MPI_PLAYER, True), {}, late))
    print(f"{CALLS} delays of {DELAY_MS} ms; then the time of the cause, and of the culprit")
    verdicts = [judge(name, play.run_with(**faults), *truth) for name, play, faults, truth in cases]
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
