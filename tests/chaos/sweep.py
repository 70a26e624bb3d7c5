"""Two sweeps through a storm: one may start its tasks again, and the other may not."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from clerks import Clerks
from disks import registry_of
from drills import require
from storm import KINDS, Storm, await_calm, choose_kinds
from tasks import Sweep, judge_slots, read_starts
from testbed import Drop, Host, Testbed, name_of, names, until
from troubles import NOBODY, prepare

SLOTS = 2
GRACE_S = 2
TASKS_PER_FAULT = 40  # in each sweep, which is more than it gets through meanwhile
CLERKS_PERIOD_MS = 1000
ENDING_S = 300

SWEEP_KINDS = {**KINDS, "kill_agent": 4, "outage": 2, "reboot": 2}


def processes_of(host: Host) -> list[int]:
    network = os.readlink(f"/proc/{host.holder}/ns/net")
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if path.name != host.holder and os.readlink(path / "ns/net") == network:
                found.append(int(path.name))
    return found


def is_agent(pid: int) -> bool:
    """A task has its agent's name too, until it has begun its program."""
    with suppress(OSError):
        parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return name_of(pid) == "ringd-agent" and name_of(parent) != "ringd-agent"
    return False


def send(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def switch_off(hosts: list[Host]) -> None:
    """All are stopped first, so that none hears of another's end."""

    def nothing_is_left() -> bool:
        pids = [pid for host in hosts for pid in processes_of(host)]
        send(pids, signal.SIGSTOP)
        for host in hosts:
            host.signal(signal.SIGKILL)
        send(pids, signal.SIGKILL)
        return not pids

    until(nothing_is_left, f"nothing runs on {names(hosts)}")
    for host in hosts:
        shutil.rmtree(f"{host.socket}.jobs", ignore_errors=True)  # in /run on a real machine


class SweepStorm(Storm):
    cards = SWEEP_KINDS

    def kill_agent(self, host: Host) -> str | None:
        agents = list(filter(is_agent, processes_of(host)))
        send(self.random.sample(agents, min(len(agents), 2)), signal.SIGKILL)
        return host.name if agents else None

    def outage(self, host: Host) -> str:
        """Beyond the grace, with its processes running."""
        Drop([host], self.others(host)).apply_both_ways()
        time.sleep(GRACE_S + self.random.uniform(1, 2))
        return host.name

    def lose_results(self, hosts: list[Host]) -> None:
        """As far as they had not reached the disk."""
        for host in hosts:
            state = registry_of(host).parent
            for path in [*state.glob("results/*"), *state.glob("logs/*")]:
                self.disks.lose_tail(host, path, garbles=False)

    def reboot(self, host: Host) -> str | None:
        if not host.running():
            return None
        self.ending.add(host)
        switch_off([host])
        self.disks.lose_tail(host, registry_of(host))
        self.lose_results([host])
        return host.name

    def power_cut(self, _: Host) -> str | None:
        self.ending.update(host for host in self.testbed.members if host.running())
        description = self.disks.power_cut(lambda: switch_off(self.testbed.hosts))
        self.lose_results(self.testbed.hosts)
        return description

    def episode(self) -> None:
        """With more faults and shorter pauses than a storm's, since outages take their own time."""
        for _ in range(self.random.randint(2, 6)):
            self.strike()
            time.sleep(self.random.choice((0.005, 0.05, 0.3, 1)) * self.random.random())
        self.mend()


def submit(testbed: Testbed, directory: Path, total: int, restarts: bool) -> Sweep:
    """As two users, who take turns, so that both sweeps run all the time."""
    lines = directory / "lines"
    lines.write_text("".join(f"line-{number + 1}\n" for number in range(total)))
    options = ["--restart", "1000", "--each-line", str(lines)]
    user = []
    if not restarts:
        options = ["--array", f"1-{total}"]
        user = testbed.members[0].wrapper
    program = [str(testbed.programs / "task"), str(directory)]
    command = testbed.members[0].command("submit", "--node-grace", str(GRACE_S), *options, "--")
    answer = subprocess.run(
        [*user, *command, *program], cwd=directory, capture_output=True, text=True, check=False
    )
    require(answer.returncode == 0, f"submit: {answer.stderr}")
    return Sweep(answer.stdout.strip(), total, restarts)


def await_end(host: Host, sweeps: list[Sweep]) -> None:
    def ended() -> bool:
        time.sleep(0.5)
        return all(each.record(host)["state"] not in ("running", "queued") for each in sweeps)

    until(ended, "both sweeps end", ENDING_S)


def spare_each_node(testbed: Testbed, sweeps: list[Sweep]) -> None:
    for host in testbed.members:
        others = [other for other in testbed.members if other is not host]
        host.signal(signal.SIGTERM)
        host.await_end()
        testbed.settle(others)
        for each in sweeps:
            each.judge_copies(others[0], host)
        host.start()
        testbed.settle()


def sweep(testbed: Testbed, faults: int, kinds: str, without: str) -> None:
    """Sweeps run through a storm, killed agents, long outages and a power cut of all."""
    dealt = choose_kinds(SWEEP_KINDS, kinds, without)
    for number, host in enumerate(testbed.hosts):
        prepare(host, disk_mib=128)
        host.listens_anywhere = number % 3 != 2
        host.configure(retain_mib=4, slots=SLOTS)
    testbed.form(len(testbed.hosts) - 1)
    directory = testbed.work / "tasks"
    directory.mkdir()
    os.chown(directory, NOBODY, -1)
    total = TASKS_PER_FAULT * (faults + 20)
    sweeps = [submit(testbed, directory, total, restarts) for restarts in (True, False)]

    weather = SweepStorm(testbed, dealt, Clerks(testbed, CLERKS_PERIOD_MS))
    try:
        while weather.counts.total() < faults:
            weather.episode()
        if not weather.counts["power_cut"]:
            weather.deck = ["power_cut"]
            weather.strike()
            weather.mend()
    finally:
        weather.print_counts()
    for each in sweeps:
        record = each.record(testbed.members[0])
        print(f"job {each.job} is {record['state']} after the faults: {record['tasks']}")
        require(record["state"] == "running", f"job {each.job} did not run throughout: {record}")
    (directory / "hurry").touch()
    await_end(testbed.members[0], sweeps)
    for host in testbed.hosts:  # two that have left may have both copies of a result
        if host not in testbed.members:
            testbed.join(host)
            testbed.settle()
    await_calm(testbed)

    starts = read_starts(directory)
    judge_slots(starts, SLOTS)
    for each in sweeps:
        verdict = each.judge(testbed.members, starts)
        print(f"{'with' if each.restarts else 'without'} --restart: {verdict}")
    weather.clerks.judge()
    spare_each_node(testbed, sweeps)
