"""`Estimate` and `MediationTable`, the results of `estimate` and `decompose`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from causalsym.api.answer import Answer
from causalsym.api.expression import Expression
from causalsym.estimation.estimate import Method
from causalsym.estimation.robust.overlap import Overlap
from causalsym.estimation.samples import Sample
from causalsym.language.expressions import substitute
from causalsym.language.terms import Level, Literal, Symbol
from causalsym.progress import shows_progress
from causalsym.render.latex import latex_text
from causalsym.render.prose import number_text

if TYPE_CHECKING:
    from causalsym.display.estimates import Results
    from causalsym.display.forest import Forest
    from causalsym.files import FileName


@shows_progress
class _Result(ABC):
    """The base of `Estimate` and `MediationTable`: their diagnostics, plots and reports."""

    assumptions: tuple[str, ...]
    method: Method

    @property
    def samples(self) -> tuple[Sample, ...]:
        """For each frame, the rows used, the size assumed and the coding of each column."""
        return tuple(self.method.samples)

    @property
    def overlap(self) -> tuple[Overlap, ...]:
        """For a doubly robust estimate, how even the weights of each group of rows are."""
        return tuple(self.method.overlap)

    @property
    def methods(self) -> str:
        """A paragraph for a paper: the estimand, the data, the models and the assumptions."""
        from causalsym.display.estimates import methods

        return methods(self._results())

    def plot(self, path: "FileName | None" = None, *, overwrite: bool = False) -> "Forest":
        """Return a forest plot of the estimates, and save it if `path` is given.

        The suffix of `path` is .svg, or .tex or .tikz for TikZ. An existing file is replaced only
        if `overwrite` is True.
        """
        from causalsym.display.estimates import forest

        plot = forest(self._results())
        if path is not None:
            plot.save(path, overwrite=overwrite)
        return plot

    def report(
        self, path: "FileName | None" = None, *, overwrite: bool = False, **style: Any
    ) -> str:
        """Return a LaTeX appendix with the proofs, the estimates, their plot and the methods.

        It is also saved if `path` is given, and replaces an existing file only if `overwrite` is
        True. `style` is as for `Expression.latex`.
        """
        from causalsym.display.estimates import report

        return report(self._results(), path, overwrite, style)

    def _repr_html_(self) -> str:
        from causalsym.display.estimates import results_html

        return results_html(self._results())

    @abstractmethod
    def _results(self) -> "Results": ...

    def _display_results(
        self, rows: Sequence[tuple[str, "Estimate", float | None]], *answers: Answer
    ) -> "Results":
        """Return the `Results` that `display` draws.

        Each row is a name, an estimate, and its value under no effect, or None if it is not
        plotted.
        """
        from causalsym.display.estimates import Results, Row

        shown = [
            Row(name, row.query.tree, row.value, row.standard_error, row.interval, null)
            for name, row, null in rows
        ]
        outcomes = [answer.outcome for answer in answers]
        return Results(shown, _interval_name(rows[0][1]), outcomes, self.assumptions, self.method)

    def _basis_lines(self) -> list[str]:
        """Return the printed lines on the method, the assumptions and the data."""
        basis = {
            "method": [self.method.estimator, *[each.sentence() for each in self.overlap]],
            "assumptions": self.assumptions,
            "data": [s for each in self.samples for s in each.sentences()] or ["No row is needed."],
        }
        return [
            line
            for heading, sentences in basis.items()
            for line in (f"{heading}:", *[f"- {sentence}" for sentence in sentences])
        ]

    def _json(self, data: Mapping[str, Any]) -> str:
        """Return `data` as JSON, with the method, the assumptions and the samples added."""
        basis = {
            "estimator": self.method.estimator,
            "assumptions": self.assumptions,
            "samples": list(map(asdict, self.samples)),
            "overlap": list(map(asdict, self.overlap)),
            "methods": self.methods,
        }
        return json.dumps({**data, **basis}, ensure_ascii=False, indent=2)


@shows_progress
@dataclass(frozen=True, repr=False)
class Estimate(_Result):
    """The result of `estimate`: a query's estimated `value`, with its error and interval.

    `answer` holds the estimand and its derivation, `values` the levels of the query's symbols, and
    `assumptions` a sentence for each thing that the estimate assumes.
    """

    value: float
    standard_error: float | None
    interval: tuple[float, float] | None
    """The confidence interval, at the level `confidence`.

    None if `resamples` was 0, the sample's size is unknown, or the data are too few for one.
    """
    confidence: float
    answer: Answer
    values: Mapping[Symbol, Level]
    assumptions: tuple[str, ...]
    method: Method
    is_ratio: bool
    """Whether the query is a ratio of means or of odds, for which 1 means no effect."""

    def __float__(self) -> float:
        return self.value

    @property
    def query(self) -> Expression:
        """The query, with the values that were given to its symbols."""
        literals = {symbol: Literal(level) for symbol, level in self.values.items()}
        return Expression(substitute(self.answer.query.tree, literals), self.answer.problem.graph)

    def __repr__(self) -> str:
        lines = [f"{self.query} = {number_text(self.value)}"]
        if self.standard_error is not None:
            lines.append(f"{_interval_name(self)}: {_interval_text(self)}")
            lines.append(f"standard error: {number_text(self.standard_error)}")
        return "\n".join([*lines, f"estimand: {self.answer.estimand}", *self._basis_lines()])

    def latex(self, **style: Any) -> str:
        """Return the estimate as LaTeX for maths mode. `style` is as for `Expression.latex`."""
        text = f"{self.query.latex(**style)} = {number_text(self.value)}"
        if self.interval is None:
            return text
        name = latex_text(_interval_name(self))
        lines = rf"{text} \\ \text{{{name}: }} {_interval_latex(self)}"
        return rf"\begin{{gathered}} {lines} \end{{gathered}}"

    def to_json(self) -> str:
        """Return the estimate as JSON, with its estimand, assumptions and samples."""
        return self._json({**_as_data(self), "estimand": str(self.answer.estimand)})

    def _results(self) -> "Results":
        return self._display_results([("", self, float(self.is_ratio))], self.answer)


@shows_progress
@dataclass(frozen=True, repr=False)
class MediationTable(_Result):
    """The result of `decompose`: an `Estimate` for a total effect and for each of its parts.

    Total = pure direct + total indirect = total direct + pure indirect. On the ratio and odds
    scales, the parts multiply. The controlled direct effect and the two interactions are None
    unless the query was a CDE.
    """

    total: Estimate
    pure_direct: Estimate
    """NDE(x, x*): the mediators stay as they would be under x*."""
    total_indirect: Estimate
    """-NIE(x*, x): the treatment stays at x."""
    total_direct: Estimate
    """-NDE(x*, x): the mediators stay as they would be under x."""
    pure_indirect: Estimate
    """NIE(x, x*): the treatment stays at x*."""
    proportion_mediated: Estimate | None
    """The share of the total that is not pure direct. None if there may be no total effect."""
    scale: str
    assumptions: tuple[str, ...]
    method: Method
    parts: tuple[Answer, ...]
    """The answers for the rows that were estimated directly. The other rows follow from these."""
    controlled_direct: Estimate | None = None
    """The CDE. With the two interactions and the pure indirect effect, it adds up to the total."""
    reference_interaction: Estimate | None = None
    mediated_interaction: Estimate | None = None

    def __iter__(self) -> Iterator[tuple[str, Estimate]]:
        """Yield (name, estimate) for each effect, such as ("pure direct", ...)."""
        for name, row in vars(self).items():
            if isinstance(row, Estimate) and row is not self.proportion_mediated:
                yield name.replace("_", " "), row

    def _rows(self) -> list[tuple[str, Estimate, float | None]]:
        """Return (name, estimate, value under no effect or None) for each row that is shown."""
        is_ratio, rows = self.scale != "difference", []
        for at, (name, row) in enumerate(self):
            is_excess = is_ratio and at >= 5
            rows.append(
                (name + " (excess)" * is_excess, row, None if is_excess else float(is_ratio))
            )
        share = self.proportion_mediated
        return [*rows, *([("proportion mediated", share, None)] if share else [])]

    def __repr__(self) -> str:
        from causalsym.display.estimates import table_cells

        rows = table_cells(
            self._results(), queries=self.scale == "difference" and not self.controlled_direct
        )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = ["<" if title in ("effect", "query") else ">" for title in rows[0]]
        lines = [
            "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True))
            for row in rows
        ]
        if rows[0][1] != "query":
            lines.insert(0, str(self.total.query))
        if self.proportion_mediated is None:
            lines.append("There may be no total effect, so there is no proportion mediated.")
        return "\n".join([*lines, *self._basis_lines()])

    def latex(self, **style: Any) -> str:
        """Return the table as a LaTeX array for maths mode, headed by the total effect's query.

        `style` is as for `Expression.latex`.
        """
        header = [r"\text{effect}", r"\text{estimate}"]
        if self.total.interval:
            header.append(rf"\text{{{latex_text(_interval_name(self.total))}}}")
        rows = [
            [rf"\text{{{name}}}", number_text(r.value), _interval_latex(r)]
            for name, r, _ in self._rows()
        ]
        body = " \\\\\n".join(" & ".join(row[: len(header)]) for row in rows)
        columns = "lrr"[: len(header)]
        top = " & ".join(header)
        array = f"\\begin{{array}}{{{columns}}}\n{top} \\\\ \\hline\n{body}\n\\end{{array}}"
        return rf"\begin{{gathered}} {self.total.query.latex(**style)} \\ {array} \end{{gathered}}"

    def to_json(self) -> str:
        """Return the effects as JSON, with the scale, the assumptions and the samples."""
        rows = {name.replace(" ", "_"): _as_data(row) for name, row in self}
        share = self.proportion_mediated and _as_data(self.proportion_mediated)
        return self._json({**rows, "proportion_mediated": share, "scale": self.scale})

    def _results(self) -> "Results":
        return self._display_results(self._rows(), *self.parts)


def _interval_name(estimate: Estimate) -> str:
    return f"{100 * estimate.confidence:g}% interval"


def _interval_text(estimate: Estimate) -> str:
    return " to ".join(map(number_text, estimate.interval or ()))


def _interval_latex(estimate: Estimate) -> str:
    return r"\text{ to }".join(f"{{{number_text(end)}}}" for end in estimate.interval or ())


def _as_data(estimate: Estimate) -> dict[str, Any]:
    return {
        "query": str(estimate.query),
        "value": estimate.value,
        "standard_error": estimate.standard_error,
        "interval": estimate.interval,
        "confidence": estimate.confidence,
    }
