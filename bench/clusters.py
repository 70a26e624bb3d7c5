"""How to start each system that is measured, and how to see its membership change."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hosts import PATIENCE_S, Failure, Hosts, Process

Report = dict[str, Any]  # what bench/load.c prints


@dataclass
class Client:
    """The options of bench/load.c, for one host."""

    host: int
    size: int
    senders: int
    send_ms: int = 0
    window: int = 0
    interval_ms: int = 0
    echo: int = 0
    to: int | None = None
    channel: str = ""

    def arguments(self, run: int) -> list[str]:
        options = {"id": self.host, "size": self.size, "senders": self.senders,
                   "send-ms": self.send_ms, "window": self.window,
                   "interval-ms": self.interval_ms, "echo": self.echo, "to": self.to}
        return [*(f"--{name}={value}" for name, value in options.items() if value is not None),
                f"run{run}{self.channel}"]


class Cluster(ABC):
    """Fresh daemons of one system, on hosts 0 to capacity - 1."""

    mtu = 1500
    ordered = True  # all nodes deliver in one order

    def __init__(self, hosts: Hosts, capacity: int) -> None:
        self.hosts = hosts
        self.capacity = capacity
        self.daemons: dict[int, Process] = {}
        self._directory = tempfile.TemporaryDirectory(dir=hosts.work)
        self.directory = Path(self._directory.name)
        self._processes: list[Process] = []
        self._watchers: dict[int, Process] = {}
        self._runs = itertools.count()
        hosts.reset(capacity, self.mtu)

    @abstractmethod
    def daemon_command(self, host: int) -> list[str]:
        ...

    def load_command(self, host: int) -> list[str]:
        raise NotImplementedError

    def window(self, size: int) -> int:
        """How many messages a client that sends flat out should have in flight; 0 is no bound."""
        return 0

    def await_start(self, host: int) -> None:
        """Wait until the next daemon may start."""

    def await_full_speed(self) -> None:
        """Wait until the system has warmed up."""

    def own(self, process: Process) -> Process:
        self._processes.append(process)
        return process

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._directory.cleanup()

    def prepare(self, host: int) -> Process:
        self.daemons[host] = self.own(self.hosts.prepare(host, *self.daemon_command(host)))
        return self.daemons[host]

    def form(self, size: int) -> None:
        for host in range(size):
            self.prepare(host).tell("go")
            self.await_start(host)
        self.await_members(range(size), size)
        while self._watchers:  # they would add to the load
            self._watchers.popitem()[1].kill()

    def await_members(self, observers: range, count: int) -> float:
        """Wait until each observer next sees `count` members. Returns when the last one did."""
        for host in observers:
            if host not in self._watchers:
                command = [*self.load_command(host), "--watch=1", "watch"]
                self._watchers[host] = self.own(self.hosts.start(host, *command))
        return max(self._watchers[host].expect(f"^members {count}$")[0] for host in observers)

    def watch(self, observers: range) -> None:
        """Check that the cluster is whole, and get ready to time its next change."""
        self.await_members(observers, len(self.daemons))

    def exchange(self, clients: list[Client],
                 meanwhile: Callable[[], object] = lambda: None) -> list[Report]:
        """Run the clients from one instant. Each checks the order of every sender's messages."""
        run = next(self._runs)
        processes = [self.own(self.hosts.start(client.host, *self.load_command(client.host),
                                               *client.arguments(run))) for client in clients]
        for process in processes:
            process.expect("^ready$")
        start_us = time.monotonic_ns() // 1000 + 20_000
        for process in processes:
            process.tell(str(start_us))
        meanwhile()
        seconds = PATIENCE_S + max(client.send_ms for client in clients) / 1000
        return [json.loads(process.expect("^{", seconds)[1]) for process in processes]


class Store(Cluster):
    """A system that also stores values on disk, and has locks."""

    @abstractmethod
    def put_command(self, host: int, key: str, value: str) -> list[str]:
        ...

    @abstractmethod
    def lock_command(self, host: int, name: str, command: str) -> list[str]:
        ...

    @abstractmethod
    def writer_command(self, host: int, key: str, value: str) -> list[str]:
        """A client with one connection, which writes again as soon as a write is confirmed."""

    @abstractmethod
    def revisions(self, host: int, prefix: str) -> tuple[float, list[int]]:
        """When the answer came, and the revisions of the keys with that prefix."""

    def ask(self, host: int, *command: str) -> tuple[float, Any]:
        """Run a command that prints one line of JSON."""
        when, line = self.own(self.hosts.start(host, *command)).expect(r"^[\[{]")
        return when, json.loads(line)


