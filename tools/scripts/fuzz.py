"""Runs libFuzzer on each reader and on the C API, from seeds of our own. A finding is left under build/fuzz."""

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
PROGRAMS = Path("build/sanitize/bin").resolve()
KINDS = ("json", "gkf", "mindir", "npy", "npz", "gkops", "api")


def write_seeds() -> None:
    for kind in KINDS:
        (FOLDER / kind / "corpus").mkdir(parents=True, exist_ok=True)
    for file in (*Path("examples").iterdir(), *Path("tests/formats/samples").iterdir()):
        kind = file.suffix[1:].replace("txtpb", "gkf")
        if kind in KINDS:
            shutil.copy(file, FOLDER / kind / "corpus")
    for name, array in {"plain": np.ones(3, "<f4"), "turned": np.ones((2, 3), ">c8").T}.items():
        np.save(FOLDER / "npy/corpus" / name, array)
    for save in (np.savez, np.savez_compressed):
        save(FOLDER / "npz/corpus" / save.__name__, x=np.ones(3, "<f4"), y=np.ones((2, 3), ">f4"))
    random = np.random.default_rng(0)
    for number in range(200):
        (FOLDER / f"api/corpus/{number}").write_bytes(random.bytes(100))
    image = ms.Tensor(shape=[None, 1, 4, 4], dtype=ms.float32)
    ms.export(ResidualBlock(1, 1), image, file_name=str(FOLDER / "mindir/corpus/block"), file_format="MINDIR")


def passes(kind: str, seconds: int) -> bool:
    program = PROGRAMS / ("fuzz_api" if kind == "api" else "fuzz_readers")
    command = [str(program), "corpus", f"-max_total_time={seconds}", "-timeout=60"]
    settings = {"GKFUSE_FUZZ": f"input.{kind}", "GKFUSE_CACHE_DIR": str(FOLDER / "cache")}
    with (FOLDER / kind / "log").open("w") as log:
        done = subprocess.run(command, cwd=FOLDER / kind, env={**os.environ, **settings}, stdout=log, stderr=log)
    print(f"{kind}: {f'see {log.name}' if done.returncode else 'no finding'}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    arguments = parser.parse_args()
    write_seeds()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(lambda kind: passes(kind, arguments.seconds), arguments.only))) else 1


if __name__ == "__main__":
    sys.exit(main())
