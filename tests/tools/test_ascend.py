"""The commands with --target ascend."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import MAKE_TEST, ROOT, X, doubling, gkfuse, run

from kernel_json import KernelWriter, literal

ASCEND = ("--target", "ascend")


def test_run_says_that_it_simulates():
    np.save("in/x.npy", X)
    assert "simulator" in run(doubling(), *ASCEND).stderr
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X)


def test_what_the_device_lacks_is_refused_with_the_reason():
    np.save("in/x.npy", X.astype(np.float64))
    assert "Add 'y': the NPU's vector unit has no float64" in run(doubling(dtype="float64"), *ASCEND, status=3).stderr
    assert "no float64" in gkfuse("compile", doubling(dtype="float64"), "-o", "out", *ASCEND, status=3).stderr
    assert not Path("out").exists()


def test_trans_data_reads_a_blocked_layout():
    blocks = np.arange(2 * 2 * 3 * 1 * 16, dtype=np.float32).reshape(2, 2, 3, 1, 16)
    np.save("in/x.npy", blocks)
    g = KernelWriter("g")
    x = g.input("x", blocks.shape)
    y = g.op("TransData", [x], "y", [2, 20, 3, 1], src_format="NC1HWC0", dst_format="DefaultFormat")
    run(g.write(Path("g.json"), [y]), *ASCEND)
    np.testing.assert_array_equal(np.load("out/y.npy"), np.moveaxis(blocks, 4, 2).reshape(2, 32, 3, 1)[:, :20])


def test_bench_models_and_traces_each_pipe():
    graph = ROOT / "examples/residual_block.json"
    assert "not measured" in gkfuse("bench", graph, *ASCEND).stdout
    report = json.loads(gkfuse("bench", graph, *ASCEND, "--json", "--trace", "trace.json").stdout)
    assert 0 < report["roofline_share"] < 1
    assert report["seconds"] < report["unfused_seconds"]
    slices = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert {"TLOAD", "TADD", "TSTORE"} <= {event["name"] for event in slices}
    assert max(event["ts"] + event["dur"] for event in slices) == pytest.approx(report["seconds"] * 1e6)


def test_names_stay_text_in_the_source():
    gkfuse("compile", doubling(names=('x"\n#error', "y*/\\")), "-o", "out", "--name", "9 $(rm)", *ASCEND)
    for file in ("graph_9_rm.h", "graph_9_rm.cpp"):
        subprocess.run(["g++", "-fsyntax-only", "-x", "c++", f"out/{file}"], check=True)


def inequalities(g):
    i, j = g.input("i", [7, 33], "int32"), g.input("j", [7, 33], "int32")
    truths = [g.op("Greater", [i, j]), g.op("NotEqual", [i, j]), g.op("IsNan", [g.input("x", [7, 33])])]
    for truth in truths:
        truth["data_type"] = "bool"
    return truths


def test_inequality_is_built_from_equality():
    g = KernelWriter("g")
    gkfuse("compile", g.write(Path("g.json"), inequalities(g)), "-o", "out", *ASCEND)
    assert set(re.findall(r"CmpMode::(\w+)", Path("out/g_vector.cpp").read_text())) == {"EQ"}


def ragged_softmax(g):
    x = g.input("x", [37, 101], "float16")
    return [g.op("Softmax", [g.op("Tanh", [g.op("Mul", [x, g.input("scale", [101], "float16")])])], axis=[-1])]


def transposed_dense(g):
    a, b = g.input("a", [70, 50], "float16"), g.input("b", [33, 70], "float16")
    product = g.op("MatMul", [a, b], shape=[50, 33], transpose_a=True, transpose_b=True)
    return [g.op("Maximum", [product, literal(0, "float16")])]


def update_and_column_sums(g):
    x = g.input("x", [300, 45])
    g.op("AssignAdd", [x, g.op("Transpose", [g.input("y", [45, 300])], shape=[300, 45], perm=[1, 0])])
    return [g.op("ReduceSum", [x], shape=[45], axis=[0])]


def float32_dense(g):
    return [g.op("MatMul", [g.input("a", [200, 200]), g.input("b", [200, 200])])]


def dense_sigmoid(g):
    return [g.op("Sigmoid", [g.op("MatMul", [g.input("a", [900, 20]), g.input("b", [20, 30])], shape=[900, 30])])]


def self_test(make_graph, file="g.h", old="", new="", target="test"):
    """On Huawei's device templates, after one change to a generated file."""
    g = KernelWriter("g")
    gkfuse("compile", g.write(Path("g.json"), make_graph(g)), "-o", "out", *ASCEND)
    source = Path("out", file)
    source.write_text(re.sub(old, new, source.read_text()))
    done = subprocess.run([MAKE_TEST, "out", target], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    "make_graph", [ragged_softmax, transposed_dense, update_and_column_sums, inequalities, float32_dense]
)
def test_the_source_passes_its_self_test_on_huaweis_templates(make_graph):
    status, output = self_test(make_graph)
    assert (status, output[:12]) == (0, "passed: 0 of"), output


@pytest.mark.parametrize(
    ("make_graph", "file", "old", "new", "complaint"),
    [
        (ragged_softmax, "g_vector.cpp", r"\w+_flag\(PIPE_(V, PIPE_MTE3|MTE3, PIPE_V).*", "", "MTE3 races with V"),
        (ragged_softmax, "g_vector.cpp", r"pipe_barrier.*", "", "V races with V"),
        (ragged_softmax, "g_vector.cpp", r"set_atomic_none.*", "", "still atomic"),
        (ragged_softmax, "g_vector.cpp", r"TASSIGN\(t0, ", "TASSIGN(t0, 4 + ", "not aligned"),
        (ragged_softmax, "g_vector.cpp", r"TEXP\(", "TLOG(", "FAILED"),
        (ragged_softmax, "g_vector.cpp", r"#if defined\(__CCE_AICORE__\).*", "#if 1", "error"),
        (float32_dense, "g_cube.cpp", r"TileAccCompact", "TileAcc", "FAILED"),
        (dense_sigmoid, "g_mixed.cpp", r"  GKFUSE_SIGNAL\(PIPE_FIX.*", "", "never comes"),
    ],
)
def test_the_templates_show_a_planted_fault(make_graph, file, old, new, complaint):
    status, output = self_test(make_graph, file, old, new)
    assert status != 0
    assert complaint in output


def test_the_target_for_canns_simulator_links_and_runs_the_self_test():
    """The stand-ins take the simulator's place too, so this tests only the Makefile."""
    status, output = self_test(dense_sigmoid, target="camodel")
    assert (status, output[:12]) == (0, "passed: 0 of"), output
