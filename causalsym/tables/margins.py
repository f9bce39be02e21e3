"""Reads the user's data as tables, picks a table for each term, and counts the margins.

A margin is a frame's rows grouped by the columns that some terms need. `plan` evaluates formulas on
margins. A "gap" is a missing value.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.language.expressions import Term
from causalsym.language.one_world import as_do_term
from causalsym.language.premises import Distribution, Premises
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.syntax.parser import parse_distribution
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import PROBABILITIES
from causalsym.tables.counting.wrapper import DEFAULT_LABEL
from causalsym.tables.gaps import (
    Gaps,
    missing_error,
    refuse_biased_dropping,
    refuse_biased_weight_gaps,
)
from causalsym.tables.levels import Levels, Mask
from causalsym.tables.markers import (
    ColumnsOfNodes,
    add_marker_columns,
    in_columns,
    refuse_ambiguous_shared_frame,
    with_the_unselected,
)
from causalsym.tables.needs import Need
from causalsym.tables.reading.blank_rows import with_blank_units
from causalsym.tables.reading.files import locate, read_table

Weight = str | Mapping[str, str | None] | None
"""The name of the weight column or, for several tables, a name for each distribution."""


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, and the distribution of which it is a sample."""

    frame: Frame
    distribution: Distribution | None
    """None for a frame passed alone, which is observational over all of its columns."""
    lacks_unselected: bool = False
    """Whether the distribution includes the chance of selection, but the frame cannot give it."""
    is_completed: bool = False
    """Whether the frame was rebuilt, with rows added for the units that were not selected."""
    columns: ColumnsOfNodes = field(default_factory=dict)
    """The columns that nodes stand for, so that advice can name the nodes."""

    def has(self, name: str) -> bool:
        held = self.distribution
        if held is None:
            return self.frame.has(name)
        return name in held.variables or name in held.do or name in held.given

    def gives(self, do: Iterable[str], variables: Iterable[str], given: Iterable[str]) -> bool:
        """Whether `P(variables | do(do), given)` can be read from this table."""
        held, do, given = self.distribution, set(do), set(given)
        if held is None:
            return not do
        named = all(self.has(name) for name in (*variables, *given))
        return named and do == set(held.do) and given.issuperset(held.given)

    def holds(self, term: Term) -> bool:
        """Whether `term`, which must be about one world, can be read from this table."""
        held, given = self.distribution, [event.variable.name for event in term.given]
        if held is None or not held.is_restricted:
            names = [variable.name for variable in term.variables]
            return self.gives(term.variables[0].world.values, names, given)
        return (query := as_do_term(term)) is not None and held.holds(query)

    def require_unselected(self) -> None:
        """Raise `DataError` if the frame lacks unselected units that its distribution covers."""
        if self.lacks_unselected and (held := self.distribution):
            fixed = listed([name for name in held.frozen.values if name in held.measured])
            raise DataError(
                f"{to_text(held)} includes the chance of selection, but {self.frame.label} has "
                f"only selected units: add a row for each other unit, with another level of "
                f"{fixed} and empty cells, or write {fixed} after the bar"
            )


