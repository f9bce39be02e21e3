"""Sums of products by variable elimination, on sparse tables of exact numbers."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import chain
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

from causalsym.language.budget import Budget

MAX_STEPS = 10_000_000
"""The limit on table entries and multiplications in one evaluation."""

_FEW_AXES, _LARGE_WORK = 100, 20_000
"""A network with this many axes at most, and more work than this, is ordered with more care."""

Key = tuple[Any, ...]
Scope = tuple[Hashable, ...]
Axes = frozenset[Hashable]
Projection = Callable[[Key], Key]
Around = Callable[[Hashable], set[Hashable]]
"""Gives the axes that share a factor with an axis, itself included."""
Step = tuple[list[int], Axes]
"""The numbers of factors to multiply, and the axes that stay. The product gets the first number."""


class Factor(NamedTuple):
    """A sparse table with a number for each combination of values of `scope`; 0 if left out."""

    scope: Scope
    entries: dict[Key, Any]


_ONE = Factor((), {(): 1})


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
    values, from which the order of elimination is chosen.
    """
    scopes = tuple([factor.scope for factor in factors])
    axes = dict.fromkeys(chain(*scopes))
    # A search contracts many small networks of one shape, which share their order.
    order = _order_of_small if len(axes) <= _FEW_AXES else _order
    live = dict(enumerate(factors))
    for group, staying in order(scopes, frozenset(keep), tuple([sizes[x] for x in axes])):
        live[group[0]] = _multiply([live.pop(number) for number in group], staying, budget)
    result = _multiply(list(live.values()), frozenset(keep), budget)
    if result.scope == tuple(keep):
        return result.entries
    arranged = map(_key_projection(result.scope, keep), result.entries)
    return dict(zip(arranged, result.entries.values(), strict=True))


def _order(scopes: Sequence[Scope], kept: Axes, lengths: Sequence[int]) -> list[Step]:
    """Return the steps of an elimination. `lengths` has the axes' sizes, in order of appearance.

    No one greedy rule is always good, so where the work is large the best of three is taken.
    """
    sizes = dict(zip(dict.fromkeys(chain(*scopes)), lengths, strict=True))

    def product(axis: Hashable, around: Around) -> float:
        return prod([sizes[other] for other in around(axis)])

    def result(axis: Hashable, around: Around) -> float:
        return prod([sizes[other] for other in around(axis) if other != axis])

    def new_links(axis: Hashable, around: Around) -> float:
        near = around(axis)
        return sum([sizes[one] * sizes[other] for one in near for other in near - around(one)])

    orders = [_greedy(scopes, kept, sizes, product)]
    if len(sizes) <= _FEW_AXES and _LARGE_WORK < orders[0][0] < 100 * MAX_STEPS:
        orders += [_greedy(scopes, kept, sizes, score) for score in (result, new_links)]
    return min(orders, key=itemgetter(0))[1]


def _greedy(
    scopes: Sequence[Scope],
    kept: Axes,
    sizes: Mapping[Hashable, int],
    score: Callable[[Hashable, Around], float],
) -> tuple[int, list[Step]]:
    """Eliminate the axis of least `score` each time. Return the work at most, and the steps."""
    live: dict[int, Collection[Hashable]] = dict(enumerate(scopes))
    holders: dict[Hashable, set[int]] = {}
    for number, scope in live.items():
        for axis in scope:
            holders.setdefault(axis, set()).add(number)
    axes = list(holders)
    place = {axis: index for index, axis in enumerate(axes)}
    costs: dict[Hashable, float] = {}
    queue: list[tuple[float, int]] = []

    def around(axis: Hashable) -> set[Hashable]:
        return {other for number in holders[axis] for other in live[number]}

    def offer(axis: Hashable) -> None:
        if axis not in kept:
            # An axis in many factors is slow to score, so goes last.
            costs[axis] = float("inf") if len(holders[axis]) > 64 else score(axis, around)
            heappush(queue, (costs[axis], place[axis]))

    for axis in axes:
        offer(axis)
    work, steps = 0, []
    while queue:
        cost, index = heappop(queue)
        if costs.get(axes[index]) != cost:
            continue
        group = sorted(holders[axes[index]])
        touched = dict.fromkeys([axis for number in group for axis in live.pop(number)])
        work += prod([sizes[axis] for axis in touched])
        for axis in touched:
            holders[axis].difference_update(group)
            costs.pop(axis, None)
        staying = live[group[0]] = [axis for axis in touched if axis in kept or holders[axis]]
        steps.append((group, frozenset(staying)))
        for axis in staying:
            holders[axis].add(group[0])
        for axis in staying:
            offer(axis)
    return work, steps


_order_of_small = lru_cache(maxsize=512)(_order)


def _multiply(parts: list[Factor], keep: Axes, budget: Budget) -> Factor:
    """Return the product of `parts`, summed over the axes that are not in `keep`."""
    *smaller, largest = sorted(parts, key=lambda part: len(part.entries)) or [_ONE]
    result = smaller[0] if smaller else _ONE
    for part in smaller[1:]:
        result = _join(part, result, None, budget)
    return _join(largest, result, keep, budget)


def _join(left: Factor, right: Factor, keep: Axes | None, budget: Budget) -> Factor:
    """Return the product of two factors, summed over the axes that are not in `keep`, if given."""
    scope, left_shared, left_head, right_shared, right_tail = _layout(left.scope, right.scope, keep)
    matches: dict[Key, list[tuple[Key, Any]]] = {}
    for key, value in right.entries.items():
        matches.setdefault(right_shared(key), []).append((right_tail(key), value))
    budget.spend(len(left.entries) * max(map(len, matches.values()), default=0))
    entries: dict[Key, Any] = {}
    partners = map(matches.get, map(left_shared, left.entries))
    starts = map(left_head, left.entries)
    for start, value, found in zip(starts, left.entries.values(), partners, strict=True):
        for end, other in found or ():
            joined = start + end
            entries[joined] = entries.get(joined, 0) + value * other
    return Factor(scope, entries)


@lru_cache(maxsize=4096)
def _layout(
    left: Scope, right: Scope, keep: Axes | None
) -> tuple[Scope, Projection, Projection, Projection, Projection]:
    """Return the scope of a product, and each side's projections on its shared and kept axes."""
    shared = [axis for axis in left if axis in right]
    head = [axis for axis in left if keep is None or axis in keep]
    tail = [axis for axis in right if (keep is None or axis in keep) and axis not in shared]
    ours = _key_projection(left, shared), _key_projection(left, head)
    return (*head, *tail), *ours, _key_projection(right, shared), _key_projection(right, tail)


def _key_projection(scope: Sequence[Hashable], wanted: Sequence[Hashable]) -> Projection:
    """Return a function that takes a key over `scope` to the tuple of its values at `wanted`."""
    places = [scope.index(axis) for axis in wanted]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
