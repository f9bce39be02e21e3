"""Giving a verdict to each step of a chain of equalities and inequalities.

A step is proved by `search` or `outline`, or else tried in random models, which may refute it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from causalsym.countermodels.examples import ExampleSearch
from causalsym.countermodels.random_models import is_large
from causalsym.countermodels.refuting import Counterexample, CounterexampleSearch, Evidence
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.explanation.sentences import obligations_text
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem, check, replay
from causalsym.language import types
from causalsym.language.effects import expand
from causalsym.language.expressions import ONE, ZERO, Add, Number, number, relation
from causalsym.language.node import postorder
from causalsym.language.node import replace as replaced
from causalsym.language.premises import Premises
from causalsym.language.proofs import Proof
from causalsym.language.statements import Always
from causalsym.language.terms import Expr
from causalsym.models.premises import value_in
from causalsym.render.proof_lines import distinct_licences, rule_names
from causalsym.render.proofs import licence_text
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.syntax.derivations import Claim
from causalsym.verification import diagnosis
from causalsym.verification.granting import LACKS_POSITIVITY, is_positive_enough
from causalsym.verification.judgement import Judgement
from causalsym.verification.outline import Engine, Outline
from causalsym.verification.search import HELPERS, beside, prove

MAX_TERMS = 4
"""The most terms of a side that each get a search of their own."""
_NO_EXAMPLE = "No model of the premises was found in which both sides have a value."


def judge_chain(
    claims: Sequence[Claim],
    premises: Premises,
    decide: Engine | None = None,
    treatments: Sequence[str] = (),
) -> list[Judgement]:
    """Return a verdict for each step of one chain.

    Each step is judged alone first. Verdicts are then revised where a middle line may have no
    value, so that proved steps may not add up to a proof about the chain's ends. `decide` is the
    engine that identifies under assumptions, whose derivations may then prove steps too.
    A step that is proved once some of `treatments` have the levels 0 and 1 is not refuted.
    """
    if not claims:
        return []
    ends = claims[0].left, claims[-1].right
    outline = Outline(*ends, premises, decide, is_thorough=is_large(premises))
    examples = ExampleSearch()
    verdicts = [_judge(claim, premises, outline, examples, decide, treatments) for claim in claims]
    start = 0
    for end in range(len(claims) + 1):
        if end == len(claims) or verdicts[end].status != "proved":
            verdicts[start:end] = _revise_proved_run(
                claims[start:end], verdicts[start:end], premises, examples
            )
            start = end + 1
    return [
        _as_label_verdict(c, v) if c.is_label else v for c, v in zip(claims, verdicts, strict=True)
    ]


def _as_label_verdict(claim: Claim, verdict: Judgement) -> Judgement:
    """Adapt a verdict to an equation that comes from the label of an underbrace.

    A label that may be meant only in its context is "unknown" where it is false on its own.
    """
    note = "This is what the label of a brace says."
    if claim.may_be_local and verdict.status == "refuted":
        note += " As an equation on its own it is false, but it may be meant only where it stands."
        verdict = replace(verdict, status="unknown", counterexample=None)
    return replace(verdict, notes=(note, *verdict.notes))


def _judge(
    claim: Claim,
    premises: Premises,
    outline: Outline,
    examples: ExampleSearch,
    decide: Engine | None,
    treatments: Sequence[str],
) -> Judgement:
    """Return the verdict on one step, ignoring the steps around it.

    A step that is neither proved nor refuted is last tried as a query and its formula.
    """
    sides = claim.left, claim.right
    verdict = Judgement("unknown", sides, line=claim.line, reason=claim.reason, sign=claim.sign)
    if zero := _zero_divisor(sides, premises):
        shown = to_text(zero, graph=premises.graph)
        return replace(verdict, notes=(f"A side has no value: {shown} is 0 in every model.",))
    trial = CounterexampleSearch(*sides, premises, claim.sign)
    equation, is_spelled_out = _as_equation(*sides, claim.sign), claim.is_spelled_out
    # With no rule named, the search finds the plainest proof, where it is quick enough.
    is_outlined = claim.sign == "=" and (claim.rules or is_large(premises))
    theorem = outline.prove(*sides, claim.rules) if is_outlined else None
    theorem = theorem or prove(
        *equation, premises, claim.rules, is_spelled_out=is_spelled_out, is_false=trial.is_false
    )
    if not theorem and claim.sign == "=" and not trial.is_false():
        theorem = _term_by_term(*sides, premises)
    evidence = Evidence() if theorem else trial.evidence()
    if not (theorem or evidence.counterexample) and claim.sign == "=":
        theorem = Outline(*sides, premises, decide, is_thorough=True).prove(*sides, ())
    if not (theorem or evidence.counterexample):
        theorem = _without_unit_equations(equation, premises, is_spelled_out)
    if theorem:
        # The proof may have done without a side condition that the example must still meet.
        stated = replace(theorem, premises=premises)
        if (theorem.may_be_empty or premises.comparisons) and not examples.has_example(stated):
            return replace(verdict, notes=(_NO_EXAMPLE,))
        return _proved(verdict, claim, theorem)
    verdict = _from_models(verdict, evidence, premises)
    found = verdict.counterexample
    if found and claim.sign == "=" and (note := _rounding_note(sides, found, premises)):
        return replace(verdict, status="unknown", counterexample=None, notes=(note,))
    if found and (lines := diagnosis.missing_lines(claim, premises, found, treatments)):
        cause = "It fails only in a case that the text may mean to leave out."
        note = f"{cause} If so, add  {'  and  '.join(lines)}  to the header, and it is proved."
        verdict = replace(verdict, notes=(note,))
        binary = {f"levels: {name} = 0, 1" for name in treatments}
        if all(line.startswith("assume:") for line in lines) or binary.issuperset(lines):
            # Authors rarely say that x' is not x, or is below it, or that a treatment is 0 or 1.
            return replace(verdict, status="unknown", counterexample=None)
    failure = diagnosis.failed_rule(claim, premises, guess=bool(claim.rules))
    failure = failure or diagnosis.false_licence(claim, premises)
    return _with_failure(verdict, failure, premises) if failure else verdict


def _without_unit_equations(
    equation: tuple[Expr, Expr], premises: Premises, is_spelled_out: bool
) -> Theorem | None:
    """Return a proof of `equation` that uses no assumed equation about units, or None.

    A redundant assumption, such as `Y = A Y(1) + (1-A) Y(0)`, can lead the search astray.
    """
    kept = [
        stated
        for stated in premises.assumptions
        if not (isinstance(stated, Always) and getattr(stated.claim, "sign", "=") == "=")
    ]
    if len(kept) == len(premises.assumptions):
        return None
    fewer = replace(premises, assumptions=tuple(kept))
    if found := prove(*equation, fewer, is_spelled_out=is_spelled_out):
        with suppress(ProofError, LimitError):
            return replay(found.proof, beside(premises, *equation))
    return None


def _rounding_note(sides: Sequence[Expr], found: Counterexample, premises: Premises) -> str:
    """Return a note if rounding the decimals of one side explains the gap between `sides`.

    The note is empty if the gap in `found` is too wide for that, or is so in another model.
    """
    gap = abs(found.results[0] - found.results[1])
    for side, value in zip(sides, found.results, strict=True):
        decimals = [x for x in postorder(side) if isinstance(x, Number) and x.value.denominator > 1]
        whole = expand(side, premises.graph) if decimals else side
        slack = sum((_rounding_error(whole, x, value, found) for x in decimals), Fraction(0))
        # A tie may be rounded either way, but 0.5 - 0.3 = 0.3 would need two opposite ties.
        is_near = gap < slack or (gap == slack and len(decimals) == 1)
        if is_near and not _can_differ_by(sides, 2 * slack, premises):
            digits = listed([to_text(x) for x in decimals])
            return f"The step is right to the digits of {digits}, but = means exactly."
    return ""


def _rounding_error(
    side: Expr, decimal: Number, value: Fraction, found: Counterexample
) -> Fraction:
    """Return how far half a unit in the last place of `decimal` can move `side` from `value`."""
    half = Fraction(1, 2 * 10 ** len(to_text(decimal).partition(".")[2]))
    moved = (replaced(side, {decimal: Number(decimal.value + shift)}) for shift in (half, -half))
    results = (value_in(found.model, one, found.values) for one in moved)
    return max((abs(x - value) for x in results if x is not None), default=Fraction(0))


def _can_differ_by(sides: Sequence[Expr], gap: Fraction, premises: Premises) -> bool:
    """Whether a model of `premises` is found in which `sides` are more than `gap` apart.

    The first counterexample to `P(X=1) = 0.5` may be near 0.5 by chance.
    """
    searches = (
        CounterexampleSearch(one, Add((other, number(gap))), premises, "<=")
        for one, other in (sides, sides[::-1])
    )
    return any(search.is_false() for search in searches)


def _term_by_term(left: Expr, right: Expr, premises: Premises) -> Theorem | None:
    """Prove `A - B = C - D` from A = C and B = D, which may each need another method."""
    if not (isinstance(left, Add) and isinstance(right, Add)):
        return None
    if not len(left.terms) == len(right.terms) <= MAX_TERMS:
        return None
    pairs = list(zip(left.terms, right.terms, strict=True))
    if any(a is not b and CounterexampleSearch(a, b, premises, "=").is_false() for a, b in pairs):
        return None
    parts = {}
    for place, (ours, theirs) in enumerate(pairs):
        if not (found := prove(ours, theirs, premises)):
            return None
        parts[place] = _concatenated([found.proof], ours)
    with suppress(ProofError, LimitError):
        return replay(inside(left, parts), beside(premises, left, right))
    return None


def _as_equation(left: Expr, right: Expr, sign: str) -> tuple[Expr, Expr]:
    """The claim as an equation. An inequality becomes "its indicator is 1"."""
    return (left, right) if sign == "=" else (relation(left, sign, right), ONE)


def _zero_divisor(sides: Iterable[Expr], premises: Premises) -> Expr | None:
    """Return a divisor or condition of the sides that one rule shows to be always 0, or None.

    A condition that is multiplied by its own probability does not count.
    """
    obligations = Obligations(premises)
    for divisor in (divisor for side in sides for divisor in obligations.required(side)):
        for rule in ("algebra", "consistency", "monotonicity", "assumption"):
            with suppress(ProofError, LimitError):
                check(rule, divisor, ZERO, beside(premises, *sides))
                return divisor
    return None


def _proved(verdict: Judgement, claim: Claim, theorem: Theorem) -> Judgement:
    """Return `verdict` as proved by `theorem`, saying whether the author's reason is right."""
    premises, graph = theorem.premises, theorem.premises.graph
    used = rule_names(diagnosis.rules_in(theorem))
    licences = tuple(
        [licence_text(node, graph) for node in distinct_licences(theorem.licences.values())]
    )
    verdict = replace(verdict, status="proved", rules=used, licences=licences, theorem=theorem)
    verdict = replace(verdict, obligations=tuple(obligations_text(theorem)))
    if not claim.rules:
        note = f'Its reason, "{claim.reason}", names no known rule, and was not checked.'
        return replace(verdict, notes=(note,) * bool(claim.reason))
    fits = diagnosis.named_rules_suffice(claim, theorem)
    failure = diagnosis.false_licence(claim, premises)
    # Where the author cites separations that hold, the rule may be used on other terms than ours.
    if not (failure or fits or (fits is None and claim.licences)):
        failure = diagnosis.failed_rule(claim, premises, guess=False)
    if fits is None and not failure:
        others = listed([rule for rule in used if rule not in (*claim.rules, *HELPERS)])
        note = f"No proof by the named rules alone was found; this one uses {others}."
        return replace(verdict, notes=(note,))
    if fits and not failure:
        return replace(verdict, reason_holds=True)
    main = listed([rule for rule in used if rule not in HELPERS] or used)
    note = f"The step is true, but not for the reason given: it follows by {main}."
    verdict = replace(verdict, reason_holds=False, notes=(note,))
    return _with_failure(verdict, failure, premises) if failure else verdict


