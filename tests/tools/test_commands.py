"""The gkfuse program, as a user runs it."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from program import PROGRAM, ROOT, X, doubling, gkfuse, results_of, run

from kernel_json import KernelWriter, literal


def svg_text(path):
    return "\n".join(text.text or "" for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text"))


@pytest.mark.parametrize("target", ["cpu", "ascend", "reference"])
def test_run_writes_outputs_and_updated_inputs(target):
    g = KernelWriter("step")
    x = g.input("x", X.shape)
    g.op("AssignAdd", [x, literal(1)])
    g.write(Path("g.json"), [g.op("Neg", [x], "y")])
    np.save("in/x.npy", X)
    run("g.json", "--target", target, "--no-cache", "--no-fallback")
    np.testing.assert_array_equal(np.load("out/x.npy"), X + 1)
    np.testing.assert_array_equal(np.load("out/y.npy"), -X - 1)
    np.testing.assert_array_equal(np.load("in/x.npy"), X)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4")])
def test_run_reads_npy_however_it_was_saved(array, version):
    with Path("in/x.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    run(doubling())
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X)


def test_bfloat16_is_its_bits():
    np.save("in/x.npy", (X.view(np.uint32) >> 16).astype(np.uint16))
    run(doubling(dtype="bfloat16"))
    np.testing.assert_array_equal(np.load("out/y.npy"), (2 * X).view(np.uint32) >> 16)


def test_json_may_have_a_byte_order_mark_and_crlf():
    graph = doubling()
    graph.write_bytes(b"\xef\xbb\xbf" + graph.read_bytes().replace(b"\n", b"\r\n"))
    assert "1 passed" in gkfuse("replay", graph).stdout


def test_dynamic_extents_come_from_the_inputs():
    np.save("in/x.npy", X)
    run(doubling(shape=[-1, -1]))
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X)


def dynamic_softmax():
    g = KernelWriter("masked")
    scores = g.op("Add", [g.input("x", [-1, -1]), g.input("mask", [-1, -1])])
    return g.write(Path("g.json"), [g.op("Softmax", [scores], "y")])


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_all_sizes_share_a_kernel_and_a_broadcast_gets_one_more(monkeypatch):
    monkeypatch.setenv("GKFUSE_CACHE_DIR", "cache")
    monkeypatch.setenv("GKFUSE_CACHE_MB", "64")
    for rows, mask_rows, columns in ((4, 4, 9), (1, 1, 300), (50, 50, 1), (0, 0, 5), (4, 1, 9), (7, 1, 100)):
        x, mask = (np.random.default_rng(n).random((n, columns), np.float32) for n in (rows, mask_rows))
        np.save("in/x.npy", x)
        np.save("in/mask.npy", mask)
        run(dynamic_softmax(), "--no-fallback")
        np.testing.assert_allclose(np.load("out/y.npy"), softmax(x + mask), rtol=1e-6)
    assert len(list(Path("cache").glob("*/*"))) == 2
    np.save("in/mask.npy", np.zeros((3, 100), np.float32))
    assert "expected float32[7,100], found float32[3,100]" in run(status=2).stderr


def test_the_cache_is_used_mended_and_can_be_left_out(monkeypatch):
    monkeypatch.setenv("GKFUSE_CACHE_DIR", "cache")
    monkeypatch.setenv("GKFUSE_CACHE_MB", "64")
    gkfuse("replay", doubling(), "--no-cache")
    assert not Path("cache").exists()
    gkfuse("replay", "g.json")
    (entry,) = Path("cache").glob("*/*")
    whole, inode = entry.read_bytes(), entry.stat().st_ino
    gkfuse("replay", "g.json")
    assert entry.stat().st_ino == inode
    entry.write_bytes(whole[:100] + bytes(len(whole) - 100))
    gkfuse("replay", "g.json")
    assert entry.read_bytes() == whole
    monkeypatch.setenv("GKFUSE_CACHE_MB", "lots")
    assert "GKFUSE_CACHE_MB" in gkfuse("replay", "g.json", status=2).stderr


@pytest.mark.parametrize(
    ("op", "shapes"), [("Assign", [[-1, 4], [-1, 4]]), ("BiasAdd", [[2, -1, 3, 3], [-1]]), ("Add", [[-1], [-1]])]
)
def test_dynamic_extents_are_tied_wherever_an_operator_needs_it(op, shapes):
    g = KernelWriter(op)
    operands = [g.input(f"x{i}", shape) for i, shape in enumerate(shapes)]
    if op == "Add":
        operands = [g.op("PadAkg", [x], head=[i], tail=[1], pad_val=0) for i, x in enumerate(operands)]
    gkfuse("replay", g.write(Path("g.json"), [g.op(op, operands)]), "--no-fallback")


def test_compiled_code_refuses_an_extent_that_a_slice_does_not_fit():
    g = KernelWriter("cut")
    g.write(Path("cut.json"), [g.op("Slice", [g.input("x", [-1])], shape=[8], begin=[2], size=[8])])
    gkfuse("compile", "cut.json", "-o", ".")
    body = "float x[10] = {0}, y[8]; char w[64]; return cut_run(x, y, 9, w, 1) != -1 || cut_run(x, y, 10, w, 1);"
    Path("main.c").write_text(f'#include "cut.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", "cut.o", "-lm"], check=True)
    assert subprocess.run(["./a.out"]).returncode == 0


def test_compiled_code_fails_on_an_index_out_of_range():
    g = KernelWriter("pick")
    g.write(Path("pick.json"), [g.op("Gather", [g.input("x", [3]), g.input("i", [1], "int32")], shape=[1], axis=0)])
    gkfuse("compile", "pick.json", "-o", ".")
    body = """float x[3] = {4, 5, 6}, y[1]; int32_t last = -1, beyond = 3; char w[1024];
    return pick_run(x, &beyond, y, w, 1) != -2 || pick_run(x, &last, y, w, 1) != 0 || y[0] != 6;"""
    Path("main.c").write_text(f'#include "pick.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", "pick.o", "-lm"], check=True)
    assert subprocess.run(["./a.out"]).returncode == 0


def test_compiled_code_refuses_more_rows_than_it_can_count():
    g = KernelWriter("rows")
    g.write(Path("rows.json"), [g.op("Softmax", [g.input("x", [-1, -1])], axis=[-1])])
    gkfuse("compile", "rows.json", "-o", ".")
    body = "float x[1], y[1]; char w[64]; return rows_run(x, y, (int64_t)1 << 31, 1, w, 1) != -1;"
    Path("main.c").write_text(f'#include "rows.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", "rows.o", "-lm"], check=True)
    assert subprocess.run(["./a.out"]).returncode == 0


CALLER = """
#include <stdio.h>
#include <stdlib.h>
#include "my_net.h"

