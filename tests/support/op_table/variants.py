"""The calls that are derived from a row: other types, edge values, other sizes, and mistakes."""

import math
from functools import cache

import ml_dtypes
import numpy as np

from regraft.dialects.tf import registry
from regraft.ir.dtypes import BOOL, C64, F32, I32, I64, NAMED, STRING
from regraft.ir.tensor import Tensor

_NAMES = "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128 string"
TYPES = [NAMED[name] for name in _NAMES.split()]
_SCATTERED = 100


@cache
def edges(dtype):
    """The values at which implementations part."""
    if dtype is STRING:
        return np.array([b"", b"a", b"B c", b" \t\x0b\xff\0 ", "É".encode()], object)
    if dtype is BOOL:
        return np.array([False, True])
    if dtype.is_integer:
        info = np.iinfo(dtype.numpy)
        sizes = (0, 1, 2, 3, 7, info.bits, info.max // 3, 2**24 + 2**16 + 1, info.max, -info.min)
        values = {n for size in sizes for n in (size, -size) if info.min <= n <= info.max}
        return np.array(sorted(values), dtype.numpy)
    if dtype.kind == "complex":
        info = np.finfo(dtype.numpy)
        parts = np.array([0, -0.0, info.tiny / 4, 0.5, -2.5, info.max, np.inf, np.nan], info.dtype)
        return np.stack(np.meshgrid(parts, parts), -1).view(dtype.numpy).ravel()[::3]
    info = ml_dtypes.finfo(dtype.numpy)
    tiny, huge = float(info.smallest_normal), float(info.max)
    sizes = (0.0, tiny / 4, tiny, tiny * 1.5, 0.1, 0.5, 1, 1.5, 2.5, 7, 100, huge, math.inf)
    return np.array([*(n for size in sizes for n in (size, -size)), math.nan]).astype(dtype.numpy)


def ordinary(dtype, shape, draw):
    if dtype.kind not in ("float", "complex", "int", "uint"):
        return draw.choice(edges(dtype), shape)
    values = draw.uniform(-8 * (dtype.kind != "uint"), 8, shape)
    if dtype.kind == "complex":
        values = values + 1j * draw.uniform(-8, 8, shape)
    return np.asarray(values).astype(dtype.numpy)


def _with_edges(dtype, shape, draw):
    """Only two of them, since one doubtful element makes a kernel decline the whole."""
    chosen = draw.choice(draw.choice(edges(dtype), 2), shape)
    share = draw.choice([0.2, 1])
    return np.where(draw.random(shape) < share, chosen, ordinary(dtype, shape, draw))


def _splat(dtype, shape, draw):
    return np.broadcast_to(_with_edges(dtype, (), draw), shape)


def _type_attrs(sample):
    return [arg.type_attr for arg, _ in registry.find(sample.op).input_slots(sample.attrs)]


def _allowed(sample, attr):
    allowed = registry.find(sample.op).attrs[attr].allowed
    return [dtype for dtype in TYPES if dtype in allowed or not allowed]


def _retyped(sample, attr, dtype, arrays):
    """`arrays` has one for each input, and is used for those whose type is `attr`."""
    tensors = [
        Tensor.of(array, dtype) if name == attr else x
        for name, x, array in zip(_type_attrs(sample), sample.tensors, arrays, strict=True)
    ]
    return sample._replace(tensors=tuple(tensors), attrs=sample.attrs.replacing({attr: dtype}))


def other_values(sample, draw):
    """The call in every type, on new data. Integers are sizes and indices, and stay."""
    for attr in sorted(set(_type_attrs(sample)) - {""}):
        for dtype in _allowed(sample, attr):
            if sample.attrs[attr] in (F32, C64):
                for make in (ordinary, _with_edges, _with_edges, _splat):
                    arrays = [make(dtype, x.shape, draw) for x in sample.tensors]
                    yield _retyped(sample, attr, dtype, arrays)
            elif sample.attrs[attr] in (I32, I64) and dtype.is_integer:
                yield _retyped(sample, attr, dtype, [x.array for x in sample.tensors])


def _scattered(dtype, draw):
    """Values of every magnitude."""
    if dtype.is_integer:
        bits = draw.integers(2**64, size=_SCATTERED, dtype=np.uint64).astype(dtype.numpy)
        return bits >> draw.integers(8 * dtype.size, size=_SCATTERED).astype(dtype.numpy) | 1
    if dtype.kind != "float":
        return ordinary(dtype, _SCATTERED, draw)
    reach = draw.choice([2, 7, ml_dtypes.finfo(dtype.numpy).maxexp - 1], _SCATTERED)
    sizes = 2 ** draw.uniform(-reach, reach)
    return (sizes * draw.choice([-1, 1], _SCATTERED)).astype(dtype.numpy)


def all_edges(sample, draw):
    """An elementwise call in every type, on vectors with each combination of edge values."""
    attr = _type_attrs(sample)[0]
    for dtype in _allowed(sample, attr):
        step = 1 + len(sample.tensors) // 3 * 2
        grids = np.meshgrid(*[edges(dtype)[::step]] * len(sample.tensors))
        yield _retyped(sample, attr, dtype, [np.append(x, _scattered(dtype, draw)) for x in grids])


def _resized(x, shape):
    values = x.array.ravel() if x.size else np.zeros(1, x.dtype.numpy)
    return Tensor.of(np.resize(values, shape), x.dtype)


def _other_sizes(sample, draw):
    """One size changes wherever it stands, so that the call may well stay valid."""
    old = draw.choice([size for x in sample.tensors for size in x.shape] or [1])
    new, also_values = int(draw.choice([0, 0, 1, 1, 2, 5, 17])), draw.random() < 0.5
    tensors = []
    for x in sample.tensors:
        if x.dtype in (I32, I64) and also_values:
            tensors.append(Tensor.of(np.where(x.array == old, new, x.array), x.dtype))
        else:  # A long vector of sizes would ask for more memory than there is.
            changed = min(new, 5) if x.dtype in (I32, I64) else new
            tensors.append(_resized(x, [changed if size == old else size for size in x.shape]))
    return sample._replace(tensors=tuple(tensors))


def _other_input(sample, draw):
    tensors = list(sample.tensors)
    at = draw.integers(len(tensors))
    x = tensors[at]
    if x.dtype in (I32, I64) and x.size and draw.random() < 0.7:
        values = x.array.copy()
        values.flat[draw.integers(x.size)] = draw.integers(-4, 7)
        tensors[at] = Tensor.of(values)
    else:
        shape, axis = list(x.shape), draw.integers(len(x.shape) + 1)
        shape[axis : axis + draw.integers(2)] = draw.choice([0, 1, 1, 2, 3], draw.integers(2))
        tensors[at] = _resized(x, shape)
    return sample._replace(tensors=tuple(tensors))


def _other_attr(sample, draw):
    op = registry.find(sample.op)
    counts = {arg.count_attr for arg in op.outputs}
    specs = [spec for spec in op.attrs.values() if spec.name not in op.derived | counts]
    if not specs:
        return _other_input(sample, draw)
    spec = specs[draw.integers(len(specs))]
    value = sample.attrs[spec.name]
    if spec.kind == "type":
        value = draw.choice(_allowed(sample, spec.name) or [value])
    elif spec.kind == "string" and spec.allowed:
        value = str(draw.choice(spec.allowed))
    elif spec.kind == "bool":
        value = not value
    elif spec.kind == "int":
        value = max(int(draw.integers(-3, 6)), spec.minimum or -3)
    elif spec.kind == "list(int)" and value:
        at = draw.integers(len(value))
        value = (*value[:at], int(draw.integers(-1, 5)), *value[at + 1 :])
    return sample._replace(attrs=sample.attrs.replacing({spec.name: value}))


def bent(sample, draw, count):
    """Calls that differ in a size, a rank, an index or an attribute. Many of them are wrong."""
    for _ in range(count if sample.tensors else 0):
        changed = sample
        for bend in draw.choice([_other_sizes, _other_input, _other_attr], draw.integers(1, 3)):
            changed = bend(changed, draw)
        yield changed
