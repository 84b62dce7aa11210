"""Which rules are worth trying at a node.

Rules are looked up by the ops of the node and its inputs, and then filtered by its outline: the
ops, types and constants just below it. Nodes with one outline share the answer, so a rule that
cannot match costs nothing.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Data
from regraft.ir.traits import COMMUTES
from regraft.lang import forms, values
from regraft.lang.evaluate import FAILURES
from regraft.lang.forms import Case, Pattern
from regraft.lang.rule import Rule
from regraft.rewrite.builtin import AT_NODE

_ENDS = 3  # inputs that an outline lists at each end of a wide node
_DEEPEST = 3
_NOTABLE = (0, -0.0, 1, -1, 2, 0.5)
_LEFT_OUT = ("<absent>", None, False, None, None)
_ROOT = ("", None, True, None)
_op_of = attrgetter("node.op")


class Outline(NamedTuple):
    op: str
    dtype: DType | None
    is_const: bool
    fill: Data | None
    # Whether its inputs may trade places, whether they are one value twice, and their outlines,
    # with None for the middle of a wide node. None where the outline stops.
    below: tuple[int, bool, tuple[Any, ...]] | None


Candidates = Sequence[tuple[Rule, Sequence[Case]]]  # A built-in rule has no cases.


class DecisionTree:
    """The candidates for one outline and, if any looks deeper, the trees for deeper outlines."""

    def __init__(self, candidates: Candidates, depth: int) -> None:
        self.candidates = candidates
        roots = (case.roots[0] for _, cases in candidates for case in cases)
        looks_deeper = depth < _DEEPEST and any(_reaches(root, depth + 1) for root in roots)
        self.finer: dict[Any, DecisionTree] | None = {} if looks_deeper else None


class Index:
    def __init__(self, rules: Iterable[Rule], spared: Mapping[Rule, Container[str]]) -> None:
        self._spared = spared
        self._rules = [rule for rule in rules if not rule.builtin or rule.builtin in AT_NODE]
        self._by_op: dict[str, list[Rule]] = {}
        self._trees: dict[tuple[str, int, frozenset[str]], DecisionTree] = {}

    def candidates(self, node: Node, facts: Mapping[Value, Fact]) -> Candidates:
        """In the order that they were loaded."""
        input_ops = frozenset(map(_op_of, node.inputs))
        key = (node.op, node.traits, input_ops)
        tree = self._trees.get(key)
        if tree is None:
            tree = self._trees[key] = DecisionTree(self._compiled_for(*key), 0)
        depth = 0
        while tree.finer is not None:
            depth += 1
            below = _below(node, facts, depth)
            finer = tree.finer.get(below)
            if finer is None:
                finer = tree.finer[below] = DecisionTree(_filtered(tree.candidates, below), depth)
            tree = finer
        return tree.candidates

    def _compiled_for(self, op: str, traits: int, input_ops: frozenset[str]) -> Candidates:
        if op not in self._by_op:
            rooted = (r for r in self._rules if r.builtin or op in (r.root_ops or (op,)))
            self._by_op[op] = [rule for rule in rooted if op not in self._spared.get(rule, ())]
        found = ((r, [] if r.builtin else r.cases_at(op, input_ops)) for r in self._by_op[op])
        return [(r, c) for r, c in found if c or (r.builtin and AT_NODE[r.builtin].suits(traits))]


def _below(node: Node, facts: Mapping[Value, Fact], depth: int) -> Any:
    """`Outline.below`, in plain tuples, which are quicker to make."""
    inputs = node.inputs
    is_wide = len(inputs) > 2 * _ENDS
    outlines: list[Any] = []
    for value in inputs[:_ENDS] + inputs[-_ENDS:] if is_wide else inputs:
        dtype, _, const, fill, _, _, _ = facts[value]
        below = _below(value.node, facts, depth - 1) if depth > 1 else None
        outlines.append(
            (
                value.node.op,
                dtype,
                const is not None,
                fill and _class_of(fill.dtype, fill.data),
                below,
            )
        )
    if is_wide:
        outlines.insert(_ENDS, None)
    return node.traits & COMMUTES, len(inputs) == 2 and inputs[0] is inputs[1], tuple(outlines)


def _reaches(pattern: Pattern, depth: int) -> bool:
    """Whether the pattern asks anything of the values that many edges below its own."""
    if isinstance(pattern, forms.Bind | forms.Missing):
        return pattern.inner is not None and _reaches(pattern.inner, depth)
    if isinstance(pattern, forms.Variadic):
        return pattern.each is not None and _reaches(pattern.each, depth)
    if isinstance(pattern, forms.Named):
        return _reaches(pattern.body, depth)
    if isinstance(pattern, forms.Either):
        return any(_reaches(option, depth) for option in pattern.options)
    if isinstance(pattern, forms.Apply) and depth:
        items = pattern.inputs.items
        return (depth == 1 and _repeats(items)) or any(_reaches(p, depth - 1) for p in items)
    return not depth and not isinstance(pattern, forms.Anything)


def _repeats(items: Sequence[Pattern]) -> bool:
    names = [item.name for item in items if isinstance(item, forms.Bind)]
    return len(items) == len(names) == 2 and names[0] == names[1]


def _filtered(found: Candidates, below: Any) -> Candidates:
    root = Outline(*_ROOT, below)
    kept = [(rule, [c for c in cases if _fits(c.roots[0], root)]) for rule, cases in found]
    return [(rule, cases) for rule, cases in kept if cases or rule.builtin]


def _fits(pattern: Pattern, outline: Outline) -> bool:
    """False only if no value with this outline can match. A root has only its inputs."""
    if isinstance(pattern, forms.Bind | forms.Missing):
        return pattern.inner is None or _fits(pattern.inner, outline)
    if isinstance(pattern, forms.Named):
        return _fits(pattern.body, outline)
    if isinstance(pattern, forms.Either):
        return any(_fits(option, outline) for option in pattern.options)
    if isinstance(pattern, forms.Apply):
        is_op = not (outline.op and pattern.op) or pattern.op.name == outline.op
        return is_op and _inputs_fit(pattern, outline)
    if not outline.op:
        return True
    if isinstance(pattern, forms.Typed):
        kind = outline.dtype and outline.dtype.kind
        is_type = pattern.dtype in (None, outline.dtype) and kind in (pattern.kinds or (kind,))
        return is_type and (outline.is_const or not pattern.const)
    if isinstance(pattern, forms.Splat):
        return outline.fill is not None and _may_fill(pattern.element, outline)
    if isinstance(pattern, forms.Literal):
        return outline.is_const and _may_fill(pattern.expr, outline)
    return True


def _inputs_fit(node: forms.Apply, outline: Outline) -> bool:
    if outline.below is None:
        return True
    pattern, (commutes, repeats, listed) = node.inputs, outline.below
    if node.op and node.op.has_optional_inputs:
        if None in listed:
            return True
        listed += (_LEFT_OUT,) * (len(pattern.items) - pattern.runs - len(listed))
    if _repeats(pattern.items) and not repeats:
        return False
    inputs = [fields and Outline(*fields) for fields in listed]
    return _in_order(pattern, inputs) or bool(commutes and _in_order(pattern, inputs[::-1]))


def _in_order(pattern: forms.Items, inputs: Sequence[Outline | None]) -> bool:
    items, is_wide = pattern.items, None in inputs
    runs = [at for at, item in enumerate(items) if isinstance(item, forms.Variadic)]
    fixed = [item for item in items if not isinstance(item, forms.Variadic)]
    if is_wide and (len(runs) > 1 or len(fixed) > _ENDS):
        return True
    if len(runs) > 1:
        return all(any(one and _fits(item, one) for one in inputs) for item in fixed)
    spare = len(inputs) - len(fixed)
    if spare < 0 or (spare and not runs):
        return False
    for at in runs:
        fixed[at:at] = [getattr(items[at], "each", None) or forms.Anything()] * spare
    return all(not one or _fits(item, one) for item, one in zip(fixed, inputs, strict=True))


def _may_fill(element: forms.Expr | Pattern, outline: Outline) -> bool:
    if isinstance(element, Pattern) or element.kind != "literal" or type(element.value) is tuple:
        return True
    if outline.fill is None or outline.dtype is None:
        return False
    try:
        literal = values.converted(element.value, outline.dtype)
    except FAILURES:
        return False
    return literal is not None and _class_of(outline.dtype, literal.data) == outline.fill


def _class_of(dtype: DType, fill: Data) -> Data:
    """Rules ask for few values. Were the others told apart, each would need its own filtering."""
    return fill if fill in _notable(dtype) else b"other"


@cache
def _notable(dtype: DType) -> frozenset[Data]:
    return frozenset(x.data for n in _NOTABLE if (x := values.converted(n, dtype)) is not None)
