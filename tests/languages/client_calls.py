"""Usage: client_calls.py SOCKET SOCKET

The Python package's client, against the two daemons of a ring, in order of rank."""

import os
import pickle
import select
import signal
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import ringd


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.a, self.b = (self.enterContext(ringd.Client(socket)) for socket in sys.argv[1:])
        self.name = self.id()
        self.pool = self.enterContext(ThreadPoolExecutor())

    def await_claims(self, count: int) -> None:
        deadline = time.monotonic() + 30
        while sum(claim.name == self.name.encode() for claim in self.a.claims()) != count:
            self.assertLess(time.monotonic(), deadline)


class Messages(Case):
    def test_members(self) -> None:
        ring = self.b.members()
        self.assertEqual((ring.quorate, ring.rank, ring.left, ring.right), (True, 1, 0, 0))
        self.assertEqual([(each.rank, each.name) for each in ring.members], [(0, "a"), (1, "b")])

    def test_both_types_arrive_whole(self) -> None:
        self.b.subscribe("both")
        self.assertEqual(self.b.receive(30), ringd.View(self.b.members().view, (0, 1)))
        large = os.urandom(1 << 20)
        sent: list[bytes | bytearray | str] = [b"", "é\0", bytearray(b"xy"), large]
        for data in sent:
            self.a.post(data, channel="both")
        self.a.flush()
        got = [event for _ in range(4) if isinstance(event := self.b.receive(30), ringd.Message)]
        self.assertEqual([each.data for each in got], [b"", b"\xc3\xa9\0", b"xy", large])
        self.assertEqual(len({each.seq for each in got}), 4)

        self.assertRaises(ringd.Timeout, self.b.receive, 0.15)
        self.b.fileno()
        self.assertRaises(TimeoutError, self.b.receive, 0)
        self.a.send("you", to=ringd.RIGHT, channel="both")
        self.assertEqual(select.select([self.b], [], [], 30)[0], [self.b])
        self.assertEqual(self.b.receive(30), ringd.Message(b"you", "both", 0, None))

    def test_replay(self) -> None:
        self.a.send("early", channel="replay")
        self.a.subscribe("replay", replay=True)
        while not isinstance(event := self.a.receive(30), ringd.Message):
            pass
        self.assertEqual(event.data, b"early")

    def test_a_rank_that_is_not_there_is_refused(self) -> None:
        self.assertRaises(ringd.Refused, self.a.send, "x", to=9)


class Values(Case):
    def test_conditions(self) -> None:
        revision = self.a.put(self.name, b"\0\xff", if_revision=0)
        self.assertEqual(self.b.get(self.name),
                         ringd.Entry(self.name.encode(), b"\0\xff", revision, None, False))
        with self.assertRaisesRegex(ringd.Conflict, f"has revision {revision}, not 0"):
            self.b.commit(ringd.Step("other", "x"), ringd.Step(self.name, if_revision=0))
        self.assertRaisesRegex(ringd.Absent, 'there is no key "other"', self.a.get, "other")
        self.b.commit(ringd.Step("other", ""), ringd.Step(self.name, delete=True))
        self.assertEqual(self.a.get("other").value, b"")
        self.a.delete("other")
        self.assertRaises(ringd.Absent, self.a.delete, self.name)

    def test_a_list_longer_than_one_answer(self) -> None:
        values = {f"{self.name}/{i:02}".encode(): bytes([i]) * 200_000 for i in range(12)}
        for key, value in values.items():
            self.a.put(key, value)
        self.assertTrue([(each.key, each.value) for each in self.b.list(self.name).entries]
                        == list(values.items()))

    def test_a_watch_sees_a_leased_value_end(self) -> None:
        self.b.put(self.name, "up", leased=True)
        now = self.a.list(self.name)
        self.assertEqual(now.entries[0].lease, "b")
        self.assertRaises(ringd.Timeout, self.a.watch, self.name, now.revision, 0.15)
        self.b.close()
        self.assertTrue(self.a.watch(self.name, now.revision, 30).entries[0].deleted)


class Locks(Case):
    def test_a_lock_passes_to_the_one_that_waits(self) -> None:
        with self.a.lock(self.name, note="mine") as first:
            self.assertRaisesRegex(ringd.Conflict, "is taken", self.b.lock, self.name, timeout=0)
            self.assertRaises(ringd.Timeout, self.b.lock, self.name, timeout=0.15)
            self.assertEqual(self.a.claims(), (
                ringd.Claim(self.name.encode(), b"mine", "a", first.fence, 0, False),))
            before, began = first.safe_for, time.monotonic()
            first.renew()
            self.assertGreater(first.safe_for + time.monotonic() - began, before + 0.1)
            self.assertLessEqual(first.safe_for, first.lease)
            second = self.pool.submit(self.b.lock, self.name, timeout=30)
            self.await_claims(2)
            self.assertRaisesRegex(ringd.Invalid, "another thread", self.b.close)
        self.assertGreater(second.result().fence, first.fence)
        self.assertEqual(first.safe_for, 0)
        self.assertRaisesRegex(ringd.Invalid, "has been released", first.renew)

    def test_ctrl_c_ends_a_wait_and_gives_up_its_place(self) -> None:
        def interrupt() -> None:
            self.await_claims(2)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

        with self.a.lock(self.name):
            with self.assertRaises(KeyboardInterrupt):
                self.pool.submit(interrupt)
                self.b.lock(self.name)
            self.assertEqual([claim.node for claim in self.b.claims()], ["a"])

    def test_a_barrier_does_not_count_one_that_gave_up(self) -> None:
        for client in (self.a, self.b):
            self.assertRaises(ringd.Timeout, client.barrier, self.name, 2, 0.15)
        other = self.pool.submit(self.a.barrier, self.name, 2, 30)
        self.b.barrier(self.name, 2, 30)
        other.result()


class Mistakes(Case):
    def test_bad_arguments(self) -> None:
        self.assertRaisesRegex(ringd.NoDaemon, "/no/such", ringd.Client, "/no/such")
        self.assertRaisesRegex(ValueError, "has 0 bytes; use 1 to 1024", self.a.get, "")
        self.assertRaisesRegex(ringd.Invalid, "holds a NUL", self.a.send, "x", channel="a\0b")
        self.assertRaisesRegex(ringd.Invalid, "the target is", self.a.send, "x", to=2**32)
        self.assertRaisesRegex(ringd.Invalid, "give seconds", self.a.receive, float("nan"))
        self.assertRaisesRegex(ringd.Invalid, "does nothing", self.a.commit, ringd.Step("k"))
        self.assertRaises(TypeError, self.a.put, "key", 5)

    def test_a_closed_or_inherited_client(self) -> None:
        if (child := os.fork()) == 0:
            try:
                self.a.members()
            finally:
                self.a.close()
                os._exit(7 if "before fork()" in str(sys.exc_info()[1]) else 1)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 7)
        self.assertTrue(self.a.members().quorate)
        self.a.close()
        self.assertRaisesRegex(ringd.Closed, "has been closed", self.a.members)

    def test_an_error_can_cross_between_processes(self) -> None:
        self.assertEqual(repr(pickle.loads(pickle.dumps(ringd.Timeout("late")))), "Timeout('late')")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
