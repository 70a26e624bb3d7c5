"""The chaos testbed, with a build of its own for each host."""

import json
import shutil
import signal
from functools import partial
from pathlib import Path
from typing import Any

from builds import Build
from tap import same, until
from testbed import Host, Testbed, Traffic

FIRST_LEVEL = 2  # of release 0.1.0, whose status does not say


class Machine(Host):
    """Its daemon, its ringctl and its witness are all of one build."""

    build: Build

    def there(self, *command: str) -> list[str]:
        program = str(self.build.ringd) if command[0] == "ringd" else command[0]
        return super().there(program, *command[1:])

    def command(self, *arguments: str) -> list[str]:
        """In the directory that all hosts see."""
        ringctl = str(self.build.ringctl), "--socket", self.socket, *arguments
        return self.there("env", f"--chdir={self.testbed.work}", *ringctl)

    def start(self) -> None:
        self.testbed.witness_program = str(self.build.directory / "tests/chaos/witness")
        super().start()

    def ask(self, *arguments: str) -> Any:
        done = self.ctl(*arguments, "--json")
        assert done.returncode == 0, f"{arguments} at {self}: {done.stderr}"
        return json.loads(done.stdout)

    def guest(self) -> str:
        return str(self.testbed.work / f"guest-{self.build.directory.name}")


class MixedRing(Testbed):
    def __init__(self, seed: int, old: Build, new: Build) -> None:
        super().__init__(seed, Traffic(pause_ms=20, largest_bytes=200_000))
        self.old, self.new = old, new
        self.machines = [Machine(self, f"{h.name},{h.address},{h.holder}") for h in self.hosts]
        self.hosts = list(self.machines)
        self.ranks: dict[str, int] = {}
        self.ring_id = 0
        for machine in self.machines:
            machine.build = old
            machine.log_path.write_text("")
            shutil.rmtree(machine.home / "state", ignore_errors=True)
        Path(self.work, "ring.key").unlink(missing_ok=True)

    def present(self, build: Build | None = None) -> list[Machine]:
        return [m for m in self.machines if m in self.members and build in (None, m.build)]

    def admit(self, build: Build, through: Machine | None = None) -> Machine:
        """The next machine joins by an invitation, or founds the ring."""
        machine = self.machines[len(self.members)]
        machine.build = build
        self.note(f"{machine} joins through {through}")
        if through:
            invitation = through.ask("invite")
            token = machine.home / "token"
            token.write_text(invitation["token"])
            machine.config_path.write_text(
                f'{machine.config_path.read_text()}join = "{invitation["address"]}";\n'
                f'token_file = "{token}";\n'
            )
        self.ranks[machine.name] = len(self.members)
        self.members.append(machine)
        machine.start()
        self.settle()
        machine.configure()  # from now on it has nothing but its saved state
        self.ring_id = self.ring_id or machine.ask("status")["ring"]
        self.check_status()
        return machine

    def switch(self, machine: Machine, build: Build, how: signal.Signals, linger: bool) -> None:
        """End its daemon, and start that of another build: at once, or after the rest go on."""
        self.note(f"{machine} goes to the {'new' if build is self.new else 'old'} build")
        if how == signal.SIGKILL:
            machine.signal(how)
        else:
            machine.signalled = True
            machine.daemon.send_signal(how)
        machine.await_end()
        rest = [member for member in self.members if member is not machine]
        if linger and (len(rest) > 1 or how != signal.SIGKILL):  # so they have a quorum
            self.settle(rest)
        machine.build = build
        machine.start()
        self.settle()
        self.check_status()

    def check_status(self) -> None:
        for machine in self.present():
            status = machine.ask("wait", "--members", str(len(self.members)), "--timeout", "30")
            same(status["ring"], self.ring_id)
            same({member["name"]: member["rank"] for member in status["members"]}, self.ranks)
            same(status["absent"], [])

    def check_levels(self, old_level: int) -> None:
        """The ring speaks the level that all its members do, though perhaps only a view later."""
        for machine in self.present(self.new):
            until(partial(self.has_levels, machine, old_level), f"{machine} knows every level")

    def has_levels(self, machine: Machine, old_level: int) -> bool:
        status = machine.ask("status")
        levels = {member["name"]: member["protocol"] for member in status["members"]}
        assert status["protocol"] <= old_level or not self.present(self.old), status
        new_level = levels[machine.name]
        expected = {m.name: new_level if m.build is self.new else old_level for m in self.present()}
        agreed = levels == expected and status["protocol"] == min(expected.values())
        return bool(agreed and new_level > FIRST_LEVEL)

    def abandon(self) -> None:
        """End whatever still runs."""
        for machine in self.machines:
            if machine.started:
                machine.signal(signal.SIGKILL)
                machine.await_end()
