"""`regraft check`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from regraft.authoring.check import Report, check
from regraft.authoring.targets import targets
from regraft.cli import flags, functions, terminal
from regraft.lang.diagnostics import Diagnostic

_COLOURS = {"error": "red", "warning": "yellow"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="+", metavar="FILE|PACK", help="or a folder of files")
    add("--strict", action="store_true", help="exit 1 if there is a warning")
    flags.add_dialect(parser)
    add("--json", action="store_true", help="print the errors and warnings as JSON")
    functions.add_flag(parser)


def run(arguments: Namespace) -> int:
    own = functions.load(arguments.functions)
    report = check(targets(arguments.targets, arguments.dialect), arguments.dialect, functions=own)
    if arguments.json:
        unplaced = [{"severity": "error", "message": str(error)} for error in report.failures]
        terminal.print_json([*unplaced, *map(_facts, report.diagnostics)])
    else:
        for error in report.failures:
            terminal.report(error)
        for found in report.diagnostics:
            print(_coloured(found), file=sys.stderr)
        print(_summary(report))
    return 2 if report.count("error") else int(arguments.strict and report.count("warning") > 0)


def _coloured(found: Diagnostic) -> str:
    label = f"{found.severity}[{found.code}]"
    coloured = terminal.styled(label, _COLOURS[found.severity], sys.stderr)
    return str(found).replace(f" {label}: ", f" {coloured}: ", 1)


def _summary(report: Report) -> str:
    counts = {"rule": report.rules, **{severity: report.count(severity) for severity in _COLOURS}}
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def _facts(found: Diagnostic) -> dict[str, Any]:
    line, column = found.source.locate(found.start)
    end_line, end_column = found.source.locate(found.end)
    return {
        "severity": found.severity,
        "message": found.message,
        "code": found.code,
        "file": str(found.source.path),
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
    }
