"""Holds the prover's table of meanings to TensorFlow, XLA and ONNX Runtime.

    python tools/check_meanings.py [--dialect tf|hlo|onnx] [--only OP] [--graphs N]

Each op runs on graphs that the refuter draws, and must be able to give what the runtime gave. One
that works element by element also runs on every pair of edge values, in every type.
"""

import argparse
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import ml_dtypes
import numpy as np
import z3

from regraft import dialects
from regraft.authoring.claims import may_flush
from regraft.authoring.prove import elements
from regraft.authoring.prove.extents import Extent
from regraft.authoring.prove.fields import TensorField
from regraft.authoring.prove.instance import Instance, types_of
from regraft.authoring.prove.logic import all_of, any_of, equal, term_of
from regraft.authoring.prove.meanings import MEANINGS
from regraft.authoring.prove.paths import Bounds, Exploration, NeedsAxes, current
from regraft.authoring.prove.solver import Solver, Undecided
from regraft.authoring.refute.calls import MISFITS
from regraft.authoring.refute.oracles import real_runtime
from regraft.authoring.refute.search import refute
from regraft.authoring.refute.specimen import Leaf, OpStep, Specimen, stage
from regraft.authoring.refute.suite import rules_of
from regraft.authoring.refute.trial import Side
from regraft.errors import ModelError
from regraft.ir.attrs import Attrs
from regraft.ir.dtypes import STRING
from regraft.ir.graph import Node
from regraft.ir.tensor import Tensor
from regraft.ir.traits import ABSENT

MOST_ELEMENTS = 48  # of a drawn graph


class Enough(Exception):
    pass


def ops_of(dialect):
    return sorted(op for name, op in MEANINGS if name == dialect)


def identity_rule(dialect, op):
    name = f"hlo::{op}" if dialect == "hlo" else op
    text = f"dialect {dialect}\n{name}(*xs, **rest) -> {name}(*xs, **rest)\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "same.rules")
        path.write_text(text)
        return next(iter(rules_of([path], dialect)))


def explore(bounds, run):
    return list(Exploration(Solver(10**12, 10**7), bounds, set()).paths(run))


def fields_of(dialect, node, inputs):
    """What the table makes of a node, on those fields."""
    instance = Instance(dialect)
    operands = [instance.leaf(x) if x else instance.absent for x in inputs]
    op, attrs = dialect.op(node.op), dict(node.attrs)
    slots = op.input_slots({arg.count_attr: len(inputs) for arg in op.inputs} | attrs)
    attrs |= {
        arg.type_attr: x.dtype
        for (arg, _), x in zip(slots, inputs, strict=False)
        if x and arg.type_attr
    }
    twin = Node("", node.op, operands, Attrs(attrs), outputs=0)
    instance.ops[twin] = op
    instance.run(twin, is_new=False)
    return [instance.fields[value] for value in twin.outputs]


def is_ordinary(tensor, *, in_complex):
    """Without what no tag counts: denormals, and in complex arithmetic what is not finite."""
    if tensor.dtype.kind not in ("float", "complex"):
        return np.ones(tensor.shape, bool)
    wide, tiny = tensor.array.astype(complex), float(ml_dtypes.finfo(tensor.dtype.numpy).tiny)
    parts = np.abs([wide.real, wide.imag])
    is_denormal = ((parts > 0) & (parts < tiny)).any(0) & may_flush(tensor.dtype)
    return ~is_denormal & (np.isfinite(wide) | (not in_complex))


def may_be(dtype, element, number):
    """Or a denormal, which the runtime may have flushed."""
    wanted, is_complex = elements.literal(dtype, number), dtype.kind == "complex"
    flushed = map(z3.fpIsSubnormal, elements.parts(element) if may_flush(dtype) else [])
    same = elements.same_element(dtype, element, wanted, signed_zeros=not is_complex)
    return term_of(any_of([same, *flushed]))


def can_hold(formulas):
    formula = z3.simplify(term_of(all_of(formulas)))
    return z3.is_true(formula) or current().solver.model([formula]) is not None


