"""The benchmark's rows and targets, and its results as JSON and as a table."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Samples = dict[str, dict[str, list[float]]]  # by row, then by system
Json = dict[str, Any]


@dataclass(frozen=True)
class Target:
    """A bound on ringd's median: over another system's, over its own in another row, or as it is."""

    relation: str
    bound: float
    system: str | None = None
    row: str | None = None


def at_least(bound: float, system: str, row: str | None = None) -> Target:
    return Target(">=", bound, system, row)


def at_most(bound: float, system: str | None = None, row: str | None = None) -> Target:
    return Target("<=", bound, system, row)


NAMES = {
    "corosync": "Corosync",
    "corosync-9000": "Corosync at MTU 9000,",
    "corosync-tuned": "Corosync with a 1 s token,",
    "etcd": "etcd",
    "jetstream": "NATS JetStream",
    "limit": "The limit,",
    "nats": "NATS",
    "serf": "Serf",
    "serf-local": "Serf's local profile,",
    "tcp": "One TCP stream,",
}

ROWS: dict[str, tuple[str, list[Target]]] = {
    "small": ("64 B, all send, messages/s", [at_least(50, "corosync"), at_least(5, "nats")]),
    "medium": ("1 KiB, all send, messages/s", [at_least(20, "corosync")]),
    "large": ("64 KiB, one sends, messages/s",
              [at_least(6, "corosync"), at_least(2, "corosync-9000"), at_least(0.7, "limit")]),
    "pipes-small": ("64 B, all send, by ringctl on a new ring, messages/s",
                    [at_least(20, "corosync", "small")]),
    "pipes-medium": ("1 KiB, all send, by ringctl on a new ring, messages/s",
                     [at_least(8, "corosync", "medium")]),
    "latency": ("Send to own delivery, back to back, µs", [at_most(0.3, "corosync")]),
    "paced": ("Send to own delivery, one every 10 ms, µs", [at_most(1, "corosync")]),
    "join": ("Start of a new node until all see it, ms", [at_most(1, "serf")]),
    "kill": ("SIGKILL to exclusion, ms", [at_most(0.1, "corosync-tuned")]),
    "cut": ("Silent cut to exclusion, ms", [at_most(2000)]),
    "idle-cpu": ("Idle CPU of a node, % of a core", [at_most(0.3, "serf")]),
    "idle-rss": ("Idle memory of a node, RSS, MiB", [at_most(0.75, "corosync")]),
    "put": ("One put from the command line, ms", [at_most(1 / 3, "etcd")]),
    "lock": ("A lock round `true` from the command line, ms", [at_most(1 / 3, "etcd")]),
    "writes": ("32 clients, writes confirmed on disk/s", [at_least(1, "etcd")]),
    "idle-pss": ("Idle memory of a node, PSS, MiB", [at_most(25)]),
    "descriptors": ("Descriptors of an idle node", []),
    "small-cpu": ("64 B, daemons' CPU for each delivery, ns", []),
    "small-share": ("64 B, worst sender's distance from a fair share, %", [at_most(20)]),
    "medium-share": ("1 KiB, worst sender's distance from a fair share, %", [at_most(20)]),
    "huge": ("16 MiB, send to own delivery, ms", []),
    "beside-huge": ("64 B beside those, worst send to own delivery, ms", [at_most(1, row="huge")]),
    "pause-join": ("Longest pause at a join, ms", [at_most(100)]),
    "pause-leave": ("Longest pause at a leave, ms", [at_most(100)]),
    "pause-crash": ("Longest pause at a crash, ms", []),
    "b-round-trip": ("Type B, 64 B round trip, µs", []),
    "b-small": ("Type B, 64 B, messages/s", []),
    "b-large": ("Type B, 64 KiB, messages/s", []),
    "memory": ("RSS after one run of 1 KiB messages, MiB", []),
    "memory-long": ("RSS after ten times as long, MiB", [at_most(1.1, row="memory")]),
    "delayed-1g": ("64 KiB over 1 ms links of 1 Gbit/s, MB/s", [at_least(0.9, "tcp")]),
    "delayed": ("64 KiB over 1 ms links of unbounded rate, MB/s", [at_least(0.6, "tcp")]),
}
# At size, a cost may be twice its value on three nodes. These rows are not costs.
AT_SIZE: dict[str, list[Target]] = {"small": [], "small-share": [at_most(20)]}
for nodes in (8, 32):
    for base in ("small", "small-share", "small-cpu", "idle-cpu", "idle-rss", "descriptors"):
        ROWS[f"{base}-{nodes}"] = (f"{nodes} nodes: {ROWS[base][0]}",
                                   AT_SIZE.get(base, [at_most(2, row=base)]))


def judge(samples: Samples, row: str, target: Target) -> Json | None:
    """None if a figure that the target needs was not measured."""
    if "ringd" not in samples[row]:
        return None
    value = median(samples[row]["ringd"])
    if target.system or target.row:
        other = samples.get(target.row or row, {}).get(target.system or "ringd")
        if not other:
            return None
        value /= median(other)
    met = value >= target.bound if target.relation == ">=" else value <= target.bound
    return {"system": target.system, "row": target.row, "value": value,
            "relation": target.relation, "bound": target.bound, "met": met}


def describe_machine() -> Json:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"cpu": model[1] if model else platform.machine(), "kernel": platform.release(),
            "cores": len(os.sched_getaffinity(0)), "load_before": round(os.getloadavg()[0], 2)}


def summarise(samples: Samples) -> list[Json]:
    return [{"row": row, "title": title,
             "systems": {system: {"median": median(values), "min": min(values),
                                  "max": max(values), "samples": values}
                         for system, values in samples[row].items()},
             "targets": [verdict for target in targets if (verdict := judge(samples, row, target))]}
            for row, (title, targets) in ROWS.items() if row in samples]


def number(value: float) -> str:
    """To three figures, which is more than two runs agree on."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def figures_text(figures: Json) -> str:
    spread = f" ({number(figures['min'])} to {number(figures['max'])})"
    return number(figures["median"]) + (spread if len(figures["samples"]) > 1 else "")


