"""Which rules are worth trying at a node.

Rules are looked up by the ops of the node and its inputs, and then filtered by its outline: the
ops, types and constants just below it. Nodes with one outline share the answer, so a rule that
cannot match costs nothing.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Data
from regraft.ir.traits import COMMUTES
from regraft.lang import forms
from regraft.lang.evaluate import FAILURES
from regraft.lang.forms import Case, Pattern
from regraft.lang.rule import Rule
from regraft.rewrite import compare
from regraft.rewrite.builtin import AT_NODE

_ENDS = 3  # inputs that an outline lists at each end of a wide node
_DEEPEST = 3
_NOTABLE = (0, -0.0, 1, -1, 2, 0.5)
_LEFT_OUT = ("<absent>", None, False, None, None)
_ANYTHING = forms.Anything()
_REMEMBERED = 2**14  # answers
_op_of = attrgetter("node.op")


# Of a node's inputs: whether they may trade places, whether they are one value twice, and their
# outlines, with None for the middle of a wide node. None where the outline stops.
Below = tuple[int, bool, tuple[Any, ...]] | None
# Of a value: its op, its type, whether it is constant, the class of its fill, and what is below.
Outline = tuple[str, DType | None, bool, Data | None, Below]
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
                finer = tree.finer[below] = DecisionTree(
                    _filtered(tree.candidates, node.op, below), depth
                )
            tree = finer
        return tree.candidates

    def _compiled_for(self, op: str, traits: int, input_ops: frozenset[str]) -> Candidates:
        if op not in self._by_op:
            rooted = (r for r in self._rules if r.builtin or op in (r.root_ops or (op,)))
            self._by_op[op] = [rule for rule in rooted if op not in self._spared.get(rule, ())]
        found = ((r, [] if r.builtin else r.cases_at(op, input_ops)) for r in self._by_op[op])
        return [(r, c) for r, c in found if c or (r.builtin and AT_NODE[r.builtin].suits(traits))]


def _below(node: Node, facts: Mapping[Value, Fact], depth: int) -> Below:
    inputs = node.inputs
    is_wide = len(inputs) > 2 * _ENDS
    outlines: list[Outline | None] = []
    for value in inputs[:_ENDS] + inputs[-_ENDS:] if is_wide else inputs:
        dtype, _, const, fill, _, _, _ = facts[value]
        below = _below(value.node, facts, depth - 1) if depth > 1 else None
        filling = None if fill is None else _class_of(fill.dtype, fill.data)
        outlines.append((value.node.op, dtype, const is not None, filling, below))
    if is_wide:
        outlines.insert(_ENDS, None)
    return node.traits & COMMUTES, len(inputs) == 2 and inputs[0] is inputs[1], tuple(outlines)


@lru_cache(_REMEMBERED)
def _options(pattern: Pattern) -> list[Pattern]:
    """The patterns of which one must fit, without the names and the choices around them."""
    if isinstance(pattern, (forms.Bind, forms.Missing)):
        return _options(pattern.inner or _ANYTHING)
    if isinstance(pattern, forms.Variadic):
        return _options(pattern.each or _ANYTHING)
    if isinstance(pattern, forms.Named):
        return _options(pattern.body)
    if isinstance(pattern, forms.Either):
        return [each for option in pattern.options for each in _options(option)]
    return [pattern]


@lru_cache(_REMEMBERED)
def _reaches(pattern: Pattern, depth: int) -> bool:
    """Whether the pattern asks anything of the values that many edges below its own."""
    if not depth:
        return not all(isinstance(option, forms.Anything) for option in _options(pattern))
    return any(
        (depth == 1 and _repeats(option.inputs.items))
        or any(_reaches(item, depth - 1) for item in option.inputs.items)
        for option in _options(pattern)
        if isinstance(option, forms.Apply)
    )


def _repeats(items: Sequence[Pattern]) -> bool:
    first, second = items if len(items) == 2 else (None, None)
    return type(first) is forms.Bind and type(second) is forms.Bind and first.name == second.name


def _filtered(found: Candidates, op: str, below: Below) -> Candidates:
    kept = [(r, [c for c in cases if _is_rooted(c.roots[0], op, below)]) for r, cases in found]
    return [(rule, cases) for rule, cases in kept if cases or rule.builtin]


@lru_cache(_REMEMBERED)  # A later phase has many of the same rules.
def _is_rooted(pattern: Pattern, op: str, below: Below) -> bool:
    return any(not isinstance(p, forms.Apply) or _applies(p, op, below) for p in _options(pattern))


def _fits(pattern: Pattern, outline: Outline) -> bool:
    """False only if no value with this outline can match."""
    op, dtype, is_const, fill, below = outline
    for option in _options(pattern):
        if isinstance(option, forms.Apply):
            fits = _applies(option, op, below)
        elif isinstance(option, forms.Typed):
            is_kind = not option.kinds or (dtype is not None and dtype.kind in option.kinds)
            fits = is_kind and option.dtype in (None, dtype) and (is_const or not option.const)
        elif isinstance(option, forms.Splat):
            fits = fill is not None and _may_fill(option.element, dtype, fill)
        elif isinstance(option, forms.Literal):
            fits = is_const and _may_fill(option.expr, dtype, fill)
        else:
            fits = True
        if fits:
            return True
    return False


def _applies(node: forms.Apply, op: str, below: Below) -> bool:
    if node.op and node.op.name != op:
        return False
    if below is None:
        return True
    pattern, (commutes, repeats, inputs) = node.inputs, below
    if node.op and node.op.has_optional_inputs:
        if None in inputs:
            return True
        inputs += (_LEFT_OUT,) * (len(pattern.items) - pattern.runs - len(inputs))
    if not repeats and _repeats(pattern.items):
        return False
    return _in_order(pattern, inputs) or bool(commutes and _in_order(pattern, inputs[::-1]))


def _in_order(pattern: forms.Items, inputs: Sequence[Any]) -> bool:
    items, is_wide = pattern.items, None in inputs
    if not (pattern.runs or is_wide):
        return len(items) == len(inputs) and all(map(_fits, items, inputs))
    runs = [at for at, item in enumerate(items) if isinstance(item, forms.Variadic)]
    fixed = [item for item in items if not isinstance(item, forms.Variadic)]
    if is_wide and (len(runs) > 1 or len(fixed) > _ENDS):
        return True
    if len(runs) > 1:
        return all(any(_fits(item, one) for one in inputs) for item in fixed)
    if len(inputs) < len(fixed) or not runs:
        return False
    fixed[runs[0] : runs[0]] = [items[runs[0]]] * (len(inputs) - len(fixed))
    return all(not one or _fits(item, one) for item, one in zip(fixed, inputs, strict=True))


def _may_fill(element: forms.Expr | Pattern, dtype: DType | None, fill: Data | None) -> bool:
    if isinstance(element, Pattern) or element.kind != "literal" or type(element.value) is tuple:
        return True
    if fill is None or dtype is None:
        return False
    try:
        literal = compare.converted(element.value, dtype)
    except FAILURES:
        return False
    return literal is not None and _class_of(dtype, literal.data) == fill


def _class_of(dtype: DType, fill: Data) -> Data:
    """Rules ask for few values. Were the others told apart, each would need its own filtering."""
    return fill if fill in _notable(dtype) else b"other"


@cache
def _notable(dtype: DType) -> frozenset[Data]:
    return frozenset(x.data for n in _NOTABLE if (x := compare.converted(n, dtype)) is not None)
