"""Faults that leave a node running: slow, full or flapping things, and bad clients."""

import os
import random
import select
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from testbed import PATIENCE_S, Drop, Failure, Host, Testbed, until

DELAYS_MS = (100, 300, 600, 2000, 5000)
BEARABLE_MS = 600  # with slower disks a view takes so long that the storm does not wait for one
NOBODY = 65534


def prepare(host: Host, disk_mib: int = 16) -> None:
    """Give its daemon a small disk that can be slowed, and a user to whom a limit on tasks
    applies. That user may still reach the build, wherever it lies."""
    state = host.home / "state"
    state.mkdir()
    options = f"size={disk_mib}m,mode=700,uid={NOBODY}"
    subprocess.run(host.there("mount", "-t", "tmpfs", "-o", options, "tmpfs", str(state)), check=True)
    host.wrapper = ["setpriv", f"--reuid={NOBODY}", "--securebits=+no_setuid_fixup"]
    host.wrapper += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override", "env"]
    host.wrapper += [f"LD_PRELOAD={host.testbed.programs}/libslow_disk.so"]
    host.wrapper += [f"SYNCED={host.home}/synced"]
    host.wrapper += [f"SLOW_DISK={host.home}/delay", "ASAN_OPTIONS=verify_asan_link_order=0"]


