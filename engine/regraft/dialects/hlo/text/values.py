"""Shapes and literals in HLO text."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from regraft.dialects.hlo.instructions import ELIDED
from regraft.dialects.hlo.shape import UNBOUNDED, Malformed, Shape, checked
from regraft.ir.attrs import Opaque
from regraft.ir.dtypes import Array, DType
from regraft.ir.tensor import Tensor

COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)

_ELEMENT = re.compile(r"pred|token|opaque|(?:[suc]|b?f)\d+(?:e\d+m\d+[a-z0-9]*)?")
_ARRAY = re.compile(
    r"\s*(\w+)\[([^\]]*)\](?:\s*\{([0-9, ]*)(?::([^{}]*(?:\{[^{}]*\}[^{}]*)*))?\})?\s*"
)
_TUPLE = re.compile(r"\s*(b?)\(\s*")
_TUPLE_END = re.compile(r"\)\s*")
_SIZE = re.compile(r"\s*(?:\?|(<=\s*)?([0-9]{1,19}))\s*")
_SEPARATORS = str.maketrans("{}(),", "     ")
_TRUTH = {"true": 1, "false": 0}


def read_shape(text: str) -> Shape:
    bare = COMMENT.sub("", text)
    shape, end = _shape_at(bare, 0)
    if end != len(bare):
        raise Malformed(f"`{bare[end:][:30]}` is no part of a shape")
    shape.source = text
    return shape


def _shape_at(text: str, at: int) -> tuple[Shape, int]:
    """Recursion is safe: the grammar bounds how deeply tuples nest."""
    if opening := _TUPLE.match(text, at):
        parts: list[Shape] = []
        at = opening.end()
        while not (closing := _TUPLE_END.match(text, at)):
            if parts and not text.startswith(",", at):
                raise Malformed("the shapes in a tuple need commas between them")
            part, at = _shape_at(text, at + bool(parts))
            parts.append(part)
        return Shape("buffer" if opening[1] else "tuple", parts=tuple(parts)), closing.end()
    array = _ARRAY.match(text, at)
    if array is None:
        raise Malformed(f"expected a shape such as `f32[2,3]`, found `{text[at:].strip()[:30]}`")
    element, sizes, layout, tiling = array.groups()
    if not _ELEMENT.fullmatch(element):
        raise Malformed(f"`{element}` is no element type")
    dims, dynamic = [], []
    for written in sizes.split(",") if sizes.strip() else ():
        size = _SIZE.fullmatch(written)
        if size is None:
            raise Malformed(f"`{written.strip()[:30]}` is not the size of a dimension")
        dims.append(int(size[2]) if size[2] else UNBOUNDED)
        dynamic.append(bool(size[1] or not size[2]))
    order = None if layout is None else tuple(int(n[:19]) for n in layout.replace(",", " ").split())
    shape = Shape(element, tuple(dims), order, dynamic=tuple(dynamic), tiling=tiling)
    return checked(shape), array.end()


def read_literal(text: str, shape: Shape) -> Tensor | Opaque:
    """A literal that NumPy cannot hold exactly, or whose value is in doubt, stays as text."""
    if "/" in text:
        text = COMMENT.sub("", text)
    if "..." in text:
        return ELIDED
    dtype = shape.dtype
    if dtype.kind == "opaque" or shape.dynamic or "nan(" in text:
        return Opaque(text)
    words = text.translate(_SEPARATORS).split()
    rows = sum(math.prod(shape.dims[:depth]) for depth in range(len(shape.dims)))
    wanted = math.prod(shape.dims) * (2 if dtype.kind == "complex" else 1)
    if len(words) != wanted or not text.count("{") == text.count("}") == rows:
        raise Malformed(f"this literal does not have the shape {shape}")
    try:
        values = _numbers(words, dtype)
    except (ValueError, OverflowError):
        raise Malformed(f"this literal holds something that is no {shape.element}") from None
    if values is None or (dtype.kind in ("float", "complex") and "-0" in words):
        return Opaque(text)  # XLA prints -0.0 as `-0`, and parses that as 0.0.
    return Tensor(dtype, shape.dims, values.tobytes())


def _numbers(words: list[str], dtype: DType) -> Array | None:
    if dtype.kind == "bool":
        return np.array([_TRUTH[w] if w in _TRUTH else int(w) != 0 for w in words], np.bool_)
    if dtype.is_integer:
        numbers, bounds = list(map(int, words)), np.iinfo(dtype.numpy)
        if numbers and not bounds.min <= min(numbers) <= max(numbers) <= bounds.max:
            raise OverflowError
        return np.array(numbers, dtype.numpy)
    wide = np.array(list(map(float, words)), np.float64)
    with np.errstate(all="ignore"):
        values: Array = wide.astype(
            f"f{dtype.size // 2}" if dtype.kind == "complex" else dtype.numpy
        )
        return values if np.array_equal(np.isfinite(values), np.isfinite(wide)) else None


def write_literal(value: Tensor | Opaque) -> str:
    if isinstance(value, Opaque):
        return str(value.payload)
    items = [_number(item, value.dtype) for item in value.array.flat]
    for depth in reversed(range(len(value.shape))):
        size, rows = value.shape[depth], math.prod(value.shape[:depth])
        items = ["{" + ", ".join(items[i * size : (i + 1) * size]) + "}" for i in range(rows)]
    return items[0]


def _number(item: Any, dtype: DType) -> str:
    if dtype.kind == "bool":
        return "true" if item else "false"
    if dtype.kind == "complex":
        return f"({_float(item.real)}, {_float(item.imag)})"
    return str(item) if dtype.is_integer else _float(item)


def _float(item: Any) -> str:
    """The shortest digits that XLA, which reads by way of a double, takes for this value."""
    exact = float(item)
    if math.isnan(exact):
        return "-nan" if math.copysign(1, exact) < 0 else "nan"
    if exact == 0:
        return "-0.0" if math.copysign(1, exact) < 0 else "0"
    short = str(item)
    # XLA checks the range before it rounds, so the largest values need all their digits.
    safe = type(item)(float(short)) == item and (
        abs(float(short)) <= abs(exact) or abs(exact) < 400
    )
    return (short if safe else repr(exact)).removesuffix(".0")
