"""ringd(8) and ringd.conf(5), as far as loopback can show them."""

import grp
import os
import re
import signal
import socket
import stat
import time
from pathlib import Path
from typing import Any

from daemons import PORT, Lab, Node, in_config_syntax, use
from shapes import check
from table import case
from tap import contains, same, until

RANGES = {
    "heartbeat_ms": (10, 60_000),
    "failure_timeout_ms": (50, 600_000),
    "subscriber_timeout_ms": (100, 600_000),
    "retain_mib": (1, 16_384),
    "spin_us": (0, 1_000_000),
    "mpi_port_low": (1024, 65_535),
    "mpi_port_high": (1024, 65_535),
}


def reload(node: Node, **settings: Any) -> None:
    node.configure(**settings)
    node.daemon.signal(signal.SIGHUP)
    node.ctl("status")  # which the daemon answers after the signal
    node.ctl("status")
    use("ringd", "SIGHUP")


@case
def ringd_gives_help_its_version_and_its_exit_statuses(lab: Lab) -> None:
    contains(lab.ringd("--help").ends().out, "--join", "--state-dir")
    same(
        lab.ringd("--version").ends().out.split()[1], lab.ringctl("--version").ends().out.split()[1]
    )
    contains(lab.ringd("--no-such-flag").ends(2).err, "--no-such-flag")
    contains(lab.ringd("--check-config", "--config", "missing.conf").ends(1).err, "missing.conf")


@case
def check_config_takes_every_documented_value_and_starts_nothing(lab: Lab) -> None:
    a = lab.node("a")

    def judge(text: str, status: int = 0) -> str:
        a.config.write_text(text)
        return (
            lab.ringd("--config", a.config, "--state-dir", a.state_dir, "--check-config")
            .ends(status)
            .err
        )

    for end in 0, 1:
        judge(in_config_syntax({name.upper(): span[end] for name, span in RANGES.items()}))
    for listen in "127.0.0.1", "127.0.0.1:7471", ":7471", "[::1]:7471", "[::]":
        judge(f'listen = "{listen}";')
    judge(in_config_syntax({"name": "x.Y-z_" + "9" * 57, "join": [a.address] * 32}))
    for bad in "nonsense = 1;", "spin_us = -1;", "retain_mib = 2;", 'name = "7";':
        contains(judge(f"# a comment\nretain_mib = 1;\n{bad}\n", 1), "a.conf:3")
    for name in "left", "right":
        judge(f'name = "{name}";', 1)
        use("ringd", name)
    assert not a.state_dir.exists()


@case
def the_file_sets_a_node_up_and_flags_override_it(lab: Lab) -> None:
    a, b, c = lab.node("a"), lab.node("b"), lab.node("c")
    for node in a, c:
        node.configure(
            name="a",
            listen=a.address,
            interface="lo" if node is a else "none0",
            state_dir=a.state_dir,
            key_file=a.key_file,
            socket=a.socket,
        )
    a.start_with("--config", a.config)
    check(
        "status",
        a.wait(1),
        {
            "name": "a",
            "address": a.address,
            "interface": "lo",
            "key_file": str(a.key_file.resolve()),
        },
    )
    assert (a.state_dir / "state.json").exists()
    b.configure(join=[c.address, a.address])
    b.start()
    b.wait(2)
    c.key_file = lab.file("copy", a.key_file.read_bytes())
    contains(c.start("--join", a.address).ends(1).err, "none0")
    c.start("--interface", "lo", "--join", f"{lab.node('z').address},{b.address}")
    check(
        "status",
        c.wait(3),
        {
            "name": "c",
            "address": c.address,
            "interface": "lo",
            "key_file": str(c.key_file.resolve()),
        },
    )
    assert (c.state_dir / "state.json").exists()


@case
def a_token_comes_from_a_variable_a_flag_or_a_setting(lab: Lab) -> None:
    (a,) = lab.ring("a")
    b, c, d = (lab.node(name) for name in "bcd")
    for node in b, c, d:
        node.key_file = lab.work / f"{node.name}.key"
    contains(b.start("--join", a.address).ends(1).err, "token")
    tokens = [a.ask("invite")["token"] for _ in range(3)]
    b.start("--join", a.address, env={"RING_TOKEN": tokens[0]})
    c.start("--join", a.address, "--token-file", lab.file("c.token", f"{tokens[1]}\n"))
    d.configure(token_file=lab.file("d.token", tokens[2]), join=a.address)
    d.start()
    a.wait(4)
    use("environment", "RING_TOKEN")


