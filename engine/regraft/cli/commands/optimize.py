"""`regraft optimize`"""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft import dialects
from regraft.audit.expectations import Expectations
from regraft.cli import expecting, flags, idle, records, summary, terminal, verifying
from regraft.files import together
from regraft.ir.model import StoredModel
from regraft.pipeline.optimize import optimize

_MOST_TIMED = 20  # rules that --stats lists


def configure(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="where to write the result")
    add("--to", choices=dialects.FORMATS, metavar="FORMAT", help="its format, if not by its suffix")
    records.add_flags(parser)
    add("--verify", action="store_true", help="write the result only if it gives the same answers")
    expecting.add_flag(parser)
    add("--stop-after", type=flags.count, metavar="N", help="make only the first N rewrites")
    add("--stats", action="store_true", help="show the time taken, by phase and by rule")
    add("--json", action="store_true", help="print the summary as JSON")
    flags.add_choice(parser)
    verifying.add_flags(parser, "with --verify", can_time=True)


def run(arguments: Namespace) -> int:
    choice = flags.choice(arguments)
    if not arguments.verify:
        verifying.refuse_flags(arguments, "without --verify")
    phases: dict[str, float] = {}

    @contextmanager
    def phase(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        phases[name] = time.perf_counter() - started

    with phase("read"):
        model = flags.read_model(arguments.model, arguments.format)
    dialects.output_format(model, arguments.output, arguments.to)
    flags.warn_of_unknown_ops(choice, model)
    nodes, bytes_read = model.node_count, model.size
    original = model.copy() if arguments.verify else None
    ops_before = records.ops(arguments, model)
    with phase("load rules"):
        pack = choice.pack(model.dialect.name)
    expectations = Expectations(arguments.expect, model, choice, pack)
    records.reserve(arguments, arguments.output)
    meter = records.meter(arguments, pack)
    with phase("rewrite"), terminal.progress_bar("rewriting") as progress:
        result = optimize(
            model,
            choice,
            pack=pack,
            detail=records.detail(arguments),
            stop_after=arguments.stop_after,
            progress=progress,
            timed=arguments.stats,
            observer=meter,
        )
    result.notes.extend(idle.notes(result, choice, ops_before))
    tested = expectations.tested(result.journal)
    verdict = None
    if original is not None:
        with phase("verify"):
            verdict = verifying.reference(original, result.model, choice, arguments).check(
                result.model
            )
    differs = verdict is not None and not verdict.agrees
    with phase("write"), together():
        format = dialects.output_format(result.model, arguments.output, arguments.to)
        bytes_written = 0 if differs else result.model.write(arguments.output, format)
        remarks = {"size": f"{terminal.size(bytes_read)} → {terminal.size(bytes_written)}"}
        remarks = {} if differs else remarks
        if verdict is not None:
            remarks["answers"] = verifying.conclusion(verdict)
        records.write(arguments, result, ops_before, meter, remarks)

    facts = summary.facts(result, nodes, bytes_read, bytes_written)
    facts |= expecting.facts(tested)
    if verdict is not None:
        facts["verify"] = verifying.facts(verdict)
    if choice.only_ops is not None:
        facts["unsupported"] = summary.unsupported(result.model, choice.only_ops)
    if arguments.stats:
        slowest = sorted(result.seconds.items(), key=lambda pair: -pair[1])
        facts["seconds"] = {"phase": phases, "rule": dict(slowest[:_MOST_TIMED])}
    if arguments.json:
        terminal.print_json(facts)
    elif not differs:
        print(summary.text(facts, summary.own_rules(result)))
    if tested and not arguments.json:
        print(*expecting.lines(tested), sep="\n")
    if verdict is not None and not arguments.json:
        print(verifying.text(verdict))
    if differs:
        terminal.warn(
            f"{arguments.output} is not written; `regraft bisect` finds the rewrite to blame"
        )
    else:
        _warn_of_surprises(result.model, arguments.output, format)
    return int(differs or bool(facts.get("unsupported")) or not all(t.is_met for t in tested))


def _warn_of_surprises(model: StoredModel, output: Path, format: str) -> None:
    """Where what is written is not what its name would have one expect."""
    if output.suffix.lower() in dialects.FOREIGN_SUFFIXES:
        terminal.warn(f"{output} is written as {format}: regraft converts to no {output.suffix}")
    if model.format == "savedmodel" and format != model.format:
        from regraft.audit.cost import variable_size

        if any(variable_size(node) is not None for node in model.programs[0].main):
            terminal.warn(f"{output} has no values for its variables; --freeze puts them in")