def target_text(verdict: Json) -> str:
    return (f"at {'least' if verdict['relation'] == '>=' else 'most'} {number(verdict['bound'])}"
            + ("" if verdict["met"] else ": **missed**"))


def comparisons(row: Json, rows: dict[str, Json]) -> list[list[str]]:
    """Peer, ratio and target: for each of the row's targets, and then for each other system."""
    cells = []
    for verdict in row["targets"]:
        system, other = verdict["system"], verdict["row"]
        if system:
            peer = f"{NAMES[system]} {figures_text(rows[other or row['row']]['systems'][system])}"
        else:
            peer = f"ringd's {number(rows[other]['systems']['ringd']['median'])} above" if other else ""
        cells.append([peer, number(verdict["value"]) if peer else "", target_text(verdict)])
    own = row["systems"].get("ringd")
    judged = ["ringd", *(verdict["system"] for verdict in row["targets"])]
    return cells + [[f"{NAMES[system]} {figures_text(figures)}",
                     number(own["median"] / figures["median"]) if own and figures["median"] else "",
                     ""] for system, figures in sorted(row["systems"].items()) if system not in judged]


def table(rows: list[Json]) -> str:
    """Markdown, as docs/performance.md has it: medians, with their ranges in brackets."""
    by_name = {row["row"]: row for row in rows}
    lines = [["Work", "ringd", "Peer", "Ratio", "Target"]]
    for row in rows:
        own = row["systems"].get("ringd")
        start = [row["title"], figures_text(own) if own else ""]
        for cells in comparisons(row, by_name) or [["", "", ""]]:
            lines.append(start + cells)
            start = ["", ""]
    text = ["|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines]
    return "\n".join([text[0], "|---" * len(lines[0]) + "|", *text[1:]])
