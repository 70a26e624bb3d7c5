"""Usage: saved.py FIXTURES

What a release left on disk and in the registry still serves. make_fixtures.py made it."""

import json
import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from builds import build_under_test
from daemons import PORT, Lab, Node, open_lab
from shapes import check
from tap import Report, contains, same, title_of, until

NETWORK = "127.86.0"
NAMES = "abcde"  # by rank. b has left, e is absent, and the rest died while changing their view.


@contextmanager
def saved_nodes(lab: Lab) -> Iterator[list[Node]]:
    """The saved addresses are fixed, so runs on one machine take turns, by holding a port."""
    with socket.socket() as turn:

        def take() -> bool:
            try:
                turn.bind((f"{NETWORK}.254", PORT))
            except OSError:
                return False
            return True

        until(take, "no other run uses the saved addresses")
        lab.network = NETWORK
        nodes = [lab.node(name) for name in NAMES]
        for node in nodes:
            node.config = node.state_dir / "ringd.conf"
        try:
            yield nodes
        finally:
            for node in nodes:
                if hasattr(node, "daemon") and node.daemon.running():
                    node.kill()


def start(node: Node, *flags: object) -> None:
    node.start_with("--config", node.config, *flags)


def places(nodes: list[Any]) -> list[Any]:
    return [{field: node[field] for field in ("rank", "name", "address")} for node in nodes]


def the_same_ring_forms_with_the_same_ranks(lab: Lab, fixtures: Path) -> None:
    before = json.loads((fixtures / "status.json").read_text())
    with saved_nodes(lab) as (a, b, c, d, e):
        for node in d, c, a:
            start(node)
        for node in a, c, d:
            status = node.wait(3)
            same(status["ring"], before["ring"])
            assert status["view"] > before["view"]
            check(
                "status", status, {"members": places(before["members"]), "absent": before["absent"]}
            )
        heard = d.listen("--count", 2)
        a.ctl("send", "to all")
        c.ctl("send", "--to", 3, "to d")
        contains(heard.ends().out, "to all", "to d")

        start(e)
        same(e.wait(4)["rank"], 4)
        start(b)
        contains(b.daemon.ends(1).err, "--join")
        start(b, "--join", a.address)
        check("status", b.wait(5), {"ring": before["ring"], "rank": 5})


def an_accepted_view_is_still_binding(lab: Lab, fixtures: Path) -> None:
    """Only a holds the view that puts d out. A ring that forgot it would keep d, which answers."""
    before = json.loads((fixtures / "status.json").read_text())
    with saved_nodes(lab) as (a, _, _, d, _):
        start(d)
        d.reaches("no quorum")
        start(a)
        changes = {change["view"]: change["reason"] for change in a.wait(2)["changes"]}
        contains(changes[before["view"] + 1], "d was lost")


def the_key_is_read_as_it_was(lab: Lab, fixtures: Path) -> None:
    """A key in other bytes is hashed, and the release has written down what that gives."""
    founder, newcomer = lab.node("x"), lab.node("y")
    founder.key_file = lab.file("phrase", (fixtures / "phrase.key").read_bytes())
    newcomer.key_file = lab.file("hashed", (fixtures / "hashed.key").read_bytes())
    founder.start()
    founder.wait(1)
    newcomer.start("--join", founder.address)
    same(newcomer.wait(2)["rank"], 1)


def an_io_record_gives_its_report(lab: Lab, fixtures: Path) -> None:
    a, b = lab.ring("xy")
    for key, value in json.loads((fixtures / "io-entries.json").read_text()).items():
        a.registry("put", key, value=json.dumps(value), durable=True)
    expected = json.loads((fixtures / "io-report.json").read_text())
    for advice in expected["files"][0]["advice"]:
        advice["text"] = str  # its wording is free
    check("io", b.ask("io", "--offset", expected["offset"]), expected)
    contains(b.ctl("io").out, expected["files"][0]["path"], "MPI_File_write_all")


def in_a_copy(case: Callable[[Lab, Path], None], fixtures: Path) -> None:
    with open_lab(build_under_test()) as lab:
        shutil.copytree(
            fixtures / "ring", lab.work, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        for key in lab.work.glob("*/ring.key"):
            key.chmod(0o600)  # which git does not keep
        case(lab, fixtures)


def main(fixtures: Path) -> int:
    report = Report()
    for case in (
        the_same_ring_forms_with_the_same_ranks,
        an_accepted_view_is_still_binding,
        the_key_is_read_as_it_was,
        an_io_record_gives_its_report,
    ):
        report.run(title_of(case), in_a_copy, case, fixtures)
    return report.end()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
