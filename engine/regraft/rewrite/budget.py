"""Noticing that rules will never reach a fixed point."""

from __future__ import annotations

from collections import Counter, deque
from operator import attrgetter

from regraft import limits
from regraft.errors import NoFixedPointError
from regraft.ir.graph import Node
from regraft.ir.plan import Outcome, Plan
from regraft.lang.rule import Rule

_REMEMBERED = 120  # rewrites, among which the culprits are looked for
_stays, _inputs = attrgetter("stays"), attrgetter("inputs")


class Budget:
    """A rewrite that uses up a node of the original is progress, however long the chain.

    One that only reworks what rules have made starts a new generation, and those are counted.
    """

    def __init__(self, size: int) -> None:
        self._work = limits.WORK + limits.WORK_FACTOR * size
        self._bytes = limits.WORK_BYTES
        self._recent: deque[tuple[Rule, Outcome]] = deque(maxlen=_REMEMBERED)

    def spend(self, rule: Rule, root: Node, plan: Plan, done: Outcome) -> None:
        self._recent.append((rule, done))
        if rule.builtin or not (done.added or plan.edits or any(map(_stays, plan.moves))):
            for node in done.added:
                node.generation = root.generation
            return
        changed = [edit.node for edit in plan.edits]
        gone = [node for node in plan.replaced if not node.alive]
        generation = 1 + min((node.generation for node in gone or changed), default=root.generation)
        for node in (*done.added, *changed):
            is_narrower = node.op == root.op and 0 < len(node.inputs) < len(root.inputs)
            node.generation = generation - is_narrower
        # Taking a wide node apart one input at a time makes many edges, and still ends.
        self._work -= 1 + len(done.added) + max(0, _growth(done))
        self._bytes -= done.growth if generation > 3 else 0
        if generation > limits.GENERATIONS or self._work < 0 or self._bytes < 0:
            raise self.failure(f" at `{root.name[:200]}`")

    def failure(self, place: str = "") -> NoFixedPointError:
        counts = Counter(rule for rule, _ in self._recent)
        repeated = [rule for rule, count in counts.items() if count * 4 >= max(counts.values())]
        names = sorted(rule.name for rule in repeated)
        listed = " and ".join(f"`{name}`" for name in names)
        if sum(_growth(done) for _, done in self._recent) > len(self._recent) // 4:
            doing = f"{'keep' if len(names) > 1 else 'keeps'} growing the graph"
        else:
            doing = "undo each other" if len(names) > 1 else "keeps rewriting its own result"
        return NoFixedPointError(f"no fixed point: {listed} {doing}{place}", tuple(names))


def _growth(done: Outcome) -> int:
    """In nodes and edges."""
    edges = sum(map(len, map(_inputs, done.added))) - sum(map(len, map(_inputs, done.removed)))
    return len(done.added) - len(done.removed) + edges
