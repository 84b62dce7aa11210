"""A cache of what is slow to derive from regraft's own files.

Entries are JSON, so none can run code. A missing, damaged or unwritable one only costs time.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from regraft.errors import RegraftError
from regraft.files import whole_file
from regraft.version import VERSION


def cached(name: str, source: str, derive: Callable[[], Any]) -> Any:
    """What `derive` gives, as it comes back from JSON. It must depend on `source` alone."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # Named for its source, or two installs of one version would overwrite each other's entries.
    key = f"{len(source)}-{zlib.crc32(source.encode()):08x}"
    path = Path(home, "regraft", VERSION, f"{name}.{key}.json")
    with suppress(OSError, ValueError):
        seal, payload = path.read_bytes().split(b"\n", 1)
        if seal == _seal(payload):
            return json.loads(payload)
    payload = json.dumps(derive(), separators=(",", ":")).encode()
    with suppress(OSError, RegraftError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as stream:
            stream.write(_seal(payload) + b"\n" + payload)
    return json.loads(payload)


def _seal(payload: bytes) -> bytes:
    return b"%08x" % zlib.crc32(payload)
