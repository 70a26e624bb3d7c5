"""Faults of the registry's file: the loss of what had not reached the disk, and damage."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from clerks import Clerks
from testbed import Host, Testbed, names, until

SLOWEST_MS = 150
NAMED = "/registry is damaged"


def registry_of(host: Host) -> Path:
    return Path(f"/proc/{host.holder}/root{host.home}/state/registry")


def synced_bytes(host: Host, path: Path) -> int:
    """As slow_disk.c last recorded it."""
    inode = path.stat().st_ino
    lines = (line.split() for line in (host.home / "synced").read_text().splitlines())
    return {int(number): int(size) for number, size in lines}.get(inode, 0)


def overwrite(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class Disks:
    """Each fault returns a description of itself, or None if it cannot happen just now."""

    def __init__(self, testbed: Testbed, clerks: Clerks, chance: random.Random) -> None:
        self.testbed = testbed
        self.clerks = clerks
        self.random = chance
        self.damaged: Host | None = None
        self._named_before = 0

    def lose_tail(self, host: Host, path: Path, garbles: bool = True) -> bool:
        """What was written but not synced is cut short, zeroed or garbled, from any byte on."""
        if not path.exists() or (synced := synced_bytes(host, path)) >= (size := path.stat().st_size):
            return False
        start = self.random.choice((synced, self.random.randrange(synced, size)))
        lost = self.random.randint(1, size - start)
        ways = (b"", bytes(lost), self.random.randbytes(lost))
        if spoilt := self.random.choice(ways if garbles else ways[:2]):
            overwrite(path, start, spoilt)
        else:
            with path.open("r+b") as file:
                file.truncate(start)
        return True

    def power_cut(self, switch_off: Callable[[], None] = lambda: None) -> str | None:
        """It comes in the midst of the clerks' calls, with each disk at a speed of its own.
        `switch_off` may end more than the daemons."""
        with ExitStack() as undo:
            for path in (host.home / "delay" for host in self.testbed.hosts):
                if not path.exists():
                    path.write_text(str(self.random.randrange(SLOWEST_MS)))
                    undo.callback(path.unlink)
            self.clerks.sleep_until_calls()
            time.sleep(self.random.uniform(0, SLOWEST_MS / 1000))
            running = [host for host in self.testbed.members if host.running()]
            switch_off()
            for host in running:
                host.signal(signal.SIGKILL)
        for host in running:
            host.await_end()
        torn = [host for host in self.testbed.members if self.lose_tail(host, registry_of(host))]
        return f"{names(running)}; torn on {names(torn) or 'none'}" if running else None

    def damage(self, host: Host) -> str | None:
        """Spoil a byte of a stopped host's file. The last line is spared, since damage there looks
        like a torn tail, which is no fault to name."""
        path = registry_of(host)
        if not path.exists():
            return None
        text = path.read_bytes()[: synced_bytes(host, path)]
        last_line = text.rfind(b"\n", 0, -1) + 1
        if last_line == 0:
            return None
        offset = self.random.randrange(last_line)
        overwrite(path, offset, bytes([text[offset] ^ self.random.randrange(1, 256)]))
        self.damaged, self._named_before = host, host.log().count(NAMED)
        return f"byte {offset} of {len(text)} at {host}"

    def await_repair(self) -> None:
        if not self.damaged:
            return
        host: Host = self.damaged
        self.damaged = None

        def replaced() -> bool:
            warnings = host.status().get("warnings")
            return warnings is not None and all(each["kind"] != "registry" for each in warnings)

        until(lambda: host.log().count(NAMED) > self._named_before, f"{host} names its damage")
        until(replaced, f"the damaged registry of {host} is replaced")