def agrees(dialect, node, inputs, outputs):
    """None if the table has no meaning for this case."""

    def run():
        fields = fields_of(dialect, node, [x and TensorField.of(x) for x in inputs])
        formulas = [len(fields) == len(outputs)]
        for field, tensor in zip(fields, outputs, strict=False):
            if tensor is not None:
                formulas += [field.dtype is tensor.dtype, field.extent.has_dims(tensor.shape)]
                places = np.ndindex(tensor.shape) if can_hold(formulas) else ()
                formulas += [may_be(field.dtype, field.at(at), tensor.array[at]) for at in places]
        return can_hold([*formulas, *current().facts])

    with suppress(Undecided):
        return any(explore(Bounds(8, 8), run))
    return None


def on_drawn_graphs(dialect, op, graphs):
    """How many runs were compared, and what went wrong."""
    compared, faults = [], []

    def oracle(program, fetches):
        if len(compared) >= graphs:
            raise Enough
        if op == "ConjugateTranspose" and any(v.node.attrs.get("T") is STRING for v in fetches):
            raise ModelError("TensorFlow would abort")
        run, seen = real_runtime(program, fetches), []

        def checked(feeds):
            known = dict(zip(fetches, results := run(feeds), strict=True))
            for node in (
                {value.node for value in fetches if value.node.op == op} if not seen else ()
            ):
                inputs = [None if v.node.traits & ABSENT else known[v] for v in node.inputs]
                outputs = [known.get(value) for value in node.outputs]
                tensors = list(filter(None, [*inputs, *outputs]))
                is_complex = any(x.dtype.kind == "complex" for x in tensors)
                rounds = is_complex and op in ("Mul", "multiply", "Square")  # It may be fused.
                if rounds or not all(
                    x.size <= MOST_ELEMENTS
                    and x.dtype in types_of(program.dialect)
                    and is_ordinary(x, in_complex=is_complex).all()
                    for x in tensors
                ):
                    continue
                seen.append(verdict := agrees(program.dialect, node, inputs, outputs))
                compared.extend([op] * (verdict is not None))
                if verdict is False:
                    shown = [
                        x and (x.dtype, x.shape, x.array.tolist()) for x in (*inputs, *outputs)
                    ]
                    faults.append(f"{dialect} {op} {dict(node.attrs)}: {shown}")
            return results

        return checked

    with suppress(Enough):
        refute(identity_rule(dialect, op), oracle=oracle, advises=False)
    return len(compared), faults


def edges(dtype):
    if dtype.kind == "bool":
        return np.array([False, True])
    if dtype.is_integer:
        least, greatest = elements.limits(dtype)
        numbers = {least, least + 1, -7, -1, 0, 1, 2, 3, 7, dtype.bits, greatest - 1, greatest}
        return np.array(sorted(n for n in numbers if n >= least), dtype.numpy)
    if dtype.kind == "complex":
        return np.array([0, 1, -1, 1j, 3 - 2j, -0.5 + 4j], dtype.numpy)
    limits = ml_dtypes.finfo(dtype.numpy)
    numbers = [0, -0.0, 1, -1, 2, 0.1, -0.5, 2.5, -7.3, limits.tiny, limits.max, np.inf, -np.inf]
    return np.array([*map(float, numbers), np.nan]).astype(dtype.numpy)


def settings(dialect, op):
    if op.name == "compare":
        return [{"direction": direction} for direction in op.attrs["direction"].allowed]
    if op.name not in ("Cast", "Bitcast", "convert", "bitcast_convert"):
        return [{}]
    target = next(name for name in ("DstT", "type", "to", "dtype") if name in op.attrs)
    return [{target: t} for t in types_of(dialect) if t.kind != "string"]


