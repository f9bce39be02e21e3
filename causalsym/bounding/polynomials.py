"""Probabilities of events, as polynomials in the probabilities of independent conjunctions.

A *response* is one variable's mechanism at given levels of its parents. A *conjunction* gives
levels to some responses that confounding joins. Once each summed variable is given a level, the
probability of any counterfactual event is a sum of products of conjunctions' probabilities.

These polynomials hold no expressions, and their coefficients come from data, so terms cancel only
up to rounding. The exact algebra of formulas is `rewriting.polynomials`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from math import prod
from typing import NamedTuple

from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Event, Level, Literal, Symbol, Variable
from causalsym.rewriting.closing import Argument, Atoms, Closed, Closer, Row

Conjunction = tuple[tuple[int, int], ...]
"""Sorted pairs: the number of a response, and the index of its level."""
Polynomial = dict[tuple[Conjunction, ...], float]
"""The coefficient of each product of conjunctions; that of the empty product is the constant."""
Blocks = tuple[list[Polynomial], list[Polynomial], list[Polynomial]]
"""The factors of a quotient: those only above the line, those only below it, and those in both."""
Weights = Sequence[tuple[Row, Sequence[float]]]


def constant(value: float) -> Polynomial:
    return {(): value} if value else {}


def is_constant(polynomial: Polynomial) -> bool:
    return not any(polynomial)


def is_linear(polynomial: Polynomial) -> bool:
    return max(map(len, polynomial), default=0) < 2


def conjunctions_in(polynomials: Iterable[Polynomial]) -> list[Conjunction]:
    return list(dict.fromkeys(chain.from_iterable(chain.from_iterable(polynomials))))


def collect(terms: Sequence[tuple[tuple[Conjunction, ...], float]]) -> Polynomial:
    """Add up terms, each a product and its coefficient. Drop those that cancel up to rounding."""
    if len(total := dict(terms)) == len(terms):
        return total if all(total.values()) else {factors: c for factors, c in terms if c}
    total, size = dict.fromkeys(total, 0.0), dict.fromkeys(total, 0.0)
    for factors, coefficient in terms:
        total[factors] += coefficient
        size[factors] += abs(coefficient)
    return {factors: c for factors, c in total.items() if abs(c) > 1e-14 * size[factors]}


def combine(parts: Iterable[tuple[float, Polynomial]]) -> Polynomial:
    """Return the weighted sum of polynomials."""
    parts = [(weight, each) for weight, each in parts if weight and each]
    if len(parts) == 1 and parts[0][0] == 1:
        return parts[0][1]
    return collect([(key, weight * c) for weight, each in parts for key, c in each.items()])


def multiply(polynomials: Sequence[Polynomial], work: Budget) -> Polynomial:
    """Return the product of the polynomials, spending its number of terms from `work`."""
    work.spend(prod(map(len, polynomials)))
    total, *others = sorted(polynomials, key=len) or [constant(1.0)]
    for polynomial in others:
        total = collect(
            [
                (tuple(sorted(left + right)), weight * c)
                for left, weight in total.items()
                for right, c in polynomial.items()
            ]
        )
    return total


class _Layout(NamedTuple):
    """Where each row of a block finds the levels of its parents and its own level.

    Each is an index into one list: the levels of the block's rows, followed by those of `values`.
    """

    inputs: list[list[int]]
    own: list[int | None]
    """The index of the level that the event asks of each row; None if the row is summed over."""
    values: list[int | Symbol]
    """The block's constants, as indices of levels, and its symbols."""


