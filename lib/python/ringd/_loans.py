"""The communicators that a job owns, as mpi4py's objects."""

from . import _ringmpi_h as c
from ._one_mpi import MPI


class Loans:
    """MPICH gives a freed handle out again, so an object that outlived its communicator would
    address another. It is made null instead."""

    def __init__(self) -> None:
        self._comms: dict[int, MPI.Intracomm] = {}

    def lend(self, handle: int) -> MPI.Intracomm:
        if handle not in self._comms:
            # In MPICH, a handle is the same number in C and in Fortran.
            self._comms[handle] = MPI.Intracomm(MPI.Comm.f2py(handle))
        return self._comms[handle]

    def recall(self, keep: frozenset[int] = frozenset()) -> None:
        for handle in self._comms.keys() - keep:
            comm = self._comms.pop(handle)
            c.MPI_Comm.from_address(MPI._addressof(comm)).value = MPI.COMM_NULL.py2f()
