"""The ways into and out of TensorFlow's files."""

from __future__ import annotations

from pathlib import Path

from regraft.dialects.tf import encoding, graph_def, writer
from regraft.ir.model import Model

_IN_MEMORY = Path("<GraphDef>")


def read(path: Path, format: str) -> Model:
    if format.startswith("graphdef"):
        return graph_def.read(path, format)
    from regraft.dialects.tf import meta_graph, saved_model

    return saved_model.read(path) if format == "savedmodel" else meta_graph.read(path, format)


def from_bytes(data: bytes) -> Model:
    """The model of a serialized GraphDef."""
    return graph_def.parse(data, _IN_MEMORY, "graphdef", data)


def to_bytes(model: Model) -> bytes:
    """The serialized GraphDef of a model's first program."""
    pieces = writer.graph_def(model.programs[0])
    return b"".join(encoding.finished(model.path, "GraphDef", pieces, is_text=False))
