"""A step, and the two forms that another reading of it can take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from causalsym.countermodels.refuting import Counterexample, follows_order
from causalsym.language import types
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import variables_in
from causalsym.language.premises import Premises
from causalsym.language.statements import Assumption, Comparison
from causalsym.language.terms import Expr, Level, Variable
from causalsym.models.premises import meets_assumption, meets_side_conditions
from causalsym.syntax.derivations import Claim, Written
from causalsym.verification.judgement import Status


@dataclass(frozen=True)
class Step:
    """One step of the text `written`, with the premises under which it is to be judged."""

    claim: Claim
    premises: Premises
    written: Written
    order: Diagram | None = None
    """A causal order that a refuting model must follow."""

    @property
    def sides(self) -> tuple[Expr, Expr]:
        return self.claim.left, self.claim.right

    @cached_property
    def variables(self) -> list[Variable]:
        """The variables of the two sides and of the assumptions."""
        return variables_in(*self.sides, *self.premises.assumptions)

    @cached_property
    def types(self) -> types.Types:
        """What the sides and the premises say about levels."""
        return types.check(self.premises, *self.sides)


@dataclass(frozen=True)
class Tacit:
    """A premise that the author may take for granted. It can undo a refutation, but not a proof."""

    unless: str
    """What holds in the models that it rules out, in words."""
    line: str
    """The header line that states it."""
    is_expected: bool
    """Whether authors nearly always mean it. If not, it counts only where the step then holds."""
    assumptions: Sequence[Assumption] = ()
    comparisons: Sequence[Comparison] = ()
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    order: Diagram | None = None
    graph: Diagram | None = None
    """A graph for a proof to use, which has every model that follows `order`."""

    def applied_to(self, step: Step) -> Step:
        """Return `step` with this premise added."""
        premises = replace(
            step.premises,
            assumptions=(*step.premises.assumptions, *self.assumptions),
            comparisons=(*step.premises.comparisons, *self.comparisons),
            levels={**step.premises.levels, **self.levels},
        )
        return replace(step, premises=premises, order=self.order or step.order)

    def is_met_by(self, found: Counterexample, step: Step) -> bool:
        """Whether the counterexample `found` to `step` meets this premise too."""
        model, compared = found.model, replace(step.premises, comparisons=(*self.comparisons,))
        return (
            all({*model.levels(name)} == {*own} for name, own in self.levels.items())
            and follows_order(model, self.order)
            and meets_side_conditions(model, compared, found.values)
            and all(meets_assumption(model, stated) for stated in self.assumptions)
        )


class Rival(NamedTuple):
    """Another meaning of the text. A verdict stands only if it is the same under this one."""

    note: str
    """Says what the meaning is, and what to write in order to choose."""
    variants: Sequence[Step] = ()
    """The steps that together say it."""
    status: Status | None = None
    """Its status, if that is known already. With neither this nor variants, no verdict stands."""
