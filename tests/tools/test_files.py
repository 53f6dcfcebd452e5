"""What a command may replace, and what it leaves behind."""

import contextlib
import os
import resource
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, X, doubling, gkfuse, run

from kernel_json import KernelWriter, literal

ASCEND = ("--target", "ascend")
TARGETS = pytest.mark.parametrize("target", ["cpu", "ascend"])


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*arguments):
    """The message of a command that must change no file."""
    before = snapshot()
    message = gkfuse(*arguments, status=2).stderr
    assert snapshot() == before
    return message


@pytest.mark.parametrize(
    "command",
    [
        "opt g.gkf --svg g.gkf",
        "opt g.gkf -o new/../g.gkf",
        "opt g.gkf --dot soft",
        "opt g.gkf --dot new/../soft",
        "opt soft --dot g.gkf",
        "opt g.gkf --dot hard",
        "opt g.gkf --dot g.gkf.data",
        "opt g.gkf --ops my.gkops -o my.gkops",
        "opt dump/0-import.gkf --dump-passes dump",
        "run g.gkf --inputs in --outputs out --record g.gkf",
        "run g.gkf --inputs in --outputs out --record in/x.npy",
        "replay g.gkf --junit g.gkf",
        "replay g.gkf --record .",
        "bench g.gkf --target ascend --trace g.gkf",
    ],
)
def test_an_input_is_not_replaced(command):
    np.save("in/x.npy", X)
    gkfuse("opt", doubling(), "-o", "g.gkf", "--dump-passes", "dump")
    Path("g.gkf.data").write_text("tensors")
    Path("my.gkops").write_text("\n")
    Path("soft").symlink_to("g.gkf")
    Path("hard").hardlink_to("g.gkf")
    assert "would replace the input" in refusal(*command.split())


def test_an_update_in_place_does_not_reach_the_input_file():
    g = KernelWriter("step")
    x = g.input("x", X.shape)
    g.op("AssignAdd", [x, literal(1)])
    g.write(Path("g.json"), [g.op("Neg", [x], "y")])
    np.save("in/x.npy", X)
    assert "the input in/x.npy" in refusal("run", "g.json", "--inputs", "in", "--outputs", "in")


def test_results_may_lie_beside_the_inputs_and_be_written_again():
    doubling()
    for factor in (1, 3):
        np.save("in/x.npy", factor * X)
        gkfuse("run", "g.json", "--inputs", "in", "--outputs", "in", "--record", "case.gkf", "--dump-passes", "dump")
        np.testing.assert_array_equal(np.load("in/y.npy"), 2 * factor * X)


@pytest.mark.parametrize(
    "command",
    [
        "opt g.json --dot a --svg ./a",
        "opt g.json -o a --dot dangling",
        "run g.json --inputs in --outputs . --record y.npy",
    ],
)
def test_two_outputs_do_not_share_a_path(command):
    doubling()
    np.save("in/x.npy", X)
    Path("dangling").symlink_to("a")
    assert "two outputs" in refusal(*command.split())


def test_a_read_only_file_is_not_replaced():
    doubling()
    Path("g.dot").touch(0o444)
    assert "read-only" in refusal("opt", "g.json", "-o", "g.gkf", "--dot", "g.dot")


