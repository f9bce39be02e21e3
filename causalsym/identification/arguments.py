"""Reading the arguments of `identify`, given as lists and mappings, into a `Question`.

`language.types` then checks the question as a whole.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

from causalsym.errors import LimitError, QueryError
from causalsym.language import types
from causalsym.language.diagram import Diagram, names_in, reach
from causalsym.language.expressions import Parameter, parts_of, written_size
from causalsym.language.premises import RECORDED, Distribution, Question
from causalsym.language.terms import Expr, Level, world_of
from causalsym.models.finite import checked_level
from causalsym.render.prose import listed
from causalsym.syntax.parser import parse_distribution

MAX_PARTS = 100_000


def read_question(
    graph: Diagram, query: Expr, available: Any, levels: Any, monotone: Any, missing: Any = None
) -> Question:
    """Return the type-checked `Question` for the arguments of `identify`."""
    # Named subterms let a short text stand for a query that no algebra could write out.
    if written_size(query) > MAX_PARTS:
        raise LimitError(f"written out, the query passes the limit of {MAX_PARTS:,} parts")
    for part in (part for part in parts_of(query) if isinstance(part, Parameter)):
        raise QueryError(f"the graph has no variable {part.name}, and a query takes no parameter")
    declared, indicators = read_levels(levels, graph), read_missing(missing, graph)
    for name in indicators.values():
        if declared.setdefault(name, (0, 1)) != (0, 1):
            raise QueryError(f"{name} tells whether a value is recorded, so its levels are 0 and 1")
    question = Question(
        graph=graph,
        query=query,
        levels=declared,
        monotone=read_monotone(monotone, graph),
        available=_read_available(available, graph, indicators),
    )
    types.check(question, query)
    return question


def _as_list(argument: str, given: Any) -> list[Any]:
    """Return `given` as a list, sorted if it is a set. `argument` names it in errors."""
    if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
        raise QueryError(f"{argument} must be a list, not {given!r}")
    return sorted(given, key=str) if isinstance(given, (set, frozenset)) else list(given)


def observed_names(argument: str, given: Any, graph: Diagram | None) -> list[str]:
    """Return the distinct variable names in `given`; raise if one is latent or not in the graph.

    `argument` is the name of the user's argument, for errors.
    """
    names = names_in(argument, _as_list(argument, given) if isinstance(given, Set) else given)
    if graph:
        graph.require(names)
        if hidden := [name for name in names if name in graph.hidden]:
            raise QueryError(f"{argument} names {listed(hidden)}, which the graph marks as latent")
    return list(dict.fromkeys(names))


def _read_available(
    available: Any, graph: Diagram, missing: Mapping[str, str]
) -> tuple[Distribution, ...] | None:
    """Parse the argument `available` into tables. Return None for "experiments": all of them."""
    if available is None:
        return (sample_of(graph, missing),)
    texts = _as_list("available", [available] if isinstance(available, str) else available)
    if any(isinstance(text, str) and text.strip().lower() == "experiments" for text in texts):
        if missing:
            raise QueryError(
                '"experiments" are complete tables; with missing values, list each study, as in '
                '"P(Y* | do(X))" for a trial with gaps in Y'
            )
        _require_selected(graph, ())
        return None
    if not texts and not missing:
        raise QueryError("available lists no distribution; leave it out for observation alone")
    tables = [
        t if isinstance(t, Distribution) else parse_distribution(t, graph, missing) for t in texts
    ]
    if missing and not any(table.gaps for table in tables):
        tables.insert(0, sample_of(graph, missing))
    _require_selected(graph, tables)
    return tuple(dict.fromkeys(tables))


def variables_named_by(available: Any, missing: Any, adjust: Any) -> list[str]:
    """Return the variables that these arguments of `identify` name, for use without a graph."""
    indicators = read_missing(missing, None)
    names = [*indicators, *indicators.values()]
    names += [] if adjust is None else observed_names("adjust", adjust, None)
    for text in () if available is None else _as_list("available", available):
        if str(text).strip().lower() != "experiments":
            table = (
                text if type(text) is Distribution else parse_distribution(text, None, indicators)
            )
            names += table.variables + table.do + table.given
    return names


def _require_selected(graph: Diagram, tables: Sequence[Distribution]) -> None:
    """Raise unless some table names each selection node.

    Otherwise a selected sample could be taken for the whole population.
    """
    for name in graph.roles["selected"]:
        if not any(name in table.variables + table.do + table.given for table in tables):
            raise QueryError(
                f"the graph marks {name} as selected, but no available table names it: write "
                f"{name}=1 after the bar in those of selected units, as in P(X, Y | {name}=1), or "
                "clear the mark, as graph.with_marks(selected=[]) does"
            )


def sample_of(graph: Diagram, missing: Mapping[str, str]) -> Distribution:
    """Return the default observational table, allowing for selection nodes and missing values."""
    selected = tuple(observed_names("the mark selected", graph.roles["selected"], graph))
    seen = tuple([v for v in graph.observed if v not in selected]) if selected else graph.observed
    gaps = tuple([(name, missing[name]) for name in seen if name in missing] if missing else ())
    if clash := [name for name in selected if name in missing or name in missing.values()]:
        raise QueryError(f"{clash[0]} is marked selected, so missing cannot name it")
    if not seen and selected:
        raise QueryError("every observed variable is marked selected, so the data hold none")
    return Distribution(seen, (), selected, world_of(dict.fromkeys(selected, RECORDED)), gaps)


def read_missing(missing: Any, graph: Diagram | None) -> dict[str, str]:
    """Return a map from each partly missing variable to its indicator, 1 where it is recorded."""
    if not isinstance(missing, Mapping | None):
        raise QueryError(f'missing must be a mapping such as {{"X": "RX"}}, not {missing!r:.60}')
    found = {}
    for pair in (missing or {}).items():
        if len(names := observed_names("missing", pair, graph)) < 2:
            raise QueryError(f"missing names {names[0]} as its own indicator; draw a node for that")
        found[names[0]] = names[1]
    return found


def read_levels(levels: Any, graph: Diagram | None) -> dict[str, tuple[Level, ...]]:
    """Return each variable's declared levels from the argument `levels`.

    A count n stands for 0 to n - 1. Numbers are sorted, and levels with text keep their order.
    """
    if not isinstance(levels, Mapping | None):
        raise QueryError(f'levels must be a mapping such as {{"X": [0, 1]}}, not {levels!r}')
    declared = {}
    for key, given in (levels or {}).items():
        [name] = observed_names("levels", [key], graph)
        given = range(int(given)) if isinstance(given, Integral) else given
        given = given[: types.MAX_LEVELS + 1] if isinstance(given, range) else given
        own = [
            checked_level(v, f"levels of {name}") for v in _as_list(f"the levels of {name}", given)
        ]
        declared[name] = tuple(own if any(isinstance(v, str) for v in own) else sorted(own))
    return declared


def read_monotone(monotone: Any, graph: Diagram | None) -> tuple[tuple[str, str], ...]:
    """Return the distinct (cause, effect) pairs in `monotone`, checked against the graph."""
    pairs = []
    for pair in () if monotone is None else _as_list("monotone", monotone):
        names = observed_names("monotone", pair, graph) if isinstance(pair, (tuple, list)) else []
        if len(names) != 2:
            raise QueryError(f'monotone takes pairs such as [("X", "Y")], not {pair!r}')
        cause, effect = names
        if graph and effect not in reach(graph.children, [cause]):
            raise QueryError(
                f"monotone has ({cause}, {effect}), but {cause} does not cause {effect}"
            )
        pairs.append((cause, effect))
    return tuple(dict.fromkeys(pairs))
