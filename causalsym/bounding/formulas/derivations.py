"""Present proved bounds as chains of a derivation, and say whether they are sharp."""

from collections.abc import Iterator

from causalsym.bounding.formulas.proofs import Inequality, ProvedBounds
from causalsym.language.proofs import Proof, steps_in
from causalsym.language.terms import Expr
from causalsym.render import proofs
from causalsym.render.latex import LatexStyle
from causalsym.render.proof_lines import Line, lines_of

Chain = tuple[Expr, list[Line]]
"""The expression that starts a chain of (in)equalities, and the lines that follow it."""

_BY_TYPES = ("total probability", "consistency", "monotonicity", "assumption")


def chains_of(proved: ProvedBounds, *, fine: bool = False) -> list[Chain]:
    """Return a chain for each bound and each testable inequality. `fine` shows every step."""
    every = filter(None, [proved.lower, proved.upper, *proved.conditions])
    return [(each.left, list(_lines(each, fine))) for each in every]


def _lines(inequality: Inequality, fine: bool) -> Iterator[Line]:
    def equalities(proof: Proof) -> list[Line]:
        is_empty = proof.start is proof.end
        return [] if is_empty else lines_of(proof, inequality.theorem.licence, fine=fine)

    used = {step.rule for step in steps_in(inequality.step)}
    rules = tuple([rule for rule in _BY_TYPES if rule in used]) or ("algebra",)
    yield from equalities(inequality.before)
    yield Line(inequality.after.start, rules, sign=inequality.sign)
    yield from equalities(inequality.after)


def latex_rows(chains: list[Chain], proved: ProvedBounds, style: LatexStyle) -> list[str]:
    """Return the LaTeX rows of the chains, for one aligned display."""
    rows: list[str] = []
    for start, lines in chains:
        rows += proofs.proof_rows(start, lines, style, proved.question.graph, follows=bool(rows))
    return rows


def reason_for(proved: ProvedBounds) -> str:
    """Return the sentence that says whether the bounds are sharp, or why one is missing."""
    if missing := [end for end in ("lower", "upper") if not getattr(proved, end)]:
        return f"No {' or '.join(missing)} bound was found: {proved.doubt}."
    if proved.doubt:
        return f"These are outer bounds, which may not be sharp: {proved.doubt}."
    return "The bounds are sharp: no narrower ones follow from the assumptions and the tables."
