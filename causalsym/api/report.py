"""`Report` and `Verdict`: the results of `verify` and `equal`, as text, LaTeX, HTML and JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from textwrap import indent
from typing import Any

from causalsym.api.derivation import Derivation
from causalsym.api.expression import Expression
from causalsym.api.models.finite import Model
from causalsym.explanation.sentences import header_of
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import terms_in
from causalsym.language.premises import Premises, Question
from causalsym.language.terms import Level
from causalsym.progress import shows_progress
from causalsym.render import proofs
from causalsym.render.latex import LatexStyle
from causalsym.render.models import model_tables
from causalsym.render.proof_lines import Line
from causalsym.render.prose import listed
from causalsym.render.text import level_text, name_text, to_text
from causalsym.verification.judgement import Judgement, Status

_WORST_FIRST: tuple[Status, ...] = ("refuted", "unknown", "tested", "proved")
_SIGNS = {"<=": "≤", ">=": "≥"}
_LICENCES_SHOWN = 4
_ROWS_ARE_DRAWS = "A unit draws once from each row, independently, and keeps that in every world."
_LARGEST_MODEL_SHOWN = 3_000
"""The most characters of a model that a report prints."""


@shows_progress
@dataclass(frozen=True, repr=False)
class Verdict(Judgement):
    """The verdict on one step of a derivation, or on one claim of a saved answer.

    `status` is "proved" (see `derivation`), "refuted" (see `model`), "tested" if no proof was found
    but the step held in the models tried, or "unknown".
    """

    graph: Diagram | None = None

    @property
    def sides(self) -> list[Expression]:
        """The left and the right side of the step. Empty for a claim that is not an equation."""
        return [Expression(side, self.graph) for side in self.equation or ()]

    @property
    def left(self) -> Expression | None:
        return self.sides[0] if self.equation else None

    @property
    def right(self) -> Expression | None:
        return self.sides[1] if self.equation else None

    @cached_property
    def model(self) -> Model | None:
        """A counterexample: a model of the premises in which the step is false at `values`.

        None if there is no counterexample.
        """
        return Model.of(self.counterexample.model, self.graph) if self.counterexample else None

    @property
    def values(self) -> dict[str, Level | Fraction]:
        """The values of the symbols and of the parameters in `model`."""
        if not self.counterexample:
            return {}
        model, found, _ = self.counterexample
        parameters = {to_text(node): value for node, value in model.parameters.items()}
        return {**{symbol.name: level for symbol, level in found.items()}, **parameters}

    @property
    def results(self) -> tuple[Fraction, Fraction] | None:
        """The values of the left and the right side in `model`. None if there is no such model."""
        return self.counterexample.results if self.counterexample else None

    @cached_property
    def derivation(self) -> Derivation | None:
        """The checked proof of the step. None if no proof was found."""
        return Derivation(self.theorem) if self.theorem else None

    @property
    def summary(self) -> str:
        """The status with any rules used, such as "proved by consistency"."""
        return self.status + (f" by {', '.join(self.rules)}" if self.rules else "")

    def sentences(self) -> Iterator[str]:
        """Yield sentences on what the step rests on, and on its values in any counterexample."""
        if self.licences:
            more = len(self.licences) - _LICENCES_SHOWN
            rest = f"; and {more} more" if more > 0 else ""
            yield f"It rests on {'; '.join(self.licences[:_LICENCES_SHOWN])}{rest}."
        for divisor in self.obligations:
            yield f"It holds wherever {divisor} is not 0."
        yield from self.notes
        if self.results:
            values = [
                f"{name} = {level if isinstance(level, Fraction) else level_text(level)}"
                for name, level in self.values.items()
            ]
            setting = f", with {', '.join(values)}," if values else ""
            left, right = map(_fraction_text, self.results)
            yield f"In this model{setting} the left side is {left} and the right side is {right}:"

    def model_text(self) -> str:
        """Return the counterexample's tables as text, or a short note if they are too large."""
        text = str(self.model or "")
        if len(text) > _LARGEST_MODEL_SHOWN:
            return "(too large to show; see .model)"
        mechanisms = self.model.variables.values() if self.model else ()
        has_draws = any(own.is_random and own.inputs for own in mechanisms)
        spans_worlds = any(t.world is None for side in self.sides for t in terms_in(side.tree))
        return f"{text}\n\n{_ROWS_ARE_DRAWS}" if has_draws and spans_worlds else text

    def details(self, notation: str = "auto") -> str:
        """Return the step, its `sentences` and any counterexample, as text.

        `notation` is as for `Expression.text`.
        """
        texts = [to_text(side.tree, notation=notation, graph=side.graph) for side in self.sides]
        sign = _SIGNS.get(self.sign, self.sign)
        rows = [f"  {texts[0]}", f"{sign} {texts[1]}"] if texts else [self.claim]
        rows += self.sentences()
        return "\n".join([*rows, *[indent(self.model_text(), "  ")] * bool(self.model)])

    def to_data(self) -> dict[str, Any]:
        """Return the verdict as a dict that can be written as JSON."""
        texts = [to_text(side.tree, graph=side.graph) for side in self.sides]
        return {
            "status": self.status,
            "claim": self.claim or f" {self.sign} ".join(texts),
            "line": self.line or None,
            "left": self.left and str(self.left),
            "sign": self.sign if self.equation else None,
            "right": self.right and str(self.right),
            "reason": self.reason or None,
            "reason_holds": self.reason_holds,
            "rules": self.rules,
            "licences": self.licences,
            "obligations": self.obligations,
            "path": self.path and str(self.path),
            "model": self.model and self.model.to_data(),
            "values": {k: str(v) if isinstance(v, Fraction) else v for k, v in self.values.items()},
            "results": self.results and [str(result) for result in self.results],
            "notes": self.notes,
        }

    def __str__(self) -> str:
        return f"{self.summary}\n{indent(self.details(), '    ')}"

    def __repr__(self) -> str:
        return f"<Verdict: {self.summary}>"


