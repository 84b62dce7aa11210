"""Recipes for the ops that make a tensor, or give its elements another shape."""

from __future__ import annotations

from regraft.dialects.sampling import Recipes, Sample, arange, tile
from regraft.ir.attrs import ShapeAttr

RECIPES = Recipes()


@RECIPES.of("Shape ShapeN")
def _shape(call: Sample) -> None:
    for at in range(call.count):
        call.operand(at, call.wanted if isinstance(call.wanted, list) else call.demand)


@RECIPES.of("Size Rank")
def _size(call: Sample) -> None:
    call.operand(0, call.sizes(call.rng.randint(0, 3)))


@RECIPES.of("IdentityN")
def _unrelated(call: Sample) -> None:
    for at in range(call.count):
        call.operand(at, call.narrowed(call.demand))


@RECIPES.of("EnsureShape")
def _ensure_shape(call: Sample) -> None:
    sizes = call.operand(0, call.demand)
    call.attr("shape", ShapeAttr(tuple(None if call.chance(0.3) else n for n in sizes)))


@RECIPES.of("Fill")
def _fill(call: Sample) -> None:
    call.index(0, list(call.demand))
    call.operand(1, [])


@RECIPES.of("RandomUniform RandomStandardNormal TruncatedNormal")
def _random(call: Sample) -> None:
    call.index(0, list(call.demand))


RECIPES["Range"] = arange


@RECIPES.of("OneHot")
def _one_hot(call: Sample) -> None:
    *shape, depth = call.shape(1, 3)
    depth = call.index(1, depth)
    call.index(0, call.indices(shape, -1, depth + 1))
    call.operand(2, [])
    call.operand(3, [])
    call.attr("axis", -1, -1, call.rng.randint(0, len(shape)))


@RECIPES.of("Reshape")
def _reshape(call: Sample) -> None:
    _, sizes = call.reshaping()
    call.index(1, sizes)


@RECIPES.of("BroadcastTo")
def _broadcast_to(call: Sample) -> None:
    call.operand(0, call.narrowed(call.index(1, list(call.demand))))


@RECIPES.of("BroadcastArgs BroadcastGradientArgs")
def _broadcast_args(call: Sample) -> None:
    shape = call.wanted if isinstance(call.wanted, list) else call.demand
    call.index(0, call.narrowed(shape))
    call.index(1, call.narrowed(shape))


@RECIPES.of("ExpandDims")
def _expand_dims(call: Sample) -> None:
    shape = call.shape(1)
    axis = call.rng.choice([at for at, n in enumerate(shape) if n == 1] or range(len(shape)))
    rank = len(call.operand(0, shape[:axis] + shape[axis + 1 :]))
    call.index(1, call.signed(min(axis, rank), rank + 1))


@RECIPES.of("Squeeze")
def _squeeze(call: Sample) -> None:
    ones = call.squeezing(0)
    call.attr("squeeze_dims", [], ones, ones[:1], ones[-1:])


@RECIPES.of("Transpose ConjugateTranspose")
def _transpose(call: Sample) -> None:
    call.transposing(call.index(1, call.permutation(len(call.demand))))


@RECIPES.of("InvertPermutation")
def _invert_permutation(call: Sample) -> None:
    call.index(0, call.permutation(call.shape(1, 1)[0]))


@RECIPES.of("ReverseV2")
def _reverse(call: Sample) -> None:
    rank = len(call.operand(0, call.demand))
    call.index(1, [call.signed(axis, rank) for axis in call.axes(rank)])


@RECIPES.of("Reverse")
def _reverse_by_flags(call: Sample) -> None:
    call.index(1, [call.chance(0.5) for _ in call.operand(0, call.demand)])


@RECIPES.of("Roll")
def _roll(call: Sample) -> None:
    axes = call.index(2, call.axes(len(call.operand(0, call.shape(1)))))
    call.index(1, [call.rng.randint(-3, 3) for _ in axes])


RECIPES["Tile"] = tile


@RECIPES.of("Pad PadV2 MirrorPad")
def _pad(call: Sample) -> None:
    rank = len(call.operand(0, call.shape(1)))
    widths = call.amounts(2 * rank, 0, 2)
    if rank == 4 and call.chance(0.7):  # as before a convolution
        widths[:2] = widths[6:] = 0, 0
    call.index(1, [widths[at : at + 2] for at in range(0, len(widths), 2)])
    if call.count > 2:
        call.operand(2, [])


@RECIPES.of("Select")
def _select(call: Sample) -> None:
    shape = call.operand(2, call.operand(1, call.demand))
    call.operand(0, call.rng.choice((shape, shape, shape[:1], [])))


@RECIPES.of("ClipByValue")
def _clip(call: Sample) -> None:
    shape = call.operand(0, call.demand)
    for at in (1, 2):
        call.operand(at, call.rng.choice((shape, [])))


@RECIPES.of("Bitcast")
def _bitcast(call: Sample) -> None:
    call.operand(0, [*call.demand, *call.rng.choice(([], [], [2], [4]))])
