"""`regraft show`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from regraft.cli import flags, terminal
from regraft.errors import RegraftError
from regraft.ir.model import Model
from regraft.rewrite import boundary

_DEPTH = 2


def configure(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    add = parser.add_argument
    add("--node", metavar="NAME", help="print a pattern that matches at this node")
    add("--depth", type=flags.count, metavar="N", help=f"its levels of ops; {_DEPTH} if not given")
    add("--json", action="store_true", help="print it as JSON")


def run(arguments: Namespace) -> int:
    if arguments.node is None and arguments.depth is not None:
        raise RegraftError("--depth needs --node")
    model = flags.read_model(arguments.model, arguments.format)
    if arguments.node is None:
        _print_overview(model, arguments.json)
        return 0
    from regraft.audit import notation

    found = next(boundary.locate(model, arguments.node, "node"))
    pattern = notation.pattern(*found, _DEPTH if arguments.depth is None else arguments.depth)
    if arguments.json:
        terminal.print_json({"node": arguments.node, "pattern": pattern})
    else:
        print(pattern)
    return 0


def _print_overview(model: Model, as_json: bool) -> None:
    from regraft.audit.overview import overview
    from regraft.cli.overview import text

    if as_json:
        terminal.print_json(overview(model))
    else:
        print(text(overview(model)))
