"""Whether a treatment has an effect of some kind in one unit, as Pearl (2001) defines it."""

from collections.abc import Iterator, Sequence
from itertools import product

from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import define, mediators_of
from causalsym.language.expressions import Effect, Expectation, terms_in
from causalsym.language.terms import Level, Literal, Variable, world_of
from causalsym.models.elimination import exact_budget
from causalsym.models.finite import FiniteModel
from causalsym.models.units import level_at

Difference = tuple[tuple[Variable, Level], ...]
"""Two counterfactuals of the outcome, each with its value."""

KINDS = {"total": "TE", "controlled direct": "CDE", "natural direct": "NDE", "indirect": "NIE"}

_STEPS_OF_OVERHEAD = 100


def find_difference(
    single: FiniteModel,
    graph: Diagram,
    kind: str,
    names: Sequence[str],
    active: Sequence[Level],
    reference: Sequence[Level],
) -> Difference | None:
    """Return two counterfactuals whose values show an effect of this kind in one unit.

    None means that the unit has no such effect. `single` is the unit's model, from `units.at_unit`.
    `names` holds the treatment, the outcome and any mediators. `active` and `reference` are the
    treatment levels to compare.
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise QueryError(f"the kind of effect is one of: {', '.join(KINDS)}; not {kind!r:.60}")
    budget = exact_budget()
    for effect in _effects(single, graph, KINDS[kind], names, active, reference):
        budget.spend(_STEPS_OF_OVERHEAD)
        sides = [
            term.of for term in terms_in(define(effect, graph)) if isinstance(term, Expectation)
        ]
        found = tuple([(side, level_at(single, side, budget)) for side in sides])
        if found[0][1] != found[-1][1]:
            return found
    return None


def _effects(
    model: FiniteModel,
    graph: Diagram,
    kind: str,
    names: Sequence[str],
    active: Sequence[Level],
    reference: Sequence[Level],
) -> Iterator[Effect]:
    """Yield the effect of this kind for each pair of an active and a reference level.

    A controlled direct effect is yielded once for each setting of the mediators.
    """
    treatment, outcome, *mediators = names
    for x, usual in product(map(Literal, reversed(active)), map(Literal, reference)):
        effect = Effect(kind, treatment, x, usual, Variable(outcome), tuple(mediators))
        if kind != "CDE":
            yield effect
            continue
        held = mediators_of(effect, graph)
        for levels in product(*map(model.levels, held)):
            world = world_of(dict(zip(held, map(Literal, levels), strict=True)))
            yield Effect(kind, treatment, x, usual, Variable(outcome), held=world)
