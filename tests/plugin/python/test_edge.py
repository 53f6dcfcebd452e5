"""What a call does at the edge of its graph: named extents, indices, and arrays that share memory."""

import subprocess
import sys

import numpy as np
import pytest

import gkfuse
from gkfuse import ops

X = np.arange(9, dtype=np.float32).reshape(3, 3)


def ones(*shape):
    return np.ones(shape, np.float32)


def test_a_name_ties_the_extents_that_bear_it():
    graph = gkfuse.Graph(check=True)
    mask, rows = graph.input("mask", ["b", "s"]), graph.input("rows", ["b*s", 4])
    scaled = ops.Reshape(rows, shape=["b", "s", 4]) * ops.Reshape(mask, shape=[*mask.shape, 1])
    graph.output(scaled / mask.extents[1])
    assert scaled.shape == ("b", "s", 4)
    function = graph.compile()
    for b, s in ((2, 8), (1, 1), (0, 4), (5, 2)):
        np.testing.assert_array_equal(function(ones(b, s), ones(b * s, 4)), ones(b, s, 4) / s, strict=True)
    with pytest.raises(ValueError, match=r"'rows': expected the shape \[b\*s=6,4\], found \[5,4\]"):
        function(ones(2, 3), ones(5, 4))


@pytest.mark.parametrize("length", [1, 2, 37])
def test_slices_joins_and_searches_take_any_length(length):
    graph = gkfuse.Graph()
    x = graph.input("x", ["n"])
    tail = ops.StridedSlice(x, begin=[1], end=["n"], strides=[1])
    head = ops.StridedSlice(x, begin=[0], end=[1], strides=[1])
    graph.output(ops.Concat([tail, head]) - head)
    graph.output(ops.Argmax(x, axis=0, output_type="int64") + ops.Iota(size=x.extents[0]))
    given = np.random.default_rng(length).normal(size=length).astype(np.float32)
    rolled, places = graph.compile()(given)
    np.testing.assert_array_equal(rolled, np.roll(given, -1) - given[0])
    np.testing.assert_array_equal(places, given.argmax() + np.arange(length))


@pytest.mark.parametrize(
    ("bounds", "n", "m"),
    [(("m-1", "n", 1), 3, 2), (("m-1", "m", 1), 4, 3), ((0, 1, 1), 3, 3), ((-1, 99, 1), 3, 2), ((-3, 99, 3), 2, 1)],
)
def test_a_slice_that_broadcasts_or_is_clipped_reads_what_numpy_reads(bounds, n, m):
    graph = gkfuse.Graph()
    x, y = graph.input("x", ["n"]), graph.input("y", ["m"])
    part = ops.StridedSlice(x, begin=[bounds[0]], end=[bounds[1]], strides=[bounds[2]])
    graph.output(part + 1)
    graph.output(part + y)
    given = np.arange(n, dtype=np.float32) + 1
    expected = given[slice(*(eval(str(bound), {"m": m, "n": n}) for bound in bounds))]
    alone, broadcast = graph.compile()(given, ones(m))
    np.testing.assert_array_equal(alone, expected + 1, strict=True)
    np.testing.assert_array_equal(broadcast, expected + ones(m), strict=True)


def test_an_extent_is_not_mistaken_for_another():
    x, other = (gkfuse.Graph().input("x", [-1, -1]) for _ in range(2))
    assert x.extents[0] == x.extents[0] != x.extents[1]
    with pytest.raises(ValueError, match="'end' holds None"):
        ops.StridedSlice(x, begin=[1], end=[x.shape[0]], strides=[1])
    with pytest.raises(ValueError, match="another graph"):
        x / other.extents[0]


def test_an_index_counts_from_the_end_and_fails_beyond_it():
    lookup = gkfuse.jit(lambda x, i: ops.Gather(x, i) * 2)
    np.testing.assert_array_equal(lookup(X, np.int32([-1, 0])), X[[-1, 0]] * 2)
    for index in (3, -4):
        with pytest.raises(IndexError, match=f"the index {index} is out of range"):
            lookup(X, np.int32([0, index]))


def test_a_strided_array_is_updated_where_it_lies():
    memory = X.copy()
    gkfuse.jit(lambda x: ops.AssignAdd(x, 10))(memory[:, ::2])
    np.testing.assert_array_equal(memory, X + np.float32([10, 0, 10]))


def test_a_view_of_an_updated_input_shows_the_update_and_every_output_is_written():
    graph = gkfuse.Graph()
    weight, view, other = (graph.input(name, X.shape) for name in ("weight", "view", "other"))
    ops.AssignAdd(weight, other)
    doubled = view * 2
    for output in (doubled, doubled, other):
        graph.output(output)
    memory = X.copy()
    first, second, passed = graph.compile()(memory, memory.T, ones(3, 3))
    np.testing.assert_array_equal([first, second, passed], [(X.T + 1) * 2, (X.T + 1) * 2, ones(3, 3)])


def test_a_copy_of_an_updated_input_is_written_beside_an_empty_tensor():
    graph = gkfuse.Graph()
    weight, rows = graph.input("weight", [-1]), graph.input("rows", [-1, 3])
    graph.output(ops.Identity(ops.AssignAdd(weight, 2)))
    graph.output(rows * 2)
    np.testing.assert_array_equal(graph.compile()(ones(3), ones(0, 3))[0], [3, 3, 3])


def test_a_child_that_is_forked_while_other_threads_compile_and_run_does_not_hang():
    script = """
import os, signal, threading, numpy as np, gkfuse
graph = gkfuse.Graph()
graph.output(graph.input("x", [-1, -1]) * graph.input("y", [-1, -1]))
function, big = graph.compile(threads=2), np.ones((512, 512), np.float32)
busy = threading.Thread(target=lambda: [function(big, y) for y in [big[:1], big[:, :1], *[big] * 300]])
busy.start()
for _ in range(5):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(int(function(big, big[:1, :1] * 2).min() != 2))
    assert os.waitpid(child, 0)[1] == 0
busy.join()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


@pytest.mark.parametrize("shape", [(6,), (2, 3)])
def test_a_scatter_into_a_tensor_may_take_its_rows_from_that_tensor(shape):
    @gkfuse.jit
    def shuffle(x, places):
        ops.Assign(x, ops.TensorScatterUpdate(x, places, ops.Reshape(x * 1, shape=shape)))

    x = np.arange(6, dtype=np.float32)
    shuffle(x, np.int64([1, 2, 3, 4, 5, 0]).reshape(*shape, 1))
    assert x.tolist() == [5, 0, 1, 2, 3, 4]