def _with_failure(verdict: Judgement, failure: diagnosis.Failure, premises: Premises) -> Judgement:
    """Return `verdict` with the open path of a failed d-separation, and a note about it."""
    who = f"{failure.rule.capitalize()} needs" if failure.rule else "The reason cites"
    statement = licence_text(failure.statement, premises.graph)
    note = f"{who} {statement}, but the path {failure.path} is open."
    return replace(verdict, path=failure.path, notes=(*verdict.notes, note))


def _from_models(verdict: Judgement, evidence: Evidence, premises: Premises) -> Judgement:
    """Return `verdict` as refuted, tested or unknown, by the evidence from random models."""
    if evidence.counterexample:
        if not is_positive_enough(evidence.counterexample.model, premises):
            return replace(verdict, status="unknown", notes=(LACKS_POSITIVITY,))
        return replace(verdict, status="refuted", counterexample=evidence.counterexample)
    holds = "the sides agree" if verdict.sign == "=" else "the inequality holds"
    agreed = f"{holds} in {evidence.agreed} random model{'s' * (evidence.agreed != 1)}"
    if evidence.thorough:
        return replace(verdict, status="tested", notes=(f"No proof was found, but {agreed}.",))
    if evidence.obstacle:
        why = f"it could not be tested in full: {evidence.obstacle}"
    elif evidence.agreed:
        why = f"{agreed} that were too simple to tell"
    else:
        why = "no model of the premises in which both sides have a value"
    return replace(verdict, status="unknown", notes=(f"No proof was found, and {why}.",))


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
                notes=(_NO_EXAMPLE,),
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
            return bool(replay(_concatenated(proofs, first), beside(premises, first, last)))
        if len(places) == 1:
            # The equalities before and after the one inequality rewrite its two sides.
            [at], whole = places, _as_equation(first, last, sign)[0]
            after = _concatenated(proofs[at + 1 :], proofs[at].start.operands["<" not in sign])
            sides = [_concatenated(proofs[:at], first), after.backwards()][
                :: -1 if "<" in sign else 1
            ]
            rewrite = inside(whole, dict(enumerate(sides))).then(proofs[at])
            return bool(replay(rewrite, beside(premises, first, last)))
    return bool(prove(*_as_equation(first, last, sign), premises))


def _concatenated(proofs: Sequence[Proof], first: Expr) -> Rewrite:
    """Return the rewrite of `first` by each of `proofs` in turn."""
    steps = tuple([step for proof in proofs for step in proof.steps])
    return Rewrite(first, proofs[-1].end if proofs else first, steps)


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
    judged = _from_models(
        Judgement("unknown", sides, line=verdict.line, reason=verdict.reason, sign=verdict.sign),
        evidence,
        premises,
    )
    return replace(judged, notes=(note, *judged.notes))
