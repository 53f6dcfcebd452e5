"""Code that is written for numpy, on Values and on arrays."""

import copy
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
    "edges": """
        np.sign(x * np.nan), (x - np.inf) ** 0.5, x[:, [0, 1], ..., [0, 1]], np.take(h, [True, False]), u > -1, u != 300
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


@pytest.mark.parametrize(
    "statements",
    [
        "x[1] = y[0]; x[x > 5] = 0; r = x",
        "y *= 0.5; y += x; x -= 0.25 * y; r = x * 1",
        "r = x * 1\nfor row in r: row /= 4",
        "r = x * 1; a, b = np.split(r, 2, -1); a *= 5; b += a",
        "r = x[::-1]; x[...] = r; r = r * 1",
        "r = x * 1; t = r.T; t[1:] += 1; r[0] += t[:, 1]",
        "np.einsum('ij->ji', x)[0] = 7; r = x[None][0, 1:]; y[0][1] = 9",
        "r = copy.copy(x); r[0] = 9; old = x[0, 0]; x[0, 0], x[0, 1] = x[0, 1], x[0, 0]; r[1] = old",
        "r = y * 1; r[...] = x; x += 1; s = x.sum(); t = s; s += 1; r += t",
        "flat = (x * 2).reshape(-1); r = flat[1:]; r += 1",
        "r = (x * 2).reshape(-1); r -= r.max(); r = r.astype(np.int8); r += np.full(12, 200, np.int32)",
    ],
)
def test_writes_reach_views_and_the_callers_arrays(statements):
    def program(x, y):
        scope = {"np": np, "copy": copy, "x": x, "y": y}
        exec(statements, scope)
        return scope["r"]

    mine, theirs = (list(np.arange(24, dtype="f").reshape(2, 3, 4)) for _ in range(2))
    np.testing.assert_array_equal(gkfuse.jit(program)(*mine), program(*theirs), strict=True)
    np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x * 2 if x.shape[0] == 1 else x * 1,
        lambda x: x.squeeze() * 1,
        lambda x: x * np.arange(len(x))[:, None],
    ],
)
def test_a_function_that_has_to_know_an_extent_is_compiled_for_each(formula):
    with pytest.warns(UserWarning, match="for each shape"):
        assert_as_numpy(formula, ARRAYS["w"][:1], dynamic={"x": {0: "n"}})


def test_a_dynamic_extent_may_be_a_bound_or_exceed_a_narrow_type():
    assert_as_numpy(
        lambda x: (x[: x[2:].shape[0]], x < x.shape[0]), np.full(300, 100, np.int8), dynamic={"x": {0: "n"}}
    )


def test_arguments_and_results_may_be_nested():
    scale = gkfuse.jit(lambda x, factors: x * factors[0])
    layer = gkfuse.jit(lambda x, weights: {"y": (scale(x @ weights["w"], [2]),), "none": None})
    found = layer(ARRAYS["x"], {"w": ARRAYS["w"]})
    np.testing.assert_allclose(found.pop("y"), [ARRAYS["x"] @ ARRAYS["w"] * 2], atol=1e-5)
    assert found == {"none": None}
    assert [scale(ARRAYS["u"], factors).dtype for factors in ((2,), (2.0,))] == [np.uint8, np.float64]
    for refused in (np.ma.array([1]), random.Random()):
        with pytest.raises(TypeError, match="plain array or a constant"):
            scale(refused, (2,))


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("y = x * 2; flat = y.reshape(6); y[0] = 1; flat + 1", gkfuse.UnsupportedError, "ambiguous"),
        ("y = x * 2; y.reshape(6)[0] = 1; y + 1", gkfuse.UnsupportedError, "ambiguous"),
        ("x.reshape(6)[0] = 1", gkfuse.UnsupportedError, "ambiguous"),
        ("n = x.astype(int); n /= 2", TypeError, "cannot be stored"),
        ("row = x[0] * 1; row += x", ValueError, "Broadcast"),
        ("x[np.array([True])] = 0", IndexError, "does not fit"),
        ("np.tensordot(x, x.T)", ValueError, "summed"),
        ("x[:0].max()", ValueError, "empty"),
        ("np.emath.sqrt(x)", gkfuse.UnsupportedError, "sqrt"),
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
