import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from program import ROOT

# What every Linux with a Python has.
SYSTEM = {
    "ld-linux-x86-64",
    "libc",
    "libdl",
    "libgcc_s",
    "libm",
    "libpthread",
    "librt",
    "libstdc++",
    "libz",
    "libexpat",
}
SCRIPT = """
import numpy as np, gkfuse
assert gkfuse.__file__.startswith(sys.argv[1])
assert gkfuse.jit(lambda x: x.sum(0))(np.ones((3, 2))).tolist() == [3, 3]
assert "axis" in str(inspect.signature(gkfuse.ops.Softmax))
assert "<svg" in gkfuse.load(sys.argv[2]).to_svg()
"""


def test_the_wheel_needs_no_library_of_the_system_and_runs():
    subprocess.run([ROOT / "tools/wheel.sh", "dist"], check=True)
    (wheel,) = Path("dist").glob("gkfuse-*-py3-none-manylinux*.whl")
    packages = Path("packages").resolve()
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", packages, wheel], check=True
    )
    (packages / "halide").symlink_to(Path(find_spec("halide").origin).parent)

    for binary in ("bin/gkfuse", "lib/libgkfuse.so.1", "lib/libgkfuse_torch.so"):
        listing = subprocess.check_output(["ldd", packages / "gkfuse" / binary], text=True)
        outside = [path for path in re.findall(r"=> (\S+)", listing) if not path.startswith(str(packages))]
        assert {Path(path).name.split(".so")[0] for path in outside} <= SYSTEM
    assert {"graphviz", "libltdl7", "libssl3", "zip", "protobuf"} <= {
        path.name for path in (packages / "gkfuse/licenses").iterdir()
    }
    command = [sys.executable, "-c", f"import inspect, sys{SCRIPT}", packages, ROOT / "examples/residual_block.json"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(packages)})
