"""The reading in which a bare level sets the first of two treatments.

Under `treatment: Z, D`, a derivation with `Y(1)` is first read with D set. It is then read with Z
set, and the verdicts are compared; see `syntax.textbook.short_lists`.
"""

from collections.abc import Callable, Sequence

from causalsym.errors import ParseError, QueryError
from causalsym.syntax.textbook.short_lists import OpenLevel
from causalsym.verification.judgement import Judgement, Status
from causalsym.verification.readings.reading import Rival


def first_treatment_set(
    verdicts: Sequence[Judgement],
    levels: Sequence[OpenLevel],
    judge_other_reading: Callable[[], Sequence[Judgement]],
    other_has_proof: Callable[[int], bool],
) -> dict[int, list[Rival]]:
    """Return the other reading for the place of each step that it bears on.

    After an instrument it bears only on refutations, unless some step is proved that way alone.
    `other_has_proof` says whether the step at a place has a proof in that reading.
    """
    is_likely = all(level.is_instrument for level in levels)
    unproved = {at: x.status for at, x in enumerate(verdicts) if x.status != "proved"}
    try:
        if is_likely and not (
            "refuted" in unproved.values() or any(map(other_has_proof, unproved))
        ):
            return {}
        others = [verdict.status for verdict in judge_other_reading()]
    except QueryError:
        return {}  # That reading is ill-typed: the first treatment lacks one of the levels.
    except ParseError:
        others = []
    if len(others) != len(verdicts):
        if is_likely:
            return {}
        others = ["unknown"] * len(verdicts)
    pairs = [*zip((verdict.status for verdict in verdicts), others, strict=True)]
    is_likely &= not any(other == "proved" != status for status, other in pairs)
    return {
        at: [Rival(_note(status, other, levels[0]), status=other)]
        for at, (status, other) in enumerate(pairs)
        if status == "refuted" or not is_likely
    }


def _note(status: Status, other: Status, level: OpenLevel) -> str:
    """Return a note on both readings. `other` is the status with the first treatment set."""
    y, first, second, _ = level
    return (
        f"{y}(1) has two readings. As  {y}({second}=1)  the step is {status}, and as  "
        f"{y}({first}=1)  it is {other}. Write one of these or, for {first}, the lines  "
        f"treatment: {first}  and  mediator: {second}  in the header."
    )
