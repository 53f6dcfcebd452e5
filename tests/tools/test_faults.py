"""Limits, failing disks, crowds and wrong results."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, X, doubling, gkfuse, run

from kernel_json import KernelWriter

RUN = [PROGRAM, "run", "g.json", "--inputs", "in", "--outputs"]
limits_memory = pytest.mark.skipif("LSAN_OPTIONS" in os.environ, reason="the sanitizers reserve terabytes of addresses")


def sparse_file():
    with Path("g.json").open("wb") as file:
        file.truncate(2**31)


def many_parts():
    g = KernelWriter("g")
    g.write(Path("g.json"), [g.op("Split", [g.input("x", [2**30])], shape=[1], output_num=2**30)])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (sparse_file, "bytes in a graph file"),
        (lambda: doubling(shape=[1] * 33), "32 axes in a tensor"),
        (lambda: doubling(shape=[2**20, 2**19]), "bytes in a tensor"),
        (
            lambda: Path("g.json").write_text(json.dumps({"op_desc": [{"output_desc": []}] * 1_000_001})),
            "operators in a graph",
        ),
        (many_parts, "operators in a graph"),
    ],
)
def test_what_is_past_a_limit_is_refused(write, message):
    write()
    assert message in gkfuse("replay", "g.json", status=3).stderr


def test_too_many_operators_are_refused_before_any_is_read():
    def field(tag, content):
        size = len(content)
        return bytes([tag, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content

    count = 1_000_001
    files = {
        "g.txtpb": b"version: 1\ngraph {" + b"\n  nodes {}" * count,
        "g.gkf": b"\x08\x01" + field(0x12, b"\x1a\x00" * count),
        "g.mindir": field(0x3A, b"\x0a\x00" * count + b"\x32\x00"),
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
        assert "operators in a graph" in gkfuse("opt", name, status=3).stderr


def test_deep_nesting_is_bad_input():
    Path("g.json").write_text('{"op_desc": ' + "[" * 500_000 + "]" * 500_000 + ', "output_desc": []}')
    Path("g.txtpb").write_text("version: 1 graph {" + "nodes { kernel { body {" * 10_000)
    for graph in ("g.json", "g.txtpb"):
        gkfuse("opt", graph, status=2)


@pytest.mark.parametrize(("handler", "status"), [(signal.SIG_IGN, 2), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_full_disk_or_a_kill_during_a_write_leaves_the_earlier_results(handler, status):
    ones = np.ones(100_000, np.float32)
    np.save("in/x.npy", ones)
    run(doubling(shape=ones.shape))
    np.save("in/x.npy", 5 * ones)

    def limit_files():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    assert subprocess.run([*RUN, "out"], preexec_fn=limit_files, restore_signals=False).returncode == status
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * ones)


def test_eight_processes_share_one_cache(monkeypatch):
    monkeypatch.setenv("GKFUSE_CACHE_DIR", "cache")
    monkeypatch.setenv("GKFUSE_CACHE_MB", "1")
    np.save("in/x.npy", X)
    doubling()
    for i, process in enumerate([subprocess.Popen([*RUN, f"out{i}"]) for i in range(8)]):
        assert process.wait() == 0
        np.testing.assert_array_equal(np.load(f"out{i}/y.npy"), 2 * X)
    assert sum(path.is_file() for path in Path("cache").rglob("*")) == 1


def spoil_the_interpreters_sine(monkeypatch):
    """Kernels have a sine of their own, so they then differ from it on large arguments."""
    Path("sine.c").write_text("#include <math.h>\ndouble sin(double x) { return x > 1e6 ? -1e4 : sinl(x); }")
    subprocess.run(["cc", "-shared", "-fPIC", "sine.c", "-o", "sine.so", "-lm"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(Path("sine.so").resolve()))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")


def test_shrink_finds_the_operator_and_the_element_that_differ(monkeypatch):
    g = KernelWriter("g")
    x = g.input("x", [9, 50])
    sines = g.op("Sin", [g.op("Mul", [x, g.op("Abs", [x])])])
    g.write(Path("g.json"), [g.op("Softmax", [g.op("Add", [sines, x])]), g.op("Neg", [x])])
    data = np.ones((9, 50), np.float32)
    data[5, 33] = 2000
    np.save("in/x.npy", data)
    arguments = ("shrink", "g.json", "--inputs", "in", "-o", "small.txtpb")
    assert "agrees with the interpreter" in gkfuse(*arguments, status=2).stderr
    spoil_the_interpreters_sine(monkeypatch)
    assert gkfuse(*arguments).stdout.endswith("became 1 operator on 1 element\n")
    assert "1 of 1 elements differ" in gkfuse("replay", "small.txtpb", status=1).stdout


def write_deep_graph():
    g = KernelWriter("g")
    x = g.input("x", [64, 64])
    y = x
    for _ in range(12):
        y = g.op("Sin", [g.op("MatMul", [y, x])])
    g.write(Path("g.json"), [g.op("RealDiv", [x, y])])


@pytest.mark.parametrize("target", ["cpu", "ascend"])
def test_replay_goes_kernel_by_kernel_where_the_bounds_grow_too_wide(target):
    write_deep_graph()
    report = gkfuse("replay", "g.json", "--target", target).stdout
    assert "passed: 100% of the elements could not be checked from end to end, and 0% kernel" in report


def test_replay_does_not_pass_what_it_could_not_check():
    write_deep_graph()
    report = gkfuse("replay", "g.json", "--target", "reference", "--junit", "report.xml", status=3).stdout
    assert "0 passed, 0 failed, 0 unreadable, 0 unsupported, 1 undecided" in report
    assert "<skipped" in Path("report.xml").read_text()
    gkfuse("replay", "g.json", "--record", "cases")  # The interpreter's results, which are not the kernels'.
    assert "the results are not the recorded ones" in gkfuse("replay", "cases", status=3).stdout


@pytest.mark.parametrize("arguments", [("opt", "g.json", "--json"), ("replay", "g.json"), ("ops", "--markdown")])
def test_lost_standard_output_is_an_error(arguments):
    doubling()
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([PROGRAM, *arguments], stdout=full).returncode == 2


def test_a_file_that_is_written_again_keeps_its_permissions():
    Path("g.dot").touch(0o600)
    gkfuse("opt", doubling(), "--dot", "g.dot")
    assert Path("g.dot").stat().st_mode & 0o777 == 0o600


def replay_within(megabytes, *options):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    return subprocess.run(
        [PROGRAM, "replay", "g.json", "--no-cache", *options],
        preexec_fn=limit_memory,
        capture_output=True,
        text=True,
        timeout=60,
    )


@limits_memory
def test_a_run_goes_on_with_the_threads_that_can_start():
    doubling(shape=[2000, 1000])
    done = replay_within(1500, "--threads", "256")
    assert done.returncode == 0, done.stderr
    assert "cannot spare 256 threads" in done.stderr


@limits_memory
def test_lack_of_memory_is_reported_as_that():
    doubling()
    runs = (replay_within(megabytes, "--threads", "1") for megabytes in range(200, 400, 10))
    started = [done for done in runs if done.stdout]
    assert {done.returncode for done in started} == {0, 3}
    assert all("memory" in done.stderr for done in started if done.returncode == 3)


def test_a_case_remembers_fast_math():
    g = KernelWriter("g")
    x, y = (g.input(name, [64], "float16") for name in "xy")
    g.write(Path("g.json"), [g.op("Sub", [g.op("Add", [x, y]), y], "z")])
    np.save("in/x.npy", np.ones(64, np.float16))
    np.save("in/y.npy", np.full(64, 4096, np.float16))  # Their sum rounds to y, unless it stays in float32.
    run("g.json", "--record", "exact.gkf")
    run("g.json", "--record", "fast.gkf", "--fast-math")
    assert "2 passed" in gkfuse("replay", "fast.gkf", "exact.gkf").stdout
    for case, expected in (("fast.gkf", 1), ("exact.gkf", 0)):
        gkfuse("run", case, "--outputs", "out")
        np.testing.assert_array_equal(np.load("out/z.npy"), expected)
