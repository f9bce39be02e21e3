"""`Expression`, the public wrapper of a formula's tree, and reading a query into a tree."""

import json
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from causalsym.errors import ParseError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Effect, Parameter, is_leaf, number, terms_in
from causalsym.language.node import Node, postorder, replace
from causalsym.language.terms import Expr, Setting, Symbol, Variable
from causalsym.progress import shows_progress
from causalsym.render.latex import LatexStyle, latex_lines, to_latex
from causalsym.render.proofs import parameters_in
from causalsym.render.text import to_ascii, to_text, to_unicode
from causalsym.syntax.names import is_implicit_parameter
from causalsym.syntax.parser import Levels, parse_expression

_LINES, _TERMS, _REPR = 40, 400, 1_000
"""The most lines, terms and characters that a notebook or a repr shows in full."""


@shows_progress
class Expression:
    """A query or a formula, as `parse` returns it.

    Two expressions compare equal when they are written alike. To compare values, use `equal`.
    """

    def __init__(self, tree: Expr, graph: Diagram | None = None) -> None:
        if not isinstance(tree, Expr):
            raise QueryError(f"cs.parse makes an Expression from text; this is {tree!r:.60}")
        self.tree = tree
        self.graph = graph
        """The graph in which the text was parsed, if any. It gives named effects their meaning."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.tree is other.tree

    def __hash__(self) -> int:
        return hash(self.tree)

    def __str__(self) -> str:
        return to_text(self.tree, graph=self.graph) + _parameters_suffix(self.tree, to_text)

    def __repr__(self) -> str:
        text = str(self)
        shown = text if len(text) <= _REPR else f"{text[:_REPR]} ... ({len(text):,} characters)"
        return f"<{type(self).__name__} {shown}>"

    def text(self, *, notation: str = "auto", ascii: bool = False) -> str:
        """Return the formula as text that `parse` reads back.

        `notation` is "do", "subscript", or "auto" for `do` unless some term needs subscripts.
        `ascii=True` avoids signs such as ∑.
        """
        write = to_ascii if ascii else to_unicode
        return write(self.tree, notation=notation, graph=self.graph) + _parameters_suffix(
            self.tree, write
        )

    def latex(self, **style: Any) -> str:
        """Return the formula as LaTeX, for maths mode. The options in `style` are:

        - `names`: your own LaTeX for some variables, as in `{"treat": "A"}`.
        - `notation`: "auto", "do" or "subscript", as for `text`.
        - `integrals`: whether to write sums over a density as integrals.
        - `width`: the width of a line in digits, by default 66. None never breaks a line.
        - `unicode`: whether to keep letters that pdflatex lacks.
        """
        chosen = LatexStyle.of(style)
        declared = _parameters_suffix(self.tree, lambda node: to_latex(node, chosen), r"\text{%s}")
        return to_latex(self.tree, chosen, self.graph) + declared

    def to_sympy(self, levels: Mapping[str, int] | None = None) -> Any:
        """Return the formula as a sympy expression, with an undefined function for each term.

        `levels` says how many levels some variables have, as in `{"Z": 2}`. A sum over any other
        variable Z runs from 0 to `n_Z - 1`.
        """
        from causalsym.render.sympy_export import to_sympy

        return to_sympy(self.tree, self.graph, levels)

    def to_json(self) -> str:
        """Return the formula as JSON that `from_json` reads back."""
        from causalsym.render.json_tree import to_tree

        return json.dumps({"text": str(self), **to_tree(self.tree)})

    @staticmethod
    def from_json(text: str) -> "Expression":
        """Return the expression in `text`, which is JSON from `to_json`."""
        from causalsym.render.json_tree import from_tree

        try:
            tree = from_tree(json.loads(text))
        except (TypeError, ValueError, RecursionError) as error:
            raise ParseError(f"the saved formula is not JSON: {error}") from None
        if not isinstance(tree, Expr):
            raise ParseError(f"the saved formula is a {type(tree).__name__}, not an expression")
        return Expression(tree)

    def evaluate(
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
        *,
        drop_missing: bool = False,
    ) -> float:
        """Return the formula's value on discrete data, with frequencies for probabilities.

        `data` is a data frame or a data file's path, or maps distributions such as "P(Y | do(X))"
        to those. `values` gives each symbol a level and each parameter a number, as in `{"x": 1}`.
        `weight` names a column of counts or weights, or maps each distribution to its own.
        `drop_missing` leaves out of each term the rows that lack a value that the term needs.
        """
        from causalsym.tables.evaluation import evaluate_on

        tree, given = expand(self.tree, self.graph), parameter_values(self.tree, values)
        if values and given:
            tree = replace(tree, {node: number(value) for node, value in given.items()}, is_leaf)
            values = {key: v for key, v in values.items() if key not in map(to_text, given)}
        return evaluate_on(tree, data, values, weight, drop_missing=drop_missing)

    def _repr_latex_(self) -> str:
        style = LatexStyle(width=90, unicode=True)
        count = len(terms_in(self.tree))
        lines = count if count > _TERMS else len(latex_lines(self.tree, style, self.graph))
        if lines <= _LINES:
            return rf"$\displaystyle {to_latex(self.tree, style, self.graph)}$"
        return rf"$\text{{A long formula with {count:,} different terms; print it to see them.}}$"


def _parameters_suffix(tree: Expr, write: Callable[[Node], str], words: str = "%s") -> str:
    """Return the "with parameters: ..." suffix that lets a formula be read back, or "" if needless.

    `write` prints one parameter, and `words` is a template that wraps the suffix's own words.
    """
    parameters = parameters_in(tree)
    texts = [write(parameter) for parameter in parameters]
    if all(
        is_implicit_parameter(p.name) and not p.arguments + p.labels for p in parameters
    ) and '"' not in "".join(texts):
        return ""
    return words % " with parameters: " + ", ".join(texts)


def parameter_values(tree: Expr, values: Any) -> dict[Parameter, Fraction]:
    """Return the numbers that the user's `values` give to the parameters of `tree`.

    A parameter with arguments has a key for each of their levels, such as "m(X=0)".
    """
    found: dict[Parameter, Fraction] = {}
    for declared in parameters_in(tree) if isinstance(values, Mapping) else ():
        name, graph = (
            to_text(declared).partition("(")[0],
            Diagram(a.variable for a in declared.arguments),
        )
        for key in (key for key in values if str(key).partition("(")[0] == name):
            try:
                at = parse_expression(f"{key} with parameters: {to_text(declared)}", graph)
                value = Fraction(str(values[key]))
            except ParseError:
                continue
            except (ValueError, ZeroDivisionError):
                raise QueryError(f"{key} needs a number, not {values[key]!r:.60}") from None
            found.update({at: value} if isinstance(at, Parameter) else {})
    return found


def as_tree(query: str | Expression, graph: Diagram | None, levels: Levels | None = None) -> Expr:
    """Return the tree of a query that is given as text or as an `Expression`.

    An expression with names that `graph` lacks is printed, and parsed again in `graph`.
    """
    if isinstance(query, str):
        return parse_expression(query, graph, levels)
    if not isinstance(query, Expression):
        raise QueryError(f"a query is text or an Expression, not {type(query).__name__}")
    if (
        graph is None
        or query.graph is graph
        or all(_names_are_in_graph(n, graph) for n in postorder(query.tree))
    ):
        return query.tree
    return parse_expression(
        to_text(query.tree, graph=graph) + _parameters_suffix(query.tree, to_text), graph
    )


def _names_are_in_graph(node: Node, graph: Diagram) -> bool:
    """Whether `graph` has each variable that `node` itself names. Children are not examined."""
    match node:
        case Variable(name) | Setting(name) | Symbol(name):
            return name in graph.rank
        case Effect(_, treatment, mediators=mediators, paths=paths):
            return all(v in graph.rank for path in ([treatment], mediators, *paths) for v in path)
    return True
