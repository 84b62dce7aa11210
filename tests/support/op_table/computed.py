"""The rows of the ops that have a kernel."""

from support.op_table.samples import TABLE, add, c, f, i, long, quantized, real, s
from support.op_table.variants import TYPES

from regraft.ir.attrs import ShapeAttr
from regraft.ir.dtypes import BF16, F16, F32, I64

SUMMED = 64  # last places of the largest result, for sums that are added up in another order

# Element by element.

X, BITS, FLAGS = f(2, 3), i([[1, 6, -7], [0, 33, 2]]), f(2, 3) > 0.3
add(
    """Abs Ceil Floor IsFinite IsInf IsNan LeakyRelu Neg Relu Relu6 Rint Round Sign Softsign
    Square""",
    X,
)
add(
    """Acos Acosh Asin Asinh Atan Atanh Cos Cosh Elu Erf Erfc Exp Expm1 Lgamma Log Log1p Rsqrt Selu
    Sigmoid Sin Sinh Softplus Sqrt Tan Tanh""",
    X,
    error=8,
)
add("Inv Reciprocal", X, error=4)
add("LeakyRelu", X, alpha=1.5)
add("Conj Imag Real", c(2, 3))
add("Angle ComplexAbs", c(2, 3), error=2)
add("Invert PopulationCount", BITS)
for x, y in ((f(2, 1), f(9)), (f(17), f()), (f(), f(17))):  # A scalar has code of its own.
    add(
        """Add AddV2 Complex Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum
        Minimum Mod Mul MulNoNan NotEqual SquaredDifference Sub TruncateDiv TruncateMod Xdivy""",
        *(x, y),
    )
    add("Div DivNoNan RealDiv", x, y, error={"complex": 4})
    add("Atan2 Xlog1py Xlogy", x, y, error=8)
    add("Pow", x, y, error=32)
add("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", BITS, i([3, 0, 5]))
add(
    """ApproximateEqual EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad
    SeluGrad SoftsignGrad TanhGrad""",
    *(X, X),
)
add("SigmoidGrad SqrtGrad", X, X, error=2)
add("SoftplusGrad", X, X, error=8)
add("ClipByValue", X, X, X)
add("Bucketize", X, boundaries=(-1.0, 0.0, 0.5, 0.5, 16842752.0))
for dtype in TYPES[:-1]:
    add("Cast", X, DstT=dtype)
for dtype in (BF16, F16, F32):
    add("Cast", X, DstT=dtype, Truncate=True)
ELEMENTWISE = {op: rows[: None if op == "Cast" else 1] for op, rows in TABLE.items()}

add("ClipByValue", X, f(), f())
add("ClipByValue", X, X, f())
add("ClipByValue", X, f(), X)
add("Equal NotEqual", f(2), f(3), incompatible_shape_error=False)
add("Equal NotEqual", X, f(3), incompatible_shape_error=False)
add("Mul", f(2, 1, 2, 1, 2), f(3, 1, 3, 1))
add("LogicalNot", FLAGS)
add("LogicalAnd LogicalOr", FLAGS, FLAGS[0])
add("Select SelectV2", FLAGS, X, -X)
add("Select SelectV2", FLAGS[0, 0], X, -X)
add("Select", FLAGS[:, 0], X, -X)
add("Select SelectV2", FLAGS[0], i([4, 5, 6]), i([7, 8, 9]))
add("SelectV2", FLAGS[0], i(1), i([7, 8, 9]))
add("SelectV2", FLAGS[0], f(2, 1), f())
for count in (1, 2, 3, 9, 19):
    add("AddN", [f(9)] * count)
add("BiasAdd BiasAddV1", f(2, 4, 3), f(3))
add("BiasAdd", f(2, 3, 4, 5), f(3), data_format="NCHW")
for dtype in TYPES[1:-1:3]:
    add("Bitcast", f(3, 2), type=dtype)

# Shapes, and values that are handed on.

add("Identity OnesLike PreventGradient Rank Shape Size Snapshot StopGradient ZerosLike", X)
add("Shape Size", X, out_type=I64)
add("IdentityN ShapeN", [X, f(4)])
add("CheckNumerics CheckNumericsV2", X, message="")
add("Assert", FLAGS[1, 0], [X, s(b"why")])
add("EnsureShape", X, shape=ShapeAttr((None, 3)))
add("Reshape", f(2, 3, 4), i([4, -1]))
add("Reshape", i([5]), i([]))
add("Squeeze", f(1, 3, 1))
add("Squeeze", i([[4, 5]]), squeeze_dims=(-2,))
add("ExpandDims", X, i(-1))
add("ExpandDims", i(4), i(0))
add("Fill", i([2, 3]), f())
add("Fill", i([3]), i(2))
add("BroadcastTo", f(2, 1), i([4, 2, 3]))
add("BroadcastTo", i(2), i([3]))
add("Range", i(1), i(6), i(2))
add("Range", i(5), i(-3), i(-3))
add("Range", real(0.1), real(3.3), real(0.1))
add("LinSpace", f(), real(3.1), i(7))
add("BroadcastArgs BroadcastGradientArgs", i([2, 1, 3]), i([4, 1]))
add("BroadcastArgs BroadcastGradientArgs", i([2, 1]), i([2, 1]))
add("ConcatOffset", i(1), [i([2, 3]), i([2, 4]), i([2, 1])])
add("InvertPermutation", i([2, 0, 1]))

