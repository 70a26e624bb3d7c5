"""ringctl(1): send, recv and bench."""

import base64
import json
import signal
from typing import Any

from daemons import Lab, Process, use
from shapes import Above, check
from table import case
from tap import same


def events(listener: Process) -> list[Any]:
    return [json.loads(line) for line in listener.ends().out.splitlines()]


@case
def a_broadcast_has_one_place_in_the_order_at_every_member(lab: Lab) -> None:
    a, b = lab.ring("ab")
    listeners = [node.listen("--count", 3) for node in (a, b)]
    check(
        "send",
        b.ask("send", stdin=b"one\ntwo\r\n"),
        {"confirmed": 2, "refused": 0, "unknown": 0, "first_failed": 0},
    )
    a.ctl("send", "three")
    at_a, at_b = map(events, listeners)
    message = {"event": "message", "type": "A", "seq": int, "channel": "default"}
    check(
        "recv",
        at_a,
        [
            {"event": "view", "view": 2, "members": [0, 1]},
            message | {"from": 1, "data": "one"},
            message | {"from": 1, "data": "two"},
            message | {"from": 0, "data": "three"},
        ],
    )
    assert at_a[1]["seq"] < at_a[2]["seq"] < at_a[3]["seq"]
    same(at_a, at_b)
    use("ringctl send", "default")


@case
def type_b_reaches_its_target_alone(lab: Lab) -> None:
    a, b, c = lab.ring("abc")
    at_a, at_c = a.listen("--count", 2), c.listen("--count", 2)
    for target in "left", "right", "A", 2:
        b.ctl("send", "--to", target, f"for {target}")
    for listener, targets in (at_a, ("left", "A")), (at_c, ("right", 2)):
        heard = events(listener)[1:]
        check("recv", heard, [{"type": "B", "from": 1, "data": f"for {to}"} for to in targets])
        assert "seq" not in heard[0]


@case
def a_send_to_an_absent_node_is_refused(lab: Lab) -> None:
    a, b = lab.ring("ab")
    sender = a.begin("send", "--to", "b", "--json", stdin=None)
    heard = b.listen("--count", 1)
    assert sender.popen.stdin
    sender.popen.stdin.write(b"in time\n")
    sender.popen.stdin.flush()
    heard.ends()
    b.stop()
    a.wait(1)
    sender.write_input(b"too late\n")
    check(
        "send",
        sender.ends(1).json(),
        {"confirmed": 1, "refused": 1, "unknown": 0, "first_failed": 2},
    )


@case
def files_travel_as_exact_bytes_on_their_channel(lab: Lab) -> None:
    a, b = lab.ring("ab")
    listener = b.listen("--channel", "files", "--count", 2)
    binary = bytes(range(256))
    a.ctl("send", "on another channel")
    a.ctl("send", "--channel", "files", "--file", lab.file("binary", binary))
    a.ctl("send", "--channel", "files", "--file", "-", stdin=b"two\nlines\n")
    check(
        "recv",
        events(listener)[1:],
        [
            {"channel": "files", "data_base64": base64.b64encode(binary).decode()},
            {"data": "two\nlines\n"},
        ],
    )
    a.ctl("send", "--file", lab.file("largest", bytes(16 << 20)))


@case
def recv_replays_counts_and_times_out(lab: Lab) -> None:
    (a,) = lab.ring("a")
    a.ctl("send", stdin=b"one\ntwo\nthree\n")
    same(a.ctl("recv", "--replay", "--count", 2).out, "one\ntwo\n")
    same(a.ctl("recv", "--timeout", 0.1).out, "")
    a.ctl("recv", "--timeout", 0.1, "--count", 1, status=1)


@case
def a_terminal_is_shown_control_characters_by_number(lab: Lab) -> None:
    (a,) = lab.ring("a")
    a.ctl("send", "a\033b")
    same(a.ctl("recv", "--replay", "--count", 1).out, "a\033b\n")
    same(a.on_terminal("recv --replay --count 1").ends().out, "a\\x1bb\n")
    use("ringctl recv", r"\exNN")


@case
def a_node_that_was_out_tells_of_a_gap(lab: Lab) -> None:
    a, _, c = lab.ring("abc", failure_timeout_ms=1000)
    listener = c.listen("--count", 1)
    c.daemon.signal(signal.SIGSTOP)
    a.wait(2)
    c.daemon.signal(signal.SIGCONT)
    a.wait(3)
    a.ctl("send", "again")
    check("recv", events(listener)[:3], [{"event": "view"}, {"event": "gap"}, {"event": "view"}])


@case
def bench_measures_both_types(lab: Lab) -> None:
    a, b = lab.ring("ab")
    result = {
        "messages": Above(0),
        "messages_per_second": Above(0.0),
        "bytes_per_second": Above(0.0),
        "latency_median_us": int,
        "latency_p99_us": int,
    }
    check(
        "bench",
        a.ask("bench", "--seconds", 0.02),
        {
            "type": "A",
            "members": 2,
            "results": [result | {"size": size} for size in (64, 1024, 65536)],
        },
    )
    direct = a.ask("bench", "--to", "b", "--size", 100, "--seconds", 0.02)
    check("bench", direct, {"type": "B", "to": 1, "results": [result | {"size": 100}]})
    assert b.ask("status")["traffic"]["B"]["delivered"] >= direct["results"][0]["messages"]