def test_standard_output_is_appended_to_when_it_is_a_file():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([PROGRAM, "opt", doubling(), "--dot", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\ndigraph")
    assert "less memory traffic" in Path("log").read_text()


@TARGETS
def test_compile_replaces_its_own_files_and_no_others(target):
    arguments = ("compile", doubling(), "-o", "out", "--target", target)
    written = [Path(line) for line in gkfuse(*arguments).stdout.splitlines()]
    earlier = snapshot()
    doubling(shape=[50])
    gkfuse(*arguments)
    assert "[50]" in Path("out/g.h").read_text()
    for file in written:
        for other in written:
            other.unlink(missing_ok=True)
        file.write_text("/* Written by hand. */")
        assert f"{file}: gkfuse did not make" in refusal(*arguments)
    for file in written:  # As a host's dump and earlier versions write them, without the graph's name.
        file.write_bytes(earlier[file].partition(b" gkfuse compiled this")[0])
    gkfuse(*arguments)


def test_compile_keeps_an_object_that_only_calls_its_kernels():
    gkfuse("compile", doubling(), "-o", ".")
    Path("g.c").write_text('#include "g.h"\nint twice(float* x, float* y) { return g_run(x, y, x, 1); }')
    subprocess.run(["gcc", "-c", "g.c"], check=True)
    assert "g.o: gkfuse did not make" in refusal("compile", "g.json", "-o", ".")


@TARGETS
@pytest.mark.parametrize(("first", "second"), [("a-b", "a_b"), ("a_b", "a b"), ("graph_time", "time")])
def test_graphs_with_one_identifier_do_not_replace_each_other(first, second, target):
    doubling(f"{second}.json", shape=[9])
    gkfuse("compile", doubling(f"{first}.json"), "-o", "out", "--target", target)
    assert f"the graph '{first}'" in refusal("compile", f"{second}.json", "-o", "out", "--target", target)


def test_two_graphs_do_not_share_a_makefile():
    gkfuse("compile", doubling(), "-o", "out", *ASCEND)
    assert "Makefile: it belongs" in refusal("compile", "g.json", "--name", "h", "-o", "out", *ASCEND)


def test_names_outside_ascii_get_files_of_their_own():
    names = ["模型1", "网络1", "net模型", "net网络", "modèle", "modéle"]
    for name in names:
        gkfuse("compile", doubling(), "--name", name, "-o", "out")
    assert len(list(Path("out").glob("*.h"))) == len(names)


def test_no_header_hides_one_of_the_system():
    for name in ("features", "stdint", "stddef", "fenv", "math", "omp"):
        gkfuse("compile", doubling(f"{name}.json"), "-o", "out")
    headers = [f"<{name}.h>" for name in ("stdio", "math", "omp")] + [f'"{h.name}"' for h in Path("out").glob("*.h")]
    Path("main.c").write_text("".join(f"#include {header}\n" for header in headers) + "FILE* f; double_t d;")
    subprocess.run(["gcc", "-Iout", "-Werror", "-c", "main.c"], check=True)
    assert Path("out/graph_features.h").exists()


def graph_with_outputs(count, size):
    g = KernelWriter("g")
    x = g.input("x", [size])
    np.save("in/x.npy", np.ones(size, np.float32))
    return g.write(Path("g.json"), [g.op("Neg", [x], f"y{i}") for i in range(count)])


def is_writing(process):
    with contextlib.suppress(FileNotFoundError):
        return any(file.readlink().parent == Path.cwd() / "out" for file in Path(f"/proc/{process.pid}/fd").iterdir())
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("count", "size"), [(1, 20_000_000), (200, 100_000)])
def test_an_interrupt_leaves_all_the_outputs_or_nothing(count, size, number):
    arguments = [PROGRAM, "run", graph_with_outputs(count, size), "--inputs", "in", "--outputs", "out"]
    process = subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    # Only the later files of a large batch have names while they are written.
    while process.poll() is None and not (is_writing(process) if count == 1 else any(Path("out").glob(".*"))):
        pass
    process.send_signal(number)
    assert process.wait() in (0, -number)
    assert {file.name for file in Path("out").iterdir()} in (set(), {f"y{i}.npy" for i in range(count)})


def test_a_batch_may_have_more_files_than_a_process_can_open():
    arguments = [PROGRAM, "run", graph_with_outputs(300, 2), "--inputs", "in", "--outputs", "out"]
    subprocess.run(arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)), check=True)
    assert len(list(Path("out").iterdir())) == 300


def test_a_relative_cache_home_is_ignored(monkeypatch):
    monkeypatch.delenv("GKFUSE_CACHE_DIR", raising=False)
    monkeypatch.setenv("GKFUSE_CACHE_MB", "64")
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    np.save("in/x.npy", X)
    run(doubling())
    assert not Path("relative").exists()
    assert len(list(Path("home/.cache/gkfuse").glob("*/*"))) == 1
    Path("home/.cache/gkfuse").chmod(0o777)
    assert "another user can write" in run().stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_inputs_may_be_in_an_npz_file(save):
    graph = doubling(names=("layer/x é", "y"))
    save("in.npz", **{"other": 1, "layer/x é": X})
    gkfuse("run", graph, "--inputs", "in.npz", "--outputs", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X)
    gkfuse("replay", graph, "--inputs", "in.npz", "--record", "cases")
    gkfuse("run", "cases/g.gkf", "--outputs", "again")
    np.testing.assert_array_equal(np.load("again/y.npy"), 2 * X)


def test_a_wrong_npz_file_is_named():
    np.savez("other.npz", z=X)
    np.savez("damaged.npz", x=X)
    Path("damaged.npz").write_bytes(Path("damaged.npz").read_bytes().replace(X.tobytes(), (X + 1).tobytes()))
    messages = {
        "other.npz": "no array of that name; it has 'z'",
        "damaged.npz": "damaged",
        "g.json": "not an npz",
        "absent.npz": "absent.npz: cannot read the inputs",
    }
    for file, message in messages.items():
        assert message in gkfuse("run", doubling(), "--inputs", file, "--outputs", "out", status=2).stderr


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_npz_file_may_have_64_bit_offsets_and_an_array_that_replaces_another(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez("in.npz", z=X, x=X * 0)
    with zipfile.ZipFile("in.npz", "a") as archive, archive.open("x.npy", "w", force_zip64=True) as file:
        np.save(file, X)
    gkfuse("run", doubling(), "--inputs", "in.npz", "--outputs", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * np.load("in.npz")["x"])
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X)


@pytest.mark.parametrize(("inputs", "file"), [("in.npz", "in.npz"), ("in", "in/x.npy")])
def test_a_report_does_not_replace_the_inputs_of_a_replay(inputs, file):
    np.savez("in.npz", x=X)
    np.save("in/x.npy", X)
    before = Path(file).read_bytes()
    gkfuse("replay", doubling(), "--inputs", inputs, "--junit", file, status=2)
    assert Path(file).read_bytes() == before


def test_a_terminal_is_told_what_takes_long():
    os.mkfifo("slow.json")
    terminal, screen = os.openpty()
    with subprocess.Popen([PROGRAM, "opt", "slow.json"], stderr=screen) as process:
        shown = os.read(terminal, 200)  # It comes while the program waits for its graph.
        Path("slow.json").write_text(Path(doubling()).read_text())
    assert (process.returncode, b"gkfuse is reading the graph: " in shown) == (0, True)
