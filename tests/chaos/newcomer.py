"""A full registry reaches a newcomer over a slow link, however often that restarts."""

import json
import random
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

from testbed import Failure, Host, Testbed, until

MIB = 1 << 20
FULL_BYTES = 48 * MIB  # less than a full registry
PAUSE_MAX_S = 2
LISTINGS = (("kv", "list"), ("jobs", "--all"), ("names",))


def sent_bytes(host: Host) -> int:
    lines = Path(f"/proc/{host.holder}/net/dev").read_text().splitlines()
    return next(int(line.split()[9]) for line in lines if line.split()[0] == "eth0:")


def listings(host: Host) -> list[Any]:
    answers = [host.ctl(*command, "--json") for command in LISTINGS]
    for answer in answers:
        if answer.returncode != 0:
            raise Failure(f"{host} cannot list its registry: {answer.stderr.strip()}")
    values, jobs, names = (json.loads(answer.stdout) for answer in answers)
    return [values["entries"], jobs["jobs"], names["names"]]


def fill(host: Host) -> tuple[subprocess.Popen[bytes], list[Any]]:
    filler = subprocess.Popen([host.testbed.programs / "filler", host.socket], stdout=subprocess.PIPE)
    assert filler.stdout
    counts = [int(word) for word in filler.stdout.readline().split()]
    values, jobs, names = everything = listings(host)
    if counts != [len(values), len(names)] or not jobs:
        raise Failure(f"{counts} values and names were put, but {host} lists others")
    print(f"full: {len(values)} values, {len(jobs)} ended jobs, {len(names)} names")
    return filler, everything


def await_copy(host: Host) -> None:
    until(lambda: host.ctl("kv", "get", "v/0").returncode == 0, f"{host} has the registry")


def enter_and_end(donor: Host, new: Host, part: float, number: signal.Signals) -> None:
    """End the newcomer once that part of the registry has been sent to it."""
    before, began = sent_bytes(donor), time.monotonic()
    new.start()
    until(lambda: sent_bytes(donor) - before > part * FULL_BYTES, f"{donor} sends the registry")
    if part == 1:
        await_copy(new)
    new.signal(number)
    took_s, sent = time.monotonic() - began, (sent_bytes(donor) - before) / MIB
    new.await_end()
    new.must_join = False
    print(f"{number.name} {'after' if part == 1 else 'in'} the transfer: {sent:.0f} MiB, {took_s:.1f} s")


def check_undisturbed(host: Host, since: float, until_then: float) -> float:
    """Returns the longest time without a broadcast."""
    stretches = host.witness.life.stretches
    later = [each for each in stretches if each.broadcasts and each.broadcasts[-1].time > since]
    if any(each.after_gap or not {0, 1} <= set(each.ranks) for each in later):
        raise Failure(f"{host} saw a member lost")
    times = [each.time for stretch in later for each in stretch.broadcasts]
    times = [since, *(each for each in times if since < each < until_then), until_then]
    pause_s = max(second - first for first, second in pairwise(times))
    if pause_s > PAUSE_MAX_S:
        raise Failure(f"{host} had no broadcast for {pause_s:.1f} s")
    return pause_s


def newcomer(testbed: Testbed, restarts: int, megabits: int) -> None:
    """A full registry goes over a slow link to a newcomer that keeps restarting."""
    chance = random.Random(testbed.seed)
    donor, second, new = testbed.hosts[:3]
    testbed.form(1)
    filler, expected = fill(donor)
    testbed.join(second)
    testbed.settle()
    await_copy(second)
    shaping = f"tc qdisc add dev eth0 root tbf rate {megabits}mbit burst 256k latency 20ms"
    subprocess.run(donor.there(*shaping.split()), check=True)

    began = time.monotonic()
    new.must_join = True
    testbed.members.append(new)
    for turn in range(restarts):
        part = 1 if turn % 3 == 2 else chance.uniform(0.05, 0.8)
        enter_and_end(donor, new, part, signal.SIGTERM if turn % 2 else signal.SIGKILL)
    new.start()
    testbed.settle()
    await_copy(new)
    ended = time.monotonic()
    pause_s = max(check_undisturbed(host, began, ended) for host in (donor, second))
    print(f"no member was lost in {ended - began:.0f} s; the longest pause was {pause_s:.2f} s")
    for host in testbed.members:
        if listings(host) != expected:
            raise Failure(f"the registry of {host} is not the one that was stored")
    filler.kill()
