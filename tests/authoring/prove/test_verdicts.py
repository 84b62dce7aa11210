"""The verdicts that the catalogue shows. `tools/prove_rules.py` renews them all."""

import runpy
from pathlib import Path

import pytest

from regraft import dialects
from regraft.authoring.prove.verdicts import prove
from regraft.pipeline.loader import Loader

TOOL = runpy.run_path(str(Path(__file__).parents[3] / "tools" / "prove_rules.py"))
RECORDS = TOOL["recorded"]()
AFFORDABLE = 120  # thousands of steps for a rule


def test_none_is_refuted():
    assert [key for key, (_, status, *_) in RECORDS.items() if status == "refuted"] == []


@pytest.mark.parametrize("dialect", dialects.NAMES)
def test_the_cheap_ones_repeat(dialect):
    wanted, found = {}, {}
    for rule in Loader().shipped_rules(dialect):
        record = TOOL["current"](rule, RECORDS)
        assert record, f"{rule.name} has changed: run tools/prove_rules.py --changed"
        status, steps, _ = record
        if status != "unknown" and int(steps) <= AFFORDABLE:
            wanted[rule.name], found[rule.name] = status, prove(rule, {}, searches=False).status
    assert found == wanted and wanted
