"""An expression in sympy.

A term is an undefined function of its values, named after its variables: `P(y | do(x))` is
`Function("P(Y | do(X))")(y, x)`, with the arguments in the order of the name. A sum's index is a
Dummy, so no substitution can be captured; it runs from 0 to `n_Z - 1` unless levels are given.
A covariance is a symbol, named with its variables sorted: `PCov(X, Z | W)`.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import count
from numbers import Integral
from typing import Any

import sympy

from causalsym.errors import LimitError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    Add,
    Covariance,
    Expectation,
    Indicator,
    Negate,
    Operation,
    Parameter,
    Probability,
    Product,
    Ratio,
    Relation,
    Sum,
    Term,
)
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import Node, Recursion, postorder
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Variable, World
from causalsym.render.text import name_text, to_text

MAX_PARTS = 1_000_000
MAX_DEPTH = 100
"""Limits on an exported formula, since sympy recurses and writes shared subterms in full."""


def to_sympy(
    expression: Expr, graph: Diagram | None = None, levels: Mapping[str, int] | None = None
) -> Any:
    """Convert an expression to sympy.

    `graph` defines the named effects, and `levels` says how many levels some variables have.
    """
    levels = {} if levels is None else levels
    counts = levels.values() if isinstance(levels, Mapping) else [None]
    if not all(isinstance(n, Integral) and int(n) > 0 for n in counts):
        raise QueryError('levels gives how many levels each variable has, as in {"Z": 2}')
    expression = expand(expression, graph)
    _check_size(expression)
    return _Exporter(levels)(expression)


def _check_size(expression: Expr) -> None:
    """Raise `LimitError` if the expression, as a tree, is too large or deep for sympy."""
    sizes: dict[Node, tuple[int, int]] = {}
    for node in postorder(expression):
        below = [sizes[child] for child in node.children()]
        parts = 1 + sum(parts for parts, _ in below)
        depth = 1 + max((depth for _, depth in below), default=0)
        if parts > MAX_PARTS or depth > MAX_DEPTH:
            raise LimitError(
                f"written out for sympy, this formula has more than {MAX_PARTS:,} parts or nests "
                f"more than {MAX_DEPTH} deep; its text, LaTeX and JSON have no such limit"
            )
        sizes[node] = parts, depth


def _value_in_sympy(value: Node, scope: Scope) -> Any:
    """Convert a symbol or a level to sympy. `scope` has the `Dummy` of each summed symbol."""
    if isinstance(value, Symbol):
        return scope[value] if value in scope else sympy.Symbol(value.name)
    assert isinstance(value, Literal)
    level = value.level
    return sympy.Symbol(f'"{level}"') if isinstance(level, str) else sympy.Rational(repr(level))


class _Exporter(Fold[Any]):
    """Builds the sympy expression. Its scope maps each summed symbol to a `Dummy`."""

    def __init__(self, levels: Mapping[str, int]) -> None:
        super().__init__()
        self.levels = levels
        self.indices = count()

    def number(self, value: Fraction) -> Any:
        return sympy.Rational(value.numerator, value.denominator)

    def leaf(self, node: Expr, scope: Scope) -> Any:
        match node:
            case Symbol():
                return _value_in_sympy(node, scope)
            case Indicator(Literal(), Literal()):
                return sympy.Integer(node.left is node.right)
            case Indicator(left, right):
                return sympy.KroneckerDelta(
                    _value_in_sympy(left, scope), _value_in_sympy(right, scope)
                )
            case Covariance(left, right, given):
                first, second = sorted((left, right))
                return sympy.Symbol(to_text(Covariance(first, second, tuple(sorted(given)))))
            case Probability() | Expectation():
                return self._term(node, scope)
            case Parameter(name, arguments, labels):
                values = [
                    *(_value_in_sympy(a.value, scope) for a in arguments),
                    *map(sympy.Symbol, labels),
                ]
                return sympy.Function(name)(*values) if values else sympy.Symbol(name)
        raise self.refusal(node)

    def add(self, node: Add, terms: list[Any]) -> Any:
        return sympy.Add(*terms)

    def negate(self, node: Negate, operand: Any) -> Any:
        return -operand

    def multiply(self, node: Product, factors: list[Any]) -> Any:
        return sympy.Mul(*factors)

    def divide(self, node: Ratio, numerator: Any, denominator: Any) -> Any:
        return numerator / denominator

    def operation(self, node: Operation, operands: list[Any]) -> Any:
        if isinstance(node, Relation):
            holds = sympy.Rel(*operands, "==" if node.sign == "=" else node.sign)
            return sympy.Piecewise((1, holds), (0, True))
        function = getattr(sympy, node.name.title(), sympy.Function(node.name))
        return function(*operands, evaluate=False)

    def total(self, node: Sum, scope: Scope) -> Recursion[Any]:
        indices = {s: sympy.Dummy(s.name, dummy_index=next(self.indices)) for s in node.bound}
        limits = [
            (index, 0, self._number_of_levels(s.variable) - 1) for s, index in indices.items()
        ]
        return sympy.Sum((yield self.value(node.body, {**scope, **indices})), *limits)

    def _number_of_levels(self, variable: str) -> Any:
        return int(self.levels.get(variable, 0)) or sympy.Symbol(f"n_{variable}")

    def _term(self, term: Term, scope: Scope) -> Any:
        """Convert a probability or an expectation to an undefined function of its values."""
        arguments = []
        shared = term.world

        def listed(parts: Iterable[Node]) -> str:
            return ", ".join(map(spelled, parts))

        def spelled(part: Node) -> str:
            match part:
                case Variable(name, world):
                    own = world.settings and world is not shared
                    return name_text(name) + (f"_<{listed(world.settings)}>" if own else "")
                case Setting(name, Variable(inner, World(settings))):
                    alias = f"{name_text(name)}=" * (inner != name)
                    return f"{alias}{name_text(inner)}_<{listed(settings)}>"
            assert isinstance(part, (Event, Setting))
            held = part.variable
            text = name_text(held) if isinstance(held, str) else spelled(held)
            arguments.append(_value_in_sympy(part.value, scope))
            return text

        subject: Sequence[Node] = term.events if isinstance(term, Probability) else [term.of]
        inside = listed(subject)
        conditions = [f"do({listed(shared.settings)})"] if shared and shared.settings else []
        conditions += map(spelled, term.given)
        inside += f" | {', '.join(conditions)}" if conditions else ""
        name = f"P({inside})" if isinstance(term, Probability) else f"E[{inside}]"
        return sympy.Function(name)(*arguments)
