"""TensorFlow's protobuf messages, in a pool of our own, so that TensorFlow can share a process."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from regraft.dialects.tf import wire

DATA = Path(__file__).with_name("data")
POOL: Any = descriptor_pool.DescriptorPool()

_unloaded = ["graph.desc", "model.desc"]  # A bare GraphDef never needs the second.


@cache
def message(name: str) -> Any:
    """The class of the message `tensorflow.<name>`."""
    while True:
        try:
            return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))
        except KeyError:
            if not _unloaded:
                raise
            data = (DATA / _unloaded.pop(0)).read_bytes()
            for file in wire.fields(data, 0, len(data)):
                POOL.AddSerializedFile(data[file.start : file.end])


def parse(name: str, data: wire.Piece) -> Any:
    try:
        return message(name).FromString(bytes(data))
    except (DecodeError, UnicodeDecodeError) as error:
        raise wire.Corrupt(f"a {name} cannot be decoded") from error


def copy(proto: Any) -> Any:
    twin = type(proto)()
    twin.CopyFrom(proto)
    return twin


def serialize(proto: Any) -> bytes:
    data: bytes = proto.SerializeToString(deterministic=True)
    return data