class Ringd(Store):
    """ringd with its default settings. Hosts enter one by one, so each one's rank is its number."""

    def socket(self, host: int) -> str:
        return f"{self.directory}/{host}.sock"

    def daemon_command(self, host: int) -> list[str]:
        join = ["--join", self.hosts.address(0)] if host else []
        return ["ringd", "--config", os.environ.get("RINGD_CONFIG", os.devnull), *join,
                "--listen", self.hosts.address(host), "--state-dir", f"{self.directory}/{host}",
                "--key-file", f"{self.directory}/key", "--socket", self.socket(host)]

    def load_command(self, host: int) -> list[str]:
        return ["env", f"RING_SOCKET={self.socket(host)}", self.hosts.program("load-ring")]

    def await_start(self, host: int) -> None:
        if subprocess.run(["ringctl", "--socket", self.socket(host), "wait", "--members",
                           str(host + 1), "--timeout", str(PATIENCE_S)],
                          stdout=subprocess.DEVNULL, check=False).returncode:
            raise Failure(f"ringd did not start on host {host}")

    def ctl(self, host: int, *arguments: str) -> list[str]:
        return ["ringctl", "--socket", self.socket(host), *arguments]

    def put_command(self, host: int, key: str, value: str) -> list[str]:
        return self.ctl(host, "kv", "put", key, value)

    def lock_command(self, host: int, name: str, command: str) -> list[str]:
        return self.ctl(host, "lock", name, "--", command)

    def writer_command(self, host: int, key: str, value: str) -> list[str]:
        return [self.hosts.program("writer"), self.socket(host), key, value]

    def revisions(self, host: int, prefix: str) -> tuple[float, list[int]]:
        when, listing = self.ask(host, *self.ctl(host, "kv", "list", "--json", prefix))
        return when, [entry["revision"] for entry in listing["entries"]]


class Etcd(Store):
    """etcd with its default settings and no TLS. Each client talks to the member on its host."""

    def url(self, host: int, port: int = 2379) -> str:
        return f"http://{self.hosts.address(host)}:{port}"

    def daemon_command(self, host: int) -> list[str]:
        peers = [f"{self.hosts.name(peer)}={self.url(peer, 2380)}" for peer in range(self.capacity)]
        return ["etcd", "--name", self.hosts.name(host), "--data-dir", f"{self.directory}/{host}",
                "--initial-cluster", ",".join(peers),
                "--listen-peer-urls", self.url(host, 2380),
                "--initial-advertise-peer-urls", self.url(host, 2380),
                "--listen-client-urls", self.url(host), "--advertise-client-urls", self.url(host)]

    def await_members(self, observers: range, count: int) -> float:
        return max(self.daemons[host].expect("ready to serve client")[0] for host in observers)

    def ctl(self, host: int, *arguments: str) -> list[str]:
        return ["etcdctl", "--endpoints", self.url(host), *arguments]

    def put_command(self, host: int, key: str, value: str) -> list[str]:
        return self.ctl(host, "put", key, value)

    def lock_command(self, host: int, name: str, command: str) -> list[str]:
        return self.ctl(host, "lock", name, command)

    def writer_command(self, host: int, key: str, value: str) -> list[str]:
        """h2load makes etcd's own gRPC call, for less processor time than its Go client would.

        The body is gRPC's header and a PutRequest, whose fields must be under 128 bytes.
        """
        request = b"\x0a%c%b\x12%c%b" % (len(key), key.encode(), len(value), value.encode())
        body = self.directory / f"{key}.grpc"
        body.write_bytes(b"\0" + len(request).to_bytes(4, "big") + request)
        return ["h2load", "--duration=2h", f"--data={body}", "--header=te: trailers",
                "--header=content-type: application/grpc", f"{self.url(host)}/etcdserverpb.KV/Put"]

    def revisions(self, host: int, prefix: str) -> tuple[float, list[int]]:
        when, listing = self.ask(host, *self.ctl(host, "get", "--prefix", prefix, "-w", "json"))
        return when, [entry["mod_revision"] for entry in listing.get("kvs", [])]


