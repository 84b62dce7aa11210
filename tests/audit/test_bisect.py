"""`regraft bisect`"""

import math
from pathlib import Path

import pytest
from support import listings

LAYERS = 40
WRONG = "--pack neutral --rules wrong.rules"


def chain(wrong_at):
    """One right rewrite in each layer, and a wrong one in one."""
    lines = ["n0 = Placeholder [2]", "one = Const 1"]
    for layer in range(1, LAYERS + 1):
        op = "Tanh" if layer == wrong_at else "Neg"
        lines += [f"m{layer} = Mul n{layer - 1} one", f"n{layer} = {op} m{layer}"]
    listings.write(Path("in.pbtxt"), "\n".join(lines))
    Path("wrong.rules").write_text("\nrule bend: Tanh(x) -> Sin(x)")


@pytest.mark.parametrize("layer", [1, 17, LAYERS])
def test_it_names_the_rule_and_the_node_in_few_runs(regraft, without_runtimes, layer):
    chain(layer)
    found = regraft.json(f"bisect in.pbtxt {WRONG}", status=1)
    culprit = found["culprit"]
    assert (culprit["rule"], culprit["root"]) == ("wrong.bend", f"n{layer}")
    assert culprit["bindings"] == {"x": f"m{layer}"}
    assert found["rewrites"] == LAYERS + 1
    assert found["checks"] <= 2 + math.ceil(math.log2(LAYERS + 1))
    assert not found["verify"]["ok"]


def test_in_words_and_in_tensorflow(regraft):
    chain(5)
    status, out, err = regraft(f"bisect in.pbtxt {WRONG}")
    assert status == 1
    assert out.startswith(
        "rule      wrong.bend, at wrong.rules:2\nnode      `n5`\nbindings  x = m5\n"
    )
    assert "after 0 rewrites: good" in err


def test_a_module(regraft):
    Path("wrong.rules").write_text("dialect hlo\nrule bend: tanh(x) -> sine(x)")
    assert regraft.json(f"bisect in.hlo {WRONG}", status=1)["culprit"]["root"] == "bent"


def test_a_right_run_takes_one_check(regraft):
    found = regraft.json("bisect in.pbtxt")
    assert (found["passes"], found["checks"], found["culprit"]) == (True, 1, None)


def test_the_edits_that_flags_ask_for_are_never_blamed(regraft):
    chain(9)
    assert regraft.json(f"bisect in.pbtxt {WRONG} --input n3", status=1)["culprit"]["root"] == "n9"


@pytest.mark.parametrize("command", ["grep Tanh", "cat {} | grep Tanh"])
def test_the_users_own_check(regraft, monkeypatch, tmp_path, command):
    awkward = tmp_path / "a b; $(touch ran)"
    awkward.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(awkward))
    chain(23)
    found = regraft.json(f"bisect in.pbtxt {WRONG}", "--run", command, status=1)
    assert found["culprit"]["root"] == "n23"
    assert not Path("ran").exists()
    assert not list(awkward.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--run", "false"], "fails before any rule"),
        (["--run", "./no-such-check"], "cannot run"),
        (["--run", " "], "needs a command"),
        (["--run", "true", "--seed", "1"], "does nothing with --run"),
    ],
)
def test_a_check_that_tells_nothing(regraft, words, message):
    regraft.refuses("bisect in.pbtxt", message, *words)
