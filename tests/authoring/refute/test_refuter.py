"""The refuter catches each kind of mistake, says what would mend it, and lets right rules be."""

import pytest

from regraft.authoring.refute import search, suite, telling
from regraft.authoring.refute.oracles import real_runtime
from regraft.authoring.refute.trial import rewritten


@pytest.fixture
def loaded(tmp_path):
    def load(text):
        (path := tmp_path / "own.rules").write_text(text, encoding="utf-8")
        (found,) = suite.rules_of([path], "tf").items()
        return found

    return load


@pytest.fixture
def examined(loaded, monkeypatch):
    """By a short search, which is the start of the full one."""
    monkeypatch.setattr(search, "GRAPHS", 64)
    return lambda text, **options: suite.examine(*loaded(text), **options)


HLO = "dialect hlo\n"
WRONG = {
    "NaN": ("Sub(x, x) -> ZerosLike(x)", ["finite"]),
    "the sign of zero": ("AddV2(x, splat(0)) -> x", ["finite"]),
    "NaN is no rounding": ("rule r [rounding]: Sub(x, x) -> ZerosLike(x)", ["finite"]),
    "an infinite input": ("rule r [rounding]: Pow(x: float, 0.5) -> Sqrt(x)", ["finite"]),
    "rounding": ("RealDiv(x: float, c: const) -> Mul(x, const(1 / c))", ["rounding"]),
    "rounding is not finite": ("rule r [finite]: Log1p(x) -> Log(AddV2(x, 1))", ["rounding"]),
    "rounding in a sum": (
        "Mul(MatMul(x, w: const), c: const f32[]) -> MatMul(x, const(w * c))",
        ["rounding"],
    ),
    "more than rounding": ("rule r [rounding, finite]: Expm1(x) -> Sub(Exp(x), 1.001)", []),
    "integers wrap": ("Abs(Square(x: int)) -> Square(x)", []),
    "negative integers": ("FloorDiv(x: i32, y) -> TruncateDiv(x, y)", []),
    "complex numbers": ("Square(Sub(x, y)) -> SquaredDifference(x, y)", []),
    "strings": ("Add(x, y) -> Add(y, x)", []),
    "permutations": (
        "Transpose(Transpose(x, p: const), q: const) -> Transpose(x, const(q[p]))",
        [],
    ),
    "an attribute": ("LeakyRelu(x, alpha=a) -> Maximum(x, Mul(x, a))", []),
    "an open pattern": ("BiasAdd(x, b, **_) -> AddV2(x, b)", []),
    "broadcasting": ("Select(c, x, y) -> SelectV2(c, x, y)", []),
    "unknown sizes": ("BroadcastTo(x, _) -> x", []),
    "empty tensors": (
        "Max(ZerosLike(x: f32[_]), 0) -> Sum(ZerosLike(x), 0)",
        ["finite"],  # The greatest of nothing is -inf.
    ),
    "a second output": ("Unpack(Pack(x, y)) -> x, AddV2(x, y)", []),
    "hlo": (HLO + "subtract(x, x) -> full(0, like=x)", ["finite"]),
    "hlo integers": (HLO + "divide(x: signed, splat(2)) -> shift_right_arithmetic(x, 1)", []),
}
ONNX = "dialect onnx\n"
SWISH = "op Swish(x: T; beta: float = 1.0) -> y: T = Mul(x, Sigmoid(Mul(x, const(beta))))\n"
CAPPED = "Cast(Cast(Minimum(_: u32, c: const[]) as y, DstT=u8), DstT=u32)"
SUBTLE = {
    "a bound": f"{CAPPED} where c <= 256 -> y",
    "a computed bound": f"{CAPPED} where 3 * f64(c) < 770 -> y",
    "the end of a type": "Less(x: int, c: const[]) -> LessEqual(x, const(c - 1))",
    "rank five": "ReverseV2(x, axes: const) where all(axes > 3) -> x",
    "a long axis": "Cast(Cast(Sum(OnesLike(_: i32), _) as n, DstT=u8), DstT=i32) -> n",
    "a broadcast": "ReverseV2(Sub(a, b), [0]) -> Sub(ReverseV2(a, [0]), ReverseV2(b, [0]))",
    "an empty axis": "Max(Maximum(x: i32, c: const[]), axes) -> Maximum(Max(x, axes), c)",
    "an unnamed attribute": "Cumsum(Neg(x: int), axis, **_) -> Neg(Cumsum(x, axis))",
    "a pair of types": """Less(Cast(a: int, DstT=t), Cast(b: int, DstT=t))
        where dtype(a) == dtype(b) and is_int(t) and bits(t) > bits(a) -> Less(a, b)""",
    "a step after a rounding": """rule r [rounding]: Less(Mul(x: f32, c: const[]), 7)
        where 1 < c < 100 -> Less(x, const(7 / c))""",
    "underflow is not finite": "rule r [finite]: Sqrt(Mul(x: float, x)) -> Abs(x)",
    "nor is a NaN of the result's": "rule r [finite]: Neg(Neg(x: float)) -> Mul(x, RealDiv(x, x))",
    "a conditional tag": "rule r [finite if dtype(x) != f64]: AddV2(x: float, splat(0)) -> x",
    "an optional node": "Neg(Abs?(Neg(x))) -> x",
    "a body that is made": SWISH + "rule r [rounding]: Mul(x, Sigmoid(x)) -> Swish(x, beta=1.7)",
    "a body that is matched": SWISH + "rule r [rounding]: Swish(x, **_) -> Mul(x, Sigmoid(x))",
    "a typed argument": "pattern real(v) = v: float\nAddV2(x, real(Neg(y))) -> AddV2(x, y)",
    "a reducer": HLO
    + """reduce(negate(x: signed), zeros as z, dimensions=d, to_apply=f)
        -> negate(reduce(x, z, dimensions=d, to_apply=f))""",
    "an optional input": ONNX
    + """rule r [rounding]:
        Mul(Conv(x, w: const, b?, **rest), k: const[]) -> Conv(x, const(w * k), b, **rest)""",
    "an opset": ONNX + "Neg(Neg(x)) -> x if opset() >= 13 else Abs(x)",
}


