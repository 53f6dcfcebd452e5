import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, ROOT, results_of
from program import gkfuse as command

import gkfuse
from gkfuse import ops

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def scaling(shape=(-1, 3)):
    graph = gkfuse.Graph()
    graph.output(graph.input("x", shape) * 2 + np.float32([1, 2, 3]), "y")
    return graph


def test_one_kernel_serves_every_size_from_any_thread():
    function = scaling().compile()
    assert function.kernel_count == 1
    arrays = [np.ones((rows, 3), np.float32) for rows in (0, 1, 7, 50_000)] * 4
    for array, result in zip(arrays, ThreadPoolExecutor(4).map(function, arrays), strict=True):
        np.testing.assert_array_equal(result, array * 2 + [1, 2, 3])


def test_types_and_shapes_are_inferred():
    x = gkfuse.Graph().input("x", [-1, 4, 6], np.float16)
    assert (ops.Reshape(x, shape=[-1, 3]).shape, (x > 0).dtype, (1 - x).dtype) == ((None, 3), "bool", "float16")
    assert [part.shape for part in ops.Split(x, axis=2, output_num=2)] == [(None, 4, 3)] * 2
    assert ops.Concat([x, x], axis=1).shape == (None, 8, 6)


def test_arrays_are_not_copied():
    graph = gkfuse.Graph()
    total = graph.input("total", [1 << 20])
    graph.output(ops.AssignAdd(total, graph.input("x", [1 << 20])))
    function, ones, sums = graph.compile(), np.ones(1 << 20, np.float32), np.ones(1 << 20, np.float32)
    tracemalloc.start()
    result = function(sums, x=ones)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is sums
    assert (sums == 2).all()
    assert peak < ones.nbytes / 10


def test_any_order_of_elements_and_bytes_is_read():
    function = scaling().compile()
    for array in (np.asfortranarray(X), X.astype(">f4"), X[::-1].copy()[::-1]):
        np.testing.assert_array_equal(function(array), function(X))


def test_wrong_arrays_are_refused():
    function = scaling().compile()
    with pytest.raises(TypeError, match="'x' to be float32, found float64"):
        function(X.astype(np.float64))
    with pytest.raises(TypeError, match="expected the inputs x"):
        function(X, x=X)
    for wrong in (X.T, X[0]):
        with pytest.raises(ValueError, match="'x'"):
            function(wrong)
    with pytest.raises(ValueError, match="'x'"):
        scaling((2, 3)).compile()(X[:1])
    with pytest.raises(ValueError, match="writable"):
        gkfuse.jit(lambda x: ops.AssignAdd(x, 1))(np.broadcast_to(X, X.shape))


def test_a_wrong_operator_names_its_rule_and_leaves_the_graph_usable():
    graph = gkfuse.Graph()
    x = graph.input("x", X.shape)
    with pytest.raises(ValueError, match=r"Transpose: .*'perm' names axis 0 twice"):
        ops.Transpose(x, perm=[0, 0])
    with pytest.raises(ValueError, match="no attribute 'axes'"):
        ops.Softmax(x, axes=1)
    with pytest.raises(ValueError, match="another graph"):
        x + gkfuse.Graph().input("x", X.shape)
    with pytest.raises(ValueError, match="256 is no uint8"):
        ops.Less(ops.Cast(x, dst_type="uint8"), 256)
    with pytest.raises(ValueError, match="needs the pad_mode pad"):
        ops.Conv2D(*[ops.Reshape(x, shape=[1, 1, 2, 3])] * 2, pad=1)
    graph.output(-x)
    np.testing.assert_array_equal(graph.compile()(X), -X)


def test_jit_takes_any_rank_and_type():
    centred = gkfuse.jit(lambda x: x - ops.ReduceMax(x, axis=-1, keep_dims=True))
    for array in (X, X[0], X.astype(np.int64)[None]):
        np.testing.assert_array_equal(centred(array), array - array.max(-1, keepdims=True), strict=True)


def test_a_graph_is_saved_and_drawn():
    graph = scaling()
    graph.save("a b.gkf")
    np.testing.assert_array_equal(results_of("a b.gkf", {"x": X})["y"], X * 2 + [1, 2, 3])
    assert "Mul" in graph._repr_svg_()
    assert "elementwise" in graph.compile()._repr_svg_()


def test_a_matrix_that_is_not_positive_definite_gives_nan_alone():
    factors = gkfuse.jit(lambda x: ops.Cholesky(x))(np.float32([[[4, 2], [2, 5]], [[1, 2], [2, 1]]]))
    np.testing.assert_array_equal(factors, [[[2, 0], [1, 2]], np.full((2, 2), np.nan)])


@pytest.mark.parametrize("shape", [(-1, 8), (2**28 + 5, 8)])
def test_a_tensor_may_have_more_elements_than_an_int32_counts(shape):
    x = np.zeros((2**28 + 5, 8), np.uint8)  # Pages that are only read take no memory.
    x[-1] = range(8)
    graph = gkfuse.Graph()
    rows = graph.input("x", shape, "uint8")
    graph.output(ops.ReduceMax(rows, axis=[0]), "largest")
    graph.output(ops.Gather(rows, np.int64([len(x) - 1]), axis=0), "last")
    largest, last = graph.compile()(x)
    assert largest.tolist() == last[0].tolist() == list(range(8))


def test_the_thor_example_agrees_with_dense_algebra():
    subprocess.run([sys.executable, ROOT / "examples/thor.py"], check=True)


def test_what_is_unsupported_has_an_error_of_its_own():
    with pytest.raises(gkfuse.UnsupportedError, match="32 axes"):
        gkfuse.jit(lambda x: ops.ExpandDims(x, axis=0))(np.zeros([1] * 32))


