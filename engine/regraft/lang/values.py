"""The values of the expression language, and the operators on them.

A value is a bool, number, string, type, list (held as a tuple), NumPy array, unknown size,
value of the graph, set of attributes, or a template of something that a result will build.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from regraft import limits
from regraft.errors import LimitError
from regraft.ir import sizes
from regraft.ir.attrs import ShapeAttr
from regraft.ir.dtypes import Array, DType
from regraft.ir.graph import Node, Value
from regraft.ir.ops import AttrSpec, Op
from regraft.ir.sizes import Symbol
from regraft.ir.tensor import Tensor


class NotKnown(Exception):
    """An expression needs a fact that inference does not have."""


class Nothing(enum.Enum):
    """Python's None is taken: it is a size that is not known."""

    NONE = "none"

    def __str__(self) -> str:
        return "none"


NONE = Nothing.NONE  # an input that is left out, or a variable of a part that is missing


class Template:
    """`Op(…)` in a result: a node that is built once it is clear which types it needs."""

    def __init__(self, op: Op, inputs: list[Any], attrs: dict[str, Any]) -> None:
        self.op = op
        self.inputs = inputs
        self.attrs = attrs
        self.controls: list[Any] = []


class Output(NamedTuple):
    """One output of a template; or, with None, each of them in turn."""

    template: Template
    port: int | None


class Rest(NamedTuple):
    """What `**rest` matched: the attributes of `node` less those that the pattern named."""

    node: Node
    op: Op | None
    named: frozenset[str]


class Amendment(NamedTuple):
    """A node as it stands, but for some attributes or its device."""

    node: Node
    attrs: dict[str, Any]
    device: str


class Given:
    """`x: f32[2, 3]` in a test: an input, or some constant, of that type."""

    def __init__(self, name: str, const: bool, dtype: DType | None, dims: Any) -> None:
        self.name = name
        self.const = const
        self.dtype = dtype
        self.dims = dims  # sizes, with a name or None for an unknown one; None for any rank


class Marked(NamedTuple):
    """`fed(…)`, `fetched(…)` or `on("device", …)` in a test."""

    inner: Any
    pins: int
    device: str | None


def is_list(value: Any) -> bool:
    return type(value) is tuple


def is_unknown(value: Any) -> bool:
    return value is None or type(value) is Symbol


def datum(attribute: Any) -> Any:
    """An attribute as an expression sees it."""
    if type(attribute) is ShapeAttr:
        if attribute.dims is None:
            raise NotKnown("the rank of a shape attribute")
        return attribute.dims
    return array_of(attribute) if type(attribute) is Tensor else attribute


def array_of(tensor: Tensor) -> Array:
    if tensor.size > limits.COMPUTED_ELEMENTS and not tensor.is_whole:
        raise NotKnown(f"the elements of {tensor}, which is too large to expand")
    return tensor.array


def array(value: Any) -> Array:
    """A number, array or list of them as an array. A list of small integers is 64 bits wide."""
    if is_list(value):
        require_size(list_size(value))
        return np.array([array(item) for item in value]) if value else np.zeros(0, np.int64)
    if is_unknown(value):
        raise NotKnown("a size")
    if not isinstance(value, (np.ndarray, np.generic, bool, int, float, complex, str)):
        raise TypeError(f"{describe(value)} is no number")
    return np.asarray(value)


def list_size(value: Any) -> int:
    if is_list(value):
        return len(value) * list_size(value[0]) if value else 0
    return value.size if isinstance(value, np.ndarray) else 1


def plain(value: Any) -> Any:
    """An array as nested lists of Python numbers; anything else as it is."""
    if type(value) is int:
        return value
    if _is_array(value):
        require_items(value.size)
        if value.dtype.kind == "V" or value.dtype.name.startswith("float8"):
            value = value.astype(float)
        value = value.tolist()
    if type(value) is bytes:
        return value.decode(errors="surrogateescape")
    return tuple([plain(item) for item in value]) if type(value) in (list, tuple) else value


