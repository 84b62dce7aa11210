"""Matrix products."""

from __future__ import annotations

import math

import numpy as np

from regraft.ir.dtypes import Array
from regraft.tensors.checks import require
from regraft.tensors.kernels.evaluation import reserve
from regraft.tensors.kernels.floats import is_exact
from regraft.tensors.kernels.sums import summed

# Small operands can ask for hours of work. NumPy has no fast product of integers.
_FLOAT_MULTIPLICATIONS = 2**36
_INTEGER_MULTIPLICATIONS = 2**30


def budget(multiplications: int, x: Array) -> None:
    most = _INTEGER_MULTIPLICATIONS if is_exact(x) else _FLOAT_MULTIPLICATIONS
    require(multiplications <= most)


def matmul(x: Array, y: Array) -> Array:
    require(x.shape[-1] == y.shape[-2])
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    reserve(shape, x, y)
    budget(math.prod(shape) * x.shape[-1], x)
    return summed(np.matmul, x, y, terms=x.shape[-1])


def einsum(equation: str, *operands: Array) -> Array:
    """The equation has its `->`. Unlike NumPy's, it broadcasts only under an ellipsis."""
    sources, target = equation.split("->")
    sizes: dict[str, int] = {}
    batches = []
    for labels, x in zip(sources.split(","), operands, strict=True):
        before, _, after = labels.partition("...")
        end = x.ndim - len(after)
        batches.append(x.shape[len(before) : end])
        named = zip(before + after, x.shape[: len(before)] + x.shape[end:], strict=True)
        require(all(sizes.setdefault(label, size) == size for label, size in named))
    batch = np.broadcast_shapes(*batches)
    kept = [sizes[label] for label in target.replace("...", "")]
    reserve((*batch, *kept), *operands)
    budget(math.prod((*batch, *sizes.values())), operands[0])
    gone = "".join(label for label in sizes if label not in target)
    terms = math.prod(sizes[label] for label in gone)
    if len(operands) == 1 and terms == 1:
        return np.asarray(np.einsum(equation, operands[0]))

    def contract(*arrays: Array) -> Array:
        if len(arrays) > 1:
            return np.asarray(np.einsum(equation, *arrays, optimize=not is_exact(arrays[0])))
        spread = np.einsum(equation + gone, *arrays)  # Its own running sum would drift further.
        return np.asarray(spread.sum(tuple(range(-len(gone), 0)), spread.dtype))

    return summed(contract, *operands, terms=terms, narrow_steps=True)
