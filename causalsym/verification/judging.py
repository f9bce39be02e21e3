"""Giving a verdict to one step, exactly as it was read.

A step is proved by `search` or `outline`, or else tried in random models, which may refute it.
What else its author may have meant is left to `readings`.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product

from causalsym.countermodels.examples import ExampleSearch
from causalsym.countermodels.refuting import CounterexampleSearch, Evidence
from causalsym.errors import LimitError, ProofError
from causalsym.explanation.sentences import obligations_text
from causalsym.graphs.size import is_large
from causalsym.identification.collector import collector_paused
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem, check, replay
from causalsym.language.expressions import ONE, ZERO, Add, Parameter, parts_of, relation, substitute
from causalsym.language.premises import Premises
from causalsym.language.proofs import Proof
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import Expr, Literal, Symbol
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
from causalsym.verification.search import NOTATION, beside, prove

MAX_TERMS = 4
"""The most terms of a side that each get a search of their own."""
NO_EXAMPLE = "No model of the premises was found in which both sides have a value."


@collector_paused()
def judge_step(
    claim: Claim,
    premises: Premises,
    outline: Outline,
    examples: ExampleSearch,
    decide: Engine | None,
) -> Judgement:
    """Return the verdict on one step, ignoring the steps around it."""
    sides = claim.left, claim.right
    verdict = Judgement("unknown", sides, line=claim.line, reason=claim.reason, sign=claim.sign)
    if zero := _zero_divisor(sides, premises):
        shown = to_text(zero, graph=premises.graph)
        return replace(verdict, notes=(f"A side has no value: {shown} is 0 in every model.",))
    trial = CounterexampleSearch(*sides, premises, claim.sign)
    if theorem := find_proof(claim, premises, outline, decide, trial.is_false):
        # The proof may have done without a side condition that the example must still meet.
        stated = replace(theorem, premises=premises)
        if (theorem.may_be_empty or premises.comparisons) and not examples.has_example(stated):
            return replace(verdict, notes=(NO_EXAMPLE,))
        return _proved(verdict, claim, theorem)
    verdict = from_models(verdict, trial.evidence(), premises)
    failure = diagnosis.failed_rule(claim, premises, guess=bool(claim.rules))
    failure = failure or diagnosis.false_licence(claim, premises)
    return _with_failure(verdict, failure, premises) if failure else verdict


def find_proof(
    claim: Claim,
    premises: Premises,
    outline: Outline,
    decide: Engine | None,
    is_false: Callable[[], bool],
) -> Theorem | None:
    """Return a proof of one step, or None. `is_false` looks briefly for a counterexample.

    A step that the usual search does not prove is also tried as a query and its formula.
    """
    sides = claim.left, claim.right
    equation, is_spelled_out = as_equation(*sides, claim.sign), claim.is_spelled_out
    # With no rule named, the search finds the plainest proof, where it is quick enough.
    is_outlined = claim.sign == "=" and (claim.rules or is_large(premises))
    theorem = outline.prove(*sides, claim.rules) if is_outlined else None
    theorem = theorem or prove(
        *equation, premises, claim.rules, is_spelled_out=is_spelled_out, is_false=is_false
    )
    if theorem or is_false():
        return theorem
    if claim.sign == "=":
        theorem = _term_by_term(*sides, premises)
        theorem = theorem or Outline(*sides, premises, decide, is_thorough=True).prove(*sides, ())
    theorem = theorem or _without_unit_equations(equation, premises, is_spelled_out)
    return theorem or _with_parameters_replaced(equation, premises, is_spelled_out)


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


def _with_parameters_replaced(
    equation: tuple[Expr, Expr], premises: Premises, is_spelled_out: bool
) -> Theorem | None:
    """Return a proof of `equation` that starts by using `e(x) = P(A=1 | x)` as a definition."""
    meanings: list[Rewrite] = []
    kept = [*premises.assumptions]
    used = [part for side in equation for part in parts_of(side) if isinstance(part, Parameter)]
    for stated, part in product(premises.assumptions, used):
        sides = stated.fields if isinstance(stated, Equality) else ()
        for name, meaning in permutations(sides, 2):
            if isinstance(name, Parameter) and len(name.arguments) == len(part.arguments):
                pairs = zip(name.arguments, part.arguments, strict=True)
                values = {
                    a.value: b.value
                    for a, b in pairs
                    if isinstance(a.value, Symbol) and isinstance(b.value, (Symbol, Literal))
                }
                if substitute(name, values) is part:
                    meanings.append(start(part).by("assumption", substitute(meaning, values)))
                    kept = [other for other in kept if other is not stated]
    there, back = (start(side).within(*meanings) for side in equation)
    fewer = replace(premises, assumptions=tuple(kept))
    if meanings and (found := prove(there.end, back.end, fewer, is_spelled_out=is_spelled_out)):
        with suppress(ProofError, LimitError):
            whole = there.then(found.proof).then(back.backwards())
            return replay(whole, beside(premises, *equation))
    return None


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
        parts[place] = concatenated([found.proof], ours)
    with suppress(ProofError, LimitError):
        return replay(inside(left, parts), beside(premises, left, right))
    return None


def as_equation(left: Expr, right: Expr, sign: str) -> tuple[Expr, Expr]:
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
    used = rule_names(diagnosis.rules_in(theorem, claim.rules))
    licences = tuple(
        [licence_text(node, graph) for node in distinct_licences(theorem.licences.values())]
    )
    verdict = replace(verdict, status="proved", rules=used, licences=licences, theorem=theorem)
    verdict = replace(verdict, obligations=tuple(obligations_text(theorem)))
    if not claim.rules:
        note = f'Its reason, "{claim.reason}", names no known rule, and was not checked.'
        return replace(verdict, notes=(note,) * bool(claim.reason))
    fits = diagnosis.named_rules_suffice(claim, theorem, used)
    failure = diagnosis.false_licence(claim, premises)
    # Where the author cites separations that hold, the rule may be used on other terms than ours.
    if not (failure or fits or (fits is None and claim.licences)):
        failure = diagnosis.failed_rule(claim, premises, guess=False)
    if fits is None and not failure:
        others = listed([rule for rule in used if rule not in (*claim.rules, *NOTATION)])
        note = f"No proof by the named rules alone was found; this one uses {others}."
        return replace(verdict, notes=(note,))
    if fits and not failure:
        if "assumption" in used and diagnosis.unnamed_assumptions(claim, theorem):
            note = "This proof rests on another kind of assumption than the one that is named."
            return replace(verdict, notes=(note,))
        return replace(verdict, reason_holds=True)
    main = listed([rule for rule in used if rule not in NOTATION] or used)
    note = f"The step is true, but not for the reason given: it follows by {main}."
    verdict = replace(verdict, reason_holds=False, notes=(note,))
    return _with_failure(verdict, failure, premises) if failure else verdict


def _with_failure(verdict: Judgement, failure: diagnosis.Failure, premises: Premises) -> Judgement:
    """Return `verdict` with the open path of a failed d-separation, and a note about it."""
    who = f"{failure.rule.capitalize()} needs" if failure.rule else "The reason cites"
    statement = licence_text(failure.statement, premises.graph)
    note = f"{who} {statement}, but the path {failure.path} is open."
    return replace(verdict, path=failure.path, notes=(*verdict.notes, note))


def from_models(verdict: Judgement, evidence: Evidence, premises: Premises) -> Judgement:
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


def concatenated(proofs: Sequence[Proof], first: Expr) -> Rewrite:
    """Return the rewrite of `first` by each of `proofs` in turn."""
    steps = tuple([step for proof in proofs for step in proof.steps])
    return Rewrite(first, proofs[-1].end if proofs else first, steps)
