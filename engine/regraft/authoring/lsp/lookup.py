"""What the word at the cursor means, and where it is defined."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from regraft.authoring.check.warning import name_of
from regraft.authoring.lsp.cursor import Cursor
from regraft.ir.ops import AttrSpec, Op
from regraft.lang import library, statements, values
from regraft.lang.check_expr import SPECIAL_FORMS
from regraft.lang.diagnostics import Source
from regraft.lang.rule_file import RuleFile
from regraft.lang.scope import Definition
from regraft.lang.syntax import NAMING

_MOST_OPS = 4  # whose signatures are shown for one name


class Location(NamedTuple):
    source: Source
    start: int = 0
    end: int = 0


def explanation(cursor: Cursor) -> str:
    """In Markdown. A name may mean several things: `Fill` is an op and a pattern."""
    word, scope = cursor.word, cursor.scope
    if cursor.in_comment or not word:
        return ""
    if re.match(r" *=[^=]", cursor.text[cursor.end :]) and word in cursor.attributes():
        return _section(attribute_text(cursor.attributes()[word]))
    sections = []
    for syntax, home in _definitions(cursor):
        doc = statements.statement(home.source, syntax).doc
        sections.append(_section(home.source.text[syntax.start : syntax.end], doc))
    if word in scope.params:
        spec, doc = scope.params[word]
        sections.append(_section(f"param {attribute_text(spec)}", doc))
    if cursor.text.startswith("(", cursor.end) or word[0].isupper():
        sections += [_section(_signature(op)) for op in cursor.ops(word)[:_MOST_OPS]]
        if function := scope.functions.get(word):
            sections.append(_section(f"{word}({function.signature})", function.doc))
        elif word in SPECIAL_FORMS:
            sections.append(_section(f"{word}(x)", SPECIAL_FORMS[word][1]))
    return "\n\n".join(sections)


def attribute_text(spec: AttrSpec) -> str:
    default = "" if spec.default is None else f" = {values.describe(spec.default)}"
    choices = f"  # {' | '.join(map(values.describe, spec.allowed))}" if spec.allowed else ""
    return f"{spec.name}: {spec.kind}{default}{choices}"


def _signature(op: Op) -> str:
    told = (spec for spec in op.attrs.values() if spec.allowed or spec.name not in op.exempt)
    return "\n    ".join([re.sub(r";.*\) ->", ") ->", str(op)), *map(attribute_text, told)])


def _section(code: str, doc: str = "") -> str:
    fence = "```" + "`" * code.count("```")
    return f"{fence}regraft\n{code}\n{fence}\n{doc}".rstrip()


def _definitions(cursor: Cursor) -> list[Definition]:
    scope, word = cursor.scope, cursor.word
    patterns = [pattern for (name, _), pattern in scope.patterns.items() if name == word]
    return [*patterns, *filter(None, (scope.families.get(word), scope.defines.get(word)))]


def places(cursor: Cursor, files: Iterable[RuleFile]) -> list[Location]:
    """Where a definition, a variable, a file or a pack is."""
    scope, word = cursor.scope, cursor.word
    if (path := _file_named(cursor)) and path.is_file():
        return [Location(Source(path, ""))]
    spans = [(home.source, name_of(home.source, syntax)) for syntax, home in _definitions(cursor)]
    found = [Location(source, span.start, span.end) for source, span in spans]
    for file in files:
        source = file.scope.source
        if word in scope.params or word in scope.ops:
            declarations = re.finditer(rf"(?m)^ *(?:op|param) +({re.escape(word)})\b", source.text)
            found += [Location(source, *declaration.span(1)) for declaration in declarations]
        elif file.scope is scope and not found:
            found += _binding(cursor, file)
    return found


def _binding(cursor: Cursor, file: RuleFile) -> list[Location]:
    """A variable is bound where its rule, or its test, first mentions it."""
    for rule in file.rules:
        _, loops, body, examples = rule.statement.syntax.parts
        for region in (body, *examples.parts):
            if region.start <= cursor.start < region.end:
                for part in (*loops.walk(), *region.walk()):
                    if part.kind in NAMING and part.text == cursor.word:
                        span = part.tail if part.kind in ("capture", "rest") else part.head
                        return [Location(file.scope.source, span.start, span.end)]
    return []


def _file_named(cursor: Cursor) -> Path | None:
    is_use = re.match(r'\s*use\s*"', cursor.line)
    if not (is_use or (cursor.is_yaml and re.search(r"\binclude:[^:]*$", cursor.before))):
        return None
    stops = r'["\n]' if is_use else r"""[\s"'\[\],]"""
    name = re.split(stops, cursor.line)[-1] + re.split(stops, cursor.text[cursor.start :])[0]
    if is_use or library.is_path(name):
        return cursor.scope.source.path.parent / name
    return library.find(name, cursor.scope.dialect.name)
