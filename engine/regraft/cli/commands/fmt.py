"""`regraft fmt`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from os.path import realpath
from pathlib import Path

from regraft.authoring.formatter import formatted
from regraft.authoring.targets import is_yaml, targets
from regraft.cli import flags, functions, terminal
from regraft.errors import RegraftError, printable
from regraft.files import guarding, whole_file
from regraft.lang import library
from regraft.lang.diagnostics import Source
from regraft.pipeline.loader import Loader


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("targets", nargs="+", metavar="FILE|PACK", help="or a folder of files")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if it would")
    flags.add_dialect(parser)
    functions.add_flag(parser)
    parser.epilog = "YAML is never rewritten: a pack stands for the rule files that it loads."


def run(arguments: Namespace) -> int:
    status, seen, own = 0, set(), functions.load(arguments.functions)
    for target in targets(arguments.targets, arguments.dialect):
        try:
            for path in _rule_files(target, arguments.dialect, Loader(functions=own)):
                if realpath(path) not in seen:
                    seen.add(realpath(path))
                    status = max(status, _format(path, target, arguments.check))
        except RegraftError as error:
            terminal.report(error)
            status = 2
    return status


def _format(path: Path, target: Path | str, only_check: bool) -> int:
    source = Source.read(path)
    text = formatted(source)
    if text == source.text:
        return 0
    if only_check:
        print(printable(f"would format {path}"))
        return 1
    if isinstance(target, str):
        raise RegraftError(f"`{target}` is an installed pack; to rewrite {path}, give its path")
    with guarding(), whole_file(path) as stream:  # Its job is to replace what it read.
        stream.write(text.encode())
    print(printable(f"formatted {path}"))
    return 0


def _rule_files(target: Path | str, dialect: str, loader: Loader) -> list[Path]:
    """Of a YAML file, those that it loads and that are not some installed pack's."""
    if isinstance(target, Path) and not is_yaml(target):
        return [target]
    if isinstance(target, str):
        loader.named(target, dialect)
    else:
        loader.file(target)
    loader.raise_problems()
    paths = [file.scope.source.path for file in loader.files.values()]
    return [p for p in paths if not is_yaml(p) and (isinstance(target, str) or _owns(target, p))]


def _owns(pack: Path, path: Path) -> bool:
    folders = [library.SHIPPED, *(file.resolve().parent for file in library.installed().values())]
    holding = [folder for folder in folders if folder in path.resolve().parents]
    return all(folder in pack.resolve().parents for folder in holding)
