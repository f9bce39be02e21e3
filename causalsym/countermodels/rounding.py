"""Small edits to finite models, and their use to make a model simple enough to check by hand."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from causalsym.models.finite import FiniteModel, Mechanism, as_chances, in_proportion

MAX_TRIES = 80


def without_input(model: FiniteModel, name: str, source: str) -> FiniteModel:
    """The model in which `name` acts as if its input `source` were always at its first level."""
    old = model.variables[name]
    place, first = old.inputs.index(source), model.levels(source)[0]
    inputs = [other for other in old.inputs if other != source]
    table = [cell for key, cell in model.rows(name) if key[place] == first]
    variables = model.variables | {name: Mechanism(old.levels, inputs, table)}
    read = {other for mechanism in variables.values() for other in mechanism.inputs}
    return FiniteModel({u: p for u, p in model.exogenous.items() if u in read}, variables)


def without_private_noise(model: FiniteModel) -> FiniteModel:
    """Return the model with the private noise of each random variable that has parents held fixed.

    Noise is private if no other variable reads it. The model's distribution may change.
    """
    for name, mechanism in model.variables.items():
        if mechanism.is_random and model.diagram().parents[name]:
            noise = [u for u in mechanism.inputs if len(model.wiring.children[u]) == 1]
            for source in (u for u in noise if u in model.exogenous):
                model = without_input(model, name, source)
    return model


def _round(chances: Sequence[Fraction], parts: int) -> tuple[Fraction, ...]:
    """Return `chances` rounded to multiples of 1 / `parts` that still sum to 1.

    If `parts` is 4 or more, no probability becomes 0; a finer grid is used if that needs one.
    """
    least = int(parts >= 4)
    parts = max(parts, least * len(chances))
    counts = [least] * len(chances)
    whole = (exact := as_chances(chances)).whole
    lacking = [count * parts - least * whole for count in exact.counts]
    for _ in range(parts - sum(counts)):
        at = lacking.index(max(lacking))
        counts[at] += 1
        lacking[at] -= whole
    return in_proportion(*counts)


def rounded(model: FiniteModel, name: str, parts: int) -> FiniteModel:
    """The model with the probabilities of `name` rounded to multiples of 1 / `parts`."""
    table = model.mechanisms[name].table
    return model.with_table(name, [_round(c, parts) if isinstance(c, tuple) else c for c in table])


def shrink(model: FiniteModel, serves: Callable[[FiniteModel], bool]) -> FiniteModel:
    """Drop inputs, then round probabilities, for as long as `serves` accepts the model."""
    inputs = [(name, source) for name, m in model.variables.items() for source in m.inputs[::-1]]
    for name, source in inputs[:MAX_TRIES]:
        # A deterministic mechanism needs its exogenous inputs for positivity.
        if model.variables[name].is_random or source in model.variables:
            smaller = without_input(model, name, source)
            model = smaller if serves(smaller) else model
    rough = [
        name
        for name, own in model.mechanisms.items()
        if any(isinstance(cell, tuple) and cell != _round(cell, 4) for cell in own.table)
    ]
    for name in rough[: max(MAX_TRIES - len(inputs), 0)]:
        model = next(filter(serves, (rounded(model, name, parts) for parts in (4, 10))), model)
    return model
