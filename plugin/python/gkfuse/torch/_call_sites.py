"""Where the user's program calls a node, from what Dynamo has noted while it traced."""

import functools
import re
from pathlib import Path

import torch
from torch import fx

from gkfuse.torch._nodes import is_gradient

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_PYTORCH = f"{Path(torch.__file__).parent}/"
# The names in a source such as "L['self']._modules['layers'][0].query".
_NAME = re.compile(r"\w+")
_PLUMBING = {"G", "L", "_modules", "_orig_mod", "fn", "getattr", "self", "slice", "None", "__self__"}


@functools.lru_cache(4096)
def _scope_of(source: str, kind: type) -> str:
    """After a graph break, Dynamo may know a module only by its place on Python's stack. Its class then names it."""
    names = [name for name in _NAME.findall(source) if name not in _PLUMBING and not name.startswith("__import_")]
    if len(names) == 1 and names[0].startswith("___stack"):
        return getattr(kind, "__name__", "")
    return ".".join(name for name in names if not name.startswith("___stack"))


@functools.lru_cache(4096)
def _line_of(stack: str) -> str:
    """The innermost that is not PyTorch's own, if there is one."""
    frames = _FRAME.findall(stack)
    users = [frame for frame in frames if not frame[0].startswith(_PYTORCH)] or frames
    return f"{Path(users[-1][0]).name}:{users[-1][1]}" if users else ""


def call_site_of(node: fx.Node) -> tuple[str, str]:
    """Its scope and its line. A gradient has those of the operator whose gradient it is."""
    forward = node.meta.get("fwd_nn_module_stack")
    modules = list((forward or node.meta.get("nn_module_stack") or {}).values())
    names = ["gradients" if forward or is_gradient(node) else "", _scope_of(*modules[-1]) if modules else ""]
    return ".".join(filter(None, names)), _line_of(node.meta.get("stack_trace") or "")
