"""Usage: abi.py FIXTURES

Holds the libraries' symbols, types and constants to a release's, and shows that a break fails."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from builds import LIBRARIES, Build, build_under_test, output_of
from tap import Report, Skip, contains, same

# With --header-file in place of --headers-dir, abidw 2.2 drops the public structs' members too.
ABIDW = """abidw --drop-private-types --exported-interfaces-only --drop-undefined-syms
    --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-architecture
    --no-elf-needed --no-parameter-names --type-id-style hash --headers-dir""".split()

# Each makes the release look different, so that the build seems to have broken with it.
BREAKS = [
    ("a removed function", "ring", "ring_fd", "ring_gone", "ring_gone"),
    ("a removed function", "ringmpi", "ringmpi_leave", "ringmpi_gone", "ringmpi_gone"),
    ("a struct's size", "ring", r"(name='ring_tally' size-in-bits=)'\d+'", r"\1'8'", "ring_tally"),
    ("a member's place", "ringmpi", r"'\d+'(>\s*<var-decl name='relinked')", r"'8'\1", "relinked"),
    ("an enum's value", "ring", r"(RING_EVENT_GAP' value=)'\d+'", r"\1'9'", "RING_EVENT_GAP"),
    ("a soname", "ring", r"soname='libring\.so\.\d+", "soname='libring.so.99", "libring.so.99"),
]
HEADER_BREAKS = [
    ("a macro's value", "RING_CHANNEL_MAX", r"(#define RING_CHANNEL_MAX) \d+", r"\1 7"),
    ("an error code", "RINGMPI_ENOJOB", r"(RINGMPI_ENOJOB =) -\d+", r"\1 -77"),
]


def dump(build: Build, library: str) -> str:
    """What the public header declares, as the library has it."""
    if not build.option("debug"):
        raise Skip("this build has no debugging information")
    with tempfile.TemporaryDirectory() as public:
        shutil.copy(build.source / "lib" / library / f"{library}.h", public)
        return output_of(*ABIDW, public, build.library(library))


def differences(released: str, present: str) -> str:
    """Empty if there are only additions."""
    with tempfile.TemporaryDirectory() as work:
        Path(work, "released").write_text(released)
        Path(work, "present").write_text(present)
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", "released", "present"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
    assert done.returncode & 3 == 0, f"abidiff failed: {done.stderr}"
    return f"status {done.returncode}\n{done.stdout}" if done.returncode else ""


def constants(build: Build, released: Path, headers: list[Path]) -> dict[str, str]:
    """The values, under `headers`, of the release's macros and enumerators.

    Macros and enums without a name leave no trace in a library, so abidiff cannot see them."""
    text = "".join(header.read_text() for header in sorted(released.glob("*.h")))
    code = re.sub(r"(?s)/\*.*?\*/", "", text)
    names = sorted(set(re.findall(r"\bRING(?:MPI)?_[A-Z_]+\b(?<!_H)(?!\()", code)))
    lines = "".join(f'printf("{name} %lld\\n", (long long){name});\n' for name in names)
    with tempfile.TemporaryDirectory() as work:
        source, program = Path(work, "constants.c"), Path(work, "constants")
        source.write_text(
            "#include <ring.h>\n#include <ringmpi.h>\n#include <stdio.h>\n"
            f"int main(void) {{\n{lines}}}\n"
        )
        includes = [f"-I{directory}" for directory in (*headers, build.mpi_include())]
        output_of("cc", source, "-o", program, *includes)
        return dict(line.split() for line in output_of(program).splitlines())


def changed_constants(build: Build, released: Path) -> list[str]:
    before = constants(build, released, [released])
    after = constants(build, released, build.header_dirs)
    return [name for name in before if before[name] != after[name]]


def main(fixtures: Path) -> int:
    build = build_under_test()

    def compare(library: str, pattern: str = "", planted: str = "") -> str:
        released = (fixtures / f"lib{library}.abi").read_text()
        return differences(re.sub(pattern, planted, released), dump(build, library))

    def holds(library: str) -> None:
        found = compare(library)
        assert not found, found

    def notices(library: str, pattern: str, planted: str, word: str) -> None:
        contains(compare(library, pattern, planted), word)

    def allows_an_addition() -> None:
        """A release that lacked ring_fd()."""
        lacking = (
            r"(?s)<elf-symbol name='ring_fd'[^>]*>|<function-decl name='ring_fd'.*?</function-decl>"
        )
        assert len(re.findall(lacking, (fixtures / "libring.abi").read_text())) == 2
        same(compare("ring", lacking), "")

    def notices_in_header(name: str, pattern: str, planted: str) -> None:
        with tempfile.TemporaryDirectory() as other:
            for header in (fixtures / "include").iterdir():
                Path(other, header.name).write_text(re.sub(pattern, planted, header.read_text()))
            assert name in changed_constants(build, Path(other))

    report = Report()
    for library in LIBRARIES:
        report.run(f"lib{library} keeps its soname, functions and types", holds, library)
    report.run(
        "the constants keep their values",
        lambda: same(changed_constants(build, fixtures / "include"), []),
    )
    report.run("an added function passes", allows_an_addition)
    for what, library, *planted in BREAKS:
        report.run(f"{what} in lib{library} would fail", notices, library, *planted)
    for what, *planted in HEADER_BREAKS:
        report.run(f"{what} would fail", notices_in_header, *planted)
    return report.end()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
