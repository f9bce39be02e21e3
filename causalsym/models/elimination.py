"""Sums of products by variable elimination, on sparse tables of exact numbers."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from heapq import heappop, heappush
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

from causalsym.language.budget import Budget

MAX_STEPS = 10_000_000
"""The limit on table entries and multiplications in one evaluation."""

Key = tuple[Any, ...]


class Factor(NamedTuple):
    """A sparse table with a number for each combination of values of `scope`; 0 if left out."""

    scope: tuple[Hashable, ...]
    entries: dict[Key, Any]


def exact_budget(steps: int = MAX_STEPS) -> Budget:
    """Return a new budget of work for one exact evaluation."""
    return Budget(
        steps,
        "working this out exactly takes more than the limit of {} steps: "
        "too many variables depend on each other at once",
    )


def contract(
    factors: Sequence[Factor], keep: Sequence[Hashable], sizes: Mapping[Any, int], budget: Budget
) -> dict[Key, Any]:
    """Return the product of `factors`, summed over every axis that is not in `keep`.

    The result is keyed by the values of `keep`, in that order. `sizes` gives each axis's number of
    values, so that the axis with the smallest intermediate table is eliminated first.
    """
    live = dict(enumerate(factors))
    holders: dict[Hashable, set[int]] = {}
    for number, factor in live.items():
        for axis in factor.scope:
            holders.setdefault(axis, set()).add(number)
    axes = list(holders)
    place = {axis: index for index, axis in enumerate(axes)}
    kept = set(keep)
    costs: dict[Hashable, float] = {}
    queue: list[tuple[float, int]] = []

    def offer(axis: Hashable) -> None:
        if axis not in kept:
            if len(holders[axis]) > 64:  # An axis in many factors is slow to cost, so goes last.
                costs[axis] = float("inf")
            else:
                around = {other for number in holders[axis] for other in live[number].scope}
                costs[axis] = prod([sizes[other] for other in around])
            heappush(queue, (costs[axis], place[axis]))

    for axis in axes:
        offer(axis)
    while queue:
        cost, index = heappop(queue)
        if costs.get(axes[index]) != cost:
            continue
        group = sorted(holders[axes[index]])
        parts = [live.pop(number) for number in group]
        touched = dict.fromkeys([axis for part in parts for axis in part.scope])
        for axis in touched:
            holders[axis].difference_update(group)
        staying = [axis for axis in touched if axis in kept or holders[axis]]
        live[group[0]] = _multiply(parts, staying, budget)
        for axis in touched:
            costs.pop(axis, None)
        for axis in staying:
            holders[axis].add(group[0])
            offer(axis)
    result = _multiply(list(live.values()), kept, budget)
    arrange = _key_projection(result.scope, keep)
    return {arrange(key): value for key, value in result.entries.items()}


def _multiply(parts: list[Factor], keep: Collection[Hashable], budget: Budget) -> Factor:
    """Return the product of `parts`, summed over the axes that are not in `keep`."""
    *smaller, largest = sorted(parts, key=lambda part: len(part.entries)) or [Factor((), {(): 1})]
    result = smaller[0] if smaller else Factor((), {(): 1})
    for part in smaller[1:]:
        result = _join(part, result, {*part.scope, *result.scope}, budget)
    return _join(largest, result, keep, budget)


def _join(left: Factor, right: Factor, keep: Collection[Hashable], budget: Budget) -> Factor:
    """Return the product of two factors, summed over the axes that are not in `keep`."""
    shared = [axis for axis in left.scope if axis in right.scope]
    head = [axis for axis in left.scope if axis in keep]
    tail = [axis for axis in right.scope if axis in keep and axis not in shared]
    right_shared, right_tail = (
        _key_projection(right.scope, shared),
        _key_projection(right.scope, tail),
    )
    matches: dict[Key, list[tuple[Key, Any]]] = {}
    for key, value in right.entries.items():
        matches.setdefault(right_shared(key), []).append((right_tail(key), value))
    budget.spend(len(left.entries) * max(map(len, matches.values()), default=0))
    left_shared, left_head = _key_projection(left.scope, shared), _key_projection(left.scope, head)
    entries: dict[Key, Any] = {}
    partners = map(matches.get, map(left_shared, left.entries))
    starts = map(left_head, left.entries)
    for start, value, found in zip(starts, left.entries.values(), partners, strict=True):
        for end, other in found or ():
            joined = start + end
            entries[joined] = entries.get(joined, 0) + value * other
    return Factor((*head, *tail), entries)


def _key_projection(scope: Sequence[Hashable], wanted: Sequence[Hashable]) -> Callable[[Key], Key]:
    """Return a function that takes a key over `scope` to the tuple of its values at `wanted`."""
    places = [scope.index(axis) for axis in wanted]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
