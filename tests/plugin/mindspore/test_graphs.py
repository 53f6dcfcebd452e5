"""Graphs of every shape that MindSpore makes give the same results with gkfuse."""

import os
import subprocess

import mindspore as ms
import numpy as np
import pytest
from host import both_ways, load

import gkfuse.mindspore
from networks import JOBS

X, Y = np.random.default_rng(0).normal(size=(2, 6, 20)).astype(np.float32)

WEIGHTS = """
class Base(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w, self.v = (ms.Parameter(np.full((6, 20), 1.5, "f"), name) for name in "wv")
"""


def same_results(source, *arrays, **options):
    outcome = both_ways(source, *(arrays or (X, Y)), **options)
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    return outcome


def stateful(body):
    """Runs `body` twice as the method of a cell with two weights, and returns those too."""
    lines = "".join(f"        {line.strip()}\n" for line in body.split(";"))
    return same_results(
        f"{WEIGHTS}    @ms.jit\n    def construct(self, x, y):\n{lines}"
        "def run(x, y):\n    net = Base()\n    return net(x, y).copy(), net(y, x), net.w, net.v\n",
        *np.rint(4 * np.stack([X, Y])),  # Products of whole numbers are exact, in whatever order a library adds them.
    )


@pytest.mark.parametrize(
    "body",
    [
        "a = self.w * x; ops.assign(self.w, y * 2); return a + self.w",
        "a = self.w + 0; ops.assign(self.w, self.v * x); ops.assign(self.v, a); return self.w - self.v",
        "ops.assign(self.w, x * 2); ops.assign_add(self.w, y); ops.assign_sub(self.w, self.w * x); return self.w * 1",
        "a = ops.matmul(self.w, x.transpose(1, 0)); ops.assign(self.w, -y); return ops.matmul(a, self.w) + x",
        "ops.assign(self.w, self.w.reshape(20, 6).transpose(1, 0) * x); return self.w + y",
        "a = self.w * x; ops.scatter_add(self.w, ms.Tensor([1]), y[:1]); return a + self.w * x",
        "return ops.matmul(ops.assign_add(self.w, x * y), y.transpose(1, 0))",
        "ops.assign(self.w, x + y); ops.assign(self.v, x + y); return x + y",
    ],
)
def test_reads_and_updates_keep_their_order(body):
    assert stateful(body).fused


@pytest.mark.parametrize(
    "body",
    [
        "a = x * y; b = a.T; a.add_(y); return b * 2 + 1",
        "a = x * y; a[1:3].mul_(y[0] + 1); return a * 2 + 1",
        "b = self.w.T; ops.assign(self.w, x * y); return b * 2 + 1",
        "a = x * y; b = a + 1; a.mul_(x); return (a + 1) * b",
        "return (x * y + 1).T",
    ],
)
def test_views_and_tensors_updated_in_place_keep_their_meaning(body):
    assert stateful(body).fused


@pytest.mark.parametrize(
    "body",
    [
        "ops.assign_add(self.w, x); return self.w.copy()",
        "ops.assign_add(self.w, x); return self.w + 0",
        "ops.assign_add(self.w, x); return ops.Identity()(self.w)",
        "a = self.w * x; self.v.mul_(0.5); ops.assign_add(self.w, x); return a",
        "a, b = ops.split(self.w, 3); self.w.copy_(x); return b - a",
        "self.v += 1; return self.w * self.v + x",
        "self.v.mul_(0.5); self.v.add_(self.w * x); return self.v * y",
        "self.w[1] = x[2] * 2; return self.w * y",
        "a = x * y; a[:, 2:5] = y[:, :3]; return a + self.w",
        "a = mint.transpose(self.w, 0, 1); ops.assign_add(self.w, x); return a * 2",
        "a = self.w.reshape(20, 6); ops.assign_add(self.w, x); return a",
        "ops.assign_add(self.w, x); return self.w.reshape(20, 6)",
        "a = self.w.copy().reshape(20, 6); ops.assign_add(self.w, x); return a",
        "a = self.w.contiguous(); a.add_(x); return a * y",
        "a = self.w.contiguous(); self.w.add_(x); return a * y",
        "a = mint.transpose(self.w, 0, 1).contiguous(); self.w.add_(x); return a * 2",
    ],
)
def test_copies_views_and_in_place_methods_fuse_whole(body):
    outcome = stateful(body)
    assert outcome.fused
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}


