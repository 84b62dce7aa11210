"""A model that is a MetaGraph: a GraphDef with its signatures, saver and collections."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from regraft.dialects.tf import contexts, encoding, protos, references, registry, wire, writer
from regraft.dialects.tf.graph_def import GraphDefModel
from regraft.dialects.tf.reader import read_program
from regraft.dialects.tf.records import File
from regraft.dialects.tf.traits import OF_UNKNOWN
from regraft.dialects.tf.wire import Corrupt, Piece
from regraft.ir.model import Program

_GRAPH = 2  # the number of MetaGraphDef's field `graph_def`


class MetaGraph:
    """What a MetaGraph holds besides its graph. It is `program.origin.meta`, and never changes."""

    def __init__(self, proto: Any) -> None:
        self.proto = proto  # a MetaGraphDef with no `graph_def`
        self.tags = frozenset(proto.meta_info_def.tags)
        self.positions: dict[str, int] = {}  # of the nodes inside conds and loops, as read


class MetaGraphModel(GraphDefModel):
    def message(self, path: Path, kind: str) -> list[Piece]:
        if kind == "MetaGraphDef":
            return meta_graph_def(self.only_program(path))
        return super().message(path, kind)


def read(path: Path, format: str) -> MetaGraphModel:
    with encoding.reading(path, "MetaGraph"):
        data, verbatim = encoding.load(path, "MetaGraphDef", format.endswith("-text"))
        program = read_meta_graph(data, 0, len(data), str(path))
    return MetaGraphModel(path, format, verbatim, [program])


def read_meta_graph(data: bytes, start: int, end: int, where: str) -> Program:
    graphs, others = wire.split(data, [(start, end)], _GRAPH)
    if not graphs:
        raise Corrupt("it holds no graph")
    file = File(data, trainable=True)
    file.meta = meta = MetaGraph(protos.parse("MetaGraphDef", b"".join(others)))
    for op in meta.proto.meta_info_def.stripped_op_list.op:
        if op.name not in registry.index():
            file.custom_ops[op.name] = registry.of_definition(op, OF_UNKNOWN)
    program = read_program(file, [(graph.start, graph.end) for graph in graphs], where)
    references.pin_all(program, meta.proto)
    meta.positions = contexts.hold(program.main, meta.proto)
    return program


def meta_graph_def(program: Program) -> list[Piece]:
    meta: MetaGraph = program.origin.meta
    proto = protos.parse("MetaGraphDef", protos.serialize(meta.proto))
    if program.main.edited:
        contexts.update(program.main, proto, meta.positions)
    if writer.is_edited(program) and proto.meta_info_def.stripped_op_list.op:
        _list_ops(program, proto.meta_info_def.stripped_op_list.op)
    return [protos.serialize(proto), *wire.nested(_GRAPH, writer.graph_def(program))]


def _list_ops(program: Program, listed: Any) -> None:
    """Make `listed` the ops now in use, each as its exporter defined it if it did."""
    known = {op.name: protos.serialize(op) for op in listed}
    del listed[:]
    for name in sorted({node.op for graph in program.graphs for node in graph}):
        if name in known:
            listed.add().MergeFromString(known[name])
        elif name in registry.index():
            listed.append(registry.definition(name))
