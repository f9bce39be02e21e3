"""Single units of a finite model.

A unit fixes all that is random: each exogenous variable, and each random cell that those values
leave within reach. It lists a variable's draws as its *responses*: one level for each combination
of the inputs that are not exogenous, the last changing fastest.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import prod
from typing import Any

from causalsym.errors import QueryError, suggestion
from causalsym.language.budget import Budget
from causalsym.language.terms import Level, Variable
from causalsym.models.counterfactuals import joint
from causalsym.models.finite import Cell, FiniteModel, Mechanism, without_numpy


class Unit(dict[str, Any]):
    """One unit: each exogenous variable's value, and the responses of each random mechanism.

    `probability` is the unit's share of the population.
    """

    def __init__(self, entries: Mapping[str, Any], probability: Fraction) -> None:
        super().__init__(entries)
        self.probability = probability


def all_units(model: FiniteModel) -> Iterator[Unit]:
    """Each unit of positive probability, lazily."""
    for background in product(*[_possible_levels(model, u, p) for u, p in model.exogenous.items()]):
        exogenous = dict(zip(model.exogenous, background, strict=True))
        cells = _cells_left_to_draw(model, exogenous)
        options = [_possible_levels(model, name, cell) for name in cells for cell in cells[name]]
        for draws in product(*options):
            yield _build_unit(model, exogenous, cells, iter(draws))


def draw_unit(model: FiniteModel, rng: random.Random) -> Unit:
    """Draw one unit at random from the model's population."""

    def draw(name: str, cell: Cell) -> Level:
        return rng.choices(model.levels(name), cell)[0] if isinstance(cell, tuple) else cell

    exogenous = {name: draw(name, chances) for name, chances in model.exogenous.items()}
    cells = _cells_left_to_draw(model, exogenous)
    draws = (draw(name, cell) for name in cells for cell in cells[name])
    return _build_unit(model, exogenous, cells, draws)


def model_of_unit(model: FiniteModel, unit: Any) -> FiniteModel:
    """Return the deterministic model whose whole population is `unit`."""
    if not isinstance(unit, Mapping):
        raise QueryError(f'a unit is a mapping such as {{"U": 1}}, not {type(unit).__name__}')
    unit = {name: without_numpy(value) for name, value in unit.items()}
    for name in unit:
        if name not in model.mechanisms:
            hint = suggestion(str(name), model.mechanisms)
            raise QueryError(f"the unit names {name}, which the model lacks{hint}")
    for name in model.exogenous:
        if name not in unit:
            raise QueryError(f"the unit gives no value to the exogenous variable {name}")
        model.require(name, unit[name])
    variables = {}
    for name, mechanism in model.variables.items():
        places, table = _reachable_cells(model, name, unit), list(mechanism.table)
        if name in unit or any(isinstance(table[place], tuple) for place in places):
            for place, level in zip(places, _responses(name, unit, len(places)), strict=True):
                if level not in _possible_levels(model, name, table[place]):
                    raise QueryError(f"in this unit {name} cannot respond with {unit[name]!r}")
                table[place] = level
        # No world of this unit reads another cell.
        fixed = [mechanism.levels[0] if isinstance(cell, tuple) else cell for cell in table]
        variables[name] = Mechanism(mechanism.levels, mechanism.inputs, fixed)
    certain = {u: [Fraction(v == unit[u]) for v in model.levels(u)] for u in model.exogenous}
    return FiniteModel(certain, variables)


def level_at(single: FiniteModel, variable: Variable, budget: Budget) -> Level:
    """The value of a counterfactual with no symbols, in a model that `model_of_unit` made."""
    ((level,),) = joint(single, [variable], (), {}, budget)[0]
    return level


def _responses(name: str, unit: Mapping[str, Any], count: int) -> Sequence[Level]:
    """Return the `count` responses that the unit gives for `name`, or raise `QueryError`."""
    given = unit.get(name, ())
    responses = given if isinstance(given, (list, tuple)) else [given]
    if len(responses) != count:
        wanted = f"{count} responses, one for each combination of its parents"
        raise QueryError(
            f"the unit must give {name} {wanted if count > 1 else 'one level'}; "
            "units() and draw_units() give whole units"
        )
    return responses


def _possible_levels(model: FiniteModel, name: str, cell: Cell) -> list[Level]:
    """Return the levels of `name` that have positive probability in `cell`."""
    if isinstance(cell, tuple):
        return [level for level, p in zip(model.levels(name), cell, strict=True) if p]
    return [cell]


def _reachable_cells(model: FiniteModel, name: str, unit: Mapping[str, Any]) -> list[int]:
    """Return the indices of the cells of `name` that agree with the unit's exogenous values."""
    places = [0]
    for source in model.variables[name].inputs:
        size = len(model.levels(source))
        reached = [int(unit[source])] if source in model.exogenous else range(size)
        places = [place * size + step for place in places for step in reached]
    return places


def _cells_left_to_draw(
    model: FiniteModel, exogenous: Mapping[str, Level]
) -> dict[str, list[Cell]]:
    """Return each variable's cells at these exogenous values, if any of those cells is random."""
    found = {}
    for name, mechanism in model.variables.items():
        cells = [mechanism.table[place] for place in _reachable_cells(model, name, exogenous)]
        if any(isinstance(cell, tuple) for cell in cells):
            found[name] = cells
    return found


def _build_unit(
    model: FiniteModel,
    exogenous: Mapping[str, Level],
    cells: Mapping[str, list[Cell]],
    draws: Iterator[Level],
) -> Unit:
    """Build a unit and its probability from exogenous values and one draw for each of `cells`."""
    entries: dict[str, Any] = dict(exogenous)
    chances = [model.exogenous[name][int(value)] for name, value in exogenous.items()]
    for name, own in cells.items():
        responses = tuple([next(draws) for _ in own])
        entries[name] = responses if len(own) > 1 else responses[0]
        for cell, level in zip(own, responses, strict=True):
            if isinstance(cell, tuple):
                chances.append(cell[model.levels(name).index(level)])
    return Unit(entries, prod(chances, start=Fraction(1)))
