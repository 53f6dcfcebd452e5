"""gkfuse, a graph-kernel fusion optimizer. `gkfuse.mindspore` and `gkfuse.torch` load it into a host.

graph = gkfuse.Graph()
x = graph.input("x", [-1, 768])
graph.output(gkfuse.ops.Softmax(x * 2, axis=-1))
y = graph.compile()(array)
"""

from gkfuse import _api, _numpy, ops  # noqa: F401  _numpy gives Value its functions.
from gkfuse._api import UnsupportedError
from gkfuse._extent import Extent
from gkfuse._function import Function
from gkfuse._graph import Graph, load
from gkfuse._jit import jit
from gkfuse._operators import define, inout, operator
from gkfuse._value import Value

__all__ = [
    "Extent",
    "Function",
    "Graph",
    "UnsupportedError",
    "Value",
    "define",
    "inout",
    "jit",
    "load",
    "operator",
    "ops",
]


def __getattr__(name: str) -> str:
    # On demand, so that importing the package loads no library.
    if name == "__version__":
        return str(_api.call("version").decode())
    raise AttributeError(f"module 'gkfuse' has no attribute '{name}'")
