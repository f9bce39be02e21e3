"""Whatever pair of sides a rule accepts is equal in exact random models."""

import random
from collections import Counter
from contextlib import nullcontext, suppress

import pytest

from causalsym.countermodels.examples import has_example, with_positivity_waived
from causalsym.errors import CausalsymError, ProofError
from causalsym.kernel.laws import LAWS
from causalsym.kernel.replay import check, replay
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.one_world import DoTerm
from causalsym.language.premises import Premises
from causalsym.language.proofs import Proof, Step, steps_in
from causalsym.language.statements import Comparison, Independence
from causalsym.language.terms import Event, Literal, Symbol, Variable, events_in, world_of
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from causalsym.syntax.parser import parse_assumption, parse_expression
from causalsym.verification.search import prove
from tests.generators import TERM_KINDS, random_graph, random_query
from tests.kernel.orders import ORDER_RULES
from tests.verification.mutations import differ, mutate

DISTINCT_RULES = list({law.check: name for name, law in reversed(LAWS.items())}.values())


def one_world_pair(rng, graph):
    """Two terms in which each other variable is set, seen or absent."""
    outcome, *others = rng.sample(graph.nodes, len(graph.nodes))
    roles = {name: rng.randrange(3) for name in others}
    for changed in (roles, roles | dict.fromkeys(others[: rng.randint(1, 2)], rng.randrange(3))):
        did, saw = ({v: graph.symbol(v) for v in others if changed[v] == role} for role in (0, 1))
        world = world_of(did)
        head = events_in(world, {outcome: graph.symbol(outcome)})
        yield e.Probability(head, events_in(world, saw))


def dropped_and_exchanged(rng, graph):
    """Two terms, of which the second lacks one action of the first and observes another."""
    order = rng.sample(graph.nodes, len(graph.nodes))
    groups = order[:1], order[1:2], order[2:3], *rng.sample([order[3:], []], 2)
    outcome, dropped, seen, did, saw = ({v: graph.symbol(v) for v in group} for group in groups)
    yield DoTerm(outcome, saw, did | dropped | seen).term()
    yield DoTerm(outcome, saw | seen, did).term()


def near_laws(rng, graph, term):
    """What a law of probability would make of `term`, with no care for its conditions."""
    [extra, *_] = random_query(rng, graph, "worlds", literals=0.1).events
    name, value = extra.variable.name, extra.value
    symbol = value if isinstance(value, Symbol) else graph.symbol(name)
    summed = Event(extra.variable, symbol)
    refined = type(term)(term.fields[0], (*term.given, summed))
    yield term, e.Sum((symbol,), e.Product((refined, e.Probability((summed,), term.given))))
    yield term, type(term)(term.fields[0], (*term.given, extra))
    other = rng.choice([Literal(0), Symbol(name, symbol.name + "*")])
    picked = e.Product((e.Indicator(symbol, other), refined))
    yield e.Sum((symbol,), picked), e.substitute(refined, {symbol: other})
    yield picked, e.Product((picked.factors[0], e.substitute(refined, {symbol: other})))
    cases = [e.substitute(refined, {symbol: Literal(level)}) for level in (0, 1)]
    yield e.Sum((symbol,), refined), e.add(cases)
    if isinstance(term, e.Probability):
        both = e.Probability((*term.events, extra), term.given)
        yield both, e.Product((term, e.Probability((extra,), term.given)))
        yield both, rng.choice([term, e.ZERO, e.Product((e.Indicator(symbol, other), term))])
        low, high = (
            e.Probability((*term.events, Event(extra.variable, Literal(level))), term.given)
            for level in (0, 1)
        )
        yield low, e.subtract(term, high)


def responses(rng, cause, outcome):
    def event():
        world = world_of({cause: Literal(rng.randrange(2))})
        return Event(Variable(outcome, world), Literal(rng.randrange(2)))

    return e.Probability((event(), event())), e.ZERO


def pairs(rng, graph, premises):
    yield tuple(one_world_pair(rng, graph))
    yield tuple(dropped_and_exchanged(rng, graph))
    term = random_query(rng, graph, rng.choice(TERM_KINDS))
    yield from near_laws(rng, graph, term)
    yield from ((term, mutate(rng, term)) for _ in range(3))
    yield responses(rng, *rng.sample(graph.nodes, 2))
    yield from (responses(rng, *pair) for pair in premises.monotone)
    for stated in premises.assumptions:
        a, b, w = (
            tuple(Event(v, Symbol(v.name, v.name.lower())) for v in group)
            for group in stated.fields[:3]
        )
        yield e.Probability(a, b + w), e.Probability(a, w)
    # The steps of a real proof are near misses once they are changed a little.
    query = random_query(rng, graph)
    other = e.Ratio(e.Product((expand(query, graph), term)), term)
    for left, right in [(query, other), next(near_laws(rng, graph, term))]:
        theorem = prove(left, right, Premises(graph), ["expectation"])
        steps = list(steps_in(theorem.proof)) if theorem else []
        yield from ((step.start, step.end) for step in steps[:4])


