"""Running the auditing commands as a script would."""

import json

import pytest
from support import listings

from regraft.cli.main import main

# It has a rewrite by a pattern, a fold, a merge, and a skip for want of a tag.
MODEL = """
    x = Placeholder [2]
    half = Const 0.5
    other_half = Const 0.5
    one = AddV2 half other_half
    zero = Const 0
    scaled = Mul x one
    shifted = AddV2 scaled zero
    left = Tanh shifted
    right = Tanh shifted
    y = Atan2 left right
"""

CALLS = """HloModule calls
double { a = f32[2] parameter(0)
  ROOT sum = f32[2] add(a, a) }
twice { b = f32[2] parameter(0)
  ROOT total = f32[2] add(b, b) }
ENTRY main { pair = (f32[2], s32[]) parameter(0)
  x = f32[2] get-tuple-element(pair), index=0
  n = s32[] get-tuple-element(pair), index=1
  one = f32[2] constant({1, 1})
  scaled = f32[2] multiply(x, one)
  first = f32[2] call(scaled), to_apply=double
  bent = f32[2] tanh(first)
  second = f32[2] call(bent), to_apply=twice
  flipped = s32[] negate(n)
  ROOT out = (f32[2], s32[]) tuple(second, flipped) }
"""


class Command:
    """Called with a command line, and any words with spaces: gives status, stdout and stderr."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, line, *words):
        return (main([*line.split(), *words]), *self._capture.readouterr())

    def json(self, line, *words, status=0):
        got, out, err = self(f"{line} --json", *words)
        assert got == status, out + err
        return json.loads(out)

    def refuses(self, line, message, *words):
        status, out, err = self(line, *words)
        assert (status, out) == (2, "")
        assert message in err


@pytest.fixture
def regraft(tmp_path, monkeypatch, capfd):
    """In a folder that holds `in.pbtxt` and `in.hlo`."""
    monkeypatch.chdir(tmp_path)
    listings.write(tmp_path / "in.pbtxt", MODEL)
    (tmp_path / "in.hlo").write_text(CALLS)
    return Command(capfd)


@pytest.fixture
def without_runtimes(monkeypatch):
    monkeypatch.setattr("regraft.audit.runners.find_spec", lambda name: None)
