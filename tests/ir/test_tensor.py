import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from regraft.ir.dtypes import F32
from regraft.ir.tensor import Tensor

AWKWARD = st.sampled_from([0.0, -0.0, 1.0, float("nan"), float("inf")])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=2)
ARRAYS = arrays.arrays(np.float32, SHAPES, elements=AWKWARD)


@given(ARRAYS)
def test_an_array_comes_back_bit_for_bit(array):
    back = Tensor.of(array).array
    assert (back.shape, back.tobytes()) == (array.shape, array.tobytes())


@given(ARRAYS, ARRAYS)
def test_tensors_are_equal_exactly_when_their_bits_are(a, b):
    same = a.shape == b.shape and a.tobytes() == b.tobytes()
    assert (len({Tensor.of(a), Tensor.of(b)}) == 1) == same


def test_a_splat_is_never_expanded():
    tensor = Tensor.of(np.broadcast_to(np.float32(2), (2**20, 2**20)))
    assert (tensor.stored_bytes, tensor.full_bytes) == (4, 2**42)
    assert tensor.array[-1, -1] == 2


def test_the_last_element_repeats():
    assert Tensor(F32, (4,), np.float32([1, 2]).tobytes()).array.tolist() == [1, 2, 2, 2]


def test_weights_are_viewed_where_they_lie():
    weights = np.arange(1000, dtype=np.float32)
    assert np.shares_memory(Tensor(F32, (10, 100), weights.view(np.uint8).data).array, weights)
