"""Withholding a verdict that depends on which of two treatments a bare level sets.

Under `treatment: Z, D`, a derivation with `Y(1)` is first read with D set. It is then read with Z
set, and the verdicts are compared; see `syntax.textbook.short_lists`.
"""

from collections.abc import Callable, Sequence

from causalsym.errors import ParseError, QueryError
from causalsym.syntax.textbook.short_lists import OpenLevel
from causalsym.verification.judgement import Judgement


def under_both_readings(
    verdicts: Sequence[Judgement],
    levels: Sequence[OpenLevel],
    judge_other_reading: Callable[[], Sequence[Judgement]],
) -> Sequence[Judgement]:
    """Return `verdicts`, with "unknown" for each step that the other reading judges differently.

    After an instrument the proofs stand, unless some step is proved under the other reading only.
    """
    is_likely = all(level.is_instrument for level in levels)
    if not levels or (is_likely and all(verdict.status == "proved" for verdict in verdicts)):
        return verdicts
    try:
        others = [verdict.status for verdict in judge_other_reading()]
    except QueryError:
        return verdicts  # That reading is ill-typed: the first treatment lacks one of the levels.
    except ParseError:
        others = []
    if len(others) != len(verdicts):
        if is_likely:
            return verdicts
        others = ["unknown"] * len(verdicts)
    pairs = [*zip(verdicts, others, strict=True)]
    is_likely &= not any(other == "proved" != verdict.status for verdict, other in pairs)
    return [
        verdict
        if verdict.status == other or (is_likely and verdict.status != "refuted")
        else _withheld(verdict, other, levels[0])
        for verdict, other in pairs
    ]


def _withheld(verdict: Judgement, other: str, level: OpenLevel) -> Judgement:
    """Return "unknown" with a note on both readings. `other` is the status with the first set."""
    y, first, second, _ = level
    note = (
        f"{y}(1) has two readings. As  {y}({second}=1)  the step is {verdict.status}, and as  "
        f"{y}({first}=1)  it is {other}. Write one of these or, for {first}, the lines  "
        f"treatment: {first}  and  mediator: {second}  in the header."
    )
    sides, reason = verdict.equation, verdict.reason
    return Judgement(
        "unknown", sides, line=verdict.line, reason=reason, notes=(note,), sign=verdict.sign
    )
