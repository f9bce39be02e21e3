"""Find bounds as formulas and have the kernel replay their proofs.

If a bound cannot be proved, the next method is tried, which gives a wider bound.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from causalsym.bounding import limits
from causalsym.bounding.formulas.arithmetic import Bounder
from causalsym.bounding.formulas.programmes import IdentifiedTerms
from causalsym.bounding.formulas.shapes import LOWER, UPPER, Bounded, Unbounded
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.kernel.answers import check_formula
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem, replay
from causalsym.language import expressions as e
from causalsym.language.premises import Question
from causalsym.language.proofs import Proof
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.inequalities import Comparer
from causalsym.rewriting.polynomials import Multiplier, as_printed

MAX_ATTEMPTS = 6
"""One more than the ways to bound a linear combination, so that the last uses no data."""
_ONE_END = "the search stopped at the first end that was enough"


class Inequality(NamedTuple):
    """A proved inequality `left sign right`.

    `before` proves equalities from `left`, `step` proves the inequality itself, and `after` proves
    equalities that end at `right`.
    """

    theorem: Theorem
    """The theorem that the indicator of the whole inequality is 1."""
    sign: str
    before: Proof
    step: Proof
    after: Proof

    @property
    def left(self) -> Expr:
        return self.before.start

    @property
    def right(self) -> Expr:
        return self.after.end


@dataclass(frozen=True)
class ProvedBounds:
    """The proved lower and upper bounds on the query of a question."""

    question: Question
    lower: Inequality | None
    upper: Inequality | None
    """None for an end at which no bound was found."""
    doubt: str | None
    """Why the bounds may not be sharp; None if they are."""
    candidates: tuple[tuple[Expr, Expr], ...]
    """Pairs (smaller, larger): the inequalities that `conditions` tries to prove."""

    @property
    def theorems(self) -> list[Theorem]:
        return [end.theorem for end in (self.lower, self.upper) if end]

    @cached_property
    def conditions(self) -> list[Inequality]:
        """The inequalities that the tables meet in every model, proved when first asked for."""
        prover = _Prover(self.question)
        return [*filter(None, (prover.condition(*pair) for pair in self.candidates))]


def prove_bounds(
    question: Question, is_enough: Callable[[Inequality], bool] = lambda end: False
) -> ProvedBounds:
    """Return proved bounds on the question's query, as formulas in the available tables.

    Raises a `QueryError` if there is no graph, or if a variable of an unidentified term has no
    declared levels. The search stops early at an end that `is_enough`.
    """
    if not question.has_graph:
        raise QueryError("bounds need a graph")
    question = replace(question, comparisons=())  # The bounds hold at every value of a symbol.
    prover, ends = _Prover(question), {}
    doubts: list[str] = []
    conditions: dict[tuple[Expr, Expr], None] = {}
    for skipped in range(MAX_ATTEMPTS):
        bounder, failed = Bounder(prover.known, skipped), False
        for turn in (turn for turn in (LOWER, UPPER) if turn not in ends):
            try:
                bounded = bounder.bound(turn)
            except LimitError as error:
                doubts.insert(0, "it would take " * (not isinstance(error, Unbounded)) + str(error))
                continue
            if found := prover.prove(bounded, turn):
                ends[turn] = found
                if is_enough(found):
                    return ProvedBounds(question, ends.get(LOWER), ends.get(UPPER), _ONE_END, ())
            failed |= not found
        doubts += bounder.doubts
        conditions |= bounder.conditions
        if not failed:
            break
    if failed:
        doubts.insert(0, "the sign of a factor or of a divisor is not known")
    doubt = next(iter(doubts), None)
    return ProvedBounds(question, ends.get(LOWER), ends.get(UPPER), doubt, tuple(conditions))


class _Prover:
    """Proves inequalities whose bounding side is a formula in the tables of one question."""

    def __init__(self, question: Question) -> None:
        self._question, self.known, self._comparer = (
            question,
            IdentifiedTerms(question),
            Comparer(question),
        )
        self._multiplier = Multiplier(as_printed, limits.allowance(limits.MAX_CELLS, "terms"))

    def condition(self, smaller: Expr, larger: Expr) -> Inequality | None:
        """Prove the testable inequality `smaller <= larger`; None if no proof is found."""
        if not (before := self._from_tables(smaller)):
            return None
        return self.prove(Bounded(before.backwards(), larger), UPPER)

    def _from_tables(self, formula: Expr) -> Rewrite | None:
        """Rewrite a formula to one whose every term is read from a table; None if that fails."""
        proofs = [self.known.proof(term) for term in e.terms_in(formula)]
        rewrite = start(formula).within(*filter(None, proofs))
        with suppress(ProofError, LimitError):
            rewrite = rewrite.by("algebra", self._with_one_number(rewrite.end))
        with suppress(ProofError, LimitError):
            check_formula(replace(self._question, query=rewrite.end), start(rewrite.end))
            return rewrite
        return None

    def _with_one_number(self, formula: Expr) -> Expr:
        """The bound, with the summands that do not depend on the tables added up to one number."""

        def is_number(part: Expr) -> bool:
            plain = self._multiplier.multiply_out(part)
            return not e.terms_in(plain) and not Obligations(self._question).of(part)

        summands = formula.operands if isinstance(formula, e.Add) else (formula,)
        numbers = summands if is_number(formula) else [*filter(is_number, summands)]
        if not numbers:
            return formula
        total, at = self._multiplier.multiply_out(e.add(numbers)), summands.index(numbers[0])
        rest = [part for part in summands[at:] if part not in numbers]
        return e.add([*summands[:at], *[total] * (total is not e.ZERO), *rest])

    def prove(self, bounded: Bounded, turn: int) -> Inequality | None:
        """Prove that the bound holds, and replay the proof in the kernel; None if either fails."""
        before, after = bounded.rewrite, self._from_tables(bounded.bound)
        if after is None:
            return None
        high, low = (before, after.backwards())[::turn]
        if step := self._comparer.prove(high.end, low.end):
            whole = inside(e.Relation(">=", high.start, low.start), {0: high, 1: low}).then(step)
            with suppress(ProofError, LimitError):
                theorem = replay(whole, self._question)
                return Inequality(theorem, ">=" if turn == LOWER else "<=", before, step, after)
        return None
