"""From a function of elements to the meaning of an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import z3

from regraft.authoring.prove import elements
from regraft.authoring.prove.attributes import spelling
from regraft.authoring.prove.elements import AnyType
from regraft.authoring.prove.extents import Extent
from regraft.authoring.prove.fields import TensorField, mapped
from regraft.authoring.prove.logic import Element, any_of, equal, term_of
from regraft.authoring.prove.meanings.table import F, Operation, meaning
from regraft.authoring.prove.paths import current, require
from regraft.ir.dtypes import BOOL, F16, DType

# The operands, each ready to be broadcast, and the shape of the result.
Shaped = tuple[Sequence[TensorField], Extent]
Shaping = Callable[[Operation, Sequence[TensorField]], Shaped]

INTEGER = "int uint"
REAL = f"float {INTEGER}"
NUMBER = f"{REAL} complex"
ANY = f"{NUMBER} bool string"


def broadcasting(op: Operation, xs: Sequence[TensorField]) -> Shaped:
    """HLO has none, but the engine widens a scalar operand of a new instruction."""
    if op.dialect == "hlo" and not op.is_new:
        return alike(op, xs)
    if op.dialect == "hlo":
        return scalar_or_alike(xs, reduce(Extent.broadcast, [x.extent for x in xs]))
    return xs, reduce(Extent.broadcast, [x.extent for x in xs])


def alike(op: Operation, xs: Sequence[TensorField]) -> Shaped:
    for x in xs[1:]:
        require(_same(op, xs[0].extent, x.extent))
    return xs, xs[0].extent


def scalar_or_alike(xs: Sequence[TensorField], whole: Extent) -> Shaped:
    for x in xs:
        require(any_of([equal(x.extent.rank, 0), x.extent.same(whole)]))
    return xs, whole


def reading(*attrs: str) -> Shaping:
    """For an op of one operand. Its attributes are settled before any element is asked for."""

    def shaping(op: Operation, xs: Sequence[TensorField]) -> Shaped:
        for name in attrs:
            op.attr(name)
        return xs, xs[0].extent

    return shaping


def _same(op: Operation, a: Extent, b: Extent) -> Any:
    return a.same(b) if op.is_new else a.identical(b)


def elementwise(
    kinds: str,
    *,
    shaping: Shaping = broadcasting,
    gives: DType | None = None,
    runs_if: Callable[..., Any] | None = None,
    on_indices: Callable[..., Any] | None = None,
    is_step: bool = False,
    rounds: bool = True,
    **names: str,
) -> Callable[[F], F]:
    """Enter `function(operation, type, *elements)`. The type is that of the last operand.

    For a type of none of the `kinds`, the op is opaque. `runs_if` takes the same arguments, and
    is asked only about integers. `on_indices` is the same function on unbounded integers.
    """

    def enter(function: F) -> F:
        def element(op: Operation, types: list[DType], result: DType, xs: Sequence[Element]) -> Any:
            dtype = types[-1]
            if (
                any(isinstance(t, AnyType) for t in (*types, result))
                or dtype.kind not in kinds.split()
            ):
                attrs = [f"{name}={spelling(value)}" for name, value in sorted(op.attrs.items())]
                return elements.opaque(" ".join([function.__name__, *attrs]), result, *xs)
            if on_indices and any(map(z3.is_int, xs)):
                found = on_indices(*map(elements.as_integer, types, xs))
                return found if result is BOOL else elements.wrapped(result, found)
            if dtype is elements.E4M3:
                found = function(op, F16, *xs)
                return elements.rounded(found, result) if rounds and result is not BOOL else found
            return function(op, dtype, *map(elements.as_bits, types, xs))

        def run(op: Operation, *inputs: TensorField) -> TensorField:
            xs, extent = shaping(op, inputs)
            types = [x.dtype for x in xs]
            result = op.gives or gives or types[-1]

            def compute(*operands: Element) -> Element:
                path = current()
                first = len(path.picks)
                found = term_of(element(op, types, result, operands))
                if op.is_new:  # Only the original may be held to whichever answer suits.
                    del path.picks[first:]
                return found

            def runs(*operands: Element) -> Any:
                assert runs_if
                return runs_if(op, types[-1], *map(elements.as_bits, types, operands))

            is_vague = isinstance(types[-1], AnyType) and not op.is_new
            if runs_if and op.dialect in ("tf", "onnx") and not is_vague and types[-1].is_integer:
                require(mapped(BOOL, runs, xs, extent))
            return mapped(result, compute, xs, extent)

        meaning(is_step=is_step, **names)(run)
        return function

    return enter
