"""Models, from files and from memory, and back."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from regraft import dialects, files
from regraft.errors import ModelError
from regraft.ir import model as ir

StrPath = str | PathLike[str]

# For each dialect: the message of its own library, and the module that defines it.
_MESSAGES = {
    "tf": ("GraphDef", "tensorflow.core.framework.graph_pb2"),
    "onnx": ("ModelProto", "onnx"),
}
_SERIALIZED = {"graphdef": "tf", "onnx": "onnx"}
_HLO = [name for name, format in dialects.FORMATS.items() if format.dialect == "hlo"]
_TEXT_OPENINGS = ("HloModule ", "module {", "module @")


class Message(Protocol):
    """TensorFlow's own GraphDef, or ONNX's own ModelProto."""

    def SerializeToString(self) -> bytes: ...


class Model:
    """A loaded model. Nothing changes it."""

    def __init__(self, _model: ir.StoredModel, _sources: Iterable[Path] = ()) -> None:
        self._model, self._sources = _model, _sources

    @property
    def format(self) -> str:
        return self._model.format

    @property
    def node_count(self) -> int:
        """In the main graph and in all functions."""
        return self._model.node_count

    @property
    def warnings(self) -> list[str]:
        """What the reader found odd, and went on from."""
        return list(self._model.warnings)

    def save(self, path: StrPath, format: str | None = None) -> None:
        """Write it whole or not at all: as `format`, else as the suffix says, else as it was.

        It may replace the file that it was read from, but nothing else that was read.
        """
        path, own = Path(path), files.real(self._model.path)
        is_own = files.real(path) == own and not own.is_dir()
        spared = (own, files.real(path.with_name(f"{path.name}.data"))) if is_own else ()
        guarded = [source for source in self._sources if files.real(source) not in spared]
        with files.guarding(guarded), files.together():
            self._model.write(path, dialects.output_format(self._model, path, format))

    def to_bytes(self) -> bytes:
        """A serialized GraphDef or ModelProto; or an XLA module, in the format that it has."""
        data: bytes = dialects.part(self._model.dialect.name, "formats").to_bytes(self._model)
        return data

    def to_proto(self) -> Any:
        """TensorFlow's own GraphDef, or ONNX's own ModelProto. This imports that library."""
        if self._model.dialect.name not in _MESSAGES:
            raise ModelError(f"{self._model.path}: for HLO, call `to_text` or `to_bytes`")
        name, module = _MESSAGES[self._model.dialect.name]
        try:
            message_class = getattr(import_module(module), name)
        except ImportError as error:
            raise ModelError(f"a {name} needs its library: {error}; or call `to_bytes`") from None
        return message_class.FromString(self.to_bytes())

    def to_text(self) -> str:
        """The text of an HLO or StableHLO module that was read as text."""
        if self.format not in ("hlo", "stablehlo"):
            raise ModelError(f"{self._model.path}: it is {self.format}, so has no HLO text")
        return self.to_bytes().decode()

    def __repr__(self) -> str:
        return f"<regraft.Model: {self.format}, {self.node_count} nodes>"


AnyModel = Model | StrPath | Message


def load(source: StrPath | Message | bytes, format: str | None = None) -> Model:
    """Read a file or a folder; or take a GraphDef, a ModelProto, (Stable)HLO text, or bytes."""
    if isinstance(source, str) and ("\n" in source or source.startswith(_TEXT_OPENINGS)):
        source = source.encode(errors="replace")
        is_mlir = dialects.format_by_content(source) == "stablehlo"
        format = format or ("stablehlo" if is_mlir else "hlo")
    if isinstance(source, str | PathLike):
        with files.guarding() as read:
            return Model(dialects.read(Path(source), format), read)
    if isinstance(source, bytes):
        format = format or dialects.format_by_content(source)
        if format in _HLO:
            return Model(dialects.part("hlo", "formats").from_bytes(source, format))
        if format not in _SERIALIZED:
            formats = ", ".join([*_HLO, *_SERIALIZED])
            raise ModelError(f"to read bytes, give `load` a format: one of {formats}")
        return Model(dialects.part(_SERIALIZED[format], "formats").from_bytes(source))
    for dialect, (name, _) in _MESSAGES.items():
        if type(source).__name__ == name:
            return Model(dialects.part(dialect, "formats").from_bytes(source.SerializeToString()))
    kind = type(source).__name__
    raise ModelError(f"a {kind} is no path, GraphDef, ModelProto or HLO text{_way_in(source)}")


def _way_in(source: object) -> str:
    """A clause for a message, for what holds a graph without being one."""
    if hasattr(source, "as_text"):
        return "; give its `as_text()`"
    if hasattr(source, "as_graph_def"):
        return "; give its `as_graph_def()`"
    return "; for a JAX function, call `regraft.jax.rewrite`" * callable(source)


def disposable(model: AnyModel) -> Model:
    """One that the engine may change."""
    return Model(model._model.copy(), model._sources) if isinstance(model, Model) else load(model)