def setting(rng):
    graph = random_graph(rng, rng.randint(3, 4), latent=0)
    binary = {name: (0, 1) for name in graph.nodes if rng.random() < 0.5}
    monotone = tuple(rng.sample(graph.directed, min(len(graph.directed), rng.randrange(2))))
    model = random_model(graph, rng, dict.fromkeys(graph.nodes, 3) | binary, monotone=monotone)
    a, b, w = (Variable(name) for name in rng.sample(graph.nodes, 3))
    stated = Independence((a,), (b,), (w,) * rng.randrange(2))
    symbol = graph.symbol(rng.choice(graph.nodes))
    compared = Comparison(
        symbol, rng.choice(["!=", ">"]), Symbol(symbol.variable, symbol.name + "*")
    )
    assumptions, comparisons = (
        (stated,) * meets_assumption(model, stated),
        (compared,) * rng.randrange(2),
    )
    # Half the time the kernel is told of no graph, or of a fuller one.
    full = Diagram(
        graph.nodes,
        graph.directed,
        [(graph.nodes[0], n) for n in graph.nodes[1:]] + list(graph.bidirected),
    )
    told = rng.choice([graph, graph, None, full])
    return graph, model, Premises(told, binary, monotone, assumptions, comparisons)


def fuzz(seeds):
    accepted = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        graph, model, premises = setting(rng)

        def allowed(values, comparisons=premises.comparisons):
            found = [(values.get(c.left), c.relation, values.get(c.right)) for c in comparisons]
            return all(
                None not in (a, b) and (a > b if r == ">" else a != b)
                for a, r, b in found
                if (a, b) != (None, None)
            )

        for left, right in list(pairs(rng, graph, premises)):
            for sides in ((left, right), (left, mutate(rng, right)), (mutate(rng, left), right)):
                rules = []
                for rule in DISTINCT_RULES if sides[0] is not sides[1] else ():
                    with suppress(CausalsymError):
                        check(rule, *sides, premises)
                        rules.append(rule)
                accepted.update(rules)
                if rules:
                    assert not differ(rng, model, *sides, graph, 6, allowed), (seed, rules, sides)
    return accepted


def test_no_name_is_captured_by_the_kernels_own_symbols():
    x = Symbol("X", "x")
    seen = Event(Variable("X"), x)
    for name in ("#1.1", "1.1", "#0", "0"):
        both = e.Probability((seen, Event(seen.variable, Symbol("X", name))))
        with pytest.raises(CausalsymError):
            check("algebra", e.Sum((x,), both), e.Sum((x,), e.Probability((seen,))), Premises())


@pytest.mark.parametrize(
    ("assumed", "ordinary"),
    [
        ("P(X=1) = 0", False),
        ("P(X=0) = 1", False),
        ("X_<w> ⫫ X_<w*>", False),
        ("W_<W=X_<>> ⫫ X", False),
        ("Y_<x> ⫫ X | W", True),
        ("E[Y_<x> | x', w] = E[Y_<x> | w]", True),
        ("P(Y_<X=1>=0, Y_<X=0>=1) = 0", True),
    ],
)
def test_no_divisor_is_cancelled_that_an_assumption_may_make_zero(assumed, ordinary):
    start, divided = (parse_expression(text) for text in ("P(y)", "(P(y) P(X=1)) / P(X=1)"))
    end = e.Product((e.ONE, start))
    proof = Proof(start, end, (Step("algebra", start, divided), Step("algebra", divided, end)))
    levels = dict.fromkeys("XW", (0, 1))
    premises = with_positivity_waived(
        Premises(None, levels, assumptions=(parse_assumption(assumed),))
    )
    with nullcontext() if ordinary else pytest.raises(ProofError, match="may be zero"):
        assert has_example(replay(proof, premises))


def test_what_a_rule_accepts_is_true():
    assert fuzz(range(40)).keys() == set(DISTINCT_RULES) - set(ORDER_RULES)
