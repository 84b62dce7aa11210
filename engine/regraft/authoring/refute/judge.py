"""Whether what two sides gave is within what a rule's tags allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regraft.authoring.refute.elements import limits_of
from regraft.authoring.refute.trial import Outcome, Side
from regraft.dialects.sampling import samples_of
from regraft.ir.dtypes import F16, Array
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Tensor
from regraft.ir.walk import reachable

# "By little": this many units in the last place of the largest value that either side computed.
LAST_PLACES = 64
NARROW_LAST_PLACES = 8  # in a 16-bit float, which has few to spare


class Difference(NamedTuple):
    """`kind` is `error`, `shape` or `value`. `at` is the index of an element that differs."""

    kind: str
    before: Any = None
    after: Any = None
    at: tuple[int, ...] = ()


class Judge:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def difference(self, tags: Collection[str]) -> Difference | None:
        if self.outcome.error:
            return Difference("error")
        if "semantic" in tags:
            return None
        for old, new in _flat(self.outcome.results):
            if old == new:
                continue
            if not (old and new) or (old.dtype, old.shape) != (new.dtype, new.shape):
                return Difference("shape", old, new)
            with np.errstate(all="ignore"):
                wrong = np.argwhere(self._wrong(old, new, tags))
            if len(wrong):
                return Difference("value", old, new, tuple(wrong[0].tolist()))
        return None

    def is_telling(self, tags: Collection[str]) -> bool:
        """Whether a wrong rule with these tags could have been caught on these values."""
        results = [old for old, _ in _flat(self.outcome.results) if old and old.size]
        return bool(results) and not self._is_excused(tags)

    def _is_excused(self, tags: Collection[str]) -> bool:
        if not tags or "semantic" in tags:
            return False
        if "finite" in tags:
            return self._is_strained or not all(np.isfinite(x).all() for _, x in self._floats)
        is_infinite = any(np.isinf(x).any() for _, x in self._floats)
        return self._is_strained or (is_infinite and not self._only_the_data_is_infinite)

    def _wrong(self, old: Tensor, new: Tensor, tags: Collection[str]) -> Any:
        if old.dtype.kind not in ("float", "complex"):
            return (old.array != new.array) & (not self._is_excused(tags))
        a, b = _wide(old), _wide(new)
        wrong = (a != b) & ~(np.isnan(a) & np.isnan(b))
        if old.dtype is not F16:
            wrong &= ~(np.maximum(abs(a), abs(b)) < float(limits_of(old.dtype).tiny))
        if any(x.dtype.kind == "c" for _, x in self._floats):
            wrong &= all(np.isfinite(x).all() for _, x in self._floats)
        elif "finite" not in tags:
            wrong |= (a == b) & (np.signbit(a) != np.signbit(b))
        if wrong.any() and {"rounding", "reassociates"}.isdisjoint(tags) and self._kernels_differ:
            tags = {*tags, "reassociates"}
        if not wrong.any() or self._is_excused(tags):
            return False
        if {"rounding", "reassociates"}.isdisjoint(tags):
            return wrong
        return wrong & ~(abs(a - b) <= self._tolerance)

    @cached_property
    def _floats(self) -> list[tuple[Tensor, Array]]:
        """All the floats of both sides, but for the literals of the pattern."""
        literals = {leaf.tensor for leaf in self.outcome.specimen.leaves.values() if leaf.is_fixed}
        values = [*self.outcome.before.values(), *self.outcome.after.values()]
        tensors = dict.fromkeys(filter(_is_inexact, values))
        return [(x, _wide(x)) for x in tensors if x not in literals]

    @cached_property
    def _magnitudes(self) -> list[tuple[Tensor, Array]]:
        """Of the elements that are finite, and not zero."""
        found = ((tensor, abs(x[np.isfinite(x) & (x != 0)])) for tensor, x in self._floats)
        return [(tensor, x) for tensor, x in found if x.size]

    @cached_property
    def _is_strained(self) -> bool:
        """Whether a value is so large or so small that a product might leave its type's range."""
        return any(
            x.max() > float(limits_of(tensor.dtype).max) ** 0.5
            or x.min() < float(limits_of(tensor.dtype).tiny) ** 0.5
            for tensor, x in self._magnitudes
        )

    @cached_property
    def _only_the_data_is_infinite(self) -> bool:
        """Whether every infinity comes from the first input. The others are taken for weights."""
        pair, specimen, before, after, _ = self.outcome
        inputs = [at for at, x in specimen.leaves.items() if not (x.is_const or x.is_fixed)]
        if not inputs or not _is_infinite(specimen.leaves[inputs[0]].tensor):
            return False
        literals = {leaf.tensor for leaf in specimen.leaves.values() if leaf.is_fixed}
        for side, values in ((pair.before, before), (pair.after, after)):
            data = [node for node in side.nodes if node.name == pair.names[inputs[0]]]
            reached = reachable(data, Node.dependents)
            weights = (x for value, x in values.items() if value.node not in reached)
            if any(_is_infinite(x) and x not in literals for x in weights):
                return False
        return True

    @cached_property
    def _tolerance(self) -> float:
        values = filter(_is_inexact, self.outcome.before.values())
        epsilon = max(float(limits_of(tensor.dtype).eps) for tensor in values)
        places = NARROW_LAST_PLACES if epsilon > 2**-16 else LAST_PLACES
        return places * epsilon * max((float(x.max()) for _, x in self._magnitudes), default=0)

    @cached_property
    def _kernels_differ(self) -> bool:
        """Whether one kind of op took the same numbers on both sides, and gave others.

        That is the kernels' doing and not the rule's, as when a matrix is read transposed.
        """
        outcome = self.outcome
        before = _traffic(outcome.pair.before, outcome.before)
        after = _traffic(outcome.pair.after, outcome.after)
        return any(
            before[kind][0] == after[kind][0] and before[kind][1] != after[kind][1]
            for kind in before.keys() & after.keys()
        )


