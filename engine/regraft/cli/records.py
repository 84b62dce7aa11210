"""The journal and the report, which `optimize` and `audit` write alike."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from regraft import files
from regraft.errors import RegraftError
from regraft.ir.model import StoredModel
from regraft.lang.pack import Pack
from regraft.pipeline.optimize import Optimized
from regraft.rewrite.recorder import Detail

if TYPE_CHECKING:
    from regraft.audit.cost import Meter


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--journal", type=Path, metavar="F.jsonl", help="write every rewrite, skip and warning")
    add("--report", type=Path, metavar="F.html", help="write a page to browse them in")


def reserve(arguments: Namespace, *outputs: Path) -> None:
    """Refuse now, before the work, what writing would refuse after it.

    If an output takes stdout, all else that the command prints goes to stderr.
    """
    paths = [*outputs, *filter(None, (arguments.journal, arguments.report))]
    if data := getattr(arguments, "data", None):
        files.source(data)
    files.require_free(*paths)
    for path in paths:
        if files.is_stream(path, files.STDERR):
            raise RegraftError(f"{path}: cannot write: messages go there too")
        if files.is_stream(path, files.STDOUT):
            sys.stdout = sys.stderr
        if not path.parent.is_dir():
            raise RegraftError(f"{path}: cannot write: there is no folder {path.parent}")
        if path not in outputs and path.is_dir():
            raise RegraftError(f"{path}: cannot write: it is a folder")


def detail(arguments: Namespace) -> Detail:
    if arguments.report:
        return Detail.DRAWINGS
    return Detail.NODES if arguments.journal else Detail.COUNTS


def ops(arguments: Namespace, model: StoredModel) -> Counter[str]:
    """What a report, and the notes on parameters, must know of the model before it changes."""
    if not (arguments.report or arguments.param):
        return Counter()
    from regraft.audit.overview import op_counts

    return op_counts(model)


def meter(arguments: Namespace, pack: Pack) -> Meter | None:
    """A report tells what each rule saved, so the run must be followed."""
    if not arguments.report:
        return None
    from regraft.audit.cost import Meter

    return Meter(pack.ops)


def write(
    arguments: Namespace,
    result: Optimized,
    ops_before: Counter[str],
    meter: Meter | None,
    remarks: Mapping[str, str] | None = None,
) -> None:
    if arguments.journal:
        result.journal.write(arguments.journal)
    if arguments.report:
        from regraft.audit import report

        report.write(arguments.report, result, ops_before, remarks or {}, meter)
