"""Checks a certificate that a query is identified in linear models, and writes the formula.

The formula is built from the certificate, so the two cannot differ. There is one rule. Take a
residual `T - b X` (the *target*), k variables (the *columns*), and k + 1 variables or residuals
(the *rows*). If k nodes cut every trek from the rows to the columns and the target, then the square
matrix of those covariances is singular. Its determinant is linear in b, so b is a ratio of two
determinants. Regression, instruments and the half-trek criterion are all cases of this rule.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from causalsym.errors import ProofError
from causalsym.kernel.docalculus import separated
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, walk
from causalsym.language.node import Node, postorder, replace
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr, Variable
from causalsym.linear.kernel.algebra import MINUS, Residue, plus, times
from causalsym.linear.kernel.models import LinearEvaluator, generic_model, generic_values
from causalsym.linear.kernel.queries import Contrast, LinearQuestion
from causalsym.linear.kernel.treks import Coefficient, Cut, Residual, Sources, residual

MAX_ENTRIES = 40_000


@dataclass(frozen=True)
class Step:
    """One use of trek separation, which identifies the coefficient of `cause` in `target`."""

    cause: str
    target: Residual
    rows: tuple[Residual, ...]
    columns: tuple[str, ...]
    cut: Cut = Cut()  # noqa: RUF009

    @property
    def coefficient(self) -> Coefficient:
        return self.target.coefficients[self.cause]

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The variables that the step conditions on: those that are both rows and columns."""
        plain = {row.variable for row in self.rows if not row.edges}
        return tuple([name for name in self.columns if name in plain])

    @property
    def instruments(self) -> list[Residual]:
        """The rows that are not in `given`."""
        given = set(self.given)
        return [row for row in self.rows if row.edges or row.variable not in given]

    @property
    def is_regression(self) -> bool:
        return self.instruments == [Residual(self.cause)]

    @property
    def needs(self) -> list[Coefficient]:
        """The coefficients that earlier steps must identify before this step can be used."""
        others = [b for cause, b in self.target.coefficients.items() if cause != self.cause]
        return [*others, *[b for row in self.rows for b in row.coefficients.values()]]


@dataclass(frozen=True)
class Certificate:
    """The evidence that a query is identified: steps, each after the steps that it needs."""

    steps: tuple[Step, ...] = ()
    shortcuts: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Pairs of a variable and the ancestors substituted out of its equation; see `equation`."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A checked result: the query equals `estimand` in every linear model where no divisor is 0."""

    question: LinearQuestion
    certificate: Certificate
    in_coefficients: Expr
    """The query, in the coefficients that the steps give."""
    formulas: Mapping[Coefficient, Expr]
    """The formula of each of those coefficients, in covariances."""
    estimand: Expr


def check_formula(question: LinearQuestion, certificate: Certificate) -> Solution:
    """The solution that the certificate gives for the query.

    Raises `ProofError` if it gives none.
    """
    graph, meaning = question.model_graph, question.meaning
    known: dict[Coefficient, Expr] = {}
    sources, solver = Sources(graph), Solver(known)
    for number, step in enumerate(certificate.steps, 1):
        if fault := _fault(step, sources, known):
            raise ProofError(f"step {number} {fault}")
        known[step.coefficient] = solver.solve(step)

    def choose(contrast: Contrast) -> Equation | None:
        tried = [inner for name, inner in certificate.shortcuts if name == contrast.variable]
        found = (equation(contrast, inner) for inner in [*tried, ()])
        return next((terms for terms in found if terms and all(b in known for b in terms[1])), None)

    in_coefficients = expand_contrasts(meaning, choose)
    estimand = replace(in_coefficients, known, e.is_leaf)
    values = LinearEvaluator(generic_model(graph), generic_values(question.query), Residue.of)
    try:
        for step in certificate.steps:
            # A formula that has a value equals its coefficient, which is cheaper to evaluate.
            if _is_relevant(step, graph):
                values.equate(known[step.coefficient], step.coefficient)
        for formula in *known.values(), estimand:
            values(formula)
    except ZeroDivisionError:
        raise ProofError("no model was found in which the formula has a value") from None
    return Solution(question, certificate, in_coefficients, known, estimand)


def _is_relevant(step: Step, graph: Diagram) -> bool:
    """Whether the step has one variable as its instrument, with an open path to the cause.

    Its divisor is then their partial covariance, which is not 0 in almost all models (Spirtes and
    others, 1998). In a regression it is a variance.
    """
    row, *others = step.instruments
    given = tuple(map(Variable, step.given))
    apart = Independence((Variable(row.variable),), (Variable(step.cause),), given)
    return not others and not row.edges and not separated(graph, apart)


def _is_well_formed(graph: Diagram, node: Residual) -> bool:
    """Whether a residual uses only this graph's nodes and edges, and is in standard form."""
    edges = all(parent in graph.parents.get(child, ()) for parent, child in node.edges)
    return node.variable in graph.rank and edges and node is residual(node.variable, node.edges)


def _fault(step: Step, sources: Sources, known: Collection[Coefficient]) -> str | None:
    """Return why `step` is not a valid use of the rule, or None if it is valid.

    `known` holds the coefficients that earlier steps identify.
    """
    graph, columns = sources.graph, [*map(Residual, step.columns), step.target]
    if not all(_is_well_formed(graph, node) for node in (*step.rows, *columns)):
        return "names a variable or an edge that the graph lacks"
    if step.cause not in step.target.coefficients or step.coefficient in known:
        return f"has no new coefficient of {step.cause} to find"
    read = [name for node in (*step.rows, *columns) for name in (node.variable, *node.coefficients)]
    if not graph.hidden.isdisjoint(read):
        return "reads a variable that is not measured"
    if not all(coefficient in known for coefficient in step.needs):
        return "uses a coefficient that no earlier step gives"
    if (
        not len(step.rows)
        == len(set(step.rows))
        == len({*step.columns, step.cause})
        == len(columns)
    ):
        return "needs different rows and columns, and one row more than it has columns"
    if not walk([*step.rows, *columns], sources).keys() >= {*step.cut.up, *step.cut.down}:
        return "cuts a node that no trek passes"
    if step.cut.size >= len(step.rows) or not sources.separated(step.rows, columns, step.cut):
        return "does not cut every trek with fewer nodes than it has rows"
    return None


