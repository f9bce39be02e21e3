"""What `identify` returns with `linear=True`: linear versions of the answer and its parts."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from numbers import Rational, Real
from typing import Any

from causalsym.api.answer import Answer
from causalsym.api.derivation import Derivation, DerivationStep
from causalsym.api.estimand import Estimand
from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import as_graph
from causalsym.api.witness import Witness
from causalsym.errors import QueryError
from causalsym.explanation.linear import LinearOutcome
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.premises import Question, observation
from causalsym.language.statements import Equality
from causalsym.language.terms import Expr, Level, Literal
from causalsym.linear.engine import solve, verdict_from_evidence
from causalsym.linear.kernel.formulas import in_edges
from causalsym.linear.kernel.models import LinearEvaluator, Parameters
from causalsym.linear.kernel.queries import LinearQuestion
from causalsym.linear.kernel.treks import Residual
from causalsym.linear.printing import model_rows, model_text
from causalsym.progress import shows_progress
from causalsym.render import proofs
from causalsym.render.latex import LatexStyle, latex_lines, to_latex
from causalsym.render.text import to_text


def answer_to(question: Question, adjust: Sequence[str] | None) -> "LinearAnswer":
    """Identify a question's query in linear models, adjusting for `adjust` if that is given."""
    return LinearAnswer(LinearOutcome.of(solve(LinearQuestion.of(question), adjust)))


@shows_progress
class LinearAnswer(Answer):
    """The result of `identify` with `linear=True`. Its members are those of `Answer`."""

    outcome: LinearOutcome

    def __init__(self, outcome: LinearOutcome) -> None:
        super().__init__(outcome)
        self.estimand = LinearEstimand(outcome) if outcome.estimand else None
        self.witness = LinearWitness(outcome) if outcome.moving else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.outcome,)

    @cached_property
    def derivation(self) -> "LinearDerivation | None":
        return LinearDerivation(self.outcome) if self else None

    def to_json(self, *, proof: bool = True) -> str:
        from causalsym.verification.saved.linear import save

        return save(self.outcome, proof)


