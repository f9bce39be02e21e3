"""Remedies that rest on an instrument, and remedies for a "no" in linear models.

An *offer* is one thing that an instrument makes possible: a linear model, the compliers' effect or
bounds.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from causalsym.errors import LimitError, QueryError
from causalsym.explanation.hints import as_binary
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.sentences import names_with_verb
from causalsym.explanation.trials import solve_for_a_yes
from causalsym.graphs.instruments import instruments
from causalsym.identification import engine
from causalsym.identification.outcome import Outcome
from causalsym.identification.search import has_full_tables
from causalsym.kernel.replay import replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.diagram import Diagram, Edge, reach
from causalsym.language.effects import compliers, expand
from causalsym.language.node import postorder
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import FACTUAL, Expr, Literal, Setting, Variable, events_in
from causalsym.linear.engine import solve
from causalsym.linear.kernel.queries import MAX_NODES, LinearQuestion
from causalsym.render.prose import listed
from causalsym.render.text import name_text, to_text
from causalsym.rewriting.builder import start
from causalsym.rewriting.response_types import names_in

MAX_TRIALS = 6
"""The most changes of each kind that are tried on a linear model's graph."""


class Instrumented(NamedTuple):
    """A question on the effect of `cause` on `outcome`, with an instrument valid `given` a set."""

    question: Question
    cause: str
    outcome: str
    instrument: str
    given: tuple[str, ...]


Offer = tuple[str, Outcome | None]
"""What to do, as a clause, and the checked outcome of doing it. Bounds have no such outcome."""


def _identify_in_linear_models(question: Question, query: Expr) -> LinearOutcome | None:
    """Return the outcome for `query` in linear models; None unless it is identified there."""
    with suppress(QueryError, LimitError):
        asked = LinearQuestion(graph=question.graph, query=query, available=question.available)
        if (found := solve(asked, seeks_models=False)).solution:
            return LinearOutcome.of(found)
    return None


def offer_linear_model(design: Instrumented) -> Offer | None:
    """Return the offer to assume a linear model; None if that does not identify the query.

    For a probability, the offer is to ask for the effect on the mean instead.
    """
    question = design.question
    if question.assumptions:  # Nothing checks that a linear model meets them.
        return None
    if found := _identify_in_linear_models(question, question.query):
        return "assume a linear model", found
    query = e.Effect("TE", design.cause, Literal(1), Literal(0), Variable(design.outcome))
    if isinstance(question.query, e.Probability) and (
        found := _identify_in_linear_models(question, query)
    ):
        return f"assume a linear model and ask for {to_text(query, graph=question.graph)}", found
    return None


def offer_compliers_effect(design: Instrumented) -> Offer | None:
    """Return the offer to ask for the LATE under monotonicity; None if it is not identified.

    The effect is between the treatment's two levels, and the compliers are defined by the
    instrument's lowest and highest levels.
    """
    question, x, z = design.question, design.cause, design.instrument
    asked, binary = question.query, as_binary(question, [x])
    doses, pushes = ([*map(Literal, binary.levels.get(name, (0, 1)))] for name in (x, z))
    is_total = not isinstance(asked, e.Effect) or asked.kind in ("TE", "ETT", "LATE")
    is_ordered = x in question.levels or not any(isinstance(dose.level, str) for dose in doses)
    if not (is_total and is_ordered and len(doses) == 2) or x not in reach(
        question.graph.children, [z]
    ):
        return None
    outcome = asked.outcome if isinstance(asked, e.Effect) else Variable(design.outcome)
    given = compliers(x, doses[1], doses[0], z, pushes[-1], pushes[0])
    query = e.Effect("LATE", x, doses[1], doses[0], outcome, given=given)
    monotone = tuple(dict.fromkeys([*question.monotone, (z, x)]))
    with suppress(QueryError):
        # A formula reads the instrument's effect on the outcome, or else the treatment's. Partial
        # tables that give neither are much quicker to tell by that.
        totals = (
            e.Effect("TE", z, pushes[-1], pushes[0], outcome),
            e.Effect("TE", x, doses[1], doses[0], outcome),
        )
        if not has_full_tables(question) and not any(
            solve_for_a_yes(replace(binary, query=total)).theorem for total in totals
        ):
            return None
        found = engine.solve(replace(binary, query=query, monotone=monotone), seeks_models=False)
        if found.theorem:
            shown, two = (
                to_text(query, graph=question.graph),
                "is binary and " * (x not in question.levels),
            )
            needs = f"{name_text(x)} {two}falls in no unit as {name_text(z)} rises"
            return f"ask for the compliers' effect, {shown}, if {needs}", found
    return None


def offer_bounds(design: Instrumented) -> Offer | None:
    """Return the offer to take bounds; None unless proved bounds make use of the instrument."""
    from causalsym.bounding.formulas.proofs import Inequality, prove_bounds

    def uses_instrument(end: Inequality | None) -> bool:
        return end is not None and design.instrument in names_in(end.right)

    question = as_binary(design.question, [design.instrument, design.cause, design.outcome])
    assumed = [name_text(name) for name in question.levels if name not in design.question.levels]
    with suppress(QueryError):
        types.check(question, question.query)
        proved = prove_bounds(question, uses_instrument)
        if uses_instrument(proved.lower) or uses_instrument(proved.upper):
            condition = f", if {names_with_verb(assumed)} binary" if assumed else ""
            return f"take the bounds that it gives{condition}", None
    return None


