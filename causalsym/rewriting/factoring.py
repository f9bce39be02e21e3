"""Writing a counterfactual probability as a sum of products of Q-factors, one for each district.

Rows, atoms and blocks are defined in `closing`. Whether the data identify each factor is decided
later, in `identification`. `Factoring` goes there at once and keeps latent variables out of sight.
The search for derivations takes the same two steps one at a time, `as_mechanisms` and
`by_districts`, since an author's lines may name latent variables.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from causalsym.graphs.walks import components
from causalsym.kernel.shapes import same_set, sort_settings
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import (
    ONE,
    ZERO,
    Indicator,
    Probability,
    Ratio,
    Term,
    free_symbols,
    product,
    substitute,
    sum_over,
)
from causalsym.language.one_world import DoTerm, without
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable, world_of
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.closing import Argument, Atoms, Closed, Closer, Row, district_links
from causalsym.rewriting.laws import factorise, joint, refine
from causalsym.rewriting.naming import Naming


class Impossible(Exception):
    """The error for a term whose conditioning event is impossible."""


@dataclass(frozen=True, eq=False)
class Factor:
    """One independent group of a closed event's atoms, whose probability is a district's factor."""

    closed: Closed
    """The whole event, of which `atoms` is a part."""
    atoms: Atoms
    district: tuple[str, ...]
    query: DoTerm | None
    """Tian's Q-factor, as a single-world term; None if it needs a variable at two values."""
    write: Callable[[], Term]
    """Builds `term`."""
    summed: tuple[Row, ...]
    """The rows that the formula sums over with a symbol.

    Other rows with no value are latent, or no other factor reads them.
    """

    @cached_property
    def term(self) -> Probability:
        """The factor as a probability. It is built lazily, since a failed query never needs it."""
        term = self.write()
        assert isinstance(term, Probability)
        return term


def close_term(closer: Closer, term: Probability) -> tuple[Closed | None, Closed]:
    """Close P(a | b), and return the joint event (a, b) and the condition b.

    The joint event is None if it is impossible. An impossible condition raises `Impossible`.
    """
    condition = closer.close(term.given)
    if condition is None:
        raise Impossible
    return closer.close(term.given + term.events), condition


class _RowWriter:
    """Writes the rows of one closed term as events V_<parents>=v, with a symbol for each summed v.

    `inputs` may give a row other settings than its parents, such as those behind a latent parent.
    """

    def __init__(
        self,
        graph: Diagram,
        naming: Naming,
        term: Probability,
        inputs: Mapping[Row, Mapping[str, Argument] | None],
    ) -> None:
        self._graph, self._naming, self._inputs = graph, naming, inputs
        self._symbols: dict[Row, Symbol] = {}
        self._in_use = set(free_symbols(term))

    def value(self, argument: Argument) -> Value:
        """Return a value unchanged, and a row as the symbol that is summed over for it."""
        return self.symbol(argument) if isinstance(argument, Row) else argument

    def symbol(self, row: Row) -> Symbol:
        """Return the symbol for the value of a summed row, making a fresh one on first use."""
        if row not in self._symbols:
            self._symbols[row] = self._naming.new(row.variable, self._in_use)
            self._in_use.add(self._symbols[row])
        return self._symbols[row]

    def events(self, rows: Iterable[Row], atoms: Atoms, summed: Container[Row]) -> list[Event]:
        """Return the event of each of `rows`, which are among `atoms`.

        A row outside `summed` has no symbol, so it is nested in the subscripts of its readers.
        """
        variables: dict[Argument, Variable] = {}
        for row in atoms:
            inputs = self._inputs.get(row)
            if inputs is None:
                inputs = dict(zip(self._graph.parents[row.variable], row.arguments, strict=True))
            settings = {
                name: variables[a] if a in variables and a not in summed else self.value(a)
                for name, a in inputs.items()
            }
            variables[row] = Variable(row.variable, world_of(settings))
        return [Event(variables[row], self.value(atoms[row])) for row in rows]


