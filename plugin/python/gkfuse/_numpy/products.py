"""numpy's products, each as a batch of matrix products."""

import functools
import math
import string
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from gkfuse import ops
from gkfuse._api import UnsupportedError
from gkfuse._numpy.operands import axes_within, implements, promoted
from gkfuse._numpy.shapes import expand_dims, squeeze
from gkfuse._value import Value


@implements("matmul")
def matmul(x1: Any, x2: Any) -> Value:
    a, b = promoted(x1, x2)
    if a.dtype == "bool":
        return matmul(a.astype("int32"), b.astype("int32")) != 0
    product = ops.BatchMatMul(expand_dims(a, 0) if a.ndim == 1 else a, expand_dims(b, 1) if b.ndim == 1 else b)
    added = [axis for axis, operand in ((-2, a), (-1, b)) if operand.ndim == 1]
    return squeeze(product, added) if added else product


class _Labelled(NamedTuple):
    tensor: Value
    labels: Sequence[Hashable]

    def extents(self, labels: Sequence[Hashable]) -> list[Any]:
        return [self.tensor.extents[self.labels.index(label)] for label in labels]

    def arranged(self, labels: Sequence[Hashable]) -> Value:
        """It is summed over the others."""
        kept = [label for label in self.labels if label in labels]
        others = [axis for axis, label in enumerate(self.labels) if label not in labels]
        summed = self.tensor.sum(others, self.tensor.dtype) if others else self.tensor
        return summed.transpose([kept.index(label) for label in labels])


def _contract(a: _Labelled, b: _Labelled, wanted: Sequence[Hashable]) -> _Labelled:
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = ([label for label in shared if (label in wanted) == is_kept] for is_kept in (True, False))
    rows, columns = ([label for label in x.labels if label in wanted and label not in shared] for x in (a, b))

    if any(
        isinstance(m, int) and isinstance(n, int) and m != n
        for m, n in zip(a.extents(summed), b.extents(summed), strict=True)
    ):
        raise ValueError(f"gkfuse: {a.tensor} and {b.tensor} differ along an axis that is summed")

    def matrices(x: _Labelled, first: list[Hashable], second: list[Hashable]) -> Value:
        sides = [math.prod(x.extents(first)), math.prod(x.extents(second))]
        return x.arranged(batch + first + second).reshape([*x.extents(batch), *sides])

    product = matmul(matrices(a, rows, summed), matrices(b, summed, columns))
    return _Labelled(
        product.reshape([*product.extents[:-2], *a.extents(rows), *b.extents(columns)]), batch + rows + columns
    )


def _labels_of(term: str, dots: int) -> list[Hashable]:
    """The axes under the dots are numbered from the last."""
    before, has_dots, after = term.partition("...")
    return [*before, *(range(-dots, 0) if has_dots else ()), *after]


@implements("einsum")
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Value:
    """The operands are multiplied from left to right."""
    inputs, is_explicit, output = subscripts.replace(" ", "").partition("->")
    pairs = list(zip(promoted(*operands), inputs.split(","), strict=True))
    dots = [x.ndim - len(term.replace("...", "")) for x, term in pairs]
    factors = [_Labelled(x, _labels_of(term, count)) for (x, term), count in zip(pairs, dots, strict=True)]
    if any(len(set(x.labels)) != len(x.labels) for x in factors):
        raise UnsupportedError("gkfuse: einsum of Values takes no diagonal")
    if not is_explicit:
        once = [letter for letter, count in Counter(inputs).items() if count == 1 and letter in string.ascii_letters]
        output = "..." + "".join(sorted(once))
    wanted = _labels_of(output, max(dots))
    if any(len(x.labels) != x.tensor.ndim for x in factors) or set(wanted).difference(*(x.labels for x in factors)):
        raise ValueError(f"gkfuse: '{subscripts}' does not fit {', '.join(str(x.tensor) for x in factors)}")

    def multiply(done: _Labelled, place: int) -> _Labelled:
        return _contract(done, factors[place], wanted + [label for x in factors[place + 1 :] for label in x.labels])

    return functools.reduce(multiply, range(1, len(factors)), factors[0]).arranged(wanted)


@implements("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Value:
    left, right = promoted(a, b)
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    partners = dict(zip(axes_within(right.ndim, second), axes_within(left.ndim, first), strict=True))
    own, other = list(range(left.ndim)), [partners.get(axis, left.ndim + axis) for axis in range(right.ndim)]
    wanted = [label for label in own + other if label not in partners.values()]
    return _contract(_Labelled(left, own), _Labelled(right, other), wanted).tensor


@implements("dot")
def dot(a: Any, b: Any) -> Value:
    left, right = promoted(a, b)
    return left * right if 0 in (left.ndim, right.ndim) else tensordot(left, right, (-1, max(right.ndim - 2, 0)))


@implements("outer")
def outer(a: Any, b: Any) -> Value:
    left, right = promoted(a, b)
    return left.ravel()[:, None] * right.ravel()
