"""Random chains of steps that the kernel accepts one by one, judged in exact models.

The steps are proposed with no care for divisors, so a chain is often false from end to end. The
kernel must refuse just those.
"""

import random
from contextlib import suppress
from dataclasses import replace

from causalsym.countermodels.examples import with_positivity_waived
from causalsym.countermodels.rounding import rounded
from causalsym.errors import CausalsymError
from causalsym.kernel.laws import LAWS
from causalsym.kernel.replay import OpenObligation, check, replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.budget import Budget
from causalsym.language.effects import expand
from causalsym.language.premises import Premises
from causalsym.language.statements import Comparison, Equality, Independence
from causalsym.language.terms import Event, Literal, Symbol, Variable, world_of
from causalsym.models.premises import meets, meets_assumption, meets_side_conditions
from causalsym.models.sampling import random_model
from causalsym.rewriting import laws
from causalsym.rewriting.builder import start
from causalsym.rewriting.naming import Naming
from causalsym.rewriting.polynomials import Multiplier, as_printed, with_reciprocals
from tests.generators import random_graph, random_query, random_values
from tests.identification.oracle import value_of
from tests.kernel.orders import ORDER_RULES
from tests.verification.mutations import mutate

DISTINCT_RULES = list({law.check: name for name, law in reversed(LAWS.items())}.values())
DISTINCT_RULES = [name for name in DISTINCT_RULES if name not in ORDER_RULES]


def doubtful_events(rng, graph):
    """Events that may be impossible: at some values, by monotonicity, or in some models."""
    x, y = rng.choice(graph.directed or [graph.nodes[:2]])

    def value(name):
        plain = graph.symbol(name)
        return rng.choice([plain, plain, Symbol(name, plain.name + "*"), Literal(0), Literal(1)])

    def event():
        response = Variable(y, world_of({x: value(x)}))
        variable = rng.choice([response, response, Variable(x), Variable(y)])
        return Event(variable, value(variable.name))

    return tuple(dict.fromkeys([event(), event()]))


def doubtful_factor(rng, graph):
    a, b = (e.Probability(doubtful_events(rng, graph)) for _ in "ab")
    symbol = graph.symbol(rng.choice(graph.nodes))
    indicator = e.Indicator(
        symbol, rng.choice([Literal(0), Symbol(symbol.variable, symbol.name + "*")])
    )
    single = e.Probability(a.events[:1])
    conditional = e.Probability(b.events[:1], a.events)
    gap = e.subtract(single, mutate(rng, single))
    return rng.choice(
        [a, a, single, gap, indicator, symbol, conditional, e.Product((conditional, a))]
    )


def first_line(rng, graph):
    a, b, c = (doubtful_factor(rng, graph) for _ in "abc")
    body = rng.choice([a, e.Product((a, b)), e.Ratio(a, b), e.Product((a, e.Ratio(b, c))), e.ONE])
    free = list(e.free_symbols(body))
    if free and rng.random() < 0.3:
        return e.Sum((rng.choice(free),), body)
    return body if rng.random() < 0.8 else expand(random_query(rng, graph, "anything"), graph)


def proposals(rng, part, premises, graph):
    """What some rule might make of `part`."""
    naming, factor = Naming(graph, part), doubtful_factor(rng, graph)
    yield e.Ratio(e.Product((part, factor)), factor)
    yield e.Product((factor, e.Ratio(part, factor)))
    yield e.subtract(e.Add((part, factor)), factor)
    for write in (as_printed, with_reciprocals):
        for form in (part, laws.as_joints(part, naming).end):
            with suppress(CausalsymError):
                yield Multiplier(write, Budget(500, "")).multiply_out(form)
    yield from (e.ZERO, e.ONE, mutate(rng, part), mutate(rng, part), *part.operands)
    listed = {name: list(map(Literal, own)) for name, own in premises.levels.items()}
    for rewrite in (laws.use_indicator(part), laws.write_out(part, listed.get)):
        yield from [rewrite.end] if rewrite else ()
    for symbol in list(e.free_symbols(part))[:2]:
        other = rng.choice([Literal(0), Symbol(symbol.variable, symbol.name.rstrip("*"))])
        same = e.Indicator(symbol, other)
        yield from (same, e.Product((same, e.substitute(part, {symbol: other}))))
        each = naming.new(symbol.variable)
        yield e.Sum(
            (each,), e.Product((e.Indicator(symbol, each), e.substitute(part, {symbol: each})))
        )
    if isinstance(part, e.Sum):
        yield laws.marginal(part.body, part.bound[0]) or part
    if isinstance(part, e.Term):
        yield laws.as_joints(part, naming).end
        extra = doubtful_events(rng, graph)[0]
        yield type(part)(part.fields[0], (*part.given, extra))
        summed = Event(extra.variable, naming.new(extra.variable.name))
        refined = type(part)(part.fields[0], (*part.given, summed))
        yield e.Sum((summed.value,), e.Product((refined, e.Probability((summed,), part.given))))
    if isinstance(part, e.Probability):
        yield e.product(e.Probability((event,), part.given) for event in part.events)
        event = rng.choice(part.events)
        if event.value in listed.get(event.variable.name, ()):
            yield laws.complement(part, event, listed[event.variable.name])[0].end
    for stated in premises.assumptions:
        yield from stated.fields if isinstance(stated, Equality) else ()


