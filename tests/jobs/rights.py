"""Usage: rights.py SOCKET ROLE JOB SITE

Makes every kind of local request, about a job that is running, and compares the answers with that
role's column of the table in docs/security.md. Prints how many it made.
"""

import json
import os
import re
import socket
import sys
from pathlib import Path
from typing import Any

from ask import ask, connect

ROOT = Path(__file__).resolve().parents[2]
REFUSAL = re.compile("for administrators|only its owner or an administrator")
path, role, job, site = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
mine = f"job/{job}/trial"
named = json.dumps({"job": job})

# By the table's first cell: requests, as the name in lib/ring/protocol.c and its fields. In this
# order, since a node that has left answers no more.
ROWS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "Send and receive messages": [("attach", {}), ("slot", {}), ("subscribe", {"interest": 1})],
    "See the ring, its nodes, and the list of jobs": [
        ("status", {}),
        ("wait", {"members": 3}),
        ("registry get", {"key": f"job/{job}"}),
        ("registry list", {"key": "machine/"}),
        ("registry wait", {"key": "job/", "timeout_ms": 1}),
    ],
    "Use values, locks and barriers": [
        ("kv commit", {"steps": [{"key": "k", "value": role}]}),
        ("kv get", {"key": "k"}),
        ("kv list", {"key": ""}),
        ("kv watch", {"key": "", "revision": 1}),
        ("lock take", {"key": role, "at_once": True}),
        ("lock renew", {"key": role}),
        ("lock leave", {"key": role}),
        ("lock list", {}),
        ("barrier enter", {"key": role, "members": 1, "ticket": 1}),
        ("barrier leave", {"key": role, "ticket": 2}),
    ],
    "Start a job of one's own, and copy one's own files": [
        ("registry count", {"key": "jobs"}),
        ("tunnel", {"rank": 1, "key": "1-0"}),
    ],
    "Have a node that stops wait a moment": [("hold", {"release": True}), ("await_leave", {})],
    "Attach to the job, signal it, or read its output, files, environment or saves": [
        ("access", {"job": job}),
        ("tunnel", {"rank": 0, "key": site}),
        ("tunnel", {"rank": 1, "key": "1-0", "job": job}),
    ],
    "End or resize the job, or publish a name for it": [
        ("registry put", {"key": mine, "value": "1"}),
        ("registry delete", {"key": mine}),
        ("registry put", {"key": f"job/{job}/live", "value": "{}", "if_absent": True}),
        ("tether", {"key": f"job/{job}/gone/trial"}),
        ("registry put", {"key": f"name/{role}{os.getpid()}", "value": named, "if_absent": True}),
    ],
    "Read the job's roster or I/O report": [
        ("registry get", {"key": f"roster/{job}/trial"}),
        ("registry list", {"key": f"io/file/{job}/"}),
        ("registry wait", {"key": f"roster/{job}/", "timeout_ms": 1}),
    ],
    "`drain`, `resume`, and any other write to the registry": [
        ("registry put", {"key": "drain/99", "value": "null"}),
        ("registry delete", {"key": "drain/99"}),
        ("registry count", {"key": "trial"}),
    ],
    "`invite`, `evict`, `rekey` and `leave`": [
        ("invite", {}),
        ("evict", {"node": "nowhere"}),
        ("rekey", {}),
        ("leave", {}),
    ],
}


def documented() -> dict[str, str]:
    lines = (ROOT / "docs/security.md").read_text().split("\n| Request |")[1].split("\n\n")[0]
    head, _, *rows = (re.split(r" *\| *", line.strip("| ")) for line in lines.split("\n"))
    return {row[0]: row[1 + head.index(role)] for row in rows}


def answer_to(daemon: socket.socket, name: str, fields: dict[str, Any]) -> Any:
    daemon.settimeout(0.3 if name == "await_leave" else 30)
    try:
        return ask(daemon, name, fields)
    except TimeoutError:
        assert name == "await_leave", f"no answer to {name}"  # which is right to wait
        return {}


protocol = (ROOT / "lib/ring/protocol.c").read_text()
spellings = re.findall(r'\[REQUEST_\w+\] = \{ (?:\.op = )?"(\w+)"(?:, "(\w+)")?', protocol)
tried = {name for row in ROWS.values() for name, _ in row}
assert tried == {" ".join(pair).strip() for pair in spellings}
table = documented()
assert list(table) == list(ROWS), table
for row, requests in ROWS.items():
    connection = connect(path)
    for name, fields in requests:
        answer = answer_to(connection, name, fields)
        words = answer.get("error") or answer.get("refusal") or ""
        served = not words or (name == "evict" and "nowhere" in words)
        verdict = "yes" if served else "no" if REFUSAL.search(words) else words
        assert verdict == table[row], (role, name, fields, answer)
    connection.close()
print(sum(map(len, ROWS.values())))