OFFERS: tuple[Callable[[Instrumented], Offer | None], ...] = (
    offer_linear_model,
    offer_compliers_effect,
    offer_bounds,
)
"""What an instrument makes possible. The sentence joins all that apply, each after an "or"."""


def instrument_remedies(
    question: Question,
) -> Iterator[tuple[str, Outcome | None, tuple[str, ...]]]:
    """Yield at most one remedy that uses an instrument, as (sentence, outcome, variables).

    The outcome is that of the first offer, and None for bounds. The variables are the instrument,
    followed by the set that it must be conditioned on.
    """
    design = _find_instrument(question)
    if design and _is_relevant(design) and (offers := [x for o in OFFERS if (x := o(design))]):
        given = f" given {listed(map(name_text, design.given))}" if design.given else ""
        clauses = ", or ".join(clause for clause, _ in offers)
        sentence = f"{name_text(design.instrument)} is an instrument{given}: {clauses}."
        yield sentence, offers[0][1], (design.instrument, *design.given)


def _is_relevant(design: Instrumented) -> bool:
    """Whether the instrument tells something about the cause in some model of the assumptions."""
    from causalsym.countermodels.examples import has_example

    question, names = design.question, (design.cause, design.instrument, *design.given)
    if not question.assumptions:
        return True
    x, z, *given = events_in(FACTUAL, {name: question.graph.symbol(name) for name in names})
    gap = e.subtract(e.Probability((x,), (z, *given)), e.Probability((x,), tuple(given)))
    return has_example(replay(start(e.Ratio(e.ONE, gap)), question.granted))


def _find_instrument(question: Question) -> Instrumented | None:
    """Return the question with an instrument for its one treatment and one outcome; or None."""
    graph, query = question.graph, expand(question.query, question.graph)
    causes = {node.variable for node in postorder(query) if isinstance(node, Setting)}
    outcomes = {variable.name for term in e.terms_in(query) for variable in term.subjects}
    if isinstance(question.query, e.Effect):
        causes = {question.query.treatment}
    tables = [table for table in question.available or () if not table.do]
    if len(causes) != 1 or len(outcomes) != 1 or causes == outcomes or len(graph.nodes) > MAX_NODES:
        return None
    [cause], [outcome] = causes, outcomes
    # Sorted, so that a saved answer names the same instrument when it is read again.
    seen = {name for table in tables for name in table.variables}
    parts = sorted(graph.nodes), sorted(graph.directed), sorted(map(sorted, graph.bidirected))
    shown = Diagram(*parts).with_observed(seen)  # type: ignore[arg-type]
    found = next(instruments(shown, cause, outcome), None) if {cause, outcome} <= seen else None
    return found and Instrumented(question, cause, outcome, *found)


Change = tuple[str, str, Outcome, tuple[str, ...], tuple[Edge, ...]]
"""A remedy's kind, its sentence, the answer with it, and its variables and edges."""


def linear_remedies(outcome: LinearOutcome) -> Iterator[Change]:
    """Yield the remedies that identify a query in linear models by one change to the graph.

    A change measures a latent, rules out a `<->` edge, or adds an instrument.
    """
    question = outcome.finding.question
    graph, measured = question.graph, question.model_graph.observed
    heads, tails = ({edge[end] for edge in outcome.moving} for end in (1, 0))

    def solve_in(graph: Diagram, *more: str) -> Outcome | None:
        """Return the linear "yes" in `graph` with `more` measured too, or None."""
        roles = {**graph.roles, "latent": [name for name in graph.latent if name not in more]}
        graph = Diagram(graph.nodes, graph.directed, graph.bidirected, roles, graph.positions)
        table = Distribution(tuple([v for v in graph.nodes if v in measured or v in more]))
        return _identify_in_linear_models(
            replace(question, graph=graph, available=(table,)), question.query
        )

    hidden = question.model_graph.hidden
    latents = [name for name in sorted(hidden) if not heads.isdisjoint(graph.children[name])]
    for name in latents[:MAX_TRIALS]:
        if found := solve_in(graph, name):
            yield "measure", f"Measure {name_text(name)}.", found, (name,), ()
    arcs = [arc for arc in question.model_graph.bidirected if not heads.isdisjoint(arc)]
    for a, b in arcs[:MAX_TRIALS]:
        others = [arc for arc in graph.bidirected if set(arc) != {a, b}]
        if found := solve_in(Diagram(graph.nodes, graph.directed, others, graph.roles)):
            sentence = f"Rule out the confounding {name_text(a)} <-> {name_text(b)}."
            yield "rule out", sentence, found, (), ((a, b),)
    new = next(f"Z{n or ''}" for n in count() if f"z{n or ''}" not in graph.by_lower_case)
    for name in islice(sorted(tails - hidden), MAX_TRIALS):
        more = [*graph.directed, (new, name)]
        if found := solve_in(Diagram(graph.nodes, more, graph.bidirected, graph.roles), new):
            sentence = (
                f"Measure an instrument {new}: a cause of {name_text(name)} that has no other "
                "effect, and shares no cause with any variable."
            )
            yield "measure", sentence, found, (new,), ()
