"""Each operator of the table, and each of your own, as a function: `ops.Softmax(x, axis=-1)`.

Operands come first, and may be in a list. Attributes and marks go by name. Several results come as a tuple.
"""

import functools as _functools
from collections.abc import Callable as _Callable
from typing import Any as _Any

from gkfuse._extent import Extent as _Extent
from gkfuse._graph import Value as _Value


def _apply(op: str, /, *arguments: object, **attributes: object) -> _Any:
    operands: list[object] = []
    for argument in arguments:
        is_list = isinstance(argument, list | tuple) and any(isinstance(item, _Value) for item in argument)
        operands += argument if is_list else [argument]  # type: ignore[arg-type]
    while operands and operands[-1] is None:
        operands.pop()
    given = (*operands, *attributes.values())
    graph = next((item.graph for item in given if isinstance(item, _Value | _Extent)), None)
    if graph is None:
        raise TypeError(f"gkfuse: {op} needs a Value among its operands; see Graph.input and Graph.constant")
    results = graph._apply(op, operands, attributes)
    return results[0] if len(results) == 1 else tuple(results)


def __getattr__(name: str) -> _Callable[..., _Any]:
    if name.startswith("_"):
        raise AttributeError(name)
    return _functools.partial(_apply, name)
