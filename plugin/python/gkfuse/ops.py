"""Each operator of the table, and each of your own, as a function: `ops.Softmax(x, axis=-1)`.

Operands come first, and may be in a list. Attributes and marks go by name. Several results come as a tuple.
"""

import functools as _functools
import runpy as _runpy
from collections.abc import Callable as _Callable
from pathlib import Path as _Path
from typing import Any as _Any

from gkfuse._extent import Extent as _Extent
from gkfuse._value import Value as _Value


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


@_functools.cache
def _stubs() -> dict[str, _Callable[..., _Any]]:
    """The build writes them from the table."""
    names = _runpy.run_path(str(_Path(__file__).with_suffix(".pyi")), run_name=__name__ + "_stubs")
    is_operator = {name: getattr(stub, "__module__", "") == names["__name__"] for name, stub in names.items()}
    return {name: stub for name, stub in names.items() if is_operator[name] and not name.startswith("_")}


def __dir__() -> list[str]:
    return list(_stubs())


def __getattr__(name: str) -> _Callable[..., _Any]:
    """Any name will do, since an operator of your own may be defined later. The table checks each call."""
    if name.startswith("_"):
        raise AttributeError(name)

    def apply(*operands: object, **attributes: object) -> _Any:
        return _apply(name, *operands, **attributes)

    if name in _stubs():
        globals()[name] = _functools.update_wrapper(apply, _stubs()[name], ("__doc__",))
    apply.__name__ = apply.__qualname__ = name
    return apply
