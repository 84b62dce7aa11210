"""ONNX's ops, read one at a time from generated data.

Rules see one signature for each op, its newest. A node whose opset has an older one is lifted to
that; if it means something else there, it stays as it is, and its op is `legacy::NAME`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from regraft.dialects.onnx import datatypes
from regraft.dialects.onnx.protos import DATA
from regraft.ir import traits as t
from regraft.ir.dtypes import I32, I64, DType
from regraft.ir.ops import Arg, AttrSpec, Op

OLDEST, NEWEST = 7, 29  # of the standard domain's opsets
# What a program imports if no file says.
OPSETS = {"": 23, "ai.onnx.ml": 5, "com.microsoft": 1}

LEGACY = "legacy::"
UNREAD = "unread::"  # before the op of a node that does not fit its schema, so that no rule matches
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"
# The opset from which each of these takes its operands, and means them, as it does today.
CURRENT_FROM = {
    "Scan": 9,
    "Upsample": 9,
    "Slice": 10,
    "TopK": 10,
    "Clip": 11,
    "Pad": 11,
    "Resize": 11,
    "Dropout": 12,
    "BatchNormalization": 14,
    "RoiAlign": 16,
    "Split": 18,
    "DFT": 20,
    "GridSample": 20,
    "GroupNormalization": 21,
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax", "Squeeze", "Unsqueeze", "ReduceSum"), 13),
    **{f"Reduce{name}": 18 for name in _REDUCTIONS.split()},
}

KINDS = {1: "float", 2: "int", 3: "string", 4: "tensor", 5: "func"}  # by AttributeProto.type
KINDS |= {number + 5: f"list({kind})" for number, kind in KINDS.items()}
_TYPE_ATTRS = "to dtype output_dtype output_datatype stash_type precision softmax_precision"
# One kernel takes a 2 for true in these, and another for false.
_FLAGS = """
    allowzero antialias ceil_mode count_include_pad detect_negative detect_positive exclude_outside
    exclusive fmod interleaved is_causal keepdims largest new_axis noop_with_empty_axes reverse
    saturate select_last_index sorted training_mode transA transB upper"""

RANDOM = t.EFFECT | t.DISPOSABLE | t.UNIQUE
_TRAITS = {
    "Constant": t.CONSTANT,
    "Identity": t.FORWARDS,
    "If Loop Scan SequenceMap": t.CALLS,
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Mul Or Xor": t.BROADCASTS | t.COMMUTES,
    """BitShift Div Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Pow PRelu StringConcat
    Sub Sum Where""": t.BROADCASTS,
    "Flatten Reshape Squeeze Unsqueeze": t.ALIASES,
    """Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    com.microsoft::BiasDropout com.microsoft::BitmaskBiasDropout com.microsoft::BitmaskDropout
    com.microsoft::Sampling""": RANDOM,
}
_TRAITS_OF = {name: traits for names, traits in _TRAITS.items() for name in names.split()}

INPUT = Op(
    "Input",
    (),
    [Arg("output", type_attr="dtype")],
    [
        AttrSpec("dtype", "type"),
        AttrSpec("shape", "shape", required=False),
        AttrSpec("default", "tensor", required=False),
    ],
    t.INPUT,
)


class Schema:
    """One version of an op."""

    def __init__(self, name: str, row: Mapping[str, Any]) -> None:
        self.name = name
        self.since: int = row["since"]
        self.is_deprecated: bool = row["deprecated"]
        self.has_body: bool = row["body"]  # whether onnx defines it by a function
        self.fewest: int = row["fewest"]  # inputs
        self.attrs = {key: _attr(key, *spec) for key, spec in row["attrs"].items()}
        self.defaults = {s.name: s.default for s in self.attrs.values() if s.default is not None}
        self.types = _constraints(row["types"])
        self.inputs = [self._arg("N", *arg) for arg in row["inputs"]]
        self.outputs = [self._arg("M", *arg) for arg in row["outputs"]]
        self._kernels = row["kernels"]

    @cached_property
    def kernels(self) -> list[dict[str, tuple[DType, ...]]]:
        """The types that each of ONNX Runtime's takes."""
        return [_constraints(kernel) for kernel in self._kernels]

    def _arg(self, count: str, name: str, type: int | str, mark: str) -> Arg:
        if mark == "*":
            return Arg(name, types_attr=f"T{count}")
        types = self.types.get(str(type)) or _types([type])
        dtype = types[0] if len(types) == 1 else None
        variable = type if dtype is None and type in self.types else ""
        return Arg(name, dtype, variable, count * (mark == "+"), optional=mark == "?")


