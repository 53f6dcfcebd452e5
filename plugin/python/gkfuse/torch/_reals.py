"""Floats that a program computes from dynamic sizes, such as the `n / (n - 1)` of a batch norm."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch

from gkfuse import Graph, UnsupportedError, Value, ops
from gkfuse.torch._aten.rules import converted

_aten = torch.ops.aten
# These take a tensor of rank 0 as they take a number.
TAKERS = {_aten.add.Tensor, _aten.sub.Tensor, _aten.mul.Tensor, _aten.div.Tensor}

# By the name of a class of SymPy's or PyTorch's.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: functools.reduce(operator.add, terms),
    "Mul": lambda *factors: functools.reduce(operator.mul, factors),
    "FloatTrueDiv": operator.truediv,
    "IntTrueDiv": operator.truediv,
    "FloatPow": lambda x, exponent: ops.Pow(x, exponent),
    "OpaqueUnaryFn_sqrt": lambda x: ops.Sqrt(x),
    "ToFloat": lambda x: x,
}


def real_value(graph: Graph, formula: Any, extent_of: Callable[[Any], Any]) -> Value:
    """In float64, as Python computes it. `extent_of` takes the formula of an integer."""
    if formula.is_Number:
        return converted(graph, float(formula), "float64")
    if formula.is_integer:
        return converted(graph, extent_of(formula), "float64")
    function = _FUNCTIONS.get(type(formula).__name__)
    if function is None:
        raise UnsupportedError("it has a float that depends on a dynamic size")
    value: Value = function(*(real_value(graph, part, extent_of) for part in formula.args))
    return value
