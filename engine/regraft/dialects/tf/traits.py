"""What each TensorFlow op may be assumed to do. The registry's own flags are only a start."""

from __future__ import annotations

from regraft.ir import traits as t
from regraft.ir.attrs import Attrs
from regraft.ir.dtypes import RESOURCE, STRING
from regraft.ir.ops import Op
from regraft.ir.tensor import Tensor

# The ops of nodes that a file spells in some other way.
CALL, ARGUMENT, RESULTS, ABSENT = "<call>", "<argument>", "<results>", "<absent>"
CALLEE = "<callee>"  # the attribute that holds the function of a direct call

OF_UNKNOWN = t.UNKNOWN | t.EFFECT | t.MAY_ALIAS
OF_CALL = t.CALLS | t.EFFECT | t.MAY_ALIAS

_BROADCASTING = """
    Add AddV2 Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod
    Pow Maximum Minimum SquaredDifference Atan2 Complex Xdivy Xlogy Xlog1py NextAfter Igamma Igammac
    IgammaGradA Zeta Polygamma Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd
    LogicalOr BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift SelectV2 BatchMatMulV2
    BatchMatMulV3"""
# Maximum and Minimum give NaN in either order. Which zero they give for 0.0 and -0.0 depends on
# where the element falls in a vector register, so no order promises one.
_COMMUTING = """
    Add AddV2 Mul Maximum Minimum SquaredDifference Equal NotEqual ApproximateEqual LogicalAnd
    LogicalOr BitwiseAnd BitwiseOr BitwiseXor"""
_ALIASING = """
    Identity IdentityN RefIdentity StopGradient PreventGradient Reshape Squeeze ExpandDims Bitcast
    EnsureShape CheckNumerics CheckNumericsV2 GuaranteeConst Print PlaceholderWithDefault
    DebugGradientIdentity DebugGradientRefIdentity DebugIdentityV2 DebugIdentityV3 LoopCond Switch
    RefSwitch _SwitchN Merge RefMerge Enter RefEnter Exit RefExit NextIteration RefNextIteration
    RefSelect _ListToArray _ArrayToList InplaceAdd InplaceSub InplaceUpdate _ParallelConcatUpdate"""
_SOMETIMES_ALIASING = """
    Transpose ConjugateTranspose Tile Slice StridedSlice Pad PadV2 MirrorPad BroadcastTo Cast Split
    SplitV Unpack Pack Concat ConcatV2 AddN AccumulateNV2 Sum Prod Mean Min Max All Any Reverse
    ReverseV2 Roll Conj Real SpaceToBatchND BatchToSpaceND SpaceToBatch BatchToSpace TileGrad
    StridedSliceGrad MirrorPadGrad Select SelectV2 TopKV2 Einsum ResizeBilinear MaxPool AvgPool
    ResizeNearestNeighbor FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 QuantizedReshape
    MatrixBandPart MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 SparseReshape SparseReorder
    SparseFillEmptyRows TensorListPushBack TensorListSetItem TensorListGetItem TensorListPopBack
    OptionalFromValue OptionalGetValue DebugIdentity Copy CopyHost"""
# Not stateful, by the registry, and yet no pure function of their inputs, or a marker to keep.
_IMPURE = """
    Abort EnsureShape PreventGradient ReadFile MatchingFiles ImmutableConst PyFuncStateless
    FakeParam Batch Unbatch UnbatchGrad DebugIdentity DebugNanCount DebugNumericSummary
    DebugNumericSummaryV2 DebugGradientIdentity Copy CopyHost FractionalAvgPool FractionalMaxPool
    RiscRandomUniform DTensorAllToAll GetTpuTaskId XlaAllReduce XlaReduceScatter XlaClusterOutput
    XlaCustomCall XlaCustomCallV2 XlaOptimizationBarrier XlaSharding XlaReplicaId XlaSetBound
    XlaSpmdFullToShardShape XlaSpmdShardToFullShape"""
