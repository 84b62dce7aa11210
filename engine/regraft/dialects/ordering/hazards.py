"""Which values share a buffer that something overwrites."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from regraft.ir.dialect import Dialect
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.traits import ALIASES, EFFECT, IN_PLACE, MAY_ALIAS, REFERENCE
from regraft.ir.walk import reachable

_SHARING = ALIASES | MAY_ALIAS


class Hazard(NamedTuple):
    code: str  # `inplace` or `reference`
    writer: Node
    is_certain: bool  # whether the buffer is shared on every run


class Hazards:
    """`written` holds the values that an in-place op may overwrite, each with that op.

    `volatile` adds all that may share a buffer with one of those, or with a reference that is
    assigned before or after a read: what such a value holds depends on when it is read.
    `writing` names the functions that may overwrite an argument.
    """

    def __init__(
        self, dialect: Dialect, graph: Graph, traits: int, writing: Collection[str]
    ) -> None:
        self.written: dict[Value, Node] = {}
        self.volatile: dict[Value, Hazard] = {}
        if traits & IN_PLACE or writing:
            self._find_written(graph, writing)
            self._spread({v: Hazard("inplace", writer, True) for v, writer in self.written.items()})
        if traits & REFERENCE:
            self._find_assigned(dialect, graph)

    def of_new(self, node: Node, known: Mapping[Value, Hazard]) -> Hazard | None:
        """The hazard of a node's outputs, given `known` besides those of the graph."""
        if not node.traits & _SHARING:
            return None
        for value in node.inputs:
            if hazard := known.get(value) or self.volatile.get(value):
                return hazard if node.traits & ALIASES else hazard._replace(is_certain=False)
        return None

    def _find_written(self, graph: Graph, writing: Collection[str]) -> None:
        stack = [(n.inputs[0], n) for n in graph if n.traits & IN_PLACE and n.inputs]
        if writing:
            calls = (n for n in graph if any(name in writing for name in n.attrs.callees))
            stack += [(value, call) for call in calls for value in call.inputs]
            if graph.results and graph.name:  # Its caller may be the one that writes.
                edges = [*graph.results.inputs, *(v for n in graph.parameters for v in n.outputs)]
                stack += [(value, graph.results) for value in edges]
        while stack:
            value, writer = stack.pop()
            if value not in self.written:
                self.written[value] = writer
                if value.node.traits & _SHARING:
                    stack += [(source, writer) for source in value.node.inputs]

    def _find_assigned(self, dialect: Dialect, graph: Graph) -> None:
        """An assignment that is ordered against no read, as an initializer is, endangers none."""
        references = [value for node in graph if node.traits & REFERENCE for value in node.outputs]
        writes = [
            (value, user)
            for value in references
            for user, positions in value.uses.items()
            if user.traits & EFFECT and _takes_reference(dialect, user, positions)
        ]
        writers = {user for _, user in writes}
        shared = reachable(references, _sharers)
        readers = [u for v in shared for u in v.uses if u not in writers]
        readers = [node for node in readers if not node.traits & ALIASES or node.followers]
        later = reachable((n for reader in readers for n in reader.dependents()), Node.dependents)
        others = (writer for writer in writers if writer not in later)
        after = reachable((n for writer in others for n in writer.dependents()), Node.dependents)
        readers = [reader for reader in readers if reader in after]
        earlier = reachable((n for reader in readers for n in reader.sources()), Node.sources)
        for value, writer in writes:
            if writer in later or writer in earlier:
                storage = reachable([value], _references_behind)
                self._spread(dict.fromkeys(storage, Hazard("reference", writer, True)))

    def _spread(self, seeds: dict[Value, Hazard]) -> None:
        stack = list(seeds.items())
        while stack:
            value, hazard = stack.pop()
            if value not in self.volatile:
                self.volatile[value] = hazard
                for sharer in _sharers(value):
                    certain = hazard.is_certain and not sharer.node.traits & MAY_ALIAS
                    stack.append((sharer, hazard._replace(is_certain=certain)))


def _sharers(value: Value) -> Iterable[Value]:
    users = (user for user in value.uses if user.traits & (_SHARING | REFERENCE))
    return [output for user in users for output in user.outputs if _passes_on(user, value)]


def _passes_on(user: Node, value: Value) -> bool:
    """An assignment gives back the reference that it took, and not what it assigned."""
    return bool(user.traits & _SHARING or value.node.traits & REFERENCE)


def _references_behind(value: Value) -> Iterable[Value]:
    return [source for source in value.node.inputs if source.node.traits & REFERENCE]


def _takes_reference(dialect: Dialect, user: Node, positions: list[int]) -> bool:
    op = dialect.op(user.op)
    if op is None:
        return True
    slots = op.input_slots(user.attrs)
    return any(slots[at][0].is_reference for at in positions if at < len(slots))
