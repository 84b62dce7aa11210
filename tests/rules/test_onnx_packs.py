"""The ONNX packs on layers as exporters write them, against ONNX Runtime."""

from collections import Counter
from functools import cache

import numpy as np
import onnx.numpy_helper
import pytest
from support import onnx_models
from support.onnx_models import assert_agree, ops

import regraft


@cache
def pack(name):
    return regraft.load_rules(name, dialect="onnx")


def optimize(before, name):
    return onnx_models.optimize(before, pack(name))


def model(text, opset=17, **constants):
    """A tuple among `constants` is the shape of some weights."""
    built, random = onnx_models.parse(text, opset, 8), np.random.default_rng(0)
    for name, value in constants.items():
        array = np.array(random.uniform(0.1, 1, value) if type(value) is tuple else value)
        array = array.astype("f") if array.dtype == float else array
        built.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return built


def counts(text):
    return Counter(text.split())


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("f")


def heads(name, perm):
    return f"""
        {name}0 = MatMul(x, w{name})
        {name}1 = Add(b{name}, {name}0)
        {name}s = Shape({name}1)
        {name}b = Gather({name}s, zero)
        {name}n = Gather({name}s, one)
        {name}bv = Unsqueeze({name}b, front)
        {name}nv = Unsqueeze({name}n, front)
        {name}t = Concat<axis = 0>({name}bv, {name}nv, parts)
        {name}2 = Reshape({name}1, {name}t)
        {name} = Transpose<perm = {perm}>({name}2)
    """


@pytest.mark.parametrize("opset", [13, 17])
def test_traced_attention_is_one_projection_with_no_size_computed(opset):
    projections = heads("q", [0, 2, 1, 3]) + heads("k", [0, 2, 3, 1]) + heads("v", [0, 2, 1, 3])
    before = model(
        f"""g (float[B,N,6] x) => (float[B,2,N,3] y) {{
            {projections}
            raw = MatMul(q, k)
            scores = Div(raw, scale)
            p = Softmax(scores)
            y = MatMul(p, v)
        }}""",
        opset,
        **{f"w{name}": (6, 6) for name in "qkv"},
        **{f"b{name}": (6,) for name in "qkv"},
        zero=0,
        one=1,
        front=[0],
        parts=[2, 3],
        scale=9.0,
    )
    exact, rounded = optimize(before, "default"), optimize(before, "inference")
    assert not {"Shape", "Gather", "Unsqueeze", "Concat"} & set(ops(exact))
    assert Counter(ops(rounded)) == counts(
        "MatMul Add Reshape Transpose Split Transpose MatMul Softmax MatMul"
    )
    for x in (noise(2, 5, 6), noise(1, 1, 6)):
        assert_agree(before, exact, x=x)
        assert_agree(before, rounded, 1e-5, x=x)


def test_a_target_that_an_empty_batch_could_not_solve_stays_computed():
    before = model(
        """g (float[B,2,H,W] x) => (float[B,2,P] y) {
            b = Shape<end = 2>(x)
            h = Shape<start = 2, end = 3>(x)
            w = Shape<start = 3>(x)
            area = Mul(h, w)
            target = Concat<axis = 0>(b, area)
            y = Reshape(x, target)
        }"""
    )
    assert_agree(before, optimize(before, "default"), x=noise(0, 2, 3, 4))


def test_a_cache_says_how_many_heads_a_projection_has():
    def head(name):
        return f"""{name}0 = MatMul(x, w{name})  {name}1 = Reshape<allowzero = 1>({name}0, target)
                   {name} = Transpose<perm = [0, 2, 1, 3]>({name}1)"""

    before = model(
        f"""g (float[B,N,4] x, float[B,N] ids, float[B,1,P,2] past)
            => (float[B,2,N,2] q, float[B,1,N,2] k, float[B,1,T,2] present) {{
            leading = Shape(ids)
            target = Concat<axis = 0>(leading, parts)
            {head("q")} {head("k")} {head("v")}
            present = Concat<axis = 2>(past, v)
        }}""",
        wq=(4, 4),
        wk=(4, 2),
        wv=(4, 2),
        parts=[-1, 2],
    )
    after = optimize(before, "inference")
    assert Counter(ops(after)) == counts("Shape Concat MatMul Reshape Transpose Split Concat")
    assert_agree(before, after, 1e-5)


def test_pads_that_are_turned_about_are_joined_in_order():
    before = model(
        """g (float[N,3] x) => (float[A,B] y) {
            n = Shape<end = 1>(x)
            listed = Concat<axis = 0>(n, rest)
            pairs = Reshape(listed, two_columns)
            backwards = Slice(pairs, last, before_first, front, last)
            turned = Transpose(backwards)
            pads = Reshape(turned, last)
            y = Pad(x, pads)
        }""",
        rest=[1, 0, 2],
        two_columns=[-1, 2],
        last=[-1],
        before_first=[-(2**63) + 1],
        front=[0],
    )
    after = optimize(before, "default")
    assert ops(after) == ["Concat", "Pad", "Shape"]
    assert_agree(before, after)


