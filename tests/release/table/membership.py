"""ringctl(1): its own options, and status, wait, invite, leave and evict."""

import os
import re
import signal
from pathlib import Path
from typing import Any

from daemons import Lab, Node, use
from shapes import TEXT, TIME, Above, check
from table import case
from tap import contains, same

VERSION = re.compile(r"\d+\.\d+\.\d+.*")


def named(node: Node, rank: int) -> dict[str, Any]:
    return {"rank": rank, "name": node.name, "address": node.address}


@case
def ringctl_gives_help_its_version_and_its_exit_statuses(lab: Lab) -> None:
    contains(lab.ringctl("--help").ends().out, "status", "scatter", "doctor")
    contains(lab.ringctl("send", "--help").ends().out, "--channel", "ringctl send")
    assert VERSION.fullmatch(lab.ringctl("--version").ends().out.split()[1])
    contains(lab.ringctl("no-such-command").ends(2).err, "no-such-command")
    contains(lab.node("a").ctl("status", status=1).err, "a.sock")


@case
def the_socket_flag_comes_before_the_variable(lab: Lab) -> None:
    a, b = lab.ring("ab")
    at_b = {"RING_SOCKET": str(b.socket)}
    same(lab.ringctl("status", "--json", env=at_b).ends().json()["name"], "b")
    same(a.ask("status", env=at_b)["name"], "a")
    use("environment", "RING_SOCKET")


@case
def status_and_wait_describe_the_ring(lab: Lab) -> None:
    a, b, c, d = lab.ring("abcd")
    d.stop()
    b.wait(3)
    b.ctl("send", "one")
    b.ctl("send", "--to", "b", "two")
    once = {"sent": int, "delivered": Above(0), "delivered_bytes": Above(0)}
    link = {"port": TEXT, "opened_in_view": Above(1), "bytes_sent": int, "bytes_received": int}
    for status in b.ask("status"), b.wait(3):
        status["links"].sort(key=lambda each: each["peer"])
        check(
            "status",
            status,
            named(b, 1)
            | {
                "interface": "lo",
                "version": VERSION,
                "state": "working",
                "detail": TEXT,
                "quorate": True,
                "ring": a.ask("status")["ring"],
                "view": 5,
                "left": 0,
                "right": 2,
                "members": [
                    named(node, rank) | {"version": VERSION} for rank, node in enumerate((a, b, c))
                ],
                "absent": [
                    named(d, 3) | {"version": VERSION, "last_seen": TIME, "reason": "stopped"}
                ],
                "waiting_for": [],
                "links": [link | {"peer": 0}, link | {"peer": 2}],
                "traffic": {"A": once | {"sent": 1}, "B": once | {"sent": 1}},
                "changes": [{"view": view, "time": TIME, "reason": TEXT} for view in range(2, 6)],
                "pid": b.daemon.popen.pid,
                "engine_pid": int,
                "engine_replacements": 0,
                "mpi_address": re.compile(r"127\.[\d.]+:\d+"),
                "key_file": str(b.key_file.resolve()),
                "clients": Above(0),
            },
        )
        check("status", status, {"ring": Above(0)})
    contains(Path(f"/proc/{status['engine_pid']}/comm").read_text(), "engine")
    text = b.ctl("status").out
    assert text.startswith("healthy"), text
    contains(text, a.address, c.address, d.address)
    use("ringctl status", "healthy")


@case
def wait_outlasts_a_missing_daemon_and_wants_the_exact_number(lab: Lab) -> None:
    a, b = lab.node("a"), lab.node("b")
    waiting = a.begin("wait", "--members", 2)
    a.start()
    a.wait(1)
    a.ctl("wait", "--members", 2, "--timeout", 0.1, status=1)
    assert waiting.running()
    b.start("--join", a.address)
    waiting.ends()
    a.ctl("wait", "--members", 1, "--timeout", 0.1, status=1)


@case
def a_node_is_joining_until_its_member_is_up(lab: Lab) -> None:
    lab.file("key", "sixteen bytes or more")
    a, b = lab.node("a"), lab.node("b")
    b.start("--join", a.address)
    check(
        "status",
        b.reaches("joining"),
        {"state": "joining", "rank": None, "left": None, "right": None, "quorate": False},
    )
    a.start()
    same(b.wait(2)["rank"], 1)


@case
def a_node_is_changing_or_leaving_while_another_does_not_answer(lab: Lab) -> None:
    a, b, c = lab.ring("abc")
    c.daemon.signal(signal.SIGSTOP)
    os.kill(a.ask("status")["engine_pid"], signal.SIGKILL)
    check("status", b.reaches("changing"), {"state": "changing", "quorate": True})
    b.daemon.signal(signal.SIGTERM)
    check("status", b.reaches("leaving"), {"state": "leaving"})
    c.daemon.signal(signal.SIGCONT)
    b.daemon.ends()
    check("status", a.wait(2), {"engine_replacements": Above(0)})


@case
def a_stopped_node_returns_with_its_rank_once_it_can(lab: Lab) -> None:
    a, b = lab.ring("ab")
    b.stop()
    a.stop()
    b.start()
    check("status", b.reaches("returning"), {"state": "returning", "quorate": False, "left": None})
    a.start()
    same(b.wait(2)["rank"], 1)


@case
def only_force_evicts_without_a_quorum(lab: Lab) -> None:
    a, b = lab.ring("ab", failure_timeout_ms=1000)
    ring = b.ask("status")["ring"]
    a.kill()
    check(
        "status",
        b.reaches("no quorum"),
        {"state": "no quorum", "quorate": False, "waiting_for": [named(a, 0)]},
    )
    assert b.ctl("status").out.startswith("no quorum")
    b.ctl("evict", "a", status=1)
    check("leave", b.ask("evict", "a", "--force"), {"name": "a", "rank": 0, "forced": True})
    assert b.wait(1)["ring"] != ring


@case
def an_invitation_works_once_and_brings_the_key(lab: Lab) -> None:
    (a,) = lab.ring("a")
    b, c = lab.node("b"), lab.node("c")
    b.key_file, c.key_file = lab.work / "b.key", lab.work / "c.key"
    contains(a.ctl("invite").out, f"ringd --join {a.address} --token ")
    invitation = a.ask("invite")
    check(
        "invite",
        invitation,
        {
            "address": a.address,
            "token": TEXT,
            "expires_in_s": 600,
            "command": f"ringd --join {a.address} --token {invitation['token']}",
        },
    )
    flags = invitation["command"].split()[1:]
    b.start(*flags)
    b.wait(2)
    same(b.key_file.read_text(), a.key_file.read_text())
    contains(c.start(*flags).ends(1).err, "token")


@case
def leave_and_evict_free_the_name_but_not_the_rank(lab: Lab) -> None:
    a, b, c, d = lab.ring("abcd")
    check("leave", b.ask("leave"), {"name": "b", "rank": 1})
    b.daemon.ends()
    a.wait(3)
    check("leave", a.ask("evict", "C"), {"name": "c", "rank": 2, "forced": False})
    c.daemon.ends()
    d.stop()
    a.wait(1)
    a.ctl("evict", 3)
    same(a.wait(1)["absent"], [])
    for node in b, c:
        contains(node.start().ends(1).err, "--join")
    b.start("--join", a.address)
    same(b.wait(2)["rank"], 4)
