"""Real daemons on loopback, and ringctl at them. What is used is noted in `used`."""

import json
import os
import random
import re
import shlex
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from builds import Build
from man_names import FLAG
from tap import DEADLINE_S, same, until

PORT = 17470
PATIENT = 60_000  # a timeout in milliseconds that no busy machine meets
MPI_SETTINGS = [
    # In a sanitized build the tracer comes before ASan's runtime, and MPI itself leaks.
    "--env=ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0",
    "--env=MPIR_CVAR_ENABLE_HEAVY_YIELD=1",  # there may be more ranks than cores
]
Env = dict[str, str]

used: set[str] = set()  # in the form of a release's names.txt


def use(scope: str, *names: object) -> None:
    used.update(f"{scope}: {name}" for name in names)


def note_ringctl(words: Sequence[str]) -> None:
    if words[0] == "--socket":
        use("ringctl", "--socket")
        words = words[2:]
    command = "io plan" if list(words[:2]) == ["io", "plan"] else words[0]
    flags = list(filter(FLAG.fullmatch, words[: words.index("--")] if "--" in words else words))
    use("ringctl", command, *flags)
    use(f"ringctl {command}", *flags)


def in_config_syntax(settings: dict[str, Any]) -> str:
    return "".join(
        f"{key} = {json.dumps(value, default=str)};\n" for key, value in settings.items()
    )


