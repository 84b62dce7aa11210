"""One call of an op: how a row of the table writes it, and what TensorFlow makes of it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute

from regraft.dialects.tf import datatypes, registry
from regraft.ir.attrs import Attrs, ShapeAttr
from regraft.ir.dtypes import NAMED, STRING, DType
from regraft.ir.tensor import Tensor

TABLE = {}  # the rows of each op


class Sample(NamedTuple):
    """`error` is how far a kernel's floats may be from TensorFlow's, in units of the last place.

    It may be given for each kind of type. The outputs past those `defined` are never written.
    """

    op: str
    tensors: tuple
    attrs: Attrs
    error: int | dict = 0
    defined: int | None = None

    @classmethod
    def of(cls, op, *inputs, error=0, defined=None, **attrs):
        """An input is an array or a tensor, or a list of them for an argument that is a list."""
        signature, tensors = registry.find(op), []
        for arg, given in zip(signature.inputs, inputs, strict=True):
            listed = given if arg.is_run else [given]
            run = [x if type(x) is Tensor else Tensor.of(x) for x in listed]
            tensors += run
            attrs |= {arg.count_attr: len(run), arg.types_attr: tuple(x.dtype for x in run)}
            attrs.update((arg.type_attr, x.dtype) for x in run)
        attrs.pop("", None)
        return cls(op, tuple(tensors), Attrs(attrs, signature.defaults), error, defined)

    def __str__(self):
        inputs = [f"{x.dtype}{list(x.shape)} {x.array.ravel()[:12].tolist()}" for x in self.tensors]
        return f"{self.op}({', '.join(inputs)}; {self.attrs.written})"

    def run(self):
        """TensorFlow's outputs, or None if it raises."""
        count = len(registry.find(self.op).output_slots(self.attrs))
        attrs = tuple(x for name, value in self.attrs.items() for x in (name, _attr(value)))
        inputs = [_to_tensorflow(tensor) for tensor in self.tensors]
        try:
            outputs = execute.quick_execute(self.op, count, inputs, attrs, context.context())
        except tf.errors.OpError:
            return None
        return [_from_tensorflow(output) for output in outputs or ()]


def _attr(value):
    if isinstance(value, tuple):
        return [_attr(item) for item in value]
    if isinstance(value, ShapeAttr):
        return tf.TensorShape(value.dims)
    return datatypes.NUMBERS[value] if isinstance(value, DType) else value


def _to_tensorflow(tensor):
    dtype = tf.as_dtype(datatypes.NUMBERS[tensor.dtype])
    if dtype.is_quantized:
        return tf.bitcast(tensor.array, dtype)
    return tf.constant(tensor.array.copy(), dtype)


def _from_tensorflow(output):
    dtype, array = datatypes.of_number(output.dtype.as_datatype_enum), output._numpy()
    return Tensor.of(array if dtype is STRING else np.asarray(array).view(dtype.numpy), dtype)


def add(ops, *inputs, **attrs):
    """Add a row for each op named in `ops`."""
    for op in ops.split():
        TABLE.setdefault(op, []).append(Sample.of(op, *inputs, **attrs))


def f(*shape):
    """Distinct floats between 0 and 1. They are data, so a variant may replace them."""
    size = int(np.prod(shape))
    return (np.arange(1, size + 1, dtype=np.float32) / (size + 1)).reshape(shape)


def c(*shape):
    return (f(*shape) * (1 - 2j)).astype(np.complex64)


def real(values):
    return np.array(values, np.float32)


def i(values):
    return np.array(values, np.int32)


def long(values):
    return np.array(values, np.int64)


def s(values):
    return np.array(values, object)


def quantized(name, *shape):
    codes = np.arange(np.prod(shape)).reshape(shape) * 12345
    return Tensor.of(codes.astype(NAMED[name].numpy), NAMED[name])
