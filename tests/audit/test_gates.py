"""What makes a build fail: `--expect` and `test --strict`; and what a summary must not hide."""

from pathlib import Path

import pytest
from support import listings

OWN = """
rule twice: AddV2(x, x) -> Mul(x, 2)
rule never: Neg(Neg(x)) -> x
"""


@pytest.fixture(autouse=True)
def sums(regraft):
    listing = "x = Placeholder [2]\na = AddV2 x x\nb = AddV2 a a\nc = AddV2 b x"
    listings.write(Path("sums.pbtxt"), listing)
    Path("own.rules").write_text(OWN)


@pytest.mark.parametrize("command", ["audit", "optimize -o out.pb"])
@pytest.mark.parametrize(
    ("expected", "status"),
    [
        *(("twice=2", 0), ("twice>=1", 0), ("twice<=2", 0), ("never=0", 0), ("own=2", 0)),
        *(("own.t*==2", 0), ("twice=1", 1), ("twice>=3", 1), ("twice<=1", 1), ("never>=1", 1)),
    ],
)
def test_expect(regraft, command, expected, status):
    assert regraft(f"{command} sums.pbtxt --rules own.rules --expect {expected}")[0] == status


def test_too_few_name_the_nearest_miss(regraft):
    line = "audit sums.pbtxt --rules own.rules --expect twice=3 --expect never=0"
    short, met = regraft.json(line, status=1)["expect"]
    assert (short["ok"], short["fired"], met["ok"]) == (False, 2, True)
    assert (short["nearest"]["rule"], short["nearest"]["node"]) == ("own.twice", "c")
    assert "the nearest miss is of own.twice at `c`" in regraft(line)[1]


def test_too_many_are_listed(regraft):
    assert "at `a`, `b`" in regraft("audit sums.pbtxt --rules own.rules --expect twice=1")[1]


def test_a_rule_that_is_held_back_says_so(regraft):
    status, out, _ = regraft("audit in.pbtxt --expect neutral>=2")
    assert status == 1
    assert "`shifted`: skipped (tag): needs --allow finite" in out


def test_expect_in_hlo(regraft):
    assert regraft("audit in.hlo --expect neutral=1")[0] == 0


@pytest.mark.parametrize(
    ("expected", "message"),
    [("twise=1", "did you mean `twice`"), ("twice", "not RULE=N"), ("twice=x", "no count")],
)
def test_a_bad_expectation_costs_no_run(regraft, expected, message):
    regraft.refuses(f"optimize sums.pbtxt -o out.pb --rules own.rules --expect {expected}", message)
    assert not Path("out.pb").exists()


def test_the_summary_lists_every_rule_of_the_user(regraft, monkeypatch):
    monkeypatch.setattr("regraft.cli.summary._MOST_LISTED", 0)
    Path("gate.rules").write_text(OWN + "rule gate: Atan2(x, y) -> Sub(x, y)")
    out = regraft("optimize in.pbtxt -o out.pb --pack default --rules gate.rules")[1]
    assert "1  gate.gate" in out
    assert "other rules" in out
    assert "no match  `gate.twice`, `gate.never`" in out


def test_strict_fails_a_rule_that_was_not_exercised(regraft, monkeypatch):
    monkeypatch.setattr("regraft.authoring.refute.search.GRAPHS", 8)
    Path("opaque.rules").write_text("op Twice(x: T) -> y: T\nAddV2(x, x) -> Twice(x)")
    assert regraft("test opaque.rules")[0] == 0
    status, out, _ = regraft("test opaque.rules --strict")
    assert (status, out[:4]) == (1, "FAIL")


def test_time(regraft, without_runtimes, monkeypatch):
    monkeypatch.setattr("regraft.audit.verify.timing._ENOUGH", 0.01)
    assert regraft.json("verify sums.pbtxt sums.pbtxt --time")["seconds"].keys() == {
        "before",
        "after",
    }
    assert "run time" in regraft("optimize in.hlo -o out.hlo --verify --time")[1]
    regraft.refuses("optimize in.hlo -o out.hlo --time", "--time")
