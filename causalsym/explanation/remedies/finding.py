"""Finding every kind of remedy for one answer.

The engine confirms each remedy on the changed problem. Throughout, `near` ranks the variables by
their distance from the obstacle, which is the order in which changes are tried.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from causalsym.errors import LimitError, QueryError
from causalsym.explanation.further_tables import table_in_words
from causalsym.explanation.hints import MAX_TABLE_TO_CUT, Hints, as_binary
from causalsym.explanation.instruments import instrument_remedies, linear_remedies
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.related_effects import nearby_questions
from causalsym.explanation.remedies.experiments import add_experiment_remedies
from causalsym.explanation.remedies.graph_changes import add_graph_remedies
from causalsym.explanation.remedies.remedy import Remedies, Remedy
from causalsym.explanation.sentences import guessed_levels_text, names_with_verb
from causalsym.explanation.smallest_sets import smallest_sets
from causalsym.explanation.trials import BUDGET, Trials
from causalsym.identification.engine import solve
from causalsym.identification.outcome import (
    IDENTIFIED,
    UNDEFINED,
    Outcome,
)
from causalsym.identification.stated import NO_MODEL
from causalsym.language.diagram import reach, walk
from causalsym.language.effects import expand, outcome_of
from causalsym.language.expressions import Effect, variables_in
from causalsym.language.premises import Question
from causalsym.language.types import named_levels
from causalsym.render.text import name_text, to_text


def find_remedies(outcome: Outcome, budget: int = BUDGET) -> Remedies:
    """Return the remedies for an outcome. There are none for a query that is identified."""
    remedies, problem = Remedies(), outcome.question
    if outcome.status == UNDEFINED:
        remedies.notes.append("The query is undefined, which no data can change.")
    elif outcome.reason == NO_MODEL:
        remedies.notes.append("Try fewer assumptions, until a model is found that meets them.")
    elif outcome.status != IDENTIFIED and isinstance(outcome, LinearOutcome):
        remedies.extend(Remedy.of(*change) for change in linear_remedies(outcome))
        remedies.cut_short(
            "In linear models, only single changes at the two models' edges are tried."
        )
    elif outcome.status != IDENTIFIED:
        near = _rank_by_distance(outcome)
        has_table = _add_table_remedies(outcome, near, remedies, budget)
        if problem.has_graph:
            add_graph_remedies(outcome, near, remedies, budget)
        if not has_table:
            add_experiment_remedies(outcome, near, remedies, budget)
        _add_assumption_remedy(outcome, remedies)
        for sentence, found, names in instrument_remedies(problem):
            remedies.extend([Remedy.of("instrument", sentence, found, names)] if found else [])
            remedies.notes += [] if found else [sentence]
        _add_related_effects(outcome, remedies, Trials(budget))
    return remedies


def _rank_by_distance(outcome: Outcome) -> dict[str, int]:
    """Rank the variables that can matter by their distance from the obstacle and the query.

    They are the ancestors of the query, the assumptions, the tables' conditions and the missingness
    indicators. The nearest has rank 0.
    """
    graph = outcome.question.graph
    roots = expand(outcome.question.query, graph), *outcome.question.assumptions
    asked = [variable.name for root in roots for variable in variables_in(root)]
    tables = outcome.question.available or ()
    asked += [name for table in tables for name in (*table.given, *table.frozen.values)]
    asked += outcome.question.missing.values()
    above = reach(graph.parents, asked)
    seeds = [*(outcome.obstacle.variables if outcome.obstacle else ()), *asked]
    links = graph.spouses, graph.parents, graph.children
    nearest = walk(filter(above.__contains__, seeds), *links, within=above)
    return {name: place for place, name in enumerate(nearest)}


def _add_table_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> bool:
    """Add the remedies that ask for one more table, and return whether there are any."""
    if (search := Hints.of(outcome).further_tables(budget)) is None:
        return False
    try:
        names, causes = search.candidates(), search.causes_of_markers()
        is_short_cut = len(names) > max(len(causes), MAX_TABLE_TO_CUT) and search.suffice(causes)
        result = smallest_sets(causes if is_short_cut else names, search.suffice)
    except LimitError:
        return False
    is_smallest = len(search.fewest) == 1
    if result.finished and not is_smallest:
        # A variable that the estimand lacks may link a smaller table to those at hand.
        wider = smallest_sets(nearby := search.candidates(near), search.suffice)
        if result.sets and len(search.fewest) < len(result.sets[0]):
            result.sets = [names for names in wider.sets if len(names) == len(search.fewest)]
        is_smallest = len(search.fewest) == 1 or (
            wider.finished and search.trials.failures_are_proved(wider.decisive_failures(nearby))
        )
    tried = [names for names in result.sets if frozenset(names) in search.trials.successes]
    for names in tried or filter(None, [search.fewest]):
        table = search.table(names)
        sentence, found = f"Obtain {table_in_words(table)}.", search.outcome(names)
        remedies.append(Remedy.of("table", sentence, found, table.variables, table=table))
    if search.fewest and not is_smallest:
        remedies.cut_short("A limit cut short the search for a table: a smaller set may exist.")
    return bool(search.fewest)


def _add_assumption_remedy(outcome: Outcome, remedies: Remedies) -> None:
    """Add the remedy of declaring variables binary; or, for PN, PS and PNS, monotone as well."""
    problem, query, claims = outcome.question, outcome.question.query, []
    if binary := Hints.of(outcome).if_binary:
        problem = as_binary(problem, binary)
    elif isinstance(query, Effect) and query.other_outcome is not None:
        x, y = pair = query.treatment, outcome_of(query)
        words = {name for name, level in named_levels(query) if isinstance(level, str)}
        unordered = words.difference(problem.levels).intersection(pair)
        if pair in problem.monotone or unordered or problem.graph.hidden.intersection(pair):
            return
        problem = replace(as_binary(problem, pair), monotone=(*problem.monotone, pair))
        claims.append(f"in no unit does {name_text(y)} fall as {name_text(x)} rises")
    else:
        return
    if (found := _solve_if_identified(problem)) is not None:
        names = tuple([name for name in problem.levels if name not in outcome.question.levels])
        claims = [f"{names_with_verb(names)} binary", *claims] if names else claims
        sentence = f"Declare, if it is true, that {', and that '.join(claims)}."
        sentence += guessed_levels_text(problem, names)
        remedies.append(Remedy.of("assume", sentence, found, names))


def _solve_if_identified(problem: Question) -> Outcome | None:
    """Return the outcome if `problem` is a valid question and is identified; otherwise None."""
    with suppress(QueryError):
        outcome = solve(problem, seeks_models=False)
        return outcome if outcome.theorem else None
    return None


def _add_related_effects(outcome: Outcome, remedies: Remedies, trials: Trials) -> None:
    """Add an "ask instead" remedy for each kind of related effect that is identified."""
    problem, answered = outcome.question, set()
    try:
        for label, query in nearby_questions(problem, outcome.obstacle):
            if label not in answered and query is not problem.query:
                other = trials.run(query, partial(replace, problem, query=query))
                if other.estimand is not None:
                    answered.add(label)
                    sentence = f"Ask instead for {label}: {to_text(query, graph=problem.graph)}."
                    remedies.append(Remedy.of("ask instead", sentence, other))
    except LimitError:
        remedies.cut_short("A limit left some nearby questions untried.")