def step(rng, rewrite, premises, graph):
    """One more step, to a new line: by a law of counterfactuals if one applies, mostly."""
    seen = {rewrite.start, *(made.end for made in rewrite.steps)}
    rules = DISTINCT_RULES[:2] if rng.random() < 0.4 else DISTINCT_RULES[:1:-1]
    for attempt in range(4):
        path, part = [], rewrite.end
        while part.operands and rng.random() < (0.3 if "algebra" in rules else 0.9):
            path.append(rng.randrange(len(part.operands)))
            part = part.operands[path[-1]]
        options = list(dict.fromkeys(proposals(rng, part, premises, graph)))
        # Shorter lines mostly come first, so that what was brought in is cancelled again.
        options.sort(key=lambda new: e.written_size(new) * rng.uniform(0.3, 1))
        for new in options[:12]:
            for rule in (rules if attempt < 3 else DISTINCT_RULES) * (e.written_size(new) < 40):
                longer = rewrite.at(path, start(part).by(rule, new))
                with suppress(CausalsymError):
                    if longer.end not in seen:
                        types.check(premises, new)
                        check(rule, part, new, premises)
                        return longer
    return rewrite


def setting(rng):
    """Premises, and models of them. The assumptions are chosen to fit a coarse model."""
    graph = random_graph(rng, rng.randint(2, 3), latent=0)
    levels = {name: (0, 1) for name in graph.nodes if rng.random() < 0.7}
    monotone = tuple(rng.sample(graph.directed, min(len(graph.directed), rng.randrange(2))))
    models = []
    for parts in (None, 4, 2, 1):
        sizes = {name: rng.choice([2, 3]) for name in graph.nodes} | levels
        model = random_model(graph, rng, sizes, monotone=monotone)
        for name in list(model.mechanisms) if parts else ():
            model = rounded(model, name, parts) if rng.random() < 0.6 else model
        models.append(model)
    a, b = rng.sample(graph.nodes, 2)
    candidates = [Independence((Variable(a),), (Variable(b),))]
    candidates += [Equality(doubtful_factor(rng, graph), e.ZERO) for _ in range(3)]
    candidates += [Equality(*(doubtful_factor(rng, graph) for _ in "ab"))]
    model = rng.choice(models)
    stated = [
        claim for claim in candidates if rng.random() < 0.4 and meets_assumption(model, claim)
    ]
    symbol = graph.symbol(a)
    compared = Comparison(symbol, rng.choice(["!=", ">"]), Symbol(a, symbol.name + "*"))
    told = rng.choice([graph, graph, None])
    premises = Premises(
        told, levels, monotone, tuple(stated[:1]), (compared,) * (rng.random() < 0.2)
    )
    if rng.random() < 0.3:
        return graph, replace(premises, exempt=tuple(rng.sample(graph.nodes, 2))), models
    return graph, with_positivity_waived(premises), models


def check_chain(seed):
    """Returns what became of one random chain, and raises if the kernel accepted a false one."""
    rng = random.Random(seed)
    graph, premises, models = setting(rng)
    rewrite = start(first_line(rng, graph))
    if rng.random() < 0.5:
        factor, line = doubtful_factor(rng, graph), rewrite.end
        with suppress(CausalsymError):
            check("algebra", line, wider := e.Ratio(e.Product((line, factor)), factor), premises)
            rewrite = rewrite.by("algebra", wider)
    for _ in range(rng.randint(2, 6)):
        rewrite = step(rng, rewrite, premises, graph)
    try:
        theorem = replay(rewrite, premises)
    except OpenObligation:
        theorem = None
    except CausalsymError:
        return "ill typed"
    typed, compared = types.check(premises, rewrite.start, rewrite.end), False
    for model in (model for model in models if meets(model, premises, typed)):
        for _ in range(8):
            values = random_values(rng, model, rewrite.start, rewrite.end, *premises.comparisons)
            if not meets_side_conditions(model, premises, values):
                continue
            ends = {
                end: value_of(end, model, values, graph) for end in (rewrite.start, rewrite.end)
            }
            if None in ends.values():
                assert not theorem or any(ends[end] is None for end in theorem.doubtful), seed
            elif len(set(ends.values())) > 1:
                assert not theorem, seed
                return "false, and refused"
            else:
                compared = True
    return "refused" if not theorem else "true" if compared else "not compared"