@pytest.mark.parametrize("text", SUBTLE.values(), ids=SUBTLE)
def test_a_subtle_mistake_is_found_and_told_as_a_test_line(loaded, text):
    rule, _ = loaded(text)
    counterexample = search.refute(rule, advises=False).counterexample
    found = telling.described(rule, counterexample)
    again, _ = loaded(f"{text}\ntest {found['graph']} -> _")
    assert not suite.failure(again, again.examples[0])


@pytest.mark.parametrize(("text", "tags"), WRONG.values(), ids=WRONG)
def test_a_wrong_rule_is_refuted(examined, text, tags):
    result = examined(text)
    assert result.status == "failed"
    assert result.counterexample["tags"] == tags


RIGHT = {
    "tagged": "rule r [finite]: Sub(x, x) -> ZerosLike(x)",
    "denormals are flushed": "Mul(x, ones) -> Snapshot(x)",
    "a product read transposed": """
        MatMul(Transpose(a, [1, 0]), b, transpose_a=t, **rest)
        -> MatMul(a, b, transpose_a=not t, **rest)""",
    "a conditional tag": "rule r [finite if is_float(x)]: AddV2(x: real, zeros) -> x",
    "a body": SWISH + "Mul(x: float, Sigmoid(x)) -> Swish(x)",
    "onnx": ONNX + "Clip(Clip(x: int, low?, none), none, high: const) -> Clip(x, low, high)",
    "a kernel that subtracts one": """rule r [rounding]:
        Elu(x: f32) -> AddV2(Relu(x), Expm1(Minimum(x, 0)))""",
    "a sweep that gives one element": ONNX
    + """rule r [rounding]:
        ReduceLogSum(x: f32) -> Log(ReduceSum(x))""",
    "runs": "ConcatV2(*[Exp(x) for x in xs], axis) -> Exp(ConcatV2(*xs, axis))",
    "two roots": """rule r [rounding]: MatMul(x, a: const), MatMul(x, b: const)
        let wide = MatMul(x, const(concat([a, b], 1)))
        let both = SplitV(wide, [dim(a, 1), dim(b, 1)], 1, num_split=2)
        -> both[0], both[1]""",
    "a batch norm": """rule r [rounding]:
        FusedBatchNormV3(Conv2D(x, w: const, data_format=f, **conv),
            scale: const, offset: const, mean: const, variance: const,
            is_training=false, epsilon=e, data_format=f, **_).y
        let k = scale / sqrt(variance + e)
        -> BiasAdd(Conv2D(x, const(w * k), data_format=f, **conv),
                   const(offset - mean * k), data_format=f)""",
    "hlo": HLO + "get_tuple_element(tuple(*xs), index=i) -> xs[i]",
}


