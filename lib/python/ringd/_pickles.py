"""Python's objects as the pieces of a save."""

from __future__ import annotations

import ctypes
import pickle
from typing import Any

from ._errors import Invalid
from ._one_mpi import MPI

free = ctypes.CDLL(None).free
free.restype, free.argtypes = None, [ctypes.c_void_p]


def pickle_together(comm: MPI.Intracomm, state: object) -> bytes:
    """Collective. If any caller fails, all raise the lowest one's failure, so none is left alone
    in the save."""
    piece, cause = b"", None
    try:
        piece = pickle.dumps(state, pickle.HIGHEST_PROTOCOL)
    except Exception as error:  # an object's own __reduce__ may raise anything
        cause = error
    first = ctypes.c_int(comm.size if cause is None else comm.rank)
    comm.Allreduce(MPI.IN_PLACE, [first, MPI.INT], MPI.MIN)
    if first.value == comm.size:
        return piece
    words = comm.bcast(f"{type(cause).__name__}: {cause}", first.value)
    raise Invalid(f"rank {first.value} cannot pickle its piece ({words}); nothing was saved, and "
                  "the last save stays") from cause


def unpickle_and_free(data: ctypes.c_void_p, size: int) -> Any:
    """In place, since a piece may be most of the memory."""
    try:
        return pickle.loads((ctypes.c_char * size).from_address(data.value or 0) if size else b"")
    finally:
        free(data)
