"""A model that is a SavedModel: a folder with MetaGraphs, variables and assets."""

from __future__ import annotations

import os
from pathlib import Path

from regraft.dialects.tf import encoding, wire
from regraft.dialects.tf.meta_graph import MetaGraphModel, meta_graph_def, read_meta_graph
from regraft.dialects.tf.wire import Corrupt, Piece
from regraft.errors import ModelError, RegraftError
from regraft.files import explained, whole_folder
from regraft.ir.model import Program

_META_GRAPHS = 2  # the number of SavedModel's field `meta_graphs`
_BINARY, _TEXT, _CHUNKED = "saved_model.pb", "saved_model.pbtxt", "saved_model.cpb"
# A copy of the fingerprint would give the new model the identity of the old one.
_NOT_COPIED = {_BINARY, _TEXT, _CHUNKED, "fingerprint.pb"}
_USUAL = _NOT_COPIED | {"variables", "assets", "assets.extra", "debug", "keras_metadata.pb"}


class SavedModel(MetaGraphModel):
    def __init__(
        self, file: Path, verbatim: bytes, programs: list[Program], others: list[Piece]
    ) -> None:
        super().__init__(file.parent, "savedmodel", len(verbatim), programs, verbatim)
        self.inputs = {file, *file.parent.glob("variables/*"), *file.parent.glob("assets/*")}
        self.folder = file.parent.resolve()
        self._file_name = file.name
        self._others = others

    def companion_files(self) -> tuple[Path, Path]:
        return self.path / "variables" / "variables", self.folder / "assets"

    def message(self, path: Path, kind: str) -> list[Piece]:
        if kind != "SavedModel":
            return super().message(path, kind)
        graphs = (wire.nested(_META_GRAPHS, meta_graph_def(program)) for program in self.programs)
        return self._others + [piece for graph in graphs for piece in graph]

    def write(self, path: Path, format: str) -> int:
        if format != "savedmodel":
            return super().write(path, format)
        pieces = self.contents(path, format, self._file_name == _TEXT)
        with explained(path):
            carried = sorted(set(os.listdir(self.folder)) - _NOT_COPIED)
            self._require_replaceable(path, carried)
        with whole_folder(path) as folder:
            for name in carried:
                try:
                    _copy(self.folder / name, folder / name)
                except OSError as error:
                    cause = f"cannot copy {error.filename or name}: {error.strerror or error}"
                    raise RegraftError(f"{path}: {cause}") from error
            with (folder / self._file_name).open("wb") as stream:
                stream.writelines(pieces)
        return sum(map(len, pieces))

    def _require_replaceable(self, path: Path, carried: list[str]) -> None:
        target = path.resolve()
        if target.is_relative_to(self.folder) or self.folder.is_relative_to(target):
            raise ModelError(f"{path}: writing there would change the input, {self.path}")
        if not target.exists():
            return
        if not target.is_dir():
            raise ModelError(f"{path}: it is a file, and a SavedModel is a folder")
        present = set(os.listdir(target))
        if present and present.isdisjoint((_BINARY, _TEXT, _CHUNKED)):
            raise ModelError(f"{path}: it exists and is not a SavedModel, so it is not replaced")
        if strangers := present - _USUAL - set(carried):
            raise ModelError(
                f"{path}: it is not replaced, as `{min(strangers)}` in it is no part of a model"
            )


def read(folder: Path) -> SavedModel:
    file = next((folder / name for name in (_BINARY, _TEXT) if (folder / name).exists()), None)
    if file is None:
        raise ModelError(f"{folder}: {_why_not(folder)}")
    with encoding.reading(file, "SavedModel"):
        data, verbatim = encoding.load(file, "SavedModel", file.name == _TEXT)
        graphs, others = wire.split(data, [(0, len(data))], _META_GRAPHS)
        if not graphs:
            raise Corrupt("it holds no MetaGraph")
        programs = [read_meta_graph(data, graph.start, graph.end, str(file)) for graph in graphs]
    return SavedModel(file, verbatim, programs, others)


def _why_not(folder: Path) -> str:
    if (folder / _CHUNKED).exists():
        return f"a chunked SavedModel ({_CHUNKED}) cannot be read"
    inner = max(folder.glob(f"*/{_BINARY}*"), default=None)
    hint = f"; did you mean {inner.parent}?" if inner else ""
    return f"not a SavedModel: it has no {_BINARY} or {_TEXT}{hint}"


def _copy(source: Path, target: Path) -> None:
    """Copy contents alone: a link may not hold in the new place, and the input may be read-only."""
    import shutil

    if source.is_dir():
        children = list(source.iterdir())
        target.mkdir()
        for child in children:
            _copy(child, target / child.name)
    else:
        shutil.copyfile(source, target)