def integer(value: Any) -> int:
    if type(value) is int:
        return value
    value = plain(value)
    if is_unknown(value):
        raise NotKnown("a size")
    if not isinstance(value, int):
        raise TypeError(f"{describe(value)} is no integer")
    return int(value)


def integers(value: Any) -> tuple[int, ...]:
    """A list of integers; a lone integer counts as a list of one."""
    value = plain(value)
    return tuple(map(integer, value)) if is_list(value) else (integer(value),)


def attribute(spec: AttrSpec, value: Any) -> Any:
    """`value` as an attribute of that kind. Raises TypeError if it is not one."""
    kind = spec.kind
    if kind == "tensor":
        return value if type(value) is Tensor else Tensor.of(array(value))
    value = plain(value)
    if kind.startswith("list("):
        if not is_list(value):
            raise TypeError(f"`{spec.name}` takes a list, not {describe(value)}")
        return tuple(attribute(spec._replace(kind=kind[5:-1]), item) for item in value)
    if kind == "shape" and is_list(value):
        return ShapeAttr(tuple(None if is_unknown(n) or n == -1 else integer(n) for n in value))
    if kind == "int" and is_unknown(value):
        raise NotKnown("a size")
    if kind == "float" and type(value) is int:
        return float(value)
    wanted = _ATTRIBUTE_TYPES.get(kind)
    if wanted and type(value) is not wanted:
        raise TypeError(f"`{spec.name}` takes {_article(kind)}, not {describe(value)}")
    if spec.allowed and value not in spec.allowed:
        choices = ", ".join(map(describe, spec.allowed))
        raise TypeError(f"`{spec.name}` cannot be {describe(value)}; it takes {choices}")
    return value


_ATTRIBUTE_TYPES: dict[str, type] = {
    "int": int,
    "float": float,
    "bool": bool,
    "string": str,
    "type": DType,
    "shape": ShapeAttr,
}


def _article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def describe(value: Any) -> str:
    """A value as the language writes it, cut short if it is long."""
    if isinstance(value, Value | Node):
        return f"`{value.name}`"
    if type(value) is Tensor:
        if value.size > 8:
            fill = f" of {describe(value.reshaped(()))}" if value.is_splat else ""
            return f"{value.dtype}{list(value.shape)}{fill}"
        value = value.array
    if isinstance(value, np.ndarray) and value.size > 8:
        return f"an array of shape {list(value.shape)}"
    value = value.dims if type(value) is ShapeAttr else value
    value = plain(value[:9] if is_list(value) else value)
    if is_list(value):
        return f"[{', '.join([*map(describe, value[:8]), *['…'] * (len(value) > 8)])}]"
    if type(value) is Rest:
        return f"the other attributes of `{value.node.name}`"
    if type(value) in (Template, Output):
        return f"{(value if type(value) is Template else value.template).op.name}(…)"
    if type(value) is float and float(np.float32(value)) == value:
        return str(np.float32(value))
    if type(value) is str:
        return f'"{value}"'
    return "?" if value is None else str(value).lower() if type(value) is bool else str(value)


# Limits.


def require_size(elements: int, *operands: Any) -> None:
    """An array may be of any size that one of its operands already has."""
    if elements > limits.COMPUTED_ELEMENTS and not any(np.size(a) >= elements for a in operands):
        most = limits.COMPUTED_ELEMENTS
        raise LimitError(f"it computes an array of {elements} elements; the limit is {most}")


def require_items(items: int) -> None:
    if items > limits.COMPUTED_ITEMS:
        most = limits.COMPUTED_ITEMS
        raise LimitError(f"it computes a list of {items} items; the limit is {most}")


