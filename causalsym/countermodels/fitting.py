"""Adjusting a model's numbers until it meets assumptions such as P(T=1 | D=1) = 0.9.

A *move* shifts one parameter; or it shifts some rows of one table together, towards or away from
one level. Along such a line the *gap*, an assumption's left side less its right, is usually a ratio
of two linear functions, so three points give its root. Each root is checked exactly, and the caller
checks the resulting model.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from fractions import Fraction
from functools import partial
from itertools import islice, product
from math import gcd, prod
from typing import NamedTuple

from causalsym.countermodels.enforcing import movable_parameters, with_solved_parameters
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import Expr, Literal
from causalsym.models.counterfactuals import level_of
from causalsym.models.elimination import Factor
from causalsym.models.finite import Cell, FiniteModel, as_chances, in_proportion
from causalsym.models.isolated import factor_out_isolated
from causalsym.models.premises import Values, assignments, possible_assignments, value_in
from causalsym.rewriting.response_types import names_in

MAX_MOVES, MIN_MOVES = 60, 6
"""The adjustments tried for one case: an assumption at given values of its symbols."""
MAX_CASES = 60
"""The most cases in all."""
_NEAR = Fraction(1, 4)
"""The first amount by which each move is tried."""

_Move = Callable[[FiniteModel, Fraction], FiniteModel | None]
"""A function that shifts a model by an amount, or returns None if the amount is too large."""


class _Case(NamedTuple):
    """An assumption at given `values` of its symbols: `gap` must compare with 0 as `sign` says."""

    gap: Expr
    sign: str
    values: Values


def fitted(
    model: FiniteModel,
    stated: Sequence[Equality | Always],
    premises: Premises,
    fixed: Collection[Expr],
    failures: int,
) -> tuple[FiniteModel, bool]:
    """Return the model adjusted towards the assumptions `stated`, and whether the fit succeeded.

    Parameters in `fixed` do not move. Each of the earlier `failures` halves the effort, since an
    assumption that no model meets would otherwise cost the most.
    """
    model, is_met = _fit(model, stated, premises, fixed, max(MAX_MOVES >> failures, MIN_MOVES))
    model = copy(model)
    model.margins = {}  # The caller's check must not rest on those that `_along` worked out.
    return model, is_met


def _fit(
    model: FiniteModel,
    stated: Sequence[Equality | Always],
    premises: Premises,
    fixed: Collection[Expr],
    most: int,
) -> tuple[FiniteModel, bool]:
    """As `fitted`, with at most `most` moves for each case."""
    # Changing a table leaves its ancestors alone, so assumptions about causes are met first.
    rank = model.wiring.rank
    stated = sorted(stated, key=lambda s: max((rank.get(v, 0) for v in names_in(s)), default=0))
    cases = list(islice((c for node in stated for c in _cases(model, node, premises)), MAX_CASES))

    def gap(model: FiniteModel | None, case: _Case) -> Fraction | None:
        return value_in(model, case.gap, case.values) if model else None

    def holds(model: FiniteModel, case: _Case) -> bool:
        return (found := gap(model, case)) is None or bool(e.SIGNS[case.sign](found, 0))

    if model.parameters:
        model = with_solved_parameters(
            model, [(c.gap, c.values) for c in cases if c.sign == "="], fixed
        )
    for place, case in enumerate(cases):
        here = None if holds(model, case) else gap(model, case)
        for move in () if here is None else islice(_moves(model, case, premises, fixed), most):
            half = gap(near := move(model, _NEAR), case)
            if near is None or here is None or half is None or half == here:
                continue
            if (far := gap(_along(move, model, near, 2 * _NEAR), case)) is None:
                continue
            below = here * half - 2 * here * far + half * far
            root = here * (half - far) / (2 * below) if below else Fraction(0)
            # An inequality may have to pass its root.
            shares = [root, *[root * Fraction(9, 8), root + (half - here)] * (case.sign != "=")]
            options = filter(None, (_along(move, model, near, share) for share in shares))
            moved = next((m for m in options if all(holds(m, c) for c in cases[place::-1])), None)
            if moved:
                model = moved
                break
        if not holds(model, case):
            return model, False
    return model, True


def _along(
    move: _Move, model: FiniteModel, near: FiniteModel, share: Fraction
) -> FiniteModel | None:
    """Return `move(model, share)`, with the margins that `model` and `near`, at `_NEAR`, imply.

    One world reads a table once, so its margins are linear in the share, and need no evaluation.
    """
    if (moved := move(model, share)) is None:
        return None
    top, bottom = (share / _NEAR).as_integer_ratio()
    for axes in [axes for axes in near.margins if axes in model.margins]:
        (start, first), (end, second) = model.margins[axes], near.margins[axes]
        is_one_world = len({(variable.world, levels) for variable, levels in axes}) == 1
        if is_one_world and start.scope == end.scope and axes not in moved.margins:
            weights = {
                key: (bottom - top) * second * start.entries.get(key, 0)
                + top * first * end.entries.get(key, 0)
                for key in start.entries | end.entries
            }
            common = gcd(whole := bottom * first * second, *weights.values())
            weights = {key: weight // common for key, weight in weights.items() if weight}
            moved.margins[axes] = Factor(start.scope, weights), whole // common
    return moved


def _cases(model: FiniteModel, stated: Equality | Always, premises: Premises) -> Iterator[_Case]:
    """Yield an equality or inequality at each assignment to its symbols that is to be fitted."""
    claim = e.Relation("=", *stated.fields) if isinstance(stated, Equality) else stated.claim
    if isinstance(claim, e.Relation):
        gap = expand(e.subtract(*claim.operands), premises.graph)
        if isinstance(stated, Always) and stated.events:
            every = possible_assignments(model, stated)
        else:
            if prod(len(model.levels(s.variable)) for s in e.free_symbols(gap)) > MAX_CASES:
                gap = factor_out_isolated(gap, model)  # Many of the cases may be the same.
            every = assignments(model, e.free_symbols(gap), MAX_CASES)
        yield from (_Case(gap, claim.sign, values) for values in every)


def _moves(
    model: FiniteModel, case: _Case, premises: Premises, fixed: Collection[Expr]
) -> Iterator[_Move]:
    """Yield the moves to try: of parameters, of the case's own tables, then of other tables."""
    literals = {symbol: Literal(level) for symbol, level in case.values.items()}
    for parameter in movable_parameters(model, e.substitute(case.gap, literals), fixed):
        yield partial(_shift_parameter, parameter)
    chances = [as_probability(term) for term in e.terms_in(case.gap)]
    about = {event.variable.name for chance in chances for event in chance.events}
    order = sorted(model.mechanisms, key=lambda name: (name not in about, -model.wiring.rank[name]))
    for name in (name for name in order if chances and model.mechanisms[name].is_random):
        keys = [key for key, _ in model.rows(name)]
        may_vanish = name in premises.exempt
        for held in _row_groups(model, name, chances, case.values):
            rows = [
                row for row, key in enumerate(keys) if all(key[at] == v for at, v in held.items())
            ]
            for place in range(len(model.levels(name))):
                yield partial(_shift_rows, name, rows, place, may_vanish)