def test_keras_layer_norm_is_spelt_as_the_runtime_fuses_it():
    before = model(
        """g (float[B,2,4] x) => (float[B,2,4] y) {
            mean = GlobalAveragePool(x)
            d = Sub(x, mean)
            squares = Mul(d, d)
            raw = GlobalAveragePool(squares)
            drift = GlobalAveragePool(d)
            correction = Mul(drift, drift)
            corrected = Sub(raw, correction)
            variance = Max(corrected, zero)
            safe = Add(variance, epsilon)
            root = Sqrt(safe)
            inverse = Reciprocal(root)
            k = Mul(inverse, gain)
            scaled = Mul(d, k)
            y = Add(scaled, bias)
        }""",
        zero=0.0,
        epsilon=1e-3,
        gain=(4,),
        bias=(4,),
    )
    after = optimize(before, "inference")
    spelling = "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add"
    assert [node.op_type for node in after.graph.node] == spelling.split()
    assert_agree(before, after, 1e-5)


def test_gelu_keeps_its_half_though_weights_could_take_it():
    before = model(
        """g (float[1,2,3] x) => (float[1,2,3] y) {
            a = Div(x, root)
            b = Erf(a)
            gate = Add(b, one)
            c = Mul(x, gate)
            d = Mul(c, half)
            y = Conv(d, w)
        }""",
        root=2**0.5,
        one=1.0,
        half=0.5,
        w=(2, 2, 1),
    )
    assert ops(optimize(before, "inference")) == ops(before)


def test_a_convolution_along_one_axis_takes_its_padding_bias_and_norm():
    before = model(
        """g (float[B,2,5] x) => (float[B,3,5] y) {
            padded = Pad(x, pads)
            image = Unsqueeze(padded, height)
            wide = Conv(image, w)
            narrow = Squeeze(wide, height)
            biased = Add(narrow, b)
            y = BatchNormalization(biased, scale, offset, mean, variance)
        }""",
        pads=[0, 0, 2, 0, 0, 0],
        height=[2],
        w=(3, 2, 1, 3),
        b=(3, 1),
        **dict.fromkeys(["scale", "offset", "mean", "variance"], (3,)),
    )
    after = optimize(before, "inference")
    assert ops(after) == ["Conv", "Squeeze", "Unsqueeze"]
    assert_agree(before, after, 1e-5)


def test_a_recurrent_layer_needs_no_state_of_zeros():
    before = model(
        """g (float[N,B,2] x) => (float[N,1,B,3] y, float[1,B,3] cell) {
            batch = Shape<start = 1, end = 2>(x)
            target = Concat<axis = 0>(one, batch, three)
            state = ConstantOfShape(target)
            y, "", cell = LSTM<hidden_size = 3>(x, w, r, "", "", state, state)
        }""",
        one=[1],
        three=[3],
        w=(1, 12, 2),
        r=(1, 12, 3),
    )
    after = optimize(before, "default")
    assert ops(after) == ["LSTM"]
    assert_agree(before, after)


@pytest.mark.parametrize("split", ["(x, two)", "(x)", "<keepdims = 0>(x)"])
def test_a_sequence_that_is_only_picked_from_goes(split):
    before = model(
        f"""g (float[5,2] x) => (float[?] y) {{
            parts = SplitToSequence{split}
            first = SequenceAt(parts, zero)
            last = SequenceAt(parts, end)
            both = Concat<axis = 0>(last, first)
            y = Reshape(both, flat)
        }}""",
        two=2,
        zero=0,
        end=-1,
        flat=[-1],
    )
    after = optimize(before, "default")
    assert not [op for op in ops(after) if "Sequence" in op]
    assert_agree(before, after)


def test_lint_warns_of_what_strip_removes():
    before = model(
        """g (float[4,2] x) => (float[4,2] y) {
            dropped = Dropout(x, half, yes)
            y, mean, variance = BatchNormalization<training_mode = 1>(dropped, s, s, s, s)
        }""",
        half=0.5,
        yes=True,
        s=(2,),
    )

    def warnings(of):
        journal = regraft.optimize(regraft.load(of), "lint").journal
        return sorted(event.rule for event in journal)

    after = optimize(before, "strip")
    assert warnings(before) == ["lint.live_dropout", "lint.training_batch_norm"]
    assert ops(after) == ["BatchNormalization"]
    assert not warnings(after)


def test_a_scale_that_the_weights_cannot_take_comes_to_rest():
    before = model(
        """g (float[N,2] x, float[2,N] k) => (float[N,N] y) {
            q = MatMul(x, w)
            scaled = Mul(q, half)
            y = MatMul(scaled, k)
        }""",
        w=[[1.0, np.inf], [2.0, 3.0]],
        half=0.5,
    )
    assert ops(optimize(before, "inference")) == ops(before)


def test_layers_that_share_their_weights_all_take_their_scale():
    layers = " ".join(f"p{n} = MatMul(x{n}, w)  x{n + 1} = Mul(p{n}, k)" for n in range(6))
    text = f"g (float[2, 300] x0) => (float[2, 300] x6) {{ {layers} }}"
    after = optimize(before := model(text, w=(300, 300), k=0.01), "inference")
    assert ops(after) == ["MatMul"] * 6
    assert len(after.graph.initializer) == 1
    assert_agree(before, after, 1e-5)
