#!/usr/bin/env python3
"""Checks of I/O tracing that are too slow or too large for every run of the tests.

Usage: RINGD_TEST_TIMEOUT=900 tests/io/ring.sh tests/io/extremes.py [Extremes.test_NAME]
"""

import socket
import time
import unittest

from harness import BUILD, Play, joined, new_directory, ranges_of, read_strace, report, ringctl
from harness import TRACE, cyclic_write, under_strace

# So that the daemons still get a turn. Linux may share the processors out by session.
GIVE_WAY = 'echo 19 >/proc/self/autogroup; exec nice -n 19 "$@"'

PRINT_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], close_fds=False, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Extremes(unittest.TestCase):
    def test_more_aggregators_than_the_hint_can_list(self) -> None:
        """Takes about 10 GB of memory."""
        ranks, directory = 294, new_directory()
        (directory / "hints").write_text("cb_config_list *:97\n")
        path = str(directory / "out")
        command = under_strace(directory, [str(BUILD / "examples/aggregators"), path])
        command = ["sh", "-c", GIVE_WAY, "sh", *command]
        hints = f"--env=ROMIO_HINTS={directory}/hints"
        output = ringctl(*TRACE, "-n", ranks, hints, "--", *command)

        touched = (read_strace(directory, rank).get((path, 0, "write")) for rank in range(ranks))
        seen = {rank: joined(ranges) for rank, ranges in enumerate(touched) if ranges}
        in_order = sorted(seen, key=seen.__getitem__)
        self.assertEqual(len(in_order), 291)
        self.assertGreater(len(" ".join(map(str, in_order))), 1024)
        (file,) = report()["files"]
        self.assertEqual(file["sources"]["aggregators"], "computed")
        self.assertEqual([aggregator["rank"] for aggregator in file["aggregators"]], in_order)
        self.assertEqual({r: [span] for r, span in ranges_of(file["calls"][0]).items()}, seen)
        self.assertIn(f"aggregators: {' '.join(map(str, in_order))}\n", output)

    def test_a_million_calls_take_no_more_memory_than_ten_thousand(self) -> None:
        """One rank, since ranks that wait for each other are very slow on a busy machine."""
        peaks = []
        for calls in 10_000, 1_000_000:
            play = Play(1)
            play.open("out", romio_cb_write="enable")
            play.cyclic_view(2)
            play.all("call", "write_all", 0, 8, calls, "call", "iwrite_at", 0, 2, calls, "wait")
            play.all("close")
            command = ["python3", "-c", PRINT_PEAK_MEMORY, *play.command()]
            output = ringctl(*TRACE, "-n", 1, "--", *command)
            peaks.append(int(output))
            (file,) = report()["files"]
            self.assertEqual((file["folded_calls"], file["lost_calls"]), (calls - 100, 0))
            self.assertEqual([each["calls"] for each in file["transfers"]], [calls, calls])
            (aggregator,) = file["aggregators"]
            self.assertEqual((aggregator["calls"], aggregator["bytes"]), (calls, 8 * calls))
        print(f"peak memory in KiB: {peaks}")
        self.assertLess(peaks[1], peaks[0] + 2048)

    def test_a_daemon_that_never_answers_only_delays_the_end(self) -> None:
        play = cyclic_write(2)
        play.all("close")
        with socket.socket(socket.AF_UNIX) as silent:
            silent.bind(str(play.directory / "silent"))
            silent.listen()
            command = ["env", f"RING_SOCKET={play.directory}/silent", *play.command()]
            start = time.monotonic()
            ringctl(*TRACE, "-n", 2, "--", *command)
        self.assertLess(time.monotonic() - start, 18)
        self.assertEqual((play.directory / "out").read_bytes(), (b"a" * 100 + b"b" * 100) * 3)


if __name__ == "__main__":
    unittest.main()
