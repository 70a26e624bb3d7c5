"""Usage: mirrors.py MPICH_INCLUDEDIR

Holds what the Python package and the Fortran module repeat of the C headers to those headers: each
constant, each struct's layout, and each function's arguments. The C compiler is the judge."""

import ctypes
import importlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tap import Report

LIB = Path(__file__).resolve().parents[2] / "lib"
SCALARS = {
    None: "void", ctypes.c_char: "char", ctypes.c_int: "int", ctypes.c_uint: "unsigned",
    ctypes.c_ulong: "unsigned long", ctypes.c_char_p: "char *", ctypes.c_void_p: "void *",
}

# An argument is passed in the right way if it has the right class and size.
PRELUDE = """
#include <ring.h>
#include <ringmpi.h>
#include <type_traits>
template <class A, class B> constexpr bool alike() {
    if constexpr (std::is_void_v<A> || std::is_void_v<B>)
        return std::is_same_v<A, B>;
    else
        return sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B> &&
               std::is_class_v<A> == std::is_class_v<B>;
}
template <class R, class... A, class S, class... B> constexpr bool fits(R (*)(A...), S (*)(B...)) {
    return alike<R, S>() && (alike<A, B>() && ...);
}
"""


def compiles(source: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", "-DMPICH_SKIP_MPICXX", f"-I{LIB}/ring",
         f"-I{LIB}/ringmpi", "-isystem", sys.argv[1], "-xc++", "-"],
        input=PRELUDE + source, text=True, capture_output=True)


def hold(claims: list[str], declarations: str = "") -> None:
    for kind in ("offsetof", "fits", "RING"):
        assert any(claim.startswith(kind) for claim in claims), f"found no claim about {kind}"
    result = compiles(declarations + "".join(f"static_assert({claim});\n" for claim in claims))
    assert result.returncode == 0, result.stderr
    print(f"# {len(claims)} claims")


def field_claims(struct: str, field: str, offset: object, size: object) -> Iterator[str]:
    yield f"offsetof({struct}, {field}) == {offset}"
    yield f"sizeof({struct}::{field}) == {size}"


def c_type(kind: Any) -> str:
    if kind in SCALARS:
        return SCALARS[kind]
    return str(kind.__name__) if issubclass(kind, ctypes.Structure) else "void *"


def python_claims(library: str) -> Iterator[str]:
    module = importlib.import_module(f"ringd._{library}_h")
    for name, value in vars(module).items():
        if name.isupper() and isinstance(value, int):
            yield f"{name} == {value}"
        elif name == "MPI_Comm":
            yield f"std::is_same_v<{name}, {c_type(value)}>"
        elif name.startswith(f"{library}_"):
            yield f"sizeof({name}) == {ctypes.sizeof(value)}"
            for field, *_ in value._fields_:
                place = getattr(value, field)
                yield from field_claims(name, field.rstrip("_"), place.offset, place.size)
    for name, (result, *arguments) in module.FUNCTIONS.items():
        signature = f"{c_type(result)} (*)({', '.join(map(c_type, arguments))})"
        yield f"fits({library}_{name}, ({signature})0)"


def check_python(library: str) -> None:
    # The package's own __init__ would load the installed libring, which this does not need.
    sys.modules["ringd"] = package = type(sys)("ringd")
    package.__path__ = [str(LIB / "python/ringd")]
    hold(list(python_claims(library)))


def check_fortran() -> None:
    """gfortran writes the module's types and interfaces as C, here under other names."""
    source = LIB / "fortran/ringmpi_h.f90"
    with TemporaryDirectory() as scratch:
        header = subprocess.run(["gfortran", "-fsyntax-only", "-fc-prototypes", source], cwd=scratch,
                                check=True, stdout=subprocess.PIPE, text=True).stdout
    header = re.sub(r"\b(\w*(ringmpi|mpi_status)\w*|strlen|free)\b", r"f_\1", header)
    claims = [f"{name} == {value}" for name, value in
              re.findall(r"\b((?:RING)?MPI_\w+) = (-?\d+)", source.read_text())]
    claims += [f"fits({name}, f_{name})" for name in re.findall(r"f_(ringmpi_\w+) \(", header)]
    for mirror, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header, re.DOTALL):
        struct = re.sub("^f_(c_)?", "", mirror).replace("mpi_status", "MPI_Status")
        claims.append(f"sizeof({struct}) == sizeof({mirror})")
        for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            claims += field_claims(struct, field.upper() if field.startswith("mpi_") else field,
                                   f"offsetof({mirror}, {field})", f"sizeof({mirror}::{field})")
    hold(claims, header)


def check_the_judge() -> None:
    assert compiles("static_assert(fits(ringmpi_id, (int (*)(void *))0));").returncode == 0
    for signature in ("int (*)(int)", "void (*)(void *)", "int (*)(void *, int)"):
        assert compiles(f"static_assert(fits(ringmpi_id, ({signature})0));").returncode, signature


if __name__ == "__main__":
    report = Report()
    report.run("Python agrees with ring.h", check_python, "ring")
    report.run("Python agrees with ringmpi.h", check_python, "ringmpi")
    report.run("Fortran agrees with ringmpi.h", check_fortran)
    report.run("a function with other arguments would not", check_the_judge)
    sys.exit(report.end())
