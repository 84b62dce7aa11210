"""The rows of the ops that have a shape rule, no kernel, and need no state."""

import io
import wave

import numpy as np
from support.op_table.samples import add, c, f, i, long, real, s

from regraft.ir.attrs import ShapeAttr
from regraft.ir.dtypes import F32, I32, I64, U8


def _wav():
    with io.BytesIO() as file:
        with wave.open(file, "wb") as sound:
            sound.setparams((2, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(24))
        return s(file.getvalue())


# Element by element.

add(
    """BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1
    BesselK1e BesselY0 BesselY1 Dawsn DeepCopy Digamma Erfinv Expint FresnelCos FresnelSin
    GuaranteeConst Ndtri Spence RandomShuffle SerializeTensor""",
    f(2, 3),
)
add("Igamma IgammaGradA Igammac NextAfter Polygamma RandomGammaGrad Zeta", f(2, 1), f(3))
add("Betainc", f(), f(2, 3), f(2, 3))

# Layout.

add("DataFormatDimMap DataFormatVecPermute", i([0, 1, 2, 3]))
add("Empty", i([2, 3]), dtype=F32, init=True)
add("MirrorPadGrad", f(5, 7), i([[1, 1], [0, 2]]), mode="REFLECT")

# Gathers and scatters.

add("InplaceAdd InplaceSub InplaceUpdate", f(4, 3), i([1, 2]), f(2, 3))
add(
    """ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterMax TensorScatterMin
    TensorScatterSub""",
    *(f(4, 3), i([[1], [2]]), f(2, 3)),
)
add("TensorStridedSliceUpdate", f(4, 3), i([0]), i([2]), i([1]), f(2, 3))
add("ParallelDynamicStitch", [i([0, 2]), i(1)], [f(2, 4), f(4)])
add("ParallelDynamicStitch", [i([[0, 2], [1, 3]])], [f(2, 2, 5)])

# Reductions and segments.

for keep in (False, True):
    add("EuclideanNorm", f(2, 3, 4), i([0, -1]), keep_dims=keep)
add("CumulativeLogsumexp", f(2, 3), i(1))
add("InTopK", f(2, 3), i([0, 1]), k=1)
add("InTopKV2", f(2, 3), i([0, 1]), i(1))
add("LowerBound UpperBound", f(2, 3), f(2, 4))
add(
    "SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGrad",
    *(f(3, 4), i([0, 2]), i([0, 2]), i(5)),
)
add("UniqueV2 UniqueWithCountsV2", i([[1, 1, 2], [3, 3, 4]]), i([1]))
add("Bincount DenseBincount", i([1, 1, 2]), i(5), f(0))
add("DenseBincount", i([[1, 1, 2], [0, 0, 0]]), i(5), f(0))
add("HistogramFixedWidth", f(2, 3), real([0, 1]), i(5))
add("NthElement", f(3, 4), i(2))

# Linear algebra.

SQUARES = np.eye(3, dtype=np.float32) * real([1, 2])[:, None, None]
add("SparseMatMul", f(2, 3), f(3, 4))
add("SparseMatMul", f(3, 2), f(4, 3), transpose_a=True, transpose_b=True)
add(
    """Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSquareRoot
    SelfAdjointEigV2""",
    SQUARES,
)
add("MatrixSolve MatrixTriangularSolve", SQUARES, f(2, 3, 4))
add("MatrixTriangularSolve", SQUARES, f(3, 4))
for full in (False, True):
    add("Qr Svd", f(2, 3, 4), full_matrices=full)
    add("Qr Svd", f(4, 3), full_matrices=full)
add("Cross", f(2, 3), f(2, 3))
add("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", c(2, 3, 4))
add("RFFT", f(2, 8), i([6]))
add("RFFT2D", f(2, 5, 8), i([4, 6]))
add("IRFFT", c(2, 5), i([8]))
add("IRFFT2D", c(2, 4, 5), i([4, 8]))
add("NearestNeighbors", f(5, 3), f(4, 3), long(2))
add("NearestNeighbors", f(5, 3), f(4, 3), long(6))

# Windows.

IMAGES, VOLUMES = f(2, 7, 8, 3), f(2, 5, 7, 8, 3)
for padding, step in (("SAME", 1), ("SAME", 2), ("VALID", 1), ("VALID", 3)):
    flat = {"padding": padding, "strides": (1, step, step, 1)}
    deep = {"padding": padding, "strides": (1, 1, step, step, 1)}
    add("MaxPoolWithArgmax", IMAGES, ksize=(1, 3, 2, 1), **flat)
    add("Dilation2D", IMAGES, f(3, 2, 3), rates=(1, 2, 1, 1), **flat)
    add("ExtractImagePatches", IMAGES, ksizes=(1, 3, 2, 1), rates=(1, 2, 1, 1), **flat)
    add("ExtractVolumePatches", VOLUMES, ksizes=(1, 2, 3, 2, 1), **deep)

FLAT = {"padding": "SAME", "strides": (1, 1, 1, 1)}
DEEP = {"padding": "SAME", "strides": (1, 1, 1, 1, 1)}
WINDOW = (1, 2, 2, 1)
add("Conv2DBackpropFilter", IMAGES, i([3, 2, 3, 4]), f(2, 7, 8, 4), **FLAT)
add("Conv3DBackpropInputV2", i(VOLUMES.shape), f(2, 3, 2, 3, 4), f(2, 5, 7, 8, 4), **DEEP)
add("Conv3DBackpropFilterV2", VOLUMES, i([2, 3, 2, 3, 4]), f(2, 5, 7, 8, 4), **DEEP)
add("DepthwiseConv2dNativeBackpropInput", i(IMAGES.shape), f(3, 2, 3, 2), f(2, 7, 8, 6), **FLAT)
add("DepthwiseConv2dNativeBackpropFilter", IMAGES, i([3, 2, 3, 2]), f(2, 7, 8, 6), **FLAT)
add(
    "Dilation2DBackpropFilter Dilation2DBackpropInput",
    *(IMAGES, f(3, 2, 3), IMAGES),
    rates=(1, 1, 1, 1),
    **FLAT,
)
add("AvgPoolGrad", i(IMAGES.shape), IMAGES, ksize=WINDOW, **FLAT)
add("AvgPool3DGrad", i(VOLUMES.shape), VOLUMES, ksize=(1, 2, 2, 2, 1), **DEEP)
add("MaxPool3DGrad", VOLUMES, VOLUMES, VOLUMES, ksize=(1, 2, 2, 2, 1), **DEEP)
POOLED, HALVING = f(2, 4, 4, 3), {"padding": "SAME", "strides": WINDOW, "ksize": WINDOW}
add("MaxPoolGrad", IMAGES, POOLED, POOLED, **HALVING)
add("MaxPoolGradGrad", IMAGES, POOLED, IMAGES, **HALVING)
add("MaxPoolGradV2", IMAGES, POOLED, POOLED, i(WINDOW), i(WINDOW), padding="SAME")
add("MaxPoolGradWithArgmax", IMAGES, POOLED, long(POOLED), **HALVING)

# Layers and losses.

for layout, channels in (("NHWC", f(3)), ("NCHW", f(7))):
    mode = {"data_format": layout}
    add("FusedBatchNormGrad FusedBatchNormGradV2", IMAGES, IMAGES, *[channels] * 3, **mode)
    add("FusedBatchNormGradV3", IMAGES, IMAGES, *[channels] * 4, **mode)
add("LRNGrad", IMAGES, IMAGES, IMAGES)
add("CTCLoss", f(5, 2, 4), long([[0, 0], [1, 0]]), i([1, 2]), i([5, 5]))
add("LSTMBlockCell", f(2, 3), f(2, 4), f(2, 4), f(7, 16), f(4), f(4), f(4), f(16))
SAMPLING = {"num_true": 1, "num_sampled": 4, "unique": True}
add("AllCandidateSampler", long([[0], [1]]), **SAMPLING)
add(
    "LearnedUnigramCandidateSampler LogUniformCandidateSampler UniformCandidateSampler",
    long([[0], [1]]),
    range_max=9,
    **SAMPLING,
)
add("ComputeAccidentalHits", long([[0], [1]]), long([1, 2, 3]), num_true=1)
add("FakeQuantWithMinMaxArgsGradient", f(2, 3), f(2, 3))
add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", f(2, 3), -f(), f())
add("FakeQuantWithMinMaxVarsGradient", f(2, 3), f(2, 3), -f(), f())
add("QuantizeAndDequantizeV3", f(2, 3), -f(), f(), i(8))

# Images and sound.

BOXES = real([[0, 0, 1, 1], [0, 0, 0.9, 1], [0, 0, 0.1, 0.1]])
add("AdjustContrastv2 AdjustHue AdjustSaturation", IMAGES, f())
add("HSVToRGB RGBToHSV", IMAGES)
add("ResizeArea ResizeBicubic", IMAGES, i([4, 5]))
add("ResizeNearestNeighborGrad", IMAGES, i([4, 5]))
add("ResizeBicubicGrad ResizeBilinearGrad", POOLED, IMAGES)
add("CropAndResize", IMAGES, BOXES, i([0, 1, 0]), i([4, 5]))
add("NonMaxSuppression", BOXES, f(3), i(5))
add("NonMaxSuppressionV2", BOXES, f(3), i(5), f())
add("NonMaxSuppressionV3", BOXES, f(3), i(5), f(), -f())
for padded in (False, True):
    add("NonMaxSuppressionV4", BOXES, f(3), i(5), f(), -f(), pad_to_max_output_size=padded)
    add("NonMaxSuppressionV5", BOXES, f(3), i(5), f(), -f(), f(), pad_to_max_output_size=padded)
add("EncodeJpeg", np.zeros((4, 5, 3), np.uint8))
add("EncodeWav", f(6, 2), i(8000))
add("DecodeWav", _wav(), desired_channels=1, desired_samples=9)
add("AudioSpectrogram", f(50, 2), window_size=10, stride=3)
add("AudioSpectrogram", f(16, 1), window_size=16, stride=20)
add("Mfcc", f(2, 3, 257), i(16000))

# Sparse and ragged values.

SPARSE = (long([[0, 1], [2, 0], [2, 3]]), f(3), long([4, 5]))
add("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul", *SPARSE, f(4, 5))
add("SparseTensorDenseAdd", *SPARSE, f(4, 5))
add("SparseReorder SparseSoftmax", *SPARSE)
add("SparseAdd", *SPARSE, *SPARSE, f())
add("SparseSlice", *SPARSE, long([0, 0]), long([2, 2]))
add("SparseConcat", *([part, part] for part in SPARSE), concat_dim=0)
add("SparseFillEmptyRows", *SPARSE, f())
add("SparseReshape", SPARSE[0], SPARSE[2], long([2, -1, 2]))
add("SparseTensorDenseMatMul", *SPARSE, f(5, 6))
add("SparseTensorDenseMatMul", *SPARSE, f(6, 4), adjoint_a=True, adjoint_b=True)
add("RaggedRange", i(0), i([2, 3, 4]), i(1))
add("RaggedRange", i(0), i(3), i(1))
add("RaggedGather", [long([0, 1, 3])], f(3, 4), i([1, 1, 0]), OUTPUT_RAGGED_RANK=1)

# Strings, records and summaries.

WORDS, NUMBERS = s([b"a b", b"cd", b""]), s([[b"1234", b"5678", b"1111"]] * 2)
add(
    "DecodeBase64 EncodeBase64 StringToNumber",
    NUMBERS,
)
add("StringToHashBucket StringToHashBucketFast", WORDS, num_buckets=5)
add("StringToHashBucketStrong", WORDS, num_buckets=5, key=(1, 2))
add("RegexFullMatch StringSplit StringSplitV2", WORDS, s(b" "))
add("RegexReplace", WORDS, s(b"a"), s(b"b"))
add("StaticRegexFullMatch", WORDS, pattern="a")
add("StaticRegexReplace", WORDS, pattern="a", rewrite="b")
add("StringFormat", [f(2)], template="%s")
NO_PADS = {"left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
add("StringNGrams", WORDS, long([0, 3]), separator=" ", ngram_widths=(2,), **NO_PADS)
add("UnicodeScript", i([[65, 66, 67]]))
add("UnicodeTranscode", WORDS, input_encoding="UTF-8", output_encoding="UTF-8")
add("UnicodeDecode UnicodeDecodeWithOffsets", NUMBERS, input_encoding="UTF-8")
add("UnicodeEncode", i([65, 66, 67, 68]), long([0, 1, 4]), output_encoding="UTF-8")
add("DecodeCSV", s([b"1,2", b"3,4", b"5,6"]), [f(1), i([0])])
add("DecodeRaw", NUMBERS, out_type=U8)
RECORDS, FEATURES = s([b""] * 5), {"sparse_types": (I64,), "dense_shapes": (ShapeAttr((2, 3)),)}
add("ParseExample", RECORDS, s([]), [s(b"a")], [s(b"b")], [f(2, 3)], **FEATURES)
for records in (RECORDS, s(b"")):
    add(
        "ParseExampleV2",
        *(records, s([]), s([b"a"]), s([b"b"]), s([b"c"]), [f(2, 3)]),
        num_sparse=1,
        ragged_value_types=(F32,),
        ragged_split_types=(I64,),
        **FEATURES,
    )
add("ShardedFilespec", s(b"a"), i(2))
add("HistogramSummary ScalarSummary", s(b"tag"), f())
add("MergeSummary", [s(b"")])
add("TensorSummaryV2", s(b"tag"), f(2), s(b""))
add("Timestamp")

# Random draws.

SIZES, SEED = i([2, 3]), i([1, 2])
STATE = (np.array([1], np.uint64), np.array([1, 2], np.uint64), i(1))
add("RandomStandardNormal RandomUniform TruncatedNormal", SIZES, dtype=F32)
add("RandomUniformInt", SIZES, i(0), i(5))
add("ParameterizedTruncatedNormal", SIZES, f(), f(), -f(), f())
add("RandomGamma RandomPoissonV2", SIZES, f(4))
add("Multinomial", f(2, 3), i(4))
add("StatelessMultinomial", f(2, 3), i(4), SEED)
add("StatelessRandomNormal StatelessRandomUniform StatelessTruncatedNormal", SIZES, SEED)
add("StatelessRandomUniformInt", SIZES, SEED, i(0), i(5))
add("StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessTruncatedNormalV2", SIZES, *STATE)
add("StatelessRandomUniformFullIntV2", SIZES, *STATE, dtype=I32)
add("StatelessRandomUniformIntV2", SIZES, *STATE, i(0), i(5))
add("StatelessRandomGetKeyCounter", SEED)
