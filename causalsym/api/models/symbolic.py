"""`SymbolicModel`: a structural model written as equations, whose effects are sympy formulas."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from causalsym.api.expression import Expression
from causalsym.api.graph import Graph, Names
from causalsym.api.models.queries import Decomposition, given_values, read_edges, read_query
from causalsym.equations.algebra import Algebra, Formula
from causalsym.equations.printing import equations_latex
from causalsym.equations.reading import as_equations, as_formula
from causalsym.equations.solving import Solver
from causalsym.errors import CausalsymError, ModelError, QueryError, suggestion
from causalsym.language.diagram import Edge
from causalsym.language.effects import expand
from causalsym.language.expressions import free_symbols
from causalsym.language.terms import Expr, Symbol, Variable, world_of
from causalsym.models.finite import diagram_of, wiring_of
from causalsym.models.sampling import unused_name
from causalsym.progress import shows_progress
from causalsym.render.latex import LatexStyle

_NOISE = re.compile(r"([Uuε]|eps|epsilon)(_.*|\d*)|U[a-z]|[Ee]_.*")
_GLUED = re.compile(r"([a-zα-ω]\d*)([A-Z][A-Z\d]*)")

Values = Mapping[str, Any] | None


@shows_progress
class SymbolicModel:
    """A structural causal model written as equations, such as "Z = a*X + U_z; Y = b*Z + U_y".

    `equations` has one equation for each variable, as text, a mapping or a list of `sympy.Eq`.

    A name with no equation is noise if it is spelled like `U`, `U_y`, `U1` or `e_y`. Otherwise it
    is a variable with noise of its own if it begins with a capital, and else a parameter.
    `exogenous` and `parameters` name exceptions. Noise terms are independent of each other, and
    `means` maps any of them to its mean.
    """

    def __init__(
        self, equations: Any, *, exogenous: Names = (), parameters: Names = (), means: Values = None
    ) -> None:
        self._algebra = Algebra()
        written: dict[str, Formula] = {}
        for name, formula in as_equations(equations):
            if name in written:
                raise ModelError(f"{name} has two equations")
            written[name] = formula
        if not written:
            raise ModelError("a model needs at least one equation")
        symbols = [s for f in written.values() for s in sympy.ordered(f.atoms(sympy.Symbol))]
        used = dict.fromkeys(symbol.name for symbol in symbols)
        # Of two symbols with one name, keep the one with assumptions, which the user made.
        self._symbols = {s.name: s for s in sorted(symbols, key=lambda s: len(s.assumptions0))}
        calls = {call.name for f in written.values() for call in f.atoms(AppliedUndef)}
        for name in sorted(calls & (used.keys() | written.keys())):
            raise ModelError(f"{name} is both a function and a value; a product needs its *")
        unsolved = [name for name in used if name not in written]
        noise = _read_known_names("exogenous", exogenous, unsolved)
        constant = _read_known_names("parameters", parameters, unsolved)
        for name in sorted(noise & constant):
            raise ModelError(f"{name} cannot be both exogenous and a parameter")
        noise.update(name for name in unsolved if _NOISE.fullmatch(name) and name not in constant)
        _refuse_glued_products(written, set(unsolved) - noise - constant)
        roots = {}
        for name in unsolved:
            if name[:1].isupper() and name not in noise and name not in constant:
                own = unused_name(f"U_{name.lower()}", used, written, noise)
                noise.add(own)
                roots[name] = sympy.Symbol(own)
        self.equations = {
            name: self._with_model_symbols(f) for name, f in (roots | written).items()
        }
        """Each variable's right-hand side."""
        self.exogenous = tuple(sorted(noise))
        self.parameters = tuple(sorted(set(unsolved) - noise - roots.keys()))
        self.means = self._read_noise_values("means", {} if means is None else means)
        inputs = [(s, name) for name, f in self.equations.items() for s in _names_in(f)]
        self._wiring = wiring_of(self.equations, inputs)

    @cached_property
    def graph(self) -> Graph:
        """The causal graph: an arrow from each variable in an equation, `<->` for shared noise."""
        return Graph(diagram_of(self._wiring, self.equations, self.exogenous))

    def evaluate(self, query: str | Expression, values: Values = None, *, unit: Any = None) -> Any:
        """Return the value of `query` as a sympy formula, where `E(...)` is a mean over the noise.

        `values` gives numbers or formulas to symbols and parameters. With `unit=True`, or for a
        query such as `Y_<x>(u)`, the result is one unit's value, as a formula in that unit's noise.
        A mapping as `unit` gives values to some of the noise.
        """
        tree, for_unit = self._read_query(query)
        solver = self._solver(tree, values, for_unit if unit is None or unit is False else unit)
        return solver.evaluate(expand(tree, self.graph))

    def decompose(
        self, query: str | Expression, values: Values = None, *, unit: Any = None
    ) -> Decomposition[Any]:
        """Split a total effect into natural direct and indirect effects, as sympy formulas.

        `query` is one TE, NDE or NIE. `values` and `unit` are as for `evaluate`.
        """
        tree, _ = self._read_query(query)
        solver = self._solver(tree, values, unit)
        return Decomposition.of(tree, lambda row: solver.evaluate(expand(row, self.graph)))

    def modified(
        self, treatment: str, reference: Any, edges: str | Iterable[Edge]
    ) -> "SymbolicModel":
        """Return Pearl's modified model, whose total effect is this model's effect along `edges`.

        Across every other edge, a variable reads its parent as it would be with `treatment` at
        `reference`: a number, a formula, or a symbol's name such as "x*". `edges` is text such as
        "X -> Z -> Y", or (parent, child) pairs.
        """
        if not isinstance(treatment, str):
            raise QueryError(f"expected the treatment's name as text, not {treatment!r:.60}")
        self.graph.require([treatment])
        kept = read_edges(edges, self.graph)
        usual = Symbol(treatment, "reference")
        held = self._read_constant(reference, "the reference")
        solver = Solver(self._algebra, self.equations, {usual: held}, {}, None)
        world = world_of({treatment: usual})
        equations = {}
        for name, formula in self.equations.items():
            cut = [p for p in self.graph.parents[name] if (p, name) not in kept]
            frozen = {self._symbol(p): solver.solve(Variable(p, world)) for p in cut}
            equations[name] = self._algebra.substitute(formula, frozen)
        left = {name for formula in equations.values() for name in _names_in(formula)}
        return SymbolicModel(
            equations,
            exogenous=left.intersection(self.exogenous),
            parameters=left.difference(self.exogenous, equations),
            means={u.name: mean for u, mean in self.means.items() if u.name in left},
        )

    def latex(self, **style: Any) -> str:
        """Return the equations as LaTeX. `style` takes the options of `Expression.latex`."""
        return equations_latex(self.equations, LatexStyle.of(style))

    def __repr__(self) -> str:
        return "\n".join(f"{name} = {formula}" for name, formula in self.equations.items())

    def _repr_html_(self) -> str:
        from causalsym.display import html

        return html.page(html.formula(self.latex(unicode=True), str(self)))

    def _read_query(self, query: str | Expression) -> tuple[Expr, bool]:
        """Call `read_query`, with a clearer error if the query takes a parameter for a variable."""
        try:
            return read_query(query, self.graph)
        except CausalsymError as error:
            lacking = re.search(r"has no variable (\w+)", str(error))
            if lacking is None or lacking[1] not in self.parameters:
                raise
            raise QueryError(
                f"{lacking[1]} is a parameter; to make it a variable, give it an equation such as "
                f"{lacking[1]} = U_{lacking[1]}"
            ) from None

    def _solver(self, tree: Expr, values: Values, unit: Any) -> Solver:
        """Return a solver for the query `tree`, with the user's `values` and `unit` filled in."""
        if isinstance(values, Mapping):  # a sympy symbol stands for its name
            values = {str(name): value for name, value in values.items()}
        given = given_values(tree, values)
        meanings = {}
        for symbol in free_symbols(tree):
            if symbol in given:
                meanings[symbol] = self._read_constant(given[symbol], f"the value of {symbol.name}")
            elif symbol.name in (*self.parameters, *self.exogenous) and symbol.name[-1] not in "*'":
                raise QueryError(
                    f"{symbol.name} is both a value of {symbol.variable} and a name in the "
                    f'equations: rename it, as in values={{"{symbol.name}": "{symbol.name}1"}}'
                )
            else:
                meanings[symbol] = self._symbol(symbol.name)
        fixed = {}
        names = [symbol.name for symbol in meanings]
        for name, value in (values or {}).items():
            if name not in names and name not in self.parameters:
                hint = suggestion(name, [*names, *self.parameters])
                raise QueryError(f"{name} is no symbol of the query and no parameter{hint}")
            if name in self.parameters and (name not in names or name[-1] in "*'"):
                fixed[self._symbol(name)] = self._read_constant(value, f"the value of {name}")
        if unit is None or unit is False:
            noise = {u: self.means.get(u) for u in map(self._symbol, self.exogenous)}
            return Solver(self._algebra, self.equations, meanings, fixed, noise)
        fixed |= self._read_noise_values("unit", {} if unit is True else unit)
        return Solver(self._algebra, self.equations, meanings, fixed, None)

    def _read_noise_values(self, argument: str, values: Any) -> dict[Formula, Formula]:
        """Check a mapping from noise terms to constants, and return it in sympy.

        `argument` is the parameter's name, for messages.
        """
        if not isinstance(values, Mapping):
            raise QueryError(f'{argument} takes a mapping such as {{"U_y": 0}}, not {values!r:.60}')
        _read_known_names(argument, values, self.exogenous)
        return {
            self._symbol(str(name)): self._read_constant(
                value, f"the value for {name} in {argument}"
            )
            for name, value in values.items()
        }

    def _read_constant(self, value: Any, place: str) -> Formula:
        """Return `value` in sympy, refusing it if it holds a variable or noise.

        `place` says what the value is for, in messages.
        """
        if isinstance(value, str) and re.fullmatch(r"[^\W\d]\w*[*']+", value):
            value = sympy.Symbol(value)
        formula = self._with_model_symbols(as_formula(value, place))
        for name in _names_in(formula):
            if name in self.equations or name in self.exogenous:
                raise QueryError(f"{place} must be the same in every unit, so cannot hold {name}")
        return formula

    def _symbol(self, name: str) -> Formula:
        return self._symbols.get(name) or sympy.Symbol(name)

    def _with_model_symbols(self, formula: Formula) -> Formula:
        """Return the formula with the model's own symbol for each name.

        sympy takes two symbols of one name to differ if their assumptions do.
        """
        return formula.xreplace({s: self._symbol(s.name) for s in formula.atoms(sympy.Symbol)})


