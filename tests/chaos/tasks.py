"""What the tasks of task.c say that they did, against what the ring says of their sweep."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from drills import require
from testbed import Host

LINES = 3
FAILING_PERIOD = 50
FAILING_STATUS = 3


class Start(NamedTuple):
    job: str
    task: str
    attempt: str
    node: str
    token: str
    seat: str

    def __str__(self) -> str:
        return f"task {self.task} {self.attempt} {self.node} {self.token}"


def read_starts(directory: Path) -> list[Start]:
    return [Start(*line.split()) for line in (directory / "starts").read_text().splitlines()]


def judge_slots(starts: list[Start], slots: int) -> None:
    most = max(starts, key=lambda start: int(start.seat))
    require(int(most.seat) <= slots, f"{most} of job {most.job} was one of {most.seat} at once")
    require(int(most.seat) == slots, f"no node was seen to use its {slots} slots")


@dataclass
class Sweep:
    job: str
    total: int
    restarts: bool  # it also has lines, where the other is an array

    def record(self, host: Host) -> dict[str, Any]:
        answer = host.ctl("jobs", "--all", "--json")
        require(answer.returncode == 0, f"jobs on {host}: {answer.stderr}")
        jobs = [job for job in json.loads(answer.stdout)["jobs"] if str(job["job"]) == self.job]
        require(len(jobs) == 1, f"{host} does not know job {self.job}")
        return dict(jobs[0])

    def tasks(self, host: Host) -> list[dict[str, Any]]:
        answer = host.ctl("tasks", self.job, "--json")
        require(bool(answer.stdout), f"tasks {self.job} on {host}: {answer.stderr}")
        tasks = json.loads(answer.stdout)["tasks"]
        numbers = [task["task"] for task in tasks]
        require(
            numbers == list(range(1, self.total + 1)),
            f"job {self.job} lists {len(numbers)} tasks on {host}, not each once: {answer.stderr}",
        )
        return list(tasks)

    def judge_copies(self, host: Host, absent: Host) -> None:
        """Only results that the record counts as being on a single node may go with one."""
        missing = [task["task"] for task in self.tasks(host) if task["state"] == "missing"]
        require(
            len(missing) <= self.record(host)["tasks"].get("single", 0),
            f"{len(missing)} results of job {self.job} are only on {absent}: {missing[:10]}",
        )

    def results(self, host: Host) -> list[dict[str, Any]]:
        """One for each task that was not lost."""
        tasks = self.tasks(host)
        results = [task for task in tasks if self.restarts or task["state"] != "lost"]
        for task in results:
            right = ("done", 0) if task["task"] % FAILING_PERIOD else ("failed", FAILING_STATUS)
            require((task["state"], task.get("status")) == right, f"job {self.job} has {task}")
        states = Counter(task["state"] for task in tasks)
        counts = self.record(host)["tasks"]
        require(
            all(counts[state] == states[state] for state in ("done", "failed", "lost")),
            f"job {self.job} counts {counts}, but its tasks are {dict(states)}",
        )
        return results

    def judge_output(self, host: Host, results: list[dict[str, Any]], runs: set[str]) -> None:
        """Each task's must be whole, and from one run: that of the node and attempt on record."""
        logs = host.ctl("logs", self.job)
        whole = len(results) == self.total
        errors = [line for line in logs.stderr.splitlines() if line.startswith("task ")]
        notes = [line for line in logs.stderr.splitlines() if not line.startswith("task ")]
        where = f"logs {self.job} on {host}"
        require(logs.returncode == 0 if whole else bool(notes), f"{where} says {notes[:3]}")
        lines = logs.stdout.splitlines()
        require(
            (len(errors), len(lines)) == (len(results), LINES * len(results)),
            f"{where} has {len(errors)} and {len(lines)} lines for {len(results)} tasks: {notes[:3]}",
        )
        for index, (task, run) in enumerate(zip(results, errors)):
            named = run.startswith("task {task} {attempt} {node} ".format(**task))
            line = f"line-{task['task']}" if self.restarts else "-"
            own = lines[LINES * index : LINES * (index + 1)]
            require(
                named and run in runs and own == [f"{run} {n} {line}" for n in range(LINES)],
                f"{where} has {run!r} and {own} for {task}",
            )

    def judge(self, hosts: list[Host], starts: list[Start]) -> str:
        starts = [start for start in starts if start.job == self.job]
        again = [task for task, count in Counter(start.task for start in starts).items() if count > 1]
        require(self.restarts or not again, f"job {self.job} started tasks twice: {again[:10]}")
        results = self.results(hosts[0])
        for host in hosts:
            require(self.results(host) == results, f"{host} has other results of job {self.job}")
            self.judge_output(host, results, set(map(str, starts)))
        return (
            f"{len(results)} of {self.total} tasks have one result, and the rest are lost; "
            f"{len(again)} started more than once"
        )
