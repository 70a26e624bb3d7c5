"""ringctl(1): top, metrics and doctor."""

import json
import re
import signal
import socket
import struct
from typing import Any

from daemons import PORT, Lab, Node, use
from shapes import TEXT, TIME, Above, Each, check
from table import case
from tap import DEADLINE_S, contains, same

COLUMNS = "A SENT/s", "B SENT/s", "DELIV/s", "BYTES/s", "RTT ms", "LOAD/CPU", "JOBS"
COLOUR = re.compile(r"\033\[[\d;]*m")


@case
def top_gives_each_nodes_figures(lab: Lab) -> None:
    a, b, c = lab.ring("abc")
    c.stop()
    a.wait(2)
    a.begin("exec", "--nodes", "b", "--", "sh", "-c", "echo begun; exec sleep 60").says("begun")
    rates = {"sent": float, "delivered": float, "delivered_bytes": float}
    member = {
        "round_trip_us": Above(0),
        "load": float,
        "cpus": Above(0),
        "per_second": {"A": rates, "B": rates},
    }
    check(
        "top",
        a.ask("top", "--interval", 0.1),
        {
            "name": "a",
            "rank": 0,
            "view": 4,
            "state": "working",
            "detail": TEXT,
            "quorate": True,
            "absent": [{"name": "c"}],
            "changes": Each({"view": int, "time": TIME, "reason": TEXT}),
            "jobs": [{"job": 1, "state": "running"}],
            "members": [
                member | {"rank": 0, "name": "a", "jobs": []},
                member | {"rank": 1, "name": "b", "jobs": [1]},
            ],
        },
    )
    text = a.ctl("top", "--interval", 0.1, "--count", 2).out
    same([text.count(column) for column in COLUMNS], [2] * len(COLUMNS))
    use("ringctl top", *COLUMNS)

    watching = a.begin("top", "--interval", 0.1, "--count", 1000, "--json").says("\n")
    while not any(
        json.loads(line)["members"][1]["per_second"]["A"]["sent"] > 0
        for line in watching.out.split("\n")[:-1]
    ):
        assert watching.running(), "top showed no traffic"
        b.ctl("send", "counted")
    use("json top", "traffic")  # whose form per_second has


@case
def top_shows_a_silent_node_and_ends_at_q(lab: Lab) -> None:
    a, b = lab.ring("ab")
    live = a.on_terminal("top --interval 0.1", stdin=None).says("RTT ms")
    b.daemon.signal(signal.SIGSTOP)
    report = a.begin("top", "--interval", 0.1, "--json")
    live.says("no answer").write_input(b"q")
    live.ends()
    check(
        "top",
        report.ends().json()["members"][1],
        {"name": "b", "round_trip_us": None, "load": None, "per_second": None},
    )
    use("ringctl top", "no answer", "q")


@case
def colour_is_for_terminals_unless_a_variable_forbids_it(lab: Lab) -> None:
    (a,) = lab.ring("a")
    assert COLOUR.search(a.on_terminal("status").ends().out)
    assert not COLOUR.search(a.on_terminal("status", env={"NO_COLOR": "1"}).ends().out)
    assert not COLOUR.search(a.ctl("status").out)
    use("environment", "NO_COLOR")


@case
def metrics_count_what_the_node_did(lab: Lab) -> None:
    a, b, c = lab.ring("abc")
    c.stop()
    b.wait(2)
    b.ctl("send", stdin=b"one\ntwo\n")

    def alone(value: Any) -> list[Any]:
        return [{"labels": {}, "value": value}]

    def by_type(value: Any) -> list[Any]:
        return [{"labels": {"type": "A"}, "value": value}, {"labels": {"type": "B"}, "value": 0}]

    link = [{"labels": {"peer": "0"}, "value": Above(0)}]
    expected = {
        "ringd_up": alone(1),
        "ringd_quorate": alone(1),
        "ringd_rank": alone(1),
        "ringd_view": alone(4),
        "ringd_members": alone(2),
        "ringd_absent_nodes": alone(1),
        "ringd_awaited_nodes": alone(0),
        "ringd_links": alone(1),
        "ringd_clients": alone(Above(0)),
        "ringd_node_info": [
            {"labels": {"name": "b", "address": b.address, "version": TEXT}, "value": 1}
        ],
        "ringd_engine_replacements_total": alone(0),
        "ringd_sent_messages_total": by_type(2),
        "ringd_delivered_messages_total": by_type(2),
        "ringd_delivered_bytes_total": by_type(Above(6)),
        "ringd_link_sent_bytes_total": link,
        "ringd_link_received_bytes_total": link,
    }
    report, text = b.ask("metrics"), b.ctl("metrics").out
    check("metrics", report, {"metrics": Each({"name": TEXT})})
    families = {family["name"]: family for family in report["metrics"]}
    for name, samples in expected.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        check("metrics", families[name], {"type": kind, "help": TEXT, "samples": samples})
        contains(text, f"# HELP {name} ", f"# TYPE {name} {kind}\n{name}")
    contains(text, "\nringd_absent_nodes 1\n", '\nringd_sent_messages_total{type="A"} 2\n')
    same(re.findall(r"(?m)^[^#].*", c.ctl("metrics", status=1).out), ["ringd_up 0"])
    use("ringctl metrics", *expected, "ringd_up 0")


