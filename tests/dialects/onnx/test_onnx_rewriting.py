"""What the gate knows of ONNX: names, defaults, captures, randomness, functions and opsets."""

from contextlib import suppress

import numpy as np
import onnx
import pytest
from support import random_onnx
from support.onnx_models import answers, assert_agree, dims, nodes, ops, optimize, parse

import regraft
from regraft.errors import ModelError


def rules(text):
    return regraft.parse_rules(f"dialect onnx\n{text}")


def skips(model, text):
    return dict(regraft.optimize(regraft.load(model), rules(text)).journal.skips)


def test_random_models_keep_their_answers():
    default = regraft.load_rules("default", dialect="onnx")
    faults = {}
    for seed in range(40):
        with suppress(random_onnx.NoOracle):
            faults[seed] = random_onnx.fault(seed, default)
    assert len(faults) > 35 and not any(faults.values()), faults


# Names.


def test_an_output_takes_over_the_value_that_it_forwarded():
    result = optimize(parse("g (float[2] x) => (float[2] y) { e = Exp(x) y = Identity(e) }"))
    assert [(node.op_type, *node.output) for node in result.graph.node] == [("Exp", "y")]


def test_an_identity_stays_between_an_output_and_an_input_or_another_output():
    model = parse("""g (float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] c) {
        n = Neg(x) a = Neg(n) b = Abs(x) c = Abs(x) }""")
    result = optimize(model)
    assert ops(result) == ["Abs", "Identity", "Identity"]
    assert result.graph.output == model.graph.output
    assert_agree(model, result)


def test_an_initializer_that_is_an_input_is_no_constant_until_frozen():
    model = parse(
        "g (float[2] x, float[2] c = {1, 2}) => (float[2] y) { d = Neg(c) y = Max(x, d) }"
    )
    assert_agree(model, optimize(model), c=np.float32([-9, 9]))
    frozen = optimize(model, freeze=True)
    assert (ops(frozen), [x.name for x in frozen.graph.input]) == (["Max"], ["x"])
    assert ops(optimize(model, freeze=True, feed="c")) == ["Max", "Neg"]


def test_the_summary_hints_at_freezing(tmp_path, command_line):
    model = parse(
        "g (float[2] x, float[2] c = {1, 2}) => (float[2] y) { d = Neg(c) y = Max(x, d) }"
    )
    onnx.save(model, tmp_path / "in.onnx")
    assert "--freeze" in command_line("optimize", "in.onnx", "-o", "out.onnx")[1]
    assert "--freeze" not in command_line("optimize", "in.onnx", "-o", "out.onnx", "--freeze")[1]


# Subgraphs and functions.


def test_a_value_goes_once_no_branch_reads_it():
    model = parse("""g (float[2] x, bool p) => (int64[1] y) { e = Exp(x) y = If(p) <
        then_branch = a () => (int64[1] u) { u = Shape(e) },
        else_branch = b () => (int64[1] v) { v = Constant<value_ints = [7]>() }> }""")
    assert ops(optimize(model)) == ["If"]


def test_a_branch_makes_its_own_outputs():
    model = parse("""g (float[2] x, bool p) => (float[2] y) { y = If(p) <
        then_branch = a () => (float[2] u) { n = Neg(x) u = Neg(n) },
        else_branch = b () => (float[2] v) { v = Identity(x) }> }""")
    assert ops(optimize(model)) == ["Identity", "Identity", "If"]


def test_random_nodes_are_neither_folded_nor_merged():
    model = parse("""g () => (float[2] y) {
        a = RandomNormal<shape = [2]>() b = RandomNormal<shape = [2]>() y = Sub(a, b) }""")
    assert ops(optimize(model)) == ["RandomNormal", "RandomNormal", "Sub"]


CALLS = """g (float[2, 1] x) => (float[2] a, float[2] b) {
        a = my.F<slope = 2.0, axes = [1]>(x) b = my.F(x) }
    <domain: "my", opset_import: ["": 11]>
    F <axes, slope: float = 4.0> (x, low) => (y) {
        c = Clip(x, low) l = LeakyRelu<alpha: float = @slope>(c)
        y = Squeeze<axes: ints = @axes>(l) }"""


def test_no_rule_matches_a_node_whose_attribute_has_no_value_yet():
    model = regraft.load(parse(CALLS, 11, domains=["my"]))
    assert not regraft.optimize(model, rules("LeakyRelu(x, **_) -> Relu(x)")).changed


