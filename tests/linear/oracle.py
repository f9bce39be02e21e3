"""Random linear questions, judged by arithmetic that shares nothing with the package's."""

import json
import random
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise
from math import prod

import causalsym as cs
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, reach
from causalsym.language.effects import expand
from causalsym.language.terms import Literal, Symbol, Variable
from causalsym.linear.engine import verdict_from_evidence
from causalsym.linear.kernel.formulas import Certificate, Step, check_formula
from causalsym.linear.kernel.treks import Cut, Residual, residual

VALUES = {"x": 5, "x*": -2}


def random_graph(rng, nodes=None, latents=0):
    names = [f"V{place}" for place in range(nodes or rng.randint(4, 7))]
    arrows, arcs = rng.uniform(0.3, 0.7), rng.uniform(0.15, 0.6) / (1 + 2 * latents)
    directed = [pair for pair in combinations(names, 2) if rng.random() < arrows]
    bidirected = [pair for pair in combinations(names, 2) if rng.random() < arcs]
    return cs.Graph(Diagram(names, directed, bidirected, {"latent": rng.sample(names, latents)}))


def edge_query(cause, outcome):
    return f"PSE({cause}=1, {cause}=0; {outcome}; {cause} -> {outcome})"


def random_query(rng, graph):
    pairs = list(combinations(graph.observed, 2))
    x, y = rng.choice([p for p in pairs if p[1] in reach(graph.children, p[:1])] or pairs)
    others = [v for v in graph.observed if v not in (x, y)]
    m, ends = rng.choice(others), f"{x}={x.lower()}, {x}=2; {y}"
    queries = [
        *[f"{kind}({ends})" for kind in ("TE", "NDE", "NIE")],
        *[f"{kind}({ends}; {m})" for kind in ("NDE", "NIE")],
        f"CDE({ends}; {m}=3)",
        f"E[{y} | do({x}=1, {m}=-1)]",
        f"2 TE({ends}) - NDE({ends}; {m}) / 3",
        f"NIE({ends}; {m}) / (1 + TE({ends}))",
    ]
    if y in reach(graph.children, [x]):
        above, paths = reach(graph.parents, [y]), [[x], [x]]
        for path in paths:
            while path[-1] != y:
                path.append(rng.choice([v for v in graph.children[path[-1]] if v in above]))
        edges = [" -> ".join(edge) for path in paths for edge in pairwise(path)]
        routes = dict.fromkeys(" -> ".join(path) for path in paths)
        queries += [f"PSE({ends}; {', '.join(routes)})", f"SE({ends}; {', '.join(edges)})"] * 2
    return rng.choice(queries)


class Model:
    """`errors` has both orders of each pair."""

    def __init__(self, graph, coefficients, errors, intercepts):
        self.graph, self.coefficients, self.intercepts = graph, coefficients, intercepts
        loads = {}
        for v in graph.rank:
            loads[v] = {
                u: (u == v) + sum(coefficients[p, v] * loads[p][u] for p in graph.parents[v])
                for u in graph.nodes
            }
        self.matrix = {
            (a, b): Fraction(sum(loads[a][u] * loads[b][w] * c for (u, w), c in errors.items()))
            for a in graph.observed
            for b in graph.observed
        }
        self.covariance = cache(self._covariance)

    @classmethod
    def random(cls, rng, graph):
        def draw():
            return rng.randint(1, 10**6) * rng.choice((1, -1))

        errors = {(v, v): 10**6 * len(graph.nodes) + abs(draw()) for v in graph.nodes}
        for a, b in graph.bidirected:
            errors[a, b] = errors[b, a] = draw()
        slopes = {edge: draw() for edge in graph.directed}
        return cls(graph, slopes, errors, {v: draw() for v in graph.nodes})

    def _covariance(self, a, b, given):
        if not given:
            return self.matrix[a, b]
        w, rest, cov = given[-1], given[:-1], self.covariance
        return cov(a, b, rest) - cov(a, w, rest) * cov(w, b, rest) / cov(w, w, rest)

    def mean(self, variable, values):
        held = variable.world.values.get(variable.name)
        if isinstance(held, Variable):
            return self.mean(held, values)
        if held is not None:
            return Fraction(held.level if isinstance(held, Literal) else values(held))
        name, world = variable.name, variable.world
        parts = [
            self.coefficients[p, name] * self.mean(Variable(p, world), values)
            for p in self.graph.parents[name]
        ]
        return Fraction(self.intercepts[name] + sum(parts))

    def value(self, tree, values=lambda symbol: VALUES.get(symbol.name, 7)):
        done = {}
        for node in e.parts_of(expand(tree, self.graph)):
            parts = [done[operand] for operand in node.operands]
            match node:
                case e.Number(number):
                    done[node] = number
                case Symbol():
                    done[node] = Fraction(values(node))
                case e.Expectation(of):
                    done[node] = self.mean(of, values)
                case e.Covariance(a, b, given):
                    done[node] = self.covariance(a, b, given)
                case e.Add():
                    done[node] = sum(parts)
                case e.Negate():
                    done[node] = -parts[0]
                case e.Product():
                    done[node] = prod(parts)
                case e.Ratio():
                    done[node] = parts[0] / parts[1]
        return done[node]