Pivots = tuple[tuple[Residual, str], ...]
"""The (row, column) positions that have been eliminated so far, in order."""


class Solver:
    """Writes a step's coefficient as a formula in covariances, by symbolic Gaussian elimination.

    `known` has the expression to write for each earlier coefficient. Matrix entries are cached, so
    that steps share them.
    """

    def __init__(self, known: Mapping[Coefficient, Expr]) -> None:
        self._known, self._entry = known, cache(self._new_entry)
        self._budget = Budget(MAX_ENTRIES, "the formula needs more than {} steps of elimination")

    def solve(self, step: Step) -> e.Ratio:
        """Return the step's coefficient as a ratio of determinants whose common pivots cancel."""
        *rows, last = step.instruments
        pivots = tuple(zip(rows, [v for v in step.columns if v not in step.given], strict=True))
        self._budget.spend(len(pivots) ** 2)

        def entry(name: str) -> Expr:
            if len(pivots) != 1:
                return self._entry(last, name, step.given, pivots)
            [(row, column)] = pivots  # Two instruments read best as two plain determinants.
            a, b, c, d = (
                self._entry(r, v, step.given, ()) for r in (row, last) for v in (column, name)
            )
            return plus([times(a, d), times(MINUS, b, c)])

        return e.Ratio(self._apply_to_residual(step.target, entry, step.cause), entry(step.cause))

    def _apply_to_residual(
        self, node: Residual, entry: Callable[[str], Expr], without: str | None = None
    ) -> Expr:
        """Return `entry(Y) - b1 entry(X1) - ...` for the residual `Y - b1 X1 - ...`.

        The term for the cause `without` is left out.
        """
        others = [(b, v) for v, b in node.coefficients.items() if v != without]
        return plus(
            [entry(node.variable), *[times(MINUS, self._known[b], entry(v)) for b, v in others]]
        )

    def _new_entry(self, row: Residual, name: str, given: tuple[str, ...], pivots: Pivots) -> Expr:
        """Return the covariance of `row` and `name` given `given`, after eliminating `pivots`."""
        self._budget.spend()
        if name in given:
            return e.ZERO
        if not pivots:
            return self._apply_to_residual(
                row, lambda v: e.ZERO if v in given else e.Covariance(v, name, given)
            )
        top, column = pivots[-1]
        a, b, c, d = (
            self._entry(r, v, given, pivots[:-1]) for r in (top, row) for v in (column, name)
        )
        return e.subtract(d, e.Product((e.Ratio(c, a), b)))


Equation = tuple[Residual, dict[Coefficient, Contrast]]
"""A variable's residual, and for each of its coefficients the contrast that it multiplies."""


def equation(contrast: Contrast, through: Iterable[str]) -> Equation | None:
    """Write `contrast`, less its offset, as coefficients times the contrasts of its causes.

    The variables in `through` are substituted out, so the causes are the nearest ancestors outside
    it. Returns None if two paths carry different contrasts of one variable, or if a variable that
    is substituted out has an offset.
    """
    through, met, edges = set(through), {contrast.variable: contrast}, []
    inner = [contrast]
    for below in inner:
        for above in below.parents:
            edges.append((above.variable, below.variable))
            if above.variable not in met and above.variable in through:
                inner.append(above)
            if met.setdefault(above.variable, above) is not above:
                return None
    if any(above.offset is not e.ZERO for above in inner[1:]):
        return None
    whole = residual(contrast.variable, edges)
    return whole, {b: met[cause] for cause, b in whole.coefficients.items()}


def expand_contrasts(meaning: Expr, choose: Callable[[Contrast], Equation | None]) -> Expr:
    """Return `meaning` with each contrast written in coefficients, by the equations from `choose`.

    Raises `ProofError` if `choose` gives None for a contrast that is needed.
    """
    changes: dict[Node, Expr] = {}
    for whole in contrasts_in(meaning):
        parts = [node for node in postorder(whole) if isinstance(node, Contrast)]
        offsets = {part.offset for part in parts} - {e.ZERO}
        common = offsets.pop() if len(offsets) == 1 else e.ONE  # It is written once, as a factor.
        written: dict[Contrast, Expr] = {}
        for part in parts:
            found = choose(part) if part.parents else (Residual(part.variable), {})
            if found and all(above in written for above in found[1].values()):
                passed = [times(written[above], b) for b, above in found[1].items()]
                written[part] = plus([e.ONE if part.offset is common else part.offset, *passed])
        if whole not in written:
            raise ProofError("the steps do not give every coefficient that the query needs")
        changes[whole] = times(common, written[whole])
    return replace(meaning, changes, e.is_leaf)


def contrasts_in(meaning: Expr) -> Sequence[Contrast]:
    """Return the outermost contrasts in `meaning`, without the contrasts of their parents."""
    return [node for node in e.parts_of(meaning) if isinstance(node, Contrast)]


def in_edges(question: LinearQuestion) -> Expr:
    """Return the query in the coefficients of single edges, so that any model can evaluate it."""
    return expand_contrasts(question.meaning, lambda part: equation(part, ()))
