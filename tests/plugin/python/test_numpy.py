"""Code that is written for numpy, on Values and on arrays."""

import inspect
import random

import numpy as np
import pytest

import gkfuse
from gkfuse import ops

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "x": RANDOM.standard_normal((2, 3, 4), np.float32),
    "w": RANDOM.standard_normal((4, 5), np.float32),
    "n": RANDOM.integers(-3, 3, (3, 4), np.int32),
    "h": RANDOM.standard_normal(4).astype(np.float16),
    "u": np.uint8([0, 200, 255, 7]),
}
FAMILIES = {
    "promotion": """
        x + n, x * h, n / 2, n * 2.5, u + 100, u + n, (x > 0) + 1, (x > 0) + (x < 1), h * 0.1, n ** 2, np.sqrt(u),
        x * np.arange(4), np.ones(4, "f") - h, ~n, ~u, ~(x > 0), n & 5, (n ^ 3) << 2, u >> 1, x.astype(np.float16),
        +x
    """,
    "functions": """
        np.exp(x), np.tanh(n), np.log2(u + 1.0), np.exp2(x), np.log10(abs(x)), np.maximum(x, 0), np.sign(n),
        np.arctan2(x, h), np.floor(x), np.isnan(x), np.isfinite(n), np.logical_and(n, x), np.logaddexp(x, h),
        np.square(n), np.where(n > 0, x, -np.inf), np.where(n, 1, 0), x.clip(-1, 0.5), np.clip(n, 0, None),
        x.round(1), np.round(n)
    """,
    "reductions": """
        x.sum(), x.sum((0, -1), keepdims=True), x.sum(()), n.sum(0), u.sum(), (x > 0).sum(1), n.mean(), h.mean(),
        x.max(axis=1), np.min(n), (x > 0).max(0), n.prod(1), n.any(0), (x > 0).all(), x.var(-1, ddof=1), n.std(),
        x.argmax(), x.argmin(1, keepdims=True), x.cumsum(1), u.cumsum(), np.linalg.norm(x, axis=-1),
        np.linalg.norm(h, 1), np.sort(x), x.argsort(1)
    """,
    "shapes": """
        x.T, x.reshape(-1, 4), x.reshape((4, 6)), x.transpose(1, 0, 2), x.swapaxes(0, -1), np.moveaxis(x, 0, -1),
        x.flatten(), np.expand_dims(x, (0, -1)).squeeze(0), x[:1].squeeze(), np.broadcast_to(h, (2, 4)),
        np.flip(x, 1), np.concatenate([x[0], n], -1), np.stack([h, h * 2], 1), np.hstack([n, n]), np.vstack([u, u]),
        *np.split(x, 2, -1), *np.split(w, [1, 3]), x.repeat(2, 1), np.repeat(u, [1, 0, 2, 1]), np.tile(n, (2, 1, 2)),
        np.roll(x, 1, -1), np.roll(n, -5), np.pad(n, ((1, 0), (0, 2)), constant_values=7), np.pad(w, 1, "reflect"),
        np.tril(w), np.triu(w, 1), np.zeros_like(n), np.full_like(x, 2, shape=(2,)), *w
    """,
    "indices": """
        x[1], x[..., -1], x[None, :, 1:, None], x[[1, 0, -1]], x[:, n % 3], x[[0, 1], :, [3, -4]], x[1, :, [0, 2]],
        x[:, n[0] % 2, n[1]], w[n], w[np.array([True, False, True, True])], x[1, 2, 3], np.take(w, n, axis=1),
        np.take_along_axis(x, x.argsort(-1)[..., :2], -1)
    """,
    "products": """
        x @ w, x[0, 0] @ w, w.T @ x[0, 0], h @ h, n @ n.T, x.dot(w), np.outer(h, w), np.tensordot(x, n, 2),
        np.einsum("bik,bjk->bij", x, x), np.einsum("...k,kj", x, w), np.einsum("ijk->ki", x),
        np.einsum("ijk,kl,jk->il", x, w, x[0]), np.einsum("ijk,k->ijk", x, x[0, 0])
    """,
}


def assert_as_numpy(function, *arguments, **settings):
    found, expected = gkfuse.jit(function, **settings)(*arguments), function(*arguments)
    pairs = zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
    for place, (mine, theirs) in enumerate(pairs):
        assert (place, mine.dtype, mine.shape) == (place, theirs.dtype, theirs.shape)
        tolerance = 16 * np.finfo(mine.dtype).eps if mine.dtype.kind == "f" else 0
        np.testing.assert_allclose(mine * 1, theirs * 1, rtol=tolerance, atol=tolerance, err_msg=f"result {place}")


@pytest.mark.parametrize("family", FAMILIES)
def test_formulas_have_the_values_types_and_shapes_of_numpy(family):
    assert_as_numpy(eval(f"lambda {', '.join(ARRAYS)}: ({FAMILIES[family]})"), *ARRAYS.values())


