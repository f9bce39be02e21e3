"""`Model`: the public structural causal model over variables with finitely many levels.

A *unit* is one individual. It is a mapping that gives each exogenous variable a value, and each
variable with a random table its responses to its inputs.
"""

import json
import os
import random
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any, Self

from causalsym.api.expression import Expression, parameter_values
from causalsym.api.graph import Graph, Names, as_graph
from causalsym.api.models.queries import Decomposition, given_values, read_edges, read_query
from causalsym.errors import LimitError, ModelError, QueryError
from causalsym.files import read_text
from causalsym.language.diagram import Diagram, Edge, names_in
from causalsym.language.expressions import Expectation, free_symbols, substitute
from causalsym.language.premises import Distribution
from causalsym.language.terms import Expr, Level, Literal, Symbol
from causalsym.models import evaluation
from causalsym.models.elimination import exact_budget
from causalsym.models.finite import FiniteModel, checked_level
from causalsym.models.modification import modified
from causalsym.models.qualitative import Difference, find_difference
from causalsym.models.units import Unit, all_units, draw_unit, level_at, model_of_unit
from causalsym.progress import shows_progress
from causalsym.render.latex import LatexStyle
from causalsym.render.models import model_latex, model_text
from causalsym.render.text import level_text, to_text
from causalsym.syntax.parser import parse_distribution

MAX_CHARACTERS = 100_000_000
MAX_UNITS = 1_000_000

Values = Mapping[str, Any] | None


