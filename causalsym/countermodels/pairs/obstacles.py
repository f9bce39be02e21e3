"""Finding *obstacles*: the counterfactual events in a query that the data do not determine.

An *atom* says that one mechanism gives a value at given inputs. A *factor* is a group of atoms that
confounding joins, and a *block* is a group of factors that share a summed value. An event's
probability is the product of its blocks; see `rewriting.closing`.
"""

import random
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from math import prod

from causalsym.countermodels.pairs.scenes import Atom, Scene
from causalsym.graphs.hedges import district_chain
from causalsym.language import expressions as e
from causalsym.language.fold import Fold, Scope
from causalsym.language.terms import Expr
from causalsym.rewriting.closing import Atoms, Closed, Row

_PRIME = 2**61 - 1


@dataclass(frozen=True)
class BlockObstacle:
    """Atoms, joined by confounding, whose joint probability can change while the data do not."""

    kind: str
    """Why the data do not determine it: "conflict", "hidden" or "hedge".

    A conflict needs two worlds at once, and a hidden obstacle involves a latent's value. A hedge
    obstacle has a hedge in every table that does not intervene on its variables.
    """
    atoms: list[Atom]


def obstacles(scene: Scene, atoms: list[Atom]) -> Iterator[BlockObstacle]:
    """Yield the obstacles among the factors of `atoms`.

    A binary variable that has one value and is read at the other, or whose two responses
    monotonicity ties together, is no conflict: P(a, rest) = P(rest) - P(not a, rest) removes the
    clash. The factors that are left without the clashing atom are then searched too.
    """
    queue, seen = scene.factors(atoms), set()
    for factor in queue:
        scene.work.spend(10 * len(factor))
        reads = dict.fromkeys(read for atom in factor for read in atom.reads)
        read = dict(reads.keys())
        names = [atom.variable for atom in factor]
        mentioned = [*reads, *[(atom.variable, atom.value) for atom in factor]]
        clashing = [a for a in factor if read.get(a.variable, a.value) is not a.value]
        if tied := _monotone_atom_pair(scene, factor):
            clashing = tied
        elif (
            len(read) < len(reads)
            or len(set(names)) < len(names)
            or any(len(scene.instance.levels(atom.variable)) > 2 for atom in clashing)
        ):
            yield BlockObstacle("conflict", factor)
        elif any(v in scene.instance.valued and not isinstance(x, Row) for v, x in mentioned):
            yield BlockObstacle("hidden", factor)
        elif _is_hedged(scene, set(names)):
            yield BlockObstacle("hedge", factor)
        for dropped in clashing:
            for rest in scene.factors([atom for atom in factor if atom is not dropped]):
                if (key := tuple(rest)) not in seen:
                    seen.add(key)
                    queue.append(rest)


def _monotone_atom_pair(scene: Scene, factor: list[Atom]) -> list[Atom]:
    """Return two atoms of one binary variable that differ only in a monotone cause; else []."""
    rows: dict[str, list[Atom]] = {}
    for atom in factor if scene.rising else ():
        for other in rows.setdefault(atom.variable, []):
            causes = {cause for cause, _ in set(atom.reads).symmetric_difference(other.reads)}
            is_binary = len(scene.instance.levels(atom.variable)) == 2
            if is_binary and len(causes) == 1 and (*causes, atom.variable) in scene.rising:
                return [other, atom]
        rows[atom.variable].append(atom)
    return []


def _is_hedged(scene: Scene, members: set[str]) -> bool:
    """Whether every table that does not intervene on `members` has a hedge for their Q-factor."""
    experiments = scene.instance.target.experiments
    return experiments is not None and all(
        len(district_chain(scene.projection, members, do)[-1]) > len(members)
        for do in experiments
        if members.isdisjoint(do)
    )


