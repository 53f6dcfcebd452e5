"""Strides, shared memory, dynamic shapes, and what stays with PyTorch."""

import math

import pytest
import torch
from compiled import both_ways
from torch.nn import functional as F

import gkfuse.torch
from gkfuse.torch._aten import RULES, half_precision


def test_inputs_may_be_permuted_expanded_offset_or_have_gaps():
    base = torch.randn(6, 8, 10)
    inputs = (
        base.permute(2, 0, 1)[:6, :, :6],
        base[0, 0, :6].expand(6, 6, 6),
        base[:, 1:7, 3:9],
        base[:, :6, :6].contiguous().mT,
    )
    assert not both_ways(lambda a, b, c, d: a * b + c - d, inputs).left_out


def test_results_keep_eagers_strides():
    def convolve(x, weight):
        return F.conv2d(x, weight).relu(), x.mT * 2

    arguments = torch.randn(2, 8, 6, 5).to(memory_format=torch.channels_last), torch.randn(4, 8, 3, 3)
    found = both_ways(convolve, arguments).found
    assert [y.stride() for y in found] == [y.stride() for y in convolve(*arguments)]


def test_outputs_share_memory_as_in_eager():
    def views(x):
        y = x + 1
        return y, y[1], x.t(), x.clone(), y.clone()

    x = torch.zeros(3, 2)
    y, row, turned, copy, other = torch.compile(views, backend="gkfuse")(x)
    row += 1
    turned -= 5
    assert (y[1, 0], x[0, 0], copy[0, 0], other[1, 0]) == (2, -5, 0, 1)


def test_inputs_are_updated_after_their_last_read():
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b[1:].add_(old[1:])
        return old, a * b

    assert not both_ways(swap, (torch.randn(4, 3).t(), torch.randn(3, 4))).left_out


def test_inputs_may_overlap():
    def step(whole):
        torch.compile(lambda a, b: a.mul_(b + 1), backend="gkfuse")(whole[:4], whole[2:])
        return whole

    assert step(torch.arange(6.0)).tolist() == [0, 4, 10, 18, 4, 5]


def test_a_cache_of_keys_is_written_only_in_part(tmp_path):
    def decode(cache, place, key):
        cache.index_copy_(2, place, key)
        return (cache * key).sum(-1)

    both_ways(decode, (torch.randn(1, 2, 50, 8), torch.tensor([7]), torch.randn(1, 2, 1, 8)), dump_dir=tmp_path)
    assert "AssignRows" in next(tmp_path.glob("*.after.dot")).read_text()


def test_a_weight_that_changes_behind_pytorchs_back_is_read_anew():
    layer, x = torch.nn.Linear(64, 64), torch.randn(32, 64)
    compiled = torch.compile(layer, backend="gkfuse")
    for _ in range(2):
        torch.testing.assert_close(compiled(x), layer(x))
        layer.weight.data.mul_(-2)


