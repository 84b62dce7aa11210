"""TensorFlow's DataType numbers."""

from __future__ import annotations

from regraft.dialects.tf import protos
from regraft.ir import dtypes
from regraft.ir.dtypes import DType

_NAMES = """f32 f64 i32 u8 i16 i8 string c64 i64 bool qint8 quint8 qint32 bf16 qint16 quint16
    u16 c128 f16 resource variant u32 u64 f8e5m2 f8e4m3fn"""
_BY_NUMBER = {number: dtypes.NAMED[name] for number, name in enumerate(_NAMES.split(), 1)}
NUMBERS = {dtype: number for number, dtype in _BY_NUMBER.items()}


def of_number(number: int) -> DType:
    """A type that regraft cannot compute with, such as `int4` or `float_ref`, is opaque."""
    dtype = _BY_NUMBER.get(number)
    if dtype is None:
        enum = protos.message("TensorProto").DESCRIPTOR.fields_by_name["dtype"].enum_type
        value = enum.values_by_number.get(number)
        name = value.name.removeprefix("DT_").lower() if value else f"type{number}"
        dtype = _BY_NUMBER[number] = dtypes.named(name)
        NUMBERS[dtype] = number
    return dtype
