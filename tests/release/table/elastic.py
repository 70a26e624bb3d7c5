"""ringctl(1): jobs that change size. ringmpi(3): its environment, and ringcc."""

from builds import output_of
from daemons import MPI_SETTINGS, Lab, Node, Process, use
from shapes import check
from table import case, guest
from tap import contains, same, until


def begin(node: Node, *words: object) -> Process:
    return node.begin("run", *MPI_SETTINGS, "--name", "sea", *words, "--", guest(), "elastic")


def becomes(job: Process, processes: str) -> None:
    until(lambda: job.out.splitlines()[-1:] == [processes] or not job.running(), processes)
    same(job.out.splitlines()[-1:], [processes])


@case
def grow_and_shrink_choose_processes(lab: Lab) -> None:
    a, b = lab.ring("ab")
    job = begin(a, "-n", 1)
    becomes(job, "0@a")
    steps: list[tuple[str, list[object], int, str]] = [
        ("grow", [], 1, "0@a 1@b"),
        ("grow", ["-n", 2, "--nodes", "a", "--timeout", 25], 2, "0@a 1@b 2@a 3@a"),
        ("shrink", ["--id", 2], 1, "0@a 1@b 3@a"),
        ("shrink", ["-n", 2, "--timeout", 25], 2, "0@a"),
        ("grow", ["--hostfile", lab.file("hosts", "b:2\n")], 2, "0@a 4@b 5@b"),
        ("shrink", ["--nodes", "b"], 2, "0@a"),
    ]
    for command, words, count, processes in steps:
        check(
            command,
            b.ask(command, "sea", *words),
            {"job": 1, "added" if command == "grow" else "removed": count, "done": True},
        )
        becomes(job, processes)
    b.ctl("shrink", 1, status=1)
    check("grow", b.ask("grow", 1, "--timeout", 0), {"added": 1, "done": False})
    becomes(job, "0@a 6@b")
    check("shrink", b.ask("shrink", 1, "--timeout", 0), {"removed": 1, "done": False})
    becomes(job, "0@a")
    use("ringctl shrink", "job", "added", "removed", "done")
    lab.file("stop", "")
    job.ends()


@case
def an_elastic_job_follows_the_ring(lab: Lab) -> None:
    (a,) = lab.ring("a")
    job = begin(a, "--elastic")
    becomes(job, "0@a")
    b = lab.node("b")
    b.start("--join", a.address)
    becomes(job, "0@a 1@b")
    b.ctl("leave")
    becomes(job, "0@a")
    lab.file("stop", "")
    job.ends()


@case
def a_variable_makes_a_program_join_a_job(lab: Lab) -> None:
    a, b = lab.ring("ab")
    job = begin(a, "-n", 1)
    becomes(job, "0@a")
    joiner = b.begin(
        "run", *MPI_SETTINGS, "--nodes", "b", "--env", "RINGMPI_JOIN=sea", "--", guest(), "elastic"
    )
    becomes(job, "0@a 1@b")
    lab.file("stop", "")
    joiner.ends()
    job.ends()
    use("environment", "RINGMPI_JOIN")


@case
def ringcc_shows_its_command_and_takes_another_compiler(lab: Lab) -> None:
    shown = output_of("sh", lab.build.ringcc, "-show", "missing.c")
    assert shown.startswith("cc missing.c "), shown
    contains(shown, "-lringmpi", "-lring ", "libmpi")
    same(output_of("sh", lab.build.ringcc, "missing.c", env={"RING_CC": "echo"}), shown[3:])
    use("ringcc", "-show")
    use("environment", "RING_CC")