class Process:
    """A program whose output goes to files. It reads `stdin`, or with None a pipe left open."""

    def __init__(
        self,
        lab: "Lab",
        command: Sequence[object],
        stdin: bytes | None = b"",
        env: Env | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.words = list(map(str, command))
        self.counts_for = ""  # the program whose exit status this is
        self._out, self._err = (lab.work / f".{len(lab.processes)}.{end}" for end in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.popen = subprocess.Popen(
                [*lab.prefix, *self.words],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env=lab.env | (env or {}),
                cwd=cwd or lab.work,
                start_new_session=True,
            )
        lab.processes.append(self)
        if stdin is not None:
            self.write_input(stdin)

    def write_input(self, data: bytes) -> None:
        """Write the whole of its input."""
        assert self.popen.stdin
        with suppress(BrokenPipeError), self.popen.stdin as pipe:
            pipe.write(data)

    @property
    def out(self) -> str:
        return self._out.read_text(errors="replace")

    @property
    def err(self) -> str:
        return self._err.read_text(errors="replace")

    def running(self) -> bool:
        return self.popen.poll() is None

    def signal(self, number: int) -> "Process":
        self.popen.send_signal(number)
        return self

    def says(self, text: str) -> "Process":
        until(lambda: not self.running() or text in self.out + self.err, f"{self} says {text!r}")
        assert text in self.out + self.err, f"{self} ended without {text!r}\n{self.out}{self.err}"
        return self

    def ends(self, status: int = 0) -> "Process":
        got = self.popen.wait(DEADLINE_S)
        assert got == status, f"{self}: status {got}, not {status}\n{self.out}{self.err}"
        use(f"{self.counts_for} exits", status)
        return self

    def json(self) -> Any:
        """Each report is one object on one line."""
        same(self.out.count("\n"), 1)
        return json.loads(self.out)

    def __str__(self) -> str:
        return " ".join(self.words)


class Node:
    daemon: Process

    def __init__(self, lab: "Lab", name: str) -> None:
        self.lab = lab
        self.name = name
        self.host = f"{lab.network}.{len(lab.nodes) + 1}"
        self.address = f"{self.host}:{PORT}"
        self.state_dir = lab.work / name
        self.socket = lab.work / f"{name}.sock"
        self.key_file = lab.work / "key"
        self.config = lab.work / f"{name}.conf"
        self.configure()

    def configure(self, **settings: Any) -> None:
        use("ringd", *settings)
        patient = {"failure_timeout_ms": PATIENT, "subscriber_timeout_ms": PATIENT}
        self.config.write_text(in_config_syntax(patient | settings))

    def start(self, *flags: object, env: Env | None = None) -> Process:
        return self.start_with(
            "--config",
            self.config,
            "--name",
            self.name,
            "--listen",
            self.address,
            "--state-dir",
            self.state_dir,
            "--key-file",
            self.key_file,
            "--socket",
            self.socket,
            *flags,
            env=env,
        )

    def start_with(self, *flags: object, env: Env | None = None) -> Process:
        self.daemon = self.lab.ringd(*flags, env=env)
        return self.daemon

    def stop(self) -> None:
        self.daemon.signal(signal.SIGTERM).ends()

    def kill(self) -> None:
        os.killpg(self.daemon.popen.pid, signal.SIGKILL)
        self.daemon.ends(-signal.SIGKILL)

    def begin(self, *words: object, **how: Any) -> Process:
        return self.lab.ringctl("--socket", self.socket, *words, **how)

    def ctl(self, *words: object, status: int = 0, **how: Any) -> Process:
        return self.begin(*words, **how).ends(status)

    def ask(self, *words: object, **how: Any) -> Any:
        return self.ctl(*words, "--json", **how).json()

    def on_terminal(self, words: str, env: Env | None = None, **how: Any) -> Process:
        command = (
            f"{shlex.join([str(self.lab.build.ringctl), '--socket', str(self.socket)])} {words}"
        )
        return Process(
            self.lab,
            ["script", "-qefc", command, "/dev/null"],
            env={"TERM": "xterm", **(env or {})},
            **how,
        )

    def wait(self, members: int) -> Any:
        return self.ask("wait", "--members", members, "--timeout", DEADLINE_S - 1)

    def reaches(self, state: str) -> Any:
        """Its status, once that has this state."""
        statuses: list[Any] = []

        def reached() -> bool:
            asked = self.begin("status", "--json")
            statuses.append(asked.json() if asked.popen.wait(DEADLINE_S) == 0 else {})
            return bool(statuses[-1].get("state") == state)

        until(reached, f"{self.name} is {state}")
        return statuses[-1]

    def listen(self, *words: object) -> Process:
        """A `recv --json` that has begun to listen."""
        return self.begin("recv", "--json", *words).says('"view"')

    def registry(self, verb: str, key: str, **fields: object) -> Any:
        """A request at the local socket, as the release's libraries spell it."""
        request = {"version": 1, "id": 1, "op": "registry", "verb": verb, "key": key, **fields}
        text = json.dumps(request).encode()
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(DEADLINE_S)
            link.connect(str(self.socket))
            link.sendall(struct.pack("<I", len(text)) + text)
            with link.makefile("rb") as stream:
                answer = json.loads(stream.read(struct.unpack("<I", stream.read(4))[0]))
        assert "error" not in answer, answer
        return answer


class Lab:
    """A directory and some loopback addresses, and every process that was started there."""

    def __init__(self, build: Build, work: Path) -> None:
        self.build = build
        self.work = work
        self.network = f"127.{random.randrange(128, 255)}.{random.randrange(256)}"
        self.prefix: list[str] = []  # put before each command
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not re.match("RING_|RINGMPI_|XDG_|NO_COLOR|NOTIFY_SOCKET", name)
        }
        self.nodes: list[Node] = []
        self.processes: list[Process] = []

    def file(self, name: str, content: str | bytes, mode: int = 0o600) -> Path:
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def ringd(self, *flags: object, **how: Any) -> Process:
        use("ringd", *filter(FLAG.fullmatch, map(str, flags)))
        process = Process(self, [self.build.ringd, *flags], **how)
        process.counts_for = "ringd"
        return process

    def ringctl(self, *words: object, **how: Any) -> Process:
        note_ringctl(list(map(str, words)))
        process = Process(self, [self.build.ringctl, *words], **how)
        process.counts_for = "ringctl"
        return process

    def node(self, name: str) -> Node:
        self.nodes.append(Node(self, name))
        return self.nodes[-1]

    def ring(self, names: str, **settings: Any) -> list[Node]:
        """A node for each letter, with ranks in that order."""
        nodes = [self.node(name) for name in names]
        for rank, node in enumerate(nodes):
            node.configure(**settings)
            node.start(*(["--join", nodes[0].address] if rank else []))
            node.wait(rank + 1)
        for node in nodes:
            node.wait(len(nodes))
        return nodes


@contextmanager
def open_lab(build: Build) -> Iterator[Lab]:
    """Afterwards every process is ended. A failure shows the daemons' logs."""
    with tempfile.TemporaryDirectory(
        prefix="ringd-", dir="/tmp", ignore_cleanup_errors=True
    ) as work:
        lab = Lab(build, Path(work))
        try:
            yield lab
            for process in lab.processes:
                assert not re.search("Sanitizer|runtime error:", process.err), process.err
        except Exception as failure:
            for daemon in (process for process in lab.processes if process.counts_for == "ringd"):
                failure.add_note(f"{daemon}\n{daemon.err[-1500:]}")
            raise
        finally:
            for process in reversed(lab.processes):
                if process.running():
                    os.killpg(process.popen.pid, signal.SIGKILL)
                process.popen.wait()
