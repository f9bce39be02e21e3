"""Infers from a frame's layout whether its weights are counts, survey weights or probabilities.

All three give the same estimate. They differ in the size of the sample, on which an interval rests.
Unless the user states the type, the layout decides where it can. The same heuristics tell a list of
units from a contingency table or a table of group summaries. They take the frame's first rows as
`columns`, and the names of the columns that are in the graph as `variables`.
"""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import prod

from causalsym.language.terms import Level
from causalsym.tables.levels import MANY_LEVELS

COUNTS, SURVEY, PROBABILITIES = WEIGHT_TYPES = "counts", "survey", "probabilities"
UNCLEAR = "counts or survey"

NOMINAL_UNITS = 2_500
"""The size of sample that stands in for a table of probabilities, where one is needed."""

_COUNT_NAMES = ("count", "counts", "n", "freq", "frequency")
_AMBIGUOUS_COUNT_NAMES = ("size", "len", "proportion")
"""Names that pandas and polars give to counts or shares, but that a measurement may have too."""
_SHARE_NAME = re.compile(r"(?i)%|percent|prozent|pourcent|(?<![a-z])(?:pct|perc|share)(?![a-z])")
_SIZE_NAME = re.compile(
    r"(?i)(?<![a-z])(?:pop|population|total|at.?risk|denom|denominator|persons?|people|patients"
    r"|subjects|participants|pyears|py|n|size)(?![a-z])"
)
"""What a table of risks or means calls the size of each group."""
_FEWEST_SURVEYED, _MOST_TRIED = 100, 5
_MOST_KEYS, _ROUNDED = 8, 0.011
MIN_GROUP_SIZE = 5
"""The least number of units in a row at which the row may be a summary of a group."""


@dataclass(frozen=True)
class WeightColumn:
    """A summary of a frame's column of weights."""

    name: str
    rows: int
    total: float
    smallest: float
    largest: float
    is_whole: bool
    """Whether every weight is a whole number."""

    def likely_type(self, is_table: Callable[[], bool], adds_up: Callable[[], object]) -> str:
        """Return the likeliest of `WEIGHT_TYPES`, or `UNCLEAR` for counts or survey weights.

        `is_table()` says whether each combination of levels has one row, and `adds_up()` whether
        the weights add up to 100 in each of some groups.
        """
        is_count = self.name.casefold() in _COUNT_NAMES
        may_be_percents = self.is_whole and 1 < self.largest <= 100 and not is_count
        if may_be_percents and (_SHARE_NAME.search(self.name) or (is_table() and adds_up())):
            return PROBABILITIES
        if not self.is_whole:
            # Probabilities average a half at most, and percentages a little less than 100 / rows.
            large = self.rows > _FEWEST_SURVEYED and self.total > max(self.rows / 2, 101)
            return SURVEY if large and not is_table() else PROBABILITIES
        return COUNTS if self.largest <= 1 or is_table() else UNCLEAR

    def unclear_type_message(self, label: str) -> str:
        """Return the error message for weights that could be counts or survey weights."""
        return (
            f"the weight {self.name} of {label} could be counts or survey weights, and the "
            f"sample has {self.total:,.0f} units if it is counts, but {self.rows:,} if not. Pass "
            'weight_type="counts" (--weight-type counts) if each row is that many units, or '
            'weight_type="survey" if each row is one unit'
        )


