"""Ways to change a model that leave every cell of the available data exactly as it is.

A *cell* is one probability N / D in a table of the data. It stays the same when `D dN - N dD = 0`.
Both N and D are linear in any one variable's mechanism, so for a change to one mechanism that
equation is exact. The other ways reduce to it.

A *move* adds probability to one entry of a mechanism and takes it from another; a *free* move takes
it from none. A *direction* is a weighted sum of moves. A *tilt* makes free moves in one mechanism
and so reweights the population. The weights pass up a *route*, a path of parents to a root, until
all rows sum to 1 again.
"""

import random
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations, islice, pairwise, permutations, product
from math import gcd, lcm
from operator import mul, sub

from causalsym.countermodels.partial.networks import MAX_STATES, Cell, Chances, Move, Network
from causalsym.language.budget import Budget
from causalsym.language.terms import Level
from causalsym.language.types import named_levels

Direction = Mapping[Move, int]
Candidates = Iterator[tuple[Chances, Chances]]
"""Pairs of models, each given by its mechanisms' probabilities."""
_Forms = list[list[Fraction]]
"""A table whose entries are linear forms in some unknowns."""

_LITTLE = Fraction(1, 16)
_MAX_UNKNOWNS = 150


class Changes:
    """Changes to one model, `chances`, that leave the cells of the data as they are.

    The methods yield pairs of models that agree on the data. They may agree on the query too.
    """

    def __init__(
        self, network: Network, chances: Chances, rng: random.Random, budget: Budget
    ) -> None:
        self._network, self._chances, self._rng, self._budget = network, chances, rng, budget

    @cached_property
    def _cells(self) -> list[Cell]:
        return self._network.cells(self._chances, self._network.moves, self._budget)

    @cached_property
    def _slopes(self) -> list[list[int]]:
        """For each cell, the coefficient of each move in the equation `D dN - N dD = 0`."""
        return [_equation_slopes(cell, cell) for cell in self._cells]

    @cached_property
    def _tangent(self) -> Direction:
        """A random direction, over all mechanisms, that keeps every cell to first order."""
        return self._direction(self._moves(self._network.levels), self._slopes)

    def nearby(self, distance: Fraction) -> tuple[Chances, Chances]:
        """Return two models on opposite sides of this one that agree on the data to first order.

        `distance` is a share of a step that keeps all probabilities positive.
        """
        step = self._safe_step(self._tangent) * distance
        return self._moved(self._tangent, step), self._moved(self._tangent, -step)

    def of_one_table(self) -> Candidates:
        """Yield pairs of models that differ in the mechanism of a single variable."""
        for name in reversed(self._network.levels):
            if direction := self._direction(self._moves([name]), self._slopes):
                yield self._chances, self._moved(direction, self._safe_step(direction))

    def about_a_midpoint(self) -> Candidates:
        """Yield pairs that change two mechanisms by opposite steps from the drawn model.

        N and D have no slope in the direction taken, so both models add the same quadratic term.
        """
        slopes = {id(weight): weight.slopes for cell in self._cells for weight in cell}
        for names in combinations(reversed(self._network.levels), 2):
            if direction := self._direction(self._moves(names), slopes.values()):
                step = self._safe_step(direction)
                yield self._moved(direction, step), self._moved(direction, -step)

    def by_tilting(self, names: Iterable[str]) -> Candidates:
        """Yield pairs that differ by a tilt of the mechanism of one of `names`.

        Its rows may sum to anything, and the population is weighted by their sums. So selection
        undoes a change in its own causes, and in theirs, however long the chain.
        """
        for route in self._routes(names):
            if tilted := self._random_tilt(route, ()):
                yield self._chances, tilted

    def by_two_tilts(self, names: Iterable[str]) -> Candidates:
        """Yield pairs from a small tilt through one parent, corrected by a tilt through another.

        The parents are those of one of `names`. Two tilts can keep a margin, as raking does.
        """
        for name in names:
            free = self._free_moves(name)
            if 2 * len(free) <= _MAX_UNKNOWNS:
                for first, second in permutations(self._routes([name]), 2):
                    yield from self._tilted_twice(free, first, second)

    def _tilted_twice(self, free: list[Move], first: list[str], second: list[str]) -> Candidates:
        """Yield at most one pair of models, whose second differs from the first in two steps.

        A small change along the route `first` moves the data a little. One along `second` is then
        solved for, which moves them back exactly.
        """
        zeros = [0] * len(free)
        rows = [row + row for row in self._slopes_along(free)]
        rows += [row + zeros for row in self._route_constraints(first)]
        rows += [zeros + row for row in self._route_constraints(second)]
        direction = dict(zip(free, self._null_vector(rows, range(2 * len(free))), strict=False))
        near = self._apply_tilt(first, direction, self._safe_step(direction) * _LITTLE)
        then = Changes(self._network, near, self._rng, self._budget)
        rows = self._restoring_equations(self._network.cells(near, free, self._budget))
        rows += [[*row, 0] for row in then._route_constraints(second)]
        mended = self._solve_equations(rows, dict(enumerate(free)))
        if mended and min(then._moved(*mended)[first[0]]) > 0:
            yield self._chances, then._apply_tilt(second, *mended)

    def by_solving_last(self, conditions: Iterable[str]) -> Candidates:
        """Yield pairs from a small step that nearly keeps the cells, corrected by one mechanism.

        The step changes all mechanisms, or else is a tilt at one of `conditions`.
        """
        yield from self._corrected_pairs(self.nearby(_LITTLE)[0], reversed(self._network.levels))
        for route, other in product(self._routes(conditions), reversed(self._network.levels)):
            if route[0] != other and (near := self._random_tilt(route, [other])):
                yield from self._corrected_pairs(near, [other])

    def _routes(self, names: Iterable[str]) -> Iterator[list[str]]:
        """Yield paths from each of `names` up to a root, along which to pass a tilt.

        A path goes on to the topologically last parent. But it may begin with any parent that the
        last does not read, as where selection has two unrelated causes.
        """
        families, order = self._network.families, [*self._network.levels].index
        for name in names:
            parents = sorted(families[name][:-1], key=order, reverse=True)
            if not parents:
                yield [name]
            for parent in parents:
                if parent == parents[0] or parent not in families[parents[0]]:
                    route = [name, parent]
                    while scope := families[route[-1]][:-1]:
                        route.append(max(scope, key=order))
                    yield route

    def _corrected_pairs(self, near: Chances, names: Iterable[str]) -> Candidates:
        """Yield the drawn model paired with `near`, after solving for a mechanism of `near`.

        The solution restores the cells. Each variable in `names` is tried in turn.
        """
        cells = self._network.cells(near, self._network.moves, self._budget)
        if not any(map(_cross_difference, self._cells, cells)):
            yield self._chances, near
            return
        rows = self._restoring_equations(cells)
        for name in names:
            if mended := self._solve_equations(rows, self._moves([name])):
                moved = self._moved(*mended, near)
                if min(moved[name]) > 0:
                    yield self._chances, moved

    def _restoring_equations(self, cells: Sequence[Cell]) -> list[list[int]]:
        """Return linear equations in the moves that restore another model's `cells` to ours.

        Each row has a coefficient for each move, and then its constant.
        """
        pairs = zip(self._cells, cells, strict=True)
        return [[*_equation_slopes(new, old), _cross_difference(old, new)] for old, new in pairs]

    def _solve_equations(
        self, rows: Iterable[list[int]], moves: Mapping[int, Move]
    ) -> tuple[Direction, Fraction] | None:
        """Return a direction and a step that solve `rows` using only `moves`; None if none does."""
        *_, solution = [[0], *_null_space(rows, [*moves, -1], self._budget)]
        if not solution[-1]:
            return None
        return dict(zip(moves.values(), solution, strict=False)), Fraction(1, solution[-1])

    def _moves(self, names: Container[str]) -> dict[int, Move]:
        """Return the moves in the mechanisms of `names`, by their index among all moves."""
        return {place: move for place, move in enumerate(self._network.moves) if move[0] in names}

    def _direction(self, moves: Mapping[int, Move], slopes: Iterable[list[int]]) -> Direction:
        """Return a random direction over `moves`, orthogonal to `slopes`; empty if none is."""
        return dict(zip(moves.values(), self._null_vector(slopes, list(moves)), strict=False))

    def _null_vector(self, rows: Iterable[list[int]], columns: Sequence[int]) -> list[int]:
        """Return a random whole-number vector in the null space of `rows` over `columns`, or []."""
        basis = _null_space(rows, columns, self._budget)
        largest = max([max(map(abs, vector)) for vector in basis], default=0)
        times = [self._rng.choice([-2, -1, 1, 2]) * (largest // max(map(abs, v))) for v in basis]
        return _lowest_terms([sum(map(mul, times, column)) for column in zip(*basis, strict=True)])

    def _safe_step(self, direction: Direction) -> Fraction:
        """Return a round step along `direction` that keeps probabilities positive either way."""
        whole = self._moved(direction, Fraction(1))
        pairs = (
            pair for v, own in self._chances.items() for pair in zip(own, whole[v], strict=True)
        )
        least = max(abs(after - before) // before for before, after in pairs) + 1
        power = 10
        while 5 * power < least:
            power *= 10
        return Fraction(1, min(n * power for n in (1, 2, 5) if n * power >= least))

    def _moved(self, direction: Direction, step: Fraction, start: Chances | None = None) -> Chances:
        """Return `start`, by default the drawn model, moved by `step` along `direction`."""
        chances = {name: list(own) for name, own in (start or self._chances).items()}
        for (name, gains, loses), amount in direction.items():
            if amount:
                chances[name][gains] += amount * step
                if loses is not None:
                    chances[name][loses] -= amount * step
        return chances

    def _random_tilt(self, route: Sequence[str], helpers: Container[str]) -> Chances | None:
        """Return the model after a random tilt along `route` that keeps the cells, or None.

        With `helpers`, the tilt is small, and keeps the cells only once their mechanisms move too.
        """
        free = self._free_moves(route[0])
        moves = [*free, *self._moves(helpers).values()]
        if len(moves) > _MAX_UNKNOWNS:
            return None
        kept = [row + [0] * (len(moves) - len(free)) for row in self._route_constraints(route)]
        direction = self._direction(dict(enumerate(moves)), self._slopes_along(moves) + kept)
        if not any(map(direction.get, free)):
            return None
        return self._apply_tilt(
            route, direction, self._safe_step(direction) * (_LITTLE if helpers else 1)
        )

    def _route_constraints(self, route: Sequence[str]) -> list[list[int]]:
        """Return linear forms in the free moves of `route[0]` that must be 0 for a tilt to pass."""
        free = self._free_moves(route[0])
        tables, forms = self._pass_row_sums_up(
            route, [[Fraction(a is b) for b in free] for a in free]
        )
        for child, parent in pairwise(route):  # Setting `child` stops the tilt's passage.
            columns = list(zip(*tables[parent], strict=True))
            for row in self._slopes_along(self._free_moves(parent), child):
                forms.append([sum(map(mul, row, own), Fraction()) for own in columns])
        wholes = [lcm(*[x.denominator for x in form]) for form in forms]
        return [[int(x * whole) for x in form] for form, whole in zip(forms, wholes, strict=True)]

    def _apply_tilt(self, route: Sequence[str], direction: Direction, step: Fraction) -> Chances:
        """Return the model after free moves in `route[0]`, with the route's rows renormalised."""
        raw = self._moved(direction, step)[route[0]]
        tilted = dict(self._chances)
        for changed, own in self._pass_row_sums_up(route, [[chance] for chance in raw])[0].items():
            size, flat = len(self._network.levels[changed]), [chance for [chance] in own]
            rows = [flat[at : at + size] for at in range(0, len(flat), size)]
            tilted[changed] = [chance / sum(row) for row in rows for chance in row]
        return tilted

    def _free_moves(self, name: str) -> list[Move]:
        """Return, for each entry of the mechanism of `name`, the move that changes it alone."""
        return [(name, at, None) for at in range(len(self._chances[name]))]

    def _slopes_along(self, moves: Sequence[Move], held: str | None = None) -> list[list[int]]:
        """Return the distinct equations that the cells impose on `moves`.

        With `held`, only the cells of tables that intervene on that variable count.
        """
        name, *others = dict.fromkeys(move[0] for move in moves)
        if (
            self._network.size > MAX_STATES
            and not others
            and self._network.is_always_selected_on(name)
        ):
            # A sample reads only these entries.
            frozen = {pair for table in self._network.tables for pair in named_levels(table.frozen)}
            levels = self._network.levels
            kept = [m for m in moves if (m[0], levels[m[0]][m[1] % len(levels[m[0]])]) in frozen]
            return [[int(move is other) for other in moves] for move in kept]
        cells = self._network.cells(self._chances, moves, self._budget, held)
        rows = (tuple(_lowest_terms(_equation_slopes(cell, cell))) for cell in cells)
        return list(map(list, dict.fromkeys(filter(any, rows))))

    def _pass_row_sums_up(
        self, route: Sequence[str], table: _Forms
    ) -> tuple[dict[str, _Forms], _Forms]:
        """Multiply each parent's entries on `route` by its child's row sums, starting from `table`.

        Returns the resulting tables by variable, and the linear forms that must be 0 so that no row
        sum depends on a variable which the parent does not read.
        """
        network, tables, zeros = self._network, {route[0]: table}, list[list[Fraction]]()
        for name, parent in pairwise(route):
            size = len(network.levels[name])
            read = [v for v in network.families[name][:-1] if v in network.families[parent]]
            factor: dict[tuple[Level, ...], list[Fraction]] = {}
            for at, entry in islice(enumerate(network.entries(name)), 0, None, size):
                total = [sum(own, Fraction()) for own in zip(*table[at : at + size], strict=True)]
                first = factor.setdefault(tuple([entry[v] for v in read]), total)
                zeros += filter(any, [list(map(sub, total, first))])
            tables[parent] = table = [
                [chance * x for x in factor[tuple([entry[v] for v in read])]]
                for chance, entry in zip(
                    self._chances[parent], network.entries(parent), strict=True
                )
            ]
            self._budget.spend(10 * len(table) * len(table[0]))
        return tables, zeros


def _equation_slopes(cell: Cell, wanted: Cell) -> list[int]:
    """Return the slopes of `D dN - N dD` for `cell`, where N / D is the value of `wanted`."""
    top, bottom = wanted.top.value, wanted.bottom.value
    return [bottom * a - top * b for a, b in zip(cell.top.slopes, cell.bottom.slopes, strict=True)]


def _cross_difference(wanted: Cell, cell: Cell) -> int:
    """Return the difference of two cells with denominators cleared; 0 if they are equal."""
    return wanted.bottom.value * cell.top.value - wanted.top.value * cell.bottom.value


def _lowest_terms(vector: list[int]) -> list[int]:
    common = gcd(*vector)
    return [entry // common for entry in vector] if common > 1 else vector


def _null_space(
    rows: Iterable[list[int]], columns: Sequence[int], budget: Budget
) -> list[list[int]]:
    """Return a whole-number basis of the null space of `rows`, restricted to `columns`.

    Only the last vector of the basis can have a last entry other than 0.
    """
    width = len(columns)
    budget.spend(width * width // 4)
    basis = [[int(at == place) for at in range(width)] for place in range(width)]
    for row in rows:
        if not basis:
            break
        used = [(at, row[column]) for at, column in enumerate(columns) if row[column]]
        budget.spend(5 + len(basis) * len(used) // 4)
        sums = [sum([entry * vector[at] for at, entry in used]) for vector in basis]
        if (pivot := next((place for place, total in enumerate(sums) if total), None)) is not None:
            lead, gone = sums.pop(pivot), basis.pop(pivot)
            budget.spend(len(basis) * width * (1 + lead.bit_length() // 200) // 4)
            basis = [
                _lowest_terms([lead * a - total * b for a, b in zip(vector, gone, strict=True)])
                if total
                else vector
                for vector, total in zip(basis, sums, strict=True)
            ]
    return basis
