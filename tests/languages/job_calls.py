"""Usage: job_calls.py CASE

ringd.mpi, in each process of a job. One that passes the case says so."""

import os
import signal
import sys
import threading
import unittest

from mpi4py import MPI  # first, unlike in the example, so that mpi4py's own MPICH is loaded

import ringd
from ringd.mpi import Job, Move, Outcome, Side, even_share, split

check = unittest.TestCase()
world = MPI.COMM_WORLD


def leaving() -> None:
    """Of three, the middle one leaves, with a message from rank 0 still on its way to it."""
    with Job() as job:
        assert not job.sync().changed and job.change.moves == () and not job.change.handover
        old, right = job.comm_all, job.right
        assert (old.allreduce(1), right.id, right.side) == (3, (job.id + 1) % 3, Side.RIGHT)
        if job.id == 0:
            right.comm.send("late", right.peer, tag=7)
        if job.id == 1:
            job.leave()

        change = job.sync()
        assert change.moves == (Move(0, 0, 0), Move(1, 1, None), Move(2, 2, 1))
        assert (change.old_size, change.size, change.joined, change.left) == (3, 2, 0, 1)
        assert change.relinked == [Side.RIGHT, Side.LEFT | Side.RIGHT, Side.LEFT][job.id]
        assert change.handover.allgather(change.leaving) == [False, True, False]
        assert old.allreduce(1) == 3
        drained = [(link.side, link.comm.recv(source=link.peer, tag=status.tag))
                   for link, status in job.drain()]
        assert drained == ([(Side.LEFT, "late")] if change.leaving else [])
        if change.leaving:
            assert not job.comm_all
            check.assertRaisesRegex(ringd.Invalid, "has left the job", job.sync)
            check.assertRaises(ringd.Invalid, job.save, 1)
            return

        job.sync()
        assert not old and not change.handover, "those that have ended are null"
        check.assertRaises(MPI.Exception, old.Barrier)
        assert bool(right.comm) == (job.id == 2), "a link that was not replaced lasts"
        last = job.comm_all
        assert last.allreduce(1) == 2
    assert not last
    check.assertRaisesRegex(ringd.Invalid, "has been closed", job.sync)


def saving() -> None:
    """A save that one rank cannot pickle fails for all, and a crash goes back to the one before."""
    pieces = [None, {"bytes": bytes(range(256)) * 4096}, Move(1, 2, None)]
    with Job() as job:
        if job.saved_count == 0:
            job.save(pieces[job.id])
            with check.assertRaisesRegex(ringd.Invalid, r"rank 2 cannot pickle .*_thread.lock"):
                job.save(threading.Lock() if job.id == 2 else "newer")
            job.comm_all.Barrier()
            if job.id == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            job.comm_all.Barrier()
        assert os.environ["RING_ATTEMPT"] == "2"
        assert [job.load(piece) for piece in range(job.saved_count)] == pieces
        check.assertRaisesRegex(ringd.Invalid, "piece", job.load, 3)


def splitting() -> None:
    part, outcome = split(world, [5, 5, MPI.UNDEFINED][world.rank], -world.rank, timeout=30)
    if world.rank == 2:
        assert (part, outcome) == (MPI.COMM_NULL, Outcome.OPTED_OUT)
    else:
        assert (part.allgather(world.rank), outcome) == ([1, 0], Outcome.MATCHED)
        part.Free()
    check.assertRaisesRegex(ringd.Invalid, "colour", split, world, -5 if world.rank else 0)
    check.assertRaises(ringd.Invalid, split, MPI.COMM_NULL, 0)
    assert [even_share(7, 3, part) for part in range(3)] == [range(3), range(3, 5), range(5, 7)]
    check.assertRaisesRegex(ringd.Invalid, "parts is 0", even_share, 7, 0, 0)
    check.assertRaisesRegex(ringd.NoJob, 'no running job is called "nobody"', Job, "nobody")


def hosting() -> None:
    with Job() as job:
        print("open", flush=True)
        while not job.sync().changed:
            pass
        assert job.comm_all.allgather("host") == ["host", "guest"]


def joining() -> None:
    with Job("j", timeout=30) as job:
        assert job.change.newcomer and job.change.moves[1] == Move(1, None, 1)
        assert job.comm_all.allgather("guest") == ["host", "guest"]


def failing() -> None:
    with Job() as job:
        if job.id == 1:
            raise RuntimeError("only here")
        job.sync()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("passed")
