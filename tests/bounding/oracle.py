"""Judges bounds as formulas: in exact models, beside the numerical bounds, and by `verify`."""

import random
from contextlib import suppress
from itertools import product

import causalsym as cs
from causalsym.api.answer import Answer
from causalsym.api.expression import Expression
from causalsym.errors import DataError, QueryError
from causalsym.identification.engine import solve
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, reach
from causalsym.language.premises import Question, observation
from causalsym.models.sampling import random_model
from causalsym.render.text import to_text
from tests.bounding.samples import frame_of
from tests.generators import random_available, random_graph, random_query, random_values
from tests.identification.oracle import by_definition, from_tables

_EFFECTS = (
    "TE(X=1, X=0; Y)",
    "TE(X=1, X=0; Y)",
    "ETT(X=1, X=0; Y)",
    "PN(X=1, X=0; Y=1, Y=0)",
    "PNS(X=1, X=0; Y=1, Y=0)",
    "NDE(X=1, X=0; Y)",
    "P(Y=1 | do(X=0), A=1)",
    "E[Y_<X=1>] / E[Y_<X=0>]",
)


def _around_an_effect(rng):
    """Instruments, covariates, mediators and latents around X -> Y, as studies have them."""
    order = rng.choice(["AXY", "ABXY", "ABXY", "AXBY", "XAY", "AXYB"])
    pairs = [(a, b) for at, a in enumerate(order) for b in order[at + 1 :]]
    arrows = [pair for pair in pairs if pair == ("X", "Y") or rng.random() < 0.55]
    arcs = [pair for pair in pairs if rng.random() < (0.7 if pair == ("X", "Y") else 0.2)]
    graph = Diagram(order, arrows, arcs, {"latent": ["B"] * ("B" in order and rng.random() < 0.2)})
    return graph, cs.parse(rng.choice(_EFFECTS), graph).tree


def random_question(rng):
    if rng.random() < 0.6:
        graph, query = _around_an_effect(rng)
    else:
        graph = random_graph(rng, rng.randint(2, 4), bidirected=rng.choice([0.2, 0.5]))
        query = random_query(rng, graph, literals=rng.choice([0.5, 1, 1]))
    levels = {name: rng.choice([(0, 1)] * 9 + [(0, 1, 2), (-1, 0, 1)]) for name in graph.observed}
    cause = rng.choice(graph.observed)
    later = sorted(reach(graph.children, [cause]) - {cause, *graph.latent})
    monotone = ((cause, rng.choice(later)),) if later and rng.random() < 0.25 else ()
    tables = random_available(rng, graph, partial=0.3) if rng.random() < 0.4 else observation(graph)
    return Question(graph=graph, query=query, levels=levels, monotone=monotone, available=tables)


def check_in_model(bounds, question, model, values):
    """The exact values of the two ends; None if the query has no value."""
    if (truth := by_definition(question, model, values)) is None:
        return None

    def each_value(*formulas):
        others = [s for s in e.free_symbols(e.add(x.tree for x in formulas)) if s not in values]
        for chosen in product(*[model.levels(symbol.variable) for symbol in others]):
            at = values | dict(zip(others, chosen, strict=True))
            with suppress(ZeroDivisionError):
                yield [from_tables(question, model, formula.tree, at) for formula in formulas]

    for inequality in bounds.inequalities:
        assert all(a <= b for a, b in each_value(inequality.left, inequality.right)), inequality
    lower, upper = (
        [x for [x] in each_value(end)] if end else [] for end in (bounds.lower, bounds.upper)
    )
    assert all(x <= truth for x in lower) and all(truth <= x for x in upper)
    return max(lower, default=float("-inf")), min(upper, default=float("inf"))


def numerical_bounds(question, model, values):
    return cs.bounds(
        question.graph,
        Expression(question.query, question.graph),
        {to_text(held): frame_of(model, held.variables, held.do) for held in question.available},
        values={symbol.name: level for symbol, level in values.items()},
        weight="p",
        levels=question.levels,
        monotone=question.monotone,
    )


def check_formula_bounds(seed):
    """Bounds one random query, judges the result, and says what kind it was."""
    rng = random.Random(seed)
    try:
        question = random_question(rng)
        answer = Answer(solve(question, seeks_models=False))
        if answer or answer.status == "undefined":
            return answer.status
        bounds = answer.bounds
    except QueryError:
        return "refused"
    if not (bounds.lower or bounds.upper):
        assert not bounds.sharp
        return "no bound"
    for _ in range(2):
        model = random_model(
            question.graph,
            rng,
            question.levels,
            monotone=question.monotone,
            states=rng.choice([2, 3]),
        )
        values = random_values(rng, model, question.query)
        ends = check_in_model(bounds, question, model, values)
    report = cs.verify(bounds.derivation)
    assert report.status != "refuted"
    kind = (
        ("sharp" if bounds.sharp else "outer")
        + ", verify " * (not report)
        + report.status * (not report)
    )
    if ends and question.available and (bounds.sharp or len(question.graph.nodes) < 4):
        with suppress(DataError, QueryError):
            found = numerical_bounds(question, model, values)
            if found.sharp:
                assert ends[0] <= found.lower + 1e-7 and found.upper - 1e-7 <= ends[1]
            if bounds.sharp:
                assert found.lower - 1e-7 <= ends[0] and ends[1] <= found.upper + 1e-7
            return kind
    return f"{kind}, not compared"
