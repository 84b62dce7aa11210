"""The `regraft` command. Exit 0 is success, 1 a finding, and 2 bad input or usage."""

from __future__ import annotations

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import NoReturn

from regraft import files
from regraft.cli import terminal
from regraft.cli.commands import COMMANDS
from regraft.errors import NoFixedPointError, OpsetError, RegraftError, did_you_mean
from regraft.version import VERSION


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RegraftError(f"{message}; see `{self.prog} --help`")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        arguments, extra = self.parse_known_intermixed_args(argv)
        if extra:
            message = f"unrecognized arguments: {' '.join(extra)}"
            flag = extra[0].partition("=")[0]
            if hint := did_you_mean(flag, self._option_string_actions, 1, 0.8):
                raise RegraftError(message + hint)
            self.error(message)
        return arguments


def parser_of(command: str) -> Parser:
    """No flag may be shortened, or a new one could break a script."""
    parser = Parser(f"regraft {command}", description=COMMANDS[command], allow_abbrev=False)
    module = import_module(f"regraft.cli.commands.{command}")
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def _top_parser() -> Parser:
    listed = "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        "regraft",
        usage="regraft COMMAND ...",
        description=f"Rewrite ONNX, TensorFlow and XLA graphs by rules.\n\ncommands:\n{listed}",
        epilog="to start: regraft optimize MODEL --pack inference -o OUT",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"regraft {VERSION}")
    return parser


def main(argv: Sequence[str]) -> int:
    try:
        if not argv or argv[0].startswith("-"):
            top = _top_parser()
            top.parse_args(argv)
            top.print_help(sys.stderr)
            return 2
        if argv[0] not in COMMANDS:
            hint = did_you_mean(argv[0], COMMANDS, 1) or "; see `regraft --help`"
            raise RegraftError(f"unknown command `{argv[0]}`{hint}")
        arguments = parser_of(argv[0]).parse(argv[1:])
        with files.guarding(), redirect_stdout(sys.stdout):  # The command may give stdout away.
            status: int = arguments.run(arguments)
    except RegraftError as error:
        terminal.report(error)
        return 1 if isinstance(error, NoFixedPointError | OpsetError) else 2
    except MemoryError:
        terminal.report(RegraftError("out of memory"))
        return 2
    except SystemExit as leaving:  # after --help or --version
        return int(leaving.code or 0)
    return status


def _on_stop(handler: Callable[[int, object], None]) -> None:
    """A signal that is being ignored, as under `nohup`, stays so."""
    for number in signal.Signals:
        is_stop = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if is_stop and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)


def _interrupt(number: int, frame: object) -> None:
    """Unwind, so that partial files are removed, and let no second signal cut that short."""
    _on_stop(lambda *_: None)
    raise KeyboardInterrupt


def run() -> NoReturn:
    """The entry point of the process."""
    # A graph is millions of objects that stay; looking for cycles among them is most of a run.
    gc.set_threshold(200_000, 30, 1000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads takes longer.
    terminal.prepare_streams()
    try:
        _on_stop(_interrupt)
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        status = 141  # as if by SIGPIPE
    except OSError as error:
        with suppress(OSError):  # It may be stderr that has failed.
            terminal.report(RegraftError(f"{error.filename or 'stdout'}: {error.strerror}"))
        status = 2
    os._exit(status)  # Taking a large graph apart, object by object, serves nothing.
