"""Real daemons on the hosts that `run` has made, each with a witness, and the network between."""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from history import TO_ALL, Life

CONTROL_PORT = 7470
PATIENCE_S = 100  # a node whose links kept breaking may stay out for a minute
FAREWELL = "to come back, start ringd with --join"
CRASH = re.compile(r"Sanitizer|runtime error:|Assertion|it died \((?!Killed|exit status)")


class Failure(Exception):
    """The ring did not do as it promises."""


@dataclass(frozen=True)
class Traffic:
    pause_ms: int = 50  # between a witness's bursts, on average
    largest_bytes: int = 400_000  # the daemon cuts anything over 128 KiB into parts


def until(condition: Callable[[], object], what: str, timeout_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout_s} s in vain until {what}")
        time.sleep(0.02)


def name_of(pid: int) -> str:
    """Empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


class Witness:
    """A running witness.c, and its history so far."""

    def __init__(self, command: Sequence[str], path: Path, life: Life) -> None:
        self._life = life
        self._unread = ""
        with path.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output)
        self._input = path.open()

    @property
    def life(self) -> Life:
        if not self._input.closed:
            *lines, self._unread = (self._unread + self._input.read()).split("\n")
            for line in lines:
                self._life.read(line)
        return self._life

    def hush(self) -> None:
        self.process.send_signal(signal.SIGUSR1)

    def finish(self) -> None:
        """Its daemon has ended."""
        self.hush()
        until(lambda: self.process.poll() is not None, f"the client of {self._life} ends")
        if self.life.ended == float("inf") or self.process.returncode != 0:
            raise Failure(f"the client of {self._life} crashed")
        self._input.close()

    def broadcast_since(self, moment: float) -> bool:
        for post in reversed(self.life.posts):
            if post.time < moment:
                break
            if post.to == TO_ALL and post.outcome == "confirmed":
                return True
        return False


class Host:
    daemon: subprocess.Popen[bytes]
    witness: Witness

    def __init__(self, testbed: "Testbed", description: str) -> None:
        self.testbed = testbed
        self.name, self.address, self.holder = description.split(",")
        self.home = testbed.work / self.name
        self.socket = str(self.home / "ringd.sock")
        self.log_path = self.home / "ringd.log"
        self.log_path.touch()
        self.config_path = self.home / "ringd.conf"
        self.configure()
        # A virtual wire would otherwise carry a frame as one packet, and never lose half of it.
        self.ip("link", "set", "eth0", "gso_max_size", "9000")
        self.traffic = testbed.traffic
        self.started = False  # and its end has not been noticed
        self.must_join = False  # it may have no ring in its saved state
        self.signalled = False  # to end
        self.asked_to_leave = False
        self.frozen = False
        self.wrapper: list[str] = []  # a command that runs the daemon
        self.listens_anywhere = False

    def __str__(self) -> str:
        return self.name

    def configure(self, **settings: int) -> None:
        """A witness that a busy machine starves must not be cut off as one that has stopped."""
        settings["subscriber_timeout_ms"] = 60_000
        self.config_path.write_text("".join(f"{key} = {settings[key]};\n" for key in settings))

    def there(self, *command: str) -> list[str]:
        return ["nsenter", "--target", self.holder, "--net", "--uts", "--mount", "--ipc", *command]

    def ip(self, *arguments: str) -> None:
        subprocess.run(self.there("ip", *arguments), check=True)

    def start(self) -> None:
        testbed = self.testbed
        command = self.there(*self.wrapper, "ringd", "--socket", self.socket)
        command += [] if self.listens_anywhere else ["--listen", self.address]
        command += ["--state-dir", f"{self.home}/state", "--key-file", f"{testbed.work}/ring.key"]
        command += ["--config", str(self.config_path)]
        if self.must_join:
            seeds = [host.address for host in testbed.members if host is not self]
            turn = len(testbed.witnesses) % len(seeds)
            command += ["--join", ",".join(seeds[turn:] + seeds[:turn])]

        number = len(testbed.witnesses) + 1
        life = Life(number, f"{self.name}{self.log().count(FAREWELL)}", time.monotonic())
        with self.log_path.open("a") as log:
            self.daemon = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        settings = (number, testbed.seed * 9973 + number, *vars(self.traffic).values())
        self.witness = Witness(
            [testbed.witness_program, self.socket, *map(str, settings)],
            self.home / f"witness-{number}.log",
            life,
        )
        testbed.witnesses.append(self.witness)
        self.started = True
        self.signalled = self.frozen = False

    def running(self) -> bool:
        """A daemon may end only when it is told to, and then without an error."""
        if self.started and self.daemon.poll() is not None:
            self.started = False
            self.witness.finish()
            status = self.daemon.returncode
            if not (self.signalled or (self.asked_to_leave and status == 0)):
                raise Failure(f"the daemon of {self} ended unasked, with status {status}")
            if status not in (0, -signal.SIGKILL, -signal.SIGTERM):
                raise Failure(f"the daemon of {self} ended with status {status}")
        return self.started

    def established(self) -> bool:
        """Whether its daemon has been in the ring since it started, and is awake and staying."""
        return (
            self.running()
            and not (self.signalled or self.asked_to_leave or self.frozen)
            and self.witness.broadcast_since(0)
        )

    def await_end(self) -> None:
        until(lambda: not self.running(), f"the daemon of {self} ends")

    def signal(self, number: signal.Signals) -> None:
        """Signal the daemon and its engine."""
        if self.running():
            self.signalled |= number in (signal.SIGKILL, signal.SIGTERM)
            self.frozen = number == signal.SIGSTOP
            os.killpg(self.daemon.pid, number)

    def engine_pid(self) -> int | None:
        """Found without asking the daemon, which may be frozen."""
        pid = self.daemon.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text() if self.running() else ""
        engines = (pid for pid in map(int, children.split()) if name_of(pid) == "ringd-engine")
        return next(engines, None)

    def signal_engine(self, number: int) -> bool:
        """Returns whether there was an engine."""
        pid = self.engine_pid()
        try:
            if pid:
                os.kill(pid, number)
        except ProcessLookupError:
            return False
        return bool(pid)

    def command(self, *arguments: str) -> list[str]:
        self.asked_to_leave |= "leave" in arguments
        return ["ringctl", "--socket", self.socket, *arguments]

    def ctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = self.command(*arguments)
        try:
            return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 124, "", "ringctl hung")

    def status(self) -> dict[str, Any]:
        """Empty if the daemon does not answer."""
        return dict(json.loads(self.ctl("status", "--json").stdout or "{}"))

    def log(self) -> str:
        return self.log_path.read_text()


class Testbed:
    def __init__(self, seed: int, traffic: Traffic) -> None:
        # Children inherit this, so a witness can be hushed before it has set its handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        self.seed = seed
        self.traffic = traffic
        self.work = Path(os.environ["CHAOS_WORK"])
        self.witness_program = os.environ["CHAOS_WITNESS"]
        self.programs = Path(self.witness_program).parent
        self.hosts = [Host(self, words) for words in os.environ["CHAOS_HOSTS"].split()]
        self.members: list[Host] = []  # the hosts that should be in the ring, by rank
        self.witnesses: list[Witness] = []
        self._began = time.monotonic()

    def note(self, text: str) -> None:
        """Mark a moment in every daemon's log."""
        for host in self.hosts:
            with host.log_path.open("a") as log:
                print(f"-- {time.monotonic() - self._began:.2f} {text}", file=log)

    def join(self, host: Host) -> None:
        host.must_join = bool(self.members)
        self.members.append(host)
        host.start()

    def form(self, count: int) -> None:
        for host in self.hosts[:count]:
            self.join(host)
            self.settle()

    def settle(self, hosts: Sequence[Host] = ()) -> None:
        """Wait until these hosts, or all members, are one ring in which each can broadcast."""
        hosts = hosts or self.members
        moment = time.monotonic()

        def settled() -> bool:
            for host in hosts:
                if not host.running():
                    if not host.must_join:
                        raise Failure(f"the daemon of {host} is not running")
                    host.start()  # it has only now learnt that its request to leave was granted
                if oddities := host.witness.life.oddities:
                    raise Failure(f"the client of {host}: {oddities[0]}")
            views = [host.witness.life.stretches[-1:] for host in hosts]
            return (
                all(host.witness.broadcast_since(moment) for host in hosts)
                and all(view and len(view[0].ranks) == len(hosts) for view in views)
                and len({view[0].view for view in views}) == 1
                and all(view[0].broadcasts for view in views)
            )

        until(settled, f"{names(hosts)} form a working ring")
        for host in hosts:
            host.must_join = host.asked_to_leave = False

    def close(self) -> list[Life]:
        """Let the last sends end, stop the daemons, and return the whole history."""
        self.note("closing")
        running = [host for host in self.hosts if host.running()]
        for host in running:
            host.witness.hush()
        until(lambda: all(host.witness.life.hushed for host in running), "all sends have ended")
        for host in running:
            host.signal(signal.SIGTERM)
        for host in running:
            host.await_end()
        return [witness.life for witness in self.witnesses]

    def crashes(self) -> list[str]:
        """Failed assertions, fatal signals other than SIGKILL, and what sanitizers found."""
        lines = [f"{host}: {line}" for host in self.hosts for line in host.log().splitlines()]
        return list(filter(CRASH.search, lines))

    def aborts(self) -> int:
        """How many engines MPICH has ended."""
        return sum(host.log().count("it died (exit status") for host in self.hosts)


