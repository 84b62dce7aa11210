"""Checking `op` and `param` declarations."""

from __future__ import annotations

from regraft.ir import dtypes, traits
from regraft.ir.ops import Arg, AttrSpec, Op
from regraft.lang.check_rule import check_choice, literal
from regraft.lang.diagnostics import Mistake
from regraft.lang.scope import Scope
from regraft.lang.syntax import Syntax

_KINDS = ("int", "float", "bool", "string", "type", "shape", "tensor", "func")
_TRAITS = {
    "stateful": traits.EFFECT,
    "commutative": traits.COMMUTES,
    "elementwise": traits.BROADCASTS,
    "inplace": traits.IN_PLACE | traits.EFFECT | traits.MAY_ALIAS,
    "aliases": traits.MAY_ALIAS,
}


def declared_op(scope: Scope, syntax: Syntax) -> Op:
    """`op Name(x: T, *ys: T; alpha: float = 0.5) -> y: T [elementwise]`"""
    if scope.dialect.op(syntax.text):
        raise Mistake(syntax, "duplicate", f"{syntax.text} is in the registry; leave this out")
    inputs, settings, outputs, tags = syntax.parts
    attrs = {setting.text: declared_setting(scope, setting) for setting in settings.parts}
    bits = 0
    for tag in tags.parts:
        check_choice(tag, "trait", tuple(_TRAITS))
        bits |= _TRAITS[tag.text]
    ins, outs = ([_arg(slot, attrs) for slot in slots.parts] for slots in (inputs, outputs))
    return Op(syntax.text, ins, outs, list(attrs.values()), bits)


def _arg(slot: Syntax, attrs: dict[str, AttrSpec]) -> Arg:
    """A type that is no type's name is an attribute. A run's length is `N`."""
    type_name = slot.parts[0].text
    dtype = dtypes.NAMED.get(type_name)
    type_attr = "" if dtype or type_name == "any" else type_name
    count_attr = "N" if slot.kind == "slot_run" else ""
    for name, kind in ((type_attr, "type"), (count_attr, "int")):
        if name and attrs.setdefault(name, AttrSpec(name, kind)).kind != kind:
            raise Mistake(slot, "sort", f"the attribute `{name}` must be of kind `{kind}`")
    return Arg(slot.text, dtype, type_attr, count_attr)


def declared_setting(scope: Scope, syntax: Syntax) -> AttrSpec:
    """`name: kind = default`, of an op or as a `param`."""
    kind, *default = syntax.parts
    is_list = kind.text == "list" and bool(kind.parts)
    element = kind.parts[0] if is_list else kind
    check_choice(element, "kind", _KINDS)
    spec = AttrSpec(syntax.text, f"list({element.text})" if is_list else element.text)
    return spec._replace(default=literal(scope, default[0], spec)) if default else spec