def broadcast(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a NumPy function elementwise. A Python number takes the type of the arrays."""
    arrays = [a if type(a) in (int, float, bool, complex) else array(a) for a in operands]
    require_size(math.prod(np.broadcast_shapes(*map(np.shape, arrays))), *arrays)
    result = function(*arrays)
    return result if any(map(_is_array, operands)) else plain(result)


def _is_array(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic))


# Operators.

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_ORDER: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SYMBOLIC: dict[str, Callable[[sizes.Dim, sizes.Dim], sizes.Dim]] = {
    "+": lambda a, b: sizes.total((a, b)),
    "-": sizes.difference,
    "*": lambda a, b: sizes.product((a, b)),
    "//": sizes.floor_quotient,
    "%": sizes.remainder,
}
_PLAINLY = {**_ORDER, "==": operator.eq, "!=": operator.ne}
_WIDEST_INTEGER = 128  # bits


def arithmetic(symbol: str, left: Any, right: Any) -> Any:
    """Elementwise, on lists as on arrays. An unknown size in a list stays unknown."""
    if symbol == "@":
        left, right = array(left), array(right)
        require_size(left.size * right.size // max(1, left.shape[-1]) ** 2, left, right)
        return left @ right
    if _is_array(left) or _is_array(right):
        if not (holds_unknown(left) or holds_unknown(right)):
            return broadcast(_ARITHMETIC[symbol], *_alike(left, right))
        left, right = plain(left), plain(right)
    if is_list(left) or is_list(right):
        require_size(max(list_size(left), list_size(right)))
        return tuple(arithmetic(symbol, a, b) for a, b in _paired(left, right))
    if is_unknown(left) or is_unknown(right):
        known = symbol in _SYMBOLIC and _are_sizes(left, right)
        return _SYMBOLIC[symbol](left, right) if known else None
    if type(left) is str and type(right) is str and symbol == "+":
        require_items(len(left) + len(right))
        return left + right
    for operand in (left, right):
        if not isinstance(operand, int | float | complex):
            raise TypeError(f"`{symbol}` cannot take {describe(operand)}")
    whole = type(left) is int and type(right) is int
    if whole and symbol == "**" and abs(left) > 1:
        right = min(right, _WIDEST_INTEGER + 1)
    result = _ARITHMETIC[symbol](left, right)
    if type(result) is int and result.bit_length() > _WIDEST_INTEGER:
        raise LimitError(f"it computes an integer of more than {_WIDEST_INTEGER} bits")
    return result


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """A list beside an array of floats takes its type, as a number does."""
    if is_list(left) and right.dtype.kind in "fc":
        return array(left).astype(np.result_type(right, array(left).flat[0].item())), right
    if is_list(right) and left.dtype.kind in "fc":
        return left, _alike(right, left)[0]
    return left, right


def _are_sizes(*operands: Any) -> bool:
    return all(isinstance(operand, int) or is_unknown(operand) for operand in operands)


def _decided(relation: Callable[[Any, Any], bool | None], left: Any, right: Any) -> bool:
    verdict = relation(left, right) if _are_sizes(left, right) else None
    if verdict is None:
        raise NotKnown("a size")
    return verdict


def holds_unknown(value: Any) -> bool:
    return any(map(holds_unknown, value)) if is_list(value) else is_unknown(value)


def _paired(left: Any, right: Any) -> zip[tuple[Any, Any]]:
    if is_list(left) and is_list(right) and len(left) != len(right):
        raise ValueError(f"{describe(left)} and {describe(right)} differ in length")
    lefts = left if is_list(left) else (left,) * len(right)
    return zip(lefts, right if is_list(right) else (right,) * len(left), strict=True)


def equal(left: Any, right: Any) -> Any:
    """Elementwise with an array; of two lists, whether they are the same list."""
    if type(left) is type(right) is int:
        return left == right
    if _is_array(left) or _is_array(right):
        if not (holds_unknown(left) or holds_unknown(right) or type(right) is str):
            shapes = np.shape(array(left)), np.shape(array(right))
            differ = all(shapes) and shapes[0] != shapes[1]
            return False if differ else broadcast(operator.eq, *_alike(left, right))
        left, right = plain(left), plain(right)
    if is_list(left) and is_list(right):
        if {*map(type, left + right)} <= {int}:
            return left == right
        pairs = zip(left, right, strict=False)
        return len(left) == len(right) and every(_are_same_items, list(pairs))
    if is_list(left) or is_list(right):
        return tuple(equal(a, b) for a, b in _paired(left, right))
    if is_unknown(left) or is_unknown(right):
        return _decided(sizes.equal, left, right)
    return left == right


def _are_same_items(pair: tuple[Any, Any]) -> bool:
    """A list is no number, though each of its elements may equal that."""
    left, right = (is_list(item) or bool(getattr(item, "ndim", 0)) for item in pair)
    return left == right and truth(equal(*pair))


def compare(symbol: str, left: Any, right: Any) -> Any:
    if type(left) is type(right) and type(left) in (int, str) and symbol in _PLAINLY:
        return _PLAINLY[symbol](left, right)
    if symbol == "==":
        return equal(left, right)
    if symbol == "!=":
        return negate(equal(left, right))
    if symbol in ("in", "not in"):
        if type(right) is str:
            return (left in right) == (symbol == "in")
        items = items_of(right)
        if type(left) in (int, str) and {*map(type, items)} == {type(left)}:
            return (left in items) == (symbol == "in")
        return some(lambda item: truth(equal(left, item)), items) == (symbol == "in")
    if _is_array(left) or _is_array(right):
        return broadcast(_ORDER[symbol], left, right)
    if is_list(left) or is_list(right):
        return tuple(compare(symbol, a, b) for a, b in _paired(left, right))
    if is_unknown(left) or is_unknown(right):
        operands = (left, right) if symbol in ("<=", ">") else (right, left)
        return _decided(sizes.at_most, *operands) == ("=" in symbol)
    return _ORDER[symbol](left, right)


def negate(value: Any) -> Any:
    if is_list(value):
        return tuple(map(negate, value))
    return np.logical_not(value) if _is_array(value) else not truth(value)


def truth(value: Any) -> bool:
    """Whether it holds: for an array or a list, in every element."""
    if type(value) is bool:
        return value
    if is_list(value):
        return every(truth, value)
    if _is_array(value):
        return bool(value.all())
    if is_unknown(value):
        raise NotKnown("a size")
    if not isinstance(value, int | float):
        raise TypeError(f"{describe(value)} is neither true nor false")
    return bool(value)


def some(holds: Callable[[Any], bool], items: Sequence[Any], settling: bool = True) -> bool:
    """`any`, in three-valued logic: one true item settles it, though others are not known."""
    doubt = None
    for item in items:
        try:
            if holds(item) == settling:
                return True
        except NotKnown as error:
            doubt = error
    if doubt:
        raise doubt
    return False


def every(holds: Callable[[Any], bool], items: Sequence[Any]) -> bool:
    return not some(holds, items, settling=False)


def items_of(value: Any) -> tuple[Any, ...]:
    """The items of a list, or of an array along its first axis."""
    if isinstance(value, np.ndarray) and value.ndim:
        require_items(len(value))
        return plain(value) if value.ndim == 1 and value.dtype.kind in "iub" else tuple(value)
    if not is_list(value):
        raise TypeError(f"{describe(value)} is no list")
    return tuple(value)


def converted(value: Any, dtype: DType) -> Tensor | None:
    """A literal or computed value as a constant of `dtype`. None if that would change it.

    Floats may round, but a fraction is no integer and a complex number is no float.
    """
    if type(value) is Tensor and value.dtype is dtype:
        return value
    numbers = array(value.array if type(value) is Tensor else value)
    if not dtype.numpy_name:
        return None
    if dtype.kind == "string" or numbers.dtype.kind in "OSU":
        textual = all(isinstance(item, str | bytes) for item in numbers.flat)
        return Tensor.of(numbers, dtype) if dtype.kind == "string" and textual else None
    if numbers.dtype.kind == "c" and dtype.kind != "complex":
        return None
    stored = numbers[(slice(1),) * numbers.ndim] if not any(numbers.strides) else numbers
    with np.errstate(all="ignore"):
        cast = np.asarray(stored).astype(dtype.numpy, copy=False)
        if dtype.kind not in ("float", "complex") and not (cast == stored).all():
            return None
    return Tensor.of(np.broadcast_to(cast, numbers.shape), dtype)
