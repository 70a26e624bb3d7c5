"""The test hosts of tests/support/netns.sh, and the processes that run on them."""

import os
import queue
import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

PATIENCE_S = 90


class Failure(Exception):
    """A system misbehaved, so there is nothing to measure."""


@dataclass
class Usage:
    cpu_s: float = 0
    rss_mib: float = 0
    pss_mib: float = 0
    descriptors: int = 0


class Process:
    """A command in a process group of its own, whose output lines are stamped as they come."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self._lines: queue.Queue[tuple[float, str] | None] = queue.Queue()
        self._latest: deque[str] = deque(maxlen=15)
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            bufsize=1, text=True, errors="replace", start_new_session=True)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._child.stdout
        for line in self._child.stdout:
            self._latest.append(line)
            self._lines.put((time.monotonic(), line.rstrip("\n")))
        self._lines.put(None)

    def last_words(self) -> str:
        return "".join(f"    {self.name}: {line}" for line in list(self._latest))

    def expect(self, pattern: str, seconds: float = PATIENCE_S) -> tuple[float, str]:
        """Skip to the next line that matches. Returns when it was printed, and the line."""
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while entry := self._lines.get(timeout=max(deadline - time.monotonic(), 0)):
                if re.search(pattern, entry[1]):
                    return entry
        raise Failure(f"{self.name} never printed {pattern!r}\n{self.last_words()}")

    def tell(self, line: str) -> None:
        assert self._child.stdin
        print(line, file=self._child.stdin)

    def terminate(self) -> None:
        self._child.terminate()

    def kill(self) -> None:
        if self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def usage(self) -> Usage:
        """What the whole process group has used, and holds."""
        usage = Usage()
        for directory in Path("/proc").glob("[0-9]*"):
            pid = int(directory.name)
            with suppress(ProcessLookupError):
                if os.getpgid(pid) != self._child.pid:
                    continue
                memory = (directory / "smaps_rollup").read_text()
                kib = dict(re.findall(r"^(\w+): +(\d+) kB", memory, re.MULTILINE))
                usage.rss_mib += int(kib["Rss"]) / 1024
                usage.pss_mib += int(kib["Pss"]) / 1024
                usage.descriptors += len(os.listdir(directory / "fd"))
                # The id that clock_getcpuclockid(3) gives. /proc counts only in whole ticks.
                usage.cpu_s += time.clock_gettime((~pid << 3) | 2)
        return usage


class Hosts:
    """Hosts numbered from 0. bench/run has made them, and saved the shell's state in `work`."""

    def __init__(self, work: Path, build: Path) -> None:
        self.work = work
        self.build = build
        self._addresses = (work / "addresses").read_text().split()

    @staticmethod
    def name(host: int) -> str:
        return f"n{host}"

    def address(self, host: int) -> str:
        return self._addresses[host]

    def program(self, name: str) -> str:
        return str(self.build / "bench" / name)

    def shell(self, script: str) -> None:
        """Run commands beside the switch, with the functions of netns.sh at hand."""
        subprocess.run(["bash", "-ec", f"source {self.work}/netns; {script}"], check=True)

    def start(self, host: int, *command: str) -> Process:
        enter = ["bash", "-c", f'source {self.work}/netns; netns_exec "$@"', "-", self.name(host)]
        return Process(self.name(host), [*enter, *command])

    def prepare(self, host: int, *command: str) -> Process:
        """Like start(), but the command waits for tell(): entering the host is not timed."""
        process = self.start(host, "sh", "-c", 'echo waiting; read -r _; exec "$@"', "-", *command)
        process.expect("^waiting$")
        return process

    def reset(self, count: int, mtu: int) -> None:
        """Undo the faults, and remove what killed daemons have left, on the first hosts."""
        self.shell("netns_heal;" + "".join(
            f"ip link set to-{name} mtu {mtu};"
            f"netns_run {name} sh -c 'ip link set eth0 mtu {mtu}; rm -rf /dev/shm/* /run/*';"
            for name in map(self.name, range(count))))

    @contextmanager
    def delayed(self, count: int, delay_us: int, megabits: int) -> Iterator[None]:
        """Put a slow wire between each of the first hosts and the switch."""
        with ExitStack() as undo:
            for name in map(self.name, range(count)):
                wire = Process("wire", [self.program("wire"), f"near-{name}", f"far-{name}",
                                        str(delay_us), str(megabits)])
                undo.callback(wire.kill)
                wire.expect("^ready$")
                self.shell(f"ip link add via-{name} up type bridge;"
                           f"ip link set to-{name} master via-{name};"
                           f"ip link set near-{name} up master via-{name};"
                           f"ip link set far-{name} up master switch")
                undo.callback(self.shell,
                              f"ip link set to-{name} master switch; ip link delete via-{name}")
            yield
