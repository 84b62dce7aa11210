"""The model that a rewritten one should agree with."""

from __future__ import annotations

from regraft.errors import ModelError
from regraft.ir.model import Model
from regraft.lang.pack import Pack
from regraft.rewrite.optimize import Choice, optimize
from regraft.rewrite.recorder import Detail


def as_asked(model: Model, choice: Choice) -> Model:
    """A copy that is narrowed, cut and set as chosen: those change the question, not the answer.

    It is not frozen, so that freezing is checked too.
    """
    narrowing = Choice(
        rules=[Pack(model.dialect.name)],
        inputs=choice.inputs,
        values=choice.values,
        signature=choice.signature,
        tags=choice.tags,
    )
    return one_program(optimize(model.copy(), narrowing, detail=Detail.COUNTS).model)


def one_program(model: Model) -> Model:
    if len(model.programs) > 1:
        count = len(model.programs)
        raise ModelError(f"{model.path}: it holds {count} graphs; choose one to run with --tag-set")
    return model