def test_a_returned_reshape_that_races_with_an_update_leaves_the_graph_to_mindspore():
    outcome = stateful("a = self.w.reshape(20, 6); ops.assign_add(self.w, a.T); return a")
    assert not outcome.fused
    assert any("Reshape after the update" in reason for reason in outcome.left_out.values())


@pytest.mark.parametrize("shape", [(), (6, 20)])
def test_a_captured_tensor_may_change_between_calls(shape):
    source = f"""
    scale = ms.Tensor(np.full({shape}, 3, "f"))

    @ms.jit
    def step(x, y):
        return x * scale + y

    def run(x, y):
        first = step(x, y).copy()
        scale.copy_(ms.Tensor(np.full({shape}, 5, "f")))
        return first, step(x, y)
    """
    assert "Mul" in same_results(source).fused


def test_a_float_wraps_on_its_way_into_an_integer_weight():
    source = """
    @ms.jit
    def step(pixels, counts, x):
        pixels.copy_(x)
        counts.add_(300.0)

    def run(x):
        pixels, counts = (ms.Parameter(np.ones(3, np.uint8), name) for name in "pc")
        step(pixels, counts, x)
        return pixels, counts
    """
    assert "InplaceCopy" in same_results(source, np.float32([450, -1.5, 7])).fused


def test_a_mapped_operator_gives_each_row_its_own_value():
    source = """
    def fill(x, mask, value):
        return ops.MaskedFill()(x, mask, value)

    @ms.jit
    def run(x, y):
        return ms.vmap(fill)(x[:, :6], y[:, :6] > 0, x[:, 7]) * 2 + 1
    """
    assert "batch_rank" in same_results(source).left_out["MaskedFill"]


def test_an_index_out_of_range_is_the_hosts_error():
    gkfuse.mindspore.enable()
    lookup = load("@ms.jit\ndef run(x, i):\n    return ops.gather(x * 2, i, 0) + 1").run
    np.testing.assert_array_equal(lookup(ms.Tensor(X), ms.Tensor([-1, 2])).asnumpy(), X[[-1, 2]] * 2 + 1)
    with pytest.raises(RuntimeError, match="the index 6 is out of range"):
        lookup(ms.Tensor(X), ms.Tensor([6, 2])).asnumpy()


def with_shared_parameters(rest):
    source = f"""
    @ms.jit
    def step(a, b, x):
        ops.assign_add(a, x * 2)
        {rest}

    def run(x, y):
        a, b = ms.Parameter(y, "a"), ms.Parameter(y, "b")
        b.set_data(a)
        assert a.data_ptr() == b.data_ptr()
        return step(a, b, x), step(a, b, x), a, b
    """
    return same_results(source)


@pytest.mark.parametrize("rest", ["return b * x", "c = b * x; ops.assign(a, c + b); return c - b"])
def test_a_parameter_that_is_updated_may_be_read_under_another_name(rest):
    assert not with_shared_parameters(rest).left_out


def test_two_parameters_that_are_updated_may_share_memory():
    outcome = with_shared_parameters("ops.assign_add(b, x * x); return a + x")
    assert "'a' is updated and shares memory with 'b'" in outcome.left_out["AssignAdd"]


def across_graphs(body, **options):
    """A branch on a dynamic length cuts the method into several graphs. It runs on 6, 2 and 5 rows."""
    lines = "".join(f"        {line.strip()}\n" for line in body.split(";"))
    source = f"""{WEIGHTS}    @ms.jit
    def construct(self, x, y):
{lines}
def run(*rows):
    net = Base()
    net.set_inputs(*[ms.Tensor(shape=[None, 20], dtype=ms.float32)] * 2)
    return [net(x, y) for x, y in zip(rows, (rows[0], rows[1], rows[1]))], net.w
"""
    whole = np.rint(4 * X)
    return same_results(source, whole, whole[:2], whole[:5], **options)


