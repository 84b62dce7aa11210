"""The order of a graph that has control edges, as TensorFlow's and XLA's do."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial

from regraft.dialects.ordering import branch_constants, branches, control, guards, laziness, wiring
from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.needs import in_order
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.plan import Finder, Move, Plan


class ControlOrder(Dependences):
    """Control edges pass from the matched nodes to the result."""

    def check_reads(self, plan: Plan, replaced: Collection[Node]) -> None:
        guards.check_reads(self, plan, replaced)

    def check_flow(self, plan: Plan, replaced: Collection[Node]) -> None:
        guards.check_flow(self, plan, replaced)

    def wire(self, plan: Plan, replaced: Collection[Node]) -> None:
        wiring.wire(self, plan, replaced)

    def builtin(self, name: str) -> Finder | None:
        if name == "control_edges":
            return partial(control.reduce, self)
        if name == "dead_branches":
            return partial(branches.decide, self)
        is_trainable = self.dialect.is_trainable(self.program)
        return None if is_trainable else partial(branch_constants.move, self, {})


class FlowOrder(ControlOrder):
    """Any edge may also carry deadness and a loop's frame, and a call may hide an effect."""

    keeps_dropped_operands = True

    @staticmethod
    def across_calls(callers_first: Sequence[Graph]) -> Mapping[Graph, Hashable]:
        return laziness.mark(callers_first)

    def region(self, value: Value) -> Hashable:
        return self.flow.of(value)

    def keep_in_place(self, plan: Plan, new: Node, old: Node) -> None:
        waits = in_order(self.flow.behind(old))
        new.controls = dict.fromkeys(wiring.edges(self, plan.draft, waits, (), [old]))

    def enter_call(self, plan: Plan, call: Node, awaited: Sequence[Value]) -> list[Node]:
        needs = self.needs.of_all([*awaited, *call.controls])
        start = wiring.edges(self, plan.draft, in_order(needs), (), [call])
        if len(start) > 1:
            barrier = self.dialect.make_barrier(plan.draft)
            barrier.controls, start = dict.fromkeys(start), [barrier]
        return start

    def leave_call(self, plan: Plan, results: list[Value], waits: list[Node]) -> None:
        """A call gives nothing before it is done, so one node stands for it."""
        draft, dialect, call = plan.draft, self.dialect, plan.draft.root
        assert call is not None
        new_root = dialect.make_forward(draft, results) if results else dialect.make_barrier(draft)
        new_root.controls = dict.fromkeys(waits)
        move = Move(call, dict(zip(call.outputs, new_root.outputs, strict=True)), new_root)
        move.successors, plan.moves = [new_root], [move]
