"""Running XLA's modules, as `regraft.audit.runners.Runner` describes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from regraft.dialects.hlo import runtime
from regraft.dialects.hlo.shape import shape_of
from regraft.errors import ModelError
from regraft.ir.draft import Refusal
from regraft.ir.dtypes import BOOL, Array
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.model import StoredModel
from regraft.ir.sizes import Shape
from regraft.ir.tensor import Tensor

LIBRARY, PACKAGE, EXTRA = "XLA", "jax", "xla"

_TRANSFERS = ("infeed", "outfeed", "send", "recv")
# The custom calls that are known to do nothing but compute, by how their targets start.
_COMPUTING = (
    *("lapack_", "blas_", "ducc_", "TopK", "ApproxTopK", "__onednn$"),
    *("Sharding", "SPMD", "xla.sdy."),
)
# From complex numbers to a result of this kind, they pass XLA's verifier and crash its compiler.
_CRASHING = {"remainder": "complex", "bitcast_convert": "complex", "convert": "bool"}


class XlaSession:
    def __init__(
        self,
        model: StoredModel,
        *,
        checkpoint: Path | None = None,
        allow_io: bool = False,
        like: XlaSession | None = None,
    ) -> None:
        nodes = [node for graph in model.programs[0].graphs for node in graph]
        if node := next(filter(_calls_python, nodes), None):
            raise ModelError(
                f"{model.path}: `{node.name}` calls Python code that is not in the file"
            )
        if node := next(filter(_crashes_on_complex, nodes), None):
            raise ModelError(
                f"{model.path}: XLA cannot run {node.op} `{node.name}` on complex numbers"
            )
        if not allow_io and (node := next(filter(_reaches_outside, nodes), None)):
            raise ModelError(
                f"{model.path}: {node.op} `{node.name}` may reach outside the module, "
                "so it is not run; give --rules with its body, or --allow-io if you trust it"
            )
        self._path, self._executable = model.path, runtime.compile_module(model)

    def require_contained(self, feeds: Iterable[str], fetches: Sequence[str]) -> None:
        """A module runs whole, so this was settled when it was opened."""

    def run(self, feeds: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        try:
            return runtime.execute(self._executable, list(feeds.values()))
        except (RuntimeError, ValueError, TypeError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise ModelError(f"{self._path}: XLA cannot run it: {reason}") from None

    def variables(self, fetches: Sequence[str]) -> dict[str, Array]:
        return {}

    def close(self) -> None:
        del self._executable


open_session = XlaSession


def likely_shape(value: Value, fact_of: Callable[[Value], Fact]) -> Shape | None:
    return fact_of(value).shape


def _calls_python(node: Node) -> bool:
    """XLA would crash on it."""
    return bool(re.match(r"xla_.*python_.*callback", str(node.attrs.get("custom_call_target"))))


def _crashes_on_complex(node: Node) -> bool:
    kind = _CRASHING.get(node.op)
    if kind is None or shape_of(node.outputs[0]).dtype.kind != kind:
        return False
    return any(shape_of(operand).dtype.kind == "complex" for operand in node.inputs)


def _reaches_outside(node: Node) -> bool:
    if node.op == "custom_call":
        return not str(node.attrs["custom_call_target"]).startswith(_COMPUTING)
    return node.op in _TRANSFERS


def interpret(
    node: Node, inputs: Sequence[Any], invoke: Callable[[str, Sequence[Any]], Sequence[Any]]
) -> Sequence[Any] | None:
    attrs = node.attrs
    if node.op == "tuple":
        return [tuple(inputs)]
    if node.op == "get_tuple_element":
        return [inputs[0][attrs["index"]]]
    if node.op == "opt_barrier" or (node.op == "copy" and type(inputs[0]) is tuple):
        return inputs
    if node.op in ("call", "fusion"):
        return invoke(attrs["to_apply" if node.op == "call" else "calls"].name, inputs)
    if node.op == "while":
        while invoke(attrs["condition"].name, inputs)[0].array:
            inputs = invoke(attrs["body"].name, inputs)
        return inputs
    if node.op == "conditional":
        branches, index = attrs["branch_computations"], int(inputs[0].array)
        index = 1 - index if inputs[0].dtype is BOOL else index
        index = index if 0 <= index < len(branches) else len(branches) - 1
        return invoke(branches[index].name, [inputs[1 + index]])
    if node.op == "reduce" and len(inputs) == 2:
        with suppress(ModelError, Refusal):
            return _reduced(inputs, attrs["dimensions"], partial(invoke, attrs["to_apply"].name))
    return None


def _reduced(
    inputs: Sequence[Tensor], axes: Sequence[int], apply: Callable[[list[Tensor]], Sequence[Any]]
) -> list[Tensor] | None:
    """Half is joined to half until one row is left, which only a reducer of any shape can do."""
    x, init = inputs
    if any(apply([init.reshaped(y.shape), y]) != [y] for y in (init, x)):
        return None  # XLA may take `init` in any number of times, or not at all.
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    count = math.prod(x.shape[axis] for axis in axes)
    rows = np.moveaxis(x.array, axes, range(len(axes))).reshape(count, *kept)
    rows = np.concatenate([np.broadcast_to(init.array, (1, *kept)), rows])
    while half := len(rows) // 2:
        (joined,) = apply([Tensor.of(rows[at : at + half], x.dtype) for at in (0, half)])
        rows = np.concatenate([joined.array, rows[2 * half :]])
    return [Tensor.of(rows[0], x.dtype)]
