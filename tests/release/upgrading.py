"""Usage: upgrading.py OLD_BUILD NEW_BUILD WORD

The upgrades that `upgrade` runs, on the hosts that it has made."""

import itertools
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from builds import Build
from chaos import summarise
from checker import violations
from daemons import MPI_SETTINGS
from mixed_ring import FIRST_LEVEL, Machine, MixedRing
from tap import Report, contains, same, until

AT_ONCE_S = 5  # for refusing a job; any timeout is longer
TLS_LEVEL = 4
ORDERS: dict[int, dict[str, Sequence[int]]] = {
    2: {"founder first": (0, 1), "founder last": (1, 0)},
    4: {"founder first": (0, 1, 2, 3), "founder last": (3, 2, 1, 0), "mixed order": (2, 0, 3, 1)},
}
ENDINGS = {"orderly stop": signal.SIGTERM, "kill": signal.SIGKILL}

sights: dict[str, str] = {}  # what a user sees: the first example of each kind


def age(ring: MixedRing, machine: Machine) -> str:
    return "new" if machine.build is ring.new else "old"


def run_job(ring: MixedRing, origin: Machine, nodes: Sequence[Machine], command: str) -> None:
    """A job within one build works. Any other does too, or fails at once and says why."""
    words = ["printenv", "RING_NODE"] if command == "exec" else [origin.guest(), "where"]
    expected = [
        f"{node}: {node}" if command == "exec" else f"{rank} of {len(nodes)} on {node}"
        for rank, node in enumerate(nodes)
    ]
    began = time.monotonic()
    done = origin.ctl(command, *MPI_SETTINGS, "--nodes", ",".join(map(str, nodes)), "--", *words)
    took_s = time.monotonic() - began
    ages = " and ".join(sorted({age(ring, node) for node in nodes}))
    kind = f"{command} at a node that is {age(ring, origin)}, on nodes that are {ages}"
    told = f"{kind}: status {done.returncode} after {took_s:.1f} s\n{done.stderr}"
    if done.returncode == 0:
        same(sorted(done.stdout.splitlines()), expected)
    else:
        assert any(node.build is not origin.build for node in nodes), told
        assert re.search(r"(?i)finish\w* (the )?upgrad", done.stderr) and took_s < AT_ONCE_S, told
    sights.setdefault(kind, f"status {done.returncode}\n{done.stderr}")


def run_jobs(ring: MixedRing) -> None:
    groups = [group for group in (ring.present(ring.old), ring.present(ring.new)) if group]
    targets = groups + [ring.present()] * (len(groups) > 1)
    for group, nodes, command in itertools.product(groups, targets, ("exec", "run")):
        run_job(ring, group[0], nodes, command)


def check_history(ring: MixedRing) -> None:
    """Every member lists the same jobs, from the first that the release ran."""

    def listed(machine: Machine) -> list[tuple[int, str, str]]:
        return [
            (job["job"], job["origin"], job["state"])
            for job in machine.ask("jobs", "--all")["jobs"]
        ]

    until(
        lambda: len({tuple(listed(machine)) for machine in ring.present()}) == 1,
        "all members list the same jobs",
    )
    jobs = listed(ring.present()[0])
    same(jobs[0], (1, "a", "done"))
    same([job[0] for job in jobs], list(range(1, len(jobs) + 1)))


def check_names(ring: MixedRing, publisher: Machine) -> None:
    """Every member sees a name, and a job of the other build can look it up and end its owner."""
    own = "run", *MPI_SETTINGS, "--nodes"
    command = publisher.command(
        *own, publisher.name, "--name", "publisher", "--", publisher.guest(), "publish", "oracle"
    )
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as job:
        assert job.stdout
        line = job.stdout.readline()
        for machine in ring.present():
            same(
                [
                    (entry["name"], entry["node"], f"port {entry['port']}\n")
                    for entry in machine.ask("names")["names"]
                ],
                [("oracle", publisher.name, line)],
            )
        other = next(machine for machine in ring.present() if machine.build is not publisher.build)
        same(other.ctl(*own, other.name, "--", other.guest(), "lookup", "oracle").stdout, line)
        same(other.ctl("kill", "publisher").returncode, 0)
        same(job.wait(30), 143)
    until(lambda: not other.ask("names")["names"], "the name has gone")


def use_while_mixed(ring: MixedRing) -> None:
    run_jobs(ring)
    for build in ring.old, ring.new:
        machine = ring.present(build)[0]
        check_names(ring, machine)
        for words in ("status",), ("doctor", "--config", str(machine.config_path)):
            done = machine.ctl(*words)
            assert done.returncode == 0, f"{words} at {machine}: {done.stdout}{done.stderr}"
            sights.setdefault(f"{words[0]} at a node that is {age(ring, machine)}", done.stdout)


def upgrade(ring: MixedRing, order: Sequence[int], how: signal.Signals) -> None:
    for _ in order:
        ring.admit(ring.old, through=next(iter(ring.present()), None))
    old_level = ring.machines[0].ask("status").get("protocol", FIRST_LEVEL)
    run_jobs(ring)
    lingering = itertools.cycle((True, False))

    def switch(machine: Machine, build: Build) -> None:
        ring.switch(machine, build, how, next(lingering))
        ring.check_levels(old_level)
        check_history(ring)

    first, *rest = (ring.machines[rank] for rank in order)
    switch(first, ring.new)
    use_while_mixed(ring)
    if old_level < TLS_LEVEL:
        contains(first.log(), "its connections are not TLS")
        contains(first.ctl("rekey").stderr, "finish the upgrade")
    switch(first, ring.old)
    switch(first, ring.new)
    if len(order) > 2:
        # A ring of two stays one, since its single link and its tied votes are what it tests.
        ring.admit(ring.new, through=rest[0])
        rest.insert(1, ring.admit(ring.old, through=first))
        ring.check_levels(old_level)
        check_history(ring)
        use_while_mixed(ring)
    for machine in rest:
        switch(machine, ring.new)
    same(first.ask("rekey")["members"], list(ring.ranks))
    switch(first, ring.old)
    switch(first, ring.new)
    run_jobs(ring)
    check_history(ring)
    lives = ring.close()
    same(violations(lives) + ring.crashes(), [])
    print(f"# {summarise(lives)}")


def attempt(ring: MixedRing, order: Sequence[int], how: signal.Signals) -> None:
    try:
        upgrade(ring, order, how)
    except Exception as failure:
        for machine in ring.present():
            failure.add_note(f"{machine}, {age(ring, machine)}:\n{machine.log()[-2500:]}")
        raise
    finally:
        ring.abandon()


def main(old: Build, new: Build, word: str) -> int:
    for build in old, new:
        guest = Path(os.environ["CHAOS_WORK"], f"guest-{build.directory.name}")
        build.compile("guest", build.header_dirs, guest)
    report = Report()
    for size, orders in ORDERS.items():
        for (name, order), (ending, how) in itertools.product(orders.items(), ENDINGS.items()):
            title = f"a ring of {size}, {name}, by {ending}"
            if word in title:
                report.run(title, attempt, MixedRing(report.count, old, new), order, how)
    for kind, sight in sights.items():
        print(re.sub(r"(?m)^", "# ", f"== {kind}\n{sight.rstrip()}"))
    assert report.count, f"no upgrade has {word!r} in its title"
    return report.end()


if __name__ == "__main__":
    sys.exit(main(Build(sys.argv[1]), Build(sys.argv[2]), sys.argv[3]))