@pytest.mark.parametrize("opset", [None, 18])
def test_inlining_binds_attributes_defaults_and_omitted_inputs(opset):
    model = parse(CALLS, 11, domains=["my"])
    result = optimize(model, opset=opset)
    assert not result.functions and [x.domain for x in result.opset_import] == [""]
    assert_agree(model, result, x=np.float32([[-1], [3]]))


SWISH = """op acme::Swish(x: T, shift?: T; beta: float = 1.0) -> y: T
    = Mul(x if shift == none else Add(x, shift), Sigmoid(Mul(x, const(beta))))
    Mul(x, Sigmoid(Mul?(x, b: const float[] or 1))) -> acme::Swish(x, beta=float(b))"""


def test_an_op_with_a_body_is_written_as_a_local_function():
    model = parse(
        """g (float[3] x) => (float[3] y) <float two = {2}> {
        s = Sigmoid(x) a = Mul(x, s) t = Sigmoid(a) b = Mul(a, t)
        d = Mul(b, two) u = Sigmoid(d) y = Mul(b, u) }""",
        ir_version=7,
    )
    result = optimize(model, rules(SWISH))
    assert [(node.domain, node.op_type) for node in result.graph.node] == [("acme", "Swish")] * 3
    assert [function.overload for function in result.functions] == ["", "2"]
    assert_agree(model, result)
    assert [node.op_type for node in optimize(result).graph.node] == ["Swish"] * 3


def test_an_op_of_another_domain_is_imported():
    model = parse("g (float[3] x) => (float[3] y) { y = Gelu(x) }", 20)
    result = optimize(model, rules("Gelu(x) -> com.microsoft::Gelu(x)"))
    assert {x.domain: x.version for x in result.opset_import} == {"": 20, "com.microsoft": 1}
    assert_agree(model, result, 1e-6)


# Opsets.

AXES = {
    9: """g (float[2, 3] x) => (float[2] y) {
        n = Neg(x) y = ReduceMax<axes = [1], keepdims = 0>(n) }""",
    18: """g (float[2, 3] x) => (float[2] y) <int64[1] a = {1}> {
        n = Neg(x) y = ReduceMax<keepdims = 0>(n, a) }""",
}


@pytest.mark.parametrize("opset", AXES)
def test_one_rule_serves_whether_axes_is_an_attribute_or_an_input(opset):
    rule = "ReduceMax(Neg(x), [1], keepdims=0) -> Squeeze(Neg(ReduceMin(x, [-1])), [-1])"
    result = optimize(model := parse(AXES[opset], opset), rules(rule))
    assert ops(result) == ["Neg", "ReduceMin", "Squeeze"]
    assert_agree(model, result)


@pytest.mark.parametrize(
    ("dtype", "result", "code"),
    [
        ("float", "Gelu(x)", "opset"),
        ("float", "Softmax(x, axis=0)", "opset"),
        ("float", "ReduceSum(x, Shape(y))", "opset"),
        ("float", "Reshape(x, [2, 2], allowzero=1)", "opset"),
        ("int32", "Max(x, y)", "opset"),
        ("int32", "Gemm(x, x, x)", "kernel"),
    ],
)
def test_what_the_opset_or_the_runtime_lacks_is_a_skip(dtype, result, code):
    model = parse(
        f"g ({dtype}[2, 2] x, {dtype}[?, 2] y) => ({dtype}[2, 2] z) {{ z = Sub(x, y) }}", 11
    )
    assert skips(model, f"Sub(x, y) where rank(y) == 2 -> {result}") == {code: 1}


