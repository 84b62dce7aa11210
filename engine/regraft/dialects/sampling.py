"""How a dialect tells the refuter what a valid call of an op looks like.

The module `samples` of its folder has a recipe for each op that is not plainly elementwise.
A recipe only proposes. The rule's pattern may fix an operand or an attribute, so each method of
`Sample` returns what was really taken. A call that then makes no sense is thrown away.
An optional input that a recipe does not mention is left out, if the pattern allows.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any, Protocol, cast

from regraft import dialects
from regraft.ir.dtypes import DType
from regraft.ir.graph import Value
from regraft.ir.model import Program, StoredModel
from regraft.ir.ops import Op
from regraft.ir.semantics import Semantics
from regraft.ir.traits import BROADCASTS

Sizes = Sequence[int]

_EQUATIONS = """
    ab,bc->ac ab,cb->ac ba,bc->ca abc,cd->abd abc,acd->abd abc,cde->abde abcd,aecd->acbe a,a->
    a,b->ab ab,ab->a ab,b->a ab,cd->ad ...ab,...bc->...ac ...a,ab->...b a...,a->... aa,ab->b"""
_UNARY_EQUATIONS = "ab->ba ab->a abc->ca ab-> ab->ab aa->a aa-> ...ab->...ba a...->..."


class Sample(ABC):
    """One call of `op` on `count` inputs, while it is drawn."""

    op: Op
    count: int
    rng: Random
    # What its user would like it to give. A recipe that cannot oblige need not.
    dtype: DType
    demand: Sizes
    wanted: Any  # the very elements, if its user takes it for a shape or an axis; else None

    @abstractmethod
    def operand(self, at: int, shape: Sizes, dtype: DType | None = None) -> list[int]:
        """Make input `at` data, with any elements. Returns its shape."""

    @abstractmethod
    def index(self, at: int, elements: Any) -> Any:
        """Make input `at` a shape, an axis or the like. Returns its elements, or None if absent."""

    @abstractmethod
    def attr(self, name: str, *choices: Any) -> Any:
        """Set an attribute to one of `choices`, where None leaves it out; or else to any value."""

    @abstractmethod
    def size(self) -> int:
        """The size of some axis."""

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sizes(self, rank: int) -> list[int]:
        return [self.size() for _ in range(rank)]

    def shape(self, least: int = 0, most: int | None = None) -> list[int]:
        """The demand, with axes added or dropped to bring its rank into that range."""
        kept = self.demand if most is None else self.demand[max(0, len(self.demand) - most) :]
        return [*self.sizes(least - len(kept)), *kept]

    def narrowed(self, shape: Sizes) -> list[int]:
        """A shape that broadcasts to `shape`."""
        if self.chance(0.45):
            return list(shape)
        kept = shape[self.rng.choice((0, self.rng.randint(0, len(shape)), len(shape))) :]
        return [1 if self.chance(0.3) else size for size in kept]

    def regrouped(self, shape: Sizes) -> list[int]:
        """A shape with as many elements as `shape`."""
        sizes = list(shape)
        for _ in range(self.rng.randint(0, 2)):
            at, move = self.rng.randint(0, len(sizes)), self.rng.randrange(3)
            if move == 0:
                sizes.insert(at, 1)
            elif move == 1 and len(sizes) > 1:
                at = min(at, len(sizes) - 2)
                sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
            else:
                self.rng.shuffle(sizes)
        return sizes

    def reshaping(self) -> tuple[list[int], list[int]]:
        """Make input 0 data. Returns its shape, and new sizes for it, of which one may be -1."""
        given, sizes = self.operand(0, self.regrouped(self.demand)), list(self.demand)
        if math.prod(given) != math.prod(sizes):
            sizes = self.regrouped(given)
        if sizes and all(sizes) and self.chance(0.3):
            sizes[self.rng.randrange(len(sizes))] = -1
        return given, sizes

    def squeezing(self, least: int) -> list[int]:
        """Make input 0 data, with at least so many more axes of size 1. Returns all of those."""
        shape = list(self.demand)
        for _ in range(self.rng.randint(least, 2)):
            shape.insert(self.rng.randint(0, len(shape)), 1)
        shape = self.operand(0, shape)
        return [self.signed(at, len(shape)) for at, size in enumerate(shape) if size == 1]

    def transposing(self, axes: Sizes) -> None:
        """Make input 0 data that meets the demand once its axes are in that order."""
        shape = self.shape(len(axes), len(axes))
        self.operand(0, [size for _, size in sorted(zip(axes, shape, strict=True))])

    def permutation(self, rank: int) -> list[int]:
        """Often one of those that rules look for: none at all, or of the last two axes."""
        axes = list(range(rank))
        if self.chance(0.2):
            return axes
        return axes[:-2] + axes[-2:][::-1] if self.chance(0.3) else self.rng.sample(axes, rank)

    def axes(self, rank: int) -> list[int]:
        """Some of the axes, in rising order."""
        return sorted(self.rng.sample(range(rank), self.rng.randint(0, rank)))

    def any_axis(self, rank: int) -> int:
        return self.signed(self.rng.randrange(rank), rank)

    def signed(self, axis: int, rank: int) -> int:
        """An axis, at times counted from the end."""
        return axis - rank if self.chance(0.3) else axis

    def indices(self, shape: Sizes, low: int, high: int) -> Any:
        """Nested lists of that shape, with elements from `low` to below `high`."""
        if not shape:
            return self.rng.randrange(low, high)
        return [self.indices(shape[1:], low, high) for _ in range(shape[0])]

    def amounts(self, count: int, neutral: int, most: int) -> list[int]:
        """Paddings, multiples or strides. Often they all do nothing."""
        is_idle = self.chance(0.3)
        return [
            neutral if is_idle or self.chance(0.4) else self.rng.randint(neutral, most)
            for _ in range(count)
        ]


Recipe = Callable[[Sample], None]


class Recipes(dict[str, Recipe]):
    def of(self, ops: str) -> Callable[[Recipe], Recipe]:
        """Declare a function the recipe of each op named in `ops`."""

        def declare(recipe: Recipe) -> Recipe:
            self.update(dict.fromkeys(ops.split(), recipe))
            return recipe

        return declare


def elementwise(call: Sample) -> None:
    """The recipe of every op that has none of its own."""
    if call.wanted is not None and call.count == 1:
        call.index(0, call.wanted)
        return
    shape = call.demand
    for at in range(call.count):
        if call.op.traits & BROADCASTS:
            call.operand(at, call.narrowed(shape))
        else:
            shape = call.operand(at, shape)


def arange(call: Sample) -> None:
    start = call.index(0, call.rng.choice((0, 0, 1, -2)))
    step = call.index(2, call.rng.choice((1, 1, 2, -1)))
    call.index(1, start + step * call.shape(1, 1)[0])


def tile(call: Sample) -> None:
    rank = len(call.operand(0, [1 if call.chance(0.3) else size for size in call.demand]))
    call.index(1, call.amounts(rank, 1, 3))


def einsum(call: Sample) -> None:
    equation = call.attr("equation", *(_EQUATIONS if call.count > 1 else _UNARY_EQUATIONS).split())
    sizes, batch = {label: call.size() for label in equation}, call.sizes(call.rng.randint(0, 2))
    for at, term in enumerate(equation.partition("->")[0].replace("...", ".").split(",")):
        runs = (call.narrowed(batch) if label == "." else [sizes[label]] for label in term)
        call.operand(at, [size for run in runs for size in run])


class Samples(Protocol):
    RECIPES: Mapping[str, Recipe]
    TYPES: Sequence[DType]  # to try, the commoner ones several times
    SUMMING: frozenset[str]  # the ops that add up their terms in no stated order
    APPROXIMATING: frozenset[str]  # those whose last digit may depend on an element's place
    CANCELLING: frozenset[str]  # those that subtract 1, which is then an intermediate value
    HIDES_SIZES: bool  # whether an input may have sizes that are not known
    DECLINES_ONLY_ERRORS: bool  # whether a kernel that gives no answer means the runtime raises

    def as_model(self, program: Program, fetches: Sequence[Value]) -> StoredModel:
        """What the real runtime can open, of a program that no file holds."""


def samples_of(dialect: Semantics) -> Samples:
    return cast(Samples, dialects.part(dialect.name, "samples"))
