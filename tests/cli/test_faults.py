"""What goes wrong around a run. The old files stay whole, and no partial one is left."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from support import listings

from regraft.cache import cached

LISTING = "x = Placeholder [2]\n" + "".join(f"y{at} = Exp x\n" for at in range(200))
OPTIMIZE = ["optimize", "in.pbtxt", "-o", "out.pb", "--journal", "run.jsonl"]

# Sends a signal just as the first finished file is about to take its place.
INTERRUPTED = """
import os, pathlib
from regraft.cli.main import run
replace = pathlib.Path.replace
def interrupted(self, target):
    if target.name in ("out.pb", "run.jsonl"):
        os.kill(os.getpid(), {})
    replace(self, target)
pathlib.Path.replace = interrupted
run()
"""


@pytest.fixture
def folder(tmp_path):
    listings.write(tmp_path / "in.pbtxt", LISTING)
    for name in ("out.pb", "run.jsonl"):
        (tmp_path / name).write_text("old")
    return tmp_path


def run(folder, start=("-m", "regraft"), stdout=subprocess.PIPE, **options):
    # Short of room, Python would leave its own bytecode cut off.
    command = [sys.executable, "-B", *start, *OPTIMIZE]
    return subprocess.run(
        command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True, **options
    )


def assert_untouched(folder):
    assert sorted(os.listdir(folder)) == ["in.pbtxt", "out.pb", "run.jsonl"]
    assert (folder / "out.pb").read_text() == (folder / "run.jsonl").read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt(folder, number):
    # A shell's background job inherits SIGINT as ignored, and regraft would leave it so.
    start = ("-c", INTERRUPTED.format(int(number)))
    done = run(folder, start, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert (done.returncode, done.stderr) == (130, "")
    assert_untouched(folder)


@pytest.mark.parametrize("room", [100, 10_000], ids=["for neither file", "for the model alone"])
def test_a_full_disk(folder, room):
    done = run(folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert done.returncode == 2
    assert "cannot write: File too large" in done.stderr
    assert_untouched(folder)


def test_a_closed_pipe(folder):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(folder, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")
    assert len(listings.lines(folder / "out.pb")) == 201


def test_a_cache_that_is_damaged_or_cannot_be_written(folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("cache")

    def result(cache):
        assert run(folder, env={**os.environ, "XDG_CACHE_HOME": str(cache)}).returncode == 0
        return (folder / "out.pb").read_bytes()

    first = result(home)
    entries = [path for path in home.rglob("*") if path.is_file()]
    assert entries
    for path in entries:
        path.write_bytes(path.read_bytes().replace(b"dedup", b"twins")[:-1])
    assert result(home) == first
    assert result(entries[0] / "not a folder") == first


def test_two_installs_share_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [cached("pack", source, source.upper) for source in "ab"] == ["A", "B"]
    assert [cached("pack", source, pytest.fail) for source in "ab"] == ["A", "B"]


def test_the_output_does_not_depend_on_hashing(folder):
    results = set()
    for seed in "123":
        run(folder, env={**os.environ, "PYTHONHASHSEED": seed}, check=True)
        results.add(((folder / "out.pb").read_bytes(), (folder / "run.jsonl").read_bytes()))
    assert len(results) == 1
