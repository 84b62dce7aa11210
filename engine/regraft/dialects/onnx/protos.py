"""ONNX's messages, and the numbers of the fields that are split and spliced as bytes."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from regraft.dialects.protobuf import wire
from regraft.dialects.protobuf.messages import Messages
from regraft.dialects.protobuf.wire import Piece

DATA = Path(__file__).parent / "data"
MESSAGES = Messages("onnx", DATA / "descriptors.pb")

MODEL_IR_VERSION, MODEL_GRAPH, MODEL_OPSET, MODEL_TRAINING, MODEL_FUNCTION = 1, 7, 8, 20, 25
GRAPH_NODE, GRAPH_INITIALIZER, GRAPH_SPARSE = 1, 5, 15
GRAPH_INPUT, GRAPH_OUTPUT, GRAPH_INFO = 11, 12, 13
FUNCTION_INPUT, FUNCTION_OUTPUT, FUNCTION_NODE, FUNCTION_OPSET = 4, 5, 7, 9
FUNCTION_DEFAULT, FUNCTION_INFO = 11, 12
NODE_INPUT, NODE_OUTPUT, NODE_NAME, NODE_ATTRIBUTE = 1, 2, 3, 5
ATTRIBUTE_NAME, ATTRIBUTE_TENSOR, ATTRIBUTE_GRAPH, ATTRIBUTE_TENSORS = 1, 5, 6, 10
ATTRIBUTE_GRAPHS, ATTRIBUTE_SPARSE, ATTRIBUTE_SPARSES = 11, 22, 23
TENSOR_FLOATS, TENSOR_NAME, TENSOR_RAW, TENSOR_DOUBLES = 4, 8, 9, 10
TENSOR_EXTERNAL, TENSOR_LOCATION = 13, 14
SPARSE_VALUES, SPARSE_INDICES = 1, 2
INFO_NAME = 1
GRAPH_LISTS = (GRAPH_NODE, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT, GRAPH_INFO, GRAPH_SPARSE)


def parted(message: Piece, *numbers: int) -> tuple[dict[int, list[Piece]], bytes]:
    """The payloads of some delimited fields, and the message without them."""
    taken: dict[int, list[Piece]] = {number: [] for number in numbers}
    view, rest = memoryview(message), []
    for number, type, head, start, end in wire.fields(view):
        if number in taken and type == wire.DELIMITED:
            taken[number].append(
                view[start:end] if end - start >= wire.LARGE else bytes(view[start:end])
            )
        else:
            rest.append(view[head:end])
    return taken, b"".join(rest)


def payloads(message: Piece, number: int) -> list[Piece]:
    chosen = (field for field in wire.fields(message) if field[:2] == (number, wire.DELIMITED))
    return [wire.cut(message, field.start, field.end) for field in chosen]


def shallow_node(message: Piece) -> tuple[Any, list[Piece]]:
    """A NodeProto, and its attributes as bytes. Large ones are not copied."""
    if len(message) < wire.LARGE:
        proto = MESSAGES.parse("ShallowNode", message)
        return proto, list(proto.attribute)
    parts, rest = parted(message, NODE_ATTRIBUTE)
    return MESSAGES.parse("ShallowNode", rest), parts[NODE_ATTRIBUTE]


def merged(parts: list[Piece]) -> Piece:
    """A message that is written more than once means the concatenation of its parts."""
    return parts[0] if len(parts) == 1 else b"".join(parts)


def strings(number: int, texts: Iterable[str]) -> list[Piece]:
    return [wire.delimited(number, text.encode(errors="replace")) for text in texts]


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    if isinstance(value, bytes):
        raise wire.Corrupt("a name is not UTF-8")
    return value
