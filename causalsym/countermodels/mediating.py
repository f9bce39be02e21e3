"""Models in which an outcome is monotone in its cause, though the edges between them are not.

Monotonicity is assumed of a total effect, while `random_model` makes every edge on the way
monotone. Its models alone would never refute a step that wrongly takes a mediator to be monotone.
"""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from causalsym.language.diagram import Edge
from causalsym.language.terms import Level
from causalsym.models.finite import Cell, FiniteModel


def with_nonmonotone_mediators(
    model: FiniteModel, rising: Sequence[Edge], named: Collection[str], rng: random.Random
) -> FiniteModel:
    """Return the model with some `rising` edges made inert, and its mediators' levels shuffled.

    `named` holds the variables of the declared monotone pairs. Shuffling one of them may break its
    monotonicity, so the caller must check the result.
    """
    for source, name in rising:
        if rng.random() < 0.5:
            cells, at = dict(model.rows(name)), model.variables[name].inputs.index(source)
            first = model.levels(source)[0]
            table = [cells[(*key[:at], first, *key[at + 1 :])] for key in cells]
            model = model.with_table(name, table)
    sources = {source for source, _ in rising}
    for name in dict.fromkeys(name for _, name in rising if name in sources):
        if name not in named or rng.random() < 0.5:
            model = _relabelled(model, name, sources, rng)
    return model


def _relabelled(
    model: FiniteModel, name: str, sources: set[str], rng: random.Random
) -> FiniteModel:
    """Return the model in which `name` shuffles its levels, and its children undo the shuffle.

    There is one shuffle for each value of those `sources` that `name` and all its children read.
    """
    own, children = model.variables[name], model.wiring.children[name]
    shared = sorted(sources.intersection(*[model.variables[v].inputs for v in (name, *children)]))
    shuffles = {
        key: rng.sample(own.levels, len(own.levels)) for key in product(*map(model.levels, shared))
    }

    def former(row: dict[str, Level]) -> list[Level]:
        """The old level that each new one stands for."""
        return shuffles[tuple([row[v] for v in shared])]

    table: list[Cell] = []
    for key, cell in model.rows(name):
        old = former(dict(zip(own.inputs, key, strict=True)))
        if isinstance(cell, tuple):
            table.append(tuple([cell[own.levels.index(level)] for level in old]))
        else:
            table.append(own.levels[old.index(cell)])
    variables = model.variables | {name: replace(own, table=table)}
    for child in children:
        cells, inputs = dict(model.rows(child)), variables[child].inputs
        rows = [dict(zip(inputs, key, strict=True)) for key in cells]
        rows = [row | {name: former(row)[own.levels.index(row[name])]} for row in rows]
        table = [cells[tuple(row.values())] for row in rows]
        variables[child] = replace(variables[child], table=table)
    return FiniteModel(model.exogenous, variables)
