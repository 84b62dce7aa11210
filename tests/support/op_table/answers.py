"""Whether a kernel's answer is TensorFlow's."""

import ml_dtypes
import numpy as np

from regraft.dialects.tf import kernels
from regraft.ir.tensor import Tensor

_NARROW_ERROR = 2  # The last place of a half is a large one.


def evaluate(sample, certain=True):
    return kernels.evaluate(sample.op, sample.attrs, sample.tensors, certain=certain)


def picked(sample, index):
    """An elementwise call on vectors, for some of their elements."""
    return sample._replace(
        tensors=tuple(Tensor.of(x.array[index], x.dtype) for x in sample.tensors)
    )


def answered_parts(sample):
    """Spans of an elementwise call on vectors, each with an answer that need not be certain."""
    spans = [(0, sample.tensors[0].size)]
    while spans:
        start, stop = spans.pop()
        if outputs := evaluate(picked(sample, slice(start, stop)), certain=False):
            yield slice(start, stop), outputs[0]
        elif stop - start > 1:
            spans += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]


def wrong(ours, theirs, error, *, elementwise):
    """Which elements differ. With no `error` even the sign of a zero counts, but not that of NaN.

    The last place is each element's own if `elementwise`, and else that of the largest.
    """
    a, b = ours.array.ravel(), theirs.array.ravel()
    if ours.dtype.kind not in ("float", "complex"):
        return a != b
    error = error.get(ours.dtype.kind, 0) if isinstance(error, dict) else error
    error = min(error, _NARROW_ERROR) if ours.dtype.size <= 2 else error
    info = ml_dtypes.finfo(ours.dtype.numpy)
    with np.errstate(all="ignore"):
        a, b = (np.stack([x.real, x.imag]).astype(np.float64) for x in (a, b))
        alike = (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)
        sizes = np.where(np.isfinite(b), np.abs(b), 0)
        scale = sizes.max(0 if elementwise else None, initial=float(info.smallest_normal))
        return ~(alike | (np.abs(a - b) < error * float(info.eps) * scale)).all(0)
