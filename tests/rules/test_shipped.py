"""The `test` lines of every shipped rule."""

import re
from collections import defaultdict

import pytest

from regraft import dialects
from regraft.lang.library import SHIPPED
from regraft.pipeline.loader import Loader
from regraft.rewrite import examples

LOADER = Loader()
RULES = [(dialect, rule) for dialect in dialects.NAMES for rule in LOADER.shipped_rules(dialect)]


@pytest.mark.parametrize("rule", [pytest.param(r, id=f"{d}-{r.name}") for d, r in RULES])
def test_examples(rule):
    for example in rule.examples:
        assert not (problem := examples.check(rule, example).problem), f"{example.text}: {problem}"
    # A test's graph can hold only ops that are known; test_lint.py shows this rule one that is not.
    if not rule.builtin and rule.name != "lint.unknown_op":
        assert {"rewrite", "warns"} & {example.outcome for example in rule.examples}


@pytest.mark.parametrize("dialect", dialects.NAMES)
def test_a_name_means_one_thing(dialect):
    places = defaultdict(set)
    for path in [*(SHIPPED / dialect).rglob("*.rules"), *(SHIPPED / "common").glob("*.rules")]:
        for name in re.findall(r"(?m)^(?:pattern|family|define) (\w+)", path.read_text("utf-8")):
            places[name].add(path.name)
    assert "ones" in places
    assert not {name: files for name, files in places.items() if len(files) > 1}
