"""What must run before what. A dialect in which more than values decide that has its own."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import reduce
from operator import or_

from regraft.ir import traits as t
from regraft.ir.dialect import Dialect
from regraft.ir.draft import Draft, Refusal
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.inference import Facts
from regraft.ir.plan import Finder, Move, Outcome, Plan


class Order:
    """Pure dataflow, in one graph: a node waits for its inputs, and a rewrite must keep only names.

    With `tidies`, a rewrite leaves out the control edges that order nothing.
    """

    overwritten: Collection[Value] = ()  # by an in-place op

    def __init__(self, facts: Facts, tidies: bool) -> None:
        self.facts = facts
        self.graph = facts.graph
        self.program = facts.calls.program
        self.dialect = Dialect.of(self.program)
        self.tidies = tidies
        self.survey()

    def draft(self, root: Node | None) -> Draft:
        return Draft(self.graph, self.facts, root)

    # Keeping up with the graph.

    @staticmethod
    def across_calls(callers_first: Sequence[Graph]) -> Mapping[Graph, Hashable]:
        """Work out what each graph's order owes to the others, and give that."""
        return {}

    def survey(self) -> None:
        """Learn everything afresh."""
        self.traits = reduce(or_, {node.traits for node in self.graph}, 0)  # of any node

    def refresh(self) -> None:
        """Learn afresh what edits do not keep exact, so that a pass sees what a new run would."""

    def note_added(self, nodes: Sequence[Node]) -> None:
        """These are in the graph, and have no users yet."""
        for node in nodes:
            self.traits |= node.traits

    def note_committed(self, plan: Plan, done: Outcome) -> None:
        pass

    # What the gate and the built-in rules ask.

    def check_reads(self, plan: Plan, replaced: Collection[Node]) -> None:
        """Raise `Refusal` if mutable storage would be read at another time."""

    def check_flow(self, plan: Plan, replaced: Collection[Node]) -> None:
        """Raise `Refusal` if what runs, or how often, would change."""

    def region(self, value: Value) -> Hashable:
        """Equal for two values that are computed in the same branch and iteration."""
        return None

    def is_in_loop(self, node: Node) -> bool:
        return False

    def builtin(self, name: str) -> Finder | None:
        """A built-in rule that is about order, set up for one pass; None if it has no work."""
        return None

    # Completing a plan.

    def wire(self, plan: Plan, replaced: Collection[Node]) -> None:
        """Settle where the dependents of each root go."""
        for move in plan.moves:
            if self.settle_name(plan, move):
                self.forward(plan, move, "protected")

    def keep_in_place(self, plan: Plan, new: Node, old: Node) -> None:
        """Hold a node without inputs in the branch and the loop that `old` is in."""

    def enter_call(self, plan: Plan, call: Node, awaited: Sequence[Value]) -> list[Node]:
        """What the nodes of an inlined callee must wait for."""
        return []

    def leave_call(self, plan: Plan, results: list[Value], waits: list[Node]) -> None:
        """Put the results of the copied callee in place of those of the call, the draft's root."""
        call = plan.draft.root
        assert call is not None
        plan.moves = [Move(call, dict(zip(call.outputs, results, strict=True)))]
        self._keep_returned(plan, plan.moves[0])

    def settle_name(self, plan: Plan, move: Move) -> bool:
        """Give the root's name to the new node that fits. True if that takes a forwarding node."""
        root = move.root
        self._keep_returned(plan, move)
        if move.new_root is None and not move.stays:
            move.new_root = _natural_root(plan, move)
        if move.new_root:
            move.successors = [move.new_root]
            if not move.new_root.alive:
                return False
        if move.stays and any(old.fetched for old in move.values):
            raise Refusal("protected", f"`{root.name}` is fetched, and must also stay", root)
        return not move.stays and bool(root.pins & t.KEPT)

    def forward(self, plan: Plan, move: Move, code: str) -> Node:
        """Leave a node that only forwards the results, under the root's name."""
        root, draft = move.root, plan.draft
        by_port = {old.port: new for old, new in move.values.items()}
        why = "is fetched" if code == "protected" else "holds control edges that nothing else can"
        if move.stays or sorted(by_port) != list(range(len(by_port))):
            raise Refusal(code, f"`{root.name}` {why}", root)
        results = [by_port[port] for port in range(len(by_port))]
        draft.root, dialect = root, self.dialect
        new_root = dialect.make_forward(draft, results) if results else dialect.make_barrier(draft)
        is_back = root.op == new_root.op and (plan.is_merge or not _gains(plan, root, results))
        if is_back or (plan.is_merge and root.traits & (t.CONSTANT | t.FORWARDS | t.GATHERS)):
            raise Refusal(code, f"`{root.name}` {why}", root)
        move.values = {old: new_root.outputs[old.port] for old in move.values}
        move.new_root, move.successors, move.waits = new_root, [new_root], ()
        return new_root

    def _keep_returned(self, plan: Plan, move: Move) -> None:
        """Where a result of the graph cannot go by the old value's name, a node forwards it."""
        graph, root = self.graph, move.root
        for old, new in move.values.items():
            if graph.results not in old.uses:
                continue
            pairs = (pair for each in plan.moves for pair in each.values.items())
            others = (v for other, v in pairs if other is not old and graph.results in other.uses)
            if self.dialect.may_return(graph, new, others):
                continue
            is_same = root.traits & t.FORWARDS and (root.inputs == [new] or plan.is_merge)
            if is_same or root.traits & new.node.traits & t.CONSTANT:
                raise Refusal(
                    "protected", f"`{old.name}` is returned, and must keep its name", root
                )
            (move.values[old],) = self.dialect.make_forward(plan.draft, [new]).outputs
            move.new_root = None


def _natural_root(plan: Plan, move: Move) -> Node | None:
    """The new node that gives each of the root's outputs at the same port."""
    new_root = next(iter(move.values.values())).node
    if new_root.alive or any(other.new_root is new_root for other in plan.moves):
        return None
    fits = all(new.node is new_root and new.port == old.port for old, new in move.values.items())
    return new_root if fits else None


def _gains(plan: Plan, root: Node, results: list[Value]) -> bool:
    """Whether a forwarding root is better off for being made again: else that would never end."""
    is_reuse = all(value.node.alive and not value.node.traits & t.CONSTANT for value in results)
    return root.inputs != results and (bool(plan.inner) or is_reuse)