def test_a_dynamic_batch_and_length_compile_twice():
    def block(x, weight):
        batch, length, _ = x.shape
        heads = (x @ weight).view(batch, length, 2, 8).transpose(1, 2)
        y = (
            F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
            .transpose(1, 2)
            .reshape(batch * length, 16)
        )
        return y / length + torch.arange(batch * length)[:, None], x[:, -1] * 2, x[:, length // 2 :].mean()

    calls = [(torch.randn(*sizes, 16), torch.randn(16, 16) / 4) for sizes in ((2, 5), (3, 7), (4, 30), (9, 6))]
    launches = gkfuse.torch.stats()["launches"]
    outcome = both_ways(block, *calls)
    assert (outcome.regions, outcome.left_out) == (2, {})
    assert gkfuse.torch.stats()["launches"] - launches >= 4 * 3


def test_a_slice_may_start_at_a_dynamic_distance_from_the_end():
    calls = [(torch.randn(rows, 3), torch.randn(last, 3)) for rows, last in ((9, 4), (20, 7), (8, 6))]
    assert not both_ways(lambda x, y: x[-y.shape[0] :] * y, *calls, dynamic=True).left_out


def test_a_dynamic_length_may_pass_through_many_unpadded_strides():
    def encoder(x, weight):
        for _ in range(4):
            x = F.conv1d(x, weight, stride=2).tanh()
        frames = x.transpose(1, 2)
        return (frames @ x).softmax(-1) + torch.arange(frames.shape[1]), frames[:, 1:].mean(1)

    calls = [(torch.randn(2, 3, length), torch.randn(3, 3, 5) / 4) for length in (200, 333, 125)]
    assert not both_ways(encoder, *calls).left_out


def test_a_dynamic_quotient_may_change_its_sign(capfd):
    def shifted(x):
        return x + (x.shape[0] - 9) // 2, x * ((9 - x.shape[0]) // 2)

    outcome = both_ways(shifted, *((torch.randn(length),) for length in (20, 2, 8, 9)), dynamic=True)
    assert outcome.left_out == {"mul": "it has a dynamic integer that may be negative"}
    assert "runs unfused" not in capfd.readouterr().err


def test_an_unknown_operator_cuts_only_what_waits_for_it():
    outcome = both_ways(lambda x, y: (x.exp() * y.lgamma()).digamma() + x, (torch.rand(5) + 1, torch.rand(5) + 3))
    assert outcome.left_out == dict.fromkeys(("lgamma", "digamma"), "gkfuse has no translation for it")
    assert outcome.regions == 2


def test_shapes_that_depend_on_data_and_branches_stay_with_pytorch():
    def select(x):
        return (x * 2)[x > 0].exp().sum() + torch.cond(x.sum() > 0, torch.sin, torch.cos, (x + 1,))

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert "mul" in both_ways(select, (torch.randn(9),), (-torch.rand(9),)).fused


@pytest.mark.parametrize("x", [torch.ones(0, 3), torch.ones(3, dtype=torch.complex64), torch.ones(3, device="meta")])
def test_other_tensors_are_left_alone(x):
    launches = gkfuse.torch.stats()["launches"]
    y = torch.compile(lambda x: F.silu(x) * 2, backend="gkfuse")(x)
    assert (y.shape, y.dtype, y.device, gkfuse.torch.stats()["launches"]) == (x.shape, x.dtype, x.device, launches)


def test_autocast():
    layer = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.LayerNorm(32), torch.nn.Linear(32, 4))
    with torch.autocast("cpu", torch.bfloat16):
        outcome = both_ways(layer, (torch.randn(8, 32),), tolerance=2e-2)
    assert (outcome.found.dtype, outcome.left_out) == (torch.bfloat16, {})


@pytest.mark.parametrize("is_native", [False, True])
def test_large_bfloat16_products_go_to_the_faster_side(monkeypatch, is_native):
    monkeypatch.setattr(half_precision, "_native_types", lambda: {torch.bfloat16} if is_native else set())

    def layers(x, weight, image, filters):
        return F.linear(x, weight, weight[0]), x[:4] @ weight, F.conv2d(image, filters)

    shapes = (64, 256), (256, 256), (2, 32, 18, 18), (32, 32, 3, 3)
    outcome = both_ways(layers, tuple(torch.randn(shape).bfloat16() / 8 for shape in shapes), tolerance=2e-2)
    assert outcome.left_out.keys() == ({"addmm", "convolution"} if is_native else set())
    assert "mm" in outcome.fused


def test_a_large_backward_pass_is_cut_so_that_saved_tensors_are_freed():
    def layers(x, *weights):
        for weight in weights:
            x = (x @ weight).tanh()
        return x

    def regions_for(rows):
        torch.compiler.reset()
        weights = [(torch.randn(64, 64) / 8).requires_grad_() for _ in range(4)]
        return both_ways(layers, (torch.randn(rows, 64), *weights), tolerance=1e-3).regions

    assert regions_for(16) == 2
    assert regions_for(1 << 13) > 3


def test_checkpointing_draws_the_same_dropout_again():
    def block(x):
        return torch.utils.checkpoint.checkpoint(lambda x: F.dropout(x.exp(), 0.5).sin(), x, use_reentrant=False)

    assert "exp" in both_ways(block, (torch.randn(50, requires_grad=True),)).fused


def test_a_tensor_may_be_assigned_its_own_rows():
    def shuffle(x, places):
        x[places] = x * 1

    both_ways(shuffle, (torch.arange(6.0), torch.tensor([1, 2, 3, 4, 5, 0])), tolerance=0)


def test_a_gradient_may_be_only_a_flag_for_zero_or_a_negation():
    square, x = torch.compile(lambda x: x * x, backend="gkfuse"), torch.ones(4, requires_grad=True)
    assert torch.autograd.grad(torch.sgn(square(x)).sum(), x)[0].tolist() == [0] * 4
    assert torch.autograd.grad(square(x), x, torch._neg_view(torch.ones(4)))[0].tolist() == [-2] * 4


