"""Changing a random model so that it meets a unit-level assumption, such as `Y(1) >= Y(0)`.

An `Always` statement says that a claim about some potential outcomes holds in every unit. One of
them, the *lead*, is taken to be determined by the others. Its variable gets a table with no random
cells, so that its responses can be compared across worlds. Each cell that breaks the claim is then
set to a value that meets it. The caller checks the resulting model.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import cycle, product
from typing import Any

from causalsym.countermodels.rounding import without_input
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, reach
from causalsym.language.premises import Premises
from causalsym.language.statements import Always
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Value, as_level
from causalsym.models.counterfactuals import level_of
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import Evaluator, Undefined
from causalsym.models.finite import Cell, FiniteModel, Mechanism
from causalsym.models.premises import Values, assignments, value_in
from causalsym.models.sampling import unused_name

MAX_ROWS = 2_000
SPARE_RESPONSES = 3
"""How many random response types to add to those that are constant at each level."""

_Valuation = Callable[[Expr, Values], Fraction | None]


def lead_event(stated: Always, graph: Diagram | None) -> Event:
    """Return the event of `stated` whose variable is adjusted to make the claim hold.

    That is the last event in the graph's order or, with no graph, the first listed. Events in the
    hypothesis of an implication are chosen only if there are no others.
    """
    supposed = _hypothesis_symbols(stated)
    events = [event for event in stated.events if event.value not in supposed] or stated.events
    return max(events, key=lambda x: graph.rank[x.variable.name] if graph else 0)


def causes_first(units: Sequence[Always], graph: Diagram | None) -> list[Always]:
    """Sort unit-level assumptions so that enforcing each leaves the earlier ones true."""
    reads = defaultdict[str, list[str]](list)
    for stated in units:
        reads[lead_event(stated, graph).variable.name] += [x.variable.name for x in stated.events]

    def rank(stated: Always) -> tuple[int, bool]:
        name = lead_event(stated, graph).variable.name
        # `Y(0) = α + U` must come before the `Y(1) - Y(0) = ρ` that builds on it.
        compares_worlds = sum(event.variable.name == name for event in stated.events) > 1
        return len({*reach(reads, [name])}), compares_worlds

    return sorted(units, key=rank)


def is_about_some_levels(stated: object) -> bool:
    """Whether a unit-level assumption covers only some levels, as `Y(0, 0) = Y(1, 0)` does.

    Such an assumption can be met without removing an edge.
    """
    variables = [x.variable for x in stated.events] if isinstance(stated, Always) else []
    return any(len(v.world.settings) > 1 and not e.free_symbols(v) for v in variables)


def _hypothesis_symbols(stated: Always) -> set[Symbol]:
    """Return the symbols in the hypothesis of an implication; empty for any other claim.

    An implication is stored as `1[hypothesis] (...) >= 0`.
    """
    sides = stated.claim.operands if e.ZERO in stated.claim.operands else ()
    factors = (f for side in sides if isinstance(side, e.Product) for f in side.factors[:-1])
    return {symbol for factor in factors for symbol in e.free_symbols(factor)}


def enforced(
    model: FiniteModel,
    stated: Always,
    premises: Premises,
    kept: Sequence[Level],
    rng: random.Random,
) -> FiniteModel:
    """Return the model changed to make `stated` hold in every unit, as far as that can be done.

    `kept` lists the levels that the changed variable must keep.
    """
    lead = lead_event(stated, premises.graph)
    name, variables = lead.variable.name, [event.variable for event in stated.events]
    held = [cause for v in variables if v.name == name for cause in v.world.values]
    read = list(dict.fromkeys([*held, *(v.name for v in variables if v.name != name)]))
    if name in read or not all(v.world.is_flat for v in variables):
        return model
    parameters = model.parameters
    # A row cannot show another variable's potential outcome, or a treatment's natural value, so
    # the claim is enforced at every value of those. A shared cause may reveal the natural value.
    unseen = [x for x in stated.events if x.variable.name != name and x.variable.world.settings]
    if any(name in reach(model.wiring.parents, [x.variable.name]) for x in unseen):
        return model
    shown: dict[Value, tuple[str, dict[Level, Level]]] = {}
    for event in (x for x in stated.events if x.variable.name in held and x not in unseen):
        other = event.variable.name
        shared = [u for u in model.variables[other].inputs if u in model.exogenous]
        shared = [u for u in shared if u in model.variables[name].inputs]
        if shared and len(model.levels(shared[0])) >= len(levels := model.levels(other)):
            copied = dict(zip(model.levels(shared[0]), cycle(levels)))
            copy = Mechanism(levels, shared[:1], list(copied.values()))
            model = FiniteModel(model.exogenous, model.variables | {other: copy})
            shown[event.value] = shared[0], copied
        else:
            unseen.append(event)
    # Drop inputs that the treatment affects: they would differ between the compared worlds.
    idle = {*reach(model.wiring.children, held)}
    # An equation solved for the variable makes its other inputs irrelevant. Keeping them would
    # enlarge the table, and with it the levels of the next equation's variable.
    is_solved = getattr(stated.claim, "sign", "") == "=" and lead.value in stated.claim.operands
    is_solved &= sum(isinstance(x, Always) and bool(x.events) for x in premises.assumptions) > 1
    for source in model.variables[name].inputs:
        if source not in read and (source in idle or (is_solved and not held)):
            model = without_input(model, name, source)
    model = _with_explicit_noise(model, name, read, rng).with_parameters(parameters)
    table = dict(model.rows(name))
    inputs, levels = list(model.variables[name].inputs), model.levels(name)
    own = [event.value for event in stated.events if event not in unseen]
    open_symbols = [symbol for symbol in e.free_symbols(stated) if symbol not in own]

    ordered = {effect for _, effect in premises.monotone}
    ordered |= {
        lead_event(x, premises.graph).variable.name
        for x in premises.assumptions
        if isinstance(x, Always) and x.events
    }

    def inputs_fixed_by(event: Event) -> dict[str, Value]:
        """Return the values that the event's world gives to inputs of the changed variable.

        An input that monotonicity or another assumption constrains may be equal in all worlds.
        """
        world = event.variable.world
        alike = [x for x in unseen if x.variable.name in ordered and x.variable.world.settings]
        same = [x for x in unseen if x.variable.world is world]
        return {x.variable.name: x.value for x in (*alike, *same)} | dict(world.constants)

    value_at = _valuation(model, stated.claim)

    @cache
    def repaired(values: tuple[tuple[Symbol, Level], ...]) -> Level:
        return _satisfying_level(
            value_at, stated.claim, dict(values), lead.value, levels, name in premises.levels
        )

    for row, setting in product(table, list(assignments(model, open_symbols))):
        rows = [
            _row_in_world(row, inputs, inputs_fixed_by(event), setting) for event in stated.events
        ]
        if len(table) <= MAX_ROWS and rows[stated.events.index(lead)] == row:
            values: dict[Any, Any] = dict(setting)
            for event, key in zip(stated.events, rows, strict=True):
                other = event.variable.name
                if event.value in shown:
                    source, copied = shown[event.value]
                    values[event.value] = copied[row[inputs.index(source)]]
                elif event not in unseen:
                    values[event.value] = table[key] if other == name else row[inputs.index(other)]
            table[row] = repaired(tuple(values.items()))
    return _with_table_and_levels(model, name, list(table.values()), kept).with_parameters(
        parameters
    )


def _row_in_world(
    row: tuple[Level, ...],
    inputs: list[str],
    held: Mapping[str, Value],
    values: Mapping[Symbol, Level],
) -> tuple[Level, ...]:
    """Return the input levels `row`, with the inputs in `held` at the values they are set to."""
    return tuple(
        [
            level_of(held[v], values) if v in held else level
            for v, level in zip(inputs, row, strict=True)
        ]
    )


def _valuation(model: FiniteModel, claim: Expr) -> _Valuation:
    """Return a function that evaluates parts of `claim`, even at levels that the model lacks."""
    evaluator = Evaluator(model, exact_budget())

    def by_arithmetic(expression: Expr, values: Values) -> Fraction | None:
        found = evaluator(expression, values)
        return None if isinstance(found, Undefined) else Fraction(found)

    def in_model(expression: Expr, values: Values) -> Fraction | None:
        literals = {symbol: Literal(level) for symbol, level in values.items()}
        return value_in(model, e.substitute(expression, literals), {})

    reads_model = any(isinstance(part, e.Term | e.Effect | e.Sum) for part in e.parts_of(claim))
    return in_model if reads_model else by_arithmetic


def _satisfying_level(
    value_at: _Valuation,
    claim: Expr,
    values: dict[Symbol, Level],
    lead: Value,
    levels: Sequence[Level],
    is_declared: bool,
) -> Level:
    """Return a value of the symbol `lead` that makes `claim` true, preferring its current value.

    Unless the levels are declared, the value may be a new level. If none is found, the current
    value is returned.
    """
    assert isinstance(lead, Symbol)

    def at(expression: Expr, level: Level) -> Fraction | None:
        return value_at(expression, values | {lead: level})

    options = [values[lead], *levels]
    if isinstance(claim, e.Relation) and not is_declared:
        low, high = (at(e.subtract(*claim.operands), level) for level in (0, 1))
        if low is not None and high is not None and low != high:
            options += [as_level(low / (low - high) + step) for step in (0, 1, -1)]
    return next((level for level in options if at(claim, level)), values[lead])


def _with_explicit_noise(
    model: FiniteModel, name: str, read: list[str], rng: random.Random
) -> FiniteModel:
    """Return the model in which `name` also reads `read`, and has no random cells.

    A new exogenous variable, which picks a response type, takes the place of those cells.
    """
    old = model.variables[name]
    more = [source for source in read if source not in old.inputs]
    if not (more or old.is_random):
        return model
    noise = unused_name(f"U_{name}", model.mechanisms)
    count = len(old.levels) + SPARE_RESPONSES
    table: list[Cell] = []
    for cell, _ in product(old.table, product(*map(model.levels, more))):
        drawn = rng.choices(
            old.levels, cell if isinstance(cell, tuple) else None, k=SPARE_RESPONSES
        )
        table += [*old.levels, *drawn] if old.is_random else [cell]
    weights = [rng.randint(1, 4) for _ in range(count)]
    exogenous = {noise: [Fraction(w, sum(weights)) for w in weights]} if old.is_random else {}
    new = Mechanism(old.levels, [*old.inputs, *more, *exogenous], table)
    return FiniteModel(model.exogenous | exogenous, model.variables | {name: new})


def _with_table_and_levels(
    model: FiniteModel, name: str, table: list[Cell], kept: Sequence[Level]
) -> FiniteModel:
    """Return the model with a new table for `name`, whose levels become `kept` and the table's.

    The variable's children treat each new level like one of the old levels.
    """
    old = model.variables[name]
    levels = list(dict.fromkeys([*kept, *(cell for cell in table if not isinstance(cell, tuple))]))
    levels += [level for level in old.levels if level not in levels][: max(2 - len(levels), 0)]
    levels = levels if str in map(type, levels) else sorted(levels)
    former = {
        v: v if v in old.levels else old.levels[at % len(old.levels)] for at, v in enumerate(levels)
    }
    variables = model.variables | {name: Mechanism(levels, old.inputs, table)}
    for child in model.wiring.children[name]:
        cells, inputs = dict(model.rows(child)), model.variables[child].inputs
        axes = [
            [former[v] for v in levels] if source == name else model.levels(source)
            for source in inputs
        ]
        variables[child] = replace(
            model.variables[child], table=[cells[key] for key in product(*axes)]
        )
    return FiniteModel(model.exogenous, variables)


def movable_parameters(model: FiniteModel, gap: Expr, fixed: Collection[Expr]) -> list[e.Parameter]:
    """Return the parameters of `model` that `gap` reads, except those in `fixed`.

    Under a sum over w, `h(w, 1)` reads `h(0, 1)`, `h(1, 1)` and so on.
    """
    found: list[e.Parameter] = []
    for part in e.parts_of(gap):
        if isinstance(part, e.Parameter) and part not in fixed:
            for values in assignments(model, e.free_symbols(part), MAX_ROWS):
                read = e.substitute(part, {symbol: Literal(x) for symbol, x in values.items()})
                if isinstance(read, e.Parameter) and read in model.parameters and read not in fixed:
                    found.append(read)
    return list(dict.fromkeys(found))


def with_solved_parameters(
    model: FiniteModel, gaps: Sequence[tuple[Expr, Values]], fixed: Collection[Expr]
) -> FiniteModel:
    """Return the model with parameters that solve as many equations `gap = 0` as they can.

    Each gap comes with values for its symbols, and is taken to be linear in the parameters, as in a
    regression. Parameters in `fixed` keep their values.
    """
    start = dict(model.parameters)
    rows: dict[e.Parameter, dict[e.Parameter | None, Fraction]] = {}
    """Each solved parameter's change, as a constant and multiples of the changes of the others."""
    for gap, values in gaps:
        ground = e.substitute(gap, {symbol: Literal(level) for symbol, level in values.items()})
        free = movable_parameters(model, ground, fixed)
        if not free or (here := value_in(model, gap, values)) is None:
            continue
        row = defaultdict[e.Parameter | None, Fraction](Fraction, {None: here})
        for parameter in free:
            moved = model.with_parameters(start | {parameter: start[parameter] + 1})
            slope = (there - here) if (there := value_in(moved, gap, values)) is not None else 0
            for other, share in rows.get(parameter, {parameter: Fraction(1)}).items():
                row[other] += slope * share
        if pivot := next((p for p, slope in row.items() if p and slope), None):
            solved = {p: -share / row[pivot] for p, share in row.items() if p is not pivot}
            for earlier in rows.values():
                weight = earlier.pop(pivot, 0)
                earlier |= {p: earlier.get(p, 0) + weight * x for p, x in solved.items()}
            rows[pivot] = solved
    return model.with_parameters(start | {p: start[p] + row[None] for p, row in rows.items()})
