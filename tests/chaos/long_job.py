"""One MPI job on four nodes, which must come through every fault with its result and its output."""

import json
import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from drills import require, without
from testbed import Drop, Host, Testbed, heal, name_of, until

RANKS = 4
# After outages that follow each other, TCP may send again on MPI's connections only every 120 s.
ENDING_S = 300
KINDS = (
    *("kill_daemon", "kill_coordinator", "restart_daemon") * 3,
    *("kill_all", "join_or_leave", "join_or_leave", "cut_one", "cut_one", "cut_all"),
)


class Weather:
    def __init__(self, testbed: Testbed, longest_s: int) -> None:
        self.testbed = testbed
        self.random = random.Random(testbed.seed)
        self.longest_s = longest_s
        self.outages: list[float] = []

    def restart(self, hosts: list[Host], number: signal.Signals) -> None:
        for host in hosts:
            host.signal(number)
        time.sleep(self.random.choice((0, 0.3, 2)))
        for host in hosts:
            host.await_end()
            host.start()

    def kill_daemon(self, host: Host) -> None:
        self.restart([host], signal.SIGKILL)

    def restart_daemon(self, host: Host) -> None:
        self.restart([host], signal.SIGTERM)

    def kill_all(self, _: Host) -> None:
        self.restart(self.testbed.members, signal.SIGKILL)

    def kill_coordinator(self, host: Host) -> None:
        def strike() -> bool:
            jobs = json.loads(host.ctl("jobs", "--json").stdout or "{}").get("jobs", [{}])
            require(jobs[0].get("state", "running") == "running", f"the job has ended: {jobs[0]}")
            pid = (jobs[0].get("coordinator") or {}).get("pid", 0)
            with suppress(ProcessLookupError):
                if name_of(pid) == "ringd-coordinat":
                    os.kill(pid, signal.SIGKILL)
                    return True
            return False

        until(strike, "the job has a coordinator")

    def join_or_leave(self, _: Host) -> None:
        host = self.random.choice(self.testbed.hosts[RANKS:])
        if host not in self.testbed.members:
            self.testbed.join(host)
            return
        require(host.ctl("leave").returncode == 0, f"{host} could not leave")
        host.await_end()
        self.testbed.members.remove(host)

    def cut(self, hosts: list[Host]) -> None:
        """Every eighth outage is as long as may be, and most are short."""
        longest = len(self.outages) % 8 == 3
        self.outages.append(self.longest_s * (1 if longest else self.random.random() ** 4))
        for host in hosts:
            Drop([host], without(self.testbed.hosts, [host])).apply_both_ways()
        time.sleep(self.outages[-1])
        heal()

    def cut_one(self, host: Host) -> None:
        self.cut([host])

    def cut_all(self, _: Host) -> None:
        self.cut(self.testbed.members)


def judge(output: str) -> int:
    """Returns the number of rounds."""
    results = re.findall(r"^result (\d+) after (\d+)$", output, re.MULTILINE)
    require(len(results) == 1, f"the job has {len(results)} results")
    result, rounds = map(int, results[0])
    require(result == sum(range(RANKS + 1)) * sum(range(rounds + 1)), f"{result} is wrong")
    for rank in range(RANKS):
        numbers = re.findall(rf"^rank {rank} line (\d+)$", output, re.MULTILINE)
        require(numbers == [str(n + 1) for n in range(rounds)], f"rank {rank}'s lines are wrong")
    require(output.count("\n") == RANKS * rounds + 1, "the output has other lines")
    return rounds


def await_end(testbed: Testbed, job: str) -> None:
    began = time.monotonic()
    host = testbed.members[0]
    while host.ctl("wait", job, "--timeout", "20").returncode != 0:
        state = json.loads(host.ctl("jobs", "--json").stdout)["jobs"][0]["state"]
        sockets = host.ctl("exec", "--", "ss", "--tcp", "--options", "state", "established").stdout
        timers = re.findall(r"timer:\(on,(.*?),", sockets)
        print(f"the job is {state}; TCP will send again in: {', '.join(timers) or 'no timer'}")
        require(state != "running" or time.monotonic() < began + ENDING_S, "the job does not end")
        if state != "running":
            break
    print(f"it ended {time.monotonic() - began:.0f} s after it was told to")


def long_job(testbed: Testbed, faults: int, longest_s: int) -> None:
    """An MPI job runs through kills of daemons and coordinators, restarts, joins and outages."""
    testbed.form(RANKS)
    stop = testbed.work / "stop"
    guest = Path(testbed.programs).parent / "jobs" / "guest"
    started = testbed.members[0].ctl("run", "--detach", "--", str(guest), "count", str(stop))
    require(started.returncode == 0, started.stderr)
    job = started.stdout.strip()

    weather = Weather(testbed, longest_s)
    counts: Counter[str] = Counter()
    while counts.total() < faults:
        kind, host = weather.random.choice(KINDS), weather.random.choice(testbed.members[:RANKS])
        testbed.note(f"{kind}: {host}")
        getattr(weather, kind)(host)
        counts[kind] += 1
        testbed.settle()
    print(", ".join(f"{kind} {count}" for kind, count in sorted(counts.items())))
    print(f"outages: {sum(weather.outages):.0f} s in all, up to {max(weather.outages, default=0):.0f}")

    stop.touch()
    await_end(testbed, job)
    for host in testbed.members:
        ended = host.ctl("wait", job)
        require(ended.returncode == 0, f"wait on {host}: {ended.stderr}")
        logs = host.ctl("logs", job)
        require(logs.returncode == 0 and not logs.stderr, f"logs on {host}: {logs.stderr}")
        rounds = judge(logs.stdout)
    print(f"the result is right, and each of {RANKS * rounds} lines is there once")
