"""`Derivation`: a proof that the kernel has checked, laid out as lines for a reader."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from causalsym.api.expression import Expression
from causalsym.errors import QueryError
from causalsym.explanation.sentences import header_of
from causalsym.kernel.replay import Theorem
from causalsym.language.expressions import Add, Probability, Ratio, Term, parts_of
from causalsym.language.proofs import Proof, steps_in
from causalsym.progress import shows_progress
from causalsym.render import proofs
from causalsym.render.latex import LatexStyle
from causalsym.render.proof_lines import lines_of


@dataclass(frozen=True)
class DerivationStep:
    """One line of a derivation: a sign, the expression after it, and the rules that justify it."""

    expression: Expression
    """What stands after the equals sign."""
    rules: tuple[str, ...]
    licences: tuple[str, ...]
    """The separations and assumptions that the rules rest on."""
    sign: str = "="

    def __str__(self) -> str:
        grounds = f": {'; '.join(self.licences)}" if self.licences else ""
        return f"{self.sign} {self.expression}    by {', '.join(self.rules)}{grounds}"


@shows_progress
class Derivation:
    """A proof from the expression `start` to `end`, with as many lines as a textbook would show.

    The kernel has replayed every step. `str()` gives a derivation file that `verify` reads.
    """

    def __init__(self, theorem: Theorem) -> None:
        if not isinstance(theorem, Theorem):
            raise QueryError(
                "a derivation comes from identify or verify, once the kernel has checked it"
            )
        self.theorem = theorem
        self.proof = proof = theorem.proof
        self._graph = theorem.premises.graph
        self.start = Expression(proof.start, self._graph)
        self.end = Expression(proof.end, self._graph)
        self.lines = lines_of(proof, theorem.licence)
        """The steps as trees, for printers."""

    @property
    def steps(self) -> list[DerivationStep]:
        """The lines that follow `start`, in order."""
        return [
            DerivationStep(
                Expression(line.tree, self._graph),
                line.rules,
                tuple([proofs.licence_text(licence, self._graph) for licence in line.licences]),
                line.sign,
            )
            for line in self.lines
        ]

    @cached_property
    def fine(self) -> Self:
        """The same derivation with a line for every step that the kernel checks."""
        fine = copy(self)
        fine.lines = lines_of(self.proof, self.theorem.licence, fine=True)
        return fine

    @property
    def _proofs(self) -> list[Proof]:
        return [self.proof]

    @property
    def divisors(self) -> list[Expression]:
        """What the proof takes to be nonzero: denominators, and probabilities of conditions."""
        ends = [step.end for proof in self._proofs for step in steps_in(proof)]
        parts = list(parts_of(Add((*[proof.start for proof in self._proofs], *ends))))
        found = [Probability(p.given) for p in parts if isinstance(p, Term) and p.given]
        divisors = [*found, *(part.denominator for part in parts if isinstance(part, Ratio))]
        return [Expression(divisor, self._graph) for divisor in dict.fromkeys(divisors)]

    def __iter__(self) -> Iterator[DerivationStep]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.lines)

    def __str__(self) -> str:
        header = header_of(self.theorem.premises, self.proof.start, self.proof.end)
        return proofs.proof_text(header, self.proof.start, self.lines, self._graph)

    def __repr__(self) -> str:
        return f"<Derivation of {self.start} in {len(self)} step{'s' * (len(self) > 1)}>"

    def latex(self, **style: Any) -> str:
        """Return the derivation as a LaTeX `aligned` block, for maths mode.

        `style` takes the options of `Expression.latex`.
        """
        rows = proofs.proof_rows(self.proof.start, self.lines, LatexStyle.of(style), self._graph)
        return proofs.aligned(
            rows, header_of(self.theorem.premises, self.proof.start, self.proof.end)
        )

    def _repr_html_(self) -> str:
        from causalsym.display import html, views

        header = "\n".join(header_of(self.theorem.premises, self.proof.start, self.proof.end))
        return html.page(
            html.verbatim(header), views.steps(self.proof.start, self.lines, self._graph)
        )