@pytest.mark.parametrize("dynamic", [{}, {"x": {0: "a", 2: "c"}}])
def test_random_slices_are_read_and_assigned(dynamic):
    draw = random.Random(0)

    def bound():
        return draw.choice([None, None, -9, -2, -1, 0, 1, 3, 9])

    def item():
        return draw.choice([draw.randint(-2, 1), slice(bound(), bound(), draw.choice([None, 2, -1, -2]))])

    def read_and_assign(x):
        results = []
        for index in indices:
            y = x.copy()
            y[index] = x[index] * 2
            results += [x[index], y]
        return tuple(results)

    indices = [(item(), *draw.choice([(None, item()), (..., item()), (item(), item())])) for _ in range(12)]
    assert_as_numpy(read_and_assign, ARRAYS["x"], dynamic=dynamic)


def rms_norm(x, gain, epsilon=1e-6):
    return x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + epsilon) * gain


def rotary(x, angles):
    even, odd = x[..., 0::2], x[..., 1::2]
    turned = np.empty_like(x)
    turned[..., 0::2] = even * np.cos(angles) - odd * np.sin(angles)
    turned[..., 1::2] = even * np.sin(angles) + odd * np.cos(angles)
    return turned


def attention(x, weights, angles):
    batch, length, width = x.shape
    q, k, v = (x @ weights).reshape(batch, length, 3, 2, -1).transpose(2, 0, 3, 1, 4)
    scores = rotary(q, angles) @ rotary(k, angles).swapaxes(-1, -2) / q.shape[-1] ** 0.5
    scores = np.where(np.tril(np.ones_like(scores, bool)), scores, -np.inf)
    scores -= scores.max(-1, keepdims=True)
    shares = np.exp(scores)
    y = shares / shares.sum(-1, keepdims=True) @ v
    return rms_norm(y.transpose(0, 2, 1, 3).reshape(batch, length, width), weights[:, 0])


def test_attention_with_rotary_embeddings_and_a_norm_compiles_once_for_all_lengths():
    traces = []

    @gkfuse.jit(dynamic={"x": {0: "batch", 1: "length"}, "angles": {0: "length"}})
    def traced(x, weights, angles):
        traces.append(x)
        return attention(x, weights, angles)

    for batch, length in ((2, 9), (3, 20)):
        arrays = [RANDOM.standard_normal(shape, "f") / 2 for shape in ((batch, length, 16), (16, 48), (length, 4))]
        np.testing.assert_allclose(traced(*arrays), attention(*arrays), rtol=1e-5, atol=1e-5)
    assert len(traces) == 1


def test_a_float_changes_without_a_compilation_unless_the_function_reads_it():
    traces = []

    @gkfuse.jit
    def scale(x, factor, axis=None):
        traces.append(axis)
        return ops.Mul(x.sum(axis), factor) * (1 - factor)

    x = ARRAYS["x"]
    for factor, axis in ((0.5, 0), (0.25, 0), (0.5, 1)):
        found = scale(x, factor, axis=axis)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, x.sum(axis) * factor * (1 - factor), rtol=1e-6)
    assert traces == [0, 1]
    branch = gkfuse.jit(lambda x, limit: x if limit > 0 else -x)
    np.testing.assert_array_equal([branch(x, 1.0), branch(x, -1.0)], [x, -x])


def test_an_assignment_reaches_the_callers_array():
    @gkfuse.jit
    def store(cache, row):
        cache[1] = row
        cache[cache > 1] = 9

    cache = np.zeros((3, 2), np.float32)
    store(cache, np.float32([1, 2]))
    assert cache.tolist() == [[0, 0], [1, 9], [0, 0]]


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("y = x * 2; row = y[0]; y[0, 0] = 1", gkfuse.UnsupportedError, "view"),
        ("y = x * 2; y.T[0] = 1", gkfuse.UnsupportedError, "view"),
        ("x[0][1] = 1", gkfuse.UnsupportedError, "view"),
        ("np.exp(x, out=x)", gkfuse.UnsupportedError, "'out'"),
        ("np.median(x)", gkfuse.UnsupportedError, "median"),
        ("x[x > 0]", gkfuse.UnsupportedError, "numpy.where"),
        ("np.zeros((2, 3))[:] = x", TypeError, "zeros_like"),
        ("x[2]", IndexError, "out of bounds"),
        ("x.sum(2)", np.exceptions.AxisError, "axis 2"),
    ],
)
def test_what_would_differ_from_numpy_is_refused(statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement, {"np": np, "x": gkfuse.Graph().input("x", [2, 3])})


def test_a_type_equals_its_name_and_numpys():
    dtype = gkfuse.Graph().input("x", [1]).dtype
    assert (dtype == "float32", dtype == np.float32, dtype != np.dtype("f8"), dtype.itemsize) == (True, True, True, 4)


def test_arrays_come_through_dlpack():
    class Foreign:
        def __dlpack__(self, **settings):
            return ARRAYS["w"].__dlpack__(**settings)

        def __dlpack_device__(self):
            return ARRAYS["w"].__dlpack_device__()

    np.testing.assert_array_equal(np.from_dlpack(gkfuse.jit(lambda w: w.T)(Foreign())), ARRAYS["w"].T)


def test_operators_have_names_signatures_and_docstrings():
    assert {"Softmax", "Pack", "Conv2D"} <= set(dir(ops))
    assert list(inspect.signature(ops.Attention).parameters)[:6] == ["q", "k", "v", "mask", "kept", "scale"]
    assert (ops.Iota.__name__, "int64" in ops.Iota.__doc__) == ("Iota", True)
