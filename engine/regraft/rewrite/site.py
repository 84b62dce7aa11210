"""One graph while rules run on it, with all that is known about it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from regraft import limits
from regraft.ir.draft import Draft, Refusal
from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.inference import Calls, Facts
from regraft.ir.model import Program
from regraft.ir.traits import CALLS, ENTER, EXIT, IN_PLACE, NEXT, REFERENCE
from regraft.ir.walk import forward_sources
from regraft.rewrite.census import Census
from regraft.rewrite.hazards import Hazards
from regraft.rewrite.needs import Needs


class Allowance:
    """How many bytes the rewrites of a run may still add to the file."""

    def __init__(self, file_bytes: int = 0) -> None:
        self.left = limits.TOTAL_GROWTH_BYTES + file_bytes // 10

    def require(self, growth: int, code: str, blame: Node) -> None:
        if growth > max(self.left, 0):
            raise Refusal(code, f"the file would grow by {growth} more bytes than it may", blame)


class Setting(NamedTuple):
    """What the graphs of a program have in common while rules run on them."""

    calls: Calls
    census: Census
    allowance: Allowance
    params: Mapping[str, Any] = {}
    tidies: bool = False  # whether a rewrite leaves out the control edges that order nothing

    @classmethod
    def plain(cls, program: Program) -> Setting:
        return cls(Calls(program), Census(program), Allowance())


class Site:
    def __init__(self, setting: Setting, graph: Graph, arguments: Sequence[Fact] = ()) -> None:
        self.calls, self.census, self.allowance, self.params, self.tidies = setting
        self.program = self.calls.program
        self.dialect = self.program.dialect
        self.graph = graph
        self.arguments = arguments
        self.unfoldable: set[Hashable] = set()
        self.survey()

    def survey(self) -> None:
        """Learn everything afresh."""
        self.traits = reduce(or_, {node.traits for node in self.graph}, 0)
        self.hazards = Hazards(self.dialect, self.graph, self.traits, self.calls.opaque)
        self.facts = Facts(self.calls, self.graph, self.arguments, self.hazards.volatile)
        self._forget_order()

    def refresh(self) -> None:
        """Learn afresh what edits do not keep exact, so that a pass sees what a new run would."""
        if self.traits & NEXT or self.hazards.volatile:
            self.survey()
        else:
            self._forget_order()

    def admit(self, added: Iterable[Node], root: Node) -> None:
        """Take note of new nodes. Those of an inlined call may bring a loop or a write along."""
        traits = reduce(or_, (node.traits for node in added), 0)
        self.traits |= traits
        was_call = root.traits & CALLS
        if traits & (NEXT | IN_PLACE | REFERENCE) or (was_call and self.hazards.volatile):
            self.survey()

    def _forget_order(self) -> None:
        self.needs = Needs(self.hazards)
        self.flow = Needs(self.hazards, flow_only=True)
        self.anchors: dict[Value, Node] = {}
        self._frames: dict[Node, int] = {}

    def draft(self, root: Node | None) -> Draft:
        return Draft(self.graph, self.facts, root)

    def type_of(self, value: Value) -> DType | None:
        """What inference says; for the output of an unknown op, what its users say."""
        dtype = self.facts[value].dtype
        for user, positions in () if dtype else value.uses.items():
            op = self.dialect.op(user.op)
            slots = op.input_slots(user.attrs) if op else ()
            dtype = dtype or (slots[positions[0]][1] if positions[0] < len(slots) else None)
        return dtype

    def is_in_loop(self, node: Node) -> bool:
        """Whether the inputs of `node` are in a loop's frame."""
        if not self.traits & ENTER:
            return False
        chain = []
        while node not in self._frames and (sources := forward_sources(node)):
            chain.append((node, sources[0]))
            node = sources[0]
        depth = self._frames.get(node, 0)
        for later, source in reversed(chain):
            depth += bool(source.traits & ENTER) - bool(source.traits & EXIT)
            self._frames[later] = depth
        return depth > 0
