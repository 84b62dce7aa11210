"""Packs that an installed package offers through an entry point."""

import json
import subprocess
import sys

import pytest

import regraft
from regraft.cli.main import main
from regraft.lang import library


@pytest.fixture
def acme(tmp_path, monkeypatch):
    files = {
        "acme-1.0.dist-info/METADATA": "Name: acme\nVersion: 1.0\n",
        "acme-1.0.dist-info/entry_points.txt": (
            "[regraft.packs]\nphones = acme.packs\nfold = acme.packs\n"
            "lost = acme.packs\ngone = no_such_package\nodd = 1 2\n"
        ),
        "acme/__init__.py": "raise RuntimeError('loading a pack must run no code')",
        "acme/packs/phones.yaml": "description: For phones.\ninclude: [fold, ./ours.rules]",
        "acme/packs/ours.rules": "rule twice:\n    Neg(Neg(x)) -> x\n",
        "acme/packs/fold.rules": "rule impostor: Abs(x) -> x",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    library.installed.cache_clear()
    yield tmp_path / "acme" / "packs"
    library.installed.cache_clear()


def test_it_is_loaded_by_name_and_hides_no_shipped_pack(acme):
    assert regraft.load_rules("phones").names == [*regraft.load_rules("fold").names, "ours.twice"]
    assert "fold.impostor" not in regraft.load_rules("fold").names


def test_it_is_listed_checked_and_suggested(acme, capsys):
    assert main(["packs", "--json"]) == 0
    listed = [(pack["name"], pack["description"]) for pack in json.loads(capsys.readouterr().out)]
    assert ("phones", "For phones.") in listed
    assert ("fold", "") not in listed
    assert main(["check", "phones"]) == 0
    assert main(["check", "phone"]) == 2
    assert "did you mean `phones`?" in capsys.readouterr().err


def test_an_entry_point_without_a_file_says_so(acme, capsys):
    assert main(["check", "lost"]) == 2
    assert "`acme.packs` has no lost.yaml or lost.rules" in capsys.readouterr().err


def test_a_broken_one_does_not_stop_the_listing(acme, capsys):
    (acme / "ours.rules").write_text("Negg(x) -> x")
    assert main(["packs"]) == 0
    printed = capsys.readouterr()
    assert "default" in printed.out
    assert "regraft check phones" in printed.err


def test_a_shipped_pack_is_loaded_without_a_search_of_the_installed_packages():
    program = (
        "import regraft; from regraft.lang import library; regraft.load_rules('default');"
        "raise SystemExit(library.installed.cache_info().misses)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
