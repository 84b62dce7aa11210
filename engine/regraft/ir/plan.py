"""A rewrite that has been worked out, and not yet made."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from regraft.ir.attrs import Attrs
from regraft.ir.draft import Draft
from regraft.ir.graph import Node, Value

_root_of = attrgetter("root")


class Move:
    """Where the dependents of one root go."""

    __slots__ = ("new_root", "root", "stays", "successors", "values", "waits")

    def __init__(
        self, root: Node, values: dict[Value, Value], new_root: Node | None = None
    ) -> None:
        self.root = root
        self.values = values  # for each of its outputs that is replaced, what replaces it
        self.new_root = new_root  # what stands for the node as a whole; a new one takes its name
        self.stays = False  # whether it still serves the users of its other outputs
        self.waits: Sequence[Node] = ()  # the control inputs that its users inherit
        self.successors: Sequence[Node] = ()  # what its followers wait for instead


class Edit(NamedTuple):
    """A change to a node that stays. None leaves a part as it is."""

    node: Node
    attrs: Attrs | None = None
    device: str | None = None
    controls: Sequence[Node] | None = None


class Plan:
    """The rule says what stands for what; `gate.admit` checks that and adds the control edges.

    The roots and `inner` are the nodes that the result stands in for. Of their other inputs, each
    is an input of the result, `consumed` by it while the rule ran, or `dropped`.
    """

    # Most plans have few of these parts.
    inner: Sequence[Node] = ()
    consumed: Sequence[tuple[Node, Value]] = ()  # each with the node that took it
    dropped: Sequence[tuple[Node, Value]] = ()
    inspected: Sequence[Value] = ()  # every value whose op the pattern relies on
    borrowed: Sequence[Value] = ()  # that the result uses, and that lie beside the match
    may_share: Collection[Node] = ()
    edits: Sequence[Edit] = ()
    doomed: Sequence[Node] = ()  # removed though they use each other, or have effects
    bindings: Mapping[str, Any] = {}
    growth = 0  # bytes
    tags: frozenset[str] = frozenset()  # that this match needs
    is_computed = False  # whether its results were computed from the root, not asserted by a rule
    is_bypass = False  # whether the root only ordered others, and its move says how that is kept
    is_unwrapping = False  # whether it only takes a call or a branch from around the same nodes
    is_acyclic = False  # whether its maker has seen to it that the result cannot follow the root
    is_merge = False  # whether the new root is an equal node, with the same inputs and controls

    def __init__(self, draft: Draft, moves: Sequence[Move] = ()) -> None:
        self.draft = draft
        self.moves = moves

    @property
    def is_semantic(self) -> bool:
        return "semantic" in self.tags

    @property
    def replaced(self) -> dict[Node, None]:
        """As an ordered set, roots first."""
        return dict.fromkeys([*map(_root_of, self.moves), *self.inner])

    @property
    def values(self) -> list[tuple[Value, Value]]:
        """Each value that is replaced, with what replaces it."""
        pairs: list[tuple[Value, Value]] = []
        for move in self.moves:
            pairs += move.values.items()
        return pairs


Finder = Callable[[Node], Plan | None]  # a built-in rule, set up for one pass over a graph


class Outcome(NamedTuple):
    """What a plan came to, once committed."""

    removed: list[Node]
    added: list[Node]
    edited: list[Node]  # the nodes that stay, with other inputs or attributes
    relieved: list[Node]  # those that lost a user, and stay
    growth: int  # in the bytes of constants, if it added any node
