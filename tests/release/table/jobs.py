"""ringctl(1): exec, run, scatter, jobs, kill and names."""

import getpass
import json
import signal
from typing import Any

from daemons import MPI_SETTINGS, Lab, Node, use
from shapes import TEXT, TIME, check
from table import case, guest, lines
from tap import contains, same, until

LAUNCHERS = "exec", "run", "scatter"
SLEEPER = "sh", "-c", "echo begun; exec sleep 60"


def launch(node: Node, command: str, *words: object, **how: Any) -> str:
    """The output of a job of one process on the node b."""
    ran = node.ctl(command, "--nodes", "b", *words, stdin=b"line\n", **how)
    return ran.out.removeprefix("b: ") if command == "exec" else ran.out


@case
def exec_runs_once_on_each_node_of_a_set(lab: Lab) -> None:
    a, *_ = lab.ring("abcd")
    same(lines(a.ctl("exec", "--", "echo", "$HOME *").out), [f"{name}: $HOME *" for name in "abcd"])
    same(
        lines(a.ctl("exec", "--nodes", "0-1,D", "--", "pwd").out),
        [f"{name}: {lab.work.resolve()}" for name in "abd"],
    )
    same(a.ctl("exec", "--", "cat", stdin=b"for the first\n").out, "a: for the first\n")


@case
def a_process_gets_the_rings_variables_and_not_the_callers(lab: Lab) -> None:
    a, b = lab.ring("ab")
    for number, command in enumerate(LAUNCHERS, 1):
        text = launch(
            a,
            command,
            "--name",
            "probe",
            "--env",
            "GIVEN=1 2",
            "--env",
            "PASSED",
            "--",
            "env",
            env={"PASSED": "mine", "PRIVATE": "mine"},
        )
        seen = dict(line.removeprefix("b: ").partition("=")[::2] for line in text.splitlines())
        expected = {
            "RING_NODE": "b",
            "RING_RANK": "1",
            "RING_SOCKET": str(b.socket),
            "RING_JOB": str(number),
            "RING_JOB_NAME": "probe",
            "GIVEN": "1 2",
            "PASSED": "mine",
            "PRIVATE": None,
            "PATH": lab.env["PATH"],
        }
        same({name: seen.get(name) for name in expected}, expected)
        use("environment", *expected)


@case
def copies_reach_a_node_that_has_other_files(lab: Lab) -> None:
    a, b = lab.ring("ab")
    lab.file(
        "caller/show", '#!/bin/sh\necho "$0" "$(pwd -P)" "$(cat in/near far | tee made)"', 0o700
    )
    lab.file("caller/in/near", "near")
    far = lab.file("elsewhere/far", "far")
    for number, command in enumerate(LAUNCHERS, 1):
        program, directory, content = launch(
            a,
            command,
            "--copy",
            "--copy-file",
            "in/near",
            "--copy-file",
            far,
            "--",
            "./show",
            cwd=lab.work / "caller",
        ).split()
        same((directory, content), (f"{b.state_dir.resolve()}/work/job-{number}", "nearfar"))
        assert "/caller/" not in program
        same((b.state_dir / f"work/job-{number}/made").read_text(), "nearfar")
        use(f"ringctl {command}", "work/job-")


