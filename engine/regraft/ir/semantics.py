"""What the nodes of a kind of graph mean. This is the half of a dialect that changes nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node
from regraft.ir.ops import AttrSpec, Op
from regraft.ir.sizes import Span
from regraft.ir.tensor import Tensor

# The facts of a function's results, given its name and the facts of its arguments.
# None if there is no telling: it is absent, sealed, recursive or takes other arguments.
CallFacts = Callable[[str, Sequence[Fact]], Sequence[Fact] | None]


class Semantics(ABC):
    name: str
    # Whether an input may be left out. If so, `none` is a pattern, and inputs may go by name.
    has_optional_inputs = False
    opsets: Mapping[str, int] = {}  # that a program imports if no file says, as in a rule's tests

    # Ops.

    @abstractmethod
    def op(self, name: str) -> Op | None:
        """The op that rules call `name`, which is also its nodes' `op`."""

    @abstractmethod
    def op_names(self) -> Iterable[str]: ...

    def adopt(self, node: Node, ops: Mapping[str, Op]) -> None:  # noqa: B027
        """If the file spells one of the declared `ops` as another op, give `node` its own name."""

    def writes_body(self, node: Node) -> bool:
        """Whether this node of a declared op is written with its body, so that it runs anywhere."""
        return False

    def spellings(self, ops: Collection[str]) -> frozenset[str]:
        """The `op` of every node that a runtime with these ops can run."""
        return frozenset(ops)

    def normalize(self, spec: AttrSpec, value: Any) -> Any:
        """A rule's attribute value as a node would hold it, say a float rounded to 32 bits."""
        if spec.kind.startswith("list(") and isinstance(value, (tuple, list)):
            item = AttrSpec(spec.name, spec.kind[5:-1])
            return tuple(self.normalize(item, each) for each in value)
        if spec.kind == "float" and type(value) in (int, float) and abs(value) < 2**1023:
            with np.errstate(over="ignore"):
                return float(np.float32(float(value)))
        return value

    # Facts and kernels.

    @abstractmethod
    def infer(self, node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
        """One fact for each output. Never raises: of a malformed node, little is known."""

    def arguments(
        self, node: Node, inputs: Sequence[Fact], call: CallFacts
    ) -> Iterable[tuple[str, Sequence[Fact]]]:
        """For each function that `node` runs, what is true of its arguments on every run.

        Nothing is assumed about the arguments of a callee that is left out.
        """
        return ()

    @abstractmethod
    def has_kernel(self, op: str) -> bool: ...

    @abstractmethod
    def evaluate(
        self, node: Node, inputs: Sequence[Any], *, certain: bool = True
    ) -> Sequence[Tensor] | None:
        """The outputs that the real runtime would give. None if it would raise, or might differ.

        `inputs` are tensors, with None for one that is absent.
        Without `certain`, what the runtime gives on some machine will do.
        """

    def spans(self, node: Node, inputs: Sequence[Fact]) -> Sequence[Span] | None:
        """Where a slice lies on each axis of its input, if its op has that in a code of its own."""
        return None

    def stored_bytes(self, tensor: Tensor) -> int:
        """What a constant takes in a file."""
        return tensor.stored_bytes

    def may_fold(self, node: Node) -> bool:
        """Whether a node is better off as a constant. Weights stored small on purpose are not."""
        return True

    def always_passes(self, node: Node, inputs: Sequence[Fact]) -> bool:
        """Whether a node's only effect is a check that inputs like these cannot fail."""
        return False

    # Where a node is.

    def placement(self, node: Node) -> Hashable:
        """Where a node runs. A match must not span two placements."""
        return node.device

    def ties(self, node: Node) -> Sequence[str]:
        """The nodes that it names with no edge. A writer drops the name of one that is gone."""
        return ()

    def meaning(self, graph: Graph, node: Node) -> Hashable:
        """What two nodes of one op must share, besides their edges and device, to be twins."""
        return node.attrs.key