int main(void) {
  static float x[300 * 37], y[300 * 5], column_sums[37];
  static uint16_t half[37];
  void* workspace = malloc(my_net_workspace_bytes(300, 37, 3));
  if (fread(x, sizeof x, 1, stdin) != 1 || my_net_run(x, y, column_sums, half, 0, 37, workspace, 3) != -1) return 1;
  if (my_net_run(x, y, column_sums, half, 300, 37, workspace, 3) != 0) return 2;
  fwrite(y, sizeof y, 1, stdout);
  fwrite(column_sums, sizeof column_sums, 1, stdout);
  fwrite(half, sizeof half, 1, stdout);
  return 0;
}
"""


@pytest.mark.parametrize(
    ("cpu", "compiler", "runner"),
    [
        ("native", ["gcc", "-std=c99", "-pedantic", "-fopenmp"], []),
        ("avx2", ["g++"], []),
        ("aarch64", ["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"]),
    ],
)
def test_compile_writes_code_that_links_by_itself(cpu, compiler, runner):
    g = KernelWriter("net")
    x = g.input("x */ y", [-1, -1])
    weights = g.op("Softmax", [x])
    norms = g.op("ReduceSum", [g.op("Mul", [weights, x])], shape=[-1, 1], axis=[1], keep_dims=True)
    scales = {**literal(0), "shape": [5], "value": [1, 2, 3, 4, 5]}
    sums = g.op("ReduceSum", [weights], "y", shape=[-1], axis=[0], keep_dims=False)
    half = g.op("Cast", [sums], "y?")
    half["data_type"] = "float16"
    g.write(Path("my net.json"), [g.op("Mul", [norms, scales], shape=[-1, 5]), sums, half])
    gkfuse("compile", "my net.json", "-o", ".", "--cpu", cpu)
    Path("main.c").write_text(CALLER)
    subprocess.run([*compiler, "-Wall", "-Wextra", "-Werror", "main.c", "my_net.o", "-lm"], check=True)

    data = np.random.default_rng(0).random((300, 37), np.float32)
    output = subprocess.run([*runner, "./a.out"], input=data.tobytes(), capture_output=True, check=True).stdout
    y, column_sums = np.split(np.frombuffer(output[:-74], np.float32), [1500])
    np.testing.assert_allclose(y, np.outer((softmax(data) * data).sum(1), range(1, 6)).ravel(), rtol=1e-5)
    np.testing.assert_allclose(column_sums, softmax(data).sum(0), rtol=1e-5)
    assert output[-74:] == column_sums.astype(np.float16).tobytes()


def test_code_for_another_processor_is_not_run():
    assert "cannot run aarch64 code" in gkfuse("replay", doubling(), "--cpu", "aarch64", status=3).stderr


def test_names_stay_text():
    name = '../权 <b>&"\\N'
    graph = doubling(names=("a/b", name))
    np.save("in/a%2Fb.npy", X)
    run(graph)
    assert [file.name for file in Path("out").iterdir()] == ["..%2F%E6%9D%83%20%3Cb%3E%26%22%5CN.npy"]
    report = json.loads(gkfuse("opt", graph, "--json", "--svg", "g.svg").stdout)
    assert report["kernels"][0]["sources"] == [f"Add '{name}'"]
    assert name in svg_text("g.svg")


@pytest.mark.parametrize(
    ("array", "cause"),
    [(X.T, "expected float32[2,3], found float32[3,2]"), (X.astype(float), "expected float32, found float64")],
)
def test_a_wrong_npy_is_bad_input_and_leaves_nothing(array, cause):
    np.save("in/x.npy", array)
    assert f"g.json: input 'x' in in/x.npy: {cause}" in run(doubling(), status=2).stderr
    assert not Path("out").exists()


def test_a_missing_or_short_npy_is_bad_input():
    assert "No such file" in run(doubling(), status=2).stderr
    np.save("in/x.npy", X)
    Path("in/x.npy").write_bytes(Path("in/x.npy").read_bytes()[:-1])
    assert "takes 24 bytes, but the file holds 23" in run(status=2).stderr


def test_opt_writes_all_its_files_or_none():
    gkfuse("opt", doubling(), "-o", "g.gkf", "--dot", "g.json/impossible.dot", status=2)
    assert sorted(file.name for file in Path().iterdir()) == ["g.json", "in"]


def test_what_is_valid_but_unsupported_exits_3():
    assert "Custom 'y': a Custom operator" in run(doubling(op="Custom"), status=3).stderr
    assert "Custom" in gkfuse("opt", "g.json", status=3).stderr


def test_wrong_arguments_exit_2():
    assert "--threads" in gkfuse("opt", "g.json", "--threads", "0", status=2).stderr
    assert "command" in gkfuse(status=2).stderr


@pytest.mark.parametrize("saved", ["layer.gkf", "layer.txtpb"])
def test_a_saved_fused_graph_has_the_same_kernels_and_cuts(saved):
    first = json.loads(gkfuse("opt", ROOT / "examples/bert_layer.json", "--json", "-o", saved).stdout)
    assert json.loads(gkfuse("opt", saved, "--json").stdout) == first
    names = {kernel["name"] for kernel in first["kernels"]}
    assert first["cuts"]
    assert all(cut["from"] in names and cut["to"] in names and cut["reason"] for cut in first["cuts"])


def test_the_picture_shows_patterns_types_sources_and_reasons():
    gkfuse("opt", ROOT / "examples/bert_layer.json", "--svg", "g.svg")
    for part in ("multi-stage, saves", "float32[8,12,128,128]", "Softmax", "a matmul takes only"):
        assert part in svg_text("g.svg")


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_tangled_picture_has_every_edge(seed):
    """Graphviz 2.43 loses edges of these in its first layout."""
    choose = random.Random(seed).choice
    g = KernelWriter("g")
    values = [g.input("x", [64, 64])]
    for _ in range(120):
        values.append(g.op(choose(["MatMul", "Add", "Mul"]), [choose(values[-3:]), choose(values)]))
    assert not gkfuse("opt", g.write(Path("g.json"), values[:1:-7]), "--svg", "g.svg", "--dot", "g.dot").stderr
    edges = ElementTree.parse("g.svg").findall(".//*[@class='edge']/{http://www.w3.org/2000/svg}path/..")
    assert len(edges) == Path("g.dot").read_text().count(" -> ")


def test_dumps_follow_the_passes():
    gkfuse("opt", doubling(), "--dump-passes", "dump")
    stems = sorted(file.stem for file in Path("dump").glob("*.txt"))
    passes = ["import", "expand", "simplify", "isolate", "cluster", "stages", "recompute", "launches", "outline"]
    assert stems == [*(f"{i}-{name}" for i, name in enumerate(passes)), "kernel-Add_0"]
    assert "9 passed" in gkfuse("replay", "dump").stdout


def test_a_pass_can_be_left_out():
    def kernels(*options):
        return gkfuse("opt", ROOT / "examples/bert_layer.json", *options).stdout.count("kernel ")

    assert kernels() == 7
    assert kernels("--disable-pass", "stages") == 11
    assert kernels("--disable-pass", "cluster") > 40
    assert "stages" in gkfuse("opt", doubling(), "--disable-pass", "stage", status=2).stderr


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_wide_concat_runs_and_is_exported(dtype):
    g = KernelWriter("wide")
    parts = {f"x{i}": np.full((3, 1 + i % 4), i, dtype) for i in range(40)}
    joined = g.op("Concat", [g.input(name, x.shape, dtype) for name, x in parts.items()], "y", [3, 100], axis=1)
    expected = np.concatenate(list(parts.values()), 1)
    np.testing.assert_array_equal(results_of(g.write(Path("wide.json"), [joined]), parts)["y"], expected)

    gkfuse("compile", "wide.json", "-o", ".")
    element = "float" if dtype == "float32" else "uint8_t"
    given = ", ".join(f"({element}[]){{{', '.join(map(str, x.flat))}}}" for x in parts.values())
    body = f"{element} y[300]; char w[64]; return wide_run({given}, y, w, 1) || y[299] != 39 || y[101] != 1;"
    Path("main.c").write_text(f'#include "wide.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", "wide.o", "-lm"], check=True)
    assert subprocess.run(["./a.out"]).returncode == 0


def test_replay_goes_on_past_failures_and_reports_them():
    Path("cases/deeper").mkdir(parents=True)
    Path("cases/a.json").write_text("{")
    Path("cases/notes.md").write_text("Not a graph.")
    doubling("cases/b.info", op="Custom")
    doubling("cases/deeper/c.json")
    done = gkfuse("replay", "cases", "--junit", "report.xml", "--record", "recorded", status=2)
    assert "[3/3] cases/deeper/c.json: passed" in done.stdout
    cases = ElementTree.parse("report.xml").iter("testcase")
    assert [[child.tag for child in case] for case in cases] == [["error"], ["skipped"], []]
    gkfuse("run", "recorded/deeper/c.gkf", "--outputs", "out")
    assert np.load("out/y.npy").shape == X.shape


def test_replay_notices_a_result_that_differs_from_the_recording():
    np.save("in/x.npy", X)
    run(doubling(), "--record", "case.txtpb")
    gkfuse("replay", "case.txtpb")
    Path("case.txtpb").write_text(Path("case.txtpb").read_text().replace('"Add"', '"Mul"'))
    assert "y[1] is 1, expected 2" in gkfuse("replay", "case.txtpb", status=1).stdout


def test_the_example_is_one_kernel_and_is_checked_in_full():
    example = ROOT / "examples/residual_block.json"
    assert "; 0% of" in gkfuse("replay", example, "--no-fallback").stdout
    report = json.loads(gkfuse("bench", example, "--json").stdout)
    assert report["kernels"] == 1 < report["unfused_kernels"]
    assert min(report[key] for key in ("seconds", "unfused_seconds", "compile_seconds")) > 0


def test_ops_lists_every_kind():
    table = {op["name"]: op for op in json.loads(gkfuse("ops", "--json").stdout)}
    assert "TensorAdd" in table["Add"]["aliases"]
    assert [table[name]["kind"] for name in ("Add", "Softmax", "Custom")] == ["basic", "composite", "opaque"]
    assert table["Custom"]["targets"] == []


def test_chinese_names_of_any_length_work():
    np.save("in/输入.npy", X)
    run(doubling("模型.json", names=("输入", "出" * 40)))
    (output,) = Path("out").iterdir()
    np.testing.assert_array_equal(np.load(output), 2 * X)
    for graph in ("模型.json", doubling("残差.json")):
        gkfuse("compile", graph, "-o", "generated")
    assert len(list(Path("generated").iterdir())) == 4


def test_the_manuals_commands_run():
    Path("examples").symlink_to(ROOT / "examples")
    text = "".join(
        page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.name != "commands.md"
    )
    commands = re.findall(r"^(?:build/bin/)?gkfuse (\w+ examples/[^#\n]*)", text, re.MULTILINE)
    assert len(commands) > 3
    for command in commands:
        gkfuse(*command.split())


def test_the_page_of_commands_runs_from_top_to_bottom(monkeypatch):
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", f"{Path(PROGRAM).parent}:{Path(sys.executable).parent}", prepend=":")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL)
    subprocess.run(["bash", "-ec", "".join(blocks)], check=True)
    assert {"bert.html", "bert.svg", "case.gkf", "trace.json", "a.out"} <= {file.name for file in Path().iterdir()}


def test_the_manuals_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (page, file)