@case
def a_job_passes_on_the_status_of_its_failure(lab: Lab) -> None:
    a, _ = lab.ring("ab")
    for command in LAUNCHERS:
        launch(a, command, "--", "sh", "-c", "exit 7", status=7)
        launch(a, command, "--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)
        launch(a, command, "--", "./missing", status=127)
        launch(a, command, "--", lab.file("plain", "not a program"), status=126)
        a.begin(command, "--", *SLEEPER, stdin=b"line\n").says("begun").signal(signal.SIGINT).ends(
            130
        )
    use("ringctl exits", 128)


@case
def run_deals_mpi_ranks_round_the_ring(lab: Lab) -> None:
    a, _ = lab.ring("ab")
    same(
        lines(a.ctl("run", *MPI_SETTINGS, "-n", 3, "--", guest(), "where").out),
        ["0 of 3 on a", "1 of 3 on b", "2 of 3 on a"],
    )
    check(
        "run",
        a.ask("run", "--dry-run"),
        {"processes": [{"rank": 0, "node": "a"}, {"rank": 1, "node": "b"}]},
    )
    same(len(a.ask("jobs")["jobs"]), 1)


@case
def a_hostfile_places_ranks(lab: Lab) -> None:
    a, _, c = lab.ring("abc")
    hosts = lab.file(
        "hosts", f"# a comment\nB.example.org:2\n{c.host} slots=2 max_slots=8\nlocalhost\n"
    )

    def placed(*words: object) -> str:
        plan = a.ask("run", "--hostfile", hosts, "--dry-run", *words)
        return "".join(process["node"] for process in plan["processes"])

    same((placed(), placed("-n", 7)), ("bbcca", "bbccabb"))
    same(
        a.ctl("run", *MPI_SETTINGS, "--hostfile", hosts, "-n", 1, "--", guest(), "where").out,
        "0 of 1 on b\n",
    )
    bad = lab.file("bad", "a\nb slots=many\n")
    refusal = a.begin("run", "--hostfile", bad, "--", "true")
    assert refusal.popen.wait() != 0
    contains(refusal.err, "bad:2")
    use("ringctl run", "localhost", "slots=4 max_slots=8")


@case
def spawn_places_children_by_info_keys(lab: Lab) -> None:
    a, _ = lab.ring("ab")
    for key, value in ("host", "b"), ("hosts", "b"), ("hostfile", lab.file("hosts", "b\n")):
        same(
            a.ctl("run", *MPI_SETTINGS, "-n", 1, "--", guest(), "spawn", key, value).out,
            "0 of 1 on b\n",
        )
        use("ringctl run", "MPI_Comm_spawn", key)


@case
def a_name_is_published_to_the_ring_until_its_job_ends(lab: Lab) -> None:
    a, b = lab.ring("ab")
    job = a.begin("run", *MPI_SETTINGS, "-n", 1, "--", guest(), "publish", "oracle", stdin=None)
    port = job.says("\n").out.split()[1]
    check(
        "names",
        b.ask("names"),
        {"names": [{"name": "oracle", "port": port, "job": 1, "node": "a"}]},
    )
    contains(b.ctl("names").out, "oracle")
    same(
        b.ctl("run", *MPI_SETTINGS, "--nodes", "b", "--", guest(), "lookup", "oracle").out, job.out
    )
    job.write_input(b"")
    job.ends()
    until(lambda: b.ask("names") == {"names": []}, "the name has gone")
    use("ringctl run", "MPI_Publish_name")


@case
def scatter_runs_a_command_on_each_share(lab: Lab) -> None:
    a, _ = lab.ring("ab")
    tag = "sh", "-c", 'sed "s/^/$RING_NODE/"'
    same(a.ctl("scatter", lab.file("input", "1\n2\n3\n4\n"), "--", *tag).out, "a1\na2\nb3\nb4\n")
    failed = a.ctl("scatter", "input", "--", "grep", "1", status=1)
    same(failed.out, "1\n")
    contains(failed.err, "3", "4")
    same(
        a.ctl("scatter", "--", *tag, stdin=b"1\n2\n", env={"TMPDIR": str(lab.work)}).out, "a1\nb2\n"
    )
    contains(
        a.ctl(
            "scatter", "--", *tag, stdin=b"1\n2\n", env={"TMPDIR": f"{lab.work}/none"}, status=1
        ).err,
        f"{lab.work}/none",
    )
    use("environment", "TMPDIR")


@case
def scatter_without_a_command_sends_messages(lab: Lab) -> None:
    a, b = lab.ring("ab")
    listener = b.listen("--channel", "shares", "--count", 2)
    check(
        "scatter",
        a.ask("scatter", "--channel", "shares", stdin=b"1\n2\n3\n4\n"),
        {
            "lines": 4,
            "shares": [
                {"node": "a", "rank": 0, "first_line": 1, "lines": 2, "confirmed": 2},
                {"node": "b", "rank": 1, "first_line": 3, "lines": 2, "confirmed": 2},
            ],
        },
    )
    same([json.loads(line)["data"] for line in listener.ends().out.splitlines()[1:]], ["3", "4"])


@case
def jobs_tells_how_each_has_ended(lab: Lab) -> None:
    a, b = lab.ring("ab")
    a.ctl("exec", "--name", "first", "--", "true")
    b.ctl("scatter", "--nodes", "a", "--", "false", stdin=b"line\n", status=1)
    by_name = a.begin("run", "--name", "sleeper", "--", *SLEEPER).says("begun")
    by_number = a.begin("exec", "--", *SLEEPER).says("begun")
    orphan = a.begin("exec", "--", *SLEEPER).says("begun")
    check("jobs", b.ask("jobs")["jobs"][2], {"kind": "run", "state": "running"})
    b.ctl("kill", "sleeper", 4)
    by_name.ends(143)
    by_number.ends(143)
    orphan.signal(signal.SIGKILL)
    until(lambda: b.ask("jobs")["jobs"][4]["state"] != "running", "the ring has lost the job")
    ended = {"started": TIME, "ended": TIME, "user": getpass.getuser()}
    check(
        "jobs",
        b.ask("jobs"),
        {
            "jobs": [
                ended
                | {
                    "job": 1,
                    "name": "first",
                    "kind": "exec",
                    "command": ["true"],
                    "origin": "a",
                    "nodes": ["a", "b"],
                    "processes": 2,
                    "state": "done",
                    "status": 0,
                },
                ended
                | {
                    "job": 2,
                    "name": None,
                    "kind": "scatter",
                    "origin": "b",
                    "nodes": ["a"],
                    "processes": 1,
                    "state": "failed",
                    "status": 1,
                    "reason": TEXT,
                },
                ended | {"job": 3, "state": "killed", "status": 143, "reason": TEXT},
                {"job": 4, "state": "killed"},
                {"job": 5, "state": "lost", "reason": TEXT},
            ]
        },
    )
    contains(b.ctl("jobs").out, "first", "killed")


@case
def jobs_lists_the_latest_twenty_unless_asked_for_all(lab: Lab) -> None:
    (a,) = lab.ring("a")
    for _ in range(21):
        a.ctl("exec", "--", "true")
    same([job["job"] for job in a.ask("jobs")["jobs"]], list(range(2, 22)))
    same([job["job"] for job in a.ask("jobs", "--all")["jobs"]], list(range(1, 22)))
