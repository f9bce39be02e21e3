"""The entry point for numerical bounds: from a graph, a query and data to a range of values.

An identified query is evaluated by its formula. Any other query goes to `search`, which sets up and
solves linear programmes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from causalsym.bounding.evidence import Contradiction
from causalsym.bounding.objective import Interval, treatment_rules_in, unroll, widest
from causalsym.bounding.projections import ProjectionBounds
from causalsym.bounding.search import ResolvableBounds, Search
from causalsym.bounding.sources import Data
from causalsym.errors import DataError, LimitError, QueryError
from causalsym.identification.engine import solve
from causalsym.identification.outcome import UNDEFINED
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    Effect,
    Expectation,
    Indicator,
    free_symbols,
    substitute,
    terms_in,
)
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Event, Expr, Level, Literal, Setting, Symbol, Variable
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.tables.counting.wrapper import DEFAULT_LABEL
from causalsym.tables.evaluation import evaluate_on_tables
from causalsym.tables.gaps import MissingValuesError
from causalsym.tables.labels import code_and_label
from causalsym.tables.levels import MANY_LEVELS
from causalsym.tables.margins import Table, Weight, read_tables
from causalsym.tables.selection import constant_variables, is_root, selection_error
from causalsym.tables.sentinels import computed_with, refuse_sentinels
from causalsym.tables.values import symbol_levels, variable_of


@dataclass(frozen=True)
class Range:
    """The numerical bounds on a query, with their sharpness and their assumptions."""

    query: Expr
    """The query as asked, with the given values in place of its symbols."""
    lower: float
    upper: float
    sharp: bool
    reason: str
    assumptions: tuple[str, ...]
    resolvers: Sequence[ResolvableBounds | None]
    """The programme that gave each end; empty if a formula gave the value."""
    widest: Interval
    """The range that follows from the variables' levels alone, with no data."""
    posed: Question
    """The question with levels spelled as in the data, and declared where a formula needs them."""

    def by_means(self) -> "Range":
        """Return the range with each end moved out to that from the outcomes' means, if any."""
        low, high = resolvers = [own and (own.by_means or own) for own in self.resolvers]
        lower = min(self.lower, max(low.found.lower, self.widest[0])) if low else self.lower
        upper = max(self.upper, min(high.found.upper, self.widest[1])) if high else self.upper
        return replace(self, lower=lower, upper=upper, resolvers=resolvers)


def bound(
    question: Question,
    data: Any,
    values: Mapping[str, Any] | None,
    weight: Weight,
    weight_type: Weight,
    drop_missing: bool,
    on_tables: Iterable[str],
) -> Range:
    """Read the data and bound the query. An identified query gets the value of its formula.

    `on_tables` are sentences about the tables, to be listed among the assumptions.
    """
    if not isinstance(drop_missing, bool):
        raise QueryError(f"drop_missing must be True or False, not {drop_missing!r}")
    tables = read_tables(data, weight, question, weight_type)
    read = Data(tables, question)
    for table in tables:
        if drop_missing and table.frame.weight is not None:
            table.frame.drop_missing([])  # Only the rows with no weight, so far.
    given = symbol_levels(values, free_symbols(question.query), (), question)
    literals = {symbol: _as_in_data(symbol.variable, given[symbol], read) for symbol in given}
    asked = substitute(question.query, literals)

    tree, named = _with_data_levels(expand(question.query, question.graph), read)
    numbers = [name for name in computed_with([tree]) if name in read.measured]
    refuse_sentinels([t.frame for t in tables], numbers, lambda v: read[v].numbers.tolist())
    known = {**_levels_to_declare(tree, named, question, read), **question.levels}
    question = replace(question, query=substitute(tree, literals), levels=known)
    try:
        found, reason, search = _evaluate_or_search(question, named, read, tables, drop_missing)
    except Contradiction:
        for table in tables:  # Whether noise explains it depends on the size of the sample.
            table.frame.refuse_unclear_weights()
        raise
    resolvers, (low, high) = (
        (search.resolvers(found), search.widest) if search else ((), (-inf, inf))
    )
    if isinstance(asked, Effect) and search:
        low, high = widest(asked, read)  # Its definition, taken apart, can overshoot this.
    if found.doubt:
        found = replace(found, lower=max(low, found.lower), upper=min(high, found.upper))
    assumptions = (*_assumptions(question, read, on_tables), *dict.fromkeys(found.notes))
    ends = found.lower + 0.0, found.upper + 0.0
    return Range(
        asked, *ends, not found.doubt, reason, assumptions, resolvers, (low, high), question
    )


