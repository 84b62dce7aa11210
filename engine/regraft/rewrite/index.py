"""Which rules are worth trying at a node.

Rules are looked up by the node's op, and then sifted by its outline: the ops and the constants
just below it. Nodes with one outline share the answer, so a rule that cannot match costs nothing.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Data, Tensor
from regraft.ir.traits import COMMUTES
from regraft.lang import forms
from regraft.lang.evaluate import FAILURES
from regraft.lang.forms import Case, Pattern
from regraft.lang.rule import Rule
from regraft.rewrite import compare

_WIDEST = 6  # inputs that an outline lists
_DEEPEST = 3
_FEW = 8  # cases that are quicker to try than to sift further


class Outline(NamedTuple):
    op: str
    dtype: DType | None
    is_const: bool
    fill: Data | None
    commutes: bool
    inputs: tuple[Any, ...] | None  # None where the outline stops


Candidates = Sequence[tuple[Rule, Sequence[Case]]]  # A built-in rule has no cases.


class Index:
    def __init__(self, rules: Iterable[Rule], spared: Mapping[Rule, Container[str]]) -> None:
        self._spared = spared
        self._rules = list(rules)
        self._by_op: dict[str, Candidates] = {}
        self._sifted: dict[Any, tuple[Candidates, int]] = {}

    def candidates(self, node: Node, facts: Mapping[Value, Fact]) -> Candidates:
        """In the order that they were loaded."""
        found = self._by_op.get(node.op)
        if found is None:
            found = self._by_op[node.op] = self._rooted_at(node.op)
        for depth in range(_DEEPEST):
            key = (node.op, depth, node.traits & COMMUTES, _below(node, facts, depth))
            known = self._sifted.get(key)
            if known is None:
                known = self._sifted[key] = _sift(found, key[2], key[3])
            found, count = known
            if count <= _FEW:
                break
        return found

    def _rooted_at(self, op: str) -> Candidates:
        found: list[tuple[Rule, Sequence[Case]]] = []
        for rule in self._rules:
            if op in self._spared.get(rule, ()):
                continue
            if rule.builtin:
                found.append((rule, []))
            elif rule.root_ops is None or op in rule.root_ops:
                cases = [c for c in rule.cases if op in (forms.root_ops(c.roots[0]) or (op,))]
                found += [(rule, cases)] if cases else []
        return found


def _below(node: Node, facts: Mapping[Value, Fact], depth: int) -> tuple[Any, ...] | None:
    """The outlines of a node's inputs, as plain tuples, which are quicker to make."""
    if len(node.inputs) > _WIDEST:
        return None
    outlines = []
    for value in node.inputs:
        dtype, _, const, fill, _, _, _ = facts[value]
        source = value.node
        inputs = _below(source, facts, depth - 1) if depth else None
        commutes = source.traits & COMMUTES
        outlines.append((source.op, dtype, const is not None, fill and fill.data, commutes, inputs))
    return tuple(outlines)


def _sift(found: Candidates, commutes: int, inputs: Any) -> tuple[Candidates, int]:
    root = Outline("", None, True, None, bool(commutes), inputs)
    kept = [(rule, [c for c in cases if _fits(c.roots[0], root)]) for rule, cases in found]
    left = [(rule, cases) for rule, cases in kept if cases or rule.builtin]
    return left, sum(len(cases) for _, cases in left)


def _fits(pattern: Pattern, outline: Outline) -> bool:
    """False only if no value with this outline can match. A root has only its inputs."""
    if isinstance(pattern, forms.Bind):
        return pattern.inner is None or _fits(pattern.inner, outline)
    if isinstance(pattern, forms.Named):
        return _fits(pattern.body, outline)
    if isinstance(pattern, forms.Either):
        return any(_fits(option, outline) for option in pattern.options)
    if isinstance(pattern, forms.Apply):
        is_op = not (outline.op and pattern.op) or pattern.op.name == outline.op
        return is_op and _inputs_fit(pattern.inputs, outline)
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


def _inputs_fit(pattern: forms.Items, outline: Outline) -> bool:
    if outline.inputs is None:
        return True
    inputs = [Outline(*fields) for fields in outline.inputs]
    if pattern.runs:
        fixed = (item for item in pattern.items if not isinstance(item, forms.Run))
        return all(any(_fits(item, one) for one in inputs) for item in fixed)
    return len(inputs) == len(pattern.items) and (
        all(map(_fits, pattern.items, inputs))
        or (outline.commutes and all(map(_fits, pattern.items, inputs[::-1])))
    )


def _may_fill(element: forms.Expr | Pattern, outline: Outline) -> bool:
    if isinstance(element, Pattern) or element.kind != "literal" or type(element.value) is tuple:
        return True
    if outline.fill is None or outline.dtype is None:
        return False
    try:
        return compare.is_tensor(element.value, Tensor(outline.dtype, (), outline.fill))
    except FAILURES:
        return False
