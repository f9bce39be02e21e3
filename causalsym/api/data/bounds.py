"""`bounds` and its result: the range of values that a graph and data allow a query."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import Any

from causalsym.api.data.decimals import levels_as_typed, query_as_typed
from causalsym.api.expression import Expression
from causalsym.api.graph import Graph, as_graph
from causalsym.api.queries import pose
from causalsym.bounding.bounds import bound
from causalsym.bounding.objective import Interval
from causalsym.errors import DataError, LimitError
from causalsym.estimation.resampling import check_interval_options
from causalsym.explanation.sentences import table_assumption_sentences
from causalsym.language.effects import expand
from causalsym.language.premises import Question
from causalsym.progress import shows_progress
from causalsym.tables.margins import Weight, distributions_of
from causalsym.tables.needs import variables_left_of_bar

FEWEST_RESAMPLES, MAX_RESAMPLES = 50, 100_000


@shows_progress
@dataclass(frozen=True, repr=False)
class Bounds:
    """The result of `bounds`: the query's value lies between `lower` and `upper`.

    Those two take the data's proportions as the true ones, and either may be infinite. `interval`
    also allows for sampling error. `assumptions` has a sentence for each assumption.
    """

    query: Expression
    lower: float
    upper: float
    sharp: bool
    """True if no narrower bounds follow from the assumptions. False if narrower ones may."""
    reason: str
    """A sentence on why the bounds are, or may not be, sharp."""
    assumptions: tuple[str, ...]
    confidence: float | None = None
    """The level of `interval`, if one was asked for. The interval is then printed too."""
    _resample: Callable[[], Interval | None] | None = field(default=None, compare=False)

    @cached_property
    def interval(self) -> Interval | None:
        """A confidence interval for the whole range; None if a sample's size is not known."""
        if self._resample is None:
            raise DataError("a pickle holds no data: ask for the interval before pickling")
        return self._resample()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_resample": None}

    def interval_lines(self) -> list[str]:
        """Return a list of the line that states the interval; empty unless `confidence` is set."""
        if self.confidence is None:
            return []
        ends = self.interval and " to ".join(map(_number_text, _tidy(*self.interval)))
        unknown = "none, since the size of the sample is not known"
        return [f"{100 * self.confidence:g}% confidence interval: {ends or unknown}"]

    def __repr__(self) -> str:
        assumed = [f"  - {sentence}" for sentence in self.assumptions]
        return "\n".join(
            [self._claim(), *self.interval_lines(), self.reason, "Assumptions:", *assumed]
        )

    def _claim(self) -> str:
        lower, upper = map(_number_text, _tidy(self.lower, self.upper))
        if self.lower == self.upper:
            return f"{self.query} = {lower}"
        return f"{lower} <= {self.query} <= {upper}"

    def latex(self, **style: Any) -> str:
        """Return the bounds as LaTeX for maths mode. `style` is as for `Expression.latex`."""
        query = self.query.latex(**style)
        lower, upper = map(_latex, _tidy(self.lower, self.upper))
        if self.lower == self.upper:
            return f"{query} = {lower}"
        return rf"{lower} \le {query} \le {upper}"

    def to_json(self) -> str:
        """The bounds as JSON. An infinite end is null."""
        content: dict[str, Any] = {
            "query": str(self.query),
            "lower": self.lower if isfinite(self.lower) else None,
            "upper": self.upper if isfinite(self.upper) else None,
            "sharp": self.sharp,
            "reason": self.reason,
            "assumptions": self.assumptions,
        }
        if self.confidence is not None:
            ends = self.interval and [end if isfinite(end) else None for end in self.interval]
            content |= {"confidence": self.confidence, "interval": ends}
        return json.dumps(content, indent=2, ensure_ascii=False)

    def _repr_html_(self) -> str:
        from causalsym.display import html

        assumed = html.folded("Assumptions", html.sentences(self.assumptions))
        claim = html.formula(self.latex(unicode=True), self._claim())
        return html.page(
            claim, *map(html.paragraph, [*self.interval_lines(), self.reason]), assumed
        )


