"""What may be typed at the cursor."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regraft import dialects
from regraft.authoring.lsp.cursor import Cursor
from regraft.authoring.lsp.lookup import attribute_text
from regraft.ir import dtypes
from regraft.ir.ops import AttrSpec
from regraft.lang import forms, library, values
from regraft.lang.check_expr import SPECIAL_FORMS
from regraft.lang.parser import KEYWORDS
from regraft.lang.scope import CONSTANTS

_CLAUSES = ("where", "let", "warn", "test", "skips", "warns", "with", "shared", "as", "for")


class Suggestion(NamedTuple):
    text: str
    kind: str  # one of the protocol's kinds of completion item
    detail: str = ""


def suggestions(cursor: Cursor) -> list[Suggestion]:
    """The likeliest first."""
    if cursor.in_comment:
        return []
    found = _closed_choice(cursor)
    return list({one.text: one for one in (_terms(cursor) if found is None else found)}.values())


def _closed_choice(cursor: Cursor) -> Iterable[Suggestion] | None:
    """Where only a few words can stand, those."""
    before, dialect = cursor.before, cursor.scope.dialect.name
    choices = {
        r"^rule\s+\w+\s*\[[\w, ]*$|\b(tags|allow): *\[?[\w, ]*$": forms.TAGS,
        r"\bskips\s+$": forms.SKIP_CODES,
        r"^dialect:? +$": dialects.NAMES,
        r"^include:[^:]*$|\binclude: *\[?[^:\n]*$": tuple(library.shipped(dialect)),
    }
    for context, words in choices.items():
        if re.search(context, before):
            return _words(words, "EnumMember")
    if domain := cursor.domain:
        names = [*cursor.scope.ops, *cursor.scope.dialect.op_names()]
        if domain != f"{dialect}::":
            names = [name.removeprefix(domain) for name in names if name.startswith(domain)]
        return _words(names, "Class", "op")
    if before.endswith(")."):
        outputs = (output for op in cursor.ops(cursor.callee(-2)) for output in op.outputs)
        return _words((output.name for output in outputs), "Field")
    if cursor.callee() and re.search(r"\w: *(const +)?$", before):
        return _words(["const", *forms.TYPE_CLASSES, *dtypes.NAMED], "TypeParameter")
    keyword = re.search(r'\b(\w+) *= *("?)$', before[-100:])
    spec = keyword and cursor.attributes().get(keyword[1])
    if keyword and spec and (spellings := _values(spec)):
        return _words((text.strip(keyword[2]) for text in spellings), "Value")
    return None


def _values(spec: AttrSpec) -> list[str]:
    usual = {"bool": (True, False), "type": dtypes.NAMED.values()}
    return [values.describe(value) for value in spec.allowed or usual.get(spec.kind, ())]


def _terms(cursor: Cursor) -> Iterator[Suggestion]:
    scope = cursor.scope
    for name, spec in cursor.attributes().items():
        if not re.search(rf"\b{name}=[^()]*$", cursor.before):
            yield Suggestion(f"{name}=", "Property", attribute_text(spec))
    if not cursor.callee():
        yield from _words(_CLAUSES if cursor.line.strip() else (*KEYWORDS, *_CLAUSES), "Keyword")
    yield from _words([*(name for name, _ in scope.patterns), "splat"], "Struct", "pattern")
    yield from _words(scope.families, "Enum", "family")
    yield from _words(scope.params, "Variable", "parameter")
    yield from _words(CONSTANTS, "Constant")
    yield from _words([*scope.defines, *SPECIAL_FORMS], "Function")
    for name, function in scope.functions.items():
        yield Suggestion(name, "Function", f"{name}({function.signature})")
    yield from _words([*scope.ops, *scope.dialect.op_names()], "Class", "op")


def _words(words: Iterable[str], kind: str, detail: str = "") -> list[Suggestion]:
    return [Suggestion(word, kind, detail) for word in words]
