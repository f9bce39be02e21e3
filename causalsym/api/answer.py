"""`Answer`, the result of `identify`: a public view of the engine's `Outcome`."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from causalsym.api.estimand import Estimand
from causalsym.api.expression import Expression
from causalsym.api.witness import Witness
from causalsym.errors import QueryError
from causalsym.explanation.sentences import assumptions, remarks
from causalsym.identification.outcome import IDENTIFIED, Outcome
from causalsym.language.effects import expand
from causalsym.progress import shows_progress

if TYPE_CHECKING:
    from causalsym.api.derivation import Derivation
    from causalsym.api.formula_bounds import FormulaBounds
    from causalsym.drawing.picture import Picture
    from causalsym.explanation.pearl_conditions import Conditions
    from causalsym.explanation.remedies.remedy import Remedies
    from causalsym.files import FileName


@shows_progress
class Answer:
    """The result of `identify`. It is truthy when the query is identified.

    `status` is "identified", "not identifiable", "undefined" or "unknown". An identified query has
    an `estimand` and a `derivation`, and one that is not identifiable has a `witness`; otherwise
    these are None. Remedies, bounds and Pearl's conditions are computed when first read.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.problem = outcome, outcome.question
        self.status = outcome.status
        self.reason = outcome.reason
        """Why the query is undefined, or the answer unknown."""
        self.query = Expression(self.problem.query, self.problem.graph)
        self.estimand = Estimand(outcome) if outcome.estimand else None
        self.witness = Witness(outcome) if outcome.obstacle else None

    def __bool__(self) -> bool:
        return self.status == IDENTIFIED

    @cached_property
    def definition(self) -> Expression:
        """The query with each named effect, such as NDE, written out in counterfactuals."""
        return Expression(expand(self.problem.query, self.problem.graph), self.problem.graph)

    @cached_property
    def assumptions(self) -> list[str]:
        """The assumptions on which the answer rests, as sentences."""
        return assumptions(self.outcome)

    @cached_property
    def derivation(self) -> "Derivation | None":
        """The checked proof that the query equals the estimand. None if there is no estimand."""
        from causalsym.api.derivation import Derivation

        return Derivation(self.outcome.theorem) if self.outcome.theorem else None

    @cached_property
    def bounds(self) -> "FormulaBounds":
        """Lower and upper bounds on the query, as formulas in the available distributions.

        Unless the query is identified, `levels` must have been passed to `identify`.
        """
        from causalsym.api.formula_bounds import FormulaBounds

        return FormulaBounds(self.outcome)

    @cached_property
    def remedies(self) -> "Remedies":
        """Changes to the data or the assumptions that would make the query identifiable.

        Each is confirmed by running identification again.
        """
        from causalsym.explanation.remedies.finding import find_remedies

        return find_remedies(self.outcome)

    @cached_property
    def pearl_conditions(self) -> "Conditions | None":
        """A report on Pearl's (2001) sufficient conditions for identifying a natural effect.

        None unless there is a graph and the query is one NDE or NIE with a mediator.
        """
        from causalsym.explanation.pearl_conditions import natural_effect_conditions

        return natural_effect_conditions(self.problem)

    @property
    def conditions(self) -> "Conditions | None":
        """The same as `pearl_conditions`."""
        return self.pearl_conditions

    @property
    def side_conditions(self) -> tuple[str, ...]:
        """The conditions on its symbols under which the estimand holds, such as `x != x*`."""
        return self.estimand.side_conditions if self.estimand else ()

    def check_conditions(
        self, covariates: Iterable[str] | None = None, back_door: Iterable[str] | None = None
    ) -> "Conditions":
        """Test Pearl's sufficient conditions for an NDE or NIE, with sets of your choice.

        `covariates` is Pearl's W, given which the outcome and the mediators are to be independent
        across worlds. `back_door` is his S, which is to block the back-door paths from the
        treatment to the mediators. A set that is left as None is searched for.
        """
        from causalsym.explanation.pearl_conditions import natural_effect_conditions

        found = natural_effect_conditions(self.problem, covariates=covariates, back_door=back_door)
        if found is None:
            raise QueryError(f"Pearl's conditions are about one NDE or NIE, not {self.query}")
        return found

    def __str__(self) -> str:
        lines = [f"query: {self.query}"]
        if self.definition != self.query:
            lines.append(f"read as: {self.definition}")
        if self.estimand is None:
            return "\n".join([*lines, f"{self.status}: {self.witness or self.reason}"])
        lines += [f"{self.status}: {self.estimand}", *remarks(self.outcome), "assumptions:"]
        return "\n".join(lines + [f"- {sentence}" for sentence in self.assumptions])

    def __repr__(self) -> str:
        return f"<Answer: {self.query} is {self.status}>"

    def latex(self, **style: Any) -> str:
        """Return `query = estimand`, or else the query and its status, as LaTeX for maths mode.

        `style` takes the options of `Expression.latex`.
        """
        from causalsym.language.statements import Equality
        from causalsym.render.latex import LatexStyle, latex_text, to_latex

        if self.estimand is None:
            return rf"{self.query.latex(**style)} \text{{ {latex_text('is ' + self.status)}}}"
        equation = Equality(self.query.tree, self.estimand.tree)
        return to_latex(equation, LatexStyle.of(style), self.problem.graph)

    def to_json(self, *, proof: bool = True) -> str:
        """Return the answer as JSON that `verify` can check again.

        `proof=False` leaves out the derivation or the two models.
        """
        from causalsym.verification.saved.saving import save

        return save(self.outcome, proof)

    def draw(self, path: "FileName | None" = None, *, overwrite: bool = False) -> "Picture":
        """Return a picture of the graph that highlights the query, or the obstacle to it.

        The picture is also saved to `path`, if given, in the format that the suffix names. An
        existing file is replaced only if `overwrite` is true.
        """
        from causalsym.api.pictures import draw

        return draw(self.problem.graph, path, self, overwrite=overwrite)

    def report(
        self, path: "FileName | None" = None, *, overwrite: bool = False, **style: Any
    ) -> str:
        """Return a LaTeX document with the question, the graph, the assumptions and the proof.

        It is also saved to `path`, if given, which must end in .tex. An existing file is replaced
        only if `overwrite` is true. `style` takes the options of `Expression.latex`.
        """
        from causalsym.display.appendix import report

        return report(self.outcome, path, overwrite, style)

    def _repr_html_(self) -> str:
        from causalsym.display.answers import answer_html

        return answer_html(self.outcome)
