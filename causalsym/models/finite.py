"""A structural causal model with finitely many levels and exact probabilities.

Exogenous variables are independent. Every other variable has a table with one cell for each
combination of its inputs. A cell is a level, or probabilities over the levels: each such cell is
an independent draw, made once per unit and shared by all worlds.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, product
from math import comb, gcd, isfinite, lcm, prod
from numbers import Rational, Real
from typing import Any, Self

from causalsym.errors import GraphError, LimitError, ModelError, QueryError, suggestion
from causalsym.language.diagram import Diagram, Edge, reach
from causalsym.language.expressions import Parameter
from causalsym.language.node import cached_field
from causalsym.language.terms import Level, Variable, as_level

Cell = Level | tuple[Fraction, ...]
Axis = tuple[Variable, tuple[Level, ...]]
"""A variable in a world with nothing nested, and the levels of the symbols that the world sets."""

MAX_CONFOUNDED_PAIRS = 1_000_000

_PROBABILITY = re.compile(r"[-+]?(\d+\s*/\s*\d+|(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?)")


class Chances(tuple[Fraction, ...]):
    """Probabilities known to sum to 1. They are `counts` over their least denominator, `whole`."""

    counts: Sequence[int]
    whole: int


@lru_cache(maxsize=4096)
def in_proportion(*counts: int) -> Chances:
    """Return the probabilities that are in proportion to `counts`."""
    if min(counts) < 0 or not (common := gcd(*counts)):
        raise ModelError("no probabilities are in proportion to negative numbers, or to zeros")
    total = sum(counts)
    found = Chances([Fraction(count, total) for count in counts])
    found.counts, found.whole = [count // common for count in counts], total // common
    return found


def as_chances(cell: Sequence[Fraction]) -> Chances:
    """Return the probabilities of a cell, with their counts."""
    return _checked_distribution(cell, "a cell")


@dataclass(frozen=True)
class Mechanism:
    """A variable's structural equation, as a table in which the last input changes fastest."""

    levels: Sequence[Level]
    inputs: Sequence[str]
    table: Sequence[Cell]

    @cached_field
    def is_random(self) -> bool:
        """Whether any cell holds probabilities instead of a fixed level."""
        return any(isinstance(cell, tuple) for cell in self.table)

    @cached_field
    def denominator(self) -> int:
        """The least common denominator of all the probabilities in the table."""
        return lcm(*{as_chances(cell).whole for cell in self.table if isinstance(cell, tuple)})

    @cached_field
    def weights(self) -> list[dict[Level, int]]:
        """The levels that each cell can take, with their probabilities times `denominator`."""
        whole, found = self.denominator, dict[int, dict[Level, int]]()
        # Cells that are one object get one object, so a wide table of few kinds of cell is cheap.
        for key, cell in {id(cell): cell for cell in self.table}.items():
            if isinstance(cell, tuple):
                chances = as_chances(cell)
                scale, pairs = whole // chances.whole, zip(self.levels, chances.counts, strict=True)
                found[key] = {level: count * scale for level, count in pairs if count}
            else:
                found[key] = {cell: whole}
        return [found[id(cell)] for cell in self.table]

    @cached_field
    def factors(self) -> dict[Any, Any]:
        """The evaluator's cache of joint weights for copies of the variable."""
        return {}


