"""Read the user's tables for numerical bounds, counting only the variables of one projection."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.kernels import Array
from causalsym.bounding.sharpness import fixed_outside
from causalsym.errors import DataError, QueryError
from causalsym.language.diagram import walk
from causalsym.language.effects import expand
from causalsym.language.node import postorder
from causalsym.language.one_world import only
from causalsym.language.premises import RECORDED, Distribution, Question
from causalsym.language.terms import Literal, Variable, world_of
from causalsym.language.types import named_levels
from causalsym.render.text import to_text
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import PROBABILITIES, SURVEY
from causalsym.tables.gaps import is_censored, missing_error, refuse_biased_dropping
from causalsym.tables.levels import Levels
from causalsym.tables.margins import Table, refuse_conditional_shares
from causalsym.tables.markers import another_level, fixed_levels
from causalsym.tables.needs import Need
from causalsym.tables.selection import is_root

Counts = Mapping[Frame, Cells]
"""The counted cells of each data frame."""


class Source:
    """One table, counted over the variables of one projection."""

    def __init__(
        self, table: Table, held: Distribution, kept: Sequence[str], data: "Data", cells: Cells
    ) -> None:
        """`held` is the distribution that the table gives. `cells` may have further columns."""
        refuse_conditional_shares(table.frame, [(*held.do, *held.given, *data.idle_roots)])
        self.distribution = held
        self.outcomes = set(held.variables).intersection(kept)
        self.columns = {*self.outcomes, *held.do, *held.given}
        own = {name: seen for name, seen in cells.levels.items() if name in self.columns}
        self._sizes = {name: len(data[name]) for name in own}
        self._codes = {v: data[v].places(seen)[cells.codes[v]] for v, seen in own.items()}
        self.places = {v: data[v].place(level) for v, level in fixed_levels(held).items()}
        """The index of the level of each variable that the table fixes. Other cells say nothing."""
        unread = np.zeros(len(cells.weights), dtype=bool)
        for name, place in self.places.items():
            unread |= (self._codes[name] != place) & (cells.codes[name] >= 0)
        for name, missing in only(cells.missing, own).items():
            if name in data.censored:
                self._codes[name][missing] = 0
                continue
            is_spared = name in self.outcomes or self.outcomes.isdisjoint(self.places)
            if (needed := missing & ~(unread & is_spared)).any():
                raise data.missing(table.frame, name, int(cells.rows[needed].sum()))
        self.counted = cells.weight_type != PROBABILITIES
        """Whether the size of the sample is known."""
        weights = cells.weights
        size = weights.sum() if self.counted else cells.nominal_units.sum()
        if cells.weight_type == SURVEY:
            size = size**2 / (weights**2 / cells.rows).sum()  # Kish's effective size.
        self._weights = weights * (size / weights.sum())
        self.rows = round(self._weights.sum())
        self._counts: dict[tuple[str, ...], Array] = {}

    def rounded(self, name: str, numbers: Array) -> "Source":
        """Return the table with `name` at its two extreme `numbers`, and the same means."""
        if name not in self._codes:
            return self
        high = ((numbers - numbers[0]) / (numbers[-1] - numbers[0]))[self._codes[name]]
        found = copy(self)
        found._counts = {}
        found._sizes = {**self._sizes, name: 2}
        found._codes = {v: np.concatenate([codes, codes]) for v, codes in self._codes.items()}
        found._codes[name] = np.repeat([0, 1], len(high))
        found._weights = np.concatenate([self._weights * (1 - high), self._weights * high])
        return found

    @property
    def is_joint(self) -> bool:
        """Whether the table is a full joint distribution, with no condition and no fixed level."""
        return not (self.distribution.given or self.places)

    def shape(self, names: Sequence[str]) -> list[int]:
        """The shape of the table over `names`. Raises `TooLarge` if it has too many cells."""
        shape = [self._sizes[name] for name in names]
        if prod(max(size, 2) for size in shape) > limits.MAX_CELLS:
            raise limits.TooLarge(f"a table of more than {limits.MAX_CELLS:,} cells")
        return shape

    def count(self, names: Sequence[str]) -> Array:
        """The number of units in each cell, with an axis for each name."""
        if (key := tuple(names)) not in self._counts:
            shape = self.shape(names)
            places = np.zeros(len(self._weights), dtype=np.intp)
            for name in names:
                places = places * self._sizes[name] + self._codes[name]
            counts = np.bincount(places, self._weights, prod(shape))
            self._counts[key] = counts.astype(float).reshape(shape)
        return self._counts[key]


class Data(dict[str, Levels]):
    """The available tables, and a mapping from each variable to its levels, read on first use."""

    def __init__(self, tables: Sequence[Table], question: Question) -> None:
        self._question, self._declared, self._graph = question, question.levels, question.graph
        self.tables = [(_table_giving(held, tables), held) for held in question.available or ()]
        self._columns = [(t, {*h.variables, *h.do, *h.given}) for t, h in self.tables]
        self.measured = {name for _, columns in self._columns for name in columns}
        self.censored: set[str] = set()
        """The censored outcomes, whose missing values do not bear on the query."""

    @cached_property
    def idle_roots(self) -> list[str]:
        """The variables with no cause whose own shares do not bear on the query: instruments."""
        graph, causes = self._graph, set[str]()
        for node in postorder(expand(self._question.query, graph)):
            if isinstance(node, Variable):
                causes.update(walk([node.name], graph.parents, avoiding=node.world.values))
        return [name for name in graph.observed if is_root(graph, name) and name not in causes]

    def __missing__(self, name: str) -> Levels:
        frames = [table.frame for table, columns in self._columns if name in columns]
        if not frames and name not in self._declared:
            advice = f'declare them, as in levels={{"{name}": [0, 1]}} (--levels {name}=0,1)'
            if name in self._graph.hidden:
                raise QueryError(
                    f"bounds need the levels of {name}, which the graph marks as latent: {advice}"
                )
            raise DataError(f"no table holds {name}, so its levels are unknown: {advice}")
        counted = [frame.count([name]) for frame in frames]
        for frame, cells in zip(frames, counted, strict=True):
            if not cells.levels[name]:
                raise self.missing(frame, name, int(cells.rows.sum()))
        seen = [cells.levels[name] for cells in counted]
        if any(name in frame.fixed for frame in frames):  # The units left out have a level too.
            own = [level for column in seen for level in column]
            own += [level for v, level in named_levels(self._question.query) if v == name]
            seen = [own if len(set(own)) > 1 else [*own, another_level(own[0])]]
        typed = any(cells.categorical for cells in counted)
        self[name] = Levels(name, seen, self._declared.get(name), typed)
        return self[name]

    def find_censored(self, question: Question) -> None:
        """Record the censored outcomes. The query's levels must be spelled as in the data."""
        for name in [name for name in self if name in self.measured]:
            holding = [(t, h) for t, h in self.tables if name in (*h.variables, *h.do, *h.given)]
            is_whole = all(name in h.variables and not h.is_restricted for _, h in holding)
            if is_whole and is_censored(name, [t.frame for t, _ in holding], question, self):
                self.censored.add(name)

    def missing(self, frame: Frame, name: str, rows: int) -> DataError:
        """Return the error for missing values in a column, since a programme needs whole rows."""
        return missing_error(frame, name, rows, (), self._question)

    def drop_missing(self) -> None:
        """Leave out rows that lack any of the graph's columns, so that all projections agree."""
        for (table, held), (_, columns) in zip(self.tables, self._columns, strict=True):
            frame, fixed = table.frame, list(held.frozen.values)
            # Units outside the table are meant to have empty cells.
            if len(frame.constant(fixed)) == len(fixed):
                whole = sorted(filter(frame.has, columns - {*dict(held.gaps), *self.censored}))
                measured = tuple([name for name in whole if name in held.variables])
                need = Need(frame, held.do + held.given, measured)
                for name in whole:
                    refuse_biased_dropping(name, [need], self, self._question)
                frame.drop_missing(whole)

    def counted(self, kept: Sequence[str]) -> Counts:
        """Count each frame once, over all the variables of `kept` that its tables hold.

        Tables that share a frame then share its cells, and so are resampled together.
        """
        columns: dict[Frame, set[str]] = {}
        for table, held in self._usable(kept):
            columns.setdefault(table.frame, set()).update(held.variables, held.do, held.given)
        return {frame: frame.count([v for v in kept if v in own]) for frame, own in columns.items()}

    def over(self, kept: Sequence[str], counts: Counts) -> list[Source]:
        """The tables over `kept`, those with the most variables and rows first."""
        sources = [Source(t, held, kept, self, counts[t.frame]) for t, held in self._usable(kept)]
        return sorted(sources, key=lambda source: (-len(source.columns), -source.rows))

    def _usable(self, kept: Sequence[str]) -> list[tuple[Table, Distribution]]:
        """Return the tables that hold some of `kept`, and set or condition on no other variable."""
        return [
            (table, held)
            for table, whole in self.tables
            for held in _split_by_missingness(whole, kept)
            if not fixed_outside(held, kept) and not set(held.variables).isdisjoint(kept)
        ]


