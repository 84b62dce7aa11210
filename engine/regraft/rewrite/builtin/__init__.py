"""The rules that are no patterns. Packs name them like any other: `rule dedup: builtin dedup`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from regraft.ir import traits as t
from regraft.ir.model import Program
from regraft.ir.plan import Finder, Plan
from regraft.rewrite import gate
from regraft.rewrite.builtin import (
    captures,
    dedup,
    fold,
    inline,
    lowering,
    sizes,
    unify,
    unreachable,
)
from regraft.rewrite.context import Context


class AtNode(NamedTuple):
    """`set_up` is called for each pass over a graph, and gives None if that holds nothing for it.

    What it gives is called with a node. That gives a plan that has passed the gate, or None, or
    raises `Refusal`.
    """

    set_up: Callable[[Context], Finder | None]
    only: int = 0  # the traits that a node must have
    never: int = 0  # and those that it must not

    def suits(self, traits: int) -> bool:
        return traits & (self.only | self.never) == self.only


def _of_order(name: str, context: Context) -> Finder | None:
    find = context.order.builtin(name)
    return find and (lambda node: (plan := find(node)) and gate.admit(context, plan))


AT_NODE = {
    "dedup": AtNode(dedup.merger, never=dedup.ONE_OF_A_KIND),
    "fold": AtNode(fold.folder, never=fold.NOT_COMPUTED),
    "control_edges": AtNode(partial(_of_order, "control_edges")),
    "dead_branches": AtNode(partial(_of_order, "dead_branches"), only=t.BRANCH),
    "branch_constants": AtNode(partial(_of_order, "branch_constants"), only=t.BRANCH),
    "equal_sizes": AtNode(sizes.merger, never=sizes.NOT_A_SIZE | t.FORWARDS),
    "inline": AtNode(inline.inliner, only=t.CALLS),
    "unused_captures": AtNode(captures.releaser, never=t.UNKNOWN),
    "convert": AtNode(lowering.converter),
    "expand": AtNode(lowering.expander),
}

# Each runs before a pass over a graph.
AT_GRAPH: dict[str, Callable[[Context], Plan | None]] = {"unreachable": unreachable.nodes}

# Each runs after a pass over the graphs of a program, and gives the functions that are to go.
AT_PROGRAM: dict[str, Callable[[Program], Iterator[unify.Retirement]]] = {
    "unused_functions": unreachable.functions,
    "unify": unify.twins,
}
