"""Every kernel against XLA. The cases of one type make one module, since compiling is slow."""

import numpy as np
import pytest
from support import xla
from support.hlo_samples import entry

from regraft import dialects
from regraft.dialects.hlo.dialect import DIALECT
from regraft.dialects.hlo.kernels import KERNELS
from regraft.dialects.hlo.ops import ELEMENTWISE, OPS, opcode_of
from regraft.dialects.hlo.text import reader
from regraft.ir import dtypes
from regraft.ir.tensor import Tensor

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 3.0, 7.25, np.inf, -np.inf, np.nan]
INTEGERS = [1, 2, 3, 7, 8, 31, 32, 100, -2, -7, -128, 127, 64]
DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")
APPROXIMATE = {
    *("abs", "atan2", "cbrt", "cosine", "exponential", "exponential_minus_one", "log", "power"),
    *("log_plus_one", "logistic", "rsqrt", "sine", "tan", "tanh", "dot"),
}
MOVES = [
    "T[13,2,13] broadcast(a), dimensions={0,2}",
    "T[13,13,2] broadcast(a), dimensions={1,0}",
    "T[13,26] concatenate(a, b), dimensions={1}",
    "T[169] reshape(a)",
    "copy(a)",
    "reverse(a), dimensions={0}",
    "transpose(a), dimensions={1,0}",
    "slice(b), slice={[1:4], [2:13:3]}",
    "pad(b, one), padding=-2_1_1x3_-20_2",
    "dynamic-slice(b, before, past), dynamic_slice_sizes={2,3}",
    "dynamic-update-slice(a, patch, past, before)",
    "T[3,4] iota(), iota_dimension=1",
    "select(compare_LT, a, b)",
    "clamp(low, a, high)",
    "dot(small, small), lhs_contracting_dims={0}, rhs_contracting_dims={2}",
    "dot(small, small), lhs_batch_dims={1}, lhs_contracting_dims={0}, "
    "rhs_batch_dims={0}, rhs_contracting_dims={2}",
    *(f"{target}[2,2,2] convert(small)" for target in ("pred", "s8", "u32", "bf16", "f64", "c64")),
]


def instructions(element):
    dtype = dtypes.named(element)
    yield from (f"compare_{d} = pred[13,13] compare(a, b), direction={d}" for d in DIRECTIONS)
    cases = list(MOVES)
    for name in sorted(ELEMENTWISE & KERNELS.keys() - {"clamp", "compare", "convert", "select"}):
        if dtype in (OPS[name].attrs["T"].allowed or [dtype]):
            cases.append(f"{opcode_of(name)}({', '.join('ab'[: len(OPS[name].inputs)])})")
    yield from (f"case{n} = {case}" for n, case in enumerate(cases))


@pytest.mark.parametrize("element", ["f32", "f64", "f16", "bf16", "s8", "s32", "u8", "u64"])
def test_kernels_agree_with_xla(tmp_path, element):
    dtype = dtypes.named(element)
    row = np.array(FLOATS if dtype.kind == "float" else INTEGERS).astype(dtype.numpy)
    a, b = np.meshgrid(row, row, indexing="ij")
    cases = list(instructions(element))
    text = entry(
        "a = T[13,13] parameter(0)",
        "b = T[13,13] parameter(1)",
        "one = T[] constant(1)",
        "low = T[13,13] broadcast(one), dimensions={}",
        "high = T[13,13] add(low, low)",
        "patch = T[2,2] constant({ {1, 2}, {3, 4} })",
        "small = T[2,2,2] constant({ { {0, 1}, {2, 3} }, { {4, 5}, {6, 7} } })",
        "before = s32[] constant(-3)",
        "past = s32[] constant(12)",
        *cases,
        f"ROOT all = tuple({', '.join(case.split()[0] for case in cases)})",
    ).replace("T[", f"{element}[")
    # Written out again, so that XLA also checks the shapes that we inferred.
    model = dialects.read(xla.save(text, tmp_path / "in.hlo"))
    graph = model.programs[0].main
    for node in graph:
        graph.set_attrs(node, node.attrs)
    model.write(tmp_path / "out.hlo", "hlo")
    answers = xla.run(tmp_path / "out.hlo", a, b)

    known = {"a": Tensor.of(a), "b": Tensor.of(b)}
    for node in graph:
        if DIALECT.has_kernel(node.op):
            outputs = DIALECT.evaluate(node, [known[value.name] for value in node.inputs])
            known[node.name] = outputs and outputs[0]
    declined = set()
    for value, want in zip(graph.nodes["all"].inputs, answers, strict=True):
        op, got = value.node.op, known[value.name]
        if got is None:
            declined.add(op)
        elif op in APPROXIMATE and dtype.kind == "float":
            tolerance = {2: 2**-7, 4: 1e-6, 8: 1e-14}[dtype.size]
            np.testing.assert_allclose(
                got.array.astype(float), want.astype(float), tolerance, err_msg=op
            )
        else:
            xla.assert_identical([got.array], [want])
    assert declined <= ({"power"} if dtype.is_integer else set())


@pytest.mark.parametrize(
    ("operands", "instruction"),
    [
        (["s32[] constant(1)", "s32[] constant(0)"], "s32[] divide(a, b)"),
        (["s8[] constant(-128)", "s8[] constant(-1)"], "s8[] remainder(a, b)"),
        (["f32[] constant(nan)"], "s32[] convert(a)"),
        (["f32[] constant(2147483648)"], "s32[] convert(a)"),
        (["f32[] constant(1)"], "f32[] exponential(a), result_accuracy={mode=highest}"),
        (["f32[] constant(1)"], "f32[3] negate(a)"),
        (["f32[] constant(1)", "s32[] constant(1)"], "f32[] add(a, b)"),
        (["f32[] constant(0)"], "pred[] compare(a, a), direction=LT, type=TOTALORDER"),
    ],
)
def test_a_kernel_declines_what_it_cannot_be_sure_of(operands, instruction):
    lines = [f"{name} = {operand}" for name, operand in zip("ab", operands, strict=False)]
    node = reader.read(entry(*lines, f"r = {instruction}"), "m").main.nodes["r"]
    assert DIALECT.evaluate(node, [value.node.attrs["value"] for value in node.inputs]) is None
