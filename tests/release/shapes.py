"""Holding a JSON report to what a release promised. A later release may add fields."""

import re
from dataclasses import dataclass
from typing import Any

from daemons import use

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
TEXT = re.compile(r".+", re.DOTALL)


@dataclass
class Each:
    """A list that is not empty, of which every item has this shape."""

    shape: Any


@dataclass
class Above:
    """A number above this one, and whole if this one is."""

    bound: float


def fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, Above):
        return fits(value, type(shape.bound)) and value > shape.bound
    if isinstance(shape, re.Pattern):
        return isinstance(value, str) and bool(shape.fullmatch(value))
    if isinstance(shape, type):
        return type(value) is shape or (shape is float and type(value) is int)
    return fits(value, type(shape)) and bool(value == shape)


def check(report: str, value: Any, shape: Any, path: str = "") -> None:
    """A shape is a type, a pattern, a value, or a dict or a list of shapes.

    `report` is the first command in the heading of the man page's section."""
    where = f"{report}{path} is {value!r}, and should be {shape!r}"
    if isinstance(shape, dict):
        assert isinstance(value, dict), where
        for field, inner in shape.items():
            assert field in value, f"{report}{path} has no {field!r}: {value!r}"
            check(report, value[field], inner, f"{path}.{field}")
            use(f"json {report}", field)
    elif isinstance(shape, (list, Each)):
        assert isinstance(value, list), where
        shapes = [shape.shape] * max(len(value), 1) if isinstance(shape, Each) else shape
        assert len(value) == len(shapes), where
        for index, inner in enumerate(shapes):
            check(report, value[index], inner, f"{path}[{index}]")
    else:
        assert fits(value, shape), where
        if isinstance(shape, str):
            use(f"json {report}", shape)
