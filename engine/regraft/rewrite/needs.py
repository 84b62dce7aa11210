"""What an edge really stands for.

Waiting for a node carries order, deadness and a loop frame. A pure node adds none of them itself,
so waiting for it comes down to waiting for its *needs*: the nearest effects, control flow, fed
values and reads of volatile buffers behind it. Most nodes have none.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.rewrite.hazards import Hazards

# A value is a need where a control edge from its node would mean something else.
Need = Node | Value
NO_NEEDS: frozenset[Need] = frozenset()

_MOST = 8  # needs of one node; a node with more stands for them itself
_SEARCH = 64  # needs that are looked at to show that one is implied
_RANDOM = t.EFFECT | t.DISPOSABLE | t.UNIQUE  # Its draws are ordered against nothing.
_OPAQUE = t.JOIN | t.ENTER | t.EXIT | t.NEXT | t.STEERS | t.UNKNOWN | t.CALLS


def is_gated(value: Value) -> bool:
    """Whether having `value` differs from its node having run: one side of a branch, or a feed."""
    node = value.node
    return bool(node.traits & (t.BRANCH | t.STEERS) or (node.pins & t.FED and node.sources()))


def node_in(need: Need) -> Node:
    return need.node if isinstance(need, Value) else need


def in_order(needs: Iterable[Need]) -> list[Need]:
    return sorted(needs, key=_place)


def _place(need: Need) -> tuple[int, int, int]:
    node = node_in(need)
    return node.position, node.serial, need.port if isinstance(need, Value) else -1


class Needs:
    """With `flow_only`, effects count for nothing, and only deadness and frames are left."""

    def __init__(self, hazards: Hazards, *, flow_only: bool = False) -> None:
        self._volatile = {} if flow_only else hazards.volatile
        self._marks = t.FLOW if flow_only else t.FLOW | t.EFFECT | t.UNKNOWN
        self._flow_only = flow_only
        self._known: dict[Node, frozenset[Need]] = {}

    def matters(self, node: Node) -> bool:
        """Whether a node is a need in its own right."""
        if node.traits & self._marks:
            return node.traits & (_RANDOM | t.CALLS) != _RANDOM
        if self._flow_only:
            return False
        for value in node.inputs:
            if value.node.traits & t.REFERENCE or value in self._volatile:
                return True
        return False

    def of(self, wait: Need) -> frozenset[Need]:
        """What it comes down to, to have a value or to wait for a node."""
        if isinstance(wait, Value):
            if is_gated(wait):
                return frozenset((wait,))
            wait = wait.node
        known = self._current(wait)
        if known is not None:
            return known
        stack = [wait]
        while stack:
            node = stack[-1]
            if self.matters(node):
                self._known[stack.pop()] = frozenset((node,))
                continue
            sources = [v.node for v in node.inputs if not is_gated(v)] + list(node.controls)
            if waiting := [source for source in sources if self._current(source) is None]:
                stack += waiting
            else:
                needs = self.behind(stack.pop())
                self._known[node] = needs if len(needs) <= _MOST else frozenset((node,))
        return self._known[wait]

    def of_all(self, waits: Iterable[Need]) -> frozenset[Need]:
        parts = {needs for needs in map(self.of, waits) if needs}
        return parts.pop() if len(parts) == 1 else NO_NEEDS.union(*parts)

    def behind(self, node: Node) -> frozenset[Need]:
        """The needs of all that a node waits for."""
        return self.of_all((*node.inputs, *node.controls))

    def implied(self, met: Collection[Need]) -> set[Need]:
        """The needs that come before those in `met`, as far as a short look shows."""
        found: set[Need] = set()
        level = set(met)
        while level and len(found) < _SEARCH + len(met):
            level = {need for later in level for need in self._before(later)} - found
            found |= level
        return found

    def forget(self, nodes: Iterable[Node]) -> None:
        """Drop what is known of `nodes` and of all after them."""
        stack = list(nodes)
        while stack:
            node = stack.pop()
            if self._known.pop(node, None) is not None:
                stack += node.dependents()

    def _before(self, need: Need) -> Iterable[Need]:
        if isinstance(need, Value):
            return () if need.node.pins & t.FED else (need.node,)
        too_wide = len(need.inputs) + len(need.controls) > _SEARCH
        return () if need.traits & _OPAQUE or too_wide else self.behind(need)

    def _current(self, node: Node) -> frozenset[Need] | None:
        """A rewrite keeps the needs of what is after it, unless it replaces one of them."""
        known = self._known.get(node)
        for need in known or ():
            if not node_in(need).alive:
                return None
        return known