def test_a_dynamic_integer_may_be_huge_or_not_fit_the_tensors_type():
    def formulas(x, y):
        return y + y.shape[0] * 10**13 // 3, x.clamp(max=y.shape[0]), y.float().var(0, correction=x.shape[0])

    outcome = both_ways(formulas, (torch.tensor([1, 100, 200]).byte(), torch.arange(300)), dynamic=True)
    assert outcome.left_out.keys() == {"clamp", "var"}


def test_a_fault_in_a_rule_leaves_its_operator_to_pytorch(monkeypatch, capfd):
    monkeypatch.setitem(RULES, torch.ops.aten.sin.default, lambda _out, _x: 1 / 0)
    assert both_ways(lambda x: x.sin() * 2, (torch.randn(3),)).left_out.keys() == {"sin"}
    assert "ZeroDivisionError" in capfd.readouterr().err


class Scaling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z, scale):
        ctx.inverse = 1 / scale
        return z / scale

    @staticmethod
    def backward(ctx, slope):
        return slope * ctx.inverse, None


@pytest.mark.parametrize(
    "read",
    [
        lambda z, b: F.mse_loss(z, b[torch.arange(16) % 4]),
        lambda z, b: F.mse_loss(z, b.clone()[torch.arange(16) % 4]),
        lambda z, b: (z / (b.T[1] + 1).sqrt()).sum(),
        lambda z, b: (z - b[0]).square().sum(),
        lambda z, b: (z + b[:, 0]).sin().sum(),
        lambda z, b: Scaling.apply(z, b[1]).sum(),
    ],
)
@pytest.mark.parametrize("kind", ["updated in the graph", "parameter", "with gaps"])
def test_a_gradient_sees_an_input_as_it_was_before_its_update(read, kind):
    def forward(z, b):
        loss = read(z, b)
        if kind == "updated in the graph":
            b.mul_(0.5)
        return loss

    def gradient(function):
        z, b = torch.linspace(-1, 1, 64).view(16, 4).requires_grad_(), torch.arange(1.0, 33.0).view(4, 8)[:, 1::2]
        b = {"with gaps": b, "parameter": torch.nn.Parameter(b.clone())}.get(kind, b.clone())
        loss = function(z, b)
        b.data.add_(1)
        return torch.autograd.grad(loss, z)

    torch.testing.assert_close(gradient(torch.compile(forward, backend="gkfuse")), gradient(forward))


def test_an_output_may_be_updated_if_eager_does_not_save_it():
    def forward(z):
        y = z + 1
        return y, (y * 2).sin()

    def gradient(function):
        z = torch.linspace(-2, 1, 8).requires_grad_()
        y, waves = function(z.flip(0))
        return torch.autograd.grad((y.relu_() + waves).sum(), z)

    torch.testing.assert_close(gradient(torch.compile(forward, backend="gkfuse")), gradient(forward))


def test_a_nested_region_has_a_gradient():
    block = torch.compiler.nested_compile_region(lambda z, b: (z + b).sin())
    both_ways(lambda z, b: block(block(z, b), b), (torch.randn(4, 3, requires_grad=True), torch.randn(3)))


def test_a_region_with_a_dynamic_float_can_run_unfused():
    calls = [(torch.randn(n, 3, requires_grad=True),) for n in (5, 7)]
    assert not both_ways(lambda x: x * (1 / x.shape[0]), *calls, dynamic=True, max_kernels=0).fused


def test_a_convolutional_network_fuses_whole_when_its_last_batch_is_smaller():
    def network(x, first, second, mean, variance):
        hidden = F.batch_norm(F.conv2d(x, first), mean, variance, training=True)
        return F.conv_transpose2d(hidden.relu(), second, stride=2)

    def arguments(batch):
        weights = [torch.randn(shape, requires_grad=True) for shape in ((4, 3, 3, 3), (4, 2, 3, 3))]
        return torch.randn(batch, 3, 8, 8, requires_grad=True), *weights, torch.zeros(4), torch.ones(4)

    assert not both_ways(network, *map(arguments, (4, 3, 5)), tolerance=2e-4).left_out


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_floats_that_depend_on_a_dynamic_size_are_fused(dtype):
    def scale(x):
        n = x.shape[0]
        return x / math.sqrt(n), x * n**-0.5, x + n / (n - 1), x - 0.1 * n

    calls = [((torch.randn(n, 3) * 9).to(dtype),) for n in (5, 7)]
    assert not both_ways(scale, *calls, dynamic=True).left_out
