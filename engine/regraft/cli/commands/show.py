"""`regraft show`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from regraft import dialects
from regraft.cli import flags, functions, layout, terminal
from regraft.errors import RegraftError, printable
from regraft.ir.model import StoredModel

T = TypeVar("T", bound=Hashable)
_DEPTH = 2


def configure(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    add = parser.add_argument
    add("--node", metavar="NAME", help="print a pattern that matches at this node; or a glob")
    add("--depth", type=flags.count, metavar="N", help=f"its levels of ops; {_DEPTH} if not given")
    add(
        "--until",
        action="append",
        metavar="A,B",
        help="print all from these values to the node, as a rule in which they are variables",
    )
    add("--json", action="store_true", help="print it as JSON")
    flags.add_definitions(parser, "that give the bodies of custom ops, so that their FLOPs count")


def run(arguments: Namespace) -> int:
    extents = [f"--{flag}" for flag in ("depth", "until") if getattr(arguments, flag) is not None]
    if extents and arguments.node is None:
        raise RegraftError(f"{extents[0]} needs --node")
    if len(extents) > 1:
        raise RegraftError("give --depth or --until, not both")
    model = flags.read_model(arguments.model, arguments.format)
    if arguments.node is None:
        _print_overview(model, arguments)
    else:
        _print_nodes(model, arguments)
    return 0


def _print_nodes(model: StoredModel, arguments: Namespace) -> None:
    """The nodes of a glob that come out alike are printed once."""
    from regraft.audit import notation, region
    from regraft.audit.spots import is_glob, spots_named

    are_many = is_glob(model, arguments.node)
    spots = spots_named(model, arguments.node)[: None if are_many else 1]
    if arguments.until is None:
        depth = _DEPTH if arguments.depth is None else arguments.depth
        kind, heading = "pattern", ""
        texts = _alike((notation.pattern(*spot, depth), spot.name) for spot in spots)
    else:
        names = [name.strip() for text in arguments.until for name in text.split(",")]
        starts = {name: spots_named(model, name) for name in names}
        regions = _alike((region.region(spot, starts), spot.name) for spot in spots)
        dialect = model.dialect.name
        kind, heading = "rule", f"dialect {dialect}\n\n" * (dialect != dialects.NAMES[0])
        op = "custom::Fused" if model.programs[0].opsets else "Fused"
        suffixes = ["", *map(str, range(2, len(regions) + 1))]
        texts = {
            one.rule(f"{op}{suffix}", f"fuse{suffix}"): nodes
            for (one, nodes), suffix in zip(regions.items(), suffixes, strict=True)
        }
    if arguments.json and are_many:
        rows = [(name, heading + text) for text, nodes in texts.items() for name in nodes]
        terminal.print_json([{"node": name, kind: text} for name, text in rows])
    elif arguments.json:
        terminal.print_json({"node": arguments.node, kind: heading + next(iter(texts))})
    else:
        labelled = (f"# {printable(layout.listed(nodes))}\n{text}" for text, nodes in texts.items())
        print(heading + "\n\n".join(labelled if are_many else texts))


def _alike(pairs: Iterable[tuple[T, str]]) -> Mapping[T, list[str]]:
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return groups


def _print_overview(model: StoredModel, arguments: Namespace) -> None:
    from regraft.audit.overview import overview
    from regraft.cli.overview import text
    from regraft.pipeline.loader import Loader, load

    loader = Loader(functions=functions.load(arguments.functions))
    facts = overview(model, load(arguments.rules, model.dialect.name, loader).ops)
    if arguments.json:
        terminal.print_json(facts)
    else:
        print(text(facts, model.size_names()))