def _row_groups(
    model: FiniteModel, name: str, chances: list[e.Probability], values: Values
) -> Iterator[dict[int, object]]:
    """Yield sets of rows of the table of `name` to move together, as {input position: level}.

    The rows that the probabilities `chances` read come first, then all rows, then each of those
    sets split by one more input.
    """
    inputs = list(model.mechanisms[name].inputs)
    shared = [
        (at, u)
        for at, u in enumerate(inputs)
        if u in model.variables or model.wiring.children[u][1:]
    ]
    starts: list[dict[int, object]] = []
    for chance in chances:
        for variable in (event.variable for event in chance.events if event.variable.name == name):
            named = {x.variable.name: x.value for x in chance.given} | dict(
                variable.world.constants
            )
            known = {
                v: x
                for v, x in named.items()
                if v in inputs and (x in values or type(x) is Literal)
            }
            starts.append({inputs.index(v): level_of(x, values) for v, x in known.items()})
    starts = [held for at, held in enumerate([*starts, {}]) if held not in starts[:at]]
    yield from starts
    for held, (at, source) in product(starts, shared[::-1]):
        yield from (held | {at: level} for level in model.levels(source)[:2] if at not in held)


def _shift_parameter(parameter: e.Parameter, model: FiniteModel, share: Fraction) -> FiniteModel:
    return model.with_parameters(
        {**model.parameters, parameter: model.parameters[parameter] + share}
    )


def _shift_rows(
    name: str, rows: list[int], place: int, may_vanish: bool, model: FiniteModel, share: Fraction
) -> FiniteModel | None:
    """Return the model with `rows` of the table of `name` moved by `share` towards one level.

    `place` is that level's index. None if a probability would be negative, or 0 without
    `may_vanish`.
    """
    table: list[Cell] = list(model.mechanisms[name].table)
    top, bottom = share.as_integer_ratio()
    for row in rows:
        if isinstance(cell := table[row], tuple):
            chances = as_chances(cell)
            shifted = [(bottom - top) * count for count in chances.counts]
            shifted[place] += top * chances.whole
            if min(shifted) < (not may_vanish):
                return None
            table[row] = in_proportion(*shifted)
    return model.with_table(name, table)
