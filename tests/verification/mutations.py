"""Small changes to expressions and graphs, and an exact test of whether two sides agree."""

from itertools import combinations

from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.node import postorder
from causalsym.language.terms import Event, Literal, Symbol, Variable, World
from causalsym.models.evaluation import Undefined, evaluate
from tests.generators import random_values


def _without(rng, items):
    at = rng.randrange(len(items))
    return items[:at] + items[at + 1 :]


def _changed(rng, node, symbols):
    """Another node of its kind, or None."""
    match node:
        case Symbol(variable, name):
            others = [s for s in symbols if s.variable == variable and s is not node]
            return rng.choice(others) if others else Symbol(variable, name + "*")
        case Literal(level):
            return Literal(int(not level))
        case World(settings) if settings:
            return World(_without(rng, settings))
        case e.Probability(events, given) if len(events) > 1 and rng.random() < 0.5:
            return e.Probability(events[1:], given + events[:1] * rng.randrange(2))
        case e.Probability(head, given) | e.Expectation(head, given):
            if given and rng.random() < 0.6:
                return type(node)(head, _without(rng, given))
            symbol = rng.choice(symbols or [None])
            world = node.variables[0].world
            return symbol and type(node)(
                head, (*given, Event(Variable(symbol.variable, world), symbol))
            )
        case e.Sum(bound, body):
            free = [s for s in symbols if s.variable == bound[0].variable and s not in bound]
            if free and rng.random() < 0.7:
                captured = rng.choice(free)
                return e.Sum((captured, *bound[1:]), e.substitute(body, {bound[0]: captured}))
            return e.sum_over(_without(rng, bound), body)
        case e.Product(factors):
            return e.product(_without(rng, factors))
        case e.Ratio(numerator, denominator):
            return rng.choice([numerator, e.Ratio(denominator, numerator)])
    return None


def mutate(rng, root):
    """Swap a value, drop or add a condition, drop a sum, a factor or a subscript, or capture."""
    symbols = [node for node in postorder(root) if isinstance(node, Symbol)]

    def visit(node):
        parts = node.children()
        if isinstance(node, e.Sum):
            parts = [node.body]
        if not parts or rng.random() < 0.3:
            return _changed(rng, node, symbols) or node
        part = rng.choice(parts)
        new = visit(part)
        return node.map(lambda child: new if child is part else child)

    return next((new for _ in range(20) if (new := visit(root)) is not root), root)


def add_edge(rng, graph):
    a, b = rng.choice(list(combinations(graph.rank, 2)))
    directed, bidirected = rng.sample([[(a, b)], []], 2)
    edges = [*graph.directed, *directed], [*graph.bidirected, *bidirected]
    return Diagram(graph.nodes, *edges, graph.roles)


def differ(rng, model, left, right, graph, tries=8, allowed=lambda values: True):
    """Values at which both sides are defined and unequal, if some are found."""
    left, right = expand(left, graph), expand(right, graph)
    for _ in range(tries):
        values = random_values(rng, model, left, right)
        try:
            if allowed(values) and evaluate(model, left, values) != evaluate(model, right, values):
                return [values]
        except Undefined:
            pass
    return None
