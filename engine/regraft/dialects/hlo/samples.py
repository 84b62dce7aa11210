"""Valid instructions, as `regraft.dialects.sampling.Samples` describes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from regraft.dialects.hlo.formats import HloModel
from regraft.dialects.hlo.instructions import root_of
from regraft.dialects.hlo.ops import OPS
from regraft.dialects.hlo.shape import shape_of
from regraft.dialects.sampling import Recipes, Sample
from regraft.ir.attrs import Attrs, Callee
from regraft.ir.dtypes import I32, NAMED
from regraft.ir.graph import Node, Value, copy_nodes
from regraft.ir.model import Program, StoredModel
from regraft.ir.traits import INPUT
from regraft.ir.walk import forward_sources, post_order

_TYPES = "f32 f32 f32 f32 f32 i32 i32 u32 f16 f64 bf16 c64 i64 i8 u8 i16 u64 bool"
TYPES = [NAMED[name] for name in _TYPES.split()]
SUMMING = frozenset(("dot", "reduce"))
_APPROXIMATING = """
    atan2 cbrt cosine exponential exponential_minus_one log log_plus_one logistic power rsqrt sine
    tan tanh"""
APPROXIMATING = frozenset(_APPROXIMATING.split())
CANCELLING = frozenset[str]()
HIDES_SIZES = False
DECLINES_ONLY_ERRORS = False

RECIPES = Recipes()


def as_model(program: Program, fetches: Sequence[Value]) -> StoredModel:
    """Only a module that was read can be written, so its instructions are put into an empty one."""
    from regraft.dialects.hlo.text import reader

    nodes = post_order([value.node for value in fetches], forward_sources)
    inputs = [node for node in nodes if node.traits & INPUT]
    lines = [f"p.{n} = {shape_of(x.outputs[0])} parameter({n})" for n, x in enumerate(inputs)]
    lines.append(f"ROOT all.0 = ({', '.join(str(shape_of(value)) for value in fetches)}) tuple()")
    reducers = {_reducer(node): node for node in nodes if node.op == "reduce"}
    text = "\n".join(
        ["HloModule specimen", *map(_text_of, reducers.values()), "ENTRY main {", *lines, "}"]
    )
    module = reader.read(text, "the module")
    graph = module.main
    given = {old: new.outputs[0] for old, new in zip(inputs, graph.parameters, strict=True)}
    copies = copy_nodes([node for node in nodes if node not in given], given)
    for copy in copies.values():
        copy.name = graph.free_name("new")
        if copy.op == "reduce":
            copy.attrs = Attrs(
                {**copy.attrs.written, "to_apply": Callee(_reducer(copy))}, OPS["reduce"].defaults
            )
        graph.add(copy)
    graph.set_inputs(
        root_of(graph), [given.get(v.node) or copies[v.node].outputs[0] for v in fetches]
    )
    return HloModel(Path("the module"), "hlo", len(text), [module])


def _reducer(node: Node) -> str:
    """A specimen names a reducer by its op alone, but a module needs one for each type."""
    return f"{node.attrs['to_apply'].name}.{shape_of(node.inputs[1]).element}"


def _text_of(node: Node) -> str:
    name, scalar, op = _reducer(node), shape_of(node.inputs[1]), node.attrs["to_apply"].name
    lines = [f"{name}.{at} = {scalar} parameter({at})" for at in range(2)]
    root = f"ROOT {name}.2 = {scalar} {op.replace('_', '-')}({name}.0, {name}.1)"
    return "\n".join([f"{name} {{", *lines, root, "}"])


@RECIPES.of("convert")
def _convert(call: Sample) -> None:
    call.attr("dtype", call.dtype)
    call.operand(0, call.demand, call.rng.choice((call.dtype, *TYPES)))


@RECIPES.of("iota")
def _iota(call: Sample) -> None:
    call.attr("dtype", call.dtype)
    call.attr("iota_dimension", call.rng.randrange(len(call.attr("shape", call.shape(1)))))


@RECIPES.of("reshape")
def _reshape(call: Sample) -> None:
    given = call.operand(0, call.regrouped(call.demand))
    fits = math.prod(given) == math.prod(call.demand)
    call.attr("shape", list(call.demand) if fits else call.regrouped(given))


@RECIPES.of("broadcast")
def _broadcast(call: Sample) -> None:
    shape = call.attr("shape", list(call.demand))
    axes = call.attr("dimensions", call.axes(len(shape)))
    call.operand(0, [shape[axis] for axis in axes])


@RECIPES.of("transpose")
def _transpose(call: Sample) -> None:
    call.transposing(call.attr("dimensions", call.permutation(len(call.demand))))


@RECIPES.of("reverse")
def _reverse(call: Sample) -> None:
    call.attr("dimensions", call.axes(len(call.operand(0, call.demand))))


@RECIPES.of("concatenate")
def _concatenate(call: Sample) -> None:
    shape = call.operand(0, call.shape(1))
    (axis,) = call.attr("dimensions", [call.rng.randrange(len(shape))])
    for at in range(1, call.count):
        shape[axis] = shape[axis] if call.chance(0.5) else call.size()
        call.operand(at, shape)


@RECIPES.of("slice")
def _slice(call: Sample) -> None:
    shape = call.operand(0, call.shape(1))
    cuts = [sorted(call.rng.randint(0, size) for _ in range(2)) for size in shape]
    cuts = [cut if call.chance(0.4) else [0, size] for cut, size in zip(cuts, shape, strict=True)]
    call.attr("starts", [start for start, _ in cuts])
    call.attr("limits", [limit for _, limit in cuts])
    call.attr("strides", call.amounts(len(shape), 1, 2))


@RECIPES.of("pad")
def _pad(call: Sample) -> None:
    rank = len(call.operand(0, call.shape(1)))
    call.operand(1, [])
    for name in ("low", "high"):
        call.attr(name, [n * call.rng.choice((1, -1)) for n in call.amounts(rank, 0, 1)])
    call.attr("interior", call.amounts(rank, 0, 1))


@RECIPES.of("dynamic_slice dynamic_update_slice")
def _dynamic(call: Sample) -> None:
    first = 1 if call.op.name == "dynamic_slice" else 2
    shape = call.operand(0, call.sizes(call.count - first))
    part = [call.rng.choice((size, call.rng.randint(0, size))) for size in shape]
    if first == 1:
        call.attr("dynamic_slice_sizes", part)
    else:
        call.operand(1, part)
    for at in range(first, call.count):
        call.operand(at, [], I32)


@RECIPES.of("tuple")
def _tuple(call: Sample) -> None:
    for at in range(call.count):
        call.operand(at, call.narrowed(call.demand))


@RECIPES.of("reduce")
def _reduce(call: Sample) -> None:
    shape = list(call.demand)
    for _ in range(call.rng.randint(0, 2)):
        shape.insert(call.rng.randint(0, len(shape)), call.size())
    call.attr("dimensions", call.axes(len(call.operand(0, shape, call.dtype))))
    call.operand(1, [], call.dtype)
    call.attr("to_apply", "add", "add", "multiply", "maximum", "minimum", "and", "or")


@RECIPES.of("dot")
def _dot(call: Sample) -> None:
    batch, summed = (call.sizes(call.rng.choice(ranks)) for ranks in ((0, 0, 1), (0, 1, 1, 2)))
    free = call.shape(len(batch))[len(batch) :]
    cut = call.rng.randint(0, len(free))
    for at, (side, own) in enumerate((("lhs", free[:cut]), ("rhs", free[cut:]))):
        sizes = [*batch, *summed, *own]
        places = call.rng.sample(range(len(sizes)), len(sizes))
        call.attr(f"{side}_batch_dims", places[: len(batch)])
        call.attr(f"{side}_contracting_dims", places[len(batch) : len(batch) + len(summed)])
        call.operand(at, [size for _, size in sorted(zip(places, sizes, strict=True))], call.dtype)
