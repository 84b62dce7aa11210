"""What is around the cursor. This reads the text, since a rule that is being typed has no tree."""

from __future__ import annotations

import re
from functools import cached_property

from regraft.ir.ops import AttrSpec, Op
from regraft.lang.diagnostics import Mistake
from regraft.lang.scope import Scope

_WINDOW = 8000  # characters before the cursor, within which its statement must start
_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|#.*')
_STATEMENT = re.compile(r"(?m)^(?!(?:where|let|test|warn|skips)\b)\w|^ *- \w+:")
_BRACKET = re.compile(r"((?:[\w.]+::)?\w*)\??([(\[])|[)\]]")
_DOMAIN = re.compile(r"(?:[\w.]+::)?$")


class Cursor:
    def __init__(self, scope: Scope, text: str, offset: int, is_yaml: bool) -> None:
        self.scope = scope
        self.text = text
        self.start = self.end = offset
        while self.start and _is_in_word(text[self.start - 1]):
            self.start -= 1
        while _is_in_word(text[self.end : self.end + 1]):
            self.end += 1
        self.line = text[text.rfind("\n", 0, self.start) + 1 : self.start]  # up to the word
        self.domain: str = _DOMAIN.findall(self.line[-200:])[0]  # of an op, as in `acme::`
        self.word = self.domain + text[self.start : self.end]
        self.is_yaml = is_yaml

    @cached_property
    def before(self) -> str:
        """The statement up to the word, with its comments and strings blanked."""
        text = self.text[max(0, self.start - _WINDOW) : self.start]

        def blank(found: re.Match[str]) -> str:
            is_kept = self.is_yaml and found[0][0] == '"'  # There, quotes hold rules.
            return found[0] if is_kept else " " * len(found[0])

        text = _QUOTED_OR_COMMENT.sub(blank, text)
        return text[max((found.start() for found in _STATEMENT.finditer(text)), default=0) :]

    @property
    def in_comment(self) -> bool:
        return any(found[0][0] == "#" for found in _QUOTED_OR_COMMENT.finditer(self.line))

    def callee(self, end: int | None = None) -> str:
        """The name before the innermost bracket that is still open, if that is a call's."""
        names: list[str] = []
        for found in _BRACKET.finditer(self.before[:end]):
            if found[2]:
                names.append(found[1] if found[2] == "(" else "")
            else:
                del names[-1:]
        return names[-1] if names else ""

    def ops(self, name: str) -> list[Op]:
        """The ops that a name stands for: its own, a family's, or a `for` variable's."""
        loop = re.search(rf"\bfor:? +{re.escape(name)} +in +([\w |]+)", self.before)
        ops: list[Op | None] = []
        for member in re.findall(r"(?:^|\|) *(\w+)", loop[1]) if loop else [name]:
            try:
                family = self.scope.family(member) if member in self.scope.families else ()
            except Mistake:
                continue
            ops += [group[0] for group in family] or [self.scope.op(member)]
        return [op for op in ops if op]

    def attributes(self) -> dict[str, AttrSpec]:
        """Those of the op whose arguments the cursor is among."""
        return {name: spec for op in self.ops(self.callee()) for name, spec in op.attrs.items()}


def _is_in_word(character: str) -> bool:
    return character.isalnum() or character == "_"