def names(hosts: Iterable[Host]) -> str:
    return ",".join(host.name for host in hosts)


@dataclass(frozen=True)
class Drop:
    """Packets that vanish in the switch, so that their sender sees no error."""

    sources: Sequence[Host]
    targets: Sequence[Host]
    percent: int = 100
    mpi_only: bool = False
    larger_than: int = 0  # bytes

    def apply(self) -> None:
        sources, targets = (
            ", ".join(f'"to-{host}"' for host in hosts) for hosts in (self.sources, self.targets)
        )
        rule = f"iifname {{ {sources} }} oifname {{ {targets} }}"
        if self.mpi_only:
            # As ranges, since nft 1.0.6 merges two plain inequalities into one wrong test.
            control = f"{CONTROL_PORT}-{CONTROL_PORT}"
            rule += f" tcp sport != {control} tcp dport != {control}"
        if self.larger_than:
            rule += f" meta length > {self.larger_than}"
        if self.percent < 100:
            rule += f" numgen random mod 100 < {self.percent}"
        _nft(
            "add table bridge faults\n"
            "add chain bridge faults forward { type filter hook forward priority 0; }\n"
            f"add rule bridge faults forward {rule} drop"
        )

    def apply_both_ways(self) -> None:
        self.apply()
        replace(self, sources=self.targets, targets=self.sources).apply()


def heal() -> None:
    _nft("flush ruleset")


def _nft(rules: str) -> None:
    subprocess.run(["nft", "-f", "-"], input=rules + "\n", text=True, check=True)