def read_tables(
    data: Any,
    weight: Weight,
    premises: Premises,
    weight_type: Weight = None,
    columns: ColumnsOfNodes | None = None,
) -> list[Table]:
    """Return the tables in `data`: one frame, or a mapping from distributions to frames.

    A file's path may stand for a frame. The mapping's keys name nodes of the graph. In the result,
    each node in `columns` is replaced by the columns that it stands for.
    """
    variables, columns = premises.graph.rank if premises.graph else (), columns or {}
    frames: dict[tuple[int | str, str], Frame] = {}

    def frame_of(
        source: Any, column: Any, kind: Any, held: Distribution | None, label: str
    ) -> Frame:
        # A frame given twice is one sample, and must be resampled as one.
        is_path = isinstance(source, (str, os.PathLike))
        key = str(locate(source)) if is_path else id(source), repr(column)
        if key not in frames:
            native = source
            if is_path:
                gaps = [v for v, r in premises.missing.items() if not held or r in held.measured]
                partly = [name for node in gaps for name in columns.get(node, (node,))]
                declared = {name: premises.levels.get(name, ()) for name in variables}
                native = with_blank_units(read_table(source, declared), partly, str(source))
            frames[key] = Frame(native, column, label, variables, kind, premises.levels)
        return frames[key]

    if not isinstance(data, Mapping):
        frame = frame_of(data, weight, weight_type, None, DEFAULT_LABEL)
        lone = [
            Table(frame, held) for held in _distributions_of_single_frame(frame, premises, columns)
        ]
        return _with_marker_columns(lone, premises, columns) or [
            Table(frame, None, columns=columns)
        ]
    distributions = distributions_of(data)
    weights = weight if isinstance(weight, Mapping) else dict.fromkeys(data, weight)
    weighted_keys = [key for key in weights if weights[key] is not None] or list(data)
    types = (
        weight_type
        if isinstance(weight_type, Mapping)
        else dict.fromkeys(weighted_keys, weight_type)
    )
    for argument, keys in (("weight", weights), ("weight_type", types)):
        if unknown := [key for key in keys if key not in data]:
            raise DataError(f"{argument} names {unknown[0]}, which is not a key of the data")
    tables = []
    for text in distributions:
        held = parse_distribution(text, premises.graph, premises.missing)
        frame = frame_of(data[text], weights.get(text), types.get(text), held, f"the table {text}")
        tables.append(Table(frame, held))
    if isinstance(weight, str):
        weighted = {text: t.frame.has(weight) for text, t in zip(data, tables, strict=True)}
        if len(set(weighted.values())) > 1:
            example = {text: weight for text in weighted if weighted[text]}
            raise DataError(f"only some tables have a column {weight}: pass weight={example}")
    return _with_marker_columns(tables, premises, columns)


def _distributions_of_single_frame(
    frame: Frame, premises: Premises, columns: ColumnsOfNodes
) -> list[Distribution]:
    """Return the available distributions for which a frame that was passed alone stands.

    That is the first observational distribution with selection or gaps, if there is any. If the
    frame has the columns that mark the selection, it stands for every observational distribution,
    and for each trial that has its own level of those columns.
    """
    tables = [held for held in premises.available or () if not held.do]
    restricted = [held for held in tables if held.is_restricted][:1]
    fixed = [name for held in restricted for name in in_columns(held, columns).frozen.values]
    if not fixed or not all(map(frame.has, fixed)):
        return restricted
    # A trial's rows are among them if a level of such a column is the trial's alone.
    every = list(premises.available or ())
    marks = [held.frozen for held in every]
    return tables + [
        held
        for held in every
        if held.do and set(held.frozen.values) == set(fixed) and marks.count(held.frozen) == 1
    ]


def _with_marker_columns(
    tables: list[Table], premises: Premises, columns: ColumnsOfNodes
) -> list[Table]:
    """Return the tables with their frames' columns for selection and gaps added and checked."""
    for place, table in enumerate(tables):
        if table.distribution:
            add_marker_columns(table.frame, table.distribution, premises.missing, columns)
            tables[place] = Table(table.frame, in_columns(table.distribution, columns))
    for place, table in enumerate(tables):
        frame, held = table.frame, table.distribution
        refuse_ambiguous_shared_frame(
            frame, [t.distribution for t in tables if t.frame is frame and t.distribution]
        )
        if held and not held.measured.isdisjoint(held.frozen.values):
            whole = with_the_unselected(frame, held, premises.levels)
            tables[place] = Table(
                whole or frame, held, whole is None, whole is not None and whole is not frame
            )
    return [replace(table, columns=columns) for table in tables]


def distributions_of(data: Mapping[Any, Any]) -> list[str]:
    """Return the keys of `data`. Raise `DataError` unless they look like distributions."""
    if not data or not all(isinstance(key, str) and "(" in key for key in data):
        raise DataError(
            "the data must be a data frame, or a mapping from distributions such as "
            '"P(Y | do(X))" to data frames'
        )
    return list(data)


