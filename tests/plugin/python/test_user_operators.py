import json
import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, results_of
from program import gkfuse as command

import gkfuse
from gkfuse import ops
from kernel_json import KernelWriter

X = np.linspace(-2, 3, 12, dtype=np.float32).reshape(3, 4)
SHIFT, RATE = -1.5, np.float32(0.25)


def test_a_function_becomes_an_operator_that_fuses():
    @gkfuse.operator
    def Bump(x: gkfuse.Value, *, width: float = 1.0) -> gkfuse.Value:
        assert x.ndim == 2, "x must be a matrix"
        return ops.Exp(-abs(x - SHIFT**2) / width) * math.pi / x.shape[-1]

    graph = gkfuse.Graph()
    graph.output(Bump(graph.input("x", X.shape), width=2) + 1, "y")
    function = graph.compile()
    assert function.kernel_count == 1
    np.testing.assert_allclose(function(X), np.exp(-abs(X - 2.25) / 2) * np.pi / 4 + 1, rtol=1e-6)
    with pytest.raises(ValueError, match="x must be a matrix"):
        Bump(graph.input("row", [4]))

    graph = gkfuse.Graph()
    graph.output(Bump(graph.input("x", X.shape), width=2) + 1, "y")
    graph.save("g.txtpb")
    np.testing.assert_array_equal(results_of("g.txtpb", {"x": X})["y"], function(X))


def test_a_written_operand_is_updated_in_place():
    @gkfuse.operator
    def Decay(average: gkfuse.inout, x, *, rate=RATE):
        average += (x - average) * rate

    average = np.ones_like(X)
    gkfuse.jit(Decay)(average, X)
    np.testing.assert_array_equal(average, 1 + (X - 1) * 0.25)


def test_only_a_stepwise_operator_rounds_each_step():
    body = "(x):\n    return x + 2048 - 2048\n"
    gkfuse.define(f"def Wide{body}@stepwise\ndef Narrow{body}")
    assert gkfuse.jit(lambda x: (ops.Wide(x), ops.Narrow(x)))(np.float16(0.5)) == (0.5, 0)


def test_half_precision_values_have_their_own_types_in_a_formula():
    @gkfuse.operator
    def Totals(x):
        assert x.dtype == "float16"
        return ops.ReduceSum(ops.Cast(x, dst_type=np.float32)), ops.ReduceSum(x) / 100

    total, mean = gkfuse.jit(Totals)(np.full(100, 1000, np.float16))
    assert (total, total.dtype, mean, mean.dtype) == (100_000, np.float32, 1000, np.float16)


def test_a_graph_keeps_the_definition_that_it_was_built_with():
    graph = gkfuse.Graph()
    x = graph.input("x", X.shape)
    for factor in (2, 3):
        gkfuse.define(f"def Scale(x):\n    return x * {factor}")
        graph.output(ops.Scale(x))
    np.testing.assert_array_equal(graph.compile()(X), [2 * X, 3 * X])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def F(x):\n    return y", "line 2: 'y' is not defined"),
        ("def F(x):\n    return F(x)", "'F' is not in the table"),
        ("def F(x):\n    return Softmax(x, axes=1)", "no attribute 'axes'"),
        ("def F(x):\n    return x +", "line 2: expected a value"),
        ("def F(x, x):\n    return x", "named twice"),
        ("def F(x):\n    return " + "(" * 5000, "over 500 parts"),
        ("def F(x):\n    return Print(x)", "cannot call Print"),
    ],
    ids=range(7),
)
def test_a_wrong_definition_is_refused_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        gkfuse.define(text)


def chain(count, body):
    return "def F0(x):\n    return x\n" + "".join(
        f"def F{i + 1}(x):\n    return {body.format(f'F{i}')}\n" for i in range(count)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_formulas_may_call_each_other_many_deep(dtype):
    gkfuse.define(chain(30, "{0}(x) + 1"))
    np.testing.assert_array_equal(gkfuse.jit(ops.F30)(np.zeros(2, dtype)), [30, 30])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chain(30, "{0}({0}(x))") + "def F(x):\n    return F30(x)", "100000 steps"),
        (chain(40, "{0}(x)") + "def F(x):\n    return F40(x)", "32 formulas"),
        ("def F(x):\n    a = [1]\n" + "    a = [a, a]\n" * 40 + "    return x", "100000 items"),
        ("def F(x):\n    a = [1]\n" + "    a = [a]\n" * 40 + "    return x", "32 lists"),
        ("def F(x):\n    n = shape(x)[0]\n" + "    n = n * n\n" * 40 + "    return x", "1000 factors"),
    ],
    ids=range(5),
)
def test_a_formula_that_would_never_end_is_refused(text, message):
    Path("own.gkops").write_text(text)
    g = KernelWriter("g")
    g.write(Path("g.json"), [g.op("F", [g.input("x", [-1])], "y")])
    assert message in command("opt", "g.json", "--ops", "own.gkops", status=3).stderr


@pytest.mark.parametrize(("target", "line_end"), [("cpu", "\r\n"), ("ascend", "\r")])
def test_a_file_from_any_system_serves_the_command(target, line_end):
    text = (ROOT / "examples/operators.gkops").read_text()
    Path("own.gkops").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", line_end).encode())
    g = KernelWriter("g")
    x, gain = g.input("x", X.shape), g.input("gain", [4])
    g.write(Path("g.json"), [g.op("Tanh", [g.op("RmsNorm", [x, gain], epsilon=0.5)], "y")])
    found = results_of("g.json", {"x": X, "gain": X[0]}, "--ops", "own.gkops", "--target", target)["y"]
    np.testing.assert_allclose(found, np.tanh(X / np.sqrt((X * X).mean(1, keepdims=True) + 0.5) * X[0]), atol=1e-6)
    assert len(json.loads(command("opt", "g.json", "--ops", "own.gkops", "--json").stdout)["kernels"]) == 1
    assert "RmsNorm" in command("opt", "g.json", status=3).stderr


@pytest.mark.parametrize("page", ["python.md", "custom-operators.md"])
def test_the_manuals_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    Path("page.py").write_text("\n".join(blocks))
    runpy.run_path("page.py")
