"""A clerk on every host, for the whole of a storm, and the verdict on what they saw."""

import json
import subprocess
import time
from collections import Counter
from typing import Any

from linearizable import violations
from records import Records
from testbed import Failure, Host, Testbed, until

SHOWN_MAX = 10


class Clerks:
    def __init__(self, testbed: Testbed, period_ms: int) -> None:
        self.testbed = testbed
        self.period_s = period_ms / 1000
        self.records = Records()
        self._processes = {host: self._start(host, period_ms) for host in testbed.hosts}
        self._inputs = {host: (host.home / "clerk.log").open() for host in testbed.hosts}
        self._unread = dict.fromkeys(testbed.hosts, "")

    def _start(self, host: Host, period_ms: int) -> subprocess.Popen[bytes]:
        seed = self.testbed.seed * 31 + self.testbed.hosts.index(host)
        command = [f"{self.testbed.programs}/clerk", "work", host.socket, host.name]
        with (host.home / "clerk.log").open("a") as log, (host.home / "locks.log").open("a") as err:
            return subprocess.Popen(
                [*command, str(seed), str(period_ms)], stdin=subprocess.PIPE, stdout=log, stderr=err
            )

    def _read(self) -> Records:
        for host, file in self._inputs.items():
            if self._processes[host].poll() is not None:
                raise Failure(f"the clerk of {host} crashed")
            *lines, self._unread[host] = (self._unread[host] + file.read()).split("\n")
            for line in lines:
                self.records.read(host.name, line)
        return self.records

    def sleep_until_calls(self) -> None:
        time.sleep(self.period_s - time.monotonic() % self.period_s)

    def await_answer(self) -> None:
        """Wait until the registry has confirmed a commit that began after now."""
        moment = time.monotonic()
        until(
            lambda: any(call.began > moment for call in self._read().confirmed.values()),
            "the registry confirms a commit",
        )

    def _ask(self, host: Host, *arguments: str) -> Any:
        answer = host.ctl("kv", *arguments, "--json")
        if answer.returncode != 0:
            raise Failure(f"kv {arguments[0]} failed on {host}: {answer.stderr.strip()}")
        return json.loads(answer.stdout)

    def _record(self, line: str) -> None:
        self.records.read("audit", f"{time.monotonic()} {line}")

    def _audit(self, host: Host) -> int:
        """Commit once more and list every key, the receipts too. Returns the revision."""
        self._record(f"commit last-{host} k0::put")
        revision = int(self._ask(host, "put", "k0", f"last-{host}")["revision"])
        self._record(f"done last-{host} {revision}")
        self._record(f"list all-{host} ")
        listing = self._ask(host, "list")
        entries = ("{key}:{revision}:{value}".format(**entry) for entry in listing["entries"])
        self._record(f"done all-{host} {listing['revision']} {' '.join(entries)}")
        return revision

    def _finish(self) -> None:
        members = self.testbed.members
        moment = time.monotonic()
        until(
            lambda: any(hold.alive > moment for hold in self._read().holds.values()),
            "somebody holds a lock",
        )
        for process in self._processes.values():
            assert process.stdin
            process.stdin.close()
        until(lambda: len(self._read().hushed) == len(self._processes), "the clerks' calls end")
        last = max(map(self._audit, members))

        def watches_are_current() -> bool:
            watches = [self._read().watching.get(host.name) for host in members]
            return all(watch and watch.reached() >= last for watch in watches)

        until(watches_are_current, "every member's watch has given the last change")

    def judge(self) -> None:
        """For when the ring is whole and calm."""
        self._finish()
        print(self._summary())
        if problems := violations(self.records):
            raise Failure("\nFAILED: ".join(problems[:SHOWN_MAX]))

    def _summary(self) -> str:
        records = self.records
        calls = records.calls.values()
        commits = Counter(call.outcome for call in calls if call.verb == "commit")
        reads = sum(call.verb != "commit" and call.outcome == "done" for call in calls)
        return (
            f"{commits['done']} commits made, {commits['conflict']} in conflict, "
            f"{commits['refused']} refused, {commits['unknown']} unknown; {reads} reads; "
            f"{sum(len(watch.changes) for watch in records.watches)} changes in "
            f"{len(records.watches)} watches; {len(records.holds)} holders of locks"
        )