class Columns(dict[str, Sequence[Level]]):
    """The first rows of a frame, as a list of values for each column."""

    @cached_property
    def rows(self) -> int:
        return max(map(len, self.values()), default=1)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of distinct values in each column."""
        return {name: len(set(column)) for name, column in self.items()}


def discrete_columns(columns: Columns, variables: Container[str]) -> list[str]:
    """Return the names of the columns that are neither measurements nor identifiers.

    Such a column has few levels, or is a variable with two or more rows a level on average.
    """
    return [
        name
        for name, size in columns.sizes.items()
        if size <= MANY_LEVELS or (name in variables and 2 * size <= columns.rows)
    ]


def is_tabulated(columns: Columns, variables: Container[str], weight: str) -> bool:
    """Whether the rows look like the cells of a contingency table, and not like units.

    No two cells have the same levels, while units would repeat. Where there are too many possible
    cells to expect repeats, the `weight` column must have a name such as "count" or "n".
    """
    rows, keys = columns.rows, discrete_columns(columns, variables)
    if rows > 1 and _seen_combinations(columns, keys) < rows:
        return False
    own = [name for name in keys if name in variables] or keys
    if weight.casefold() in _COUNT_NAMES and _seen_combinations(columns, own) == rows:
        return True
    # Among n units in m cells, n^2 / 2m pairs or more are expected to share a cell.
    return _possible_combinations(columns, keys) <= max(2 * rows, rows**2 / 20)


def is_group_summary(columns: Columns, variables: Container[str], outcome: str) -> bool:
    """Whether `outcome` looks like a mean or total for each group: one row a group, not all 0/1."""
    is_amount = any(not isinstance(v, str) and v not in (0, 1) for v in columns[outcome])
    return is_amount and _has_one_value_a_group(columns, variables, outcome)


def is_panel(columns: Columns, variables: Container[str], outcome: str, weight: str) -> bool:
    """Whether the rows may be a panel, such as regions by year weighted by population.

    A panel has many rows, one outcome for each group, and a weight not named like a count.
    """
    is_long = len(columns[outcome]) > MANY_LEVELS and columns.sizes[outcome] > 1
    return (
        is_long
        and weight.casefold() not in _COUNT_NAMES
        and _has_one_value_a_group(columns, variables, outcome)
    )


def look_like_means(values: Sequence[Level]) -> bool:
    """Whether `values` look like group means: mostly distinct fractions, unevenly spaced.

    The levels of a scale repeat, and nearly all the values of a histogram are one step apart.
    """
    fractions = {value for value in values if isinstance(value, float) and value % 1}
    if len(fractions) <= max(MANY_LEVELS, 0.6 * len(values)):
        return False
    steps = [b - a for a, b in pairwise(sorted({v for v in values if not isinstance(v, str)}))]
    longest = 1.5 * min(steps)
    return sum(step < longest for step in steps) < 0.9 * len(steps)


def lacks_many_cells(columns: Columns, variables: Container[str], outcome: str) -> bool:
    """Whether the table lacks a third of the rows that crossing groups with outcomes would give.

    A table of group means does, and a contingency table seldom does. A stratum is taken to have as
    many groups as it has rows with its commonest value of `outcome`.
    """
    values = columns[outcome]
    amounts = {value for value in values if not isinstance(value, str)}
    keys = [
        name
        for name in discrete_columns(columns, variables)
        if name in variables and name != outcome
    ]
    cells = Counter(zip(values, *[columns[name] for name in keys], strict=True))
    if len(cells) == len(values) >= 2 * len(amounts):
        return False  # Values that recur, but never in one stratum, are levels such as prices.
    groups = {cell[1:]: rows for cell, rows in reversed(cells.most_common())}
    return len(amounts) > 3 and len(amounts) * sum(groups.values()) >= 1.5 * len(values)


def _has_one_value_a_group(columns: Columns, variables: Container[str], outcome: str) -> bool:
    """Whether the discrete columns other than `outcome` tell every row apart.

    A column outside the graph, such as a site, counts too, unless it determines the outcome.
    """
    rows = len(columns[outcome])
    keys = [
        name
        for name in discrete_columns(columns, variables)
        if name in variables and name != outcome
    ]
    for name, size in columns.sizes.items():
        if name not in variables and 2 * size <= rows:
            keys += [name] * (_seen_combinations(columns, [name, outcome]) > size)
    return _seen_combinations(columns, keys) == rows


def forgotten_weight(columns: Columns, variables: Container[str]) -> str | None:
    """Return the column of counts or shares, if a frame with no weight is a contingency table.

    None if the frame looks like a list of units. A table's rows are the combinations of some
    columns, each of which is needed to tell the rows apart. In a list of units, even from a
    balanced design, the outcome is not needed for that.
    """
    sizes, rows = columns.sizes, columns.rows
    spare = sorted((name for name in columns if name not in variables), key=sizes.__getitem__)
    named = [name for name in columns if name in spare and name.casefold() in _COUNT_NAMES]
    if named and rows <= _possible_combinations(columns, set(columns) - {named[-1]}) <= 2 * rows:
        return named[-1]
    # Only the name gives away a sparse or stacked table. Units have an identifier or a measurement.
    # The rows of a table that has been expanded to its units repeat.
    for name in named[-1:] if named and 2 * _seen_combinations(columns, columns) > rows else ():
        are_counts = all(isinstance(n, int | float) and n >= 1 and not n % 1 for n in columns[name])
        if are_counts and sizes[name] > 1 and all(2 * sizes[v] <= rows for v in sizes if v != name):
            return name
    for name in named[-1:] or filter(_SIZE_NAME.search, spare):
        # In a panel, with a population beside it, the treatment's other level has no row.
        most = 2 if named else 1.5
        # The groups may be split by columns that the graph lacks.
        own = set(columns) - set(spare)
        split = own | {v for v in spare if v != name and 2 * sizes[v] <= rows}
        if any(_is_table_of_means(columns, each, columns[name], most) for each in (own, split)):
            return name
    # Small counts may have fewer values than a site, and must not then be taken for a key.
    whole = [v for v in spare if all(isinstance(n, int) and n > 0 for n in columns[v])]
    orders = [spare, *[[*[v for v in spare if v != last], last] for last in whole[:_MOST_TRIED]]]
    return next(filter(None, (_counts_beside_keys(columns, order) for order in orders)), None)


def _counts_beside_keys(columns: Columns, spare: Sequence[str]) -> str | None:
    """Return a `spare` column that could count the cells which the other columns tell apart.

    The columns outside the graph are `spare`, and are tried as keys in that order. None means that
    the rows are not such cells, or that no column is left that looks like counts or shares.
    """
    sizes, rows = columns.sizes, columns.rows
    keys = [name for name in columns if name not in spare and sizes[name] > 1]
    needed, most = list(keys), max(2 * rows - 1, rows**2 / 20)
    for name in spare:  # The table may be split by columns that the graph lacks.
        if _possible_combinations(columns, keys) > most:
            return None
        if _seen_combinations(columns, [*keys, name]) > _seen_combinations(columns, keys):
            keys.append(name)
    if (
        not needed
        or _seen_combinations(columns, keys) < rows
        or _possible_combinations(columns, keys) > most
    ):
        return None
    if any(_seen_combinations(columns, set(keys) - {name}) == rows for name in needed):
        return None
    # A measurement tells most rows apart by itself, and any other column may break its few ties.
    is_crossed = len(keys) > 1 and all(sizes[name] <= max(3, 2 * rows / 3) for name in keys)
    amounts = {}
    for name in [name for name in columns if name in spare and name not in keys]:
        numbers = [v for v in columns[name] if isinstance(v, (int, float)) and v >= 0]
        is_named = name.casefold() in _COUNT_NAMES + _AMBIGUOUS_COUNT_NAMES
        if len(numbers) == rows and sizes[name] > 1:
            is_whole = not any(number % 1 for number in numbers)
            is_index = is_whole and max(numbers) - min(numbers) + 1 == sizes[name] == rows
            is_shares = not is_whole and round(sum(numbers), 2) in (1, 100)
            is_counts = not is_index and is_crossed and sum(numbers) >= 2 * rows
            if is_named or is_shares or is_counts:
                amounts[name] = is_named, is_whole
    return max(reversed(amounts), key=amounts.__getitem__, default=None)


def _is_table_of_means(
    columns: Columns, variables: set[str], sizes: Sequence[Level], most: float
) -> bool:
    """Whether the rows are groups of many units, one for each combination of some `variables`.

    At least one other variable varies like a group mean. `sizes` are the supposed group sizes,
    and `most` is the most combinations that there may be for each row.
    """
    rows = len(sizes)
    keys = [name for name in variables if 2 * columns.sizes[name] <= rows]
    counts = [size for size in sizes if isinstance(size, int | float) and not size % 1]
    return (
        1 < len(keys) < len(variables)
        and _seen_combinations(columns, keys) == rows == len(counts)
        and _possible_combinations(columns, keys) <= most * rows
        and sum(counts) >= MIN_GROUP_SIZE * rows
    )


def normalising_columns(columns: Columns, weights: Sequence[float]) -> list[str]:
    """Return columns in each of whose groups `weights` add up to 1, or in each to 100; else [].

    Such weights are conditional probabilities, and say nothing of the groups' own shares.
    """
    names = discrete_columns(columns, ())[:_MOST_KEYS]
    for whole in 1, 100:
        groups = round(sum(weights) / whole)
        subsets = (own for size in range(1, len(names)) for own in combinations(names, size))
        for own in subsets if 2 <= groups <= len(weights) / 1.5 else ():
            if _seen_combinations(columns, own) == groups:
                totals: dict[tuple[Level, ...], float] = {}
                for key, weight in zip(
                    zip(*map(columns.__getitem__, own), strict=True), weights, strict=True
                ):
                    totals[key] = totals.get(key, 0) + weight
                if all(abs(total / whole - 1) < _ROUNDED for total in totals.values()):
                    return list(own)
    return []


def _seen_combinations(columns: Columns, names: Iterable[str]) -> int:
    """Return how many combinations of levels occur in the columns `names`."""
    return len(set(zip(*[columns[name] for name in names], strict=True)))


def _possible_combinations(columns: Columns, names: Iterable[str]) -> int:
    """Return how many combinations of levels the columns `names` could have."""
    return prod(columns.sizes[name] for name in names)
