"""Running a module in XLA, for `verify`. Only this file needs jax, and only when it is used."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft.dialects.hlo.formats import HloModel
from regraft.dialects.hlo.instructions import ELIDED, describe
from regraft.dialects.hlo.shape import Shape, shape_of
from regraft.dialects.hlo.text import reader, writer
from regraft.errors import ModelError, RegraftError
from regraft.ir.dtypes import Array
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.model import Model

# The passes that rewrite arithmetic. XLA cannot compile without most of the others.
_PASSES_OFF = "algsimp,constant_folding,cse,reshape-mover,transpose-folding,tree_reduction_rewriter"


def compile_module(model: Model) -> Any:
    """An executable for the CPU. XLA's verifier passes over the module on the way."""
    try:
        from jax.extend import backend
        from jaxlib import _hlo, _jax, xla_client
        from jaxlib.cpu import _lapack
    except ImportError:
        raise RegraftError("running a module needs jax: pip install 'regraft[xla]'") from None
    _lapack.initialize()  # JAX does so as it lowers a call, and without it the call crashes.
    options = xla_client.CompileOptions()
    debug = options.executable_build_options.debug_options
    debug.xla_disable_hlo_passes = _PASSES_OFF
    debug.xla_backend_optimization_level = 0
    debug.xla_cpu_enable_fast_math = False
    options.env_option_overrides = [
        ("xla_cpu_enable_fast_min_max", False),
        ("xla_allow_excess_precision", False),
    ]
    cpu = backend.get_backend("cpu")
    try:
        computation = _hlo.XlaComputation(_portable(model, _hlo))
        module = _jax.mlir.xla_computation_to_mlir_module(computation)
        return cpu.compile_and_load(module, xla_client.DeviceList((cpu.devices()[0],)), options)
    except _jax.JaxRuntimeError as error:
        raise ModelError(f"{model.path}: XLA cannot compile it: {_first_line(error)}") from None


def execute(executable: Any, arguments: Sequence[Array]) -> list[Array]:
    """Arguments and results are flat: each array inside a tuple is one of them."""
    import jax

    with jax.enable_x64(True):
        device = jax.devices("cpu")[0]
        placed = [jax.device_put(np.array(argument), device) for argument in arguments]
        return [np.asarray(result) for result in executable.execute(placed)]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


def _portable(model: Model, xla: Any) -> bytes:
    """The module as a proto that XLA can compile from the start, so with no fusion or bitcast."""
    assert isinstance(model, HloModel)
    program = model.programs[0].copy()
    nodes = [node for graph in program.graphs for node in graph]
    for node in nodes:
        if node.op == "constant" and node.attrs["value"] == ELIDED:
            raise ModelError(
                f"{model.path}: the file leaves out the value of `{node.name}`, so it cannot be run"
            )
    if model.format == "hlo-proto":
        from regraft.dialects.hlo.proto import writer as proto_writer

        program.origin = program.origin._replace(dump=None)
        data = b"".join(proto_writer.write(program))
        module = xla.HloModule.from_serialized_hlo_module_proto(data)
        if not any(node.op in ("fusion", "bitcast") for node in nodes):
            return data
        # Only the text can change what is a fusion and leave a schedule that fits.
        text = module.to_string(xla.HloPrintOptions.short_parsable())
        program = reader.read(text, str(model.path))
    for graph in program.graphs:
        for node in list(graph):
            if node.op == "bitcast":
                _spell_out(graph, node)
            elif node.op == "fusion":
                shape, callee = shape_of(node.outputs[0]), {"to_apply": node.attrs["calls"]}
                node.op = "call"
                graph.set_attrs(node, describe("call", shape, node.inputs, callee)[0])
    module = xla.hlo_module_from_text("".join(writer.write(program)))
    return bytes(module.as_serialized_hlo_module_proto())


def _spell_out(graph: Graph, bitcast: Node) -> None:
    """Transpose into memory order, reshape, and transpose out of it."""
    value = bitcast.inputs[0]
    source, target = shape_of(value), shape_of(bitcast.outputs[0])
    if source.dtype.size != target.dtype.size or math.prod(source.dims) != math.prod(target.dims):
        return

    def apply(op: str, operand: Value, shape: Shape, **attrs: Any) -> Value:
        described, traits = describe(op, shape, [operand], attrs)
        node = Node(
            graph.free_name(f"{bitcast.name}/{op}"), op, [operand], described, traits=traits
        )
        return graph.add(node).outputs[0]

    def in_memory(shape: Shape) -> Shape:
        return Shape(shape.element, tuple(shape.dims[axis] for axis in shape.order[::-1]))

    value = apply("transpose", value, in_memory(source), dimensions=source.order[::-1])
    if source.element != target.element:
        value = apply("bitcast_convert", value, in_memory(source).retyped(target.element))
    value = apply("reshape", value, in_memory(target))
    back = tuple(np.argsort(target.order[::-1]).tolist())
    value = apply("transpose", value, target, dimensions=back)
    graph.redirect(bitcast.outputs[0], value)
    graph.set_controls(value.node, bitcast.controls)
    for follower in list(bitcast.followers):
        graph.set_controls(follower, [value.node if c is bitcast else c for c in follower.controls])
    graph.remove(bitcast)