def prlimit(daemon: subprocess.Popen[bytes], *options: str) -> str:
    """As the daemon's own user, who needs no privilege for it. A daemon that has ended is let be."""
    command = ["setpriv", f"--reuid={NOBODY}", "prlimit", f"--pid={daemon.pid}", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0 and daemon.poll() is None:
        raise Failure(result.stderr.strip())
    return result.stdout.strip()


def kill_engines(daemon: int, delay_s: float, stop: threading.Event) -> None:
    while not stop.wait(0.005):
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split():
                if Path(f"/proc/{child}/comm").read_text() == "ringd-engine\n":
                    stop.wait(delay_s)
                    os.kill(int(child), signal.SIGKILL)


class Troubles:
    """Each fault returns a description of itself, or None if it cannot happen just now."""

    def __init__(self, testbed: Testbed, chance: random.Random) -> None:
        self.testbed = testbed
        self.random = chance
        self.passing = ExitStack()  # undoes the faults that the ring may wait out
        self.lasting = ExitStack()  # undoes those in spite of which it must work
        self.struck: set[tuple[str, Host | None]] = set()
        self.flapping: list[Host] = []
        self.subnets = count(1)

    def first(self, what: str, host: Host | None) -> bool:
        """Claim something for one fault, until the mending."""
        if (what, host) in self.struck:
            return False
        self.struck.add((what, host))
        return True

    def hinder_start(self, host: Host) -> bool:
        """A daemon may refuse to start with no network or no disk, and say so."""
        return not self.struck.isdisjoint({("interface", host), ("space", host)})

    def slow_down(self, hosts: list[Host]) -> str | None:
        if not self.first("speed", None):
            return None
        delay_ms = self.random.choice(DELAYS_MS)
        for host in hosts:
            path = host.home / "delay"
            path.write_text(str(delay_ms))
            (self.lasting if delay_ms <= BEARABLE_MS else self.passing).callback(path.unlink)
        # A disk is used only when the view changes.
        self.random.choice(self.testbed.members).signal_engine(signal.SIGKILL)
        return f"{delay_ms} ms"

    def slow_disk(self, host: Host) -> str | None:
        delay = self.slow_down([host])
        return delay and f"{delay} at {host}"

    def slow_disks(self, _: Host) -> str | None:
        return self.slow_down(self.testbed.hosts)

    def full_disk(self, host: Host) -> str | None:
        if not host.established() or not self.first("space", host):
            return None
        filler = Path(f"/proc/{host.holder}/root{host.home}/state/filler")
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        if os.statvfs(filler).f_bavail > 16:
            raise Failure(f"the disk of {host} could not be filled")
        self.passing.callback(filler.unlink)
        host.signal_engine(signal.SIGKILL)
        return host.name

    def limit(self, host: Host, kind: str, most: Callable[[int], int]) -> str | None:
        if not host.established() or not self.first(f"limit {kind}", host):
            return None
        daemon = host.daemon
        before = prlimit(daemon, f"--{kind}", "--output=SOFT", "--noheadings")
        prlimit(daemon, f"--{kind}={most(daemon.pid)}:")
        self.passing.callback(prlimit, daemon, f"--{kind}={before}:")
        host.signal_engine(signal.SIGKILL)
        return host.name

    def no_descriptors(self, host: Host) -> str | None:
        """A dead engine gives a few back, so the limit may be below what is in use."""
        spare = self.random.choice((-8, 0, 2))
        return self.limit(host, "nofile", lambda pid: len(os.listdir(f"/proc/{pid}/fd")) + spare)

    def no_tasks(self, host: Host) -> str | None:
        return self.limit(host, "nproc", lambda _: 1)

    def start(self, undo: ExitStack, *command: str) -> subprocess.Popen[bytes]:
        process = undo.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        )
        undo.callback(process.kill)
        return process

    def pest(self, host: Host, *arguments: str) -> subprocess.Popen[bytes] | None:
        """Only at a daemon that has no excuse for turning it away."""
        limited = ("limit nofile", host) in self.struck
        if not host.established() or limited or not self.first("clients", host):
            return None
        pest = self.start(self.lasting, f"{self.testbed.programs}/pest", host.socket, *arguments)
        assert pest.stdout
        answered = select.select([pest.stdout], [], [], PATIENCE_S)[0]
        said = pest.stdout.readline().decode().strip() if answered else "no answer"
        if said != "ready":
            raise Failure(f"{host} did not serve the client \"{' '.join(arguments)}\": {said}")
        return pest

    def slow_subscriber(self, host: Host) -> str | None:
        return host.name if self.pest(host, "slow") else None

    def many_subscribers(self, host: Host) -> str | None:
        crowd = self.random.choice((130, 300, 1000))
        return f"{crowd} at {host}" if self.pest(host, "crowd", str(crowd)) else None

    def dropped_client(self, host: Host) -> str | None:
        pest = self.pest(host, "dropped")
        if not pest:
            return None
        poll = pest.poll
        until(lambda: poll() is not None, f"a client that {host} dropped is told so")
        return host.name

    def interface_down(self, host: Host) -> str | None:
        if not host.established() or not self.first("interface", host):
            return None
        host.ip("link", "set", "eth0", "down")
        self.passing.callback(host.ip, "link", "set", "eth0", "up")
        return host.name

    def new_address(self, _: Host) -> str | None:
        """For good. One at a time, since nodes that all move at once cannot find each other."""
        free = [host for host in self.testbed.members if host.listens_anywhere]
        free = [host for host in free if host.established()]
        if not free or not self.first("address", None):
            return None
        host = self.random.choice(free)
        first, second, _subnet, last = host.address.split(".")
        host.ip("address", "del", f"{host.address}/16", "dev", "eth0")
        host.address = f"{first}.{second}.{next(self.subnets) % 256}.{last}"
        host.ip("address", "add", f"{host.address}/16", "dev", "eth0")
        return f"{host.address} at {host}"

    def flapping_engine(self, host: Host) -> str | None:
        if not host.established() or not self.first("engine", None):
            return None
        delay_s = self.random.choice((0, 0.02, 0.2))
        stop = threading.Event()
        killer = threading.Thread(
            target=kill_engines, args=(host.daemon.pid, delay_s, stop), daemon=True
        )
        killer.start()
        undo = self.passing
        if self.random.random() < 0.5:
            undo = self.lasting
            self.flapping.append(host)
        undo.callback(killer.join)
        undo.callback(stop.set)
        return f"{host}, {delay_s} s after each start"

    def lose_large_packets(self, host: Host) -> str:
        others = [other for other in self.testbed.hosts if other is not host]
        size = self.random.choice((576, 1400))
        Drop([host], others, larger_than=size).apply_both_ways()
        return f"over {size} bytes at {host}"

    def cpu_hog(self, _: Host) -> str:
        """Brief, since other storms may share the cores."""
        hogs = len(os.sched_getaffinity(0))
        for _hog in range(hogs):
            self.start(self.lasting, "sh", "-c", "ulimit -t 1; while :; do :; done")
        return f"{hogs} processes"

    def end(self) -> None:
        self.passing.close()
        self.lasting.close()
        self.struck.clear()
        self.flapping.clear()
