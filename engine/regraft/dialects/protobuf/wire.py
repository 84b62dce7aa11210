"""Protobuf's wire format, as far as needed to take a file apart without copying its weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

Piece = bytes | memoryview  # A message is written as a list of these.

LARGE = 1024  # bytes from which a view is cheaper than a copy
DELIMITED = 2  # the wire type of strings and messages

_FIXED_WIDTHS = {1: 8, 5: 4}


class Invalid(Exception):
    """What is wrong with a model. Whoever knows the file's name makes a ModelError of it."""


class Corrupt(Invalid):
    """The bytes are not the message that they were taken for."""


class Field(NamedTuple):
    """`data[head:end]` is the whole field, and `data[start:end]` its payload."""

    number: int
    type: int
    head: int
    start: int
    end: int


def read_varint(data: Piece, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise Corrupt("a number has no end")


def fields(data: Piece, at: int = 0, end: int | None = None) -> Iterator[Field]:
    """The fields of the message that is `data[at:end]`."""
    make = tuple.__new__  # NamedTuple's own constructor costs as much as all the rest.
    end = len(data) if end is None else end
    while at < end:
        head, tag = at, data[at]
        tag, start = (tag, at + 1) if tag < 0x80 else read_varint(data, at)
        type = tag & 7
        if start >= end or tag < 8:
            raise Corrupt("a field is cut short, or has no number")
        if type == DELIMITED:
            size = data[start]
            size, start = (size, start + 1) if size < 0x80 else read_varint(data, start)
            at = start + size
        elif type == 0:
            at = read_varint(data, start)[1]
        elif type in _FIXED_WIDTHS:
            at = start + _FIXED_WIDTHS[type]
        else:
            raise Corrupt("a field is of no known type")
        if at > end:
            raise Corrupt("a field is cut short")
        yield make(Field, (tag >> 3, type, head, start, at))


def split(
    data: Piece, spans: Iterable[tuple[int, int]], number: int
) -> tuple[list[Field], list[Piece]]:
    """The submessages that are field `number`, and every other field as it was written.

    A message may be written in several spans, which then mean their concatenation.
    """
    chosen, others = [], []
    for start, end in spans:
        for field in fields(data, start, end):
            if field.number != number:
                others.append(cut(data, field.head, field.end))
            elif field.type == DELIMITED:
                chosen.append(field)
            else:
                raise Corrupt(f"field {number} is not a message")
    return chosen, others


def take(message: Piece, number: int) -> tuple[list[memoryview], bytes]:
    """A view of each delimited payload of field `number`, and the message without them."""
    view, taken, rest = memoryview(message), [], []
    for field in fields(view):
        if field.number == number and field.type == DELIMITED:
            taken.append(view[field.start : field.end])
        else:
            rest.append(view[field.head : field.end])
    return taken, b"".join(rest)


def replaced(message: Piece, changes: dict[int, list[Piece]]) -> list[Piece]:
    """`message` with other fields in place of all those of some numbers."""
    pieces: list[Piece] = []
    waiting = dict(changes)
    for number, _, head, _, end in fields(message):
        pieces += waiting.pop(number, ()) if number in changes else [cut(message, head, end)]
    return pieces + [piece for rest in waiting.values() for piece in rest]


def cut(data: Piece, start: int, end: int) -> Piece:
    return data[start:end] if end - start < LARGE else memoryview(data)[start:end]


def varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


@lru_cache(maxsize=4096)
def _header(number: int, size: int) -> bytes:
    return varint(number << 3 | DELIMITED) + varint(size)


def delimited(number: int, payload: bytes) -> bytes:
    return _header(number, len(payload)) + payload


def nested(number: int, pieces: list[Piece]) -> list[Piece]:
    """`pieces` as the payload of a field. Large ones are not copied."""
    size = sum(map(len, pieces))
    header = _header(number, size)
    return [header + b"".join(pieces)] if size < LARGE else [header, *pieces]