def _names_in(formula: Formula) -> list[str]:
    return sorted({symbol.name for symbol in formula.atoms(sympy.Symbol)})


def _refuse_glued_products(equations: Mapping[str, Formula], undeclared: set[str]) -> None:
    """Refuse a term such as `bX`, which is probably a product written without its `*`.

    Read as one parameter, it would silently drop X's effect.
    """
    for variable, formula in equations.items():
        for term in sympy.Add.make_args(formula):
            names = _names_in(term)
            if all(name in undeclared and not name[0].isupper() for name in names):
                for glued in filter(None, map(_GLUED.fullmatch, names)):
                    raise ModelError(
                        f"{glued[0]} in the equation of {variable} has two readings: write "
                        f'{glued[1]}*{glued[2]}, or pass parameters=["{glued[0]}"]'
                    )


def _read_known_names(argument: str, names: Any, known: Iterable[str]) -> set[str]:
    """Return `names` as a set, refusing any that is not in `known`. `argument` is for messages."""
    single = isinstance(names, str) or not isinstance(names, Iterable)
    listed = () if names is None else [names] if single else names
    found, allowed = set(map(str, listed)), set(known)
    for name in sorted(found - allowed):
        what = "a name without an equation" if argument in ("exogenous", "parameters") else "noise"
        hint = suggestion(name, sorted(allowed))
        raise ModelError(f"{argument} names {name}, which is not {what} in this model{hint}")
    return found
