"""Checks the values that a user gives to a formula's symbols, and their side conditions."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from causalsym.errors import QueryError, suggestion
from causalsym.language.premises import Premises
from causalsym.language.statements import Comparison
from causalsym.language.terms import Level, Literal, Symbol, Value
from causalsym.render.text import to_text
from causalsym.tables.levels import Levels, as_float, level_as_typed, level_of, quoted_level


def symbol_levels(
    values: Mapping[str, Any] | None,
    symbols: Iterable[Symbol],
    optional: Iterable[Symbol],
    premises: Premises,
) -> dict[Symbol, Level]:
    """Map each symbol to the level that `values` gives its name.

    `optional` symbols may go without. A value that is missing for another symbol, or is given for
    an unknown name, raises `QueryError`.
    """
    if not isinstance(values, Mapping | None):
        raise QueryError(
            f'values must be a mapping such as {{"x": 1, "x*": 0}}, not {type(values).__name__}'
        )
    values = values or {}
    spare = dict.fromkeys(optional)
    sides = [side for test in premises.comparisons for side in (test.left, test.right)]
    required = [symbol for symbol in symbols if symbol not in spare]
    required += [side for side in sides if isinstance(side, Symbol)]
    known = dict.fromkeys([*required, *spare])
    names = dict.fromkeys(symbol.name for symbol in known)
    for name, value in values.items():
        if name not in names:
            hint = f"; its symbols are {', '.join(names)}" if names else "; it has none"
            raise QueryError(
                f"the formula has no symbol {name}{suggestion(str(name), names) or hint}"
            )
        if not isinstance(value, (str, Real, Decimal, np.bool_)) or level_of(value) is None:
            raise QueryError(f"the value of {name} must be a number or a word, not {value!r}")
    lacking = list(dict.fromkeys(symbol.name for symbol in required if symbol.name not in values))
    if lacking:
        example = ", ".join(f'"{name}": ...' for name in lacking)
        raise QueryError(f"no value is given for {', '.join(lacking)}: pass values={{{example}}}")
    levels = {symbol: level_as_typed(level_of(values.get(symbol.name))) for symbol in known}
    return {symbol: level for symbol, level in levels.items() if level is not None}


def check_values(
    comparisons: Iterable[Comparison], values: Mapping[Symbol, Level], levels: Mapping[str, Levels]
) -> None:
    """Refuse values that are not declared levels, or break a side condition such as x != x*."""
    for symbol, level in values.items():
        if symbol.variable in levels and levels[symbol.variable].is_declared:
            levels[symbol.variable].place(level)
    for test in comparisons:
        left, right = resolve((test.left, test.right), values, levels)
        if left == right or (test.relation == ">" and not _is_above(test, left, right, levels)):
            raise QueryError(
                f"the formula holds only when {to_text(test)}, "
                f"and these are {quoted_level(left)} and {quoted_level(right)}"
            )


def variable_of(pair: Iterable[Value]) -> str:
    """The variable of two values that are compared; empty if both are literals."""
    return next((value.variable for value in pair if isinstance(value, Symbol)), "")


def resolve(
    pair: tuple[Value, ...], values: Mapping[Symbol, Level], levels: Mapping[str, Levels]
) -> list[Level]:
    """Return the levels that the literals or symbols in `pair` mean, spelled as in the data."""
    known = levels.get(variable_of(pair))
    resolved = []
    for value in pair:
        level = value.level if isinstance(value, Literal) else values[value]
        place = known.find(level) if known else None
        resolved.append(level if known is None or place is None else known.all[place])
    return resolved


def _is_above(test: Comparison, left: Level, right: Level, levels: Mapping[str, Levels]) -> bool:
    """Whether `left` exceeds `right`: in the declared order of levels, or else as numbers."""
    variable = variable_of((test.left, test.right))
    if variable in levels and levels[variable].is_declared:
        return levels[variable].place(left) > levels[variable].place(right)
    high, low = as_float(left), as_float(right)
    if high is None or low is None:
        raise QueryError(
            f"the formula holds only when {to_text(test)}, but {quoted_level(left)} and "
            f"{quoted_level(right)} have no order: declare the levels of {variable}, lowest first"
        )
    return high > low
