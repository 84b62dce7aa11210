"""Making a warning."""

from __future__ import annotations

from regraft.lang.diagnostics import Diagnostic, Source, Span
from regraft.lang.rule import Rule
from regraft.lang.syntax import Syntax


def warning(source: Source, at: Span, code: str, message: str) -> Diagnostic:
    return Diagnostic(source, at.start, at.end, code, message, "warning")


def at_pattern(rule: Rule, code: str, message: str) -> Diagnostic:
    return warning(rule.scope.source, rule.statement.syntax.parts[2].parts[0], code, message)


def name_of(source: Source, statement: Syntax) -> Syntax:
    """The span of the name that follows a statement's keyword. In YAML, a rule has no keyword."""
    keyword = statement.kind * source.text.startswith(statement.kind, statement.start)
    start = source.text.find(statement.text, statement.start + len(keyword), statement.end)
    return statement._replace(start=max(start, statement.start)).head