def on_edges(dialect, op, only_types=None):
    """The same for an op that treats all elements alike. The term is made once, for all of them."""
    rule = identity_rule(dialect, op)
    op, compared, faults = rule.scope.op(op), 0, []
    args = [arg for arg in op.inputs for _ in range(1 + arg.is_run)]
    types = [t for t in only_types or types_of(rule.scope.dialect) if t.kind != "string"]
    if MEANINGS[dialect, op.name].run.__module__.endswith(("folds", "movement")):
        return compared, faults
    for dtype, attrs in product(types, settings(rule.scope.dialect, op)):
        own = [arg.dtype or dtype for arg in args]
        allowed = [op.attrs[arg.type_attr].allowed for arg in args if arg.type_attr]
        if any(dtype not in (some or [dtype]) for some in allowed) or dtype not in own:
            continue
        columns = [edges(t)[:: 1 + (len(args) > 2 and t.kind != "bool")] for t in own]
        positive = [*columns[:-1], columns[-1][columns[-1].astype(complex).real > 0]]
        for tried in (columns, positive):  # A divisor or an exponent may have to be.
            with suppress(NeedsAxes, Undecided, *MISFITS):
                faults += run_edges(rule, op, attrs, own, tried)
                compared += 1
                break
    return compared, faults


def run_edges(rule, op, attrs, types, columns):
    grids = [np.resize(grid, max(37, grid.size)) for grid in np.meshgrid(*columns)]
    leaves = [
        Leaf(f"x{at}", Tensor.of(*pair)) for at, pair in enumerate(zip(grids, types, strict=True))
    ]
    call = OpStep("y", op, tuple((at, 0) for at in range(len(leaves))), attrs)
    scene, _ = stage(rule, Specimen((*leaves, call), ((len(leaves), 0),), {}))
    (root,), dialect = scene.user.inputs, rule.scope.dialect

    def run():
        inputs = [TensorField.unknown(dtype, Extent.unknown()) for dtype in types]
        (field,) = fields_of(dialect, root.node, inputs)
        element, path = field.at(()), current()
        if not path.solver.model([*path.facts, *(equal(x.extent.rank, 1) for x in inputs)]):
            return []
        result = Side(scene, real_runtime).run({leaf.name: leaf.tensor for leaf in leaves})[root]
        tensors = [*(leaf.tensor for leaf in leaves), result]
        is_complex = any(x.dtype.kind == "complex" for x in tensors)
        counts = np.all([is_ordinary(x, in_complex=is_complex) for x in tensors], 0)
        unknowns = [part for x in inputs for part in elements.parts(x.at(())) or [x.at(())]]
        answer = elements.unknown_element("answer", result.dtype)
        facts = [fact for fact in path.facts if not path.is_linear(fact)]
        facts += [universal.at(()) for _, universal in path.universals]
        flushed = map(z3.fpIsSubnormal, elements.parts(element) if may_flush(result.dtype) else [])
        same = elements.same_element(result.dtype, element, answer, signed_zeros=not is_complex)
        formula = term_of(all_of([*facts, any_of([same, *flushed])]))
        unknowns += elements.parts(answer) or [answer]
        wrong, literals = [], {}
        for at in np.flatnonzero(counts[: np.prod([len(column) for column in columns])]):
            given = []
            for x in tensors:
                key = x.dtype, x.array[at].tobytes()
                if key not in literals:
                    term = elements.literal(x.dtype, x.array[at])
                    literals[key] = elements.parts(term) or [term]
                given += literals[key]
            if not can_hold([z3.substitute(formula, *zip(unknowns, given, strict=True))]):
                wrong.append([x.array[at].item() for x in tensors])
        return [f"{dialect.name} {op.name} {types[-1]} {attrs}: {wrong[:4]}"] if wrong else []

    return [fault for found in explore(Bounds(None, 3), run) for fault in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--dialect", choices=dialects.NAMES, action="append")
    parser.add_argument("--only", action="append", metavar="OP")
    parser.add_argument("--graphs", type=int, default=30, help="to draw for each op")
    arguments, total, wrong = parser.parse_args(), 0, 0
    for dialect in arguments.dialect or dialects.NAMES:
        for op in arguments.only or ops_of(dialect):
            with np.errstate(all="ignore"):
                swept, faults = on_edges(dialect, op)
                graphs = arguments.graphs // 5 if swept else arguments.graphs
                drawn, more = on_drawn_graphs(dialect, op, graphs)
            print(
                f"{dialect} {op}: {swept} sweeps, {drawn} graphs",
                *faults,
                *more[:3],
                sep="\n  ",
                flush=True,
            )
            total, wrong = total + swept + drawn, wrong + len(faults + more)
    print(f"{wrong} of {total} differ")
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