def _split_by_missingness(held: Distribution, kept: Collection[str]) -> Iterator[Distribution]:
    """Split a table with missing values into distributions that have none.

    The first is over the complete columns. Each other is for one pattern of the missingness
    indicators in `kept`, over the variables that are recorded in that pattern.
    """
    partly = dict(held.gaps)
    indicators = list(dict.fromkeys(r for v, r in held.gaps if v in kept and r in kept))
    if 2 ** len(indicators) > limits.MAX_PATTERNS:
        raise limits.TooLarge(f"more than {limits.MAX_PATTERNS} patterns of missing values")
    for pattern in product((0, 1), repeat=len(indicators)):
        levels = dict(zip(indicators, map(Literal, pattern), strict=True)) if any(pattern) else {}
        seen = [v for v in held.variables if v not in partly or levels.get(partly[v]) is RECORDED]
        fixed = world_of({**held.frozen.values, **levels})
        yield Distribution(tuple(seen), held.do, held.given, fixed)


def _table_giving(held: Distribution, tables: Sequence[Table]) -> Table:
    """Return the table that gives the distribution `held`, or raise a `DataError`."""
    giving = [
        table
        for table in tables
        if table.gives(held.do, held.variables, held.given)
        and (not (own := table.distribution) or _has_cells_of(own, held))
    ]
    if not giving:
        raise DataError(
            f"{to_text(held)} is said to be available, but no table gives it: "
            "pass the data as a mapping from distributions to frames"
        )
    table = next((table for table in giving if table.distribution is held), giving[0])
    table.require_unselected()
    return table


def _has_cells_of(own: Distribution, held: Distribution) -> bool:
    """Whether `own` has no missing values or fixed levels beyond those that `held` allows for."""
    gaps = {pair for pair in own.gaps if pair[0] in held.measured}
    return gaps <= set(held.gaps) and set(own.frozen.settings) <= set(held.frozen.settings)
