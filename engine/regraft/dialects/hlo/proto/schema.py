"""XLA's protobuf messages, in a pool of our own so that they never clash with TensorFlow's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_POOL = descriptor_pool.DescriptorPool()
_FILES = (Path(__file__).parents[1] / "data" / "descriptors.pb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_FILES).file:
    _POOL.AddSerializedFile(_file.SerializeToString())


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"xla.{name}"))


def _enum(name: str) -> dict[int, str]:
    """Each value under the name that HLO text gives it."""
    return {v.number: v.name.lower() for v in _POOL.FindEnumTypeByName(f"xla.{name}").values}


def number(message: Any, field: str) -> int:
    found: int = message.DESCRIPTOR.fields_by_name[field].number
    return found


Dump = _message("HloProto")
Module = _message("HloModuleProto")
Computation = _message("HloComputationProto")
Instruction = _message("HloInstructionProto")
Schedule = _message("HloScheduleProto")
Literal = _message("LiteralProto")
Layout = _message("LayoutProto")

ELEMENT_TYPES = _enum("PrimitiveType")
PRECISIONS = _enum("PrecisionConfig.Precision")
