"""One graph while rules run on it, with all that is known about it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from regraft import limits
from regraft.errors import LimitError
from regraft.ir.dialect import Dialect
from regraft.ir.draft import Refusal
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node
from regraft.ir.inference import Calls, Facts
from regraft.ir.model import Program
from regraft.ir.order import Order
from regraft.rewrite.call_graph import CallGraph
from regraft.rewrite.memo import Memo


class Allowance:
    """What is left to a run: of bytes to add to the file, and of steps for its matches."""

    def __init__(self, file_bytes: int = 0) -> None:
        self.left = self._most = limits.TOTAL_GROWTH_BYTES + file_bytes // 10
        self._steps = limits.RUN_STEPS
        self._copies: set[int] = set()  # By hash: a key would keep dead weights in memory.

    def spend(self, steps: int) -> None:
        """Of one attempt. Only a long one counts, so that a model may be of any size."""
        if steps > limits.FREE_STEPS:
            self._steps -= steps
            if self._steps < 0:
                raise LimitError(f"rules have taken more than {limits.RUN_STEPS} steps in this run")

    def require_copy(self, growth: int, made: Hashable, blame: Node) -> None:
        """Layers that share their weights each make the same copy, which will soon be merged."""
        if self.left < 0 or hash(made) not in self._copies:
            self.require(growth, "shared", blame)
        self._copies.add(hash(made))

    def refund(self, freed: int) -> None:
        self.left = min(self._most, self.left + freed)

    def require(self, growth: int, code: str, blame: Node) -> None:
        if growth > max(self.left, 0):
            raise Refusal(code, f"the file would grow by {growth} more bytes than it may", blame)


class ProgramContext(NamedTuple):
    """What the graphs of a program have in common while rules run on them."""

    calls: Calls
    call_graph: CallGraph
    allowance: Allowance
    params: Mapping[str, Any] = {}
    tidies: bool = False  # whether a rewrite leaves out the control edges that order nothing

    @classmethod
    def plain(cls, program: Program) -> ProgramContext:
        return cls(Calls(program), CallGraph(program), Allowance())


def order_of(program: Program) -> type[Order]:
    return Dialect.of(program).order or Order


class Context:
    def __init__(
        self,
        setting: ProgramContext,
        graph: Graph,
        arguments: Sequence[Fact] = (),
        earlier: Context | None = None,
    ) -> None:
        """`earlier` is the same graph in the phase before, with no edit since."""
        self.calls, self.call_graph, self.allowance, self.params, tidies = setting
        self.program = self.calls.program
        self.dialect = Dialect.of(self.program)
        self.graph = graph
        self.arguments = arguments
        self.unfoldable: set[Hashable] = set()
        self.facts: Facts = earlier.facts if earlier else Facts(self.calls, graph, arguments)
        self.facts.calls = self.calls
        self.order = order_of(self.program)(self.facts, tidies)
        self.memo: Memo = earlier.memo if earlier else Memo(self.facts)
        self.draft, self.type_of = self.order.draft, self.facts.type_of
