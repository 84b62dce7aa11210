"""`regraft optimize`"""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft import dialects
from regraft.cli import flags, summary, terminal
from regraft.rewrite.optimize import optimize
from regraft.rewrite.recorder import Detail

_MOST_TIMED = 20  # rules that --stats lists


def configure(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="where to write the result")
    add("--to", choices=dialects.FORMATS, metavar="FORMAT", help="its format, if not by its suffix")
    add("--journal", type=Path, metavar="F.jsonl", help="write every rewrite, skip and warning")
    add("--stop-after", type=flags.count, metavar="N", help="make only the first N rewrites")
    add("--stats", action="store_true", help="show the time taken, by phase and by rule")
    add("--json", action="store_true", help="print the summary as JSON")
    flags.add_choice(parser)


def run(arguments: Namespace) -> int:
    choice = flags.choice(arguments)
    rule_files = [source for source in choice.rules if isinstance(source, Path)]
    flags.require_distinct([arguments.model, *rule_files], [arguments.output, arguments.journal])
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
    with phase("rewrite"), terminal.progress_bar("rewriting") as progress:
        result = optimize(
            model,
            choice,
            detail=Detail.NODES if arguments.journal else Detail.COUNTS,
            stop_after=arguments.stop_after,
            progress=progress,
            timed=arguments.stats,
        )
    with phase("write"):
        format = dialects.output_format(result.model, arguments.output, arguments.to)
        bytes_written = result.model.write(arguments.output, format)
        if arguments.journal:
            result.journal.write(arguments.journal)

    facts = summary.facts(result, nodes, bytes_read, bytes_written)
    if choice.only_ops is not None:
        facts["unsupported"] = summary.unsupported(result.model, choice.only_ops)
    if arguments.stats:
        slowest = sorted(result.seconds.items(), key=lambda pair: -pair[1])
        facts["seconds"] = {"phase": phases, "rule": dict(slowest[:_MOST_TIMED])}
    if arguments.json:
        terminal.print_json(facts)
    else:
        print(summary.text(facts))
    return 1 if facts.get("unsupported") else 0
