"""Functions that each kernel approximates in its own way. `reals` says what they approximate."""

from __future__ import annotations

from typing import Any

import z3

from regraft.authoring.prove import floats
from regraft.authoring.prove.elements import literal, opaque, rounded
from regraft.authoring.prove.fields import TensorField, mapped
from regraft.authoring.prove.logic import Element, Formula, all_of, implies, negated
from regraft.authoring.prove.meanings.elementwise import REAL, elementwise, reading
from regraft.authoring.prove.meanings.table import Operation, meaning
from regraft.authoring.prove.paths import assume
from regraft.ir.dtypes import BF16, F32, DType


def _is_natural(op: Operation, t: DType, x: Element, y: Element) -> Formula:
    return op.dialect != "tf" or y >= 0


@elementwise(REAL, runs_if=_is_natural, tf="Pow", hlo="power", numpy="power")
def power(op: Operation, t: DType, x: Element, y: Element) -> Element:
    result, one = opaque("power", t, x, y), literal(t, 1)
    if t.is_integer:
        return z3.If(y == 0, one, z3.If(y == 1, x, z3.If(y == 2, x * x, result)))
    if op.dialect == "numpy":
        is_whole = floats.computed("rint", y) == y
        is_exact = z3.Or(floats.is_power_of_two(result), z3.Not(z3.fpIsNormal(result)))
        assume(implies(z3.And(x == literal(t, 2), is_whole), is_exact))
        return result
    is_signalling = t is BF16 and op.dialect == "tf" and z3.fpIsNaN(x)  # It may be, at least.
    assume(implies(all_of([z3.fpIsZero(y), negated(is_signalling)]), result == one))
    assume(implies(y == one, result == x) if op.dialect == "tf" else True)
    return result


@meaning(onnx="Pow")
def power_of_any_type(op: Operation, x: TensorField, y: TensorField) -> Any:
    if x.dtype.kind != "float" or y.dtype.kind != "float":
        return mapped(x.dtype, lambda a, b: opaque("raise", x.dtype, a, b), [x, y])
    return mapped(x.dtype, lambda a, b: opaque("power", x.dtype, a, b), [x, y])


@elementwise("float", shaping=reading("alpha", "beta"), onnx="HardSigmoid")
def hard_sigmoid(op: Operation, t: DType, x: Element) -> Element:
    """A kernel may round its product and its sum as one."""
    return opaque("hard_sigmoid", t, x, *(rounded(op.real(n), F32) for n in ("alpha", "beta")))


def _approximation(name: str, *, is_positive: bool = False, **names: Any) -> None:
    def run(op: Operation, t: DType, x: Element) -> Element:
        result = opaque(name, t, x)
        assume(not is_positive or z3.Not(z3.fpIsNegative(result)))
        return result

    run.__name__ = name
    elementwise("float", **names)(run)


_approximation("reciprocal", tf="Reciprocal Inv")
_approximation("sqrt", tf="Sqrt", hlo="sqrt", onnx="Sqrt")
_approximation("rsqrt", tf="Rsqrt", hlo="rsqrt")
_approximation("exp", is_positive=True, tf="Exp", hlo="exponential", onnx="Exp")
_approximation("expm1", tf="Expm1", hlo="exponential_minus_one")
_approximation("log", tf="Log", hlo="log", onnx="Log")
_approximation("log1p", tf="Log1p", hlo="log_plus_one")
_approximation("sigmoid", tf="Sigmoid", hlo="logistic", onnx="Sigmoid")
_approximation("softplus", tf="Softplus", onnx="Softplus")
_approximation("softsign", tf="Softsign", onnx="Softsign")
_approximation("hard_swish", onnx="HardSwish")
_approximation("elu", tf="Elu")
_approximation("selu", tf="Selu")
_approximation("erf", tf="Erf", hlo="erf", onnx="Erf")
_approximation("erfc", tf="Erfc")
_approximation("sin", tf="Sin", hlo="sine", onnx="Sin")
_approximation("cos", tf="Cos", hlo="cosine", onnx="Cos")
for _name in ("tan", "tanh", "sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh"):
    _approximation(_name, tf=_name.title(), hlo=_name, onnx=_name.title())
for _name in ("sqrt", "exp", "log", "log2"):  # NumPy's are not the runtimes'.
    _approximation(f"numpy {_name}", numpy=_name)