def judge(answer, rng):
    graph, query = answer.problem.graph, answer.query.tree
    if answer:
        model = Model.random(rng, graph)
        assert model.value(answer.estimand.tree) == model.value(query), answer
    elif answer.witness:
        witness, models = answer.witness, []
        for found in witness.models():
            slopes, means = found.coefficients, found.means
            intercepts = {
                v: means[v] - sum(slopes[p, v] * means[p] for p in graph.parents[v])
                for v in graph.nodes
            }
            models.append(Model(graph, slopes, found.error_covariances, intercepts))
        assert models[0].matrix == models[1].matrix
        results = tuple(model.value(query, lambda s: witness.values[s.name]) for model in models)
        assert results == witness.results and results[0] != results[1]


def check_linear_answer(seed):
    rng = random.Random(seed)
    graph = random_graph(rng, latents=rng.choice((0, 0, 1)))
    answer = cs.identify(graph, random_query(rng, graph), linear=True)
    judge(answer, rng)
    assert "rejected" not in answer.reason, answer
    if answer.status != "unknown":
        assert cs.verify(answer.to_json()).valid, answer
    return answer.status


def check_linear_forgery(seed):
    """A proof made up at random, or made for a graph with one edge fewer, is refused or right."""
    rng = random.Random(seed)
    graph = random_graph(rng, rng.randint(3, 5), rng.choice((0, 0, 1)))
    edges = [edge for edge in graph.directed if graph.hidden.isdisjoint(edge)]
    if not edges:
        return "no edge"
    query = edge_query(*(edge := rng.choice(edges)))
    answer = cs.identify(graph, query, linear=True)
    for _ in range(30):
        try:
            solution = check_formula(answer.problem, _made_up(rng, graph, edge, answer))
        except cs.ProofError:
            continue
        model = Model.random(rng, graph)
        assert model.value(solution.estimand) == model.value(answer.query.tree)
    gone = rng.choice([other for other in graph.directed if other != edge] or [None])
    arcs = [arc for arc in graph.bidirected if rng.random() < 0.8]
    fewer = Diagram(graph.nodes, set(graph.directed) - {gone}, arcs, graph.roles)
    finding = cs.identify(fewer, query, linear=True).outcome.finding
    try:
        moved = verdict_from_evidence(
            answer.problem, _in_larger_graph(finding, answer.problem.model_graph)
        )
    except cs.ProofError:
        return "refused"
    if moved.solution:
        model = Model.random(rng, graph)
        assert model.value(moved.solution.estimand) == model.value(answer.query.tree)
    assert not (answer and moved.pair), answer
    return moved.status


def _made_up(rng, graph, edge, answer):
    """Some of the true steps, and a random one for `edge`."""
    solution = answer.outcome.finding.solution
    steps = solution.certificate.steps[:-1] if solution else ()
    known = [step.coefficient.edges for step in steps]

    def node(name, *more):
        kept = [e for edges in known if edges[-1][1] == name and rng.random() < 0.7 for e in edges]
        return residual(name, [*kept, *more])

    size = rng.randint(0, 2)
    rows = tuple(node(name) for name in rng.sample(graph.nodes, size + 1))
    cut = [rng.choice((name, Residual(name))) for name in rng.sample(graph.nodes, size)]
    at = rng.randint(0, size)
    columns, cut = tuple(rng.sample(graph.nodes, size)), Cut(tuple(cut[:at]), tuple(cut[at:]))
    return Certificate((*steps, Step(edge[0], node(edge[1], edge), rows, columns, cut)))


def _in_larger_graph(finding, graph):
    """The same evidence. In two models, the edges that are new have the coefficient 0."""
    if not finding.pair:
        return finding.solution and finding.solution.certificate

    def padded(model):
        slopes = dict.fromkeys(graph.directed, 0) | model.coefficients
        errors = dict.fromkeys(graph.bidirected, 0) | model.errors
        return replace(model, graph=graph, coefficients=slopes, errors=errors)

    pair = finding.pair
    return replace(pair, first=padded(pair.first), second=padded(pair.second))


def peer_cases(cases):
    rows = map(json.loads, (cases / "peers.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if row["kind"] == "linear"]
