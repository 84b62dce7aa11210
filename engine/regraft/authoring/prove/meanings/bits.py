"""Logic and shifts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import z3

from regraft.authoring.prove.elements import literal
from regraft.authoring.prove.logic import Element
from regraft.authoring.prove.meanings.arithmetic import add, multiply
from regraft.authoring.prove.meanings.elementwise import INTEGER, NUMBER, elementwise
from regraft.authoring.prove.meanings.order import clamp
from regraft.authoring.prove.meanings.table import Operation
from regraft.ir.dtypes import BOOL, DType


@elementwise(f"{INTEGER} bool", tf="LogicalNot Invert", hlo="not", onnx="Not BitwiseNot")
def invert(op: Operation, t: DType, x: Element) -> Element:
    return z3.Not(x) if t is BOOL else ~x


@elementwise(f"{INTEGER} bool", tf="LogicalAnd BitwiseAnd", hlo="and", onnx="And BitwiseAnd")
def both(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.And(x, y) if t is BOOL else x & y


@elementwise(f"{INTEGER} bool", tf="LogicalOr BitwiseOr", hlo="or", onnx="Or BitwiseOr")
def at_least_one(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.Or(x, y) if t is BOOL else x | y


@elementwise(f"{INTEGER} bool", tf="BitwiseXor", hlo="xor", onnx="Xor BitwiseXor")
def just_one(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.Xor(x, y) if t is BOOL else x ^ y


def _on_truth_values(name: str, function: Callable[..., Element], logical: Any) -> None:
    def run(op: Operation, t: DType, x: Element, y: Element) -> Element:
        return (logical if t is BOOL else function)(op, t, x, y)

    run.__name__ = name
    elementwise(f"{NUMBER} bool", hlo=name)(run)


_on_truth_values("add", add, at_least_one)
_on_truth_values("multiply", multiply, both)


def _distance(op: Operation, t: DType, y: Element) -> Element:
    """TensorFlow clamps it to the width. XLA, like the solver, shifts all bits out."""
    return y if op.dialect == "hlo" else clamp(op, t, literal(t, 0), y, literal(t, t.bits - 1))


@elementwise(INTEGER, tf="LeftShift", hlo="shift_left")
def shift_left(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return x << _distance(op, t, y)


@elementwise(INTEGER, tf="RightShift", hlo="shift_right_arithmetic")
def shift_right(op: Operation, t: DType, x: Element, y: Element) -> Element:
    y = _distance(op, t, y)
    return x >> y if t.kind == "int" or op.dialect == "hlo" else z3.LShR(x, y)


@elementwise(INTEGER, hlo="shift_right_logical")
def shift_in_zeros(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.LShR(x, y)
