"""Nodes, the values between them, and the graph that keeps both ends of every edge in step."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import count, repeat
from operator import attrgetter
from typing import Any

from regraft.ir.attrs import NO_ATTRS, Attrs
from regraft.ir.traits import ABSENT, KEPT, PSEUDO, RESULTS

_serials = count()
_node_of = attrgetter("node")
_ABSENT = "<absent>"
_NOBODY: dict[Node, None] = {}  # Shared and never written: most nodes have no control edge.


class Value:
    """One output of a node. `uses` gives, for each user, the positions at which it is an input."""

    __slots__ = ("fetched", "inherited", "label", "node", "port", "uses")

    def __init__(self, node: Node, port: int) -> None:
        self.node = node
        self.port = port
        self.uses: dict[Node, list[int]] = {}
        self.fetched = False
        self.label = ""  # its own name, in a format that names values
        self.inherited: Any = None  # the Fact of the value that it replaced, if that said more

    @property
    def name(self) -> str:
        return self.label or (f"{self.node.name}:{self.port}" if self.port else self.node.name)

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Node:
    """An op applied to values. Once it is in a graph, change it only through the graph."""

    __slots__ = (
        "alive",
        "attrs",
        "controls",
        "device",
        "edited",
        "followers",
        "generation",
        "inputs",
        "name",
        "op",
        "origin",
        "outputs",
        "pins",
        "position",
        "serial",
        "traits",
    )

    def __init__(
        self,
        name: str,
        op: str,
        inputs: Iterable[Value] = (),
        attrs: Attrs = NO_ATTRS,
        *,
        outputs: int = 1,
        traits: int = 0,
        device: str = "",
        origin: Any = None,
    ) -> None:
        self.name = name
        self.op = op
        self.inputs = list(inputs)
        self.controls = _NOBODY  # what must have run before this, as an ordered set
        self.followers = _NOBODY  # the nodes that have this among their controls
        self.outputs = [*map(Value, repeat(self), range(outputs))]
        self.attrs = attrs
        self.device = device
        self.traits = traits
        self.pins = 0
        self.origin = origin  # the reader's own record; a new node has what its dialect gave it
        self.edited = False  # whether edges, attributes or device have changed since it was added
        self.alive = False  # whether it is in a graph
        self.serial = next(_serials)
        self.position = self.serial  # its place in the file; a new node takes its root's
        self.generation = 0  # how many rewrites in a row it took to make this

    def output(self, port: int) -> Value:
        """Output `port`, made on demand: only its users tell how many an unknown op has."""
        while len(self.outputs) <= port:
            self.outputs.append(Value(self, len(self.outputs)))
        return self.outputs[port]

    def sources(self) -> list[Node]:
        """The nodes that this waits for, by data and by control. May repeat."""
        return [*map(_node_of, self.inputs), *self.controls]

    def dependents(self) -> list[Node]:
        """The nodes that wait for this, by data and by control. May repeat."""
        if len(self.outputs) == 1:
            return [*self.outputs[0].uses, *self.followers]
        return [*(user for value in self.outputs for user in value.uses), *self.followers]

    @property
    def is_used(self) -> bool:
        for value in self.outputs:
            if value.uses:
                return True
        return bool(self.followers or self.pins & KEPT)

    def has_dependents_besides(self, nodes: Container[Node]) -> bool:
        if self.pins & KEPT or self.followers:
            return True
        return any(user not in nodes for value in self.outputs for user in value.uses)

    def keep(self, port: int | None = None, pins: int = KEPT) -> None:
        """Pin this under its name, with one output or with all of them."""
        self.pins |= pins
        for value in self.outputs if port is None else [self.output(port)]:
            value.fetched = True

    def __repr__(self) -> str:
        return f"<{self.op} {self.name}>"


class Graph:
    """The main graph of a program, or the body of one function or computation."""

    def __init__(self, name: str = "", origin: Any = None) -> None:
        self.name = name
        self.origin = origin
        self.nodes: dict[str, Node] = {}
        # A body's INPUT nodes in the order of its arguments. They are never erased.
        self.parameters: list[Node] = []
        # How many of the last parameters a nested body reads from the graph around it. The node
        # that runs it has those values as its last inputs, so they are uses like any other.
        self.captures = 0
        # A body's RESULTS node: its inputs are returned, and its controls must run.
        # Without one, only what a kept node needs is ever run.
        self.results: Node | None = None
        self.exported = False  # whether something outside the program calls it by name
        self.sealed = False  # whether rules must leave it alone, as when its types are unbound
        self.edited = False
        self._suffixes: dict[str, int] = {}

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    @property
    def size(self) -> int:
        """How many nodes it has in a file."""
        return len([node for node in self if not node.traits & PSEUDO])

    def absent(self, add: Callable[[Node], Node] | None = None) -> Value:
        """What stands for an optional input that is left out. `add` takes its node, if new."""
        node = self.nodes.get(_ABSENT)
        return (node or (add or self.add)(Node(_ABSENT, _ABSENT, traits=ABSENT | PSEUDO))).output(0)

    def add(self, node: Node) -> Node:
        """Add a node whose name is free. Its sources may be added later."""
        self.nodes[node.name] = node
        node.alive = self.edited = True
        if node.traits & RESULTS:
            self.results = node
        _link_inputs(node)
        for source in node.controls:
            _follow(node, source)
        return node

    def remove(self, node: Node) -> None:
        """Take a node out. The caller sees to it that nothing is left using it."""
        del self.nodes[node.name]
        node.alive = False
        self.edited = True
        _unlink_inputs(node)
        for source in node.controls:
            source.followers.pop(node, None)

    def set_inputs(self, node: Node, inputs: Iterable[Value]) -> None:
        _unlink_inputs(node)
        node.inputs = list(inputs)
        _link_inputs(node)
        node.edited = self.edited = True

    def set_controls(self, node: Node, controls: Iterable[Node]) -> None:
        for source in node.controls:
            source.followers.pop(node, None)
        node.controls = _NOBODY
        self.swap_controls(node, None, controls)

    def swap_controls(self, node: Node, old: Node | None, new: Iterable[Node]) -> None:
        """Make `node` wait for `new` instead of `old`, however many others it waits for."""
        if node.controls is _NOBODY:
            node.controls = {}
        if old is not None:
            del node.controls[old], old.followers[node]
        for source in new:
            node.controls[source] = None
            _follow(node, source)
        node.edited = self.edited = True

    def set_attrs(self, node: Node, attrs: Attrs, device: str | None = None) -> None:
        node.attrs = attrs
        node.device = node.device if device is None else device
        node.edited = self.edited = True

    def redirect(self, old: Value, new: Value) -> None:
        """Make every user of `old` use `new`. The cost does not depend on how wide a user is."""
        for user, positions in old.uses.items():
            for position in positions:
                user.inputs[position] = new
            new.uses.setdefault(user, []).extend(positions)
            user.edited = self.edited = True
        old.uses = {}

    def free_name(self, wanted: str) -> str:
        """`wanted`, with a number after it if it is taken."""
        name = wanted
        while name in self.nodes:
            self._suffixes[wanted] = number = self._suffixes.get(wanted, 0) + 1
            name = f"{wanted}_{number}"
        return name

    def mark_unedited(self) -> None:
        """For a reader to call once it has wired the graph."""
        self.edited = False
        for node in self:
            node.edited = False

    def copy(self) -> Graph:
        """An independent graph that shares this one's attributes, and so its weights."""
        twin = Graph(self.name, self.origin)
        copies = copy_nodes(list(self), {})
        for node, copy in copies.items():
            copy.pins, copy.position, copy.edited = node.pins, node.position, node.edited
            for value in node.outputs:
                copy.outputs[value.port].fetched = value.fetched
            twin.add(copy)
        twin.parameters = [copies[node] for node in self.parameters]
        twin.exported, twin.sealed, twin.edited = self.exported, self.sealed, self.edited
        twin.captures = self.captures
        return twin


def copy_nodes(nodes: Sequence[Node], outside: dict[Node, Value]) -> dict[Node, Node]:
    """Unpinned copies of `nodes`, wired to each other and in no graph yet.

    `outside` gives the value that stands for each source that is not copied.
    A control edge from such a source is left out.
    """
    copies = {
        node: Node(
            node.name,
            node.op,
            attrs=node.attrs,
            outputs=len(node.outputs),
            traits=node.traits,
            device=node.device,
            origin=node.origin,
        )
        for node in nodes
    }
    for node, copy in copies.items():
        for value in node.outputs:
            copy.outputs[value.port].label = value.label
        copy.inputs = [outside.get(v.node) or copies[v.node].outputs[v.port] for v in node.inputs]
        if node.controls:
            copy.controls = {copies[source]: None for source in node.controls if source in copies}
    return copies


def _link_inputs(node: Node) -> None:
    for position, value in enumerate(node.inputs):
        value.uses.setdefault(node, []).append(position)


def _unlink_inputs(node: Node) -> None:
    for value in node.inputs:
        value.uses.pop(node, None)


def _follow(node: Node, source: Node) -> None:
    if source.followers is _NOBODY:
        source.followers = {}
    source.followers[node] = None
