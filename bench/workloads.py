"""What is done to a cluster, and the figures that come of it.

A workload returns its figures by row. The rows' titles, units and targets are in report.py.
"""

import json
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mean

import pipes
import values
from clusters import Client, Cluster, Report
from hosts import Failure, Hosts

Figures = dict[str, float]

KIB = 1024
LARGE = 64 * KIB
HUGE = 16 * KIB * KIB
FRAMES = (65000, 128 * KIB)  # the limit is that of the faster; the second is ringd's size
RETAINED = 64 * KIB * KIB  # ringd's default
DELAY_US = 1000


def check_agreement(reports: list[Report], ordered: bool = True) -> None:
    """Every node has delivered all that was sent, and if that is promised, in the same order."""
    sent = sum(report["sent"] for report in reports)
    if any(report["received"] != sent for report in reports):
        raise Failure(f"{sent} messages were sent, but the nodes report {reports}")
    if ordered and len({report["order"] for report in reports}) != 1:
        raise Failure("the nodes delivered in different orders")


def broadcast(cluster: Cluster, ms: int, size: int, senders: range, window: int | None = None,
              interval_ms: int = 0) -> list[Report]:
    cluster.await_full_speed()
    window = cluster.window(size) if window is None else window
    reports = cluster.exchange([
        Client(host, size, len(senders), ms if host in senders else 0, window, interval_ms)
        for host in cluster.daemons])
    check_agreement(reports, cluster.ordered)
    return reports


def rate(reports: list[Report]) -> float:
    """Messages a second at the slowest node."""
    return float(min(report["received"] / report["elapsed_us"] * 1e6 for report in reports))


def cpu_s(cluster: Cluster) -> float:
    return sum(daemon.usage().cpu_s for daemon in cluster.daemons.values())


def suffix(cluster: Cluster) -> str:
    return "" if len(cluster.daemons) == 3 else f"-{len(cluster.daemons)}"


def idle(cluster: Cluster, ms: int) -> Figures:
    cluster.await_full_speed()
    time.sleep(1)
    before, start = cpu_s(cluster), time.monotonic()
    time.sleep(2 * ms / 1000)
    share = (cpu_s(cluster) - before) / (time.monotonic() - start) / len(cluster.daemons)
    usages = [daemon.usage() for daemon in cluster.daemons.values()]
    figures = {"idle-cpu": 100 * share,
               "idle-rss": mean(usage.rss_mib for usage in usages),
               "idle-pss": mean(usage.pss_mib for usage in usages),
               "descriptors": max(usage.descriptors for usage in usages)}
    return {row + suffix(cluster): value for row, value in figures.items()}


def all_send(row: str, size: int, cluster: Cluster, ms: int) -> Figures:
    cluster.await_full_speed()
    before = cpu_s(cluster)
    reports = broadcast(cluster, ms, size, range(len(cluster.daemons)))
    used_s = cpu_s(cluster) - before
    shares = reports[0]["shares"]
    figures = {row: rate(reports),
               f"{row}-cpu": used_s * 1e9 / sum(report["received"] for report in reports),
               f"{row}-share": 100 * max(abs(share / mean(shares) - 1) for share in shares)}
    return {name + suffix(cluster): value for name, value in figures.items()}


