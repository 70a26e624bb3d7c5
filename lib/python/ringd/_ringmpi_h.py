"""ringmpi.h, for ctypes. tests/languages/mirrors.py holds it to the header."""

from ctypes import POINTER, Structure, c_char_p, c_int, c_size_t, c_uint, c_void_p

from . import _errors

RINGMPI_LEFT, RINGMPI_RIGHT = 1, 2
RINGMPI_MATCHED, RINGMPI_OPTED_OUT, RINGMPI_NO_PARTNER = 0, 1, 2

ERRORS = {
    (RINGMPI_EINVAL := -1): _errors.Invalid,
    (RINGMPI_ETIMEOUT := -4): _errors.Timeout,
    (RINGMPI_ENOJOB := -6): _errors.NoJob,
    (RINGMPI_EUNREAD := -7): _errors.Unread,
}

MPI_MAX_LIBRARY_VERSION_STRING = 8192
MPI_Comm = c_int


class ringmpi_move(Structure):
    _fields_ = [("id", c_int), ("old_rank", c_int), ("new_rank", c_int)]


class ringmpi_change(Structure):
    _fields_ = [("changed", c_int), ("newcomer", c_int), ("leaving", c_int), ("old_size", c_int),
                ("size", c_int), ("joined", c_int), ("left", c_int), ("relinked", c_int),
                ("handover", MPI_Comm), ("moves", POINTER(ringmpi_move)),
                ("reserved", c_void_p * 6)]


class ringmpi_link(Structure):
    _fields_ = [("comm", MPI_Comm), ("peer", c_int), ("id", c_int), ("side", c_uint)]


job = c_void_p

FUNCTIONS = {
    "error_text": (c_char_p,),
    "open": (c_int, POINTER(job)),
    "join": (c_int, c_char_p, c_int, POINTER(job)),
    "sync": (c_int, job, POINTER(ringmpi_change)),
    "last_change": (None, job, POINTER(ringmpi_change)),
    "comm_all": (MPI_Comm, job),
    "id": (c_int, job),
    "leave": (None, job),
    "close": (c_int, job),
    "neighbour": (ringmpi_link, job, c_uint),
    "drain": (c_int, job, POINTER(ringmpi_link), c_void_p),
    "save": (c_int, job, c_void_p, c_size_t),
    "saved_count": (c_int, job),
    "load": (c_int, job, c_int, POINTER(c_void_p), POINTER(c_size_t)),
    "split": (c_int, MPI_Comm, c_int, c_int, c_int, POINTER(MPI_Comm), POINTER(c_uint)),
    "even_share": (c_size_t, c_size_t, c_int, c_int),
}
