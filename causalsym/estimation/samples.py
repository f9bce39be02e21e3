"""Describes what an estimate took from each frame: the rows, the sample size and the codings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causalsym.tables.counting.weights import COUNTS, PROBABILITIES, SURVEY
from causalsym.tables.labels import code_and_label
from causalsym.tables.levels import Levels
from causalsym.tables.margins import Margins


@dataclass(frozen=True)
class Sample:
    """A description of one frame as an estimate used it."""

    label: str
    """The frame's name in messages, such as "the data" or "the table P(Y | do(X))"."""
    rows: int
    """The number of rows that were used."""
    size: int | None
    """The number of units that the interval assumes; None if it is not known."""
    weight: str | None
    """The name of the column of weights, if any."""
    weight_type: str
    coding: Mapping[str, str]
    """How each column that was read entered the estimate."""

    def sentences(self, *, in_prose: bool = False) -> list[str]:
        """The description of the sample, as items of a list or, `in_prose`, for a paragraph."""
        if self.weight is None:
            taken = f"taken as a sample of {self.size:,} units, one a row"
        elif self.weight_type == COUNTS:
            taken = f"taken as a sample of {self.size:,} units, counted by {self.weight}"
        elif self.weight_type == SURVEY:
            taken = f"taken as a sample of {self.size:,} units, with survey weights {self.weight}"
        elif self.weight_type == PROBABILITIES:
            taken = f"with probabilities {self.weight}, from a sample of unknown size"
        else:
            taken = f"with weights {self.weight}, from a sample of unknown size"
        alike: dict[str, list[str]] = {}
        for name, coding in self.coding.items():
            alike.setdefault(coding, []).append(name)
        rows = f"{self.rows:,} row{'s' * (self.rows > 1)} of {self.label}, {taken}."
        if in_prose:
            entered = [
                f"The column {names[0]} entered {coding}."
                if len(names) == 1
                else f"The columns {', '.join(names[:-1])} and {names[-1]} each entered {coding}."
                for coding, names in alike.items()
            ]
            return [f"The analysis used {rows}", *entered]
        return [rows, *[f"{', '.join(names)}: {coding}." for coding, names in alike.items()]]


def with_indicators(levels: Levels) -> str:
    """Return the phrase that describes a column coded by an indicator for each level."""
    return f"as the levels {levels}, with an indicator for each but the first"


def _labels_of(levels: Levels) -> str:
    """Return the words that say which of two labelled levels counts as which number, or ""."""
    parts = [code_and_label(level) for level in levels.all[:3]]
    if len(parts) != 2 or None in parts:
        return ""
    pairs = zip(levels.numbers, filter(None, parts), strict=True)
    return ", " + " and ".join(f'{number:g} for "{label}"' for number, (_, label) in pairs)


def samples_of(margins: Margins, codings: Mapping[str, str], cluster: str | None) -> list[Sample]:
    """A `Sample` for each frame.

    `codings` describes the columns that do not enter level by level.
    """
    samples = []
    for frame, needs in margins.needs.items():
        cells, coding = margins.cells[needs[0]], {}
        for name in dict.fromkeys(name for need in needs for name in need.columns):
            if name == cluster:
                coding[name] = f"as {len(np.unique(cells.codes[name])):,} clusters"
            else:
                coding[name] = codings.get(name) or f"as the levels {margins.levels[name]}"
            if coding[name] == "as a number" and name in margins.levels:
                coding[name] += _labels_of(margins.levels[name])
            # The range shows up a code for a missing value that passed for a number.
            ends = margins.extremes(name) if coding[name] == "as a number" else ()
            if ends and (min(ends), max(ends)) != (0, 1):
                coding[name] += f", from {min(ends):.6g} to {max(ends):.6g}"
            if name in cells.missing:
                rows = int(cells.rows[cells.missing[name]].sum())
                coding[name] += f", missing in {rows:,} row{'s' * (rows > 1)}"
        size = None if cells.units is None else round(cells.units.sum())
        rows = int(cells.rows.sum())
        samples.append(Sample(frame.label, rows, size, frame.weight, cells.weight_type, coding))
    return samples
