"""ATen's operators, and their gradients, against eager."""

import math

import pytest
import torch
from compiled import both_ways
from torch.nn import functional as F

SPECIAL = torch.tensor([0.0, -0.0, 1, -1, 0.5, -2.5, 3e9, -1e30, math.inf, -math.inf, math.nan])


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).requires_grad_()


def assert_is_whole(function, *arguments, **settings):
    outcome = both_ways(function, arguments, **settings)
    assert outcome.fused
    assert not outcome.left_out


def test_functions_at_special_values():
    names = (
        "abs acos asin atan ceil cos erf exp expm1 floor log log1p log2 neg relu round rsqrt sigmoid sign sin sqrt tanh"
    )
    functions = [getattr(torch, name) for name in names.split()]

    def formulas(x, y):
        binary = [x + y, x / y, x.maximum(y), x.atan2(y), x < y, x != y, x.clamp(-1, 1), x**0.5, x**-0.5, x**3]
        return [function(x) for function in functions] + binary

    assert_is_whole(formulas, SPECIAL, SPECIAL[:, None])


def test_casts_and_promotion():
    def formulas(x, i, b, h):
        casts = [x.int(), x.long(), x[:6].to(torch.uint8), x.bool(), x.half()]
        return [
            *casts,
            i / 2,
            i * 0.5,
            i // -2,
            i % -3,
            i + b,
            i > 0.5,
            b + b,
            b ^ (i > 0),
            h * 1.1,
            h + i,
            h == 0.1,
            b.sum(),
        ]

    i = torch.arange(-5, 6)
    assert_is_whole(formulas, SPECIAL, i, i % 2 == 0, torch.full((11,), 0.1).bfloat16(), tolerance=0)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
def test_bits(dtype):
    def formulas(x, n):
        return x & n, x | 9, x ^ n, ~x, x << n, x >> n, x >> 4, torch.bitwise_left_shift(x, 2)

    x, n = torch.tensor([0, 1, -1, 77, -100, 2**40]), torch.tensor([0, 1, 7, 8, 31, 32, 63, 64, -1])
    assert_is_whole(formulas, x.to(dtype), n.to(dtype)[:, None], tolerance=0)


def test_a_logarithm_that_picks_a_bucket_is_pytorchs_own():
    def buckets(distances, x):
        return (torch.log(distances.float() / 8) / math.log(16) * 8).long(), torch.log(x * distances)

    outcome = both_ways(buckets, (torch.arange(8, 4000), torch.rand(3992)))
    assert "log" in outcome.fused
    assert outcome.left_out.keys() == {"log"}


LAYERS = {
    "activations": lambda x: F.gelu(x) + F.gelu(x, approximate="tanh") + F.silu(x) + F.hardswish(x) + F.elu(x),
    "softmax": lambda x: (x.softmax(1), x.log_softmax(-1)),
    "norms": lambda x: (F.layer_norm(x, (8,), x[0, 0, 0], x[0, 0, 1]), F.group_norm(x, 2), F.rms_norm(x, (8,))),
    "reductions": lambda x: (
        x.sum((0, 2)),
        x.mean(),
        x.amax(1),
        x.max(-1),
        x.var(2),
        x.argmin(),
        x.cumsum(1),
        x.norm(),
    ),
    "views": lambda x: (x.transpose(1, 3).reshape(2, -1)[:, 3:-2:2] * 2, x[1, :, -1].exp(), x.chunk(3, 2)[1] + 1),
    "moves": lambda x: (torch.cat([x, -x], 1), torch.stack([x, x]), x.flip(1).roll(2, 2), x.repeat(2, 1, 2, 1).tril(1)),
    "pads": lambda x: F.pad(x, (1, 2, -1, 0), value=3.0),
    "products": lambda x: (
        x @ x.mT,
        F.linear(x, x[0, 0], x[0, 1, :, 0]),
        torch.baddbmm(x[0, :, :, :6], x[0], x[1].mT, beta=2),
    ),
    "pools": lambda x: (F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, True), F.adaptive_avg_pool2d(x, (2, 3))),
    "a write to a slice": lambda x: (y := x * 2, y[:, 1:3].mul_(x[:, :2]), y[0, :, ::2].zero_())[0],
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradient(name):
    assert_is_whole(LAYERS[name], normal(2, 4, 6, 8))


