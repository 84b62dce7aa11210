"""`regraft test`, as a script sees it."""

import json

import pytest

SQUARE = "rule square:\n    Mul(x, x) -> Square(x)\n"


@pytest.fixture
def regraft(tmp_path, command_line):
    """Runs a command line beside some files, and gives its status, stdout and stderr."""

    def run(line, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text, encoding="utf-8")
        return command_line(line)

    return run


def test_a_right_rule(regraft):
    status, out, err = regraft("test a.rules", a_rules=SQUARE + "test Mul(x, x) -> Square(x)")
    assert (status, err) == (0, "")
    assert out.startswith("ok    a.square  1 test, ")
    assert out.endswith("1 rule: 1 passed\n")


def test_expected_and_actual_are_in_the_notation_of_the_language(regraft):
    tests = "test Mul(Exp(y) as e, e) -> Neg(e)\ntest Mul(x, 2) -> x\ntest Mul(x, x) skips shape"
    status, out, _ = regraft("test a.rules", a_rules=SQUARE + tests)
    assert status == 1
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "FAIL a.square a.rules:1",
        "a.rules:3: the rule gave something else",
        *("test Mul(Exp(y) as e, e) -> Neg(e)", "expected Neg(e)", "actual Square(e)"),
        "a.rules:4: the pattern did not match",
        *("test Mul(x, 2) -> x", "expected x", "actual Mul(x, 2.0)"),
        "a.rules:5: the rule rewrote it",
        *("test Mul(x, x) skips shape", "expected skips shape", "actual Square(x)"),
        "1 rule: 1 failed",
    ]


def test_json(regraft):
    text = "Sub(x, x) -> ZerosLike(x)\nBesselI0(Neg(x)) -> BesselI0(x)"
    status, out, _ = regraft("test a.rules --json --seed 3", a_rules=text)
    report = json.loads(out)
    assert (status, report["seed"]) == (1, 3)
    assert [(r["line"], r["status"]) for r in report["rules"]] == [
        (1, "failed"),
        (2, "unexercised"),
    ]


def test_a_pack_is_tested_with_its_parameters_and_without_the_packs_it_names(regraft):
    rules = "param k: float = 2.0\nrule twice: AddV2(x: f32, x) -> Mul(x, k)"
    pack = "include: [neutral, ./a.rules]\nparams: {k: 3}"
    assert regraft("test a.rules", a_rules=rules)[0] == 0
    status, out, _ = regraft("test p.yaml", p_yaml=pack)
    assert (status, out.splitlines()[-1]) == (1, "1 rule: 1 failed")


def test_one_shipped_rule_of_either_dialect(regraft):
    assert "1 passed" in regraft("test mul_one")[1]
    assert "1 passed" in regraft("test element_of_tuple --dialect hlo")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("test absent.rules", "absent.rules: cannot read"),
        ("test nutral", "did you mean `neutral`"),
        ("test a.rules", "a.rules:1:1: error[unknown-op]"),
        ("test mul_one --oracle xla", "give --oracle tensorflow"),
        ("test mul_one --seed x", "`x` is no count"),
    ],
)
def test_bad_input(regraft, line, message):
    status, out, err = regraft(line, a_rules="Mull(x, x) -> x")
    assert (status, out) == (2, "")
    assert message in err
