#!/usr/bin/env python3
"""What users of `ringctl run --trace-io` and `ringctl io` rely on, apart from the arithmetic.

Usage: tests/io/ring.sh tests/io/behaviour.py [Tracing.test_NAME]
"""

from __future__ import annotations

import json
import os
import subprocess
import unittest
from typing import Callable

from compare import FORMS
from harness import BUILD, HALVES, RUN, SETTINGS, TIMEOUT_S, TRACE, WORK, Play
from harness import cyclic_write, new_directory, ranges_of, reasons, report, ringctl
from harness import ringctl_command, wait_for


class Tracing(unittest.TestCase):
    def test_all_32_functions_are_seen_and_the_file_is_the_same(self) -> None:
        names = [f.format(op) + c for op in ("write", "read") for f in FORMS for c in ("", "_c")]
        play = Play(2)
        play.open("out", romio_cb_write="enable", romio_cb_read="enable")
        for name in names:
            play.cyclic_view(100)
            play.all("call", name, 0, 300, 1, "wait")
        play.all("close")
        calls = play.run()["files"][0]["calls"]
        self.assertEqual([call["function"] for call in calls], [f"MPI_File_{n}" for n in names])
        for call in calls:
            # In an ordered call, rank 1 starts three of its blocks further on.
            ordered = {0: (0, 499), 1: (700, 1199)}
            self.assertEqual(ranges_of(call), ordered if "ordered" in call["function"] else HALVES)
        traced = (play.directory / "out").read_bytes()
        (play.directory / "out").unlink()
        ringctl(*RUN, "-n", 2, "--", *play.command())
        self.assertEqual(traced, (play.directory / "out").read_bytes())

    def test_a_running_job_shows_on_another_node(self) -> None:
        play = cyclic_write(2)
        play.all("touch", play.directory / "written", "await", play.directory / "go")
        play.all("call", "read_at_all", 0, 300, 1, "close")
        command = ringctl_command("a", *TRACE, "-n", 2, "--", *play.command())
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as job:
            try:
                wait_for((play.directory / "written").exists)
                wait_for(lambda: any(file["calls"] for file in report(node="c")["files"]))
                self.assertIn("not closed yet", ringctl("io", node="c"))
            finally:
                (play.directory / "go").touch()
        self.assertEqual(job.returncode, 0)
        file = report(node="c")["files"][0]
        self.assertEqual((file["closed"], file["call_count"]), (True, 2))

    def test_many_calls_are_folded_and_all_counted(self) -> None:
        play = Play(2)
        play.open("out", romio_cb_write="disable")
        play.cyclic_view(2)
        play.all("call", "write_all", 0, 4, 5000, "close")
        file = play.run()["files"][0]
        self.assertEqual((file["folded_calls"], file["lost_calls"]), (4900, 0))
        self.assertEqual([(t["calls"], t["bytes"]) for t in file["totals"]], [(5000, 40000)])
        self.assertIn("4900 of 5000 calls are not listed", ringctl("io"))

    def test_fortran_2008_and_sequential_files(self) -> None:
        play = Play(2)
        play.all("f08")
        play.open("out", "sequential")
        play.one(0, "call", "write_shared", 0, 50, 1)
        play.all("barrier", "call", "write_ordered", 0, 100, 1)
        play.all("basic", 4, "basic", 4, "view", -1, "call", "write_ordered", 0, 8, 1, "close")
        calls = play.run()["files"][0]["calls"]
        self.assertEqual(ranges_of(calls[0]), {0: (50, 149), 1: (150, 249)})
        self.assertEqual(ranges_of(calls[1]), {0: (250, 257), 1: (258, 265)})
        written = b"a" * 50 + b"a" * 100 + b"b" * 100 + b"a" * 8 + b"b" * 8
        self.assertEqual((play.directory / "out").read_bytes(), written)

    def test_a_failed_write_leaves_a_sequential_pointer_unknown_until_the_next_view(self) -> None:
        """ROMIO moves the pointer before it writes, but not if it refuses the call."""
        for function, failing in ("write_shared", 0), ("write_shared", 1), ("write_ordered", 1):
            with self.subTest(function=function, failing=failing):
                play = Play(2)
                play.open("out", "sequential")
                play.one(failing, "limit", 50, "tolerate")
                for rank in [0, 1] if function == "write_ordered" else [failing]:
                    play.one(rank, "call", function, 0, 100, 1)
                play.all("limit", 1000, "barrier", "call", "write_ordered", 0, 10, 2)
                play.all("basic", 1, "basic", 1, "view", -1, "call", "write_ordered", 0, 10, 1)
                file = play.run()["files"][0]
                self.assertEqual(reasons(file)[-3:], ["not_recorded"] * 2 + ["not_interleaved"])
                end = (play.directory / "out").stat().st_size
                last = {0: (end - 20, end - 11), 1: (end - 10, end - 1)}
                self.assertEqual(ranges_of(file["calls"][-1]), last)

    def test_a_shared_write_that_races_with_an_ordered_one_is_not_guessed_at(self) -> None:
        for mode in "write", "sequential":
            play = Play(2)
            play.open("out", mode)
            # Rank 0 has its place once ROMIO's hidden file holds a pointer.
            play.one(1, "await", play.directory / "go", "call", "write_shared", 0, 50, 1)
            play.all("call", "write_ordered", 0, 100, 2, "close")
            command = ringctl_command("a", *TRACE, "-n", 2, "--", *play.command())
            with subprocess.Popen(command, stdin=subprocess.DEVNULL):
                try:
                    wait_for(lambda: any(p.stat().st_size for p in play.directory.glob(".out.*")))
                finally:
                    (play.directory / "go").touch()
            file = report()["files"][0]
            self.assertEqual(reasons(file), ["not_recorded", "not_interleaved"])
            self.assertEqual(ranges_of(file["calls"][1]), {0: (250, 349), 1: (350, 449)})
            self.assertIn("0 bytes known", ringctl("io"))

    def test_a_second_profiler_before_or_after_the_tracer(self) -> None:
        play = cyclic_write(2)
        play.all("close")
        profiler = f"{BUILD}/tests/io/libio-profiler.so"
        for order in f"{profiler}:$LD_PRELOAD", f"$LD_PRELOAD:{profiler}":
            script = f'LD_PRELOAD={order} exec "$@"'
            seen = ringctl(*TRACE, "-n", 2, "--", "sh", "-c", script, "sh", *play.command())
            self.assertEqual(seen.count("MPI_File_"), 6)
            (file,) = report()["files"]
            self.assertEqual([ranges_of(call) for call in file["calls"]], [HALVES])

    def test_a_spawned_process_is_traced(self) -> None:
        play = cyclic_write(2, cb_config_list="*:*")
        play.all("close")
        play.words[0].insert(0, "spawn")
        self.assertEqual(ranges_of(play.run("-n", 1)["files"][0]["calls"][0]), HALVES)

    def test_another_driver_is_not_guessed_at(self) -> None:
        play = cyclic_write(2, prefix="testfs:")
        play.all("close")
        call = play.run()["files"][0]["calls"][0]
        self.assertEqual((call["two_phase"], call["domains"], call["bytes"]), (None, [], 600))
        self.assertEqual(report()["files"][0]["sources"]["domains"], "unknown")
        self.assertIn('the driver "TESTFS"', ringctl("io"))
        self.assertNotIn("computed", ringctl("io"))

    def test_a_hint_that_changes_after_many_repeats_is_noticed(self) -> None:
        stripes = [0, 0, 0, 400, 400, 400, 0, 256]
        play = Play(2)
        play.open("out")
        for stripe in stripes:
            play.all("hint", "striping_unit", stripe)
            play.cyclic_view(100)
            play.all("call", "write_all", 0, 300, 1)
        # With its escapes, this key is longer than any that MPI takes.
        play.all(*["hint", os.fsdecode(b"\xff" * 100), "x", "set_info"] * 3, "close")
        file = play.run()["files"][0]
        boundaries = [call["domains"][1]["assigned_first"] for call in file["calls"]]
        self.assertEqual(boundaries, [stripe or 300 for stripe in stripes])
        self.assertEqual([hint["key"] for hint in file["ignored_hints"]], ["\\xff" * 100])

    def test_a_hint_that_is_edited_in_place_is_noticed(self) -> None:
        play = Play(2)
        play.open("out")
        play.all("keep_hints")
        for stripe in 400, 256:
            play.all("hint", "striping_unit", stripe)
            for _ in range(3):
                play.cyclic_view(100)
                play.all("call", "write_all", 0, 300, 1)
        calls = play.run()["files"][0]["calls"]
        self.assertEqual([c["domains"][1]["assigned_first"] for c in calls], [400] * 3 + [256] * 3)

    def test_files_beyond_the_limit_are_counted(self) -> None:
        play = Play(1)
        for number in range(66):
            play.open(f"out{number}")
        play.all(*["call", "write_all", 0, 10, 1, "close"] * 66)
        result = play.run()
        self.assertEqual([file["call_count"] for file in result["files"]], [1] * 64)
        self.assertEqual(result["untraced"], {"too_many_files": 2})


