"""Trying one pattern rule at one node: match, `where`, build the result, and pass the gate."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from regraft.errors import LimitError, RuleError
from regraft.ir import traits as t
from regraft.ir.attrs import Attrs, Callee, Opaque, ShapeAttr
from regraft.ir.draft import Refusal
from regraft.ir.dtypes import DType
from regraft.ir.graph import Node, Value
from regraft.ir.inference import Facts
from regraft.ir.ops import AttrSpec
from regraft.ir.plan import Edit, Move, Plan
from regraft.ir.tensor import Tensor
from regraft.lang import values
from regraft.lang.evaluate import FAILURES, Bindings, Evaluator, explain
from regraft.lang.forms import SKIP_CODES, Case
from regraft.lang.rule import Rule
from regraft.lang.values import Amendment, Template
from regraft.rewrite import extent, gate
from regraft.rewrite.build import Builder
from regraft.rewrite.commit import release
from regraft.rewrite.context import Context
from regraft.rewrite.goals import Match, Subject, node_of, subjects_of
from regraft.rewrite.match import Matcher

_FAILED_CONDITION = re.compile(r"`(.*)` (is false|cannot be decided)")
_VARIABLE = re.compile(r"\w+\b(?!\()")
_ATTRIBUTE_TYPES = {int, float, bool, str, DType, Tensor, ShapeAttr, Callee, Opaque}


class Finding(NamedTuple):
    """What a `warn` rule has to say."""

    message: str
    bindings: Bindings
    root: Node


class Skip(NamedTuple):
    """Why a rule that fitted was not applied."""

    code: str
    reason: str
    blame: Node | None = None
    bindings: Bindings | None = None
    lacking: Sequence[str] = ()  # the tags that are not allowed, if nothing else is in the way
    opset: int = 0  # the first in which its result can be written, if the model's is too old

    def seen(self, facts: Facts) -> str:
        """What the variables of a false condition stand for."""
        condition = _FAILED_CONDITION.match(self.reason)
        bindings, said = self.bindings or {}, []
        for name in dict.fromkeys(_VARIABLE.findall(condition[1]) if condition else ()):
            if isinstance(bound := bindings.get(name), Value):
                fact = facts[bound]
                said.append(f"{name} is {values.describe(fact.const) if fact.const else fact}")
            elif name in bindings:
                said.append(f"{name} is {values.describe(bound)}")
        return ", ".join(said)


def attempt(
    context: Context,
    matcher: Matcher,
    rule: Rule,
    cases: Sequence[Case],
    node: Node,
    allowed: Collection[str],
    over: Node | None = None,
) -> Plan | Finding | Skip | None:
    """The first match that passes everything; else the skip of the one that got furthest.

    With `over`, only a match that takes in that node counts. The caller sees to `np.errstate`.
    """
    furthest: Skip | None = None
    try:
        for case in cases:
            for match in _matches(matcher, case, node):
                if over and all(node_of(subject) is not over for subject, _ in match.applied):
                    continue
                outcome = _try(context, matcher, rule, case, match, allowed)
                if case.may_extend and not isinstance(outcome, Skip):
                    return _extended(context, matcher, rule, node, allowed, over or node) or outcome
                if not isinstance(outcome, Skip) or outcome.lacking:
                    return outcome
                if furthest is None or _rank(outcome) > _rank(furthest):
                    furthest = outcome
            context.allowance.spend(matcher.steps)
    except (LimitError, RuleError, RecursionError) as error:
        place = f"{rule.scope.source.path}:{rule.line}: rule `{rule.name}` at `{node.name}`"
        if isinstance(error, RecursionError):
            raise LimitError(f"{place}: its `let`s and definitions nest too deep") from None
        kind = LimitError if isinstance(error, LimitError) else RuleError
        raise kind(f"{place}: {error}") from error.__cause__
    return furthest


def _extended(
    context: Context, matcher: Matcher, rule: Rule, node: Node, allowed: Collection[str], over: Node
) -> Plan | Finding | None:
    """A pass meets sources first, but a root that may be missing should match where it is there."""
    users = node.dependents()
    if len(users) != 1:
        return None
    larger = attempt(context, matcher, rule, rule.cases, users[0], allowed, over)
    return None if isinstance(larger, Skip) else larger


def _rank(skip: Skip) -> int:
    return SKIP_CODES.index(skip.code)


def _matches(matcher: Matcher, case: Case, node: Node) -> Iterator[Match]:
    subjects = subjects_of(node)
    matcher.looked_beside |= len(subjects) > 1
    for subject in subjects:
        if subject is subjects[0] or (isinstance(subject, Value) and subject.uses):
            for match in matcher.matches(subject, case.roots, case.links):
                if not case.links or len(set(map(node_of, match.roots))) == len(match.roots):
                    yield match


def _try(
    context: Context,
    matcher: Matcher,
    rule: Rule,
    case: Case,
    match: Match,
    allowed: Collection[str],
) -> Plan | Finding | Skip:
    evaluate = Evaluator(context.facts, context.params, match.bindings, match.sight)
    root = node_of(match.roots[0])
    draft = context.draft(root)
    builder = Builder(context, draft, evaluate)
    evaluate.builder = builder
    outcome: Plan | Finding | Skip
    tags = rule.tags
    condition = None
    try:
        for condition in case.conditions:
            if not evaluate.holds(condition.expr):
                raise Refusal("where", f"`{condition.text}` is false")
        condition = None
        if case.tag_conditions:
            tags = tags.difference(n for n, e in case.tag_conditions if evaluate.refutes(e))
        results = evaluate.spread(case.results)
        if case.warns:
            outcome = Finding("".join(map(_words, results)), match.bindings, root)
        else:
            outcome = _plan(context, builder, case, match, builder.spread(results))
    except FAILURES as failure:
        doing = (
            f"`{condition.text}` cannot be decided" if condition else "the result cannot be made"
        )
        outcome = Skip("where", f"{doing}: {explain(failure)}", None, match.bindings)
    except Refusal as refusal:
        outcome = Skip(
            refusal.code, refusal.reason, refusal.blame, match.bindings, (), refusal.opset
        )
    evaluate.builder = None
    context.allowance.spend(evaluate.steps)
    if isinstance(outcome, Plan):
        outcome.tags = tags
        try:
            outcome = gate.admit(context, outcome)
        except Refusal as refusal:
            outcome = Skip(refusal.code, refusal.reason, refusal.blame, match.bindings)
    lacking = sorted(tags.difference(allowed)) if tags else ()
    if lacking and not (isinstance(outcome, Skip) and outcome.code == "where"):
        reason = f"needs {' '.join(f'--allow {tag}' for tag in lacking)}"
        outcome = Skip(
            "tag", reason, None, match.bindings, () if isinstance(outcome, Skip) else lacking
        )
    if isinstance(outcome, Skip) and outcome.code == "where":
        matcher.note(match.sight)
    else:
        matcher.looked_beside = True
    if draft.nodes and not isinstance(outcome, Plan):
        release(context, draft.nodes)
    return outcome


def _words(piece: Any) -> str:
    return piece if type(piece) is str else values.describe(piece)


def _plan(context: Context, builder: Builder, case: Case, match: Match, results: list[Any]) -> Plan:
    plan = Plan(builder.draft)
    plan.bindings = match.bindings
    if (
        results
        and type(results[0]) is Amendment
        and all(type(result) is Amendment for result in results)
    ):
        plan.edits = [_edit(context, amendment) for amendment in results]
        return plan
    if len(match.roots) == 1:
        plan.moves = [_move(context, builder, match.roots[0], results)]
    elif len(match.roots) == len(results):
        pairs = zip(match.roots, results, strict=True)
        plan.moves = [_move(context, builder, root, [result]) for root, result in pairs]
    else:
        raise ValueError(f"it gives {len(results)} values for {len(match.roots)} roots")
    if plan.draft.nodes:
        _drop_unneeded(context, plan)
    extent.find(plan, case, match)
    return plan


def _edit(context: Context, amendment: Amendment) -> Edit:
    node, given, device = amendment
    op = None if node.traits & (t.UNKNOWN | t.PSEUDO) else context.dialect.op(node.op)
    specs, changes = op.attrs if op else {}, {}
    for name, value in given.items():
        spec = specs.get(name) or AttrSpec(name, "any")
        is_removed = value is None
        changes[name] = (
            None if is_removed else context.dialect.normalize(spec, _storable(spec, value))
        )
    attrs = node.attrs.replacing(changes)
    if op:  # An attribute that is taken away goes back to its default.
        attrs = Attrs(attrs.written, op.defaults)
    if node.traits & t.PSEUDO or (attrs.written == node.attrs.written and device == node.device):
        raise Refusal("where", f"`{node.name}` is already so")
    if op and any(n[:1] != "_" and attrs.get(n) != node.attrs.get(n) for n in changes):
        gate.check_attrs(context, node, op, attrs)
    return Edit(node, attrs, device)


def _storable(spec: AttrSpec, value: Any) -> Any:
    """`value` as that attribute, if a file can hold it."""
    value = value if type(value) is Tensor else values.attribute(spec, value)
    items = value if values.is_list(value) else (value,)
    kinds = set(map(type, items))
    is_wide = int in kinds and any(type(n) is int and not -(2**63) <= n < 2**63 for n in items)
    if len(kinds) > 1 or is_wide or not kinds <= _ATTRIBUTE_TYPES:
        raise TypeError(f"{values.describe(value)} cannot be an attribute")
    return value


def _move(context: Context, builder: Builder, subject: Subject, results: list[Any]) -> Move:
    root = node_of(subject)
    olds: Sequence[Value] = [subject] if isinstance(subject, Value) else []
    if olds and len(results) == 1 and type(results[0]) is Value:
        return Move(root, {olds[0]: results[0]})
    if len(results) != 1 or type(results[0]) is not Template:
        olds = olds if len(results) == 1 else root.outputs
        if len(olds) != len(results) or not results:
            raise ValueError(f"it gives {len(results)} values for {len(root.outputs)} outputs")
        pairs = zip(olds, results, strict=True)
        return Move(root, {old: builder.value(new, context.type_of(old)) for old, new in pairs})
    node = builder.node(results[0], context.type_of(olds[0]) if olds else None)
    if not (olds and node.outputs):
        return Move(root, {}, node)
    if olds[0].port == 0 and _has_the_same_outputs(context, root, node):
        return Move(root, dict(zip(root.outputs, node.outputs, strict=True)))
    return Move(root, {olds[0]: node.outputs[0]})


def _has_the_same_outputs(context: Context, old: Node, new: Node) -> bool:
    """An op stands for itself at every port, as does a later version with the same outputs."""
    if len(old.outputs) != len(new.outputs) or len(new.outputs) == 1:
        return False
    before, after = context.dialect.op(old.op), context.dialect.op(new.op)
    names = ([arg.name for arg in op.outputs] if op else None for op in (before, after))
    return old.op == new.op or next(names) == next(names)


def _drop_unneeded(context: Context, plan: Plan) -> None:
    """A `let` may have built a node only to ask about it."""
    draft = plan.draft
    needed = {value.node for move in plan.moves for value in move.values.values()}
    needed.update(move.new_root for move in plan.moves if move.new_root)
    for node in reversed(draft.nodes):
        if node in needed:
            needed.update(value.node for value in node.inputs)
    release(context, [node for node in draft.nodes if node not in needed])
    draft.nodes = [node for node in draft.nodes if node in needed]