@pytest.mark.parametrize(
    "condition",
    ["x.shape != y.shape", "x.shape[0] - 5 < 0", "not x.shape[0] * 2 >= y.shape[0] + 6", "x.shape[0] % 2 == 0"],
)
def test_a_region_gives_the_condition_of_a_branch_and_the_lengths_behind_it(condition):
    body = f"n = x.shape[0]; z = x * 2; z = z + 1 if {condition} else z * z; return z.sum(0) * n"
    assert not [op for op in across_graphs(body).left_out if op.startswith(("Scalar", "Shape", "Bool", "tuple"))]


def test_a_reshape_that_is_returned_is_a_copy_which_a_region_makes():
    outcome = across_graphs("z = x * 2; return z, z.reshape(-1, 5), y.reshape(-1)")
    assert not outcome.left_out


def test_a_weight_may_be_loaded_in_one_graph_and_updated_in_the_next():
    body = "w = self.w; z = ops.matmul(x, w.T); z = z + 1 if x.shape[0] > 4 else -z;"
    outcome = across_graphs(body + "ops.assign(self.w, ops.matmul(z, w).sum(0).clamp(-2, 2) + w); return z")
    assert "Assign" in outcome.fused - set(outcome.left_out)


def test_graphs_that_return_shapes_can_be_dumped(tmp_path):
    across_graphs("z = x * 2 if x.shape[0] > 4 else x + 1; return z, x.shape", dump_dir=tmp_path)
    assert len(list(tmp_path.glob("*.before.gkf"))) == len(list(tmp_path.glob("*.after.gkf"))) > 1


def test_an_input_may_be_a_view_of_an_updated_weight():
    source = """
    @ms.jit
    def step(w, x):
        ops.assign_sub(w, x * 0.5)
        return x * 2

    def run(x, y):
        w = ms.Parameter(x[:, :6].copy(), "w")
        return step(w, w.T).copy(), step(w, w.T).copy(), step(w, y[:, 3:9]), w
    """
    same_results(source)


def test_the_notes_of_stock_wrappers_keep_nothing_from_fusing():
    source = """
    def run(x, y):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(20, 8, activation="tanh"), nn.Dense(8, 1))
        net[0].recompute()
        slopes = ms.grad(net, None, net.trainable_params())

        @ms.jit
        def step(x):
            return ops.clip_by_global_norm(slopes(x))

        return step(x)
    """
    assert not [reason for reason in both_ways(source, X, Y).left_out.values() if "attribute" in reason]


def test_an_input_may_be_a_view_with_strides():
    source = """
    @ms.jit
    def step(x, y):
        return x * y + x

    def run(x, y):
        return step(mint.transpose(x, 0, 1)[2:8], y[:, 3:15:2])
    """
    assert same_results(source).fused == {"Mul", "Add"}


def test_a_region_never_closes_a_cycle_through_mindspores_nodes():
    source = """
    @ms.jit
    def run(x, y):
        a = x * y
        b = ops.depend(x + 1, ops.asinh(a))
        return a + b + ops.asinh(a - y)
    """
    assert set(same_results(source).left_out) == {"Asinh"}


def test_tuples_nest_repeat_and_pass_through():
    source = """
    @ms.jit
    def step(pair, scale):
        parts = ops.split(pair[0] * pair[1], 2)
        return parts, (parts[1] + 1, pair[0], 3), parts[0], parts[0], ops.concat(parts) * scale

    def run(x, y):
        return step((x, y), 2), step(ms.mutable((x, y)), ms.mutable(3.0))
    """
    assert {"Mul", "Split", "Concat"} <= same_results(source).fused


def test_branches_and_loops():
    source = """
    @ms.jit
    def step(x, y):
        count = ms.Tensor(0)
        while count < 3:
            x = x * y + 1 if (x * y).max() > 4 else x - y * 2
            count = count + 1
        return x * 2

    def run(x, y):
        return step(x, y), step(x * 0, y)
    """
    assert {"Mul", "Add", "Sub"} <= same_results(source).fused


def test_the_gradient_of_a_jitted_function_taken_in_eager_code():
    source = """
    @ms.jit
    def forward(x, y):
        return ops.relu(x * y + x) * y

    run = ms.value_and_grad(forward, (0, 1))
    """
    assert {"ReLU", "ReluGrad"} <= same_results(source).fused