def diagnose(node: Node, *words: object, finds: dict[str, str]) -> None:
    """`finds` has a level for each check. The flags that `words` lack are the node's own."""
    own = {
        "--config": node.config,
        "--listen": node.address,
        "--state-dir": node.state_dir,
        "--key-file": node.key_file,
    }
    flags = [word for flag, value in own.items() if flag not in words for word in (flag, value)]
    healthy = "problem" not in finds.values()
    report = node.ask("doctor", *words, *flags, status=0 if healthy else 1)
    check("doctor", report, {"healthy": healthy, "findings": Each({"text": TEXT})})
    for name, level in finds.items():
        found = [
            item for item in report["findings"] if (item["check"], item["level"]) == (name, level)
        ]
        assert found, f"no {level} of {name} in {report}"
        remedy = {"remedy": TEXT} if level in ("warning", "problem") else {}
        check("doctor", found, Each({"check": name, "level": level, **remedy}))


@case
def doctor_examines_a_ring(lab: Lab) -> None:
    a, b, c = lab.ring("abc")
    c.stop()
    a.wait(2)
    diagnose(
        a,
        finds={
            "mpich": "ok",
            "daemon": "ok",
            "quorum": "ok",
            "peer": "ok",
            "absent": "warning",
            "control_port": "warning",
        },
    )
    newcomer = lab.node("d")
    diagnose(
        newcomer,
        f"{a.address},{b.address}",
        "--interface",
        "lo",
        finds={"interface": "ok", "peer": "ok"},
    )
    diagnose(newcomer, a.address, "--key-file", "missing", finds={"key": "skipped"})
    diagnose(
        newcomer,
        a.address,
        "--key-file",
        lab.file("other", "the key of another ring"),
        finds={"key": "problem"},
    )
    assert not newcomer.state_dir.exists()


@case
def doctor_needs_no_daemon(lab: Lab) -> None:
    a = lab.node("a")
    diagnose(a, "--config", lab.file("bad.conf", "heartbeat_ms = 0;"), finds={"config": "problem"})
    diagnose(
        a,
        "--state-dir",
        lab.file("damaged/state.json", "{").parent,
        "--interface",
        "none0",
        finds={"daemon": "problem", "state": "problem", "interface": "problem"},
    )
    with socket.create_server((a.host, 0)) as taken:
        port = taken.getsockname()[1]
        a.configure(mpi_port_low=port, mpi_port_high=port)
        diagnose(a, finds={"mpi_port": "problem"})


@case
def doctor_tells_a_peer_of_another_version(lab: Lab) -> None:
    """The hello, which is the same in every version, comes back with a version far ahead."""
    lab.file("key", "sixteen bytes or more")
    a, future = lab.node("a"), lab.node("z")
    with socket.create_server((future.host, PORT)) as server:
        server.settimeout(DEADLINE_S)
        doctor = a.begin(
            "doctor",
            future.address,
            "--config",
            a.config,
            "--listen",
            a.address,
            "--state-dir",
            a.state_dir,
            "--key-file",
            a.key_file,
            "--json",
        )
        with server.accept()[0] as link:
            hello = bytearray(link.recv(4096))
            struct.pack_into("<HH", hello, len(hello) - 48, 999, 999)
            link.sendall(hello)
            findings = doctor.ends(1).json()["findings"]
    check("doctor", findings[-1], {"check": "version", "level": "problem", "remedy": TEXT})
