"""The parts of a query that the data leave free."""

import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from causalsym.identification.closing import Atoms, Closed, Row
from causalsym.identification.countermodels.scenes import Atom, Scene
from causalsym.identification.hedges import descent
from causalsym.language import expressions as e
from causalsym.language.node import Node, postorder

_PRIME = 2**61 - 1


@dataclass(frozen=True)
class Obstacle:
    """Atoms, joined by confounding, whose joint probability can change unseen."""

    kind: str
    """A "conflict" fits in no one world, a "hidden" one involves a latent's value, and a "hedge"
    is given by no table that leaves its variables alone."""
    atoms: list[Atom]


def obstacles(scene: Scene, atoms: list[Atom]) -> Iterator[Obstacle]:
    """In each factor, or in what is left of it when an atom is replaced by its complement.

    That removes a clash in a binary variable: one that has one value and is read at the other, or
    whose two responses monotonicity ties together.
    """
    queue, seen = scene.factors(atoms), set()
    for factor in queue:
        scene.work.spend(10 * len(factor))
        reads = dict.fromkeys(read for atom in factor for read in atom.reads)
        read = dict(reads.keys())
        names = [atom.variable for atom in factor]
        mentioned = [*reads, *[(atom.variable, atom.value) for atom in factor]]
        clashing = [a for a in factor if read.get(a.variable, a.value) is not a.value]
        if tied := _tied(scene, factor):
            clashing = tied
        elif (
            len(read) < len(reads)
            or len(set(names)) < len(names)
            or any(len(scene.instance.levels(atom.variable)) > 2 for atom in clashing)
        ):
            yield Obstacle("conflict", factor)
        elif any(v in scene.instance.valued and not isinstance(x, Row) for v, x in mentioned):
            yield Obstacle("hidden", factor)
        elif _is_hedged(scene, set(names)):
            yield Obstacle("hedge", factor)
        for dropped in clashing:
            for rest in scene.factors([atom for atom in factor if atom is not dropped]):
                if (key := tuple(rest)) not in seen:
                    seen.add(key)
                    queue.append(rest)


def _tied(scene: Scene, factor: list[Atom]) -> list[Atom]:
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
    experiments = scene.instance.question.experiments
    return experiments is not None and all(
        len(descent(scene.projection, members, do)[-1]) > len(members)
        for do in experiments
        if members.isdisjoint(do)
    )


def free_blocks(scene: Scene) -> list[Atoms]:
    """The blocks that hold an obstacle; none if they all cancel out of the query.

    Blocks get random numbers, and the query is worked out twice, with other numbers for those that
    hold an obstacle. That sees blocks cancel and misses deeper cancelling, so it is only a guide.
    """
    rng = random.Random(0)
    numbers: dict[Hashable, tuple[int, int]] = {}
    free: list[Atoms] = []

    def number(key: Hashable, block: Atoms | None = None) -> tuple[int, int]:
        if key not in numbers:
            first = second = rng.randrange(1, _PRIME)
            if block and any(obstacles(scene, scene.atoms(block))):
                free.append(block)
                second = rng.randrange(1, _PRIME)
            numbers[key] = first, second
        return numbers[key]

    def chance(top: Closed | None, bottom: Closed | None) -> Sequence[int]:
        if bottom is None:
            raise ZeroDivisionError
        if top is None:
            return 0, 0
        above, below = ({frozenset(b.items()): b for b in c.blocks} for c in (top, bottom))
        over = [number(key, block) for key, block in above.items() if key not in below]
        under = [number(key, block) for key, block in below.items() if key not in above]
        if top.equalities != bottom.equalities:
            over.append(number(frozenset(top.equalities.items())))
        return [_divide(prod(n[i] for n in over), prod(n[i] for n in under)) for i in (0, 1)]

    query = scene.instance.question.query
    done: dict[Node, Sequence[int]] = {}
    try:
        for node in postorder(query, e.is_leaf):
            if isinstance(node, e.Term):
                done[node] = [_combine(node, [value]) for value in chance(*scene.closed[node])]
            elif e.is_leaf(node) and not isinstance(node, e.Number):
                done[node] = number(node)
            else:
                parts = [done[child] for child in node.children()]
                done[node] = [_combine(node, [part[i] for part in parts]) for i in (0, 1)]
    except ZeroDivisionError:
        return []
    return free if done[query][0] != done[query][1] else []


def _combine(node: Node, parts: list[int]) -> int:
    match node:
        case e.Number():
            return _divide(node.value.numerator, node.value.denominator)
        case e.Add():
            return sum(parts) % _PRIME
        case e.Negate():
            return -parts[0] % _PRIME
        case e.Ratio():
            return _divide(*parts)
        case e.Product() | e.Probability():
            return prod(parts) % _PRIME
    # A sum or a mean is scrambled, since no factor cancels out of it.
    return parts[-1] and pow(3, parts[-1], _PRIME)


def _divide(top: int, bottom: int) -> int:
    if not bottom % _PRIME:
        raise ZeroDivisionError
    return top * pow(bottom, -1, _PRIME) % _PRIME
