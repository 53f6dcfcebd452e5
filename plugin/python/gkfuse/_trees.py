"""Tuples, lists and dicts within each other, as the arguments and results of `jit` may be."""

from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

# None for a leaf, and otherwise a container's type with the key and the structure of each item.
Structure: TypeAlias = "tuple[Any, tuple[tuple[Hashable, Structure], ...]] | None"


def flatten(tree: Any, leaves: dict[str, Any], name: str) -> Structure:
    """`leaves` gets each leaf, under a name such as "blocks.0.weight"."""
    if not isinstance(tree, tuple | list | dict):
        while name in leaves:
            name += "_"
        leaves[name] = tree
        return None
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return type(tree), tuple((key, flatten(item, leaves, f"{name}.{key}" if name else str(key))) for key, item in items)


def rebuild(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, entries = structure
    items = {key: rebuild(inner, leaves) for key, inner in entries}
    if hasattr(kind, "_fields"):  # A named tuple.
        return kind(*items.values())
    return items if issubclass(kind, dict) else kind(items.values())
