"""Damaged rule files and packs get an error of ours, or none. `ROUNDS` may be raised at will."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from regraft.authoring.check import check
from regraft.authoring.formatter import formatted
from regraft.authoring.lsp import completion, lookup
from regraft.authoring.lsp.cursor import Cursor
from regraft.errors import RegraftError
from regraft.lang.diagnostics import Source
from regraft.rewrite import examples

ROUNDS = 250
HERE = Path(__file__).parent
RULES = (HERE / "constructs.rules").read_text("utf-8").split("\n\n")
PACK = (HERE / "constructs.yaml").read_text("utf-8")
ODD = [
    *"()[]{}*^|,:;.=-_#&!?'\"\\\t\n\0\x1b\ufeff→名",
    *("**", "->", "::", "- ", "<<", "&a ", "*a", "---", "[]", '""', "(" * 200, "-" * 200),
    *("0", "-1", "0.5", "1e999", "1j", "9" * 30, "9" * 5000, "nan", "true", "i32", "string", "_"),
]
TOKEN = re.compile(r"\w+|\s+|->|.")


def mutated(text, chance):
    """Most changes swap like for like, so that the text gets past the parser."""
    tokens = TOKEN.findall(text)
    words = [token for token in TOKEN.findall(" ".join(RULES) + PACK) if token[0].isalnum()]
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, other = chance.randrange(len(tokens)), chance.randrange(len(tokens))
        match chance.randrange(8):
            case 0:
                tokens[at] = chance.choice(ODD)
            case 1:
                tokens[at : at + chance.randint(1, 4)] = [""]
            case 2:
                tokens[at:at] = tokens[other : other + chance.randint(1, 8)]
            case _:
                at = chance.choice([n for n, t in enumerate(tokens) if t[:1].isalnum()] or [at])
                like = [word for word in words if word[0].isupper() == tokens[at][:1].isupper()]
                tokens[at] = chance.choice(chance.choice((like, like, ODD[-12:])))
    return "".join(tokens)


def try_everything(path, text, chance):
    """Returns whether it loaded."""
    report = check([path], texts={path: text})
    for found in report.diagnostics:
        assert 0 <= found.start <= len(found.source.text)
        assert "\x1b" not in str(found)
    if path.suffix == ".rules":
        with suppress(RegraftError):
            once = formatted(Source(path, text))
            assert formatted(Source(path, once)) == once
    if file := report.files.get(path):
        cursor = Cursor(file.scope, text, chance.randint(0, len(text)), path.suffix == ".yaml")
        completion.suggestions(cursor)
        lookup.explanation(cursor)
        lookup.places(cursor, report.files.values())
        for rule in file.rules if not report.count("error") else ():
            for example in rule.examples:
                with suppress(RegraftError):
                    examples.check(rule, example)
    return not report.count("error")


def sample(suffix, chance):
    if suffix == ".yaml":
        return mutated(PACK, chance)
    return mutated(chance.choice(RULES), chance)


@pytest.mark.parametrize("name", ["constructs.rules", "constructs.yaml"])
def test_the_samples_are_right(name):
    report = check([HERE / name])
    assert not report.diagnostics
    for rule in report.files[(HERE / name).resolve()].rules:
        assert [examples.check(rule, one).problem for one in rule.examples] == [""] * len(
            rule.examples
        )


@pytest.mark.parametrize("suffix", [".rules", ".yaml"])
def test_never_a_traceback(suffix, tmp_path):
    loaded = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        text = sample(suffix, chance)
        try:
            loaded += try_everything(tmp_path.resolve() / f"a{suffix}", text, chance)
        except Exception as error:
            raise AssertionError(f"seed {seed}:\n{text}") from error
    assert 0 < loaded < ROUNDS
