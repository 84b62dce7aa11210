"""What each node of a graph depends on besides its inputs, kept up as the graph changes."""

from __future__ import annotations

from collections.abc import Sequence

from regraft.dialects.ordering.hazards import Hazards
from regraft.dialects.ordering.needs import Needs
from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.order import Order
from regraft.ir.plan import Outcome, Plan
from regraft.ir.walk import forward_sources


class Dependences(Order):
    # Whether a dropped operand must become a control input, to keep order, frame and deadness.
    keeps_dropped_operands = False

    def survey(self) -> None:
        super().survey()
        self.hazards = Hazards(self.dialect, self.graph, self.traits, self.facts.calls.opaque)
        self.overwritten = self.hazards.written
        self.facts.set_mutable(self.hazards.volatile)
        if self.traits & t.NEXT:
            self.facts.forget_loops()
        self._forget_needs()

    def refresh(self) -> None:
        if self.traits & t.NEXT or self.hazards.volatile:
            self.survey()
        else:
            self._forget_needs()

    def _forget_needs(self) -> None:
        self.needs = Needs(self.hazards)
        self.flow = Needs(self.hazards, flow_only=True)
        self.anchors: dict[Value, Node] = {}
        self._frames: dict[Node, int] = {}

    def note_added(self, nodes: Sequence[Node]) -> None:
        super().note_added(nodes)
        volatile = self.hazards.volatile
        for node in nodes if volatile else ():
            if hazard := self.hazards.of_new(node, volatile):
                volatile.update(dict.fromkeys(node.outputs, hazard))

    def note_committed(self, plan: Plan, done: Outcome) -> None:
        if plan.is_semantic:
            self.needs.forget(done.edited)
        if done.removed:
            self.needs.retire(done.removed)
            self.flow.retire(done.removed)
        if not done.added:
            return
        # The nodes of an inlined call may bring a loop or a write along.
        was_call = self.hazards.volatile and any(m.root.traits & t.CALLS for m in plan.moves)
        if was_call or any(n.traits & (t.NEXT | t.IN_PLACE | t.REFERENCE) for n in done.added):
            self.survey()

    def is_in_loop(self, node: Node) -> bool:
        """Whether the inputs of `node` are in a loop's frame."""
        if not self.traits & t.ENTER:
            return False
        chain = []
        while node not in self._frames and (sources := forward_sources(node)):
            chain.append((node, sources[0]))
            node = sources[0]
        depth = self._frames.get(node, 0)
        for later, source in reversed(chain):
            depth += bool(source.traits & t.ENTER) - bool(source.traits & t.EXIT)
            self._frames[later] = depth
        return depth > 0