def test_the_version_is_the_commands():
    assert subprocess.check_output([PROGRAM, "--version"], text=True) == f"gkfuse {gkfuse.__version__}\n"


@pytest.mark.parametrize("shapes", [[(1, 300), (300, 200)], [(200, 300), (300, 1)], [(40_000, 3), (3, 2)]])
def test_a_large_dynamic_product_with_a_tiny_side_is_right(shapes):
    a, b = (np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32) for shape in shapes)
    graph = gkfuse.Graph()
    graph.output(graph.input("a", ["m", "k"]) @ graph.input("b", ["k", "n"]))
    np.testing.assert_array_equal(graph.compile()(a, b), a @ b)


@pytest.mark.parametrize("declared", [(700, 100), (-1, -1)])
def test_bytes_are_joined_along_their_rows(declared):
    parts = np.random.default_rng(0).integers(0, 256, (2, 700, 100), np.uint8)
    graph = gkfuse.Graph()
    graph.output(ops.Concat([graph.input(name, declared, "uint8") for name in "ab"], axis=1))
    np.testing.assert_array_equal(graph.compile()(*parts), np.concatenate(parts, 1))


def test_a_saved_graph_is_loaded_with_its_names_extents_and_updates():
    graph = gkfuse.Graph()
    total, x = graph.input("total", [3]), graph.input("x", [-1, 3])
    graph.output(total * 1, "before")
    ops.AssignAdd(total, x.sum(0))
    graph.output(x.reshape(-1) * total[0], "y")
    graph.save("g.gkf")
    command("opt", "g.gkf", "-o", "fused.gkf")
    for file in ("g.gkf", "fused.gkf"):
        loaded, sums = gkfuse.load(file), np.ones(3, np.float32)
        assert [(name, value.ndim) for name, value in loaded.inputs.items()] == [("total", 1), ("x", 2)]
        before, y = loaded.compile()(x=X, total=sums)
        assert (before.tolist(), sums.tolist(), y.tolist()) == ([1, 1, 1], [4, 6, 8], [0, 4, 8, 12, 16, 20])


@pytest.mark.parametrize("file", sorted((ROOT / "tests/formats/samples").rglob("*.*")), ids=lambda file: file.name)
def test_a_loaded_sample_gives_the_results_of_the_command(file):
    graph = gkfuse.load(file)
    shapes = {name: [size if isinstance(size, int) else 8 for size in x.shape] for name, x in graph.inputs.items()}
    types = {name: "uint16" if x.dtype == "bfloat16" else x.dtype for name, x in graph.inputs.items()}
    inputs = {name: np.random.default_rng(0).random(shape).astype(types[name]) for name, shape in shapes.items()}
    expected, found = results_of(file, inputs), graph.compile()(**inputs)
    for port, result in zip(graph._outputs, found if isinstance(found, tuple) else [found], strict=True):
        np.testing.assert_allclose(result, expected[port.name], rtol=1e-6)


def test_weights_and_fast_math_survive_loading_and_saving():
    given = gkfuse.load(ROOT / "tests/formats/samples/v1-weights.gkf", fast_math=True)
    given.weights["total"] += 7
    given.save("g.txtpb")
    assert "fast_math: true" in Path("g.txtpb").read_text()
    np.testing.assert_equal(gkfuse.load("g.txtpb").weights, {"total": given.weights["total"]})
    np.savez(
        "in.npz", **{name.replace("total", "Total"): np.ones(x.shape, x.dtype) for name, x in given.inputs.items()}
    )
    assert "no input is named 'Total'" in command("run", "g.txtpb", "--inputs", "in.npz", "--outputs", "out").stderr


def test_an_unnamed_extent_of_a_loaded_graph_still_broadcasts():
    graph = gkfuse.Graph()
    graph.output(graph.input("x", [-1, 3]) + graph.input("z", [-1, 3]))
    graph.save("g.gkf")
    function = gkfuse.load("g.gkf").compile()
    for x, z in ((X, X), (X, X[:1]), (X[:1], X)):
        np.testing.assert_array_equal(function(x, z), x + z)


def test_a_picture_that_is_too_large_is_refused_and_left_out_of_a_notebook():
    graph = gkfuse.Graph()
    x = graph.input("x", [3])
    for _ in range(3001):
        x = ops.Tanh(x)
    graph.output(x)
    assert graph._repr_svg_() is None
    with pytest.raises(gkfuse.UnsupportedError, match="lays out at most"):
        graph.to_svg()


def test_bench_does_not_let_a_counter_run_past_its_table():
    graph = gkfuse.Graph()
    step, rates = graph.input("step", [1], "int32"), graph.input("rates", [2])
    graph.output(rates[step])
    step += 1
    graph.save("g.gkf")
    np.savez("in.npz", step=np.int32([1]), rates=X[0, :2])
    for more in ([], ["--profile"]):
        command("bench", "g.gkf", "--inputs", "in.npz", *more)


def test_a_file_that_cannot_be_loaded_is_named():
    with pytest.raises(ValueError, match=r"absent\.gkf"):
        gkfuse.load("absent.gkf")


def test_scopes_and_lines_reach_kernels_and_errors():
    graph = gkfuse.Graph()
    x = graph.input("x", ["n", 3])
    with graph.scope("encoder"), graph.scope("3"):
        graph.output(x @ graph.input("w", [3, 3]) + graph.input("y", ["m", 3]))
    function = graph.compile()
    assert "encoder.3.BatchMatMul" in function.to_dot()
    with pytest.raises(ValueError, match=r"Add '\d+' in encoder\.3 \(test_graph\.py:\d+\)"):
        function(X, X.T @ X, X.T @ X)
