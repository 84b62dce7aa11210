"""`regraft optimize`, as a script sees it."""

import json
import os
import subprocess
import sys

import pytest
from support import listings

LISTING = """
    x = Placeholder [2]
    one = Const 1
    zero = Const 0
    scaled = Mul x one
    shifted = AddV2 scaled zero
    output = Exp shifted
"""


@pytest.fixture
def regraft(tmp_path, command_line):
    """Runs a command line beside `in.pbtxt`, and gives its status, stdout and stderr."""
    listings.write(tmp_path / "in.pbtxt", LISTING)
    return command_line


def test_the_summary(regraft):
    status, out, err = regraft("optimize in.pbtxt -o out.pb")
    assert (status, err) == (0, "")
    assert "nodes     6 -> 4" in out
    assert "1  neutral.mul_one" in out
    assert "to a fixed point" in out
    assert "--allow finite would add 1" in out


def test_json_and_stats(regraft):
    summary = json.loads(regraft("optimize in.pbtxt -o out.pb --allow finite --json --stats")[1])
    assert summary["nodes"] == {"before": 6, "after": 2}
    assert summary["bytes"]["after"] == os.path.getsize("out.pb")
    assert {"read", "rewrite", "write"} <= summary["seconds"]["phase"].keys()
    assert "neutral.mul_one" in summary["seconds"]["rule"]


def test_with_no_rewrite_the_output_is_the_input(regraft, tmp_path):
    assert regraft("optimize in.pbtxt -o out.pbtxt --stop-after 0")[0] == 0
    assert (tmp_path / "out.pbtxt").read_bytes() == (tmp_path / "in.pbtxt").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fetch outptu", "did you mean `output`"),
        ("--fetch output:3", "output"),
        ("--feed nothing", "`nothing`"),
        ("--pack defualt", "did you mean `default`"),
        ("--allow finit", "did you mean `finite`"),
        ("--disable mul_onee", "did you mean `mul_one`"),
        ("--param size=3", "unknown parameter `size`"),
        ("--rules absent.rules", "absent.rules"),
        ("--input x=f32[3]", "it is f32[2], not f32[3]"),
        ("--set x=yes", "`yes`"),
        ("--stop-after -1", "--stop-after"),
        ("--to hlo", "cannot be written as hlo"),
        ("--journal in.pbtxt", "would change"),
        ("--journal out.pb", "would change"),
        ("--journal absent/run.jsonl", "absent/run.jsonl: cannot write"),
        ("--fet output", "unrecognized arguments"),
        ("--verfy", "did you mean `--verify`"),
        ("--packs=inference", "did you mean `--pack`"),
        ("--rules inference", "give `--pack inference`"),
        ("--pack float16_weights", "the dialect onnx has one"),
        ("-o absent/out.pb", "there is no folder absent"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(regraft, flags, message):
    status, out, err = regraft(f"optimize in.pbtxt -o out.pb {flags}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert os.listdir() == ["in.pbtxt"]


def test_the_output_is_never_the_input(regraft, tmp_path):
    before = (tmp_path / "in.pbtxt").read_bytes()
    os.symlink("in.pbtxt", "link.pbtxt")
    os.link("in.pbtxt", "hard.pbtxt")
    for output in ("in.pbtxt", "./in.pbtxt", "link.pbtxt", "hard.pbtxt"):
        assert regraft(f"optimize in.pbtxt -o {output}")[0] == 2
    assert (tmp_path / "in.pbtxt").read_bytes() == before


def test_no_fixed_point_is_a_finding(regraft, tmp_path):
    (tmp_path / "a.rules").write_text("rule up: Exp(x) -> Abs(x)\nrule down: Abs(x) -> Exp(x)")
    status, _, err = regraft("optimize in.pbtxt -o out.pb --rules a.rules")
    assert status == 1
    assert "`a.down` and `a.up` undo each other" in err
    assert not os.path.exists("out.pb")


def test_a_name_cannot_steer_the_terminal(regraft, tmp_path):
    listings.write(tmp_path / "in.pbtxt", "x = Placeholder [2]\n y\\033[2J = Exp x")
    (tmp_path / "a.rules").write_text('Exp(_) warn "here"')
    _, out, _ = regraft("optimize in.pbtxt -o out.pb --rules a.rules")
    assert "`y\\x1b[2J`: here" in out


def test_a_saved_rule_file_may_have_a_bom_crlf_and_tabs(regraft, tmp_path):
    text = "\ufeff## größer\r\nrule größe:\r\n\tMul(x, ones) → x\r\n"
    (tmp_path / "a.rules").write_bytes(text.encode())
    assert "1  a.größe" in regraft("optimize in.pbtxt -o out.pb --rules a.rules")[1]


def test_no_tensorflow_is_imported(regraft):
    code = (
        "import sys; from regraft.cli.main import main;"
        "main(['optimize', 'in.pbtxt', '-o', 'out.pb']);"
        "sys.exit(bool({'tensorflow', 'jax', 'jaxlib'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
    assert os.path.exists("out.pb")


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("remove_nodes=Abs", "--param remove_nodes did nothing"),
        ("remove_nodes=Exp,Mull", "the model has no `Mull`; did you mean `Mul`?"),
        ("remove_nodes=Mul", "`scaled`: remove_nodes leaves this Mul"),
        ("remove_attribute=alpha --param set_device=/cpu:0", "remove_attribute did nothing"),
    ],
)
def test_an_edit_that_comes_to_nothing_says_so(regraft, edit, said):
    out = regraft(f"optimize in.pbtxt -o out.pb --pack edit --param {edit}")[1]
    assert said in out and out.count("\nnote") + out.count("\nwarning") == 1


def test_a_shape_as_other_tools_write_it(regraft):
    status, _, error = regraft("optimize in.pbtxt -o out.pb --input x:1,3")
    assert status == 2 and "a shape is written as in `--input 'x=[1,3,?]'`" in error


@pytest.mark.parametrize(("alpha", "warnings"), [(0.2, 0), (0.5, 1)])
def test_removing_an_attribute_that_matters_says_so(regraft, tmp_path, alpha, warnings):
    text = listings.graph_text("x = Placeholder [2]\ny = LeakyRelu x")
    given = f'op: "LeakyRelu" attr {{ key: "alpha" value {{ f: {alpha} }} }}'
    (tmp_path / "in.pbtxt").write_text(text.replace('op: "LeakyRelu"', given))
    summary = regraft.json("optimize in.pbtxt -o out.pb --pack edit --param remove_attribute=alpha")
    assert (summary["changed"], len(summary["warnings"])) == (True, warnings)
