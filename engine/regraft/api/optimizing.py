"""Running rules on a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from regraft import files
from regraft.api.models import AnyModel, Message, Model, StrPath, disposable
from regraft.api.rules import AnyRules, Functions, Names, chosen, listed
from regraft.lang.functions import users
from regraft.pipeline import optimize as engine
from regraft.rewrite.journal import Journal

M = TypeVar("M", bound=Message)


class _RunJournal(Journal):
    """It is never written over what its run read."""

    def __init__(self, journal: Journal, sources: Iterable[Path]) -> None:
        super().__init__(journal.header)
        self.events, self._sources = journal.events, sources

    def write(self, path: StrPath) -> None:
        with files.guarding(self._sources):
            super().write(path)

    def __repr__(self) -> str:
        return f"<regraft.Journal: rewrites {dict(self.rewrites)}, skips {dict(self.skips)}>"


class Result:
    """The rewritten `model`, and the `journal` of how it came about."""

    def __init__(self, _optimized: engine.Optimized, _sources: Iterable[Path] = ()) -> None:
        self.model = Model(_optimized.model, _sources)
        self.journal: Journal = _RunJournal(_optimized.journal, _sources)

    @property
    def changed(self) -> bool:
        return any(event.event == "rewrite" for event in self.journal)

    def __repr__(self) -> str:
        count = self.journal.rewrites.total()
        return f"<regraft.Result: {count} rewrite{'s' * (count != 1)}, {self.model!r}>"


@overload
def optimize(model: Model | StrPath, rules: Any = (), **choices: Any) -> Result: ...
@overload
def optimize(model: M, rules: Any = (), **choices: Any) -> M: ...
def optimize(  # type: ignore[misc]
    model: AnyModel,
    rules: AnyRules = (),
    *,
    fetch: Names = (),
    feed: Names = (),
    allow: Names = (),
    disable: Names = (),
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, str] | None = None,
    values: Mapping[str, Any] | None = None,
    only_ops: Names | None = None,
    freeze: bool = False,
    checkpoint: StrPath | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    stop_after: int | None = None,
    functions: Functions = None,
    dims: Mapping[str, int] | None = None,
    opset: int | None = None,
) -> Any:
    """Run `rules`, or else the pack `default`, on a copy of the model.

    The keywords are the flags of `regraft optimize`, with `values` for `--set` and `tags` for
    `--tag-set`. Given a GraphDef or a ModelProto, it returns one; `load` that first for a journal.
    """
    choice = engine.Choice(
        fetch=listed(fetch),
        feed=listed(feed),
        allow=listed(allow),
        disable=listed(disable),
        params=params or {},
        inputs=inputs or {},
        values=values or {},
        only_ops=None if only_ops is None else listed(only_ops),
        freeze=freeze,
        checkpoint=None if checkpoint is None else Path(checkpoint),
        signature=signature,
        tags=None if tags is None else listed(tags),
        dims=dims or {},
        opset=opset,
        functions=users.functions_of(functions),
    )
    own = disposable(model)
    with files.guarding(own._sources) as read:
        choice = choice._replace(rules=chosen(rules, own._model.dialect.name))
        result = Result(engine.optimize(own._model, choice, stop_after=stop_after), read)
    if isinstance(model, Model | str | PathLike):
        return result
    message_class: Any = type(model)
    return message_class.FromString(result.model.to_bytes())
