"""The matcher: a backtracking machine with its own stacks, so that no graph is too deep or wide.

What is left to match is a linked list of goals. A step takes the first goal and returns the goals
that remain, or `_FAIL`. Where there is a choice, it first saves the other ways on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from regraft import limits
from regraft.errors import LimitError
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.inference import Facts
from regraft.ir.semantics import Semantics
from regraft.ir.traits import ABSENT, COMMUTES, PSEUDO
from regraft.lang import forms
from regraft.lang.evaluate import FAILURES, Bindings, Evaluator, Sight
from regraft.lang.forms import Expr, Link, Pattern
from regraft.lang.values import NONE, Rest
from regraft.rewrite import compare
from regraft.rewrite.goals import (
    Alias,
    Attribute,
    Close,
    Closed,
    Collect,
    Controls,
    From,
    Goals,
    Leave,
    Match,
    Miss,
    Path,
    Root,
    Slice,
    Subject,
    Swap,
    node_of,
    subject_of,
    subjects_of,
)

_FAIL: Goals = ()


class Matcher:
    """Finds every way in which patterns fit. With `traced`, it remembers the nearest miss."""

    def __init__(
        self,
        dialect: Semantics,
        facts: Facts,
        params: Mapping[str, Any],
        *,
        traced: bool = False,
    ) -> None:
        self.dialect = dialect
        self.facts = facts
        self.params = params
        self.traced = traced
        self.miss: Miss | None = None
        self._bindings: Bindings = {}  # Replaced, never changed, so that choices can share it.
        self._trail: Any = None  # linked: (name or pattern, subject, path, the entries before)
        self._choices: list[tuple[Goals, Bindings, Any, int]] = []
        self._progress = 0
        self._budget = limits.MATCH_STEPS
        self._entered: set[Node] = set()
        # Of all searches since their caller cleared these: the nodes that they read, and
        # whether they depended on more than those.
        self.read: set[Node] = set()
        self.looked_beside = False

    def matches(
        self,
        subject: Subject,
        roots: Sequence[Pattern],
        links: Sequence[Link] = (),
        bindings: Bindings | None = None,
    ) -> Iterator[Match]:
        """Each match whose first root is `subject`. A matcher runs one search at a time."""
        goals: Goals = None
        for index in range(len(links), 0, -1):
            goals = (Root(roots[index], links[index - 1]), subject, None, goals)
        choices = self._choices = [((roots[0], subject, None, goals), bindings or {}, None, 0)]
        self._budget = limits.MATCH_STEPS
        self._entered.clear()
        while choices:
            goals, self._bindings, self._trail, self._progress = choices.pop()
            while goals:
                pattern, part, path, rest = goal = goals
                goals = _STEPS[type(pattern)](self, pattern, part, path, rest)
                self._progress += 1
                self._budget -= 1
            if goals is None:
                yield self._match(subject)
            elif self.traced:
                self._note_miss(goal)
            if self._budget < 0:
                raise LimitError(f"it backtracks for more than {limits.MATCH_STEPS} steps")

    def note(self, sight: Sight) -> None:
        for value in sight.asked + sight.opened:
            self.read.add(value.node)
        self.looked_beside |= bool(sight.beside or sight.counted)

    @property
    def steps(self) -> int:
        """That the last search took, beyond what the edges that it met allow."""
        return limits.MATCH_STEPS - self._budget

    def _match(self, first: Subject) -> Match:
        match, trail = Match(self._bindings, [], [], [], Sight()), self._trail
        while trail:
            what, subject, path, trail = trail
            if type(what) is str:
                match.places.append((what, subject, path))
            elif type(what) is Sight:
                match.sight.asked.extend(what.asked)
                match.sight.opened.extend(what.opened)
            elif what is None:
                match.roots.append(subject)
            else:
                match.applied.append((subject, what))
        match.roots.append(first)
        match.roots.reverse()
        match.applied.reverse()
        return match

    def _note_miss(self, goal: Goals) -> None:
        nearest = self.miss and self._nearness(*self.miss[:3])
        if nearest is None or self._nearness(self._progress, *goal[:2]) > nearest:
            pattern, subject, path, _ = goal
            within = []
            while goal:
                if type(goal[0]) is Leave:
                    within.append((goal[0].pattern, goal[1]))
                goal = goal[3]
            self.miss = Miss(self._progress, pattern, subject, path, self._bindings, within)

    def _nearness(self, progress: int, pattern: Any, subject: Any) -> tuple[int, bool]:
        """Of two misses that got equally far, a constant of the wrong value is the nearer."""
        fact = self.facts[subject] if isinstance(subject, Value) else Fact()
        is_constant = bool(fact.const or fact.fill)
        return progress, is_constant and isinstance(pattern, forms.Splat | forms.Literal)

    def _or_else(self, goals: Goals) -> None:
        self._choices.append((goals, self._bindings, self._trail, self._progress))

    def _evaluate(self, expr: Expr) -> Any:
        if expr.kind == "literal":
            return expr.value
        evaluate = Evaluator(self.facts, self.params, self._bindings)
        try:
            return evaluate.data(evaluate(expr))
        finally:
            self.note(evaluate.sight)

    def _assign(self, name: str, subject: Any, path: Path) -> bool:
        if name not in self._bindings:
            self._bindings = {**self._bindings, name: subject}
        elif not compare.same(self._bindings[name], subject):
            return False
        if path is not None:
            self._trail = (name, subject, path, self._trail)
        return True

    def _unbind(self, names: Any) -> Bindings:
        """Put `names` aside, and return what they held."""
        outer = {}
        if bound := self._bindings.keys() & names:
            self._bindings = dict(self._bindings)
            for name in sorted(bound):
                outer[name] = self._bindings.pop(name)
        return outer

    # Patterns that say nothing themselves.

    def _anything(self, _: Pattern, subject: Any, path: Path, rest: Goals) -> Goals:
        return _FAIL if subject is NONE else rest

    def _absent(self, _: Pattern, subject: Any, path: Path, rest: Goals) -> Goals:
        return rest if subject is NONE else _FAIL

    def _missing(self, pattern: forms.Missing, subject: Any, path: Path, rest: Goals) -> Goals:
        try:
            defaults = pattern.defaults.items()
            agree = all(self._assign(name, self._evaluate(expr), None) for name, expr in defaults)
        except FAILURES:
            return _FAIL
        return (pattern.inner, subject, path, rest) if agree else _FAIL

    def _both(self, pattern: forms.Both, subject: Any, path: Path, rest: Goals) -> Goals:
        return pattern.first, subject, path, (pattern.second, subject, path, rest)

    def _bind(self, pattern: forms.Bind, subject: Any, path: Path, rest: Goals) -> Goals:
        if (subject is NONE and not pattern.inner) or not self._assign(pattern.name, subject, path):
            return _FAIL
        return (pattern.inner, subject, path, rest) if pattern.inner else rest

    def _either(self, pattern: forms.Either, subject: Any, path: Path, rest: Goals) -> Goals:
        for option in pattern.options[:0:-1]:
            self._or_else((option, subject, path, rest))
        return pattern.options[0], subject, path, rest

    def _named(self, pattern: forms.Named, subject: Any, path: Path, rest: Goals) -> Goals:
        if pattern.variables or pattern.condition or self.traced:
            rest = (Leave(pattern, self._unbind(pattern.variables)), subject, path, rest)
        return pattern.body, subject, path, rest

    def _leave(self, goal: Leave, subject: Any, path: Path, rest: Goals) -> Goals:
        condition = goal.pattern.condition
        if condition:
            evaluate = Evaluator(self.facts, self.params, self._bindings)
            try:
                if not evaluate.holds(condition.expr):
                    return _FAIL
            except FAILURES:
                return _FAIL
            finally:
                self.note(evaluate.sight)
                self._budget -= max(0, evaluate.steps - limits.STEPS_PER_EDGE)
            self._trail = (evaluate.sight, None, None, self._trail)
        self._unbind(goal.pattern.variables)
        if goal.outer:
            self._bindings = self._bindings | goal.outer
        return rest

    # Nodes.

    def _apply(self, pattern: forms.Apply, subject: Any, path: Path, rest: Goals) -> Goals:
        if subject is NONE:
            return _FAIL
        node, port = (subject.node, subject.port) if isinstance(subject, Value) else (subject, 0)
        if node.op != pattern.op.name if pattern.op else node.traits & PSEUDO:
            return _FAIL
        if isinstance(pattern.port, Pattern):
            rest = (pattern.port, port, None, rest)
        elif port != (pattern.port or 0):
            return _FAIL
        self._trail = (pattern, subject, path, self._trail)
        inputs, below = node.inputs, (subject, path)
        if pattern.op and pattern.op.has_optional_inputs:
            inputs = [NONE if value.node.traits & ABSENT else value for value in inputs]
            inputs += [NONE] * (len(pattern.inputs.items) - pattern.inputs.runs - len(inputs))
        if pattern.controls:
            rest = (Controls(pattern.controls), node, below, rest)
        if node not in self._entered:  # A large match may take long; only going back is limited.
            self._entered.add(node)
            self.read.add(node)
            self._budget += limits.STEPS_PER_EDGE * len(inputs)
        goals: Goals = (pattern.inputs, inputs, below, rest)
        if node.traits & COMMUTES and len(inputs) == 2 and inputs[0] is not inputs[1]:
            goals = (Swap((pattern.inputs, inputs[::-1], below, rest)), subject, path, goals)
        if pattern.rest is None:
            if compare.off_default(self.dialect, pattern, node):
                return (Closed(pattern), subject, path, rest) if self.traced else _FAIL
        elif pattern.rest != "_":
            others = Rest(node, pattern.op or self.dialect.op(node.op), frozenset(pattern.attrs))
            if not self._assign(pattern.rest, others, None):
                return _FAIL
        for name in pattern.attrs:
            goals = (Attribute(name, pattern.attrs[name]), subject, path, goals)
        return goals

    def _attribute(self, goal: Attribute, subject: Subject, path: Path, rest: Goals) -> Goals:
        attrs = node_of(subject).attrs
        if goal.name not in attrs:
            return goal.pattern, NONE, None, rest
        if type(goal.pattern) is forms.Equal:  # Decided here, so that a miss names the attribute.
            return self._equal(goal.pattern, attrs[goal.name], None, rest)
        return goal.pattern, attrs[goal.name], None, rest

    def _swap(self, goal: Swap, subject: Subject, path: Path, rest: Goals) -> Goals:
        self._choices.append((goal.swapped, self._bindings, self._trail, self._progress + 1))
        return rest

    def _closed(self, *_: Any) -> Goals:
        return _FAIL

    def _controls(self, goal: Controls, node: Node, path: Path, rest: Goals) -> Goals:
        if len(goal.patterns) > 1:
            rest = (Controls(goal.patterns[1:]), node, path, rest)
        for source in node.controls:
            self._or_else((goal.patterns[0], subject_of(source), path, rest))
        return _FAIL

    def _root(self, goal: Root, first: Subject, path: Path, rest: Goals) -> Goals:
        shared, self.looked_beside = self._bindings.get(goal.link.variable), True
        level = [shared] if isinstance(shared, Value) else []
        found: dict[Node, None] = {}
        for _depth in range(goal.link.depth):
            users = {user: None for value in level for user in value.uses if user not in found}
            found |= users
            level = [value for user in users for value in user.outputs]
        if shared and shared.node not in self._entered:
            self._entered.add(shared.node)
            self._budget += limits.STEPS_PER_EDGE * len(found)
        found.pop(node_of(first), None)
        for node in (n for n in reversed(found) if n.op in (goal.link.ops or (n.op,))):
            for subject in reversed(subjects_of(node)):
                trail = (None, subject, None, self._trail)
                goals = (goal.pattern, subject, None, rest)
                self._choices.append((goals, self._bindings, trail, self._progress + 1))
        return _FAIL

    # Constants and data.

    def _typed(self, pattern: forms.Typed, subject: Subject, path: Path, rest: Goals) -> Goals:
        if not isinstance(subject, Value) or not compare.has_type(pattern, self.facts[subject]):
            return _FAIL
        return (pattern.dims, self.facts[subject].shape, None, rest) if pattern.dims else rest

    def _literal(self, pattern: forms.Literal, subject: Subject, path: Path, rest: Goals) -> Goals:
        tensor = self.facts[subject].const if isinstance(subject, Value) else None
        return rest if tensor and self._is(pattern.expr, compare.is_tensor, tensor) else _FAIL

    def _splat(self, pattern: forms.Splat, subject: Subject, path: Path, rest: Goals) -> Goals:
        fill = self.facts[subject].fill if isinstance(subject, Value) else None
        if fill is None:
            return _FAIL
        if isinstance(pattern.element, Pattern):
            return pattern.element, fill.array, (subject, path), rest
        return rest if self._is(pattern.element, compare.is_tensor, fill) else _FAIL

    def _contents(
        self, pattern: forms.Contents, subject: Subject, path: Path, rest: Goals
    ) -> Goals:
        elements = compare.contents(self.facts[subject]) if isinstance(subject, Value) else None
        return _FAIL if elements is None else (pattern.items, elements, (subject, path), rest)

    def _equal(self, pattern: forms.Equal, datum: Any, path: Path, rest: Goals) -> Goals:
        if datum is NONE or pattern.expr.value is NONE:
            return rest if datum is pattern.expr.value else _FAIL
        fits = self._is(pattern.expr, compare.is_datum, datum, pattern.spec, self.dialect)
        return rest if fits else _FAIL

    def _is(self, expr: Expr, test: Callable[..., bool], *arguments: Any) -> bool:
        try:
            return test(self._evaluate(expr), *arguments)
        except FAILURES:
            return False

    # Sequences.

    def _items(self, pattern: forms.Items, subject: Any, path: Path, rest: Goals) -> Goals:
        sequence = subject if type(subject) is list else compare.as_sequence(subject)
        items = pattern.items
        if sequence is None or len(sequence) < len(items) - pattern.runs:
            return _FAIL
        if pattern.runs:
            return From(pattern, 0, 0, 0), sequence, path, rest
        if len(sequence) != len(items):
            return _FAIL
        for index in range(len(items) - 1, -1, -1):
            rest = (items[index], sequence[index], path, rest)
        return rest

    def _from(self, goal: From, sequence: Sequence[Any], path: Path, rest: Goals) -> Goals:
        pattern, item, at, start, collected = goal
        if item == len(pattern.items):
            return rest if at == len(sequence) else _FAIL
        run, later = pattern.items[item], pattern.items[item + 1 :]
        if not isinstance(run, forms.Variadic):
            then: Goals = (From(pattern, item + 1, at + 1, at + 1), sequence, path, rest)
            return (run, sequence[at], path, then)
        fixed = sum(not isinstance(other, forms.Variadic) for other in later)
        end, may_stop_short = len(sequence) - fixed, fixed < len(later)
        if run.each is None:  # The shortest run first, and sliced only once all else has fitted.
            if not may_stop_short:
                at = end
            elif at < end:
                self._or_else((goal._replace(at=at + 1), sequence, path, rest))
            if run.name != "_":
                rest = (Slice(run.name, start, at), sequence, path, rest)
            return From(pattern, item + 1, at, at), sequence, path, rest
        after = (From(pattern, item + 1, at, at), sequence, path, rest)
        stop = (Close(run, collected), None, path, after)
        if at == end:
            return stop
        if may_stop_short:  # The longest run first.
            self._or_else(stop)
        outer = self._unbind([one for one, _ in run.collects])
        then = (Collect(run, outer, goal._replace(at=at + 1)), sequence, path, rest)
        return run.each, sequence[at], path, then

    def _slice(self, goal: Slice, sequence: Sequence[Any], path: Path, rest: Goals) -> Goals:
        run = tuple(sequence[goal.start : goal.end])
        return rest if self._assign(goal.name, run, path) else _FAIL

    def _collect(self, goal: Collect, sequence: Sequence[Any], path: Path, rest: Goals) -> Goals:
        own = self._unbind([one for one, _ in goal.run.collects])
        self._bindings = {**self._bindings, **goal.outer}
        return goal.then._replace(collected=(own, goal.then.collected)), sequence, path, rest

    def _close(self, goal: Close, _: None, path: Path, rest: Goals) -> Goals:
        elements, collected = [], goal.collected
        while collected:
            own, collected = collected
            elements.append(own)
        self._budget -= len(elements) // limits.STEPS_PER_EDGE
        for one, many in goal.run.collects:
            if not self._assign(many, tuple(own[one] for own in reversed(elements)), None):
                return _FAIL
            self._trail = (many, Alias(one), None, self._trail)
        return rest


_STEPS: dict[type, Callable[..., Goals]] = {
    forms.Anything: Matcher._anything,
    forms.Absent: Matcher._absent,
    forms.Missing: Matcher._missing,
    forms.Both: Matcher._both,
    forms.Bind: Matcher._bind,
    forms.Either: Matcher._either,
    forms.Named: Matcher._named,
    forms.Apply: Matcher._apply,
    forms.Typed: Matcher._typed,
    forms.Literal: Matcher._literal,
    forms.Splat: Matcher._splat,
    forms.Contents: Matcher._contents,
    forms.Equal: Matcher._equal,
    forms.Items: Matcher._items,
    Attribute: Matcher._attribute,
    Closed: Matcher._closed,
    Leave: Matcher._leave,
    Root: Matcher._root,
    Swap: Matcher._swap,
    Close: Matcher._close,
    Collect: Matcher._collect,
    Controls: Matcher._controls,
    From: Matcher._from,
    Slice: Matcher._slice,
}