def table_for(term: Term, tables: Sequence[Table]) -> Table:
    """Return the first table from which `term` can be read. Raise an error if there is none."""
    if term.world is None:
        raise QueryError(
            f"{to_text(term)} is about more than one world, so no table holds it: "
            "identify it first, and evaluate the estimand"
        )
    do = list(term.world.values)
    names = [variable.name for variable in term.variables]
    for table in tables:
        if table.holds(term):
            if not table.frame.fixed.issubset([*do, *[x.variable.name for x in term.given]]):
                table.require_unselected()
            return table
    wanted = Distribution(tuple(dict.fromkeys(n for n in names if n not in do)), tuple(do))
    advice = "identify it first, or " * bool(do)
    raise DataError(
        f"no table gives {to_text(term)}: {advice}pass the data as a mapping "
        f'with a frame for "{to_text(wanted)}"'
    )


class Margins:
    """The counted cells for some needs, all coded by one list of levels for each variable.

    `cells` maps each need to its cells, and `levels` maps each variable to its levels. Missing
    values are refused unless they are harmless (see `gaps`) or `drop_missing` is set. A harmless
    one gets the first level as its code, since no term depends on it.
    """

    def __init__(
        self,
        needs: Iterable[Need],
        premises: Premises,
        *,
        jointly: bool = False,
        drop_missing: bool = False,
    ) -> None:
        """With `jointly`, each frame is counted once over all needed columns, for resampling."""
        if not isinstance(drop_missing, bool):
            raise QueryError(f"drop_missing must be True or False, not {drop_missing!r}")
        self._premises, self._jointly = premises, jointly
        self.needs: dict[Frame, list[Need]] = {}
        for need in dict.fromkeys(needs):
            self.needs.setdefault(need.frame, []).append(need)
        self.frames = list(self.needs)
        for frame in self.frames:
            if drop_missing and frame.weight is not None:
                refuse_biased_weight_gaps(frame, self.needs[frame])
                frame.drop_missing([])
        self._count()
        for frame, wanted in self.needs.items():
            refuse_conditional_shares(frame, [need.given for need in wanted if need.measured])
        dropped = False
        for frame, wanted in self.needs.items():
            lacking = self._harmful_gap_counts(frame)
            for name, rows in lacking.items():
                if not drop_missing:
                    raise missing_error(frame, name, rows, wanted, premises)
                refuse_biased_dropping(name, wanted, self.levels, premises)
            # Rows that no term can use are no part of the sample.
            labels = [need.given[0] for need in wanted if need.is_cluster]
            if names := [v for v in lacking if v in labels or all(v in n.columns for n in wanted)]:
                frame.drop_missing(names)
                dropped = True
        if dropped:
            self._count()
        for frame in self.frames if drop_missing else ():
            frame.incomplete = self._harmful_gap_counts(frame)

    def usable(self, need: Need) -> Mask | None:
        """Return the mask of the cells that `need` may use, or None if they have no gaps."""
        if not self.cells[need].missing:
            return None
        return self._gaps(need).usable(need.frame.incomplete)

    def extremes(self, name: str) -> list[float]:
        """Return some values of a numeric column, including its least and its greatest."""
        found = self.levels[name].numbers.tolist() if name in self.levels else []
        for cells in self.samples:
            if cells.outcome and cells.outcome.name == name:
                has = ~cells.missing.get(name, np.zeros(len(cells.weights), dtype=bool))
                ends = cells.outcome.low[has], cells.outcome.high[has]
                found += [ends[0].min(), ends[1].max()] if has.any() else []
        return found

    def assumptions(self) -> list[str]:
        """Return sentences that state what leaving out incomplete rows assumes."""
        sentences = []
        for frame in self.frames:
            if frame.dropped:
                rows = f"{frame.dropped:,} incomplete row{'s' * (frame.dropped > 1)}"
                sentences.append(f"Leaving out the {rows} of {frame.label} causes no bias.")
            for name, count in frame.incomplete.items():
                sentences.append(
                    f"Leaving {count:,} incomplete row{'s' * (count > 1)} of {frame.label} with no "
                    f"{name} out of the terms that read {name} causes no bias."
                )
        return sentences

    def _gaps(self, need: Need) -> Gaps:
        return Gaps(need, self.cells[need], self.levels)

    def _harmful_gap_counts(self, frame: Frame) -> dict[str, int]:
        """Map each column whose gaps matter to some term to the number of rows with such gaps."""
        masks: dict[tuple[str, Cells], Mask] = {}
        for need in self.needs[frame]:
            for name, mask in self._gaps(need).harmful_cells().items():
                masks[name, self.cells[need]] = mask | masks.get((name, self.cells[need]), False)
        rows: dict[str, int] = {}
        for (name, cells), mask in masks.items():
            rows[name] = max(rows.get(name, 0), int(cells.rows[mask].sum()))
        return rows

    def _count(self) -> None:
        """Count the frames, and set `levels`, `cells` and `samples`."""
        declared = self._premises.levels
        counted: dict[Need, Cells] = {}
        seen: dict[str, list[Sequence[Any]]] = {name: [] for name in declared}
        categories: set[str] = set()
        for frame, wanted in self.needs.items():
            for group in [wanted] if self._jointly else _group_by_columns(wanted):
                cells = self._count_group(frame, group)
                counted |= dict.fromkeys(group, cells)
                for name, levels in cells.levels.items():
                    seen.setdefault(name, []).append(levels)
                categories.update(cells.categorical)
        for name in seen.keys() & set[str]().union(*[frame.fixed for frame in self.frames]):
            seen[name] = [[level for column in seen[name] for level in column]]
        self.levels = {
            name: Levels(name, columns, declared.get(name), name in categories)
            for name, columns in seen.items()
        }
        recoded = {cells: self._recode(cells) for cells in dict.fromkeys(counted.values())}
        self.cells = {need: recoded[cells] for need, cells in counted.items()}
        self.samples = list(recoded.values())
        """The distinct values of `cells`."""

    def _count_group(self, frame: Frame, needs: Sequence[Need]) -> Cells:
        """Count `frame` once, over all the columns of `needs`."""
        # One outcome is summarised in each cell. Others become keys, to keep the covariances.
        keys = {key for need in needs for key in need.keys}.union(self._premises.levels)
        means = [name for name in _columns(needs) if name not in keys]
        outcome = next(filter(frame.is_numeric, means), None)
        return frame.count(sorted(name for name in _columns(needs) if name != outcome), outcome)

    def _recode(self, cells: Cells) -> Cells:
        """Return `cells` with codes that index the shared `levels`. A gap gets the code 0."""
        codes = {
            name: np.append(self.levels[name].places(levels), 0)[cells.codes[name]]
            for name, levels in cells.levels.items()
        }
        return replace(cells, levels={name: self.levels[name].all for name in codes}, codes=codes)


