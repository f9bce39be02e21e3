"""Estimates for a reader: a table, a forest plot and a methods paragraph, in HTML or LaTeX."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from causalsym.display import appendix, html, views
from causalsym.display.forest import Forest
from causalsym.estimation.estimate import Method
from causalsym.files import FileName
from causalsym.identification.outcome import Outcome
from causalsym.language.terms import Expr
from causalsym.render.prose import listed, number_text
from causalsym.render.text import to_text

_LONGEST_FORMULA = 300
"""An estimand of this many characters or more is left out of the methods paragraph."""


@dataclass(frozen=True)
class Row:
    """One estimate in a table of results."""

    name: str
    """The effect's name in a mediation table. Empty for an estimate on its own."""
    query: Expr
    value: float
    standard_error: float | None
    interval: tuple[float, float] | None
    null: float | None
    """The value of no effect. None for a row on another scale, which is not plotted."""


@dataclass(frozen=True)
class Results:
    """All that is shown of one estimate or one mediation table."""

    rows: Sequence[Row]
    interval_name: str
    outcomes: Sequence[Outcome]
    """The outcome of identifying each query that was estimated."""
    assumptions: Sequence[str]
    method: Method

    def text(self, formula: Expr) -> str:
        return to_text(formula, graph=self.outcomes[0].question.graph)


def table_cells(results: Results, *, queries: bool) -> list[list[str]]:
    """Return the table of estimates as rows of text, header first. `queries` adds that column."""
    rows = results.rows
    columns = {"effect": [row.name for row in rows]} if rows[0].name else {}
    if queries:
        columns["query"] = ["" if row.null is None else results.text(row.query) for row in rows]
    columns["estimate"] = [number_text(row.value) for row in rows]
    if rows[0].interval:
        columns[results.interval_name] = [
            " to ".join(map(number_text, r.interval or ())) for r in rows
        ]
        columns["standard error"] = [number_text(row.standard_error or 0) for row in rows]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def forest(results: Results) -> Forest:
    """Return a forest plot of the rows that are on the table's main scale."""
    rows = [row for row in results.rows if row.null is not None]
    entries = [(row.name or results.text(row.query), row.value, row.interval) for row in rows]
    return Forest(entries, rows[0].null or 0, results.interval_name)


def methods(results: Results) -> str:
    """Return a methods paragraph for a paper: what was identified, and how it was estimated."""
    outcome = results.outcomes[0]
    query, estimand = map(results.text, (results.rows[0].query, cast(Expr, outcome.estimand)))
    question = outcome.question
    source = "the graph and the assumptions" if question.assumptions else "the graph"
    source = source if question.has_graph else "the assumptions"
    if results.rows[0].name:
        rows = {row.name: row for row in results.rows[1:]}
        share = rows.pop("proportion mediated", None)
        subject = f"{query} was split into these effects: {listed(rows)}. "
        subject += f"Each was identified from {source}"
        if share:
            subject += ". The proportion mediated is the total minus the pure direct effect, over "
            subject += "the total minus 1" if results.rows[0].null else "the total"
    else:
        subject = f"From {source}, {query} was identified" + f" as {estimand}" * (
            len(estimand) < _LONGEST_FORMULA
        )
    return f"{subject}. {_estimation_sentences(results)}"


def _estimation_sentences(results: Results) -> str:
    """Return sentences on the data, the estimator, the overlap and the numbered assumptions."""
    method = results.method
    assumed = [f"({n}) {sentence}" for n, sentence in enumerate(results.assumptions, 1)]
    overlap = [each.sentence() for each in method.overlap]
    data = [sentence for each in method.samples for sentence in each.sentences(in_prose=True)]
    return " ".join([*data, method.estimator, *overlap, "Assumptions:", *assumed])


def results_html(results: Results) -> str:
    graph, (header, *rows) = results.outcomes[0].question.graph, table_cells(results, queries=False)
    estimands = [
        views.formula(formula, graph)
        for outcome in results.outcomes
        for formula in (outcome.question.query, cast(Expr, outcome.estimand))
    ]
    return html.page(
        views.formula(results.rows[0].query, graph),
        html.table(header, rows),
        forest(results)._repr_html_(),
        html.heading("Methods"),
        html.paragraph(*[f"{sentence}. " for sentence in methods(results)[:-1].split(". ")]),
        html.folded("Queries and estimands", *estimands),
    )


def report(
    results: Results, path: FileName | None, overwrite: bool, options: Mapping[str, Any]
) -> str:
    """Return the LaTeX appendix with estimates and methods, and write it to `path` if given."""

    def sections(writer: appendix.Writer) -> Iterator[str]:
        for outcome in results.outcomes[1:]:
            yield r"\subsection*{A further question}"
            yield writer.formula(outcome.question.query)
            yield from appendix.Writer(outcome, writer.style).verdict()
        yield r"\subsection*{Estimates}"
        yield writer.formula(results.rows[0].query)
        header, *rows = [
            " & ".join(writer.plain(cell).replace("-", "$-$") for cell in row)
            for row in table_cells(results, queries=False)
        ]
        sides = ("l" if results.rows[0].name else "r") + "r" * header.count(" & ")
        body = "".join(f"{row} \\\\\n" for row in rows)
        table = f"\\begin{{tabular}}{{{sides}}}\n{header} \\\\ \\hline\n{body}\\end{{tabular}}"
        for block in table, forest(results).tikz():
            yield f"\\begin{{center}}\n\\fit{{\\hbox{{{block}}}}}\n\\end{{center}}"
        for row in results.rows[1:]:
            yield f"{row.name.capitalize()}:\n{writer.formula(row.query)}"
        yield r"\subsection*{Methods}"
        yield writer.text(_estimation_sentences(results))

    return appendix.report(results.outcomes[0], path, overwrite, options, sections)