def find(name: str) -> Op | None:
    """The op as rules see it."""
    return INPUT if name == INPUT.name else _op(name) if name in index() else None


def names() -> Iterable[str]:
    return [INPUT.name, *index()]


def domain_of(op: str) -> str:
    return op.removeprefix(LEGACY).rpartition("::")[0]


def schema(name: str, opsets: Mapping[str, int]) -> Schema | None:
    """What an op is under these imports. None if they lack it, or its form there is unknown."""
    if name not in index():
        return None
    domain, bare = domain_of(name), name.removeprefix(LEGACY)
    version = opsets.get(domain, OPSETS.get(domain, 1) if domain else 0)
    if not domain and version > NEWEST:
        return None
    if name != bare and version >= CURRENT_FROM[bare]:
        return None
    return _schema(bare, version)


@cache
def index() -> dict[str, str]:
    lines = (DATA / "ops.txt").read_text(encoding="utf-8").splitlines()
    rows = dict(line.split(" ", 1) for line in lines)
    return rows | {LEGACY + name: rows[name] for name in CURRENT_FROM}


@cache
def history(name: str) -> list[Schema]:
    return [Schema(name, row) for row in json.loads(index()[name])]


@cache
def _schema(name: str, version: int) -> Schema | None:
    return next((schema for schema in reversed(history(name)) if schema.since <= version), None)


@cache
def _op(name: str) -> Op:
    bare = name.removeprefix(LEGACY)
    newest = _schema(bare, NEWEST if name == bare else CURRENT_FROM[bare] - 1)
    assert newest is not None
    inputs, outputs, attrs = newest.inputs, newest.outputs, dict(newest.attrs)
    if name == "Constant":
        attrs = {"value": AttrSpec("value", "tensor")}
    elif name == "If":
        inputs = [*inputs, Arg("captures", types_attr="TN")]
    elif name == "Cast":
        attrs["to"] = attrs["to"]._replace(allowed=newest.types[outputs[0].type_attr])
        outputs = [outputs[0]._replace(type_attr="to")]
    for arg in (*inputs, *outputs):
        allowed = newest.types.get(arg.type_attr, ())
        usual = I64 if allowed == (I32, I64) else None
        attrs.setdefault(arg.type_attr, AttrSpec(arg.type_attr, "type", usual, allowed, None, True))
        attrs[arg.count_attr] = AttrSpec(arg.count_attr, "int", minimum=1, inferred=True)
        attrs[arg.types_attr] = AttrSpec(arg.types_attr, "list(type)", inferred=True)
    specs = [spec for spec in attrs.values() if spec.name]
    return Op(name, inputs, outputs, specs, _TRAITS_OF.get(bare, 0))


def _attr(name: str, number: int, default: Any, required: bool) -> AttrSpec:
    kind = KINDS.get(number, "any")
    if kind == "int" and name in _TYPE_ATTRS.split():
        kind, default = "type", datatypes.of_number(default or 0)
    default = tuple(default) if type(default) is list else default
    allowed = (0, 1) if kind == "int" and name in _FLAGS.split() else ()
    return AttrSpec(name, kind, default, allowed, required=required)


def _constraints(row: Mapping[str, list[int | str]]) -> dict[str, tuple[DType, ...]]:
    return {variable: _types(types) for variable, types in row.items()}


def _types(row: list[int | str]) -> tuple[DType, ...]:
    found = (
        datatypes.of_number(x) if isinstance(x, int) else datatypes.CONTAINERS.get(x) for x in row
    )
    return tuple(filter(None, found))
