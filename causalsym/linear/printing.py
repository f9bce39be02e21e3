"""A linear model as equations, in text and in LaTeX."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from causalsym.language.diagram import Diagram
from causalsym.linear.kernel.models import Parameters
from causalsym.linear.kernel.treks import pair
from causalsym.render.latex import LatexStyle, latex_name
from causalsym.render.text import name_text

_TERMS_IN_A_ROW = 5


def model_text(model: Parameters, graph: Diagram) -> str:
    """The model's equations as text. `graph` gives the order of the variables."""

    def number(value: Fraction) -> str:
        return f"{value} " if value.denominator == 1 else f"({value}) "

    lines = _lines(model, graph, name_text, lambda v: f"e_{name_text(v)}", number, str, str)
    return "\n".join(map("".join, lines))


def model_rows(model: Parameters, graph: Diagram, style: LatexStyle) -> Iterator[str]:
    """Yield the model's equations as the rows of a LaTeX `aligned` block."""

    def name(variable: str) -> str:
        return latex_name(variable, style)

    def number(value: Fraction) -> str:
        top, bottom = abs(value.numerator), value.denominator
        return "-" * (value < 0) + (str(top) if bottom == 1 else rf"\tfrac{{{top}}}{{{bottom}}}")

    spellings = lambda v: rf"\varepsilon_{{{name(v)}}}", lambda n: number(n) + r"\,", number
    for terms in _lines(model, graph, name, *spellings, lambda word: rf"\mathrm{{{word}}}"):
        for at in range(0, len(terms), _TERMS_IN_A_ROW):
            yield "& " + r"\quad {}" * bool(at) + "".join(terms[at : at + _TERMS_IN_A_ROW])


def _lines(
    model: Parameters,
    graph: Diagram,
    name: Callable[[str], str],
    error: Callable[[str], str],
    factor: Callable[[Fraction], str],
    number: Callable[[Fraction], str],
    word: Callable[[str], str],
) -> Iterator[list[str]]:
    """Yield each structural equation as a list of terms, then the errors' (co)variances.

    The callables format a variable, its error, a coefficient, a number and a word such as "Var".
    """
    for v in graph.rank:
        slopes = {parent: model.coefficients[parent, v] for parent in graph.parents[v]}
        level = model.means.get(v, 0) - sum(b * model.means.get(p, 0) for p, b in slopes.items())
        terms = [(level, number(abs(level)))]
        terms += [(b, factor(abs(b)) * (abs(b) != 1) + name(p)) for p, b in slopes.items()]
        first, *rest = [(" - " if b < 0 else " + ") + t for b, t in [*terms, (1, error(v))] if b]
        yield [f"{name(v)} = {first[1].strip('+')}{first[3:]}", *rest]
    for v in graph.rank:
        yield [f"{word('Var')}({error(v)}) = {number(model.errors[v, v])}"]
    for a, b in graph.bidirected:
        yield [f"{word('Cov')}({error(a)}, {error(b)}) = {number(model.errors[pair(a, b)])}"]
