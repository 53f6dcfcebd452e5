"""`/`, `//` and `%` against numpy, on Values and in users' formulas."""

import numpy as np
import pytest

import gkfuse
from gkfuse import ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PIXELS = np.array([0, 1, 3, 100, 255], np.uint8)
COUNTS = np.array([7, -7, 3, 2**24 + 1, -1], np.int32)
FLAGS = np.array([True, False, True, True, False])


def on_values(formula, *arrays):
    return gkfuse.jit(eval(f"lambda {', '.join('xy'[: len(arrays)])}: {formula}"))(*arrays)


def in_a_definition(formula, *arrays):
    gkfuse.define(f"def Signs({', '.join('xy'[: len(arrays)])}):\n    return {formula}")
    return gkfuse.jit(lambda *values: ops.Signs(*values))(*arrays)


@pytest.fixture(params=[on_values, in_a_definition])
def evaluate(request):
    return request.param


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def pairs_of(dtype):
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        edges = np.array([n for n in (info.min, -7, -2, -1, 0, 1, 2, 7, info.max) if n >= info.min], dtype)
    else:
        info, random = np.finfo(dtype), np.random.default_rng(0)
        spread = random.uniform(1, 2, 40) * 2.0 ** random.integers(-30, 30, 40)
        sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.3, 1, 2, 3, 6, 7, info.max, np.inf, np.nan, *spread]
        edges = np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])
    return np.repeat(edges, len(edges)), np.tile(edges, len(edges))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8", "int64"])
def test_floor_division_and_remainder_have_the_bits_of_numpy(evaluate, dtype):
    x, y = pairs_of(dtype)
    for found, expected in zip(evaluate("(x // y, x % y)", x, y), (x // y, x % y), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize(
    ("formula", "x", "y"),
    [
        ("(x / 255, x / 256, x / -2, 1000 / x, x / y)", PIXELS, PIXELS[::-1]),
        ("(x / 2.5, 1 / x, x / 0, x / y)", COUNTS, PIXELS),
        ("(x / 2, x / y)", FLAGS, FLAGS[::-1]),
    ],
)
def test_true_division_of_integers_gives_floats(evaluate, formula, x, y):
    for found, expected in zip(evaluate(formula, x, y), eval(formula, {"x": x, "y": y}), strict=True):
        assert found.dtype == (np.float64 if evaluate is on_values else np.float32)
        np.testing.assert_allclose(found, expected, rtol=2**-23)


@pytest.mark.parametrize(
    ("formula", "x", "y"),
    [
        ("(x // 0.3, x % 0.3, 7.5 // x, x // 2, -9 % x, x / y, y // x)", COUNTS, np.linspace(-1, 1, 5)),
        ("(x // y, x % y, x // 2)", FLAGS, FLAGS[::-1]),
        ("(x / y, x / 4, x // 2)", PIXELS.astype(np.float16), COUNTS.astype(np.float16)),
    ],
)
def test_other_mixtures_have_the_types_of_numpy(evaluate, formula, x, y):
    for found, expected in zip(evaluate(formula, x, y), eval(formula, {"x": x, "y": y}), strict=True):
        assert_same(found, expected)


def test_in_a_definition_tensors_of_two_float_types_need_a_cast():
    for sign in ("/", "//", "%"):
        with pytest.raises(ValueError, match=r"float32.*float64"):
            in_a_definition(f"x {sign} y", np.ones(2, np.float32), np.ones(2))


def test_the_basic_operators_keep_their_meaning():
    assert on_values("ops.RealDiv(x, 2)", COUNTS[:2]).tolist() == [3, -3]
    assert on_values("ops.FloorDiv(x, 0.1)", np.ones(1)).tolist() == [10]


@pytest.mark.parametrize(("decorator", "expected"), [("", [3.5, 9, 9]), ("@basic_division", [3, 10, 10])])
def test_a_decorator_gives_the_signs_the_meaning_of_the_basic_operators(decorator, expected):
    body = ["n /= 2", "y = x", "y //= 0.1", "return n, y, x * (1 // 0.1)"]
    gkfuse.define("\n    ".join([f"{decorator}\ndef Halves(n, x):", *body]))
    found = gkfuse.jit(lambda n, x: ops.Halves(n, x))(COUNTS[:1], np.ones(1))
    assert [result.item() for result in found] == expected


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_constant_divisors_give_the_quotients_of_numpy(dtype):
    info = np.iinfo(dtype)
    ends = [np.arange(start, start + 101) for start in (info.min, info.max - 100)]
    x = np.concatenate([*ends, np.random.default_rng(0).integers(info.min, info.max, 999)]).astype(dtype)
    divisors = [1, 2, 7, 100, info.max // 3, info.max // 2 + 1, info.max]
    formula = f"[part for divisor in {divisors} for part in (x // divisor, x % divisor)]"
    for found, expected in zip(on_values(f"tuple({formula})", x), eval(formula, {"x": x}), strict=True):
        assert_same(found, expected)