class Showing(unittest.TestCase):
    def test_hints_advice_and_the_plan_agree_with_a_run(self) -> None:
        play = cyclic_write(6, cb_nodes=6, colour="blue")
        play.all("hint", "cb_config_list", "*:*", "set_info", "close")
        file = play.run_with(node="a", write_ms=1000)["files"][0]
        self.assertEqual([(a["rank"], a["node"]) for a in file["aggregators"]], [*enumerate("abc")])
        ignored = {(hint["key"], hint["in_effect"], hint["when"]) for hint in file["ignored_hints"]}
        late = ("cb_config_list", "*:1", "set_info")
        self.assertEqual(ignored, {("cb_nodes", "3", "open"), ("colour", None, "open"), late})
        advice = {piece["kind"]: piece["hints"] for piece in file["advice"]}
        self.assertEqual(advice["capped"], {"cb_config_list": "*:2"})
        answer = ringctl("io", "--offset", 600)
        self.assertIn("rank 1 on b, the aggregator of bytes 600-1199", answer)
        self.assertEqual([h["rank"] for h in report("--offset", 599)["handlers"]], [0])

        plan = report("plan", "-n", 6, "--range", 1800, "--piece", 100, "--hint", "cb_nodes=6")
        (planned,) = plan["files"]
        self.assertEqual(planned["aggregators"], file["aggregators"])
        self.assertEqual(planned["calls"][0], {k: file["calls"][0][k] for k in planned["calls"][0]})
        self.assertEqual([piece["hints"] for piece in planned["advice"]], [advice["capped"]])

    def test_an_empty_request_that_idles_an_aggregator_is_blamed(self) -> None:
        play = Play(2)
        play.open("out", romio_cb_write="enable")
        play.one(0, "call", "write_at_all", 0, 0, 1, "close")
        play.one(1, "call", "write_at_all", 9000, 1000, 1, "close")
        file = play.run_with(node="b", write_ms=1000)["files"][0]
        domain = dict(rank=1, first=9000, last=9999, bytes=1000)
        domain.update(assigned_first=5000, assigned_last=9999)
        self.assertEqual(file["calls"][0]["domains"], [domain])
        advice = {piece["kind"]: piece["text"] for piece in file["advice"]}
        self.assertIn("Empty requests", advice["idle"])

    def test_a_file_name_stays_text(self) -> None:
        play = cyclic_write(2, os.fsdecode(b"<b>\x1b[2J'caf\xc3\xa9\xff"))
        play.all("close")
        self.assertTrue(play.run()["files"][0]["path"].endswith("/<b>\x1b[2J'caf\xe9\\xff"))
        self.assertIn("/<b>\\x1b[2J'caf", ringctl("io"))
        self.assertIn("/<b>\\x1b[2J'caf", ringctl("io", "--offset", 0))
        ringctl("io", "--html", play.directory / "page.html")
        page = (play.directory / "page.html").read_text(encoding="utf-8")
        self.assertIn("/&#60;b&#62;\\x1b[2J&#39;caf\xe9\\xff", page)

    def test_a_plan_for_a_hostfile_needs_no_daemon(self) -> None:
        hosts = new_directory() / "hosts"
        hosts.write_bytes(b"\xef\xbb\xbfx slots=2\r\n\r\ny:2")
        arguments = ["io", "plan", "--hostfile", hosts, "--range", "1k+2KiB", "--json"]
        file = json.loads(ringctl(*arguments, node="nowhere"))["files"][0]
        self.assertEqual(ranges_of(file["calls"][0]), {0: (1024, 2047), 2: (2048, 3071)})

    def test_mistakes_name_their_remedy(self) -> None:
        for arguments, status, remedy in [
            ("9999", 1, "--trace-io"),
            ("--offset -1", 2, "number of bytes"),
            ("plan", 2, "--range 1G"),
            ("plan --range 9-3", 2, "from 9"),
            ("plan --range 99999999T", 2, "2^60"),
            ("plan --range 1M --hint cb_nodes", 2, "KEY=VALUE"),
            ("plan --range 1M --hint striping_unit=1M", 1, "no unit"),
            ("plan --range 1M --nodes d", 1, '"d"'),
            ("plan --range 1M --html /dev/full", 1, "another path"),
        ]:
            self.assertIn(remedy, ringctl("io", *arguments.split(), status=status))


