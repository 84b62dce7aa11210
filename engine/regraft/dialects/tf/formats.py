"""The ways into and out of TensorFlow's files."""

from __future__ import annotations

from pathlib import Path

from regraft.dialects.tf import encoding, graph_def, writer
from regraft.errors import ModelError
from regraft.ir.model import Model

_IN_MEMORY = Path("<GraphDef>")


def read(path: Path, format: str) -> Model:
    if format.startswith("graphdef"):
        return graph_def.read(path, format)
    raise ModelError(f"{path}: cannot read a {format}")


def from_bytes(data: bytes) -> Model:
    """The model of a serialized GraphDef."""
    return graph_def.parse(data, _IN_MEMORY, "graphdef", len(data))


def to_bytes(model: Model) -> bytes:
    """The serialized GraphDef of a model's first program."""
    pieces = writer.graph_def(model.programs[0])
    return b"".join(encoding.finished(model.path, "GraphDef", pieces, is_text=False))
