"""Seeded random faults. A few strike together, all are mended, and the ring must come back."""

import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence

from clerks import Clerks
from disks import Disks
from testbed import Drop, Failure, Host, Testbed, heal, names, until
from troubles import Troubles, prepare

SMALLEST_RING = 2

# Each is a method of Storm or of Troubles, with its number of cards in the deck.
KINDS = {
    **dict.fromkeys(("kill", "stop", "freeze", "kill_engine", "partition", "join", "leave"), 2),
    **dict.fromkeys(("kill_all", "stop_all", "power_off", "quick_restart", "freeze_engine"), 1),
    **dict.fromkeys(("one_way_partition", "cut_link", "cut_link_one_way", "cut_mpi_ports"), 1),
    **dict.fromkeys(("lose_packets", "lose_large_packets", "interface_down", "new_address"), 1),
    **dict.fromkeys(("slow_disk", "slow_disks", "full_disk", "flapping_engine", "cpu_hog"), 1),
    **dict.fromkeys(("slow_subscriber", "many_subscribers", "dropped_client"), 1),
    **dict.fromkeys(("no_descriptors", "no_tasks"), 1),
    **dict.fromkeys(("power_cut", "damaged_registry"), 2),
}


class Storm:
    """Each fault returns a description of itself, or None if it cannot happen just now."""

    cards = KINDS

    def __init__(self, testbed: Testbed, kinds: Sequence[str], clerks: Clerks) -> None:
        self.testbed = testbed
        self.kinds = kinds
        self.random = random.Random(testbed.seed)
        self.counts: Counter[str] = Counter()
        self.ending: set[Host] = set()
        self.leaving: dict[Host, subprocess.Popen[bytes]] = {}
        self.deck: list[str] = []
        self.troubles = Troubles(testbed, self.random)
        self.clerks = clerks
        self.disks = Disks(testbed, clerks, self.random)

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

    def power_cut(self, _: Host) -> str | None:
        self.ending.update(host for host in self.testbed.members if host.running())
        return self.disks.power_cut()

    def damaged_registry(self, host: Host) -> str | None:
        """Only where a quorum is two or more, so that this is not the sole copy of a change."""
        if self.disks.damaged or not host.established():
            return None
        if len(host.witness.life.stretches[-1].ranks) < 3:
            return None
        self.kill(host)
        host.await_end()
        return self.disks.damage(host)

    def stop(self, host: Host) -> str | None:
        return self.end([host], signal.SIGTERM)

    def stop_all(self, _: Host) -> str | None:
        return self.end(self.testbed.members, signal.SIGTERM)

    def quick_restart(self, host: Host) -> str | None:
        if not host.running() or self.troubles.hinder_start(host):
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
            self.deck = [kind for kind in self.kinds for _ in range(self.cards[kind])]
            self.random.shuffle(self.deck)
        kind = self.deck.pop()
        fault = getattr(self if hasattr(self, kind) else self.troubles, kind)
        if description := fault(self.random.choice(self.testbed.members)):
            self.testbed.note(f"{kind}: {description}")
            self.counts[kind] += 1

    def bear_troubles(self) -> None:
        """The ring must carry messages and run a job in spite of the troubles that last."""
        testbed = self.testbed
        flapping = self.troubles.flapping
        sound = [host for host in testbed.members if host not in flapping or not host.established()]
        # A ring that changed its members meanwhile may have no quorum without the flapping one.
        if len(sound) == len(testbed.members) or all(host.established() for host in sound):
            testbed.settle(sound)
            until(
                lambda: self.random.choice(sound).ctl("exec", "--", "true").returncode == 0,
                "a job runs on every member",
            )
        testbed.note("ending the troubles")
        self.troubles.end()

    def mend(self) -> None:
        testbed = self.testbed
        testbed.note("mending")
        heal()
        self.troubles.passing.close()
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
        if self.troubles.struck:
            self.bear_troubles()
        testbed.settle()
        if len({host.status().get("ring") for host in testbed.members}) != 1:
            raise Failure("the members are not all of one ring")
        self.disks.await_repair()
        self.clerks.await_answer()

    def episode(self) -> None:
        """The pauses reach from inside a view change to past the deadlines for a silent link."""
        for _ in range(self.random.randint(1, 4)):
            self.strike()
            time.sleep(self.random.choice((0.005, 0.05, 0.3, 1.2)) * self.random.uniform(0.5, 1.5))
        time.sleep(self.random.choice((0, 0, 1, 2, 3, 7)) * self.random.random())
        self.mend()

    def print_counts(self) -> None:
        counts = ", ".join(f"{kind} {count}" for kind, count in sorted(self.counts.items()))
        print(f"seed {self.testbed.seed}: {self.counts.total()} faults: {counts}")
        print(f"MPICH aborted {self.testbed.aborts()} engines")


def choose_kinds(known: dict[str, int], kinds: str, without: str) -> list[str]:
    """From the two options. Exits if they leave none, or name one that is not known."""
    chosen, spared = (list(filter(None, text.split(","))) for text in (kinds, without))
    dealt = [kind for kind in chosen if kind not in spared]
    if not dealt or not known.keys() >= {*chosen, *spared}:
        print(f"choose one or more of these kinds: {', '.join(known)}", file=sys.stderr)
        sys.exit(2)
    return dealt


def await_calm(testbed: Testbed) -> None:
    def calm() -> bool:
        time.sleep(0.2)
        statuses = (host.status() for host in testbed.members)
        return all(each.get("state") == "working" and each["warnings"] == [] for each in statuses)

    until(calm, "every member is working, with no warnings")


def storm(
    testbed: Testbed, faults: int, seconds: float, kinds: str, without: str, period_ms: int
) -> None:
    """Random faults, until there have been that many or that much time has passed."""
    dealt = choose_kinds(KINDS, kinds, without)
    deadline = time.monotonic() + seconds
    for number, host in enumerate(testbed.hosts):
        prepare(host)
        host.listens_anywhere = number % 3 != 2
        # As behind a firewall, where a new engine often has the very address of the last.
        ports = {} if number % 2 else {"mpi_port_low": 7471, "mpi_port_high": 7474}
        host.configure(retain_mib=4, **ports)  # so that a flood soon fills the spools
    testbed.form(len(testbed.hosts) - 1)
    weather = Storm(testbed, dealt, Clerks(testbed, period_ms))
    try:
        while weather.counts.total() < faults and time.monotonic() < deadline:
            weather.episode()
        await_calm(testbed)
        weather.clerks.judge()
    finally:
        weather.print_counts()
