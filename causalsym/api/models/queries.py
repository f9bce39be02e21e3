"""Reading the arguments of a model's methods, and the queries of a mediation table.

A *mediation table* splits a total effect into natural direct and indirect effects. Finite and
symbolic models compute it exactly, and `decompose` estimates it from data.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import as_graph
from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    ONE,
    Add,
    Effect,
    Negate,
    Product,
    Ratio,
    free_symbols,
    subtract,
    terms_in,
)
from causalsym.language.terms import FACTUAL, Expr, Symbol
from causalsym.syntax.parser import Levels, parse_unit_expression

T = TypeVar("T")

SCALES = ("difference", "ratio", "odds")
_PARTS = ("pure_direct", "total_indirect", "pure_indirect", "controlled_direct", "baseline_odds")


def read_query(
    query: str | Expression, graph: Diagram, levels: Levels | None = None
) -> tuple[Expr, bool]:
    """Return the query's tree, and whether it is written for one unit, as `Y_<x>(u)` is."""
    if isinstance(query, str):
        return parse_unit_expression(query, graph, levels)
    return as_tree(query, graph), False


def given_values(tree: Expr, values: Mapping[str, Any] | None) -> dict[Symbol, Any]:
    """Return the entries of `values` that name free symbols of `tree`, keyed by symbol."""
    if not isinstance(values, Mapping | None):
        raise QueryError(
            f'values must be a mapping such as {{"x": 1, "x*": 0}}, not {type(values).__name__}'
        )
    return {s: values[s.name] for s in free_symbols(tree) if values and s.name in values}


def read_edges(edges: str | Diagram | Iterable[Edge], graph: Diagram) -> set[Edge]:
    """Directed edges of `graph`, from text such as `X -> Z -> Y; X -> Y` or from pairs."""
    if isinstance(edges, (str, Diagram)):
        subgraph = as_graph(edges)
        if subgraph.bidirected or not subgraph.directed:
            raise QueryError("a subgraph is one or more directed edges, as in X -> Z -> Y")
        edges = subgraph.directed
    found = []
    for edge in edges if isinstance(edges, Iterable) else [edges]:
        match edge:
            case (str(parent), str(child)):
                graph.require(edge)
                if parent not in graph.parents[child]:
                    raise QueryError(f"the model has no edge {parent} -> {child}")
                found.append((parent, child))
            case _:
                raise QueryError(f'an edge is a pair of names such as ("X", "Z"), not {edge!r:.60}')
    return set(found)


def mediation_rows(query: Expr) -> dict[str, Expr]:
    """Return the five queries of the mediation table for one TE, NDE or NIE, by row name.

    They are the total effect, and the pure and total versions of the direct and indirect effects.
    """
    if not isinstance(query, Effect) or query.kind not in ("TE", "NDE", "NIE"):
        raise QueryError(
            "decompose takes one TE, NDE or NIE, such as NDE(x, x*; Y; Z) for the mediator Z"
        )
    forwards = query.active, query.reference

    def effect(kind: str, pair: tuple[Any, ...]) -> Expr:
        mediators = () if kind == "TE" else query.mediators
        return Effect(
            kind, query.treatment, pair[0], pair[1], query.outcome, mediators, given=query.given
        )

    return {
        "total": effect("TE", forwards),
        "pure_direct": effect("NDE", forwards),
        "total_indirect": Negate(effect("NIE", forwards[::-1])),
        "total_direct": Negate(effect("NDE", forwards[::-1])),
        "pure_indirect": effect("NIE", forwards),
    }


