"""A rule, checked when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import TypeVar

from regraft import limits
from regraft.ir.ops import Op
from regraft.lang import check_rule, heads, library
from regraft.lang.diagnostics import Diagnostic, InvalidRules, Mistake
from regraft.lang.forms import Case, Example
from regraft.lang.scope import Scope
from regraft.lang.statements import Statement

T = TypeVar("T")


class Rule:
    """A user's rule is checked as it loads; a shipped one only once its root op turns up."""

    def __init__(self, scope: Scope, statement: Statement) -> None:
        self.scope = scope
        self.statement = statement
        self.doc = statement.doc
        self.tags = frozenset(statement.tags)  # with those that only some matches need
        self.file = scope.source.path.stem
        self.short_name = statement.name or f"{self.file}:{self.line}"
        self.name = f"{self.file}.{statement.name}" if statement.name else self.short_name
        self._compiled: dict[int, Case] = {}

    @property
    def title(self) -> str:
        """Its name; with the dialect, if its file is checked in several."""
        return f"{self.name} ({self.scope.dialect.name})" if self.scope.is_shared else self.name

    @property
    def line(self) -> int:
        return self.scope.source.locate(self.statement.start)[0]

    @property
    def text(self) -> str:
        """The rule as it is written, with its tests."""
        return self.scope.source.text[self.statement.start : self.statement.end].rstrip()

    @property
    def former_names(self) -> list[str]:
        """What earlier releases called it, as `file.rule`."""
        renamed = library.renamed(self.scope.dialect.name).get(self.name, [])
        return renamed if renamed and self.scope.is_shipped else []

    @cached_property
    def builtin(self) -> str | None:
        """The name of the Python pass that does its work, if it is no pattern."""
        if self.statement.heads is not None:
            return None
        body = self.statement.syntax.parts[2]
        return body.text if body.kind == "builtin" else None

    @cached_property
    def cases(self) -> list[Case]:
        return [] if self.builtin else [self._case(at) for at in range(len(self._choices))]

    def cases_at(self, op: str, input_ops: Collection[str]) -> list[Case]:
        """At least the cases that can match a node of `op` whose inputs are of those ops."""
        numbered = enumerate(self._needed)
        return [self._case(at) for at, needed in numbered if needed.are_met(op, input_ops)]

    @cached_property
    def examples(self) -> list[Example]:
        return self._checked(self._examples)

    @cached_property
    def root_ops(self) -> frozenset[str] | None:
        """At least the ops at which it can match; None if that may be any."""
        scope, names = self.scope, self.statement.heads
        if names is not None and scope.pattern_names.isdisjoint(names):
            families = [scope.family(name) for name in names if name in scope.families]
            members = (op.name for family in families for group in family for op in group)
            prefix = f"{scope.dialect.name}::"
            return frozenset([*(name.removeprefix(prefix) for name in names), *members])
        ops = [] if self.builtin else [needed.root for needed in self._needed]
        return None if None in ops else frozenset().union(*filter(None, ops))

    def problems(self) -> list[Diagnostic]:
        """Everything that is wrong with it."""
        syntax, found = self.statement.syntax, []
        checks: list[Callable[[], object]] = [
            lambda: self._checked(lambda: check_rule.check_heading(syntax)),
            lambda: self.cases,
            lambda: self.examples,
        ]
        for check in checks:
            try:
                check()
            except InvalidRules as error:
                found += error.diagnostics
        if not self.builtin:
            places = {diagnostic.start for diagnostic in found}
            mistakes = check_rule.check_mentions(self.scope, syntax)
            explained = any(diagnostic.code == "unbound" for diagnostic in found)
            found += [
                mistake.within(self.scope.source)
                for mistake in mistakes
                if mistake.span.start not in places and not explained
            ]
        return found

    @cached_property
    def _choices(self) -> list[dict[str, Op]]:
        loops = self.statement.syntax.parts[1]
        return self._checked(lambda: check_rule.choices_of_ops(self.scope, loops))

    @cached_property
    def _needed(self) -> list[heads.Needed]:
        root = self.statement.syntax.parts[2].parts[0].parts[0]
        return [heads.needed(self.scope, root, ops) for ops in self._choices]

    def _case(self, at: int) -> Case:
        if at not in self._compiled:
            rule, ops = self.statement.syntax, self._choices[at]
            self._compiled[at] = self._checked(lambda: check_rule.check_case(self.scope, rule, ops))
        return self._compiled[at]

    def _examples(self) -> list[Example]:
        examples, choices = self.statement.syntax.parts[3], self._choices
        checked = (check_rule.check_example(self.scope, one, choices) for one in examples.parts)
        return [example for several in checked for example in several]

    def _checked(self, check: Callable[[], T]) -> T:
        try:
            return check()
        except RecursionError:
            message = f"this rule's definitions nest more than {limits.NESTING} deep"
            mistake = Mistake(self.statement, "limit", message)
        except Mistake as found:
            mistake = found
        raise InvalidRules([self.scope.report(mistake)])

    def __repr__(self) -> str:
        return f"<rule {self.name}>"
