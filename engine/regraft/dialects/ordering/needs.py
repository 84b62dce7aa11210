"""What an edge really stands for.

Waiting for a node carries order, deadness and a loop frame. A pure node adds none of them itself,
so waiting for it comes down to waiting for its *needs*: the nearest effects, control flow, fed
values and reads of volatile buffers behind it. Most nodes have none.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache

from regraft.dialects.ordering.hazards import Hazards
from regraft.ir import traits as t
from regraft.ir.graph import Node, Value

# A value is a need where a control edge from its node would mean something else.
Need = Node | Value
NO_NEEDS: frozenset[Need] = frozenset()

_MOST = 8  # needs of one node; a node with more stands for them itself
_SEARCH = 64  # needs that are looked at to show that one is implied
_RANDOM = t.EFFECT | t.DISPOSABLE | t.UNIQUE  # Its draws are ordered against nothing.
_GATING = t.BRANCH | t.STEERS | t.LAZY
_OPAQUE = t.JOIN | t.ENTER | t.EXIT | t.NEXT | t.STEERS | t.UNKNOWN | t.CALLS


def is_gated(value: Value) -> bool:
    """Whether having `value` differs from its node having run, as for one side of a branch."""
    node = value.node
    return bool(node.traits & _GATING or (node.pins & t.FED and node.sources()))


def node_in(need: Need) -> Node:
    return need.node if isinstance(need, Value) else need


def in_order(needs: Iterable[Need]) -> list[Need]:
    return sorted(needs, key=_place)


def _place(need: Need) -> tuple[int, int, int]:
    node = node_in(need)
    return node.position, node.serial, need.port if isinstance(need, Value) else -1


def _united(parts: set[frozenset[Need]]) -> frozenset[Need]:
    return parts.pop() if len(parts) == 1 else NO_NEEDS.union(*parts)


class Needs:
    """With `flow_only`, effects count for nothing, and only deadness and frames are left."""

    def __init__(self, hazards: Hazards, *, flow_only: bool = False) -> None:
        self._volatile = {} if flow_only else hazards.volatile
        self._marks = t.FLOW if flow_only else t.FLOW | t.EFFECT | t.UNKNOWN
        self._flow_only = flow_only
        self._known: dict[Node, frozenset[Need]] = {}
        self._gone: set[Need] = set()  # What is known in terms of these must be found again.
        self._direct, self._earlier = cache(self._just_before), cache(self._look_before)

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
        node = wait.node if isinstance(wait, Value) else wait
        if node is not wait and (node.traits & _GATING or (node.pins & t.FED and node.sources())):
            return frozenset((wait,))
        known = self._known.get(node)
        return known if known is not None and self._gone.isdisjoint(known) else self._find(node)

    def of_all(self, waits: Iterable[Need]) -> frozenset[Need]:
        return _united(set(map(self.of, waits)))

    def behind(self, node: Node) -> frozenset[Need]:
        """The needs of all that a node waits for."""
        return self.of_all([*node.inputs, *node.controls] if node.controls else node.inputs)

    def implied(self, met: Collection[Need], among: set[Need] | None = None) -> set[Need]:
        """The needs that come before those in `met`, as far as a short look shows."""
        earlier = map(self._earlier, met)
        return set().union(*(earlier if among is None else map(among.intersection, earlier)))

    def retire(self, removed: Iterable[Node]) -> None:
        """A rewrite keeps the needs of what is after it, unless it replaces one of them."""
        for node in removed:
            if node in self._known.pop(node, ()):
                self._gone.add(node)
                self._forget_earlier()
            if node.traits & _GATING or node.pins & t.FED:
                self._gone.update(node.outputs)
                self._forget_earlier()

    def forget(self, nodes: Iterable[Node]) -> None:
        """Drop what is known of `nodes` and of all after them."""
        self._forget_earlier()
        stack = list(nodes)
        while stack:
            node = stack.pop()
            if self._known.pop(node, None) is not None:
                stack += node.dependents()

    def _find(self, target: Node) -> frozenset[Need]:
        known, gone = self._known, self._gone
        stack = [target]
        while stack:
            node = stack[-1]
            if self.matters(node):
                known[stack.pop()] = frozenset((node,))
                continue
            parts, waiting = set(), []
            waits: list[Need] = [*node.inputs, *node.controls]
            for wait in waits:
                source = wait.node if isinstance(wait, Value) else wait
                if isinstance(wait, Value) and is_gated(wait):
                    parts.add(frozenset[Need]((wait,)))
                elif source in known and gone.isdisjoint(known[source]):
                    parts.add(known[source])
                else:
                    waiting.append(source)
            if waiting:
                stack += waiting
            else:
                needs = _united(parts)
                known[stack.pop()] = needs if len(needs) <= _MOST else frozenset((node,))
        return known[target]

    def _look_before(self, start: Need) -> set[Need]:
        found: set[Need] = set()
        level = {start}
        while level and len(found) < _SEARCH:
            level = set().union(*map(self._direct, level)) - found
            found |= level
        return found

    def _just_before(self, need: Need) -> frozenset[Need]:
        if isinstance(need, Value):
            return NO_NEEDS if need.node.pins & t.FED else frozenset((need.node,))
        is_opaque = need.traits & _OPAQUE or len(need.inputs) + len(need.controls) > _SEARCH
        return NO_NEEDS if is_opaque else self.behind(need)

    def _forget_earlier(self) -> None:
        self._direct.cache_clear()
        self._earlier.cache_clear()
