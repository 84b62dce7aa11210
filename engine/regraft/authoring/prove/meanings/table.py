"""The table of meanings, and what an entry is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import z3

from regraft.authoring.prove import attributes
from regraft.authoring.prove.elements import literal
from regraft.authoring.prove.extents import LARGEST_SIZE
from regraft.authoring.prove.logic import Element, Integer, all_of
from regraft.authoring.prove.paths import assume, choose_length, current, decide, require
from regraft.ir.dtypes import F64, NAMED, DType
from regraft.lang.values import NONE

F = TypeVar("F", bound=Callable[..., Any])


class Operation(NamedTuple):
    """One node, less its inputs."""

    dialect: str  # or `numpy`, in an expression
    name: str
    attrs: Mapping[str, Any] = {}  # but for those that follow from the inputs
    gives: DType | None = None  # the type of its first output, if its signature tells
    is_new: bool = False  # whether it is of the result

    def attr(self, name: str, length: int | None = None, among: Sequence[Any] = ()) -> Any:
        """None if the node lacks it. A list must have that length."""
        value = attributes.read(self.attrs.get(name, NONE), length, among)
        require(length is None or value is NONE or len(value) == length)
        return None if value is NONE else value

    def real(self, name: str) -> Element:
        value = self.attr(name)
        return value if z3.is_expr(value) else literal(F64, value)

    def flag(self, name: str) -> bool:
        value = self.attr(name)
        return value is not None and decide(value != 0)

    def count(self, name: str) -> int:
        """An attribute that says how many outputs it has."""
        value = self.attrs.get(name)
        if type(value) is int:
            return value
        count = choose_length(1, current().bounds.length)
        require(self.attr(name, among=[count]) == count)
        return count

    def assume_moderate(self, *lists: Sequence[Integer]) -> None:
        """No size of the original reaches 2 ** 31, and nor does what multiplies one."""
        if not self.is_new:
            assume(all_of(n <= LARGEST_SIZE for items in lists for n in items))


class Meaning(NamedTuple):
    """`run(operation, *inputs)` gives a field, or a list of them. An absent input is None."""

    run: Callable[..., Any]
    is_step: bool = False  # whether the least change to an input may change the output by much


MEANINGS: dict[tuple[str, str], Meaning] = {}

# The types that TensorFlow's registry allows, but for which it has no kernel.
NO_KERNEL = {
    op: frozenset(NAMED[name] for name in names.split())
    for ops, names in {
        "RealDiv Reciprocal Inv": "i8 i16 i32 i64 u8 u16 u32 u64",
        "TruncateDiv FloorDiv": "c64 c128",
        "Mod TruncateMod Rint": "f16 bf16",
        "ClipByValue": "u32 u64",
        "Round": "i8 i16 c64 c128",
        "Snapshot": "string",
        "MatMul BatchMatMulV2": "u8 u16 u32 u64",
    }.items()
    for op in ops.split()
}


def meaning(*, is_step: bool = False, **names: str) -> Callable[[F], F]:
    """Each keyword is a dialect, with the ops that have this meaning there."""

    def enter(run: F) -> F:
        for dialect, ops in names.items():
            MEANINGS.update({(dialect, op): Meaning(run, is_step) for op in ops.split()})
        return run

    return enter