# Slices and joins.

add("Slice", f(4, 5), i([1, 2]), i([2, -1]))
add("Slice", i([4, 5, 6]), i([1]), i([2]))
add("StridedSlice", f(4, 5, 3), i([1, -1]), i([3, 0]), i([1, -2]))
add(
    "StridedSlice",
    f(4, 5),
    i([0, 0, 1]),
    i([0, 0, 2]),
    i([1] * 3),
    ellipsis_mask=1,
    new_axis_mask=2,
)
add("StridedSlice", i([4, 5, 6]), i([-1]), i([0]), i([1]), shrink_axis_mask=1)
add("StridedSliceGrad", i([4, 5]), i([1, -1]), i([3, 0]), i([1, -2]), f(2, 2))
add("ConcatV2", [X, f(2, 4)], i(-1))
add("ConcatV2", [i([1, 2]), i([3])], i(0))
add("Concat", i(0), [X, f(4, 3)])
add("Pack", [X, -X], axis=1)
add("Pack", [real([2, 2])] * 3)
add("ConcatV2", [real([2, 2]), real([2])], i(0))
add("Pack", [i(1), i(2)])
add("Unpack", X, num=3, axis=-1)
add("Unpack", i([4, 5]), num=2)
add("Split", i(1), f(3, 4), num_split=2)
add("Split", i(0), i([1, 2, 3, 4]), num_split=2)
add("SplitV", f(3, 5), i([2, -1]), i(1), num_split=2)
add("SplitV", i([4, 5, 6]), i([1, 2]), i(0), num_split=2)

# Layout.

add("Transpose ConjugateTranspose", f(2, 3, 4), i([2, 0, 1]))
add("Tile", X, i([2, 3]))
add("Tile", i([4, 5]), i([2]))
add("Pad", X, i([[1, 0], [2, 1]]))
add("PadV2", X, i([[1, 0], [2, 1]]), f())
add("MirrorPad", X, i([[1, 0], [2, 1]]), mode="REFLECT")
add("MirrorPad", X, i([[2, 0], [3, 1]]), mode="SYMMETRIC")
add("Reverse", X, FLAGS[:, 0])
add("ReverseV2", f(2, 3, 4), i([0, -1]))
add("ReverseV2", i([4, 5, 6]), i([0]))
add("ReverseSequence", f(2, 4, 3), i([3, 1]), seq_dim=1)
add("Roll", X, i([1, -4]), i([0, 1]))
add("SpaceToBatchND", f(2, 3, 4, 5), i([2, 3]), i([[0, 1], [2, 0]]))
add("BatchToSpaceND", f(6, 2, 3, 5), i([2, 3]), i([[0, 1], [2, 0]]))
add("BatchToSpace", f(8, 2, 3, 5), i([[0, 1], [2, 0]]), block_size=2)
add("SpaceToBatch", f(2, 3, 4, 5), i([[0, 1], [2, 0]]), block_size=2)
add("DepthToSpace SpaceToDepth", f(3, 2, 6, 4), block_size=2)
add("MatrixBandPart", f(2, 3, 4), i(1), i(-1))
add("Diag MatrixDiag", X)
add("DiagPart MatrixDiagPart", f(2, 3, 2, 3))
add("MatrixSetDiag", f(2, 3, 4), -X)
add("MatrixSetDiagV2 MatrixSetDiagV3", f(2, 3, 4), -X, i(0))
add("MatrixDiagV2 MatrixDiagV3", X, i(0), i(-1), i(-1), f())
add("MatrixDiagPartV2 MatrixDiagPartV3", f(2, 3, 4), i(0), f())

# Gathers and scatters.

IDS = i([[0, 1, 2], [1, 1, 0]])
add("Gather", f(4, 5), IDS)
add("Gather", i([4, 5, 6]), i([2, 0]))
add("GatherV2", i([4, 5, 6]), i(1), i(0))
add("GatherV2", f(2, 4, 5), i([0, 1, 2]), i(-2))
for axis, batch_dims in ((1, 1), (2, -1), (-1, 2)):
    add("GatherV2", f(2, 3, 5), IDS, i(axis), batch_dims=batch_dims)
