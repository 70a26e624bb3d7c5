"""Measure ringd beside its peers and bare MPI. bench/run starts this among its hosts.

Each round runs every system in turn, on fresh clusters, and starts with a different one. The exit
status is 1 if a system failed or delivered wrongly; a missed target is only reported.
"""

import argparse
import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path

import report
from clusters import SYSTEMS
from hosts import Failure, Hosts
from workloads import DELAY_US, WORKLOADS, Figures, Workload

BASELINES = ["limit", "tcp"]


def names_from(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(known)}")
        return text.split(",")

    return parse


def positive(text: str) -> float:
    if not 0.01 <= float(text) <= 3600:
        raise argparse.ArgumentTypeError("use a value from 0.01 to 3600")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    work = [workload.name for workload in WORKLOADS]
    systems = [*SYSTEMS, *BASELINES]
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measure ringd beside Corosync, NATS, Serf, etcd and bare MPI, as root.",
        epilog="RINGD_CONFIG names a config file for ringd; RINGD_BUILD, a build to use as it is.")
    parser.add_argument("--short", action="store_true",
                        help="only what the targets against peers need, in under three minutes")
    parser.add_argument("--work", type=names_from(work), help="some of: " + ", ".join(work))
    parser.add_argument("--systems", type=names_from(systems), default=systems,
                        help="some of: " + ", ".join(systems))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N",
                        help="default 3, or 2 with --short")
    parser.add_argument("--seconds", type=positive, help="of a run: default 2, or 1 with --short")
    parser.add_argument("--json", metavar="FILE", help="default: bench.json in the build directory")
    parser.add_argument("--count-hosts", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.rounds = arguments.rounds or (2 if arguments.short else 3)
    arguments.seconds = arguments.seconds or (1 if arguments.short else 2)
    arguments.work = [workload for workload in WORKLOADS if (
        workload.name in arguments.work if arguments.work
        else workload.short or not arguments.short)]
    return arguments


def sessions(system: str, workloads: list[Workload], short: bool) -> list[list[Workload]]:
    """The system's workloads, grouped by the cluster that they can share."""
    groups: dict[object, list[Workload]] = defaultdict(list)
    for workload in workloads:
        if system in (workload.systems.split("+")[0] if short else workload.systems).split():
            groups[workload.name if workload.alone else workload.nodes].append(workload)
    return list(groups.values())


def run_session(hosts: Hosts, system: str, workloads: list[Workload], ms: int) -> Iterator[Figures]:
    first = workloads[0]
    with closing(SYSTEMS[system](hosts, first.nodes + first.spare)) as cluster, (
            nullcontext() if first.megabits is None
            else hosts.delayed(first.nodes, DELAY_US, first.megabits)):
        try:
            cluster.form(first.nodes)
            for workload in workloads:
                yield workload.run(cluster, ms)
        except Failure as failure:
            logs = "".join(daemon.last_words() for daemon in list(cluster.daemons.values())[:4])
            raise Failure(f"{failure}\n  the daemons' last words:\n{logs}") from None


def run_baseline(hosts: Hosts, system: str, workloads: list[Workload], ms: int) -> Iterator[Figures]:
    for workload in workloads:
        if system in workload.baselines:
            hosts.reset(3, 1500)
            yield workload.baselines[system](hosts, ms)


def measure(hosts: Hosts, arguments: argparse.Namespace) -> tuple[report.Samples, list[str]]:
    samples: report.Samples = {}
    failures = []
    ms = round(arguments.seconds * 1000)
    systems = arguments.systems
    for turn in range(arguments.rounds):
        for system in systems[turn % len(systems):] + systems[:turn % len(systems)]:
            runs = [run_session(hosts, system, session, ms)
                    for session in sessions(system, arguments.work, arguments.short)]
            for run in [*runs, run_baseline(hosts, system, arguments.work, ms)]:
                try:
                    for figures in run:
                        for row, value in figures.items():
                            samples.setdefault(row, {}).setdefault(system, []).append(value)
                        print(f"round {turn + 1}, {system}:", ", ".join(
                            f"{row} {report.number(value)}" for row, value in figures.items()),
                            file=sys.stderr)
                except Failure as failure:
                    failures.append(f"round {turn + 1}, {system} FAILED: {failure}")
                    print(failures[-1], file=sys.stderr)
    return samples, failures


def main() -> int:
    arguments = parse_arguments()
    if arguments.count_hosts:
        print(max(workload.nodes + workload.spare for workload in arguments.work))
        return 0
    hosts = Hosts(Path(os.environ["BENCH_WORK"]), Path(os.environ["RINGD_BUILD"]))
    machine = report.describe_machine()
    samples, failures = measure(hosts, arguments)
    rows = report.summarise(samples)

    print(report.table(rows))
    print("\n{cpu}, {cores} cores, Linux {kernel}, load {load_before} before.".format(**machine),
          f"Rounds: {arguments.rounds}, with runs of {arguments.seconds:g} s.")
    path = Path(arguments.json or hosts.build / "bench.json")
    path.write_text(json.dumps({
        "version": 2, "machine": machine, "rounds": arguments.rounds, "seconds": arguments.seconds,
        "rows": rows, "failures": failures}, indent=1) + "\n", encoding="utf-8")
    print(f"As JSON: {path}")
    for failure in failures:
        print(failure.splitlines()[0])
    return 1 if failures or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