class Queries(unittest.TestCase):
    example = BUILD / "examples/aggregators"

    def test_edges_and_mistakes(self) -> None:
        ringctl(*RUN, "-n", 2, "--", BUILD / "tests/io/io-queries", new_directory() / "out")

    def test_the_example_explains_a_file_that_it_cannot_open(self) -> None:
        path = new_directory() / "missing/out"
        self.assertIn(f"{path}: ", ringctl(*TRACE, "-n", 2, "--", self.example, path, status=1))
        self.assertIn("failed to open", ringctl("io"))

    def run_growing(self, name: str, grow: Callable[[list[object]], object]) -> str:
        """Start two processes on node a, which wait for `grow` to bring one on node b."""
        program: list[object] = [self.example, new_directory() / "out", 3]
        options = ["--elastic", f"--name={name}", "-n", 2, "--nodes=a"]
        command = ringctl_command("a", *TRACE, *options, "--", *program)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as job:
            try:
                wait_for(lambda: f'"{name}"' in ringctl("jobs", "--json"))
                grow(program)
                output = job.communicate(timeout=TIMEOUT_S)[0].decode()
            finally:
                job.kill()
        self.assertEqual(job.returncode, 0)
        self.assertIn("aggregators: 0 2\nbyte 5999 is written by rank 0\n", output)
        return output

    def test_a_grown_comm_all(self) -> None:
        output = self.run_growing("up", lambda _: ringctl("grow", "up", "--nodes=b", "--timeout=0"))
        said = sorted(line for line in output.splitlines() if line.endswith("an aggregator"))
        self.assertEqual(said, ["rank 0 is an aggregator", "rank 2 is an aggregator"])
        call = report()["files"][0]["calls"][0]
        self.assertEqual(ranges_of(call), {0: (0, 5999), 2: (6000, 11999)})

    def test_a_file_shared_with_an_untraced_job_is_left_alone(self) -> None:
        options = ["--nodes=b", "--env=RINGMPI_JOIN=inviting"]
        self.run_growing("inviting", lambda program: ringctl(*RUN, *options, "--", *program))
        self.assertEqual((report()["files"], report()["untraced"]), ([], {"other_job": 1}))


