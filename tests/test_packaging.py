"""The tests run on a checkout, so would not notice a folder that a wheel leaves out."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {"engine/regraft": "regraft", "rules": "regraft.packs", "grammar": "regraft.grammar"}


def test_every_folder_is_listed_as_a_package():
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for folder, package in FOLDERS.items()
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    }
    listed = re.search(r"(?ms)^packages = \[(.*?)\]", (ROOT / "pyproject.toml").read_text("utf-8"))
    assert set(re.findall(r'"(.+)"', listed[1])) == found
