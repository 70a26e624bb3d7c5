"""What only a machine of one's own can show: default paths and ports, names, and the wire."""

import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from builds import HERE
from daemons import Lab, Process, use
from shapes import check
from table import case
from table.daemon import reload
from table.watching import diagnose
from tap import Skip, same, until

UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--uts"]
FURNISH = """
    mount --bind etc /etc; mount --bind run /run; mount --bind lib /var/lib
    PATH=$PATH:/usr/sbin; hostname box; ip link set lo up
    ip link add eth0 up type veth peer name far; ip link set far up
    ip address add 10.77.0.1/24 dev eth0
    echo ready; exec cat"""


def enter_machine(lab: Lab) -> None:
    """From here on, the lab's commands run as root of a host "box" with a private network, whose
    /etc, /run and /var/lib are the lab's etc, run and lib."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0:
        raise Skip("it needs root, or user namespaces")
    lab.file("etc/passwd", "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
    lab.file("etc/group", "ringd:x:0:\n")
    lab.file("etc/hosts", "127.0.1.1 box\n")
    shutil.copy("/etc/ld.so.cache", lab.work / "etc")
    (lab.work / "run").mkdir()
    (lab.work / "lib").mkdir()
    holder = Process(lab, [*UNSHARE, "sh", "-ec", FURNISH], stdin=None).says("ready")
    lab.prefix = [
        "nsenter",
        f"--target={holder.popen.pid}",
        "--user",
        "--net",
        "--mount",
        "--uts",
        "--preserve-credentials",
        f"--wd={lab.work}",
    ]


def found_by_default(lab: Lab, config: str, state: str, socket: str, env: dict[str, str]) -> None:
    """With no flag, ringd and ringctl use these paths in the lab."""
    lab.file(config, "mpi_port_low = 18601; mpi_port_high = 18601;\n")
    daemon = lab.ringd(env=env)
    check(
        "status",
        lab.ringctl("wait", "--members", 1, "--json", env=env).ends().json(),
        {
            "name": "box",
            "address": "10.77.0.1:7470",
            "interface": "eth0",
            "mpi_address": "10.77.0.1:18601",
        },
    )
    assert (lab.work / socket).is_socket() and (lab.work / state / "state.json").exists()
    assert re.fullmatch(r"[0-9a-f]{64}\n?", (lab.work / state / "ring.key").read_text())
    same(stat.S_IMODE((lab.work / socket).stat().st_mode) & 0o027, 0o020 * socket.startswith("run"))
    daemon.popen.terminate()
    daemon.ends()
    use("file", "state.json", "ring.key")


@case
def root_has_the_systems_paths(lab: Lab) -> None:
    enter_machine(lab)
    found_by_default(lab, "etc/ringd/ringd.conf", "lib/ringd", "run/ringd/ringd.sock", {})
    use("file", "/etc/ringd/ringd.conf", "/var/lib/ringd/", "/run/ringd/ringd.sock")


@case
def other_users_have_paths_of_their_own(lab: Lab) -> None:
    enter_machine(lab)
    lab.prefix += ["unshare", "--map-user=1000", "--map-group=1000"]
    env = {"HOME": f"{lab.work}/home"}
    state = "home/.local/state/ringd"
    found_by_default(lab, "home/.config/ringd/ringd.conf", state, f"{state}/ringd.sock", env)
    use("file", "~/.config", "~/.local/state", "~/.local/state/ringd/")
    shutil.rmtree(lab.work / "home")
    env |= {
        "XDG_CONFIG_HOME": f"{lab.work}/c",
        "XDG_STATE_HOME": f"{lab.work}/s",
        "XDG_RUNTIME_DIR": f"{lab.work}/x",
    }
    found_by_default(lab, "c/ringd/ringd.conf", "s/ringd", "x/ringd/ringd.sock", env)
    use(
        "file",
        "$XDG_CONFIG_HOME/ringd/ringd.conf",
        "$XDG_STATE_HOME/ringd/",
        "$XDG_RUNTIME_DIR/ringd/ringd.sock",
    )


@case
def doctor_warns_of_a_name_for_loopback(lab: Lab) -> None:
    enter_machine(lab)
    diagnose(lab.ring("a")[0], finds={"host_name": "warning"})


def watch_wire(lab: Lab) -> Process:
    return Process(lab, [Path(sys.executable).resolve(), HERE / "programs/wire.py"]).says("ready")


@case
def links_are_readable_only_if_told_so(lab: Lab) -> None:
    enter_machine(lab)
    a, _ = lab.ring("ab")
    wire = watch_wire(lab)
    a.ctl("send", "mark-sealed")
    reload(a, encrypt_links=False)
    a.ctl("send", "mark-readable")
    assert "mark-sealed" not in wire.says("mark-readable").out


@case
def the_heartbeat_sets_how_often_neighbours_talk(lab: Lab) -> None:
    enter_machine(lab)
    slow, _ = lab.ring("ab")
    fast, _ = lab.ring("cd", heartbeat_ms=10)
    wire = watch_wire(lab)
    until(lambda: wire.out.count(fast.address) >= 100, "the fast ring has sent a hundred packets")
    seen = wire.out
    assert seen.count(fast.address) > 4 * seen.count(slow.address), seen
