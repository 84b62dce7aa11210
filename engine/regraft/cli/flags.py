"""The flags that several commands share."""

from __future__ import annotations

import gc
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from regraft import dialects, files
from regraft.cli import functions, terminal
from regraft.errors import did_you_mean
from regraft.ir.model import StoredModel
from regraft.lang import library
from regraft.lang.diagnostics import Source
from regraft.lang.forms import TAGS
from regraft.pipeline.loader import DEFAULT_DIALECT
from regraft.pipeline.optimize import Choice


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file, or a SavedModel folder")
    add_format(parser)


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="format",
        choices=dialects.FORMATS,
        metavar="FORMAT",
        help=f"the format, if the suffix does not tell: {', '.join(dialects.FORMATS)}",
    )


def add_dialect(parser: ArgumentParser) -> None:
    help = f"whose shipped packs are meant, if not {DEFAULT_DIALECT}'s; a file names its own"
    parser.add_argument("--dialect", choices=dialects.NAMES, default=DEFAULT_DIALECT, help=help)


def read_model(path: Path, format: str | None) -> StoredModel:
    gc.disable()  # Reading makes no garbage, and what it makes is never worth a second look.
    try:
        model = dialects.read(files.source(path), format)
    finally:
        gc.freeze()
        gc.enable()
    for warning in model.warnings:
        terminal.warn(warning)
    return model


def add_choice(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what decides a run")

    def repeated(flag: str, metavar: str, help: str, **options: object) -> None:
        add = group.add_argument
        add(flag, action="append", default=[], metavar=metavar, help=help, **options)  # type: ignore[arg-type]

    repeated("--fetch", "NAME", "what must be kept; else the signatures, else all that is unused")
    repeated("--feed", "NAME", "what may be fed, so is never taken for a constant")
    packs = "one that `regraft packs` lists, or one shipped rule; with no rules given, `default`"
    repeated("--pack", "NAME", packs, dest="rules")
    repeated("--rules", "FILE", "a rule file or a YAML pack", dest="rules", type=rule_file)
    functions.add_flag(group)
    repeated("--allow", "TAG", f"run the rules with this tag too: {', '.join(TAGS)}")
    repeated("--disable", "RULE", "leave out a rule, or all those of a file")
    repeated("--param", "NAME=VALUE", "set a parameter of the rules", type=assignment)
    repeated("--input", "NAME[=TYPE[SHAPE]]", "make a tensor an input, or fix an input's shape")
    repeated("--set", "NAME=VALUE", "make a tensor a constant", type=assignment)
    repeated("--dim", "NAME=SIZE", "ONNX: give a named size of the inputs a value", type=named_size)
    group.add_argument("--opset", type=count, metavar="N", help="ONNX: move to this opset")
    group.add_argument(
        "--only-ops", type=Path, metavar="FILE", help="lower the ops that this file does not list"
    )
    group.add_argument(
        "--freeze", action="store_true", help="make variables, and inputs' defaults, constants"
    )
    add = group.add_argument
    add("--checkpoint", type=Path, metavar="PATH", help="TensorFlow: the values to freeze")
    add("--signature", metavar="KEY", help="TensorFlow: keep only this signature")
    add("--tag-set", metavar="TAG,TAG", help="TensorFlow: keep only the graph with these tags")


def add_definitions(parser: ArgumentParser, purpose: str) -> None:
    """For a command that runs no rule."""
    group = parser.add_argument_group(f"rule files and packs, {purpose}")
    add = partial(group.add_argument, dest="rules", action="append", default=[])
    add("--pack", metavar="NAME", help="a shipped or an installed pack")
    add("--rules", metavar="FILE", type=rule_file, help="a rule file or a YAML pack")
    functions.add_flag(group)


def choice(arguments: Namespace) -> Choice:
    tags = arguments.tag_set
    return Choice(
        rules=arguments.rules,
        fetch=arguments.fetch,
        feed=arguments.feed,
        allow=[tag for tags in arguments.allow for tag in tags.split(",")],
        disable=arguments.disable,
        params=dict(arguments.param),
        inputs=dict(text.partition("=")[::2] for text in arguments.input),
        values=dict(arguments.set),
        only_ops=arguments.only_ops and _listed_ops(arguments.only_ops),
        freeze=arguments.freeze,
        checkpoint=arguments.checkpoint,
        signature=arguments.signature,
        tags=None if tags is None else [tag for tag in tags.split(",") if tag],
        functions=functions.load(arguments.functions),
        dims=dict(arguments.dim),
        opset=arguments.opset,
    )


def warn_of_unknown_ops(choice: Choice, model: StoredModel) -> None:
    """A listed name may be a custom op, or a slip."""
    unknown = {name for name in choice.only_ops or () if not model.dialect.op(name)}
    if unknown:
        unknown -= {node.op for p in model.programs for graph in p.graphs for node in graph}
    for name in sorted(unknown):
        hint = did_you_mean(name, model.dialect.op_names(), 1)
        terminal.warn(f"--only-ops: unknown op `{name}`{hint}")


def rule_file(text: str) -> Path:
    if not os.path.exists(text) and any(text in library.shipped(name) for name in dialects.NAMES):
        raise ArgumentTypeError(f"there is no file `{text}`; for the pack, give `--pack {text}`")
    return Path(text)


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ArgumentTypeError(f"`{text}` is no count")
    return int(text)


def named_size(text: str) -> tuple[str, int]:
    name, size = assignment(text)
    return name, count(size)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise ArgumentTypeError(f"`{text}` is not UTF-8 text")
    return name, value


def _listed_ops(path: Path) -> frozenset[str]:
    """Names, with spaces, commas or line breaks between them, and `#` comments."""
    lines = (line.partition("#")[0] for line in Source.read(path).text.splitlines())
    return frozenset(name for line in lines for name in line.replace(",", " ").split())