def refuse_conditional_shares(frame: Frame, conditions: Iterable[Iterable[str]]) -> None:
    """Refuse shares within groups, unless each term's `conditions` include those groups."""
    whole = frame.as_given or frame  # Without its incomplete rows, a group adds up to less.
    groups = whole.normalised_within if frame.weight_type == PROBABILITIES else []
    names = {name.strip().casefold() for name in groups}
    if any(names - {v.casefold() for v in given} for given in conditions):
        raise DataError(
            f"the weight {frame.weight} of {frame.label} adds up to the same total in each group "
            f"of {listed(groups)}, so it may hold shares within those groups: pass the counts or, "
            "if the groups are of one size, weights that add up to 1 in all. If these are the "
            'counts, pass weight_type="counts"'
        )


def _columns(needs: Iterable[Need]) -> list[str]:
    return list(dict.fromkeys(name for need in needs for name in need.columns))


def _group_by_columns(needs: Sequence[Need]) -> list[list[Need]]:
    """Group the needs so that one count serves each group: its first need has all its columns."""
    groups: list[list[Need]] = []
    holding: dict[str, list[tuple[set[str], list[Need]]]] = {}
    for need in sorted(needs, key=lambda need: -len(_columns([need]))):
        columns = _columns([need])
        fewest = min((holding.setdefault(name, []) for name in columns), key=len)
        group = next((group for held, group in fewest if held.issuperset(columns)), None)
        if group is None:
            groups.append(group := [])
            entry = set(columns), group
            for name in columns:
                holding[name].append(entry)
        group.append(need)
    return groups
