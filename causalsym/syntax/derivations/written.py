"""What a derivation says, once it has been read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Expr, Symbol
from causalsym.syntax.textbook.short_lists import OpenLevel


@dataclass(frozen=True)
class Claim:
    """One step: the two sides of an equals sign or of an inequality."""

    line: int
    left: Expr
    right: Expr
    reason: str = ""
    """The author's reason, as written."""
    rules: tuple[str, ...] = ()
    """The kernel's rules that the reason names."""
    licences: tuple[Independence, ...] = ()
    """The independences that the reason cites."""
    sign: str = "="
    """The relation between the sides: "=", "<", "<=", ">" or ">="."""
    is_spelled_out: bool = False
    """Whether the sides have sums that the author did not write, as a nested mean gives."""
    may_be_supposed: bool = False
    """Whether an arrow such as ⇒ follows the step's chain in its row, as it would a hypothesis."""
    is_label: bool = False
    """Whether the claim comes from the label of a brace, as in `\\underbrace{A}_{= B}`."""
    may_be_local: bool = False
    """For a label, whether it may be meant to hold only in its context, or not as an equation."""


@dataclass(frozen=True)
class Written:
    """A parsed derivation file: its premises, its chains of claims, and notes on its reading."""

    premises: Premises
    chains: list[list[Claim]]
    unchecked: tuple[tuple[int, str], ...] = ()
    """(Line, text) for each piece of mathematics in a title, in prose or in a reason."""
    notes: tuple[str, ...] = ()
    """Notes on words that could have been meant in another way."""
    has_doubts: bool = False
    """Whether some reading is doubtful, so that no refutation may rest on it."""
    labels: tuple[Claim, ...] = ()
    """The claims that the labels of braces make."""
    tacit: tuple[Always, ...] = ()
    """What the author may take for granted, which a refuting model must meet; see `structural`."""
    references: Mapping[Node, Sequence[Symbol]] = field(default_factory=dict)
    """The symbols that each assumption may mean as fixed levels; see `references`."""
    open_levels: Sequence[OpenLevel] = ()
    """The bare levels that may set either of two treatments; see `textbook.short_lists`."""
    order: Diagram | None = None
    """With no graph, the order that a refuting model must follow; see `causal_order`."""
    treatments: tuple[str, ...] = ()
    """The variables of the `treatment:` line, or else those that the graph marks as exposures."""

    @property
    def claims(self) -> list[Claim]:
        """The claim of each step, and then of each label."""
        return [*(claim for chain in self.chains for claim in chain), *self.labels]