class MediationQueries:
    """The query for each row of an estimated mediation table, on one of `SCALES`.

    Only the rows named in `parts` are estimated. The others are computed from those, so that the
    table adds up. If `query` is a CDE, the rows of the four-way decomposition are added.
    """

    def __init__(self, query: Expr, graph: Diagram | None, scale: str) -> None:
        if scale not in SCALES:
            raise QueryError(f'scale must be "difference", "ratio" or "odds", not {scale!r:.60}')
        self.null = int(scale != "difference")
        """The value of no effect: 0 for a difference, and 1 for a ratio or an odds ratio."""
        controlled = query if isinstance(query, Effect) and query.kind == "CDE" else None
        if controlled:
            query = _replace_fields(
                controlled, kind="NDE", mediators=(*controlled.held.values,), held=FACTUAL
            )
        rows = mediation_rows(query)
        if controlled:
            rows["controlled_direct"] = controlled
        if self.null:
            rows = _as_ratios(rows, graph, scale == "odds")
        self.parts = [name for name in _PARTS if name in rows]
        total, direct = rows["total"], rows["pure_direct"]
        self.queries = {
            **rows,
            **(self._interactions(rows) if controlled else {}),
            "proportion_mediated": Ratio(
                subtract(total, direct) if self.null else rows["total_indirect"],
                self._excess_over_null(total),
            ),
        }

    def from_parts(self, *formulas: Expr) -> dict[str, Expr]:
        """Return a formula for each row, given the formulas of `parts` in that order.

        The total and the pure direct effect come first. The proportion mediated is left out.
        """
        rows = dict(zip(self.parts, formulas, strict=True))
        join, remove = (Product, Ratio) if self.null else (Add, subtract)
        total = join((rows["pure_direct"], rows["total_indirect"]))
        rows = {"total": total, **rows, "total_direct": remove(total, rows["pure_indirect"])}
        return rows | (self._interactions(rows) if "controlled_direct" in rows else {})

    def _excess_over_null(self, effect: Expr) -> Expr:
        """Return the effect minus the value of no effect: for a risk ratio RR, `RR - 1`."""
        return subtract(effect, ONE) if self.null else effect

    def _interactions(self, rows: Mapping[str, Expr]) -> dict[str, Expr]:
        """Return the reference and mediated interactions of the four-way decomposition."""
        mediated = (
            subtract(rows["total"], rows["pure_direct"]) if self.null else rows["total_indirect"]
        )
        return {
            "reference_interaction": subtract(
                self._excess_over_null(rows["pure_direct"]), rows["controlled_direct"]
            ),
            "mediated_interaction": subtract(
                mediated, self._excess_over_null(rows["pure_indirect"])
            ),
        }


def _replace_fields(effect: Effect, **changes: Any) -> Effect:
    """Return a copy of `effect` with the fields in `changes` replaced."""
    return Effect(**{**dict(zip(Effect.__match_args__, effect.fields, strict=True)), **changes})


def _as_ratios(rows: Mapping[str, Expr], graph: Diagram | None, of_odds: bool) -> dict[str, Expr]:
    """Return the rows of a mediation table as ratios of means, or of odds if `of_odds`.

    The controlled direct effect stays a difference, divided by the mean or the odds under the
    reference treatment, as the four-way decomposition needs.
    """
    direct = cast(Effect, rows["pure_direct"])
    x, reference = direct.active, direct.reference

    def risks(effect: Expr) -> list[Expr]:
        """Return the means that `effect` contrasts, or their odds."""
        means = terms_in(expand(effect, graph))
        return [Ratio(mean, subtract(ONE, mean)) if of_odds else mean for mean in means]

    # These are E[Y_<a, M_<b>>] at (a, b) = (x, x), (x, x*), (x*, x) and (x*, x*). Each keeps its
    # mediators M, so that all four get the mediation formula.
    both, own, mediators, neither = (
        risks(_replace_fields(direct, active=a, reference=b))[0]
        for a in (x, reference)
        for b in (x, reference)
    )
    total = risks(rows["total"])
    ratios: dict[str, Expr] = {
        "total": Ratio(total[0], total[-1]),
        "pure_direct": Ratio(own, neither),
        "total_indirect": Ratio(both, own),
        "total_direct": Ratio(both, mediators),
        "pure_indirect": Ratio(mediators, neither),
    }
    if "controlled_direct" in rows:
        held = risks(rows["controlled_direct"])
        ratios["controlled_direct"] = Ratio(subtract(held[0], held[-1]), neither)
    return ratios | ({"baseline_odds": neither} if of_odds else {})


@dataclass(frozen=True, repr=False)
class Decomposition(Generic[T]):
    """A model's total effect, split exactly into natural direct and indirect effects.

    Total = pure direct + total indirect = total direct + pure indirect.
    """

    total: T
    pure_direct: T
    """NDE(x, x*)."""
    total_indirect: T
    """-NIE(x*, x)."""
    total_direct: T
    """-NDE(x*, x)."""
    pure_indirect: T
    """NIE(x, x*)."""
    interaction: T
    """TE - NDE(x, x*) - NIE(x, x*), which is 0 in a linear model."""

    @classmethod
    def of(cls, query: Expr, value: Callable[[Expr], T]) -> "Decomposition[T]":
        """Decompose the TE, NDE or NIE in `query`. `value` evaluates each row's query."""
        rows = mediation_rows(query)
        rows["interaction"] = subtract(rows["total_direct"], rows["pure_direct"])
        return cls(**{name: value(row) for name, row in rows.items()})

    def __iter__(self) -> Iterator[tuple[str, T]]:
        """Each row's name and value."""
        return ((name.replace("_", " "), value) for name, value in vars(self).items())

    def __repr__(self) -> str:
        return "\n".join(f"{name:<16}{value}" for name, value in self)

    def _repr_html_(self) -> str:
        from causalsym.display import html

        rows = [(name, str(value)) for name, value in self]
        return html.page(html.table(["effect", "value"], rows))