@pytest.mark.parametrize("text", RIGHT.values(), ids=RIGHT)
def test_a_right_rule_passes(examined, text):
    result = examined(text)
    assert result.status == "passed", result
    assert result.graphs >= 32


def test_a_counterexample_is_shrunk(examined):
    assert examined("Sub(x, x) -> ZerosLike(x)").counterexample == {
        "message": "`Sub(x, x) -> ZerosLike(x)` differs at x = NaN: tag it `finite`",
        "graph": "Sub(x: f32[], x)",
        "becomes": "ZerosLike(x)",
        "inputs": {"x": "NaN"},
        "before": "NaN",
        "after": "0.0",
        "tags": ["finite"],
    }


def test_the_graph_of_a_counterexample_is_a_test_line(examined):
    text = WRONG["permutations"][0]
    found = examined(text).counterexample
    assert not examined(f"{text}\ntest {found['graph']} -> {found['becomes']}").failed_tests


def test_a_test_line_leads_past_a_condition_that_chance_does_not_meet(examined):
    text = "Mul(x, c: const[]) where (c - 1000) * 2 == 469 -> x"
    assert examined(text).status == "unexercised"
    assert examined(f"{text}\ntest Mul(x, 1234.5) -> x").status == "failed"


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("BesselI0(Neg(x)) -> BesselI0(x)", "there is no kernel for BesselI0"),
        ("Abs(x) -> BesselI0(x)", "there is no kernel for BesselI0"),
        ("Neg(x) where rank(x) > 20 -> x", "skipped, most often for `where`"),
        ("op Mine(x: f32) -> y: f32\nMine(Mine(x)) -> x", "Mine"),
    ],
)
def test_what_cannot_be_exercised_does_not_pass(examined, text, obstacle):
    result = examined(text)
    assert result.status == "unexercised"
    assert obstacle in result.obstacle


def test_our_reduce_is_xlas(loaded):
    rule, _ = loaded(SUBTLE["a reducer"])
    outcome = search.refute(rule, advises=False).counterexample.outcome
    real = rewritten(rule, outcome.specimen, real_runtime).run(outcome.specimen)
    assert real.results == outcome.results


def test_rules_that_promise_no_values_do_not_pass_either(examined):
    assert examined("rule r [semantic]: Relu(x) -> x").status == "semantic"
    assert examined('Relu(_) warn "here"').status == "warns"


def test_a_seed_repeats_a_search_and_another_does_not(examined):
    text = WRONG["integers wrap"][0]
    first, again, other = (examined(text, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("oracle", "right", "wrong"),
    [
        ("tensorflow", "BesselI0e(Neg(x)) -> BesselI0e(x)", "BesselI1e(Neg(x)) -> BesselI1e(x)"),
        ("xla", HLO + "popcnt(reverse(x, dimensions=[])) -> popcnt(x)", HLO + "erf(x) -> x"),
    ],
    ids=["tensorflow", "xla"],
)
def test_the_real_runtime_runs_what_we_have_no_kernel_for(
    examined, monkeypatch, oracle, right, wrong
):
    monkeypatch.setattr(search, "GRAPHS", 8)
    assert examined(wrong).status == "unexercised"
    assert examined(wrong, oracle=oracle).status == "failed"
    assert examined(right, oracle="runtime").status == "passed"
