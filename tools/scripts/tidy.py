"""Runs clang-tidy on each source file, unless it has passed with the same text, headers, flags and checks."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
# Outside the checkout, so that a new clone profits from it as it does from ccache.
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "gkfuse-tidy")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, capture_output=True, text=True).stdout


def fingerprint(entry: dict[str, str], version: str) -> str:
    digest = hashlib.sha256((version + entry["command"].replace(str(ROOT), "")).encode())
    listing = output_of("ninja", "-t", "deps", os.path.relpath(BUILD / entry["output"], BUILD))
    included = {(BUILD / line.strip()).resolve() for line in listing.splitlines()[1:] if line}
    for path in sorted({ROOT / ".clang-tidy", Path(entry["file"]), *included}):
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def check(entry: dict[str, str], version: str) -> bool:
    stamp = PASSED / fingerprint(entry, version)
    if stamp.exists():
        return True
    done = subprocess.run(["clang-tidy", "--quiet", "-p", BUILD, entry["file"]], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = output_of("clang-tidy", "--version")
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    ours = [entry for entry in entries if not Path(entry["file"]).is_relative_to(BUILD)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(lambda entry: check(entry, version), ours))
    print(f"clang-tidy accepts {passed} of {len(ours)} files")
    return 0 if passed == len(ours) else 1


if __name__ == "__main__":
    sys.exit(main())
