"""The value of a query in a model of equations, by substituting one equation into the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import sympy

from causalsym.equations.algebra import MEAN, Algebra, Formula, average, tidy
from causalsym.errors import QueryError
from causalsym.language.expressions import Add, Expectation, Negate, Product, Ratio, Sum
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Expr, Literal, Symbol, Value, Variable
from causalsym.render.text import to_text


@dataclass
class Solver(Fold[Formula]):
    """Evaluates a query in a model of structural equations, as a sympy formula."""

    algebra: Algebra
    equations: Mapping[str, Formula]
    symbols: Mapping[Symbol, Formula]
    """What each of the query's symbols stands for."""
    fixed: Mapping[Formula, Formula]
    """Parameters and noise that were given values."""
    noise: Mapping[Formula, Formula | None] | None
    """The noise terms to average over, each with its mean if known. None asks about one unit."""
    _solved: dict[Variable, Formula] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__init__()

    def evaluate(self, tree: Expr) -> Formula:
        """Return the simplified value of the query `tree`."""
        return tidy(self(tree))

    def number(self, value: Fraction) -> Formula:
        return sympy.Rational(*value.as_integer_ratio())

    def leaf(self, node: Expr, scope: Scope) -> Formula:
        if isinstance(node, Symbol):
            return _require_defined(self.symbols[node])
        if isinstance(node, Expectation):
            return _require_defined(self._mean(node))
        raise self.refusal(node)

    def add(self, node: Add, terms: list[Formula]) -> Formula:
        return _require_defined(self.algebra.apply(sympy.Add, terms))

    def negate(self, node: Negate, operand: Formula) -> Formula:
        return -operand

    def multiply(self, node: Product, factors: list[Formula]) -> Formula:
        return _require_defined(self.algebra.apply(sympy.Mul, factors))

    def divide(self, node: Ratio, numerator: Formula, denominator: Formula) -> Formula:
        return _require_defined(
            self.algebra.apply(sympy.Mul, [tidy(numerator), 1 / tidy(denominator)])
        )

    def refusal(self, node: Expr) -> Exception:
        return QueryError(
            "equations give values and means, but no levels or probabilities, which "
            f"{to_text(node):.200} needs; use a finite Model"
        )

    def total(self, node: Sum, scope: Scope) -> Recursion[Formula]:
        raise self.refusal(node)

    def solve(self, variable: Variable) -> Formula:
        """Return the formula of a counterfactual variable, in terms of parameters and noise."""
        return run(self._solve(variable))

    def _solve(self, variable: Variable) -> Recursion[Formula]:
        if variable not in self._solved:
            setting = variable.world.values.get(variable.name)
            if isinstance(setting, Variable):
                found = yield self._solve(setting)
            elif setting is not None:
                found = self._value_as_formula(setting)
            else:
                equation, inputs = self.equations[variable.name], {}
                for symbol in sympy.ordered(equation.atoms(sympy.Symbol)):
                    if symbol.name in self.equations:
                        inputs[symbol] = yield self._solve(Variable(symbol.name, variable.world))
                    else:
                        inputs[symbol] = self.fixed.get(symbol, symbol)
                found = self.algebra.expand_if_deep(
                    _require_defined(self.algebra.substitute(equation, inputs))
                )
            self._solved[variable] = found
        return self._solved[variable]

    def _value_as_formula(self, value: Value) -> Formula:
        if not isinstance(value, Literal):
            return self.symbols[value]
        if isinstance(value.level, str):
            raise QueryError(
                f'"{value.level}" is a word, and equations take numbers or symbols such as x and x*'
            )
        return sympy.Rational(str(value.level))

    def _mean(self, node: Expectation) -> Formula:
        """Return the value of E[Y | given]: averaged over the noise, or for one unit.

        A condition is allowed only in an average, on a variable that equals a noise term.
        """
        seen: dict[Formula, Formula] = {}
        for event in node.given:
            source, value = self.solve(event.variable), self._value_as_formula(event.value)
            if source not in (self.noise or ()) or seen.setdefault(source, value) != value:
                raise QueryError(
                    f"the condition on {event.variable.name} needs the distribution of the noise: "
                    "equations allow one only in an average, on a variable that equals a noise term"
                )
        formula = self.algebra.substitute(self.solve(node.of), seen)
        if self.noise is None:
            return formula
        means = {MEAN(u): mean for u, mean in self.noise.items() if mean is not None}
        return self.algebra.substitute(average(formula, self.noise), means)


def _require_defined(formula: Formula) -> Formula:
    """Return `formula`, or raise a `QueryError` if it divides by 0 or takes log(0)."""
    if formula.has(sympy.zoo, sympy.nan):
        raise QueryError("the value is undefined in this model: it divides by 0, or takes log(0)")
    return formula
