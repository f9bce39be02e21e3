"""Integer combinations of sparse vectors, to write a query as a product of powers of facts."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from causalsym.language.budget import Budget

K = TypeVar("K", bound=int)
T = TypeVar("T")

_LONGEST_RELATION = 24
_MOST_RELATIONS = 16
"""The most relations kept for one label. Trying thousands would be most of a large search."""


def add_to(total: dict[T, int], other: Mapping[T, int], times: int = 1) -> dict[T, int]:
    """Add a multiple of `other` to `total` itself, leaving no entry of 0."""
    for key, value in other.items():
        if entry := total.get(key, 0) + times * value:
            total[key] = entry
        else:
            total.pop(key, None)
    return total


def plus(vector: Mapping[T, int], other: Mapping[T, int], times: int = 1) -> dict[T, int]:
    """Return `vector + times * other` as a new vector, with no entry of 0."""
    return add_to(dict(vector), other, times)


class Lattice(Generic[K, T]):
    """The integer combinations of labelled vectors, in echelon form. Earlier ones are preferred.

    Rows are reduced by Euclid's algorithm, since a fraction would be a root in the formula.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._rows: dict[K, tuple[dict[K, int], dict[T, int]]] = {}
        """Each echelon row under its largest key, with the combination of labels that gives it."""
        self.relations: dict[T, list[Mapping[T, int]]] = {}
        """The combinations that equal zero, listed under each of their labels."""

    def add(self, vector: Mapping[K, int], label: T) -> None:
        """Add `vector` under `label`. If it depends on the earlier vectors, note the relation."""
        left, made_of = dict(vector), {label: 1}
        while left:
            lead = max(left)
            if lead not in self._rows:
                self._rows[lead] = left, made_of
                return
            row, source = self._rows[lead]
            self.budget.spend(1 + (len(row) + len(source)) // 16)
            times = -(left[lead] // row[lead])
            add_to(made_of, source, times)
            if lead in add_to(left, row, times):
                self._rows[lead], left, made_of = (left, made_of), row, source
        for part in made_of if len(made_of) <= _LONGEST_RELATION else ():
            if len(own := self.relations.setdefault(part, [])) < _MOST_RELATIONS:
                own.append(made_of)

    def combination(self, vector: Mapping[K, int]) -> dict[T, int] | None:
        """Return integer coefficients, by label, that give `vector`; None if there are none."""
        left, used = dict(vector), []
        while left:
            lead = max(left)
            row, source = self._rows.get(lead, (None, {}))
            if row is None or left[lead] % row[lead]:
                return None
            self.budget.spend(1 + len(row) // 16)
            used.append((source, times := left[lead] // row[lead]))
            add_to(left, row, -times)
        made_of: dict[T, int] = {}
        for source, times in used:
            add_to(made_of, source, times)
        return made_of
