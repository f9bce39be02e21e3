"""Judging a derivation so that each verdict stands under every plausible reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from causalsym.countermodels.examples import has_example, with_positivity_waived
from causalsym.countermodels.refuting import CounterexampleSearch
from causalsym.errors import GraphError, QueryError
from causalsym.identification.collector import collector_paused
from causalsym.syntax.derivations import Written
from causalsym.verification.chains import has_proof, judge_chain
from causalsym.verification.granting import is_positive_enough
from causalsym.verification.judgement import Judgement
from causalsym.verification.judging import as_equation
from causalsym.verification.outline import Engine
from causalsym.verification.readings import periods, tacit
from causalsym.verification.readings.bare_levels import first_treatment_set
from causalsym.verification.readings.reading import Rival, Step, Tacit
from causalsym.verification.readings.references import reference_levels
from causalsym.verification.readings.rounding import rounded_decimals
from causalsym.verification.search import prove

TACIT: tuple[Callable[[Step], Iterable[Tacit]], ...] = (
    tacit.distinct_symbols,
    tacit.two_levels,
    tacit.unaffected_variables,
    periods.no_anticipation,
    periods.treated_group,
    tacit.centred_errors,
    tacit.normalised_weights,
    tacit.randomised_treatment,
    tacit.causal_order,
)
"""What authors leave unsaid. Where either of two lines would do, the report names the earlier."""


def _local_label(step: Step, verdict: Judgement) -> Iterator[Rival]:
    """Yield the reading in which the label of a brace is meant only in its context."""
    if step.claim.may_be_local and verdict.status == "refuted":
        yield Rival(
            "As an equation on its own it is false, but it may be meant only where it stands."
        )


RIVALS: tuple[Callable[[Step, Judgement], Iterable[Rival]], ...] = (
    rounded_decimals,
    _local_label,
    reference_levels,
)
"""The other meanings of one step. `first_treatment_set` gives one of the whole text."""


def judge_derivation(
    written: Written, decide: Engine | None = None, read_again: Callable[[], Written] | None = None
) -> list[Judgement]:
    """Return the verdict on each step of a derivation, and then on each label of a brace.

    The premises must come from `with_positivity_waived`. `decide` is as for `judge_chain`.
    `read_again` reads the text with its bare levels setting the first of two treatments.
    """
    premises, verdicts = written.premises, []
    for chain in (*written.chains, *([label] for label in written.labels)):
        for claim, verdict in zip(chain, judge_chain(chain, premises, decide), strict=True):
            step = Step(claim, premises, written)
            if verdict.counterexample and verdict.equation:
                # The step may have been judged from an earlier line.
                left, right = verdict.equation
                judged = replace(claim, left=left, right=right, sign=verdict.sign)
                step = replace(step, claim=judged)
            verdict = _under_tacit_premises(verdict, step)
            for rivals in RIVALS:
                verdict = _under_rivals(verdict, rivals(step, verdict))
            label = ("This is what the label of a brace says.",) * claim.is_label
            verdicts.append(replace(verdict, notes=(*label, *verdict.notes)))
    if not (read_again and written.open_levels):
        return verdicts
    other = cache(read_again)

    def other_has_proof(place: int) -> bool:
        claims = other().claims
        return len(claims) == len(verdicts) and has_proof(claims[place], other().premises, decide)

    others = first_treatment_set(
        verdicts, written.open_levels, lambda: judge_derivation(other(), decide), other_has_proof
    )
    return [_under_rivals(verdict, others.get(at, ())) for at, verdict in enumerate(verdicts)]


def _withheld(verdict: Judgement, note: str) -> Judgement:
    """Return `verdict` as unknown, without its evidence and with `note`."""
    notes = (*verdict.notes, note) if verdict.status == "unknown" else (note,)
    sides, reason = verdict.equation, verdict.reason
    return Judgement(
        "unknown", sides, line=verdict.line, reason=reason, notes=notes, sign=verdict.sign
    )


def _under_rivals(verdict: Judgement, rivals: Iterable[Rival]) -> Judgement:
    """Return `verdict` if every rival gets the same status, and otherwise withhold it."""
    for rival in rivals:
        statuses = map(_status_of, rival.variants) if rival.variants else [rival.status]
        # A rival is false if one of its variants is, and proved only if all are.
        agrees = any if verdict.status == "refuted" else all
        if not agrees(status == verdict.status for status in statuses):
            return _withheld(verdict, rival.note)
    return verdict


def _status_of(step: Step) -> str:
    """Return the status of a rival's variant, which is unknown if it is ill-typed."""
    with suppress(QueryError):
        [verdict] = judge_chain([replace(step.claim, rules=())], step.premises)
        return _under_tacit_premises(verdict, step).status
    return "unknown"