@shows_progress
def bounds(
    graph: Any,
    query: str | Expression | None,
    data: Any,
    *,
    values: Mapping[str, Any] | None = None,
    weight: Weight = None,
    weight_type: Weight = None,
    levels: Any = None,
    monotone: Any = None,
    available: Any = None,
    missing: Mapping[str, str] | None = None,
    drop_missing: bool = False,
    confidence: float | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Bounds:
    """Find the lowest and the highest value of a query among the models that give the data.

    Use this for a query that is not identifiable. For one that is, the two bounds are equal.

    - `graph`, `query`: as for `identify`.
    - `data`: a data frame or a file's path, or a mapping from distributions such as "P(Y | do(X))"
      to frames or paths.
    - `values`: the level of each symbol in the query, such as `{"x": 1, "x*": 0}`.
    - `weight`, `weight_type`: a column of weights and their kind, as for `estimate`.
    - `levels`: all the levels of some variables. Any other has the levels that occur in the data. A
      latent variable that the query names must be listed.
    - `monotone`: pairs (X, Y) such that in no unit does Y fall as X rises.
    - `available`: the distributions to use; by default, all those in `data`.
    - `missing`: maps each variable with missing values to the node that is 1 where it is recorded.
    - `drop_missing`: leave out incomplete rows, unless the data show that they differ from others.
    - `confidence`: the level of the result's `interval`, which is then computed at once and
      printed. Otherwise the level is 0.95, and the interval is computed when first read.
    - `resamples`, `seed`: the number of bootstrap resamples for an interval around bounds, and the
      random seed.
    """
    level = 0.95 if confidence is None else confidence
    check_interval_options(level, resamples, seed, FEWEST_RESAMPLES, MAX_RESAMPLES)
    if available is None or (isinstance(available, str) and available == "experiments"):
        available = distributions_of(data) if isinstance(data, Mapping) else None
    query, levels = query_as_typed(query), levels_as_typed(levels)
    question = _pose_with_latent_levels(
        as_graph(graph), query, available, levels, monotone, missing
    )
    found = bound(
        question,
        data,
        values,
        weight,
        weight_type,
        drop_missing,
        table_assumption_sentences(question),
    )

    def resample() -> Interval | None:
        if found.resolvers:
            from causalsym.estimation.bound_intervals import bound_interval

            outcomes = variables_left_of_bar(expand(question.query, question.graph))
            with suppress(LimitError):
                return bound_interval(found, outcomes, level, resamples, seed)
            return bound_interval(found.by_means(), outcomes, level, resamples, seed)
        from causalsym.api.data.estimate import estimate

        return estimate(
            graph,
            Expression(found.posed.query, question.graph),
            data,
            weight=weight,
            weight_type=weight_type,
            levels=found.posed.levels,
            monotone=monotone,
            available=available,
            missing=missing,
            drop_missing=drop_missing,
            confidence=level,
            seed=seed,
        ).interval

    asked, words = Expression(found.query, question.graph), (found.reason, found.assumptions)
    result = Bounds(asked, found.lower, found.upper, found.sharp, *words, confidence, resample)
    result.interval_lines()  # An interval that was asked for is worked out, or refused, at once.
    return result


def _pose_with_latent_levels(
    graph: Graph, query: Any, available: Any, levels: Any, monotone: Any, missing: Any
) -> Question:
    """Pose the question, making each latent with declared levels a variable that no table has."""
    if not isinstance(levels, Mapping) or graph.hidden.isdisjoint(levels):
        return pose(graph, query, available, levels, monotone, missing)
    tables = pose(graph, query, available, missing=missing).available
    shown = graph.with_marks(latent=[name for name in graph.latent if name not in levels])
    return replace(pose(shown, query, None, levels, monotone, missing), available=tables)


def _tidy(lower: float, upper: float) -> list[float]:
    """Return the ends for printing, with 0 for one that rounding has put just outside 0."""
    rounding = 1e-11 * (upper - lower) if isfinite(upper - lower) else 0.0
    return [0.0 if -rounding < lower < 0 else lower, 0.0 if 0 < upper < rounding else upper]


def _number_text(number: float) -> str:
    return f"{round(number, 13) + 0.0:.6g}"


def _latex(number: float) -> str:
    digits, _, power = _number_text(number).partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits.replace("inf", r"\infty")