def _evaluate_or_search(
    question: Question, named: list[str], read: Data, tables: Sequence[Table], drop_missing: bool
) -> tuple[ProjectionBounds, str, Search | None]:
    """Return the bounds, the sentence on their sharpness, and the search that found them.

    The search is None if the query's formula gave its value. `named` are the variables whose levels
    the query uses.
    """

    def search() -> tuple[ProjectionBounds, Search]:
        read.find_censored(question)
        if drop_missing:
            read.drop_missing()
        _refuse_selected(question, read)
        # Spelled again, since a treatment rule gives one variable the levels of another.
        unrolled, _ = _with_data_levels(unroll(question.query, read), read)
        posed = replace(question, query=unrolled)
        searched = Search(posed, named, read, is_identified=outcome.estimand is not None)
        found = searched.run()
        dropped = [
            f"Leaving out incomplete rows of {frame.label} ({frame.dropped:,}) causes no bias."
            for frame in dict.fromkeys(table.frame for table in tables)
            if frame.dropped
        ]
        return replace(found, notes=[*dropped, *found.notes]), searched

    outcome = solve(question, seeks_models=False)
    if outcome.status == UNDEFINED:
        raise QueryError(f"the query is undefined: {outcome.reason}")
    if outcome.estimand is None:
        found, searched = search()
        return found, _sharpness_sentence(found), searched
    try:
        premises = replace(question, comparisons=outcome.premises.comparisons)
        arbitrary = list(free_symbols(outcome.estimand))
        value, notes = evaluate_on_tables(
            outcome.estimand, tables, None, arbitrary, premises, drop_missing
        )
    except MissingValuesError:
        raise
    except (DataError, LimitError, QueryError) as error:
        found, searched = search()
        failure = f"The query has a formula, but it fails here: {error}."
        return found, f"{_sharpness_sentence(found)} {failure}", searched
    if question.monotone or len(read.tables) > 1:
        # A formula gives a number even from data that break what it assumes.
        try:
            search()
        except Contradiction:
            raise
        except (DataError, LimitError):
            pass
    found = ProjectionBounds(value, value, None, notes=notes)
    return found, "The bounds are sharp: the query is identified.", None


def _refuse_selected(question: Question, read: Data) -> None:
    """Raise an error if a table looks like a selected sample: a variable has one level in it.

    A programme takes each table for the whole population. Selection is harmless only on a variable
    with no edges, or on one with no causes on which every term of the query conditions.
    """
    graph = question.graph
    for table, held in read.tables:
        for name, level in constant_variables(table, question).items():
            given = all(
                any(event.variable.name == name for event in term.given)
                for term in terms_in(question.query)
            )
            if not is_root(graph, name) or (graph.children[name] and not given):
                raise selection_error(table, name, level, question)
        for name in held.given:
            if len(read[name]) == 1:
                raise DataError(
                    f"{to_text(held)} has {name} at one level only, so bounds need its others: "
                    f"declare the levels of {name}"
                )


def _sharpness_sentence(found: ProjectionBounds) -> str:
    """Return the sentence that says why the bounds are sharp, or why they may not be."""
    if found.doubt:
        return f"These are outer bounds, which may not be sharp: {found.doubt}."
    if found.lower == found.upper:
        return "The bounds are sharp: these data leave the query one value."
    return (
        "The bounds are sharp: the linear programme ranges over exactly the mechanisms of "
        f"{listed(found.opened)} that fit the graph and the data."
    )


def _as_in_data(variable: str, level: Level, read: Data) -> Literal:
    """Return a variable's level as the data spell it, such as "Drug" for "drug"."""
    return Literal(read[variable].all[read[variable].place(level)])


def _with_data_levels(query: Expr, read: Data) -> tuple[Expr, list[str]]:
    """Spell the query's levels as in the data. Also return the variables whose levels it uses."""
    named: dict[str, None] = {}
    done: dict[Node, Node] = {}
    for node in postorder(query):
        name = None
        match node:
            case Setting(variable, Variable(source)) if source != variable:
                raise QueryError(f"bounds cannot set {variable} to a value of {source}")
            case Setting(variable, Literal() | Symbol()) | Symbol(variable):
                name = variable
            case Event(Variable(variable)) | Expectation(Variable(variable)):
                name = variable
            case Indicator(left, right):
                name = variable_of((left, right))
        if name:
            named[name] = None
        spelled = {
            child: _as_in_data(name, child.level, read)
            if name and isinstance(child, Literal)
            else done[child]
            for child in node.children()
        }
        done[node] = node.map(spelled.__getitem__)
    result = done[query]
    assert isinstance(result, Expr)
    return result, list(named)


def _levels_to_declare(
    query: Expr, named: list[str], question: Question, read: Data
) -> dict[str, tuple[Level, ...]]:
    """Return the levels, read from the data, that may let the engine identify the query.

    Raises a `QueryError` if monotonicity names a variable whose levels have no known order.
    """
    ordered = [name for pair in question.monotone for name in pair]
    for name in ordered:
        if not read[name].is_declared and any(isinstance(each, str) for each in read[name].all):
            raise QueryError(
                f"monotonicity needs an order for the levels of {name} ({read[name]}): "
                "declare them, lowest first"
            )
    means = [term.of.name for term in terms_in(query) if isinstance(term, Expectation)]
    spelled = {name for name in means if read[name].numbers.tolist() != read[name].all}
    for _, name, symbol in treatment_rules_in(query):
        # The engine would compare labelled levels by their whole text.
        if any(map(code_and_label, [*read[name].all, *read[symbol.variable].all])):
            spelled |= {name, symbol.variable}
    return {
        name: tuple(read[name].all)
        for name in [*named, *ordered]
        if 2 <= len(read[name]) <= MANY_LEVELS and name not in spelled
    }


def _assumptions(question: Question, read: Data, on_tables: Iterable[str]) -> list[str]:
    """Return the sentences that state what the bounds assume."""
    tables = listed([to_text(held) for _, held in read.tables])
    if [table.frame.label for table, _ in read.tables] == [DEFAULT_LABEL]:
        tables = "the data"
    sentences = [
        "The graph is right: it lacks no arrow and no hidden common cause.",
        f"The proportions in {tables} are the population's: the bounds leave out sampling error.",
    ]
    sentences += on_tables
    levels = [f"{name} ({read[name]})" for name in read]
    if levels:
        sentences.append(f"No other levels are possible for {listed(levels)}.")
    return sentences + [f"In no unit does {y} fall as {x} rises." for x, y in question.monotone]