_READING = """
    ReadVariableOp _ReadVariablesOp ResourceGather ResourceGatherNd VariableShape
    VarIsInitializedOp IsVariableInitialized"""
_CALLING = """
    PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While
    StatelessWhile"""

_GROUPS = (
    (t.BROADCASTS, _BROADCASTING),
    (t.COMMUTES, _COMMUTING),
    (t.ALIASES, _ALIASING),
    (t.MAY_ALIAS, _SOMETIMES_ALIASING),
    (t.EFFECT, _IMPURE),
    (t.EFFECT | t.DISPOSABLE, _READING),
    (OF_CALL, _CALLING),
    (t.CONSTANT, "Const"),
    (t.INPUT | t.UNIQUE, "Placeholder PlaceholderV2 PlaceholderWithDefault"),
    (t.FORWARDS, "Identity Snapshot StopGradient"),
    (t.GATHERS, "NoOp"),
    (t.UNIQUE, "TemporaryVariable"),
    (t.IN_PLACE | t.EFFECT, "InplaceAdd InplaceSub InplaceUpdate _ParallelConcatUpdate"),
    (t.BRANCH, "Switch RefSwitch"),
    (t.JOIN, "Merge RefMerge"),
    (t.ENTER, "Enter RefEnter"),
    (t.EXIT, "Exit RefExit"),
    (t.NEXT, "NextIteration RefNextIteration"),
    (t.STEERS, "LoopCond ControlTrigger _SwitchN _XlaMerge"),
)
_MEMBERS = [(traits, frozenset(names.split())) for traits, names in _GROUPS]


def op_traits(op: Op, is_stateful: bool) -> int:
    traits = 0
    for bits, names in _MEMBERS:
        traits |= bits if op.name in names else 0
    if any(arg.is_reference for arg in op.outputs):
        traits |= t.REFERENCE
    if "shared_name" in op.attrs:
        traits |= t.UNIQUE
        if not op.inputs and len(op.outputs) == 1 and _is_handle(op):
            return traits  # It names a variable, a table or a queue, and orders nothing.
    if is_stateful and "seed" in op.attrs:
        return traits | t.EFFECT | t.DISPOSABLE | t.UNIQUE
    if any("func" in spec.kind for spec in op.attrs.values()):
        traits |= t.EFFECT | t.MAY_ALIAS
    takes_reference = any(arg.is_reference for arg in op.inputs) and not traits & t.FLOW
    if is_stateful or takes_reference or op.name.startswith("TPU"):
        traits |= t.EFFECT
    if "TensorArray" in op.name:  # The old ones are not all flagged, and each keeps its tensors.
        traits |= t.EFFECT | t.MAY_ALIAS
    return traits


def _is_handle(op: Op) -> bool:
    return op.outputs[0].is_reference or op.outputs[0].dtype is RESOURCE


def node_traits(op: Op, attrs: Attrs) -> int:
    """The traits of a node of `op`, some of which depend on its attributes."""
    name, traits = op.name, op.traits
    if name == "Const":
        value = attrs.get("value")
        if not isinstance(value, Tensor) or attrs.get("dtype", value.dtype) is not value.dtype:
            return t.UNIQUE  # Its value is opaque, or is kept in some other file.
    elif name == "Add" and attrs.get("T") is STRING:
        return traits & ~t.COMMUTES
    elif name == "AddN" and attrs.get("N") == 2:
        return traits | t.COMMUTES
    elif name == "IdentityN" and len(op.input_slots(attrs)) == 1:
        return traits | t.FORWARDS
    elif traits & t.UNKNOWN:
        return traits | unknown_traits(name, attrs)
    return traits


def unknown_traits(name: str, attrs: Attrs) -> int:
    """A custom op is taken at its word if it calls itself in-place."""
    in_place = "inplace" in name.lower() or attrs.get("in_place") or attrs.get("inplace")
    return OF_UNKNOWN | (t.IN_PLACE if in_place else 0)
