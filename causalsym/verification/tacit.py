"""Withdrawing a refutation that rests on a model which the author would not accept.

A tacit premise is one that a text with no graph takes for granted, such as that the treatment does
not affect a covariate; see `syntax.derivations.doubts.structural`. Such a text also implies a
causal order; see `syntax.derivations.doubts.causal_order`.

Authors also leave unsaid that a treatment is 0 or 1, and, in difference in differences, that the
treatment does not change the outcome of the earlier period (no anticipation).
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from causalsym.countermodels.examples import with_positivity_waived
from causalsym.countermodels.refuting import CounterexampleSearch, follows_order
from causalsym.errors import QueryError
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import Event, Expr, Literal, Symbol, Variable, world_of
from causalsym.models.premises import meets_assumption
from causalsym.render.text import to_text
from causalsym.verification.granting import is_positive_enough
from causalsym.verification.judgement import Judgement

_PERIOD = re.compile(r"(.+?)_?\{?(?:(pre|before)|(post|after)|t?([-+]?\d+)|t)\}?", re.IGNORECASE)


def under_tacit_premises(
    verdict: Judgement,
    premises: Premises,
    tacit: Sequence[Always],
    order: Diagram | None,
    treatments: Sequence[str],
) -> Judgement:
    """Return `verdict` with a counterexample that meets the `tacit` premises, or else as unknown.

    The counterexample must also follow the causal `order`, if there is one, have no anticipation
    under parallel trends, and give no third level to `treatments` or to other variables that the
    text treats as 0 or 1. A verdict with no counterexample is returned as it is.
    """
    if not (verdict.counterexample and verdict.equation):
        return verdict
    model = verdict.counterexample.model
    tacit, unanticipated = (
        [stated for stated in group if _variables_in(stated) <= {*model.variables}]
        for group in (tacit, dict.fromkeys(_no_anticipation(premises)))
    )
    binary = _binary_variables(verdict.equation, premises, treatments)
    binary = [name for name in binary if name in model.variables]
    is_met = all(meets_assumption(model, stated) for stated in tacit)
    is_anticipated = not all(meets_assumption(model, stated) for stated in unanticipated)
    has_third_level = any(len(model.levels(name)) > 2 for name in binary)
    is_in_order = follows_order(model, order)
    if is_met and is_in_order and not (is_anticipated or has_third_level):
        return verdict
    narrow = replace(
        premises,
        assumptions=(*premises.assumptions, *tacit, *unanticipated),
        levels={**premises.levels, **dict.fromkeys(binary, (0, 1))},
    )
    with suppress(QueryError):  # The side conditions may need more than two levels.
        narrow = with_positivity_waived(narrow)
        search = CounterexampleSearch(*verdict.equation, narrow, verdict.sign, order)
        found = search.evidence().counterexample
        if found and is_positive_enough(found.model, narrow):
            return replace(verdict, counterexample=found)
    notes = []
    if has_third_level:
        lines = "  and  ".join(f"levels: {name} = 0, 1" for name in binary)
        notes.append(
            "It was found false only in models that the text may mean to leave out, in which a "
            f"variable has a third level. If so, add  {lines}  to the header. Otherwise list all "
            "the levels on a levels: line."
        )
    if is_anticipated:
        lines = "  and  ".join(map(_no_anticipation_line, unanticipated))
        notes.append(
            "It was found false only in models in which the treatment changes the outcome of the "
            f"earlier period. If there is no anticipation, add  {lines}  to the header."
        )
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


def _binary_variables(
    sides: Sequence[Expr], premises: Premises, treatments: Sequence[str]
) -> list[str]:
    """Return the variables with no declared levels that a step or its premises treat as 0 or 1.

    These are the `treatments`, the A of `1 - A`, and the D of `D(1) > D(0)`, unless the text names
    another level of the variable.
    """
    names = {*treatments}
    for root in (*sides, *premises.assumptions):
        for part in postorder(root):
            match part:
                case e.Add((e.ONE, e.Negate(Symbol(name) | e.Expectation(Variable(name))))):
                    names.add(name)
                case e.Relation(_, Symbol(name), Symbol(other)) if name == other:
                    if sum(v.name == name for v in _potential_outcomes(root)) > 1:
                        names.add(name)
    typed = types.check(premises, *sides)
    return sorted(v for v in names - {*premises.levels} if {*typed.known_levels(v)} <= {0, 1})


def _potential_outcomes(root: Node) -> list[Variable]:
    """Return the distinct variables in `root` that are under an intervention."""
    return [v for v in postorder(root) if isinstance(v, Variable) and v.world.settings]


def _no_anticipation(premises: Premises) -> Iterator[Always]:
    """Yield `Y_pre(1) = Y_pre(0)` for each assumed equality of means over periods of `Y(0)`.

    Nothing is yielded if a graph, or an assumption on `Y_pre(1)`, says what the treatment does.
    """
    if premises.graph is not None:
        return
    mentioned = {v for stated in premises.assumptions for v in _potential_outcomes(stated)}
    for stated in premises.assumptions:
        outcomes = _potential_outcomes(stated) if isinstance(stated, Equality) else []
        dated = [(period, v) for v in outcomes if (period := _period(v.name))]
        if len({period for period, _ in dated}) < 2 or len({p[0] for p, _ in dated}) > 1:
            continue
        first = min(dated, key=lambda pair: pair[0])[1]
        [cause, *others] = first.world.values
        treated = Variable(first.name, world_of({cause: Literal(1)}))
        if not others and first.world.values[cause] is Literal(0) and treated not in mentioned:
            value, same = (Symbol(first.name, first.name.lower() + mark) for mark in ("", "'"))
            yield Always(e.Indicator(value, same), (Event(treated, value), Event(first, same)))


def _period(name: str) -> tuple[str, int] | None:
    """Split a name such as `Y_pre` or `Y_2` into its stem and time; None if it has no period."""
    if not (found := _PERIOD.fullmatch(name)):
        return None
    stem, before, after, index = found.groups()
    return stem, -1 if before else 1 if after else int(index or 0)


def _no_anticipation_line(stated: Always) -> str:
    """Return the header line for an assumption from `_no_anticipation`."""
    outcome = stated.events[0].variable
    # The reader stores Y_{pre} as y_pre and Y_0 as Y0; the line needs the author's spelling.
    name = re.sub(r"^([A-Za-z])(\d+)$", r"\1_\2", outcome.name)
    name = re.sub(r"_([^{].+)", r"_{\1}", name)
    name = re.sub(r"^[a-z]_", lambda stem: stem[0].upper(), name)
    return f"assume: {name}(1) = {name}(0)"


def _graph_line(order: Diagram) -> str:
    """Return the header line of a graph that follows `order`, with both edges between each pair."""
    pairs = list(combinations(order.rank, 2))
    return "graph: " + "; ".join(f"{a} {edge} {b}" for edge in ("->", "<->") for a, b in pairs)


def _variables_in(stated: Always) -> set[str]:
    """Return the variables that `stated` is about, and those that it sets."""
    variables = [event.variable for event in stated.events]
    return {name for v in variables for name in (v.name, *v.world.values)}
