"""`answer.bounds`: bounds on a query, as formulas in the available distributions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from causalsym.api.derivation import Derivation
from causalsym.api.estimand import Estimand
from causalsym.api.expression import Expression
from causalsym.bounding.formulas.derivations import chains_of, latex_rows, reason_for
from causalsym.bounding.formulas.proofs import ProvedBounds, prove_bounds
from causalsym.bounding.limits import ROUNDING
from causalsym.errors import DataError, QueryError
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.sentences import assumptions, bound_assumption_sentences, header_of
from causalsym.identification.outcome import Outcome
from causalsym.identification.stated import NO_MODEL
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.premises import Question
from causalsym.language.proofs import Proof
from causalsym.language.terms import Expr
from causalsym.progress import shows_progress
from causalsym.render import proofs
from causalsym.render.latex import LatexStyle, latex_lines


@shows_progress
class Formula(Expression):
    """A bound, or one side of an inequality, written in a question's available distributions.

    `evaluate` reads data under the question's premises, as an estimand does.
    """

    def __init__(self, tree: Expr, question: Question) -> None:
        super().__init__(tree, question.graph)
        self._question = question

    def evaluate(
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
        *,
        drop_missing: bool = False,
    ) -> float:
        from causalsym.tables.evaluation import evaluate_on

        ours, asked = e.free_symbols(self.tree), e.free_symbols(self._question.query)
        spare = [symbol for symbol in (*ours, *asked) if (symbol in ours) != (symbol in asked)]
        return evaluate_on(
            self.tree,
            data,
            values,
            weight,
            arbitrary=spare,
            premises=self._question,
            drop_missing=drop_missing,
        )


@shows_progress
@dataclass(frozen=True, repr=False)
class Inequality:
    """A testable constraint: `left <= right` in every model, for every value of the symbols."""

    left: Expression
    right: Expression

    def __repr__(self) -> str:
        return f"{self.left} <= {self.right}"

    def latex(self, **style: Any) -> str:
        """Return the inequality as LaTeX. `style` takes the options of `Expression.latex`."""
        return rf"{self.left.latex(**style)} \le {self.right.latex(**style)}"

    def to_sympy(self, levels: Mapping[str, int] | None = None) -> Any:
        """Return the inequality in sympy. `levels` is as for `Expression.to_sympy`."""
        return self.left.to_sympy(levels) <= self.right.to_sympy(levels)


@shows_progress
class FormulaBounds:
    """Formulas `lower` and `upper` such that `lower <= query <= upper` in every model.

    Either is None if no such bound was found. For an identified query, both are the estimand.
    """

    def __init__(self, outcome: Outcome) -> None:
        question = outcome.question
        if isinstance(outcome, LinearOutcome):
            raise QueryError("bounds are for variables with declared levels, not for linear=True")
        if outcome.reason == NO_MODEL:
            raise QueryError(f"there are no bounds: {NO_MODEL}")
        if outcome.zero:
            raise QueryError(f"the query is undefined: {outcome.reason}")
        self.query = Expression(question.query, question.graph)
        self.assumptions = assumptions(outcome)
        self._question, self._theorem = question, outcome.theorem
        self._proved = proved = None if outcome.theorem else prove_bounds(question)
        self.lower: Expression | None = None if proved else Estimand(outcome)
        self.upper: Expression | None = self.lower
        self.sharp = not (proved and proved.doubt)
        """True if no narrower bounds follow from the assumptions. False if some may."""
        self.reason = "The bounds are sharp: the query is identified."
        if proved:
            self.assumptions += bound_assumption_sentences(question, proved.theorems)
            ends, self.reason = (proved.lower, proved.upper), reason_for(proved)
            self.lower, self.upper = (Formula(x.right, question) if x else None for x in ends)

    @cached_property
    def inequalities(self) -> tuple[Inequality, ...]:
        """Testable constraints on the distributions, such as the instrumental inequality."""
        return tuple(
            Inequality(Formula(each.left, self._question), Formula(each.right, self._question))
            for each in (self._proved.conditions if self._proved else ())
        )

    @cached_property
    def derivation(self) -> Derivation | None:
        """The proofs of both bounds and of the `inequalities`. None if no bound was found."""
        if self._theorem:
            return Derivation(self._theorem)
        return (
            BoundsDerivation(self._proved) if self._proved and (self.lower or self.upper) else None
        )

    def evaluate(
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
        *,
        drop_missing: bool = False,
    ) -> tuple[float, float]:
        """Return the lower and the upper bound on data. A missing bound is infinite.

        The arguments are those of `Estimand.evaluate`. Data that break one of the `inequalities`
        raise a `DataError`.
        """

        def on_data(formula: Expression) -> float:
            return formula.evaluate(data, values, weight, drop_missing=drop_missing)

        asked = e.free_symbols(self._question.query)
        for each in self.inequalities:
            excess = e.Extreme("max", (e.ZERO, e.subtract(each.left.tree, each.right.tree)))
            strata = [symbol for symbol in e.free_symbols(excess) if symbol not in asked]
            if (gap := on_data(Formula(e.sum_over(strata, excess), self._question))) > ROUNDING:
                raise DataError(
                    f"the data break {each}, by {gap:.3g}, so no model gives them and there are "
                    "no bounds. cs.bounds tells whether sampling noise could explain it"
                )
        lower, upper = self.lower, self.upper
        low, high = on_data(lower) if lower else -inf, on_data(upper) if upper else inf
        query = expand(self._question.query, self._question.graph)
        if isinstance(query, e.Probability) and (high < -ROUNDING or low > 1 + ROUNDING):
            raise DataError(
                f"the formula for {self.query} gives {high if high < 0 else low:.3g}, which no "
                "probability can be, so no model gives these data and there are no bounds"
            )
        return low, high

    def text(self, **how: Any) -> str:
        """Return the bounds and inequalities as text. `how` is as for `Expression.text`."""
        return "\n".join(self._lines(lambda formula: formula.text(**how)))

    def _lines(self, write: Any) -> Iterator[str]:
        """Yield the lines of the text form, with each formula printed by `write`."""
        for name, end in (("lower", self.lower), ("upper", self.upper)):
            yield f"{name} bound: {write(end) if end else 'none'}"
        yield self.reason
        yield from ["The data must meet:"] * bool(self.inequalities)
        yield from (f"- {write(each.left)} <= {write(each.right)}" for each in self.inequalities)

    def __repr__(self) -> str:
        return "\n".join([f"query: {self.query}", *self._lines(str)])

    def latex(self, **style: Any) -> str:
        """Return the bounds and then the inequalities as a LaTeX `aligned` block, for maths mode.

        `style` takes the options of `Expression.latex`.
        """
        chosen, graph, rows = LatexStyle.of(style), self._question.graph, []
        claims = [(self.query, r"\geq", self.lower), (self.query, r"\leq", self.upper)]
        claims += [(each.left, r"\leq", each.right) for each in self.inequalities]
        for left, sign, right in claims:
            if right:
                first, *rest = latex_lines(right.tree, chosen, graph)
                rows.append(f"{left.latex(**{**style, 'width': None})} &{sign} {first}")
                rows += [rf"&\quad {row}" for row in rest]
        return proofs.aligned(rows or proofs.text_rows(self.reason, chosen))

    def to_json(self) -> str:
        """Return the bounds as JSON, with a "derivation" that `verify` reads.

        A bound that was not found is null.
        """
        content = {
            "query": str(self.query),
            "lower": self.lower and str(self.lower),
            "upper": self.upper and str(self.upper),
            "sharp": self.sharp,
            "reason": self.reason,
            "inequalities": [*map(str, self.inequalities)],
            "assumptions": self.assumptions,
            "derivation": self.derivation and str(self.derivation),
        }
        return json.dumps(content, indent=2, ensure_ascii=False)

    def _repr_html_(self) -> str:
        from causalsym.display import html

        claims = html.formula(self.latex(unicode=True, width=90), repr(self))
        assumed = html.folded("Assumptions", html.sentences(self.assumptions))
        return html.page(claims, html.paragraph(self.reason), assumed)


@shows_progress
class BoundsDerivation(Derivation):
    """The proof of some bounds: a chain of steps for each bound and each testable inequality.

    `start` and `end` are those of the first chain.
    """

    def __init__(self, proved: ProvedBounds, fine: bool = False) -> None:
        self._proved, self._chains = proved, chains_of(proved, fine=fine)
        first = proved.lower or proved.upper
        assert first is not None
        self.theorem, self.proof = first.theorem, first.theorem.proof
        self._graph = proved.question.graph
        self.start, self.end = (Expression(x, self._graph) for x in (first.left, first.right))
        self.lines = [line for _, lines in self._chains for line in lines]

    @cached_property
    def fine(self) -> "BoundsDerivation":
        return BoundsDerivation(self._proved, fine=True)

    @property
    def _proofs(self) -> list[Proof]:
        every = [self._proved.lower, self._proved.upper, *self._proved.conditions]
        return [inequality.theorem.proof for inequality in every if inequality]

    @property
    def _header(self) -> list[str]:
        return header_of(self._proved.question, self.start.tree)

    def __str__(self) -> str:
        texts = [proofs.proof_text([], *chain, self._graph) for chain in self._chains]
        return "\n\n".join(["\n".join(self._header), *texts])

    def latex(self, **style: Any) -> str:
        rows = latex_rows(self._chains, self._proved, LatexStyle.of(style))
        return proofs.aligned(rows, self._header)

    def _repr_html_(self) -> str:
        from causalsym.display import html, views

        chains = [views.steps(*chain, self._graph) for chain in self._chains]
        return html.page(html.verbatim("\n".join(self._header)), *chains)
