"""Fails on an include that goes against the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LEVELS = {
    "ir": 0,
    "expanders": 1,
    "dialects": 2,
    "formats": 3,
    "fusion": 1,
    "schedule": 4,
    "runtime": 4,
    "backends": 5,
    "plugin": 6,
    "tools": 7,
}
# Where each library's headers may appear.
LIBRARIES = {"Halide.h": {"schedule", "backends"}, "google": {"formats"}, "graphviz": {"tools"}, "gvc.h": {"tools"}}
# It has only the C API on its path, and MindSpore has an ir/ of its own.
ADAPTER = Path("plugin/mindspore")


def violations() -> Iterator[str]:
    for layer, level in LEVELS.items():
        for file in sorted(Path(layer).rglob("*")):
            if file.suffix not in (".h", ".cc") or file.is_relative_to(ADAPTER):
                continue
            for header in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.MULTILINE):
                top = header.split("/")[0]
                if (top != layer and LEVELS.get(top, -1) >= level) or layer not in LIBRARIES.get(top, {layer}):
                    yield f"{file} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