@pytest.mark.parametrize(
    ("old", "new", "body"),
    [
        (
            9,
            18,
            "c = Clip<min = 0.0>(x) p = Pad<pads = [0,0,1,0,0,0,-1,0], value = 2.0>(c) y = "
            "Slice<starts = [0], ends = [9]>(p)",
        ),
        (9, 18, "a, b = Split<axis = 2>(x) y = Concat<axis = 2>(b, a)"),
        (9, 13, "s = Constant<value = float[4] {1, 1, 1.5, 2}>() y = Upsample(x, s)"),
        (10, 13, "s = Constant<value = float[4] {1, 1, 0.75, 0.5}>() y = Resize(x, s)"),
        (11, 13, "y = Softmax<axis = 1>(x)"),
        (13, 11, "y = Softmax<axis = 1>(x)"),
        (
            13,
            9,
            's = Constant<value = float[4] {1, 1, 2, 2}>() y = Resize<nearest_mode = "floor", '
            'coordinate_transformation_mode = "asymmetric">(x, "", s)',
        ),
        (18, 11, 's = Constant<value = float[2] {2, 2}>() y = Resize<axes = [2, 3]>(x, "", s)'),
        (18, 13, "a, b, c = Split<axis = 3, num_outputs = 3>(x) y = Concat<axis = 3>(c, b, a)"),
        (18, 11, "t = Trilu(x) y = HardSwish(t)"),
        (
            20,
            13,
            "g = Constant<value_floats = [1.0, 2.0, 3.0, 4.0, 5.0]>() l = LayerNormalization(x, "
            "g) y = Gelu(l)",
        ),
        (
            18,
            21,
            "g = Constant<value_floats = [2.0]>() y = GroupNormalization<num_groups = 1>(x, g, g)",
        ),
        (23, 13, "y = Attention<is_causal = 1>(x, x, x)"),
    ],
)
def test_moving_to_another_opset(old, new, body):
    model = parse(f"g (float[1, 2, 4, 5] x) => (float[?, ?, ?, ?] y) {{ {body} }}", old)
    result = optimize(model, opset=new)
    assert result.opset_import[0].version == new
    assert result.ir_version == onnx.helper.find_min_ir_version_for(result.opset_import)
    assert_agree(model, result, 1e-5)


@pytest.mark.parametrize(
    "old", ["Clip<min = -0.7, max = 2.1>", "Clip<max = 2.1>", "Pad<pads = [1, 0], value = 0.1>"]
)
@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_an_old_form_is_lifted_once_inlining_shows_its_type(dtype, old):
    text = f"""g ({dtype}[5] x) => ({dtype}[?] y) {{ a = local.f<k = 0.5>(x) y = {old}(a) }}
        <domain: "local", opset_import: ["": 9]>
        f <k> (x) => (y) {{ y = LeakyRelu<alpha: float = @k>(x) }}"""
    model = parse(text, 9, domains=["local"])
    assert_agree(model, optimize(model, opset=13))
    assert_agree(model, optimize(model))
    assert not ops(optimize(model, values={"x": [-4, -1, 0, 1, 4]}))


@pytest.mark.parametrize("sizes", [(2, 4, 3), (0, 4, 3), (2, 4, 0)])
@pytest.mark.parametrize(
    ("old", "new", "body"),
    [
        (11, 13, "y = Softmax<axis = 1>(x)"),
        (11, 14, "y = Softmax<axis = 1>(x)"),
        (21, 13, "y = GroupNormalization<num_groups = 2>(x, g, g)"),
    ],
)
def test_a_lowering_that_regroups_axes_takes_an_empty_input(old, new, body, sizes):
    text = f"g (float[?, 4, ?] x, float[4] g) => (float[?, 4, ?] y) {{ {body} }}"
    x, g = np.random.default_rng(0).normal(size=sizes).astype("f"), np.arange(4, dtype="f")
    feed, before = {"x": x, "g": g}, parse(text, old)
    y = answers(optimize(before, opset=new), feed)["y"]
    assert y.shape == sizes
    np.testing.assert_allclose(y, answers(before, feed)["y"] if x.size else x, atol=1e-5)


@pytest.mark.parametrize("sizes", [[0, 3, 0], [2, 0, 5], [0, 0, 0]])
def test_a_reshape_to_no_elements_survives_without_allowzero(sizes):
    text = (
        "g (float[4, 0] x, int64[3] s) => (float[?, ?, ?] y) { y = Reshape<allowzero = 1>(x, s) }"
    )
    result = optimize(parse(text), opset=13)
    assert_agree(parse(text), result, s=np.int64(sizes))


def test_what_cannot_be_moved_is_named_and_nothing_is_written(tmp_path, command_line):
    onnx.save(parse("g (int32[2] x) => (int32[2] y) { y = BitwiseNot(x) }"), tmp_path / "in.onnx")
    status, _, error = command_line("optimize", "in.onnx", "-o", "out.onnx", "--opset", "13")
    assert (
        status == 1 and "BitwiseNot `y` (opset 13 has no BitwiseNot; it came in opset 18)" in error
    )
    assert not (tmp_path / "out.onnx").exists()


