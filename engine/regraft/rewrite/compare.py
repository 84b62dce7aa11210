"""When a constant, an attribute or a type is what a pattern asks for."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from regraft.ir.attrs import ShapeAttr, exactly
from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.ops import AttrSpec, Op
from regraft.ir.semantics import Semantics
from regraft.ir.tensor import Tensor
from regraft.lang import forms, values
from regraft.lang.values import Rest

_LONGEST_CONTENTS = 4096  # elements of a constant that a list pattern takes apart
_NUMBERS = frozenset({int, float})


def same(a: Any, b: Any) -> bool:
    """Whether a variable that has bound `a` may also bind `b`."""
    if type(a) in (Value, Node, Tensor):
        return bool(a == b)
    if type(a) is Rest:
        return type(b) is Rest and _others(a) == _others(b)
    a, b = (values.plain(x.dims if type(x) is ShapeAttr else x) for x in (a, b))
    if type(a) is tuple:
        return type(b) is tuple and len(a) == len(b) and all(map(same, a, b))
    if type(a) is float and type(b) is float:
        return exactly(a) == exactly(b)
    return a is not None and bool(a == b)


def _others(rest: Rest) -> dict[str, Any]:
    names = _counted(rest.node, rest.op, rest.named, rest.op.derived if rest.op else ())
    return {name: exactly(rest.node.attrs[name]) for name in names}


def _counted(node: Node, op: Op | None, named: Any, exempt: Any) -> list[str]:
    return [n for n in node.attrs if n[:1] not in "_<" and n not in named and n not in exempt]


def off_default(dialect: Semantics, pattern: forms.Apply, node: Node) -> list[str]:
    """The attributes that keep a closed pattern from fitting."""
    op, attrs = pattern.op or dialect.op(node.op), node.attrs
    if op and op.exempt.issuperset(attrs):
        return []
    defaults = op.defaults if op else {}
    return [
        name
        for name in _counted(node, op, pattern.attrs, op.exempt if op else ())
        if name not in attrs.defaulted and exactly(attrs[name]) != exactly(defaults.get(name))
    ]


def has_type(pattern: forms.Typed, fact: Fact) -> bool:
    if (pattern.const and fact.const is None) or (pattern.dims and fact.shape is None):
        return False
    if pattern.kinds:
        return fact.dtype is not None and fact.dtype.kind in pattern.kinds
    return pattern.dtype in (None, fact.dtype)


def is_tensor(literal: Any, tensor: Tensor) -> bool:
    """Bit for bit, once the literal is rounded to the tensor's type."""
    items = literal if type(literal) is tuple else (literal,)
    if _NUMBERS.issuperset(map(type, items)):
        is_shaped = tensor.shape == ((len(items),) if items is literal else ())
        return is_shaped and converted(literal, tensor.dtype) == tensor
    shape = literal.shape if type(literal) is Tensor else np.shape(values.array(literal))
    return shape == tensor.shape and values.converted(literal, tensor.dtype) == tensor


def converted(literal: Hashable, dtype: DType) -> Tensor | None:
    return _converted(repr(literal), literal, dtype)


@lru_cache(maxsize=8192)
def _converted(spelling: str, literal: Hashable, dtype: DType) -> Tensor | None:
    """`spelling` keeps `0.0` and `-0.0` apart in the cache."""
    return values.converted(literal, dtype)


def is_datum(wanted: Any, datum: Any, spec: AttrSpec | None, dialect: Semantics) -> bool:
    if spec is not None and type(datum) is not Tensor:
        return exactly(dialect.normalize(spec, values.attribute(spec, wanted))) == exactly(datum)
    if isinstance(datum, np.ndarray):
        datum = Tensor.of(datum)
    return is_tensor(wanted, datum) if type(datum) is Tensor else same(wanted, datum)


def contents(fact: Fact) -> Sequence[Any] | None:
    """The elements of a value that is no scalar, as far as they are known."""
    if not fact.shape:
        return None
    if fact.elements is not None:
        return fact.elements
    return as_sequence(fact.const)


def as_sequence(datum: Any) -> Sequence[Any] | None:
    if type(datum) is Tensor:
        datum = values.plain(datum.array) if datum.size <= _LONGEST_CONTENTS else None
    elif type(datum) is ShapeAttr:
        datum = datum.dims
    return datum if type(datum) is tuple else None
