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
        is_wide = any(len(self.domains[copy]) > _MANY_LEVELS for copy in copies.values())
        # In Y_<Z=Y_<x>> one copy is an input of another, and one table cannot have an axis twice.
        if (mechanism.is_random and is_wide) or len(set(scope)) < len(scope):
            return self._through_kinds(name, copies, sources, budget)
        counted = scope if mechanism.is_random else sources
        budget.spend(size := prod([len(self.domains[copy]) for copy in counted]))
        if size > _LARGEST_KEPT:
            return [Factor(scope, self._entries(name, copies, sources))]
        key = (
            *[tuple(map(sources.index, inputs)) for inputs in copies],
            tuple([tuple(self.domains[copy]) for copy in scope]),
            tuple(map(self._model.levels, mechanism.inputs)),
        )
        if (entries := mechanism.factors.get(key)) is None:
            entries = mechanism.factors[key] = self._entries(name, copies, sources)
        return [Factor(scope, entries)]

    def _entries(self, name: str, copies: Copies, sources: Sequence[int]) -> Weights:
        """Return the joint weights of some copies of `name`, at each value of their `sources`."""
        givens = product(*[self.domains[source] for source in sources])
        if len(copies) == 1:
            [(inputs, copy)] = copies.items()
            weights, allowed = self._model.mechanisms[name].weights, set(self.domains[copy])
            return {
                (*given, level): chance
                for given, cell in zip(givens, self._cells(name, inputs, sources), strict=True)
                for level, chance in weights[cell].items()
                if level in allowed
            }
        kinds, examples = self._kinds(name, copies, sources)
        draws = [self._draws(name, copies, cells) for cells in examples]
        return {
            given + outcome: weight
            for given, kind in zip(givens, kinds, strict=True)
            for outcome, weight in draws[kind].items()
        }

    def _through_kinds(
        self, name: str, copies: Copies, sources: Sequence[int], budget: Budget
    ) -> list[Factor]:
        """Return two factors for some copies: the inputs pick a kind, which picks the levels.

        Where many cells are alike, these are far smaller than their product.
        """
        budget.spend(prod([len(self.domains[source]) for source in sources]))
        kinds, examples = self._kinds(name, copies, sources)
        budget.spend(len(examples) * prod([len(self.domains[copy]) for copy in copies.values()]))
        givens = product(*[self.domains[source] for source in sources])
        picks = {(*given, kind): 1 for given, kind in zip(givens, kinds, strict=True)}
        draws = {
            (kind, *outcome): weight
            for kind, cells in enumerate(examples)
            for outcome, weight in self._draws(name, copies, cells).items()
        }
        axis = len(self.domains)
        self.domains.append(range(len(examples)))
        return [Factor((*sources, axis), picks), Factor((axis, *copies.values()), draws)]

    def _kinds(
        self, name: str, copies: Copies, sources: Sequence[int]
    ) -> tuple[list[int], list[tuple[int, ...]]]:
        """Return a kind's number for each value of `sources`, and for each kind some cells of it.

        Two values are of one *kind* if each copy reads the same probabilities at both, and the
        same copies share a cell. The copies then have the same joint weights.
        """
        alike = list(map(id, self._model.mechanisms[name].weights))
        numbers: dict[tuple[int, ...], int] = {}
        kinds, examples = [], list[tuple[int, ...]]()
        for cells in zip(*[self._cells(name, inputs, sources) for inputs in copies], strict=True):
            kind = (*map(alike.__getitem__, cells), *map(cells.index, cells))
            if kind not in numbers:
                numbers[kind] = len(examples)
                examples.append(cells)
            kinds.append(numbers[kind])
        return kinds, examples

    def _draws(self, name: str, copies: Copies, cells: Sequence[int]) -> Weights:
        """Return the joint weights of some copies of `name` that read these `cells`."""
        mechanism = self._model.mechanisms[name]
        found: Weights = {(): 1}
        for at, (cell, copy) in enumerate(zip(cells, copies.values(), strict=True)):
            chances = mechanism.weights[cell]
            allowed = {level: chances[level] for level in self.domains[copy] if level in chances}
            first = cells.index(cell)
            found = {
                (*before, level): weight * (chance if first == at else mechanism.denominator)
                for before, weight in found.items()
                for level, chance in allowed.items()
                if first == at or level == before[first]
            }
        return found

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
