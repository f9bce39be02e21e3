"""The sides of a chain of equations, as they are gathered from its rows."""

from dataclasses import dataclass, field

from causalsym.syntax.derivations.layout.pieces import OPERATORS, Piece, Row


@dataclass(eq=False)
class Side:
    """One formula of a chain, with the sign before it and the reason given for that step."""

    start: int
    """The position of the sign or, for the first side of a chain, of the formula."""
    sign: str = "="
    """The sign before the formula: "=" or an inequality."""
    formula: list[Piece] = field(default_factory=list)
    reason: list[tuple[int, int]] = field(default_factory=list)
    """The spans of the reason in the body of the page."""
    is_explained: bool = False
    """Whether a reason has followed the formula."""
    is_defining: bool = False
    """Whether the formula's `where` clause has begun, in which an equals sign is no step."""
    arrow: Piece | None = None
    """An arrow such as ⇒ after the formula in its row, which may make the chain a hypothesis."""
    is_interval: bool = False
    """Whether the sign is the ∈ of `∈ [a, b]`."""
    is_definition: bool = False
    """Whether the sign is one that defines, such as := or ≡."""
    resumed_at: int | None = None
    """Where the sign or the formula goes on after a break, and so may start something else."""

    @property
    def is_unfinished(self) -> bool:
        """Whether the formula must go on: it is empty, or ends in an operator."""
        last = self.formula[-1].text if self.formula else "+"
        return last in OPERATORS or (self.is_defining and last in (";", ",", "="))


@dataclass
class Chain:
    """Formulas joined by equals signs, with the rows that show how it is laid out."""

    sides: list[Side]
    first_row: Row
    last_row: Row
    step_indent: int
    """The indent of the chain's latest row that has an equals sign."""
    is_interrupted: bool = False
    """Whether prose has come since the chain's last row."""

    @property
    def side(self) -> Side:
        """The side that is being gathered."""
        return self.sides[-1]

    @property
    def has_step(self) -> bool:
        """Whether the chain has at least two sides so far."""
        return len(self.sides) > 1
