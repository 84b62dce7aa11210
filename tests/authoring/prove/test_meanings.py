"""What a proof rests on: the table of meanings, and the lemmas about floats."""

import runpy
from pathlib import Path

import pytest
import z3

from regraft.authoring.prove import floats
from regraft.ir.dtypes import NAMED

TOOL = runpy.run_path(str(Path(__file__).parents[3] / "tools" / "check_meanings.py"))
SMALL = (3, 3)  # bits of exponent and of precision: there are denormals, and all else


def is_valid(formulas):
    solver = z3.SolverFor("QF_FPBV")
    solver.add(z3.Not(z3.And(list(formulas))))
    return solver.check() == z3.unsat


def rounding(name, letters):
    count = 1 if name in ("floor", "rint") else 2
    operands = [z3.FP(letter, z3.FPSort(*SMALL)) for letter in letters[:count]]
    return [*operands, floats.EXACT[name](*operands)]


@pytest.mark.parametrize("name", floats.ALONE)
def test_a_lemma_of_one_operation(name):
    assert is_valid(floats.ALONE[name](*rounding(name, "ab")))


@pytest.mark.parametrize(("first", "second"), floats.PAIRED)
def test_a_lemma_of_two(first, second):
    lemma = floats.PAIRED[first, second]
    assert is_valid(lemma(*rounding(first, "ab"), *rounding(second, "cd")))


@pytest.mark.parametrize(
    ("dialect", "dtype", "ops"),
    [
        ("tf", "f32", "Maximum Relu6 Sign FloorDiv Ceil Pow"),
        ("tf", "i8", "FloorMod RightShift TruncateDiv"),
        ("hlo", "f16", "minimum sign divide"),
        ("hlo", "i32", "remainder shift_right_logical"),
        ("onnx", "f32", "Max LeakyRelu Round"),
    ],
)
def test_elements_against_the_runtime(dialect, dtype, ops):
    for op in ops.split():
        assert TOOL["on_edges"](dialect, op, [NAMED[dtype]]) == (1, []), op


@pytest.mark.parametrize(("dialect", "op"), [("tf", "Bitcast"), ("hlo", "bitcast_convert")])
def test_bits_are_read_as_each_integer_of_their_width(dialect, op):
    assert TOOL["on_edges"](dialect, op, [NAMED["i8"]]) == (2, [])


@pytest.mark.parametrize(
    ("dialect", "ops"),
    [("tf", "MirrorPad Reshape Squeeze"), ("hlo", "pad broadcast"), ("onnx", "Slice Gather")],
)
def test_movement_against_the_runtime(dialect, ops):
    for op in ops.split():
        compared, faults = TOOL["on_drawn_graphs"](dialect, op, 4)
        assert compared >= 4 and not faults, op