def test_graph_mode():
    source = """
    class Net(nn.Cell):
        def construct(self, x, y):
            return x * y + x

    def run(x, y):
        ms.set_context(mode=ms.GRAPH_MODE)
        try:
            return Net()(x, y)
        finally:
            ms.set_context(mode=ms.PYNATIVE_MODE)
    """
    assert same_results(source).fused == {"Mul", "Add"}


def test_dynamic_shapes_one_of_which_turns_out_to_be_1():
    source = """
    class Net(nn.Cell):
        @ms.jit
        def construct(self, x, y, z):
            return (x * y + x).reshape(-1), (z * 2 + 1) * y

    def run(x, y):
        net = Net()
        net.set_inputs(*[ms.Tensor(shape=[None, 20], dtype=ms.float32)] * 2, y[0].copy())
        return [net(x[:m].copy(), y[:n].copy(), y[0].copy()) for m, n in ((6, 6), (3, 3), (1, 4), (5, 1))]
    """
    assert same_results(source).left_out.keys().isdisjoint({"Add", "Mul"})


def test_shapes_that_do_not_fit_are_a_value_error_that_names_them():
    gkfuse.mindspore.enable()
    net = load("class Net(nn.Cell):\n    @ms.jit\n    def construct(self, x, y):\n        return x * y + 1").Net()
    net.set_inputs(*[ms.Tensor(shape=[None, 20], dtype=ms.float32)] * 2)
    with pytest.raises(ValueError, match=r"gkfuse: .* \[6,20\] and \[4,20\] do not broadcast"):
        net(ms.Tensor(X), ms.Tensor(Y[:4])).asnumpy()


def test_any_number_of_batch_sizes_and_lengths_share_their_kernels(tmp_path):
    source = """
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.norm, self.total = nn.LayerNorm((8,)), ms.Parameter(np.zeros(8, "f"))

        @ms.jit
        def construct(self, x, mask):
            y = self.norm(x)
            ops.assign_add(self.total, y.sum((0, 1)))
            return ops.softmax(ops.matmul(y, x.swapaxes(1, 2)) + mask), self.total * 1

    def run():
        net, random = Net(), np.random.default_rng(0)
        net.set_inputs(*(ms.Tensor(shape=[None, None, last], dtype=ms.float32) for last in (8, None)))
        shapes = [((b, n, 8), (b, rows, n)) for b in (1, 2, 5) for n in (1, 3, 17, 40) for rows in (n, 1)]
        return [net(*(ms.Tensor(random.random(shape, "f")) for shape in pair)) for pair in shapes]
    """
    before = gkfuse.mindspore.stats()["kernels"]
    outcome = both_ways(source, capture_dir=tmp_path / "kernels")
    assert outcome.fused >= {"LayerNorm", "Softmax", "AssignAdd"}
    assert gkfuse.mindspore.stats()["kernels"] - before < 10
    subprocess.run([os.environ["GKFUSE"], "replay", "--no-fallback", tmp_path / "kernels"], check=True)
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_empty_tensors_stay_with_mindspore():
    outcome = same_results("@ms.jit\ndef run(x, y):\n    return x * y + x", X[:0], Y[:0])
    assert not outcome.fused


@pytest.mark.parametrize("network", JOBS)
def test_a_network_trains_alike_and_its_kernels_replay(network, tmp_path):
    def losses():
        ms.set_seed(0)
        job, random = JOBS[network](8), np.random.default_rng(0)
        step = job.compile_step()
        return [step(*map(ms.Tensor, job.batch(random))).item() for _ in range(3)]

    expected, before = losses(), gkfuse.mindspore.stats()
    gkfuse.mindspore.enable(check=True, capture_dir=tmp_path / "kernels")
    np.testing.assert_allclose(losses(), expected, rtol=1e-4)
    new = {name: count - before[name] for name, count in gkfuse.mindspore.stats().items()}
    assert new["checks"] == new["launches"] == 3 * new["kernels"] > 0
    assert new["mismatches"] == new["failed_regions"] == 0
    subprocess.run([os.environ["GKFUSE"], "replay", "--no-fallback", tmp_path / "kernels"], check=True)
