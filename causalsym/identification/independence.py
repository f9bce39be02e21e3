"""Independence across worlds, by separation in a graph of counterfactuals that share noise.

The test is sound and not complete, so an open path means "not implied by this test".
"""

from itertools import combinations, product

from causalsym.graphs.separation import Path, open_path
from causalsym.language.diagram import Diagram
from causalsym.language.statements import Independence
from causalsym.language.terms import Event, Symbol, Variable
from causalsym.render.text import name_text, to_text
from causalsym.rewriting.closing import Argument, Closer, Resolver, Row


def cross_world_path(graph: Diagram, statement: Independence) -> Path | None:
    """Return an open path between the two sides of `statement`; None if they are separated.

    The path's nodes are counterfactuals such as `Y_<x, z>`.
    """
    resolver = Resolver(Closer(graph), {})
    for place, variable in enumerate(sorted(statement.given, key=lambda v: graph.rank[v.name])):
        if isinstance(resolver.resolve(variable), Row):
            resolver.record([Event(variable, Symbol(variable.name, f"#{place}"))])
    asked = {v: resolver.resolve(v) for v in (*statement.left, *statement.right)}
    rows = list(resolver.atoms())
    key = {row: str(place) for place, row in enumerate(rows)}
    source: dict[Argument, Row] = {value: row for row, value in resolver.asserted.items()}
    copies: dict[str, list[str]] = {}
    directed = []
    for row in rows:
        copies.setdefault(row.variable, []).append(key[row])
        parents = [source.get(argument, argument) for argument in row.arguments]
        directed += [(key[parent], key[row]) for parent in parents if isinstance(parent, Row)]
    shared = [pair for same in copies.values() for pair in combinations(same, 2)]
    for a, b in graph.bidirected:
        shared.extend(product(copies.get(a, ()), copies.get(b, ())))
    left, right = (
        [key[found] for variable in side if isinstance(found := asked[variable], Row)]
        for side in (statement.left, statement.right)
    )
    given = [key[row] for row in resolver.asserted]
    path = open_path(Diagram(key.values(), directed, shared), left, right, given)
    if path is None:
        return None
    factual: dict[Argument, bool] = {}
    for row in rows:
        factual[row] = all(factual.get(source.get(a, a), False) for a in row.arguments)
    names = {row: variable for variable, row in asked.items()}

    def label(row: Row) -> str:
        if row not in names and factual[row]:
            return name_text(row.variable)
        return to_text(names.get(row) or Variable(row.variable, resolver.first_world[row]))

    return Path(tuple([label(rows[int(node)]) for node in path.nodes]), path.arrows)
