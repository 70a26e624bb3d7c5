#!/usr/bin/env python3
"""Meson install script: copy the part of an MPICH that ringd and its jobs run on, with licences.

Arguments: the MPICH's prefix and library directory, then where the copy and the licences go,
relative to ringd's prefix. The copy refers to nothing outside itself but the system's libraries.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAMS = ["mpiexec", "mpiexec.hydra", "hydra_pmi_proxy", "mpichversion"]
LIBRARIES = ["libmpi.so", "libmpich.so", "libmpicxx.so", "libmpifort.so"]
HEADERS = ["mpi.h", "mpi_proto.h", "mpio.h", "mpicxx.h"]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_within(prefix: Path, binary: Path) -> list[Path]:
    paths = re.findall(r"=> (/.*) \(0x", output("ldd", binary.resolve()))
    return [path for path in map(Path, paths) if path.resolve().is_relative_to(prefix.resolve())]


def write(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Replace the file rather than overwrite it, since a running daemon may have it mapped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(mode)


def copy_binary(prefix: Path, source: Path, target: Path) -> None:
    """MPICH's libraries load plug-ins and settings from the prefix that they were built for, which
    may be some user's home. The copy gets a path of the same length that cannot exist."""
    old = bytes(prefix)
    write(target, source.read_bytes().replace(old, b"/dev/null"[:len(old)].ljust(len(old), b"/")),
          0o755)
    # An RPATH, unlike a RUNPATH, wins over a job's LD_LIBRARY_PATH.
    output("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", target)


def copy_binaries(prefix: Path, libdir: Path, bundle: Path) -> set[Path]:
    """Returns the real files that were copied."""
    programs = [prefix / "bin" / name for name in PROGRAMS]
    libraries = [libdir / name for name in LIBRARIES if (libdir / name).exists()]
    libraries += [soname for library in libraries for soname in libdir.glob(f"{library.name}.*")]
    libraries += [found for binary in programs + libraries for found in linked_within(prefix, binary)]

    copied = set()
    for directory, binaries in ((bundle / "bin", programs), (bundle / "lib", libraries)):
        for binary in binaries:
            real = binary.resolve()
            if real not in copied:
                copy_binary(prefix, real, directory / real.name)
                copied.add(real)
            if binary.name != real.name and not (directory / binary.name).exists():
                (directory / binary.name).symlink_to(real.name)
    return copied


def copy_tree(source: Path, target: Path) -> int:
    """Returns the number of files."""
    files = [path for path in source.rglob("*") if path.is_file()]
    for path in files:
        write(target / path.relative_to(source), path.read_bytes())
    return len(files)


def copy_conda_licences(prefix: Path, copied: set[Path], licences: Path) -> None:
    index = []
    for record in sorted((prefix / "conda-meta").glob("*.json")):
        package = json.loads(record.read_bytes())
        files = [prefix.resolve() / name for name in package["files"]]
        if copied.isdisjoint(files):
            continue
        target = licences / package["name"]
        count = copy_tree(Path(package["extracted_package_dir"]) / "info/licenses", target)
        for path in files:
            if "licenses" in path.relative_to(prefix.resolve()).parts:
                write(target / path.name, path.read_bytes())
                count += 1
        if not count:
            sys.exit(f"the licence of {package['name']} has gone from conda's package cache; "
                     f"remove {prefix} and run this again")
        index.append("{name} {version} (conda-forge, build {build}): {license}\n".format(**package))
    write(licences / "INDEX", "".join(index).encode())


def main() -> None:
    prefix, libdir = map(Path, sys.argv[1:3])
    bundle, licences = (Path(os.environ["MESON_INSTALL_DESTDIR_PREFIX"], path)
                        for path in sys.argv[3:5])
    if prefix == Path("/usr"):
        sys.exit("the system's MPICH cannot be bundled; name another with MPICH_PREFIX")
    os.umask(0o022)
    for stale in (bundle, licences):
        shutil.rmtree(stale, ignore_errors=True)

    copied = copy_binaries(prefix, libdir, bundle)
    for name in HEADERS:
        if (prefix / "include" / name).exists():
            write(bundle / "include" / name, (prefix / "include" / name).read_bytes())
    if (prefix / "conda-meta").is_dir():
        copy_conda_licences(prefix, copied, licences)
    elif not copy_tree(prefix / "share/licenses", licences):
        sys.exit(f"put MPICH's COPYRIGHT file in {prefix}/share/licenses/mpich, to go with the copy")


if __name__ == "__main__":
    main()