add("GatherNd", f(4, 5, 6), i([[0, 1], [2, 3], [1, 1]]))
add("TensorScatterUpdate", f(4, 3), i([[1], [2]]), X)
add("ScatterNd", i([[1], [2], [1]]), f(3, 2), i([4, 2]))
add("SparseToDense", long([[0, 1], [2, 0], [2, 3]]), long([4, 5]), f(3), f())
for axis in (-1, 1):
    add("OneHot", IDS, i(4), f(), -f(), axis=axis)
add("DynamicPartition", f(4, 3), i([0, 1, 0, 0]), num_partitions=2)
add("DynamicStitch", [i([0, 2]), i(1)], [f(2, 4), f(4)])
add("DynamicStitch", [i([[0, 2], [1, 3]])], [f(2, 2, 5)])
add("DynamicStitch", [i([0, 1, 2]), i([1])], [i([4, 5, 6]), i([1])])

# Reductions, searches and segments.

for x, axes in ((f(2, 3, 4), [0, -1]), (f(2, 3), 0), (f(37), [0]), (f(2, 0), [1]), (X, [])):
    add("Max Min", x, i(axes))
    add("Mean Prod Sum", x, i(axes), error=SUMMED)
    add("All Any", x > 0.3, i(axes))
add("Max Mean Min Prod Sum", i([4, -5, 6]), i([0]), keep_dims=True)
add("BiasAddGrad L2Loss", f(2, 4, 3), error=SUMMED)
add("BiasAddGrad", f(300, 3), error=SUMMED)
add("Sum", f(300, 3), i(0), error=SUMMED)
add("ArgMax ArgMin", f(2, 5), i(1))
add("Cumprod Cumsum", f(2, 5), i(1))
add("Cumprod Cumsum", f(5, 8), i(0), exclusive=True, reverse=True)
add("Where", f(2, 3) - 1 / 7)
add("Unique UniqueWithCounts", real([1, 1, 2, 3, 1, 4]))
add("ListDiff", real([1, 2, 3, 2, 5]), real([2, 4]))
add("TopKV2", f(3, 5), i(2))
add("SegmentMax SegmentMin", f(4, 3), i([0, 0, 0, 2]))
add("SegmentMean SegmentSum", f(4, 3), i([0, 0, 0, 2]), error=SUMMED)
add("SegmentProd", i([[2, 3], [4, 5], [6, 7]]), i([0, 0, 2]))
add("UnsortedSegmentMax UnsortedSegmentMin", f(2, 3, 4), IDS, i(5))
add("UnsortedSegmentSum", f(2, 3, 4), IDS, i(5), error=SUMMED)
add("UnsortedSegmentProd", i([[2, 3], [4, 5], [6, 7]]), i([2, 0, 2]), i(4))
for name in ("SparseSegmentMean", "SparseSegmentSqrtN", "SparseSegmentSum"):
    add(name, f(3, 4), i([0, 2, 1, 1]), i([0, 2, 2, 2]), error=SUMMED)
    add(f"{name}WithNumSegments", f(3, 4), i([0, 2]), i([0, 2]), i(5), error=SUMMED)

# Products.

add("MatMul", X, f(3, 4), error=SUMMED)
add("MatMul", f(3, 2), f(4, 3), transpose_a=True, transpose_b=True, error=SUMMED)
add("BatchMatMul BatchMatMulV2", f(5, 2, 3), f(5, 3, 4), error=SUMMED)
add("BatchMatMulV2", f(2, 1, 3, 2), f(5, 4, 3), adj_x=True, adj_y=True, error=SUMMED)
add("BatchMatMulV3", f(5, 2, 3), f(3, 4), Tout=F32, error=SUMMED)
add("Einsum", [f(2, 3, 4), f(4, 5, 2)], equation="abc,cde->abde", error=SUMMED)
add("Einsum", [f(5, 1, 2, 3), f(2, 3, 4)], equation="...ij,...jk->i...k", error=SUMMED)
add("Einsum", [f(2, 300), f(300, 2)], equation="ij,jk->ik", error=SUMMED)
add("MatMul", f(2, 300), f(300, 2), error=SUMMED)
add("Einsum", [f(3, 3, 2)], equation="iij->j", error=SUMMED)
add("Einsum", [f(2, 3)], equation="ij->ji")

# Windows.

