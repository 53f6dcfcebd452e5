"""numpy's functions on Values, a file for each family."""

from gkfuse._numpy import elementwise, indexing, products, reductions, shapes

__all__ = ["elementwise", "indexing", "products", "reductions", "shapes"]
