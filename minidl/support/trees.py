"""Nested lists, tuples and dicts of arrays, as Keras takes them for inputs, outputs and labels."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

_BRANCHES = (list, tuple, dict, slice)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` applied to each leaf. A dict is visited in the order of its keys."""
    if not isinstance(tree, _BRANCHES):
        return function(tree)
    if isinstance(tree, list):
        return [map_leaves(function, branch) for branch in tree]
    if isinstance(tree, tuple):
        return tuple([map_leaves(function, branch) for branch in tree])
    if isinstance(tree, dict):
        mapped = {key: map_leaves(function, tree[key]) for key in sorted(tree, key=str)}
        return {key: mapped[key] for key in tree}
    return slice(*map_leaves(function, [tree.start, tree.stop, tree.step]))


def leaves(tree: Any, kind: Any = object) -> list[Any]:
    """The leaves of `tree` that are of `kind`, in order."""
    if not isinstance(tree, _BRANCHES):
        return [tree] if isinstance(tree, kind) else []
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree, key=str)]
    elif isinstance(tree, slice):
        tree = tree.start, tree.stop, tree.step
    found = []
    for branch in tree:
        found += leaves(branch, kind)
    return found


def refill(tree: Any, values: Iterable[Any], kind: Any = object) -> Any:
    """`tree`, with `values` in the places of its leaves of `kind`."""
    following = iter(values)
    return map_leaves(lambda leaf: next(following) if isinstance(leaf, kind) else leaf, tree)


def one_or_list(items: Sequence[Any]) -> Any:
    """The only item, or a list of several, as Keras hands them over."""
    return items[0] if len(items) == 1 else list(items)
