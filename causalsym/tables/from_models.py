"""Turns a finite model's exact distributions and random samples into data frames."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from math import prod
from typing import Any

import narwhals as nw
import numpy as np

from causalsym.errors import LimitError, MissingExtraError, QueryError
from causalsym.language.diagram import reach
from causalsym.language.premises import Distribution
from causalsym.language.terms import Level, Literal
from causalsym.language.types import named_levels
from causalsym.models.evaluation import table
from causalsym.models.finite import FiniteModel

BACKENDS = ("pandas", "polars", "pyarrow")
MAX_ROWS = 1_000_000
MAX_DRAWS = 200_000_000
"""The limit on a sample's rows times the variables drawn for each row."""


def table_frame(model: FiniteModel, wanted: Distribution, weight: str, backend: str | None) -> Any:
    """Return the model's distribution `wanted` as a frame with a row for each cell.

    The column `weight` holds the probabilities, which sum to 1 for each value of the variables that
    are set or given. If `wanted` fixes the level of a variable, only those rows are kept.
    """
    names = [*wanted.do, *wanted.given, *wanted.variables]
    if not isinstance(weight, str) or weight in names:
        raise QueryError(f"weight must name a column that is no variable, not {weight!r:.60}")
    if prod([len(model.levels(name)) for name in names]) > MAX_ROWS:
        raise LimitError(
            f"this table would pass the limit of {MAX_ROWS:,} rows: name fewer variables"
        )
    for name, level in named_levels(wanted.frozen):
        model.require(name, level)
    rows, weights = [], []
    for held in product(*map(model.levels, wanted.do)):
        cells = table(model, names[len(held) :], dict(zip(wanted.do, held, strict=True)))
        strata: dict[tuple[Level, ...], Any] = {}
        for key, chance in cells.items():
            stratum = key[: len(wanted.given)]
            strata[stratum] = strata.get(stratum, 0) + chance
        for key, chance in cells.items():
            row = dict(zip(names, held + key, strict=True))
            is_kept = all(Literal(row[v]) is level for v, level in wanted.frozen.values.items())
            if is_kept and (total := strata[key[: len(wanted.given)]]):
                rows.append(held + key)
                weights.append(float(chance / total))
    columns = {}
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        places = {level: place for place, level in enumerate(model.levels(name))}
        columns[name] = _column(model.levels(name), [places[level] for level in column])
    return frame_of({**columns, weight: np.array(weights)}, backend)


def sample_frame(
    model: FiniteModel,
    names: Sequence[str],
    size: int,
    seed: int,
    arms: Mapping[str, Sequence[Level]],
    backend: str | None,
) -> Any:
    """Return a frame of `size` units drawn from the model, with the columns `names`.

    Each variable in `arms` is randomised: it is set to one of its listed levels with equal chance.
    """
    inputs = {name: () if name in arms else m.inputs for name, m in model.mechanisms.items()}
    order = model.wiring.ordered(reach(inputs, names))
    if size * len(order) > MAX_DRAWS:
        raise LimitError(f"this sample would pass the limit of {MAX_DRAWS:,} values drawn")
    generator = np.random.default_rng(seed)
    places: dict[str, Any] = {}
    for name in order:
        mechanism, draws = model.mechanisms[name], generator.random(size)
        levels, whole = mechanism.levels, mechanism.denominator
        cells = np.zeros(size, dtype=np.intp)
        for source in inputs[name]:
            cells = cells * len(model.levels(source)) + places[source]
        if name in arms:
            chances = [[float(level in arms[name]) for level in levels]]
        else:
            chances = [[cell.get(v, 0) / whole for v in levels] for cell in mechanism.weights]
        edges = np.cumsum(chances, axis=1)
        places[name] = np.zeros(size, dtype=np.min_scalar_type(len(levels)))
        for edge in (edges / edges[:, -1:]).T[:-1]:
            places[name] += draws >= edge[cells]
    return frame_of({name: _column(model.levels(name), places[name]) for name in names}, backend)


def _column(levels: Sequence[Level], places: Any) -> Any:
    """Return the level at each index in `places`, all as text if any level is text."""
    if any(isinstance(level, str) for level in levels):
        return np.array([str(level) for level in levels], dtype=object)[places].tolist()
    return np.array(levels)[places]


def frame_of(columns: dict[str, Any], backend: Any) -> Any:
    """Return `columns` as a native frame of `backend`, or of the first installed one if None."""
    if backend is not None and backend not in BACKENDS:
        raise QueryError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r:.60}")
    installed: list[Any] = [name for name in BACKENDS if find_spec(name)]
    if not installed:
        raise MissingExtraError("a data frame", "data")
    if backend is not None and backend not in installed:
        raise QueryError(f"{backend} is not installed; {installed[0]} is")
    return nw.from_dict(columns, backend=backend or installed[0]).to_native()
