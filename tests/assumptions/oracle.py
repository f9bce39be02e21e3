"""Random questions under assumptions that are true of a hidden model, judged in that model."""

import random
from itertools import combinations

import causalsym as cs
from causalsym.language.diagram import Diagram, reach
from causalsym.models.evaluation import evaluate, table
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_assumption, parse_expression
from tests.generators import random_values
from tests.identification.oracle import by_definition, from_tables, meets_side_conditions

ORDER = "WZXMY"
IGNORABLE = ["Y_<x> ⫫ X | W", "Y_<x> ⫫ X", "Y_<X=0> ⫫ X | W, Z", "Y_<x> ⫫ Z", "Y_<x> ⫫ X | M"]
MEDIATED = [
    "Y_<x*, m>, M_<x> ⫫ X | W",
    "Y_<x*, m> ⫫ M_<x> | X=x, W",
    "Y_<x, m> ⫫ X | W",
    "Y_<x, m> ⫫ M | X, W",
    "M_<x> ⫫ X | W",
    "M_<x> ⫫ X",
    "Y_<x, m> ⫫ M_<x*> | W",
    "Y_<x, m> ⫫ M_<x*>",
    "Y_<x, m> = Y_<m>",
]
INSTRUMENTED = [
    "Y_<x>, X_<z> ⫫ Z | W",
    "Y_<x>, X_<z> ⫫ Z",
    "Y_<z, x>, X_<z> ⫫ Z | W",
    "Y_<z, x> = Y_<x>",
    "X_<Z=1> >= X_<Z=0>",
    "X_<z> ⫫ Z",
]
TRENDS = ["E[Y_<X=0> | X=1, w] = E[Y_<X=0> | X=0, w]", "W_<x> = W", "E[Y_<x> | x*] = E[Y_<x>]"]
GAPS = [
    "E[Y_<X=0> - W | X=1] - E[Y_<X=0> - W | X=0]",
    "E[Y_<X=1> | X=0] - 2 E[Y_<X=0> | X=1]",
    "E[Y_<X=1>] - E[Y_<X=0> | X=1]",
]
"""Each is assumed to have the value that it has in the model."""
TOTAL = ["TE(X=1, X=0; Y)", "ETT(X=1, X=0; Y)", "P(y | do(x))", "ETT(x, x*; Y)", "E[Y_<x> | w]"]
FAMILIES = [
    (IGNORABLE + TRENDS, [*TOTAL, "P(Y_<x>=y, Z=1 | X=0)"]),
    (MEDIATED, ["NDE(x, x*; Y; M)", "NIE(X=1, X=0; Y; M)", "CDE(x, x*; Y; m)", *TOTAL[:2]]),
    (
        INSTRUMENTED,
        [
            "LATE(X=1, X=0; Y; Z)",
            "LATE(X=1, X=0; Y=1; Z | w)",
            "E[Y_<X=1> | X_<Z=1>=1, X_<Z=0>=1]",
            "E[Y_<X=0> | X_<Z=1>=1, X_<Z=0>=0]",
            "P(w | X_<Z=1>=1, X_<Z=0>=0)",
        ],
    ),
    (TRENDS[1:2], TOTAL[:2]),
]


def check_yes(answer, model, rng, draws=6):
    """The formula, from the tables alone, has the query's value. Returns how often it had one."""
    problem, compared = answer.problem, 0
    for _ in range(draws):
        values = random_values(rng, model, problem.query, answer.estimand.tree)
        truth = by_definition(problem, model, values)
        if meets_side_conditions(answer.outcome, values) and truth is not None:
            assert from_tables(problem, model, answer.estimand.tree, values) == truth
            compared += 1
    return compared


def check_no(answer):
    problem, pair = answer.problem, answer.outcome.found_pair
    models = pair.first, pair.second
    assert all(
        meets_assumption(m, node, problem.graph) for m in models for node in problem.assumptions
    )
    for source in problem.available:
        assert table(models[0], source.variables, {}) == table(models[1], source.variables, {})
    assert len({by_definition(problem, model, pair.values) for model in models}) == 2


def check_assumed_answer(seed):
    """Asks one random question, judges the answer and its saved form, and returns its status."""
    rng = random.Random(seed)
    pairs = list(combinations(ORDER, 2))
    arrows = [p for p in pairs if p in (("Z", "X"), ("X", "Y")) or rng.random() < 0.45]
    arcs = [pair for pair in pairs if rng.random() < 0.1]
    truth = Diagram(ORDER, arrows, arcs)
    statements, queries = family = rng.choice(FAMILIES)
    is_monotone = statements is INSTRUMENTED and "X" in reach(truth.children, ["Z"])
    sizes = {"Y": rng.choice([2, 3]), "X": 2 if is_monotone else rng.choice([2, 2, 3])}
    model = random_model(truth, rng, sizes, monotone=[("Z", "X")] * is_monotone)
    true = [
        text for text in statements if meets_assumption(model, parse_assumption(text, truth), truth)
    ]
    stated = [text for text in true if rng.random() < 0.85]
    for gap in rng.sample(GAPS, rng.choice([1, 2])) if family is FAMILIES[-1] else ():
        stated.append(f"{gap} = {evaluate(model, parse_expression(gap, truth), {})}")
    more = ([*own, *(p for p in pairs if rng.random() < 0.4)] for own in (arrows, arcs))
    graph = rng.choice([None, Diagram(ORDER, *more)])
    levels = {"X": sizes["X"], "Z": 2} if is_monotone or rng.random() < 0.3 else None
    answer = cs.identify(graph, rng.choice(queries), assume=stated, levels=levels)
    if answer.status == "unknown":
        return answer.status
    assert answer.status != "undefined"
    assert cs.verify(answer.to_json()).status == "proved"
    if not answer:
        if answer.problem.goes_beyond_graph:
            check_no(answer)
        return answer.status
    printed = cs.verify(str(answer.derivation)).status
    assert printed != "refuted"
    compared = check_yes(answer, model, rng)
    return "identified" + ", not compared" * (not compared) + f", {printed}" * (printed != "proved")
