"""Judges an outcome by exact models, sharing nothing with the search."""

import random
from fractions import Fraction
from functools import cache
from itertools import product
from math import prod

from causalsym.errors import QueryError
from causalsym.identification.engine import solve
from causalsym.kernel.replay import replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.effects import expand
from causalsym.language.terms import Event, Literal, Symbol
from causalsym.models.evaluation import Undefined, evaluate, table
from causalsym.models.sampling import random_model
from causalsym.render.text import to_text
from tests.generators import random_question, random_values


def level(value, values):
    return value.level if isinstance(value, Literal) else values[value]


def has_the_cells(source, term):
    """Whether a table with fixed levels or gaps reports the term's event and its condition."""
    below = {**term.world.values, **{x.variable.name: x.value for x in term.given}}
    events = term.events if isinstance(term, e.Probability) else [Event(term.of, None)]
    above = below | {x.variable.name: x.value for x in events}
    is_whole_stratum = below.keys() == {*source.do, *source.given}
    return all(
        all(side.get(name) is value for name, value in source.frozen.values.items())
        and all(side.get(r) is Literal(1) for name, r in source.gaps if name in side)
        for side in ([above] if is_whole_stratum else [above, below])
    )


def from_tables(problem, model, estimand, values):
    """The estimand's value, given nothing of the model but its levels and the available tables."""

    @cache
    def rows(variables, do):
        return [
            (dict(zip(variables, cell, strict=True)), chance)
            for cell, chance in table(model, variables, dict(do)).items()
        ]

    def term_value(term, values):
        assert isinstance(term, e.Term) and term.world is not None, (
            "a term of several worlds is in no table"
        )
        do = {name: level(value, values) for name, value in term.world.values.items()}
        names = {variable.name for variable in term.variables}
        assert names.isdisjoint(problem.graph.latent) and names.isdisjoint(do)
        conditions = {event.variable.name for event in term.given}
        assert problem.available is None or any(
            set(source.do) == do.keys()
            and names <= {*source.variables, *source.given}
            and conditions >= set(source.given)
            and has_the_cells(source, term)
            for source in problem.available
        ), f"no table holds {to_text(term)}"

        def meets(row, events):
            return all(row[event.variable.name] == level(event.value, values) for event in events)

        cells = rows(tuple(sorted(names)), tuple(sorted(do.items())))
        cells = [(row, chance) for row, chance in cells if meets(row, term.given)]
        if isinstance(term, e.Expectation):
            top = sum(row[term.of.name] * chance for row, chance in cells)
        else:
            top = sum(chance for row, chance in cells if meets(row, term.events))
        return top / sum(chance for _, chance in cells)

    return arithmetic(model, estimand, values, term_value)


class NoCondition(ArithmeticError):
    """A term's condition has probability 0, which any weight of 0 excuses."""


def value_of(expression, model, values, graph):
    """By the manual's rules and nothing cleverer; None where it has no value."""

    def term_value(term, values):
        try:
            return evaluate(model, term, values)
        except Undefined:
            raise NoCondition from None

    try:
        return arithmetic(model, expand(expression, graph), values, term_value)
    except ArithmeticError:
        return None


def by_definition(problem, model, values):
    return value_of(problem.query, model, values, problem.graph)


def arithmetic(model, expression, values, term_value):
    def attempts(parts):
        """Their values, with None for a missing condition. A division by zero is raised."""
        for part, values in parts:
            try:
                yield at(part, values)
            except NoCondition:
                yield None

    def total(parts):
        if None in (found := list(attempts(parts))):
            raise NoCondition
        return sum(found)

    @cache
    def cached(node, pairs):
        values = dict(pairs)
        match node:
            case e.Number(value):
                return value
            case Symbol():
                return Fraction(values[node])
            case e.Indicator(left, right):
                return Fraction(level(left, values) == level(right, values))
            case e.Relation() | e.Extreme():
                if None in (found := list(attempts((part, values) for part in node.operands))):
                    raise NoCondition
                if isinstance(node, e.Extreme):
                    return sorted(found)[-1 if node.kind == "max" else 0]
                a, b = found
                return Fraction({">": a > b, ">=": a >= b, "=": a == b, "!=": a != b}[node.sign])
            case e.Negate(operand):
                return -at(operand, values)
            case e.Add(terms):
                return total((term, values) for term in terms)
            case e.Product(factors):
                if any(isinstance(f, e.Indicator) and not at(f, values) for f in factors):
                    return Fraction(0)
                found = list(attempts((factor, values) for factor in factors))
                if None in found and 0 not in found:
                    raise NoCondition
                return Fraction(0) if 0 in found else prod(found)
            case e.Ratio(top, bottom):
                [below] = attempts([(bottom, values)])
                inverse = 1 / Fraction(below or 0)
                return at(top, values) * inverse
            case e.Sum(bound, body):
                cases = product(*(model.levels(symbol.variable) for symbol in bound))
                return total((body, values | dict(zip(bound, c, strict=True))) for c in cases)
        return term_value(node, values)

    def at(node, values):
        return cached(node, tuple((symbol, values[symbol]) for symbol in e.free_symbols(node)))

    return at(expression, values)


def model_for(question, rng):
    """A random model of the question's premises."""
    nodes = question.graph.nodes
    levels = {name: rng.choice([2, 3] if len(nodes) < 8 else [2, 2, 2, 3]) for name in nodes}
    typed = types.check(question, question.query)
    sizes = levels | {name: len(own) for name, own in question.levels.items()}
    levels = {name: max(sizes[source] for source in typed.level_sources(name)) for name in nodes}
    return random_model(question.graph, rng, levels | question.levels, monotone=question.monotone)


def meets_side_conditions(outcome, values):
    return all(
        values[c.left] > values[c.right] if c.relation == ">" else values[c.left] != values[c.right]
        for c in outcome.premises.comparisons
    )


def check_identified(outcome, rng, draws=4):
    """The proof replays, and the formula has the query's value. Returns how often it had one."""
    problem, proof = outcome.question, outcome.theorem.proof
    replay(proof, outcome.premises)
    assert (proof.start, proof.end) == (problem.query, outcome.estimand)
    model = model_for(problem, rng)
    compared = 0
    for _ in range(draws * 4 ** len(outcome.premises.comparisons)):
        values = random_values(rng, model, problem.query, outcome.estimand)
        truth = by_definition(problem, model, values)
        if meets_side_conditions(outcome, values) and truth is not None:
            assert from_tables(problem, model, outcome.estimand, values) == truth
            compared += 1
    return compared


def check_undefined(outcome, rng):
    question = outcome.question
    model = model_for(question, rng)
    for _ in range(8):
        assert by_definition(question, model, random_values(rng, model, question.query)) is None


def check_answer(seed):
    """Asks one random question, judges the answer, and returns its status."""
    rng = random.Random(seed)
    question = random_question(rng)
    try:
        outcome = solve(question)
    except QueryError:
        return "ill typed"
    if outcome.estimand is not None:
        return "identified" if check_identified(outcome, rng) else "identified, not compared"
    if outcome.status == "undefined":
        check_undefined(outcome, rng)
    elif outcome.status == "not identifiable":
        assert outcome.pair is not None, "a theorem of completeness has no two models to show"
        pair = outcome.pair
        results = tuple(by_definition(question, m, pair.values) for m in (pair.first, pair.second))
        assert results == pair.results and results[0] != results[1]
    return outcome.status
