"""Usage: linking.py FIXTURES

Programs that are compiled against a release's headers alone run with this build's libraries."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

from builds import LIBRARIES, Build, build_under_test, output_of
from daemons import MPI_SETTINGS, Lab, Process, open_lab
from tap import Report, same


def run_ring(lab: Lab, program: Path) -> None:
    _, b, c = lab.ring("abc")
    ran = Process(lab, [program, c.socket, c.address], env={"RING_SOCKET": str(b.socket)})
    same(ran.ends().out, "libring works\n")


def run_ringmpi(lab: Lab, program: Path) -> None:
    a, _, c = lab.ring("abc")
    hostfile = lab.file("hosts", "c\n")
    host = a.begin(
        "run", *MPI_SETTINGS, "--name", "host", "--nodes", "a,b", "--", program, hostfile
    )
    host.says("open\n")
    same(c.ctl("run", *MPI_SETTINGS, "--nodes", "c", "--", program).out, "libringmpi works\n")
    same(host.ends().out.count("libringmpi works\n"), 3)


RUNS: dict[str, Callable[[Lab, Path], None]] = {"ring": run_ring, "ringmpi": run_ringmpi}


def works(build: Build, fixtures: Path, library: str, headers: list[Path], package: str) -> None:
    with open_lab(build) as lab:
        program = build.compile(f"uses_{library}", headers, lab.work / "program", package)
        released = (fixtures / f"lib{library}.abi").read_text()
        called = re.findall(r"\bU (\w+)", output_of("nm", "--undefined-only", program))
        same(set(re.findall(r"<elf-symbol name='(\w+)'", released)) - set(called), set())
        RUNS[library](lab, program)


def flags_lead_to_what_is_installed(build: Build, fixtures: Path) -> None:
    installed = build.installed()
    prefix = Path(build.option("prefix"))
    assert str(prefix / build.option("bindir") / "ringcc") in installed
    for library in LIBRARIES:
        assert str(prefix / build.option("libdir") / f"pkgconfig/{library}.pc") in installed
        soname = re.findall(r"soname='(.*?)'", (fixtures / f"lib{library}.abi").read_text())[0]
        packaged = build.pkg_config(
            "--keep-system-cflags", "--keep-system-libs", "--cflags", "--libs", library
        )
        for flags in packaged, output_of("sh", build.ringcc, "-show").split():
            assert f"-l{library}" in flags, flags
            for option, file in ("-I", f"{library}.h"), ("-L", soname):
                places = {f"{flag[2:]}/{file}" for flag in flags if flag.startswith(option)}
                assert places & installed, f"{flags} do not lead to {file}"


def main(fixtures: Path) -> int:
    build = build_under_test()
    report = Report()
    for library in LIBRARIES:
        report.run(
            f"a program built with the release's {library}.h and pkg-config runs",
            works,
            build,
            fixtures,
            library,
            [fixtures / "include"],
            library,
        )
        report.run(
            f"its source still builds with today's {library}.h and ringcc, and runs",
            works,
            build,
            fixtures,
            library,
            build.header_dirs,
            "",
        )
    report.run(
        "pkg-config and ringcc lead to the installed headers and sonames",
        flags_lead_to_what_is_installed,
        build,
        fixtures,
    )
    return report.end()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