@case
def a_signal_stops_a_node_which_keeps_its_rank(lab: Lab) -> None:
    a, b = lab.ring("ab")
    for number in signal.SIGTERM, signal.SIGINT:
        b.daemon.signal(number).ends()
        check("status", a.wait(1), {"absent": [{"name": "b", "reason": "stopped"}]})
        b.start("--join", a.address, "--token", a.ask("invite")["token"])  # which do no harm
        same(b.wait(2)["rank"], 1)
        use("ringd", number.name)


@case
def a_lone_node_gives_up_its_ring_to_join_another(lab: Lab) -> None:
    (a,) = lab.ring("a")
    (b,) = lab.ring("b")
    b.stop()
    b.key_file.chmod(0o640)
    contains(b.start("--join", a.address).ends(1).err, str(b.key_file))
    b.key_file.chmod(0o600)
    b.start("--join", a.address)
    check("status", b.wait(2), {"rank": 1, "ring": a.wait(2)["ring"]})


@case
def the_level_of_the_log_is_live(lab: Lab) -> None:
    """Each round gives the daemon a reason for a line at each level."""
    (a,) = lab.ring("a")
    marks = {
        "error": "old settings",
        "warning": "restart: retain_mib",
        "info": "replaced its engine",
        "debug": "closed the connection",
    }
    for count, level in enumerate(marks, 1):
        reload(a, log_level=level)
        before, status = len(a.daemon.err), a.wait(1)
        reload(a, log_level=level, retain_mib=8)
        reload(a, heartbeat_ms=0)
        socket.create_connection((a.host, PORT)).close()
        os.kill(status["engine_pid"], signal.SIGKILL)
        until(lambda: a.wait(1)["view"] > status["view"], "the engine is replaced")
        same(
            [mark for mark in marks.values() if mark in a.daemon.err[before:]],
            list(marks.values())[:count],
        )
        use("ringd", level)


@case
def the_socket_gets_its_group_and_mpi_its_ports(lab: Lab) -> None:
    own = [os.getegid(), *os.getgroups()]
    group = [entry for entry in grp.getgrall() if os.geteuid() == 0 or entry.gr_gid in own][-1]
    (plain,) = lab.ring("a")
    same(stat.S_IMODE(plain.socket.stat().st_mode) & 0o077, 0)
    (b,) = lab.ring("b", socket_group=group.gr_name, mpi_port_low=18600, mpi_port_high=18699)
    same((b.socket.stat().st_gid, b.socket.stat().st_mode & 0o027), (group.gr_gid, 0o020))
    assert re.fullmatch(r".*:186\d\d", b.ask("status")["mpi_address"])


@case
def the_failure_timeout_says_when_a_silent_node_is_lost(lab: Lab) -> None:
    a, b = lab.ring("ab")
    c, d = lab.ring("cd", failure_timeout_ms=1300)
    for node in b, d:
        node.daemon.signal(signal.SIGSTOP)
    check("status", c.wait(1), {"absent": [{"name": "d", "reason": "lost"}]})
    check("status", a.ask("status"), {"state": "working", "absent": []})


@case
def a_node_retains_so_much_and_waits_so_long_for_a_reader(lab: Lab) -> None:
    (a,) = lab.ring("a", retain_mib=1)
    stuck = a.listen().signal(signal.SIGSTOP)
    sender = a.begin("send", stdin=None)
    reload(a, retain_mib=1, subscriber_timeout_ms=100)  # from a minute, which no case waits
    sender.write_input(b"".join(b"%04d" % number + b"x" * 65_000 + b"\n" for number in range(400)))
    sender.ends()
    stuck.signal(signal.SIGCONT).ends(1)
    assert 0 < int(a.ctl("recv", "--replay", "--count", 1).out[:4]) <= 400 - 16
    use("ringctl recv", "subscriber_timeout_ms")


def is_awake(pid: int) -> bool:
    return any(") R " in task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/stat"))


@case
def the_engine_spins_for_as_long_as_it_is_told(lab: Lab) -> None:
    (a,) = lab.ring("a")
    engine = a.ask("status")["engine_pid"]

    def awake_after_work() -> bool:
        for _ in range(3):
            a.ctl("send", "work")
        time.sleep(0.05)  # a thousand times the default
        return all(is_awake(engine) for _ in range(20))

    until(lambda: not awake_after_work(), "the engine sleeps")
    reload(a, spin_us=1_000_000)
    until(awake_after_work, "the engine spins")
