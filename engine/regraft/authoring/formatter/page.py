"""Setting tokens on lines of a given width."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from regraft.authoring.formatter.tokens import CLOSERS, OPENERS, Break, Token

WIDTH = 100
INDENT = 4
_LAST_ALIGNED_COLUMN = 84  # Arguments that would be pushed further right start on a new line.

Run = Sequence[Token]


class Page:
    def __init__(self) -> None:
        self._lines = [""]

    @property
    def text(self) -> str:
        return "".join(f"{line.rstrip()}\n" for line in self._lines).strip("\n") + "\n"

    def start_line(self, token: Token, indent: int) -> None:
        """Write the comments before `token`, and go to where it will stand."""
        self.write_remark(token)
        for comment in token.comments:
            self.new_line(indent, comment.after_blank, comment.text)
        token.comments = []
        self.new_line(indent, token.after_blank)

    def write_remark(self, token: Token) -> None:
        if token.remark:
            self._lines[-1] += f"  {token.remark}"
            token.remark = ""

    def new_line(self, indent: int, after_blank: bool = False, text: str = "") -> None:
        self._lines += [*[""] * after_blank, " " * indent + text]

    def fits(self, run: Run, tail: int = 0) -> bool:
        """Whether a run goes on this line, with room for `tail` more characters."""
        line = self._lines[-1]
        column = len(line) + (run[0].spaced and bool(line.strip()))
        return not run[0].is_commented and _fits(run, WIDTH - column - tail)

    def write(self, run: Run, indent: int, tail: int = 0) -> None:
        """`indent` is that of any further line."""
        if self.fits(run, tail):
            for token in run:
                self._write_token(token, indent)
            return
        outer = list(_outermost(run))
        loosest = min((run[at].breaks for at in outer[1:]), default=Break.NEVER)
        if loosest is Break.NEVER:
            self._break_brackets(run, outer, indent, tail)
            return
        pieces = _cut(run, outer, loosest)
        if loosest is Break.ATTRIBUTES and not all(_fits(p, WIDTH - indent - tail) for p in pieces):
            loosest = Break.COMMA
            pieces = _cut(run, outer, loosest)
        self._fill(pieces, loosest, indent, tail)

    def _fill(self, pieces: list[Run], joint: Break, indent: int, tail: int) -> None:
        """As many pieces on a line as fit; but one to a line, if each is a case to be read."""
        has_calls = any(token.text in OPENERS for piece in pieces for token in piece[2:])
        one_to_a_line = joint < Break.COMMA or joint in (Break.OR, Break.CONDITIONAL)
        one_to_a_line |= joint is Break.ALTERNATIVE and has_calls
        deeper = indent if joint < Break.COMMA else indent + INDENT
        was_broken = False
        for piece in pieces:
            after = tail if piece is pieces[-1] else 0
            must_break = one_to_a_line or was_broken or not self.fits(piece, after)
            if must_break and piece is not pieces[0]:
                self._continue(piece[0], indent)
            first_line = len(self._lines)
            self.write(piece, deeper, after)
            was_broken = len(self._lines) > first_line

    def _break_brackets(self, run: Run, outer: list[int], indent: int, tail: int) -> None:
        for at, following in pairwise([*outer, len(run)]):
            self._write_token(run[at], indent)
            if inside := run[at + 1 : following]:
                after = tail + _width_to_next_break(run[following:])
                line = self._lines[-1]
                column, hanging = len(line), len(line) - len(line.lstrip()) + INDENT
                is_cramped = column > hanging and column + _narrowest(inside) > _LAST_ALIGNED_COLUMN
                if inside[0].is_commented or (is_cramped and not self.fits(inside, after)):
                    column = hanging
                    self._continue(inside[0], column)
                self.write(inside, column, after)

    def _continue(self, token: Token, indent: int) -> None:
        token.after_blank = False
        self.start_line(token, indent)

    def _write_token(self, token: Token, indent: int) -> None:
        if token.is_commented:
            self._continue(token, indent)
        is_spaced = token.spaced and bool(self._lines[-1].strip())
        self._lines[-1] += " " * is_spaced + token.text


def _fits(run: Run, room: int) -> bool:
    room -= len(run[0].text)
    for token in islice(run, 1, None):
        room -= len(token.text) + token.spaced
        if room < 0 or token.is_commented:
            return False
    return room >= 0


def _cut(run: Run, outer: list[int], joint: Break) -> list[Run]:
    cuts = [0, *(at for at in outer[1:] if run[at].breaks <= joint), len(run)]
    return [run[a:b] for a, b in pairwise(cuts)]


def _outermost(run: Run) -> Iterator[int]:
    """Where the tokens are that no brackets of this run enclose."""
    depth = 0
    for at, token in enumerate(run):
        depth -= token.text in CLOSERS
        if not depth:
            yield at
        depth += token.text in OPENERS


def _width_to_next_break(run: Run) -> int:
    width = 0
    for token in run:
        width += len(token.text) + token.spaced
        if token.text == "(":
            break
    return width


def _narrowest(run: Run) -> int:
    """How wide a run is with every break taken, and arguments lined up under the first."""
    widest, column, margins = 0, 0, [0]
    for token in run:
        column = (column if token.breaks is Break.NEVER else margins[-1]) + len(token.text)
        widest = max(widest, column)
        if token.text in OPENERS:
            margins.append(column)
        elif token.text in CLOSERS:
            margins.pop()
    return widest
