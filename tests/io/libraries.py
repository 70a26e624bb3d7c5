#!/usr/bin/env python3
"""Programs that reach MPI-IO through HDF5, h5py, PnetCDF, mpi4py and Fortran, against strace.

Usage: tests/io/ring.sh tests/io/libraries.py PREFIX, where tests/io/check has installed them.

Each program marks its Nth collective call with N, as the player does.
"""

import subprocess
import sys
from pathlib import Path

from harness import TRACE, joined, new_directory, ranges_of, read_strace, report, ringctl
from harness import Json, check_observed, under_strace

RANKS = 5
ROWS_BY_COLUMNS = 60 * 7 * 4  # bytes of one rank

MPI4PY = """
import os, sys
from mpi4py import MPI
world, null = MPI.COMM_WORLD, os.open("/dev/null", os.O_RDONLY)
file = MPI.File.Open(world, sys.argv[1], MPI.MODE_CREATE | MPI.MODE_RDWR)
columns = MPI.INT.Create_subarray([60, 7 * world.size], [60, 7], [0, 7 * world.rank]).Commit()
file.Set_view(100, MPI.INT, columns)
os.pread(null, 1, 1)
file.Write_all(bytes(60 * 7 * 4))
os.pread(null, 1, 2)
file.Iread_at_all(0, bytearray(60 * 7 * 4)).Wait()
file.Close()
"""

H5PY = """
import contextlib, sys, h5py, numpy
from mpi4py import MPI
world, rows = MPI.COMM_WORLD, 10000
with h5py.File(sys.argv[1], "w", driver="mpio", comm=world) as file:
    data = file.create_dataset("data", (rows, 7 * world.size), "i4")
    mine = slice(7 * world.rank, 7 * world.rank + 7)
    with contextlib.nullcontext() if sys.argv[2:] else data.collective:
        step = 1 if sys.argv[2:] else rows // 2
        for row in range(0, rows, step):
            data[row : row + step, mine] = numpy.full((step, 7), world.rank, "i4")
        assert (data[:100, mine] == world.rank).all()
"""


def build(prefix: Path, compiler: str, source: str, library: str) -> list[str]:
    program = new_directory() / Path(source).stem
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", f"-l{library}"]
    command = [compiler, "-o", str(program), str(Path(__file__).with_name(source)), *flags, "-lmpi"]
    subprocess.run(command, check=True)
    return [str(program)]


def merged(files: list[Json]) -> Json:
    """For independent calls, PnetCDF has each process open the file again by itself."""
    rank_of = {(row["node"], row["pid"]): row["rank"] for row in files[0]["times"]}
    rows: dict[int, Json] = {}
    for file in files:
        for row in file["observed"]:
            rank = rank_of[row["node"], file["times"][row["rank"]]["pid"]]
            earlier, rows[rank] = rows.get(rank), {**row, "rank": rank}
            for key in row.keys() - {"rank", "node"} if earlier else []:
                join: Json = {"first": min, "last": max}.get(key, sum)
                rows[rank][key] = join([row[key], (earlier or row)[key]])
    transfers = [each for file in files for each in file["transfers"]]
    return {**files[0], "observed": [rows[rank] for rank in sorted(rows)], "transfers": transfers}


def observe(name: str, command: list[str], independent: bool = False) -> tuple[Json, Path]:
    directory = new_directory()
    command = [*command, str(directory / "out"), *["independent"] * independent]
    ringctl(*TRACE, "-n", RANKS, "--", *under_strace(directory, command))
    files = report()["files"]
    file = files[0] if len(files) == 1 else merged(files)
    count = check_observed(file, directory, range(RANKS))
    writes = [each for each in file["transfers"] if each["op"] == "write"]
    most = max(writes, key=lambda each: int(each["bytes"]))
    assert (most["collective"], file["disagreeing_calls"]) == (not independent, 0), file
    print(f"{name}, {'independent' if independent else 'collective'}:", end=" ")
    print(f"{count} system calls of {len(file['observed'])} ranks agree with strace")
    return file, directory


def check(name: str, command: list[str], ops: list[str], size: int, failures: int = 0) -> None:
    """The model, too."""
    file, directory = observe(name, command)
    path = file["path"]
    traces = [read_strace(directory, rank) for rank in range(RANKS)]
    calls = [call for call in file["calls"] if call["reason"] != "failed"]
    assert len(calls) + failures == file["call_count"], file["calls"]
    expected = [(op, True, size) for op in ops]
    assert [(call["op"], call["two_phase"], call["bytes"]) for call in calls] == expected, calls
    for call in calls:
        touched = (trace.get((path, call["number"], call["op"])) for trace in traces)
        seen = {rank: joined(ranges) for rank, ranges in enumerate(touched) if ranges}
        assert seen == {rank: [span] for rank, span in ranges_of(call).items()}, (seen, call)


def main() -> None:
    prefix = Path(sys.argv[1])
    both = ["write", "read"]
    hdf5 = build(prefix, "cc", "hdf5.c", "hdf5")
    check("HDF5", hdf5, both * 2, ROWS_BY_COLUMNS * (RANKS - 1))
    observe("HDF5", hdf5, independent=True)
    pnetcdf = build(prefix, "cc", "pnetcdf.c", "pnetcdf")
    check("PnetCDF", pnetcdf, both, ROWS_BY_COLUMNS * RANKS)
    observe("PnetCDF", pnetcdf, independent=True)
    h5py = [f"{prefix}/bin/python", "-c", H5PY]
    observe("h5py", h5py)
    file, _ = observe("h5py", h5py, independent=True)
    assert any("dataset.collective" in advice["text"] for advice in file["advice"]), file["advice"]
    fortran = build(prefix, f"{prefix}/bin/gfortran", "fortran.f90", "mpifort")
    check("Fortran", fortran, both, ROWS_BY_COLUMNS * RANKS, failures=1)
    check("mpi4py", [f"{prefix}/bin/python", "-c", MPI4PY], both, ROWS_BY_COLUMNS * RANKS)


if __name__ == "__main__":
    main()