class Corosync(Cluster):
    """Corosync over knet with aes256 and sha256, at ordinary priority like the others."""

    def __init__(self, hosts: Hosts, capacity: int, mtu: int = 1500,
                 tuning: tuple[str, ...] = ()) -> None:
        self.mtu = mtu
        super().__init__(hosts, capacity)
        self._tuning = tuning
        self._started = 0.0
        (self.directory / "key").write_bytes(os.urandom(256))

    def daemon_command(self, host: int) -> list[str]:
        def section(name: str, *lines: str) -> str:
            return "\n".join([f"{name} {{", *lines, "}\n"])

        state = self.directory / str(host)
        state.mkdir()
        nodes = [section("node", f"nodeid: {node + 1}", f"name: {self.hosts.name(node)}",
                         f"ring0_addr: {self.hosts.address(node)}")
                 for node in range(self.capacity)]
        (state / "conf").write_text(
            section("totem", "version: 2", "cluster_name: bench", "transport: knet",
                    *self._tuning, "crypto_cipher: aes256", "crypto_hash: sha256",
                    f"keyfile: {self.directory}/key")
            + section("nodelist", *nodes)
            + section("logging", "to_syslog: no", "to_stderr: yes")
            + section("system", "sched_rr: no", "move_to_root_cgroup: no", f"state_dir: {state}"))
        self._started = time.monotonic()
        return ["corosync", "-f", "-c", f"{state}/conf"]

    def load_command(self, host: int) -> list[str]:
        return [self.hosts.program("load-cpg")]

    def window(self, size: int) -> int:
        return 1024 if size <= 1024 else 16

    def await_full_speed(self) -> None:
        """knet starts with a tiny MTU, and takes some seconds to discover the real one."""
        time.sleep(max(self._started + 8 - time.monotonic(), 0))


class Nats(Cluster):
    """NATS servers in a full mesh, with no TLS. Each client talks to the server on its host."""

    ordered = False

    def daemon_command(self, host: int) -> list[str]:
        routes = [f"nats://{self.hosts.address(peer)}:6222" for peer in range(self.capacity)]
        return ["nats-server", "--name", self.hosts.name(host), "--addr", self.hosts.address(host),
                "--cluster_name", "bench", "--cluster", routes[host],
                "--routes", ",".join(routes[:host] + routes[host + 1:])]

    def load_command(self, host: int) -> list[str]:
        return ["env", f"NATS_URL=nats://{self.hosts.address(host)}:4222",
                self.hosts.program("load-nats")]

    def window(self, size: int) -> int:
        """Nothing else holds a sender back, and a server drops a client that falls far behind."""
        return 512 * 1024 // size

    def await_members(self, observers: range, count: int) -> float:
        """A server dials again each second, and its log does not tell which routes it has kept."""
        ready = max(self.daemons[host].expect("Server is ready")[0] for host in observers)
        time.sleep(1.5)
        return ready


class JetStream(Nats):
    """The same, through a stream of which every server has a copy in memory."""

    ordered = True

    def daemon_command(self, host: int) -> list[str]:
        return [*super().daemon_command(host), "--jetstream",
                "--store_dir", f"{self.directory}/{host}"]

    def load_command(self, host: int) -> list[str]:
        return ["env", f"NATS_COPIES={self.capacity}", *super().load_command(host)]


class Serf(Cluster):
    """Serf's agent, whose log tells its membership."""

    def __init__(self, hosts: Hosts, capacity: int, profile: str = "lan") -> None:
        super().__init__(hosts, capacity)
        self._profile = profile
        self._seen = [0] * capacity

    def daemon_command(self, host: int) -> list[str]:
        join = [f"-join={self.hosts.address(0)}"] if host else []
        return ["serf", "agent", f"-node={self.hosts.name(host)}", f"-profile={self._profile}",
                f"-bind={self.hosts.address(host)}", *join]

    def await_start(self, host: int) -> None:
        self.await_members(range(host + 1), host + 1)

    def await_members(self, observers: range, count: int) -> float:
        latest = 0.0
        for host in observers:
            while self._seen[host] != count:
                when, line = self.daemons[host].expect("serf: EventMember(Join|Failed|Leave)")
                self._seen[host] += 1 if "EventMemberJoin" in line else -1
                latest = max(latest, when)
        return latest


SYSTEMS: dict[str, Callable[[Hosts, int], Cluster]] = {
    "ringd": Ringd,
    "corosync": Corosync,
    "corosync-9000": partial(Corosync, mtu=9000),
    "corosync-tuned": partial(Corosync, tuning=("token: 1000", "token_coefficient: 0")),
    "etcd": Etcd,
    "nats": Nats,
    "jetstream": JetStream,
    "serf": Serf,
    "serf-local": partial(Serf, profile="local"),
}