IMAGES, VOLUMES = f(2, 7, 8, 3), f(2, 4, 5, 6, 3)
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": (0, 0, 1, 0, 1, 1, 0, 0)}
for padding, step in (({"padding": "SAME"}, 2), ({"padding": "VALID"}, 3), (EXPLICIT, 1)):
    flat = {**padding, "strides": (1, step, step, 1)}
    add("Conv2D DepthwiseConv2dNative", IMAGES, f(3, 2, 3, 4), error=SUMMED, **flat)
    dy = f(2, *{1: (6, 9), 2: (4, 4), 3: (2, 3)}[step], 5)
    add("Conv2DBackpropInput", i(IMAGES.shape), f(3, 2, 3, 5), dy, error=SUMMED, **flat)
    add("MaxPool", IMAGES, ksize=(1, 3, 2, 1), **flat)
    if padding is not EXPLICIT:
        deep = {**padding, "strides": (1, 1, step, step, 1)}
        add("Conv2D", IMAGES, f(3, 2, 1, 6), dilations=(1, 2, 3, 1), error=SUMMED, **flat)
        add("Conv3D", VOLUMES, f(2, 3, 2, 3, 4), error=SUMMED, **deep)
        add("AvgPool", IMAGES, ksize=(1, 3, 2, 1), error=SUMMED, **flat)
        add("AvgPool3D", VOLUMES, ksize=(1, 2, 3, 2, 1), error=SUMMED, **deep)
        add("MaxPool3D", VOLUMES, ksize=(1, 2, 3, 2, 1), **deep)
        add("MaxPoolV2", IMAGES, i([1, 3, 2, 1]), i(flat["strides"]), **padding)
add("Conv2DBackpropInput", i([7, 8]), f(1, 1, 3, 3), IMAGES, padding="SAME", error=SUMMED)
for size in ([3, 13], [14, 1], [7, 8]):
    for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        add("ResizeBilinear ResizeNearestNeighbor", IMAGES[:1], i(size), **mode)
BORDER = i([[0, 0], [1, 2], [2, 0], [0, 0]])
for mirror, padding in (("REFLECT", "SAME"), ("SYMMETRIC", "VALID")):
    mode = {"mode": mirror, "padding": padding, "strides": (1, 2, 2, 1), "error": SUMMED}
    add("FusedPadConv2D", IMAGES[:1], BORDER, f(3, 2, 3, 4), **mode)
    mode["resize_align_corners"] = padding == "SAME"
    add("FusedResizeAndPadConv2D", IMAGES[:1], i([9, 5]), BORDER, f(3, 2, 3, 4), **mode)

# Layers.

add("LogSoftmax Softmax", f(3, 5), error=SUMMED)
add("SoftmaxCrossEntropyWithLogits", X, X[::-1], error=SUMMED)
add("SparseSoftmaxCrossEntropyWithLogits", X, i([2, 1]), error=SUMMED)
add("LRN", f(2, 1, 3, 9), depth_radius=2, bias=2.0, alpha=0.25, beta=0.75, error=SUMMED)
BATCH_NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
add(BATCH_NORMS, IMAGES, f(3), -f(3), f(0), f(0), error=SUMMED, defined=5)
add(BATCH_NORMS, IMAGES, *[f(3)] * 4, exponential_avg_factor=0.25, error=SUMMED, defined=3)
for layout, channels in (("NHWC", f(3)), ("NCHW", f(7))):
    mode = {"data_format": layout, "is_training": False, "error": SUMMED, "defined": 3}
    add(BATCH_NORMS, IMAGES, *[channels] * 4, **mode)
for name in ("qint8", "quint8", "qint16", "quint16"):
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        add("Dequantize", quantized(name, 4, 9), real(-1.3), real(2.9), mode=mode, error=2)
add("Dequantize", quantized("qint8", 4, 3, 2), -f(3), f(3), axis=1, error=2)
add("FakeQuantWithMinMaxArgs", f(4, 9), min=-0.25, max=0.875, num_bits=4, error=4)
add("FakeQuantWithMinMaxVars", f(4, 9) - 0.4, real(-0.2), f(), narrow_range=True, error=4)
add("FakeQuantWithMinMaxVarsPerChannel", f(4, 3), -f(3) / 7, f(3), error=4)

# Strings.

WORDS = s([b"A b", b" cD\n", b"", "É".encode()])
add("StringLength StringLower StringStrip StringUpper", WORDS)
add("StringJoin", [s(b"a"), WORDS, WORDS], separator="/")
add("StringJoin", [s(b"a"), s(b"b")])
add("ReduceJoin", WORDS.reshape(2, 2), i([-1]), separator="/")
add("ReduceJoin", s([b"a"] * 99), i(0))
add("AsString", BITS)
add("ShardedFilename", s(b"a"), i(0), i(2))
