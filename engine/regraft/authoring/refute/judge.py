"""Whether what two sides gave is within what a rule's tags allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from regraft.authoring.claims import Claim, may_flush
from regraft.authoring.refute.elements import limits_of
from regraft.authoring.refute.trial import Answers, Side
from regraft.dialects.sampling import samples_of
from regraft.ir.dtypes import Array, DType
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Tensor
from regraft.ir.traits import CONSTANT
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
    def __init__(self, outcome: Answers) -> None:
        self.outcome = outcome

    def difference(self, tags: Collection[str]) -> Difference | None:
        claim = Claim.of(tags)
        if self.outcome.error and (claim.keeps_values or self._has_plain_sizes):
            return Difference("error")
        if not claim.keeps_values:
            return None
        for old, new in _flat(self.outcome.results):
            if old == new:
                continue
            if not (old and new) or (old.dtype, old.shape) != (new.dtype, new.shape):
                return Difference("shape", old, new)
            with np.errstate(all="ignore"):
                wrong = np.argwhere(self._wrong(old, new, claim))
            if len(wrong):
                return Difference("value", old, new, tuple(wrong[0].tolist()))
        return None

    def is_telling(self, tags: Collection[str]) -> bool:
        """Whether a wrong rule with these tags could have been caught on these values."""
        claim = Claim.of(tags)
        if not any(old and old.size for old, _ in _flat(self.outcome.results)):
            return False
        return not (tags and claim.keeps_values and np.all(self._is_excused(claim)))

    def _wrong(self, old: Tensor, new: Tensor, claim: Claim) -> Any:
        if not _is_inexact(old):
            return (old.array != new.array) & ~self._is_excused(claim)
        a, b = _wide(old), _wide(new)
        wrong = (a != b) & ~(np.isnan(a) & np.isnan(b))
        if claim.keeps_sign_of_zero and not self._has_complex:
            wrong |= (a == b) & (np.signbit(a) != np.signbit(b))
        if wrong.any() and not claim.may_round and self._kernels_differ:
            claim = claim._replace(may_round=True)
        if claim.may_round:
            wrong = wrong & ~(abs(a - b) <= self._tolerance)
        return wrong.any() and wrong & ~self._is_excused(claim)

    def _is_excused(self, claim: Claim) -> Any:
        answers = [new for _, new in _flat(self.outcome.results) if _is_inexact(new)]
        held = [pair for value, pair in self._floats.items() if value in self.outcome.before]
        held += [(new, _wide(new)) for new in answers if new]
        excused = self._any(_denormal(x, tensor.dtype) for tensor, x in held)
        if self._has_complex or claim.assumes_finite:
            side = self._floats if self._has_complex else self.outcome.before
            floats = (x for value, (_, x) in self._floats.items() if value in side)
            excused = excused | self._any(~np.isfinite(x) for x in floats)
        return excused | self._may_leave_its_range if claim.may_round else excused

    def _greatest(self, x: Array) -> Any:
        """What one element holds, the whole run does."""
        return x.max(initial=0)

    def _any(self, masks: Iterable[Array]) -> Any:
        return reduce(np.logical_or, map(self._greatest, masks), np.False_)

    @property
    def _has_plain_sizes(self) -> bool:
        leaves = self.outcome.specimen.leaves.values()
        return all(x.hidden == frozenset() and (x.is_fixed or x.tensor.size) for x in leaves)

    @cached_property
    def _floats(self) -> dict[Value, tuple[Tensor, Array]]:
        """Those of both sides, but for the literals of the pattern."""
        literals = {leaf.tensor for leaf in self.outcome.specimen.leaves.values() if leaf.is_fixed}
        return {
            value: (x, _wide(x))
            for value, x in (self.outcome.before | self.outcome.after).items()
            if _is_inexact(x) and not (value.node.traits & CONSTANT and x in literals)
        }

    @cached_property
    def _has_complex(self) -> bool:
        values = (self.outcome.before | self.outcome.after).values()
        return any(_is_inexact(x) and x.dtype.kind == "complex" for x in values)

    @cached_property
    def _may_leave_its_range(self) -> Any:
        """Whether a product might overflow or underflow, or something has overflowed.

        An infinity that is fed to the first operand is data. The others are taken for weights.
        """
        pair, specimen, *_ = self.outcome
        free = [(at, leaf) for at, leaf in specimen.leaves.items() if not leaf.is_fixed]
        names = [pair.names[at] for at, leaf in free[:1] if not leaf.is_const]
        data = [node for node in (*pair.before.nodes, *pair.after.nodes) if node.name in names]
        reached = reachable(data, Node.dependents)
        infinite = {value: np.isinf(x) for value, (_, x) in self._floats.items()}
        in_data = self._any(x for value, x in infinite.items() if value.node in data)
        in_weights = self._any(x for value, x in infinite.items() if value.node not in reached)
        strained = self._any(_strained(x, tensor.dtype) for tensor, x in self._floats.values())
        return strained | in_weights | (self._any(infinite.values()) & ~in_data)

    @cached_property
    def _tolerance(self) -> Any:
        values = filter(_is_inexact, self.outcome.before.values())
        epsilon = max(float(limits_of(tensor.dtype).eps) for tensor in values)
        places = NARROW_LAST_PLACES if epsilon > 2**-16 else LAST_PLACES
        finite = (np.where(np.isfinite(x), abs(x), 0) for _, x in self._floats.values())
        pair = self.outcome.pair
        ops = {node.op for node in (*pair.before.nodes, *pair.after.nodes)}
        inside = np.float64(bool(ops & samples_of(pair.before.scene.program.dialect).CANCELLING))
        return places * epsilon * reduce(np.maximum, map(self._greatest, finite), inside)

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


class LaneJudge(Judge):
    """Takes each element of a sweep for a run of its own, so that one NaN excuses no other.

    Not every op that keeps a shape is elementwise, so what it finds is only a suspect.
    """

    _kernels_differ = False

    def _greatest(self, x: Array) -> Any:
        return x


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


def _wide(tensor: Any) -> Array:
    array: Array = tensor.array.astype(complex if tensor.dtype.kind == "complex" else float)
    return array


def _denormal(x: Array, dtype: DType) -> Any:
    least = float(limits_of(dtype).tiny) * may_flush(dtype)
    return reduce(np.logical_or, ((part != 0) & (abs(part) < least) for part in (x.real, x.imag)))


def _strained(x: Array, dtype: DType) -> Any:
    """Where it is finite, but its square would be out of range."""
    info, size = limits_of(dtype), abs(x)
    is_far = (size > float(info.max) ** 0.5) | (size < float(info.tiny) ** 0.5)
    return is_far & np.isfinite(x) & (x != 0)
