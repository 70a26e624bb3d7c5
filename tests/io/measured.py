#!/usr/bin/env python3
"""What is seen and timed, and the commands that rest on it. tests/io/check judges the figures.

Usage: tests/io/ring.sh tests/io/measured.py [Measured.test_NAME]
"""

from __future__ import annotations

import json
import subprocess
import unittest
from pathlib import Path

from harness import HALVES, OPEN_MPI_PLAYER, RUN, TRACE, Json, Play, cyclic_write, report, ringctl
from harness import ringctl_command, wait_for
from tuning import one_field_of_each_record


def spans(rows: Json) -> dict[int, tuple[int, int]]:
    return {row["rank"]: (row["first"], row["last"]) for row in rows}


class Measured(unittest.TestCase):
    def test_the_report_leads_with_a_slow_aggregator(self) -> None:
        play = cyclic_write(2)
        play.all("close")
        result = play.run_with(node="b", write_ms=2000)
        culprits = {each["kind"]: each["rank"] for each in result["summary"]["culprits"]}
        self.assertEqual(culprits["slow"], 1)
        advice = {piece["kind"]: piece["hints"] for piece in result["files"][0]["advice"]}
        self.assertEqual(advice["slow"], {"cb_config_list": "b:0,*:1"})
        lines = ringctl("io").splitlines()
        self.assertRegex(lines[1], r"I/O took \d+% of the job's time.* for 600 bytes at")
        self.assertIn("The largest cause is the disk", lines[2])
        self.assertIn("by rank 1 on b, which was longest at the disk", "".join(lines[3:5]))

    @unittest.skipUnless(Path(OPEN_MPI_PLAYER).exists(), "there was no Open MPI to build with")
    def test_with_no_model_the_aggregators_and_their_regions_are_seen(self) -> None:
        play = Play(4, OPEN_MPI_PLAYER)
        play.open("out")
        play.cyclic_view(50)
        play.all("call", "write_all", 0, 150, 1, "close")
        (file,) = play.run("-n", 4, "--nodes=a,b", "--env=OMPI_MCA_io=^ompio")["files"]
        self.assertEqual(file["sources"]["domains"], "unknown")
        self.assertEqual(spans(file["calls"][0]["observed"]), HALVES)
        self.assertEqual([each["bytes"] for each in file["aggregators"]], [300, 300])
        self.assertEqual([each["rank"] for each in report("--offset", 300)["handlers"]], [1])

    def test_a_write_that_the_model_does_not_explain_is_flagged(self) -> None:
        play = cyclic_write(2)
        play.all("call", "write_all", 0, 300, 1, "close")
        (file,) = play.run_with(node="b", stray=5000)["files"]
        self.assertEqual([call["disagrees"] for call in file["calls"]], [True, False])
        self.assertIn("in 1 of 2 calls, other ranks or bytes were seen", ringctl("io"))

    def test_small_independent_writes_are_told_to_go_collective(self) -> None:
        play = Play(2)
        play.open("out")
        for rank in range(2):
            play.one(rank, "call", "write_at", 10 * rank, 10, 60, "sync", "close")
        (file,) = play.run_with(node="a", write_ms=10)["files"]
        self.assertEqual([row["system_calls"] for row in file["observed"]], [60, 60])
        self.assertGreater(file["times"][1]["sync_seconds"], 0)
        (advice,) = (piece for piece in file["advice"] if piece["kind"] == "small_independent")
        self.assertIn("H5FD_MPIO_COLLECTIVE", advice["text"])
        self.assertGreaterEqual(advice["seconds"], 0.6)

    def test_holes_are_read_back_and_two_runs_compare(self) -> None:
        play = one_field_of_each_record(1)
        with open(play.directory / "out", "wb") as out:
            out.truncate(1 << 26)
        hints = play.directory / "hints"
        hints.write_text("romio_cb_write disable\nromio_ds_write disable\n")
        (file,) = play.run("-n", 2, "--name=sieved")["files"]
        written = sum(row["bytes_written"] for row in file["observed"])
        self.assertEqual(file["summary"]["bytes_read_back"], written)
        play.run("-n", 2, "--name=direct", f"--env=ROMIO_HINTS={hints}")
        both = report("compare", "sieved", "direct")
        self.assertEqual(sorted(both["different_hints"]), ["romio_cb_write", "romio_ds_write"])
        self.assertEqual([run["summary"]["bytes_read_back"] for run in both["runs"]], [written, 0])
        text = ringctl("io", "compare", "sieved", "direct")
        self.assertRegex(text, r"\* romio_ds_write +automatic +disable")

    def test_top_and_metrics_follow_independent_writes(self) -> None:
        play = Play(2)
        play.open("out")
        play.all(*["call", "write_at", 0, 1000, 1, "sleep", 50] * 1200)
        job = ringctl(*TRACE, "--detach", "-n", 2, "--", *play.command()).strip()

        def rate() -> object:
            (running,) = json.loads(ringctl("top", "--json", "--interval", 0.1, node="c"))["jobs"]
            return running.get("io", {}).get("bytes_written_per_second")

        try:
            wait_for(rate)
            metric = f'ringd_io_written_bytes_total{{ring_job="{job}"}} '
            wait_for(lambda: metric in ringctl("metrics", node="b"))
            self.assertNotIn(metric, ringctl("metrics", node="c"))
            self.assertRegex(ringctl("top", "--interval", 0.1), r" 2 +[\d.]+k? +/")
        finally:
            ringctl("kill", job)

    def test_tuning_keeps_the_jobs_own_hints_and_says_what_the_program_overrides(self) -> None:
        play = cyclic_write(1, romio_cb_write="automatic", romio_ds_write="automatic")
        play.all("close")
        own, out = play.directory / "own", play.directory / "hints"
        own.write_text("cb_buffer_size 4096\n")
        options = ["--json", "--sets=1", f"--out={out}", "-n1", f"--env=ROMIO_HINTS={own}"]
        options += RUN[1:]
        command = ringctl_command("a", "io", "tune", *options, "--", *play.command())
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertIn("at most 13 times", done.stderr.splitlines()[0])
        result = json.loads(done.stdout)
        self.assertEqual([each["outcome"] for each in result["tried"]], ["overridden"])
        self.assertEqual((result["best"], result["runs"], out.exists()), (None, 2, False))
        self.assertEqual(report()["files"][0]["hints"]["cb_buffer_size"], "4096")

    def test_mistakes_name_their_remedy(self) -> None:
        for arguments, status, remedy in [
            ("compare 1", 2, "two traced jobs"),
            ("compare 9998 9999", 1, "--trace-io"),
            ("tune", 2, "no program"),
            ("tune --repeats 2 -- true", 2, "from 5"),
            ("tune --detach -- true", 2, "leave out"),
            ("tune --out /missing/hints -- true", 1, "another path"),
            ("tune --env ROMIO_HINTS=/missing --out /dev/null -- true", 1, "needs them here"),
            ("tune --out /dev/null -n 1 -- true", 1, "no MPI-IO was seen"),
            ("tune --out /dev/null -n 1 -- false", 1, "nothing to tune"),
        ]:
            self.assertIn(remedy, ringctl("io", *arguments.split(), status=status))


if __name__ == "__main__":
    unittest.main()
