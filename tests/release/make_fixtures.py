"""Usage: make_fixtures.py BUILD FIXTURES

Has a release's own build make the fixtures that later builds are held to. `pin` runs this."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

from abi import dump
from builds import LIBRARIES, Build
from daemons import MPI_SETTINGS, PATIENT, Lab, Node, in_config_syntax, open_lab
from man_names import names_in
from saved import saved_nodes, start
from tap import until


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def make_interface(build: Build, fixtures: Path) -> None:
    (fixtures / "include").mkdir()
    for library, directory in zip(LIBRARIES, build.header_dirs):
        shutil.copy(directory / f"{library}.h", fixtures / "include")
        (fixtures / f"lib{library}.abi").write_text(dump(build, library))
    (fixtures / "names.txt").write_text("\n".join(names_in(build.source / "man")) + "\n")


def enrol(node: Node, founder: Node) -> None:
    """By a token, so that each key file is one that the release wrote. Paths are relative."""
    settings = {
        "name": node.name,
        "listen": node.address,
        "interface": "lo",
        "state_dir": node.name,
        "socket": node.socket.name,
        "encrypt_links": node is founder,
        "heartbeat_ms": 100,
        "failure_timeout_ms": PATIENT,
        "subscriber_timeout_ms": PATIENT,
        "retain_mib": 4,
        "spin_us": 0,
        "log_level": "info",
        "join": [founder.address],
    }
    if node is founder:
        del settings["join"]
    node.state_dir.mkdir()
    node.config.write_text(in_config_syntax(settings))
    start(node, *([] if node is founder else ["--token", founder.ask("invite")["token"]]))


def saved_state(node: Node) -> Any:
    return json.loads((node.state_dir / "state.json").read_text())["state"]


def die_while_changing(a: Node, c: Node, d: Node) -> None:
    """Leaves c with a promise, a with an accepted view in which d is lost, and d with neither."""
    d.daemon.signal(signal.SIGSTOP)
    os.kill(a.ask("status")["engine_pid"], signal.SIGKILL)
    until(lambda: saved_state(c)["promised"], "c has promised")
    c.ctl("status")  # so its promise has been sent
    c.daemon.signal(signal.SIGSTOP)
    d.kill()
    until(lambda: "accepted" in saved_state(a), "a has accepted a view")
    a.kill()
    c.kill()


def make_ring(lab: Lab, fixtures: Path) -> None:
    with saved_nodes(lab) as nodes:
        a, b, c, d, e = nodes
        for rank, node in enumerate(nodes):
            enrol(node, a)
            node.wait(rank + 1)
        c.ctl("send", "so that the order has begun")
        b.ctl("leave")
        b.daemon.ends()
        e.stop()
        status = [node.wait(3) for node in (a, c, d)][0]
        write_json(
            fixtures / "status.json",
            {field: status[field] for field in ("ring", "view", "members", "absent")},
        )
        die_while_changing(a, c, d)
        for node in nodes:
            shutil.copytree(
                node.state_dir, fixtures / "ring" / node.name, ignore=shutil.ignore_patterns("lock")
            )


def make_keys(lab: Lab, fixtures: Path) -> None:
    founder, newcomer = lab.node("a"), lab.node("b")
    founder.key_file = lab.file("phrase.key", "a key for tests, in plain words\n")
    newcomer.key_file = lab.work / "hashed.key"
    founder.start()
    founder.wait(1)
    newcomer.start("--join", founder.address, "--token", founder.ask("invite")["token"])
    newcomer.wait(2)
    for node in founder, newcomer:
        shutil.copy(node.key_file, fixtures)


def make_io_record(lab: Lab, fixtures: Path) -> None:
    a, _ = lab.ring("ab")
    lab.build.compile("guest", [fixtures / "include"], lab.work / "guest")
    a.ctl("run", *MPI_SETTINGS, "--trace-io", "--", "./guest", "write", "out", 2)

    def anywhere(value: Any) -> Any:
        """Without this machine's path and name."""
        text = json.dumps(value).replace(str(lab.work), "/data")
        return json.loads(re.sub(r'"host": "[^"]*"', '"host": "host"', text))

    entries = a.registry("list", "io/")["entries"]
    write_json(
        fixtures / "io-entries.json",
        anywhere({key: json.loads(text) for key, text in entries.items()}),
    )
    write_json(fixtures / "io-report.json", anywhere(a.ask("io", "--offset", 650)))


def main(build: Build, fixtures: Path) -> None:
    make_interface(build, fixtures)
    for make in make_ring, make_keys, make_io_record:
        with open_lab(build) as lab:
            make(lab, fixtures)


if __name__ == "__main__":
    main(Build(sys.argv[1]), Path(sys.argv[2]).resolve())
