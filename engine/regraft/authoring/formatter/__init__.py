"""The formatter. It changes white space, drops trailing commas, and touches nothing else."""

from __future__ import annotations

from itertools import pairwise

from regraft import limits
from regraft.authoring.formatter.page import INDENT, Page, Run
from regraft.authoring.formatter.tokens import CLOSERS, OPENERS, Break, Token, Tokens
from regraft.lang.diagnostics import InvalidRules, Mistake, Source
from regraft.lang.parser import parse_past_errors
from regraft.lang.syntax import Syntax


def formatted(source: Source) -> str:
    """The text of a rule file in the one layout. Raises `InvalidRules` if it does not parse."""
    file, mistakes = parse_past_errors(source.text)
    if mistakes:
        raise InvalidRules(mistake.within(source) for mistake in mistakes)
    if not source.text.strip():
        return ""
    try:
        return _Formatter(Tokens(source.text, file)).file(file)
    except Mistake as mistake:
        raise InvalidRules([mistake.within(source)]) from None


class _Formatter:
    def __init__(self, tokens: Tokens) -> None:
        _limit_brackets(tokens.all)
        self.tokens = tokens
        self.page = Page()

    def file(self, file: Syntax) -> str:
        previous = None
        for statement in file.parts:
            self._separate(previous, statement, self._run(statement)[0])
            if statement.kind == "rule":
                self._named_rule(statement)
            elif statement.kind == "anonymous":
                self._body(statement.parts[0])
                self._examples(statement.parts[1])
            else:
                wheres = [part for part in statement.parts if part.kind == "where"]
                self._clauses(self._cut(statement, [w.start for w in wheres]), INDENT, INDENT)
            previous = statement
        self._separate(previous, None, self.tokens.all[-1])
        return self.page.text

    def _separate(self, previous: Syntax | None, following: Syntax | None, token: Token) -> None:
        """A named rule has a blank line on each side. An indented comment below it is its own."""
        self.page.write_remark(token)
        comments = token.comments
        while previous and previous.kind == "rule" and comments:
            text, column, after_blank = comments[0]
            if after_blank or text.startswith("##") or column <= (token.column if following else 0):
                break
            self.page.new_line(INDENT, text=comments.pop(0).text)
        if previous and "rule" in (previous.kind, following and following.kind):
            if comments:
                comments[0] = comments[0]._replace(after_blank=True)
            else:
                token.after_blank = True
        self.page.start_line(token, 0)

    def _named_rule(self, rule: Syntax) -> None:
        _, loops, body, examples = rule.parts
        heading = self._run(rule._replace(end=body.start))
        for loop in loops.parts:
            self.tokens.all[self.tokens.index(loop.start) - 1].breaks = Break.SIGNATURE
        self.page.write(heading, 2 * INDENT)
        self._start_clause(self._run(body), INDENT)
        if body.kind == "builtin":
            self.page.write(self._run(body), 2 * INDENT)
        else:
            self._body(body)
        self._examples(examples)

    def _body(self, body: Syntax) -> None:
        _, clauses, outcome = body.parts
        starts = [self._with_keyword(c) if c.kind == "let" else c.start for c in clauses.parts]
        is_short = [clause.kind for clause in clauses.parts] in ([], ["where"])
        self._clauses(self._cut(body, [*starts, outcome.start]), INDENT, INDENT, is_short)

    def _examples(self, examples: Syntax) -> None:
        for example in examples.parts:
            _, overrides, outcome = example.parts
            starts = [overrides.start, outcome.start] if overrides.parts else [outcome.start]
            clauses = self._cut(example._replace(start=self._with_keyword(example)), starts)
            self.page.start_line(clauses[0][0], INDENT)
            self._clauses(clauses, 2 * INDENT, INDENT + len("test "))

    def _clauses(self, clauses: list[Run], indent: int, hang: int, may_join: bool = True) -> None:
        """All on one line, or each on its own. `hang` is the indent within the first."""
        whole = [token for clause in clauses for token in clause]
        if may_join and self.page.fits(whole):
            self.page.write(whole, indent)
            return
        self.page.write(clauses[0], hang)
        for clause in clauses[1:]:
            self._start_clause(clause, indent)
            is_result = clause[0].text in ("->", "→")
            self.page.write(clause, indent + (len(clause[0].text) + 1 if is_result else INDENT))

    def _start_clause(self, clause: Run, indent: int) -> None:
        clause[0].after_blank &= bool(clause[0].comments)
        self.page.start_line(clause[0], indent)

    def _with_keyword(self, syntax: Syntax) -> int:
        """Where a `let` or a `test` starts; the tree leaves the word out."""
        return self.tokens.all[self.tokens.index(syntax.start) - 1].start

    def _run(self, syntax: Syntax) -> Run:
        return self._cut(syntax, [])[0]

    def _cut(self, syntax: Syntax, offsets: list[int]) -> list[Run]:
        cuts = map(self.tokens.index, [syntax.start, *offsets, syntax.end])
        return [self.tokens.all[a:b] for a, b in pairwise(cuts)]


def _limit_brackets(tokens: Run) -> None:
    """Parentheses leave no trace in the tree, so its limit on nesting does not cover them."""
    depth = 0
    for token in tokens:
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
        if depth > limits.NESTING:
            at = Syntax("", "", (), token.start, token.start + 1)
            raise Mistake(at, "limit", f"this is nested more than {limits.NESTING} deep")
