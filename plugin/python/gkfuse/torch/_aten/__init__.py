"""The one table of what ATen's operators mean on the CPU, a file for each family."""

from gkfuse.torch._aten import elementwise, images, indexing, products, reductions, shapes
from gkfuse.torch._aten.rules import RULES, DynamicInteger, Result, dtype_name

__all__ = [
    "RULES",
    "DynamicInteger",
    "Result",
    "dtype_name",
    "elementwise",
    "images",
    "indexing",
    "products",
    "reductions",
    "shapes",
]