def _traffic(side: Side, values: dict[Value, Any]) -> dict[str, tuple[set[str], set[str]]]:
    """For each kind of op that may be inexact, the numbers that it took and those that it gave."""
    samples = samples_of(side.scene.program.dialect)
    traffic: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for node in side.nodes:
        if node.op in samples.SUMMING or node.op in samples.APPROXIMATING:
            taken, given = traffic["sum" if node.op in samples.SUMMING else node.op]
            for x in filter(_is_inexact, map(values.get, node.inputs)):
                taken.update(map(repr, abs(_wide(x)[_wide(x) != 0]).tolist()))
            for x in filter(_is_inexact, map(values.get, node.outputs)):
                given.update(map(repr, _wide(x).reshape(-1).tolist()))
    return traffic


def _flat(pairs: Collection[tuple[Any, Any]]) -> Iterator[tuple[Tensor | None, Tensor | None]]:
    for old, new in pairs:
        if type(old) is tuple and type(new) is tuple:
            yield from _flat(list(zip(old, new, strict=True)))
        else:
            yield old, new


def _is_inexact(value: Any) -> bool:
    return type(value) is Tensor and value.dtype.kind in ("float", "complex")


def _is_infinite(value: Any) -> bool:
    return _is_inexact(value) and bool(np.isinf(_wide(value)).any())


def _wide(tensor: Any) -> Array:
    array: Array = tensor.array.astype(complex if tensor.dtype.kind == "complex" else float)
    return array


def flushed(tensor: Tensor) -> Tensor:
    """With zeros for the denormals that a processor may flush."""
    if not _is_inexact(tensor) or tensor.dtype is F16:
        return tensor
    array = _wide(tensor).reshape(-1)
    parts = array.view(float)
    is_denormal = (parts != 0) & (abs(parts) < float(limits_of(tensor.dtype).tiny))
    if not is_denormal.any():
        return tensor
    parts[is_denormal] *= 0
    return Tensor.of(array.reshape(tensor.shape), tensor.dtype)
