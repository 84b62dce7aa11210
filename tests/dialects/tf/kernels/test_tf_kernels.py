"""Each kernel against TensorFlow: it gives TensorFlow's answer, or none."""

import numpy as np
import pytest
from support.op_table import TABLE
from support.op_table.answers import answered_parts, evaluate, picked, wrong
from support.op_table.computed import ELEMENTWISE
from support.op_table.variants import all_edges, bent, other_values

from regraft.dialects.tf import kernels

BENT = 16  # variants of one row
SCALAR_CALLS = 40  # for each op and type
ELSEWHERE = {"BatchNormWithGlobalNormalization", "Const", "NoOp"}  # see test_tf_evaluation


def seeded(op):
    return np.random.default_rng(list(op.encode()))


def check(sample, ours):
    theirs = sample.run()
    assert theirs is not None, f"TensorFlow raises on {sample}"
    assert len(ours) == len(theirs)
    for a, b in zip(ours[: sample.defined], theirs, strict=False):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), str(sample)
        differing = wrong(a, b, sample.error, elementwise=sample.op in ELEMENTWISE)
        assert not differing.any(), f"{sample} gives {b.array}, not {a.array}"


@pytest.mark.parametrize("op", sorted(filter(kernels.has_kernel, TABLE)))
def test_kernel(op):
    draw = seeded(op)
    for row in TABLE[op]:
        ours = evaluate(row, certain=False)
        assert ours is not None, f"there is no answer to {row}"
        check(row, ours)
        for sample in (*other_values(row, draw), *bent(row, draw, BENT)):
            if (ours := evaluate(sample)) is not None:
                check(sample, ours)


@pytest.mark.parametrize("op", sorted(ELEMENTWISE))
def test_edge_values(op):
    """TensorFlow has one code for whole vector registers, and one for the elements left over."""
    draw, compared = seeded(op), 0
    for sample in (sample for row in ELEMENTWISE[op] for sample in all_edges(row, draw)):
        if evaluate(picked(sample, slice(0)), certain=False) is None:
            continue  # There is no kernel for this type.
        size = sample.tensors[0].size
        for at in draw.permutation(size)[:SCALAR_CALLS]:
            if ours := evaluate(alone := picked(sample, [at])):
                check(alone, ours)
        for span, ours in answered_parts(sample):
            part = picked(sample, span)
            (theirs,) = part.run()
            compared += ours.size
            for at in np.flatnonzero(wrong(ours, theirs, sample.error, elementwise=True)):
                alone = picked(part, [at])
                assert evaluate(alone) is None, f"{alone} gives {theirs.array[at]} in a vector"
    assert compared


def test_every_kernel_is_in_the_table():
    assert set(kernels.kernel_names()) - set(TABLE) == ELSEWHERE
