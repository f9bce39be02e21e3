"""Withdrawing a refutation that rests on a model which the author would not accept.

A tacit premise is one that a text with no graph takes for granted, such as that the treatment does
not affect a covariate; see `syntax.derivations.doubts.structural`. Such a text also implies a
causal order; see `syntax.derivations.doubts.causal_order`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from causalsym.countermodels.examples import with_positivity_waived
from causalsym.countermodels.refuting import CounterexampleSearch, follows_order
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Premises
from causalsym.language.statements import Always
from causalsym.models.premises import meets_assumption
from causalsym.render.text import to_text
from causalsym.verification.granting import is_positive_enough
from causalsym.verification.judgement import Judgement


def under_tacit_premises(
    verdict: Judgement, premises: Premises, tacit: Sequence[Always], order: Diagram | None
) -> Judgement:
    """Return `verdict` with a counterexample that meets the `tacit` premises, or else as unknown.

    The counterexample must also follow the causal `order`, if there is one. A verdict with no
    counterexample is returned as it is.
    """
    if not (verdict.counterexample and verdict.equation):
        return verdict
    model = verdict.counterexample.model
    tacit = [stated for stated in tacit if _variables_in(stated) <= {*model.variables}]
    is_met = all(meets_assumption(model, stated) for stated in tacit)
    is_in_order = follows_order(model, order)
    if is_met and is_in_order:
        return verdict
    narrow = with_positivity_waived(replace(premises, assumptions=(*premises.assumptions, *tacit)))
    search = CounterexampleSearch(*verdict.equation, narrow, verdict.sign, order)
    found = search.evidence().counterexample
    if found and is_positive_enough(found.model, narrow):
        return replace(verdict, counterexample=found)
    notes = []
    if not is_met:
        lines = "  and  ".join(f"assume: {to_text(stated)}" for stated in tacit)
        notes.append(
            "It was found false only in models that the text may mean to leave out, in which an "
            f"intervention changes a covariate or an equation. If so, add  {lines}  to the header. "
            "Otherwise add a graph: line that shows what affects what."
        )
    if order and not is_in_order:
        notes.append(
            "A model in which it is false goes against the causal order that the text implies, and "
            f"none was found that follows it. Add  {_graph_line(order)}  to the header, which "
            "assumes an order and nothing else, or a graph of your own."
        )
    return replace(verdict, status="unknown", counterexample=None, notes=tuple(notes))


def _graph_line(order: Diagram) -> str:
    """Return the header line of a graph that follows `order`, with both edges between each pair."""
    pairs = list(combinations(order.rank, 2))
    return "graph: " + "; ".join(f"{a} {edge} {b}" for edge in ("->", "<->") for a, b in pairs)


def _variables_in(stated: Always) -> set[str]:
    """Return the variables that `stated` is about, and those that it sets."""
    variables = [event.variable for event in stated.events]
    return {name for v in variables for name in (v.name, *v.world.values)}
