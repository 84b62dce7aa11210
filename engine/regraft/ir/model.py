"""A model is what one file or folder holds: one or more programs, each a set of graphs."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from regraft.errors import ModelError, did_you_mean
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node
from regraft.ir.ops import Op
from regraft.ir.semantics import Semantics
from regraft.ir.traits import RESULTS, UNKNOWN
from regraft.ir.walk import post_order

_MOST_PORTS = 2**16  # of an op that does not say how many it has


class Signature(NamedTuple):
    """A way to call a program: for each key, the name of a value in the main graph."""

    inputs: dict[str, str]
    outputs: dict[str, str]


class Declaration(NamedTuple):
    op: Op
    # For an op with a body: that body for one node whose inputs are so, with what is known in it.
    instantiate: (
        Callable[[Program, Node, Sequence[Fact]], tuple[Graph, Sequence[Fact]] | None] | None
    )


class Program:
    """A main graph, whose name is empty, and the functions or computations that it may call.

    Its reader has pinned every node that the rest of the file names.
    """

    def __init__(self, dialect: Semantics, main: Graph, origin: Any = None) -> None:
        self.dialect = dialect
        self.main = main
        self.functions: dict[str, Graph] = {}  # in the file's order
        self.signatures: dict[str, Signature] = {}
        self.opsets = dict(dialect.opsets)  # the version that it imports of each domain of ops
        self.declared: Mapping[str, Declaration] = {}  # the custom ops that rule files describe
        self.origin = origin  # the reader's own record; it names nodes, and holds none

    @property
    def graphs(self) -> list[Graph]:
        return [self.main, *self.functions.values()]

    def free_name(self, wanted: str) -> str:
        """`wanted`, with a number after it if a function has that name."""
        names = chain([wanted], (f"{wanted}_{number}" for number in count(1)))
        return next(name for name in names if name not in self.functions)

    def callees(self, graph: Graph) -> list[Graph]:
        nodes = graph if self.functions else ()
        names = dict.fromkeys(name for node in nodes for name in node.attrs.callees)
        return [self.functions[name] for name in names if name in self.functions]

    def callees_first(self) -> list[Graph]:
        return post_order([*self.functions.values(), self.main], self.callees)

    def find(self, name: str, role: str = "node") -> tuple[Graph, Node, int | None]:
        """Look up a value or a node by its name; failing that, `node:k` or `GRAPH::NAME`.

        `role` is for the error's message.
        """
        places = [(self.main, name)]
        for scope, graph in self.functions.items():
            if name.startswith(f"{scope}::"):
                places.append((graph, name[len(scope) + 2 :]))
        for graph, local in places:
            for value in (value for node in graph for value in node.outputs) if self.opsets else ():
                if local and value.label == local:
                    return graph, value.node, value.port
            node = graph.nodes.get(local)
            if node and not node.traits & RESULTS:
                return graph, node, None
        graph, local = places[-1]
        if "::" in local and not self.opsets:
            scope = local.rpartition("::")[0]
            hint = did_you_mean(scope, self.functions)
            raise ModelError(f"unknown {role} `{name}`: no graph is named `{scope}`{hint}")
        bare, _, digits = local.rpartition(":")
        has_port = bare and digits.isdecimal() and len(digits) < 10
        bare, port = (bare, int(digits)) if has_port else (local, None)
        node = graph.nodes.get(bare)
        if node is None or node.traits & RESULTS:
            labels = (value.label for node in graph for value in node.outputs)
            hint = did_you_mean(bare, dict.fromkeys([*graph.nodes, *filter(None, labels)]))
            raise ModelError(f"unknown {role} `{name}`{hint}")
        ports = _MOST_PORTS if node.traits & UNKNOWN else len(node.outputs)
        if port is not None and port >= ports:
            raise ModelError(f"unknown {role} `{name}`: {node.op} `{bare}` has no output {port}")
        return graph, node, port

    def copy(self) -> Program:
        twin = copy.copy(self)
        twin.main = self.main.copy()
        twin.functions = {name: graph.copy() for name, graph in self.functions.items()}
        return twin


class Change(NamedTuple):
    """An edit that a dialect made itself, for the journal. Nodes are given by name."""

    graph: str
    root: str
    removed: Sequence[str] = ()
    added: Sequence[str] = ()
    edited: Sequence[str] = ()


class Frozen(NamedTuple):
    model: StoredModel
    changes: list[Change]
    notes: list[str]  # for the summary: the names to feed and fetch, the assets


class StoredModel(ABC):
    """A loaded model. Each file format has its own subclass."""

    def __init__(self, path: Path, format: str, size: int, programs: list[Program]) -> None:
        self.path = path
        self.format = format
        self.size = size  # bytes of the graphs' file, when it was read
        self.programs = programs
        self.warnings: list[str] = []  # what the reader found odd, and went on from

    @property
    def dialect(self) -> Semantics:
        return self.programs[0].dialect

    @property
    def node_count(self) -> int:
        return sum(graph.size for program in self.programs for graph in program.graphs)

    def copy(self) -> StoredModel:
        """A model that can be rewritten without changing this one. The weights are shared."""
        twin = copy.copy(self)
        twin.programs = [program.copy() for program in self.programs]
        return twin

    def select(self, tags: Collection[str] | None, signature: str | None) -> None:
        """Keep only the program with these tags, and only this signature of it."""
        if tags is not None or signature is not None:
            raise ModelError(f"{self.path}: the format {self.format} has no signatures or tags")

    def freeze(self, checkpoint: Path | None, fetch: Sequence[str], feed: Sequence[str]) -> Frozen:
        """One graph whose variables are constants, for `fetch` or else for the signature."""
        raise ModelError(f"{self.path}: the format {self.format} has no variables to freeze")

    def forget_shapes(  # noqa: B027
        self, program: Program, stale: Mapping[Graph, Collection[Node]]
    ) -> None:
        """Drop the shapes that the file records for these nodes, as an input's has changed."""

    def size_names(self) -> Mapping[str, Sequence[str]]:
        """For each input, what the file calls each of its sizes."""
        return {}

    def redeclare(self, fetch: Sequence[str], sizes: Mapping[str, int]) -> None:  # noqa: B027
        """Bring the inputs and outputs that the file lists into line with a cut."""

    def move_to_opset(self, opset: int) -> None:
        """Nodes may be left that do not fit it."""
        raise ModelError(f"{self.path}: the format {self.format} has no opset")

    def hints(self) -> list[str]:
        """What would let rules do more with it."""
        return []

    @abstractmethod
    def write(self, path: Path, format: str) -> int:
        """Write it whole or not at all, and return the bytes of the graphs' file.

        Raises ModelError if it cannot take that format.
        """
