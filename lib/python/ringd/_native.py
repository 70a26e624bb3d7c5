"""Loading the C libraries, and turning Python's values into their arguments."""

from __future__ import annotations

import ctypes
import math
import operator
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import Error, Invalid

LIBDIR = Path(__file__).resolve().parents[3]  # this file is in LIBDIR/ringd/python/ringd
INT_MAX = 2**31 - 1
FOREVER = -1


class Library:
    """libNAME, whose functions all begin with NAME_. `functions` gives the type of each one's result
    and then those of its arguments; `errors` gives the exception for a code."""

    def __init__(self, name: str, functions: Mapping[str, tuple[Any, ...]],
                 errors: Mapping[int, type[Error]]) -> None:
        self.errors = errors
        self.functions = {}
        try:
            self.handle = ctypes.CDLL(str(LIBDIR / f"lib{name}.so.0"))
        except OSError as error:
            raise ImportError(f"cannot load lib{name}: {error}; install ringd on this machine, and "
                              "use its Python package from where that puts it") from None
        for function, (result, *arguments) in functions.items():
            self.functions[function] = self.handle[f"{name}_{function}"]
            self.functions[function].restype = result
            self.functions[function].argtypes = arguments

    def call(self, function: str, *arguments: object) -> Any:
        return self.functions[function](*arguments)

    def check(self, function: str, *arguments: object) -> int:
        """Call a function that returns a negative code on failure, and raise that."""
        result: int = self.call(function, *arguments)
        if result < 0:
            raise self.errors.get(result, Error)(self.call("error_text").decode(errors="replace"))
        return result


def integer(what: str, value: int, least: int = -INT_MAX - 1, most: int = INT_MAX) -> int:
    """ctypes would wrap a number that is out of range."""
    if not least <= operator.index(value) <= most:
        raise Invalid(f"{what} is {value}; use {least} to {most}")
    return operator.index(value)


def string(what: str, value: str | os.PathLike[str]) -> bytes:
    """C would take a NUL for the end."""
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise Invalid(f"{what} {value!r} holds a NUL; take that out")
    return encoded


def milliseconds(timeout: float | None) -> int:
    if timeout is None or timeout == math.inf:
        return FOREVER
    if not timeout >= 0:
        raise Invalid(f"the timeout is {timeout}; give seconds, or None for no end")
    return min(math.ceil(timeout * 1000), INT_MAX)