@pytest.mark.parametrize(
    ("function", "image", "filters", "settings"),
    [
        (F.conv1d, (2, 4, 11), (6, 4, 3), {"stride": 2, "padding": 1}),
        (F.conv2d, (2, 4, 9, 8), (6, 2, 3, 2), {"groups": 2, "dilation": (2, 1), "padding": (1, 0)}),
        (F.conv3d, (1, 2, 5, 4, 6), (6, 2, 2, 3, 3), {"stride": (1, 1, 2)}),
        (F.conv_transpose2d, (2, 4, 5, 4), (4, 6, 3, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
    ],
)
def test_convolutions(function, image, filters, settings):
    assert_is_whole(lambda *xs: function(*xs, **settings), normal(*image), normal(*filters), normal(6))


def test_batch_norm_updates_its_statistics():
    def normalise(x, mean, variance, gain):
        return F.batch_norm(x, mean, variance, gain, gain, training=True)

    assert_is_whole(normalise, normal(3, 4, 5, 5), torch.zeros(4), torch.ones(4), normal(4))


def test_indices():
    def formulas(x, i):
        taken = [F.embedding(i, x, padding_idx=1), x[-1 - i], x[i[0, :, None], i[1]], x.gather(1, i)]
        return [*taken, x.scatter_add(1, i, x[:2, :3]), F.cross_entropy(x[:3], i[0], ignore_index=2)]

    assert_is_whole(formulas, normal(5, 6), torch.tensor([[4, 1, 2], [0, 0, 3]]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_attention_with_grouped_keys_and_a_query_that_sees_nothing(dtype):
    def attend(q, k, v, mask):
        masked = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
        return masked, F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3, enable_gqa=True)

    mask = (torch.rand(9, 9) < 0.7).index_fill(0, torch.tensor(3), False)
    operands = [normal(2, heads, 9, 16, dtype=dtype) for heads in (4, 2, 2)]
    assert_is_whole(attend, *operands, mask, tolerance=2e-5 if dtype == torch.float32 else 5e-2)


def test_dropout_draws_eagers_masks_and_cuts_no_region():
    outcome = both_ways(lambda x: F.dropout(F.dropout(x.mT.exp(), 0.3) + 1, 0.5), (normal(30, 20),))
    assert outcome.left_out == {"dropout_mask": "it draws from PyTorch's generator"}
    assert outcome.regions == 2


def test_stochastic_depth_cuts_no_region():
    def drop_rows(x):
        return (x * 2 * (x + 1).new_empty(30, 1).bernoulli_(0.5)).exp()

    assert both_ways(drop_rows, (torch.randn(30, 4),)).regions == 1


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x, i: F.embedding(-i, x), IndexError),
        (lambda x, i: x[i * 5], IndexError),
        (lambda x, i: x.gather(0, -i[None]), RuntimeError),
        (lambda x, i: F.cross_entropy(x[:2], i * 9), IndexError),
        (lambda x, i: i // (i - 1), RuntimeError),
    ],
)
def test_an_error_is_eagers(function, error):
    arguments = torch.ones(4, 3), torch.tensor([0, 1])
    messages = []
    for variant in (function, torch.compile(lambda x, i: function(x, i) * 2, backend="gkfuse")):
        with pytest.raises(error) as raised:
            variant(*arguments)
        messages.append(str(raised.value).splitlines()[0])
    assert messages[0] == messages[1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_scalars_are_rounded_to_half_precision_where_eager_rounds_them(dtype):
    def formulas(x, large, tiny):
        return x * large, x / large, x * 0 / tiny, x * 1.003, x - 2049, x + 0.1

    x = torch.tensor([0.001, 0.5, 0, 0.7]).to(dtype)
    assert_is_whole(formulas, x, torch.tensor(70000.0), torch.tensor(1e-8), tolerance=0)


def test_a_pool_picks_the_last_nan():
    x = torch.tensor([[[[math.nan, 1, 5, 5], [2, math.nan, 0, 1]]]], requires_grad=True)
    assert_is_whole(lambda x: F.max_pool2d(x, 2, return_indices=True), x, tolerance=0)


def test_the_logarithm_of_a_power_of_2_is_exact():
    for dtype in (torch.float32, torch.float64):
        both_ways(lambda x: x.log2(), (2 ** torch.arange(60, dtype=dtype),), tolerance=0)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x.half().masked_fill(x > 0, -1e9),
        lambda x: x.index_put((torch.arange(1),), x[:1].double()),
        lambda x: x.index_copy(0, torch.arange(1).int(), x[:1]),
    ],
)
def test_what_eager_refuses_is_refused(formula):
    for function in (formula, torch.compile(formula, backend="gkfuse")):
        with pytest.raises(RuntimeError):
            function(torch.ones(3))


def test_losses_and_sums_by_index():
    def formulas(x, labels, slope):
        losses = [F.cross_entropy(x, labels, reduction=kind, ignore_index=2) for kind in ("none", "mean", "sum")]
        added = x.index_add(1, labels[0, 0], x[:, :2], alpha=2)
        pointwise = F.binary_cross_entropy_with_logits(x, x.detach().sigmoid()), F.logsigmoid(x), F.prelu(x, slope)
        return *losses, added, *pointwise, x.logsumexp(1), torch.xlogy(x, x * x)

    x, slope = (torch.randn(shape, requires_grad=True) for shape in ((2, 4, 3, 2), (4,)))
    assert_is_whole(formulas, x, torch.randint(4, (2, 3, 2)), slope)


def test_operators_of_lists_are_fused_one_by_one():
    def step(*tensors):
        weights, gradients = list(tensors[:2]), list(tensors[2:])
        torch._foreach_mul_(gradients, 1 / sum(torch._foreach_norm(gradients)))
        torch._foreach_addcdiv_(weights, gradients, torch._foreach_maximum(gradients, 0.5), [0.1, 0.2])
        torch._foreach_add_(weights, gradients, alpha=-2)

    assert_is_whole(step, *(torch.randn(size) for size in (3, 5, 3, 5)))
