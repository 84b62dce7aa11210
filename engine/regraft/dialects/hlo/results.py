"""The shape that an op gives, as XLA's shape inference has it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from regraft.dialects.hlo.ops import ELEMENTWISE, OPS
from regraft.dialects.hlo.shape import Malformed, Shape, element_of

Dims = tuple[int, ...]
Attributes = Mapping[str, Any]

_PART = {"c64": "f32", "c128": "f64"}
_WHOLE = {"f32": "c64", "f64": "c128"}


def result_shape(op: str, operands: Sequence[Shape], attrs: Attributes) -> Shape | None:
    """None if the operands do not settle it. Raises Malformed if they do not fit the op.

    Where XLA is told the sizes or the type, they are in `attrs` as `shape` and `dtype`.
    """
    if op == "tuple":
        return Shape("tuple", parts=tuple(operands))
    if op == "get_tuple_element":
        parts = operands[0].parts
        _require(0 <= attrs["index"] < len(parts), f"its operand has no element {attrs['index']}")
        return parts[int(attrs["index"])]
    if op in ("copy", "opt_barrier", "while"):
        return operands[0]
    if op not in ELEMENTWISE and op not in _SIZES:
        return None
    _require(all(shape.is_array for shape in operands), "it takes only arrays")
    _require(bool(operands) or op == "iota", "it needs an operand")
    element = _element(op, operands, attrs)
    if op in ELEMENTWISE:
        like = operands[op in ("select", "clamp")]
        fits = [(shape.dims, shape.dynamic) == (like.dims, like.dynamic) for shape in operands]
        _require(all(fits), "its operands differ in shape, and HLO does not broadcast")
        return like.retyped(element) if element else None
    _require(not any(shape.dynamic for shape in operands), "an operand has a dynamic size")
    dims = _SIZES[op]([shape.dims for shape in operands], attrs)
    if dims is None or element is None:
        return None
    _require(all(0 <= size < 2**63 for size in dims), f"it would have sizes {list(dims)}")
    if op == "reduce" and len(operands) > 2:
        inits = operands[len(operands) // 2 :]
        return Shape("tuple", parts=tuple(Shape(init.element, dims) for init in inits))
    return Shape(element, dims)


def _element(op: str, operands: Sequence[Shape], attrs: Attributes) -> str | None:
    told = element_of(attrs["dtype"]) if "dtype" in attrs else None
    if op in ("convert", "iota"):
        return told
    if op in ("abs", "real", "imag"):
        return _PART.get(operands[0].element, operands[0].element)
    if op == "complex":
        return _WHOLE.get(operands[0].element)
    if op == "dot" and told:
        return told
    fixed = OPS[op].outputs[0].dtype
    return element_of(fixed) if fixed else operands[op == "select"].element


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Malformed(otherwise)


def _axes(axes: Dims, dims: Dims) -> Dims:
    """The sizes of those dimensions."""
    fits = len(set(axes)) == len(axes) and all(0 <= axis < len(dims) for axis in axes)
    _require(fits, f"{list(axes)} are not distinct dimensions of {list(dims)}")
    return tuple(dims[axis] for axis in axes)


def _others(axes: Dims, dims: Dims) -> Dims:
    _axes(axes, dims)
    return tuple(size for axis, size in enumerate(dims) if axis not in axes)


def _per_axis(dims: Dims, attrs: Attributes, *names: str) -> list[Dims]:
    for name in names:
        _require(len(attrs[name]) == len(dims), f"`{name}` needs {len(dims)} entries")
    return list(zip(dims, *(attrs[name] for name in names), strict=True))


def _broadcast(operands: list[Dims], attrs: Attributes) -> Dims | None:
    dims: Dims | None = attrs.get("shape")
    if dims is not None:
        fits = _axes(attrs["dimensions"], dims) == operands[0]
        _require(fits, f"`dimensions` does not place {list(operands[0])} in {list(dims)}")
    return dims


def _reshape(operands: list[Dims], attrs: Attributes) -> Dims | None:
    dims: Dims | None = attrs.get("shape")
    if dims is not None:
        fits = math.prod(dims) == math.prod(operands[0])
        _require(fits, f"{list(operands[0])} and {list(dims)} differ in size")
    return dims


def _iota(operands: list[Dims], attrs: Attributes) -> Dims | None:
    dims: Dims | None = attrs.get("shape")
    if dims is not None:
        _axes((attrs["iota_dimension"],), dims)
    return dims


def _transpose(operands: list[Dims], attrs: Attributes) -> Dims:
    _per_axis(operands[0], attrs, "dimensions")
    return _axes(attrs["dimensions"], operands[0])


def _reverse(operands: list[Dims], attrs: Attributes) -> Dims:
    _axes(attrs["dimensions"], operands[0])
    return operands[0]


def _slice(operands: list[Dims], attrs: Attributes) -> Dims:
    cuts = _per_axis(operands[0], attrs, "starts", "limits", "strides")
    fits = all(0 <= start <= limit <= size and step > 0 for size, start, limit, step in cuts)
    _require(fits, f"it reaches outside {list(operands[0])}")
    return tuple(-((start - limit) // step) for _, start, limit, step in cuts)


def _pad(operands: list[Dims], attrs: Attributes) -> Dims:
    pads = _per_axis(operands[0], attrs, "low", "high", "interior")
    _require(operands[1] == (), "it pads with a scalar")
    _require(all(gap >= 0 for gap in attrs["interior"]), "`interior` cannot be negative")
    return tuple(low + size + max(size - 1, 0) * gap + high for size, low, high, gap in pads)


def _concatenate(operands: list[Dims], attrs: Attributes) -> Dims:
    _require(len(attrs["dimensions"]) == 1, "it joins along one dimension")
    (axis,) = attrs["dimensions"]
    rest = {_others((axis,), dims) for dims in operands}
    _require(len(rest) == 1, "its operands differ in another dimension")
    return (*operands[0][:axis], sum(dims[axis] for dims in operands), *operands[0][axis + 1 :])


def _window(whole: Dims, part: Dims, starts: list[Dims]) -> None:
    _require(starts == [()] * len(whole), f"it needs {len(whole)} scalar start indices")
    fits = len(part) == len(whole) and all(m <= n for m, n in zip(part, whole, strict=True))
    _require(fits, f"{list(part)} does not fit in {list(whole)}")


def _dynamic_slice(operands: list[Dims], attrs: Attributes) -> Dims:
    sizes: Dims = attrs["dynamic_slice_sizes"]
    _window(operands[0], sizes, operands[1:])
    return sizes


def _dynamic_update_slice(operands: list[Dims], attrs: Attributes) -> Dims:
    _window(operands[0], operands[1], operands[2:])
    return operands[0]


def _reduce(operands: list[Dims], attrs: Attributes) -> Dims:
    half = len(operands) // 2
    fits = operands == [operands[0]] * half + [()] * half
    _require(fits, "it takes arrays of one shape, and then a scalar for each")
    return _others(attrs["dimensions"], operands[0])


def _dot(operands: list[Dims], attrs: Attributes) -> Dims:
    lhs, rhs = operands
    for role in ("batch", "contracting"):
        fits = _axes(attrs[f"lhs_{role}_dims"], lhs) == _axes(attrs[f"rhs_{role}_dims"], rhs)
        _require(fits, f"its {role} dimensions differ in size")
    return (
        *_axes(attrs["lhs_batch_dims"], lhs),
        *_others(attrs["lhs_batch_dims"] + attrs["lhs_contracting_dims"], lhs),
        *_others(attrs["rhs_batch_dims"] + attrs["rhs_contracting_dims"], rhs),
    )


_SIZES: dict[str, Callable[[list[Dims], Attributes], Dims | None]] = {
    "broadcast": _broadcast,
    "concatenate": _concatenate,
    "dot": _dot,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "iota": _iota,
    "pad": _pad,
    "reduce": _reduce,
    "reshape": _reshape,
    "reverse": _reverse,
    "slice": _slice,
    "transpose": _transpose,
}