@shows_progress
class LinearEstimand(Estimand):
    """A formula in the covariances and means of the observed variables."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._outcome,)

    @property
    def distributions(self) -> tuple[str, ...]:
        return tuple(map(to_text, self._outcome.question.available or ()))

    def evaluate(
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
        *,
        drop_missing: bool = False,
    ) -> float:
        """Return the estimand's value at the sample means and covariances of the frame `data`.

        `values` gives each symbol a number, `weight` names a column of counts or weights, and
        `drop_missing` leaves out incomplete rows.
        """
        from causalsym.estimation.linear.study import evaluate_solution

        assert isinstance(self._outcome, LinearOutcome) and self._outcome.finding.solution
        return evaluate_solution(self._outcome.finding.solution, data, values, weight, drop_missing)

    def _influence_values(self, influence: Expr, data: Any, values: Any, weight: Any) -> Any:
        from causalsym.estimation.linear.study import influence_in_rows

        assert isinstance(self._outcome, LinearOutcome) and self._outcome.finding.solution
        return influence_in_rows(self._outcome.finding.solution, influence, data, values, weight)


@shows_progress
class LinearDerivation(Derivation):
    """A derivation that writes each coefficient in covariances, then the query in coefficients."""

    def __init__(self, outcome: LinearOutcome) -> None:
        assert outcome.estimand is not None
        self._outcome, self._graph = outcome, outcome.question.graph
        self.start = Expression(outcome.question.query, self._graph)
        self.end = Expression(outcome.estimand, self._graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._outcome,)

    @property
    def steps(self) -> list[DerivationStep]:
        return [
            DerivationStep(Expression(equation.right, self._graph), (rule,), (sentence,))
            for rule, sentence, equation in self._outcome.passages
        ]

    @cached_property
    def fine(self) -> "LinearDerivation":
        return self

    @property
    def divisors(self) -> list[Expression]:
        ratios = [part for part in e.parts_of(self.end.tree) if isinstance(part, e.Ratio)]
        divisors = dict.fromkeys(ratio.denominator for ratio in ratios)
        return [Expression(d, self._graph) for d in divisors if not isinstance(d, e.Number)]

    def __len__(self) -> int:
        return len(self._outcome.passages)

    def __str__(self) -> str:
        from causalsym.verification.saved.linear import derivation_text

        return derivation_text(self._outcome)

    def latex(self, **style: Any) -> str:
        return proofs.aligned(self._rows(LatexStyle.of(style)))

    def _rows(self, style: LatexStyle) -> Iterator[str]:
        from causalsym.display.selection import with_arrows

        for _, sentence, equation in self._outcome.passages:
            yield from proofs.text_rows(with_arrows(sentence), style)
            yield from (rf"&\quad {row}" for row in latex_lines(equation, style, self._graph))

    def _repr_html_(self) -> str:
        from causalsym.display import answers, html

        return html.page(*answers.passages(self._outcome))


@shows_progress
class LinearModel:
    """A linear structural equation model with exact rational parameters."""

    def __init__(self, parameters: Parameters, graph: Diagram) -> None:
        self._parameters, self.graph = parameters, as_graph(graph)

    @property
    def coefficients(self) -> dict[Edge, Fraction]:
        """The path coefficient of each directed edge, keyed by (cause, effect)."""
        return {edge: Fraction(self._parameters.coefficients[edge]) for edge in self.graph.directed}

    @property
    def error_covariances(self) -> dict[Edge, Fraction]:
        """The covariances of the error terms, keyed by pairs of names.

        `(A, A)` has the variance of A's error. An edge `A <-> B` is listed in both orders.
        """
        found = self._parameters.errors.items()
        return {ends: Fraction(value) for (a, b), value in found for ends in ((a, b), (b, a))}

    @property
    def means(self) -> dict[str, Fraction]:
        """The mean of each variable."""
        return {name: Fraction(self._parameters.means.get(name, 0)) for name in self.graph.nodes}

    def covariance(self, first: str, second: str) -> Fraction:
        """Return the covariance of the variables named `first` and `second`."""
        self.graph.require([first, second])
        return Fraction(self._parameters.covariances(Residual(first)).get(second, 0))

    def covariances(self) -> dict[str, dict[str, Fraction]]:
        """Return the covariance matrix of the observed variables, as a dict of dicts."""
        names = [name for name in self.graph.nodes if name not in self._parameters.graph.hidden]
        return {a: {b: self.covariance(a, b) for b in names} for a in names}

    def evaluate(
        self, query: str | Expression, values: Mapping[str, Any] | None = None
    ) -> Fraction:
        """Return the exact value in this model of a query, or of a formula in covariances.

        `values` gives each symbol of `query` a number, as in `{"x": 1}`.
        """
        tree, whole = as_tree(query, self.graph), self.graph.with_observed(self.graph.rank)
        symbols = {}
        for symbol in e.free_symbols(tree):
            value = (values or {}).get(symbol.name)
            if not isinstance(value, Real):
                raise QueryError(
                    f'{symbol.name} needs a number: pass values={{"{symbol.name}": 1}}'
                )
            symbols[symbol] = Fraction(value if isinstance(value, Rational) else str(value))
        try:
            if not any(isinstance(part, e.Covariance) for part in e.parts_of(tree)):
                question = LinearQuestion(graph=whole, query=tree, available=observation(whole))
                if verdict_from_evidence(question, None).is_undefined:
                    raise ZeroDivisionError
                tree = in_edges(question)
            return Fraction(LinearEvaluator(self._parameters, symbols)(tree))
        except ZeroDivisionError:
            raise QueryError("in this model the formula divides by 0") from None

    def __repr__(self) -> str:
        return model_text(self._parameters, self.graph)

    def latex(self, **style: Any) -> str:
        """Return the equations as LaTeX. `style` takes the options of `Expression.latex`."""
        return proofs.aligned(model_rows(self._parameters, self.graph, LatexStyle.of(style)))


@shows_progress
class LinearWitness(Witness):
    """The proof of a linear "no": two models with equal covariances that differ on the query.

    `paths` has the edges whose coefficients differ between the models.
    """

    outcome: LinearOutcome

    def __init__(self, outcome: LinearOutcome) -> None:
        assert outcome.finding.pair and outcome.finding.results
        self.outcome, self._pair, self._results = (
            outcome,
            outcome.finding.pair,
            outcome.finding.results,
        )
        self.kind, self.paths, self.district = "equal covariances", outcome.moving, ()
        self.variables = tuple(dict.fromkeys(name for edge in outcome.moving for name in edge))

    @property
    def experiments_help(self) -> None:
        """Always None: linear answers draw on observation alone."""

    @property
    def identified_if_binary(self) -> tuple[str, ...]:
        return ()

    def models(self) -> tuple[LinearModel, LinearModel]:  # type: ignore[override]
        graph = self.outcome.question.graph
        return LinearModel(self._pair.first, graph), LinearModel(self._pair.second, graph)

    @property
    def values(self) -> dict[str, Level]:
        return {symbol.name: value for symbol, value in self._pair.values.items()}

    @property
    def results(self) -> tuple[Fraction, Fraction]:
        return self._results

    def _query_values(self) -> Iterator[tuple[Equality, LinearModel]]:
        """Yield the equation `query = value` for each of the two models, with that model."""
        values = {symbol: Literal(value) for symbol, value in self._pair.values.items()}
        query = e.substitute(self.outcome.question.query, values)
        for model, result in zip(self.models(), self.results, strict=True):
            yield Equality(query, e.number(result)), model

    def tables(self) -> str:
        """Return the two models as equations in text, each with its value of the query."""
        return "\n\n".join(
            f"In model {place}, {to_text(claim, graph=model.graph)}:\n\n{model}"
            for place, (claim, model) in enumerate(self._query_values(), 1)
        )

    def latex(self, **style: Any) -> str:
        rows = []
        for claim, model in self._query_values():
            rows += [to_latex(claim, LatexStyle.of(style), model.graph), model.latex(**style)]
        return "\\begin{gathered}\n" + " \\\\[2ex]\n".join(rows) + "\n\\end{gathered}"

    def __str__(self) -> str:
        return self.outcome.explanation
