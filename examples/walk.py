#!/usr/bin/env python3
"""Random walkers, shared among as many processes as there are just now, and saved after each round.
walk.f90 is the same program.

    ringctl run --elastic --restart 3 --copy-file walk.py -- $(which python3) walk.py [STEPS [FILE]]

It stops after STEPS, or once FILE exists. Each walker has its own random numbers, so the result
does not depend on who came, went or crashed.
"""

from __future__ import annotations

import argparse
import os
from dataclasses import dataclass

import ringd.mpi  # first, so that mpi4py takes the ring's MPICH
from mpi4py import MPI

WALKERS = 1000
STEPS_PER_ROUND = 100


@dataclass
class Walker:
    seed: int
    place: int = 0

    def step(self) -> None:
        self.seed = self.seed * 48271 % 2147483647
        self.place += 1 if self.seed % 2 else -1


State = tuple[int, list[Walker]]  # the steps taken, and by whom


def share(states: list[State], size: int, rank: int | None) -> State:
    """One rank's part of what all had. There are few walkers; heat.c moves only what must move."""
    everyone = [walker for _, walkers in states for walker in walkers]
    mine = [] if rank is None else ringd.mpi.even_share(len(everyone), size, rank)
    return states[0][0], [everyone[i] for i in mine]


def begin(job: ringd.mpi.Job) -> State:
    if job.change.newcomer:
        return 0, []  # until the handover
    saved: list[State] = [job.load(piece) for piece in range(job.saved_count)]
    if saved and job.comm_all.rank == 0:
        print(f"resumed at step {saved[0][0]} from {len(saved)} pieces", flush=True)
    fresh = [(0, [Walker(seed) for seed in range(1, WALKERS + 1)])]
    return share(saved or fresh, job.comm_all.size, job.comm_all.rank)


def report(comm: MPI.Intracomm, steps: int, walkers: list[Walker]) -> None:
    squares = comm.reduce(sum(walker.place**2 for walker in walkers))
    if comm.rank == 0:
        print(f"result: {steps} steps, sum of squared distances {squares}")


def run(job: ringd.mpi.Job, wanted: int, until: str) -> None:
    steps, walkers = begin(job)
    is_news = True
    while True:
        change = job.change
        if change.size == 0:  # nobody is left to go on
            return report(change.handover, steps, walkers)
        if change.changed:
            steps, walkers = share(change.handover.allgather((steps, walkers)), change.size,
                                   change.moves[change.handover.rank].new_rank)
        if change.leaving:
            return

        for walker in walkers:
            for _ in range(STEPS_PER_ROUND):
                walker.step()
        steps += STEPS_PER_ROUND
        job.save((steps, walkers))
        if is_news and job.comm_all.rank == 0:
            print(f"step {steps}: {change.size} processes", flush=True)
        if job.comm_all.bcast(steps >= wanted or os.path.exists(until)):
            return report(job.comm_all, steps, walkers)
        is_news = job.sync().changed


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("steps", type=int, nargs="?", default=10000)
    parser.add_argument("file", nargs="?", default="")
    arguments = parser.parse_args()
    with ringd.mpi.Job() as job:
        run(job, arguments.steps, arguments.file)


if __name__ == "__main__":
    main()
