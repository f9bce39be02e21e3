"""Pearl's modified model, in which only the edges of a subgraph carry a change in the treatment.

Each variable reads its parents outside the subgraph as they would be under the reference level.
Those values come from a second copy of the model, in which V's *twin* is named `V_ref`.
"""

from collections.abc import Collection, Mapping
from itertools import product
from math import prod

from causalsym.errors import LimitError
from causalsym.language.diagram import Edge, reach
from causalsym.language.terms import Level
from causalsym.models.finite import Cell, FiniteModel, Mechanism
from causalsym.models.sampling import MAX_CELLS, unused_name


def modified(
    model: FiniteModel, treatment: str, reference: Level, edges: Collection[Edge]
) -> FiniteModel:
    """Return a model whose total effect against `reference` is the effect along `edges`."""
    model.require(treatment, reference)
    twins: dict[str, str] = {}
    taken: set[str] = set()
    for name in model.variables:
        twins[name] = unused_name(f"{name}_ref", model.mechanisms, taken)
        taken.add(twins[name])
    variables = {}
    for name, mechanism in model.variables.items():
        if name == treatment:
            variables[twins[name]] = Mechanism(mechanism.levels, (), (reference,))
            variables[name] = mechanism
        else:
            inputs = [twins.get(source, source) for source in mechanism.inputs]
            variables[twins[name]] = Mechanism(mechanism.levels, inputs, mechanism.table)
            live = [source for source in mechanism.inputs if (source, name) in edges]
            variables[name] = _modified_mechanism(model, name, live, twins)
    feeds = {name: [s for s in m.inputs if s in variables] for name, m in variables.items()}
    needed = reach(feeds, model.variables)
    return FiniteModel(model.exogenous, {v: m for v, m in variables.items() if v in needed})


def _modified_mechanism(
    model: FiniteModel, name: str, live: list[str], twins: Mapping[str, str]
) -> Mechanism:
    """Return the mechanism of `name` that reads the parents in `live`, and twins of the others."""
    mechanism = model.variables[name]
    levels = mechanism.levels
    if not mechanism.is_random:
        inputs = [s if s in live else twins.get(s, s) for s in mechanism.inputs]
        return Mechanism(levels, inputs, mechanism.table)
    if not live:
        return Mechanism(levels, [twins[name]], levels)
    # A cell is drawn once: a variable that reads the same cell as its twin copies the twin.
    size = len(mechanism.table) * prod(len(model.levels(source)) for source in [*live, name])
    if size > MAX_CELLS:
        raise LimitError(f"the modified table of {name} would pass {MAX_CELLS:,} cells, the limit")
    cells = dict(model.rows(name))
    table: list[Cell] = []
    for usual in cells:
        for changes in product(*map(model.levels, live)):
            reading = dict(zip(mechanism.inputs, usual, strict=True))
            reading.update(zip(live, changes, strict=True))
            key = tuple(reading.values())
            table += levels if key == usual else [cells[key]] * len(levels)
    usual_inputs = [twins.get(source, source) for source in mechanism.inputs]
    return Mechanism(levels, [*usual_inputs, *live, twins[name]], table)
