"""docs/inventory.md names only rules that exist, with the tags that they have."""

import re
from pathlib import Path

import pytest

from regraft.lang.loader import Loader

PAGE = (Path(__file__).parents[2] / "docs" / "inventory.md").read_text(encoding="utf-8")
RULES = {rule.name: rule for rule in Loader().shipped_rules("tf")}
MENTION = re.compile(r"`([a-z_]+\.[a-z_0-9]+)`(?: \[([a-z, ]+)\])?")
ROWS = dict(re.findall(r"^\| ([A-Z]\d+) \|.*\| (.*) \|$", PAGE, re.MULTILINE))


@pytest.mark.parametrize(("name", "tags"), sorted(set(MENTION.findall(PAGE))))
def test_a_named_rule_is_shipped_with_those_tags(name, tags):
    assert ", ".join(sorted(RULES[name].tags)) == tags


def test_every_rewrite_has_rules_or_a_reason():
    counts = {"K": 36, "A": 32, "E": 1, "P": 4, "D": 5, "L": 3, "S": 2}
    wanted = [f"{letter}{n + 1}" for letter, count in counts.items() for n in range(count)]
    assert list(ROWS) == [*wanted, "I4", "I5"]
    assert not [row for row, text in ROWS.items() if not re.match(r"None\b.+\.|`\w+\.\w+`", text)]
