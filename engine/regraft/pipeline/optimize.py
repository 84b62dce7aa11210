"""A whole run: from a model and a choice of rules to a result."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from regraft import dialects
from regraft.errors import ModelError
from regraft.ir.draft import Refusal
from regraft.ir.facts import Fact
from regraft.ir.graph import Value
from regraft.ir.model import Program, StoredModel
from regraft.ir.plan import Plan
from regraft.lang import library
from regraft.lang.declarations import DefinedOp
from regraft.lang.functions import Function
from regraft.lang.pack import Pack
from regraft.pipeline import boundary, loader, opsets
from regraft.rewrite.context import Context, ProgramContext
from regraft.rewrite.driver import Driver, Progress, Run, Stop
from regraft.rewrite.journal import Journal
from regraft.rewrite.recorder import Detail, Observer, Recorder

DEFAULT_PACK = "default"
LOWERING_PACK = "lower"


class Choice(NamedTuple):
    """All that decides a run, so that it can be repeated."""

    rules: Sequence[str | Path | Pack] = ()  # packs by name, files, or what has been loaded
    fetch: Sequence[str] = ()
    feed: Sequence[str] = ()
    allow: Sequence[str] = ()
    disable: Sequence[str] = ()
    params: Mapping[str, Any] = {}
    inputs: Mapping[str, str] = {}  # each with its type and shape, or ""
    values: Mapping[str, Any] = {}
    only_ops: Collection[str] | None = None
    freeze: bool = False
    checkpoint: Path | None = None
    signature: str | None = None
    tags: Collection[str] | None = None
    functions: Mapping[str, Function] = {}  # the user's own
    dims: Mapping[str, int] = {}  # a size for each name that the file gives to open ones
    opset: int | None = None

    def pack(self, dialect: str) -> Pack:
        own = loader.Loader(functions=self.functions)
        pack = loader.load(self.rules or [DEFAULT_PACK], dialect, own)
        if self.only_ops is not None:
            shipped = [LOWERING_PACK] * (LOWERING_PACK in library.shipped(dialect))
            lowering = loader.load(shipped, dialect)
            lowering.merge(Pack(dialect, [dict.fromkeys(pack.expansions, frozenset())]), pack.end)
            rules = [rule for rule in lowering.rules if rule.builtin in (None, "expand")]
            lowering.spared = dict.fromkeys(
                rules, dialects.dialect(dialect).spellings(self.only_ops)
            )
            pack.merge(lowering)
        for tag in self.allow:
            pack.allow(tag)
        for name in self.disable:
            pack.disable(name)
        for name, value in self.params.items():
            pack.set(name, value)
        return pack


class Optimized(NamedTuple):
    model: StoredModel
    journal: Journal
    pack: Pack
    is_fixed_point: bool  # else it stopped after as many rewrites as it was asked to make
    held_back: Counter[tuple[str, ...]]  # the rewrites that each set of tags would allow
    notes: list[str]
    seconds: Mapping[str, float]  # by rule, if they were measured


def prepare(model: StoredModel, choice: Choice, run: Run) -> tuple[StoredModel, list[str]]:
    """Narrow, freeze, pin and cut a model as chosen. This may change it, or give another."""
    model.select(choice.tags, choice.signature)
    notes: list[str] = []
    meant = {name: boundary.meant(model, name) for name in (*choice.inputs, *choice.values)}
    if choice.freeze or choice.checkpoint:
        model, changes, notes = model.freeze(choice.checkpoint, choice.fetch, choice.feed)
        for change in changes:
            run.recorder.note("freeze", **change._asdict())
    else:
        boundary.pin_fetches(model, choice.fetch)
    # Freezing keeps one signature, of all that may have a key.
    meant = {key: [n for n in ns if boundary.has(model, n)] or [key] for key, ns in meant.items()}
    for name, declared in boundary.sized(model, choice.dims).items():
        _edit(model, run, "dim", name, boundary.cut, declared)
    inputs = boundary.inputs_of(model) if choice.inputs else {}
    for key, declared in choice.inputs.items():
        for name in meant[key]:
            if "," in name and not boundary.has(model, name):
                hint = "a shape is written as in `--input 'x=[1,3,?]'`"
                raise ModelError(f"--input `{name}`: {hint}")
            _edit(model, run, "input", name, boundary.cut, declared)
            notes += boundary.kept_sizes(inputs, name, declared)
    for key, value in choice.values.items():
        for name in meant[key]:
            _edit(model, run, "set", name, boundary.fix, value)
    notes += boundary.follow_batch(model, inputs) if inputs else ()
    if choice.fetch or choice.inputs or choice.values or choice.dims or choice.freeze:
        model.redeclare(choice.fetch, choice.dims)
    boundary.pin_feeds(model, choice.feed)
    if choice.opset is not None:
        model.move_to_opset(choice.opset)
        for run.recorder.program, program in enumerate(model.programs):
            opsets.convert(run, program, phases=1)
    return model, notes


def _edit(
    model: StoredModel,
    run: Run,
    flag: str,
    name: str,
    plan: Callable[[Context, Value, Any], Plan],
    to: Any,
) -> None:
    for program, graph, node, port in list(boundary.locate(model, name, f"--{flag}")):
        run.recorder.program = model.programs.index(program)
        context = Context(ProgramContext.plain(program), graph)
        try:
            if not node.outputs:
                raise Refusal("match", f"{node.op} gives no value")
            run.commit(flag, context, node, plan(context, node.output(port or 0), to))
        except Refusal as refusal:
            raise ModelError(f"{model.path}: --{flag} `{name}`: {refusal.reason}") from None


def optimize(
    model: StoredModel,
    choice: Choice,
    *,
    pack: Pack | None = None,
    detail: Detail = Detail.NODES,
    stop_after: int | None = None,
    progress: Progress | None = None,
    timed: bool = False,
    observer: Observer | None = None,
) -> Optimized:
    """Rewrites `model` itself; give it a copy to keep the original.

    `pack` is that of `choice`, if it has been loaded already.
    What `prepare` does counts as rewrites, but `stop_after` never leaves it out.
    """
    pack = pack or choice.pack(model.dialect.name)
    journal = Journal({"model": str(model.path), "dialect": model.dialect.name})
    run = Run(pack, Recorder(journal, detail), model.node_count, model.size)
    model, notes = prepare(model, choice, run)
    run.recorder.attach(observer, model)
    run.stop_after, run.progress = stop_after, progress
    run.seconds = defaultdict(float) if timed else None
    is_fixed_point = False
    with suppress(Stop):
        for run.recorder.program, program in enumerate(model.programs):
            run.rewrite(program)
            # What no rule has simplified gets the costly conversions.
            while choice.opset is not None and opsets.convert(run, program):
                run.rewrite(program)
        is_fixed_point = True
    run.stop_after = None
    for number, program in enumerate(model.programs):
        if choice.opset is not None:
            opsets.convert(run, program)
            opsets.require_converted(model, program)
        run.recorder.note_lapsed_ties(number, program)
    notes += () if choice.freeze else model.hints()
    notes += run.recorder.opset_hints()
    held_back = run.recorder.held_back
    return Optimized(model, journal, pack, is_fixed_point, held_back, notes, run.seconds or {})


def expand(program: Program, arguments: Sequence[Fact] = ()) -> None:
    """Put its body in the place of each custom op that has one, so that any runtime can run it."""
    ops = (declaration.op for declaration in program.declared.values())
    phase = {op.expansion: frozenset[str]() for op in ops if isinstance(op, DefinedOp)}
    if phase:
        size = sum(graph.size for graph in program.graphs)
        run = Run(Pack(program.dialect.name), Recorder(Journal(), Detail.COUNTS), size, 0)
        Driver(run, program, phase).settle(arguments)