class Responses:
    """Numbers the responses of one graph, and writes events in terms of them.

    A latent node has no levels. Its row stays nested in the arguments of its children, so that a
    child has one response for each world from which it can read that node.
    """

    def __init__(self, graph: Diagram, levels: Mapping[str, Sequence[Level]], work: Budget) -> None:
        self.graph, self.levels, self.work = graph, levels, work
        self.variable: list[str] = []
        """The variable of each response, by its number."""
        self._numbers: dict[object, int] = {}
        self._places = {v: {level: i for i, level in enumerate(levels[v])} for v in graph.observed}
        self._closer = Closer(graph)
        self._layouts: dict[object, _Layout] = {}
        self.variables = cache(self._variables)
        self.probability = cache(self._probability)
        self.mean = cache(self._mean)

    def number(self, variable: str, arguments: object) -> int:
        """Return the number of the variable's response to `arguments`, assigning it if new."""
        number = self._numbers.setdefault((variable, arguments), len(self.variable))
        if number == len(self.variable):
            self.variable.append(variable)
        return number

    def size(self, response: int) -> int:
        """Return the number of levels of a response."""
        return len(self.levels[self.variable[response]])

    def _variables(self, conjunction: Conjunction) -> frozenset[str]:
        return frozenset(self.variable[response] for response, _ in conjunction)

    def close(self, events: Iterable[Event]) -> Closed | None:
        """Expand the events into the responses that they need; None if they are impossible."""
        return self._closer.close(events)

    def blocks(
        self, closed: Closed | None, places: Mapping[Symbol, int], weights: Weights = ()
    ) -> list[Polynomial]:
        """Return polynomials whose product is the probability of an event that `close` expanded.

        `places` gives the index of the level of each symbol in the event. `weights` pairs summed
        rows with a weight for each level, and makes the probability a mean.
        """
        if closed is None:
            return [{}]
        factor_of = {row: index for index, rows in enumerate(closed.factors) for row in rows}
        found, weighted = [], dict(weights)
        for block in closed.blocks:
            total: Polynomial = {}
            for chosen in self._assignments(block, places):
                factors: dict[int, set[tuple[int, int]]] = {}
                weight = 1.0
                for row, atom in chosen:
                    factors.setdefault(factor_of[row], set()).add(atom)
                    if row in weighted:
                        weight *= weighted[row][atom[1]]
                key = tuple(sorted([tuple(sorted(atoms)) for atoms in factors.values()]))
                total[key] = total.get(key, 0.0) + weight
            found.append(total)
        return found

    def conditional(
        self,
        joint: Closed | None,
        given: Closed | None,
        places: Mapping[Symbol, int],
        weights: Weights = (),
    ) -> Blocks:
        """Return the factors of P(joint) / P(given). `weights` are for the rows of `joint`."""
        above, below, shared = self.blocks(joint, places, weights), [], []
        for block in self.blocks(given, places):
            if block in above:
                above.remove(block)
                shared.append(block)
            else:
                below.append(block)
        return above, below, shared

    def _probability(self, events: tuple[Event, ...], given: tuple[Event, ...] = ()) -> Blocks:
        """Return `conditional` for P(events | given), which must have no symbols."""
        return self.conditional(self.close(events + given), self.close(given), {})

    def _mean(
        self, of: Variable, given: tuple[Event, ...], numbers: tuple[float, ...]
    ) -> Blocks | None:
        """Return `conditional` for E[of | given], where `numbers` are the values of its levels.

        Returns None if the condition fixes or reads the variable: its levels then differ in form.
        """
        level = Symbol(of.name, of.name)
        closed = self.close((Event(of, level), *given))
        if not closed or closed.equalities or any(level in row.arguments for row in closed.atoms):
            return None
        [row] = [row for row, value in closed.atoms.items() if value is level]
        summed = replace(closed, atoms={**closed.atoms, row: row})
        return self.conditional(summed, self.close(given), {}, [(row, numbers)])

    def _layout(self, block: Atoms) -> _Layout:
        slots: dict[object, int] = {row: index for index, row in enumerate(block)}

        def slot(variable: str, argument: Argument) -> int:
            if isinstance(argument, Literal):
                return slots.setdefault(self._places[variable][argument.level], len(slots))
            return slots.setdefault(argument, len(slots))

        inputs = [list(map(slot, self.graph.parents[row.variable], row.arguments)) for row in block]
        own = [None if value is row else slot(row.variable, value) for row, value in block.items()]
        return _Layout(inputs, own, [v for v in slots if isinstance(v, int | Symbol)])

    def _assignments(
        self, block: Atoms, places: Mapping[Symbol, int]
    ) -> Iterator[list[tuple[Row, tuple[int, int]]]]:
        """Yield each consistent assignment of levels to a block's summed variables.

        An assignment pairs each observed row with its (response, level). It is consistent if no
        response has two levels.
        """
        rows, hidden = list(block), self.graph.hidden
        if (key := tuple(block.items())) not in self._layouts:
            self._layouts[key] = self._layout(block)
        inputs, own, values = self._layouts[key]
        fixed = [value if isinstance(value, int) else places[value] for value in values]
        at, responses = [0] * len(rows) + fixed, [0] * len(rows)
        seen = [index for index, row in enumerate(rows) if row.variable not in hidden]
        stack = [(-1, 0)]
        while stack:
            done, level = stack.pop()
            if done >= 0:
                at[done] = level
            if (index := done + 1) == len(rows):
                yield [(rows[i], (responses[i], at[i])) for i in seen]
                continue
            variable = rows[index].variable
            response = self.number(variable, tuple(map(at.__getitem__, inputs[index])))
            responses[index] = response
            if variable in hidden:
                stack.append((index, response))
                continue
            options = [at[first]] if (first := responses.index(response)) < index else []
            if (asked := own[index]) is not None:
                options = [at[asked]] if options in ([], [at[asked]]) else []
            elif not options:
                options = list(range(self.size(response)))
            self.work.spend(len(options) * (1 + index // 16))
            stack += [(index, level) for level in reversed(options)]
