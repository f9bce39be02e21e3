"""Solve the linear programme of one design symbolically, for bounds in identified probabilities.

The unknowns are the probabilities of the response types in one stratum of the covariates. A *fact*
is a single-world probability that the tables identify; it is a sum of some of the unknowns. A
*combination* maps conjunctions of events to coefficients, and stands for the weighted sum of their
probabilities.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import prod
from operator import mul
from typing import NamedTuple

from causalsym.bounding import limits
from causalsym.bounding.formulas.designs import Design, Designer, TableView, subsets
from causalsym.bounding.formulas.polytopes import Span, clear_denominators, dual
from causalsym.bounding.formulas.shapes import combination_as_sum
from causalsym.errors import QueryError
from causalsym.graphs.projection import project
from causalsym.identification.engine import solve
from causalsym.language import expressions as e
from causalsym.language.one_world import as_do_term, only
from causalsym.language.premises import RECORDED, Question
from causalsym.language.proofs import Proof
from causalsym.language.terms import Event, Expr, Value, events_in, values_of, world_of
from causalsym.rewriting.inequalities import Combination
from causalsym.rewriting.laws import Events
from causalsym.rewriting.response_types import Mechanisms, ResponseTypes


class IdentifiedTerms:
    """A cache of which terms the tables identify, with the proof for each."""

    def __init__(self, question: Question) -> None:
        self.question = question
        # Levels slow the search, and a programme finds whatever follows from them alone.
        indicators = only(question.levels, list(question.missing.values()))
        self._plain = replace(question, levels=indicators, monotone=())
        self._proofs: dict[Expr, Proof | None] = {}
        self._failed: set[object] = set()
        """The shapes of the terms for which no formula was found."""
        tables = question.available or ()
        self._fixable = {*question.missing.values(), *[v for t in tables for v in t.frozen.values]}

    def proof(self, term: e.Term) -> Proof | None:
        """Return the proof that identifies the term; None if none is found."""
        if term not in self._proofs:
            self._proofs[term] = None
            if (shape := self._shape(term)) in self._failed:
                return None
            is_plain = term.world is not None or not self.question.monotone
            with suppress(QueryError):
                asked = replace(self._plain if is_plain else self.question, query=term)
                found = solve(asked, seeks_models=False).theorem
                self._proofs[term] = (
                    found.proof if found and not found.premises.comparisons else None
                )
                self._failed.update(() if found else [shape])
        return self._proofs[term]

    def _shape(self, term: e.Term) -> object:
        """Return a key for the terms that one search decides, such as P(X=1) and P(x).

        A level matters only where a table depends on it, or the term names a variable twice.
        """
        if (plain := as_do_term(term)) is None or plain.mean:
            return term
        sides = plain.head, plain.given, plain.do
        return tuple([tuple([(v, v in self._fixable and x[v]) for v in x]) for x in sides])

    def has(self, formula: Expr) -> bool:
        """Whether every probability and mean in the formula is identified."""
        return all(map(self.proof, e.terms_in(formula)))


class Ends(NamedTuple):
    """The terms of two bounds: the lower is the max of `lower`, the upper the min of `upper`."""

    lower: list[Combination]
    upper: list[Combination]


def in_world(events: Events, given: Events) -> e.Probability:
    """Return P(events | given), with the covariates `given` moved to the world of the events.

    Covariates are the same in every world, and in this form the term prints with `do`.
    """
    return e.Probability(events, events_in(events[0].variable.world, values_of(given)))


def as_formula(combination: Combination, given: Events) -> Expr:
    """Write a combination as an expression, with each probability conditional on `given`."""
    return combination_as_sum(combination, lambda events: in_world(events, given).given)


class Facts:
    """What the tables identify in one design. `given` has an event for each covariate."""

    def __init__(
        self, known: IdentifiedTerms, designer: Designer, design: Design, given: Events
    ) -> None:
        self.known, self.designer, self.design, self.given = known, designer, design, given
        self.question = known.question

    @cached_property
    def mechanisms(self) -> Mechanisms:
        kept = self.design.modelled + self.design.inputs
        return Mechanisms(project(self.question.graph, kept), self.question)

    @cached_property
    def table_views(self) -> list[TableView]:
        """The largest identified tables of the modelled variables, observational ones first."""
        design, question = self.design, self.question
        if len(design.modelled) > limits.MAX_MODELLED:
            raise limits.TooLarge(f"the responses of more than {limits.MAX_MODELLED} variables")
        shown = list(self.designer.table_views(design))
        treated = tuple([name for name in design.modelled if name in self.designer.treated])
        fixed: list[Mapping[str, Value]] = [{}, *[frozen for _, _, frozen in shown]]
        fixed.append(dict.fromkeys(question.missing.values(), RECORDED))
        found: list[TableView] = []
        for do in dict.fromkeys([(), *[do for do, _, _ in shown], treated]):
            for seen in list(subsets([v for v in design.modelled if v not in do]))[:0:-1]:
                for frozen in (only(levels, seen) for levels in fixed):
                    view = do, seen, frozen
                    if not any(_covers(other, view) for other in found) and self._is_identified(
                        view
                    ):
                        found.append(view)
        return found

    def _is_identified(self, view: TableView) -> bool:
        """Whether the table is identified within each stratum of the covariates."""
        (do, seen, frozen), taken = view, e.free_symbols(e.Probability((), self.given))
        symbol = self.question.graph.symbol
        values = {v: e.fresh(symbol(v), taken) for v in (*do, *self.design.inputs, *seen)}
        world = world_of({v: value for v, value in values.items() if v not in seen})
        events = events_in(world, {**only(values, seen), **frozen})
        return self.known.proof(in_world(events, self.given)) is not None

    def covers(self, plain: "Facts") -> bool:
        """Whether this design identifies every table of the query's variables that `plain` does.

        `plain` is for the design with no added covariates or instruments.
        """
        inputs = set(self.design.inputs)
        ours = [(set(do) & self.designer.named, set(seen)) for do, seen, _ in self.table_views]
        return all(
            any(set(do) - inputs == same and set(seen) - inputs <= more for same, more in ours)
            for do, seen, _ in plain.table_views
            if set(seen) - inputs
        )

    def cells(self, view: TableView, within: Mapping[str, Sequence[Value]] = {}) -> list[Events]:
        """Return the events of each cell of a table. `within` restricts some levels."""
        (do, seen, frozen), graph = view, self.mechanisms.graph
        names = [*graph.ordered(self.design.inputs + do), *seen]
        levels = {
            **self.mechanisms.levels,
            **within,
            **{v: [frozen[v]] for v in only(frozen, seen)},
        }
        if prod(len(levels[name]) for name in names) > limits.MAX_FACTS:
            raise limits.TooLarge(f"a table of more than {limits.MAX_FACTS} cells")
        cells = []
        for chosen in product(*[levels[name] for name in names]):
            values = dict(zip(names, chosen, strict=True))
            world = world_of({v: value for v, value in values.items() if v not in seen})
            cells.append(events_in(world, only(values, seen)))
        return cells


def _covers(larger: TableView, smaller: TableView) -> bool:
    """Whether the table `smaller` can be computed from the table `larger`."""
    (do, seen, frozen), (same, fewer, fixed) = larger, smaller
    return do == same and set(seen) >= set(fewer) and frozen.items() <= fixed.items()


class Programme:
    """The linear programme over response types.

    With `within`, it uses only the facts at those levels, and no monotonicity or assumption.
    """

    def __init__(
        self,
        facts: Facts,
        asked: Iterable[Events],
        within: Mapping[str, Sequence[Value]] | None = None,
    ) -> None:
        self._facts, mechanisms = facts, facts.mechanisms
        excluded, self._uses_premises = (
            ([], False) if within is not None else mechanisms.ruled_out(facts.design.modelled)
        )
        tables = [(s, facts.cells(s, within or {})) for s in facts.table_views]
        every = [events for _, cells in tables for events in cells]
        self._types = ResponseTypes(mechanisms, [*asked, *every], excluded)
        self._span = Span()
        self._vectors: dict[Events, list[int]] = {}
        self._basis: list[Events] = []
        self._identities: list[dict[Events, int]] = []
        """Combinations that are 0 in every model: the cells of a margin, minus that margin."""
        self._extend_basis([()])
        for view, cells in tables:
            if self._extend_basis(cells):
                self._add_margins(cells, view)
        self._empty = [{x: Fraction(1)} for x in every if not any(self._vector(x))]
        """The cells that the assumptions rule out."""
        self.conditions: list[Combination] = []
        """Testable combinations that are at most 0 in every model. `ends` fills this list."""

    def _extend_basis(self, cells: Sequence[Events]) -> bool:
        """Add the linearly independent cells to the basis. Return whether there were any."""
        new = [events for events in cells[::-1] if self._span.add(self._vector(events))]
        self._basis += new
        return bool(new)

    def _vector(self, events: Events) -> list[int]:
        """Return 1 for each response type in which the events hold, and 0 for each other."""
        if events not in self._vectors:
            self._vectors[events] = self._types.vector(events)
        return self._vectors[events]

    def _add_margins(self, cells: Sequence[Events], view: TableView) -> None:
        """Record the identities that equate each margin of a table with the sum of its cells."""
        _, seen, frozen = view
        # The cells add up to no margin over a variable of which they lack a level.
        shown, levels = {x for events in cells for x in events}, self._facts.mechanisms.levels
        kept = frozen.keys() | {
            name
            for name in seen
            if {x.value for x in shown if x.variable.name == name} != {*levels[name]}
        }
        parts = [part for part in subsets(seen) if set(part) >= kept]
        for larger, smaller in product(parts, parts):
            if set(smaller) < set(larger):
                groups: dict[object, dict[Events, int]] = {}
                for events in cells:
                    part, margin = (
                        tuple([x for x in events if x.variable.name in names])
                        for names in (larger, smaller)
                    )
                    groups.setdefault((events[0].variable.world, margin), {margin: -1})[part] = 1
                self._identities += [
                    own for own in groups.values() if not any(self._value_by_type(own))
                ]

    def _value_by_type(self, combination: Mapping[Events, Fraction | int]) -> list[int]:
        """Return the combination's value in each response type, with its denominators cleared."""
        times, _ = clear_denominators([*map(Fraction, combination.values())])
        columns = zip(*map(self._vector, combination), strict=True)
        return [sum(map(mul, times, column)) for column in columns]

    def ends(self, objective: Combination) -> Ends:
        """Return the terms of the objective's bounds, which are the dual programme's vertices."""
        _, scale = clear_denominators(list(objective.values()))
        costs = [Fraction(n, scale) for n in self._value_by_type(objective)]
        rows, found = [self._vector(events) for events in self._basis], []
        budget = limits.allowance(limits.MAX_PIVOTS, "steps to list the terms")
        for turn in (1, -1):
            vertices, rays = dual(rows, [turn * cost for cost in costs], budget)
            if (len(vertices) + len(rays)) * len(costs) > limits.MAX_PROOF:
                raise limits.TooLarge(f"proofs for {len(vertices):,} terms at one end")
            found.append(self._shortened([turn * x for x in y] for y in vertices))
        self.conditions = self._empty + [
            ray for ray in self._shortened(rays) if self._is_testable(ray)
        ]
        return Ends(*found)

    def _shortened(self, weights: Iterable[Sequence[Fraction]]) -> list[Combination]:
        """Turn each vector of weights on the basis into a short combination, and sort the results.

        A combination is shortened by joining cells into margins, or by taking complements.
        """
        found = []
        for own in weights:
            best = {events: x for events, x in zip(self._basis, own, strict=True) if x}
            while _complexity(other := min(self._variants(best), key=_complexity)) < _complexity(
                best
            ):
                best = other
            found.append(dict(sorted(best.items(), key=lambda item: self._sort_key(item[0]))))
        return sorted(found, key=lambda own: (_complexity(own), [*map(self._sort_key, own)]))

    def _sort_key(self, events: Events) -> list[list[int]]:
        """Return a sort key: the indices of the levels that are set, and of those that are seen."""
        held = events[0].variable.world.constants if events else {}
        levels = self._facts.mechanisms.levels
        return [[levels[v].index(own[v]) for v in own] for own in (held, values_of(events))]

    def _variants(self, combination: Combination) -> Iterator[Combination]:
        """Yield the combination, and equal ones that differ from it by one margin's identity."""
        yield combination
        for zero in self._identities:
            shared = [combination[x] * zero[x] for x in zero if x in combination]
            for times in dict.fromkeys(shared) if 2 * len(shared) >= len(zero) else ():
                other = combination | {x: combination.get(x, 0) - times * zero[x] for x in zero}
                yield {events: value for events, value in other.items() if value}

    def _is_testable(self, ray: Combination) -> bool:
        """Whether data could violate `ray <= 0`.

        They cannot if the inequality is about a single world, or says only that a cell is not
        negative.
        """
        vector = [-x for x in self._value_by_type(ray)]
        cell = [x // max(vector) for x in vector] if len(set(vector)) == 2 else None
        worlds = {events[0].variable.world for events in ray if events}
        return len(worlds) > 1 and cell not in [self._vectors[x] for x in self._cells()]

    def _cells(self) -> list[Events]:
        """Return the events of the basis, and those of every margin."""
        return [*self._basis, *[events for zero in self._identities for events in zero]]

    def doubt(self, objectives: Sequence[Combination]) -> str | None:
        """Return why bounds on a positive sum of the objectives may not be sharp, or None."""
        facts = self._facts
        if found := facts.designer.doubt(
            facts.design, self._determines_table, self._determines_responses
        ):
            return found
        if not self._uses_premises:
            return "a monotonicity or an assumption went unused"
        if (
            len({self._span.remainder(self._value_by_type(each)) for each in objectives} - {None})
            > 1
        ):
            return "the parts at each level of an instrument were bounded apart"
        return None

    def _determined(self, cells: Sequence[Events]) -> bool:
        """Whether the facts determine the probability of each of the cells."""
        read = self._facts.mechanisms.reads(cells)
        return set(read) <= set(self._types.responses) and not any(
            self._span.remainder(self._types.vector(events)) for events in cells
        )

    def _determines_table(self, view: TableView) -> bool:
        """Whether the facts determine every cell of the table."""
        return self._determined(self._facts.cells(view))

    def _determines_responses(self, names: Collection[str]) -> bool:
        """Whether the facts determine the joint distribution of all the responses of `names`."""
        own = [response for response in self._types.responses if response.name in names]
        cells = {tuple([Event(r, unit[r]) for r in own]) for unit in self._types.all}
        return self._determined(list(cells))


def _complexity(combination: Combination) -> tuple[int, Fraction, int]:
    """Return a sort key that prefers fewer probabilities, then smaller coefficients."""
    sizes = [abs(value) for events, value in combination.items() if events]
    return len(sizes), sum(sizes, Fraction(0)), len(combination)
