"""The workloads of stored values and locks, for ringd and etcd."""

import sys
import time
from pathlib import Path
from statistics import mean

from clusters import Cluster, Store
from hosts import Failure

WRITERS = 32
VALUE = "v" * 64
WARM_UP_S = 0.5


def as_store(cluster: Cluster) -> Store:
    assert isinstance(cluster, Store)
    return cluster


def command_ms(store: Store, host: int, command: list[str], ms: int) -> float:
    """The median time from the command's start to its exit, run over and over on that host."""
    repeat = [sys.executable, str(Path(__file__).with_name("repeat.py")), str(ms / 1000)]
    timer = store.own(store.hosts.start(host, *repeat, *command))
    return float(timer.expect(r"^[0-9.]+$")[1]) * 1000


def put(cluster: Cluster, ms: int) -> dict[str, float]:
    store = as_store(cluster)
    times = [command_ms(store, host, store.put_command(host, "key", VALUE), ms // 6)
             for host in store.daemons]
    return {"put": mean(times)}


def lock(cluster: Cluster, ms: int) -> dict[str, float]:
    store = as_store(cluster)
    times = [command_ms(store, host, store.lock_command(host, "lock", "true"), ms // 6)
             for host in store.daemons]
    return {"lock": mean(times)}


def writes(cluster: Cluster, ms: int) -> dict[str, float]:
    """Every write takes one revision, so the system's own count is read while the clients run."""
    store = as_store(cluster)
    hosts = [number % len(store.daemons) for number in range(WRITERS)]
    writers = [store.own(store.hosts.prepare(host, *store.writer_command(host, f"w{number}", VALUE)))
               for number, host in enumerate(hosts)]
    for writer in writers:
        writer.tell("go")
    time.sleep(WARM_UP_S)
    start, before = store.revisions(0, "w")
    time.sleep(ms / 1000)
    end, after = store.revisions(0, "w")
    for writer in writers:
        writer.kill()
    if len(before) != WRITERS or min(after) <= max(before):
        raise Failure(f"not all {WRITERS} clients wrote throughout: {before}, then {after}")
    return {"writes": (max(after) - max(before)) / (end - start)}
