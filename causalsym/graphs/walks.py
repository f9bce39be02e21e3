"""Searches over things that are not the nodes of a diagram, such as symbols or a path's states."""

from collections.abc import Callable, Iterable

from causalsym.language.node import T


class Moves(dict[T, Iterable[T]]):
    """Links for `walk` that `step` works out on demand, so that unvisited states cost nothing."""

    def __init__(self, step: Callable[[T], Iterable[T]]) -> None:
        self._step = step

    def __missing__(self, state: T) -> Iterable[T]:
        return self._step(state)


def components(items: Iterable[T], links: Iterable[tuple[T, T]]) -> list[list[T]]:
    """Return the connected components of the undirected `links`, in the order of `items`."""
    leader = {item: item for item in items}

    def find(item: T) -> T:
        while (above := leader[item]) != item:
            leader[item] = leader[above]
            item = leader[item]
        return item

    for a, b in links:
        leader[find(a)] = find(b)
    groups: dict[T, list[T]] = {}
    for item in leader:
        groups.setdefault(find(item), []).append(item)
    return list(groups.values())