def as_mechanisms(term: Probability, closed: Closed | None, naming: Naming) -> Rewrite | None:
    """Rewrite a joint probability to a sum with an event for every row, latent ones included.

    `closed` is its closed event. Return None if the term has that form already.
    """
    if closed is None:
        return start(term).by("consistency", ZERO)
    writer, atoms = _RowWriter(closed.graph, naming, term, {}), closed.atoms
    summed = {row: writer.symbol(row) for row, value in atoms.items() if value is row}
    events = dict(zip(atoms, map(sort_settings, writer.events(atoms, atoms, summed)), strict=True))
    whole = tuple(events.values())
    if same_set(whole, term.events):
        return None
    equal = [Indicator(*pair) for pair in closed.equalities.items()]
    return refine(term.events, [events[row] for row in summed], product([*equal, joint(whole)]))


def by_districts(term: Probability, graph: Diagram) -> Rewrite | None:
    """Split a probability that `as_mechanisms` wrote by districts; None if it has only one."""
    links = district_links(graph, enumerate(variable.name for variable in term.variables))
    groups = components(range(len(term.events)), links)
    factors = [joint(tuple([term.events[at] for at in group])) for group in groups]
    return factorise(term.events, factors) if len(factors) > 1 else None


class Factoring:
    """The factorisation of one probability over districts, with its proof.

    `top` and `bottom` are the factors of the numerator and the denominator, without the blocks that
    cancel. If the event forces symbols to be equal, there are no factors: `simpler` is then the
    term with those symbols replaced, which is still to be solved.

    With `by_rows`, factors name every row on its own, in one fixed order, so that equal factors are
    equal terms.
    """

    def __init__(
        self, closer: Closer, naming: Naming, term: Probability, by_rows: bool = False
    ) -> None:
        self._graph, self._naming, self._term, self._by_rows = closer.graph, naming, term, by_rows
        self._inputs: dict[Row, dict[str, Argument] | None] = {}
        self._writer = _RowWriter(self._graph, naming, term, self._inputs)
        self.simpler: Probability | None = None
        self.top: list[Factor] = []
        self.bottom: list[Factor] = []
        self._joint, self._condition = close_term(closer, term)
        if self._joint is not None and self._joint.equalities:
            self.simpler = substitute(term, self._joint.equalities)
        elif self._joint is not None:
            shared: set[Row] = set()
            if term.given:
                blocks = {frozenset(block.items()) for block in self._condition.blocks}
                for block in self._joint.blocks:
                    shared.update(block if frozenset(block.items()) in blocks else ())
            self._all = self._build_factors(self._joint), self._build_factors(self._condition)
            self.top, self.bottom = (
                [factor for factor in side if shared.isdisjoint(factor.atoms)] for side in self._all
            )

    @cached_property
    def rewrite(self) -> Rewrite:
        """The proof from the term to its factorisation, to 0, or to indicators times `simpler`."""
        term = self._term
        if self._joint is None:
            return start(term).by("consistency", ZERO)
        if self.simpler is not None:
            equal = [Indicator(value, symbol) for symbol, value in self._joint.equalities.items()]
            return start(term).by("consistency", product([*equal, self.simpler]))
        result = self._sum_of_product(self.top)
        if self.bottom:
            result = Ratio(result, self._sum_of_product(self.bottom))
        if result is ONE or result is term:
            return start(term).by("consistency", result)
        whole = self._prove_factorisation(term.given + term.events, self._all[0])
        if not term.given:
            return whole
        condition = self._prove_factorisation(term.given, self._all[1])
        ratio = start(term).by("chain rule", Ratio(whole.start, condition.start))
        return ratio.within(whole, condition).by("algebra", result)

    def _sum_of_product(self, factors: list[Factor]) -> Expr:
        """Return the product of the factors' terms, summed over their summed rows."""
        return sum_over(
            self._summed_symbols(factors), product(factor.term for factor in reversed(factors))
        )

    def _summed_symbols(self, factors: list[Factor]) -> list[Symbol]:
        return [self._writer.symbol(row) for factor in factors for row in factor.summed]

    def _prove_factorisation(self, events: tuple[Event, ...], factors: list[Factor]) -> Rewrite:
        """Return the proof from P(events) to the summed product of `factors`."""
        if not factors:
            return start(Probability(events)).by("consistency", ONE)
        summed = [row for factor in factors for row in factor.summed]
        added = self._writer.events(summed, factors[0].closed.atoms, set(summed))
        terms = [factor.term for factor in reversed(factors)]
        split = factorise(tuple(event for term in terms for event in term.events), terms)
        return refine(events, added, split.start).within(split)

    def _build_factors(self, closed: Closed) -> list[Factor]:
        """Return a `Factor` for each independent group of atoms in a closed event."""
        home = {row: place for place, atoms in enumerate(closed.factors) for row in atoms}
        exported: set[Row] = set()
        for row in closed.atoms:
            self._gather_inputs(row)
            # A row that another variable copies needs a symbol even within its own factor.
            exported.update(
                a
                for name, a in zip(self._graph.parents[row.variable], row.arguments, strict=True)
                if type(a) is Row and (home[a] != home[row] or a.variable != name)
            )
        return [self._build_factor(closed, atoms, exported) for atoms in closed.factors]

    def _gather_inputs(self, row: Row) -> None:
        """Record a row's observed inputs, looking through latent rows; None if they conflict."""
        inputs: dict[str, Argument] | None = {}
        for name, argument in zip(self._graph.parents[row.variable], row.arguments, strict=True):
            more: dict[str, Argument] | None = {name: argument}
            if name in self._graph.hidden:
                more = self._inputs[argument] if isinstance(argument, Row) else None
            if inputs is None or more is None or not agree(inputs, more.items()):
                inputs = None
        self._inputs[row] = inputs

    def _build_factor(self, closed: Closed, atoms: Atoms, exported: set[Row]) -> Factor:
        """Return the `Factor` for one group of atoms, as a single-world term where possible.

        `exported` holds the rows that need a symbol because another factor or variable reads them.
        """
        hidden = self._graph.hidden
        rows = [
            row for row, value in atoms.items() if value is not row or row.variable not in hidden
        ]
        values: dict[str, Argument] = {}
        one_world = all(
            row.variable not in hidden
            and (inputs := self._inputs[row]) is not None
            and agree(values, [(row.variable, atoms[row]), *inputs.items()])
            for row in rows
        )
        compact = one_world and not self._by_rows
        summed = tuple([r for r in rows if atoms[r] is r and (r in exported or not compact)])
        district = tuple(dict.fromkeys([row.variable for row in rows]))
        query = None
        if one_world:
            shown = [row for row in rows if atoms[row] is not row or row in exported or not compact]
            head = {row.variable: self._writer.value(atoms[row]) for row in shown}
            outside = without(values, set(district))
            do = {name: self._writer.value(value) for name, value in outside.items()}
            query = DoTerm(head, {}, self._naming.treatments_first(do))
        write = (
            query.term
            if query and compact
            else partial(self._probability_of_rows, atoms, rows, summed)
        )
        return Factor(closed, atoms, district, query, write, summed)

    def _probability_of_rows(
        self, atoms: Atoms, rows: list[Row], summed: tuple[Row, ...]
    ) -> Probability:
        """Return a factor as a joint probability with one event V_<parents>=v for each row."""

        def place(event: Event) -> tuple[int, str]:
            return self._graph.rank[event.variable.name], repr(event.variable.world.constants)

        return Probability(tuple(sorted(self._writer.events(rows, atoms, set(summed)), key=place)))


def agree(values: dict[str, Argument], more: Iterable[tuple[str, Argument]]) -> bool:
    """Add `more` to `values`; False if that would give some variable two values."""
    return all(values.setdefault(name, value) is value for name, value in more)
