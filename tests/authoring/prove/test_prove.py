"""Verdicts on small rules. Most come in pairs: a right rule, and its nearest wrong neighbour."""

import json

import pytest

from regraft.authoring.prove.verdicts import prove
from regraft.authoring.refute.suite import rules_of
from regraft.cli.main import main

HLO, ONNX = "dialect hlo\n", "dialect onnx\n"
BYTE = "Cast(Cast(Minimum(Maximum(_: i32, 0), c: const[]) as y, DstT=u8), DstT=i32)"
CLAMP = "Minimum(Maximum(x: i8, a: const), b: const)"
DOUBLE = "op Double(x: T) -> y: T = AddV2(x, x)\n"
PADS = "pad(pad(x, v, low=a, high=b, interior=i), v, low=c, high=d, interior=j)"
JOINED_PADS = "hlo::pad(x, v, low=a + c, high=b + d, interior=i)"

VERDICTS = {
    "proved": [
        "Sub(AddV2(x: int, y), y) -> x",
        "Neg(Floor(Neg(x))) -> Ceil(x)",
        "Mul(x: f32, ones) -> x",
        "rule r [finite]: SelectV2(Less(x: f16, 0), Neg(x), x) -> Abs(x)",
        "rule r [finite if is_float(x)]: Sub(x: real, x) -> ZerosLike(x)",
        "Relu(x: f32) -> Maximum(0, x)",
        f"{BYTE} where 0 <= c <= 255 -> y",
        "Greater(x: i8, c: const[]) where c < 127 -> GreaterEqual(x, const(c + 1))",
        f"{CLAMP} where all(a <= b) -> Maximum(Minimum(x, b), a)",
        "Softmax(Neg(Neg(x))) -> Softmax(x)",
        f"{DOUBLE}Mul(x: f32, 2) -> Double(x)",
        f"{HLO}multiply(x: f32, splat(-1)) -> negate(x)",
        f"{ONNX}Where(Not(c), a, b) -> Where(c, b, a)",
    ],
    "bounded": [
        "ConcatV2(Neg(a), Neg(b), 0) -> Neg(ConcatV2(a, b, 0))",
        "MatMul(Transpose(a, [1, 0]), b) -> MatMul(a, b, transpose_a=true)",
        "Transpose(x, p: const[2]) where [a for a in p if a >= 0] == [0, 1] -> x",
        f"{ONNX}Squeeze(Unsqueeze(x, [0]), [0]) -> x",
    ],
    "real": [
        "rule r [rounding]: RealDiv(x: f32, Sqrt(y)) -> Mul(x, Rsqrt(y))",
        "rule r [rounding, finite]: Log(Exp(x: f32)) -> x",
        f"{ONNX}rule r [rounding]: HardSwish(x) -> Mul(x, HardSigmoid(x, alpha=1 / 6))",
    ],
    "refuted": [
        "SelectV2(Less(x: f16, 0), Neg(x), x) -> Abs(x)",
        "rule r [finite if is_int(x)]: Sub(x: real, x) -> ZerosLike(x)",
        f"{BYTE} where 0 <= c <= 256 -> y",
        "Greater(x: i8, c: const[]) -> GreaterEqual(x, const(c + 1))",
        f"{CLAMP} where any(a <= b) -> Maximum(Minimum(x, b), a)",
        "Transpose(x, p: const) where list(p[:3]) == range(min(3, len(p))) -> x",
        "Transpose(ConjugateTranspose(x, [1, 0]), [1, 0]) -> x",
        "Transpose(x: f32[_, _], [1, 0]) -> x",
        "Reshape(Transpose(x: f32[2, 3], [1, 0]), [2, 3]) -> x",
        "Div(x: i32, y) -> RealDiv(x, y)",
        "Mul(x: i32, y) -> Mul(Div(Mul(x, y), y), y)",
        "MatMul(Transpose(a, [1, 0]), b) -> MatMul(a, b, transpose_b=true)",
        "Sub(x: i8, y) where users(x) == 1 -> Sub(y, x)",
        f"{DOUBLE}Mul(x: f32, 3) -> Double(x)",
        f"{HLO}divide(x: signed, splat(2)) -> shift_right_arithmetic(x, full(1, like=x))",
        f"{HLO}reverse(x: f32[2], dimensions=[0]) -> x",
        f"{HLO}{PADS} where all([n == 0 for n in [*i, *j]]) -> {JOINED_PADS}",
        f"{ONNX}Not(Less(a: f32, b)) -> GreaterOrEqual(a, b)",
    ],
    # Each is wrong, in a way that the solver cannot see.
    "unknown": [
        "Softmax(Transpose(x, p: const)) -> Transpose(Softmax(x), p)",
        "PopulationCount(Cast(x: i8, DstT=i32)) -> PopulationCount(x)",
        "Cumsum(x, 0, exclusive=true) -> Cumsum(x, 0)",
        "rule r [rounding]: Erf(x: f32) -> Tanh(x)",
        f"{ONNX}rule r [rounding]: HardSwish(x: f32) -> Mul(x, HardSigmoid(x))",
        "rule r [rounding]: Mul(RealDiv(x: f32, y), y) -> x",
        "rule r [rounding, finite]: Log(Mul(x: f32, y)) -> AddV2(Log(x), Log(y))",
        "Neg(x: f8e4m3fn) -> x",
        "Neg(x: f32) where rank(x) < 0 -> x",
    ],
}


@pytest.fixture
def file_of(tmp_path):
    def write(text):
        (tmp_path / "mine.rules").write_text(text)
        return tmp_path / "mine.rules"

    return write


@pytest.mark.parametrize(("status", "text"), [(s, t) for s in VERDICTS for t in VERDICTS[s]])
def test_the_solver_alone(file_of, status, text):
    (rule,) = rules_of([file_of(text)], "tf")
    proof = prove(rule, {}, searches=False)
    assert proof.status == status, proof.obstacle


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("Cumsum(Cumsum(x, a), b) -> Cumsum(Cumsum(x, b), a)", "Cumsum has no meaning yet"),
        ("rule r [semantic]: Neg(x) -> x", "it is semantic, so it claims nothing of values"),
        ("Neg(x) -> x if bytes(x) < 0 else Neg(x)", "the function `bytes` has no meaning yet"),
    ],
)
def test_it_names_what_stood_in_the_way(file_of, text, obstacle):
    (rule,) = rules_of([file_of(text)], "tf")
    proof = prove(rule, {}, searches=False)
    assert (proof.status, proof.obstacle) == ("unknown", obstacle)


def test_the_command(file_of, capsys):
    path = file_of("rule a: Neg(Neg(x)) -> x\nrule b: Softmax(Neg(x: f32)) -> Softmax(x)\n")
    assert main(["prove", str(path), "--json"]) == 1
    right, wrong = json.loads(capsys.readouterr().out)["rules"]
    assert (right["rule"], right["status"]) == ("mine.a", "proved")
    assert wrong["status"] == "refuted" and wrong["counterexample"]["inputs"]


def test_unknown_fails_only_if_strict(file_of):
    path = str(file_of("rule r [semantic]: Neg(x) -> x"))
    assert (main(["prove", path]), main(["prove", path, "--strict"])) == (0, 1)
