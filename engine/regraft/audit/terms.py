"""Terms of the rule language as text: literals, and calls broken into lines where they are long."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regraft.errors import printable
from regraft.ir.attrs import Callee, ShapeAttr
from regraft.ir.tensor import Tensor
from regraft.lang import values

WIDTH = 96
_INDENT = "    "


class Term(NamedTuple):
    """`head(arguments)tail`; with no arguments, just `head` and `tail`."""

    head: str
    arguments: Sequence[Term] | None = None
    tail: str = ""

    def __str__(self) -> str:
        inside = "" if self.arguments is None else f"({', '.join(map(str, self.arguments))})"
        return self.head + inside + self.tail

    def lines(self, width: int = WIDTH) -> list[str]:
        if len(flat := str(self)) <= width or not self.arguments:
            return [flat]
        lines = [f"{self.head}("]
        for argument in self.arguments:
            *above, last = argument.lines(width - len(_INDENT))
            lines += [_INDENT + line for line in (*above, f"{last},")]
        return [*lines, f"){self.tail}"]


def as_literal(value: Any) -> Any:
    """An attribute or a constant as the Python value of the shortest literal for it."""
    if type(value) is Tensor:
        array = value.array
        if value.dtype.kind == "float":
            shortest = [_shortest(element) for element in array.flat]
            array = np.array(shortest, float).reshape(value.shape)
        return values.plain(array)
    if type(value) is ShapeAttr and value.dims is not None:
        return tuple(-1 if size is None else size for size in value.dims)
    if type(value) is Callee:
        return value.name
    if type(value) is float and abs(value) < 2**127 and float(np.float32(value)) == value:
        return _shortest(np.float32(value))
    return tuple(map(as_literal, value)) if type(value) is tuple else value


def _shortest(element: Any) -> float:
    number = float(element)
    with np.errstate(all="ignore"):
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 18))
        return next((short for short in shorter if type(element)(short) == element), number)


def spelt(literal: Any) -> str:
    if type(literal) is tuple:
        return f"[{', '.join(map(spelt, literal))}]"
    if type(literal) is str:
        return json.dumps(literal, ensure_ascii=not literal.isprintable())
    if type(literal) is complex:
        return f"{literal.real:.9g}{literal.imag:+.9g}j"
    return str(literal).lower() if type(literal) is bool else printable(str(literal))


def elements(tensor: Tensor) -> str:
    return spelt(as_literal(tensor))
