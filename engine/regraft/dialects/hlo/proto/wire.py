"""Protobuf's wire format, one level at a time, so that nothing is copied to be passed on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regraft.dialects.hlo.shape import Malformed

Chunk = bytes | memoryview

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    whole: memoryview  # with its tag
    content: memoryview | None  # of a message, a string or a packed list


def fields(message: memoryview) -> Iterator[Field]:
    at = 0
    while at < len(message):
        start = at
        tag, at = _varint(message, at)
        kind, size = tag & 7, 0
        if kind == _VARINT:
            _, at = _varint(message, at)
        elif kind == _SIZED:
            size, at = _varint(message, at)
        elif kind in _FIXED_BYTES:
            size = _FIXED_BYTES[kind]
        else:
            raise Malformed("it is not in protobuf's format")
        at += size
        if at > len(message):
            raise Malformed("it is cut short, or is not in protobuf's format")
        yield Field(
            tag >> 3, message[start:at], message[at - size : at] if kind == _SIZED else None
        )


def split(message: memoryview, number: int) -> tuple[list[memoryview], bytes]:
    """The content of each field of that number, and the message without them."""
    taken, rest = [], []
    for field in fields(message):
        if field.number == number and field.content is not None:
            taken.append(field.content)
        else:
            rest.append(field.whole)
    return taken, b"".join(rest)


def sized(number: int, content: Iterable[Chunk]) -> list[Chunk]:
    chunks = list(content)
    return [_encoded(number << 3 | _SIZED) + _encoded(sum(map(len, chunks))), *chunks]


def replaced(message: memoryview, changes: dict[int, list[Chunk]]) -> list[Chunk]:
    """`message` with other fields in place of all those of some numbers."""
    chunks: list[Chunk] = []
    waiting = dict(changes)
    for field in fields(message):
        chunks += waiting.pop(field.number, ()) if field.number in changes else [field.whole]
    return chunks + [chunk for rest in waiting.values() for chunk in rest]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        if at >= len(data):
            break
        byte = data[at]
        value |= (byte & 127) << shift
        at += 1
        if byte < 128:
            return value, at
    raise Malformed("it is cut short, or is not in protobuf's format")


def _encoded(value: int) -> bytes:
    groups = bytearray()
    while value > 127:
        groups.append(value & 127 | 128)
        value >>= 7
    return bytes((*groups, value))