def large(cluster: Cluster, ms: int) -> Figures:
    """Each node takes its turn as the sender, since its place in the ring may matter."""
    hosts = range(len(cluster.daemons))
    return {"large": mean(rate(broadcast(cluster, ms // 2, LARGE, hosts[host:host + 1]))
                          for host in hosts)}


def latency(row: str, interval_ms: int, cluster: Cluster, ms: int) -> Figures:
    """The mean of the nodes' medians, each node sending alone in its turn."""
    hosts = range(len(cluster.daemons))
    return {row: mean(
        broadcast(cluster, ms // 2, 64, hosts[host:host + 1], 1, interval_ms)[host]["median_us"]
        for host in hosts)}


def beside_huge(cluster: Cluster, ms: int) -> Figures:
    """One node sends 16 MiB messages on one channel, and a small one each 1 ms on another."""
    reports = cluster.exchange([
        Client(host, size, 1, ms if host == 1 else 0, 1, 1, channel=channel)
        for size, channel in ((64, "small"), (HUGE, "huge")) for host in range(3)])
    small, huge = reports[:3], reports[3:]
    check_agreement(small)
    check_agreement(huge)
    return {"huge": huge[1]["median_us"] / 1000, "beside-huge": small[1]["worst_us"] / 1000}


def type_b(cluster: Cluster, ms: int) -> Figures:
    def stream(size: int) -> float:
        sender, target = cluster.exchange([Client(0, size, 0, ms, to=1), Client(1, size, 1)])
        check_agreement([{**target, "sent": sender["sent"]}])
        return rate([target])

    sender, _ = cluster.exchange([Client(0, 64, 1, ms, window=1, to=1), Client(1, 64, 1, echo=1)])
    return {"b-round-trip": sender["median_us"], "b-small": stream(64), "b-large": stream(LARGE)}


def fill_spools(cluster: Cluster, size: int) -> None:
    """Send until the messages kept for replay have reached their bound."""
    carried = 0
    while carried < RETAINED:
        carried += broadcast(cluster, 300, size, range(3))[0]["received"] * size


def memory(cluster: Cluster, ms: int) -> Figures:
    def rss_after(duration_ms: int) -> float:
        broadcast(cluster, duration_ms, KIB, range(3))
        return max(daemon.usage().rss_mib for daemon in cluster.daemons.values())

    fill_spools(cluster, KIB)
    return {"memory": rss_after(ms), "memory-long": rss_after(10 * ms)}


def pauses(cluster: Cluster, ms: int) -> Figures:
    """Three nodes each send every millisecond while a fourth comes and goes."""
    def longest_gap_ms(event: Callable[[], object], members: int) -> float:
        def meanwhile() -> None:
            end = time.monotonic() + duration_ms / 1000
            time.sleep(0.3)
            event()
            if cluster.await_members(range(3), members) > end:
                raise Failure("the view changed only after the traffic had ended")

        duration_ms = max(ms, 2000)
        reports = cluster.exchange([Client(host, 64, 3, duration_ms, 1, 1) for host in range(3)],
                                   meanwhile)
        check_agreement(reports)
        return float(max(report["longest_gap_us"] for report in reports) / 1000)

    cluster.watch(range(3))
    figures = {"pause-join": longest_gap_ms(partial(cluster.prepare(3).tell, "go"), 4),
               "pause-leave": longest_gap_ms(cluster.daemons[3].terminate, 3)}
    cluster.daemons[3].kill()
    cluster.prepare(3).tell("go")
    cluster.await_members(range(3), 4)
    return {**figures, "pause-crash": longest_gap_ms(cluster.daemons[3].kill, 3)}


def time_change(cluster: Cluster, observers: range, event: Callable[[], object],
                members: int) -> float:
    """Milliseconds from the event, at a random phase of the timers, until all have seen it."""
    time.sleep(0.5 + random.random())
    start = time.monotonic()
    event()
    elapsed = cluster.await_members(observers, members) - start
    if elapsed <= 0:
        raise Failure("the membership changed before the event that was to change it")
    return elapsed * 1000


def join(cluster: Cluster, _ms: int) -> Figures:
    cluster.watch(range(3))
    return {"join": time_change(cluster, range(3), partial(cluster.prepare(3).tell, "go"), 4)}


def kill(cluster: Cluster, _ms: int) -> Figures:
    cluster.watch(range(2))
    return {"kill": time_change(cluster, range(2), cluster.daemons[2].kill, 2)}


def cut(cluster: Cluster, _ms: int) -> Figures:
    cluster.watch(range(2))
    event = partial(cluster.hosts.shell, f"netns_cut {cluster.hosts.name(2)}")
    return {"cut": time_change(cluster, range(2), event, 2)}


def delayed(row: str, cluster: Cluster, ms: int) -> Figures:
    fill_spools(cluster, LARGE)
    return {row: rate(broadcast(cluster, ms, LARGE, range(1, 2))) * LARGE / 1e6}


def delayed_tcp(row: str, megabits: int, hosts: Hosts, ms: int) -> Figures:
    stream = [sys.executable, str(Path(__file__).with_name("tcp_stream.py"))]
    with hosts.delayed(3, DELAY_US, megabits):
        receiver = hosts.start(2, *stream, "receive", hosts.address(2))
        receiver.expect("^ready$")
        hosts.start(1, *stream, "send", hosts.address(2), str(ms / 1000))
        return {row: float(receiver.expect(r"^[0-9.]+$")[1]) / 1e6}


def lap_us(hosts: Hosts, ms: int, size: int, window: int) -> float:
    """The time from one frame's return to the next one's, round three bare MPI processes."""
    mpiexec = (hosts.work / "mpiexec").resolve()
    job = hosts.start(
        0, "env", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=eth0",
        f"FI_TCP_MAX_INJECT={size + KIB}", str(mpiexec), "-launcher", "rsh", "-launcher-exec",
        f"{hosts.work}/rsh", "-localhost", hosts.address(0), "-wdir", "/",
        "-hosts", ",".join(map(hosts.name, range(3))), "-n", "3",
        hosts.program("limit"), str(size), str(window), str(ms))
    try:
        result = json.loads(job.expect("^{")[1])
    finally:
        job.kill()
    return float(result["elapsed_us"] / result["laps"])


def limit_large(hosts: Hosts, ms: int) -> Figures:
    return {"large": max(1e6 / lap_us(hosts, ms, frame, 16) * frame / LARGE for frame in FRAMES)}


def limit_delayed(row: str, megabits: int, hosts: Hosts, ms: int) -> Figures:
    with hosts.delayed(3, DELAY_US, megabits):
        return {row: FRAMES[-1] / lap_us(hosts, ms, FRAMES[-1], 64)}


def limit_latency(hosts: Hosts, ms: int) -> Figures:
    return {"latency": lap_us(hosts, ms, 64, 1)}


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[[Cluster, int], Figures]
    systems: str  # those that a target needs; after a "+", those that only a full run adds
    nodes: int = 3
    spare: int = 0  # hosts for newcomers
    alone: bool = False  # it needs a fresh cluster, and spoils it
    short: bool = False
    # Slow links, of this rate or 0 for any. They are there before the cluster, as real ones are.
    megabits: int | None = None
    # Things to compare with that are no clusters, by name.
    baselines: dict[str, Callable[[Hosts, int], Figures]] = field(default_factory=dict)


# Those that share a cluster run in this order, so "idle" sees daemons that have carried nothing.
WORKLOADS = [
    Workload("idle", idle, "ringd corosync serf + corosync-tuned serf-local", short=True),
    Workload("small", partial(all_send, "small", 64),
             "ringd corosync nats + corosync-9000 jetstream", short=True),
    Workload("medium", partial(all_send, "medium", KIB),
             "ringd corosync + corosync-9000 nats jetstream", short=True),
    Workload("large", large, "ringd corosync corosync-9000", short=True,
             baselines={"limit": limit_large}),
    Workload("latency", partial(latency, "latency", 0), "ringd corosync + corosync-9000",
             short=True, baselines={"limit": limit_latency}),
    Workload("paced", partial(latency, "paced", 10), "ringd corosync + corosync-9000", short=True),
    *(Workload(row, partial(pipes.all_send, row, size, lines), "ringd", alone=True, short=True)
      for row, size, lines in (("pipes-small", 64, 500_000), ("pipes-medium", KIB, 50_000))),
    Workload("join", join, "ringd serf + corosync-tuned serf-local", spare=1, alone=True,
             short=True),
    Workload("kill", kill, "ringd corosync-tuned + corosync serf", alone=True, short=True),
    Workload("cut", cut, "ringd + corosync-tuned serf", alone=True),
    Workload("put", values.put, "ringd etcd"),
    Workload("lock", values.lock, "ringd etcd"),
    Workload("writes", values.writes, "ringd etcd", alone=True),
    Workload("huge", beside_huge, "ringd"),
    Workload("type-b", type_b, "ringd"),
    Workload("pauses", pauses, "ringd", spare=1, alone=True),
    Workload("memory", memory, "ringd", alone=True),
    *(Workload(row, partial(delayed, row), "ringd", alone=True, megabits=megabits,
               baselines={"tcp": partial(delayed_tcp, row, megabits),
                          "limit": partial(limit_delayed, row, megabits)})
      for row, megabits in (("delayed-1g", 1000), ("delayed", 0))),
    *(workload for nodes in (8, 32) for workload in (
        Workload(f"idle-{nodes}", idle, "ringd", nodes),
        Workload(f"small-{nodes}", partial(all_send, "small", 64), "ringd", nodes))),
]
