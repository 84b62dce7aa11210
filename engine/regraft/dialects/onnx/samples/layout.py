"""Recipes for the ops that make a tensor, or give its elements another shape or type."""

from __future__ import annotations

from regraft.dialects.sampling import Recipes, Sample, arange, tile
from regraft.ir.dtypes import BOOL, F16, F32, F64, I8, I32, I64, U8
from regraft.ir.tensor import Tensor

RECIPES = Recipes()

_TYPES = (F32, F32, F16, F64, I64, I32, I8, U8, BOOL)


@RECIPES.of("Shape")
def _shape(call: Sample) -> None:
    rank = len(call.operand(0, call.wanted if isinstance(call.wanted, list) else call.demand))
    if call.wanted is None:
        call.attr("start", 0, 0, call.rng.randint(-rank, rank))
        call.attr("end", None, None, call.rng.randint(-rank, rank))


@RECIPES.of("Size")
def _size(call: Sample) -> None:
    call.operand(0, call.sizes(call.rng.randint(0, 3)))


@RECIPES.of("Cast CastLike")
def _cast(call: Sample) -> None:
    if call.wanted is None:
        call.operand(0, call.demand, call.rng.choice((call.dtype, *_TYPES)))
    else:
        call.index(0, call.wanted)
    if "to" in call.op.attrs:
        call.attr("to", call.dtype)


@RECIPES.of("ConstantOfShape")
def _constant_of_shape(call: Sample) -> None:
    call.index(0, list(call.demand))
    call.attr("value", *(Tensor.of([n], call.dtype) for n in (0, 1, 2)))


@RECIPES.of("RandomNormal RandomUniform")
def _random(call: Sample) -> None:
    call.attr("shape", list(call.demand))


RECIPES["Range"] = arange


@RECIPES.of("EyeLike")
def _eye_like(call: Sample) -> None:
    call.operand(0, call.shape(2, 2))


@RECIPES.of("OneHot")
def _one_hot(call: Sample) -> None:
    *shape, depth = call.shape(2, 3)
    depth = call.index(1, depth)
    call.index(0, call.indices(shape, -depth - 1, depth + 1))
    call.operand(2, [2])
    call.attr("axis", -1, call.any_axis(len(shape) + 1))


@RECIPES.of("Reshape")
def _reshape(call: Sample) -> None:
    given, sizes = call.reshaping()
    if not call.attr("allowzero", 0, 0, 1):
        copies = [
            at for at, n in enumerate(given) if sizes[at : at + 1] == [n] and call.chance(0.4)
        ]
        sizes = [0 if at in copies else size for at, size in enumerate(sizes)]
    call.index(1, sizes)


@RECIPES.of("Flatten")
def _flatten(call: Sample) -> None:
    rank = len(call.operand(0, call.regrouped(call.demand)))
    call.attr("axis", call.rng.randint(-rank, rank))


@RECIPES.of("Expand")
def _expand(call: Sample) -> None:
    call.operand(0, call.narrowed(call.demand))
    call.index(1, call.narrowed(call.demand))


@RECIPES.of("Unsqueeze")
def _unsqueeze(call: Sample) -> None:
    shape = call.shape(1)
    ones = [at for at, size in enumerate(shape) if size == 1] or [call.rng.randrange(len(shape))]
    axes = call.rng.sample(ones, call.rng.randint(1, len(ones)))
    if isinstance(call.wanted, list) and len(call.wanted) == 1:
        call.index(0, call.wanted[0])
    else:
        call.operand(0, [size for at, size in enumerate(shape) if at not in axes])
    call.index(1, [call.signed(axis, len(shape)) for axis in axes])


@RECIPES.of("Squeeze")
def _squeeze(call: Sample) -> None:
    ones = call.squeezing(1)
    call.index(1, call.rng.choice((ones, ones[:1], ones[-1:])))


@RECIPES.of("Transpose")
def _transpose(call: Sample) -> None:
    rank = len(call.demand)
    call.transposing(call.attr("perm", *[call.permutation(rank)] * 7, None) or range(rank)[::-1])


RECIPES["Tile"] = tile


@RECIPES.of("Pad")
def _pad(call: Sample) -> None:
    rank = len(call.operand(0, call.shape(1)))
    axes = call.index(3, [call.signed(axis, rank) for axis in call.axes(rank) or [0]])
    pads = call.amounts(2 * len(axes or range(rank)), 0, 2)
    if axes is None and rank > 2 and call.chance(0.7):  # as before a convolution
        pads[:2] = pads[rank : rank + 2] = 0, 0
    if call.chance(0.15):
        pads[call.rng.randrange(len(pads))] = -1
    call.index(1, pads)
    call.operand(2, [])
    call.attr("mode", "constant", "constant", "constant", "edge", "reflect")


@RECIPES.of("CenterCropPad")
def _center_crop_pad(call: Sample) -> None:
    call.index(1, call.sizes(len(call.operand(0, call.shape(1)))))


@RECIPES.of("Trilu")
def _trilu(call: Sample) -> None:
    call.operand(0, call.shape(2))
    call.index(1, call.rng.randint(-2, 2))


@RECIPES.of("DepthToSpace SpaceToDepth")
def _blocks(call: Sample) -> None:
    block = call.attr("blocksize", 2, 2, 3)
    spread, deep = (1, block**2) if call.op.name == "DepthToSpace" else (block, 1)
    call.operand(
        0, [1, deep * call.rng.randint(1, 2), *(spread * n for n in call.amounts(2, 1, 2))]
    )
    if call.op.name == "DepthToSpace":
        call.attr("mode", "DCR", "CRD")


@RECIPES.of("Clip")
def _clip(call: Sample) -> None:
    for at, shape in enumerate((call.demand, [], [])):
        call.operand(at, shape)


@RECIPES.of("Dropout")
def _dropout(call: Sample) -> None:
    call.operand(0, call.demand)
    call.index(1, call.rng.choice((0.0, 0.5)))
    call.index(2, call.chance(0.2))


@RECIPES.of("PRelu")
def _prelu(call: Sample) -> None:
    call.operand(1, call.narrowed(call.operand(0, call.demand)))


@RECIPES.of("BitShift")
def _shift(call: Sample) -> None:
    call.index(1, call.indices(call.narrowed(call.operand(0, call.demand)), 0, 8))
    call.attr("direction", "LEFT", "RIGHT")


@RECIPES.of("Gelu")
def _gelu(call: Sample) -> None:
    call.operand(0, call.demand)
    call.attr("approximate", "none", "tanh")


@RECIPES.of("QuantizeLinear DequantizeLinear")
def _quantization(call: Sample) -> None:
    small = call.dtype if call.dtype in (I8, U8) else call.rng.choice((I8, U8))
    shape = call.operand(0, call.shape(1), F32 if call.op.name == "QuantizeLinear" else small)
    axis = call.attr("axis", call.any_axis(len(shape)))
    channels = [shape[axis]] if call.chance(0.4) and -len(shape) <= axis < len(shape) else []
    call.operand(2, call.operand(1, channels, F32), small)
    call.attr("block_size", 0)
