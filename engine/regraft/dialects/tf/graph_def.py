"""A model that is a bare GraphDef."""

from __future__ import annotations

from pathlib import Path

from regraft.dialects.tf import encoding, writer
from regraft.dialects.tf.reader import read_program
from regraft.dialects.tf.records import File
from regraft.dialects.tf.wire import Corrupt
from regraft.errors import ModelError
from regraft.ir.model import Model, Program

_KINDS = {"graphdef": "GraphDef", "metagraph": "MetaGraph", "savedmodel": "SavedModel"}


class GraphDefModel(Model):
    """The other formats hold GraphDefs, so extend this, and can be written as one."""

    def __init__(self, path: Path, format: str, size: int, programs: list[Program]) -> None:
        super().__init__(path, format, size, programs)
        absent = [name for p in programs if p.origin for name in p.origin.absent]
        if absent:
            more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
            self.warnings.append(
                f"{path}: inputs name nodes that are not in the file (`{absent[0]}`{more}); "
                "nothing is assumed about them"
            )

    def write(self, path: Path, format: str) -> int:
        kind = _KINDS[format.removesuffix("-text")]
        if kind != "GraphDef":
            own = _KINDS[self.format.removesuffix("-text")]
            raise ModelError(f"{path}: a {own} cannot be written as a {kind}, which holds more")
        pieces = writer.graph_def(self.only_program(path))
        return encoding.save(path, "GraphDef", pieces, format.endswith("-text"))

    def only_program(self, path: Path) -> Program:
        if len(self.programs) > 1:
            count = len(self.programs)
            raise ModelError(f"{path}: it can hold one graph, and {self.path} has {count}")
        return self.programs[0]


def read(path: Path, format: str) -> GraphDefModel:
    with encoding.reading(path, "GraphDef"):
        data, size = encoding.load(path, "GraphDef", format.endswith("-text"))
    return parse(data, path, format, size)


def parse(data: bytes, path: Path, format: str, size: int) -> GraphDefModel:
    with encoding.reading(path, "GraphDef"):
        file = File(data, trainable=False)
        program = read_program(file, [(0, len(data))], str(path))
        if not (program.main.nodes or program.functions or file.producer):
            raise Corrupt("it has no nodes" if data else "it is empty")
    return GraphDefModel(path, format, size, [program])
