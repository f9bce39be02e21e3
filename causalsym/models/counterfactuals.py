"""The joint distribution of counterfactual variables in a finite model, by their definition.

A *world* is a set of interventions. In a world, a variable that is intervened on has the value it
is set to. Any other variable reads the *cell* of its mechanism's table that its inputs select in
that world. Worlds that select the same random cell get the same draw.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod

from causalsym.language.budget import Budget
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Level, Literal, Symbol, Value, Variable, World
from causalsym.models.elimination import Factor, contract
from causalsym.models.finite import FiniteModel

Weights = dict[tuple[Level, ...], int]
"""Probabilities times a common denominator. An outcome that cannot happen is left out."""
Copies = dict[tuple[int, ...], int]
"""Copies of one variable, each under the copies of its inputs."""

_LARGEST_KEPT = 5_000
"""The most entries of a factor that is kept for later models with the same mechanism."""
_MANY_LEVELS = 16
"""With more levels than this, a table's repeated cells are read once each."""


def level_of(value: Value, values: Mapping[Symbol, Level]) -> Level:
    """Return a literal's own level, or the level that `values` assigns to a symbol."""
    return value.level if isinstance(value, Literal) else values[value]


def joint(
    model: FiniteModel,
    asked: Sequence[Variable],
    events: Iterable[tuple[Variable, Level]],
    values: Mapping[Symbol, Level],
    budget: Budget,
) -> tuple[Weights, int]:
    """Return the probability of each outcome of `asked` jointly with `events`.

    The result is integer weights and their common denominator. `values` gives the levels of the
    symbols in the variables' subscripts.
    """
    network = _TwinNetwork(model, values)
    keep = [run(network.copy(variable.name, variable.world)) for variable in asked]
    for variable, level in events:
        copy = run(network.copy(variable.name, variable.world))
        network.domains[copy] = [level] if level in network.domains[copy] else []
    budget.spend(len(network.domains))
    factors = [
        Factor((copy,), {(v,): 1 for v in network.domains[copy]})
        for copy in network.constant_copies
    ]
    denominator = 1
    for name, copies in network.readings.items():
        for group in network.sharing_draws(name):
            factors += network.factors(name, group, budget)
        denominator *= model.mechanisms[name].denominator ** len(copies)
    sizes = dict(enumerate(map(len, network.domains)))
    return contract(factors, keep, sizes, budget), denominator


