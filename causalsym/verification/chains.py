"""Judging a chain of steps, whose proofs must also add up to a proof about its two ends."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from causalsym.countermodels.examples import ExampleSearch
from causalsym.countermodels.refuting import CounterexampleSearch, Evidence
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.graphs.size import is_large
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import replay
from causalsym.language import types
from causalsym.language.expressions import Add
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr
from causalsym.render.text import to_text
from causalsym.rewriting.builder import inside, start
from causalsym.syntax.derivations import Claim
from causalsym.verification.judgement import Judgement
from causalsym.verification.judging import (
    NO_EXAMPLE,
    as_equation,
    concatenated,
    find_proof,
    from_models,
    judge_step,
)
from causalsym.verification.outline import Engine, Outline
from causalsym.verification.search import beside, prove


def judge_chain(
    claims: Sequence[Claim], premises: Premises, decide: Engine | None = None
) -> list[Judgement]:
    """Return a verdict for each step of one chain.

    Each step is judged alone first. Verdicts are then revised where a middle line may have no
    value, so that proved steps may not add up to a proof about the chain's ends. `decide` is the
    engine that identifies under assumptions, whose derivations may then prove steps too.
    """
    if not claims:
        return []
    ends = claims[0].left, claims[-1].right
    outline = Outline(*ends, premises, decide, is_thorough=is_large(premises))
    examples = ExampleSearch()
    verdicts = [judge_step(claim, premises, outline, examples, decide) for claim in claims]
    first = 0
    for end in range(len(claims) + 1):
        if end == len(claims) or verdicts[end].status != "proved":
            verdicts[first:end] = _revise_proved_run(
                claims[first:end], verdicts[first:end], premises, examples
            )
            first = end + 1
    return verdicts


def has_proof(claim: Claim, premises: Premises, decide: Engine | None) -> bool:
    """Whether one step has a proof. That is quicker than a verdict, which may need many models."""
    sides = claim.left, claim.right
    outline = Outline(*sides, premises, decide, is_thorough=is_large(premises))
    trial = CounterexampleSearch(*sides, premises, claim.sign)
    return bool(find_proof(claim, premises, outline, decide, trial.is_false))


def _revise_proved_run(
    claims: Sequence[Claim], verdicts: list[Judgement], premises: Premises, examples: ExampleSearch
) -> list[Judgement]:
    """Return the verdicts on a run of proved steps, revised where a line may have no value.

    A step holds only where both its sides have a value, so such a line can break the chain. A line
    is safe if it has a value wherever the first and the last have. Across the other lines, the safe
    lines on either side must be compared directly.
    """
    if len(claims) < 2:
        return verdicts
    lines = [claims[0].left, *(claim.right for claim in claims)]
    obligations, ends = Obligations(premises), (lines[0], lines[-1])
    # A middle line may name a level that the ends do not, and so speak of fewer models.
    typed = types.check(premises, *ends)
    typed.close()
    safe = [
        at
        for at, x in enumerate(lines)
        if obligations.is_defined_given(x, *ends) and _is_well_typed(x, typed)
    ]
    for first, last in pairwise(safe):
        sign = _overall_sign(claims[first:last]) if last > first + 1 else None
        if sign and not _ends_are_proved(
            lines[first], lines[last], sign, verdicts[first:last], premises
        ):
            evidence = CounterexampleSearch(lines[first], lines[last], premises, sign).evidence()
            verdict = replace(verdicts[last - 1], sign=sign)
            verdicts[last - 1] = _judged_from_anchor(verdict, lines[first], evidence, premises)
    if all(verdict.status == "proved" for verdict in verdicts) and all(map(obligations.of, ends)):
        # Each line may have a value somewhere, and still the two ends nowhere together.
        whole = replay(start(Add(ends)), beside(premises, *ends))
        if not examples.has_example(replace(whole, premises=premises)):
            last_step, sign = verdicts[-1], _overall_sign(claims)
            sides = ends if sign else last_step.equation
            verdicts[-1] = Judgement(
                "unknown",
                sides,
                line=last_step.line,
                notes=(NO_EXAMPLE,),
                sign=sign or last_step.sign,
            )
    return verdicts


def _overall_sign(claims: Sequence[Claim]) -> str | None:
    """Return the relation of the first line to the last; None if inequalities point both ways."""
    signs = sorted({claim.sign for claim in claims} - {"="}, key=len)
    return None if len({sign[0] for sign in signs}) > 1 else [*signs, "="][0]


def _is_well_typed(line: Expr, typed: types.Types) -> bool:
    """Whether `line` passes the type check `typed`, and so names no level that it lacks."""
    with suppress(QueryError):
        typed.check(line)
        return True
    return False


def _ends_are_proved(
    first: Expr, last: Expr, sign: str, verdicts: Sequence[Judgement], premises: Premises
) -> bool:
    """Whether `first sign last` is proved, by chaining the steps' proofs or by a new search."""
    proofs = [v.theorem.proof for v in verdicts if v.theorem]
    places = [at for at, verdict in enumerate(verdicts) if verdict.sign != "="]
    with suppress(ProofError, LimitError):
        if sign == "=":
            return bool(replay(concatenated(proofs, first), beside(premises, first, last)))
        if len(places) == 1:
            # The equalities before and after the one inequality rewrite its two sides.
            [at], whole = places, as_equation(first, last, sign)[0]
            after = concatenated(proofs[at + 1 :], proofs[at].start.operands["<" not in sign])
            sides = [concatenated(proofs[:at], first), after.backwards()][
                :: -1 if "<" in sign else 1
            ]
            rewrite = inside(whole, dict(enumerate(sides))).then(proofs[at])
            return bool(replay(rewrite, beside(premises, first, last)))
    return bool(prove(*as_equation(first, last, sign), premises))


def _judged_from_anchor(
    verdict: Judgement, anchor: Expr, evidence: Evidence, premises: Premises
) -> Judgement:
    """Return the verdict on a step that follows lines which may have no value.

    The step's right side is compared with `anchor`, the last line known to have a value.
    """
    assert verdict.equation is not None
    left, safe = (to_text(x, graph=premises.graph) for x in (verdict.equation[0], anchor))
    note = (
        f"The step holds where {left} has a value, but the lines before it may have none "
        f"where {safe} has one. So it is judged from there."
    )
    sides = anchor, verdict.equation[1]
    judged = from_models(
        Judgement("unknown", sides, line=verdict.line, reason=verdict.reason, sign=verdict.sign),
        evidence,
        premises,
    )
    return replace(judged, notes=(note, *judged.notes))
