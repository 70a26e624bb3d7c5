"""Loading libringmpi so that it and mpi4py share one MPI. Either would crash on another's handles."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import re
from pathlib import Path

from . import _ringmpi_h as c
from ._native import Library

MPICH_NAMES = b"libmpi.so.12\0", b"libmpich.so.12\0"  # its own, and Debian's
MPICH_RELEASE = Path(__file__).with_name("mpich-release")  # written by the build
REMEDY = ('use an mpi4py for MPICH, as from "conda install -c conda-forge mpi4py mpich", or build '
          "one with MPICC=ringcc")


def other_mpi(where: object) -> ImportError:
    return ImportError(f"the mpi4py in {where} is built for another MPI than the ring's MPICH "
                       f"(Debian's is for Open MPI); {REMEDY}")


def check_installed_mpi4py() -> None:
    """This reads its files and loads nothing, since MPICH in a process takes the calls that are
    meant for Open MPI, and the program may go on without ringd."""
    spec = importlib.util.find_spec("mpi4py")
    if spec is None or spec.origin is None:
        raise ImportError(f"ringd.mpi needs mpi4py, which this Python lacks; {REMEDY}")
    folder = Path(spec.origin).parent
    builds = (path.read_bytes() for path in folder.glob("MPI*.so"))
    if not any(name in build for build in builds for name in MPICH_NAMES):
        raise other_mpi(folder)


def check_loaded_mpich() -> None:
    """libringmpi would run on one that is loaded already, and on an older release a job can hang."""
    try:
        loaded = ctypes.CDLL("libmpi.so.12", os.RTLD_NOLOAD)
    except OSError:
        return
    text = ctypes.create_string_buffer(c.MPI_MAX_LIBRARY_VERSION_STRING)
    loaded.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    theirs = re.sub(r"\s*Version:\s*", " ", text.value.decode(errors="replace").partition("\n")[0])
    ours = f"MPICH {MPICH_RELEASE.read_text().strip()}"
    if theirs != ours:
        raise ImportError(f"this process has loaded {theirs}, and libringmpi needs the ring's "
                          f"{ours}; import ringd.mpi before mpi4py and whatever else uses MPI")


def check_same_library(ours: ctypes.CDLL) -> None:
    """This loads mpi4py's library, but does not import it, which would start its MPI."""
    spec = importlib.util.find_spec("mpi4py.MPI")
    try:
        theirs = ctypes.CDLL(spec.origin if spec else None)
        inits = {ctypes.cast(each.PMPI_Init, ctypes.c_void_p).value for each in (ours, theirs)}
    except (OSError, AttributeError) as error:
        raise ImportError(f"cannot load mpi4py: {error}; {REMEDY}") from None
    if len(inits) > 1:
        raise other_mpi(spec and spec.origin)


check_installed_mpi4py()
check_loaded_mpich()
libringmpi = Library("ringmpi", c.FUNCTIONS, c.ERRORS)  # an mpi4py that comes later takes its MPICH
check_same_library(libringmpi.handle)

from mpi4py import MPI
from mpi4py.run import set_abort_status

__all__ = ["MPI", "libringmpi", "set_abort_status"]
