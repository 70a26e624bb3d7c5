"""Scenarios of one kind of fault each, which measure a figure or check a behaviour."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from history import Life
from testbed import Drop, Failure, Host, Testbed, Traffic, heal, names, until

KILL_LIMIT_S = 0.5
SILENCE_LIMIT_S = 2.0
ENGINE_DEBT_S = 2.0  # a node whose engines die more often than this steps out
HANG_UP_S = 6.5  # by when a daemon has closed a connection that is silent


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def without(hosts: Sequence[Host], gone: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if host not in gone]


def kill(_: Testbed, victims: Sequence[Host]) -> None:
    for host in victims:
        host.signal(signal.SIGKILL)


def freeze(_: Testbed, victims: Sequence[Host]) -> None:
    for host in victims:
        host.signal(signal.SIGSTOP)


def cut(testbed: Testbed, victims: Sequence[Host]) -> None:
    Drop(victims, without(testbed.hosts, victims)).apply_both_ways()


Fault = Callable[[Testbed, Sequence[Host]], None]


def mend(testbed: Testbed, fault: Fault, victims: Sequence[Host]) -> None:
    heal()
    for host in victims:
        if fault is kill:
            host.await_end()
            host.start()
        host.signal(signal.SIGCONT)
    testbed.settle()


def resumed(life: Life, view: int, member_count: int) -> float:
    """When it first got a broadcast in a view after `view` that has so many members."""
    return min(
        stretch.broadcasts[0].time
        for stretch in life.stretches
        if stretch.view > view and len(stretch.ranks) == member_count and stretch.broadcasts
    )


def outage_s(testbed: Testbed, survivors: Sequence[Host], strike: Callable[[], object]) -> float:
    """From just before the fault until the last survivor delivers again, in a new view."""
    view = survivors[0].status()["view"]
    moment = time.monotonic()
    strike()
    until(lambda: survivors[0].witness.life.stretches[-1].view > view, "the view changes")
    testbed.settle(survivors)
    return max(resumed(host.witness.life, view, len(survivors)) for host in survivors) - moment


def restart(testbed: Testbed, host: Host, traffic: Traffic) -> None:
    host.signal(signal.SIGTERM)
    host.await_end()
    host.traffic = traffic
    host.start()
    testbed.settle()


def recovery(testbed: Testbed, rounds: int) -> None:
    """How soon the survivors go on after a kill, a freeze and a cut."""
    testbed.form(5)
    a, _, c, d, e = testbed.members
    late = 0
    for title, victims in ("the founder", [a]), ("two neighbours", [d, e]), ("the sender", [c]):
        if victims == [c]:
            restart(testbed, c, Traffic(pause_ms=0))  # so it has the token nearly all the time
        for fault in kill, freeze, cut:
            limit_s = KILL_LIMIT_S if fault is kill else SILENCE_LIMIT_S
            times = []
            for _round in range(rounds):
                testbed.note(f"{fault.__name__}: {names(victims)}")
                survivors = without(testbed.members, victims)
                times.append(outage_s(testbed, survivors, lambda: fault(testbed, victims)))
                mend(testbed, fault, victims)
            late += max(times) > limit_s
            span = f"{min(times):.2f} to {max(times):.2f} s"
            print(f"{fault.__name__:6} {title:14} {span}, against a limit of {limit_s} s")
    require(not late, f"{late} cases were over their limit; the load was {os.getloadavg()[0]:.1f}")


def require_undisturbed(testbed: Testbed, hosts: Sequence[Host], moment: float) -> None:
    """Since then these hosts have kept their clients and membership, and every send succeeded."""
    for host in hosts:
        life = host.witness.life
        require(life.subscribed < moment and not life.hushed, f"{host} lost its clients")
        sizes = [len(stretch.ranks) for stretch in life.stretches]
        require(sizes == sorted(sizes), f"{host} saw a member excluded")
        failed = [post for post in life.posts if post.time > moment and post.outcome != "confirmed"]
        require(not any(post.outcome for post in failed), f"sends failed at {host}")
    require(not testbed.aborts(), "MPICH aborted an engine")


def replacements(hosts: Sequence[Host]) -> list[int]:
    return [host.status()["engine_replacements"] for host in hosts]


def engines(testbed: Testbed, rounds: int) -> None:
    """An engine alone is killed or frozen, and the clients notice only a pause."""
    testbed.form(5)
    members = testbed.members
    moment = time.monotonic()
    for number in signal.SIGKILL, signal.SIGSTOP:
        times = []
        for host in rounds * members:
            testbed.note(f"{number.name} to the engine of {host}")
            times.append(outage_s(testbed, members, lambda: host.signal_engine(number)))
        print(f"{number.name}: {len(times)} engines, paused {min(times):.2f} to {max(times):.2f} s")
    require_undisturbed(testbed, members, moment)
    require(replacements(members) == [2 * rounds] * len(members), "other engines were replaced")


def topple(testbed: Testbed, rounds: int) -> None:
    """Peers die and are cut off under the heaviest load, and no other engine follows them."""
    testbed.form(4)
    toppled = 0
    for turn in range(rounds):
        victim = testbed.members[turn % len(testbed.members)]
        survivors = without(testbed.members, [victim])
        before = sum(replacements(survivors))
        testbed.note(f"killing the engine of {victim}, then the node")
        outage_s(testbed, testbed.members, lambda: victim.signal_engine(signal.SIGKILL))
        outage_s(testbed, survivors, lambda: kill(testbed, [victim]))
        mend(testbed, kill, [victim])

        # Under loss a cut leaves half a frame behind, on a connection that is closed later.
        testbed.note(f"cutting off {victim}")
        Drop([victim], survivors, percent=30).apply()
        time.sleep(0.1)
        outage_s(testbed, survivors, lambda: cut(testbed, [victim]))
        time.sleep(HANG_UP_S)
        mend(testbed, cut, [victim])
        toppled += sum(replacements(survivors)) - before
    print(f"{3 * rounds} faults toppled {toppled} other engines; MPICH aborted {testbed.aborts()}")
    require(toppled == 0 and not testbed.aborts(), "engines toppled one another")


def minority(testbed: Testbed) -> None:
    """The smaller side of a partition refuses sends, says why, and rejoins with its ranks."""
    testbed.form(5)
    few, many = testbed.members[:2], testbed.members[2:]
    ranks = [host.status()["rank"] for host in few]
    outage_s(testbed, many, lambda: cut(testbed, few))
    for host in few:

        def awaited() -> set[str]:
            return {node["name"] for node in host.status()["waiting_for"]}

        until(lambda: awaited() == {other.name for other in many}, f"{host} names the missing", 10)
        status, refusal = host.status(), host.ctl("send", "anyone there?")
        print(f"{host} is {status['detail']}\n{refusal.stderr}", end="")
        require(not status["quorate"] and "quorum" in status["detail"], f"{host} does not say why")
        require(refusal.returncode == 1 and "refused" in refusal.stderr, f"{host} took a send")

    moment = time.monotonic()
    mend(testbed, cut, few)
    print(f"{names(few)} were back {time.monotonic() - moment:.2f} s after the network")
    require([host.status()["rank"] for host in few] == ranks, "ranks changed")
    for host in testbed.members:
        told = any(stretch.after_gap for stretch in host.witness.life.stretches)
        require(told == (host in few), f"{host} was {'' if told else 'not '}told of a gap")


def link(testbed: Testbed) -> None:
    """One link breaks. One of its ends stays out, and the rest work undisturbed, until it mends."""
    testbed.form(5)
    onlooker, left, right = testbed.members[:3]
    for title, strike, cause in (
        ("both ways", Drop([left], [right]).apply_both_ways, "control port"),
        ("one way", Drop([left], [right]).apply, "control port"),
        ("MPI ports alone", Drop([left], [right], mpi_only=True).apply_both_ways, "MPI port"),
    ):
        testbed.note(f"cutting {left} from {right}, {title}")
        view, moment = onlooker.status()["view"], time.monotonic()
        strike()
        until(lambda: onlooker.status()["absent"], "an end of the link is excluded")
        absent = {node["name"] for node in onlooker.status()["absent"]}
        require(absent in ({left.name}, {right.name}), f"{title}: {absent} were excluded")
        out = left if left.name in absent else right
        rest = without(testbed.members, [out])
        testbed.settle(rest)
        pause_s = max(resumed(host.witness.life, view, len(rest)) for host in rest) - moment

        view = onlooker.status()["view"]
        time.sleep(5)
        require(onlooker.status()["view"] == view, f"{title}: the ring did not stay calm")
        until(lambda: cause in out.status()["detail"], f"{out} names the {cause}", 20)
        detail = out.status()["detail"]
        print(f"{title}: the rest went on after {pause_s:.2f} s; {out} is {detail}")
        require("--force" not in detail, f"{out} advises making a second ring")
        mend(testbed, cut, [out])


def hogs(testbed: Testbed, seconds: int, per_core: int) -> None:
    """A busy machine is not taken for a dead one."""
    testbed.form(5)
    view, moment = testbed.members[0].status()["view"], time.monotonic()
    # Each has a session of its own, as the daemons do: the kernel may share time out by session.
    spinners = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True)
        for _ in range(per_core * len(os.sched_getaffinity(0)))
    ]
    time.sleep(seconds)
    load = os.getloadavg()[0]
    for spinner in spinners:
        spinner.kill()
        spinner.wait()
    testbed.settle()
    changes = testbed.members[0].status()["view"] - view
    print(f"{len(spinners)} hogs for {seconds} s, at a load of {load:.1f}: {changes} view changes")
    require_undisturbed(testbed, testbed.members, moment)


def holdings(host: Host) -> dict[str, int]:
    """Shared memory is left out of the memory: its logs fill up to a fixed size."""
    found = {"/dev/shm files": len(os.listdir(f"/proc/{host.holder}/root/dev/shm"))}
    for title, pid in ("daemon", host.daemon.pid), ("engine", host.engine_pid()):
        process = Path(f"/proc/{pid}")
        private = (process / "status").read_text().partition("RssAnon:")[2]
        found[f"{title} KiB"] = int(private.split()[0])
        found[f"{title} descriptors"] = len(os.listdir(process / "fd"))
    return found


def require_flat(
    testbed: Testbed, title: str, cycles: int, cycle: Callable[[], None], renewed: Host | None
) -> None:
    """Compare what each member holds after a warm-up, and after that many more cycles.

    The engine of `renewed` is a new process each time, so its size says nothing of leaks.
    """
    if cycles == 0:
        return
    slack = {"KiB": 2048, "descriptors": 2, "files": 0}
    samples = []
    for count in max(cycles // 10, 1), cycles:
        for _ in range(count):
            cycle()
        time.sleep(HANG_UP_S)
        samples.append([holdings(host) for host in testbed.members])
    grown = []
    for host, before, after in zip(testbed.members, *samples):
        changes = ", ".join(f"{key} {before[key]} to {after[key]}" for key in before)
        print(f"{cycles} {title}: {host}: {changes}")
        limits = {key: amount + slack[key.split()[-1]] for key, amount in before.items()}
        if host is renewed:
            del after["engine KiB"]
        grown += [f"{host}'s {key}" for key in after if after[key] > limits[key]]
    require(not grown, f"{title} made these grow: {', '.join(grown)}")


def soak(testbed: Testbed, joins: int, kills: int) -> None:
    """Memory, descriptors and /dev/shm stay flat through joins, leaves and engine kills."""
    testbed.form(3)
    visitor, victim = testbed.hosts[3], testbed.members[1]

    def visit() -> None:
        testbed.join(visitor)
        testbed.settle()
        require(visitor.ctl("leave").returncode == 0, f"{visitor} could not leave")
        visitor.await_end()
        testbed.members.remove(visitor)

    def kill_engine() -> None:
        outage_s(testbed, testbed.members, lambda: victim.signal_engine(signal.SIGKILL))
        time.sleep(ENGINE_DEBT_S)

    require_flat(testbed, "joins and leaves", joins, visit, None)
    require(not os.listdir(f"/proc/{visitor.holder}/root/dev/shm"), f"{visitor} left shared memory")
    require_flat(testbed, "engine kills", kills, kill_engine, victim)
    require(not any(replacements(without(testbed.members, [victim]))), "other engines died")


def races(testbed: Testbed, rounds: int) -> None:
    """Links are made and dropped under traffic, for a build with ThreadSanitizer."""
    engine = Path(testbed.witness_program).parents[2] / "daemon/ringd-engine"
    require(b"__tsan_init" in engine.read_bytes(), "set RINGD_BUILD to a -Db_sanitize=thread build")
    os.environ["TSAN_OPTIONS"] = f"suppressions={Path(__file__).with_name('mpich.supp')}"
    for host in testbed.hosts:
        host.configure(failure_timeout_ms=5000)
    testbed.form(3)
    for turn in range(rounds):
        restart(testbed, testbed.members[1 + turn % 2], testbed.traffic)
