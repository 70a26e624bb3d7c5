#!/usr/bin/env python3
"""Meson install script: copy mpif.h, MPICH's Fortran modules and ours, for any gfortran from 8 on.

Arguments: MPICH's include directory, our module, and where the copies go, relative to ringd's prefix.

gfortran 15 marks its modules as version 16, which earlier ones refuse. That version only adds
unsigned types, which these do not use, and gfortran 15 reads version 15 too.
"""

import gzip
import os
import sys
from pathlib import Path


def main() -> None:
    source = Path(sys.argv[1])
    target = Path(os.environ["MESON_INSTALL_DESTDIR_PREFIX"], sys.argv[3])
    os.umask(0o022)
    target.mkdir(parents=True, exist_ok=True)
    for stale in target.iterdir():
        stale.unlink()
    for header in source.glob("mpif.h"):
        (target / header.name).write_bytes(header.read_bytes())
    for module in [*source.glob("*mpi*.mod"), Path(sys.argv[2])]:
        text = gzip.decompress(module.read_bytes())
        text = text.replace(b"GFORTRAN module version '16'", b"GFORTRAN module version '15'", 1)
        (target / module.name).write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    main()
