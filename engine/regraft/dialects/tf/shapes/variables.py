"""Variables, and whether each keeps the shape that it declares.

The runtime lets an assignment give a variable any shape. So a declaration counts only if no
assignment in the program can break it. A checkpoint is taken to hold what its model declares.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from regraft.dialects.tf.shapes.integers import shape_vector
from regraft.dialects.tf.shapes.slicing import gather, gather_nd
from regraft.ir.dtypes import RESOURCE, STRING
from regraft.ir.facts import NOTHING_KNOWN, Fact
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.inference import Calls, Facts
from regraft.ir.model import Program
from regraft.ir.semantics import CallFacts
from regraft.ir.sizes import Shape, all_known
from regraft.ir.tensor import Tensor
from regraft.ir.traits import FORWARDS, REFERENCE, UNKNOWN
from regraft.ir.walk import reachable
from regraft.tensors.shapes.dims import conforms, declared
from regraft.tensors.shapes.rule import NodeRule, Rule, each, fixed, like, program_of

_VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
_ROUNDS = 4  # of withdrawing trust, before it is withdrawn from all

# For each program, the shapes that hold, by the variable's key. No rewrite makes one false.
_kept_shapes: WeakKeyDictionary[Program, dict[Tensor, Shape | None]] = WeakKeyDictionary()


def _key(node: Node) -> Tensor:
    """The same for all nodes that may be one variable. A tensor, so that a fact can hold it."""
    name = node.attrs.get("shared_name") or ("" if node.op == "VarHandleOp" else node.name)
    return Tensor(STRING, (), (repr((node.attrs.get("container"), name)).encode(),))


def _declared_shape(node: Node) -> Shape | None:
    shape = declared(node.attrs.get("shape"))
    # A reference starts with the shape that it declares only if that is fully known.
    return shape if node.op == "VarHandleOp" or shape is None else all_known(shape)


def _variable(node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
    program, key, shape = program_of(call), _key(node), _declared_shape(node)
    if program is None or _shapes_kept_in(program).get(key) != shape:
        shape = None
    content = Fact(node.attrs.get("dtype"), shape)
    if node.op != "VarHandleOp":
        return (content,)
    return (Fact(RESOURCE, (), parts=(content, Fact(const=key))),)


def _shapes_kept_in(program: Program) -> dict[Tensor, Shape | None]:
    """Assume that every declaration holds, and retreat until no assignment can break one."""
    if program in _kept_shapes:
        return _kept_shapes[program]
    shapes = _kept_shapes[program] = {}
    try:
        for node in program.main:
            if node.op in _VARIABLES:
                key, shape = _key(node), _declared_shape(node)
                shapes[key] = shape if shapes.get(key, shape) == shape else None
        for _ in range(_ROUNDS):
            doubted = set(_doubted(program, shapes))
            if not doubted:
                return shapes
            if None in doubted:
                break
            shapes.update((key, None) for key in doubted if key is not None)
    except BaseException:
        shapes.clear()
        raise
    shapes.clear()
    return shapes


def _may_reshape(node: Node) -> bool:
    if node.op == "Assign":
        return not node.attrs.get("validate_shape")
    if node.op == "AssignVariableOp":  # Even with `validate_shape`, the first is not checked.
        return not _is_restored(node.inputs[1])
    return node.op == "AssignVariableXlaConcatND" or bool(node.traits & UNKNOWN)


def _is_restored(value: Value) -> bool:
    while value.node.traits & FORWARDS:
        value = value.node.inputs[0]
    return value.node.op in ("Restore", "RestoreSlice", "RestoreV2")


def _doubted(program: Program, shapes: dict[Tensor, Shape | None]) -> Iterator[Tensor | None]:
    """The key of each variable that may get another shape. None if that could be any."""
    suspects: dict[Graph, list[Node]] = {}
    for graph in program.callees_first():
        doubtful = {callee.name for callee in program.callees(graph) if suspects.get(callee, True)}
        suspects[graph] = [
            n for n in graph if _may_reshape(n) or (doubtful and doubtful & {*n.attrs.callees})
        ]
    calls = Calls(program)
    pending: list[tuple[Graph, tuple[Fact, ...]]] = [(program.main, ())]
    seen = set(pending)
    while pending:
        graph, arguments = pending.pop()
        facts = Facts(calls, graph, arguments)
        for node in suspects[graph]:
            inputs = [facts[value] for value in node.inputs]
            given = dict(program.dialect.arguments(node, inputs, calls))
            for name in node.attrs.callees:
                callee = program.functions.get(name)
                if (
                    callee is not None
                    and (context := (callee, tuple(given.get(name, ())))) not in seen
                ):
                    seen.add(context)
                    pending.append(context)
            if _may_reshape(node):
                assigned = None if node.traits & UNKNOWN or len(inputs) != 2 else inputs[1].shape
                for key in _targets(node, inputs):
                    if key is None or not conforms(assigned, shapes.get(key)):
                        yield key


def _targets(node: Node, inputs: Sequence[Fact]) -> list[Tensor | None]:
    if node.op == "Assign":
        return _referred_to(node.inputs[:1])
    if node.traits & UNKNOWN:
        return [*_referred_to(node.inputs), *filter(None, map(_key_in, inputs))]
    return [_key_in(inputs[0])]


def _referred_to(values: Sequence[Value]) -> list[Tensor | None]:
    def references(values: Sequence[Value]) -> list[Node]:
        return [value.node for value in values if value.node.traits & REFERENCE]

    sources = reachable(references(values), lambda node: references(node.inputs))
    return [_key(source) for source in sources if source.op in _VARIABLES]


def _key_in(handle: Fact) -> Tensor | None:
    return handle.parts[-1].const if handle.dtype is RESOURCE and handle.parts else None


def _content(handle: Fact) -> Fact:
    return handle.parts[0] if handle.parts else NOTHING_KNOWN


NODE_RULES: dict[str, NodeRule] = each(" ".join(_VARIABLES), _variable)

RULES: dict[str, Rule] = {
    **each(
        """ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradV2 ApplyAdam ApplyCenteredRMSProp
        ApplyFtrl ApplyGradientDescent ApplyMomentum ApplyProximalAdagrad
        ApplyProximalGradientDescent ApplyRMSProp Assign AssignAdd AssignSub ScatterAdd ScatterDiv
        ScatterMax ScatterMin ScatterMul ScatterNdAdd ScatterNdSub ScatterNdUpdate ScatterSub
        ScatterUpdate SparseApplyAdadelta SparseApplyAdagrad SparseApplyFtrl SparseApplyMomentum
        SparseApplyRMSProp StridedSliceAssign""",
        like(0),
    ),
    **each("CountUpTo IsVariableInitialized VarIsInitializedOp", fixed(())),
    "ReadVariableOp": lambda attrs, handle: _content(handle),
    "ResourceGather": lambda attrs, handle, indices: gather(
        _content(handle), indices, attrs["batch_dims"], attrs["batch_dims"]
    ),
    "ResourceGatherNd": lambda attrs, handle, indices: gather_nd(attrs, _content(handle), indices),
    "VariableShape": lambda attrs, handle: shape_vector(attrs, _content(handle)),
}