@shows_progress
class Model(FiniteModel):
    """A finite structural causal model, in which every query has an exact value.

    `exogenous` maps each exogenous variable to the probabilities of its values 0, 1, and so on.
    `variables` maps each other variable to a dict with its "levels", any "inputs", and a "table".
    The table has a cell for each combination of the inputs, the last changing fastest, and a cell
    is a level or a probability for each level.
    """

    @classmethod
    def of(cls, model: FiniteModel, graph: Diagram | None = None) -> Self:
        """Return `model` as a `Model`, with `graph` as its graph if one is given.

        The model must fit the graph, which marks the latent variables and defines named effects.
        """
        result = cls.__new__(cls)
        vars(result).update(vars(model))
        if graph is not None:
            result.graph = as_graph(graph)
        return result

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the model in `text`, which is JSON as `to_json` writes it."""
        if not isinstance(text, (str, bytes)):
            raise ModelError(f"expected JSON text, not {type(text).__name__}")
        if len(text) > MAX_CHARACTERS:
            raise LimitError(f"the model passes the limit of {MAX_CHARACTERS:,} characters")
        try:
            unmarked = text.removeprefix("\ufeff") if isinstance(text, str) else text
            return cls.from_data(
                json.loads(unmarked, object_pairs_hook=_dict_without_repeated_keys)
            )
        except ValueError as error:
            raise ModelError(f"the model is not valid JSON: {error}") from None
        except RecursionError:
            raise ModelError("the JSON is nested far more deeply than any model is") from None

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Return the model in the JSON file at `path`."""
        return cls.from_json(read_text(path, ModelError))

    def to_json(self) -> str:
        """Return the model as JSON, with one line for each variable."""

        def section(entries: Mapping[str, Any]) -> str:
            lines = [json.dumps({k: v}, ensure_ascii=False)[1:-1] for k, v in entries.items()]
            return "{" + ",".join(f"\n  {line}" for line in lines) + "}"

        return "{" + ",\n ".join(f'"{k}": {section(v)}' for k, v in self.to_data().items()) + "}"

    @cached_property
    def graph(self) -> Graph:
        """The causal graph: an arrow from each input, and `<->` for a shared exogenous input."""
        return Graph(self.diagram())

    def fits(self, graph: Any) -> bool:
        """Whether the model has the variables of `graph`, and no edge that `graph` lacks."""
        return super().fits(as_graph(graph))

    def evaluate(
        self, query: str | Expression, values: Values = None, *, unit: Values = None
    ) -> Fraction | str:
        """Return the exact value of `query`, in the population or in the one `unit` given.

        `values` gives each symbol a level, as in `{"x": 1}`. A unit is a mapping such as `units`
        yields. The result is a string only for one unit's value of a variable with text levels.
        """
        declared = {name: mechanism.levels for name, mechanism in self.variables.items()}
        tree, for_unit = read_query(query, self.graph, declared)
        if for_unit and unit is None:
            raise QueryError("this asks about one unit: pass unit=..., or write E[...] for a mean")
        model = self._restricted_to(unit).with_parameters(parameter_values(tree, values))
        levels = self._read_symbol_levels(tree, values)
        # An estimand may mention a symbol that it does not depend on.
        spare = [s for s in free_symbols(tree) if s.name in getattr(query, "arbitrary", ())]
        levels = {symbol: self.levels(symbol.variable)[0] for symbol in spare} | levels
        if for_unit and isinstance(tree, Expectation) and not tree.given:
            evaluation.check(model, tree, levels)
            ground = substitute(tree, {symbol: Literal(v) for symbol, v in levels.items()})
            level = level_at(model, ground.of, exact_budget())
            return level if isinstance(level, str) else Fraction(str(level))
        return evaluation.evaluate(model, tree, levels, self.graph)

    def decompose(
        self, query: str | Expression, values: Values = None, *, unit: Values = None
    ) -> Decomposition[Fraction]:
        """Split a total effect exactly into natural direct and indirect effects, both ways.

        `query` is one TE, NDE or NIE. `values` and `unit` are as for `evaluate`.
        """
        tree, _ = read_query(query, self.graph)
        model, levels = self._restricted_to(unit), self._read_symbol_levels(tree, values)
        return Decomposition.of(
            tree, lambda row: evaluation.evaluate(model, row, levels, self.graph)
        )

    def has_effect(
        self,
        kind: str,
        treatment: str,
        outcome: str,
        unit: Mapping[str, Any],
        mediators: Names = (),
        *,
        active: Level | None = None,
        reference: Level | None = None,
    ) -> "Finding":
        """Test whether `treatment` has an effect on `outcome` in one `unit`, as in Pearl (2001).

        `kind` is "total", "controlled direct", "natural direct" or "indirect". `mediators` are by
        default the outcome's other parents. All pairs of treatment levels are compared, unless
        `active` or `reference` fixes one side. The result is truthy if some pair shows an effect.
        """
        treatment, outcome = self._read_variables("has_effect", [treatment, outcome])
        names = [treatment, outcome, *self._read_variables("mediators", mediators)]
        self.graph.require(names)
        levels = [
            self.levels(treatment) if level is None else [self._read_level(treatment, level)]
            for level in (active, reference)
        ]
        found = find_difference(model_of_unit(self, unit), self.graph, kind, names, *levels)
        return Finding(f"{kind} effect of {treatment} on {outcome}", found)

    def units(self) -> Iterator[Unit]:
        """Iterate over the units of positive probability. Each has its `.probability`."""
        return all_units(self)

    def draw_units(self, count: int, seed: int = 0) -> list[Unit]:
        """Return `count` units drawn at random. The same `seed` gives the same units."""
        count, rng = (
            _read_whole_number("count", count),
            random.Random(_read_whole_number("seed", seed)),
        )
        if count > MAX_UNITS:
            raise LimitError(f"at most {MAX_UNITS:,} units can be drawn at once; see sample()")
        return [draw_unit(self, rng) for _ in range(count)]

    def modified(self, treatment: str, reference: Level, edges: str | Iterable[Edge]) -> "Model":
        """Return Pearl's modified model, whose total effect is this model's effect along `edges`.

        Across every other edge, a variable reads its parent as it would be with `treatment` at the
        level `reference`. `edges` is text such as "X -> Z -> Y", or (parent, child) pairs.
        """
        (treatment,) = self._read_variables("treatment", [treatment])
        level = self._read_level(treatment, reference)
        self.graph.require([treatment])
        result = modified(self, treatment, level, read_edges(edges, self.graph))
        seen = set(self.graph.observed)
        unseen = [name for name in result.variables if name not in seen]
        return Model.of(result, Graph(result.diagram()).with_marks(latent=unseen))

    def probabilities(
        self, variables: Names = None, do: Values = None
    ) -> dict[tuple[Level, ...], Fraction]:
        """Return the exact joint distribution of `variables`, keyed by tuples of their levels.

        `variables` are by default all the observed ones. `do` is an intervention: `{"X": 1}`.
        """
        if not isinstance(do, Mapping | None):
            raise QueryError(f'do must be a mapping such as {{"X": 1}}, not {type(do).__name__}')
        names = (
            self.graph.observed
            if variables is None
            else self._read_variables("variables", variables)
        )
        return evaluation.table(self, names, self._read_intervention(do or {}))

    def table(
        self,
        distribution: str | None = None,
        *,
        weight: str = "probability",
        backend: str | None = None,
    ) -> Any:
        """Return a distribution as a data frame, with a row for each combination of levels.

        `distribution` is text such as "P(Y | do(X))", by default the joint distribution of the
        observed variables. `weight` names the column of probabilities. `backend` is "pandas",
        "polars" or "pyarrow", by default the first that is installed.
        """
        from causalsym.tables.from_models import table_frame

        if distribution is None:
            return table_frame(self, Distribution(self.graph.observed), weight, backend)
        return table_frame(self, parse_distribution(distribution, self.graph), weight, backend)

    def sample(
        self,
        size: int,
        seed: int = 0,
        *,
        do: Names | Mapping[str, Level] = (),
        backend: str | None = None,
    ) -> Any:
        """Return a data frame of the observed variables in `size` units, drawn with `seed`.

        `do` maps variables to the levels at which to set them, or lists variables to randomise
        evenly. `backend` is as for `table`.
        """
        from causalsym.tables.from_models import sample_frame

        arms = {name: self.levels(name) for name in self._read_variables("do", do)}
        if isinstance(do, Mapping):
            arms = {name: [level] for name, level in self._read_intervention(do).items()}
        size, seed = _read_whole_number("size", size), _read_whole_number("seed", seed)
        return sample_frame(self, self.graph.observed, size, seed, arms, backend)

    def latex(self, **style: Any) -> str:
        """Return the model's tables as LaTeX. `style` takes the options of `Expression.latex`."""
        return model_latex(self, LatexStyle.of(style))

    def __str__(self) -> str:
        return model_text(self)

    def __repr__(self) -> str:
        return f"<Model of {self.graph!r}>"

    def _repr_html_(self) -> str:
        from causalsym.display.views import model_html

        return model_html(self, self.graph)

    def _restricted_to(self, unit: Values) -> FiniteModel:
        """Return the model whose whole population is `unit`, or this model if `unit` is None."""
        return self if unit is None else model_of_unit(self, unit)

    def _read_symbol_levels(self, tree: Expr, values: Values) -> dict[Symbol, Level]:
        """Return the checked level that `values` gives to each free symbol of `tree`, if any."""
        given = given_values(tree, values)
        return {symbol: self._read_level(symbol.variable, value) for symbol, value in given.items()}

    def _read_intervention(self, do: Mapping[str, Any]) -> dict[str, Level]:
        """Return the user's `do` mapping, with its variables and levels checked."""
        pairs = zip(self._read_variables("do", do), do.values(), strict=True)
        return {name: self._read_level(name, value) for name, value in pairs}

    def _read_level(self, name: str, value: Any) -> Level:
        """Return `value` as a level of the variable `name`, refusing one that it lacks."""
        level = checked_level(value, f"the value for {name}")
        self.require(name, level)
        return level

    def _read_variables(self, argument: str, names: Names) -> list[str]:
        """Return the variables in `names`, refusing unknown ones. `argument` is for messages."""
        listed = names_in(argument, names)
        for name in listed:
            self.levels(name)
        return sorted(listed) if isinstance(names, (set, frozenset)) else listed


class Finding:
    """The result of `Model.has_effect`. It is truthy if the unit has the effect.

    `difference` then holds two counterfactuals of the outcome, each with its value in the unit.
    """

    def __init__(self, effect: str, difference: Difference | None) -> None:
        self._effect = effect
        self.difference = difference

    def __bool__(self) -> bool:
        return self.difference is not None

    def __repr__(self) -> str:
        if self.difference is None:
            return f"No {self._effect} in this unit."
        first, second = [f"{to_text(v)} = {level_text(level)}" for v, level in self.difference]
        return f"Yes: in this unit {first}, but {second}."


def _read_whole_number(argument: str, number: Any) -> int:
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < 0:
        raise QueryError(f"{argument} must be a whole number, 0 or more, not {number!r:.60}")
    return int(number)


def _dict_without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ModelError(f'the model gives "{key}" twice')
        entries[key] = value
    return entries
