"""Runs libFuzzer on each reader, from seeds of our own. A finding is left in the reader's folder under build/fuzz."""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mindspore as ms
import numpy as np

from networks import ResidualBlock

FOLDER = Path("build/fuzz").resolve()
KINDS = ("json", "gkf", "mindir", "npy", "gkops")


def write_seeds() -> None:
    for kind in KINDS:
        (FOLDER / kind / "corpus").mkdir(parents=True, exist_ok=True)
    for file in (*Path("examples").iterdir(), *Path("tests/formats/samples").iterdir()):
        kind = file.suffix[1:].replace("txtpb", "gkf")
        if kind in KINDS:
            shutil.copy(file, FOLDER / kind / "corpus")
    for name, array in {"plain": np.ones(3, "<f4"), "turned": np.ones((2, 3), ">c8").T}.items():
        np.save(FOLDER / "npy/corpus" / name, array)
    image = ms.Tensor(shape=[None, 1, 4, 4], dtype=ms.float32)
    ms.export(ResidualBlock(1, 1), image, file_name=str(FOLDER / "mindir/corpus/block"), file_format="MINDIR")


def passes(kind: str, seconds: int) -> bool:
    command = [str(FOLDER / "bin/fuzz_readers"), "corpus", f"-max_total_time={seconds}", "-timeout=60"]
    with (FOLDER / kind / "log").open("w") as log:
        done = subprocess.run(
            command, cwd=FOLDER / kind, env={**os.environ, "GKFUSE_FUZZ": f"input.{kind}"}, stderr=log
        )
    print(f"{kind}: {f'see {log.name}' if done.returncode else 'no finding'}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    seconds = parser.parse_args().seconds
    write_seeds()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(lambda kind: passes(kind, seconds), KINDS))) else 1


if __name__ == "__main__":
    sys.exit(main())
