"""Measures the refuter: breaks the shipped rules in small ways, and counts what it catches.

    python tools/mutate_rules.py [--start 0.5] [--share 0.1] [--dialect NAME] [--only RULE]

A mutant drops a tag, drops a condition, swaps two operands of one type or changes a number.
Whether it is really wrong is not for the refuter to say:

- A catch counts only if the real runtime shows a difference too.
- Every other mutant counts as wrong and missed, unless harmless_mutants.txt says why it is right.

Each is tried with its `test` lines removed, and if it survives, again with them.
A hash puts each between 0 and 1. To tune the refuter use those below 0.5, and to score it the rest.
"""

import argparse
import copy
import zlib
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from regraft import dialects
from regraft.authoring.refute.judge import Judge
from regraft.authoring.refute.oracles import real_runtime
from regraft.authoring.refute.search import refute
from regraft.authoring.refute.trial import rewritten
from regraft.errors import RegraftError
from regraft.ir.traits import COMMUTES
from regraft.lang import statements
from regraft.lang.diagnostics import Source
from regraft.lang.rule import Rule
from regraft.pipeline.loader import Loader

HARMLESS = Path(__file__).with_name("harmless_mutants.txt")


class Mutant(NamedTuple):
    rule: Rule
    kind: str
    change: str
    start: int  # of the text that it replaces
    end: int
    text: str

    @property
    def key(self):
        return f"{self.rule.scope.dialect.name} {self.rule.short_name}: {self.change}"

    def load(self):
        """None if it is no valid rule, which `regraft check` would say."""
        scope, statement = self.rule.scope, self.rule.statement
        whole = scope.source.text
        text = whole[statement.start : self.start] + self.text + whole[self.end : statement.end]
        source = Source(scope.source.path, text)
        found, mistakes = statements.parsed(source)
        if mistakes:
            return None
        twin = copy.copy(scope)
        twin.source = source
        rule = Rule(twin, found[0])
        is_valid = all(problem.code == "used-once" for problem in rule.problems())
        return rule if is_valid else None


def mutants(rule):
    """Of a `semantic` rule only the tag is dropped, since it promises nothing else."""
    tags, _, body, _ = rule.statement.syntax.parts
    if rule.builtin or any(case.warns for case in rule.cases):
        return
    for tag in tags.parts:
        text = rule.scope.source.text
        others = ", ".join(text[x.start : x.end] for x in tags.parts if x is not tag)
        span = text.rindex("[", 0, tags.parts[0].start), text.index("]", tags.parts[-1].end) + 1
        yield Mutant(rule, "drop a tag", f"without {tag.text}", *span, others and f"[{others}]")
    if "semantic" not in rule.tags:
        seen = Counter()
        for mutant in (*_dropped(rule, body), *_swapped(rule, body), *_changed(rule, body)):
            seen[mutant.change] += 1
            again = f" (#{seen[mutant.change]})" * (seen[mutant.change] > 1)
            yield mutant._replace(change=mutant.change + again)


def _dropped(rule, body):
    for clause in body.parts[1].parts:
        if clause.kind == "where":
            whole = clause.parts[0]
            for part in whole.parts if whole.kind == "conjunction" else [whole]:
                change = f"without {_short(rule, part)}"
                yield Mutant(rule, "drop a where", change, part.start, part.end, "true")


def _swapped(rule, body):
    """The first two inputs of an op, if they are of one type and do not commute."""
    text = rule.scope.source.text
    for call in body.walk():
        inputs = [part for part in call.parts if part.kind not in ("keyword", "rest", "star")]
        op = rule.scope.op(call.text) if call.kind == "call" else None
        if op and len(inputs) > 1 and not op.traits & COMMUTES and _starts_alike(op):
            a, b = inputs[:2]
            first, between, second = (
                text[a.start : a.end],
                text[a.end : b.start],
                text[b.start : b.end],
            )
            if first != second:
                change = f"swapped in {_short(rule, call)}"
                yield Mutant(
                    rule, "swap operands", change, a.start, b.end, second + between + first
                )


def _starts_alike(op):
    types = [(arg.dtype, arg.type_attr) for arg in op.inputs[:2] if not arg.is_run]
    return len(types) == 2 and types[0] == types[1]


def _changed(rule, body):
    """Each number by one, and each truth value."""
    for term in body.walk():
        for part in term.parts:
            other = (
                {"true": "false", "false": "true"}.get(part.text) if part.kind == "name" else None
            )
            if part.kind == "number" and not part.text.endswith("j"):
                other = str(int(part.text) + 1 if part.text.isdecimal() else float(part.text) + 1)
            if other:
                change = f"{other} for {part.text} in {_short(rule, term)}"
                yield Mutant(rule, "change a constant", change, part.start, part.end, other)


def _short(rule, span):
    return f"`{rule.scope.source.excerpt(span)[:60]}`"


def is_confirmed(rule, counterexample):
    specimen = counterexample.outcome.specimen
    try:
        outcome = rewritten(rule, specimen, real_runtime).run(specimen)
    except RegraftError:
        return False
    return bool(Judge(outcome).difference(outcome.pair.tags))


def verdict(mutant, harmless):
    rule = mutant.load()
    if rule is None:
        return "invalid"
    tests, rule.examples = rule.examples, []
    for caught in ("caught", "caught with tests"):
        finding = refute(rule, advises=False)
        # The runtime may lack a kernel for one counterexample, as for channels first on a CPU.
        others = (refute(rule, seed, advises=False) for seed in range(1, 6))
        for found in chain([finding], others) if finding.counterexample else ():
            if found.counterexample and is_confirmed(rule, found.counterexample):
                return caught
        if finding.counterexample and refute(rule, 0, real_runtime, advises=False).counterexample:
            return caught
        rule.examples = tests
    if mutant.key in harmless:
        return "harmless"
    if finding.counterexample:
        return "unconfirmed"
    return "missed" if finding.graphs else "unexercised"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--start", type=float, default=0.0, help="where that share begins")
    parser.add_argument("--share", type=float, default=1.0, help="of the mutants, chosen by a hash")
    parser.add_argument("--dialect", choices=dialects.NAMES, action="append")
    parser.add_argument("--only", action="append", metavar="RULE")
    arguments = parser.parse_args()
    lines = HARMLESS.read_text(encoding="utf-8").splitlines()
    harmless = {line for line in lines if line[:1].isalpha()}
    counts = defaultdict(Counter)
    for dialect in arguments.dialect or dialects.NAMES:
        for rule in Loader().shipped_rules(dialect):
            for mutant in (
                mutants(rule) if rule.short_name in (arguments.only or [rule.short_name]) else ()
            ):
                if 0 <= zlib.crc32(mutant.key.encode()) / 2**32 - arguments.start < arguments.share:
                    found = verdict(mutant, harmless)
                    counts[mutant.kind][found] += 1
                    print(f"{found:18}{mutant.key}", flush=True)
    counts["all"] = sum(counts.values(), Counter())
    for kind, found in counts.items():
        caught = found["caught"] + found["caught with tests"]
        wrong = caught + found["missed"] + found["unexercised"] + found["unconfirmed"]
        print(f"{kind}: {caught} of {wrong} wrong mutants caught; {dict(found)}")


if __name__ == "__main__":
    main()
