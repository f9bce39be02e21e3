"""The verdict on one step of a derivation, or on one claim of a saved answer."""

from dataclasses import dataclass
from typing import Literal

from causalsym.countermodels.refuting import Counterexample
from causalsym.graphs.separation import Path
from causalsym.kernel.replay import Theorem
from causalsym.language.terms import Expr

Status = Literal["proved", "refuted", "tested", "unknown"]


@dataclass(frozen=True, repr=False)
class Judgement:
    """A verdict with its evidence: a theorem if proved, and a counterexample if refuted.

    "tested" means that no proof was found, but that the claim held in random models.
    """

    status: Status
    equation: tuple[Expr, Expr] | None = None
    """The two sides of a step."""
    claim: str = ""
    """What a saved answer says, in words."""
    line: int = 0
    """The line of the text on which the equals sign stands."""
    reason: str = ""
    """The author's reason, as written."""
    reason_holds: bool | None = None
    """For a proved step, whether the stated reason is right.

    None if it names no known rule, or the proof needs others too.
    """
    rules: tuple[str, ...] = ()
    """The rules that the proof uses."""
    licences: tuple[str, ...] = ()
    """The independences and assumptions that the proof rests on."""
    obligations: tuple[str, ...] = ()
    """What must not be 0 for both sides to have a value, beyond what positivity gives."""
    theorem: Theorem | None = None
    counterexample: Counterexample | None = None
    path: Path | None = None
    """An open path, where a rule's condition fails."""
    notes: tuple[str, ...] = ()
    sign: str = "="
    """The relation between the two sides: "=", or an inequality such as "<="."""
