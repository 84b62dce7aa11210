import shlex
import shutil
import subprocess

import pytest

from regraft.cli.commands import COMMANDS
from regraft.cli.main import main, parser_of

CASES = [
    ("opt", ["optimize"]),
    ("optimize m.pb --fet", ["--fetch"]),
    ("optimize m.pb --allow fin", ["finite"]),
    ("optimize --pack neu", ["neutral"]),
    ("optimize --rules my", ["my rules.rules"]),
    ("optimize --fetch my", []),
    ("check neu", ["neutral", "neurons.rules"]),
    ("completion z", ["zsh"]),
]


def script(shell, capsys):
    assert main(["completion", shell]) == 0
    return capsys.readouterr().out


def offered(shell, program, folder):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    for name in ("my rules.rules", "neurons.rules"):
        (folder / name).touch()
    done = subprocess.run([shell, "-c", program], cwd=folder, capture_output=True, text=True)
    assert not done.stderr
    return sorted(line.partition("\t")[0] for line in done.stdout.splitlines() if line)


@pytest.mark.parametrize(("line", "expected"), [*CASES, ("optimize --pack = neu", ["neutral"])])
def test_bash(line, expected, capsys, tmp_path):
    typed = f"COMP_WORDS=(regraft {line}); COMP_CWORD={len(line.split())}"
    program = f'{script("bash", capsys)}{typed}; _regraft; printf "%s\\n" "${{COMPREPLY[@]}}"'
    assert offered("bash", program, tmp_path) == sorted(expected)


@pytest.mark.parametrize(("line", "expected"), CASES)
def test_fish(line, expected, capsys, tmp_path):
    program = f"{script('fish', capsys)}complete -C {shlex.quote('regraft ' + line)}"
    assert offered("fish", program, tmp_path) == sorted(expected)


def test_zsh_registers_its_function(capsys, tmp_path):
    program = f"autoload compinit; compinit -u -D\n{script('zsh', capsys)}echo $_comps[regraft]"
    assert offered("zsh", program, tmp_path) == ["_regraft"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_command_and_flag_is_there(shell, capsys):
    text = script(shell, capsys).replace(" -l ", " --").replace(" -s ", " -")
    for command in COMMANDS:
        assert command in text
        assert all(flag in text for flag in parser_of(command)._option_string_actions)
