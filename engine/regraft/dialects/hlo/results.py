"""The shape that an op gives, as XLA's shape inference has it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regraft.dialects.hlo.ops import ELEMENTWISE, OPS
from regraft.dialects.hlo.shape import Shape, checked, element_of
from regraft.dialects.hlo.sizes import SIZES, Attributes, Dims, require

_PART = {"c64": "f32", "c128": "f64"}
_WHOLE = {"f32": "c64", "f64": "c128"}
_FIXED = {
    "after_all": Shape("token"),
    "get_dimension_size": Shape("s32"),
    "partition_id": Shape("u32"),
    "replica_id": Shape("u32"),
}
_COMBINING = ("reduce", "reduce_window", "scatter")  # their callee gives one element of each result


def result_shape(
    op: str, operands: Sequence[Shape], attrs: Attributes, returns: Mapping[str, Shape] = {}
) -> Shape | None:
    """None if the operands do not settle it. Raises Malformed if they do not fit the op.

    Where XLA is told the sizes or the type, they are in `attrs` as `shape` and `dtype`.
    `returns` has the shape that each computation gives.
    """
    callee = attrs.get("to_apply") or next(iter(attrs.get("branch_computations", ())), None)
    returned = returns.get(getattr(callee, "name", ""))
    if op in ("call", "conditional"):
        return returned
    if op == "tuple":
        return checked(Shape("tuple", parts=tuple(operands)))
    if op == "get_tuple_element":
        parts = operands[0].parts
        require(0 <= attrs["index"] < len(parts), f"its operand has no element {attrs['index']}")
        return parts[int(attrs["index"])]
    if op in ("copy", "opt_barrier", "while"):
        return operands[0]
    if op not in ELEMENTWISE and op not in SIZES and op != "bitcast_convert":
        return _FIXED.get(op)
    require(all(shape.is_array for shape in operands), "it takes only arrays")
    require(bool(operands) or op == "iota", "it needs an operand")
    elements = _elements(op, operands, attrs, returned)
    if op in ELEMENTWISE:
        like = _common(op, operands)
        return like.retyped(elements[0]) if elements else None
    require(not any(shape.dynamic for shape in operands), "an operand has a dynamic size")
    if not elements:
        return None
    if op == "bitcast_convert":
        dims = _reinterpreted(operands[0], Shape(elements[0]))
    else:
        dims = SIZES[op]([shape.dims for shape in operands], attrs)
    if dims is None:
        return None
    require(all(0 <= size < 2**63 for size in dims), f"it would have sizes {list(dims)}")
    if op in _COMBINING and returned:
        given = [part.element for part in returned.parts or [returned]]
        require(given == elements, f"its computation gives {', '.join(given)}")
    results = tuple(Shape(element, dims) for element in elements)
    return results[0] if len(results) == 1 else Shape("tuple", parts=results)


def _common(op: str, operands: Sequence[Shape]) -> Shape:
    like = operands[op in ("select", "clamp")]
    arrays = [shape for shape in operands if shape.dims or op != "clamp"]  # Bounds may be scalars.
    fits = all((shape.dims, shape.dynamic) == (like.dims, like.dynamic) for shape in arrays)
    require(fits, "its operands differ in shape, and HLO does not broadcast")
    return like


def _elements(
    op: str, operands: Sequence[Shape], attrs: Attributes, returned: Shape | None
) -> list[str]:
    """The type of each array that the op gives. Empty if there is no telling."""
    own = [shape.element for shape in operands]
    told = [element_of(attrs["dtype"])] if "dtype" in attrs else []
    if op in ("convert", "bitcast_convert", "iota") or (op in ("dot", "convolution") and told):
        return told
    if op in ("abs", "real", "imag"):
        return [_PART.get(own[0], own[0])]
    if op == "complex":
        return [_WHOLE[own[0]]] if own[0] in _WHOLE else []
    if op == "map":
        return [returned.element] if returned else []
    if op == "sort":
        return own
    if op == "topk":
        return [own[0], "s32"]
    if op == "scatter":
        return own[: len(own) // 2]
    if op in ("reduce", "reduce_window"):
        return own[len(own) // 2 :]
    fixed = OPS[op].outputs[0].dtype
    return [element_of(fixed) if fixed else own[op == "select"]]


def _reinterpreted(source: Shape, target: Shape) -> Dims | None:
    """A narrower type adds a last dimension, and a wider one uses it up."""
    if "opaque" in (source.dtype.kind, target.dtype.kind):
        return None
    had, has = source.dtype.size, target.dtype.size
    if had >= has:
        return source.dims if had == has else (*source.dims, had // has)
    require(source.dims[-1:] == (has // had,), f"its last dimension must have size {has // had}")
    return source.dims[:-1]
