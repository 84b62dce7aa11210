"""The sets of types for which TensorFlow registers CPU kernels."""

from __future__ import annotations

from regraft.ir.dtypes import NAMED, DType


def types(names: str) -> frozenset[DType]:
    return frozenset([NAMED[name] for name in names.split()])


BOOLEAN = types("bool")
TEXT = types("string")
INT32 = types("i32")
INDEX = types("i32 i64")
SIGNED = types("i8 i16 i32 i64")
INTEGER = SIGNED | types("u8 u16 u32 u64")
FLOAT32 = types("f32")
WIDE_FLOAT = types("f32 f64")
FLOAT = types("f16 bf16 f32 f64")
COMPLEX = types("c64 c128")
INEXACT = FLOAT | COMPLEX
REAL = FLOAT | INTEGER
NUMBER = REAL | COMPLEX
PLAIN = NUMBER | BOOLEAN
ANY = PLAIN | TEXT

# Only kernels on tensors can take these: an array does not say that it is quantized.
QUANTIZED = types("qint8 qint16 qint32 quint8 quint16")
STORABLE = ANY | QUANTIZED
