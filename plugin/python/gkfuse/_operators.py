"""Users' own operators. docs/custom-operators.md has their language, which is a part of Python."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from gkfuse import ops
from gkfuse._api import call
from gkfuse._compiler import graph_compiler
from gkfuse._value import Value

# Marks an operand that the formula writes.
inout: TypeAlias = Value

_Formula = Callable[..., Any]
_PROPERTIES = {"shape": "shape", "dtype": "dtype", "ndim": "rank"}
_ATTRIBUTE_TYPES = {"bool", "int", "float", "str", "list"}


def define(definitions: str) -> None:
    """Adds the operators of a text, all or none, to `gkfuse.ops`. Graphs that use an earlier one keep it."""
    call("compiler_define", graph_compiler().handle, textwrap.dedent(definitions))


class _Translator(ast.NodeTransformer):
    """Takes out what only Python needs: modules' names, most annotations, and constants from outside."""

    def __init__(self, formula: _Formula) -> None:
        found = inspect.getclosurevars(formula)
        self.outside = {**found.globals, **found.nonlocals}

    def visit_arg(self, node: ast.arg) -> ast.arg:
        annotation = ast.unparse(node.annotation).strip("'").split("[")[0].split(".")[-1] if node.annotation else ""
        return ast.arg(node.arg, ast.Name(annotation) if annotation in {"inout", *_ATTRIBUTE_TYPES} else None)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == "abs" and node.id not in self.outside:
            return ast.Name("Abs")
        return self.literal(self.outside.get(node.id), node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = self.outside.get(ast.unparse(node.value).split(".")[0])
        if isinstance(owner, ModuleType):
            found = functools.reduce(getattr, ast.unparse(node).split(".")[1:], owner)
            return self.literal(found, ast.Name(node.attr))
        return ast.Call(ast.Name(_PROPERTIES.get(node.attr, node.attr)), [self.visit(node.value)], [])

    def literal(self, found: object, otherwise: ast.expr) -> ast.expr:
        if isinstance(found, np.generic):
            found = found.item()
        if isinstance(found, np.dtype) or (isinstance(found, type) and issubclass(found, np.generic)):
            found = np.dtype(found).name
        if isinstance(found, tuple | list):
            return ast.List([self.literal(item, otherwise) for item in found])
        if isinstance(found, int | float):
            # It is parsed again, so that a negative number keeps its brackets under a power.
            return ast.parse(str(found), mode="eval").body
        return ast.Constant(found) if isinstance(found, str) else otherwise


def operator(formula: _Formula | None = None, *, stepwise: bool = False) -> Any:
    """Defines an operator by a function's source, and gives it as `gkfuse.ops` would.

    Args:
        formula: Its keyword-only parameters are attributes. Numbers from outside it are read now.
        stepwise: Rounds each step to its own type. Otherwise half precision is computed in float32, and rounded once.
    """
    if formula is None:
        return functools.partial(operator, stepwise=stepwise)
    definition = ast.parse(textwrap.dedent(inspect.getsource(formula))).body[0]
    if not isinstance(definition, ast.FunctionDef):
        raise TypeError("gkfuse: an operator needs a function that is written with def")
    definition.decorator_list, definition.returns = [], None
    translator, arguments, defaults = _Translator(formula), definition.args, formula.__kwdefaults__ or {}
    arguments.kw_defaults = [
        written and translator.literal(defaults[attribute.arg], written)
        for attribute, written in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    text = ast.unparse(translator.visit(definition))
    define(f"@stepwise\n{text}" if stepwise else text)
    return functools.wraps(formula)(functools.partial(ops._apply, definition.name))
