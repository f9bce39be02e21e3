"""Describes what each term of a formula reads from a frame: the term's `Need`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from causalsym.language.expressions import Expectation, Term, terms_in
from causalsym.language.terms import Expr, Level, Literal, Symbol
from causalsym.tables.counting.frame import Frame

Fixed = tuple[tuple[str, Level], ...]
"""(variable, level) pairs."""


@dataclass(frozen=True)
class Need:
    """The margin of one frame that a term reads: cells by `keys`, with the mean of `outcome`.

    For `P(Y=1 | X=0, w)`, `given` is (X, W), `measured` is (Y,), `conditions` has X=0 and `events`
    has Y=1.
    """

    frame: Frame
    given: tuple[str, ...]
    """The columns that the term conditions on or sets."""
    measured: tuple[str, ...] = ()
    """The other columns that the term reads, `outcome` among them."""
    outcome: str | None = None
    conditions: Fixed = ()
    """The term reads only rows with these levels."""
    events: Fixed = ()
    """A row without these levels counts as 0, whatever else is measured in it."""
    is_cluster: bool = False
    """Whether its one column names the clusters. Then every term needs that column."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.given + self.measured

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns whose levels tell the cells apart."""
        return self.given + tuple([name for name in self.measured if name != self.outcome])


def need_of(term: Term, frame: Frame, values: Mapping[Symbol, Level]) -> Need:
    """Return what `term` reads from `frame`. `values` has the symbols that have a fixed level."""

    def fixed(pairs: Iterable[tuple[str, object]]) -> Fixed:
        return tuple(
            (name, value.level if isinstance(value, Literal) else values[value])
            for name, value in pairs
            if isinstance(value, Literal) or (isinstance(value, Symbol) and value in values)
        )

    given = [*term.variables[0].world.values.items()]
    given += [(event.variable.name, event.value) for event in term.given]
    names = dict.fromkeys(name for name, _ in given)
    if isinstance(term, Expectation):
        outcome, events, heads = term.of.name, [], [term.of.name]
    else:
        events = [(event.variable.name, event.value) for event in term.events]
        outcome, heads = None, [name for name, _ in events]
    measured = tuple(dict.fromkeys(name for name in heads if name not in names))
    return Need(frame, tuple(names), measured, outcome, fixed(given), fixed(events))


def variables_left_of_bar(query: Expr) -> list[str]:
    """Return the variables that some term of `query` has left of its conditioning bar."""
    heads = [term.subjects for term in terms_in(query)]
    return list(dict.fromkeys(variable.name for head in heads for variable in head))
