"""`Witness`: why a query is not identifiable, in words and as two models that anyone can check."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any

from causalsym.errors import LimitError
from causalsym.explanation.hints import Hints
from causalsym.explanation.sentences import explanation
from causalsym.identification.outcome import Outcome
from causalsym.language.expressions import number, substitute
from causalsym.language.statements import Equality
from causalsym.language.terms import Level, Literal
from causalsym.models.pairs import Pair
from causalsym.progress import shows_progress
from causalsym.render.text import level_text, to_text

if TYPE_CHECKING:
    from causalsym.api.models.finite import Model
    from causalsym.drawing.picture import Picture
    from causalsym.files import FileName


@shows_progress
class Witness:
    """The obstacle to identifying a query, with two `models()` that prove it is not identifiable.

    `kind` names the obstacle, such as "hedge" or "recanting witness", and `variables` are those
    that form it. `paths` are directed paths that show it, and `district` has the variables whose
    joint response the data cannot give.
    """

    def __init__(self, outcome: Outcome) -> None:
        assert outcome.obstacle is not None
        self.outcome = outcome
        self.kind = outcome.obstacle.kind
        self.variables = outcome.obstacle.variables
        self.paths = outcome.obstacle.paths
        self.district = outcome.obstacle.district

    @property
    def experiments_help(self) -> bool | None:
        """Whether some experiments would identify the query; None if that is unknown."""
        return Hints.of(self.outcome).experiments_help

    @property
    def identified_if_binary(self) -> tuple[str, ...]:
        """Variables that would make the query identifiable if declared to have two levels."""
        return Hints.of(self.outcome).if_binary

    @property
    def pair(self) -> Pair:
        """The two models in their internal form. Raises `LimitError` if the search found none."""
        if self.outcome.pair is None:
            raise LimitError("no two models were found for this obstacle within the search budget")
        return self.outcome.pair

    def models(self) -> tuple["Model", "Model"]:
        """Return two models of the graph that agree on the available data and differ on the query.

        Raise `LimitError` if none are found within the search budget.
        """
        from causalsym.api.models.finite import Model

        graph = self.outcome.question.graph
        return Model.of(self.pair.first, graph), Model.of(self.pair.second, graph)

    @property
    def values(self) -> dict[str, Level]:
        """The values of the query's symbols at which the models differ."""
        return {symbol.name: level for symbol, level in self.pair.values.items()}

    @property
    def results(self) -> tuple[Fraction, Fraction]:
        """The value of the query in each of the two models, at `values`."""
        return self.pair.results

    def tables(self) -> str:
        """Return the two models as tables in text, each with its value of the query."""
        from causalsym.render.models import model_text

        question, parts = self.outcome.question, []
        query = to_text(question.query, graph=question.graph)
        at = ", ".join(f"{name}={level_text(level)}" for name, level in self.values.items())
        for place, model in enumerate(self.models()):
            title = f"In model {place + 1}, {query} = {self.results[place]}{at and ' at ' + at}:"
            parts += [title, model_text(model)]
        return "\n\n".join(parts)

    def latex(self, **style: Any) -> str:
        """Return the two models as LaTeX for maths mode, each under its value of the query.

        `style` takes the options of `Expression.latex`.
        """
        from causalsym.render.latex import LatexStyle, to_latex
        from causalsym.render.models import model_latex

        question, chosen = self.outcome.question, LatexStyle.of(style)
        query = substitute(question.query, {s: Literal(v) for s, v in self.pair.values.items()})
        rows = []
        for model, result in zip(self.models(), self.results, strict=True):
            value = to_latex(Equality(query, number(result)), chosen, question.graph)
            rows += [value, model_latex(model, chosen)]
        return "\\begin{gathered}\n" + " \\\\[2ex]\n".join(rows) + "\n\\end{gathered}"

    def __str__(self) -> str:
        return " ".join(explanation(self.outcome))

    def __repr__(self) -> str:
        return f"<Witness: {self}>"

    def draw(self, path: "FileName | None" = None, *, overwrite: bool = False) -> "Picture":
        """Return a picture of the graph with the obstacle highlighted.

        The picture is also saved to `path`, if given, in the format that the suffix names. An
        existing file is replaced only if `overwrite` is true.
        """
        from causalsym.api.pictures import draw

        return draw(self.outcome.question.graph, path, self, overwrite=overwrite)

    def _repr_html_(self) -> str:
        from causalsym.display.answers import witness_html

        return witness_html(self.outcome)
