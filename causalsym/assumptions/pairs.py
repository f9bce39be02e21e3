"""Two models that meet the assumptions, agree on the data and differ on the query.

The searches for two models know only graphs and monotonicity. So they are also run on narrower
questions, whose every model is likely to meet the assumptions: with fewer edges, and with an
assumed order of responses declared monotone.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, product

from causalsym.assumptions.alike import FEW_ALIKE, leaders
from causalsym.countermodels.random_models import Sampler
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification import engine
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, Edge, reach
from causalsym.language.effects import expand
from causalsym.language.node import postorder
from causalsym.language.premises import Question
from causalsym.language.statements import Always, Equality, Independence
from causalsym.language.terms import Setting, Variable, values_of
from causalsym.models.finite import FiniteModel
from causalsym.models.pairs import Pair, check_pair
from causalsym.models.premises import gaps, implies, meets_assumption

MAX_SUBGRAPHS = 4


def find_pair(question: Question) -> Pair | None:
    """Return two checked models that meet the assumptions, or None, which proves nothing."""
    monotone = tuple(dict.fromkeys([*question.monotone, *assumed_monotone_pairs(question)]))
    # A QueryError means a parameter, to which these searches give no value.
    with suppress(LimitError, QueryError):
        for graph in _graphs_to_try(question):
            pair = engine.refute(replace(question, graph=graph, monotone=monotone))
            models = (pair.first, pair.second) if pair else ()
            if pair and all(
                _equations_are_defined(m, question) and _instruments_are_relevant(m, question)
                for m in models
            ):
                with suppress(ProofError):
                    check_pair(question, pair)
                    return pair
    return None


def assumed_monotone_pairs(question: Question) -> Iterator[Edge]:
    """Yield (X, Y) for each assumption such as `Y_<X=1> >= Y_<X=0>`."""
    for stated in question.assumptions:
        if isinstance(stated, Always) and getattr(stated.claim, "sign", "") == ">=":
            pairs = {(*x.variable.world.values, x.variable.name) for x in stated.events}
            for cause, *effect in pairs if len(pairs) == 1 else ():
                if len(effect) == 1 and effect[0] in reach(question.graph.children, [cause]):
                    yield cause, effect[0]


def _graphs_to_try(question: Question) -> Iterator[Diagram]:
    """Yield subgraphs whose models may meet the assumptions, with no repeats.

    Of many variables that are alike, one keeps its edges at first. In a given graph they may
    differ, so there the others are tried too.
    """
    graph, seen = question.graph, set[Diagram]()
    spare = {name for name, leader in leaders(question).items() if name != leader}
    arrows, arcs = (filter(spare.isdisjoint, own) for own in (graph.directed, graph.bidirected))
    thinned = [Diagram(graph.nodes, arrows, arcs, graph.roles)] if spare else []
    for whole in thinned + [graph] * (question.has_graph or not spare):
        narrower = replace(question, graph=whole)
        for part in chain(_unprotected_bows(narrower), [whole], _sampled_graphs(narrower)):
            if part not in seen:
                seen.add(part)
                yield part


def _unprotected_bows(question: Question) -> Iterator[Diagram]:
    """Yield one subgraph `X -> Y; X <-> Y` that has the assumed independences, if there is one.

    Among many treatments, random subgraphs would seldom hit on the one that may be confounded.
    """
    graph = question.graph
    stated = [node for node in question.assumptions if isinstance(node, Independence)]
    asked = e.variables_in(expand(question.query, graph))
    edges = dict.fromkeys((cause, v.name) for v in asked for cause in v.world.values)
    if len(edges) > FEW_ALIKE:
        for cause, name in edges:
            if cause in graph.parents[name] and cause in graph.spouses[name]:
                bow = Diagram(graph.nodes, [(cause, name)], [(cause, name)], graph.roles)
                # Those that name the treatment on a side are the likeliest to fail.
                own = sorted(stated, key=lambda s: all(v.name != cause for v in s.left + s.right))
                if all(implies(bow, node) for node in own):
                    yield bow
                    return


def _sampled_graphs(question: Question) -> Iterator[Diagram]:
    """Yield the subgraphs of random models that meet the assumptions."""
    graph = question.graph
    for sample in islice(Sampler(question, question.query).samples(), MAX_SUBGRAPHS):
        drawn = sample.model.diagram()
        yield Diagram(graph.nodes, drawn.directed, drawn.bidirected, graph.roles)


def _equations_are_defined(model: FiniteModel, question: Question) -> bool:
    """Whether each assumed equation has a value in `model`, and so does not hold vacuously."""
    return all(
        next(gaps(model, stated.left, stated.right, question.graph), None) is not None
        for stated in question.assumptions
        if isinstance(stated, Equality)
    )


def _instruments_are_relevant(model: FiniteModel, question: Question) -> bool:
    """Whether, in `model`, each treatment of an assumed equation depends on its instruments.

    An instrument here is any other variable that the equation takes at several values. An equal
    effect on the treated at each level of an instrument identifies that effect, but only if the
    instrument is relevant. Two models in which it is not would say nothing about that design.
    """
    graph = question.graph
    asked = postorder(expand(question.query, graph))
    treated = {node.variable for node in asked if isinstance(node, Setting)}
    for stated in (node for node in question.assumptions if isinstance(node, Equality)):
        terms = e.terms_in(expand(e.Add(stated.fields), graph))
        causes = treated.intersection(v.name for term in terms for v in term.variables)
        fixed = [_fixed_values(term) for term in terms]
        others = [v for v in graph.observed if v not in causes and any(v in own for own in fixed)]
        varied = [v for v in others if len({x for own in fixed for x in own.get(v, [None])}) > 1]
        held = tuple([Variable(v) for v in others if v not in varied])
        for cause, other in product(causes, varied):
            if meets_assumption(model, Independence((Variable(cause),), (Variable(other),), held)):
                return False
    return True


def _fixed_values(term: e.Term) -> dict[str, list[object]]:
    """Return, for each variable, the values to which `term` sets it or on which it conditions."""
    found: dict[str, list[object]] = {name: [x] for name, x in values_of(term.given).items()}
    for node in postorder(term):
        if isinstance(node, Setting):
            found.setdefault(node.variable, []).append(node.value)
    return found