class WhenANodeLeaves(unittest.TestCase):
    """Tests run in the order of their names, and these have to be the last."""

    def test_a_report_outlives_the_node_that_made_it(self) -> None:
        play = cyclic_write(2)
        play.all("close")
        hosts = play.directory / "hosts"
        hosts.write_text("c\nb\n")
        ringctl(*TRACE, "--hostfile", hosts, "--", *play.command(), node="c")
        ringctl("leave", node="c")
        ringctl("wait", "--members", 2, "--timeout", TIMEOUT_S)
        file = report(node="a")["files"][0]
        self.assertEqual([aggregator["node"] for aggregator in file["aggregators"]], ["c", "b"])
        self.assertEqual(ranges_of(file["calls"][0]), HALVES)

    def test_the_tracer_outlives_its_daemon(self) -> None:
        """The process is not one of a job, since those end with their node's daemon."""
        play = cyclic_write(1)
        play.all("await", play.directory / "go", "call", "write_all", 0, 300, 1, "close")
        settings = [*SETTINGS, f"LD_PRELOAD={BUILD}/io/libringd-iotrace.so", "RING_JOB=1000"]
        settings += [f"RING_SOCKET={WORK}/b/ringd.sock", "MPIR_CVAR_CH4_NETMOD=ofi"]
        settings += ["FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"]
        ask = ringctl_command("a", "io", 1000)
        with subprocess.Popen(["env", *settings, *play.command()]) as process:
            try:
                wait_for(lambda: subprocess.run(ask, capture_output=True).returncode == 0)
                ringctl("leave", node="b")
            finally:
                (play.directory / "go").touch()
        self.assertEqual(process.returncode, 0)
        self.assertEqual((play.directory / "out").read_bytes(), b"a" * 600)


if __name__ == "__main__":
    unittest.main()
