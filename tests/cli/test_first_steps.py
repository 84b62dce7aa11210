"""The mistakes of a first hour, and what is said of each."""

import runpy
from pathlib import Path

import pytest
from support import listings

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def regraft(command_line):
    runpy.run_path(str(EXAMPLES / "make_onnx_model.py"))["main"]("model.onnx")
    return command_line


@pytest.mark.parametrize(
    ("command", "rule", "advice"),
    [
        ("optimize model.onnx -o o.onnx --rules", "Neg(Neg(x)) -> x", "with `dialect onnx`"),
        ("check", "Gemm(a, b) -> MatMul(a, b)", "for onnx's `Gemm`, start the file with"),
        ("test", "negate(negate(x)) -> x", "start the file with `dialect hlo`"),
    ],
)
def test_a_forgotten_dialect(regraft, command, rule, advice):
    Path("mine.rules").write_text(rule)
    status, _, err = regraft(f"{command} mine.rules")
    assert status == 2 and advice in err


def test_a_dialect_that_is_named_is_meant(regraft):
    Path("mine.rules").write_text("dialect tf\nGemm(a, b) -> MatMul(a, b)")
    assert "onnx" not in regraft("check mine.rules")[2]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("model.onnx", "see `regraft --help`"),
        ("packs lower_hard_swish", "the dialect onnx has one"),
        ("optimize model.onnx -o out.pb", "cannot be written as graphdef, only as onnx"),
        ("show model.keras", "`model.export(FOLDER)`"),
        ("why model.onnx mine.rules", "this is a rule file"),
    ],
)
def test_an_error_says_what_to_do(regraft, command, advice):
    Path("model.keras").touch()
    Path("mine.rules").touch()
    status, _, err = regraft(command)
    assert status == 2 and advice in err


def test_a_pack_of_several_dialects_says_whose_it_is(regraft):
    assert "That is tf's; give --dialect for that of hlo or onnx." in regraft("packs fold")[1]
    assert "--dialect" not in regraft("packs fold --dialect onnx")[1]


def test_show_gives_the_names_that_dim_takes(regraft):
    assert "\ndims      batch\n" in regraft("show model.onnx")[1]


def test_a_suffix_converts_nothing(regraft, tmp_path):
    listings.write(tmp_path / "in.pbtxt", "x = Placeholder [2]")
    status, _, err = regraft("optimize in.pbtxt -o out.tflite")
    assert status == 0 and "out.tflite is written as graphdef" in err