def unidentified_blocks(scene: Scene) -> list[Atoms]:
    """Return the query's blocks that hold an obstacle; empty if they all cancel out of the query.

    Blocks get random numbers, and the query is worked out twice, with different numbers for the
    blocks that hold an obstacle. That misses deeper cancellation, so it is only a guide.
    """
    if scene.unidentified is None:
        scene.unidentified, trial = [], _DoubleEvaluation(scene)
        with suppress(ZeroDivisionError):
            first, second = trial(scene.instance.target.query)
            scene.unidentified = trial.free if first != second else []
        if scene.unidentified and scene.instance.ignored:
            # Leaving an event out of one term must not hide that the terms cancel.
            whole = Scene(replace(scene.instance, ignored=frozenset()), scene.graph, scene.work)
            scene.unidentified = scene.unidentified if unidentified_blocks(whole) else []
    return scene.unidentified


_TwoValues = tuple[int, ...]


class _DoubleEvaluation(Fold[_TwoValues]):
    """Evaluates a query twice modulo a prime, with a random number for each block.

    Only blocks that hold an obstacle get different numbers the two times; `free` collects them.
    """

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self._scene, self._rng = scene, random.Random(0)
        self._drawn: dict[Hashable, _TwoValues] = {}
        self.free: list[Atoms] = []

    def _draw(self, key: Hashable, block: Atoms | None = None) -> _TwoValues:
        """Return the two random numbers for `key`, equal unless `block` holds an obstacle."""
        if key not in self._drawn:
            first = second = self._rng.randrange(1, _PRIME)
            if block and any(obstacles(self._scene, self._scene.atoms(block))):
                self.free.append(block)
                second = self._rng.randrange(1, _PRIME)
            self._drawn[key] = first, second
        return self._drawn[key]

    def _conditional(self, top: Closed | None, bottom: Closed | None) -> _TwoValues:
        """Return the two values of P(top) / P(bottom), where None is an impossible event."""
        if bottom is None:
            raise ZeroDivisionError
        if top is None:
            return 0, 0
        above, below = ({frozenset(b.items()): b for b in c.blocks} for c in (top, bottom))
        over = [self._draw(key, block) for key, block in above.items() if key not in below]
        under = [self._draw(key, block) for key, block in below.items() if key not in above]
        if top.equalities != bottom.equalities:
            over.append(self._draw(frozenset(top.equalities.items())))
        return tuple(_divide(prod(n[i] for n in over), prod(n[i] for n in under)) for i in (0, 1))

    def number(self, value: Fraction) -> _TwoValues:
        return (_divide(value.numerator, value.denominator),) * 2

    def leaf(self, node: Expr, scope: Scope) -> _TwoValues:
        if not isinstance(node, e.Term):
            return self._draw(node)
        chance = self._conditional(*self._scene.closed[node])
        return chance if isinstance(node, e.Probability) else _scrambled(chance)

    def add(self, node: e.Add, terms: list[_TwoValues]) -> _TwoValues:
        return tuple(sum(trial) % _PRIME for trial in zip(*terms, strict=True))

    def negate(self, node: e.Negate, operand: _TwoValues) -> _TwoValues:
        return tuple(-value % _PRIME for value in operand)

    def multiply(self, node: e.Product, factors: list[_TwoValues]) -> _TwoValues:
        return tuple(prod(trial) % _PRIME for trial in zip(*factors, strict=True))

    def divide(self, node: e.Ratio, numerator: _TwoValues, denominator: _TwoValues) -> _TwoValues:
        return tuple(map(_divide, numerator, denominator))

    def operation(self, node: e.Operation, operands: list[_TwoValues]) -> _TwoValues:
        # A max or a min of zeros is 0; any other operation may not be.
        offset = [] if isinstance(node, e.Extreme) else [self._draw(node)]
        return _scrambled(tuple(map(hash, zip(*offset, *operands, strict=True))))

    def summed(self, node: e.Sum, body: _TwoValues) -> _TwoValues:
        return _scrambled(body)


def _scrambled(values: _TwoValues) -> _TwoValues:
    """Apply a non-linear function that keeps 0, so no factor cancels out of a sum or a mean."""
    return tuple(value and pow(3, value, _PRIME) for value in values)


def _divide(top: int, bottom: int) -> int:
    if not bottom % _PRIME:
        raise ZeroDivisionError
    return top * pow(bottom, -1, _PRIME) % _PRIME