@collector_paused()
def _under_tacit_premises(verdict: Judgement, step: Step) -> Judgement:
    """Return `verdict` with a counterexample that meets the tacit premises, or else withhold it.

    A counterexample must meet the expected premises. The others count where they prove the step.
    Fewer levels also count where the step is then tested; the models of any other premise are too
    few for that.
    """
    if not (found := verdict.counterexample):
        return verdict
    every = [premise for premises in TACIT for premise in premises(step)]
    expected = [premise for premise in every if premise.is_expected]
    with_levels = [premise for premise in every if premise.is_expected or premise.levels]
    for group in expected, with_levels, every:
        broken = [premise for premise in group if not premise.is_met_by(found, step)]
        if not broken:
            continue
        better, holds = None, False
        with suppress(QueryError):  # The side conditions may need more than two levels.
            narrow = _narrowed(step, group)
            search = _search_against(narrow)
            is_false = search.is_false()
            if not is_false and (needed := _enough_to_prove(step, broken, group, every)):
                return _withheld(verdict, _advice(needed, ", and it is proved"))
            if is_false or group is not every:
                better, _, holds, _ = search.evidence()
        if better and is_positive_enough(better.model, narrow.premises):
            found = better
        elif holds or group is expected:
            return _withheld(verdict, _advice(broken, ""))
    return replace(verdict, counterexample=found)


def _narrowed(step: Step, added: Iterable[Tacit]) -> Step:
    for premise in added:
        step = premise.applied_to(step)
    return replace(step, premises=with_positivity_waived(step.premises))


def _search_against(step: Step) -> CounterexampleSearch:
    return CounterexampleSearch(*step.sides, step.premises, step.claim.sign, step.order)


def _enough_to_prove(step: Step, *groups: Sequence[Tacit]) -> list[Tacit]:
    """Return tacit premises that prove `step`, none to spare; empty if none of `groups` does."""
    tried: dict[tuple[str, ...], bool] = {(): False}

    def suffice(added: Sequence[Tacit]) -> bool:
        if (lines := tuple([premise.line for premise in added])) not in tried:
            tried[lines] = _is_proved(step, added)
        return tried[lines]

    usable = ([p for p in group if p.graph or not p.order] for group in groups)
    needed = next(filter(suffice, usable), [])
    for premise in needed[::-1]:
        fewer = [other for other in needed if other is not premise]
        needed = fewer if suffice(fewer) else needed
    return needed


def _is_proved(step: Step, added: Sequence[Tacit]) -> bool:
    """Whether `step` is proved from the premises and `added`, and these have a model."""
    with suppress(QueryError, GraphError):  # The causal order may lack a variable of the step.
        graph = next((premise.graph for premise in added if premise.graph), step.premises.graph)
        step = _narrowed(replace(step, premises=replace(step.premises, graph=graph)), added)
        if _search_against(step).is_false():
            return False
        claim, premises = step.claim, step.premises
        equation = as_equation(*step.sides, claim.sign)
        theorem = prove(*equation, premises, is_spelled_out=claim.is_spelled_out)
        return bool(theorem and has_example(replace(theorem, premises=premises)))
    return False


def _advice(premises: Sequence[Tacit], outcome: str) -> str:
    """Return the note that names the header lines of `premises`."""
    cases = ", or ".join(dict.fromkeys(premise.unless for premise in premises))
    lines = "  and  ".join(premise.line for premise in premises)
    return (
        f"It was found false only where {cases}. If the text means to leave that out, "
        f"add  {lines}  to the header{outcome}."
    )