class FiniteModel:
    """A finite structural causal model. It is checked when made, and must not be changed."""

    def __init__(
        self, exogenous: Mapping[str, Sequence[Fraction]], variables: Mapping[str, Mechanism]
    ) -> None:
        self.exogenous: dict[str, tuple[Fraction, ...]] = {
            name: _checked_distribution(chances, f"the exogenous variable {name}")
            for name, chances in _checked_mapping(exogenous, "exogenous").items()
        }
        self.variables = {
            name: _checked_mechanism(name, mechanism)
            for name, mechanism in _checked_mapping(variables, "variables").items()
        }
        self.mechanisms = {
            name: _exogenous_mechanism(chances) for name, chances in self.exogenous.items()
        } | self.variables
        """The mechanisms of all variables. An exogenous variable's is a single random cell."""
        for name in self.variables:
            self._check_inputs(name)
        edges = [(source, name) for name, m in self.variables.items() for source in m.inputs]
        self.wiring = wiring_of(self.mechanisms, edges)
        """The graph with an arrow from each input to its variable, exogenous inputs included."""
        self.margins: dict[frozenset[Axis], Any] = {}
        """The evaluator's cache of marginal tables."""
        self.parameters: Mapping[Parameter, Fraction] = {}
        """The value of each parameter, at each choice of levels for its arguments."""

    def with_parameters(self, parameters: Mapping[Parameter, Fraction]) -> Self:
        """Return a copy of the model in which the symbolic parameters have these values."""
        other = copy(self)
        other.parameters = parameters
        return other

    def with_table(self, name: str, table: Sequence[Cell]) -> Self:
        """Return a copy with a new table for `name`, which has one cell if `name` is exogenous."""
        other = copy(self)
        if name in self.exogenous:
            chances = _checked_distribution(table[0], f"the exogenous variable {name}")
            other.exogenous = self.exogenous | {name: chances}
            other.mechanisms = self.mechanisms | {name: _exogenous_mechanism(chances)}
        else:
            new = _checked_mechanism(name, replace(self.variables[name], table=table))
            other.variables = self.variables | {name: new}
            other.mechanisms = self.mechanisms | {name: new}
            other._check_inputs(name)
        changed = reach(self.wiring.children, [name])
        other.margins = {
            axes: kept
            for axes, kept in self.margins.items()
            if not any(variable.name in changed for variable, _ in axes)
        }
        return other

    def _check_inputs(self, name: str) -> None:
        """Raise `ModelError` unless the inputs of `name` exist and match its table's length.

        Also refuses a `name` that is exogenous as well.
        """
        if name in self.exogenous:
            raise ModelError(f"{name} is both an exogenous variable and a variable with a table")
        mechanism = self.variables[name]
        for source in mechanism.inputs:
            if source not in self.mechanisms:
                hint = suggestion(source, self.mechanisms)
                raise ModelError(f"{name} has the input {source}, which the model lacks{hint}")
        needed = prod(len(self.mechanisms[source].levels) for source in mechanism.inputs)
        if len(mechanism.table) != needed:
            raise ModelError(
                f"the table of {name} has length {len(mechanism.table)}, but needs one cell for "
                f"each combination of its inputs: {needed if needed < 10**18 else 'far more'}"
            )

    def levels(self, name: str) -> Sequence[Level]:
        if name not in self.mechanisms:
            hint = suggestion(str(name), self.mechanisms)
            raise QueryError(f"the model has no variable {name}{hint}")
        return self.mechanisms[name].levels

    def require(self, name: str, level: Level) -> None:
        """Raise `QueryError` unless the model has the variable `name` with this level."""
        if level not in self.levels(name):
            known = ", ".join(map(repr, self.levels(name)))
            raise QueryError(f"{name} has no level {level!r} in this model; its levels are {known}")

    def rows(self, name: str) -> Iterable[tuple[tuple[Level, ...], Cell]]:
        """Return each combination of levels of the inputs of `name`, paired with its cell."""
        mechanism = self.mechanisms[name]
        return zip(product(*map(self.levels, mechanism.inputs)), mechanism.table, strict=True)

    def diagram(self) -> Diagram:
        """Return the causal diagram, with `<->` between variables that share an exogenous input."""
        return diagram_of(self.wiring, self.variables, self.exogenous)

    def fits(self, graph: Diagram) -> bool:
        """Whether the model has the graph's variables, and no edge that the graph lacks.

        An exogenous variable may stand for the latent node of the same name.
        """
        nodes = self.variables.keys() | (self.exogenous.keys() & graph.hidden)
        arrows = set(graph.directed)
        joined = {frozenset(edge) for edge in graph.bidirected}
        return nodes == set(graph.nodes) and all(
            all((source, reader) in arrows for reader in readers)
            if source in nodes
            else all(frozenset(pair) in joined for pair in combinations(readers, 2))
            for source, readers in self.wiring.children.items()
        )

    def to_data(self) -> dict[str, Any]:
        """The model as JSON data, with probabilities as exact text."""

        texts: dict[int, list[str]] = {}

        def written(cell: Cell) -> Any:
            if isinstance(cell, tuple) and id(cell) not in texts:
                texts[id(cell)] = [str(p) for p in cell]
            return [*texts[id(cell)]] if isinstance(cell, tuple) else cell

        return {
            "exogenous": {name: written(chances) for name, chances in self.exogenous.items()},
            "variables": {
                name: {
                    "levels": list(m.levels),
                    "inputs": list(m.inputs),
                    "table": [written(cell) for cell in m.table],
                }
                for name, m in self.variables.items()
            },
        }

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Build a model from JSON data in the form that `to_data` writes."""
        _check_keys(data, "a model", ("variables",), ("exogenous",))
        return cls(data.get("exogenous", {}), data["variables"])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FiniteModel):
            return NotImplemented
        return (self.exogenous, self.variables) == (other.exogenous, other.variables)

    def __hash__(self) -> int:
        return hash(frozenset(self.mechanisms.items()))


def _exogenous_mechanism(chances: tuple[Fraction, ...]) -> Mechanism:
    return Mechanism(tuple(range(len(chances))), (), (chances,))


def wiring_of(names: Iterable[str], inputs: Iterable[Edge]) -> Diagram:
    """The graph with an arrow from each input to its variable, exogenous inputs included."""
    try:
        return Diagram(names, inputs)
    except GraphError as error:
        raise ModelError(str(error).replace("the graph", "the model", 1)) from None


def diagram_of(wiring: Diagram, variables: Collection[str], exogenous: Iterable[str]) -> Diagram:
    """Return the causal diagram over `variables`, with exogenous inputs replaced by `<->` edges.

    `wiring` has an arrow from each input to its variable, as `wiring_of` returns it.
    """
    readers = [wiring.children[name] for name in exogenous]
    if sum([comb(len(group), 2) for group in readers]) > MAX_CONFOUNDED_PAIRS:
        raise LimitError(
            f"more than {MAX_CONFOUNDED_PAIRS:,} pairs of variables share an exogenous one, the "
            "limit; let a variable of its own carry that common cause"
        )
    directed = [edge for edge in wiring.directed if edge[0] in variables]
    return Diagram(variables, directed, [p for group in readers for p in combinations(group, 2)])


def _checked_mapping(entries: Any, what: str) -> Mapping[str, Any]:
    """Return `entries`, or raise `ModelError` unless it is a mapping keyed by names."""
    if not isinstance(entries, Mapping) or not all(isinstance(n, str) and n for n in entries):
        raise ModelError(f'a model\'s "{what}" must map names to their definitions')
    return entries


def _check_keys(data: Any, what: str, needed: Sequence[str], optional: Sequence[str]) -> None:
    """Raise `ModelError` unless `data` is a mapping with all `needed` keys and no unknown key."""
    if not isinstance(data, Mapping):
        raise ModelError(
            f"{what} must be an object with the keys {', '.join([*needed, *optional])}"
        )
    for key in data:
        if key not in needed and key not in optional:
            hint = suggestion(str(key), [*needed, *optional])
            raise ModelError(f'{what} has the unknown key "{key}"{hint}')
    for key in needed:
        if key not in data:
            raise ModelError(f'{what} lacks "{key}"')


def without_numpy(value: Any) -> Any:
    """Convert a numpy array to a list, or a numpy scalar to a Python one; leave other values."""
    return value.tolist() if hasattr(value, "tolist") else value


def _checked_list(items: Any, what: str) -> Sequence[Any]:
    """Return `items` as a sequence, or raise `ModelError` if it is not list-like."""
    items = without_numpy(items)
    if not isinstance(items, (list, tuple, range)):
        raise ModelError(f"{what} must be a list, not {type(items).__name__}")
    return items


def _checked_mechanism(name: str, given: Any) -> Mechanism:
    """Validate a `Mechanism` or its JSON data, and return it with exact, immutable contents."""
    if not isinstance(given, Mechanism):
        _check_keys(given, f"the variable {name}", ("levels", "table"), ("inputs",))
        given = Mechanism(given["levels"], given.get("inputs", ()), given["table"])
    elif "_is_checked" in given.__dict__:
        return given
    place = f"the levels of {name}"
    levels = tuple([checked_level(level, place) for level in _checked_list(given.levels, place)])
    known = set(levels)
    if not levels or len(known) < len(levels):
        raise ModelError(f"{place} must be one or more different values")
    inputs = tuple(_checked_list(given.inputs, f"the inputs of {name}"))
    if not all(isinstance(source, str) for source in inputs) or len(set(inputs)) < len(inputs):
        raise ModelError(f"the inputs of {name} must be names, each given once")
    table: list[Cell] = []
    read: dict[tuple[str, ...], Chances] = {}
    for number, cell in enumerate(_checked_list(given.table, f"the table of {name}"), 1):
        if type(cell) is Chances and len(cell) == len(levels):
            table.append(cell)
            continue
        place = f"cell {number} in the table of {name}"
        if isinstance(cell := without_numpy(cell), (list, tuple)):
            if len(cell) != len(levels):
                raise ModelError(f"{place} needs {len(levels)} probabilities, one for each level")
            if {*map(type, cell)} != {str}:
                table.append(_checked_distribution(cell, place))
                continue
            if (key := tuple(cell)) not in read:  # A saved table may repeat a wide cell often.
                read[key] = _checked_distribution(cell, place)
            table.append(read[key])
        elif (level := checked_level(cell, place)) in known:
            table.append(level)
        else:
            raise ModelError(f"{place} is {cell!r}, which is not one of its levels {list(levels)}")
    checked = Mechanism(levels, inputs, tuple(table))
    checked.__dict__["_is_checked"] = True  # A search makes many models that share mechanisms.
    return checked


def checked_level(value: Any, place: str) -> Level:
    """Return `value` as a level, or raise a `ModelError` that names `place`.

    A level is a word, or a finite number that is exact as a decimal.
    """
    if type(value) is int:
        return value
    value = without_numpy(value)
    if isinstance(value, Rational):
        exact = Fraction(int(value.numerator), int(value.denominator))
        if exact.denominator == 1:
            return exact.numerator
        if abs(exact) > 2**53 or Fraction(str(float(exact))) != exact:
            raise ModelError(f"{place}: a level must be exact as a decimal, unlike {value!s:.40}")
    if isinstance(value, str) or (isinstance(value, (Real, Decimal)) and isfinite(value)):
        return as_level(value)
    raise ModelError(f"{place}: a level is a finite number or a word, not {value!r:.40}")


def _checked_distribution(chances: Any, place: str) -> Chances:
    """Return `chances` as exact probabilities, or raise `ModelError` unless they sum to 1."""
    if type(chances) is Chances:
        return chances
    found = Chances([_checked_probability(p, place) for p in _checked_list(chances, place)])
    found.whole = whole = lcm(*[p.denominator for p in found])
    found.counts = [p.numerator * (whole // p.denominator) for p in found]
    if sum(found.counts) != whole:
        total = sum(found) if whole < 10**100 else f"about {float(sum(found))}"
        hint = '; write exact fractions as text, such as "1/3"' * (0.98 < sum(found) < 1.02)
        raise ModelError(f"the probabilities of {place} sum to {total}, not to 1{hint}")
    return found


def _checked_probability(value: Any, place: str) -> Fraction:
    """Return a probability as an exact fraction. A float counts as the decimal it prints as."""
    exact = value if isinstance(value, Fraction) else None
    try:
        if exact is None and _PROBABILITY.fullmatch(text := str(value).strip()):
            exact = Fraction("".join(text.split()))
    except (ValueError, ZeroDivisionError):
        pass
    if exact is None or not 0 <= exact.numerator <= exact.denominator:
        raise ModelError(
            f'{place} holds {value!s:.40}, which is not a probability such as "1/4" or 0.25'
        )
    return exact
