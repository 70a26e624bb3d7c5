"""Seeded random faults. A few strike together, all are mended, and the ring must come back."""

import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable

from testbed import Drop, Failure, Host, Testbed, heal, names, until

SMALLEST_RING = 2


class Storm:
    """Each fault returns a description of itself, or None if it cannot happen just now."""

    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        self.random = random.Random(testbed.seed)
        self.counts: Counter[str] = Counter()
        self.ending: set[Host] = set()
        self.leaving: dict[Host, subprocess.Popen[bytes]] = {}
        self.deck: list[Callable[[Host], str | None]] = []

    def others(self, host: Host) -> list[Host]:
        return [other for other in self.testbed.hosts if other is not host]

    def neighbour(self, host: Host) -> Host:
        members = self.testbed.members
        return members[(members.index(host) + self.random.choice((1, -1))) % len(members)]

    def end(self, hosts: list[Host], number: signal.Signals) -> str | None:
        hosts = [host for host in hosts if host.running()]
        for host in hosts:
            host.signal(number)
        self.ending.update(hosts)
        return names(hosts) or None

    def kill(self, host: Host) -> str | None:
        return self.end([host], signal.SIGKILL)

    def kill_all(self, _: Host) -> str | None:
        return self.end(self.testbed.members, signal.SIGKILL)

    def power_off(self, host: Host) -> str | None:
        """Unlike a kill, this closes no connection."""
        Drop([host], self.others(host)).apply_both_ways()
        return self.kill(host)

    def stop(self, host: Host) -> str | None:
        return self.end([host], signal.SIGTERM)

    def stop_all(self, _: Host) -> str | None:
        return self.end(self.testbed.members, signal.SIGTERM)

    def quick_restart(self, host: Host) -> str | None:
        if not host.running():
            return None
        host.signal(signal.SIGKILL)
        host.await_end()
        self.ending.discard(host)
        host.start()
        return host.name

    def freeze(self, host: Host) -> str | None:
        host.signal(signal.SIGSTOP)
        return host.name if host.running() else None

    def kill_engine(self, host: Host) -> str | None:
        return host.name if host.signal_engine(signal.SIGKILL) else None

    def freeze_engine(self, host: Host) -> str | None:
        return host.name if host.signal_engine(signal.SIGSTOP) else None

    def split(self, host: Host) -> Drop:
        rest = [other for other in self.testbed.members if other is not host]
        side = [host, *self.random.sample(rest, self.random.randrange(len(rest)))]
        return Drop(side, [other for other in self.testbed.hosts if other not in side])

    def partition(self, host: Host) -> str:
        drop = self.split(host)
        drop.apply_both_ways()
        return f"{names(drop.sources)} from the rest"

    def one_way_partition(self, host: Host) -> str:
        drop = self.split(host)
        drop.apply()
        return f"{names(drop.sources)} to the rest"

    def cut_link(self, host: Host) -> str:
        peer = self.neighbour(host)
        Drop([host], [peer]).apply_both_ways()
        return f"{host} and {peer}"

    def cut_link_one_way(self, host: Host) -> str:
        peer = self.neighbour(host)
        Drop([host], [peer]).apply()
        return f"{host} to {peer}"

    def cut_mpi_ports(self, host: Host) -> str:
        peers = self.random.choice(([self.neighbour(host)], self.others(host)))
        Drop([host], peers, mpi_only=True).apply_both_ways()
        return f"{host} and {names(peers)}"

    def lose_packets(self, host: Host) -> str:
        percent = self.random.choice((2, 10, 30))
        Drop([host], self.others(host), percent).apply_both_ways()
        return f"{percent}% at {host}"

    def join(self, _: Host) -> str | None:
        spare = [host for host in self.testbed.hosts if host not in self.testbed.members]
        if not spare:
            return None
        self.testbed.join(spare[0])
        return spare[0].name

    def leave(self, host: Host) -> str | None:
        staying = [other for other in self.testbed.members if not other.must_join]
        if len(staying) <= SMALLEST_RING or host.must_join or not host.running():
            return None
        host.must_join = True
        self.leaving[host] = subprocess.Popen(
            host.command("leave"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        return host.name

    def strike(self) -> None:
        """Faults are dealt from a deck, so that a short run has most kinds too."""
        if not self.deck:
            self.deck = [self.kill_all, self.stop_all, self.power_off, self.quick_restart]
            self.deck += [self.one_way_partition, self.cut_link, self.cut_link_one_way]
            self.deck += [self.freeze_engine, self.cut_mpi_ports, self.lose_packets]
            self.deck += 2 * [self.kill, self.stop, self.freeze, self.kill_engine]
            self.deck += 2 * [self.partition, self.join, self.leave]
            self.random.shuffle(self.deck)
        fault = self.deck.pop()
        if description := fault(self.random.choice(self.testbed.members)):
            kind = fault.__name__.replace("_", " ")
            self.testbed.note(f"{kind}: {description}")
            self.counts[kind] += 1

    def mend(self) -> None:
        testbed = self.testbed
        testbed.note("mending")
        heal()
        for host in testbed.members:
            host.signal(signal.SIGCONT)
        until(lambda: all(ask.poll() is not None for ask in self.leaving.values()), "leaves end")
        for host, ask in self.leaving.items():
            if ask.returncode == 0:
                host.await_end()
                testbed.members.remove(host)
        for host in self.random.sample(testbed.members, len(testbed.members)):
            if host in self.ending:
                host.await_end()
                host.start()
        self.ending.clear()
        self.leaving.clear()
        testbed.settle()
        if len({host.status().get("ring") for host in testbed.members}) != 1:
            raise Failure("the members are not all of one ring")

    def episode(self) -> None:
        """The pauses reach from inside a view change to past the deadlines for a silent link."""
        for _ in range(self.random.randint(1, 4)):
            self.strike()
            time.sleep(self.random.choice((0.005, 0.05, 0.3, 1.2)) * self.random.uniform(0.5, 1.5))
        time.sleep(self.random.choice((0, 0, 1, 2, 3, 7)) * self.random.random())
        self.mend()


def storm(testbed: Testbed, faults: int, seconds: float) -> None:
    """Random faults, until there have been that many or that much time has passed."""
    deadline = time.monotonic() + seconds
    # As behind a firewall, where a new engine often has the very address of the last.
    for host in testbed.hosts[::2]:
        host.configure(mpi_port_low=7471, mpi_port_high=7474)
    testbed.form(len(testbed.hosts) - 1)
    weather = Storm(testbed)
    try:
        while weather.counts.total() < faults and time.monotonic() < deadline:
            weather.episode()
    finally:
        kinds = ", ".join(f"{kind} {count}" for kind, count in sorted(weather.counts.items()))
        print(f"seed {testbed.seed}: {weather.counts.total()} faults: {kinds}")
        print(f"MPICH aborted {testbed.aborts()} engines")