def test_only_the_ops_that_are_not_listed_are_lowered(tmp_path, command_line):
    model = parse("g (float[3] x) => (float[3] y) { g = Gelu(x) h = HardSwish(g) y = Sin(h) }", 20)
    onnx.save(model, tmp_path / "in.onnx")
    (tmp_path / "ops.txt").write_text("Gelu Mul Add Clip")
    status, out, _ = command_line("optimize", "in.onnx", "-o", "out.onnx", "--only-ops", "ops.txt")
    assert status == 1 and out.count("remains") == 1 and "remains   Sin" in out
    result = onnx.load(tmp_path / "out.onnx")
    assert ops(result) == ["Add", "Clip", "Gelu", "Mul", "Mul", "Sin"]
    assert_agree(model, result, 1e-6)


# Cutting and pinning.

CHAIN = """g (float[batch, 4] x, float[batch, 4] z, bool p) => (float[batch, 4] y, int64[2] s) {
    a = Abs(x) l, r = Split<axis = 1, num_outputs = 2>(a) c = Concat<axis = 1>(r, l)
    y = Where(p, c, z) s = Shape(y) }"""


def names(values):
    return [value.name for value in values]


def test_what_is_fetched_is_returned_and_the_rest_goes():
    result = optimize(parse(CHAIN), fetch=["r", "a"])
    assert (names(result.graph.input), names(result.graph.output)) == (["x"], ["r", "a"])
    assert answers(result, {"x": np.float32([[1, 2, -3, 4]])})["r"].tolist() == [[3, 4]]


@pytest.mark.parametrize(("cut", "inputs"), [("c", ["z", "p", "c"]), ("r", ["x", "z", "p", "r"])])
def test_any_value_can_become_an_input(cut, inputs):
    result = optimize(parse(CHAIN), inputs={cut: ""})
    assert names(result.graph.input) == inputs
    assert any(cut in node.input for node in nodes(result))


def test_an_input_that_is_set_is_one_no_longer():
    result = optimize(parse(CHAIN), values={"p": False}, dims={"batch": 2})
    assert "p" not in names([*result.graph.input, *result.graph.initializer])


def test_a_named_size_is_pinned_throughout():
    result = optimize(model := parse(CHAIN), dims={"batch": 2})
    assert list(map(dims, [*result.graph.input[:2], result.graph.output[0]])) == [[2, 4]] * 3
    assert "Shape" not in ops(result)
    assert_agree(model, result)
    with pytest.raises(ModelError, match="no input has a size of that name; did you mean `batch`"):
        regraft.optimize(model, dims={"bach": 2})


def test_a_batch_size_is_opened_unless_a_node_has_it_built_in():
    text = """g (float[1, 4] x) => (float[1, 2, 2] y) <int64[3] s = {1, 2, 2}, float[1, 4] a> {
        a = Abs(x) y = Reshape(a, s) }"""
    with pytest.raises(ModelError, match="`s` is \\[1, 2, 2\\], which --set can change"):
        regraft.optimize(parse(text), inputs={"x": "[?,4]"})
    result = optimize(parse(text), inputs={"x": "[?,4]"}, values={"s": [-1, 2, 2]})
    assert (dims(result.graph.output[0]), list(result.graph.value_info)) == (["batch", 2, 2], [])
    assert answers(result, {"x": np.ones((5, 4), np.float32)})["y"].shape == (5, 2, 2)


# Running.


@pytest.mark.parametrize("dtype", ["float", "bfloat16", "string"])
def test_verify_runs_any_type(dtype):
    model = parse(
        f"g ({dtype}[n, 2] x) => ({dtype}[2, n] y) {{ i = Identity(x) y = Transpose(i) }}"
    )
    assert regraft.verify(model, optimize(model)).ok


def test_bisect_finds_the_wrong_rule(tmp_path, command_line):
    onnx.save(parse(CHAIN), tmp_path / "in.onnx")
    (tmp_path / "wrong.rules").write_text("dialect onnx\nrule drop: Abs(x) -> x")
    status, out, _ = command_line(
        "bisect", "in.onnx", "--pack", "default", "--rules", "wrong.rules", "--set", "p=true"
    )
    assert status == 1 and "wrong.drop" in out
