#!/usr/bin/env python3
"""Programs that reach MPI-IO through HDF5, PnetCDF, mpi4py and Fortran, compared with strace.

    micromamba create -p /var/tmp/io -c conda-forge mpich=5.0.2 'hdf5=*=mpi_mpich*' \\
        'libpnetcdf=*=mpi_mpich*' mpi4py gfortran
    tests/io/ring.sh tests/io/libraries.py /var/tmp/io

Each program marks its Nth collective call with N, as the player does.
"""

import subprocess
import sys
from pathlib import Path

from harness import TRACE, joined, new_directory, ranges_of, read_strace, report, ringctl
from harness import under_strace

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


def build(prefix: Path, compiler: str, source: str, library: str) -> list[str]:
    program = new_directory() / Path(source).stem
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", f"-l{library}"]
    command = [compiler, "-o", str(program), str(Path(__file__).with_name(source)), *flags, "-lmpi"]
    subprocess.run(command, check=True)
    return [str(program)]


def check(name: str, command: list[str], ops: list[str], size: int, failures: int = 0) -> None:
    directory = new_directory()
    path = str(directory / "out")
    ringctl(*TRACE, "-n", RANKS, "--", *under_strace(directory, [*command, path]))
    (file,) = report()["files"]
    traces = [read_strace(directory, rank) for rank in range(RANKS)]
    calls = [call for call in file["calls"] if call["reason"] != "failed"]
    assert len(calls) + failures == file["call_count"], file["calls"]
    expected = [(op, True, size) for op in ops]
    assert [(call["op"], call["two_phase"], call["bytes"]) for call in calls] == expected, calls
    for call in calls:
        touched = (trace.get((path, call["number"], call["op"])) for trace in traces)
        seen = {rank: joined(ranges) for rank, ranges in enumerate(touched) if ranges}
        assert seen == {rank: [span] for rank, span in ranges_of(call).items()}, (seen, call)
        print(f"{name}: {call['function']} agrees with strace: {ranges_of(call)}")


def main() -> None:
    prefix = Path(sys.argv[1])
    both = ["write", "read"]
    hdf5 = build(prefix, "cc", "hdf5.c", "hdf5")
    check("HDF5", hdf5, both * 2, ROWS_BY_COLUMNS * (RANKS - 1))
    check("PnetCDF", build(prefix, "cc", "pnetcdf.c", "pnetcdf"), both, ROWS_BY_COLUMNS * RANKS)
    fortran = build(prefix, f"{prefix}/bin/gfortran", "fortran.f90", "mpifort")
    check("Fortran", fortran, both, ROWS_BY_COLUMNS * RANKS, failures=1)
    check("mpi4py", [f"{prefix}/bin/python", "-c", MPI4PY], both, ROWS_BY_COLUMNS * RANKS)


if __name__ == "__main__":
    main()
