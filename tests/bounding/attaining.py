"""Models that attain the ends of a range, found with no part of `bounding` but its solver.

Every response type of one district is tried as a model of its own. The tables and the query of a
mixture of types are linear in its weights, so the best mixture is a Charnes-Cooper programme.
"""

from fractions import Fraction
from itertools import product
from math import prod

import numpy as np

from causalsym.bounding.programme import Programme, matrix_of
from causalsym.language.expressions import Probability
from causalsym.models.evaluation import evaluate, table
from causalsym.models.finite import FiniteModel, Mechanism


def attaining_models(graph, model, district, query, tables, forbidden=None):
    """`model` with the district's mechanisms replaced, so that `query` is least; and greatest.

    A condition of the query must be its outermost. `forbidden` is to keep probability 0.
    """
    cells = [prod(len(model.levels(p)) for p in graph.parents[name]) for name in district]
    responses = [product(model.levels(v), repeat=n) for v, n in zip(district, cells, strict=True)]
    types = list(product(*responses))

    def mixture(chosen, weights):
        variables = dict(model.variables)
        for place, name in enumerate(district):
            rows = [level for kind in chosen for level in kind[place]]
            variables[name] = Mechanism(model.levels(name), ["type", *graph.parents[name]], rows)
        return FiniteModel({**model.exogenous, "type": weights}, variables)

    pure = {kind: mixture([kind], [Fraction(1)]) for kind in types}
    types = [kind for kind in types if not (forbidden and evaluate(pure[kind], forbidden))]
    given = query.given if isinstance(query, Probability) else ()
    above = Probability(query.events + given) if given else query

    programme = Programme()
    weights = programme.unknowns(len(types), 0, 1e6).tolist()
    below = [float(evaluate(pure[kind], Probability(given))) if given else 1 for kind in types]
    programme.require(matrix_of([dict(enumerate(below))]), [1], [1])
    seen = all_cells(model, tables)
    columns = [all_cells(pure[kind], tables) for kind in types]
    for place, chance in enumerate(seen):
        gaps = [column[place] - chance for column in columns]
        programme.require(matrix_of([dict(enumerate(gaps))]), [0], [0])
    values = [float(evaluate(pure[kind], above, {}, graph)) for kind in types]
    for sign in (1, -1):
        point = programme.minimise(sign * np.array(values)).point
        shares = {types[u]: Fraction(round(point[u] * 1e13)) for u in weights if point[u] > 1e-12}
        yield mixture(list(shares), [share / sum(shares.values()) for share in shares.values()])


def all_cells(model, tables):
    return [
        float(chance)
        for variables, do in tables
        for held in product(*map(model.levels, do))
        for chance in table(model, variables, dict(zip(do, held, strict=True))).values()
    ]
