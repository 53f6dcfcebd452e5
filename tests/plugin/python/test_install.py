import shutil
import subprocess
import sys
from pathlib import Path

from program import PROGRAM, ROOT

CONSUMER = """\
cmake_minimum_required(VERSION 3.28)
project(consumer C)
find_package(gkfuse 0.1 REQUIRED)
add_executable(softmax softmax.c)
target_link_libraries(softmax gkfuse::gkfuse)
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_package_has_the_command():
    assert "1 passed" in output_of(sys.executable, "-m", "gkfuse", "replay", ROOT / "examples/residual_block.json")


def test_cmake_installs_a_library_that_a_project_finds_wherever_it_is_moved():
    cmake = Path(sys.executable).with_name("cmake")
    output_of(cmake, "--install", Path(PROGRAM).parents[1], "--prefix", Path("first").resolve())
    prefix = Path("first").rename("moved").resolve()
    Path("CMakeLists.txt").write_text(CONSUMER)
    shutil.copy(ROOT / "examples/softmax.c", ".")
    output_of(cmake, "-B", "consumer", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of(cmake, "--build", "consumer")
    assert "is 1 kernel" in output_of("consumer/softmax")
    for program in ("consumer/softmax", prefix / "bin/gkfuse"):
        assert str(ROOT) not in output_of("ldd", program)
    assert output_of(prefix / "bin/gkfuse", "--version").startswith("gkfuse ")
    shutil.rmtree(prefix)
