"""`regraft packs`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from regraft import dialects
from regraft.cli import functions, terminal
from regraft.errors import RegraftError, printable
from regraft.lang import library
from regraft.lang.functions import Function
from regraft.lang.pack import Pack
from regraft.pipeline.loader import DEFAULT_DIALECT, Loader


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a pack, a file or a single rule")
    parser.add_argument("--dialect", choices=dialects.NAMES, help="whose shipped packs are meant")
    parser.add_argument("--json", action="store_true", help="print JSON")
    functions.add_flag(parser)


def run(arguments: Namespace) -> int:
    own = functions.load(arguments.functions)
    loader, name = Loader(functions=own), arguments.name
    if name is None:
        names = [arguments.dialect] if arguments.dialect else dialects.NAMES
        packs = [
            loader.named(pack, dialect) for dialect in names for pack in library.shipped(dialect)
        ]
        loader.raise_problems()
        packs += _installed(own)
        _list([pack for pack in packs if pack.dialect in names], arguments.json)
        return 0
    if library.is_path(name):
        pack = loader.file(Path(name), arguments.dialect or "")
    else:
        pack = loader.named(name, arguments.dialect or DEFAULT_DIALECT)
    loader.raise_problems()
    _show(pack, arguments.json)
    if not (arguments.dialect or arguments.json):
        others = [d for d in dialects.NAMES if d != pack.dialect and name in library.shipped(d)]
        if others:
            print(f"That is {pack.dialect}'s; give --dialect for that of {' or '.join(others)}.")
    return 0


def _installed(own: Mapping[str, Function]) -> Iterator[Pack]:
    """One package's broken pack must not hide all the others."""
    for name, path in library.installed().items():
        loader = Loader(functions=own)
        try:
            pack = loader.file(path)
            loader.raise_problems()
        except RegraftError:
            terminal.warn(f"the installed pack `{name}` has errors; see `regraft check {name}`")
            continue
        if name not in library.shipped(pack.dialect):
            yield pack


def _list(packs: list[Pack], as_json: bool) -> None:
    keys = ("dialect", "name", "rules", "description")
    rows = [(pack.dialect, pack.name, len(pack.rules), pack.description) for pack in packs]
    if as_json:
        terminal.print_json([dict(zip(keys, row, strict=True)) for row in rows])
    else:
        print(terminal.table([keys, *rows], ""))


def _show(pack: Pack, as_json: bool) -> None:
    rules: list[dict[str, Any]] = [
        {
            "name": rule.name,
            "phase": number,
            "tags": sorted(rule.tags),
            "runs": rule.tags <= allowed,
            "doc": " ".join(rule.doc.split()),
        }
        for number, phase in enumerate(pack.phases, 1)
        for rule, allowed in phase.items()
    ]
    params = {name: pack.values.get(name, p.spec.default) for name, p in pack.params.items()}
    params = {name: v if isinstance(v, int | float | str) else str(v) for name, v in params.items()}
    if as_json:
        terminal.print_json({"description": pack.description, "rules": rules, "params": params})
    elif len(rules) == 1 and pack.name != pack.rules[0].file:
        print("\n".join(map(printable, [rules[0]["doc"], *pack.rules[0].text.splitlines()])))
    else:
        print(printable(pack.description))
        print(terminal.table((r["name"], _tags(r), r["doc"].partition(". ")[0]) for r in rules))
        for name, value in params.items():
            print(printable(f"--param {name}={value}"))


def _tags(rule: dict[str, Any]) -> str:
    listed = ", ".join(rule["tags"])
    return listed and (f"[{listed}]" if rule["runs"] else f"[{listed}: off]")
