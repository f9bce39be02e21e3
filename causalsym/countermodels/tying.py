"""Models with dependence across counterfactual worlds, or with confounding in one arm only.

They meet an assumed independence without meeting a stronger one, so they can refute a step that
confuses the two. Each adds a *coin*, a fair binary exogenous variable, to a pair of variables.
"""

import random
from collections.abc import Collection, Sequence
from fractions import Fraction
from itertools import product

from causalsym.language.diagram import Edge
from causalsym.language.terms import Level
from causalsym.models.finite import Cell, FiniteModel, Mechanism, as_chances, in_proportion
from causalsym.models.sampling import unused_name

_HALF = Fraction(1, 2)


def with_cross_world_dependence(
    model: FiniteModel, pair: Edge, causes: Collection[str], rng: random.Random
) -> FiniteModel:
    """Return the model in which some cells of both variables of `pair` copy one shared coin.

    Each variable copies in one random cell; or in some cells at one level of a common parent among
    `causes`, a different level for each variable. The first variable may copy only in units where
    that parent naturally takes the second's level, so that no observation shows the dependence.
    """
    if not set(pair) <= model.variables.keys():
        return model
    taken = model.mechanisms
    coin, own = unused_name("U", taken), unused_name("U_own", taken)
    exogenous, variables = {**model.exogenous, coin: (_HALF, _HALF)}, dict(model.variables)
    shared = [v for v in causes if all(v in variables[name].inputs for name in pair)]
    cause = rng.choice(shared) if shared and rng.random() < 0.7 else None
    every: Sequence[Level] = model.levels(cause) if cause else (0, 1)
    places = rng.sample(range(len(every)), 2)
    is_gated = cause is not None and rng.random() < 0.6
    if cause and is_gated:
        exogenous[own] = (Fraction(1, len(every)),) * len(every)
        variables[cause] = Mechanism(every, [own], every)
    for name, place in zip(pair, places, strict=True):
        old = variables[name]
        chosen = {rng.randrange(len(old.table))}
        if cause:
            keys = enumerate(key[old.inputs.index(cause)] for key, _ in model.rows(name))
            chosen = {row for row, level in keys if level == every[place] and rng.random() < 0.6}
        gates = range(len(every)) if is_gated and name == pair[0] else places[1:]
        toss = in_proportion(*[int(at < 2) for at in range(len(old.levels))])
        table: list[Cell] = [
            cell if row not in chosen else old.levels[side] if gate == places[1] else toss
            for (row, cell), side, gate in product(enumerate(old.table), (0, 1), gates)
        ]
        variables[name] = Mechanism(
            old.levels, (*old.inputs, coin, *[own] * (len(gates) > 1)), table
        )
    return FiniteModel(exogenous, variables).with_parameters(model.parameters)


def with_one_arm_confounding(
    model: FiniteModel,
    pair: Edge,
    causes: Collection[str],
    rng: random.Random,
    *,
    is_unseen: bool = False,
) -> FiniteModel:
    """Return the model in which `pair` is confounded at only one level of a parent in `causes`.

    A coin sways the first variable always, and the second at that level alone. So `Y(0) ⫫ A` can
    hold while `Y(1) ⫫ A` fails. Sometimes a second coin masks the first, and only two worlds
    together show the confounding. With `is_unseen`, the coin acts at the levels that the unit does
    not naturally take: `Y(d) ⫫ M | D=d` holds, and fails in the other arm.
    """
    if not set(pair) <= model.variables.keys():
        return model
    first, second = (model.variables[name] for name in pair)
    shared = [v for v in causes if v in second.inputs and not (is_unseen and v == pair[0])]
    if not shared:
        return model
    cause, is_hidden = rng.choice(shared), rng.random() < 0.4 and not is_unseen
    level, place = rng.choice(model.levels(cause)), second.inputs.index(cause)
    coin, mask = unused_name("U", model.mechanisms), unused_name("U_mask", model.mechanisms)

    def leaning(cell: Cell, levels: Sequence[Level], side: int) -> Cell:
        """Return an even mixture of `cell` and certainty of the level at index `side`."""
        counts = as_chances(cell).counts if isinstance(cell, tuple) else [v == cell for v in levels]
        whole = sum(counts)
        return in_proportion(*[count + whole * (at == side) for at, count in enumerate(counts)])

    # With `is_unseen`, the second coin is a die that picks the level which the cause takes.
    taken = model.levels(cause)
    faces = len(taken) if is_unseen else 2
    table: list[Cell] = []
    for (key, cell), side, masking in product(model.rows(pair[1]), (0, 1), range(faces)):
        reads = key[place] != taken[masking] if is_unseen else key[place] == level
        plain = leaning(cell, second.levels, side) if reads else cell
        table.append(second.levels[masking ^ (side * reads)] if is_hidden else plain)
    leant = [leaning(cell, first.levels, side) for cell in first.table for side in (0, 1)]
    variables = model.variables | {
        pair[0]: Mechanism(first.levels, (*first.inputs, coin), leant),
        pair[1]: Mechanism(second.levels, (*second.inputs, coin, mask), table),
    }
    variables |= {cause: Mechanism(taken, [mask], taken)} if is_unseen else {}
    exogenous = {**model.exogenous, coin: (_HALF, _HALF), mask: (Fraction(1, faces),) * faces}
    return FiniteModel(exogenous, variables).with_parameters(model.parameters)


def with_unseen_arms_redrawn(model: FiniteModel, edge: Edge, rng: random.Random) -> FiniteModel:
    """Return the model with new potential outcomes in the arms that a unit does not take.

    `edge` goes from the treatment, which becomes a fair die, to the outcome. What is assumed of the
    observed outcome, such as `P(D=1 | Z=0) = 0`, then need not hold of `D(0)`.
    """
    cause, name = edge
    if not set(edge) <= model.variables.keys() or cause not in model.variables[name].inputs:
        return model
    old, taken = model.variables[name], model.levels(cause)
    die, place = unused_name("U_own", model.mechanisms), old.inputs.index(cause)
    table: list[Cell] = [
        cell if key[place] == natural else rng.choice(old.levels)
        for (key, cell), natural in product(model.rows(name), taken)
    ]
    variables = model.variables | {
        cause: Mechanism(taken, [die], taken),
        name: Mechanism(old.levels, (*old.inputs, die), table),
    }
    exogenous = {**model.exogenous, die: (Fraction(1, len(taken)),) * len(taken)}
    return FiniteModel(exogenous, variables).with_parameters(model.parameters)