class _TwinNetwork:
    """A twin network for many worlds, with a numbered copy of a variable for each set of inputs."""

    def __init__(self, model: FiniteModel, values: Mapping[Symbol, Level]) -> None:
        self._model = model
        self._values = values
        self._found: dict[tuple[str, World], int] = {}
        self._constants: dict[Level, int] = {}
        self.domains: list[Sequence[Level]] = []
        """The levels that each copy can take, by the copy's number."""
        self.readings: dict[str, Copies] = {}
        """For each variable, a map from the copies of its inputs to its own copy."""
        self.constant_copies = self._constants.values()
        """The copies that stand for the levels which interventions set."""

    def copy(self, name: str, world: World) -> Recursion[int]:
        """Return the number of the copy of `name` in `world`, adding any copies that it needs."""
        if (name, world) not in self._found:
            setting = world.values.get(name)
            if isinstance(setting, Variable):
                found = yield self.copy(setting.name, setting.world)
            elif setting is not None:
                level = level_of(setting, self._values)
                found = self._constants.setdefault(level, len(self.domains))
                if found == len(self.domains):
                    self.domains.append([level])
            else:
                mechanism = self._model.mechanisms[name]
                inputs = []
                for source in mechanism.inputs:
                    inputs.append((yield self.copy(source, world)))
                copies = self.readings.setdefault(name, {})
                found = copies.setdefault(tuple(inputs), len(self.domains))
                if found == len(self.domains):
                    self.domains.append(mechanism.levels)
            self._found[name, world] = found
        return self._found[name, world]

    def sharing_draws(self, name: str) -> Iterable[Copies]:
        """Group the copies of `name` so that no two groups can share a draw.

        A deterministic variable has no draws. Copies with an input that is set to different levels
        read different cells.
        """
        copies = self.readings[name]
        if len(copies) == 1 or not self._model.mechanisms[name].is_random:
            return [{inputs: copy} for inputs, copy in copies.items()]
        constants, groups = set(self.constant_copies), dict[tuple[int, ...], Copies]()
        places = [at for at, own in enumerate(zip(*copies, strict=True)) if constants >= {*own}]
        for inputs, copy in copies.items():
            groups.setdefault(tuple([inputs[at] for at in places]), {})[inputs] = copy
        return groups.values()

    def factors(self, name: str, copies: Copies, budget: Budget) -> list[Factor]:
        """Return factors for the joint weights of some copies of `name`, given all their inputs."""
        mechanism = self._model.mechanisms[name]
        sources = list(dict.fromkeys([source for inputs in copies for source in inputs]))
        scope = (*sources, *copies.values())
        if mechanism.is_random and len(copies) == 1 and len(self.domains[scope[-1]]) > _MANY_LEVELS:
            [(inputs, copy)] = copies.items()
            return self._through_kind_of_cell(name, inputs, sources, copy, budget)
        counted = scope if mechanism.is_random else sources
        budget.spend(size := prod([len(self.domains[copy]) for copy in counted]))
        if size > _LARGEST_KEPT or len(set(scope)) < len(scope):
            return [self._factor(name, copies, sources)]
        key = (
            *[tuple(map(sources.index, inputs)) for inputs in copies],
            tuple([tuple(self.domains[copy]) for copy in scope]),
            tuple(map(self._model.levels, mechanism.inputs)),
        )
        if (entries := mechanism.factors.get(key)) is None:
            entries = mechanism.factors[key] = self._factor(name, copies, sources).entries
        return [Factor(scope, entries)]

    def _through_kind_of_cell(
        self, name: str, inputs: Sequence[int], sources: Sequence[int], copy: int, budget: Budget
    ) -> list[Factor]:
        """Return two factors for one copy: the inputs pick a kind of cell, which picks the level.

        Where many cells are alike, these are far smaller than their product.
        """
        budget.spend(prod([len(self.domains[source]) for source in sources]))
        weights, allowed = self._model.mechanisms[name].weights, set(self.domains[copy])
        first: dict[int, int] = {}
        kinds = [first.setdefault(id(weights[c]), c) for c in self._cells(name, inputs, sources)]
        budget.spend(len(first) * len(self._model.levels(name)))
        givens = product(*[self.domains[source] for source in sources])
        picks = {(*given, kind): 1 for given, kind in zip(givens, kinds, strict=True)}
        draws = {
            (kind, level): chance
            for kind in first.values()
            for level, chance in weights[kind].items()
            if level in allowed
        }
        axis = len(self.domains)
        self.domains.append(list(first.values()))
        return [Factor((*sources, axis), picks), Factor((axis, copy), draws)]

    def _factor(self, name: str, copies: Copies, sources: Sequence[int]) -> Factor:
        """Return the joint weights of some copies of `name`, whose inputs are `sources`."""
        mechanism, scope = self._model.mechanisms[name], (*sources, *copies.values())
        picked = [self._cells(name, inputs, sources) for inputs in copies]
        allowed = [set(self.domains[copy]) for copy in copies.values()]
        givens = product(*[self.domains[source] for source in sources])
        if len(copies) == 1:
            drawn_once = {
                (*given, level): chance
                for given, cell in zip(givens, picked[0], strict=True)
                for level, chance in mechanism.weights[cell].items()
                if level in allowed[0]
            }
            return Factor(scope, drawn_once)
        outcomes: dict[tuple[int, ...], Weights] = {}
        entries, certain = {}, mechanism.denominator
        for given, cells in zip(givens, zip(*picked, strict=True), strict=True):
            if cells not in outcomes:
                found: Weights = {(): 1}
                for at, cell in enumerate(cells):
                    first = cells.index(cell)
                    found = {
                        (*before, level): weight * (chance if first == at else certain)
                        for before, weight in found.items()
                        for level, chance in mechanism.weights[cell].items()
                        if level in allowed[at] and (first == at or level == before[first])
                    }
                outcomes[cells] = found
            for outcome, weight in outcomes[cells].items():
                entries[given + outcome] = weight
        # In Y_<Z=Y_<x>> one copy is an input of another, and must be one axis of the table.
        for copy in set(sources).intersection(copies.values()):
            fed, drawn = scope.index(copy), scope.index(copy, len(sources))
            entries = {
                k[:drawn] + k[drawn + 1 :]: w for k, w in entries.items() if k[fed] == k[drawn]
            }
            scope = scope[:drawn] + scope[drawn + 1 :]
        return Factor(scope, entries)

    def _cells(self, name: str, inputs: Sequence[int], sources: Sequence[int]) -> list[int]:
        """Return the index of the cell that the copies `inputs` select in the table of `name`.

        The list has an index for each combination of values of `sources`, which include `inputs`.
        """
        shifts = {source: [0] * len(self.domains[source]) for source in sources}
        stride = len(self._model.mechanisms[name].table)
        for parent, source in zip(self._model.mechanisms[name].inputs, inputs, strict=True):
            levels = self._model.levels(parent)
            stride //= len(levels)
            places = {level: place for place, level in enumerate(levels)}
            for at, level in enumerate(self.domains[source]):
                shifts[source][at] += stride * places[level]
        return list(map(sum, product(*shifts.values())))
