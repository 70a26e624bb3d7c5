#!/usr/bin/env python3
"""Tracing never hangs a program or makes it fail, whatever goes wrong around it.

Usage: tests/io/ring.sh tests/io/harmless.py [Harmless.test_NAME]
"""

from __future__ import annotations

import socket
import threading
import unittest

from harness import HALVES, TIMEOUT_S, TRACE, WORK, Play
from harness import cyclic_write, ranges_of, reasons, report, ringctl


def relay(source: socket.socket, sink: socket.socket) -> None:
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


def serve_second_caller(listener: socket.socket) -> None:
    """Hang up on the first connection, and put the second through to the daemon."""
    listener.accept()[0].close()
    with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(str(WORK / "a/ringd.sock"))
        answers = threading.Thread(target=relay, args=(daemon, client))
        answers.start()
        relay(client, daemon)
        answers.join()


class Harmless(unittest.TestCase):
    def test_a_nonblocking_call_waits_for_nobody(self) -> None:
        """Rank 1 starts only once rank 0 is through, and further ahead than the queue is long."""
        play = Play(2)
        play.open("out", romio_cb_read="disable")
        play.one(1, "await", play.directory / "through")
        play.all("call", "iread_at_all", 0, 10, 1500, "wait")
        play.all("call", "iwrite_at_all", 0, 10, 1)
        play.one(0, "touch", play.directory / "through")
        play.all("wait", "close")
        file = play.run()["files"][0]
        self.assertEqual((file["call_count"], file["lost_calls"]), (1501, 1501 - 1024))

    def test_a_refused_call_and_an_unclosed_file_do_no_harm(self) -> None:
        play = cyclic_write(2)
        play.all("call", "write_all", 0, -1, 1, "call", "iwrite_all", 0, 300, 1, "wait")
        file = play.run()["files"][0]
        self.assertEqual(reasons(file), ["interleaved", "failed", "interleaved"])
        self.assertEqual(ranges_of(file["calls"][2]), {0: (600, 899), 1: (900, 1199)})

    def test_the_program_runs_without_a_daemon(self) -> None:
        play = cyclic_write(2)
        play.all("close")
        command = ["env", f"RING_SOCKET={play.directory}/none", *play.command()]
        self.assertEqual(ringctl(*TRACE, "-n", 2, "--", *command), "")
        self.assertEqual((play.directory / "out").read_bytes(), (b"a" * 100 + b"b" * 100) * 3)
        self.assertIn("No file has been reported", ringctl("io"))

    def test_the_tracer_loads_no_mpi(self) -> None:
        maps = ringctl(*TRACE, "-n", 1, "--", "cat", "/proc/self/maps")
        self.assertIn("iotrace", maps)
        self.assertNotIn("libmpi", maps)

    def test_a_write_that_fails_on_one_rank(self) -> None:
        for function in "write_at_all", "write_ordered":
            with self.subTest(function):
                play = Play(3)
                play.open("out")
                play.one(1, "limit", 50, "tolerate")
                for rank in range(3):
                    play.one(rank, "call", function, 100 * rank, 100, 1)
                play.all("barrier", "call", "read_at_all", 0, 10, 1, "close")
                self.assertEqual(reasons(play.run()["files"][0]), ["failed", "interleaved"])

    def test_a_rank_whose_call_is_refused_can_abort(self) -> None:
        """The other rank is stuck in ROMIO, traced or not."""
        for function in "write_all", "write_ordered":
            with self.subTest(function):
                play = cyclic_write(2)
                play.one(0, "call", function, 0, -1, 1, "abort", 7)
                play.one(1, "call", function, 0, 100, 1)
                ringctl(*TRACE, "-n", 2, "--", *play.command(), status=7)

    def test_ranks_that_take_turns_to_run_far_ahead(self) -> None:
        play = Play(2)
        play.open("out", romio_cb_read="disable")
        for _ in range(3):
            play.all("call", "read_at_all", 0, 10, 1000, "barrier")
        file = play.run()["files"][0]
        self.assertEqual([(t["reason"], t["calls"]) for t in file["totals"]], [("disabled", 3000)])

    def test_a_program_that_counts_on_calls_not_waiting(self) -> None:
        """MPI promises no such thing, but it works with this hint."""
        play = Play(2)
        play.open("out", romio_cb_read="disable")
        play.one(1, "await", play.directory / "through")
        play.all("call", "read_at_all", 0, 10, 1500)
        play.one(0, "touch", play.directory / "through")
        file = play.run()["files"][0]
        self.assertEqual((file["call_count"], file["lost_calls"]), (1500, 1500 - 1024))
        self.assertEqual(file["folded_calls"], 1024 - 100)

    def test_calls_from_a_callback_in_finalize(self) -> None:
        for late_ranks in [0], [1], [0, 1]:
            with self.subTest(late_ranks):
                play = cyclic_write(2)
                for rank in late_ranks:
                    play.one(rank, "at_finalize")
                play.all("call", "read_at_all", 0, 300, 1, "close")
                file = play.run()["files"][0]
                self.assertEqual([ranges_of(call) for call in file["calls"]], [HALVES] * 2)

    def test_an_error_handler_that_closes_the_file(self) -> None:
        play = cyclic_write(2)
        play.all("on_error", "call", "write_all", 0, -1, 1, "close")
        play.open("second")
        play.all("call", "write_all", 0, 10, 1, "close")
        self.assertEqual([file["call_count"] for file in play.run()["files"]], [2, 1])

    def test_an_error_handler_that_closes_the_file_on_one_rank(self) -> None:
        play = Play(2)
        play.open("out")
        play.one(1, "limit", 50, "on_error")
        play.all("call", "write_ordered", 0, 100, 1, "close")
        self.assertEqual(reasons(play.run()["files"][0]), ["failed"])

    def test_an_error_handler_that_hides_a_failure(self) -> None:
        play = cyclic_write(2)
        play.all("on_error", "call", "write_all", 0, -1, 1)
        self.assertEqual(reasons(play.run()["files"][0]), ["interleaved", "failed"])

        play = Play(2)
        play.all("on_error")
        play.open("missing", "read")
        self.assertEqual((play.run()["files"], report()["untraced"]), ([], {}))

    def test_an_error_handler_that_aborts(self) -> None:
        play = cyclic_write(1)
        play.all("on_error", "call", "write_all", 0, -1, 1, "abort", 7)
        ringctl(*TRACE, "-n", 1, "--", *play.command(), status=7)
        self.assertEqual(reasons(report()["files"][0]), ["not_interleaved", "failed"])

    def test_a_daemon_that_hangs_up_is_asked_again(self) -> None:
        play = Play(1)
        play.open("out")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(TIMEOUT_S)
            listener.bind(str(play.directory / "socket"))
            listener.listen()
            proxy = threading.Thread(target=serve_second_caller, args=(listener,))
            proxy.start()
            command = ["env", f"RING_SOCKET={play.directory}/socket", *play.command()]
            ringctl(*TRACE, "-n", 1, "--", *command)
            proxy.join()
        self.assertEqual([file["closed"] for file in report()["files"]], [True])


if __name__ == "__main__":
    unittest.main()
