"""`regraft completion`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from regraft.cli.shells import SCRIPTS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=SCRIPTS, metavar="SHELL", help=", ".join(SCRIPTS))
    parser.epilog = 'To try it in bash or zsh: eval "$(regraft completion SHELL)"'


def run(arguments: Namespace) -> int:
    print(SCRIPTS[arguments.shell]())
    return 0
