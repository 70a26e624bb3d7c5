"""A build of ringd, of this tree or of a release, and compiling programs for it."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LIBRARIES = ("ring", "ringmpi")


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode == 0, f"{words}: status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


class Build:
    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory).resolve()
        self.ringd = self.directory / "daemon/ringd"
        self.ringctl = self.directory / "ctl/ringctl"
        self.ringcc = self.directory / "lib/ringmpi/ringcc"
        self.library_dirs = [self.directory / "lib" / name for name in LIBRARIES]
        self.source = Path(self._meson("meson-info")["directories"]["source"])
        self.header_dirs = [self.source / "lib" / name for name in LIBRARIES]

    def _meson(self, name: str) -> Any:
        return json.loads((self.directory / "meson-info" / f"{name}.json").read_text())

    def option(self, name: str) -> Any:
        return next(
            item["value"] for item in self._meson("intro-buildoptions") if item["name"] == name
        )

    def installed(self) -> set[str]:
        """The paths that installing it would make."""
        return set(self._meson("intro-installed").values())

    def library(self, name: str) -> Path:
        return self.directory / "lib" / name / f"lib{name}.so"

    def pkg_config(self, *arguments: str) -> list[str]:
        path = os.pathsep.join(map(str, self.library_dirs))
        return shlex.split(output_of("pkg-config", *arguments, env={"PKG_CONFIG_LIBDIR": path}))

    def mpi_include(self) -> str:
        return self.pkg_config("--variable=mpich_includedir", "ringmpi")[0]

    def compile(self, source: str, headers: list[Path], program: Path, package: str = "") -> Path:
        """Build programs/SOURCE.c as a user would: with a pkg-config package, or else with ringcc.

        Both name the installed places, so `headers` and this build's libraries are put first."""
        flags: list[object] = [HERE / "programs" / f"{source}.c", "-o", program, "-std=gnu11"]
        flags += ["-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]
        flags += [f"-I{directory}" for directory in headers]
        for directory in self.library_dirs:
            flags += [f"-L{directory}", f"-Wl,-rpath,{directory}"]
        if self.option("b_sanitize") != "none":
            flags.append(f"-fsanitize={self.option('b_sanitize')}")
        if package:
            output_of("cc", *flags, *self.pkg_config("--cflags", "--libs", package))
        else:
            output_of("sh", self.ringcc, *flags)
        return program


def build_under_test() -> Build:
    return Build(os.environ.get("RINGD_BUILD", HERE.parent.parent / "build"))
