"""A pack: rules in phases, each with the tags that it is allowed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from regraft.errors import RuleError, did_you_mean
from regraft.ir import dtypes
from regraft.ir.ops import AttrSpec, Op
from regraft.lang import values
from regraft.lang.forms import TAGS
from regraft.lang.rule import Rule
from regraft.lang.scope import CONSTANTS, Param

Phase = dict[Rule, frozenset[str]]


class Pack:
    """Each phase runs to its own fixed point. Within one, rules are tried in their order."""

    def __init__(
        self, dialect: str, phases: Iterable[Phase] = (), name: str = "", description: str = ""
    ) -> None:
        self.dialect = dialect
        self.phases = list(phases)
        self.name = name
        self.description = description
        self.values: dict[str, Any] = {}  # of the parameters that are not at their defaults
        self.disabled: set[Rule] = set()  # still known by name, so that disabling twice is no error
        self.spared: dict[Rule, frozenset[str]] = {}  # the root ops at which a rule is not tried

    @property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(rule for phase in self.phases for rule in phase))

    @property
    def params(self) -> dict[str, Param]:
        scopes = dict.fromkeys(rule.scope for rule in (*self.rules, *self.disabled))
        return {name: param for scope in scopes for name, param in scope.params.items()}

    @property
    def ops(self) -> dict[str, Op]:
        """The custom ops that its files declare."""
        scopes = dict.fromkeys(rule.scope for rule in self.rules)
        return {name: op for scope in scopes for name, op in scope.ops.items()}

    def merge(self, other: Pack, first_phase: int = 0) -> None:
        """Run `other` together with this, phase by phase. A rule in both keeps both allowances."""
        for number, phase in enumerate(other.phases, first_phase):
            self.phases += [{} for _ in range(number + 1 - len(self.phases))]
            mine = self.phases[number]
            for rule, allowed in phase.items():
                mine[rule] = mine.get(rule, allowed) | allowed
        self.values |= other.values
        self.disabled |= other.disabled
        self.spared |= other.spared

    def copy(self) -> Pack:
        twin = Pack(self.dialect, (), self.name, self.description)
        twin.merge(self)
        return twin

    def allow(self, tag: str) -> None:
        if tag not in TAGS:
            hint = did_you_mean(tag, TAGS, 1) or f"; there are {', '.join(TAGS)}"
            raise RuleError(f"unknown tag `{tag}`{hint}")
        self.phases = [{rule: tags | {tag} for rule, tags in p.items()} for p in self.phases]

    def disable(self, name: str) -> None:
        """Drop one rule, or every rule of one file."""
        known = [*self.rules, *self.disabled]
        is_rule = any(name in (rule.name, rule.short_name) for rule in known)
        doomed = set() if is_rule else {rule for rule in known if rule.file == name}
        doomed = doomed or {find_rule(name, known)}
        self.disabled |= doomed
        self.phases = [{r: tags for r, tags in p.items() if r not in doomed} for p in self.phases]

    def set(self, name: str, value: Any) -> None:
        """Set a parameter. Text, as a flag or YAML gives it, is read as the parameter's kind."""
        params = self.params
        if name not in params:
            hint = did_you_mean(name, params, 1) or f"; there are: {', '.join(params) or 'none'}"
            raise RuleError(f"unknown parameter `{name}`{hint}")
        spec = params[name].spec
        try:
            self.values[name] = values.attribute(spec, _from_text(spec, value))
        except (TypeError, ValueError, values.NotKnown):
            raise RuleError(
                f"the parameter `{name}` is of kind {spec.kind}, not `{value}`"
            ) from None


def find_rule(name: str, rules: Collection[Rule]) -> Rule:
    """A rule by `file.rule`, or by its bare name if no other has that."""
    found = list(dict.fromkeys(rule for rule in rules if name in (rule.name, rule.short_name)))
    if not found:
        names = [text for rule in rules for text in (rule.name, rule.short_name)]
        raise RuleError(f"unknown rule `{name}`{did_you_mean(name, names, 1)}")
    if len(found) > 1:
        raise RuleError(f"`{name}` may be {' or '.join(rule.name for rule in found)}; say which")
    return found[0]


_NAMED_VALUES: Mapping[str, Mapping[str, Any]] = {"bool": CONSTANTS, "type": dtypes.NAMED}


def _from_text(spec: AttrSpec, value: Any) -> Any:
    if spec.kind.startswith("list(") or spec.kind == "shape":
        if isinstance(value, str):
            value = [item.strip() for item in value.strip("[]").split(",") if item.strip()]
        element = spec._replace(kind=spec.kind[5:-1] if spec.kind != "shape" else "int")
        return tuple(_from_text(element, item) for item in value)
    if not isinstance(value, str):
        return value
    if spec.kind in ("int", "float"):
        return int(value) if spec.kind == "int" else float(value)
    return _NAMED_VALUES.get(spec.kind, {}).get(value.lower(), value)
