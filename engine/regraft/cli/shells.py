"""Completion scripts for shells, made from the commands' own argument parsers."""

from __future__ import annotations

import re
from argparse import SUPPRESS, Action
from collections.abc import Callable, Iterator
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from regraft import dialects
from regraft.cli.commands import COMMANDS
from regraft.cli.main import parser_of
from regraft.lang import library
from regraft.lang.forms import TAGS


class Argument(NamedTuple):
    flags: tuple[str, ...]  # none, if it goes by position
    help: str
    takes_value: bool
    words: tuple[str, ...]  # that the value may be
    may_be_file: bool


def _arguments(command: str) -> Iterator[Argument]:
    """The options; then, as one, all that goes by position."""
    actions = [action for action in parser_of(command)._actions if action.help != SUPPRESS]
    for action in (action for action in actions if action.option_strings):
        flags, words = tuple(action.option_strings), _words(command, action)
        yield Argument(flags, action.help or "", action.nargs != 0, words, _may_be_file(action))
    placed = [action for action in actions if not action.option_strings]
    words = tuple(dict.fromkeys(word for action in placed for word in _words(command, action)))
    yield Argument((), "", True, words, any(map(_may_be_file, placed)))


def _words(command: str, action: Action) -> tuple[str, ...]:
    if action.choices:
        return tuple(map(str, action.choices))
    if action.metavar == "TAG":
        return TAGS
    is_listed = command == "packs" and not action.option_strings
    if is_listed or "--pack" in action.option_strings or "PACK" in str(action.metavar):
        names = {name for dialect in dialects.NAMES for name in library.shipped(dialect)}
        # Another package's name goes into a script only if no shell could take it for more.
        return tuple(
            sorted(filter(re.compile(r"[\w.-]+").fullmatch, {*names, *library.installed()}))
        )
    return ()


def _may_be_file(action: Action) -> bool:
    is_rules = action.metavar in ("RULE", "NAME") and not action.option_strings
    return action.type is Path or "FILE" in str(action.metavar) or is_rules


def bash() -> str:
    def offer(argument: Argument) -> str:
        return f"words={quote(' '.join(argument.words))}{' files=1' * argument.may_be_file}"

    cases = []
    for command in COMMANDS:
        *options, placed = _arguments(command)
        for option in (option for option in options if option.takes_value):
            contexts = "|".join(f'"{command} {flag} "*' for flag in option.flags)
            cases.append(f"{contexts}) {offer(option)} ;;")
        flags = " ".join(flag for option in options for flag in option.flags)
        cases += [
            f'"{command} "*" -") words={quote(flags)} ;;',
            f'"{command} "*) {offer(placed)} ;;',
        ]
    joined = "\n        ".join(cases)
    return f"""\
_regraft() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD-1]}} words= files= found
    local command=${{COMP_WORDS[1]}}
    # Bash takes `--flag=value` for three words.
    [[ $flag == = ]] && flag=${{COMP_WORDS[COMP_CWORD-2]}}
    [[ $word == = ]] && word=
    ((COMP_CWORD == 1)) && command=
    case "$command $flag ${{word:0:1}}" in
        " "*) words={quote(" ".join([*COMMANDS, "--help", "--version"]))} ;;
        {joined}
    esac
    COMPREPLY=()
    [[ $files ]] && compopt -o filenames 2>/dev/null
    while IFS= read -r found; do COMPREPLY+=("$found"); done < <(
        compgen -W "$words" -- "$word"
        [[ $files ]] && compgen -f -- "$word"
    )
}}
complete -F _regraft regraft"""


def zsh() -> str:
    def offer(argument: Argument) -> str:
        words = f"({' '.join(argument.words)})" if argument.words else ""
        if words and argument.may_be_file:
            return f'_alternative "packs:pack:{words}" "files:file:_files"'
        return words or ("_files" if argument.may_be_file else " ")

    def specs(argument: Argument) -> list[str]:
        value = f":value:{offer(argument)}" if argument.takes_value else ""
        help = re.sub(r"([\[\]:\\])", r"\\\1", argument.help)
        spelt = (flag + "=" * (argument.takes_value and flag[1] == "-") for flag in argument.flags)
        return [f"*{flag}[{help}]{value}" for flag in spelt] or [f"*{value}"]

    cases = []
    for command in COMMANDS:
        lines = (quote(spec) for argument in _arguments(command) for spec in specs(argument))
        cases.append(" \\\n            ".join([f"{command}) _arguments", *lines]) + " ;;")
    joined = "\n        ".join(cases)
    commands = "\n        ".join(quote(f"{name}:{summary}") for name, summary in COMMANDS.items())
    return f"""\
#compdef regraft
_regraft() {{
    local -a commands=(
        {commands}
    )
    if ((CURRENT == 2)); then
        _describe command commands
        return
    fi
    shift words
    ((CURRENT--))
    case $words[1] in
        {joined}
    esac
}}
if [[ $funcstack[1] == _regraft ]]; then _regraft "$@"; else compdef _regraft regraft; fi"""


def fish() -> str:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    lines = [
        "function __regraft_runs",
        "    set -l words (commandline -opc)",
        '    test "$words[2]" = "$argv"',
        "end",
        "complete -c regraft -f",
        "complete -c regraft -n __regraft_runs -l help",
        "complete -c regraft -n __regraft_runs -l version",
    ]
    for command, summary in COMMANDS.items():
        lines.append(f"complete -c regraft -n __regraft_runs -a {command} -d {quoted(summary)}")
        for flags, help, takes_value, words, may_be_file in _arguments(command):
            parts = [f"complete -c regraft -n '__regraft_runs {command}'"]
            parts += [f"-l {flag[2:]}" if flag[1] == "-" else f"-s {flag[1:]}" for flag in flags]
            parts += ["-r"] * bool(flags and takes_value) + ["-F" if may_be_file else "-f"]
            parts += [f"-a {quoted(' '.join(words))}"] * bool(words)
            lines.append(" ".join(parts + [f"-d {quoted(help)}"] * bool(help)))
    return "\n".join(lines)


SCRIPTS: dict[str, Callable[[], str]] = {"bash": bash, "zsh": zsh, "fish": fish}
