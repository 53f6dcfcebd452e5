"""gkfuse, a graph-kernel fusion optimizer. `gkfuse.mindspore` loads it into MindSpore.

graph = gkfuse.Graph()
x = graph.input("x", [-1, 768])
graph.output(gkfuse.ops.Softmax(x * 2, axis=-1))
y = graph.compile()(array)
"""

from gkfuse import ops
from gkfuse._function import Function
from gkfuse._graph import Graph, Value, jit
from gkfuse._operators import define, inout, operator

__all__ = ["Function", "Graph", "Value", "define", "inout", "jit", "operator", "ops"]
