"""Checking that a proof answers a question, with a formula or by showing the query undefined."""

from causalsym.errors import ProofError
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem, replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.one_world import as_do_term
from causalsym.language.premises import Question
from causalsym.language.proofs import Proof
from causalsym.language.terms import Expr


class Unavailable(ProofError):
    """The error for a part of a formula that cannot be computed from the available tables."""

    def __init__(self, part: Expr) -> None:
        super().__init__("the available tables do not give every part of the formula")
        self.part = part


def check_formula(question: Question, proof: Proof) -> Theorem:
    """Check that the proof leads from the query to a formula that the available tables give."""
    if proof.start is not question.query:
        raise ProofError("the derivation does not start from the query")
    theorem = replay(proof, question.granted, from_start=True)
    for part in e.parts_of(proof.end):
        if not _is_available(part, question):
            raise Unavailable(part)
    return theorem


def _is_available(part: Expr, question: Question) -> bool:
    """Whether the tables give one node of a formula: a term's value, or a sum's levels."""
    tables, hidden = question.available, question.graph.hidden
    if isinstance(part, e.Sum):  # It needs the levels of what it runs over.
        names = [symbol.variable for symbol in part.bound if symbol.variable not in question.levels]
        if tables is None:
            return hidden.isdisjoint(names)
        return all(any(table.ranges_over(name) for table in tables) for name in names)
    if not isinstance(part, (e.Probability, e.Expectation, e.Effect, e.Parameter)):
        return True
    if (term := as_do_term(part)) is None:
        return False
    if tables is None:
        return hidden.isdisjoint([*term.head, *term.given, *term.do])
    return any(table.holds(term) for table in tables)


def check_undefined(question: Question, proof: Proof) -> Theorem:
    """Check that the proof reduces to 0 a divisor or a condition that the query needs."""
    if proof.end is not e.ZERO or question.comparisons:
        raise ProofError("the derivation does not show that something is always 0")
    obligations = Obligations(question.granted, types.check(question, question.query))
    if proof.start not in obligations.required(question.query):
        raise ProofError("the query may have a value where that is 0")
    return replay(proof, question.granted)