def _fraction_text(value: Fraction) -> str:
    """Return a fraction as text, with its decimal where that helps: `1/3 (about 0.3333)`."""
    exact = str(value) if value.denominator < 10**12 and abs(value) < 10**12 else ""
    if value.denominator == 1 or abs(value) > 10**300:
        return exact or "too large to show"
    if not exact:
        return f"about {float(value):.10g}"
    decimal = f"{float(value):.4g}"
    return f"{exact} ({'' if Fraction(decimal) == value else 'about '}{decimal})"


@shows_progress
class Report:
    """The result of `verify` or `equal`: a `Verdict` for each step, in `steps`.

    It is truthy when every step is proved. `model`, `values` and `results` are those of the first
    refuted step.
    """

    def __init__(
        self,
        steps: Sequence[Judgement],
        premises: Premises,
        unchecked: Sequence[tuple[int, str]] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.steps = [Verdict(**vars(step), graph=premises.graph) for step in steps]
        self.premises = premises
        self.unchecked = list(unchecked)
        """Mathematics in titles, prose and reasons, which is not checked: (line number, text)."""
        self.notes = list(notes)
        worst = min(self.steps, key=lambda step: _WORST_FIRST.index(step.status))
        self.status = worst.status
        """The status of the worst step."""
        self.valid = self.status == "proved"
        self.model, self.values, self.results = worst.model, worst.values, worst.results

    def __bool__(self) -> bool:
        return self.valid

    @property
    def summary(self) -> str:
        """The overall result in words, such as `Not valid: step 4 is refuted.`"""
        return self._status_sentence + " Mathematics in its words was not checked." * bool(
            self.unchecked
        )

    @property
    def _status_sentence(self) -> str:
        """The sentence that says whether all steps are proved, and if not, which are not."""
        noun = "check" if self.steps[0].claim else "step"

        def which(numbers: list[int]) -> str:
            shown = listed([str(number) for number in numbers])
            return f"{noun}s {shown} are" if numbers[1:] else f"{noun} {shown} is"

        numbered = list(enumerate(self.steps, 1))
        if self.valid:
            wrong = [number for number, step in numbered if step.reason_holds is False]
            but = f", but {which(wrong)} given a wrong reason" if wrong else ""
            return f"Valid: every {noun} is proved{but}."
        parts = [
            f"{which(numbers)} {'only ' * (status == 'tested')}{status}"
            for status in _WORST_FIRST[:-1]
            if (numbers := [number for number, step in numbered if step.status == status])
        ]
        return f"{'Not valid' if self.status == 'refuted' else 'Not proved'}: {'; '.join(parts)}."

    @property
    def _premise_lines(self) -> list[str]:
        """The header lines of a derivation file that state the premises and the parameters."""
        return header_of(
            self.premises, *(side for step in self.steps for side in step.equation or ())
        )

    @property
    def _header(self) -> list[str]:
        """The lines printed above the steps: the premises, any notes, and what was not checked.

        For a saved answer they include the available distributions and the query.
        """
        premises, lines = self.premises, self._premise_lines
        if isinstance(premises, Question):
            tables = [to_text(table, graph=premises.graph) for table in premises.available or ()]
            lines.append(f"available: {'; '.join(tables) or 'experiments'}")
            pairs = ["=".join(map(name_text, pair)) for pair in premises.missing.items()]
            lines += [f"missing: {', '.join(pairs)}"] if pairs else []
            lines.append(f"query: {to_text(premises.query, graph=premises.graph)}")
        if premises.exempt:
            lines.append(
                f"# Positivity is not assumed for {listed(premises.exempt)}: "
                "no model was found that has it and meets the assumptions."
            )
        lines += [f"# {note}" for note in self.notes]
        return lines + [f"# Not checked, on line {line}: {text}" for line, text in self.unchecked]

    def _headings(self) -> Iterator[tuple[str, Verdict]]:
        """Yield each step after its title, such as "Step 2 (line 5): proved by consistency"."""
        for number, step in enumerate(self.steps, 1):
            place = f" (line {step.line})" if step.line else ""
            yield f"{'Check' if step.claim else 'Step'} {number}{place}: {step.summary}", step

    def __str__(self) -> str:
        header = "\n".join(self._header)
        notation = proofs.notation_of(side.tree for step in self.steps for side in step.sides)
        blocks = [
            f"{title}\n{indent(step.details(notation), '    ')}" for title, step in self._headings()
        ]
        return "\n\n".join(filter(None, [self.summary, header, *blocks]))

    def __repr__(self) -> str:
        return f"<Report: {self.summary}>"

    def to_json(self) -> str:
        """Return the status, the premises and each step's verdict as JSON."""
        steps = [step.to_data() for step in self.steps]
        header = self._header
        data = {"valid": self.valid, "status": self.status, "premises": header, "steps": steps}
        data["unchecked"] = [{"line": line, "text": text} for line, text in self.unchecked]
        return json.dumps(data, indent=2, ensure_ascii=False)

    def latex(self, **style: Any) -> str:
        """Return the steps as a LaTeX `aligned` block, with each step's verdict as its reason.

        `style` takes the options of `Expression.latex`.
        """
        return proofs.aligned(self._rows(LatexStyle.of(style)), self._premise_lines)

    def _rows(self, style: LatexStyle) -> list[str]:
        rows: list[str] = []
        chains: list[tuple[Expression, list[Line]]] = []
        for step in self.steps:
            if step.left is None or step.right is None:
                rows += proofs.text_rows(f"{step.status}: {step.claim}", style)
                continue
            if not chains or chains[-1][1][-1].tree is not step.left.tree:
                chains.append((step.left, []))
            verdict = f"{step.status} by" if step.rules else f"({step.status})"
            chains[-1][1].append(Line(step.right.tree, step.rules, lead=verdict, sign=step.sign))
        for start, lines in chains:
            rows += proofs.proof_rows(
                start.tree, lines, style, self.premises.graph, follows=bool(rows)
            )
        return rows

    def _repr_html_(self) -> str:
        from causalsym.display import html, views

        blocks = [html.heading(self.summary), html.verbatim("\n".join(self._header))]
        for title, step in self._headings():
            blocks += html.heading(title), html.paragraph(step.claim)
            if step.left and step.right:
                line = Line(step.right.tree, (), lead="", sign=step.sign)
                blocks.append(views.steps(step.left.tree, [line], self.premises.graph))
            blocks.append(html.sentences(step.sentences()))
            if step.model:
                blocks.append(views.tables(list(model_tables(step.model))))
        return html.page(*blocks)
