"""From one type to another."""

from __future__ import annotations

from regraft.authoring.prove import elements, moves
from regraft.authoring.prove.elements import AnyType, opaque
from regraft.authoring.prove.fields import TensorField, mapped
from regraft.authoring.prove.meanings.table import Operation, meaning
from regraft.authoring.prove.solver import Undecided


@meaning(tf="Cast", hlo="convert", onnx="Cast CastLike")
def cast(op: Operation, x: TensorField, *_: TensorField) -> TensorField:
    source, target = x.dtype, op.gives
    assert target is not None
    if source is target:
        return x
    if op.flag("Truncate") or any(isinstance(t, AnyType) for t in (source, target)):
        name = f"cast {op.attr('Truncate')}"
        return mapped(target, lambda element: opaque(name, target, element), [x])
    via_f32 = True if op.dialect == "tf" else None
    return mapped(target, lambda e: elements.converted(e, source, target, via_f32=via_f32), [x])


@meaning(tf="Bitcast", hlo="bitcast_convert")
def reinterpret(op: Operation, x: TensorField) -> TensorField:
    source, target = x.dtype, op.gives
    assert target is not None
    if source is target:
        return x
    if not (source.is_integer and target.is_integer and source.bits == target.bits):
        raise Undecided(f"{op.name} has no meaning yet from {source} to {target}")
    return mapped(target, lambda element: elements.as_bits(source, element), [x])


@meaning(tf="Conj")
def conjugate(op: Operation, x: TensorField) -> TensorField:
    return moves.conjugate(x)
