"""The refuter, on every shipped rule. `regraft test rules` makes the whole search."""

import pytest

from regraft import dialects
from regraft.authoring.refute import search, suite, telling
from regraft.lang import library

RULES = [
    pair for name in dialects.NAMES for pair in suite.rules_of(library.shipped(name), name).items()
]
SHARES = 4  # so that several cores can take them


@pytest.mark.parametrize("share", range(SHARES))
def test_none_is_refuted_and_nine_in_ten_are_exercised(share, monkeypatch):
    monkeypatch.setattr(search, "GRAPHS", 8)
    monkeypatch.setattr(search, "_GRAPHS_PER_CASE", 2)
    results = [suite.refutation(rule, params) for rule, params in RULES[share::SHARES]]
    refuted = [result for result in results if result.counterexample]
    told = (f"{r.rule}: {telling.of_counterexample(r.counterexample)}" for r in refuted)
    assert not refuted, "\n".join(told)
    rewriting = [result for result in results if result.status != "warns"]
    unexercised = [result.rule for result in rewriting if result.status == "unexercised"]
    assert len(unexercised) <= len(rewriting) / 10, unexercised
