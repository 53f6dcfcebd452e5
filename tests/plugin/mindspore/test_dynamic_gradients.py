"""With dynamic shapes, MindSpore's gradients compute shapes, axes and even ranks at run time. They still fuse."""

import numpy as np
import pytest
from host import both_ways


def gradients_at(formula, declared, calls, **options):
    """Of a loss of x and y, and the weight w that it then updates. `calls` has the shapes of x and y for each call."""
    source = f"""
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = ms.Parameter(np.arange(12, dtype="f").reshape(4, 3) / 8, "w")

        def loss(self, x, y):
            z = {formula}
            return (z * z).sum()

        @ms.jit
        def construct(self, x, y):
            (dx, dy), dw = ms.grad(self.loss, (0, 1), self.w)(x, y)
            ops.assign(self.w, dw.clamp(-1, 1))
            return dx, dy

    def run(*tensors):
        net = Net()
        net.set_inputs(*(ms.Tensor(shape=shape, dtype=ms.float32) for shape in {declared}))
        return [net(*tensors[i : i + 2]) for i in range(0, len(tensors), 2)], net.w
    """
    random = np.random.default_rng(0)
    arrays = [random.integers(-4, 4, shape).astype(np.float32) / 4 for call in calls for shape in call]
    outcome = both_ways(source, *arrays, **options)
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * abs(expected).max())
    return outcome


PRODUCTS = "ops.matmul(ops.matmul(x, self.w), ops.matmul(y, self.w).swapaxes(1, 2))"
BATCHES = [[(2, 5, 4), (2, 3, 4)], [(1, 5, 4), (1, 2, 4)], [(3, 1, 4), (1, 6, 4)], [(4, 2, 4), (4, 2, 4)]]


@pytest.mark.parametrize(
    ("formula", "declared", "calls"),
    [
        (PRODUCTS, [(None, None, 4)] * 2, BATCHES),
        ("ops.matmul(x * y + y, self.w)", [(None, 4)] * 2, [[(5, 4), (5, 4)], [(3, 4), (1, 4)], [(1, 4), (2, 4)]]),
        ("ops.matmul(x, self.w).mean(0) + y.sum()", [(None, 4)] * 2, [[(4, 4), (3, 4)], [(1, 4), (2, 4)]]),
        ("ops.matmul(self.w, x) * y", [(None, 3, None), (None,)], [[(2, 3, 5), (5,)], [(1, 3, 2), (1,)]]),
    ],
)
def test_they_fuse_whole_also_where_an_extent_turns_out_to_be_1(formula, declared, calls):
    outcome = gradients_at(formula, declared, calls)
    assert "ShapeCalc" in outcome.fused
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}


@pytest.mark.parametrize("disabled", ["ReduceSum", "Transpose", "Reshape", "MatMulExt"])
def test_a_tensor_of_unknown_rank_never_enters_or_leaves_a_region(disabled):
    assert gradients_at(PRODUCTS, [(None, None, 4)] * 2, BATCHES, disabled_operators=[disabled]).fused


@pytest.mark.parametrize("declared", [(3, 4), (3, None)])
@pytest.mark.parametrize("disabled", [[], ["InplaceScatterSrc"]])
def test_a_gradient_that_scatters_into_zeros_leaves_them_alone(declared, disabled):
    formula = "ops.relu(x).max(axis=1) + 2 * ops.relu(y).min(axis=1) + (-x).max(axis=1) * self.w.sum()"
    assert gradients_at(formula, [declared] * 2, [[(3, 4), (3, 4)]], disabled_operators=disabled).fused


def test_a_batch_and_a_length_that_are_flattened_together_fuse():
    formula = "ops.matmul((x * y).reshape(-1, 4), self.w).tanh()"
    outcome = gradients_at(
        formula, [(None, None, 4)] * 2, [[(2, 5, 4)] * 2, [(3, 2, 4)] * 2], disabled_operators=["Tanh"]
    )
    assert "MatMulExt" in outcome.fused
    assert "MatMulExt" not in outcome.left_out


@pytest.mark.parametrize(
    "formula",
    [
        "ops.matmul(ops.cat([x, y * y, x], 0), self.w)",
        "ops.gather_elements(ops.matmul(x, self.w), 1, x[:, :3].argmax(1, keepdims=True)).sum() * y",
    ],
)
def test_joined_and_gathered_rows_fuse_with_their_gradients(formula):
    outcome = gradients_at(formula, [(None, 4)] * 2, [[(5, 4), (2, 4)], [(1, 4), (3, 4)]])
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}


@pytest.mark.parametrize(
    "formula",
    [
        "x[:, :3] * self.w[: x.shape[0]] + y.sum()",
        "ops.adaptive_avg_pool2d(ops.matmul(x[:, :, None] * y[:, None], self.w)[:, None], (3, 2))",
    ],
)
def test_slices_and_pools_of_a_dynamic_length_fuse_with_their_gradients(formula):
    outcome = gradients_at(formula, [(None, 4)] * 2, [[(rows, 4)] * 2 for rows in (3, 4, 2)])
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}


@pytest.mark.parametrize(("groups", "is_fused"), [(1, True), (4, False)])
def test_a_convolution_along_a_dynamic_length_fuses_where_that_is_no_slower(groups, is_fused):
    source = f"""
    def run(*signals):
        net = nn.SequentialCell(nn.Conv1d(4, 8, 3, group={groups}, weight_init="ones"), nn.ReLU())
        net.set_inputs(ms.Tensor(shape=[2, 4, None], dtype=ms.float32))
        return [net.compile_and_run(signal) for signal in signals]
    """
    signals = [np.random.default_rng(0).integers(-9, 9, (2, 4, length)).astype(np.float32) for length in (50, 1, 17)]
    outcome = both_ways(source, *signals)
    assert ("Conv2D" in outcome.fused) == is_fused
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_array_equal(found, expected)
